//! The steps of a write that need no store.

use std::collections::HashSet;

use serde_json::{Value, json};

use crate::json::Json;
use crate::meta::{self, FOREGROUND_FINALIZER, ORPHAN_FINALIZER};
use crate::name::NameRule;
use crate::{ApiError, Cursor, FieldErrors, Kind, Write, time};

impl Kind {
    /// Makes `object` what a create stores. It must already have its name.
    pub fn prepare_create(&self, object: &mut Value, uid: &str, write: &Write) {
        let meta = object.slot("metadata").make_object();
        for field in ["deletionTimestamp", "deletionGracePeriodSeconds", "selfLink"] {
            meta.remove(field);
        }
        meta.insert("uid".into(), uid.into());
        meta.insert("creationTimestamp".into(), time::format(write.now).into());
        if self.conduct.has_generation {
            meta.insert("generation".into(), 1.into());
        }
        if self.has_status && !self.conduct.keeps_status_on_create {
            let status = self.schema.field("status").filter(|_| !self.conduct.custom);
            object.set("status", status.map(|status| status.schema.empty_value()));
        }
        self.rules.prepare(object, write);
    }

    /// Makes `object` what an update of `old` stores.
    pub fn prepare_update(&self, object: &mut Value, old: &Value, write: &Write) {
        match write.subresource {
            "status" if self.conduct.custom => {
                let mut written = std::mem::replace(object, old.clone());
                for path in ["status", "metadata.managedFields"] {
                    object.set(path, written.remove_at(path));
                }
            }
            "status" => object.set("spec", old["spec"].clone()),
            "" if self.has_status => object.set("status", old["status"].clone()),
            _ => {}
        }
        let (meta, old_meta) = (object.slot("metadata"), &old["metadata"]);
        meta.remove_at("selfLink");
        for field in ["generation", "creationTimestamp"] {
            meta.set(field, old_meta[field].clone());
        }
        // An attempt to change the others is left in place for validation to refuse.
        for field in ["uid", "deletionTimestamp", "deletionGracePeriodSeconds"] {
            let overridden = meta[field].is_null() || field == "deletionTimestamp";
            if overridden && !old_meta[field].is_null() {
                meta.set(field, old_meta[field].clone());
            }
        }
        self.rules.prepare(object, write);
        let counts = self.conduct.has_generation && write.subresource != "status";
        if counts && self.rules.advances_generation(object, old) {
            object.set("metadata.generation", json!(old_meta["generation"].int() + 1));
        }
    }

    /// Checks a prepared object, and returns the warnings that go with its acceptance.
    pub fn validate(&self, object: &Value, write: &Write) -> Result<Vec<String>, ApiError> {
        let mut errors = FieldErrors::default();
        let meta = Cursor::named("metadata", &object["metadata"]);
        meta::validate(meta, self.conduct.name_rule, &mut errors);
        if let Some(old) = write.old {
            meta::validate_change(meta, &old["metadata"], &mut errors);
        }
        let (mut warnings, mut known) = (Vec::new(), None::<HashSet<_>>);
        for finalizer in meta.at("finalizers").items().filter(|item| !is_qualified(item.text())) {
            let known = known.get_or_insert_with(|| {
                write.old.iter().flat_map(|old| old.at("metadata.finalizers").texts()).collect()
            });
            if self.conduct.custom && !known.contains(finalizer.text()) {
                let path =
                    if finalizer.text().contains('.') { " including a path (/)" } else { "" };
                warnings.push(format!(
                    "metadata.finalizers: {}: prefer a domain-qualified finalizer name{path} to \
                     avoid accidental conflicts with other finalizer writers",
                    finalizer.value
                ));
            } else if !self.conduct.custom && !self.conduct.takes_any_finalizer {
                let detail = "name is neither a standard finalizer name nor is it fully qualified";
                errors.invalid(finalizer, detail);
            }
        }
        warnings.extend(self.rules.review(object, write, &mut errors));
        let name = meta.at("name");
        if errors.is_empty() {
            // Whatever a kind allows, a name has to fit in a URL.
            errors.invalid_each(name, NameRule::PathSegment.check(name.text()));
        }
        if !errors.is_empty() {
            return Err(self.invalid(name.text(), &errors));
        }
        Ok(warnings)
    }
}

fn is_qualified(finalizer: &str) -> bool {
    finalizer.contains('/')
        || matches!(finalizer, "kubernetes" | ORPHAN_FINALIZER | FOREGROUND_FINALIZER)
}
