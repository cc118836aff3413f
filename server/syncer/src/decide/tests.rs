use insula_apis::Resource;
use insula_apis::json::Json;
use insula_apis::time::Timestamp;
use insula_placement::delivery::SECRETS;
use serde_json::{Value, json};

use super::capacity::{Amounts, Room, offered_by, provisioned};
use super::marks::{Origin, Owner, Stamp};
use super::status::Obstacle;
use super::{config, pod, status, step};

const NOW: Timestamp = Timestamp::UNIX_EPOCH;

fn stamped<T>([server, target, cluster, namespace]: [&str; 4], work: impl Fn(&Stamp) -> T) -> T {
    let origin = Origin { cluster: cluster.into(), namespace: namespace.into() };
    work(&Stamp { owner: &Owner::new(server, target), origin: &origin })
}

const SHOP: [&str; 4] = ["uid", "east", "root", "shop"];

fn original(spec: Value) -> Value {
    json!({"metadata": {"name": "web", "namespace": "shop", "uid": "1"}, "spec": spec})
}

fn copy_of(original: &Value) -> Result<Value, Obstacle> {
    stamped(SHOP, |stamp| pod::copy(original, stamp))
}

fn with(mut object: Value, path: &str, value: impl Into<Value>) -> Value {
    object.set(path, value);
    object
}

#[test]
fn every_part_of_its_origin_changes_a_namespaces_name() {
    let name = |parts| stamped(parts, |stamp| stamp.namespace_name());
    for index in 0..4 {
        let mut other = SHOP;
        other[index] = "other";
        assert_ne!(name(other), name(SHOP));
    }
    assert_ne!(name(["u", "t", "a-b", "c"]), name(["u", "t", "a", "b-c"]));
}

#[test]
fn a_copy_has_no_token_and_nothing_of_the_real_clusters() {
    let token = json!({"serviceAccountToken": {"path": "token"}});
    let mut pod = original(json!({
        "nodeName": "n", "serviceAccountName": "admin", "priorityClassName": "system-node-critical",
        "tolerations": [{"operator": "Exists"}, {"key": "example.com/gpu"}],
        "affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [
            {"topologyKey": "zone", "namespaceSelector": {}},
        ]}},
        "volumes": [
            {"name": "kube-api-access-x", "projected": {"sources": [token]}},
            {"name": "own", "projected": {"sources": [token, {"configMap": {"name": "kube-root-ca.crt"}}]}},
        ],
        "containers": [{
            "volumeMounts": [{"name": "kube-api-access-x"}, {"name": "own"}],
            "resources": {"requests": {"example.com/gpu": "1"}},
        }],
    }));
    pod.set("metadata.finalizers", json!(["a/b"]));
    pod.set("metadata.labels", json!({"insula.dev/syncer": "another's"}));
    let copy = copy_of(&pod).unwrap();
    let expected = json!({
        "automountServiceAccountToken": false, "enableServiceLinks": false,
        "tolerations": [{"key": "example.com/gpu"}],
        "affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [
            {"topologyKey": "zone"},
        ]}},
        "volumes": [
            {"name": "own", "projected": {"sources": [{"configMap": {"name": "insula-kube-root-ca.crt"}}]}},
        ],
        "containers": [{
            "volumeMounts": [{"name": "own"}],
            "resources": {"requests": {"example.com/gpu": "1"}},
        }],
    });
    assert_eq!(copy["spec"], expected);
    assert!(copy.at("metadata.finalizers").is_null());
    assert!(stamped(SHOP, |stamp| stamp.owner.owns(&copy)));
    for kind in ["persistentVolumeClaim", "ephemeral", "hostPath", "csi", "nfs"] {
        let pod = original(json!({"volumes": [{"name": "v", kind: {}}]}));
        assert!(copy_of(&pod).unwrap_err().message.contains(kind));
    }
}

