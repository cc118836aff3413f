//! Runs a workspace's webhooks and policies on a write.
//!
//! They are read from the attempt's snapshot, so they bind from the request after their own.
//! Mutating webhooks run before every built-in check, which therefore treats what they made as if
//! the client had sent it.

mod authorizer;
mod mutate;
mod objects;
mod plugins;
mod policies;
mod validate;
mod webhook;

use std::sync::Arc;
use std::time::Duration;

use insula_admission::{
    BINDINGS, MUTATING_WEBHOOKS, Operation, POLICIES, Request, Subject, VALIDATING_WEBHOOKS,
};
use insula_apis::{ApiError, Kind, Reason, Resource};
use insula_storage::{Cluster, Key};
use serde_json::Value;
use tokio::time::{Instant, timeout_at};

use self::objects::Objects;
use self::policies::Bound;
use self::webhook::{Hook, hooks_of};
use super::{Attempt, Call};
use crate::catalog::Endpoint;

/// What upstream gives a write, however many webhooks it meets.
const PATIENCE: Duration = Duration::from_secs(34);

/// The webhooks and policies whose rules fit one request.
pub struct Admission<'a> {
    call: &'a Call<'a>,
    request: Request<'a>,
    /// One for each of the request's versions.
    endpoints: Vec<Endpoint>,
    namespace: Value,
    /// With their positions among all of the workspace's.
    mutating: Vec<(usize, Arc<Hook>)>,
    validating: Vec<(usize, Arc<Hook>)>,
    policies: Vec<Bound>,
    deadline: Instant,
}

fn is_configured(view: &Cluster) -> bool {
    [MUTATING_WEBHOOKS, VALIDATING_WEBHOOKS, BINDINGS].iter().any(|it| view.count(it, "") > 0)
}

/// What only the operator may write must not be changed, or held up, by the tenant that it binds.
fn is_the_operators(call: &Call) -> bool {
    let resource = &call.endpoint.kind.resource;
    *resource == Resource::LOGICAL_CLUSTERS
        || *resource == Resource::WORKSPACES && call.subresource == "status"
}

impl<'a> Attempt<'a> {
    /// `body` makes the kind of a subresource that has one of its own.
    pub fn admission<'c>(
        &self,
        call: &'c Call<'c>,
        operation: Operation,
        body: Option<&(dyn Fn() -> Kind + Sync)>,
    ) -> Option<Box<Admission<'c>>>
    where
        'a: 'c,
    {
        let (stated, kind) = (self.options.stated?, &call.endpoint.kind);
        // The provider of a bound kind comes second, and so has the last word. An import meets no
        // judge that it brings along.
        let is_import = self.original.is_some();
        let provider = call.endpoint.provider(&self.state).filter(|id| {
            *id != self.cluster && (!is_import || self.api.store.snapshot().cluster(*id).is_some())
        });
        let judges =
            [(!is_import).then_some(&self.view), provider.and_then(|id| self.state.cluster(id))];
        let judges = || judges.into_iter().flatten();
        let meets_tenant = judges().any(|view| is_configured(view)) && !is_the_operators(call);
        let meets_host = self.api.plugins.admits(kind, call.subresource);
        if !meets_tenant && !meets_host {
            return None;
        }
        let mut endpoints = self.api.catalog.equivalents(&call.endpoint);
        endpoints.retain(|other| match call.subresource {
            "status" => other.kind.has_status,
            "scale" => other.kind.scale.is_some(),
            _ => true,
        });
        let namespace =
            if kind.resource == Resource::NAMESPACES { call.name } else { call.namespace };
        let request = Request {
            operation,
            versions: endpoints.iter().map(|endpoint| endpoint.kind.clone()).collect(),
            subresource: call.subresource.into(),
            body: body.map(|kind| Arc::new(kind())),
            namespace: namespace.into(),
            name: call.name.into(),
            user: self.options.user,
            dry_run: self.options.dry_run,
            options: stated(),
        };
        // Nothing may stand in the way of its own repair.
        let meets_webhooks = meets_tenant && kind.group != insula_admission::GROUP;
        let is_review = kind.conduct.create_only && !kind.group.is_empty();
        let meets_policies =
            meets_tenant && !is_review && ![POLICIES, BINDINGS].contains(&kind.resource);
        let [mutating, validating] = [MUTATING_WEBHOOKS, VALIDATING_WEBHOOKS].map(|resource| {
            let configurations = judges().flat_map(|view| view.list(&resource, "", None));
            let all = configurations.flat_map(|it| hooks_of(self.api, it));
            let fits = |hook: &Hook| meets_webhooks && hook.webhook.criteria.concerns(&request);
            let fitting = all.enumerate().filter(|(_, hook)| fits(hook));
            fitting.map(|(index, hook)| (index, hook.clone())).collect::<Vec<_>>()
        });
        let policies = judges().filter(|_| meets_policies).flat_map(|it| Bound::all(it, &request));
        let policies: Vec<_> = policies.collect();
        if !meets_host && mutating.is_empty() && validating.is_empty() && policies.is_empty() {
            return None;
        }
        let namespace = self.view.get(&Key::namespace(namespace));
        let namespace = namespace.map_or(Value::Null, |it| objects::plain(it.value()));
        let deadline = Instant::now() + PATIENCE;
        Some(Box::new(Admission {
            call,
            request,
            endpoints,
            namespace,
            mutating,
            validating,
            policies,
            deadline,
        }))
    }
}

impl Admission<'_> {
    /// Runs both phases, for a request that has no built-in checks between them.
    pub async fn run(
        &mut self,
        attempt: &mut Attempt<'_>,
        object: &mut Value,
        old: &Value,
    ) -> Result<(), ApiError> {
        self.mutate(attempt, object, old).await?;
        self.validate(attempt, object, old).await
    }

    /// Upstream names no object when it deletes a collection.
    pub fn forget_name(&mut self) {
        self.request.name.clear();
    }

    /// A create learns its name from the object, once that has one.
    fn learn_name(&mut self, object: &Value) {
        if self.request.name.is_empty() {
            self.request.name = object["metadata"]["name"].as_str().unwrap_or_default().into();
            if *self.request.resource() == Resource::NAMESPACES {
                self.request.namespace = self.request.name.clone();
            }
        }
    }

    async fn in_time<T>(
        &self,
        work: impl Future<Output = Result<T, ApiError>>,
    ) -> Result<T, ApiError> {
        timeout_at(self.deadline, work).await.unwrap_or_else(|_| {
            let message = "Timeout: request did not complete within requested timeout";
            Err(ApiError::new(Reason::Timeout, message))
        })
    }

    fn subject<'s>(&'s self, [object, old]: &'s [Value; 2]) -> Subject<'s> {
        Subject { object, old, namespace: &self.namespace }
    }
}

/// Lets other requests run between expressions that take a while.
async fn give_way_after(began: Instant) {
    match began.elapsed() > Duration::from_micros(100) {
        true => tokio::task::yield_now().await,
        false => tokio::task::consume_budget().await,
    }
}
