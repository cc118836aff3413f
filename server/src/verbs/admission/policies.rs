//! Finds policies' bindings and parameters.

use std::collections::BTreeMap;
use std::sync::Arc;

use insula_admission::{BINDINGS, Binding, Findings, Inputs, POLICIES, ParamRef, Policy, Request};
use insula_apis::ApiError;
use insula_apis::kind::group_version;
use insula_storage::{Cluster, Key, Object};
use serde_json::Value;
use tokio::time::Instant;

use super::objects::plain;
use super::{Admission, Objects, give_way_after};
use crate::catalog::Endpoint;
use crate::verbs::Attempt;

/// A policy that is in force.
pub struct Bound {
    policy: Arc<Policy>,
    bindings: Vec<Arc<Binding>>,
    /// The workspace that holds it, and its parameters.
    home: Arc<Cluster>,
}

impl Bound {
    /// Those whose rules fit the request, by name.
    pub fn all(view: &Arc<Cluster>, request: &Request) -> Vec<Self> {
        let mut all = BTreeMap::new();
        for binding in view.list(&BINDINGS, "", None) {
            let binding = binding.memo(|it| Arc::new(Binding::read(&it.value())));
            let policy = view.get(&Key::new(&POLICIES, "", &binding.policy));
            let policy = policy.map(|policy| policy.memo(|it| Arc::new(Policy::read(&it.value()))));
            if let Some(policy) = policy.filter(|policy| policy.criteria.concerns(request)) {
                let unbound =
                    || Self { policy: policy.clone(), bindings: Vec::new(), home: view.clone() };
                all.entry(&binding.policy).or_insert_with(unbound).bindings.push(binding.clone());
            }
        }
        all.into_values().collect()
    }
}

impl Admission<'_> {
    pub(super) async fn enforce_policies(
        &self,
        attempt: &mut Attempt<'_>,
        objects: &mut Objects,
    ) -> Result<(), ApiError> {
        let mut findings = Findings::default();
        for Bound { policy, bindings, home } in &self.policies {
            let version =
                policy.criteria.version_for(&self.request, self.subject(objects.as_sent()));
            let Some(version) = version else { continue };
            let source = match param_source(attempt, home, policy) {
                Ok(source) => source,
                Err(why) => {
                    policy.misconfigured(None, &why, &mut findings);
                    continue;
                }
            };
            for binding in bindings {
                let subject = self.subject(objects.as_sent());
                if binding.criteria.version_for(&self.request, subject).is_none() {
                    continue;
                }
                let run = Run { policy, binding, version, source: source.as_ref(), home };
                if let Err(why) = self.enforce(attempt, run, objects, &mut findings).await {
                    policy.misconfigured(Some(binding), &why, &mut findings);
                }
            }
        }
        findings.conclude(&self.request, &mut attempt.notes)
    }

    /// Evaluates the policy once for each of the binding's parameters.
    async fn enforce(
        &self,
        attempt: &mut Attempt<'_>,
        Run { policy, binding, version, source, home }: Run<'_>,
        objects: &mut Objects,
        findings: &mut Findings,
    ) -> Result<(), String> {
        let unconvertible = |why| format!("failed to convert object version: {why}");
        let all_params: Vec<_> = match source.zip(binding.params.as_ref()) {
            None => vec![None],
            Some((source, wanted)) => {
                let mut found = self.find_params(home, source, wanted)?;
                attempt
                    .api
                    .bring_into_version(source, found.iter_mut().collect())
                    .await
                    .map_err(unconvertible)?;
                found.into_iter().map(Some).collect()
            }
        };
        let objects =
            objects.in_version(self, attempt.api, version).await.map_err(unconvertible)?;
        let request = self.request.describe(version);
        let namespace = if self.request.is_namespaced() { &self.namespace } else { &Value::Null };
        for params in all_params {
            let began = Instant::now();
            let params = source.zip(params).map(|(source, params)| plain(source.value(&params)));
            let mut notes = std::mem::take(&mut attempt.notes);
            let inputs = Inputs {
                object: &objects[0],
                old_object: &objects[1],
                params: params.as_ref().unwrap_or(&Value::Null),
                request: &request,
                namespace,
                authorize: &|question| attempt.decide(question),
            };
            policy.apply(binding, inputs, findings, &mut notes);
            attempt.notes = notes;
            give_way_after(began).await;
        }
        Ok(())
    }

    fn find_params(
        &self,
        view: &Cluster,
        source: &Endpoint,
        wanted: &ParamRef,
    ) -> Result<Vec<Arc<Object>>, &'static str> {
        let namespace = match (source.kind.namespaced, &*wanted.namespace, &*self.request.namespace)
        {
            (true, "", "") => {
                return Err("cannot use namespaced paramRef in policy binding that matches \
                    cluster-scoped resources");
            }
            (true, "", namespace) | (true, namespace, _) | (false, namespace @ "", _) => namespace,
            (false, ..) => {
                return Err(
                    "paramRef.namespace must not be provided for a cluster-scoped `paramKind`",
                );
            }
        };
        let resource = &source.kind.stored_as;
        let found: Vec<_> = match &*wanted.name {
            "" => (view.list(resource, namespace, None))
                .filter(|it| wanted.selector.matches(|key| it.meta().label(key)))
                .cloned()
                .collect(),
            name => view.get(&Key::new(resource, namespace, name)).cloned().into_iter().collect(),
        };
        if found.is_empty() && wanted.is_required {
            return Err("no params found for policy binding with `Deny` parameterNotFoundAction");
        }
        Ok(found)
    }
}

/// A policy under one binding.
struct Run<'r> {
    policy: &'r Policy,
    binding: &'r Binding,
    version: usize,
    source: Option<&'r Endpoint>,
    home: &'r Cluster,
}

/// Where a policy's parameters are served, if it has any.
fn param_source(
    attempt: &Attempt,
    home: &Cluster,
    policy: &Policy,
) -> Result<Option<Endpoint>, String> {
    let Some((api_version, kind)) = &policy.param_kind else { return Ok(None) };
    attempt.api.catalog.by_kind(home, api_version, kind).map(Some).ok_or_else(|| {
        let (group, version) = group_version(api_version);
        format!("failed to find resource referenced by paramKind: '{group}/{version}, Kind={kind}'")
    })
}
