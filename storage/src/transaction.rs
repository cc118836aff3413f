use std::collections::BTreeSet;
use std::sync::Arc;

use insula_apis::{ApiError, ClusterId, Resource};
use smol_str::SmolStr;

use crate::object::Stamp;
use crate::{Change, Cluster, Dependents, Entries, Guard, Key, Object, Revision, Snapshot};

/// A few writes that happen together or not at all.
#[derive(Debug)]
pub struct Transaction {
    /// The cluster that `checks` look at, and whose turn this takes.
    pub cluster: ClusterId,
    pub checks: Vec<Check>,
    pub writes: Vec<Write>,
    /// Judge it, and store nothing.
    pub dry_run: bool,
    pub intent: Intent,
}

/// What a transaction is for, which guards may weigh.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Intent {
    Ordinary,
    /// A client writes a `status`.
    Report,
    /// A deletion, or the server writing a `status`. Refusing it could leave no way to free room.
    Upkeep,
}

#[derive(Debug)]
pub enum Write {
    Create(Object),
    /// Replaces the object that is at this revision.
    Update(Object, Revision),
    /// Replaces what an earlier write of this transaction stored.
    Amend(Object),
    /// Removes this object, if it has not changed.
    Delete(Arc<Object>),
}

/// Something that must hold at the moment of the commit.
#[derive(Clone, Debug)]
pub enum Check {
    /// The object with this one's UID still exists, and is not being deleted.
    Alive(Arc<Object>),
    /// Unlike the others, it looks at the object's own cluster.
    Unchanged(Arc<Object>),
    /// No object with this UID is under this key.
    Absent(Key, SmolStr),
    /// The owner has no such dependents, apart from those with the UIDs in `except`.
    NoDependents {
        owner: Arc<Object>,
        which: Dependents,
        except: BTreeSet<SmolStr>,
    },
    NamespaceEmpty(SmolStr),
    ResourceEmpty(Resource),
    /// Only the LogicalCluster is left.
    ClusterEmpty,
    Holds(Arc<dyn Condition>),
}

/// A check that the store does not know. It runs on the committer's thread, so it should only
/// look up and compare.
pub trait Condition: std::fmt::Debug + Send + Sync {
    fn holds(&self, cluster: &Cluster) -> bool;
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum Rejection {
    #[error("{0} already exists")]
    Exists(Key),
    /// What the writer read has changed. Reading again and retrying is safe.
    #[error("{0} has changed")]
    Stale(Key),
    #[error("the precondition {0:?} does not hold")]
    Unmet(Check),
    #[error("{0} is taken")]
    Claimed(SmolStr),
    #[error(transparent)]
    Refused(ApiError),
    #[error("the store takes no writes: {0}")]
    Unavailable(Arc<str>),
    /// etcd did not answer in time. Only a read can tell whether the write happened.
    #[error("the write may or may not have been stored: {0}")]
    Undecided(Arc<str>),
}

impl Check {
    fn holds(&self, state: &Snapshot, cluster: &Cluster) -> bool {
        let with_uid = |key, uid: &str| cluster.get(key).filter(|found| found.meta().uid == uid);
        match self {
            Self::Alive(object) => with_uid(object.key(), &object.meta().uid)
                .is_some_and(|found| !found.meta().is_terminating()),
            Self::Unchanged(object) => state
                .get(object.cluster(), object.key())
                .is_some_and(|found| found.revision() == object.revision()),
            Self::Absent(key, uid) => with_uid(key, uid).is_none(),
            Self::NoDependents { owner, which, except } => cluster
                .dependents(owner, *which)
                .all(|dependent| except.contains(&dependent.meta().uid)),
            Self::NamespaceEmpty(name) => cluster.resources(name).next().is_none(),
            Self::ResourceEmpty(resource) => cluster.count(resource, "") == 0,
            Self::ClusterEmpty => cluster.len() <= 1,
            Self::Holds(condition) => condition.holds(cluster),
        }
    }
}

impl Write {
    /// What it stores, if anything.
    pub(crate) fn stored(&self) -> Option<&Object> {
        match self {
            Self::Create(object) | Self::Update(object, _) | Self::Amend(object) => Some(object),
            Self::Delete(_) => None,
        }
    }

    /// What it stores or removes.
    pub(crate) fn object(&self) -> &Object {
        match self {
            Self::Create(object) | Self::Update(object, _) | Self::Amend(object) => object,
            Self::Delete(object) => object,
        }
    }

