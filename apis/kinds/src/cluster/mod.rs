//! Kinds that describe the cluster itself and what happens in it.

mod event;
mod lease;
mod namespace;
mod node;
pub mod priority_class;
mod runtime_class;

use insula_apis::Kind;

pub fn kinds() -> [Kind; 7] {
    [
        event::core_kind(),
        event::group_kind(),
        lease::kind(),
        namespace::kind(),
        node::kind(),
        priority_class::kind(),
        runtime_class::kind(),
    ]
}