#[test]
fn a_resource_that_any_node_can_give_earns_no_toleration() {
    let taint = "node-role.kubernetes.io/control-plane";
    for limit in ["0", "1"] {
        let resources = json!({"limits": {taint: limit}, "requests": {taint: "0"}});
        let spec =
            json!({"tolerations": [{"key": taint}], "containers": [{"resources": resources}]});
        assert_eq!(*copy_of(&original(spec)).unwrap().at("spec.tolerations"), json!([]));
    }
}

#[test]
fn a_copy_without_an_original_gets_a_minute_to_stop() {
    for (own, given) in [(30, None), (31_536_000, Some(60))] {
        let copy = copy_of(&original(json!({"terminationGracePeriodSeconds": own}))).unwrap();
        let steps = step::next(None, Some(&copy));
        assert!(matches!(steps[..], [step::Step::Stop { grace, .. }] if grace == given));
    }
}

#[test]
fn copies_stay_within_the_slices_and_are_held_for_while_they_run() {
    let cpu = |amount| json!({"cpu": amount});
    let pod = |amount| original(json!({"containers": [{"resources": {"requests": cpu(amount)}}]}));
    let running = copy_of(&pod("3")).unwrap();
    let copies = [running.clone(), with(running, "status.phase", "Failed")];
    let mut room = Room::new(Amounts::read(&cpu("4")), &copies);
    assert_eq!(
        ["2", "1", "1m", "0"].map(|it| room.take(&pod(it)).is_ok()),
        [false, true, false, true]
    );
    assert_eq!(Room::new(Amounts::read(&cpu("1")), &copies).held().to_value(), cpu("3"));
}

#[test]
fn a_token_secret_becomes_plain_data_and_renamed_copies_stay_apart() {
    let annotations = json!({"kubernetes.io/service-account.name": "default"});
    let secret = json!({
        "metadata": {"name": "s", "annotations": annotations},
        "type": "kubernetes.io/service-account-token",
    });
    let copy = stamped(SHOP, |stamp| config::copy(&SECRETS, &secret, stamp));
    assert!(copy["type"] == "Opaque" && !copy.to_string().contains("service-account"));
    let name = |name| config::name_of_copy(&Resource::CONFIG_MAPS, name);
    assert_ne!(name("kube-root-ca.crt"), name("insula-kube-root-ca.crt"));
}

#[test]
fn only_a_change_of_the_original_amends_a_copy() {
    let pod = with(original(json!({})), "metadata.labels", json!({"a": "1", "b": "2"}));
    let copy = with(copy_of(&pod).unwrap(), "metadata.labels.theirs", "3");
    assert_eq!(pod::amendment(&pod, &copy), None);
    let patch = pod::amendment(&with(pod, "metadata.labels", json!({"a": "4"})), &copy).unwrap();
    assert_eq!(*patch.at("metadata.labels"), json!({"a": "4", "b": null}));
}

