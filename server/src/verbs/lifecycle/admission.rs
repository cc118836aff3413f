//! The configurations of admission.

use insula_access::Action;
use insula_admission::{ClientConfig, POLICIES, type_check};
use insula_apis::json::Json;
use insula_apis::kind::group_version;
use insula_apis::{FieldErrors, Kind};
use insula_kinds::Lookup;
use insula_webhook::Home;
use serde_json::Value;

use super::{Attempt, Lifecycle, Outcome, path_of};
use crate::catalog::Endpoint;

pub struct Webhooks;

impl Lifecycle for Webhooks {
    fn conclude(
        &self,
        attempt: &mut Attempt,
        _: &Kind,
        new: &mut Value,
        _: Option<&Value>,
    ) -> Outcome {
        for (index, hook) in new["webhooks"].items().iter().enumerate() {
            warn_of_service(attempt, &format!("webhooks[{index}]"), hook);
        }
        Ok(())
    }
}

/// Warns if the webhook at `field` is a Service that cannot be called.
pub fn warn_of_service(attempt: &mut Attempt, field: &str, webhook: &Value) {
    let home = Home { cluster: attempt.cluster, path: path_of(&attempt.view).unwrap_or_default() };
    let config = ClientConfig::read(&webhook["clientConfig"]);
    if let Some(why) = attempt.api.webhooks.obstacle(home, &config) {
        attempt.notes.warn(&format!("{field}.clientConfig.service: calls will fail: {why}"));
    }
}

/// A policy's messages can quote its parameters, so its author must be able to read them.
pub struct Policy;

impl Lifecycle for Policy {
    fn conclude(
        &self,
        attempt: &mut Attempt,
        kind: &Kind,
        policy: &mut Value,
        old: Option<&Value>,
    ) -> Outcome {
        let params = policy.at("spec.paramKind");
        if is_newly_set(policy, old, "spec.paramKind")
            && !may_read(attempt, params, "get", "*", "*")
        {
            let why = format_args!(
                "must have \"get\" permission on all objects of the referenced paramKind (kind={}, \
                 apiVersion={})",
                params["kind"].text(),
                params["apiVersion"].text()
            );
            return refuse(attempt, kind, policy, "spec.paramKind", why);
        }
        // Upstream has a controller do this a moment later.
        if old.is_none_or(|old| old["spec"] != policy["spec"]) {
            let (catalog, view) = (&attempt.api.catalog, &attempt.view);
            let params = served(attempt, params).map(|endpoint| endpoint.kind);
            let findings =
                type_check(&policy["spec"], params.as_deref(), |group, version, plural| {
                    catalog.by_url(view, group, version, plural).map(|endpoint| endpoint.kind)
                });
            policy.set("status.typeChecking", findings);
            policy.set("status.observedGeneration", policy.at("metadata.generation").clone());
        }
        Ok(())
    }
}

pub struct Binding;

impl Lifecycle for Binding {
    fn conclude(
        &self,
        attempt: &mut Attempt,
        kind: &Kind,
        binding: &mut Value,
        old: Option<&Value>,
    ) -> Outcome {
        let params = binding.at("spec.paramRef");
        let is_new = ["spec.paramRef", "spec.policyName"].map(|it| is_newly_set(binding, old, it));
        if params.is_null() || !is_new.contains(&true) {
            return Ok(());
        }
        let policy =
            attempt.get(&POLICIES, "", binding.at("spec.policyName").text()).unwrap_or_default();
        let (namespace, name) = (params["namespace"].text(), params["name"].text());
        let verb = if name.is_empty() { "list" } else { "get" };
        if may_read(attempt, policy.at("spec.paramKind"), verb, namespace, name) {
            return Ok(());
        }
        let what = match served(attempt, policy.at("spec.paramKind")) {
            Some(_) => "on the object referenced by paramRef",
            None => "for all resources, which it takes while the policy's paramKind is unknown",
        };
        let why = format_args!("does not have {verb:?} permission {what}");
        refuse(attempt, kind, binding, "spec.paramRef", why)
    }
}

fn is_newly_set(object: &Value, old: Option<&Value>, path: &str) -> bool {
    !object.at(path).is_null() && old.is_none_or(|old| old.at(path) != object.at(path))
}

fn served(attempt: &Attempt, param_kind: &Value) -> Option<Endpoint> {
    let (api_version, kind) = (param_kind["apiVersion"].text(), param_kind["kind"].text());
    attempt.api.catalog.by_kind(&attempt.view, api_version, kind)
}

/// What is not known yet could turn out to be anything.
fn may_read(
    attempt: &Attempt,
    param_kind: &Value,
    verb: &str,
    namespace: &str,
    name: &str,
) -> bool {
    let group = param_kind["apiVersion"].as_str().map_or("*", |it| group_version(it).0);
    let endpoint = served(attempt, param_kind);
    let plural = endpoint.as_ref().map_or("*", |endpoint| endpoint.kind.plural());
    let action = Action { verb, group, plural, subresource: "", namespace, name, path: None };
    attempt.rights().allows(&action)
}

fn refuse(
    attempt: &Attempt,
    kind: &Kind,
    object: &Value,
    field: &str,
    why: impl std::fmt::Display,
) -> Outcome {
    let mut errors = FieldErrors::default();
    errors.forbidden(field, format_args!("user {:?} {why}", attempt.options.user.name));
    Err(kind.invalid(object.at("metadata.name").text(), &errors))
}
