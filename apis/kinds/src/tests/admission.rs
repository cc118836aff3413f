use insula_apis::Reason;

use super::{Cluster, edited, sample};
use crate::common::prelude::*;

fn default_class(key: &str, marker: &str, name: &str, year: u32) -> Value {
    let mut class = sample(key);
    class["metadata"] = json!({
        "name": name,
        "creationTimestamp": format!("{year}-01-01T00:00:00Z"),
        "annotations": {format!("{marker}.kubernetes.io/is-default-class"): "true"},
    });
    class
}

#[test]
fn the_newest_default_class_fills_in_for_none() {
    for (class, marker, user, field) in [
        ("class", "storageclass", "pvc-bare", "spec.storageClassName"),
        ("ingressclass", "ingressclass", "ingress-bare", "spec.ingressClassName"),
    ] {
        let defaults = [("a", 2020), ("c", 2021), ("b", 2021)];
        let cluster =
            Cluster(defaults.map(|(name, year)| default_class(class, marker, name, year)).into());
        let mut object = sample(user);
        assert_eq!(cluster.create(object.clone()).at(field), "b");
        object.set(field, "own");
        assert_eq!(cluster.create(object).at(field), "own");
    }
}

#[test]
fn a_claim_grows_only_when_bound_and_its_class_allows_it() {
    let grow = |phase: &str, allowed: bool| {
        let class = format!(r#"/metadata/name="grow" & /allowVolumeExpansion={allowed}"#);
        let cluster = Cluster(vec![edited(&sample("class"), &class)]);
        let mut old = cluster.create(sample("pvc"));
        old.set("status.phase", phase);
        let grown = edited(&old, r#"/spec/resources/requests/storage="2Gi""#);
        cluster.write(grown, Some(&old), "").err().and_then(|error| error.reason)
    };
    assert_eq!(grow("Bound", true), None);
    assert_eq!(grow("Bound", false), Some(Reason::Forbidden));
    assert_eq!(grow("Pending", true), Some(Reason::Invalid));
}

#[test]
fn only_one_priority_class_is_the_default() {
    let first = Cluster::default().create(edited(&sample("priority"), "/globalDefault=true"));
    let cluster = Cluster(vec![first.clone()]);
    assert!(cluster.write(first.clone(), Some(&first), "").is_ok());
    let second = cluster.write(edited(&first, r#"/metadata/name="second""#), None, "");
    assert!(second.unwrap_err().message.ends_with("Only one default can exist"));
}

#[test]
fn many_defaults_for_many_containers_are_refused_before_they_fill_the_memory() {
    let amounts: Value = (0..5000).map(|index| (format!("example.com/r{index}"), "1")).collect();
    let limits = json!([{"type": "Container", "default": amounts}]);
    let range = json!({"apiVersion": "v1", "kind": "LimitRange", "spec": {"limits": limits}});
    let spec = json!({"containers": vec![json!({}); 5000]});
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}, "spec": spec});
    let refusal = Cluster(vec![range]).write(pod, None, "").unwrap_err();
    assert!(refusal.message.ends_with("LimitRanges make it too large"), "{refusal}");
}
