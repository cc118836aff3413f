//! The admission that upstream applies to pods by default.

use insula_apis::json::Json;
use insula_apis::{ApiError, Resource};
use serde_json::{Value, json};

use super::{prepare, service_account};
use crate::common::resources::same_amounts;
use crate::{Lookup, SYSTEM_PRIORITY_CLASSES};

const PRIORITY_CLASSES: Resource = Resource::of("priorityclasses.scheduling.k8s.io");
const RUNTIME_CLASSES: Resource = Resource::of("runtimeclasses.node.k8s.io");
/// Merging compares every pair, so longer lists are only joined.
const MOST_MERGED_TOLERATIONS: usize = 256;

/// Gives a pod its service account, priority, default tolerations and runtime class settings.
///
/// Call it for writes to the pod itself and to `ephemeralcontainers`, with `metadata.namespace`
/// set. Every refusal is a 403.
pub fn admit(pod: &mut Value, old: Option<&Value>, cluster: &impl Lookup) -> Result<(), ApiError> {
    let outcome = match old {
        None => admit_new(pod, cluster),
        Some(old) => admit_change(pod, old, cluster),
    };
    outcome.map_err(|why| {
        let meta = &pod["metadata"];
        let name = meta.get("name").or(meta.get("generateName")).map_or("Unknown", Json::text);
        ApiError::forbidden(&Resource::PODS, name, why)
    })
}

fn admit_new(pod: &mut Value, cluster: &impl Lookup) -> Result<(), String> {
    crate::limits::ranger::default_resources(pod, cluster)?;
    service_account::admit(pod, cluster)?;
    let spec = pod.slot("spec");
    resolve_priority(spec, cluster)?;
    tolerate_brief_outages(spec);
    apply_runtime_class(spec, cluster)
}

fn admit_change(pod: &mut Value, old: &Value, cluster: &impl Lookup) -> Result<(), String> {
    for field in ["spec.priority", "spec.preemptionPolicy"] {
        if pod.at(field).is_null() {
            prepare::restore(pod, old, &[field]);
        }
    }
    tolerate_brief_outages(pod.slot("spec"));
    service_account::admit_ephemeral_containers(pod, old, cluster)
}

fn resolve_priority(spec: &mut Value, cluster: &impl Lookup) -> Result<(), String> {
    let class = match spec["priorityClassName"].text() {
        "" => {
            let classes = cluster.list(&PRIORITY_CLASSES, "").into_iter();
            let defaults = classes.filter(|class| class["globalDefault"].flag());
            let class = defaults.min_by_key(|class| class["value"].int()).unwrap_or_default();
            spec.set("priorityClassName", class.at("metadata.name").clone());
            class
        }
        name => {
            let system = SYSTEM_PRIORITY_CLASSES.iter().find(|(system, _)| *system == name);
            let class = system.map(|(_, value)| json!({"value": value}));
            class
                .or_else(|| cluster.get(&PRIORITY_CLASSES, "", name))
                .ok_or_else(|| format!("no PriorityClass with name {name} was found"))?
        }
    };
    let policy = class["preemptionPolicy"].as_str().unwrap_or("PreemptLowerPriority");
    for (field, value, described) in [
        ("priority", json!(class["value"].int()), "integer value of priority"),
        ("preemptionPolicy", json!(policy), "string value of PreemptionPolicy"),
    ] {
        if let Some(stated) = spec.get(field).filter(|stated| **stated != value) {
            let [stated, value] = [stated, &value].map(insula_apis::kind::scalar_text);
            return Err(format!(
                "the {described} ({stated}) must not be provided in pod spec; priority admission \
                 controller computed {value} from the given PriorityClass name"
            ));
        }
        spec.set(field, value);
    }
    Ok(())
}

fn tolerate_brief_outages(spec: &mut Value) {
    let tolerations = spec.slot("tolerations").make_list();
    for key in ["node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable"] {
        let covers = |toleration: &Value| {
            [key, ""].contains(&toleration["key"].text())
                && ["NoExecute", ""].contains(&toleration["effect"].text())
        };
        if !tolerations.iter().any(covers) {
            tolerations.push(json!({
                "key": key, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300,
            }));
        }
    }
}

fn apply_runtime_class(spec: &mut Value, cluster: &impl Lookup) -> Result<(), String> {
    let class = match spec["runtimeClassName"].as_str() {
        Some(name) => cluster
            .get(&RUNTIME_CLASSES, "", name)
            .ok_or_else(|| format!("pod rejected: RuntimeClass {name:?} not found"))?,
        None => Value::Null,
    };
    let (stated, fixed) = (&spec["overhead"], class.at("overhead.podFixed"));
    if stated.count() > 0 && !same_amounts(stated, fixed) {
        let why = match class["overhead"] {
            Value::Null => "Pod Overhead set without corresponding RuntimeClass defined Overhead",
            _ => "Pod's Overhead doesn't match RuntimeClass's defined Overhead",
        };
        return Err(format!("pod rejected: {why}"));
    }
    spec.set("overhead", fixed.clone());
    let Some(scheduling) = class.get("scheduling") else { return Ok(()) };
    for (key, wanted) in scheduling["nodeSelector"].entries() {
        let own = spec.slot("nodeSelector").make_object().entry(key).or_insert(wanted.clone());
        if own != wanted {
            return Err(format!(
                "conflict: runtimeClass.scheduling.nodeSelector[{key}] = {}; \
                 pod.spec.nodeSelector[{key}] = {}",
                wanted.text(),
                own.text()
            ));
        }
    }
    let tolerations = spec.slot("tolerations").make_list();
    tolerations.extend_from_slice(scheduling["tolerations"].items());
    if tolerations.len() <= MOST_MERGED_TOLERATIONS {
        *tolerations = without_redundant(tolerations);
    }
    Ok(())
}

fn without_redundant(tolerations: &[Value]) -> Vec<Value> {
    let mut kept: Vec<Value> = Vec::new();
    for (index, this) in tolerations.iter().enumerate() {
        let later = tolerations[index + 1..].iter().filter(|later| *later != this);
        if !kept.iter().chain(later).any(|other| other == this || includes(other, this)) {
            kept.push(this.clone());
        }
    }
    kept
}

/// Whether `wide` tolerates all that `narrow` does.
fn includes(wide: &Value, narrow: &Value) -> bool {
    let same = |field: &str| wide[field] == narrow[field];
    let seconds = |toleration: &Value| toleration["tolerationSeconds"].as_i64().unwrap_or(i64::MAX);
    let key_and_value = match wide["operator"].text() {
        "Exists" => same("key") || wide["key"].is_null(),
        "Equal" | "" => same("key") && same("value") && narrow["operator"] == "Equal",
        _ => false,
    };
    key_and_value
        && (same("effect") || wide["effect"].is_null())
        && (wide["effect"] != "NoExecute" || seconds(wide) >= seconds(narrow))
}
