//! What a deletion would take: the collector's own judge, run on a copy of the workspace.
//!
//! The copy supposes that the holders of finalizers let go of whatever this deletion reaches.

use std::collections::VecDeque;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use insula_apis::deletion::Propagation;
use insula_apis::time::{self, Timestamp};
use insula_apis::{ApiError, Resource};
use insula_controllers::{Event, MetadataEdit};
use insula_gc::{Judge, Verdict, disown};
use insula_storage::{Cluster, Dependents, Key, Object, OwnerRef};
use serde_json::json;

use crate::drawing::{Drawing, Identity, Step, identity};
use crate::{Fate, Scene, contents};

pub fn draw<'a>(
    drawing: &mut Drawing<'a>,
    subject: &'a Arc<Object>,
    propagation: Propagation,
) -> Result<(), ApiError> {
    let scene = drawing.scene;
    scene.host.admit_deletion(subject)?;
    let fates = Rehearsal::of(scene).run(subject, propagation);
    // A workspace below is reached only by being deleted, with all that it holds.
    let fate = |object: Identity| match fates.get(&object) {
        Some(fate) => *fate,
        None if object.0 == scene.cluster => Fate::Kept,
        None => Fate::Deleted,
    };
    drawing.descend(subject, |object| {
        let view = scene.state.cluster(object.cluster());
        let Some(view) = view.filter(|_| fate(identity(object)) == Fate::Deleted) else {
            return Vec::new();
        };
        let is_repeat = *object.key() == Key::LOGICAL_CLUSTER && object.cluster() != scene.cluster;
        let content = if is_repeat { Vec::new() } else { contents::of(scene.state, view, object) };
        let dependents = Step::to_dependents(view, object, Dependents::All);
        dependents.chain(content.into_iter().map(Step::to_content)).collect()
    });
    drawing.set_fates(fate);
    Ok(())
}

struct Rehearsal<'a> {
    scene: Scene<'a>,
    copy: Cluster,
    judge: Judge,
    in_question: VecDeque<Key>,
    queued: HashSet<Key>,
    fates: HashMap<Identity, Fate>,
}

impl<'a> Rehearsal<'a> {
    fn of(scene: Scene<'a>) -> Self {
        let mut judge = Judge::default();
        for going in scene.view.objects(None).filter(|it| it.meta().is_terminating()) {
            judge.observe(&Event::Added(going.clone()), scene.view, |_| {});
        }
        let (in_question, queued, fates) = Default::default();
        Self { scene, copy: scene.view.clone(), judge, in_question, queued, fates }
    }

    fn run(mut self, subject: &Arc<Object>, propagation: Propagation) -> HashMap<Identity, Fate> {
        self.delete(subject, propagation);
        while let Some(key) = self.in_question.pop_front() {
            self.queued.remove(&key);
            let Some(object) = self.copy.get(&key).cloned() else { continue };
            match self.verdict(&object) {
                Verdict::Keep => {}
                Verdict::Delete(propagation, _) => self.delete(&object, propagation),
                Verdict::Edit(MetadataEdit::DropFinalizer(_), _) => self.release(&object),
                Verdict::Edit(MetadataEdit::DropOwners(dropped), _) => {
                    self.drop_owners(&object, &dropped)
                }
            }
        }
        self.fates
    }

    fn verdict(&self, object: &Arc<Object>) -> Verdict {
        let host = self.scene.host;
        let owners =
            self.judge.owners(&self.copy, object, |version, kind| host.find_kind(version, kind));
        match self.judge.decide(&self.copy, object, &owners) {
            Verdict::Delete(..) if host.admit_deletion(object).is_err() => disown(object, &owners),
            verdict => verdict,
        }
    }

    /// It recurses only from a namespace or a definition to its objects.
    fn delete(&mut self, object: &Arc<Object>, propagation: Propagation) {
        self.fates.insert(identity(object), Fate::Deleted);
        let finalizers = propagation.finalizers(&[]);
        let waits = !finalizers.is_empty() && object.key().resource != Resource::EVENTS;
        let marked = || outline(object, object.meta().owners.iter(), json!(finalizers), true);
        self.replace(object, waits.then(marked));
        for content in contents::beside(self.scene.view, object) {
            if let Some(content) = self.copy.get(content.key()).cloned() {
                self.delete(&content, Propagation::Background);
            }
        }
    }

    /// An object that was already waiting may be held by more than its dependents.
    fn release(&mut self, object: &Arc<Object>) {
        if self.fates.get(&identity(object)) == Some(&Fate::Deleted) {
            self.replace(object, None);
        }
    }

    fn drop_owners(&mut self, object: &Arc<Object>, dropped: &[OwnerRef]) {
        let meta = object.meta();
        let left = meta.owners.iter().filter(|it| !dropped.contains(it));
        let after = outline(object, left, json!(meta.finalizers), meta.is_terminating());
        if after.meta().owners.is_empty() {
            self.fates.entry(identity(object)).or_insert(Fate::Orphaned);
        }
        self.replace(object, Some(after));
    }

    fn replace(&mut self, before: &Arc<Object>, after: Option<Arc<Object>>) {
        self.copy.replace(before.key(), after.as_ref());
        let before = before.clone();
        let event = match after {
            Some(after) => Event::Modified { before, after },
            None => Event::Deleted(before),
        };
        self.judge.observe(&event, &self.copy, |key| {
            if self.queued.insert(key.clone()) {
                self.in_question.push_back(key.clone());
            }
        });
    }
}

/// As much of an object as the judge looks at.
fn outline<'a>(
    object: &Object,
    owners: impl Iterator<Item = &'a OwnerRef>,
    finalizers: serde_json::Value,
    is_terminating: bool,
) -> Arc<Object> {
    let reference = |OwnerRef { api_version, kind, name, uid, blocks }: &OwnerRef| json!({"apiVersion": api_version, "kind": kind, "name": name, "uid": uid, "blockOwnerDeletion": blocks});
    let metadata = json!({
        "namespace": object.key().namespace,
        "name": object.key().name,
        "uid": object.meta().uid,
        "ownerReferences": owners.map(reference).collect::<Vec<_>>(),
        "finalizers": finalizers,
        "deletionTimestamp": is_terminating.then(|| time::format(Timestamp::UNIX_EPOCH)),
    });
    let (api_version, kind) = (object.api_version(), object.kind());
    Arc::new(
        object.reshaped(&json!({"apiVersion": api_version, "kind": kind, "metadata": metadata})),
    )
}
