//! The URLs under `/services/`. Each shows its callers a part of many workspaces.
//!
//! A view only decides. Its requests take the path of all others, and are served by the same verbs.

mod export;
mod syncer;
mod waiting;
mod window;

use std::sync::Arc;

use insula_access::{Action, Rule};
use insula_apis::{ApiError, ClusterId, User};
use insula_storage::{Cluster, Object, Snapshot};
use smol_str::SmolStr;

use self::waiting::Waiting;
pub use self::waiting::WaitingIndex;
pub use self::window::Window;
use crate::catalog::{Catalog, Endpoint};
use crate::tenancy::Duty;

/// `None` for segments that cannot name a view.
type Parse = fn(&[&str]) -> Option<Arc<dyn View>>;

/// What follows `/services/`: a name, and so many segments before `/clusters/`.
const SERVICES: &[(&str, usize, Parse)] = &[
    ("apiexport", 2, export::parse),
    ("initializingworkspaces", 1, Waiting::for_initializer),
    ("syncer", 2, syncer::parse),
    ("terminatingworkspaces", 1, Waiting::for_terminator),
];

/// How many segments of a path follow the name of this service.
pub fn arity(service: &str) -> Option<usize> {
    SERVICES.iter().find(|(name, ..)| *name == service).map(|(_, arity, _)| *arity)
}

/// Takes a service's name with its segments.
pub fn find(address: &str) -> Option<Arc<dyn View>> {
    let segments: Vec<_> = address.split('/').collect();
    let (_, _, parse) = SERVICES.iter().find(|(name, ..)| *name == segments[0])?;
    parse(&segments[1..])
}

pub trait View: Send + Sync {
    /// The workspace that offers the view. Callers pass its gate, and count toward its tenant.
    fn authority(&self) -> ClusterId;

    /// Asked when a request is served, on each attempt at a write, and again by an open watch.
    fn permit(&self, visit: &Visit) -> Result<Permit, ApiError>;

    /// What discovery shows.
    fn endpoints(&self, visit: &Visit) -> Vec<Endpoint>;

    /// The one of [`View::endpoints`] that the visit is for.
    fn endpoint(&self, visit: &Visit, version: &str) -> Option<Endpoint> {
        let wanted = (visit.action.group, version, visit.action.plural);
        let mut all = self.endpoints(visit).into_iter();
        all.find(|Endpoint { kind, .. }| (&*kind.group, &*kind.version, kind.plural()) == wanted)
    }
}

/// A request to a view, at one state of the store.
#[derive(Clone, Copy)]
pub struct Visit<'a> {
    pub catalog: &'a Catalog,
    pub state: &'a Snapshot,
    pub user: &'a User,
    /// Absent in a wildcard request. It may not exist.
    pub cluster: Option<ClusterId>,
    pub action: Action<'a>,
}

impl<'a> Visit<'a> {
    pub fn refusal(&self, why: &str) -> ApiError {
        self.action.refusal(self.user, why)
    }

    /// What is in the cluster that it addresses.
    pub fn content(&self) -> Option<&'a Cluster> {
        self.state.cluster(self.cluster?).map(|content| &**content)
    }
}

/// The terms on which a view allows a visit.
#[derive(Default)]
pub struct Permit {
    /// For the audit log.
    pub reason: String,
    /// Without one, every object is shown.
    pub window: Option<Arc<dyn Window>>,
    /// Who writes, if not the caller.
    pub acts_as: Option<User>,
    /// All that the writer holds in the workspace, for the checks that keep a write from granting
    /// or using more. Without these, its own bindings count.
    pub rules: Option<Vec<Rule>>,
    /// A write commits only if none of these has changed. A change to one, or to the roles and
    /// bindings of its workspace, has an open watch ask again.
    pub rests_on: Vec<Arc<Object>>,
    /// The initializer or terminator that the write may take out of a LogicalCluster's status.
    pub finishes: Option<(&'static Duty, SmolStr)>,
}

/// A request on its way through a view.
pub struct Passage<'a> {
    pub view: &'a dyn View,
    pub caller: &'a User,
    pub cluster: Option<ClusterId>,
    pub action: Action<'a>,
    /// As it was given when the request's turn came.
    pub permit: Permit,
}

impl Passage<'_> {
    pub fn visit<'v>(&'v self, catalog: &'v Catalog, state: &'v Snapshot) -> Visit<'v> {
        Visit { catalog, state, user: self.caller, cluster: self.cluster, action: self.action }
    }
}
