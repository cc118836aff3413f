//! Defines the kinds that are built in but have no Go type: insula's own, and kcp's.
//!
//! A [`Definition`] is written with the parts in [`schema`] and compiled like a
//! CustomResourceDefinition, so the kind is pruned, validated, explained and printed like any custom
//! one. Its controller reports with [`set_ready`]; the server lets no user write its status.

mod definition;
mod rules;
pub mod schema;
mod server_url;

use insula_apis::condition::Condition;
use insula_apis::json::Json;
use insula_apis::kind::scalar_text;
use insula_apis::quantity::Quantity;
use insula_apis::selector::LabelSelector;
use insula_apis::time::Timestamp;
use insula_apis::{Cursor, FieldErrors, meta};
use serde_json::Value;

pub use definition::Definition;
pub use server_url::ServerUrl;

pub const GROUP: &str = "insula.dev";
pub const API_VERSION: &str = "insula.dev/v1alpha1";

/// Why an object is not having its effect.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NotReady {
    /// One word, in CamelCase.
    pub reason: &'static str,
    pub message: String,
}

impl NotReady {
    pub fn new(reason: &'static str, message: impl Into<String>) -> Self {
        Self { reason, message: message.into() }
    }
}

/// Sets the `Ready` condition, and `observedGeneration` to the generation that it speaks of.
pub fn set_ready(object: &mut Value, problem: Option<&NotReady>, now: Timestamp) {
    let (reason, message) = problem.map_or(("Ready", ""), |it| (it.reason, &it.message));
    Condition { kind: "Ready", holds: problem.is_none(), reason, message }.set_on(object, now);
    object.set("status.observedGeneration", object.at("metadata.generation").clone());
}

/// Writes each amount of the resource list at `path` in canonical form, as a ResourceQuota's are.
pub fn canonicalize(object: &mut Value, path: &str) {
    let list = object.at_mut(path).and_then(Value::as_object_mut);
    for amount in list.into_iter().flat_map(|list| list.values_mut()) {
        if let Ok(parsed) = scalar_text(amount).parse::<Quantity>() {
            *amount = parsed.to_string().into();
        }
    }
}

/// Validates a label selector, which may be absent. The result counts only if there are no errors:
/// one that cannot be read must never come to mean everything.
pub fn read_selector(selector: Cursor, errors: &mut FieldErrors) -> LabelSelector {
    meta::validate_selector(selector, errors);
    LabelSelector::from_object(selector.value).unwrap_or_else(|why| {
        if errors.is_empty() {
            errors.invalid(selector, why);
        }
        LabelSelector::default()
    })
}
