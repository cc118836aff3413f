use insula_access::{REQUIRED_GROUPS_ANNOTATION, name_outside_home};
use insula_apis::cluster::{CHILD_ANNOTATION, WORKSPACE_FINALIZER};
use insula_apis::json::Json;
use insula_apis::time::Timestamp;
use insula_apis::{ApiError, ClusterId, Kind, Resource, User};
use serde_json::{Value, json};

use super::logical_cluster::{
    Identity, OWNER_ANNOTATION, SHARD_ANNOTATION, found, keep_required_groups,
    keep_servers_metadata, set_phase, set_ready,
};
use super::{Attempt, Lifecycle, Outcome, add_finalizer};

/// The built-in types that a workspace can have, with the types that its parent may have.
const TYPES: [(&str, Option<&[&str]>); 5] = [
    ("universal", None),
    ("organization", Some(&["root"])),
    ("team", Some(&["organization", "team"])),
    ("root", Some(&[])),
    ("home", Some(&[])),
];
const ANNOTATIONS: [&str; 3] = [CHILD_ANNOTATION, SHARD_ANNOTATION, OWNER_ANNOTATION];

/// How many levels of workspaces may lie below `root`. Each request walks down them.
const MOST_DEPTH: usize = 256;

/// A Workspace is created in one commit with its cluster, so it is Ready at once.
pub struct Workspace;

fn parent<'a>(attempt: &'a Attempt) -> Result<&'a Identity, ApiError> {
    Identity::of(&attempt.view)
        .ok_or_else(|| ApiError::not_found(&Resource::WORKSPACES, attempt.cluster.as_str()))
}

fn resolve_type(requested: &Value, parent: &str) -> Result<Value, String> {
    let name = match requested["name"].text() {
        "" if parent == "root" => "organization",
        "" => "universal",
        name => name,
    };
    let known = TYPES.iter().find(|(known, _)| *known == name);
    match known.filter(|_| matches!(requested["path"].text(), "" | "root")) {
        None => Err(format!("workspace type {name:?} cannot be resolved")),
        Some((_, Some([]))) => Err(format!("workspace type root:{name} cannot have any parent")),
        Some((_, Some(parents))) if !parents.contains(&parent) => Err(format!(
            "workspace type root:{name} only allows [root:{}] parent workspaces, but parent type \
             root:{parent} only implements [root:{parent} root:universal]",
            parents.join(" root:")
        )),
        Some(_) => Ok(json!({"name": name, "path": "root"})),
    }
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

fn admit_new(workspace: &mut Value, parent: &Identity) -> Result<(), String> {
    if let Some(field) =
        ["spec.cluster", "spec.URL"].into_iter().find(|it| !workspace.at(it).text().is_empty())
    {
        return Err(format!("{field} can only be set by the server"));
    }
    if parent.path.matches(':').count() >= MOST_DEPTH {
        return Err(format!("workspaces may nest at most {MOST_DEPTH} levels below root"));
    }
    workspace.set("spec.type", resolve_type(workspace.at("spec.type"), &parent.type_name)?);
    Ok(())
}

/// A service account is bound by its full name, or its namesake in the new workspace would be.
fn admin_binding(creator: &User) -> Value {
    let name = name_outside_home(creator).unwrap_or_else(|| creator.name.to_string());
    json!({
        "apiVersion": "rbac.authorization.k8s.io/v1",
        "kind": "ClusterRoleBinding",
        "metadata": {"name": "workspace-admin"},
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
        keep_servers_metadata(
            workspace,
            old.unwrap_or(&Value::Null),
            WORKSPACE_FINALIZER,
            &ANNOTATIONS,
        );
        let (outcome, required) = match old {
            Some(old) => (
                keep_spec(workspace, old),
                old.at("metadata.annotations")[REQUIRED_GROUPS_ANNOTATION].clone(),
            ),
            None => {
                let parent = parent(attempt)?;
                (admit_new(workspace, parent), parent.required_groups.clone().into())
            }
        };
        outcome.and_then(|()| keep_required_groups(attempt, workspace, &required)).map_err(|why| {
            ApiError::forbidden(&Resource::WORKSPACES, workspace.at("metadata.name").text(), why)
        })
    }

    fn complete(&self, attempt: &mut Attempt, _: ClusterId, workspace: &mut Value) -> Outcome {
        let (id, user) = (ClusterId::generate(rand::random()), attempt.options.user);
        let url =
            format!("/clusters/{}:{}", parent(attempt)?.path, workspace.at("metadata.name").text());
        workspace.set("spec.cluster", id.as_str());
        workspace.set("spec.URL", url);
        let annotations = workspace.slot("metadata.annotations").make_object();
        annotations.insert(CHILD_ANNOTATION.into(), id.as_str().into());
        annotations.insert(SHARD_ANNOTATION.into(), "root".into());
        if !user.is_privileged() {
            annotations
                .insert(OWNER_ANNOTATION.into(), json!({"username": user.name}).to_string().into());
        }
        add_finalizer(workspace, WORKSPACE_FINALIZER);
        set_ready(workspace, &["WorkspaceScheduled", "WorkspaceInitialized"], attempt.now);
        Ok(())
    }

    fn accompany(&self, attempt: &mut Attempt, parent: ClusterId, workspace: Value) -> Outcome {
        let (meta, spec, user) = (&workspace["metadata"], &workspace["spec"], attempt.options.user);
        let id = ClusterId::parse(spec["cluster"].text())
            .ok_or_else(|| ApiError::internal("no cluster id"))?;
        let required = meta["annotations"][REQUIRED_GROUPS_ANNOTATION].as_str().map(String::from);
        let identity = Identity {
            path: spec["URL"].text().trim_start_matches("/clusters/").into(),
            type_name: spec.at("type.name").text().into(),
            required_groups: required.or(self::parent(attempt)?.required_groups.clone()),
        };
        let origin = json!({
            "owner": {
                "apiVersion": workspace["apiVersion"],
                "resource": Resource::WORKSPACES.plural(),
                "name": meta["name"],
                "cluster": parent.as_str(),
                "uid": meta["uid"],
            },
            "createdBy": {"username": user.name, "groups": user.groups},
        });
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
            set_phase(workspace, "Deleting");
        }
    }
}
