//! Recent changes, for watches that resume and lists of an earlier revision.

use std::collections::VecDeque;
use std::sync::Arc;

use foldhash::HashMap;
use insula_apis::time::{SignedDuration, Timestamp};
use insula_apis::{ClusterId, Resource};

use crate::staging::HOME;
use crate::{Change, Revision, Scope};

#[derive(Clone, Copy, Debug)]
pub struct HistoryLimits {
    pub bytes: usize,
    pub age: SignedDuration,
}

impl Default for HistoryLimits {
    fn default() -> Self {
        Self { bytes: 48 << 20, age: SignedDuration::from_mins(5) }
    }
}

/// Changes that a reader would need are no longer kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("too old resource version: {asked} ({floor})")]
pub struct Expired {
    pub asked: Revision,
    pub floor: Revision,
}

pub(crate) struct History {
    limits: HistoryLimits,
    /// The revisions up to `head`, with the second of their commit.
    changes: VecDeque<(Arc<Change>, i64)>,
    bytes: usize,
    head: Revision,
    /// The head when the store was opened. Nothing before it is known, but for `inherited`.
    opened_at: Revision,
    /// Scopes that had no change between this revision and `opened_at`.
    inherited: HashMap<Scope, Revision>,
    /// The last [`Arrival`](crate::Arrival). No changes tell a wildcard reader what that brought.
    last_arrival: Revision,
    /// For each cluster, and under `None` for all of them.
    streams: HashMap<Option<ClusterId>, Vec<Stream>>,
}

/// What is known of one resource's changes, so that a busy one does not expire a quiet one.
struct Stream {
    resource: Resource,
    newest: Revision,
    newest_evicted: Revision,
}

/// The memory that only history holds on to. The object after a change is either still live, or
/// is counted by the change that replaced it.
fn weight(change: &Change) -> usize {
    256 + change.before.as_ref().map_or(0, |before| before.size())
}

/// A cluster's own readers come only once it is in sight, and may ask for all that it went through.
fn audiences(change: &Change) -> impl Iterator<Item = Option<ClusterId>> + use<> {
    [Some(change.object().cluster())].into_iter().chain((!change.is_hidden).then_some(None))
}

impl History {
    pub fn new(head: Revision, limits: HistoryLimits) -> Self {
        let (changes, inherited, last_arrival, streams) = Default::default();
        Self { limits, changes, bytes: 0, head, opened_at: head, inherited, last_arrival, streams }
    }

    pub fn head(&self) -> Revision {
        self.head
    }

    pub fn clusters_tracked(&self) -> usize {
        self.streams.keys().flatten().count()
    }

    pub fn extend(&mut self, changes: &[Arc<Change>], now: Timestamp) {
        for change in changes {
            self.head = change.revision;
            if change.arrival().is_some() {
                self.last_arrival = change.revision;
            }
            // Nobody reads these, and an arrival holds on to a whole snapshot.
            if change.object().cluster() == HOME {
                continue;
            }
            let (cluster, resource) = (change.object().cluster(), &change.object().key().resource);
            for cluster in audiences(change) {
                let streams = self.streams.entry(cluster).or_default();
                match streams.iter_mut().find(|stream| stream.resource == *resource) {
                    Some(stream) => stream.newest = change.revision,
                    None => {
                        // Every workspace has such a list, and it seldom grows.
                        streams.reserve_exact(1);
                        let (resource, newest) = (resource.clone(), change.revision);
                        streams.push(Stream { resource, newest, newest_evicted: Revision(0) });
                    }
                }
            }
            if change.ends_cluster {
                self.streams.remove(&Some(cluster));
            }
            self.bytes += weight(change);
            self.changes.push_back((change.clone(), now.as_second()));
        }
    }

    pub fn trim(&mut self, now: Timestamp) {
        let oldest_kept = now.as_second() - self.limits.age.as_secs();
        while let Some((change, _)) =
            self.changes.pop_front_if(|(_, at)| self.bytes > self.limits.bytes || *at < oldest_kept)
        {
            self.bytes -= weight(&change);
            let object = change.object();
            for cluster in audiences(&change) {
                let mut streams = self.streams.get_mut(&cluster).into_iter().flatten();
                if let Some(stream) = streams.find(|it| it.resource == object.key().resource) {
                    stream.newest_evicted = change.revision;
                }
            }
        }
    }

    pub fn inherit(&mut self, scopes: Vec<(Scope, Revision)>) {
        self.inherited.extend(scopes);
    }

    /// A revision after which `scope` has had no change.
    pub fn quiet_since(&self, scope: &Scope) -> Revision {
        let (floor, newest) = self.span(scope);
        floor.max(newest)
    }

    /// The revision after which all of a scope's changes are kept, and that of its newest.
    fn span(&self, scope: &Scope) -> (Revision, Revision) {
        let known_from = self.inherited.get(scope).copied().unwrap_or(self.opened_at);
        let known_from = known_from.max(scope.cluster.map_or(self.last_arrival, |_| Revision(0)));
        let streams = self.streams.get(&scope.cluster).into_iter().flatten();
        streams
            .filter(|stream| scope.resource.as_ref().is_none_or(|it| *it == stream.resource))
            .fold((known_from, Revision(0)), |(floor, newest), stream| {
                (floor.max(stream.newest_evicted), newest.max(stream.newest))
            })
    }

    /// Every change in `scope` after `revision`, oldest first.
    pub fn since(&self, scope: &Scope, revision: Revision) -> Result<Vec<Arc<Change>>, Expired> {
        let (floor, newest) = self.span(scope);
        if revision < floor {
            return Err(Expired { asked: revision, floor });
        }
        let index =
            |at: Revision| self.changes.partition_point(|(change, _)| change.revision <= at);
        let candidates = self.changes.range(index(revision)..index(newest.max(revision)));
        let changes =
            candidates.map(|(it, _)| it).filter(|it| scope.cluster.is_some() || !it.is_hidden);
        Ok(changes.filter(|change| scope.contains(change.object())).cloned().collect())
    }
}
