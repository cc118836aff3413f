use std::time::Duration;

use insula_apis::json::Json;
use insula_apis::{ApiError, Resource};
use insula_controllers::{Controller, Event, Informer, Next, Queue, Selection, Workspace};
use insula_storage::Key;
use serde_json::{Map, json};

use crate::charges;
use crate::limits::{Limit, Measure, Quota};

/// Keeps the `status` of one workspace's quotas current.
pub struct QuotaController {
    _quotas: Informer,
    /// Open only while the workspace has a quota.
    usage: Option<Box<Informer>>,
}

fn can_change_usage(event: &Event) -> bool {
    let resource = &event.object().key().resource;
    !matches!(event, Event::Modified { .. })
        || charges::is_metered(resource)
        || *resource == Resource::CRDS
}

impl QuotaController {
    pub fn start(workspace: &Workspace) -> Self {
        Self { _quotas: workspace.inform(Selection::of(Resource::RESOURCE_QUOTAS)), usage: None }
    }
}

impl Controller for QuotaController {
    type Key = Key;
    const NAME: &str = "quota";
    const REST: Duration = Duration::from_millis(20);

    fn observe(&mut self, event: &Event, workspace: &Workspace, queue: &mut Queue<Key>) {
        let (view, key) = (workspace.view(), event.object().key());
        if key.resource == Resource::RESOURCE_QUOTAS {
            queue.add(key.clone());
            if view.count(&Resource::RESOURCE_QUOTAS, "") == 0 {
                self.usage = None;
            } else if self.usage.is_none() {
                let usage = Selection::all_kinds().changes_only().only(can_change_usage);
                self.usage = Some(Box::new(workspace.inform(usage)));
            }
        }
        if key.resource == Resource::CRDS {
            view.list(&Resource::RESOURCE_QUOTAS, "", None)
                .for_each(|it| queue.add(it.key().clone()));
        } else {
            Quota::binding(view, &key.namespace).for_each(|it| queue.add(it.key().clone()));
        }
    }

    async fn reconcile(&self, key: &Key, workspace: &Workspace) -> Result<Next, ApiError> {
        let (view, client) = (workspace.view(), workspace.client());
        let Some(object) = view.get(key) else { return Ok(Next::Never) };
        let quota = Quota::of(object);
        let is_tracked = |limit: &&Limit| match &limit.measure {
            Measure::Count(resource) => client
                .find_resource(resource)
                .is_some_and(|it| it.namespaced || quota.namespace.is_empty()),
            Measure::Meters(_) => true,
        };
        let used = quota.limits.iter().filter(is_tracked);
        let used: Map<_, _> = used
            .map(|limit| {
                (limit.key.clone(), limit.show(quota.used(limit, view)).to_string().into())
            })
            .collect();

        let mut value = object.value();
        let mut status = json!({});
        status.set("hard", value.at("spec.hard").clone());
        status.set("used", (!used.is_empty()).then_some(used));
        if value["status"] == status {
            return Ok(Next::Never);
        }
        value["status"] = status;
        client.update(object, "status", value, Vec::new()).await.map(|()| Next::Never)
    }
}
