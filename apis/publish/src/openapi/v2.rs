//! `/openapi/v2`: one document for everything, which Go clients ask for as protobuf.

use insula_apis::Kind;
use serde_json::Value;

use super::Dialect;
pub use super::gnostic::to_protobuf;

/// The `Content-Type` of [`to_protobuf`]'s result. Clients ask for it with `@` in place of the
/// point before `v1.0`.
pub const PROTOBUF: &str = "application/com.github.proto-openapi.spec.v2.v1.0+protobuf";

pub fn document(kinds: &[&Kind]) -> Value {
    Dialect::V2.document(kinds.iter().copied().filter(|kind| kind.served))
}
