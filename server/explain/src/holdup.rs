//! What holds up a deletion.

use insula_apis::Resource;
use insula_apis::cluster::{CONTENT_FINALIZER, WORKSPACE_FINALIZER};
use insula_apis::json::Json;
use insula_apis::meta::{FOREGROUND_FINALIZER, ORPHAN_FINALIZER};
use insula_controllers::sweep::NAMESPACE_FINALIZER;
use insula_crd::naming::CLEANUP_FINALIZER;
use insula_storage::{Dependents, Key, Object, Snapshot};
use insula_workspace_controller::phase::TERMINATORS_FINALIZER;
use serde_json::Value;

use crate::drawing::{Drawing, Step};
use crate::{Hold, contents};

/// Keeps an answer small, however many an object has.
const MOST_HOLDS: usize = 32;

pub fn draw<'a>(drawing: &mut Drawing<'a>, subject: &'a Object) -> Option<()> {
    let state = drawing.scene.state;
    drawing.descend(subject, |object| awaited(state, object))
}

/// Draws every deletion that is under way in a namespace, or without one in the workspace.
pub fn draw_all(drawing: &mut Drawing, namespace: &str) {
    let everything = drawing.scene.view.objects(None);
    for object in everything.filter(|it| it.meta().is_terminating()) {
        if (namespace.is_empty() || object.key().namespace == namespace)
            && drawing.shows(object)
            && draw(drawing, object).is_none()
        {
            return;
        }
    }
}

fn awaited<'a>(state: &'a Snapshot, object: &'a Object) -> Vec<Step<'a>> {
    let meta = object.meta();
    let Some(view) = state.cluster(object.cluster()).filter(|_| meta.is_terminating()) else {
        return Vec::new();
    };
    let waits = [(FOREGROUND_FINALIZER, Dependents::Holding), (ORPHAN_FINALIZER, Dependents::All)];
    let waits = waits.into_iter().filter(|(finalizer, _)| meta.has_finalizer(finalizer));
    let dependents = waits.flat_map(|(_, which)| Step::to_dependents(view, object, which));
    // Content that is not going is only kept until the rest has gone. A LogicalCluster waits for
    // the same things as its Workspace.
    let is_at_fault = |content: &Object| {
        content.meta().is_terminating()
            && (*content.key() != Key::LOGICAL_CLUSTER || foreign_finalizers(content).count() > 0)
    };
    let content = contents::of(state, view, object).into_iter().filter(|it| is_at_fault(it));
    dependents.chain(content.map(Step::to_content)).collect()
}

/// Those that the server does not remove itself.
fn foreign_finalizers(object: &Object) -> impl Iterator<Item = &str> {
    let of_containers = [
        (Resource::API_BINDINGS, insula_exports::BINDING_FINALIZER),
        (Resource::CRDS, CLEANUP_FINALIZER),
        (Resource::LOGICAL_CLUSTERS, CONTENT_FINALIZER),
        (Resource::LOGICAL_CLUSTERS, TERMINATORS_FINALIZER),
        (Resource::WORKSPACES, WORKSPACE_FINALIZER),
    ];
    let is_own = move |finalizer: &str| {
        of_containers
            .iter()
            .any(|(resource, own)| *resource == object.key().resource && *own == finalizer)
    };
    let finalizers = object.meta().finalizers.iter().map(|it| it.as_str());
    finalizers
        .filter(move |it| ![FOREGROUND_FINALIZER, ORPHAN_FINALIZER].contains(it) && !is_own(it))
}

pub fn holds(object: &Object, value: &Value) -> Vec<Hold> {
    let is_namespace = object.key().resource == Resource::NAMESPACES;
    let in_spec = value.at("spec.finalizers").texts();
    let in_spec = in_spec.filter(|it| is_namespace && *it != NAMESPACE_FINALIZER);
    let hold = |finalizer: &str| {
        let field = format!("v:{}", Value::from(finalizer));
        let mut entries = value.at("metadata.managedFields").items().iter();
        let entry =
            entries.find(|it| it.at("fieldsV1.f:metadata.f:finalizers").get(&field).is_some());
        let manager = entry.map_or("", |entry| entry["manager"].text());
        Hold { finalizer: finalizer.into(), manager: manager.into(), ..Hold::default() }
    };
    let is_workspace =
        [Resource::WORKSPACES, Resource::LOGICAL_CLUSTERS].contains(&object.key().resource);
    let terminators = value.at("status.terminators").texts().filter(|_| is_workspace);
    let terminators = terminators.map(|it| Hold { terminator: it.into(), ..Hold::default() });
    foreign_finalizers(object)
        .chain(in_spec)
        .map(hold)
        .chain(terminators)
        .take(MOST_HOLDS)
        .collect()
}
