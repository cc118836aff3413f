//! The pods of one namespace that wait for a target, grouped so that one failure stands for many.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;
use insula_storage::{Object, Revision};
use smol_str::SmolStr;

use super::{is_gated, requests, target_of};

/// What pods share that are sure to fare the same.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Shape {
    /// A pod without an owner stands for itself.
    owner: SmolStr,
    pub requests: Vec<(SmolStr, i128)>,
}

impl Shape {
    pub fn of(pod: &Object) -> Self {
        let meta = pod.meta();
        Self {
            owner: meta.owners.first().map_or(&meta.uid, |owner| &owner.uid).clone(),
            requests: requests(pod).iter().map(|(name, it)| (name.clone(), it.nanos)).collect(),
        }
    }
}

pub fn is_waiting(pod: &Object) -> bool {
    let is_held_back = || {
        memchr::memmem::find(&pod.json(), b"\"schedulingGates\"").is_some()
            && is_gated(&pod.value())
    };
    !pod.meta().is_terminating()
        && target_of(pod).is_none()
        && !requests(pod).is_empty()
        && !is_held_back()
}

/// By age.
type Group = BTreeMap<Revision, Arc<Object>>;

#[derive(Default)]
pub struct Line {
    untried: HashMap<Shape, Group>,
    /// Those whose oldest did not fit.
    skipped: HashMap<Shape, Group>,
}

impl Line {
    pub fn add(&mut self, pod: &Arc<Object>) {
        let shape = Shape::of(pod);
        let group = match self.skipped.get_mut(&shape) {
            Some(group) => group,
            None => self.untried.entry(shape).or_default(),
        };
        group.insert(pod.created(), pod.clone());
    }

    pub fn remove(&mut self, pod: &Object) {
        let shape = Shape::of(pod);
        let first = self.skipped.get(&shape).and_then(|group| group.keys().next());
        // The next one takes its place, and with it the task of saying why they wait.
        if first == Some(&pod.created()) {
            self.untried.extend(self.skipped.remove_entry(&shape));
        }
        for groups in [&mut self.untried, &mut self.skipped] {
            let Some(group) = groups.get_mut(&shape) else { continue };
            if group.remove(&pod.created()).is_some() && group.is_empty() {
                groups.remove(&shape);
            }
        }
    }

    /// The oldest pods that are worth a try.
    pub fn next(&self, most: usize) -> Vec<Arc<Object>> {
        let mut pods: Vec<_> = self.untried.values().flat_map(|it| it.iter().take(most)).collect();
        if pods.len() > most {
            pods.select_nth_unstable_by_key(most, |(created, _)| **created);
            pods.truncate(most);
        }
        pods.sort_unstable_by_key(|(created, _)| **created);
        pods.into_iter().map(|(_, pod)| pod.clone()).collect()
    }

    pub fn is_skipped(&self, shape: &Shape) -> bool {
        self.skipped.contains_key(shape)
    }

    pub fn skip(&mut self, shape: &Shape) {
        self.skipped.extend(self.untried.remove_entry(shape));
    }

    /// For when capacity has changed.
    pub fn reopen(&mut self) {
        self.untried.extend(self.skipped.drain());
    }
}
