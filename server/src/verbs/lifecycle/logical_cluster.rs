use std::sync::Arc;

use insula_access::REQUIRED_GROUPS_ANNOTATION;
use insula_apis::cluster::{CONTENT_FINALIZER, LOGICAL_CLUSTER_NAME, PATH_ANNOTATION};
use insula_apis::json::Json;
use insula_apis::metadata::{keep_annotations, keep_finalizer};
use insula_apis::time::Timestamp;
use insula_apis::{ApiError, ClusterId, FieldErrors, Kind, Problem, Resource};
use insula_storage::{Cluster, Key, Object};
use insula_workspace_controller::phase;
use serde_json::{Value, json};
use smol_str::SmolStr;

use super::{Attempt, Lifecycle, Outcome};
use crate::tenancy::Duty;
use crate::verbs::Plan;

pub const SHARD_ANNOTATION: &str = "core.kcp.io/shard";
pub const OWNER_ANNOTATION: &str = "experimental.tenancy.kcp.io/owner";
const TYPE_ANNOTATION: &str = "internal.tenancy.kcp.io/type";
/// The types that its own extended when it was created, joined by commas.
const BASES_ANNOTATION: &str = "internal.insula.dev/type-bases";
const STARTING_NAMESPACES: [&str; 2] = ["default", "kube-system"];

pub struct LogicalCluster;

/// What a cluster's LogicalCluster says about it.
pub struct Identity {
    pub path: Box<str>,
    /// With the type's path.
    pub type_name: SmolStr,
    pub bases: Option<Box<str>>,
    pub required_groups: Option<Box<str>>,
}

impl Identity {
    pub fn of(view: &Cluster) -> Option<&Self> {
        Some(view.get(&Key::LOGICAL_CLUSTER)?.memo(Self::read))
    }

    pub fn read(cluster: &Object) -> Self {
        let annotations = cluster.value()["metadata"]["annotations"].take();
        Self {
            path: annotations[PATH_ANNOTATION].text().into(),
            type_name: annotations[TYPE_ANNOTATION].text().into(),
            bases: annotations[BASES_ANNOTATION].as_str().map(Box::from),
            required_groups: annotations[REQUIRED_GROUPS_ANNOTATION].as_str().map(Box::from),
        }
    }
}

pub fn path_of(view: &Cluster) -> Option<&str> {
    Identity::of(view).map(|identity| &*identity.path)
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
        TYPE_ANNOTATION: identity.type_name,
        SHARD_ANNOTATION: "root",
    });
    for (key, value) in [
        (OWNER_ANNOTATION, owner),
        (BASES_ANNOTATION, identity.bases.as_deref()),
        (REQUIRED_GROUPS_ANNOTATION, identity.required_groups.as_deref()),
    ] {
        if let Some(value) = value {
            annotations[key] = value.into();
        }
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
    let (path, type_name) = (id.as_str().into(), "root:root".into());
    let identity = Identity { path, type_name, bases: None, required_groups: None };
    found(attempt, id, &identity, json!({}), None)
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

fn workspace_of<'a>(attempt: &'a Attempt, cluster: &Value) -> Option<&'a Arc<Object>> {
    let owner = cluster.at("spec.owner");
    let key = Key::new(&Resource::WORKSPACES, "", owner["name"].text());
    attempt.state.get(ClusterId::parse(owner["cluster"].text())?, &key)
}

fn invalid(duty: &Duty, cluster: &Value, why: &str) -> Outcome {
    let (mut errors, field) = (FieldErrors::default(), format!("status.{}", duty.list));
    errors.add_with(Problem::Invalid, &field, cluster.at(&field).clone(), why);
    Err(ApiError::invalid("core.kcp.io", "LogicalCluster", LOGICAL_CLUSTER_NAME, &errors))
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
        let deactivates = phase::is_marked_inactive(cluster) && !phase::is_marked_inactive(old);
        if deactivates && old.at("status.phase") != "Ready" {
            return refuse("LogicalCluster can only be marked inactive in phase Ready");
        }
        let annotations = [
            PATH_ANNOTATION,
            TYPE_ANNOTATION,
            BASES_ANNOTATION,
            SHARD_ANNOTATION,
            OWNER_ANNOTATION,
        ];
        let required = &old.at("metadata.annotations")[REQUIRED_GROUPS_ANNOTATION];
        keep_required_groups(attempt, cluster, required).or_else(|why| refuse(&why))?;
        keep_annotations(cluster, old, &annotations);
        // Without it, a deletion would leave the content behind with no way to reach it.
        keep_finalizer(cluster, old, CONTENT_FINALIZER);
        Ok(())
    }

    fn admit_status(&self, attempt: &Attempt, cluster: &Value, old: &Value) -> Outcome {
        if let Some((duty, name)) = attempt.finishes() {
            let others = duty.pending(old).filter(|it| it != name);
            let mut rest = cluster["status"].clone();
            rest.set(duty.list, old["status"][duty.list].clone());
            let is_finishing = rest == old["status"] && duty.pending(cluster).eq(others);
            if !is_finishing && cluster["status"] != old["status"] {
                let why = format!("only removing the {name:?} {} is supported", duty.noun);
                return invalid(duty, cluster, &why);
            }
        }
        for duty in Duty::BOTH {
            if duty.pending(cluster).any(|name| duty.pending(old).all(|known| known != name)) {
                return invalid(duty, cluster, "names can only be removed");
            }
        }
        Ok(())
    }

    fn complete(&self, _: &mut Attempt, id: ClusterId, cluster: &mut Value) -> Outcome {
        cluster.set("status.URL", format!("/clusters/{id}"));
        Ok(())
    }

    /// The Workspace changes in the same commit, so the two never disagree.
    fn follow_update(&self, attempt: &mut Attempt, cluster: Value) -> Outcome {
        let Some(stored) = workspace_of(attempt, &cluster).cloned() else { return Ok(()) };
        let mut workspace = stored.value();
        if phase::mirror(&mut workspace, &cluster) {
            attempt.stage_update(&stored, &mut workspace)?;
        }
        Ok(())
    }

    /// No quota may keep an initializer or a terminator from finishing.
    fn is_upkeep(&self, old: &Value, new: &Value) -> bool {
        Duty::BOTH.iter().any(|duty| duty.pending(new).count() < duty.pending(old).count())
    }

    /// A cluster goes only because its Workspace does.
    fn admit_deletion(&self, attempt: &Attempt, cluster: &Object) -> Outcome {
        match workspace_of(attempt, &cluster.value()).map(|workspace| workspace.meta()) {
            Some(meta) if meta.is_terminating() && meta.finalizers.len() == 1 => Ok(()),
            _ => refuse("LogicalCluster cannot be deleted"),
        }
    }

    fn mark_deleted(&self, cluster: &mut Value, _: Option<i64>, now: Timestamp) {
        super::mark_deleted(cluster, now, 0);
        phase::begin_deletion(cluster);
    }
}
