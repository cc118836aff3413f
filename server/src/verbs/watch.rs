//! Watch: a route from the dispatcher into a bounded queue.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Instant;

use insula_apis::{ApiError, ClusterId, Reason, Resource};
use insula_storage::{Change, Key, Object, Revision, Route, Scope, Sink, WatchError};

use super::inbox::Inbox;
use super::lens::Lens;
use super::{Api, Filter, Listing};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Start {
    /// With the objects that exist, and then a bookmark if that is asked for.
    Existing {
        bookmark: bool,
    },
    Now,
    After(Revision),
}

pub enum WatchEvent<'a> {
    Added(&'a Object),
    Modified(&'a Object),
    Deleted(&'a Object),
    EndOfExisting(Revision),
}

pub struct Watch {
    inbox: Arc<Inbox>,
    existing: Option<(Listing, bool)>,
    /// Of a watch through a view.
    lens: Option<Box<Lens>>,
    /// The watcher has been given everything up to here.
    sent: Revision,
    opened_at: Instant,
    /// When the oldest change was made that has been taken since the lag was last recorded.
    oldest_taken: Option<Instant>,
    api: Arc<Api>,
    /// Shared by the watches of the same resource in the same workspace.
    audience: Arc<()>,
    _routes: Vec<Route>,
}

/// Ends a watch of a custom kind when the definition that it serves by is replaced or removed.
struct DefinitionWatch {
    key: Key,
    generation: i64,
    inbox: Arc<Inbox>,
}

/// Every version of a definition is parsed for this before it is committed; see `guards`.
pub(super) struct Generation(pub i64);

impl Generation {
    pub fn of(definition: &Object) -> i64 {
        if definition.key().resource == Resource::API_BINDINGS {
            return insula_exports::Binding::of(definition).generation();
        }
        definition
            .memo(|it| Self(it.value()["metadata"]["generation"].as_i64().unwrap_or_default()))
            .0
    }
}

impl Sink for DefinitionWatch {
    fn deliver(&self, changes: &[Arc<Change>]) {
        let mut own = changes.iter().filter(|change| *change.object().key() == self.key);
        if own.any(|change| {
            change.after.as_ref().is_none_or(|it| Generation::of(it) != self.generation)
        }) {
            self.inbox.cut_off();
        }
    }
}

pub(super) fn refusal(error: WatchError) -> ApiError {
    match error {
        WatchError::Expired(_) => ApiError::new(Reason::Expired, error),
        WatchError::ClusterGone(id) => ApiError::not_found(&Resource::WORKSPACES, id.as_str()),
        WatchError::Ended => ApiError::new(Reason::ServiceUnavailable, error),
    }
}

impl Api {
    /// Without a cluster, watches all of them.
    pub fn watch(
        self: &Arc<Self>,
        cluster: Option<ClusterId>,
        filter: Filter,
        start: Start,
    ) -> Result<Watch, ApiError> {
        let scope = filter.scope(cluster);
        let audience = self.audiences.get_or_make(scope.clone(), || ());
        let inbox = Arc::new(Inbox::new(filter));
        let lens = inbox.filter.window.clone().map(|window| Box::new(Lens::new(window)));
        let (state, sent, mut routes) = match (start, &lens) {
            (Start::After(revision), None) => {
                let route = self.dispatcher.resume(scope, revision, inbox.clone());
                (None, revision, vec![route.map_err(refusal)?])
            }
            (_, None) => {
                let (state, route) =
                    self.dispatcher.watch(scope, inbox.clone()).map_err(refusal)?;
                (Some(state.clone()), state.revision(), vec![route])
            }
            (_, Some(lens)) => {
                let state = self.store.snapshot();
                let revision = if let Start::After(it) = start { it } else { state.revision() };
                (Some(state), revision, lens.route(self, scope, revision, &inbox)?)
            }
        };
        let existing = match (start, state) {
            (Start::Existing { bookmark }, Some(state)) => {
                let listing = Listing::new(state.clone(), cluster, inbox.filter.clone());
                Some((listing.screened(self, state), bookmark))
            }
            _ => None,
        };
        routes.extend(self.watch_definition(&inbox)?);
        Ok(Watch {
            inbox,
            existing,
            lens,
            sent,
            opened_at: Instant::now(),
            oldest_taken: None,
            api: self.clone(),
            audience,
            _routes: routes,
        })
    }

    fn watch_definition(&self, inbox: &Arc<Inbox>) -> Result<Option<Route>, ApiError> {
        let Some(definition) = inbox.filter.endpoint.stored_definition() else { return Ok(None) };
        let (key, generation) = (definition.key().clone(), Generation::of(definition));
        let scope =
            Scope { cluster: Some(definition.cluster()), resource: Some(key.resource.clone()) };
        let sink = Arc::new(DefinitionWatch { key, generation, inbox: inbox.clone() });
        let (state, route) = self.dispatcher.watch(scope, sink).map_err(refusal)?;
        let current = state.get(definition.cluster(), definition.key());
        if current.is_none_or(|it| {
            it.created() != definition.created() || Generation::of(it) != generation
        }) {
            inbox.cut_off();
        }
        Ok(Some(route))
    }
}

impl Watch {
    /// How many watches may be sent the same events, this one included.
    pub fn audience(&self) -> usize {
        Arc::strong_count(&self.audience)
    }

    /// Completes when [`Watch::advance`] may have something new.
    pub async fn ready(&self) {
        if self.is_at_rest() {
            self.inbox.ready().await;
        }
    }

    /// Whether all that is left to send is in the queue.
    fn is_at_rest(&self) -> bool {
        self.existing.is_none() && self.lens.as_ref().is_none_or(|lens| lens.is_empty())
    }

    /// Shows `emit` the events that are waiting, until it breaks.
    pub fn advance(&mut self, mut emit: impl FnMut(WatchEvent) -> ControlFlow<()>) {
        if let Some((listing, bookmark)) = &mut self.existing {
            if listing.advance(|object| emit(WatchEvent::Added(object))) {
                if *bookmark {
                    let _ = emit(WatchEvent::EndOfExisting(listing.revision()));
                }
                self.existing = None;
            }
            return;
        }
        while let Some(change) = self.next_change() {
            self.sent = change.revision;
            let matching = |side: &Option<Arc<Object>>| {
                side.as_ref().is_some_and(|it| self.inbox.filter.matches(it))
            };
            let event = match (matching(&change.before), matching(&change.after)) {
                (false, true) => Some(WatchEvent::Added(change.object())),
                (true, true) => Some(WatchEvent::Modified(change.object())),
                (true, false) => change.parting().map(WatchEvent::Deleted),
                (false, false) => None,
            };
            if event.is_some_and(|event| self.show(event, &mut emit).is_break()) {
                return;
            }
        }
    }

    /// Whether it takes [`Watch::advance_converting`] to go on.
    pub fn converts(&self) -> bool {
        self.inbox.filter.endpoint.conversion.is_some()
    }

    /// [`Watch::advance`] for a kind with a conversion webhook. After an error, events are lost.
    pub async fn advance_converting(
        &mut self,
        mut emit: impl FnMut(WatchEvent) -> ControlFlow<()>,
    ) -> Result<(), ApiError> {
        const CHANGES_AT_ONCE: usize = 32;
        if let Some((listing, _)) = &mut self.existing {
            return listing.convert(&self.api).await.map(|()| self.advance(emit));
        }
        let inbox = self.inbox.clone();
        let filter = &inbox.filter;
        let changes: Vec<_> =
            std::iter::from_fn(|| self.next_change()).take(CHANGES_AT_ONCE).collect();
        let candidate = |side: &Option<Arc<Object>>| side.clone().filter(|it| filter.may_match(it));
        let mut sides: Vec<_> =
            changes.iter().map(|it| [candidate(&it.before), candidate(&it.after)]).collect();
        // What an object was matters only if it may be leaving.
        let needed = sides.iter_mut().flat_map(|sides| {
            let stays = sides[1].is_some() && !filter.reads_content();
            sides[usize::from(stays)..].iter_mut().flatten()
        });
        let needed: Vec<_> = needed.collect();
        self.api.bring_into_version(&filter.endpoint, needed).await?;
        for (change, sides) in changes.iter().zip(sides) {
            self.sent = change.revision;
            let mut emit = |event: WatchEvent| self.show(event, &mut emit);
            let _ = match sides.map(|side| side.filter(|it| filter.matches(it))) {
                [None, Some(after)] => emit(WatchEvent::Added(&after)),
                [Some(_), Some(after)] => emit(WatchEvent::Modified(&after)),
                [Some(before), None] => emit(WatchEvent::Deleted(&before.seen_at(change.revision))),
                [None, None] => continue,
            };
        }
        Ok(())
    }

    fn show(
        &self,
        event: WatchEvent,
        emit: &mut impl FnMut(WatchEvent) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        match &self.lens {
            Some(lens) => lens.show(&self.api.store.snapshot(), event, emit),
            None => emit(event),
        }
    }

    fn next_change(&mut self) -> Option<Arc<Change>> {
        let change = match &mut self.lens {
            Some(lens) => lens.next(&self.inbox, &self.api.dispatcher),
            None => self.inbox.pop(),
        }?;
        self.oldest_taken.get_or_insert(change.made_at);
        Some(change)
    }

    /// Call it when the events that were taken go out. History is late only since the watch began.
    pub fn record_lag(&mut self) {
        if let Some(made_at) = self.oldest_taken.take() {
            self.api.meters.watch_lag.observe_time(made_at.max(self.opened_at).elapsed());
        }
    }

    /// Nothing is left to send, and nothing more will come.
    pub fn is_over(&self) -> bool {
        self.inbox.is_over() && self.is_at_rest()
    }

    /// Whether objects have come into view under versions from which it is costly to resume.
    pub fn owes_bookmark(&mut self) -> bool {
        self.lens.as_mut().is_some_and(|lens| lens.owes_bookmark())
    }

    /// The newest revision from which the watcher could resume without missing anything.
    pub fn bookmark(&self) -> Option<Revision> {
        // Read first: whatever was dispatched up to here is then either sent or in the queue.
        let position = self.api.dispatcher.position();
        let is_caught_up = self.inbox.is_caught_up() && self.is_at_rest();
        self.existing
            .is_none()
            .then(|| if is_caught_up { position.max(self.sent) } else { self.sent })
    }
}
