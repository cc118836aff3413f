//! The server's own copies of the schemas that are bound.
//!
//! A consumer's objects must stay readable and deletable whatever becomes of their provider, so a
//! binding is served from a copy, made in the commit that first binds the schema. There is one for
//! each schema and identity, in a cluster that no tenant reaches. What it defines never changes.

use std::sync::Arc;

use insula_apis::json::Json;
use insula_apis::{ClusterId, Resource};
use insula_crd::naming;
use insula_storage::{Cluster, Key, Object, Snapshot};
use serde_json::json;
use smol_str::{SmolStr, format_smolstr};

use crate::Bound;
use crate::kinds::schema::as_definition;

pub const RESOURCE: Resource = Resource::of("boundschemas.apis.kcp.io");
pub const CLUSTER: ClusterId = ClusterId::SYSTEM_SCHEMAS;

/// A copy goes in two steps. Once it is marked as deleted nothing may newly bind it, so whoever has
/// followed the bindings up to that mark knows whether it is in use.
pub(crate) const FINALIZER: &str = "apis.kcp.io/in-use";

/// What has to be known of a schema without compiling it.
pub struct Outline {
    pub provider: ClusterId,
    pub kind: SmolStr,
    pub(crate) is_namespaced: bool,
    pub(crate) storage_version: SmolStr,
    /// As [`naming::claims_of`] gives them.
    pub claims: Vec<String>,
    /// The top-level workspace whose share of the store it counts toward.
    pub(crate) payer: SmolStr,
}

impl Outline {
    pub fn of(copy: &Object) -> &Self {
        copy.memo(|copy| {
            let copy = copy.value();
            let spec = &copy["spec"];
            let storage = spec["versions"].items().iter().find(|it| it["storage"].flag());
            Self {
                provider: ClusterId::parse(copy["provider"].text()).unwrap_or(CLUSTER),
                kind: spec.at("names.kind").text().into(),
                is_namespaced: spec["scope"] == "Namespaced",
                storage_version: storage.map_or("", |it| it["name"].text()).into(),
                claims: naming::claims_of(spec["group"].text(), &spec["names"]),
                payer: copy["payer"].text().into(),
            }
        })
    }
}

fn name(schema: &str, identity: &str) -> SmolStr {
    format_smolstr!("{schema}.{identity}")
}

pub(crate) fn key(bound: &Bound) -> Key {
    let name = name(&bound.schema, bound.stored_as.identity().unwrap_or_default());
    Key { resource: RESOURCE, namespace: SmolStr::default(), name }
}

/// `copies` is the view of [`CLUSTER`].
pub fn find<'a>(copies: &'a Cluster, bound: &Bound) -> Option<&'a Arc<Object>> {
    copies.get(&key(bound))
}

pub fn all(state: &Snapshot) -> Arc<Cluster> {
    state.cluster(CLUSTER).cloned().unwrap_or_default()
}

/// The bytes of memory that the copies of a top-level workspace's schemas take.
pub fn charged_to(state: &Snapshot, top: ClusterId) -> i64 {
    let charges =
        state.cluster(CLUSTER).into_iter().flat_map(|it| it.usage("").charges(top.as_str()));
    charges.map(|(_, bytes)| bytes as i64).sum()
}

/// The copy of an APIResourceSchema that binding it would store.
pub fn draft(state: &Snapshot, schema: &Object, identity: &str) -> Arc<Object> {
    struct FirstDraft(SmolStr, Arc<Object>);
    let make = || {
        let (value, provider, uid) = (schema.value(), schema.cluster(), &schema.meta().uid);
        let mut copy = json!({
            "apiVersion": "apis.kcp.io/v1alpha1",
            "kind": "BoundSchema",
            "metadata": {"name": name(uid, identity), "uid": uid, "finalizers": [FINALIZER]},
            "provider": provider.as_str(),
            "payer": state.lineage(provider).last().map_or(provider, |(top, _)| top).as_str(),
            "identity": identity,
            "nameValidation": value.at("spec.nameValidation"),
            "spec": as_definition(&value).unwrap_or_default()["spec"],
        });
        copy.set("metadata.labels", value.at("metadata.labels").clone());
        Arc::new(Object::new(CLUSTER, &RESOURCE, &copy).expect("its metadata is well formed"))
    };
    match schema.memo(|_| FirstDraft(identity.into(), make())) {
        FirstDraft(first, draft) if first == identity => draft.clone(),
        _ => make(),
    }
}

/// Whether a stored copy can be bound as it is. Only its labels can fall behind.
pub(crate) fn is_current(copy: &Object, draft: &Object) -> bool {
    struct Labels(serde_json::Value);
    fn labels(copy: &Object) -> &serde_json::Value {
        &copy.memo(|it| Labels(it.value().at("metadata.labels").clone())).0
    }
    !copy.meta().is_terminating() && labels(copy) == labels(draft)
}
