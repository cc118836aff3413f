use insula_apis::json::Json;
use insula_apis::{Kind, Write};
use serde_json::{Value, json};

use crate::testing::{NOW, causes, definition, kinds, parse, rows, widget, write};

fn kind(schema: Value) -> Kind {
    kinds(definition(schema)).remove(0)
}

fn keyed_list() -> Value {
    parse(
        r#"{"type": "array", "x-list-type": "map", "x-list-map-keys": ["id"], "items": {
            "type": "object", "required": ["id"],
            "properties": {"id": {"type": "integer"}, "n": {"type": "integer", "maximum": 5}}}}"#,
    )
}

#[test]
fn each_keyword_refuses_with_upstreams_field_and_reason() {
    let table = r#"
        {"type":"integer"} | 2.0 | 2.5 | spec TypeInvalid
        {"x-int-or-string":true} | "5%" | true | spec TypeInvalid
        {"type":"string","maxLength":2} | "éé" | "abc" | spec TooLong
        {"type":"string","minLength":2} | "ab" | "é" | spec Invalid
        {"type":"string","pattern":"^\\d$"} | "4" | "٤" | spec Invalid
        {"type":"string","format":"date"} | "2024-02-29" | "today" | spec TypeInvalid
        {"type":"string","enum":["a"],"nullable":true} | "a" | null | spec NotSupported
        {"type":"number","enum":[0.5,1]} | 1 | 2 | spec NotSupported
        {"type":"number","minimum":1,"exclusiveMinimum":true} | 1.5 | 1 | spec Invalid
        {"type":"number","multipleOf":0.1} | 0.3 | 0.35 | spec Invalid
        {"type":"array","items":{"type":"string"},"maxItems":1} | ["a"] | ["a",null] | spec TooMany, spec[1] TypeInvalid
        {"type":"array","items":{"type":"integer"},"x-list-type":"set"} | [1,2] | [1,1,1] | spec[1] Duplicate
        {"type":"array","items":{"type":"integer"},"x-list-type":"set"} | [] | [1,2,3,4,5,6,7,8,9,1] | spec[9] Duplicate
        {"type":"object","required":["a"],"properties":{"a":{"type":"string"}}} | {"a":""} | {"a":null} | spec.a Required
        {"type":"object","additionalProperties":{"type":"string"},"minProperties":2} | {"a":"","b":""} | {"a":1} | spec Invalid, spec.a TypeInvalid
        {"type":"object","additionalProperties":false} | {} | {"a":1} | spec Invalid
        {"type":"string","anyOf":[{"maxLength":1},{"enum":["ab"]}]} | "ab" | "abc" | <nil> Invalid, spec TooLong
        {"type":"integer","oneOf":[{"minimum":1},{"maximum":3}]} | 4 | 2 | <nil> Invalid
        {"type":"integer","allOf":[{"minimum":1},{"maximum":3}]} | 2 | 4 | <nil> Invalid, spec Invalid
        {"type":"integer","not":{"enum":[3]}} | 2 | 3 | <nil> Invalid
        {"type":"object","x-embedded-resource":true,"x-preserve-unknown-fields":true} | {"apiVersion":"v1","kind":"A"} | {"kind":"a b","metadata":{"name":"a/b"}} | spec.apiVersion Required, spec.kind Invalid, spec.metadata.name Invalid
    "#;
    for [schema, good, bad, expected] in rows(table) {
        let kind = kind(parse(schema));
        assert_eq!(causes(&kind, widget(parse(good)), None, ""), "", "{schema}");
        assert_eq!(causes(&kind, widget(parse(bad)), None, ""), expected, "{schema}");
    }
}

#[test]
fn a_refusal_is_worded_as_upstreams() {
    let write = Write { old: None, subresource: "", now: NOW };
    let refusal =
        kind(keyed_list()).validate(&widget(json!([{"id": 1, "n": 6}, {"id": 1}])), &write);
    assert_eq!(
        refusal.unwrap_err().to_status()["message"],
        "Widget.example.com \"w\" is invalid: [spec[0].n: Invalid value: 6: spec[0].n in body \
         should be less than or equal to 5, spec[1]: Duplicate value: {\"id\":1}]"
    );
}

