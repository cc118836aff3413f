use insula_access::{REQUIRED_GROUPS_ANNOTATION, name_outside_home};
use insula_apis::cluster::{CHILD_ANNOTATION, WORKSPACE_FINALIZER};
use insula_apis::condition::Condition;
use insula_apis::json::Json;
use insula_apis::metadata::{add_finalizer, keep_annotations, keep_finalizer, set_annotation};
use insula_apis::selector::LabelSelector;
use insula_apis::time::Timestamp;
use insula_apis::{ApiError, ClusterId, Kind, Resource, User};
use insula_storage::Key;
use insula_workspace_controller::phase;
use serde::Deserialize;
use serde_json::{Value, json};
use smol_str::ToSmolStr;

use super::logical_cluster::{
    Identity, OWNER_ANNOTATION, SHARD_ANNOTATION, found, keep_required_groups,
};
use super::{Attempt, Lifecycle, Outcome};
use crate::tenancy::{Duty, Lineage, Reference, Resolver, SHARD_NAME, SHARDS};

const ANNOTATIONS: [&str; 3] = [CHILD_ANNOTATION, SHARD_ANNOTATION, OWNER_ANNOTATION];

/// Makes its creator a workspace's administrator.
pub const ADMIN_BINDING: &str = "workspace-admin";

/// How many levels of workspaces may lie below `root`. Each request walks down them.
const MOST_DEPTH: usize = 256;

/// A Workspace is created in one commit with its cluster, so it is Ready at once unless its types
/// have initializers.
pub struct Workspace;

fn parent<'a>(attempt: &'a Attempt) -> Result<&'a Identity, ApiError> {
    Identity::of(&attempt.view)
        .ok_or_else(|| ApiError::not_found(&Resource::WORKSPACES, attempt.cluster.as_str()))
}

/// The types that a new workspace would have, if its creator may use them there.
fn lineage<'a>(
    attempt: &'a Attempt,
    workspace: &Value,
    parent: &Identity,
) -> Result<Lineage<'a>, String> {
    let resolver = Resolver { state: &attempt.state, user: Some(attempt.options.user) };
    let parent = resolver.recall(&parent.type_name, parent.bases.as_deref());
    let parent = parent.map_err(|why| format!("parent type cannot be resolved: {why}"))?;
    let named = Reference::deserialize(workspace.at("spec.type")).unwrap_or_default();
    let wanted = match (named.name.as_str(), named.path.as_str()) {
        ("", "") => &parent.own().spec().default_child_workspace_type,
        ("", _) => return Err("spec.type.path needs a spec.type.name".into()),
        _ => &named,
    };
    let lineage = resolver.lineage(wanted, attempt.cluster)?;
    resolver.check_nesting(&parent, &lineage)?;
    Ok(lineage)
}

fn check_location(attempt: &Attempt, workspace: &Value) -> Result<(), String> {
    let selector = workspace.at("spec.location.selector");
    if selector.is_null() {
        return Ok(());
    }
    let selector = LabelSelector::from_object(selector)?;
    match attempt.state.get(ClusterId::ROOT, &Key::new(&SHARDS, "", SHARD_NAME)) {
        Some(shard) if selector.matches(|label| shard.meta().label(label)) => Ok(()),
        _ => Err(format!("spec.location.selector does not match the only Shard, {SHARD_NAME}")),
    }
}

fn refusal(workspace: &Value, why: String) -> ApiError {
    ApiError::forbidden(&Resource::WORKSPACES, workspace.at("metadata.name").text(), why)
}

fn admitted_lineage<'a>(attempt: &'a Attempt, workspace: &Value) -> Result<Lineage<'a>, ApiError> {
    let named = Reference::deserialize(workspace.at("spec.type")).map_err(ApiError::internal)?;
    let resolver = Resolver { state: &attempt.state, user: None };
    resolver.lineage(&named, attempt.cluster).map_err(|why| refusal(workspace, why))
}

/// Carries over the fields of `spec` that an update leaves out, and refuses to change them.
fn keep_spec(workspace: &mut Value, old: &Value) -> Result<(), String> {
    for (path, field) in [
        ("spec.type.name", "spec.type"),
        ("spec.type.path", "spec.type"),
        ("spec.cluster", "spec.cluster"),
        ("spec.URL", "spec.URL"),
    ] {
        match workspace.at(path).text() {
            "" => workspace.set(path, old.at(path).clone()),
            written if old.at(path) != written => return Err(format!("{field} is immutable")),
            _ => {}
        }
    }
    Ok(())
}

fn admit_new(attempt: &Attempt, workspace: &mut Value, parent: &Identity) -> Result<(), String> {
    if let Some(field) =
        ["spec.cluster", "spec.URL"].into_iter().find(|it| !workspace.at(it).text().is_empty())
    {
        return Err(format!("{field} can only be set by the server"));
    }
    if parent.path.matches(':').count() >= MOST_DEPTH {
        return Err(format!("workspaces may nest at most {MOST_DEPTH} levels below root"));
    }
    check_location(attempt, workspace)?;
    let own = lineage(attempt, workspace, parent)?.own();
    workspace.set("spec.type", json!({"name": own.name(), "path": own.path}));
    for (key, value) in &own.spec().additional_workspace_labels {
        let labels = workspace.slot("metadata.labels").make_object();
        labels.entry(key).or_insert_with(|| value.as_str().into());
    }
    Ok(())
}

