use insula_apis::json::Json;
use insula_apis::{FieldErrors, Write};
use serde_json::{Value, json};

use super::crd_kind;
use crate::naming::settle;
use crate::testing::{NOW, causes, definition, parse, rows, write};

fn plain() -> Value {
    let properties = json!({"a": {"type": "string"}, "f": {"type": "number"}});
    definition(json!({"type": "object", "properties": properties}))
}

/// Sets a field of `spec`, or of its first version if the path starts with `version.`.
fn edited(mut crd: Value, path: &str, value: &str) -> Value {
    match path.strip_prefix("version.") {
        Some(path) => crd["spec"]["versions"][0].set(path, parse(value)),
        None => crd["spec"].set(path, parse(value)),
    }
    crd
}

fn established(crd: Value) -> Value {
    let mut stored = write(&crd_kind(), crd, None, "").unwrap();
    settle(&mut stored, |_| false, NOW);
    stored
}

#[test]
fn a_create_fills_in_names_conversion_and_stored_versions() {
    let stored = write(&crd_kind(), plain(), None, "").unwrap();
    let names = json!({"plural": "widgets", "singular": "widget", "kind": "Widget", "listKind": "WidgetList"});
    assert_eq!(stored["spec"]["names"], names);
    assert_eq!(stored["spec"]["conversion"], json!({"strategy": "None"}));
    let accepted = json!({"plural": "", "kind": ""});
    assert_eq!(
        stored["status"],
        json!({"acceptedNames": accepted, "conditions": null, "storedVersions": ["v1"]})
    );
}

#[test]
fn a_bad_spec_is_refused_at_upstreams_paths() {
    let table = r#"
        group | "example" | metadata.name Invalid, spec.group Invalid
        scope | "Global" | spec.scope NotSupported
        names.kind | null | spec.names.kind Required, spec.names.listKind Required, spec.names.singular Required
        names.listKind | "Widget" | spec.names.listKind Invalid
        names.shortNames | ["W"] | spec.names.shortNames[0] Invalid
        preserveUnknownFields | true | spec.preserveUnknownFields Invalid
        version.name | "V1" | spec.version Invalid, spec.versions[0].name Invalid
        version.storage | false | spec.versions Invalid, status.storedVersions Invalid
        version.schema | null | spec.versions[0].schema.openAPIV3Schema Required
        version.deprecationWarning | "old" | spec.versions[0].deprecationWarning Invalid
        version.subresources.scale | {"specReplicasPath":".status.n"} | spec.subresources.scale.specReplicasPath Invalid, spec.subresources.scale.statusReplicasPath Required
        version.additionalPrinterColumns | [{"name":"A","type":"text","jsonPath":"a"}] | spec.additionalPrinterColumns[0].JSONPath Invalid, spec.additionalPrinterColumns[0].type Invalid
        version.selectableFields | [{"jsonPath":".spec.a"},{"jsonPath":".spec.a"},{"jsonPath":".spec.f"},{"jsonPath":".x"}] | spec.selectableFields[1].jsonPath Duplicate, spec.selectableFields[2].jsonPath Invalid, spec.selectableFields[3].jsonPath Invalid
        version.schema.openAPIV3Schema.anyOf | [{"properties":{"x":{}}}] | spec.validation.openAPIV3Schema.properties[x] Required
        version.schema.openAPIV3Schema.properties.metadata | {"type":"object","required":["labels"]} | spec.validation.openAPIV3Schema.properties[metadata] Forbidden
        version.schema.openAPIV3Schema.properties.kind | {"type":"string","default":"A"} | spec.validation.openAPIV3Schema.properties[kind].default Forbidden
        conversion | {"strategy":"Webhook"} | spec.conversion.conversionReviewVersions Required, spec.conversion.webhookClientConfig Required
        conversion | {"strategy":"Webhook","webhook":{"conversionReviewVersions":["v9"],"clientConfig":{"url":"http://a"}}} | spec.conversion.conversionReviewVersions Invalid, spec.conversion.webhookClientConfig.url Invalid
        conversion | {"strategy":"Webhook","webhook":{"conversionReviewVersions":["v1"],"clientConfig":{"service":{"name":"a","namespace":"b","path":"/a"}}}} |
    "#;
    for [path, value, expected] in rows(table) {
        assert_eq!(causes(&crd_kind(), edited(plain(), path, value), None, ""), expected, "{path}");
    }
}

