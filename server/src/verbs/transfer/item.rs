//! Plans the copy of one object. The file is trusted no more than the body of any request.

use std::sync::Arc;

use insula_access::{Action, CLUSTER_ROLE_BINDINGS};
use insula_admission::Operation;
use insula_apis::codec::Parsed;
use insula_apis::json::Json;
use insula_apis::{ApiError, Resource};
use insula_namespace_controller::starting_content;
use insula_storage::{Key, Object};
use serde_json::{Value, json};

use super::Original;
use crate::catalog::Endpoint;
use crate::verbs::update::live_value;
use crate::verbs::{Attempt, Call};

/// The one type that fits only some places. Without it, a workspace gets the default of its place.
pub fn drop_misplaced_type(workspace: &mut Value, is_below_root: bool) {
    let stated = ["spec.type.path", "spec.type.name"].map(|path| workspace.at(path).text());
    if stated == ["root", "root"] || stated == ["root", "organization"] && !is_below_root {
        workspace.remove_at("spec.type");
    }
}

impl Attempt<'_> {
    /// The version may be one that is stored but no longer served.
    pub(super) fn endpoint_for(
        &self,
        resource: &str,
        object: &Value,
    ) -> Result<Endpoint, ApiError> {
        let (catalog, api_version) = (&self.api.catalog, object["apiVersion"].text());
        let unserved = || {
            let versions = catalog.equivalents(&catalog.by_resource(&self.view, &resource.into())?);
            versions.into_iter().find(|it| it.kind.api_version == api_version)
        };
        let endpoint = catalog.by_kind(&self.view, api_version, object["kind"].text());
        let is_stored = |it: &Endpoint| !it.kind.conduct.create_only && !it.kind.conduct.read_only;
        (endpoint.or_else(unserved).filter(|it| it.kind.resource.as_str() == resource))
            .filter(is_stored)
            .ok_or_else(|| {
                let why = format_args!("the workspace stores no {resource} in {api_version:?}");
                ApiError::new(insula_apis::Reason::NotFound, why)
            })
    }

    /// Takes the place of any starting object with the same name.
    pub(super) async fn copy(
        &mut self,
        call: &Call<'_>,
        parsed: Parsed,
        uid: String,
    ) -> Result<(), ApiError> {
        let mut object = self.decode_parsed(call, &call.endpoint.kind, parsed)?;
        object.remove_at("metadata.resourceVersion");
        insula_merge::restore_malformed_owners(&Value::Null, &mut object);
        let starting = self.view.get(&call.key()).cloned();
        if let Some(cluster) = starting.as_ref().filter(|it| *it.key() == Key::LOGICAL_CLUSTER) {
            return self.copy_metadata(call, cluster, &object).await;
        }
        self.permit_create(call)?;
        self.fit_to_this_place(&call.key(), &mut object, starting.as_deref());
        if let Some(starting) = starting {
            self.stage_removal(&starting, None)?;
            Arc::make_mut(&mut self.view).replace(starting.key(), None);
        }
        self.original = Some(Box::new(Original { uid: uid.clone(), parts: Vec::new() }));
        let mut parts = self.take_parts(call, &mut object)?;
        for (subresource, path, part) in &mut parts {
            // An embedder's admission may keep a subresource to its own controllers.
            let call = Call { subresource, ..call.clone() };
            if let Some(mut admission) = self.admission(&call, Operation::Update, None) {
                let mut whole = object.clone();
                whole.set(path, part.take());
                admission.run(self, &mut whole, &object).await?;
                *part = whole.at(path).clone();
            }
        }
        self.original = Some(Box::new(Original { uid, parts }));
        self.admit_and_create(call, object).await.map(drop)
    }

    /// A LogicalCluster comes with its Workspace, and takes only what an update could give it.
    async fn copy_metadata(
        &mut self,
        call: &Call<'_>,
        stored: &Arc<Object>,
        original: &Value,
    ) -> Result<(), ApiError> {
        self.permit(call, "update", "")?;
        let live = live_value(&call.endpoint, stored);
        let mut new = live.clone();
        let meta = &original["metadata"];
        // kcp's labels and finalizers follow from the new workspace's phase and types.
        let is_own = |name: &&str| !name.contains("kcp.io/");
        for (key, value) in meta["labels"].entries().filter(|(key, _)| is_own(key)) {
            new.slot("metadata.labels").make_object().insert(key.into(), value.clone());
        }
        for (key, value) in meta["annotations"].entries() {
            new.slot("metadata.annotations").make_object().insert(key.into(), value.clone());
        }
        let finalizers = meta["finalizers"].texts().filter(is_own).map(Value::from);
        new.slot("metadata.finalizers").make_list().extend(finalizers);
        new.set("metadata.ownerReferences", meta["ownerReferences"].clone());
        let mut admission = self.admission(call, Operation::Update, None);
        if let Some(admission) = &mut admission {
            admission.mutate(self, &mut new, &live).await?;
        }
        self.update(&call.endpoint, stored, &live, new, "", admission).await.map(drop)
    }

    fn permit(&self, call: &Call, verb: &str, subresource: &str) -> Result<(), ApiError> {
        let action = Action::on(verb, &call.endpoint.kind.resource, call.namespace, call.name);
        self.rights().require(&Action { subresource, ..action }).map(drop)
    }

    /// Removes or replaces what held only where the original was.
    fn fit_to_this_place(&self, key: &Key, object: &mut Value, starting: Option<&Object>) {
        if key.resource == Resource::WORKSPACES {
            object.remove_at("spec.cluster");
            object.remove_at("spec.URL");
            drop_misplaced_type(object, false);
        } else if key.resource == Resource::SECRETS
            && object["type"] == "kubernetes.io/service-account-token"
        {
            // It opens the original workspace. The controller issues one for the copy.
            object.remove_at("data.token");
        } else if key.resource == Resource::CONFIG_MAPS && starting.is_some() {
            let [mut bundle, _] = starting_content(&key.namespace, &self.api.root_ca);
            object.set("data", bundle["data"].take());
        } else if let Some(starting) = starting.filter(|_| key.resource == CLUSTER_ROLE_BINDINGS) {
            // The importer stays an administrator.
            let subjects = object.slot("subjects").make_list();
            for subject in starting.value()["subjects"].items() {
                if !subjects.contains(subject) {
                    subjects.push(subject.clone());
                }
            }
        }
    }

    /// Takes out what a create cannot set. A status that the server writes is written anew.
    fn take_parts(
        &self,
        call: &Call,
        object: &mut Value,
    ) -> Result<Vec<(&'static str, &'static str, Value)>, ApiError> {
        let (endpoint, resource) = (&call.endpoint, &call.endpoint.kind.resource);
        let is_servers = !endpoint.takes_status_from(&Default::default());
        let paths: &[_] = match resource {
            _ if *resource == Resource::CRDS => &[("status", "status.storedVersions")],
            _ if *resource == Resource::PODS => {
                &[("ephemeralcontainers", "spec.ephemeralContainers"), ("status", "status")]
            }
            _ if is_servers || !endpoint.kind.has_status || *resource == Resource::NAMESPACES => {
                &[]
            }
            _ => &[("status", "status")],
        };
        let mut parts = Vec::new();
        for &(subresource, path) in paths {
            if let Some(part) = object.remove_at(path).filter(|it| *it != json!({})) {
                self.permit(call, "update", subresource)?;
                parts.push((subresource, path, part));
            }
        }
        Ok(parts)
    }
}
