//! Shows in an aggregating ClusterRole the rules that authorization finds for it.

use std::collections::BTreeSet;
use std::time::Duration;

use insula_access::{CLUSTER_ROLES, aggregated_rules};
use insula_apis::ApiError;
use insula_apis::json::Json;
use insula_controllers::{Controller, Demand, Event, Informer, Next, Queue, Selection, Workspace};
use insula_storage::Key;
use serde_json::json;

pub struct Aggregation {
    aggregating: BTreeSet<Key>,
    _roles: Informer,
}

impl Aggregation {
    pub fn demand() -> Demand {
        Demand::of([CLUSTER_ROLES])
    }

    pub fn start(workspace: &Workspace) -> Self {
        Self {
            aggregating: BTreeSet::new(),
            _roles: workspace.inform(Selection::of(CLUSTER_ROLES)),
        }
    }
}

impl Controller for Aggregation {
    type Key = Key;
    const NAME: &str = "clusterrole-aggregation";
    const REST: Duration = Duration::from_millis(50);

    fn observe(&mut self, event: &Event, _: &Workspace, queue: &mut Queue<Key>) {
        let key = event.object().key();
        if event.after().is_some_and(|role| insula_access::aggregates(role)) {
            self.aggregating.insert(key.clone());
        } else {
            self.aggregating.remove(key);
        }
        self.aggregating.iter().for_each(|key| queue.add(key.clone()));
    }

    async fn reconcile(&self, key: &Key, workspace: &Workspace) -> Result<Next, ApiError> {
        let view = workspace.view();
        let Some(role) = view.get(key).filter(|it| insula_access::aggregates(it)) else {
            return Ok(Next::Never);
        };
        let (rules, mut value) = (json!(aggregated_rules(view, role)), role.value());
        if value["rules"].items() != rules.items() {
            value["rules"] = rules;
            workspace.client().update(role, "", value, Vec::new()).await?;
        }
        Ok(Next::Never)
    }
}