#[test]
fn a_bad_schema_is_refused_at_the_keyword_at_fault() {
    let table = r#"
        {} | .type Required
        {"type":"null"} | .type Forbidden, .type NotSupported
        {"type":"array"} | .items Required
        {"$ref":"a"} | .$ref Forbidden
        {"type":"array","items":{"type":"string"},"uniqueItems":true} | .uniqueItems Forbidden
        {"type":"string","pattern":"(?=a)"} | .pattern Invalid
        {"type":"string","oneOf":[{"type":"string","default":"a"}]} | .oneOf[0].default Forbidden, .oneOf[0].type Forbidden
        {"x-int-or-string":true,"allOf":[{"anyOf":[{"type":"integer"},{"type":"string"}]}]} |
        {"type":"object","properties":{"a":{"type":"string"}},"additionalProperties":false} | .additionalProperties Forbidden
        {"type":"object","x-embedded-resource":true} | .properties Required
        {"type":"object","x-preserve-unknown-fields":false} | .x-preserve-unknown-fields Invalid
        {"type":"string","x-map-type":"deep"} | .type Invalid, .x-map-type NotSupported
        {"type":"array","items":{"type":"object"},"x-list-type":"set"} | .items.x-map-type Invalid
        {"type":"array","items":{"type":"object"},"x-list-type":"map"} | .x-list-map-keys Required
        {"type":"array","items":{"type":"object","properties":{"a":{"type":"string"}}},"x-list-type":"map","x-list-map-keys":["a"]} | .items.properties[a].default Required
        {"type":"integer","x-validations":[{"rule":"self.a"}]} | .x-validations[0].rule Invalid
        {"type":"integer","x-validations":[{"rule":"self > 2"}],"default":1} | .default Invalid
        {"type":"integer","x-validations":[{"rule":"self.a"}],"uniqueItems":true} | .uniqueItems Forbidden
        {"x-validations":[{"rule":""}]} | .type Required, .x-validations[0].rule Required
        {"type":"array","uniqueItems":true,"items":{"type":"integer","x-validations":[{"rule":"1"}]}} | .items.x-validations[0].rule Invalid, .uniqueItems Forbidden
        {"type":"integer","maximum":1,"default":2} | .default Invalid
        {"type":"object","default":{"typo":1}} | .default Invalid
        {"type":"object","required":["a"],"default":{}} | .default.a Required
        {"type":"object","x-embedded-resource":true,"properties":{"kind":{"type":"string","default":"a b"}}} | .properties[kind].default Invalid
    "#;
    for [schema, expected] in rows(table) {
        let found = causes(&crd_kind(), definition(parse(schema)), None, "");
        let found = found.replace("spec.validation.openAPIV3Schema.properties[spec]", "");
        assert_eq!(found.replace("x-kubernetes-", "x-"), expected, "{schema}");
    }
}

#[test]
fn versions_that_differ_are_blamed_one_by_one() {
    let mut crd = plain();
    let second = json!({"name": "v2", "schema": {"openAPIV3Schema": {"type": "string"}}});
    crd["spec"]["versions"].make_list().push(second);
    let expected = "spec.versions[1].schema.openAPIV3Schema.type Invalid";
    assert_eq!(causes(&crd_kind(), crd, None, ""), expected);
}

