//! OpenAPI documents. Both versions are built by the same code, told apart by a [`Dialect`].

mod custom;
mod definitions;
mod descriptions;
mod gnostic;
mod parameters;
mod paths;
#[cfg(test)]
mod tests;
pub mod v2;
pub mod v3;

use insula_apis::Kind;
use serde_json::{Map, Value, json};

use self::definitions::Definitions;

const GROUP_VERSION_KIND: &str = "x-kubernetes-group-version-kind";

#[derive(Clone, Copy, PartialEq, Eq)]
enum Dialect {
    V2,
    V3,
}

impl Dialect {
    fn reference(self, name: &str) -> Value {
        let home = if self == Self::V2 { "definitions" } else { "components/schemas" };
        json!({"$ref": format!("#/{home}/{name}")})
    }

    /// Version 3 ignores whatever stands beside a `$ref`, so there it moves into an `allOf`.
    fn annotate(self, schema: &mut Value, key: &str, value: impl Into<Value>) {
        if self == Self::V3 && schema.get("$ref").is_some() {
            *schema = json!({"allOf": [schema]});
        }
        schema[key] = value.into();
    }

    /// A document with the paths of these kinds and every schema that they refer to.
    fn document<'a>(self, kinds: impl IntoIterator<Item = &'a Kind>) -> Value {
        let (mut paths, mut definitions) = (Map::new(), Definitions::new(self));
        for kind in kinds {
            paths::add(kind, &mut paths, &mut definitions);
        }
        let mut document = json!({"info": {"title": "Kubernetes", "version": "1.34"}});
        document["paths"] = paths.into();
        if self == Self::V2 {
            document["swagger"] = "2.0".into();
            document["definitions"] = definitions.finish();
        } else {
            document["openapi"] = "3.0.0".into();
            document["components"]["schemas"] = definitions.finish();
        }
        document
    }
}
