//! The named schemas of one document, gathered as its paths refer to them.

use insula_apis::Kind;
use insula_apis::json::Json;
use insula_apis::schema::{self, Field, ListType, Schema, Type};
use serde_json::{Map, Value, json};

use super::{Dialect, GROUP_VERSION_KIND, custom, descriptions};
use crate::catalog::group_version_kind;

const META: &str = "io.k8s.apimachinery.pkg.apis.meta.v1";

pub(super) struct Definitions {
    pub(super) dialect: Dialect,
    named: Map<String, Value>,
}

impl Definitions {
    pub(super) fn new(dialect: Dialect) -> Self {
        Self { dialect, named: Map::new() }
    }

    pub(super) fn finish(self) -> Value {
        self.named.into()
    }

    /// A reference to the schema of this name, which `build` makes unless it is already there.
    pub(super) fn define(&mut self, name: &str, build: impl FnOnce(&mut Self) -> Value) -> Value {
        if !self.named.contains_key(name) {
            // A placeholder ends the recursion of a schema that contains itself.
            self.named.insert(name.into(), Value::Null);
            self.named[name] = build(self);
        }
        self.dialect.reference(name)
    }

    /// References to a kind's object and to its list.
    pub(super) fn kind(&mut self, kind: &Kind) -> (Value, Value) {
        if kind.schema.name().is_none() {
            return custom::define(kind, self);
        }
        (self.go_type(&kind.schema), self.builtin((&kind.api_version, &kind.list_name)))
    }

    /// A reference to a built-in kind, or a plain object if there is no such kind.
    pub(super) fn builtin(&mut self, (api_version, kind): (&str, &str)) -> Value {
        let schema = schema::builtin(api_version, kind);
        schema.map_or_else(|| json!({"type": "object"}), |schema| self.go_type(&schema))
    }

    pub(super) fn patch(&mut self) -> Value {
        self.described(&format!("{META}.Patch"), |_| json!({"type": "object"}))
    }

    fn described(&mut self, name: &str, build: impl FnOnce(&mut Self) -> Value) -> Value {
        self.define(name, |this| {
            let mut schema = build(this);
            schema.set("description", descriptions::of(name, ""));
            schema
        })
    }

    pub(super) fn go_type(&mut self, schema: &Schema) -> Value {
        if let Some(name) = schema.name() {
            return self.described(name, |this| this.structure(name, schema));
        }
        let is_v2 = self.dialect == Dialect::V2;
        let either = |first, second| match is_v2 {
            true => json!({"type": "string"}),
            false => json!({"oneOf": [{"type": first}, {"type": second}]}),
        };
        match (schema.kind, &schema.element) {
            (Type::Array, Some(item)) => json!({"type": "array", "items": self.element(item)}),
            (_, Some(entry)) => {
                json!({"type": "object", "additionalProperties": self.element(entry)})
            }
            (Type::Boolean, _) => json!({"type": "boolean"}),
            (Type::Bytes, _) => json!({"type": "string", "format": "byte"}),
            (Type::Int32, _) => json!({"type": "integer", "format": "int32"}),
            (Type::Int64, _) => json!({"type": "integer", "format": "int64"}),
            (Type::Number, _) => json!({"type": "number", "format": "double"}),
            (Type::IntOrString, _) => {
                self.described("io.k8s.apimachinery.pkg.util.intstr.IntOrString", |_| {
                    let mut schema = either("integer", "string");
                    schema["format"] = "int-or-string".into();
                    schema
                })
            }
            (Type::Quantity, _) => self
                .described("io.k8s.apimachinery.pkg.api.resource.Quantity", |_| {
                    either("string", "number")
                }),
            (kind @ (Type::Time | Type::MicroTime), _) => {
                let name = if kind == Type::Time { "Time" } else { "MicroTime" };
                self.described(
                    &format!("{META}.{name}"),
                    |_| json!({"type": "string", "format": "date-time"}),
                )
            }
            _ => match schema.go.as_ref().filter(|go| !go.enumeration.is_empty()) {
                Some(go) => json!({"type": "string", "enum": go.enumeration}),
                None => json!({"type": "string"}),
            },
        }
    }

    fn structure(&mut self, name: &str, schema: &Schema) -> Value {
        // The free-form types of a definition's schema take any JSON; the others take objects.
        let untyped = schema.kind == Type::Any && name.contains(".apiextensions.");
        let mut published = if untyped { json!({}) } else { json!({"type": "object"}) };
        for field in &schema.fields {
            published["properties"][field.name.as_str()] = self.property(name, field);
            if field.go.required {
                published["required"].make_list().push(field.name.as_str().into());
            }
        }
        if schema.go.as_ref().is_some_and(|go| go.atomic) && schema.kind == Type::Object {
            published["x-kubernetes-map-type"] = "atomic".into();
        }
        if let Some(registered) = schema.go.as_ref().and_then(|go| go.registered) {
            published[GROUP_VERSION_KIND] = json!([group_version_kind(registered)]);
        }
        published
    }

    fn property(&mut self, owner: &str, field: &Field) -> Value {
        let (patch, mut published) = (&field.patch, self.go_type(&field.schema));
        let strategies =
            [(patch.merge, "merge"), (patch.retain_keys, "retainKeys"), (patch.replace, "replace")];
        let strategies: Vec<_> = strategies.iter().filter(|it| it.0).map(|it| it.1).collect();
        let texts = [
            ("description", descriptions::of(owner, &field.name).unwrap_or_default()),
            ("x-kubernetes-list-type", field.go.list_type),
            ("x-kubernetes-map-type", field.go.map_type),
            ("x-kubernetes-patch-merge-key", patch.merge_key.as_deref().unwrap_or_default()),
            ("x-kubernetes-patch-strategy", &strategies.join(",")),
        ];
        for (key, text) in texts.into_iter().filter(|(_, text)| !text.is_empty()) {
            self.dialect.annotate(&mut published, key, text);
        }
        if let ListType::Map(keys) = &field.schema.list_type {
            published["x-kubernetes-list-map-keys"] = json!(keys);
        }
        self.with_default(published, field.default.clone())
    }

    /// Upstream states the zero value of a list's or a map's elements as their default.
    fn element(&mut self, schema: &Schema) -> Value {
        let default = match schema.kind {
            Type::String => Some("".into()),
            Type::Int32 | Type::Int64 => Some(0.into()),
            Type::Object if schema.element.is_none() => Some(json!({})),
            _ => None,
        };
        let published = self.go_type(schema);
        self.with_default(published, default)
    }

    fn with_default(&self, mut schema: Value, default: Option<Value>) -> Value {
        if let Some(default) = default.filter(|_| self.dialect == Dialect::V3) {
            self.dialect.annotate(&mut schema, "default", default);
        }
        schema
    }
}
