use insula_apis::cluster::PATH_ANNOTATION;
use insula_apis::condition::Condition;
use insula_apis::json::Json;
use insula_apis::{ApiError, ClusterId, Kind};
use insula_storage::Object;
use serde_json::Value;

use super::{Attempt, Lifecycle, Outcome, path_of};
use crate::tenancy::{WORKSPACE_TYPES, is_built_in};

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

impl Lifecycle for WorkspaceType {
    fn admit(
        &self,
        attempt: &mut Attempt,
        _: &Kind,
        object: &mut Value,
        _: Option<&Value>,
    ) -> Outcome {
        let name = object.at("metadata.name").text();
        let refuse = |why: &str| Err(ApiError::forbidden(&WORKSPACE_TYPES, name, why));
        if name == "root" && attempt.cluster != ClusterId::ROOT {
            return refuse("root workspace type can only be created in root cluster");
        }
        if let Some(field) = missing_path(&object["spec"]) {
            return refuse(&format!(".spec.{field}.path must be set"));
        }
        let annotations = object.slot("metadata.annotations").make_object();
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
