//! What somebody may do.

use insula_access::{Action, Rights, Rule};
use insula_apis::json::Json;
use insula_apis::{ApiError, User};
use serde::Deserialize;
use serde_json::{Value, json};

use super::Question;

pub fn of_caller(question: &Question) -> Value {
    decide(&question.rights(), &question.object["spec"])
}

pub fn of_subject(question: &Question) -> Value {
    let (spec, cluster) = (&question.object["spec"], question.call.cluster);
    let mut user =
        User { name: spec["user"].text().into(), ..User::deserialize(spec).unwrap_or_default() };
    user.settle_in(cluster);
    decide(&Rights::of(&user, &question.attempt.state, cluster), spec)
}

fn decide(rights: &Rights, spec: &Value) -> Value {
    if !rights.may_enter() {
        return json!({"allowed": false, "reason": "access denied"});
    }
    let (url, resource) = (&spec["nonResourceAttributes"], &spec["resourceAttributes"]);
    let [verb, group, plural, subresource, namespace, name] =
        ["verb", "group", "resource", "subresource", "namespace", "name"]
            .map(|it| resource[it].text());
    let action = match url.is_null() {
        true => Action { verb, group, plural, subresource, namespace, name, path: None },
        false => Action::on_url(url["verb"].text(), url["path"].text()),
    };
    let grant = rights.grant(&action);
    let mut status = json!({"allowed": grant.is_some()});
    status.set("reason", grant.map(|grant| grant.to_string()).filter(|it| !it.is_empty()));
    status
}

pub fn rules(question: &Question) -> Result<Value, ApiError> {
    let namespace = question.object.at("spec.namespace").text();
    if namespace.is_empty() {
        return Err(ApiError::bad_request("no namespace on request"));
    }
    let rights = question.rights();
    let (on_urls, on_resources): (Vec<&Rule>, Vec<_>) =
        rights.rules(namespace).into_iter().partition(|rule| !rule.urls.is_empty());
    Ok(json!({"resourceRules": on_resources, "nonResourceRules": on_urls, "incomplete": false}))
}
