//! The one description of a kind's shape. Decoding, validation, patches, field ownership, protobuf
//! and OpenAPI all read it, for built-in and custom kinds alike.

mod decode;
mod failure;
mod scalar;
mod table;
#[cfg(test)]
mod tests;
pub(crate) mod trail;
mod zero;

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use serde_json::Value;
use smol_str::SmolStr;

pub(crate) use scalar::{number, rfc3339, shorten_numbers};
pub use table::{builtin, list_meta, object_meta};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Type {
    /// Any JSON value. Within a custom resource, it keeps fields only if it preserves unknown ones.
    #[default]
    Any,
    /// Named `fields`, a map of `element`s, or neither.
    Object,
    /// A list of `element`s.
    Array,
    String,
    Boolean,
    Int32,
    Int64,
    Number,
    IntOrString,
    /// Base64 text.
    Bytes,
    Quantity,
    Time,
    MicroTime,
}

/// How server-side apply merges a list.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum ListType {
    #[default]
    Atomic,
    Set,
    Map(Vec<SmolStr>),
}

/// How strategic merge patch treats a field.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PatchStrategy {
    pub merge: bool,
    pub retain_keys: bool,
    pub replace: bool,
    pub merge_key: Option<SmolStr>,
}

#[derive(Clone, Debug, Default)]
pub struct Schema {
    pub kind: Type,
    /// Sorted by name.
    pub fields: Vec<Field>,
    /// The schema of a list's items or a map's values.
    pub element: Option<SchemaRef>,
    pub list_type: ListType,
    /// An object that is owned and replaced as a whole.
    pub atomic: bool,
    pub nullable: bool,
    pub preserves_unknown_fields: bool,
    /// An object with `apiVersion`, `kind` and `metadata` of its own.
    pub embedded_resource: bool,
    /// Present if the schema comes from a Go type, and so decodes as that type would.
    pub go: Option<GoType>,
}

#[derive(Clone, Debug, Default)]
pub struct GoType {
    /// A struct's name in OpenAPI, such as `io.k8s.api.core.v1.Pod`; otherwise empty.
    pub name: &'static str,
    /// The `apiVersion` and kind that the struct is registered under.
    pub registered: Option<(&'static str, &'static str)>,
    /// Whether the struct itself is atomic. A field that holds it may say otherwise.
    pub atomic: bool,
    /// The values that OpenAPI lists for a string. Decoding does not enforce them.
    pub enumeration: Vec<&'static str>,
    /// The shapes that a union may take. Its own type is [`Type::Any`].
    pub alternatives: Vec<Field>,
}

/// What a Go struct's field declares.
#[derive(Clone, Debug, Default)]
pub struct GoField {
    /// A pointer tells its zero value from no value.
    pub pointer: bool,
    /// Left out of JSON when it is a nil pointer, or a zero value other than a struct.
    pub omit_empty: bool,
    /// Listed as required in OpenAPI. Decoding does not enforce it.
    pub required: bool,
    /// The protobuf numbers of the inlined structs that hold the field, then its own.
    pub numbers: Vec<u32>,
    /// The list type and the map type that OpenAPI states at the field, or empty.
    pub list_type: &'static str,
    pub map_type: &'static str,
}

#[derive(Clone, Debug)]
pub struct Field {
    pub name: SmolStr,
    pub schema: SchemaRef,
    /// The default that OpenAPI states. It also completes the keys of list items.
    pub default: Option<Value>,
    pub patch: PatchStrategy,
    pub go: GoField,
}

impl Field {
    pub fn new(name: impl Into<SmolStr>, schema: impl Into<SchemaRef>) -> Self {
        let (name, schema) = (name.into(), schema.into());
        Self { name, schema, default: None, patch: Default::default(), go: Default::default() }
    }
}

impl Schema {
    /// The OpenAPI name of a schema that comes from a Go struct.
    pub fn name(&self) -> Option<&'static str> {
        self.go.as_ref().map(|go| go.name).filter(|name| !name.is_empty())
    }

    pub(crate) fn alternatives(&self) -> &[Field] {
        self.go.as_ref().map_or(&[], |go| &go.alternatives)
    }

    pub fn field(&self, name: &str) -> Option<&Field> {
        let found = self.fields.binary_search_by(|field| field.name.as_str().cmp(name));
        found.ok().map(|index| &self.fields[index])
    }

    /// The schema of an object's entry: that of its named field, or else of the map's values.
    pub fn entry(&self, name: &str) -> Option<&Schema> {
        self.field(name).map(|field| &*field.schema).or(self.element.as_deref())
    }
}

/// A shared schema. A built-in one is read from the table on first use, and may contain itself.
#[derive(Clone)]
pub struct SchemaRef(Source);

#[derive(Clone)]
enum Source {
    Shared(Arc<Schema>),
    Table(&'static table::Block),
}

impl From<Schema> for SchemaRef {
    fn from(schema: Schema) -> Self {
        Self(Source::Shared(Arc::new(schema)))
    }
}

impl Deref for SchemaRef {
    type Target = Schema;

    fn deref(&self) -> &Schema {
        match &self.0 {
            Source::Shared(schema) => schema,
            Source::Table(block) => block.schema(),
        }
    }
}

impl fmt::Debug for SchemaRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Source::Shared(schema) => schema.fmt(f),
            Source::Table(block) => f.write_str(block.name),
        }
    }
}
