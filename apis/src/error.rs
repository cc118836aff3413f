//! The one error of the API. It serialises as a Kubernetes `Status`.

use std::fmt::{self, Display};
use std::ops::Deref;

use serde::Serialize;
use serde_json::{Value, json};

use crate::json::Json;
use crate::{FieldErrors, Resource};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Reason {
    BadRequest,
    Unauthorized,
    Forbidden,
    NotFound,
    MethodNotAllowed,
    NotAcceptable,
    AlreadyExists,
    Conflict,
    Expired,
    RequestEntityTooLarge,
    UnsupportedMediaType,
    Invalid,
    TooManyRequests,
    InternalError,
    ServiceUnavailable,
    Timeout,
}

impl Reason {
    pub fn code(self) -> u16 {
        match self {
            Self::BadRequest => 400,
            Self::Unauthorized => 401,
            Self::Forbidden => 403,
            Self::NotFound => 404,
            Self::MethodNotAllowed => 405,
            Self::NotAcceptable => 406,
            Self::AlreadyExists | Self::Conflict => 409,
            Self::Expired => 410,
            Self::RequestEntityTooLarge => 413,
            Self::UnsupportedMediaType => 415,
            Self::Invalid => 422,
            Self::TooManyRequests => 429,
            Self::InternalError => 500,
            Self::ServiceUnavailable => 503,
            Self::Timeout => 504,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Details {
    #[serde(skip_serializing_if = "String::is_empty")]
    pub name: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub group: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub kind: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub causes: Vec<Cause>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retry_after_seconds: Option<u32>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Cause {
    #[serde(skip_serializing_if = "str::is_empty")]
    pub reason: &'static str,
    pub message: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub field: String,
}

/// A refusal, boxed so that results stay small.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ApiError(Box<Failure>);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    /// Absent where upstream answers 500 for an error that it never classified.
    pub reason: Option<Reason>,
    pub message: String,
    pub details: Option<Details>,
    /// How to go on with a list whose snapshot has expired.
    pub continue_token: Option<String>,
    /// The `code`, `reason` and `details` that a webhook chose.
    relayed: Option<Value>,
}

impl ApiError {
    pub fn new(reason: Reason, message: impl Display) -> Self {
        let mut error = Self::unclassified(message);
        error.0.reason = Some(reason);
        error
    }

    /// A 500 without a reason, which is upstream's answer to some malformed patches.
    pub fn unclassified(message: impl Display) -> Self {
        let message = message.to_string();
        let (reason, details, continue_token, relayed) = Default::default();
        Self(Box::new(Failure { reason, message, details, continue_token, relayed }))
    }

    /// Passes on the code, reason and details of a `Status` from outside, which may be any.
    pub fn relayed(status: &Value, message: impl Display) -> Self {
        let mut kept = json!({"code": status["code"].int().clamp(400, 999)});
        kept.set("reason", status["reason"].as_str().filter(|reason| !reason.is_empty()));
        kept.set("details", status["details"].as_object().cloned());
        let mut error = Self::unclassified(message);
        error.0.relayed = Some(kept);
        error
    }

    pub fn bad_request(message: impl Display) -> Self {
        Self::new(Reason::BadRequest, message)
    }

    pub fn internal(cause: impl Display) -> Self {
        Self::new(Reason::InternalError, format_args!("Internal error occurred: {cause}"))
            .with_cause("", "", cause)
    }

    pub fn not_found(resource: &Resource, name: &str) -> Self {
        Self::new(Reason::NotFound, format_args!("{} {name:?} not found", resource.qualified()))
            .about(resource, name)
    }

    pub fn already_exists(resource: &Resource, name: &str) -> Self {
        Self::new(
            Reason::AlreadyExists,
            format_args!("{} {name:?} already exists", resource.qualified()),
        )
        .about(resource, name)
    }

    pub fn conflict(resource: &Resource, name: &str, why: impl Display) -> Self {
        let plain = resource.qualified();
        let message = format_args!("Operation cannot be fulfilled on {plain} {name:?}: {why}");
        Self::new(Reason::Conflict, message).about(resource, name)
    }

    pub fn forbidden(resource: &Resource, name: &str, why: impl Display) -> Self {
        let plain = resource.qualified();
        let message = match name {
            "" => format!("{plain} is forbidden: {why}"),
            _ => format!("{plain} {name:?} is forbidden: {why}"),
        };
        Self::new(Reason::Forbidden, message).about(resource, name)
    }

    pub fn invalid(group: &str, kind: &str, name: &str, errors: &FieldErrors) -> Self {
        let dot = if group.is_empty() { "" } else { "." };
        let message = format_args!("{kind}{dot}{group} {name:?} is invalid: {errors}");
        let causes = errors.0.iter().map(|error| Cause {
            reason: error.problem.reason(),
            message: error.body(),
            field: error.field.clone(),
        });
        Self::new(Reason::Invalid, message).with_details(|details| {
            (details.group, details.kind, details.name) = (group.into(), kind.into(), name.into());
            details.causes = causes.collect();
        })
    }

    pub fn about(self, resource: &Resource, name: &str) -> Self {
        self.with_details(|details| {
            details.name = name.into();
            details.group = resource.group().into();
            details.kind = resource.plural().into();
        })
    }

    pub fn with_cause(self, reason: &'static str, field: &str, message: impl Display) -> Self {
        let cause = Cause { reason, message: message.to_string(), field: field.into() };
        self.with_details(|details| details.causes.push(cause))
    }

    pub fn with_details(mut self, edit: impl FnOnce(&mut Details)) -> Self {
        edit(self.0.details.get_or_insert_default());
        self
    }

    pub fn with_continue_token(mut self, token: String) -> Self {
        self.0.continue_token = Some(token);
        self
    }

    pub fn is(&self, reason: Reason) -> bool {
        self.reason == Some(reason)
    }

    pub fn code(&self) -> u16 {
        match &self.relayed {
            Some(status) => status["code"].int() as u16,
            None => self.reason.map_or(500, Reason::code),
        }
    }

    pub fn to_status(&self) -> Value {
        let mut status = json!({
            "kind": "Status",
            "apiVersion": "v1",
            "metadata": {},
            "status": "Failure",
            "message": self.message,
            "code": self.code(),
        });
        if let Some(reason) = self.reason {
            status["reason"] = json!(reason);
        }
        if let Some(token) = &self.continue_token {
            status["metadata"]["continue"] = json!(token);
        }
        if let Some(details) = &self.details {
            status["details"] = json!(details);
        }
        for (field, value) in self.relayed.iter().flat_map(Json::entries) {
            status[field] = value.clone();
        }
        status
    }
}

impl Deref for ApiError {
    type Target = Failure;

    fn deref(&self) -> &Failure {
        &self.0
    }
}

impl Display for ApiError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for ApiError {}
