//! The controller that keeps a book for each shelf with rules.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use insula_apis::{ApiError, Reason, Resource};
use insula_controllers::{
    Controller, Demand, Event, Informer, Next, Queue, Selection, Workspace, write_all,
};
use insula_native::{NotReady, set_ready};
use insula_storage::{Check, Cluster, Object, Revision};
use serde_json::Value;
use smol_str::SmolStr;

use crate::{Rule, Shelf, Terms};

/// What one shelf's rules make of its objects. It is written anew whenever the rules change.
pub trait Book: Send + Sync + Sized + 'static {
    type Terms: Terms;

    /// The reason in `Ready` while [`Book::act`] fails.
    const FAILURE: &str;

    fn new(rules: Vec<Arc<Rule<Self::Terms>>>) -> Self;

    /// Notes the state of the object that `created` made, in logarithmic time.
    fn record(&mut self, created: Revision, object: Option<&Arc<Object>>);

    /// Makes some of the writes that are due, each on condition of `same_rules`.
    fn act(
        &self,
        workspace: &Workspace,
        same_rules: &Check,
    ) -> impl Future<Output = Result<Next, ApiError>> + Send;

    /// Adds to a rule's status.
    fn report(&self, _uid: &str, _rule: &mut Value) {}

    /// The objects that need a book even without rules, on one shelf or on any.
    fn leftovers<'a>(_: &'a Cluster, _: Option<&Shelf>) -> impl Iterator<Item = &'a Arc<Object>> {
        std::iter::empty()
    }
}

/// One workspace's controller for one kind of rule.
pub struct Keeper<B: Book> {
    _rules: Informer,
    _kinds: [Informer; 2],
    resources: HashMap<Resource, Followed<B>>,
}

struct Followed<B: Book> {
    /// Which depends on what defines the resource.
    stored_as: Resource,
    _informer: Informer,
    namespaces: HashMap<SmolStr, Kept<B>>,
}

struct Kept<B: Book> {
    rules: Vec<Standing<B::Terms>>,
    book: B,
}

/// A rule, and why it has no effect.
type Standing<T> = (Arc<Rule<T>>, Option<NotReady>);

fn stored_as(resource: &Resource, workspace: &Workspace) -> Resource {
    workspace.client().find_resource(resource).map_or_else(|| resource.clone(), |it| it.resource)
}

impl<B: Book> Keeper<B> {
    pub fn demand() -> Demand {
        let has_leftovers = |view: &Cluster| B::leftovers(view, None).next().is_some();
        Demand::of([Rule::<B::Terms>::RESOURCE]).or_while(has_leftovers)
    }

    pub fn start(workspace: &Workspace) -> Self {
        let mut keeper = Self {
            _rules: workspace.inform(Selection::of(Rule::<B::Terms>::RESOURCE)),
            _kinds: workspace.inform_of_kinds(),
            resources: HashMap::default(),
        };
        let latest = workspace.latest().unwrap_or_default();
        for shelf in B::leftovers(&latest, None).map(|object| Shelf::of(object.key())) {
            if keeper.kept(&shelf).is_none() {
                keeper.open(&shelf, Vec::new(), workspace);
            }
        }
        keeper
    }

    fn kept(&self, shelf: &Shelf) -> Option<&Kept<B>> {
        self.resources.get(&shelf.resource)?.namespaces.get(&shelf.namespace)
    }

    fn open(&mut self, shelf: &Shelf, rules: Vec<Standing<B::Terms>>, workspace: &Workspace) {
        let followed = self.resources.entry(shelf.resource.clone()).or_insert_with(|| {
            let stored_as = stored_as(&shelf.resource, workspace);
            let informer = workspace.inform(Selection::of(stored_as.clone()).changes_only());
            Followed { stored_as, _informer: informer, namespaces: HashMap::default() }
        });
        let in_force = rules.iter().filter(|(_, problem)| problem.is_none());
        let book = B::new(in_force.map(|(rule, _)| rule.clone()).collect());
        followed.namespaces.insert(shelf.namespace.clone(), Kept { rules, book });
        workspace.report_again(&followed.stored_as, &shelf.namespace);
    }

