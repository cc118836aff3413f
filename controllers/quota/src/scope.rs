//! A quota's scopes, and the traits of an object that they test.

use insula_apis::json::Json;
use insula_apis::quantity::{Format, Quantity};
use serde_json::Value;
use smol_str::{SmolStr, format_smolstr};

const FORMATS: [Format; 3] = [Format::Decimal, Format::Binary, Format::Exponent];

/// All that a scope can ask about an object. Usage is summed separately for each distinct one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Traits<'a> {
    pub is_pod: bool,
    pub has_deadline: bool,
    pub is_best_effort: bool,
    pub has_cross_namespace_affinity: bool,
    /// A pod's priority class, or a claim's volume attributes classes joined by commas.
    pub classes: &'a str,
}

/// A total in the store. Its name reads `<key> <format><four flags><classes>`.
///
/// The format is part of it because usage is shown in the units that objects state.
#[derive(Clone, Copy)]
pub struct Meter<'a>(pub &'a str);

/// What the names of all meters for `key` start with.
pub fn meter_prefix(key: &str) -> SmolStr {
    format_smolstr!("{key} ")
}

impl Traits<'_> {
    pub fn meter_name(&self, key: &str, format: Format) -> SmolStr {
        // Some class names are not validated, and a space would end the key.
        let key = key.replace(' ', "?");
        let format = FORMATS.iter().position(|known| *known == format).unwrap_or_default();
        let flags = [
            self.is_pod,
            self.has_deadline,
            self.is_best_effort,
            self.has_cross_namespace_affinity,
        ];
        let [a, b, c, d] = flags.map(u8::from);
        format_smolstr!("{key} {format}{a}{b}{c}{d}{}", self.classes)
    }
}

impl<'a> Meter<'a> {
    fn parts(self) -> (&'a str, &'a str) {
        self.0.split_at(self.0.find(' ').map_or(0, |space| space + 1))
    }

    fn digit(self, index: usize) -> u8 {
        self.parts().1.as_bytes().get(index).map_or(0, |digit| digit.wrapping_sub(b'0'))
    }

    pub fn prefix(self) -> &'a str {
        self.parts().0
    }

    pub fn reading(self, nanos: i128) -> Quantity {
        let format = FORMATS.get(usize::from(self.digit(0))).copied().unwrap_or_default();
        Quantity { nanos, format }
    }

    pub fn traits(self) -> Traits<'a> {
        Traits {
            is_pod: self.digit(1) == 1,
            has_deadline: self.digit(2) == 1,
            is_best_effort: self.digit(3) == 1,
            has_cross_namespace_affinity: self.digit(4) == 1,
            classes: self.parts().1.get(5..).unwrap_or_default(),
        }
    }
}

#[derive(Debug)]
pub struct Scope {
    name: String,
    operator: String,
    /// Sorted.
    values: Vec<String>,
}

impl Scope {
    /// The scopes of a quota's `spec`. An object has to be in all of them.
    pub fn all(spec: &Value) -> Vec<Self> {
        let plain = spec["scopes"].texts().map(|name| Self::new(name, "Exists", &Value::Null));
        let selected = spec.at("scopeSelector.matchExpressions").items().iter();
        let selected = selected
            .map(|it| Self::new(it["scopeName"].text(), it["operator"].text(), &it["values"]));
        plain.chain(selected).collect()
    }

    fn new(name: &str, operator: &str, values: &Value) -> Self {
        let mut values: Vec<_> = values.texts().map(String::from).collect();
        values.sort();
        Self { name: name.into(), operator: operator.into(), values }
    }

    pub fn contains(&self, traits: &Traits) -> bool {
        let is_listed = |class: &str| {
            !class.is_empty() && self.values.binary_search_by(|it| it.as_str().cmp(class)).is_ok()
        };
        let class_matches = |class: &str| match self.operator.as_str() {
            "In" => is_listed(class),
            "NotIn" => !is_listed(class),
            "Exists" => !class.is_empty(),
            _ => class.is_empty(),
        };
        match (self.name.as_str(), traits.is_pod) {
            ("Terminating", true) => traits.has_deadline,
            ("NotTerminating", true) => !traits.has_deadline,
            ("BestEffort", true) => traits.is_best_effort,
            ("NotBestEffort", true) => !traits.is_best_effort,
            ("CrossNamespacePodAffinity", true) => traits.has_cross_namespace_affinity,
            ("PriorityClass", true) | ("VolumeAttributesClass", false) => {
                traits.classes.split(',').any(class_matches)
            }
            _ => false,
        }
    }
}
