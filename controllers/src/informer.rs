//! A workspace's view of the shared watch.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use insula_apis::Resource;
use insula_storage::{Arrival, Change, Cluster, Key, Object, Route, Sink};
use smol_str::SmolStr;

use crate::instance::Instance;

/// The objects by which a workspace comes to serve more kinds.
pub(crate) const DEFINITIONS: [Resource; 2] = [Resource::CRDS, Resource::API_BINDINGS];

pub(crate) fn defines_kinds(resource: &Resource) -> bool {
    DEFINITIONS.contains(resource)
}

/// An object that existed when the informer was opened, or a change since.
///
/// Objects are the store's own: [`Object::meta`] costs nothing, [`Object::value`] parses the whole.
#[derive(Clone, Debug)]
pub enum Event {
    /// It was there, or has been created.
    Added(Arc<Object>),
    /// It has been written.
    Modified {
        /// As it was.
        before: Arc<Object>,
        /// As it is.
        after: Arc<Object>,
    },
    /// It is gone. This is its last state.
    Deleted(Arc<Object>),
}

impl Event {
    pub(crate) fn of(change: &Change) -> Self {
        match (change.before.clone(), change.after.clone()) {
            (Some(before), Some(after)) => Self::Modified { before, after },
            (Some(before), None) => Self::Deleted(before),
            (None, _) => Self::Added(change.object().clone()),
        }
    }

    /// The newest state there is.
    pub fn object(&self) -> &Arc<Object> {
        match self {
            Self::Added(object) | Self::Modified { after: object, .. } | Self::Deleted(object) => {
                object
            }
        }
    }

    /// Whether the kinds that the workspace serves may have changed.
    pub fn is_about_kinds(&self) -> bool {
        defines_kinds(&self.object().key().resource)
    }

    /// `None` for an object that is added.
    pub fn before(&self) -> Option<&Arc<Object>> {
        match self {
            Self::Added(_) => None,
            Self::Modified { before, .. } | Self::Deleted(before) => Some(before),
        }
    }

    /// `None` for an object that is deleted.
    pub fn after(&self) -> Option<&Arc<Object>> {
        match self {
            Self::Added(after) | Self::Modified { after, .. } => Some(after),
            Self::Deleted(_) => None,
        }
    }
}

/// What an informer reports.
#[derive(Clone, Debug)]
pub struct Selection {
    pub(crate) resource: Option<Resource>,
    pub(crate) existing: bool,
    pub(crate) filter: fn(&Event) -> bool,
}

impl Selection {
    /// The objects that are stored as this resource.
    pub fn of(resource: Resource) -> Self {
        Self { resource: Some(resource), ..Self::all_kinds() }
    }

    /// Every kind, including those that are defined later.
    pub fn all_kinds() -> Self {
        Self { resource: None, existing: true, filter: |_| true }
    }

    /// Leaves out the objects that already exist.
    pub fn changes_only(self) -> Self {
        Self { existing: false, ..self }
    }

    /// Other events do not even wake the controller. The test runs as changes are published, so it
    /// should look only at keys and metadata.
    pub fn only(self, filter: fn(&Event) -> bool) -> Self {
        Self { filter, ..self }
    }
}

/// Events flow to the controller for as long as it keeps this.
#[must_use]
pub struct Informer {
    /// Absent if the workspace was already gone.
    pub(crate) _route: Option<Route>,
}

pub(crate) struct Feed {
    pub instance: Arc<Instance>,
    pub filter: fn(&Event) -> bool,
}

/// A [`Feed`] from all clusters.
pub(crate) struct WideFeed(pub Feed, pub Selection);

impl Sink for WideFeed {
    fn deliver(&self, changes: &[Arc<Change>]) {
        self.0.deliver(changes);
    }

    fn greet(&self, arrival: &Arrival) {
        let Self(feed, selection) = self;
        let has_any = |view: &&Arc<Cluster>| {
            selection.resource.as_ref().is_none_or(|it| view.count(it, "") > 0)
        };
        let views = arrival.clusters().iter().filter_map(|id| arrival.state.cluster(*id));
        feed.instance.receive_listings(views.filter(has_any).map(|it| Listing::of(it, selection)));
    }
}

impl Sink for Feed {
    fn deliver(&self, changes: &[Arc<Change>]) {
        // A faulty filter must not take the committer down with it.
        let wanted =
            |event: &Event| catch_unwind(AssertUnwindSafe(|| (self.filter)(event))).unwrap_or(true);
        self.instance.receive(changes.iter().map(|change| Event::of(change)).filter(wanted));
    }
}

/// Reports one object again, whatever has changed.
pub(crate) struct Reminder {
    pub instance: Arc<Instance>,
    pub object: Arc<Object>,
}

impl Sink for Reminder {
    fn deliver(&self, _: &[Arc<Change>]) {
        self.instance.receive([Event::Added(self.object.clone())].into_iter());
    }
}

/// The existing objects that an informer has yet to report. It copies none of them.
pub(crate) struct Listing {
    pub view: Arc<Cluster>,
    pub selection: Selection,
    /// Empty for all.
    pub namespace: SmolStr,
    pub after: Option<Key>,
}

impl Listing {
    pub fn of(view: &Arc<Cluster>, selection: &Selection) -> Self {
        let (view, selection) = (view.clone(), selection.clone());
        Self { view, selection, namespace: SmolStr::default(), after: None }
    }

    /// Goes through the next `most` objects, and returns whether more may follow.
    pub fn advance(&mut self, most: usize, events: &mut Vec<Event>) -> bool {
        let after = self.after.as_ref();
        let objects: Vec<_> = match &self.selection.resource {
            Some(resource) => self.view.list(resource, &self.namespace, after).take(most).collect(),
            None => self.view.objects(after).take(most).collect(),
        };
        self.after = objects.last().map(|last| last.key().clone());
        let added = objects.iter().map(|&object| Event::Added(object.clone()));
        events.extend(added.filter(self.selection.filter));
        objects.len() == most
    }
}
