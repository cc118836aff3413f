//! Compiles definitions into kinds, once for all workspaces that have the same one.

use std::sync::{Arc, OnceLock, Weak};

use foldhash::HashMap;
use insula_apis::Kind;
use insula_crd::naming;
use insula_storage::Object;
use parking_lot::Mutex;

use super::{Endpoint, fingerprint};

#[derive(Default)]
pub struct Compiler {
    shared: Mutex<HashMap<u128, Weak<Compiled>>>,
}

struct Compiled {
    fingerprint: u128,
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
                fingerprint: compiled.fingerprint.wrapping_add(version),
            })
        })
    }

    fn compile(&self, definition: &Object) -> Option<Arc<Compiled>> {
        let mut value = Some(definition.value()).filter(naming::is_established)?;
        let mut spec = value["spec"].take();
        spec["names"] = value["status"]["acceptedNames"].take();
        let compiled = self.slot(fingerprint(spec.to_string().as_bytes()));
        compiled.kinds.get_or_init(|| match insula_crd::compile(&spec) {
            Ok(kinds) => kinds.into_iter().map(Arc::new).collect(),
            Err(errors) => {
                tracing::error!(?definition, errors = ?errors.to_string(), "cannot serve a stored definition");
                Vec::new()
            }
        });
        Some(compiled)
    }

    fn slot(&self, fingerprint: u128) -> Arc<Compiled> {
        let mut shared = self.shared.lock();
        if let Some(known) = shared.get(&fingerprint).and_then(Weak::upgrade) {
            return known;
        }
        // Clearing out only when the table is about to grow keeps the cost per entry constant.
        if shared.len() == shared.capacity() {
            shared.retain(|_, compiled| compiled.strong_count() > 0);
        }
        let compiled = Arc::new(Compiled { fingerprint, kinds: OnceLock::new() });
        shared.insert(fingerprint, Arc::downgrade(&compiled));
        compiled
    }
}
