use insula_access::REQUIRED_GROUPS_ANNOTATION;
use insula_apis::cluster::{CONTENT_FINALIZER, LOGICAL_CLUSTER_NAME, PATH_ANNOTATION};
use insula_apis::condition::Condition;
use insula_apis::json::Json;
use insula_apis::time::Timestamp;
use insula_apis::{ApiError, ClusterId, Kind, Resource};
use insula_storage::{Cluster, Key, Object};
use serde_json::{Value, json};

use super::{Attempt, Lifecycle, Outcome};
use crate::catalog::PHASE_LABEL;
use crate::verbs::Plan;

pub const SHARD_ANNOTATION: &str = "core.kcp.io/shard";
pub const OWNER_ANNOTATION: &str = "experimental.tenancy.kcp.io/owner";
const TYPE_ANNOTATION: &str = "internal.tenancy.kcp.io/type";
const STARTING_NAMESPACES: [&str; 2] = ["default", "kube-system"];

pub struct LogicalCluster;

/// What a cluster's LogicalCluster says about it.
pub struct Identity {
    pub path: String,
    pub type_name: String,
    pub required_groups: Option<String>,
}

impl Identity {
    pub fn of(view: &Cluster) -> Option<&Self> {
        Some(view.get(&Key::LOGICAL_CLUSTER)?.memo(|cluster| {
            let annotations = cluster.value()["metadata"]["annotations"].take();
            let type_name =
                annotations[TYPE_ANNOTATION].text().rsplit(':').next().unwrap_or_default();
            Self {
                path: annotations[PATH_ANNOTATION].text().into(),
                type_name: type_name.into(),
                required_groups: annotations[REQUIRED_GROUPS_ANNOTATION].as_str().map(String::from),
            }
        }))
    }
}

pub fn path_of(view: &Cluster) -> Option<&str> {
    Identity::of(view).map(|identity| identity.path.as_str())
}

/// Stages a new cluster with its starting content.
pub fn found(
    attempt: &mut Attempt,
    id: ClusterId,
    identity: &Identity,
    spec: Value,
    owner: Option<&str>,
) -> Result<Plan, ApiError> {
    let mut annotations = json!({
        PATH_ANNOTATION: identity.path,
        TYPE_ANNOTATION: format!("root:{}", identity.type_name),
        SHARD_ANNOTATION: "root",
    });
    if let Some(owner) = owner {
        annotations[OWNER_ANNOTATION] = owner.into();
    }
    if let Some(groups) = &identity.required_groups {
        annotations[REQUIRED_GROUPS_ANNOTATION] = groups.as_str().into();
    }
    let metadata = json!({"name": LOGICAL_CLUSTER_NAME, "annotations": annotations, "finalizers": [CONTENT_FINALIZER]});
    let cluster = json!({"apiVersion": "core.kcp.io/v1alpha1", "kind": "LogicalCluster", "metadata": metadata, "spec": spec});
    let plan = attempt.seed(id, cluster)?;
    for name in STARTING_NAMESPACES {
        attempt.seed(
            id,
            json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}),
        )?;
    }
    Ok(plan)
}

/// Stages a cluster whose path is its id.
pub fn found_parentless(attempt: &mut Attempt, id: ClusterId) -> Result<Plan, ApiError> {
    found(
        attempt,
        id,
        &Identity { path: id.to_string(), type_name: "root".into(), required_groups: None },
        json!({}),
        None,
    )
}

pub fn set_phase(object: &mut Value, phase: &str) {
    object.set("status.phase", phase);
    object.slot("metadata.labels").make_object().insert(PHASE_LABEL.into(), phase.into());
}

pub fn set_ready(object: &mut Value, conditions: &[&str], now: Timestamp) {
    set_phase(object, "Ready");
    for kind in conditions {
        Condition { kind, holds: true, reason: "", message: "" }.set_on(object, now);
    }
}

/// Puts the server's finalizer and annotations back, whatever an update did to them. Without the
/// finalizer, a deletion would leave the content behind with no way to reach it.
pub fn keep_servers_metadata(
    object: &mut Value,
    old: &Value,
    finalizer: &str,
    annotations: &[&str],
) {
    if old.at("metadata.finalizers").texts().any(|held| held == finalizer) {
        super::add_finalizer(object, finalizer);
    }
    let written = object.slot("metadata.annotations").make_object();
    for key in annotations {
        match old.at("metadata.annotations").get(key) {
            Some(value) => written.insert((*key).into(), value.clone()),
            None => written.remove(*key),
        };
    }
}

/// Only operators say which groups a workspace requires. Another's write keeps what is there.
pub fn keep_required_groups(
    attempt: &Attempt,
    object: &mut Value,
    current: &Value,
) -> Result<(), String> {
    let annotations = object.slot("metadata.annotations").make_object();
    match annotations.get(REQUIRED_GROUPS_ANNOTATION) {
        _ if attempt.rights().is_operator() => {}
        Some(written) if written != current => {
            return Err(format!(
                "only the server's operators may set {REQUIRED_GROUPS_ANNOTATION}"
            ));
        }
        None if !current.is_null() => {
            drop(annotations.insert(REQUIRED_GROUPS_ANNOTATION.into(), current.clone()))
        }
        _ => {}
    }
    Ok(())
}

fn refuse(why: &str) -> Outcome {
    Err(ApiError::forbidden(&Resource::LOGICAL_CLUSTERS, LOGICAL_CLUSTER_NAME, why))
}

impl Lifecycle for LogicalCluster {
    fn admit(
        &self,
        attempt: &mut Attempt,
        _: &Kind,
        cluster: &mut Value,
        old: Option<&Value>,
    ) -> Outcome {
        let Some(old) = old else { return refuse("LogicalCluster cannot be created") };
        if cluster["spec"] != old["spec"] {
            return refuse("spec is immutable");
        }
        insula_quota::admit_object_limit(cluster, old, attempt.options.user)
            .or_else(|why| refuse(&why))?;
        let annotations = [PATH_ANNOTATION, TYPE_ANNOTATION, SHARD_ANNOTATION, OWNER_ANNOTATION];
        let required = &old.at("metadata.annotations")[REQUIRED_GROUPS_ANNOTATION];
        keep_required_groups(attempt, cluster, required).or_else(|why| refuse(&why))?;
        keep_servers_metadata(cluster, old, CONTENT_FINALIZER, &annotations);
        Ok(())
    }

    fn complete(&self, attempt: &mut Attempt, id: ClusterId, cluster: &mut Value) -> Outcome {
        set_ready(cluster, &["WorkspaceInitialized"], attempt.now);
        cluster.set("status.URL", format!("/clusters/{id}"));
        Ok(())
    }

    /// A cluster goes only because its Workspace does.
    fn admit_deletion(&self, attempt: &Attempt, cluster: &Object) -> Outcome {
        let owner = cluster.value()["spec"]["owner"].take();
        let key = Key::new(&Resource::WORKSPACES, "", owner["name"].text());
        let workspace = ClusterId::parse(owner["cluster"].text())
            .and_then(|parent| attempt.state.get(parent, &key));
        match workspace.map(|workspace| workspace.meta()) {
            Some(meta) if meta.is_terminating() && meta.finalizers.len() == 1 => Ok(()),
            _ => refuse("LogicalCluster cannot be deleted"),
        }
    }

    fn mark_deleted(&self, cluster: &mut Value, _: Option<i64>, now: Timestamp) {
        super::mark_deleted(cluster, now, 0);
        set_phase(cluster, "Deleting");
    }
}
