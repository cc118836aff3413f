use std::sync::{Arc, OnceLock};
use std::time::Instant;

use insula_apis::{ClusterId, Resource};

use crate::staging::Veil;
use crate::{Arrival, Object, Revision, Snapshot};

/// One committed write. At least one of `before` and `after` is there.
#[derive(Debug)]
pub struct Change {
    pub revision: Revision,
    pub before: Option<Arc<Object>>,
    pub after: Option<Arc<Object>>,
    /// When this process ordered it, or learned of it.
    pub made_at: Instant,
    /// This removed its cluster's last object.
    pub(crate) ends_cluster: bool,
    /// It was made under a veil.
    pub(crate) is_hidden: bool,
    arrival: Option<Box<Arrival>>,
    parting: OnceLock<Box<Object>>,
}

impl Change {
    pub(crate) fn new(
        revision: Revision,
        before: Option<Arc<Object>>,
        after: Option<Arc<Object>>,
        ends_cluster: bool,
    ) -> Self {
        let made_at = Instant::now();
        let (is_hidden, arrival, parting) = Default::default();
        Self { revision, before, after, made_at, ends_cluster, is_hidden, arrival, parting }
    }

    /// A change as a reader who does not see every object takes it. It is no part of the log.
    pub fn apparent(
        revision: Revision,
        before: Option<Arc<Object>>,
        after: Option<Arc<Object>>,
    ) -> Option<Arc<Self>> {
        (before.is_some() || after.is_some())
            .then(|| Arc::new(Self::new(revision, before, after, false)))
    }

    /// Takes `state` to its next revision, which `after` must already have.
    pub(crate) fn make(
        state: &mut Snapshot,
        before: Option<Arc<Object>>,
        after: Option<Arc<Object>>,
    ) -> Arc<Self> {
        let object = after.as_ref().or(before.as_ref()).expect("a change has an object");
        state.replace(object.cluster(), object.key(), after.as_ref());
        state.revision.0 += 1;
        let ends_cluster = after.is_none() && state.stored_cluster(object.cluster()).is_none();
        let is_hidden = state.hides(object.cluster());
        let lifted = Veil::of(object).filter(|veil| state.cluster(veil.top).is_some());
        let arrival = lifted.map(|it| Box::new(Arrival { veil: it.clone(), state: state.clone() }));
        Arc::new(Self {
            is_hidden,
            arrival,
            ..Self::new(state.revision, before, after, ends_cluster)
        })
    }

    /// The clusters that this change brings into sight, if any.
    pub fn arrival(&self) -> Option<&Arrival> {
        self.arrival.as_deref()
    }

    /// The newest state there is.
    pub fn object(&self) -> &Arc<Object> {
        self.after.as_ref().or(self.before.as_ref()).expect("a change has an object")
    }

    /// `before` under this change's revision, made once for all watchers that lose sight of it.
    pub fn parting(&self) -> Option<&Object> {
        let before = self.before.as_ref()?;
        Some(self.parting.get_or_init(|| Box::new(before.seen_at(self.revision))))
    }
}

/// Which changes a reader wants. `None` means all.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Scope {
    pub cluster: Option<ClusterId>,
    pub resource: Option<Resource>,
}

impl Scope {
    pub(crate) fn contains(&self, object: &Object) -> bool {
        self.cluster.is_none_or(|cluster| cluster == object.cluster())
            && self.resource.as_ref().is_none_or(|resource| *resource == object.key().resource)
    }
}