#[test]
fn unknown_fields_and_nulls_go_and_defaults_come() {
    let kind = kind(parse(
        r#"{"type": "object", "properties": {
            "plain": {"type": "string"},
            "nullable": {"type": "string", "nullable": true, "default": "unused"},
            "nested": {"type": "object", "default": {},
                       "properties": {"n": {"type": "integer", "default": 1}}},
            "list": {"type": "array", "items": {"type": "string", "default": "item"}},
            "shallow": {"type": "object", "additionalProperties": true},
            "free": {"x-preserve-unknown-fields": true}}}"#,
    ));
    let sent = json!({"plain": null, "nullable": null, "list": [null], "typo": 1,
        "shallow": {"a": {"b": 1}}, "free": {"a": {"b": null}}});
    let stored = json!({"nullable": null, "nested": {"n": 1}, "list": ["item"],
        "shallow": {"a": {}}, "free": {"a": {"b": null}}});
    assert_eq!(write(&kind, widget(sent), None, "").unwrap()["spec"], stored);
}

#[test]
fn defaults_within_defaults_stop_before_they_fill_the_memory() {
    let nest = |inner, _| {
        let item = json!({"type": "object", "properties": {"a": inner}});
        json!({"type": "array", "items": item, "default": vec![json!({}); 50]})
    };
    let kind = kind((0..20).fold(json!({"type": "string", "default": "x".repeat(10_000)}), nest));
    let mut object = widget(Value::Null);
    kind.rules.default(&mut object);
    assert!((4 << 20..5 << 20).contains(&object.to_string().len()));
}

#[test]
fn an_update_may_keep_what_was_already_invalid() {
    let plain_list = json!({"type": "array", "items": {"type": "integer", "maximum": 5}});
    let properties = json!({"keyed": keyed_list(), "plain": plain_list, "n": {"type": "integer"}});
    let kind = kind(json!({"type": "object", "properties": properties, "maxProperties": 1}));
    let table = r#"
        {"plain":[9]} | {"plain":[9]} |
        {"plain":[9]} | {"plain":[9,1]} | spec.plain[0] Invalid
        {"plain":[9]} | {"plain":[9],"n":1} | spec TooMany
        {"keyed":[{"id":1,"n":9}]} | {"keyed":[{"id":2},{"id":1,"n":9}]} |
        {"keyed":[{"id":1,"n":9}]} | {"keyed":[{"id":2,"n":9}]} | spec.keyed[0].n Invalid
        {"keyed":[{"id":1},{"id":2}],"n":1} | {"keyed":[{"id":2},{"id":1}],"n":1} |
        {"keyed":[{"id":1},{"id":1}]} | {"keyed":[{"id":2},{"id":2}]} |
        {"keyed":[{"id":1}]} | {"keyed":[{"id":1},{"id":1}]} | spec.keyed[1] Duplicate
    "#;
    for [old, new, expected] in rows(table) {
        assert_eq!(
            causes(&kind, widget(parse(new)), Some(&widget(parse(old))), ""),
            expected,
            "{new}"
        );
    }
}

#[test]
fn status_is_written_checked_and_counted_apart() {
    let counts = json!({"type": "object", "properties": {"n": {"type": "integer"}}});
    let mut crd = definition(counts.clone());
    let version = &mut crd["spec"]["versions"][0];
    version.set("schema.openAPIV3Schema.properties.status", counts);
    let scale = json!({"specReplicasPath": ".spec.n", "statusReplicasPath": ".status.n"});
    version.set("subresources", json!({"status": {}, "scale": scale}));
    let kind = kinds(crd).remove(0);
    let with = |spec: Value, status: Value| {
        let mut object = widget(json!({"n": spec}));
        object.set("status.n", status);
        object
    };
    let old = write(&kind, with(json!(1), json!(1)), None, "").unwrap();
    let generation = |object, subresource| {
        write(&kind, object, Some(&old), subresource).unwrap().at("metadata.generation").int()
    };
    assert_eq!(generation(with(json!(1), json!("ignored")), ""), 1);
    assert_eq!(generation(with(json!("ignored"), json!(2)), "status"), 1);
    assert_eq!(generation(with(json!(2), Value::Null), ""), 2);
    assert_eq!(causes(&kind, with(json!(-1), json!(0)), Some(&old), ""), ".spec.n Invalid");
    let refused = causes(&kind, with(json!(1), json!("x")), Some(&old), "status");
    assert_eq!(refused, ".status.n Invalid, status.n TypeInvalid");
}

