use std::cell::LazyCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use insula_apis::ApiError;
use insula_apis::deletion::Propagation;
use insula_controllers::{Next, Workspace, write_all};
use insula_runs::{Book, Rule};
use insula_storage::{Check, Object, Revision};

use crate::Limits;
use crate::ledger::Ledger;

const PRUNES_AT_ONCE: usize = 1024;

/// Deletes what any of a shelf's policies finds due.
pub struct Pruner(Vec<Ledger>);

impl Book for Pruner {
    type Terms = Limits;
    const FAILURE: &str = "PruneFailed";

    fn new(policies: Vec<Arc<Rule<Limits>>>) -> Self {
        Self(policies.into_iter().map(Ledger::new).collect())
    }

    fn record(&mut self, created: Revision, object: Option<&Arc<Object>>) {
        self.0.iter_mut().for_each(|ledger| ledger.forget(created));
        // One that is on its way out needs no pruning, and is not among those kept.
        if let Some(object) = object.filter(|object| !object.meta().is_terminating()) {
            let value = LazyCell::new(|| object.value());
            self.0.iter_mut().for_each(|ledger| ledger.consider(object, &value));
        }
    }

    /// Each prune is an event, which brings the next turn.
    async fn act(&self, workspace: &Workspace, same_rules: &Check) -> Result<Next, ApiError> {
        let (now, view) = (workspace.now(), workspace.view());
        let mut due = BTreeMap::new();
        for ledger in &self.0 {
            let is_current =
                |it: &&Arc<Object>| view.get(it.key()).is_some_and(|now| Arc::ptr_eq(now, it));
            let objects = ledger.due(now).filter(is_current).take(PRUNES_AT_ONCE);
            due.extend(objects.map(|object| (object.created(), object)));
        }
        let mut prunes = Vec::new();
        for object in due.into_values().take(PRUNES_AT_ONCE) {
            let (deletion, checks) = (Propagation::Background.into(), vec![same_rules.clone()]);
            prunes.push(workspace.client().delete(object, deletion, checks));
        }
        write_all(prunes).await?;
        Ok(self.0.iter().filter_map(|it| it.next_expiry(now)).min().map_or(Next::Never, Next::At))
    }
}