    /// Returns the object that this write replaces, unless it is not the expected one.
    fn target(&self, state: &Snapshot) -> Result<Option<Arc<Object>>, Rejection> {
        let object = self.object();
        let found = state.stored(object.cluster(), object.key());
        match (self, found) {
            (Self::Create(_), None) => Ok(None),
            (Self::Create(_), Some(_)) => Err(Rejection::Exists(object.key().clone())),
            (Self::Update(_, at), Some(old)) if old.revision() == *at => Ok(found.cloned()),
            (Self::Delete(_), Some(old)) if old.revision() == object.revision() => {
                Ok(found.cloned())
            }
            (Self::Amend(_), Some(_)) => Ok(found.cloned()),
            _ => Err(Rejection::Stale(object.key().clone())),
        }
    }

    /// Changes `state` only if it succeeds.
    fn apply(self, state: &mut Snapshot, context: &Context) -> Result<Arc<Change>, Rejection> {
        let before = self.target(state)?;
        let revision = Revision(state.revision.0 + 1);
        let after = match self {
            Self::Delete(_) => None,
            Self::Create(mut object) | Self::Update(mut object, _) | Self::Amend(mut object) => {
                admit(state, context, before.as_deref(), &object)?;
                let created = before.as_ref().map_or(revision, |before| before.created());
                object.set_stamp(Stamp { created, revision, written_second: context.second });
                Some(Arc::new(object))
            }
        };
        Ok(Change::make(state, before, after))
    }

    fn duplicate(&self) -> Self {
        let copy = |object: &Object| object.seen_at(object.revision());
        match self {
            Self::Create(object) => Self::Create(copy(object)),
            Self::Update(object, at) => Self::Update(copy(object), *at),
            Self::Amend(object) => Self::Amend(copy(object)),
            Self::Delete(object) => Self::Delete(object.clone()),
        }
    }
}

fn admit(
    state: &Snapshot,
    context: &Context,
    old: Option<&Object>,
    new: &Object,
) -> Result<(), Rejection> {
    // A draft has admitted it, where its cluster could be seen.
    if state.hides(new.cluster()) {
        return Ok(());
    }
    for claim in &Entries::of(new).claims {
        let holder = state.cluster(new.cluster()).and_then(|cluster| cluster.claimant(claim));
        if holder.is_some_and(|holder| holder.key() != new.key()) {
            return Err(Rejection::Claimed(claim.clone()));
        }
    }
    let mut guards = context.guards.iter();
    guards.try_for_each(|guard| guard.admit(state, old, new)).map_err(Rejection::Refused)
}

/// What all transactions of a batch share.
pub(crate) struct Context<'a> {
    pub guards: &'a [Box<dyn Guard>],
    pub second: i64,
}

impl Transaction {
    pub fn new(cluster: ClusterId, writes: Vec<Write>) -> Self {
        Self { cluster, checks: Vec::new(), writes, dry_run: false, intent: Intent::Ordinary }
    }

    /// Guards have yet to prepare the copy's objects.
    pub(crate) fn duplicate(&self) -> Self {
        let writes = self.writes.iter().map(Write::duplicate).collect();
        Self { checks: self.checks.clone(), writes, ..*self }
    }

    /// The size of what it stores.
    pub fn bytes(&self) -> usize {
        self.writes.iter().filter_map(Write::stored).map(|object| object.size()).sum()
    }

    /// Applies all of it to `state`, or nothing. A dry run makes no changes.
    pub(crate) fn apply(
        self,
        state: &mut Snapshot,
        context: &Context,
    ) -> Result<Vec<Arc<Change>>, Rejection> {
        let nothing = Cluster::default();
        let cluster = state.cluster(self.cluster).map_or(&nothing, |cluster| cluster);
        if let Some(unmet) = self.checks.into_iter().find(|check| !check.holds(state, cluster)) {
            return Err(Rejection::Unmet(unmet));
        }
        let mut changes = Vec::with_capacity(self.writes.len());
        let mut writes = self.writes.into_iter();
        let applied =
            writes.try_for_each(|write| write.apply(state, context).map(|it| changes.push(it)));
        let outcome = applied.and_then(|()| {
            let mut guards = context.guards.iter();
            guards
                .try_for_each(|it| it.review(state, &changes, self.intent))
                .map_err(Rejection::Refused)
        });
        // Undoing spares every other transaction the copy that it would take to go back to.
        if self.dry_run || outcome.is_err() {
            for change in changes.drain(..).rev() {
                let object = change.object();
                state.replace(object.cluster(), object.key(), change.before.as_ref());
                state.revision.0 -= 1;
            }
        }
        outcome.map(|()| changes)
    }
}
