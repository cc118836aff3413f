//! Kinds that describe the cluster itself and what happens in it.

mod component_status;
mod event;
mod lease;
mod namespace;
mod node;
pub mod priority_class;
mod runtime_class;

use insula_apis::Kind;

pub fn kinds() -> [Kind; 8] {
    [
        component_status::kind(),
        event::core_kind(),
        event::group_kind(),
        lease::kind(),
        namespace::kind(),
        node::kind(),
        priority_class::kind(),
        runtime_class::kind(),
    ]
}
