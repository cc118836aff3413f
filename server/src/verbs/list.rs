//! List: pages of one snapshot, read as the reply is sent.

use std::ops::ControlFlow;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use insula_apis::{ApiError, ClusterId, Reason};
use insula_storage::{Cluster, Key, Object, Revision, Scope, Snapshot, Store};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use smol_str::SmolStr;

use super::{Api, Filter};
use crate::views::Window;

/// Which state a read wants.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Version {
    Latest,
    NotOlderThan(Revision),
    Exact(Revision),
}

#[derive(Clone, Copy, Default)]
pub struct Page<'a> {
    pub limit: Option<u64>,
    /// Empty on the first page.
    pub continue_token: &'a str,
}

/// Where the last page ended.
#[derive(Serialize, Deserialize)]
struct Token {
    /// Absent to go on from the latest state.
    revision: Option<u64>,
    cluster: SmolStr,
    namespace: SmolStr,
    name: SmolStr,
    passed: u64,
}

impl Token {
    fn read(text: &str) -> Result<Self, ApiError> {
        let token =
            URL_SAFE_NO_PAD.decode(text).ok().and_then(|json| serde_json::from_slice(&json).ok());
        token.ok_or_else(|| {
            ApiError::bad_request("invalid continue token: it is not one that this server gave out")
        })
    }

    fn write(&self) -> String {
        URL_SAFE_NO_PAD.encode(json!(self).to_string())
    }

    fn expired(self) -> ApiError {
        let message = "The provided continue parameter is too old to display a consistent list result. \
            You can start a new list without the continue parameter, or use the continue token in this \
            response to retrieve the remainder of the results, which may then be inconsistent.";
        ApiError::new(Reason::Expired, message)
            .with_continue_token(Self { revision: None, ..self }.write())
    }
}

/// The selected objects of one snapshot, from some point on.
#[derive(Clone)]
pub struct Listing {
    pub filter: Filter,
    revision: Revision,
    source: Source,
    screen: Option<Box<Screen>>,
    after: Option<(ClusterId, Key)>,
    /// How many objects this and earlier pages have gone past.
    passed: u64,
    room: u64,
    /// The limit was reached before the end.
    is_cut_short: bool,
    /// The rest of the page, once a webhook has converted it.
    converted: Option<std::vec::IntoIter<Arc<Object>>>,
}

/// A slow reader of one workspace keeps only that one's old state alive.
#[derive(Clone)]
enum Source {
    One(ClusterId, Arc<Cluster>),
    All(Arc<Snapshot>),
}

/// Lets through what a view showed at the list's revision, if it still does.
#[derive(Clone)]
struct Screen {
    window: Arc<dyn Window>,
    /// Has the window's ground as it was at that revision.
    then: Arc<Snapshot>,
    store: Arc<Store>,
    /// Where the next page starts: a token must not name an object that is hidden.
    last_shown: Option<(ClusterId, Key)>,
}

impl Api {
    pub fn snapshot_no_older_than(&self, revision: Revision) -> Result<Arc<Snapshot>, ApiError> {
        let state = self.store.snapshot();
        if revision <= state.revision() {
            return Ok(state);
        }
        let message = format_args!(
            "Timeout: Too large resource version: {revision}, current: {}",
            state.revision()
        );
        let error = ApiError::new(Reason::Timeout, message);
        let error = error.with_cause("ResourceVersionTooLarge", "", "Too large resource version");
        Err(error.with_details(|details| details.retry_after_seconds = Some(1)))
    }

    fn snapshot_of(&self, scope: &Scope, version: Version) -> Result<Arc<Snapshot>, ApiError> {
        match version {
            Version::Latest => Ok(self.store.snapshot()),
            Version::NotOlderThan(revision) => self.snapshot_no_older_than(revision),
            Version::Exact(revision) => {
                self.snapshot_no_older_than(revision)?;
                self.store
                    .snapshot_at(scope, revision)
                    .map_err(|why| ApiError::new(Reason::Expired, why))
            }
        }
    }

