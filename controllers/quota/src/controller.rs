use std::collections::BTreeMap;
use std::time::Duration;

use insula_apis::condition::Condition;
use insula_apis::json::Json;
use insula_apis::{ApiError, ClusterId, Resource};
use insula_controllers::{Controller, Event, Informer, Next, Queue, Selection, Workspace};
use insula_storage::{Entries, Key};
use serde_json::{Value, json};
use smol_str::SmolStr;

use crate::WORKSPACE_QUOTAS;
use crate::limits::{self, Limit, Quota};
use crate::measure::Measure;

/// Keeps the `status` of one workspace's quotas current.
pub struct QuotaController {
    _quotas: [Informer; 2],
    following: Option<Box<Following>>,
}

/// What is open only while there is a quota that it can affect.
#[derive(Default)]
struct Following {
    usage: Option<Informer>,
    workspaces: Option<Informer>,
    children: BTreeMap<SmolStr, (ClusterId, Informer)>,
}

fn can_change_usage(event: &Event) -> bool {
    let Event::Modified { before, after } = event else { return true };
    Entries::of(before).charges != Entries::of(after).charges || event.is_about_kinds()
}

impl QuotaController {
    pub fn start(workspace: &Workspace) -> Self {
        let quotas = [Resource::RESOURCE_QUOTAS, WORKSPACE_QUOTAS];
        Self { _quotas: quotas.map(|it| workspace.inform(Selection::of(it))), following: None }
    }

    fn open_or_close_informers(&mut self, workspace: &Workspace) {
        let following = self.following.get_or_insert_default();
        let (usage, workspaces) = (&mut following.usage, &mut following.workspaces);
        for (informer, quotas, selection) in [
            (usage, Resource::RESOURCE_QUOTAS, Selection::all_kinds().only(can_change_usage)),
            (workspaces, WORKSPACE_QUOTAS, Selection::of(Resource::WORKSPACES)),
        ] {
            if workspace.view().count(&quotas, "") == 0 {
                *informer = None;
            } else if informer.is_none() {
                *informer = Some(workspace.inform(selection.changes_only()));
            }
        }
        if following.workspaces.is_none() {
            following.children.clear();
        }
        self.following.take_if(|it| it.usage.is_none() && it.workspaces.is_none());
    }

    /// Follows the child with this name for as long as it exists and has a quota.
    fn follow(&mut self, name: &SmolStr, workspace: &Workspace) {
        let Some(Following { children, .. }) = self.following.as_deref_mut() else { return };
        let view = workspace.view();
        let id = limits::over_child(view, name).next().and_then(|_| view.child(name));
        if id == children.get(name).map(|(id, _)| *id) {
            return;
        }
        match id.zip(view.get(&Key::new(&Resource::WORKSPACES, "", name))) {
            Some((id, child)) => children.insert(name.clone(), (id, workspace.follow_child(child))),
            None => children.remove(name),
        };
    }
}

impl Controller for QuotaController {
    type Key = Key;
    const NAME: &str = "quota";
    const REST: Duration = Duration::from_millis(20);

    fn observe(&mut self, event: &Event, workspace: &Workspace, queue: &mut Queue<Key>) {
        let (view, key) = (workspace.view(), event.object().key());
        if limits::is_quota(&key.resource) {
            queue.add(key.clone());
            self.open_or_close_informers(workspace);
        }
        if key.resource == WORKSPACE_QUOTAS {
            for quota in event.before().into_iter().chain(event.after()) {
                self.follow(&Quota::of(quota).target, workspace);
            }
        } else if key.resource == Resource::WORKSPACES {
            self.follow(&key.name, workspace);
            limits::over_child(view, &key.name).for_each(|it| queue.add(it.key().clone()));
        }
        if event.is_about_kinds() {
            view.list(&Resource::RESOURCE_QUOTAS, "", None)
                .for_each(|it| queue.add(it.key().clone()));
        } else {
            limits::over_namespace(view, &key.namespace).for_each(|it| queue.add(it.key().clone()));
        }
    }

    async fn reconcile(&self, key: &Key, workspace: &Workspace) -> Result<Next, ApiError> {
        let Some(object) = workspace.view().get(key) else { return Ok(Next::Never) };
        workspace.edit_status(object, |it| report(it, Quota::of(object), workspace)).await?;
        Ok(Next::Never)
    }
}

fn report(value: &mut Value, quota: &Quota, workspace: &Workspace) {
    let used = if quota.is_for_child {
        set_ready(value, quota, workspace);
        quota.show_used(workspace.usage_of_child(&quota.target), |_| true)
    } else {
        value["status"] = json!({});
        let usage = workspace.view().usage(&quota.target);
        quota.show_used(usage, |limit| is_tracked(limit, quota, workspace))
    };
    value.set("status.hard", value.at("spec.hard").clone());
    value.set("status.used", used);
}

/// Upstream reports no usage of a kind that cannot be in the quota's namespace.
fn is_tracked(limit: &Limit, quota: &Quota, workspace: &Workspace) -> bool {
    let Measure::Count(resource) = &limit.measure else { return true };
    let served = workspace.client().find_resource(resource);
    served.is_some_and(|it| it.namespaced || quota.target.is_empty())
}

fn set_ready(value: &mut Value, quota: &Quota, workspace: &Workspace) {
    insula_native::set_ready(value, None, workspace.now());
    if workspace.view().child(&quota.target).is_none() {
        let message = &format!("it will bind the workspace {} once that exists", quota.target);
        Condition { kind: "Ready", holds: true, reason: "AwaitingWorkspace", message }
            .set_on(value, workspace.now());
    }
}
