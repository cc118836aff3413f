//! Whole request bodies, which must survive being printed and read again.

use insula_apis::codec::{json, protobuf, yaml};
use insula_apis::json::Json;
use insula_apis::schema;
use serde_json::Value;

fn decoded(mut object: Value) -> Option<Value> {
    let schema = schema::builtin(object["apiVersion"].text(), object["kind"].text())?;
    schema.decode(&mut object).ok().map(|_| object)
}

/// Starts from either encoding. Protobuf cannot tell every empty value from none, so the first trip
/// may change an object; later ones may not.
pub fn protobuf(input: &[u8]) -> Option<()> {
    let sent = protobuf::parse(input).or_else(|_| json::parse(input).map(|parsed| parsed.value));
    let trip = |object: &Value| decoded(protobuf::parse(&protobuf::print(object)?).ok()?);
    let settled = trip(&decoded(sent.ok()?)?)?;
    assert_eq!(trip(&settled).as_ref(), Some(&settled));
    assert!(json::parse(settled.to_string().as_bytes()).is_ok());
    Some(())
}

pub fn yaml(input: &[u8]) -> Option<()> {
    let value = yaml::parse(input).ok()?.value;
    let settled = yaml::parse(yaml::print(&value).as_bytes()).unwrap().value;
    assert_eq!(yaml::print(&settled), yaml::print(&value));
    Some(())
}
