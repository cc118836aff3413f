//! A quota's scopes, and the traits of an object that they test.

use insula_apis::json::Json;
use serde_json::Value;

/// All that a scope can ask about an object. Usage is summed separately for each distinct one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Traits<'a> {
    pub is_pod: bool,
    pub has_deadline: bool,
    pub is_best_effort: bool,
    pub has_cross_namespace_affinity: bool,
    /// A pod's priority class, or a claim's volume attributes class.
    pub class: &'a str,
}

impl<'a> Traits<'a> {
    /// The name of the meter that sums `key` over the objects with these traits.
    pub fn meter(&self, key: &str) -> String {
        let flags = [
            self.is_pod,
            self.has_deadline,
            self.is_best_effort,
            self.has_cross_namespace_affinity,
        ];
        let flags: String = flags.iter().map(|set| if *set { '1' } else { '0' }).collect();
        format!("{}{flags}{}", meter_prefix(key), self.class)
    }

    pub fn of_meter(meter: &'a str) -> Self {
        let traits = meter.split_once(' ').map_or("", |(_, traits)| traits);
        let flag = |index| traits.as_bytes().get(index) == Some(&b'1');
        Self {
            is_pod: flag(0),
            has_deadline: flag(1),
            is_best_effort: flag(2),
            has_cross_namespace_affinity: flag(3),
            class: traits.get(4..).unwrap_or_default(),
        }
    }
}

/// What the names of all meters for `key` start with.
pub fn meter_prefix(key: &str) -> String {
    format!("{key} ")
}

#[derive(Debug)]
pub struct Scope {
    name: String,
    operator: String,
    values: Vec<String>,
}

impl Scope {
    /// The scopes of a quota's `spec`. An object has to be in all of them.
    pub fn all(spec: &Value) -> Vec<Self> {
        let plain = spec["scopes"].texts().map(|name| Self {
            name: name.into(),
            operator: "Exists".into(),
            values: Vec::new(),
        });
        let selected = spec.at("scopeSelector.matchExpressions").items().iter().map(|it| Self {
            name: it["scopeName"].text().into(),
            operator: it["operator"].text().into(),
            values: it["values"].texts().map(String::from).collect(),
        });
        plain.chain(selected).collect()
    }

    pub fn contains(&self, traits: &Traits) -> bool {
        let is_listed = || self.values.iter().any(|value| value == traits.class);
        let class_matches = || match self.operator.as_str() {
            "In" => is_listed(),
            "NotIn" => !is_listed(),
            "Exists" => !traits.class.is_empty(),
            _ => traits.class.is_empty(),
        };
        match (self.name.as_str(), traits.is_pod) {
            ("Terminating", true) => traits.has_deadline,
            ("NotTerminating", true) => !traits.has_deadline,
            ("BestEffort", true) => traits.is_best_effort,
            ("NotBestEffort", true) => !traits.is_best_effort,
            ("CrossNamespacePodAffinity", true) => traits.has_cross_namespace_affinity,
            ("PriorityClass", true) | ("VolumeAttributesClass", false) => class_matches(),
            _ => false,
        }
    }
}
