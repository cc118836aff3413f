use insula_apis::json::Json;
use insula_apis::time::Timestamp;
use insula_apis::{FieldErrors, Kind, Write};
use serde_json::{Value, json};

use crate::Binding;

fn older(name: &str) -> Kind {
    let is_it = |kind: &Kind| kind.name == name && kind.version == "v1alpha1";
    super::kinds("").find(is_it).expect("it is served")
}

fn converted(object: &Value, convert: impl Fn(&mut Value)) -> Value {
    let mut object = object.clone();
    convert(&mut object);
    object
}

fn binding(claims: Value) -> Value {
    let spec = json!({"reference": {"export": {"name": "e"}}, "permissionClaims": claims});
    json!({"metadata": {"name": "b"}, "spec": spec})
}

#[test]
fn what_the_older_version_cannot_say_comes_back() {
    let rules = older("APIExport").rules;
    let stored = json!({"metadata": {"name": "e"}, "spec": {
        "resources": [
            {"name": "widgets", "group": "example.com", "schema": "a.widgets.example.com", "storage": {"crd": {}}},
            {"name": "pods", "group": "", "schema": "a.pods.core", "storage": {}},
        ],
        "permissionClaims": [
            {"resource": "secrets", "verbs": ["get"], "defaultSelector": {"matchLabels": {"a": "b"}}},
            {"resource": "configmaps", "verbs": ["*"]},
        ],
    }});
    let served = converted(&stored, |it| rules.to_served(it));
    assert_eq!(
        *served.at("spec.latestResourceSchemas"),
        json!(["a.widgets.example.com", "a.pods.core"])
    );
    assert_eq!(served.at("spec.permissionClaims")[0], json!({"resource": "secrets", "all": true}));
    assert_eq!(converted(&served, |it| rules.to_stored(it)), stored);
}

#[test]
fn a_resource_selector_survives_storage_and_still_limits_the_claim() {
    let rules = older("APIBinding").rules;
    let places = json!([{"namespace": "shop"}]);
    let served =
        binding(json!([{"resource": "secrets", "state": "Accepted", "resourceSelector": places}]));
    let stored = converted(&served, |it| rules.to_stored(it));
    assert_eq!(converted(&stored, |it| rules.to_served(it)), served);
    let claim = &Binding::read(&stored).accepted[0];
    assert!(claim.covers("shop", "a", |_| None) && !claim.covers("blog", "a", |_| None));
}

#[test]
fn accepting_a_claim_in_the_older_version_does_not_widen_it() {
    let rules = older("APIBinding").rules;
    let claim = |state| json!([{"resource": "secrets", "state": state, "verbs": ["get"], "selector": {"matchLabels": {"a": "b"}}}]);
    let mut served = converted(&binding(claim("Rejected")), |it| rules.to_served(it));
    served["spec"]["permissionClaims"][0]["state"] = "Accepted".into();
    assert_eq!(converted(&served, |it| rules.to_stored(it)), binding(claim("Accepted")));
}

#[test]
fn an_annotation_is_no_way_around_validation() {
    let mut served = binding(json!([{"resource": "secrets", "state": "Accepted", "all": true}]));
    let carried = json!([{"resource": "secrets", "verbs": ["get"], "selector": {}}]).to_string();
    served["metadata"]["annotations"] = json!({"apis.v1alpha2.kcp.io/permission-claims": carried});
    let (mut errors, write) =
        (FieldErrors::default(), Write { old: None, subresource: "", now: Timestamp::UNIX_EPOCH });
    older("APIBinding").rules.validate(&served, &write, &mut errors);
    assert!(errors.to_string().contains("spec.permissionClaims[0].selector"), "{errors}");
}
