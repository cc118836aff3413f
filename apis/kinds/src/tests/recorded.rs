use std::collections::{BTreeSet, HashMap};

use insula_apis::ApiError;

use super::{Cluster, edited, kind_of, now, sample};
use crate::common::prelude::*;

pub struct Sample {
    pub key: &'static str,
    pub written: Value,
    filled_in: &'static str,
    row: &'static str,
}

pub fn samples() -> impl Iterator<Item = Sample> {
    let all = concat!(include_str!("objects.txt"), "\n", include_str!("workload_objects.txt"));
    all.split("\n\n").map(|paragraph| {
        let lines: Vec<_> = paragraph.lines().map(|line| line.split_once(':').unwrap()).collect();
        let [(key, written), (_, filled_in), (_, row)] = lines[..] else { panic!("{paragraph}") };
        let written = serde_json::from_str(written).unwrap();
        Sample { key, written, filled_in: filled_in.trim(), row: row.trim() }
    })
}

/// The objects that the recorded answers rely on.
pub fn cluster() -> Cluster {
    let for_pods = include_str!("workload_cluster.txt").lines().map(|line| line.parse().unwrap());
    Cluster(for_pods.chain([edited(&sample("class"), r#"/metadata/name="grow""#)]).collect())
}

fn subresources(kind: &Kind) -> impl Iterator<Item = &str> {
    let parts = kind.subresources.iter().filter(|it| it.body.is_none());
    parts.map(|it| it.name).chain(kind.has_status.then_some("status"))
}

/// The sample once it has been created and its status has been written.
fn settled(cluster: &Cluster, written: &Value) -> Value {
    let mut stored = cluster.create(written.clone());
    for subresource in subresources(kind_of(written)).filter(|_| written["status"].is_object()) {
        let mut object = stored.clone();
        object["status"] = written["status"].clone();
        stored = cluster.write(object, Some(&stored), subresource).unwrap().0;
    }
    stored
}

/// Replaces the addresses, ports and volume names that were picked at random.
fn without_picks(mut text: String, object: &Value) -> String {
    let volumes = object.at("spec.volumes").items().iter().map(|volume| volume["name"].text());
    for name in volumes.filter(|name| name.starts_with("kube-api-access-")) {
        text = text.replace(name, "token");
    }
    for claim in crate::service::claims(object) {
        match claim.split_once('/').unwrap() {
            (_, "10.0.0.9" | "30009") => {}
            ("ip", address) => text = text.replace(address, "picked"),
            (_, port) => text = text.replace(port, "1"),
        }
    }
    text
}

fn outcome(result: Result<(Value, Vec<String>), ApiError>) -> String {
    let error = match result {
        Ok((_, warnings)) if warnings.is_empty() => return "accepted".into(),
        Ok((_, warnings)) => return Vec::from_iter(BTreeSet::from_iter(warnings)).join(" & "),
        Err(error) if error.code() != 422 => return error.code().to_string(),
        Err(error) => error,
    };
    let causes = error.details.iter().flat_map(|details| &details.causes);
    let causes = causes.map(|it| format!("{}:{}", it.field, it.reason.replace("FieldValue", "")));
    Vec::from_iter(BTreeSet::from_iter(causes)).join(" ")
}

#[test]
fn samples_are_stored_as_upstream_stores_them() {
    for sample in samples() {
        let mut stored = cluster().create(sample.written.clone());
        stored.remove_at("metadata.uid");
        stored.remove_at("metadata.creationTimestamp");
        let stored: Value = without_picks(stored.to_string(), &stored).parse().unwrap();
        assert_eq!(stored, edited(&sample.written, sample.filled_in), "{}", sample.key);
    }
}

/// As much of an object as its kind says that its row needs.
fn for_cells(object: &Value) -> Value {
    let projection = insula_apis::Projection::new(kind_of(object).rules.cell_fields());
    projection.read(object.to_string().as_bytes()).unwrap()
}

#[test]
fn samples_have_upstreams_table_rows() {
    for sample in samples() {
        let (rules, stored) =
            (&kind_of(&sample.written).rules, settled(&cluster(), &sample.written));
        let cells = rules.cells(&for_cells(&stored), now());
        assert_eq!(cells.len(), rules.columns().len(), "{}", sample.key);
        assert_eq!(without_picks(json!(cells).to_string(), &stored), sample.row, "{}", sample.key);
    }
}

#[test]
fn writes_have_upstreams_outcomes() {
    let cluster = cluster();
    let states = samples().map(|it| (it.key, (settled(&cluster, &it.written), it.written)));
    let states: HashMap<_, _> = states.collect();
    for case in concat!(include_str!("cases.txt"), include_str!("workload_cases.txt")).lines() {
        let parts: Vec<_> = case.splitn(4, " | ").collect();
        let [key, verb, edits, expected] = parts[..] else { panic!("{case}") };
        let (stored, written) = &states[key];
        let result = match verb {
            "create" => cluster.write(edited(written, edits), None, ""),
            "update" => cluster.write(edited(stored, edits), Some(stored), ""),
            subresource => cluster.write(edited(stored, edits), Some(stored), subresource),
        };
        assert_eq!(outcome(result), expected, "{case}");
    }
}

fn damage(value: &mut Value, random: &mut fastrand::Rng) {
    let texts = ["", "None", "é/é", "::", "10.0.0.1/0", "-1", "LoadBalancer", "Approved", "AA=="];
    match value {
        Value::String(text) => *text = texts[random.usize(..texts.len())].into(),
        Value::Number(_) => *value = [0, -1, i32::MAX, i32::MIN][random.usize(..4)].into(),
        _ if value.count() == 0 || random.u8(..8) == 0 => *value = Value::Null,
        Value::Array(items) if random.bool() => items.push(items[0].clone()),
        Value::Array(items) => damage(random.choice(items.iter_mut()).unwrap(), random),
        _ => damage(random.choice(value.make_object().values_mut()).unwrap(), random),
    }
}

#[test]
fn whatever_is_accepted_is_in_decoded_form_and_can_be_shown() {
    let (cluster, mut random) = (cluster(), fastrand::Rng::with_seed(7));
    for sample in samples() {
        let (kind, old) = (kind_of(&sample.written), settled(&cluster, &sample.written));
        let ways: Vec<_> = subresources(kind).chain([""]).map(Some).chain([None]).collect();
        for _ in 0..60 {
            let way = ways[random.usize(..ways.len())];
            let mut object = way.map_or(&sample.written, |_| &old).clone();
            for (name, part) in object.make_object() {
                if !matches!(name.as_str(), "apiVersion" | "kind" | "metadata") && random.bool() {
                    damage(part, &mut random);
                }
            }
            let result = cluster.write(object, way.map(|_| &old), way.unwrap_or_default());
            let Ok((stored, _)) = result else { continue };
            let mut again = stored.clone();
            kind.schema.decode(&mut again).unwrap();
            assert_eq!(again, stored, "{}", sample.key);
            let cells = kind.rules.cells(&stored, now());
            assert_eq!(cells.len(), kind.rules.columns().len());
            assert_eq!(kind.rules.cells(&for_cells(&stored), now()), cells, "{}", sample.key);
        }
    }
}

#[test]
fn both_event_apis_read_one_stored_form() {
    let (core, newer) =
        (cluster().create(sample("event-timed")), cluster().create(sample("event-new")));
    let (rules, mut event) = (&kind_of(&newer).rules, newer.clone());
    rules.to_stored(&mut event);
    assert_eq!(edited(&event, r#"/apiVersion="v1""#), core);
    rules.to_served(&mut event);
    assert_eq!(event, newer);
    assert_eq!(rules.field_value(&newer, "regarding.name"), "p");
    assert_eq!(kind_of(&core).rules.field_value(&core, "source"), "example.com/c");
}

#[test]
fn refusals_never_show_a_secrets_values() {
    let old = cluster().create(sample("secret"));
    let edits = r#"/type="kubernetes.io/dockercfg" & /stringData={".dockercfg":"\"hunter2\"","bad key":"hunter2"}"#;
    let refusal = cluster().write(edited(&old, edits), Some(&old), "").unwrap_err();
    let status = refusal.to_status().to_string();
    assert!(status.contains("data[bad key]") && status.contains("data[.dockercfg]"));
    assert!(
        !status.contains("hunter2") && !status.contains("aHVudGVy") && !status.contains("Imh1bnRl")
    );
}

#[test]
fn data_may_fill_one_mebibyte_and_no_more() {
    for (key, field, blamed) in [("cm", "data", "[]"), ("secret", "stringData", "data")] {
        let of_size = |size: usize| {
            let mut object = sample(key);
            // The sample has one byte in another field.
            object[field] = json!({"big": "x".repeat(size - 1)});
            outcome(cluster().write(object, None, ""))
        };
        assert_eq!(of_size(1 << 20), "accepted");
        assert_eq!(of_size((1 << 20) + 1), format!("{blamed}:TooLong"));
    }
}

#[test]
fn a_volumes_affinity_may_move_from_a_beta_label_to_its_successor_only() {
    let keyed = |volume: &Value, label: &str| {
        let key = "/spec/nodeAffinity/required/nodeSelectorTerms/0/matchExpressions/0/key";
        edited(volume, &format!("{key}={label:?}"))
    };
    let change = |from, to| {
        let old = cluster().create(keyed(&sample("pv-local"), from));
        outcome(cluster().write(keyed(&old, to), Some(&old), ""))
    };
    assert_eq!(change("beta.kubernetes.io/os", "kubernetes.io/os"), "accepted");
    assert_eq!(change("beta.kubernetes.io/os", "kubernetes.io/arch"), "nodeAffinity:Invalid");
    assert_eq!(change("kubernetes.io/os", "beta.kubernetes.io/os"), "nodeAffinity:Invalid");
}

#[test]
fn only_finalize_changes_a_namespaces_finalizers() {
    let old = cluster().create(sample("ns"));
    let emptied = edited(&old, r#"/spec/finalizers & /status/phase="Terminating""#);
    let after = |subresource| cluster().write(emptied.clone(), Some(&old), subresource).unwrap().0;
    assert_eq!(after(""), old);
    assert_eq!(after("finalize"), edited(&old, "/spec/finalizers"));
}

#[test]
fn a_signing_request_names_only_the_user_that_the_server_saw() {
    let mut request = cluster().create(sample("csr"));
    assert_eq!(request.at("spec.username"), &Value::Null);
    crate::set_requester(&mut request, &json!({"username": "u", "uid": "", "groups": ["g"]}));
    let spec = &request["spec"];
    assert_eq!(json!([spec["username"], spec["uid"], spec["groups"]]), json!(["u", null, ["g"]]));
}

#[test]
fn each_kind_is_listed_once_and_in_a_known_group() {
    let kinds = crate::all();
    let distinct: BTreeSet<_> = kinds.iter().map(|kind| (&kind.resource, &kind.version)).collect();
    assert_eq!(distinct.len(), kinds.len());
    assert!(kinds.iter().all(|kind| crate::GROUPS.contains(&&*kind.group)));
    assert_eq!(kinds[0].plural(), "bindings");
}