    /// Without a cluster, lists all of them.
    pub fn list(
        &self,
        cluster: Option<ClusterId>,
        filter: Filter,
        version: Version,
        page: Page,
    ) -> Result<Listing, ApiError> {
        let resource = filter.endpoint.kind.stored_as.clone();
        let token = (!page.continue_token.is_empty())
            .then(|| Token::read(page.continue_token))
            .transpose()?;
        let version = match &token {
            Some(token) => {
                token.revision.map_or(Version::Latest, |it| Version::Exact(Revision(it)))
            }
            None => version,
        };
        let read = |resource| self.snapshot_of(&Scope { cluster, resource }, version);
        let states = read(filter.scope(cluster).resource).and_then(|state| {
            match (&filter.window, version) {
                (Some(window), Version::Exact(_)) => {
                    let only = <[_; 1]>::try_from(window.grounds()).ok();
                    Ok((read(only.map(|[ground]| ground))?, state))
                }
                _ => Ok((state.clone(), state)),
            }
        });
        let ((grounds, state), token) = match (states, token) {
            (Err(error), Some(token)) if error.is(Reason::Expired) => return Err(token.expired()),
            (states, token) => (states?, token),
        };
        let mut listing = Listing::new(state, cluster, filter).screened(self, grounds);
        listing.room = page.limit.unwrap_or(u64::MAX);
        if let Some(token) = token {
            let key = Key::new(&resource, &token.namespace, &token.name);
            listing.after =
                cluster.or(ClusterId::parse(&token.cluster)).map(|cluster| (cluster, key));
            listing.passed = token.passed;
        }
        Ok(listing)
    }
}

impl Listing {
    pub(super) fn new(state: Arc<Snapshot>, cluster: Option<ClusterId>, filter: Filter) -> Self {
        let revision = state.revision();
        let source = match cluster {
            Some(id) => Source::One(id, state.cluster(id).cloned().unwrap_or_default()),
            None => Source::All(state),
        };
        Self {
            filter,
            revision,
            source,
            screen: None,
            after: None,
            passed: 0,
            room: u64::MAX,
            is_cut_short: false,
            converted: None,
        }
    }

    /// Applies the filter's window, if it has one, by the grounds in `then`.
    pub(super) fn screened(mut self, api: &Api, then: Arc<Snapshot>) -> Self {
        let screen = |window| Screen { window, then, store: api.store.clone(), last_shown: None };
        self.screen = self.filter.window.clone().map(screen).map(Box::new);
        self
    }

    pub fn revision(&self) -> Revision {
        self.revision
    }

    /// Has the kind's webhook, if it has one, convert the whole page: a failure could no longer be
    /// reported once the reply has begun.
    pub async fn convert(&mut self, api: &Api) -> Result<(), ApiError> {
        if self.filter.endpoint.conversion.is_none() || self.converted.is_some() {
            return Ok(());
        }
        let coarse = self.filter.without_content();
        let (filter, mut objects) = (std::mem::replace(&mut self.filter, coarse), Vec::new());
        while !self.advance(|object| {
            objects.push(object.clone());
            ControlFlow::Continue(())
        }) {
            tokio::task::yield_now().await;
        }
        Box::pin(api.bring_into_version(&filter.endpoint, objects.iter_mut().collect())).await?;
        objects.retain(|object| filter.matches(object));
        (self.filter, self.converted) = (filter, Some(objects.into_iter()));
        Ok(())
    }

