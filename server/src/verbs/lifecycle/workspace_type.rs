use insula_apis::cluster::PATH_ANNOTATION;
use insula_apis::condition::Condition;
use insula_apis::json::Json;
use insula_apis::{ApiError, ClusterId, Kind};
use insula_storage::Object;
use serde_json::Value;

use super::{Attempt, Lifecycle, Outcome, path_of};
use crate::tenancy::{PROVIDERS_ANNOTATION, Spec, WORKSPACE_TYPES, is_built_in};

pub struct WorkspaceType;

/// The first reference that needs a path and has none.
fn missing_path(spec: &Value) -> Option<String> {
    let lacks = |reference: &Value| reference["path"].text().is_empty();
    if lacks(&spec["defaultChildWorkspaceType"]) {
        return Some("defaultChildWorkspaceType".into());
    }
    ["limitAllowedChildren", "limitAllowedParents"].into_iter().find_map(|limit| {
        let index = spec[limit]["types"].items().iter().position(lacks)?;
        Some(format!("{limit}.types[{index}]"))
    })
}

/// The ids of the clusters whose exports it binds. They are looked up anew for a writer who may bind
/// them all. Any other has to leave the list as it is.
fn providers(attempt: &Attempt, object: &Value, old: &Value) -> Result<String, ApiError> {
    const LIST: &str = "spec.defaultAPIBindings";
    let bindings = Spec::read(object).default_bindings;
    let Some(denied) = bindings.iter().find(|it| !attempt.may_bind(&it.path, &it.export)) else {
        let ids = bindings.iter().filter_map(|it| attempt.follow(attempt.cluster, &it.path));
        return Ok(ids.map(|id| id.to_string()).collect::<Vec<_>>().join(","));
    };
    if object.at(LIST) == old.at(LIST) {
        return Ok(old.at("metadata.annotations")[PROVIDERS_ANNOTATION].text().into());
    }
    let colon = if denied.path.is_empty() { "" } else { ":" };
    let why = format_args!(
        "unable to create or update WorkspaceType: no permission to bind to export {}{colon}{}",
        denied.path, denied.export
    );
    Err(ApiError::forbidden(&WORKSPACE_TYPES, object.at("metadata.name").text(), why))
}

impl Lifecycle for WorkspaceType {
    fn admit(
        &self,
        attempt: &mut Attempt,
        _: &Kind,
        object: &mut Value,
        old: Option<&Value>,
    ) -> Outcome {
        let name = object.at("metadata.name").text();
        let refuse = |why: &str| Err(ApiError::forbidden(&WORKSPACE_TYPES, name, why));
        if name == "root" && attempt.cluster != ClusterId::ROOT {
            return refuse("root workspace type can only be created in root cluster");
        }
        if let Some(field) = missing_path(&object["spec"]) {
            return refuse(&format!(".spec.{field}.path must be set"));
        }
        let providers = providers(attempt, object, old.unwrap_or(&Value::Null))?;
        let annotations = object.slot("metadata.annotations").make_object();
        match providers.as_str() {
            "" => annotations.remove(PROVIDERS_ANNOTATION),
            ids => annotations.insert(PROVIDERS_ANNOTATION.into(), ids.into()),
        };
        annotations.insert(PATH_ANNOTATION.into(), path_of(&attempt.view).into());
        Ok(())
    }

    fn complete(&self, attempt: &mut Attempt, _: ClusterId, object: &mut Value) -> Outcome {
        Condition { kind: "VirtualWorkspaceURLsReady", holds: true, reason: "", message: "" }
            .set_on(object, attempt.now);
        Ok(())
    }

    fn admit_deletion(&self, _: &Attempt, object: &Object) -> Outcome {
        let name = &object.key().name;
        if is_built_in(object.cluster(), name) {
            let why = "a built-in type may be changed, but not deleted";
            return Err(ApiError::forbidden(&WORKSPACE_TYPES, name, why));
        }
        Ok(())
    }
}
