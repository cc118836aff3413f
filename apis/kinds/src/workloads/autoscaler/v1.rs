//! `autoscaling/v1`, which has fields for CPU alone and carries all else in annotations.

use std::sync::LazyLock;

use insula_apis::json::Json;
use insula_apis::kind::Column;
use insula_apis::schema::{self, SchemaRef};
use insula_apis::time::Timestamp;
use insula_apis::{FieldErrors, Rules, Write};
use serde_json::{Value, json};

use super::{Autoscaler as V2, DEFAULT_CPU_PERCENT, annotation, cpu_target};
use crate::pod::defaults::remove_annotations;

const METRICS: &str = "autoscaling.alpha.kubernetes.io/metrics";
const CURRENT_METRICS: &str = "autoscaling.alpha.kubernetes.io/current-metrics";
const BEHAVIOR: &str = "autoscaling.alpha.kubernetes.io/behavior";
const CONDITIONS: &str = "autoscaling.alpha.kubernetes.io/conditions";
pub const ANNOTATIONS: [&str; 4] = [METRICS, CURRENT_METRICS, BEHAVIOR, CONDITIONS];
const TARGET_CPU: &str = "spec.targetCPUUtilizationPercentage";
const CURRENT_CPU: &str = "status.currentCPUUtilizationPercentage";

static V2_SCHEMA: LazyLock<Option<SchemaRef>> =
    LazyLock::new(|| schema::builtin("autoscaling/v2", "HorizontalPodAutoscaler"));

/// The path of each field of a metric source in `v2`, its name in `v1`, and whether `v1` holds a
/// zero quantity where `v2` has none.
type Renames = &'static [(&'static str, &'static str, bool)];

fn renames(source: &str, is_status: bool) -> Renames {
    match (source, is_status) {
        ("object", false) => &[
            ("describedObject", "target", false),
            ("metric.name", "metricName", false),
            ("target.value", "targetValue", true),
            ("metric.selector", "selector", false),
            ("target.averageValue", "averageValue", false),
        ],
        ("object", true) => &[
            ("describedObject", "target", false),
            ("metric.name", "metricName", false),
            ("current.value", "currentValue", true),
            ("metric.selector", "selector", false),
            ("current.averageValue", "averageValue", false),
        ],
        ("pods", false) => &[
            ("metric.name", "metricName", false),
            ("target.averageValue", "targetAverageValue", true),
            ("metric.selector", "selector", false),
        ],
        ("pods", true) => &[
            ("metric.name", "metricName", false),
            ("current.averageValue", "currentAverageValue", true),
            ("metric.selector", "selector", false),
        ],
        ("external", false) => &[
            ("metric.name", "metricName", false),
            ("metric.selector", "metricSelector", false),
            ("target.value", "targetValue", false),
            ("target.averageValue", "targetAverageValue", false),
        ],
        ("external", true) => &[
            ("metric.name", "metricName", false),
            ("metric.selector", "metricSelector", false),
            ("current.value", "currentValue", true),
            ("current.averageValue", "currentAverageValue", false),
        ],
        (_, false) => &[
            ("name", "name", false),
            ("target.averageUtilization", "targetAverageUtilization", false),
            ("target.averageValue", "targetAverageValue", false),
            ("container", "container", false),
        ],
        (_, true) => &[
            ("name", "name", false),
            ("current.averageUtilization", "currentAverageUtilization", false),
            ("current.averageValue", "currentAverageValue", true),
            ("container", "container", false),
        ],
    }
}

fn convert_metric(metric: &Value, convert: impl Fn(&str, &Value) -> Value) -> Value {
    let mut converted = json!({"type": metric["type"].text()});
    for (_, source) in super::SOURCES.iter().filter(|(_, source)| metric[source].is_object()) {
        converted.set(source, convert(source, &metric[source]));
    }
    converted
}

fn metric_to_v1(metric: &Value, is_status: bool) -> Value {
    convert_metric(metric, |kind, source| {
        let mut flat = json!({});
        for &(path, name, has_zero) in renames(kind, is_status) {
            flat.set(name, source.at(path).clone());
            if has_zero {
                flat.set_default(name, "0");
            }
        }
        flat
    })
}

fn metric_to_v2(metric: &Value, is_status: bool) -> Value {
    convert_metric(metric, |kind, flat| {
        let mut source = json!({});
        for &(path, name, has_zero) in renames(kind, is_status) {
            source.set(path, flat[name].clone());
            if has_zero {
                source.set_default(path, "0");
            }
        }
        if !is_status {
            let has = |measure: &str| !source["target"][measure].is_null();
            let is_total = has("value") && !(kind == "object" && has("averageValue"));
            let stated = [("Utilization", has("averageUtilization")), ("Value", is_total)];
            source.set(
                "target.type",
                stated.iter().find(|it| it.1).map_or("AverageValue", |it| it.0),
            );
        }
        source
    })
}

