//! What SinkBindings tie together. Only one that the caller may read is drawn with its edges.

use std::sync::Arc;

use insula_sink::{Binding, Reference};
use insula_storage::Object;

use crate::drawing::{Drawing, Side, Step};
use crate::{Edge, Node, Relation, Scene};

fn readable<'a>(scene: Scene, object: &'a Object) -> Option<&'a Arc<Binding>> {
    Binding::of(object).filter(|_| scene.host.may_read(scene.cluster, object.key()))
}

fn sink_of<'a>(scene: Scene<'a>, binding: &Binding) -> Option<&'a Arc<Object>> {
    scene.view.get(&binding.sink.as_ref()?.key(&|a, b| scene.host.find_kind(a, b))?)
}

/// From a binding to its subjects and its sink. Any other object has none.
pub fn steps<'a>(scene: Scene<'a>, object: &Object) -> Vec<Step<'a>> {
    let Some(binding) = readable(scene, object) else { return Vec::new() };
    let subjects = binding.subjects(scene.view, &|a, b| scene.host.find_kind(a, b));
    let to_subjects = subjects.into_iter().map(|it| Step::along(Relation::Binds, it));
    to_subjects
        .chain(sink_of(scene, binding).map(|it| Step::along(Relation::SendsTo, it)))
        .collect()
}

/// Draws the bindings that have a visible object for their subject or sink, and returns them. Each
/// comes with its sink, or with what it names that is not there.
pub fn draw_around<'a>(drawing: &mut Drawing<'a>, object: &Object) -> Option<Vec<&'a Arc<Object>>> {
    let (scene, to) = (drawing.scene, drawing.node(object)?);
    if let Some(binding) = Binding::of(object) {
        draw_ends(drawing, to, binding)?;
    }
    let over = Binding::over(scene.view, object).into_iter().map(|(it, _)| (it, Relation::Binds));
    let pointing = Binding::pointing_at(scene.view, object).map(|(it, _)| (it, Relation::SendsTo));
    let visible = over.chain(pointing).filter(|(it, _)| readable(scene, it).is_some());
    let draw = |(binding, relation): (&'a Arc<Object>, _)| {
        let from = drawing.node(binding)?;
        drawing.link(Edge { from, to, relation, blocks: false }).map(|()| binding)
    };
    visible.map(draw).collect()
}

fn draw_ends(drawing: &mut Drawing, from: usize, binding: &Binding) -> Option<()> {
    let Scene { host, view, cluster, .. } = drawing.scene;
    let named = Some(&binding.subject).filter(|subject| !subject.name.is_empty());
    for (end, relation) in [(named, Relation::Binds), (binding.sink.as_ref(), Relation::SendsTo)] {
        let Some(end) = end else { continue };
        let to = match end.key(&|a, b| host.find_kind(a, b)) {
            None => drawing.add(as_named(end, &end.namespace, "UnknownKind")),
            Some(key) if !host.may_read(cluster, &key) => drawing.stand_in(from, Side::Below),
            Some(key) => match view.get(&key) {
                Some(object) => drawing.node(object),
                None => drawing.add(as_named(end, &key.namespace, "Absent")),
            },
        }?;
        drawing.link(Edge { from, to, relation, blocks: false })?;
    }
    Some(())
}

fn as_named(end: &Reference, namespace: &str, problem: &str) -> Node {
    Node {
        api_version: end.api_version.to_string(),
        kind: end.kind.to_string(),
        namespace: namespace.into(),
        name: end.name.to_string(),
        problem: problem.into(),
        ..Node::default()
    }
}
