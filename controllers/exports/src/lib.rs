//! APIs that one workspace exports and others bind: the kinds of `apis.kcp.io`.
//!
//! A binding's `status` says which schemas its workspace serves, so a snapshot alone tells which
//! kinds exist. Only the server writes it: [`settle`] works it out in every write of the binding,
//! and [`BindingGuard`] judges the same [`names`] again in the commit. Each schema in use has one
//! [`kept`] copy, which all its consumers share and which outlives the provider. The one
//! [`Exchange`] controller repeats a write when what it was worked out from has changed.

mod binding;
mod claim;
mod controller;
mod export;
mod guard;
pub mod kept;
mod kinds;
pub mod labels;
pub mod names;
mod settle;
mod status;

use insula_apis::Resource;

pub use self::binding::{Binding, Bound};
pub use self::claim::Claim;
pub use self::controller::Exchange;
pub use self::export::{Export, Exported, verify_identity};
pub use self::guard::{BindingGuard, compiled_size};
pub use self::kinds::kinds;
pub use self::settle::{Scene, settle};

pub const GROUP: &str = "apis.kcp.io";
pub const SCHEMAS: Resource = Resource::of("apiresourceschemas.apis.kcp.io");
pub const SLICES: Resource = Resource::of("apiexportendpointslices.apis.kcp.io");

/// Holds a deleted binding until its objects are gone.
pub const BINDING_FINALIZER: &str = "apis.kcp.io/apibinding-finalizer";
/// On a slice: the id of the cluster that its path led to when the right to bind was checked.
pub const PROVIDER_ANNOTATION: &str = "internal.apis.kcp.io/export-cluster";