    fn close(&mut self, shelf: &Shelf, workspace: &Workspace) {
        if let Some(followed) = self.resources.get_mut(&shelf.resource) {
            followed.namespaces.remove(&shelf.namespace);
            if followed.namespaces.is_empty() {
                self.resources.remove(&shelf.resource);
            }
        }
        if self.resources.is_empty() {
            workspace.review_demand();
        }
    }

    /// Opens, rewrites or closes a shelf's book, as its rules and its kind now require.
    fn review(&mut self, shelf: Shelf, workspace: &Workspace, queue: &mut Queue<Shelf>) {
        let (view, kind) = (workspace.view(), workspace.client().stored_kind(&shelf.resource));
        let standing = |rule: &Arc<Rule<_>>| (rule.clone(), rule.problem(kind.as_deref()));
        let rules: Vec<_> = Rule::on(view, &shelf).map(standing).collect();
        if rules.is_empty() && B::leftovers(view, Some(&shelf)).next().is_none() {
            self.close(&shelf, workspace);
        } else if self.kept(&shelf).is_none_or(|kept| kept.rules != rules) {
            self.open(&shelf, rules, workspace);
        }
        queue.add(shelf);
    }

    fn record(&mut self, object: &Object, workspace: &Workspace, queue: &mut Queue<Shelf>) {
        let shelf = Shelf::of(object.key());
        let followed = self.resources.get_mut(&shelf.resource);
        let Some(kept) = followed.and_then(|it| it.namespaces.get_mut(&shelf.namespace)) else {
            return;
        };
        // Listings overtake changes, so only the view never takes the book back in time.
        let now = workspace.view().get(object.key()).filter(|it| it.created() == object.created());
        kept.book.record(object.created(), now);
        if kept.rules.is_empty() { self.review(shelf, workspace, queue) } else { queue.add(shelf) }
    }
}

impl<B: Book> Controller for Keeper<B> {
    type Key = Shelf;
    const NAME: &str = <B::Terms as Terms>::RESOURCE;
    const REST: Duration = Duration::from_millis(5);

    fn observe(&mut self, event: &Event, workspace: &Workspace, queue: &mut Queue<Shelf>) {
        let key = event.object().key();
        if key.resource == Rule::<B::Terms>::RESOURCE {
            let states = [event.before(), event.after()].into_iter().flatten();
            for rule in states.filter_map(|object| Rule::<B::Terms>::of(object)) {
                self.review(rule.shelf(), workspace, queue);
            }
        } else if event.is_about_kinds() {
            let shelves = self.resources.iter().flat_map(|(resource, followed)| {
                let shelf =
                    |it: &SmolStr| Shelf { resource: resource.clone(), namespace: it.clone() };
                followed.namespaces.keys().map(shelf)
            });
            let shelves: Vec<_> = shelves.collect();
            self.resources.retain(|resource, it| it.stored_as == stored_as(resource, workspace));
            shelves.into_iter().for_each(|shelf| self.review(shelf, workspace, queue));
        } else {
            self.record(event.object(), workspace, queue);
        }
    }

    async fn reconcile(&self, shelf: &Shelf, workspace: &Workspace) -> Result<Next, ApiError> {
        let Some(kept) = self.kept(shelf) else { return Ok(Next::Never) };
        if workspace.is_listing() {
            return Ok(Next::Now);
        }
        let rules = kept.rules.iter().map(|(rule, _)| rule.clone()).collect();
        let same_rules = Rule::still_on(shelf.clone(), rules);
        let outcome = kept.book.act(workspace, &same_rules).await;
        let failure = outcome.as_ref().err().filter(|error| !error.is(Reason::Conflict));
        let failure = failure.map(|it| NotReady { reason: B::FAILURE, message: it.to_string() });
        let reports = kept.rules.iter().filter_map(|(rule, problem)| {
            let object = workspace.view().get(&rule.key).filter(|it| Rule::of(it) == Some(rule))?;
            let problem = problem.as_ref().or(failure.as_ref());
            Some(workspace.edit_status(object, move |value| {
                kept.book.report(&rule.uid, value);
                set_ready(value, problem, workspace.now());
            }))
        });
        write_all(reports.collect()).await?;
        outcome
    }
}
