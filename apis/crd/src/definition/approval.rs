//! The annotation that a definition needs in the groups that belong to Kubernetes.

use insula_apis::json::Json;
use insula_apis::url::Url;
use insula_apis::{Cursor, FieldErrors};
use serde_json::Value;

const ANNOTATION: &str = "api-approved.kubernetes.io";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Approval {
    Approved,
    Unapproved,
    Missing,
    Invalid,
}

impl Approval {
    /// Where a definition stands and why, if its group is protected.
    pub fn of(crd: &Value) -> Option<(Self, String)> {
        let group = crd.at("spec.group").text();
        let within = |domain| {
            group.strip_suffix(domain).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
        };
        if !within("k8s.io") && !within("kubernetes.io") {
            return None;
        }
        let text = crd.at("metadata.annotations")[ANNOTATION].text();
        let rule = |form| {
            format!(
                "protected groups must have approval annotation {ANNOTATION:?}{form}, \
                 see https://github.com/kubernetes/enhancements/pull/1111"
            )
        };
        Some(if text.is_empty() {
            (Self::Missing, rule(""))
        } else if text.starts_with("unapproved") {
            (Self::Unapproved, format!("not approved: {text:?}"))
        } else if Url::parse_request(text).is_ok_and(|url| !url.host.is_empty()) {
            (Self::Approved, format!("approved in {text}"))
        } else {
            (Self::Invalid, rule(" with either a URL or a reason starting with \"unapproved\""))
        })
    }

    pub fn reason(self) -> &'static str {
        match self {
            Self::Approved => "ApprovedAnnotation",
            Self::Unapproved => "UnapprovedAnnotation",
            Self::Missing => "MissingAnnotation",
            Self::Invalid => "InvalidAnnotation",
        }
    }
}

pub fn validate(crd: Cursor, old: Option<&Value>, errors: &mut FieldErrors) {
    let annotations = crd.at("metadata.annotations");
    let before = old.and_then(Approval::of).map(|(approval, _)| approval);
    match Approval::of(crd.value).filter(|(approval, _)| Some(*approval) != before) {
        Some((Approval::Missing, why)) => errors.required(annotations.key(ANNOTATION), why),
        Some((Approval::Invalid, why)) => errors.invalid(annotations.key(ANNOTATION), why),
        _ => {}
    }
}
