//! What only the audit log shows. `api_diff` compares the rest with upstream.

use std::sync::Arc;

use insula_apis::user;
use serde_json::{Value, json};

use crate::*;

fn annotations_after(actions: &[&str], all_params: &[&str]) -> (Notes, bool) {
    let policy = Policy::read(&json!({"metadata": {"name": "p"}, "spec": {
        "paramKind": {"apiVersion": "v1", "kind": "ConfigMap"},
        "validations": [{"expression": "true"}, {"expression": "params == 'good'", "message": "bad"}],
        "auditAnnotations": [
            {"key": "seen", "valueExpression": "string(params)"},
            {"key": "never", "valueExpression": "null"},
        ],
    }}));
    let spec = json!({"policyName": "p", "validationActions": actions});
    let binding = Binding::read(&json!({"metadata": {"name": "b"}, "spec": spec}));
    let (mut findings, mut notes) = Default::default();
    for params in all_params {
        let inputs = Inputs {
            object: &Value::Null,
            old_object: &Value::Null,
            params: &json!(params),
            request: &Value::Null,
            namespace: &Value::Null,
            authorize: &|_| unreachable!("no expression asks"),
        };
        policy.apply(&binding, inputs, &mut findings, &mut notes);
    }
    let request = Request {
        operation: Operation::Create,
        versions: kinds().map(Arc::new).into(),
        subresource: String::new(),
        body: None,
        namespace: String::new(),
        name: "a".into(),
        user: &user::SERVER,
        dry_run: false,
        options: Value::Null,
    };
    let is_allowed = findings.conclude(&request, &mut notes).is_ok();
    (notes, is_allowed)
}

#[test]
fn an_annotation_joins_the_distinct_values_even_of_a_denied_request() {
    let (notes, is_allowed) = annotations_after(&["Deny"], &["good", "other", "good", " "]);
    assert_eq!((json!(notes.annotations), is_allowed), (json!({"p/seen": "good, other"}), false));
}

#[test]
fn the_audit_action_records_a_failure_and_allows_the_request() {
    let (notes, is_allowed) = annotations_after(&["Audit"], &["other"]);
    let recorded = &notes.annotations["validation.policy.admission.k8s.io/validation_failure"];
    let expected = json!([{
        "message": "bad", "policy": "p", "binding": "b", "expressionIndex": 1,
        "validationActions": ["Audit"],
    }]);
    assert_eq!(serde_json::from_str::<Value>(recorded).unwrap(), expected);
    assert!(is_allowed && notes.warnings.is_empty());
}

#[test]
fn a_webhooks_notes_are_bounded_and_under_its_name() {
    let webhook = Webhook::all_of(
        &json!({"webhooks": [{"name": "a.b.c", "admissionReviewVersions": ["v1beta1"]}]}),
    );
    let response = json!({
        "allowed": true,
        "auditAnnotations": {"key": "value", "not/a/key": "value"},
        "warnings": vec!["w".repeat(20_000); 300],
    });
    let mut notes = Notes::default();
    let verdict = webhook[0].verdict("uid", json!({"response": response}), &mut notes);
    assert_eq!(verdict, Ok(Verdict::Allow(Vec::new())));
    assert_eq!(json!(notes.annotations), json!({"a.b.c/key": "value"}));
    assert_eq!((notes.warnings.len(), notes.warnings[0].len()), (256, 10 << 10));
}
