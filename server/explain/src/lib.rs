//! Answers a GraphReview: what owns or binds what, what a deletion would take, and what holds one up.
//!
//! Each answer is a [`Graph`] of one snapshot. Objects enter it only through `drawing`, which
//! leaves out what the caller may not read. [`render`] shows a graph to people.
//!
//! The console also asks for the [`tree`] of workspaces, and for [`slices`] by target.

mod bindings;
mod contents;
mod drawing;
mod forecast;
mod graph;
mod holdup;
mod kind;
mod ownership;
mod question;
pub mod render;
pub mod slices;
pub mod tree;
mod words;

use std::sync::Arc;

use insula_apis::{ApiError, ClusterId, Kind};
use insula_controllers::Served;
use insula_storage::{Cluster, Key, Object, Snapshot};

use crate::drawing::Drawing;
pub use crate::graph::{Edge, Fate, Graph, Hold, Node, Relation};
pub use crate::kind::PLURAL;
pub use crate::question::{Question, Spec};

/// The reviews that this crate answers.
pub fn kinds() -> [Kind; 3] {
    [kind::kind(), slices::kind(), tree::kind()]
}

/// What only the server knows.
pub trait Host {
    /// Whether the caller may read what is, or would be, under this key.
    fn may_read(&self, cluster: ClusterId, key: &Key) -> bool;

    /// The kinds of the workspace that is asked, in the order of discovery.
    fn kinds(&self) -> Vec<Arc<Kind>>;

    fn find_kind(&self, api_version: &str, kind: &str) -> Option<Served>;

    /// Fails for what nobody may delete, such as the namespace `default`.
    fn admit_deletion(&self, object: &Object) -> Result<(), ApiError>;
}

/// The workspace that is asked, at one moment.
#[derive(Clone, Copy)]
pub struct Scene<'a> {
    pub host: &'a dyn Host,
    pub state: &'a Snapshot,
    pub cluster: ClusterId,
    pub view: &'a Cluster,
}

/// Takes time in proportion to the objects that it meets, so it should run where it may block.
pub fn answer(spec: &Spec, scene: Scene) -> Result<Graph, ApiError> {
    let mut drawing = Drawing::new(scene);
    match (spec.question, spec.subject(scene)?) {
        (Question::Owners, None) => ownership::draw_all(&mut drawing, &spec.namespace),
        (Question::Owners, Some(subject)) => ownership::draw(&mut drawing, [subject]),
        (Question::Why, None) => holdup::draw_all(&mut drawing, &spec.namespace),
        (Question::Why, Some(subject)) => {
            holdup::draw(&mut drawing, subject);
        }
        (Question::IfDeleted, Some(subject)) => {
            forecast::draw(&mut drawing, subject, spec.propagation()?)?;
        }
        (Question::IfDeleted, None) => {
            let message = "IfDeleted is about one object: set spec.kind and spec.name";
            return Err(ApiError::bad_request(message));
        }
    }
    let mut graph = drawing.finish();
    words::add_to(&mut graph, spec);
    Ok(graph)
}
