use serde_json::{Value, json};

use super::*;

fn decoded(kind: &str, mut value: Value) -> Result<(Value, Vec<String>), String> {
    let (api_version, kind) = kind.rsplit_once('/').unwrap_or(("v1", kind));
    let schema = builtin(api_version, kind).unwrap();
    let unknown = schema.decode(&mut value)?;
    let mut again = value.clone();
    assert_eq!((schema.decode(&mut again), &again), (Ok(vec![]), &value), "decoding twice");
    Ok((value, unknown))
}

#[test]
fn zero_values_follow_the_go_struct() {
    let sent = json!({
        "metadata": {"labels": {}, "annotations": {"a": null}, "creationTimestamp": null},
        "spec": {
            "hostNetwork": false, "priority": 0, "nodeName": "", "volumes": [], "affinity": null,
            "containers": [{"image": "a", "typo": 1}, null],
        },
    });
    let stored = json!({
        "metadata": {"annotations": {"a": ""}},
        "spec": {
            "priority": 0,
            "containers": [{"name": "", "image": "a", "resources": {}}, {"name": "", "resources": {}}],
        },
        "status": {},
    });
    assert_eq!(decoded("Pod", sent), Ok((stored, vec!["spec.containers[0].typo".into()])));
    assert_eq!(builtin("v1", "Pod").unwrap().empty_value()["spec"], json!({"containers": null}));
}

#[test]
fn wrong_types_are_refused_in_gos_words() {
    for (spec, message) in [
        (
            json!({"replicas": "1"}),
            "string into Go struct field DeploymentSpec.spec.replicas of type int32",
        ),
        (
            json!({"replicas": 1_i64 << 31}),
            "number 2147483648 into Go struct field DeploymentSpec.spec.replicas of type int32",
        ),
        (
            json!({"selector": {"matchLabels": {"a": 1}}}),
            "number into Go struct field LabelSelector.spec.selector.matchLabels of type string",
        ),
        (json!([]), "array into Go struct field Deployment.spec of type v1.DeploymentSpec"),
    ] {
        let refusal = decoded("apps/v1/Deployment", json!({"spec": spec})).unwrap_err();
        assert_eq!(refusal, format!("json: cannot unmarshal {message}"));
    }
}

#[test]
fn quantities_are_printed_as_upstream_prints_them() {
    let quota = |hard| decoded("ResourceQuota", json!({"spec": {"hard": hard}}));
    let sent = json!({"a": 0.5, "b": "1024Mi", "c": 2, "d": null, "e": " 1000 ", "f": "1.125"});
    let stored = json!({"a": "500m", "b": "1Gi", "c": "2", "d": "0", "e": "1k", "f": "1.125"});
    assert_eq!(quota(sent).unwrap().0["spec"]["hard"], stored);
    assert!(quota(json!({"a": "1GB"})).unwrap_err().starts_with("quantities must match"));
}

#[test]
fn times_move_to_utc_at_their_precision() {
    let sent = json!({
        "firstTimestamp": "2024-01-01T01:30:00.75+02:00",
        "lastTimestamp": "0001-01-01T00:00:00Z",
        "eventTime": "2024-01-01T01:30:00.750000-01:00",
    });
    let (event, _) = decoded("Event", sent).unwrap();
    assert_eq!(event["firstTimestamp"], "2023-12-31T23:30:00Z");
    assert_eq!(event.get("lastTimestamp"), Some(&Value::Null));
    assert_eq!(event["eventTime"], "2024-01-01T02:30:00.750000Z");

    let refusal = |field: &str, time| decoded("Event", json!({field: time})).unwrap_err();
    assert!(refusal("eventTime", "2024-01-01T01:30:00Z").ends_with(r#"parse "Z" as ".000000""#));
    assert!(refusal("lastTimestamp", "2024-01-01").ends_with(r#"cannot parse "" as "T""#));
    assert!(refusal("lastTimestamp", "2023-02-29T00:00:00Z").ends_with("day out of range"));
}

#[test]
fn base64_may_be_wrapped_but_not_malformed() {
    let secret = |text| decoded("Secret", json!({"data": {"a": text}})).map(|(secret, _)| secret);
    for (sent, stored) in [("aGVs\nbG8=\n", "aGVsbG8="), ("aGVsbG9=", "aGVsbG8="), ("", "")] {
        assert_eq!(secret(sent).unwrap()["data"]["a"], stored);
    }
    assert_eq!(secret("hello").unwrap_err(), "illegal base64 data at input byte 4");
    assert_eq!(secret("a b=").unwrap_err(), "illegal base64 data at input byte 1");
}

#[test]
fn a_definitions_schema_nests_and_takes_several_shapes() {
    let definition = |schema| {
        let sent = json!({"spec": {"versions": [{"schema": {"openAPIV3Schema": schema}}]}});
        decoded("apiextensions.k8s.io/v1/CustomResourceDefinition", sent).map(|(crd, unknown)| {
            (crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"].clone(), unknown.len())
        })
    };
    let sent = json!({
        "properties": {"a": {"items": {"maximum": 2.0, "unseen": 1}, "typo": 1, "default": ""}},
        "additionalProperties": false,
    });
    let stored = json!({
        "properties": {"a": {"items": {"maximum": 2}, "default": ""}},
        "additionalProperties": false,
    });
    assert_eq!(definition(sent), Ok((stored, 1)));
    let refusal = definition(json!({"additionalProperties": 1})).unwrap_err();
    assert_eq!(refusal, "boolean or JSON schema expected");
}

#[test]
fn a_written_schema_only_prunes() {
    let object = |fields| Schema { kind: Type::Object, fields, ..Schema::default() };
    let open = Schema {
        preserves_unknown_fields: true,
        ..object(vec![Field::new("closed", object(vec![]))])
    };
    let fields = vec![Field::new("null", object(vec![])), Field::new("open", open)];
    let schema = Schema { embedded_resource: true, ..object(fields) };
    let mut value = json!({
        "kind": "A", "metadata": {"name": "a", "labels": {}, "typo": 1}, "null": null,
        "open": {"closed": {"typo": 1}, "kept": [1.0]}, "typo": 1,
    });
    assert_eq!(schema.decode(&mut value).unwrap(), ["metadata.typo", "open.closed.typo", "typo"]);
    let open = json!({"closed": {}, "kept": [1]});
    assert_eq!(value, json!({"kind": "A", "metadata": {"name": "a"}, "null": null, "open": open}));
}

#[test]
fn a_small_body_cannot_decode_to_a_huge_object() {
    let sent = json!({"spec": {"containers": vec![json!({}); 100_001]}});
    assert_eq!(decoded("Pod", sent).unwrap_err(), "the object has too many empty values");
}

#[test]
fn what_could_not_be_read_back_is_refused() {
    let decode = |data| Schema::default().decode(&mut json!({"data": data}));
    let nested = |depth| (0..depth).fold(json!(1), |inner, _| json!([inner]));
    assert_eq!(decode(nested(119)), Ok(vec![]));
    assert_eq!(decode(nested(120)).unwrap_err(), "exceeded max depth");
    assert!(decode(json!({"$serde_json::private::RawValue": 1})).unwrap_err().contains("a key"));
}