#[test]
fn an_update_keeps_what_stored_objects_depend_on() {
    let old = established(plain());
    let table = r#"
        scope | "Cluster" | spec.scope Invalid
        names.kind | "Gadget" | spec.names.kind Invalid
        names.shortNames | ["w"] |
        version.name | "v2" | status.storedVersions[0] Invalid
        conversion | {"strategy":"Webhook","webhook":{"conversionReviewVersions":["v1"],"clientConfig":{"url":"https://a","caBundle":"Cg=="}}} | spec.conversion.webhookClientConfig.caBundle Invalid
    "#;
    for [path, value, expected] in rows(table) {
        assert_eq!(causes(&crd_kind(), edited(old.clone(), path, value), Some(&old), ""), expected);
    }
}

#[test]
fn many_errors_about_one_huge_value_make_a_bounded_reply() {
    let mut list = parse(r#"{"type": "array", "items": {"type": "object"}, "x-list-type": "map"}"#);
    list["x-kubernetes-list-map-keys"] = (0..2000).map(|key| format!("{key:0>500}")).collect();
    let (kind, mut crd) = (crd_kind(), definition(list));
    kind.rules.default(&mut crd);
    let mut errors = FieldErrors::default();
    kind.rules.validate(&crd, &Write { old: None, subresource: "", now: NOW }, &mut errors);
    assert!(errors.is_full() && errors.0.iter().all(|error| error.body().len() < 20_000));
}

#[test]
fn a_group_of_kubernetes_needs_approval() {
    let field = "metadata.annotations[api-approved.kubernetes.io]";
    for [annotation, expected] in rows(" | Required\nyes | Invalid\nunapproved |\nhttps://a/1 |") {
        let mut crd = edited(plain(), "group", r#""x.k8s.io""#);
        let annotations = json!({"api-approved.kubernetes.io": annotation});
        crd["metadata"] = json!({"name": "widgets.x.k8s.io", "annotations": annotations});
        assert_eq!(causes(&crd_kind(), crd, None, "").trim_start_matches(field).trim(), expected);
    }
}

#[test]
fn an_unknown_format_is_warned_of_once() {
    let crd = established(definition(json!({"type": "string", "format": "colour"})));
    let warnings =
        |old| crd_kind().validate(&crd, &Write { old, subresource: "", now: NOW }).unwrap();
    assert_eq!(warnings(None), ["unrecognized format \"colour\""]);
    assert!(warnings(Some(&crd)).is_empty());
}

/// What is wrong with a definition that has this many versions, each with a `spec` of its own.
fn causes_with_versions(count: usize, spec: impl Fn(usize) -> Value) -> String {
    let version = |number: usize| {
        let mut version = definition(spec(number))["spec"]["versions"][0].take();
        version.set("name", format!("v{number}"));
        version.set("storage", number == 0);
        version
    };
    let mut crd = plain();
    crd.set("spec.versions", (0..count).map(version).collect::<Value>());
    causes(&crd_kind(), crd, None, "")
}

#[test]
fn versions_share_the_limits_on_compiling_and_on_checking_defaults() {
    let ruled = |number| {
        let rule = json!({"rule": format!("{number} >= 0 // {}", "a".repeat(90_000))});
        json!({"type": "string", "x-kubernetes-validations": vec![rule; 8]})
    };
    let defaulted = |number| {
        let default = "a".repeat(10_000 + number);
        json!({"type": "string", "pattern": "b{1000}|".repeat(5), "default": default})
    };
    assert_eq!(causes_with_versions(1, ruled), "");
    assert!(causes_with_versions(2, ruled).ends_with("[7].rule Invalid"));
    assert_eq!(causes_with_versions(1, defaulted), "");
    assert!(causes_with_versions(4, defaulted).ends_with("default Forbidden"));
}

#[test]
fn a_pattern_that_is_slow_to_read_is_refused_unread() {
    for pattern in [format!("(?i){}", r"[a\D]".repeat(1000)), r"\pL".repeat(100_000)] {
        let spec = |_| json!({"type": "string", "pattern": pattern});
        assert!(causes_with_versions(1, spec).ends_with("pattern Invalid"));
    }
}
