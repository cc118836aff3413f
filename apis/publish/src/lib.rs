//! The documents that tell clients what a workspace serves: discovery and OpenAPI.
//!
//! Each is a pure function of the served kinds, so the caller may cache it until they change.

mod catalog;
pub mod discovery;
pub mod openapi;
#[cfg(test)]
mod samples;