#[test]
fn another_version_is_pruned_by_its_schema_and_defaulted_by_the_stored_one() {
    let with_defaults = |names: [&str; 2], default: &str| {
        let property = json!({"type": "string", "default": default});
        definition(
            json!({"type": "object", "properties": {names[0]: property, names[1]: property}}),
        )
    };
    let mut crd = with_defaults(["both", "stored"], "one");
    let mut beta = with_defaults(["both", "beta"], "two")["spec"]["versions"][0].take();
    (beta["name"], beta["storage"], beta["deprecated"]) =
        ("v2beta1".into(), false.into(), true.into());
    crd["spec"]["versions"].make_list().push(beta);
    let beta = kinds(crd).remove(1);
    let warning = "example.com/v2beta1 Widget is deprecated; use example.com/v1 Widget";
    assert_eq!(beta.deprecation.as_deref(), Some(warning));
    assert_eq!(beta.stored_api_version, "example.com/v1");

    let mut written = write(&beta, widget(json!({})), None, "").unwrap();
    beta.rules.to_stored(&mut written);
    assert_eq!(written["spec"], json!({"both": "two", "stored": "one"}));
    let mut read = widget(json!({"dropped": 1}));
    beta.rules.to_served(&mut read);
    assert_eq!(read["spec"], json!({"both": "one"}));
}

#[test]
fn a_cell_takes_the_type_of_its_column() {
    let table = r#"
        string | {"a":[1]} | "{\"a\":[1]}"
        string | 1500000.5 | "1.5000005e+06"
        integer | 2.9 | 2
        integer | "2" | null
        boolean | true | true
        date | "2023-11-14T22:10:00Z" | "3m20s"
        date | "soon" | "<invalid>"
    "#;
    for [column_type, value, expected] in rows(table) {
        let mut crd = definition(json!({"type": "string"}));
        crd["spec"]["versions"][0]["additionalPrinterColumns"] =
            json!([{"name": "Spec", "type": column_type, "jsonPath": ".spec"}]);
        let cells = kinds(crd)[0].rules.cells(&widget(parse(value)), NOW);
        assert_eq!(cells, [json!("w"), parse(expected)]);
    }
}

#[test]
fn many_columns_cannot_multiply_a_large_object() {
    let filled_cells = |path: &str, spec: Value| {
        let mut crd = definition(json!({"type": "string"}));
        let column = json!({"name": "Spec", "type": "string", "jsonPath": path});
        crd["spec"]["versions"][0]["additionalPrinterColumns"] = vec![column; 100].into();
        let cells = kinds(crd)[0].rules.cells(&widget(spec), NOW);
        assert_eq!(cells.len(), 101);
        cells[1..].iter().filter(|cell| !cell.is_null()).count()
    };
    assert_eq!(filled_cells(".spec", json!("small")), 100);
    assert_eq!(filled_cells(".spec", "a".repeat(1 << 20).into()), 4);
    assert_eq!(filled_cells(".spec[*]", vec![1; 60_000].into()), 3);
}

fn ruled() -> Kind {
    kind(parse(
        r#"{"type": "object", "properties": {
            "n": {"type": "integer", "maximum": 5, "x-validations": [{"rule": "self % 2 == 0"}]},
            "id": {"type": "string", "maxLength": 2, "x-validations": [
                {"rule": "self == oldSelf", "reason": "FieldValueForbidden"}]}}}"#,
    ))
}

#[test]
fn rules_run_unless_the_schema_has_found_a_value_unusable() {
    let table = r#"
        {"n":2,"id":"a"} |
        {"n":7} | spec.n Invalid
        {"n":2,"id":"b"} | spec.id Forbidden
        {"n":1,"id":"abc"} | <nil> Invalid, spec.id TooLong
        {"n":"1"} | <nil> Invalid, spec.n TypeInvalid
    "#;
    let (kind, old) = (ruled(), widget(json!({"id": "a"})));
    for [new, expected] in rows(table) {
        assert_eq!(causes(&kind, widget(parse(new)), Some(&old), ""), expected, "{new}");
    }
}

#[test]
fn a_rule_that_an_unchanged_value_breaks_gives_a_warning() {
    let object = widget(json!({"n": 1}));
    let write = Write { old: Some(&object), subresource: "", now: NOW };
    let warning = r#"spec.n: Invalid value: "integer": failed rule: self % 2 == 0"#;
    assert_eq!(ruled().validate(&object, &write).unwrap(), [warning]);
    assert_eq!(causes(&ruled(), object, None, ""), "spec.n Invalid");
}

#[test]
fn a_match_that_would_take_too_long_is_not_tried() {
    let kind = kind(json!({"type": "string", "pattern": "a[ab]{900}c"}));
    assert_eq!(causes(&kind, widget("ab".repeat(500_000).into()), None, ""), "<nil> Forbidden");
}