/// The CPU utilization that a metric's `target` or `current` states.
fn cpu_percent(metric: &Value, side: &str) -> Option<i64> {
    let is_cpu = metric["type"] == "Resource" && metric.at("resource.name") == "cpu";
    metric["resource"][side]["averageUtilization"].as_i64().filter(|_| is_cpu)
}

fn to_v1(object: &mut Value) {
    let [metrics, current, behavior, conditions] =
        ["spec.metrics", "status.currentMetrics", "spec.behavior", "status.conditions"]
            .map(|path| object.remove_at(path).unwrap_or_default());
    object.set(TARGET_CPU, metrics.items().iter().find_map(|it| cpu_percent(it, "target")));
    object.set(CURRENT_CPU, current.items().iter().rev().find_map(|it| cpu_percent(it, "current")));
    object.set_default("status.currentReplicas", 0);
    let others = metrics.items().iter().filter(|metric| cpu_percent(metric, "target").is_none());
    let carried = [
        (METRICS, others.map(|metric| metric_to_v1(metric, false)).collect()),
        (
            CURRENT_METRICS,
            current.items().iter().map(|metric| metric_to_v1(metric, true)).collect(),
        ),
        (BEHAVIOR, annotation::from_behavior(&behavior)),
        (CONDITIONS, conditions),
    ];
    for (key, value) in carried.into_iter().filter(|(_, value)| value.count() > 0) {
        object
            .slot("metadata.annotations")
            .make_object()
            .insert(key.into(), annotation::text(&value).into());
    }
}

/// `value` as a `v2` autoscaler holds it at `path`, unless it has the wrong shape.
fn decoded(path: &str, value: Value) -> Option<Value> {
    let mut holder = json!({});
    holder.set(path, value);
    V2_SCHEMA.as_ref()?.decode(&mut holder).ok()?;
    holder.remove_at(path).filter(|value| value.count() > 0)
}

fn to_v2(object: &mut Value) {
    // As upstream, an annotation that cannot be read is ignored.
    let [metrics, current, behavior, conditions] = ANNOTATIONS.map(|key| {
        serde_json::from_str::<Value>(object.at("metadata.annotations")[key].text())
            .unwrap_or_default()
    });
    remove_annotations(object, &ANNOTATIONS);
    let convert = |list: &Value, is_status| {
        list.items().iter().map(|it| metric_to_v2(it, is_status)).collect()
    };
    let mut metrics = decoded("spec.metrics", convert(&metrics, false)).unwrap_or_default();
    let percent = object.remove_at(TARGET_CPU).map(|percent| percent.int());
    let percent = percent.or(metrics.is_null().then_some(DEFAULT_CPU_PERCENT));
    metrics.make_list().extend(percent.map(cpu_target));
    object.set("spec.metrics", metrics);
    object.set("spec.behavior", decoded("spec.behavior", annotation::to_behavior(&behavior)));
    object.set("status.conditions", decoded("status.conditions", conditions));
    let cpu = object.remove_at(CURRENT_CPU).map(|percent| {
        let resource = json!({"name": "cpu", "current": {"averageUtilization": percent}});
        json!([{"type": "Resource", "resource": resource}])
    });
    let current = decoded("status.currentMetrics", convert(&current, true));
    *object.slot("status.currentMetrics") = current.or(cpu).unwrap_or_default();
    if object.at("status.currentReplicas") == 0 {
        object.remove_at("status.currentReplicas");
    }
}

fn as_v2(object: &Value) -> Value {
    let mut object = object.clone();
    to_v2(&mut object);
    object
}

pub struct Autoscaler;

impl Rules for Autoscaler {
    fn default(&self, object: &mut Value) {
        object.set_default("spec.minReplicas", 1);
    }

    /// The annotations belong to `spec` and `status`, so they are kept or reset with them.
    fn prepare(&self, object: &mut Value, write: &Write) {
        to_v2(object);
        let old = write.old.map(as_v2).unwrap_or_else(|| json!({"status": {"desiredReplicas": 0}}));
        let kept = if write.subresource == "status" { "spec" } else { "status" };
        object.set(kept, old[kept].clone());
        V2.prepare(object, write);
        to_v1(object);
    }

    fn validate(&self, object: &Value, write: &Write, errors: &mut FieldErrors) {
        V2.validate(&as_v2(object), write, errors);
    }

    fn columns(&self) -> Vec<Column> {
        V2.columns()
    }

    fn cells(&self, object: &Value, now: Timestamp) -> Vec<Value> {
        V2.cells(&as_v2(object), now)
    }

    fn converts(&self) -> bool {
        true
    }

    fn to_stored(&self, object: &mut Value) {
        to_v2(object);
        V2.default(object);
    }

    fn to_served(&self, object: &mut Value) {
        to_v1(object);
    }
}
