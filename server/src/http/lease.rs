//! Ends a watch when what allowed it no longer does.

use std::collections::BTreeSet;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::task::Context;

use futures_util::task::AtomicWaker;
use insula_access::POLICY_RESOURCES;
use insula_apis::{ClusterId, Resource};
use insula_storage::{Change, Key, Object, Route, Scope, Sink};
use insula_workspace_controller::phase::is_inactive;

use super::entrance::Pass;
use super::intent::Intent;
use crate::verbs::Api;
use crate::views::Passage;

pub struct Lease {
    api: Arc<Api>,
    pass: Pass,
    intent: Intent,
    supports: Vec<(ClusterId, Key)>,
    alarm: Arc<Alarm>,
    expiry: Option<Pin<Box<dyn Future<Output = ()> + Send>>>,
    own_routes: Vec<Route>,
    /// For the bindings in `system:admin`, which may be made after the watch began.
    shared_routes: Vec<Route>,
    /// No change of roles or bindings can take the right from this user.
    is_irrevocable: bool,
}

#[derive(Default)]
struct Alarm {
    has_rung: AtomicBool,
    is_final: AtomicBool,
    watch: AtomicWaker,
}

impl Alarm {
    fn ring(&self) {
        self.has_rung.store(true, Release);
        self.watch.wake();
    }
}

/// Rings for changes to one object, or to any in its route.
struct Trigger {
    alarm: Arc<Alarm>,
    key: Option<Key>,
}

impl Sink for Trigger {
    fn deliver(&self, changes: &[Arc<Change>]) {
        if self.key.as_ref().is_none_or(|key| changes.iter().any(|it| it.object().key() == key)) {
            self.end();
        }
    }

    fn end(&self) {
        self.alarm.ring();
    }
}

/// As in kcp, a watch of `/clusters/*` ends when any workspace becomes inactive.
struct Deactivations(Arc<Alarm>);

impl Sink for Deactivations {
    fn deliver(&self, changes: &[Arc<Change>]) {
        let is_so = |cluster: &Option<Arc<Object>>| cluster.as_deref().is_some_and(is_inactive);
        if changes.iter().any(|it| is_so(&it.after) && !is_so(&it.before)) {
            self.0.is_final.store(true, Release);
            self.0.ring();
        }
    }
}

/// Where the objects are that a view's permit rests on.
pub fn supports(passage: Option<&Passage>) -> Vec<(ClusterId, Key)> {
    let objects = passage.into_iter().flat_map(|passage| &passage.permit.rests_on);
    objects.map(|object| (object.cluster(), object.key().clone())).collect()
}

/// The export of a bound resource, which has a maximal permission policy or may come to have one.
fn export_behind(api: &Api, pass: &Pass, intent: &Intent) -> Option<(ClusterId, Key)> {
    let state = api.store.snapshot();
    let binding = insula_access::binding_behind(state.cluster(pass.cluster?)?, &intent.action())?;
    Some((binding.provider?, Key::new(&Resource::API_EXPORTS, "", &binding.export)))
}

impl Lease {
    pub fn new(
        api: &Arc<Api>,
        pass: &Pass,
        intent: &Intent,
        supports: Vec<(ClusterId, Key)>,
    ) -> Self {
        let identity = &pass.identity;
        let is_direct = pass.impersonated().is_none() && pass.view.is_none();
        let export = export_behind(api, pass, intent);
        let is_irrevocable =
            identity.is_permanent() && identity.user.is_operator() && is_direct && export.is_none();
        // It starts rung, for what has changed since the request was authorized.
        let alarm = Arc::new(Alarm { has_rung: AtomicBool::new(true), ..Alarm::default() });
        let clock = api.clock.clone();
        let expiry =
            identity.expires.map(|end| Box::pin(async move { clock.reach(end).await }) as _);
        let (api, pass, intent) = (api.clone(), pass.clone(), intent.clone());
        let mut lease = Self {
            api,
            pass,
            intent,
            supports,
            alarm,
            expiry,
            own_routes: Vec::new(),
            shared_routes: Vec::new(),
            is_irrevocable,
        };
        lease.own_routes.extend(lease.inactivity_route());
        if is_irrevocable {
            return lease;
        }
        let anchors = identity.anchors.iter().filter_map(|anchor| {
            lease.route(identity.user.home()?, &anchor.key.resource, Some(anchor.key.clone()))
        });
        let supports = (lease.supports.iter().chain(&export))
            .filter_map(|(cluster, key)| lease.route(*cluster, &key.resource, Some(key.clone())));
        let clusters = lease.supports.iter().chain(&export).map(|(cluster, _)| *cluster);
        let clusters: BTreeSet<_> = clusters.chain([lease.pass.authority]).collect();
        let policies = clusters.into_iter().flat_map(|cluster| lease.policy_routes(cluster));
        let routes: Vec<_> = anchors.chain(supports).chain(policies).collect();
        lease.own_routes.extend(routes);
        lease
    }

    fn inactivity_route(&self) -> Option<Route> {
        let resource = Resource::LOGICAL_CLUSTERS;
        match self.pass.cluster {
            // Others hear of it along with changes to the policy.
            Some(cluster) => self.is_irrevocable.then(|| self.route(cluster, &resource, None))?,
            None if self.pass.view.is_some() => None,
            None => {
                let scope = Scope { cluster: None, resource: Some(resource) };
                let sink = Arc::new(Deactivations(self.alarm.clone()));
                self.api.dispatcher.watch(scope, sink).ok().map(|(_, route)| route)
            }
        }
    }

    fn route(&self, cluster: ClusterId, resource: &Resource, key: Option<Key>) -> Option<Route> {
        let scope = Scope { cluster: Some(cluster), resource: Some(resource.clone()) };
        let trigger = Arc::new(Trigger { alarm: self.alarm.clone(), key });
        self.api.dispatcher.watch(scope, trigger).ok().map(|(_, route)| route)
    }

    /// None if the cluster does not exist.
    fn policy_routes(&self, cluster: ClusterId) -> Vec<Route> {
        POLICY_RESOURCES.iter().filter_map(|resource| self.route(cluster, resource, None)).collect()
    }

    /// If it holds, `context` is woken when that may have changed.
    pub fn holds(&mut self, context: &mut Context) -> bool {
        self.alarm.watch.register(context.waker());
        if self.expiry.as_mut().is_some_and(|expiry| expiry.as_mut().poll(context).is_ready()) {
            return false;
        }
        if !self.alarm.has_rung.swap(false, AcqRel) {
            return true;
        }
        if self.alarm.is_final.load(Acquire) {
            return false;
        }
        if self.shared_routes.is_empty() && !self.is_irrevocable {
            self.shared_routes = self.policy_routes(ClusterId::SYSTEM_ADMIN);
        }
        let (state, now) = (self.api.store.snapshot(), self.api.clock.now());
        let action = self.intent.action();
        // It would not hear of changes to other supports than those that it began with.
        (self.is_irrevocable || self.pass.still_admits(&action, &state, now))
            && (self.pass.authorize(&action, &self.api.catalog, &state, |_| {}))
                .is_ok_and(|passage| supports(passage.as_deref()) == self.supports)
    }
}
