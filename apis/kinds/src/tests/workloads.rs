//! What the recorded writes do not show: actions on pods, and what an update carries over.

use super::recorded::cluster;
use super::{edited, kind_of, now, sample};
use crate::common::prelude::*;
use crate::pod::{bind, evict, grace_period};

fn created(key: &str, edits: &str) -> Value {
    edited(&cluster().create(sample(key)), edits)
}

fn updated(old: &Value, subresource: &str, edits: &str) -> Value {
    cluster().write(edited(old, edits), Some(old), subresource).unwrap().0
}

fn running_pod(ready: &str) -> Value {
    let status = json!({"phase": "Running", "conditions": [{"type": "Ready", "status": ready}]});
    created("pod-dns", &format!("/status={status}"))
}

fn budget(allowed: i64, edits: &str) -> Value {
    let status = json!({
        "observedGeneration": 1, "disruptionsAllowed": allowed, "currentHealthy": 2, "desiredHealthy": 2,
    });
    edited(
        &created("budget", &format!("/spec/unhealthyPodEvictionPolicy & /status={status}")),
        edits,
    )
}

#[test]
fn a_binding_assigns_a_free_pod_once() {
    let meta = json!({"name": "pod-env", "annotations": {"a": "b"}});
    let binding = json!({"metadata": meta, "target": {"name": "n"}});
    let mut pod = created("pod-env", "");
    bind(&mut pod, &binding, now()).unwrap();
    assert_eq!(pod.at("spec.nodeName"), "n");
    assert_eq!(annotation(&pod, "a"), Some("b"));
    assert_eq!(pod["status"]["conditions"][0]["type"], "PodScheduled");
    for (pod_edits, binding_edits, code) in [
        (r#"/spec/nodeName="m""#, "", 409),
        (r#"/spec/schedulingGates=[{"name":"g"}]"#, "", 409),
        (r#"/metadata/deletionTimestamp="2025-01-01T00:00:00Z""#, "", 409),
        ("", r#"/metadata/uid="other""#, 409),
        ("", r#"/metadata/name="other""#, 400),
        ("", r#"/target/kind="Pod""#, 500),
    ] {
        let result =
            bind(&mut created("pod-env", pod_edits), &edited(&binding, binding_edits), now());
        assert_eq!(result.unwrap_err().code(), code, "{pod_edits}{binding_edits}");
    }
}

#[test]
fn only_a_bound_unfinished_pod_gets_time_to_stop() {
    for (edits, requested, seconds) in [
        ("", None, 30),
        ("", Some(5), 5),
        ("", Some(-5), 1),
        ("/spec/nodeName", Some(5), 0),
        (r#"/status/phase="Failed""#, None, 0),
    ] {
        assert_eq!(grace_period(&created("pod-dns", edits), requested), seconds, "{edits}");
    }
}

#[test]
fn an_eviction_spends_one_disruption() {
    let eviction = evict(&running_pod("True"), &[budget(1, "")], now()).unwrap();
    let status = &eviction.budget.unwrap()["status"];
    assert_eq!(status["disruptionsAllowed"], 0);
    assert_eq!(status["disruptedPods"], json!({"pod-dns": "2025-01-01T00:00:00Z"}));
    assert_eq!(status["conditions"][0]["reason"], "InsufficientPods");
    assert_eq!(eviction.pod["status"]["conditions"][1]["type"], "DisruptionTarget");
}

#[test]
fn a_spent_budget_holds_back_only_the_pods_that_it_counts_on() {
    let short = "/status/currentHealthy=1";
    let lenient = format!(r#"{short} & /spec/unhealthyPodEvictionPolicy="AlwaysAllow""#);
    for (pod, budgets, refusal) in [
        (running_pod("True"), vec![budget(0, "")], Some(429)),
        (running_pod("True"), vec![budget(1, "/metadata/generation=2")], Some(429)),
        (running_pod("True"), vec![budget(0, "/spec/selector={}")], Some(429)),
        (running_pod("True"), vec![budget(0, "/spec/selector")], None),
        (running_pod("True"), vec![budget(1, ""), budget(1, "")], Some(500)),
        (running_pod("False"), vec![budget(0, "")], None),
        (running_pod("False"), vec![budget(0, short)], Some(429)),
        (running_pod("False"), vec![budget(0, &lenient)], None),
        (created("pod-dns", ""), vec![budget(0, short)], None),
    ] {
        let outcome = evict(&pod, &budgets, now()).map(|it| it.budget).map_err(|it| it.code());
        assert_eq!(outcome, refusal.map_or(Ok(None), Err), "{budgets:?}");
    }
}

#[test]
fn a_pod_without_a_class_gets_the_lowest_default_priority() {
    let mut cluster = cluster();
    for (name, value) in [("upper", 9), ("lower", 3)] {
        cluster.0.push(json!({
            "apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass",
            "metadata": {"name": name}, "value": value, "globalDefault": true,
        }));
    }
    let spec = &cluster.create(sample("pod-env"))["spec"];
    assert_eq!((spec["priorityClassName"].text(), spec["priority"].int()), ("lower", 3));
}

#[test]
fn a_privileged_container_is_accepted() {
    let edit = r#"/spec/containers/0/securityContext={"privileged":true}"#;
    let pod = cluster().create(edited(&sample("pod-env"), edit));
    assert_eq!(pod["spec"]["containers"][0]["securityContext"], json!({"privileged": true}));
}

#[test]
fn a_pods_subresources_take_only_their_own_part() {
    let old = created("pod-sidecar", "");
    let stray = r#"/metadata/labels/a="z" & /spec/containers/0/image="z" & /status/phase="Failed""#;
    let resize = r#"/spec/containers/0/resources/limits/cpu="2" & /spec/containers/0/resources/requests/cpu="2""#;
    let expected = edited(&old, &format!("{resize} & /metadata/generation=2"));
    assert_eq!(updated(&old, "resize", &format!("{resize} & {stray}")), expected);

    let debug = r#"/spec/ephemeralContainers=[{"name":"e","image":"e"}]"#;
    let debugged = updated(&old, "ephemeralcontainers", &format!("{debug} & {stray}"));
    assert_eq!(edited(&debugged, "/spec/ephemeralContainers & /metadata/generation=1"), old);
    let removed = edited(&debugged, "/spec/ephemeralContainers");
    assert_eq!(
        cluster().write(removed, Some(&debugged), "ephemeralcontainers").unwrap_err().code(),
        422
    );
}

#[test]
fn generations_advance_with_what_controllers_act_on() {
    for (key, subresource, edits, generation) in [
        ("deployment", "", r#"/metadata/annotations={"a":"b"}"#, 2),
        ("deployment", "", r#"/metadata/labels={"a":"b"}"#, 1),
        ("deployment", "status", r#"/metadata/annotations={"a":"b"}"#, 1),
        ("replicaset", "", r#"/metadata/annotations={"a":"b"}"#, 1),
        ("template", "", r#"/template/spec/containers/0/image="b""#, 2),
    ] {
        let object = updated(&created(key, ""), subresource, edits);
        assert_eq!(object.at("metadata.generation"), generation, "{key} {edits}");
    }
    let counted = |edits| {
        let set = updated(&created("daemonset", ""), "", edits);
        annotation(&set, "deprecated.daemonset.template.generation").map(str::to_owned)
    };
    assert_eq!(counted("/spec/minReadySeconds=9 & /metadata/annotations").unwrap(), "3");
    assert_eq!(counted(r#"/spec/template/spec/containers/0/image="b""#).unwrap(), "4");
}

#[test]
fn an_autoscaler_survives_being_read_as_v1() {
    let v1 = &kind_of(&sample("hpa-v1")).rules;
    for key in ["hpa-objects", "hpa-container"] {
        let stored = created(key, "");
        let mut object = stored.clone();
        v1.to_served(&mut object);
        assert!(annotation(&object, "autoscaling.alpha.kubernetes.io/metrics").is_some());
        assert_eq!(object.at("spec.metrics"), &Value::Null);
        v1.to_stored(&mut object);
        assert_eq!(object, stored, "{key}");
    }
    let mut served = created("hpa-container", "/spec/behavior/scaleUp");
    v1.to_served(&mut served);
    let behavior = r#"{"ScaleDown":{"StabilizationWindowSeconds":null,"SelectPolicy":"Max","Policies":[{"Type":"Percent","Value":100,"PeriodSeconds":15}],"Tolerance":null}}"#;
    assert_eq!(annotation(&served, "autoscaling.alpha.kubernetes.io/behavior"), Some(behavior));
    let junk = r#"/metadata/annotations={"autoscaling.alpha.kubernetes.io/conditions":"[1]"}"#;
    assert_eq!(cluster().create(edited(&sample("hpa-v1"), junk)), created("hpa-v1", ""));
}
