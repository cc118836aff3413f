//! Requests that are answered and not stored: reviews, and a service account's `token`.

use crate::common::prelude::*;

const AUTHENTICATION: &str = "authentication.k8s.io/v1";
const AUTHORIZATION: &str = "authorization.k8s.io/v1";

pub fn kinds() -> [Kind; 6] {
    let access = |name, plural, subject| builtin(AUTHORIZATION, name, plural, Access(subject));
    [
        builtin(AUTHENTICATION, "SelfSubjectReview", "selfsubjectreviews", Unchecked)
            .cluster_scoped(),
        builtin(AUTHENTICATION, "TokenReview", "tokenreviews", Unchecked).cluster_scoped(),
        builtin(AUTHORIZATION, "SelfSubjectRulesReview", "selfsubjectrulesreviews", Unchecked)
            .cluster_scoped(),
        access("SelfSubjectAccessReview", "selfsubjectaccessreviews", Subject::Caller)
            .cluster_scoped(),
        access("SubjectAccessReview", "subjectaccessreviews", Subject::Named).cluster_scoped(),
        access("LocalSubjectAccessReview", "localsubjectaccessreviews", Subject::NamedLocally),
    ]
    .map(|kind| kind.conduct(|conduct| conduct.create_only = true))
}

pub fn token_request() -> Kind {
    builtin(AUTHENTICATION, "TokenRequest", "", TokenRequest)
}

struct Unchecked;

impl Rules for Unchecked {}

#[derive(PartialEq)]
enum Subject {
    Caller,
    Named,
    NamedLocally,
}

struct Access(Subject);

impl Rules for Access {
    fn validate(&self, review: &Value, _: &Write, errors: &mut FieldErrors) {
        let root = Cursor::root(review);
        let spec = root.at("spec");
        let (resource, url) = (spec.at("resourceAttributes"), spec.at("nonResourceAttributes"));
        if resource.is_set() && url.is_set() {
            errors.invalid(url, "cannot be specified in combination with resourceAttributes");
        }
        if !resource.is_set() && !url.is_set() {
            let detail =
                "exactly one of nonResourceAttributes or resourceAttributes must be specified";
            errors.invalid(resource, detail);
        }
        if self.0 != Subject::Caller
            && spec.at("user").text().is_empty()
            && spec.at("groups").count() == 0
        {
            errors.add_with(
                Problem::Invalid,
                "spec.user",
                "",
                "at least one of user or group must be specified",
            );
        }
        let mut metadata = review["metadata"].entries().filter(|(_, value)| !value.is_null());
        if metadata.any(|(field, _)| !matches!(field, "namespace" | "managedFields")) {
            let rest = if self.0 == Subject::NamedLocally { " except for namespace" } else { "" };
            errors.invalid(root.at("metadata"), format_args!("must be empty{rest}"));
        }
        if self.0 != Subject::NamedLocally {
            return;
        }
        let namespace = resource.at("namespace");
        if resource.is_set() && namespace.text() != review.at("metadata.namespace").text() {
            errors.invalid(namespace, "must match metadata.namespace");
        }
        if url.is_set() {
            errors.invalid(url, "disallowed on this kind of request");
        }
    }
}

struct TokenRequest;

impl Rules for TokenRequest {
    fn default(&self, request: &mut Value) {
        request.set_default("spec.expirationSeconds", 3600);
    }

    fn validate(&self, request: &Value, _: &Write, errors: &mut FieldErrors) {
        let root = Cursor::root(request);
        errors.token_lifetime(root.at("spec.expirationSeconds"));
    }
}
