//! A kind as one workspace serves it, and stored objects as it shows them.

use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use insula_admission::Conversion;
use insula_apis::{Kind, Resource, User};
use insula_controllers::Served;
use insula_storage::Object;
use serde_json::Value;

#[derive(Clone)]
pub struct Endpoint {
    pub kind: Arc<Kind>,
    /// The CustomResourceDefinition or APIBinding that it comes from, if any. In a read across
    /// workspaces, the APIExport.
    pub definition: Option<Arc<Object>>,
    /// The kept schema of a kind that is exported.
    pub schema: Option<Arc<Object>>,
    /// The definition's conversion webhook, if it has one.
    pub conversion: Option<Arc<Conversion>>,
    /// Equal for endpoints that behave alike.
    pub fingerprint: u128,
}

/// An object whose JSON, apart from its type fields, is what an endpoint serves.
pub enum Shown<'a> {
    AsStored(&'a Object),
    Converted(Box<Object>),
}

impl Deref for Shown<'_> {
    type Target = Object;

    fn deref(&self) -> &Object {
        match self {
            Self::AsStored(object) => object,
            Self::Converted(object) => object,
        }
    }
}

/// The last endpoint that was found to have nothing to change in an object.
#[derive(Default)]
struct UnchangedBy(AtomicU64);

/// The values of the selectable fields of the first endpoint that asked.
struct FieldValues(u128, Vec<String>);

/// Whether an object is the work of a conversion webhook, to which no defaults are added.
struct IsConverted(bool);

impl Endpoint {
    /// Where its objects are, as controllers know it.
    pub fn served(self) -> Served {
        Served { resource: self.kind.stored_as.clone(), namespaced: self.kind.namespaced }
    }

    /// Whether it takes the webhook to show this object.
    pub fn is_foreign(&self, object: &Object) -> bool {
        self.conversion.is_some() && object.api_version() != self.kind.api_version
    }

    /// What stands in for a stored object once a webhook has converted it.
    pub fn converted(stored: &Object, value: &Value) -> Arc<Object> {
        let converted = stored.reshaped(value);
        converted.memo(|_| IsConverted(true));
        Arc::new(converted)
    }

    pub fn value(&self, object: &Object) -> Value {
        let mut value = object.value();
        if self.may_convert(object) {
            self.convert(&mut value);
        }
        value
    }

    /// Turns a stored value into a served one.
    pub fn convert(&self, value: &mut Value) {
        self.kind.rules.to_served(value);
        self.set_type(value);
    }

    pub fn set_type(&self, value: &mut Value) {
        for (field, wanted) in [("apiVersion", &self.kind.api_version), ("kind", &self.kind.name)] {
            if value[field] != wanted.as_str() {
                value[field] = wanted.as_str().into();
            }
        }
    }

    /// The status of our own kinds is the server's. That of kcp's also takes privileged writers.
    pub fn takes_status_from(&self, user: &User) -> bool {
        match self.kind.group.as_str() {
            _ if self.definition.is_some() => true,
            insula_native::GROUP => self.kind.resource == insula_placement::SYNC_TARGETS,
            "apis.kcp.io" | "core.kcp.io" | "tenancy.kcp.io" => user.is_privileged(),
            _ => true,
        }
    }

    /// Whether it is one of [`Catalog::across_workspaces`](super::Catalog::across_workspaces).
    pub fn is_across_workspaces(&self) -> bool {
        self.definition.is_none() && self.kind.name == "PartialObjectMetadata"
    }

    pub fn has_type_of(&self, object: &Object) -> bool {
        object.api_version() == self.kind.api_version && object.kind() == self.kind.name
    }

    /// A commit checks that the definition is current, so whatever is newer already fits it.
    /// A deletion is the exception: no quota can refuse one, so it must not store new defaults.
    pub fn may_convert(&self, object: &Object) -> bool {
        let is_newer = |definition: &Arc<Object>| {
            object.revision() > definition.revision()
                && !object.meta().is_terminating()
                // Consumers follow their export only after a while, or never.
                && definition.key().resource != Resource::API_EXPORTS
        };
        self.kind.rules.converts()
            && !(self.conversion.is_some() && object.memo(|_| IsConverted(false)).0)
            && !(self.stored_definition().is_some_and(is_newer) && self.has_type_of(object))
    }

    pub fn show<'a>(&self, object: &'a Object) -> Shown<'a> {
        if !self.may_convert(object) {
            return Shown::AsStored(object);
        }
        let (unchanged_by, this) =
            (&object.memo(|_| UnchangedBy::default()).0, self.fingerprint as u64);
        if unchanged_by.load(Ordering::Relaxed) == this {
            return Shown::AsStored(object);
        }
        let converted = object.reshaped(&self.value(object));
        if converted.body() != object.body() {
            return Shown::Converted(Box::new(converted));
        }
        unchanged_by.store(this, Ordering::Relaxed);
        Shown::AsStored(object)
    }

    /// Tests the value of the selectable field with this index.
    pub fn field_matches(
        &self,
        object: &Object,
        index: usize,
        test: impl FnOnce(&str) -> bool,
    ) -> bool {
        let values = || {
            let (value, fields) = (self.value(object), self.kind.selectable_fields.iter());
            fields.map(|field| self.kind.rules.field_value(&value, field)).collect::<Vec<_>>()
        };
        match object.memo(|_| FieldValues(self.fingerprint, values())) {
            FieldValues(fingerprint, known) if *fingerprint == self.fingerprint => {
                test(&known[index])
            }
            _ => test(&values()[index]),
        }
    }
}