/// A service account is bound by its full name, or its namesake in the new workspace would be.
fn admin_binding(creator: &User) -> Value {
    let name = name_outside_home(creator).unwrap_or_else(|| creator.name.to_string());
    json!({
        "apiVersion": "rbac.authorization.k8s.io/v1",
        "kind": "ClusterRoleBinding",
        "metadata": {"name": ADMIN_BINDING},
        "roleRef": {"kind": "ClusterRole", "name": "cluster-admin"},
        "subjects": [{"kind": "User", "name": name}],
    })
}

impl Lifecycle for Workspace {
    fn admit(
        &self,
        attempt: &mut Attempt,
        _: &Kind,
        workspace: &mut Value,
        old: Option<&Value>,
    ) -> Outcome {
        keep_annotations(workspace, old.unwrap_or(&Value::Null), &ANNOTATIONS);
        old.iter().for_each(|old| keep_finalizer(workspace, old, WORKSPACE_FINALIZER));
        let (outcome, required) = match old {
            Some(old) => (
                keep_spec(workspace, old),
                old.at("metadata.annotations")[REQUIRED_GROUPS_ANNOTATION].clone(),
            ),
            None => {
                let parent = parent(attempt)?;
                (admit_new(attempt, workspace, parent), parent.required_groups.as_deref().into())
            }
        };
        outcome
            .and_then(|()| keep_required_groups(attempt, workspace, &required))
            .map_err(|why| refusal(workspace, why))
    }

    fn complete(&self, attempt: &mut Attempt, _: ClusterId, workspace: &mut Value) -> Outcome {
        let (id, user) = (ClusterId::generate(rand::random()), attempt.options.user);
        let url =
            format!("/clusters/{}:{}", parent(attempt)?.path, workspace.at("metadata.name").text());
        workspace.set("spec.cluster", id.as_str());
        workspace.set("spec.URL", url);
        set_annotation(workspace, CHILD_ANNOTATION, id.as_str());
        set_annotation(workspace, SHARD_ANNOTATION, SHARD_NAME);
        if !user.is_privileged() {
            set_annotation(workspace, OWNER_ANNOTATION, json!({"username": user.name}).to_string());
        }
        add_finalizer(workspace, WORKSPACE_FINALIZER);
        let lineage = admitted_lineage(attempt, workspace)?;
        for duty in Duty::BOTH {
            let names = lineage.names_for(duty);
            workspace.slot("status").set(duty.list, Some(names).filter(|it| !it.is_empty()));
        }
        Condition { kind: "WorkspaceScheduled", holds: true, reason: "", message: "" }
            .set_on(workspace, attempt.now);
        phase::settle(workspace, attempt.now);
        Ok(())
    }

    fn accompany(&self, attempt: &mut Attempt, parent: ClusterId, workspace: Value) -> Outcome {
        let (meta, spec, user) = (&workspace["metadata"], &workspace["spec"], attempt.options.user);
        let id = ClusterId::parse(spec["cluster"].text())
            .ok_or_else(|| ApiError::internal("no cluster id"))?;
        let required = meta["annotations"][REQUIRED_GROUPS_ANNOTATION].as_str().map(Box::from);
        let lineage = admitted_lineage(attempt, &workspace)?;
        let identity = Identity {
            path: spec["URL"].text().trim_start_matches("/clusters/").into(),
            type_name: lineage.own().to_smolstr(),
            bases: lineage.bases_to_record().map(|bases| bases.join(",").into()),
            required_groups: required.or(self::parent(attempt)?.required_groups.clone()),
        };
        let mut origin = json!({
            "owner": {
                "apiVersion": workspace["apiVersion"],
                "resource": Resource::WORKSPACES.plural(),
                "name": meta["name"],
                "cluster": parent.as_str(),
                "uid": meta["uid"],
            },
            "createdBy": {"username": user.name, "groups": user.groups},
        });
        for duty in Duty::BOTH.into_iter().filter(|it| it.pending(&workspace).next().is_some()) {
            origin[duty.list] = workspace["status"][duty.list].clone();
            // Their controllers may act as the creator, which takes all that is known of it.
            origin["createdBy"] = json!(user);
        }
        let owner = meta["annotations"][OWNER_ANNOTATION].as_str();
        found(attempt, id, &identity, origin, owner)?;
        if owner.is_some() {
            attempt.seed(id, admin_binding(user))?;
        }
        Ok(())
    }

    fn mark_deleted(&self, workspace: &mut Value, _: Option<i64>, now: Timestamp) {
        super::mark_deleted(workspace, now, 0);
        if workspace.at("metadata.finalizers").texts().eq([WORKSPACE_FINALIZER]) {
            phase::begin_deletion(workspace);
        }
    }
}
