//! What surrounds an expression: messages, old values, ratcheting and defaults.

use insula_apis::{Cursor, FieldErrors};
use serde_json::{Value, json};

use super::{
    assert_one, compile, int, keyed_list, list, object, refusals, text, validate, with_rule,
    with_rules,
};
use crate::RuleSet;

fn limits() -> Value {
    object(json!({"a": int(), "m": {"type": "object", "additionalProperties": int()}}))
}

#[test]
fn a_schema_without_rules_has_no_rule_set() {
    fn is_shared(_: &(impl Send + Sync)) {}
    let (rules, errors) = compile(limits());
    is_shared(&rules);
    assert!(rules.is_none() && errors.is_empty());
}

#[test]
fn the_fields_of_a_rule_are_checked() {
    for (rule, expected) in [
        (json!({"rule": " "}), "[0].rule: Required value"),
        (json!({"rule": "true", "message": "a\nb"}), "[0].message: Invalid value"),
        (json!({"rule": "true ||\nfalse"}), "[0].message: Required value"),
        (json!({"rule": "true", "messageExpression": " "}), "[0].messageExpression: Required"),
        (json!({"rule": "true", "messageExpression": "1"}), "must evaluate to a string"),
        (json!({"rule": "true", "reason": "Other"}), "[0].reason: Unsupported value"),
        (json!({"rule": "true", "fieldPath": ".b"}), "[0].fieldPath: Invalid value"),
        (json!({"rule": "true", "fieldPath": ".m[0]"}), "must be a valid path"),
        (json!({"rule": "true", "optionalOldSelf": false}), "[0].optionalOldSelf: Invalid value"),
    ] {
        assert_one(refusals(with_rules(limits(), json!([rule]))), expected, &rule.to_string());
    }
}

#[test]
fn a_failure_is_worded_and_placed_as_its_rule_says() {
    for (mut rule, expected) in [
        (json!({}), r#"spec: Invalid value: "object": failed rule: false"#),
        (json!({"message": " no ", "reason": "FieldValueForbidden"}), "spec: Forbidden: no"),
        (json!({"reason": "FieldValueDuplicate"}), r#"spec: Duplicate value: "object""#),
        (
            json!({"reason": "FieldValueRequired", "fieldPath": ".m['x.y']"}),
            "spec.m[x.y]: Required",
        ),
        (json!({"messageExpression": "'a is %d'.format([self.a])"}), ": a is 1"),
        (json!({"messageExpression": "'a\\nb'", "message": "plain"}), ": plain"),
        (json!({"messageExpression": "string(self.m.x)", "message": "plain"}), ": plain"),
    ] {
        rule["rule"] = "false".into();
        let errors = validate(with_rules(limits(), json!([rule])), json!({"a": 1}), None).0;
        assert_one(errors, expected, &rule.to_string());
    }
}

#[test]
fn a_rule_at_the_root_sees_the_kind_and_name() {
    let schema = with_rule(object(json!({})), "self.metadata.name == self.kind");
    let mut errors = FieldErrors::default();
    let rules =
        RuleSet::compile(Cursor::root(&schema), &mut Default::default(), &mut errors).unwrap();
    for name in ["K", "other"] {
        rules.validate(&json!({"kind": "K", "metadata": {"name": name}}), None, &mut errors);
    }
    assert_one(errors.0.into_iter().map(|error| error.field).collect(), "<nil>", "the root");
}

#[test]
fn old_items_are_paired_by_key() {
    let schema =
        keyed_list(object(json!({"k": text(9), "v": with_rule(int(), "self >= oldSelf")})));
    let old = json!([{"k": "a", "v": 1}, {"k": "b", "v": 5}]);
    let new = json!([{"k": "b", "v": 4}, {"k": "c", "v": 0}, {"k": "a", "v": 1}]);
    assert_one(validate(schema.clone(), new.clone(), Some(old)).0, "spec[0].v: Invalid", "update");
    assert!(validate(schema, new, None).0.is_empty());
    let unkeyed = list(with_rule(int(), "self == oldSelf"), 5);
    assert_one(refusals(unkeyed), "uncorrelatable portion of the schema", "a list without keys");
}

#[test]
fn an_optional_old_value_is_checked_on_create_too() {
    let rule = json!({"rule": "oldSelf.orValue(5) <= self", "optionalOldSelf": true});
    let failures = |old| validate(with_rules(int(), json!([rule])), json!(3), old).0.len();
    assert_eq!([None, Some(json!(2)), Some(json!(4))].map(failures), [1, 0, 1]);
}

#[test]
fn a_failure_on_an_unchanged_value_is_only_a_warning() {
    let positive = with_rule(int(), "self > 0");
    let short = with_rule(keyed_list(object(json!({"k": text(9)}))), "size(self) < 2");
    let (a, b) = (json!({"k": "a"}), json!({"k": "b"}));
    for (schema, new, old, expected) in [
        (positive.clone(), json!(0), json!(0), (0, 1)),
        (positive.clone(), json!(0), json!(-1), (1, 0)),
        (list(positive.clone(), 5), json!([0, 1]), json!([0, 1]), (0, 1)),
        (list(positive, 5), json!([0, 1]), json!([0, 2]), (1, 0)),
        (short, json!([a, b]), json!([b, a]), (0, 1)),
        (with_rule(int(), "self > oldSelf"), json!(0), json!(0), (1, 0)),
        (with_rule(int(), "1 / self > 0"), json!(0), json!(0), (1, 0)),
    ] {
        let (errors, warnings) = validate(schema.clone(), new, Some(old));
        assert_eq!((errors.len(), warnings.len()), expected, "{schema}");
    }
}

#[test]
fn a_default_must_pass_the_rules() {
    let with_default = |rule| with_rule(json!({"type": "integer", "default": 0}), rule);
    assert_one(refusals(with_default("self > 0")), ".default: Invalid value", "a plain rule");
    assert_one(refusals(with_default("self > oldSelf")), ".default: Invalid value", "a transition");
    assert!(refusals(with_default("self == oldSelf")).is_empty());
}
