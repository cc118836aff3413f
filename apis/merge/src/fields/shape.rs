//! A schema as field ownership reads it.

use std::sync::LazyLock;

use insula_apis::json::Json;
use insula_apis::schema::{self, ListType, Schema, SchemaRef, Type};
use serde_json::{Map, Value};

use crate::{DEEPEST, go};

/// What no schema describes: maps are owned entry by entry, and all else as a whole.
static DEDUCED: LazyLock<Schema> = LazyLock::new(Schema::default);
static OBJECT_META: LazyLock<SchemaRef> = LazyLock::new(schema::object_meta);
static TEXT: LazyLock<Schema> =
    LazyLock::new(|| Schema { kind: Type::String, ..Schema::default() });

/// Every item that omits a key repeats its default, so a long one would multiply a request.
const LONGEST_DEFAULT_KEY: usize = 256;

/// Why a list item has no identity.
#[derive(Debug)]
pub struct Unkeyed(pub String);

/// A position in an object's schema.
#[derive(Clone, Copy)]
pub struct Shape<'s> {
    schema: &'s Schema,
    depth: usize,
    /// Whether this or an enclosing schema preserves unknown fields.
    open: bool,
    /// Whether this is the root's `metadata`.
    is_metadata: bool,
}

impl<'s> Shape<'s> {
    pub fn root(schema: &'s Schema) -> Self {
        Self { schema, depth: 0, open: schema.preserves_unknown_fields, is_metadata: false }
    }

    fn inner(self, schema: &'s Schema) -> Self {
        let open = self.open || schema.preserves_unknown_fields;
        Self { schema, depth: self.depth + 1, open, is_metadata: false }
    }

    pub fn kind(self) -> Type {
        self.schema.kind
    }

    pub fn is_metadata(self) -> bool {
        self.is_metadata
    }

    /// Whether nobody ever owns this entry.
    pub fn is_untracked(self, name: &str) -> bool {
        match name {
            "apiVersion" | "kind" => self.depth == 0,
            "name" | "namespace" | "uid" | "resourceVersion" | "generation" | "selfLink"
            | "creationTimestamp" | "managedFields" => self.is_metadata,
            _ => false,
        }
    }

    /// The field that the schema names so, as opposed to an entry of a map.
    pub fn named(self, name: &str) -> Option<Self> {
        let schema: &Schema = match (self.schema.field(name), name) {
            (_, "metadata") if self.schema.embedded_resource => &OBJECT_META,
            (Some(field), _) => &field.schema,
            (None, "apiVersion" | "kind") if self.schema.embedded_resource || self.depth == 0 => {
                &TEXT
            }
            (None, _) => return None,
        };
        let mut shape = self.inner(schema);
        if name == "metadata" {
            shape.is_metadata = self.depth == 0;
            shape.open &= !self.schema.embedded_resource;
        }
        Some(shape)
    }

    pub fn allows_unnamed(self) -> bool {
        let names_nothing = self.schema.fields.is_empty() && !self.schema.embedded_resource;
        self.open || self.schema.element.is_some() || names_nothing
    }

    pub fn entry(self, name: &str) -> Self {
        self.named(name).unwrap_or_else(|| self.element())
    }

    /// A list's items, or a map's values.
    pub fn element(self) -> Self {
        self.inner(self.schema.element.as_deref().unwrap_or(&DEDUCED))
    }

    /// Whether the schema says that a list or map here is owned as a whole.
    pub fn is_atomic(self) -> bool {
        self.schema.atomic || (self.kind() == Type::Array && !self.is_keyed())
    }

    pub fn is_keyed(self) -> bool {
        self.kind() == Type::Array && self.schema.list_type != ListType::Atomic
    }

    /// The entries of `value`, if they are owned one by one.
    pub fn entries(self, value: &Value) -> Option<&Map<String, Value>> {
        let granular = matches!(self.kind(), Type::Object | Type::Any | Type::IntOrString);
        value.as_object().filter(|_| granular && !self.schema.atomic && self.depth < DEEPEST)
    }

    /// The items of `value`, if they are owned one by one.
    pub fn items(self, value: &Value) -> Option<&[Value]> {
        value.as_array().filter(|_| self.is_keyed()).map(Vec::as_slice)
    }

    /// The step from this list to one of its items.
    pub fn key(self, item: &Value) -> Result<String, Unkeyed> {
        let refuse = |why: &str| Err(Unkeyed(why.into()));
        let mut step = String::with_capacity(48);
        match (&self.schema.list_type, item) {
            (ListType::Map(_), Value::Null) => {
                return refuse("associative list with keys may not have a null element");
            }
            (ListType::Map(names), Value::Object(entries)) => {
                let value = |name: &str| entries.get(name).or_else(|| self.default_key(name));
                let mut keys: Vec<_> =
                    names.iter().filter_map(|name| Some((name, value(name)?))).collect();
                if keys.is_empty() {
                    let names: Vec<_> = names.iter().map(|name| format!("{name:?}")).collect();
                    return refuse(&format!(
                        "associative list with keys has an element that omits all key fields [{}] \
                         (and doesn't have default values for any key fields)",
                        names.join(" ")
                    ));
                }
                keys.sort_unstable_by_key(|(name, _)| *name);
                step.push_str("k:");
                go::write_object(&mut step, keys);
            }
            (ListType::Map(_), _) => {
                return refuse("associative list with keys may not have non-map elements");
            }
            (_, Value::Object(_)) => {
                return refuse("associative list without keys has an element that's a map type");
            }
            (_, Value::Array(_)) => {
                return refuse("not supported: associative list with lists as elements");
            }
            (_, Value::Null) => {
                return refuse(
                    "associative list without keys has an element that's an explicit null",
                );
            }
            (_, scalar) => {
                step.push_str("v:");
                go::write_json(&mut step, scalar);
            }
        }
        Ok(step)
    }

    fn default_key(self, name: &str) -> Option<&'s Value> {
        let default = self.element().schema.field(name)?.default.as_ref();
        default.filter(|value| !value.is_null() && value.text().len() <= LONGEST_DEFAULT_KEY)
    }
}
