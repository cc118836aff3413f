//! The one description of a kind's shape. Decoding, validation, patches, field ownership, protobuf
//! and OpenAPI all read it, for built-in and custom kinds alike.

use std::ops::Deref;
use std::sync::Arc;

use serde_json::Value;
use smol_str::SmolStr;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Type {
    /// Any JSON value, kept as it is.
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
}

#[derive(Clone, Debug)]
pub struct Field {
    pub name: SmolStr,
    pub schema: SchemaRef,
    /// The default that OpenAPI states. It also completes the keys of list items.
    pub default: Option<Value>,
    pub patch: PatchStrategy,
}

impl Schema {
    /// What an empty object of this schema decodes to.
    pub fn empty_value(&self) -> Value {
        Value::Object(serde_json::Map::new())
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

/// A shared schema.
#[derive(Clone, Debug)]
pub struct SchemaRef(Arc<Schema>);

impl From<Schema> for SchemaRef {
    fn from(schema: Schema) -> Self {
        Self(Arc::new(schema))
    }
}

impl Deref for SchemaRef {
    type Target = Schema;

    fn deref(&self) -> &Schema {
        &self.0
    }
}
