//! From the body of a PUT, a patch or an apply to the object that it asks for.

use insula_admission::Operation;
use insula_apis::codec::Parsed;
use insula_apis::json::Json;
use insula_apis::{ApiError, FieldErrors, Kind, Problem};
use insula_storage::{Intent, Object};
use serde_json::Value;

use super::attempt::unstamp;
use super::decode::{check_place, check_type, normalize};
use super::{Attempt, Body, Call, Plan, changed_meanwhile};
use crate::catalog::Catalog;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PatchType {
    Json,
    Merge,
    Strategic,
}

/// How a request's body leads from the old object to the new one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Edit {
    Replace,
    Patch(PatchType),
    Apply { force: bool },
}

fn invalid_patch(why: String) -> ApiError {
    let mut errors = FieldErrors::default();
    errors.add_with(Problem::Invalid, "patch", "", why);
    ApiError::invalid("", "", "", &errors)
}

impl Attempt<'_> {
    pub async fn edit(
        &mut self,
        call: &Call<'_>,
        edit: Edit,
        body: &Body,
    ) -> Result<Plan, ApiError> {
        let (endpoint, kind) = (&call.endpoint, &call.endpoint.kind);
        if call.subresource == "status" {
            if !endpoint.takes_status_from(self.options.user) && self.finishes().is_none() {
                let why = "only the server writes its status";
                return Err(ApiError::forbidden(&kind.resource, call.name, why));
            }
            self.intend(Intent::Report);
        }
        let Some(stored) = self.view.get(&call.key()).cloned() else {
            return self.create_by_edit(call, edit, body).await;
        };
        let shown = self.api.in_version(endpoint, stored.clone()).await?;
        if call.subresource == "scale" {
            return self.edit_scale(call, &stored, &shown, edit, body).await;
        }
        let mut live = endpoint.value(&shown);
        // A patch is aimed at the object as its sender saw it, with the annotation.
        let patched = matches!(edit, Edit::Patch(_)).then(|| live.clone());
        unstamp(&mut live);
        let manager = insula_merge::Manager { subresource: call.subresource, ..self.manager("") };
        let unbound = call.subresource.is_empty().then(|| insula_sink::unbound(&live)).flatten();
        let as_written = unbound.as_ref().unwrap_or(&live);
        let mut new = match edit {
            Edit::Apply { force } => {
                let merged = insula_merge::apply(
                    kind,
                    Some(as_written),
                    self.configuration(body)?,
                    &manager,
                    force,
                )?;
                self.decode_result(call, kind, merged, None)?
            }
            Edit::Replace | Edit::Patch(_) => {
                let mut new = self.replace_or_patch(call, kind, edit, patched, body)?;
                if unbound.is_some() {
                    insula_sink::unbind(&mut new, Some(&live));
                }
                insula_merge::record_update(kind, Some(as_written), &mut new, &manager);
                new
            }
        };
        check_version(kind, &stored, &new, edit)?;
        let mut admission = self.admission(call, Operation::Update, None);
        if let Some(admission) = &mut admission {
            admission.mutate(self, &mut new, &live).await?;
        }
        self.update(endpoint, &stored, &live, new, call.subresource, admission).await
    }

    async fn create_by_edit(
        &mut self,
        call: &Call<'_>,
        edit: Edit,
        body: &Body,
    ) -> Result<Plan, ApiError> {
        let kind = &call.endpoint.kind;
        let mut object = match edit {
            Edit::Apply { force } if call.subresource.is_empty() => {
                let merged = insula_merge::apply(
                    kind,
                    None,
                    self.configuration(body)?,
                    &self.manager(""),
                    force,
                )?;
                self.decode_result(call, kind, merged, None)?
            }
            Edit::Replace if call.subresource != "scale" => {
                let mut object = self.decode(call, kind, body)?;
                if !kind.conduct.creates_on_update || !call.subresource.is_empty() {
                    return Err(call.not_found());
                }
                insula_merge::record_update(kind, None, &mut object, &self.manager(""));
                object
            }
            _ => return Err(call.not_found()),
        };
        if let Some(uid) = object.at("metadata.uid").as_str() {
            let why = format_args!(
                "uid mismatch: the provided object specified uid {uid}, and no existing object was found"
            );
            return Err(ApiError::conflict(&kind.resource, call.name, why));
        }
        self.permit_create(call)?;
        object.remove_at("metadata.resourceVersion");
        self.admit_and_create(call, object).await
    }

    /// The body of an apply.
    pub(super) fn configuration(&mut self, body: &Body) -> Result<Value, ApiError> {
        let unreadable = |why| ApiError::bad_request(format_args!("error decoding YAML: {why}"));
        let Parsed { mut value, duplicates } = body.parse().map_err(unreadable)?;
        self.report_fields(&duplicates, &[]).map_err(unreadable)?;
        unstamp(&mut value);
        Ok(value)
    }

    /// `current` is needed only by a patch.
    pub(super) fn replace_or_patch(
        &mut self,
        call: &Call,
        kind: &Kind,
        edit: Edit,
        current: Option<Value>,
        body: &Body,
    ) -> Result<Value, ApiError> {
        let (Edit::Patch(how), Some(mut object)) = (edit, current) else {
            return self.decode(call, kind, body);
        };
        let unreadable = |why| ApiError::bad_request(format_args!("error decoding patch: {why}"));
        let Parsed { value: patch, duplicates } = body.parse().map_err(unreadable)?;
        match how {
            PatchType::Json => insula_merge::json_patch(&mut object, patch),
            PatchType::Merge => insula_merge::merge_patch(&mut object, patch),
            PatchType::Strategic => {
                let schema = Catalog::patch_schema(kind).unwrap_or_else(|| kind.schema.clone());
                insula_merge::strategic_merge_patch(&schema, &mut object, patch)
            }
        }?;
        self.decode_result(call, kind, object, Some(&duplicates))
    }

    /// Decodes what a patch has made, given the keys that it repeated, or what an apply has.
    fn decode_result(
        &mut self,
        call: &Call,
        kind: &Kind,
        mut object: Value,
        duplicates: Option<&[String]>,
    ) -> Result<Value, ApiError> {
        let invalid = |why| match duplicates {
            Some(_) => invalid_patch(why),
            None => ApiError::unclassified(why),
        };
        let unknown = normalize(kind, &mut object).map_err(invalid)?;
        self.report_fields(duplicates.unwrap_or_default(), &unknown).map_err(invalid)?;
        check_type(kind, &mut object, false).map_err(|error| match kind.conduct.custom {
            true => error,
            false => invalid(error.to_string()),
        })?;
        check_place(call, &mut object)?;
        self.drop_repeated_owners(&mut object);
        Ok(object)
    }
}

