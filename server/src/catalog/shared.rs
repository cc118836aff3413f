//! The host's definitions, which every workspace serves and none stores.

use std::sync::Arc;

use insula_apis::json::Json;
use insula_apis::time::Timestamp;
use insula_apis::{ClusterId, Resource, Write};
use insula_crd::naming;
use insula_storage::{Object, Revision};
use serde_json::{Value, json};

use super::{Catalog, Endpoint};
use crate::verbs::{check_definition, new_uid, normalize};

/// What a definition's accepted names keep from others.
struct Claims(Vec<String>);

impl Catalog {
    /// Checks a definition as a create would, and adds its kinds to the built-in ones.
    pub fn serve_everywhere(&mut self, mut crd: Value, now: Timestamp) -> Result<(), String> {
        let kind = insula_crd::crd_kind();
        if crd["apiVersion"] != kind.api_version.as_str() || crd["kind"] != kind.name.as_str() {
            return Err(format!("it is not a {} of {}", kind.name, kind.api_version));
        }
        normalize(&kind, &mut crd)?;
        check_definition(self, &crd)?;
        let resource = insula_crd::place::defined_by(crd.at("metadata.name").text());
        if self.is_built_in(&resource) {
            return Err(format!("{resource} is built in"));
        }
        let write = Write { old: None, subresource: "", now };
        kind.prepare_create(&mut crd, &new_uid(), &write);
        kind.validate(&crd, &write).map_err(|why| why.to_string())?;
        naming::settle(&mut crd, |_| false, now);
        let definition = Object::new(ClusterId::ROOT, &Resource::CRDS, &crd);
        let definition = Arc::new(definition.map_err(|why| why.to_string())?);
        for endpoint in self.compiler.endpoints(&definition) {
            let kind = &endpoint.kind;
            self.by_plural.entry(kind.plural().into()).or_default().push(endpoint.clone());
            self.by_kind.entry(kind.name.as_str().into()).or_default().push(endpoint.clone());
            self.built_in.extend(kind.served.then(|| endpoint.clone()));
        }
        self.shared.push(definition);
        Ok(())
    }

    /// The name of a shared definition that holds one of the names which `crd` asks for.
    pub fn shared_claim(&self, crd: &Value) -> Option<&str> {
        let wanted = naming::claims(&json!({
            "spec": {"group": crd.at("spec.group")},
            "status": {"acceptedNames": crd.at("spec.names")},
        }));
        self.shared_holder(&wanted)
    }

    /// The same for the claims on those names.
    pub fn shared_holder(&self, wanted: &[String]) -> Option<&str> {
        let holder = self.shared.iter().find(|definition| {
            let Claims(held) = definition.memo(|it| Claims(naming::claims(&it.value())));
            held.iter().any(|claim| wanted.contains(claim))
        });
        holder.map(|definition| definition.key().name.as_str())
    }
}

impl Endpoint {
    /// Its definition, if that is in the store, and so can change or go.
    pub fn stored_definition(&self) -> Option<&Arc<Object>> {
        self.definition.as_ref().filter(|it| it.revision() != Revision::default())
    }
}
