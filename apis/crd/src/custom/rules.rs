//! What happens to a custom resource on its way in and out.

use std::sync::Arc;

use insula_apis::json::Json;
use insula_apis::kind::{Column, Scale};
use insula_apis::time::Timestamp;
use insula_apis::{Cursor, FieldErrors, Rules, Write};
use serde_json::Value;
use smol_str::SmolStr;

use super::columns::Table;
use super::{Compiled, Versions, scale};

pub struct CustomRules {
    pub(super) schema: Arc<Compiled>,
    pub(super) versions: Arc<Versions>,
    pub kind: SmolStr,
    pub has_status: bool,
    pub scale: Option<Scale>,
    pub table: Table,
}

impl Compiled {
    /// Makes an object of another version, or of an earlier schema, fit this one.
    fn adopt(&self, object: &mut Value) {
        // What has been stored has to stay readable, whatever is wrong with it.
        self.shape.decode(object).ok();
        self.tree.apply_defaults(object);
    }

    fn validate_uniqueness(&self, object: &Value, old: Option<&Value>, errors: &mut FieldErrors) {
        let repeats = |object| {
            let mut errors = FieldErrors::default();
            self.tree.validate_uniqueness(Cursor::root(object), &mut errors);
            errors
        };
        let found = repeats(object);
        // An object that had repeats anywhere may keep them, and gain others.
        if !found.is_empty() && old.is_none_or(|old| repeats(old).is_empty()) {
            errors.append(found);
        }
    }
}

impl Rules for CustomRules {
    fn default(&self, object: &mut Value) {
        self.schema.tree.apply_defaults(object);
    }

    fn advances_generation(&self, new: &Value, old: &Value) -> bool {
        let differs = |this: &Value, other: &Value| {
            let mut content = this.entries().filter(|(name, _)| *name != "metadata");
            content.any(|(name, value)| other.get(name) != Some(value))
        };
        new.count() != old.count() || differs(new, old)
    }

    fn validate(&self, object: &Value, write: &Write, errors: &mut FieldErrors) {
        if object["kind"].as_str().is_some_and(|kind| kind != self.kind) {
            let stated = Cursor::named("kind", &object["kind"]);
            return errors.invalid(stated, format_args!("must be {}", self.kind));
        }
        let (tree, status_only) = (&self.schema.tree, write.subresource == "status");
        if !status_only {
            tree.validate(&"", object, write.old, errors);
        } else if let Some((node, status)) = tree.property("status").zip(object.get("status")) {
            node.validate(&"status", status, write.old.and_then(|old| old.get("status")), errors);
        }
        if let Some(scale) = &self.scale {
            scale::validate(scale, object, status_only, errors);
        }
        if !status_only {
            tree.validate_embedded(Cursor::root(object), errors);
        }
        self.schema.validate_uniqueness(object, write.old, errors);
    }

    fn review(&self, object: &Value, write: &Write, errors: &mut FieldErrors) -> Vec<String> {
        self.validate(object, write, errors);
        let rules = self.schema.rules.as_deref().and_then(Option::as_ref);
        rules.map(|rules| rules.validate(object, write.old, errors)).unwrap_or_default()
    }

    fn columns(&self) -> Vec<Column> {
        self.table.columns()
    }

    fn cells(&self, object: &Value, now: Timestamp) -> Vec<Value> {
        self.table.cells(object, now)
    }

    fn converts(&self) -> bool {
        true
    }

    /// Leaves the object as a read of the storage version would show it.
    fn to_stored(&self, object: &mut Value) {
        let storage = &self.versions.storage;
        if !Arc::ptr_eq(&self.schema, storage) {
            storage.adopt(object);
        } else if self.has_status && object.get("status").is_none() {
            // A create drops `status` after it was defaulted.
            storage.tree.apply_defaults(object);
        }
    }

    /// The defaults of a read are those of the version that the object was stored in.
    fn to_served(&self, object: &mut Value) {
        let stored_in = self.versions.schemas.get(object["apiVersion"].text());
        let stored_in = stored_in.unwrap_or(&self.versions.storage);
        stored_in.adopt(object);
        if !Arc::ptr_eq(&self.schema, stored_in) {
            self.schema.shape.decode(object).ok();
        }
    }
}
