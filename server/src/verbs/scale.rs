//! The `scale` subresource.

use std::sync::Arc;

use insula_admission::Operation;
use insula_apis::cluster::CLUSTER_ANNOTATION;
use insula_apis::json::Json;
use insula_apis::kind::{Column, age_cell};
use insula_apis::selector::LabelSelector;
use insula_apis::time::Timestamp;
use insula_apis::{ApiError, Cursor, FieldErrors, Kind, Rules};
use insula_storage::Object;
use serde_json::{Value, json};

use super::attempt::unstamp;
use super::decode::normalize;
use super::edit::check_version;
use super::update::live_value;
use super::{Attempt, Body, Call, Edit, Plan, no_such_resource};
use crate::catalog::{Catalog, Endpoint};

struct Scale {
    of_custom_kind: bool,
}

impl Rules for Scale {
    fn columns(&self) -> Vec<Column> {
        let desired = Column::new("Desired", "integer", "How many replicas are wanted.");
        let available = Column::new("Available", "integer", "How many replicas there are.");
        let (mut name, mut age) = (Column::name(), Column::age());
        if self.of_custom_kind {
            age.kind = "date".into();
        } else {
            name.format.clear();
        }
        vec![name, desired, available, age]
    }

    fn cells(&self, scale: &Value, now: Timestamp) -> Vec<Value> {
        let replicas = |part: &str| scale[part]["replicas"].int().into();
        let name = scale.at("metadata.name").clone();
        vec![name, replicas("spec"), replicas("status"), age_cell(scale, now)]
    }
}

pub fn scale_kind(of: &Kind) -> Kind {
    Kind {
        rules: Box::new(Scale { of_custom_kind: of.conduct.custom }),
        ..Catalog::request_body("autoscaling/v1", "Scale")
    }
}

impl Endpoint {
    /// A custom object without replicas can be scaled, but has no `Scale` to show until then.
    pub fn require_replicas(&self, stored: &Object) -> Result<(), ApiError> {
        let paths = self.kind.scale.as_ref().filter(|_| self.kind.conduct.custom);
        match paths.map(|paths| &paths.spec_replicas) {
            Some(path) if self.value(stored).at(path).is_null() => Err(ApiError::internal(
                format_args!("the spec replicas field \".{path}\" does not exist"),
            )),
            _ => Ok(()),
        }
    }

    /// The `Scale` of a stored object.
    pub fn scale(&self, stored: &Object) -> Result<Value, ApiError> {
        let (paths, object) =
            (self.kind.scale.as_ref().ok_or_else(no_such_resource)?, self.value(stored));
        let mut scale = json!({
            "apiVersion": "autoscaling/v1",
            "kind": "Scale",
            "metadata": {"annotations": {CLUSTER_ANNOTATION: stored.cluster().as_str()}},
            "spec": {},
            "status": {"replicas": object.at(&paths.status_replicas).int()},
        });
        for field in ["name", "namespace", "uid", "resourceVersion", "creationTimestamp"] {
            scale["metadata"].set(field, object["metadata"][field].clone());
        }
        scale.set(
            "spec.replicas",
            Some(object.at(&paths.spec_replicas).int()).filter(|it| *it != 0),
        );
        let selector = match paths.selector.as_ref().map_or(&Value::Null, |path| object.at(path)) {
            Value::String(text) => text.clone(),
            labels if self.kind.group.is_empty() => LabelSelector::from_labels(labels).to_string(),
            selector => {
                LabelSelector::from_object(selector).map_err(ApiError::bad_request)?.to_string()
            }
        };
        scale.set("status.selector", Some(selector).filter(|it| !it.is_empty()));
        Ok(scale)
    }
}

impl Attempt<'_> {
    /// `shown` is the stored object in the call's version.
    pub(super) async fn edit_scale(
        &mut self,
        call: &Call<'_>,
        stored: &Arc<Object>,
        shown: &Object,
        edit: Edit,
        body: &Body,
    ) -> Result<Plan, ApiError> {
        let (endpoint, kind) = (&call.endpoint, &call.endpoint.kind);
        let scale_kind = scale_kind(kind);
        let replicas = &kind.scale.as_ref().ok_or_else(no_such_resource)?.spec_replicas;
        let (live, manager) = (live_value(endpoint, shown), self.manager("scale"));
        let mut new = if let Edit::Apply { force } = edit {
            insula_merge::apply_scale(kind, &live, self.configuration(body)?, &manager, force)?
        } else {
            let scale =
                self.replace_or_patch(call, &scale_kind, edit, Some(endpoint.scale(shown)?), body)?;
            let mut new = live.clone();
            new.set(replicas, scale.at("spec.replicas").int());
            insula_merge::record_scale(kind, &live, &mut new, &manager);
            for path in ["metadata.uid", "metadata.resourceVersion"] {
                new.set(path, scale.at(path).clone());
            }
            new
        };
        let admission = self.admission(call, Operation::Update, Some(&|| self::scale_kind(kind)));
        if let Some(mut admission) = admission {
            let mut old = endpoint.scale(shown)?;
            unstamp(&mut old);
            let mut scale = old.clone();
            scale.set("spec.replicas", Some(new.at(replicas).int()).filter(|it| *it != 0));
            admission.run(self, &mut scale, &old).await?;
            new.set(replicas, scale.at("spec.replicas").int());
        }
        // A custom kind's own rules blame the field that the replicas go to.
        if !kind.conduct.custom {
            check_replicas(&scale_kind, call.name, new.at(replicas))?;
        }
        check_version(
            &Kind { resource: kind.resource.clone(), ..scale_kind },
            stored,
            &new,
            Edit::Replace,
        )?;
        normalize(kind, &mut new).map_err(ApiError::bad_request)?;
        self.update(endpoint, stored, &live, new, "", None).await
    }
}

fn check_replicas(scale: &Kind, name: &str, replicas: &Value) -> Result<(), ApiError> {
    if replicas.int() >= 0 {
        return Ok(());
    }
    let mut errors = FieldErrors::default();
    errors.invalid(Cursor::named("spec.replicas", replicas), "must be greater than or equal to 0");
    Err(scale.invalid(name, &errors))
}