    /// Shows `visit` the next objects until it breaks. Returns whether the page is complete.
    pub fn advance(&mut self, mut visit: impl FnMut(&Arc<Object>) -> ControlFlow<()>) -> bool {
        /// Gives other requests a turn while a selector passes over very many objects.
        const MOST_EXAMINED: usize = 10_000;
        if let Some(objects) = &mut self.converted {
            return objects.try_for_each(|object| visit(&object)).is_continue();
        }
        let start = self.after.clone();
        let (mut last, mut is_complete) = (None, true);
        let (screen, mut last_shown) = (self.screen.as_deref(), None);
        let now = screen.map(|screen| screen.store.snapshot());
        let is_shown = |object: &Object| {
            screen.zip(now.as_ref()).is_none_or(|(Screen { window, then, .. }, now)| {
                window.shows_in(then, object)
                    && (Arc::ptr_eq(then, now) || window.shows_in(now, object))
            })
        };
        let candidates = candidates(&self.source, screen, &self.filter, start.as_ref());
        for (examined, object) in candidates.enumerate() {
            if self.filter.matches(object) && is_shown(object) {
                if self.room == 0 {
                    self.is_cut_short = true;
                    break;
                }
                (self.room, last_shown) = (self.room - 1, Some(object));
                let recast = screen.and_then(|it| it.window.recast(object)).map(Arc::new);
                is_complete = visit(recast.as_ref().unwrap_or(object)).is_continue();
            }
            (last, self.passed) = (Some(object), self.passed.saturating_add(1));
            is_complete &= examined < MOST_EXAMINED;
            if !is_complete {
                break;
            }
        }
        let place = |object: &Arc<Object>| (object.cluster(), object.key().clone());
        self.after = last.map(place).or(start.clone());
        if let Some(last_shown) = last_shown.filter(|_| screen.is_some()).map(place)
            && let Some(screen) = &mut self.screen
        {
            screen.last_shown = Some(last_shown);
        }
        is_complete
    }

    /// The list's `metadata`, once the page is complete.
    pub fn metadata(&self) -> Value {
        let mut metadata = json!({"resourceVersion": self.revision.to_string()});
        let end = self.screen.as_ref().map_or(&self.after, |screen| &screen.last_shown);
        let Some((cluster, key)) = end.as_ref().filter(|_| self.is_cut_short) else {
            return metadata;
        };
        let token = Token {
            revision: Some(self.revision.0),
            cluster: cluster.as_str().into(),
            namespace: key.namespace.clone(),
            name: key.name.clone(),
            passed: if self.screen.is_some() { 0 } else { self.passed },
        };
        metadata["continue"] = token.write().into();
        let is_selective = self.filter.has_selectors() || self.screen.is_some();
        if let (Source::One(_, view), false) = (&self.source, is_selective) {
            let total = view.count(&key.resource, &self.filter.namespace);
            metadata["remainingItemCount"] = total.saturating_sub(self.passed).into();
        }
        metadata
    }
}

fn candidates<'a>(
    source: &'a Source,
    screen: Option<&'a Screen>,
    filter: &'a Filter,
    after: Option<&'a (ClusterId, Key)>,
) -> impl Iterator<Item = &'a Arc<Object>> {
    let first = after.map(|(id, _)| *id);
    let (one, all): (_, Option<Box<dyn Iterator<Item = _>>>) = match (source, screen) {
        (Source::One(id, view), _) => (Some((*id, view)), None),
        (Source::All(state), None) => (None, Some(Box::new(state.clusters(first)))),
        (Source::All(state), Some(Screen { window, then, .. })) => {
            let ids = window.clusters(then, first);
            (None, Some(Box::new(ids.filter_map(|id| Some((id, state.cluster(id)?))))))
        }
    };
    let kind = &filter.endpoint.kind;
    // A selector that pins the whole key needs no scan.
    let pinned = filter.name.as_ref().filter(|_| !kind.namespaced || !filter.namespace.is_empty());
    one.into_iter().chain(all.into_iter().flatten()).flat_map(move |(id, view)| {
        let (resource, namespace) = (filter.resource_in(view), &filter.namespace);
        let after = after.filter(|(at, _)| *at == id);
        let after = after.map(|(_, key)| Key { resource: resource.clone(), ..key.clone() });
        let only = pinned.and_then(|name| view.get(&Key::new(&resource, namespace, name)));
        let scan = pinned.is_none().then(|| view.list(&resource, namespace, after.as_ref()));
        let only = only.filter(|only| Some(only.key()) > after.as_ref());
        only.into_iter().chain(scan.into_iter().flatten())
    })
}
