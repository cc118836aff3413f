//! What owns or binds what.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use insula_gc::{Judge, Owner};
use insula_storage::{Dependents, Object, OwnerRef};

use crate::drawing::{Drawing, Side, Step, identity};
use crate::{Edge, Node, Relation, Scene, bindings};

/// Draws every object in a namespace, or without one in the workspace, that owns, is owned or binds.
pub fn draw_all(drawing: &mut Drawing, namespace: &str) {
    let Scene { host, view, cluster, .. } = drawing.scene;
    // Owners come first, so that a graph that is cut short still has its edges.
    let tops = view.objects(None).filter(|it| it.meta().owners.is_empty());
    let owned = view.objects(None).filter(|it| !it.meta().owners.is_empty());
    let subjects = tops.chain(owned).filter(|object| {
        let is_tied = || {
            !object.meta().owners.is_empty()
                || object.key().resource == insula_sink::RESOURCE
                || view.dependents(object, Dependents::All).next().is_some()
        };
        (namespace.is_empty() || object.key().namespace == namespace)
            && is_tied()
            && host.may_read(cluster, object.key())
    });
    draw(drawing, subjects);
}

/// Draws visible objects with everything below and above them.
pub fn draw<'a>(drawing: &mut Drawing<'a>, subjects: impl IntoIterator<Item = &'a Arc<Object>>) {
    let scene = drawing.scene;
    let dependents = |owner: &'a Object| {
        let owned = Step::to_dependents(scene.view, owner, Dependents::All);
        owned.chain(bindings::steps(scene, owner)).collect()
    };
    let drawn = subjects.into_iter().take_while(|it| drawing.descend(it, dependents).is_some());
    let drawn = drawn.collect();
    ascend(drawing, drawn);
}

fn ascend<'a>(drawing: &mut Drawing<'a>, mut unexplored: Vec<&'a Arc<Object>>) -> Option<()> {
    let Scene { host, view, cluster, .. } = drawing.scene;
    let (mut ascended, mut lost) = (HashSet::default(), HashMap::default());
    while let Some(object) = unexplored.pop() {
        if !ascended.insert(identity(object)) {
            continue;
        }
        let to = drawing.node(object)?;
        unexplored.extend(bindings::draw_around(drawing, object)?);
        let owners =
            Judge::default().owners(view, object, |version, kind| host.find_kind(version, kind));
        for (reference, owner) in object.meta().owners.iter().zip(owners) {
            let mut not_found = |drawing: &mut Drawing, problem| {
                let key = (&reference.uid, &reference.kind, &reference.name, problem);
                let known = lost.get(&key).copied();
                let position = known.or_else(|| drawing.add(as_named(reference, problem)))?;
                lost.insert(key, position);
                Some(position)
            };
            let from = match owner {
                Owner::Live(owner) | Owner::Orphaning(owner) | Owner::Waiting(owner) => {
                    if drawing.shows(owner) {
                        unexplored.push(owner);
                        drawing.node(owner)
                    } else if drawing.has_descended_from(owner) {
                        continue;
                    } else {
                        drawing.stand_in(to, Side::Above)
                    }
                }
                Owner::Gone(key) if !host.may_read(cluster, &key) => {
                    drawing.stand_in(to, Side::Above)
                }
                Owner::Gone(_) => not_found(drawing, "Absent"),
                Owner::UnknownKind => not_found(drawing, "UnknownKind"),
                Owner::Unreachable => not_found(drawing, "InvalidNamespace"),
            }?;
            drawing.link(Edge { from, to, relation: Relation::Owns, blocks: reference.blocks })?;
        }
    }
    Some(())
}

fn as_named(reference: &OwnerRef, problem: &str) -> Node {
    Node {
        api_version: reference.api_version.to_string(),
        kind: reference.kind.to_string(),
        name: reference.name.to_string(),
        uid: reference.uid.to_string(),
        problem: problem.into(),
        ..Node::default()
    }
}
