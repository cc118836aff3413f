//! Admission webhooks, admission policies and conversion reviews, without I/O.
//!
//! [`kinds`] serves the configurations. A stored one compiles to [`Webhook`]s, a [`Policy`] or a
//! [`Binding`], whose [`Criteria`] say which [`Request`]s it is for. The server makes the calls;
//! what is sent, and what a reply must be like, is decided here.

mod client;
mod conditions;
mod conversion;
mod criteria;
mod kinds;
mod notes;
mod policy;
mod request;
#[cfg(test)]
mod tests;
mod type_check;
mod webhook;

use insula_apis::Resource;
pub use insula_cel::policy::{Authorize, Decision, Inputs, Question};

pub use self::client::{ClientConfig, ServicePort};
pub use self::conversion::Conversion;
pub use self::criteria::{Criteria, Subject};
pub use self::kinds::kinds;
pub use self::notes::Notes;
pub use self::policy::{Binding, Findings, ParamRef, Policy};
pub use self::request::{Operation, Request};
pub use self::type_check::type_check;
pub use self::webhook::{Verdict, Webhook};

pub const GROUP: &str = "admissionregistration.k8s.io";
pub const MUTATING_WEBHOOKS: Resource =
    Resource::of("mutatingwebhookconfigurations.admissionregistration.k8s.io");
pub const VALIDATING_WEBHOOKS: Resource =
    Resource::of("validatingwebhookconfigurations.admissionregistration.k8s.io");
pub const POLICIES: Resource =
    Resource::of("validatingadmissionpolicies.admissionregistration.k8s.io");
pub const BINDINGS: Resource =
    Resource::of("validatingadmissionpolicybindings.admissionregistration.k8s.io");