#[test]
fn a_pod_runs_at_most_once_and_goes_after_its_copy() {
    let new = original(json!({}));
    let copy = copy_of(&new).unwrap();
    let running = status::following(&new, &copy, NOW).unwrap();
    let deleted = |pod: &Value, grace: i64| {
        let pod = with(pod.clone(), "metadata.deletionTimestamp", "soon");
        with(pod, "metadata.deletionGracePeriodSeconds", grace)
    };
    let held = with(deleted(&running, 30), "metadata.finalizers", json!(["a/b"]));
    let cases = [
        (Some(new.clone()), None, "Start"),
        (Some(with(new.clone(), "spec.schedulingGates", json!([{}]))), None, ""),
        (Some(with(new.clone(), "status.phase", "Succeeded")), None, ""),
        (Some(with(new.clone(), "metadata.uid", "2")), Some(copy.clone()), "Stop"),
        (Some(running.clone()), Some(copy.clone()), "Report"),
        (Some(running.clone()), None, "Mourn"),
        (Some(status::lost(&running, NOW)), None, ""),
        (Some(status::lost(&running, NOW)), Some(copy.clone()), "Stop"),
        (Some(deleted(&running, 30)), Some(copy.clone()), "Report Stop"),
        (Some(deleted(&running, 30)), Some(deleted(&copy, 30)), "Report"),
        (Some(deleted(&running, 5)), Some(deleted(&copy, 30)), "Report Stop"),
        (Some(deleted(&running, 30)), None, "Release"),
        (Some(held.clone()), None, "Mourn"),
        (Some(status::lost(&held, NOW)), None, "Release"),
        (Some(deleted(&status::lost(&held, NOW), 0)), None, ""),
        (None, Some(copy.clone()), "Stop"),
        (None, Some(deleted(&copy, 30)), ""),
        (None, Some(deleted(&copy, 3600)), "Stop"),
        (Some(deleted(&running, 3600)), Some(deleted(&copy, 3600)), "Report"),
        (Some(deleted(&running, 0)), Some(deleted(&copy, 3600)), "Report Stop"),
    ];
    for (index, (original, copy, expected)) in cases.iter().enumerate() {
        let steps = step::next(original.as_ref(), copy.as_ref());
        let word = |step| format!("{step:?}").split([' ', '(']).next().unwrap().to_owned();
        assert_eq!(steps.iter().map(word).collect::<Vec<_>>().join(" "), *expected, "case {index}");
    }
}

#[test]
fn what_a_pod_has_been_told_is_not_written_again() {
    let (pod, later) = (original(json!({})), Timestamp::MAX);
    let refused = status::held_back(&pod, &Obstacle::new("Refused", "request 1"), NOW).unwrap();
    assert_eq!(status::held_back(&refused, &Obstacle::new("Refused", "request 2"), later), None);
    let ready = json!({"type": "Ready", "status": "True", "observedGeneration": 7});
    let copy = json!({"status": {"phase": "Running", "conditions": [ready]}});
    let told = status::following(&refused, &copy, NOW).unwrap();
    assert!(told.at("status.phase") == "Running" && told.at("status.message").is_null());
    assert_eq!(status::following(&told, &copy, later), None);
}

#[test]
fn nodes_count_unless_tenants_cannot_be_scheduled_there() {
    let node = json!({"status": {"allocatable": {"cpu": "4", "example.com/gpu": "1"}}});
    let taint = |key, effect| json!([{"key": key, "effect": effect}]);
    let ready = |status| json!([{"type": "Ready", "status": status}]);
    for (path, value, counts) in [
        ("status.conditions", ready("True"), true),
        ("status.conditions", ready("Unknown"), false),
        ("spec.unschedulable", json!(true), false),
        ("spec.taints", taint("node.kubernetes.io/not-ready", "NoSchedule"), true),
        ("spec.taints", taint("example.com/gpu", "NoSchedule"), true),
        ("spec.taints", taint("dedicated", "PreferNoSchedule"), true),
        ("spec.taints", taint("dedicated", "NoSchedule"), false),
    ] {
        let node = with(node.clone(), path, value);
        assert_eq!(offered_by(&node) != Amounts::default(), counts, "{node}");
    }
}

#[test]
fn a_namespace_is_provisioned_once_and_until_it_is_let_go() {
    let placement = json!({
        "metadata": {"namespace": "shop", "annotations": {"kcp.io/cluster": "root"}},
        "status": {"slice": {"cpu": "100m"}, "slices": {"east": 3}},
    });
    let holding = |name, cpu| {
        let held = Amounts::read(&json!({"cpu": cpu}));
        stamped(["uid", "east", "root", name], |stamp| stamp.namespace(&held, None))
    };
    let placements = [placement];
    let cpu = |namespaces: &[Value]| provisioned("east", &placements, namespaces).to_value();
    assert_eq!(cpu(&[]), json!({"cpu": "300m"}));
    assert_eq!(cpu(&[holding("shop", "200m")]), json!({"cpu": "300m"}));
    assert_eq!(cpu(&[holding("shop", "500m"), holding("withdrawn", "1")]), json!({"cpu": "1500m"}));
}