/// Checks the UID and `resourceVersion` that the new object states against the stored one's.
pub(super) fn check_version(
    kind: &Kind,
    stored: &Object,
    new: &Value,
    edit: Edit,
) -> Result<(), ApiError> {
    let (name, meta) = (&stored.key().name, &new["metadata"]);
    let (uid, actual) = (meta["uid"].text(), &stored.meta().uid);
    if edit == Edit::Replace && !uid.is_empty() && uid != actual {
        let why = format_args!(
            "Precondition failed: UID in precondition: {uid}, UID in object meta: {actual}"
        );
        return Err(ApiError::conflict(&kind.resource, name, why));
    }
    match meta["resourceVersion"].text() {
        "" | "0" if kind.conduct.requires_version && !matches!(edit, Edit::Apply { .. }) => {
            let mut errors = FieldErrors::default();
            errors.add_with(
                Problem::Invalid,
                "metadata.resourceVersion",
                0,
                "must be specified for an update",
            );
            Err(ApiError::invalid(&kind.group, kind.plural(), name, &errors))
        }
        "" | "0" => Ok(()),
        version => match version.parse::<u64>() {
            Ok(version) if version == stored.revision().0 => Ok(()),
            Ok(_) => Err(changed_meanwhile(&kind.resource, name)),
            Err(why) => {
                Err(ApiError::unclassified(format_args!("resourceVersion {version:?}: {why}")))
            }
        },
    }
}
