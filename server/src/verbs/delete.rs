//! Delete, and the edits of stored metadata that let a deletion finish. Neither needs the kind to
//! be served, so teardown works on anything that is stored.

use std::collections::HashSet;
use std::sync::Arc;

use insula_admission::Operation;
use insula_apis::deletion::{Deletion, Preconditions, Propagation};
use insula_apis::json::Json;
use insula_apis::{ApiError, Resource};
use insula_controllers::MetadataEdit;
use insula_storage::{Check, Intent, Object};
use serde_json::{Value, json};

use super::update::live_value;
use super::{Attempt, Call, Plan, lifecycle};

impl Attempt<'_> {
    pub async fn delete_named(
        &mut self,
        call: &Call<'_>,
        deletion: &Deletion,
        of_collection: bool,
    ) -> Result<Plan, ApiError> {
        let object = self.view.get(&call.key()).cloned().ok_or_else(|| call.not_found())?;
        let is_undecided =
            deletion.propagation.or(Propagation::of(&object.meta().finalizers)).is_none();
        let orphaning = (is_undecided && call.endpoint.kind.conduct.orphans_by_default)
            .then(|| Deletion { propagation: Some(Propagation::Orphan), ..deletion.clone() });
        let plan = self.delete(&object, None, orphaning.as_ref().unwrap_or(deletion))?;
        if let Some(mut admission) = self.admission(call, Operation::Delete, None) {
            if of_collection {
                admission.forget_name();
            }
            let shown = self.api.in_version(&call.endpoint, object).await?;
            admission.run(self, &mut Value::Null, &live_value(&call.endpoint, &shown)).await?;
        }
        Ok(plan)
    }

    /// Fails for what nobody may delete.
    pub fn admit_deletion(&self, object: &Object) -> Result<(), ApiError> {
        lifecycle::of(&object.key().resource).admit_deletion(self, object)
    }

    /// Removes the object, or marks it as terminating. `changed` is a stored value to mark instead.
    pub fn delete(
        &mut self,
        object: &Arc<Object>,
        changed: Option<Value>,
        deletion: &Deletion,
    ) -> Result<Plan, ApiError> {
        let (meta, lifecycle) = (object.meta(), lifecycle::of(&object.key().resource));
        self.admit_deletion(object)?;
        check_preconditions(object, &deletion.preconditions)?;
        self.intend(Intent::Upkeep);
        // As upstream, Events take no part in garbage collection.
        let finalizers =
            match deletion.propagation.filter(|_| object.key().resource != Resource::EVENTS) {
                Some(propagation) => propagation.finalizers(&meta.finalizers),
                None => meta.finalizers.to_vec(),
            };
        if finalizers.is_empty() && !lifecycle.can_linger() {
            return self.stage_removal(object, None);
        }
        let mut value = changed.unwrap_or_else(|| object.value());
        value.set("metadata.finalizers", (!finalizers.is_empty()).then(|| json!(finalizers)));
        lifecycle.mark_deleted(&mut value, deletion.grace_seconds, self.now);
        if lifecycle.is_released(&value) {
            return self.stage_removal(object, Some(&mut value));
        }
        self.stage_update(object, &mut value)
    }

    /// A live custom object that is newer than its definition is served as it is stored, so
    /// rewriting one has to bring in the defaults that a read would have added.
    fn value_to_rewrite(&mut self, object: &Object) -> Value {
        let endpoint = self.api.catalog.of_object(&self.view, object);
        let endpoint = endpoint.filter(|_| !object.meta().is_terminating());
        let Some((endpoint, definition)) =
            endpoint.as_ref().and_then(|it| Some((it, it.stored_definition()?.clone())))
        else {
            return object.value();
        };
        self.require(Check::Unchanged(definition));
        endpoint.value(object)
    }

    pub fn edit_metadata(
        &mut self,
        object: &Arc<Object>,
        edit: &MetadataEdit,
    ) -> Result<Plan, ApiError> {
        let (meta, old) = (object.meta(), self.value_to_rewrite(object));
        let (path, dropped): (_, Vec<_>) = match edit {
            MetadataEdit::DropOwners(owners) => {
                let owners: HashSet<_> = owners.iter().collect();
                (
                    "metadata.ownerReferences",
                    meta.owners.iter().map(|it| owners.contains(it)).collect(),
                )
            }
            MetadataEdit::DropFinalizer(name) => {
                ("metadata.finalizers", meta.finalizers.iter().map(|it| it == name).collect())
            }
        };
        let kept = old.at(path).items().iter().zip(dropped).filter(|(_, dropped)| !dropped);
        let kept: Vec<_> = kept.map(|(item, _)| item.clone()).collect();
        let mut new = old.clone();
        new.set(path, Some(kept).filter(|kept| !kept.is_empty()));
        if meta.is_terminating() && lifecycle::of(&object.key().resource).is_released(&new) {
            return self.stage_removal(object, None);
        }
        // Nobody should go on owning what is gone.
        if let Some(endpoint) = self.api.catalog.of_object(&self.view, object) {
            insula_merge::record_update(&endpoint.kind, Some(&old), &mut new, &self.manager(""));
        }
        self.stage_update(object, &mut new)
    }
}

fn check_preconditions(object: &Object, wanted: &Preconditions) -> Result<(), ApiError> {
    let check = |what: &str, wanted: &Option<String>, actual: &dyn ToString, guess: &str| {
        match wanted {
            Some(wanted) if *wanted != actual.to_string() => {
                let why = format_args!(
                    "the {what} in the precondition ({wanted}) does not match the {what} in record ({}). \
                 The object might have been {guess}",
                    actual.to_string()
                );
                let key = object.key();
                Err(ApiError::conflict(
                    &Resource::new(key.resource.group(), object.kind()),
                    &key.name,
                    why,
                ))
            }
            _ => Ok(()),
        }
    };
    check("UID", &wanted.uid, &object.meta().uid, "deleted and then recreated")?;
    check("ResourceVersion", &wanted.resource_version, &object.revision(), "modified")
}
