//! Writes what identity and RBAC keep in objects. Neither relies on these writes being prompt.

mod aggregation;
mod tokens;

pub use aggregation::Aggregation;
pub use tokens::{TokenSecretIndex, TokenSecrets, is_token_secret};
