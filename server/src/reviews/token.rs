//! Making and checking tokens.

use std::sync::Arc;

use insula_apis::json::Json;
use insula_apis::time::{self, SignedDuration};
use insula_apis::{ApiError, Resource};
use insula_identity::{AUDIENCE, Authenticator, TokenIssuer};
use insula_storage::Object;
use serde_json::{Value, json};

use super::Question;
use crate::verbs::new_uid;

pub async fn review(
    question: &Question<'_>,
    authenticator: &Authenticator,
) -> Result<Value, ApiError> {
    let (spec, attempt) = (&question.object["spec"], question.attempt);
    let token = spec["token"].text();
    if token.is_empty() {
        return Err(ApiError::bad_request("token is required for TokenReview in authentication"));
    }
    let identity = authenticator.identify(token, &attempt.state, attempt.now).await;
    // Whoever asks would take another workspace's account for its namesake here.
    let identity = identity.filter(|it| it.user.home().is_none_or(|home| home == attempt.cluster));
    let Some(identity) = identity else {
        return Ok(json!({"user": {}, "error": "invalid bearer token"}));
    };
    let wanted =
        spec["audiences"].texts().chain((spec["audiences"].count() == 0).then_some(AUDIENCE));
    let audiences: Vec<_> = wanted.filter(|audience| identity.is_meant_for(audience)).collect();
    Ok(match audiences.is_empty() {
        true => {
            json!({"user": {}, "error": "the token's audiences are invalid for the target audiences"})
        }
        false => json!({"authenticated": true, "user": identity.user, "audiences": audiences}),
    })
}

pub fn request(question: &mut Question) -> Result<Value, ApiError> {
    let (call, attempt, request) = (question.call, question.attempt, &mut question.object);
    let name = request.at("metadata.name").text();
    if !name.is_empty() && name != call.name {
        return Err(ApiError::bad_request(
            "name in URL does not match name in TokenRequest object",
        ));
    }
    let account = attempt.view.get(&call.key()).ok_or_else(|| call.not_found())?;
    request.set("metadata.name", call.name);
    request.set("metadata.creationTimestamp", time::format(attempt.now));
    if request.at("spec.audiences").count() == 0 {
        request.set("spec.audiences", json!([AUDIENCE]));
    }
    request.slot("spec.boundObjectRef");
    let spec = &question.object["spec"];
    let bound = Some(&spec["boundObjectRef"]).filter(|it| !it.is_null());
    let bound = bound.map(|reference| find_bound(question, reference)).transpose()?;
    let expires = attempt.now + SignedDuration::from_secs(spec["expirationSeconds"].int());
    let token = attempt.api.tokens.requested(
        account,
        bound.map(|object| &**object),
        &spec["audiences"],
        (attempt.now, expires),
        &new_uid(),
    );
    let token = if attempt.options.dry_run { "" } else { &token };
    Ok(json!({"token": token, "expirationTimestamp": time::format(expires)}))
}

fn find_bound<'a>(question: &Question<'a>, reference: &Value) -> Result<&'a Arc<Object>, ApiError> {
    let [api_version, kind, name, uid] =
        ["apiVersion", "kind", "name", "uid"].map(|it| reference[it].text());
    let (call, view) = (question.call, &question.attempt.view);
    let key =
        TokenIssuer::bindable(kind, call.namespace, name).filter(|_| !api_version.contains('/'));
    let key = key.ok_or_else(|| {
        ApiError::bad_request(format_args!(
            "cannot bind token to object of type /{api_version}, Kind={kind}"
        ))
    })?;
    let object = view.get(&key).ok_or_else(|| ApiError::not_found(&key.resource, name))?;
    if key.resource == Resource::PODS && object.value()["spec"]["serviceAccountName"] != call.name {
        return Err(ApiError::bad_request(format_args!(
            "cannot bind token for serviceaccount {:?} to pod running with different serviceaccount name.",
            call.name
        )));
    }
    if !uid.is_empty() && uid != object.meta().uid {
        let why = format_args!(
            "the UID in the bound object reference ({uid}) does not match the UID in record. The \
             object might have been deleted and then recreated"
        );
        return Err(ApiError::conflict(&Resource::new("", kind), name, why));
    }
    Ok(object)
}
