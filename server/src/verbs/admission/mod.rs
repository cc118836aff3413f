//! Runs a workspace's webhooks and policies on a write.
//!
//! They are read from the attempt's snapshot, so they bind from the request after their own.
//! Mutating webhooks run before every built-in check, which therefore treats what they made as if
//! the client had sent it.

mod mutate;
mod objects;
mod plugins;
mod policies;
mod validate;

use std::sync::Arc;
use std::time::Duration;

use insula_access::{Action, Rights};
use insula_admission::{
    BINDINGS, Decision, Inputs, MUTATING_WEBHOOKS, Notes, Operation, POLICIES, Question, Request,
    Subject, VALIDATING_WEBHOOKS, Verdict, Webhook,
};
use insula_apis::user::SERVICE_ACCOUNT_PREFIX;
use insula_apis::{ApiError, Kind, Reason, Resource, User};
use insula_storage::{Cluster, Key, Object};
use insula_webhook::Caller;
use serde_json::Value;
use smol_str::SmolStr;
use tokio::time::{Instant, timeout_at};

use self::objects::Objects;
use self::policies::Bound;
use super::attempt::stamp;
use super::create::new_uid;
use super::{Api, Attempt, Call};
use crate::catalog::Endpoint;

/// What upstream gives a write, however many webhooks it meets.
const PATIENCE: Duration = Duration::from_secs(34);
/// Two objects as large as a request can be. Only patch upon patch makes a review longer.
const MOST_REVIEW_BYTES: usize = 8 << 20;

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

struct Hook {
    configuration: SmolStr,
    webhook: Webhook,
    caller: Caller,
}

fn hooks_of<'o>(api: &Api, configuration: &'o Object) -> &'o [Arc<Hook>] {
    configuration.memo::<Vec<_>>(|configuration| {
        let hook = |webhook: Webhook| Hook {
            configuration: configuration.key().name.clone(),
            caller: api.caller(configuration.cluster(), &webhook.client),
            webhook,
        };
        Webhook::all_of(&configuration.value()).into_iter().map(hook).map(Arc::new).collect()
    })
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

    /// Answers an expression's `authorizer`.
    fn decide(&self, question: &Question) -> Decision {
        let account = question.service_account.as_ref().map(|(namespace, name)| {
            let name = format!("{SERVICE_ACCOUNT_PREFIX}{namespace}:{name}");
            let mut account = User::authenticated(&name, User::service_account_groups(namespace));
            account.settle_in(self.cluster);
            account
        });
        let rights = match &account {
            Some(account) => Rights::of(account, &self.state, self.cluster),
            None => self.rights(),
        };
        let Question { verb, path, group, resource, subresource, namespace, name, .. } = question;
        let path = Some(path.as_str()).filter(|path| !path.is_empty());
        let grant = rights.grant(&Action {
            verb,
            group,
            plural: resource,
            subresource,
            namespace,
            name,
            path,
        });
        Decision {
            allowed: grant.is_some(),
            reason: grant.map(|it| it.to_string()).unwrap_or_default(),
        }
    }
}

/// A call to a webhook that wants the request.
struct Invocation<'h> {
    hook: &'h Hook,
    version: usize,
    /// An `AdmissionRequest` without its objects.
    request: Value,
    /// The new and the old one, in that version.
    objects: Arc<[Value; 2]>,
}

/// What a call came back with.
struct Answer {
    uid: String,
    reply: Result<Value, String>,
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

    async fn invocation<'h>(
        &self,
        attempt: &Attempt<'_>,
        hook: &'h Hook,
        objects: &mut Objects,
    ) -> Result<Option<Invocation<'h>>, ApiError> {
        let subject = self.subject(objects.as_sent());
        let Some(version) = hook.webhook.criteria.version_for(&self.request, subject) else {
            return Ok(None);
        };
        let objects = objects.in_version(self, attempt.api, version).await?;
        let request = self.request.describe(version);
        let began = Instant::now();
        let is_wanted = hook.webhook.wants(Inputs {
            object: &objects[0],
            old_object: &objects[1],
            params: &Value::Null,
            request: &request,
            namespace: &Value::Null,
            authorize: &|question| attempt.decide(question),
        });
        give_way_after(began).await;
        let refusal = |why| ApiError::forbidden(self.request.resource(), &self.request.name, why);
        Ok(is_wanted.map_err(refusal)?.then_some(Invocation { hook, version, request, objects }))
    }

    /// A webhook may serve many workspaces, so its objects say which one they are from.
    fn stamped(&self, object: &Value) -> Value {
        let mut object = object.clone();
        if !object.is_null() {
            stamp(&mut object, self.call.cluster);
        }
        object
    }

    async fn ask(&self, invocation: &Invocation<'_>) -> Answer {
        let Invocation { hook, request, objects, .. } = invocation;
        let uid = new_uid();
        let review = hook.webhook.review(
            &uid,
            request,
            &self.stamped(&objects[0]),
            &self.stamped(&objects[1]),
        );
        let reply = match review.len() {
            ..=MOST_REVIEW_BYTES => hook.caller.call(review, hook.webhook.timeout).await,
            _ => Err(format!("the review would be longer than {MOST_REVIEW_BYTES} bytes")),
        };
        Answer { uid, reply }
    }
}

impl Answer {
    /// The patch of a webhook that allows the request. `place` is its name in audit annotations.
    fn patch(
        self,
        webhook: &Webhook,
        place: &str,
        notes: &mut Notes,
    ) -> Result<Vec<Value>, ApiError> {
        let reply = self.reply.map_err(|why| format!("failed to call webhook: {why}"));
        match reply.and_then(|reply| webhook.verdict(&self.uid, reply, notes)) {
            Ok(Verdict::Allow(patch)) => Ok(patch),
            Ok(Verdict::Deny(refusal)) => Err(refusal),
            Err(_) if webhook.fails_open => {
                notes.annotate(format!("failed-open.{place}"), &webhook.name);
                Ok(Vec::new())
            }
            Err(why) => Err(webhook.failure(&why)),
        }
    }
}

/// Lets other requests run between expressions that take a while.
async fn give_way_after(began: Instant) {
    match began.elapsed() > Duration::from_micros(100) {
        true => tokio::task::yield_now().await,
        false => tokio::task::consume_budget().await,
    }
}
