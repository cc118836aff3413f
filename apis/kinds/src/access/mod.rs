//! Kinds about identity and permission. Authorizing happens elsewhere.

mod rbac;
pub mod review;
mod service_account;
pub mod signing_request;

use insula_apis::Kind;

pub fn kinds() -> impl Iterator<Item = Kind> {
    rbac::kinds()
        .into_iter()
        .chain([service_account::kind(), signing_request::kind()])
        .chain(review::kinds())
}
