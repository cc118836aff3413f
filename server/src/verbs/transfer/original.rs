//! What an imported object keeps that a newly created one would not have.

use insula_apis::json::Json;
use insula_apis::{ApiError, Kind, Resource, Write, time};
use serde_json::Value;

/// Creating a pod adds to the selectors in these, which must not happen twice.
const PINNED_IN_PODS: [&str; 2] = ["spec.affinity", "spec.topologySpreadConstraints"];

/// An attempt that has one creates a copy. What its workspace's own objects do to a new object,
/// such as a default from a LimitRange or a place in a queue, has been done to it already.
pub struct Original {
    pub(super) uid: String,
    /// What only a subresource can write: its name, and the path and value of the part.
    pub(super) parts: Vec<(&'static str, &'static str, Value)>,
}

impl Original {
    /// Stands in for [`Kind::prepare_create`].
    pub fn prepare(&self, kind: &Kind, object: &mut Value, write: &Write) {
        let meta = &object["metadata"];
        let created = time::parse(meta["creationTimestamp"].text()).filter(|it| *it < write.now);
        let mut kept = Vec::new();
        kept.extend(created.map(|it| ("metadata.creationTimestamp", time::format(it).into())));
        if kind.conduct.has_generation && (1..1 << 53).contains(&meta["generation"].int()) {
            kept.push(("metadata.generation", meta["generation"].clone()));
        }
        if kind.resource == Resource::PODS {
            kept.extend(PINNED_IN_PODS.map(|path| (path, object.at(path).clone())));
        }
        // A schema judges a custom object as a whole, and may ask for its status.
        if kind.conduct.custom {
            kept.extend(self.parts.iter().map(|(_, path, part)| (*path, part.clone())));
        }
        kind.prepare_create(object, &self.uid, write);
        kept.into_iter().for_each(|(path, value)| object.set(path, value));
    }

    /// Gives a valid new object the parts that came later, each judged by its subresource's rules.
    pub fn complete(&self, kind: &Kind, object: &mut Value, write: &Write) -> Result<(), ApiError> {
        for (subresource, path, part) in &self.parts {
            if object.at(path) != part {
                object.set(path, part.clone());
                object.set("metadata.resourceVersion", "1");
                kind.validate(object, &Write { old: Some(object), subresource, ..*write })?;
                object.remove_at("metadata.resourceVersion");
            }
        }
        Ok(())
    }
}
