//! Role-based access control, per workspace.
//!
//! [`Rights`] answers from one snapshot of the store, so there is no cache that could lag behind a
//! revoked grant. Bindings are found through an index by subject, which [`BindingIndex`] keeps.

mod action;
mod ceiling;
mod defaults;
mod escalation;
mod impersonation;
mod policy;
mod rights;
mod roles;
mod rule;

pub use action::Action;
pub use ceiling::binding_behind;
pub use impersonation::impersonate;
pub use policy::{
    BindingIndex, CLUSTER_ROLE_BINDINGS, CLUSTER_ROLES, POLICY_RESOURCES, ROLE_BINDINGS, ROLES,
};
pub use rights::{Grant, REQUIRED_GROUPS_ANNOTATION, Rights, is_operator_in, name_outside_home};
pub use roles::{aggregated_rules, aggregates};
pub use rule::Rule;
