//! Kubernetes' API machinery, without I/O.
//!
//! A [`Kind`] joins a [`schema::Schema`] to the [`Rules`] that are particular to it. Objects are
//! `serde_json::Value`s while they are being written, and everything that can go wrong ends up as
//! an [`ApiError`], which is a Kubernetes `Status`.

pub mod cluster;
pub mod codec;
pub mod condition;
mod cursor;
pub mod deletion;
mod error;
mod field_error;
pub mod format;
pub mod json;
pub mod kind;
pub mod meta;
pub mod metadata;
pub mod name;
pub mod pattern;
mod projection;
pub mod quantity;
mod resource;
pub mod schema;
pub mod selector;
mod sharing;
pub mod time;
pub mod url;
pub mod user;
pub mod webhook;
mod write;

pub use cluster::ClusterId;
pub use cursor::Cursor;
pub use error::{ApiError, Cause, Details, Reason};
pub use field_error::{FieldError, FieldErrors, Problem, aggregate};
pub use kind::{Kind, Rules, Write};
pub use projection::Projection;
pub use resource::Resource;
pub use sharing::Sharing;
pub use user::User;
