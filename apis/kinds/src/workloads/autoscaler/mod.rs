//! HorizontalPodAutoscaler. Its rules read `v2`, which is also how it is stored.

mod annotation;
mod v1;
mod validation;

use insula_apis::json::Json;
use insula_apis::kind::{Column, age_cell, scalar_text};
use insula_apis::time::Timestamp;
use insula_apis::{FieldErrors, Kind, Rules, Write};
use serde_json::{Value, json};

use crate::common::{Build, builtin, table};
use crate::pod::defaults::remove_annotations;
use crate::row;

/// Each type of metric and the field that describes it. Of several, the first listed is checked.
const SOURCES: [(&str, &str); 5] = [
    ("Object", "object"),
    ("External", "external"),
    ("Pods", "pods"),
    ("Resource", "resource"),
    ("ContainerResource", "containerResource"),
];
const DEFAULT_CPU_PERCENT: i64 = 80;
const DIRECTIONS: [&str; 2] = ["spec.behavior.scaleUp", "spec.behavior.scaleDown"];

fn kind(api_version: &str, rules: impl Rules + 'static) -> Kind {
    let kind = builtin(api_version, "HorizontalPodAutoscaler", "horizontalpodautoscalers", rules);
    Kind {
        stored_api_version: "autoscaling/v2".into(),
        ..kind.short(&["hpa"]).in_all().with_status()
    }
}

pub fn v2() -> Kind {
    kind("autoscaling/v2", Autoscaler)
}

pub fn v1() -> Kind {
    kind("autoscaling/v1", v1::Autoscaler)
}

fn cpu_target(percent: i64) -> Value {
    let target = json!({"type": "Utilization", "averageUtilization": percent});
    json!({"type": "Resource", "resource": {"name": "cpu", "target": target}})
}

struct Autoscaler;

impl Rules for Autoscaler {
    fn default(&self, object: &mut Value) {
        remove_annotations(object, &v1::ANNOTATIONS);
        let spec = object.slot("spec");
        spec.set_default("minReplicas", 1);
        if spec["metrics"].count() == 0 {
            spec.set("metrics", json!([cpu_target(DEFAULT_CPU_PERCENT)]));
        }
        if let Some(behavior) = spec.get_mut("behavior") {
            let policy = |kind, value| json!({"type": kind, "value": value, "periodSeconds": 15});
            behavior.set_default("scaleUp.stabilizationWindowSeconds", 0);
            behavior.set_default("scaleUp.selectPolicy", "Max");
            behavior.set_default("scaleUp.policies", [policy("Pods", 4), policy("Percent", 100)]);
            behavior.set_default("scaleDown.selectPolicy", "Max");
            behavior.set_default("scaleDown.policies", [policy("Percent", 100)]);
        }
    }

    fn prepare(&self, object: &mut Value, _: &Write) {
        for direction in DIRECTIONS {
            object.at_mut(direction).and_then(|rules| rules.remove_at("tolerance"));
        }
    }

    fn validate(&self, object: &Value, write: &Write, errors: &mut FieldErrors) {
        validation::validate(object, write, errors);
    }

    fn columns(&self) -> Vec<Column> {
        table::between([
            table::text("Reference", "What it scales."),
            table::text("Targets", "Each metric's current value and its target."),
            table::text("MinPods", "The fewest replicas that it asks for."),
            table::text("MaxPods", "The most replicas that it asks for."),
            table::text("Replicas", "How many replicas it last saw."),
        ])
    }

    fn cells(&self, object: &Value, now: Timestamp) -> Vec<Value> {
        let (spec, status) = (&object["spec"], &object["status"]);
        let (scaled, metrics) = (&spec["scaleTargetRef"], spec["metrics"].items());
        let shown = metrics
            .iter()
            .take(2)
            .zip(0..)
            .map(|(metric, i)| progress(metric, &status["currentMetrics"][i]));
        let mut targets = shown.collect::<Vec<_>>().join(", ");
        if metrics.len() > 2 {
            targets += &format!(" + {} more...", metrics.len() - 2);
        }
        row![
            table::name(object),
            format!("{}/{}", scaled["kind"].text(), scaled["name"].text()),
            targets,
            scalar_text(&spec["minReplicas"]),
            spec["maxReplicas"].int(),
            status["currentReplicas"].int(),
            age_cell(object, now),
        ]
    }
}

/// One metric as `current/target`.
fn progress(metric: &Value, status: &Value) -> String {
    let Some((_, field)) = SOURCES.iter().find(|(kind, _)| metric["type"] == *kind) else {
        return "<unknown type>".into();
    };
    let (source, current) = (&metric[field], &status[field]["current"]);
    let target = &source["target"];
    let measure = ["averageValue", "averageUtilization", "value"]
        .into_iter()
        .find(|it| !target[it].is_null());
    let measure = measure.unwrap_or("value");
    let show = |holder: &Value| match &holder[measure] {
        Value::Null => "<unknown>".into(),
        Value::String(amount) => amount.clone(),
        percent => format!("{percent}%"),
    };
    let pair = format!("{}/{}", show(current), show(target));
    match (source["name"].as_str(), *field, measure) {
        (Some(resource), ..) => format!("{resource}: {pair}"),
        (None, "object" | "external", "averageValue") => format!("{pair} (avg)"),
        _ => pair,
    }
}
