//! A write, as admission sees it.

use std::sync::Arc;

use insula_apis::json::Json;
use insula_apis::{Kind, Resource, User};
use serde_json::{Value, json};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    Create,
    Update,
    Delete,
}

impl Operation {
    pub fn name(self) -> &'static str {
        match self {
            Self::Create => "CREATE",
            Self::Update => "UPDATE",
            Self::Delete => "DELETE",
        }
    }

    fn options_kind(self) -> &'static str {
        match self {
            Self::Create => "CreateOptions",
            Self::Update => "UpdateOptions",
            Self::Delete => "DeleteOptions",
        }
    }
}

pub struct Request<'a> {
    pub operation: Operation,
    /// The version that was addressed, then the others through which the same objects are reached.
    /// Wherever this crate speaks of a version, it means an index into these.
    pub versions: Vec<Arc<Kind>>,
    pub subresource: String,
    /// The kind of the objects, where a subresource has one of its own.
    pub body: Option<Arc<Kind>>,
    /// A namespace counts as being in itself.
    pub namespace: String,
    /// Empty in the deletion of a collection, and until a name is generated.
    pub name: String,
    pub user: &'a User,
    pub dry_run: bool,
    /// The options as the client stated them, without their type.
    pub options: Value,
}

impl Request<'_> {
    pub fn resource(&self) -> &Resource {
        &self.versions[0].resource
    }

    pub fn is_namespaced(&self) -> bool {
        self.versions[0].namespaced
    }

    /// The kind of the objects that this version shows.
    pub fn kind(&self, version: usize) -> &Arc<Kind> {
        self.body.as_ref().unwrap_or(&self.versions[version])
    }

    /// An `AdmissionRequest` without its UID and objects.
    pub fn describe(&self, version: usize) -> Value {
        let kind = |version| {
            let Kind { group, version, name, .. } = &**self.kind(version);
            json!({"group": group, "version": version, "kind": name})
        };
        let resource = |version: usize| {
            let kind = &self.versions[version];
            json!({"group": kind.group, "version": kind.version, "resource": kind.plural()})
        };
        let mut options = self.options.clone();
        options.set("apiVersion", "meta.k8s.io/v1");
        options.set("kind", self.operation.options_kind());
        let mut request = json!({
            "kind": kind(version), "requestKind": kind(0),
            "resource": resource(version), "requestResource": resource(0),
            "operation": self.operation.name(),
            "userInfo": self.user,
            "dryRun": self.dry_run,
            "options": options,
        });
        for (field, text) in [
            ("subResource", &self.subresource),
            ("requestSubResource", &self.subresource),
            ("namespace", &self.namespace),
            ("name", &self.name),
        ] {
            request.set(field, (!text.is_empty()).then_some(text.as_str()));
        }
        request
    }
}
