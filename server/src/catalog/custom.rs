//! Compiles definitions and bound schemas into kinds, once for all workspaces that have the same.

use std::sync::{Arc, OnceLock};

use insula_admission::Conversion;
use insula_apis::json::Json;
use insula_apis::name::NameRule;
use insula_apis::{Kind, Resource, Sharing};
use insula_crd::{naming, place};
use insula_storage::Object;
use serde_json::Value;

use super::{Endpoint, fingerprint};

#[derive(Default)]
pub struct Compiler {
    shared: Sharing<u128, Compiled>,
}

struct Compiled {
    fingerprint: u128,
    conversion: Option<Arc<Conversion>>,
    kinds: OnceLock<Vec<Arc<Kind>>>,
}

impl Compiler {
    /// One for each version; none until the definition is established.
    pub fn endpoints(&self, definition: &Arc<Object>) -> impl Iterator<Item = Endpoint> + use<> {
        self.versions(definition, None)
    }

    /// The same for a definition, or for a binding or an export with one of its kept schemas.
    pub fn versions(
        &self,
        definition: &Arc<Object>,
        schema: Option<&Arc<Object>>,
    ) -> impl Iterator<Item = Endpoint> + use<> {
        let compiled = match schema {
            Some(schema) => schema.memo(|schema| Some(self.compile_schema(schema))).clone(),
            None => definition.memo(|definition| self.compile_definition(definition)).clone(),
        };
        let (definition, schema) = (definition.clone(), schema.cloned());
        (0..).map_while(move |version: usize| {
            let compiled = compiled.as_ref()?;
            Some(Endpoint {
                kind: compiled.kinds.get()?.get(version)?.clone(),
                definition: Some(definition.clone()),
                schema: schema.clone(),
                conversion: compiled.conversion.clone(),
                fingerprint: compiled.fingerprint.wrapping_add(version as u128),
            })
        })
    }

    fn compile_definition(&self, definition: &Object) -> Option<Arc<Compiled>> {
        let mut value = Some(definition.value()).filter(naming::is_established)?;
        let mut spec = value["spec"].take();
        spec["names"] = value["status"]["acceptedNames"].take();
        Some(self.compile(&spec, place::stored_by(&definition.key().name), NameRule::Subdomain))
    }

    fn compile_schema(&self, schema: &Object) -> Arc<Compiled> {
        let value = schema.value();
        let spec = &value["spec"];
        let resource = Resource::new(spec["group"].text(), spec.at("names.plural").text());
        let takes_any_name = value["nameValidation"] == "PathSegmentName";
        let name_rule = if takes_any_name { NameRule::PathSegment } else { NameRule::Subdomain };
        self.compile(spec, resource.with_identity(value["identity"].text()), name_rule)
    }

    fn compile(&self, spec: &Value, stored_as: Resource, name_rule: NameRule) -> Arc<Compiled> {
        let fingerprint = fingerprint(format!("{stored_as} {name_rule:?} {spec}").as_bytes());
        let conversion = Conversion::of(spec).map(Arc::new);
        let compiled = self.shared.get_or_make(fingerprint, || Compiled {
            fingerprint,
            conversion,
            kinds: OnceLock::new(),
        });
        let place = |mut kind: Kind| {
            (kind.stored_as, kind.conduct.name_rule) = (stored_as.clone(), name_rule);
            Arc::new(kind)
        };
        compiled.kinds.get_or_init(|| match insula_crd::compile(spec) {
            Ok(kinds) => kinds.into_iter().map(place).collect(),
            Err(errors) => {
                tracing::error!(%stored_as, errors = ?errors.to_string(), "cannot serve a stored definition");
                Vec::new()
            }
        });
        compiled
    }
}
