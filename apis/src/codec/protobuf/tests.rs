use prost::encoding::bytes;

use super::*;

/// Each line holds what apimachinery's protobuf serializer made of the JSON beside it.
fn vectors() -> Vec<(Vec<u8>, Value)> {
    let lines = include_str!("vectors.txt").lines().map(|line| line.split_once(' ').unwrap());
    lines.map(|(wire, json)| (STANDARD.decode(wire).unwrap(), json.parse().unwrap())).collect()
}

fn decoded(mut object: Value) -> Result<Value> {
    let schema = schema::builtin(object["apiVersion"].text(), object["kind"].text()).unwrap();
    schema.decode(&mut object).map(|_| object)
}

fn field(number: u32, content: impl Into<Vec<u8>>) -> Vec<u8> {
    let mut message = Vec::new();
    bytes::encode(number, &content.into(), &mut message);
    message
}

fn envelope(api_version: &str, kind: &str, body: Vec<u8>) -> Vec<u8> {
    let type_meta = [field(1, api_version), field(2, kind)].concat();
    [b"k8s\0".to_vec(), field(1, type_meta), field(2, body)].concat()
}

#[test]
fn an_object_decodes_as_its_json_does() {
    assert_eq!(vectors().len(), 5);
    for (wire, json) in vectors() {
        assert_eq!(decoded(parse(&wire).unwrap()).unwrap(), decoded(json).unwrap());
    }
}

#[test]
fn what_is_printed_reads_back_the_same() {
    for (_, json) in vectors() {
        let json = decoded(json).unwrap();
        assert_eq!(decoded(parse(&print(&json).unwrap()).unwrap()).unwrap(), json);
    }
    assert_eq!(print(&serde_json::json!({"apiVersion": "example.com/v1", "kind": "Widget"})), None);
}

#[test]
fn unknown_fields_are_skipped_and_repeated_messages_merge() {
    let body = [field(1, field(1, "a")), field(99, "unknown"), field(1, field(3, "b"))].concat();
    let object = parse(&envelope("v1", "ConfigMap", body)).unwrap();
    assert_eq!(object["metadata"], serde_json::json!({"name": "a", "namespace": "b"}));
}

#[test]
fn a_bad_envelope_is_refused() {
    assert!(parse(b"{}").unwrap_err().contains("expected prefix"));
    assert_eq!(parse(b"k8s\0\x0a\x7f").unwrap_err(), "unexpected EOF");
    let refusal = parse(&envelope("example.com/v1", "Widget", Vec::new())).unwrap_err();
    assert_eq!(refusal, r#"no kind "Widget" is registered for version "example.com/v1""#);
}

#[test]
fn nesting_is_limited() {
    let not = std::iter::repeat_n(28, 1000);
    let spec_versions_schema_root = [2, 7, 4, 1].into_iter().rev();
    let body = not.chain(spec_versions_schema_root).fold(Vec::new(), |inner, at| field(at, inner));
    let definition = envelope("apiextensions.k8s.io/v1", "CustomResourceDefinition", body);
    assert_eq!(parse(&definition).unwrap_err(), TOO_DEEP);
}

#[test]
fn damaged_messages_are_read_or_refused() {
    let (mut random, vectors, mut refused) = (fastrand::Rng::with_seed(1), vectors(), 0);
    for _ in 0..5000 {
        let mut wire = random.choice(&vectors).unwrap().0.clone();
        for _ in 0..random.usize(1..4) {
            let at = random.usize(4..wire.len());
            wire[at] = random.u8(..);
        }
        refused += usize::from(parse(&wire).and_then(decoded).is_err());
    }
    assert!((1..5000).contains(&refused));
}
