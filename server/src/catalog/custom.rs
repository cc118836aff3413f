//! Compiles definitions into kinds, once for all workspaces that have the same one.

use std::sync::{Arc, OnceLock};

use insula_admission::Conversion;
use insula_apis::{Kind, Sharing};
use insula_crd::naming;
use insula_storage::Object;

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
    pub fn endpoints<'a>(
        &self,
        definition: &'a Arc<Object>,
    ) -> impl Iterator<Item = Endpoint> + use<'a> {
        let compiled = definition.memo(|definition| self.compile(definition));
        compiled.iter().flat_map(move |compiled| {
            (0..).zip(compiled.kinds.get().into_iter().flatten()).map(|(version, kind)| Endpoint {
                kind: kind.clone(),
                definition: Some(definition.clone()),
                conversion: compiled.conversion.clone(),
                fingerprint: compiled.fingerprint.wrapping_add(version),
            })
        })
    }

    fn compile(&self, definition: &Object) -> Option<Arc<Compiled>> {
        let mut value = Some(definition.value()).filter(naming::is_established)?;
        let mut spec = value["spec"].take();
        spec["names"] = value["status"]["acceptedNames"].take();
        let fingerprint = fingerprint(spec.to_string().as_bytes());
        let conversion = Conversion::of(&spec).map(Arc::new);
        let compiled = self.shared.get_or_make(fingerprint, || Compiled {
            fingerprint,
            conversion,
            kinds: OnceLock::new(),
        });
        compiled.kinds.get_or_init(|| match insula_crd::compile(&spec) {
            Ok(kinds) => kinds.into_iter().map(Arc::new).collect(),
            Err(errors) => {
                tracing::error!(?definition, errors = ?errors.to_string(), "cannot serve a stored definition");
                Vec::new()
            }
        });
        Some(compiled)
    }
}
