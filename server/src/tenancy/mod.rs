//! Workspace types: what they say, which ones a new workspace gets, and what it then waits for.

mod built_in;
mod default_bindings;
mod duty;
mod lineage;
mod workspace_type;

pub use insula_workspace_controller::WORKSPACE_TYPES;

pub use self::built_in::{SHARD_NAME, SHARDS, is_built_in, root_content};
pub use self::default_bindings::{DefaultBindings, mark_bound_by_default};
pub use self::duty::Duty;
pub use self::lineage::{Lineage, Resolver};
pub use self::workspace_type::{PROVIDERS_ANNOTATION, Reference, Spec};
