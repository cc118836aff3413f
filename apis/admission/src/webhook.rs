//! An admission webhook: what it is sent, and what it may answer.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use insula_apis::json::Json;
use insula_apis::{ApiError, codec};
use insula_cel::policy::{Compiler, Inputs};
use serde::Serialize;
use serde_json::Value;

use crate::client::Envelope;
use crate::conditions::Conditions;
use crate::{ClientConfig, Criteria, Notes};

pub struct Webhook {
    pub name: String,
    pub client: ClientConfig,
    pub criteria: Criteria,
    pub timeout: Duration,
    /// Whether a request goes on when the webhook cannot be asked.
    pub fails_open: bool,
    /// Whether it is asked again if a later webhook changes the object.
    pub reinvokes: bool,
    may_patch: bool,
    conditions: Conditions,
    envelope: Envelope,
}

#[derive(Debug, PartialEq)]
pub enum Verdict {
    /// With the operations of a JSON patch, usually none.
    Allow(Vec<Value>),
    Deny(ApiError),
}

impl Webhook {
    /// Reads a valid configuration of either kind.
    pub fn all_of(configuration: &Value) -> Vec<Self> {
        let mut compiler = Compiler::new(false);
        let read = |hook: &Value| Self {
            name: hook["name"].text().into(),
            client: ClientConfig::read(&hook["clientConfig"]),
            criteria: Criteria::read(hook, &hook["rules"]),
            timeout: Duration::from_secs(hook["timeoutSeconds"].int().unsigned_abs()),
            fails_open: hook["failurePolicy"] == "Ignore",
            reinvokes: hook["reinvocationPolicy"] == "IfNeeded",
            may_patch: configuration["kind"] == "MutatingWebhookConfiguration",
            conditions: Conditions::read(hook, &mut compiler),
            envelope: Envelope::new(
                "admission.k8s.io",
                "AdmissionReview",
                &hook["admissionReviewVersions"],
            ),
        };
        configuration["webhooks"].items().iter().map(read).collect()
    }

    /// Tests the match conditions. An error refuses the request.
    pub fn wants(&self, inputs: Inputs) -> Result<bool, String> {
        if self.conditions.is_empty() {
            return Ok(true);
        }
        self.conditions
            .hold(inputs)
            .or_else(|why| if self.fails_open { Ok(false) } else { Err(why) })
    }

    /// The body of a call. `request` is from [`Request::describe`](crate::Request::describe).
    pub fn review(&self, uid: &str, request: &Value, object: &Value, old: &Value) -> Vec<u8> {
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct Whole<'a> {
            uid: &'a str,
            #[serde(flatten)]
            request: &'a Value,
            object: &'a Value,
            old_object: &'a Value,
        }
        self.envelope.seal(Whole { uid, request, object, old_object: old })
    }

    /// Reads a reply. An error counts as a failed call.
    pub fn verdict(&self, uid: &str, reply: Value, notes: &mut Notes) -> Result<Verdict, String> {
        let invalid = |why| format!("received invalid webhook response: {why}");
        let response =
            self.envelope.open(reply, uid, "webhook response was absent").map_err(invalid)?;
        let patch = self.patch_of(&response).map_err(|why| invalid(why.into()))?;
        for (key, value) in response["auditAnnotations"].entries() {
            notes.annotate(format!("{}/{key}", self.name), value.text());
        }
        response["warnings"].texts().for_each(|warning| notes.warn(warning));
        if !response["allowed"].flag() {
            return Ok(Verdict::Deny(self.denial(&response["status"])));
        }
        if patch.is_empty() {
            return Ok(Verdict::Allow(Vec::new()));
        }
        if self.envelope.is_strict() && response["patchType"] != "JSONPatch" {
            return Err(format!("unsupported patch type {}", response["patchType"]));
        }
        match codec::json::parse(&patch).map(|parsed| parsed.value) {
            Ok(Value::Null) => Ok(Verdict::Allow(Vec::new())),
            Ok(Value::Array(steps)) if steps.iter().all(Value::is_object) => {
                Ok(Verdict::Allow(steps))
            }
            // A parser's complaint could quote a Secret.
            _ => Err("received undecodable patch in webhook response: it is not a JSON list of \
                operations"
                .into()),
        }
    }

    fn patch_of(&self, response: &Value) -> Result<Vec<u8>, &'static str> {
        let (patch, has_type) = (&response["patch"], !response["patchType"].is_null());
        if !response["allowed"].is_boolean() && !response["allowed"].is_null() {
            return Err("response.allowed is not a boolean");
        }
        let decoded = BASE64_STANDARD.decode(patch.text().replace(['\r', '\n'], "")).ok();
        let patch = decoded.filter(|_| patch.is_string() || patch.is_null());
        let patch = patch.ok_or("response.patch is not base64")?;
        match (self.may_patch, !patch.is_empty(), has_type) {
            (false, ..) if !self.envelope.is_strict() => Ok(Vec::new()),
            _ if !self.envelope.is_strict() => Ok(patch),
            (true, true, false) => {
                Err("webhook returned response.patch but not response.patchType")
            }
            (true, false, true) => {
                Err("webhook returned response.patchType but not response.patch")
            }
            (false, true, _) => Err("validating webhook may not return response.patch"),
            (false, _, true) => Err("validating webhook may not return response.patchType"),
            _ => Ok(patch),
        }
    }

    fn denial(&self, status: &Value) -> ApiError {
        let denied = format!("admission webhook {:?} denied the request", self.name);
        let given = ["message", "reason"].map(|field| status[field].text());
        match given.into_iter().find(|text| !text.is_empty()) {
            Some(why) => ApiError::relayed(status, format_args!("{denied}: {why}")),
            None => ApiError::relayed(status, format_args!("{denied} without explanation")),
        }
    }

    /// The refusal of a request for which this webhook could not be asked.
    pub fn failure(&self, why: &str) -> ApiError {
        ApiError::internal(format_args!("failed calling webhook {:?}: {why}", self.name))
    }
}
