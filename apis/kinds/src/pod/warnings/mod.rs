//! What is allowed in a pod or a template, but is probably a mistake.

mod ports;
mod volumes;

use std::fmt::Display;

use foldhash::HashSet;
use insula_apis::json::Json;
use insula_apis::quantity::Quantity;
use insula_apis::{Cursor, Write, name};
use serde_json::Value;

use super::profiles::{
    self, APPARMOR_FIELD, APPARMOR_PREFIX, POD_SECCOMP, SECCOMP_FIELD, SECCOMP_PREFIX,
};
use super::validation::present;
use super::{
    PREFERRED_AFFINITY, REQUIRED_AFFINITY, each_affinity_term, each_container, is_windows, name_of,
};
use crate::common::{ip, node_selector};

/// Some warnings are about pairs, of which there can be very many.
const MOST: usize = 256;
const NO_SELECTOR: &str = "a null labelSelector results in matching no pod";
const NO_SECCOMP: &str = r#"non-functional in v1.27+; use the "seccompProfile" field instead"#;
const NO_SYSCTLS: &str = r#"non-functional in v1.11+; use the "sysctls" field instead"#;
const DEAD_ANNOTATIONS: [(&str, &str); 3] = [
    (
        "scheduler.alpha.kubernetes.io/critical-pod",
        r#"non-functional in v1.16+; use the "priorityClassName" field instead"#,
    ),
    ("security.alpha.kubernetes.io/sysctls", NO_SYSCTLS),
    ("security.alpha.kubernetes.io/unsafe-sysctls", NO_SYSCTLS),
];

/// Advice for an object whose name ends up in host names; `usage` says where.
pub fn hostname(object: &Value, usage: &str) -> Vec<String> {
    let complaints = name::label(object.at("metadata.name").text());
    let advice = "which can result in surprising behavior; a DNS label is recommended";
    let warning =
        || format!("metadata.name: this is used in {usage}, {advice}: [{}]", complaints.join(" "));
    (!complaints.is_empty()).then(warning).into_iter().collect()
}

pub(super) fn pod(pod: Cursor, write: &Write) -> Vec<String> {
    let mut found = Vec::new();
    if write.old.is_none() {
        found = hostname(pod.value, "the Pod's hostname");
        found.extend(Warnings::of(pod, true));
    } else if write.subresource == "status" {
        for list in present(&pod, &["status.podIPs", "status.hostIPs"]) {
            found.extend(list.items().filter_map(|item| ip::address_warning(item.at("ip"))));
        }
    }
    found
}

pub fn template(template: Cursor) -> Vec<String> {
    Warnings::of(template, false)
}

struct Warnings(Vec<String>);

impl Warnings {
    fn of(holder: Cursor, is_pod: bool) -> Vec<String> {
        let (mut found, spec) = (Self(Vec::new()), holder.at("spec"));
        found.placement(spec);
        if let Some(annotations) = holder.at("metadata.annotations").set() {
            found.annotations(annotations, spec, is_pod);
        }
        spec.at("volumes").items().for_each(|volume| found.volume(volume));
        found.repeats(spec.at("hostAliases"), "ip");
        found.repeats(spec.at("imagePullSecrets"), "name");
        for secret in spec.at("imagePullSecrets").items().filter(|it| !it.at("name").is_set()) {
            found.add(secret.at("name"), r#"invalid empty name """#);
        }
        found.fractional_bytes(spec.at("overhead"));
        each_container(spec, |container| found.container(container));
        found.ports(spec);
        let grace = spec.at("terminationGracePeriodSeconds");
        if grace.int() < 0 {
            found.add(grace, "must be >= 0; negative values are invalid and will be treated as 1");
        }
        let (servers, aliases) = (spec.at("dnsConfig.nameservers"), spec.at("hostAliases"));
        found.0.extend(servers.items().filter_map(ip::address_warning));
        found.0.extend(aliases.items().filter_map(|alias| ip::address_warning(alias.at("ip"))));
        found.0.truncate(MOST);
        found.0
    }

    fn is_full(&self) -> bool {
        self.0.len() >= MOST
    }

    fn add(&mut self, subject: impl Display, text: impl Display) {
        if !self.is_full() {
            self.0.push(format!("{subject}: {text}"));
        }
    }

    fn placement(&mut self, spec: Cursor) {
        for (label, at) in spec.at("nodeSelector").entries() {
            node_selector::deprecation(label).into_iter().for_each(|why| self.add(at, why));
        }
        let nodes = spec.at("affinity.nodeAffinity");
        for term in nodes.at(REQUIRED_AFFINITY).at("nodeSelectorTerms").items() {
            node_selector::warn_of_keys(term, &mut self.0);
        }
        for preferred in nodes.at(PREFERRED_AFFINITY).items() {
            node_selector::warn_of_keys(preferred.at("preference"), &mut self.0);
            for expression in preferred.at("preference.matchExpressions").items() {
                for value in expression.at("values").items() {
                    for why in name::label_value(value.text()) {
                        self.add(value, format_args!("{} is invalid, {why}", value.text()));
                    }
                }
            }
        }
        for constraint in spec.at("topologySpreadConstraints").items() {
            let key = constraint.at("topologyKey");
            if let Some(why) = node_selector::deprecation(key.text()) {
                self.add(key, format_args!("{} is {why}", key.text()));
            }
            self.null_selector(constraint);
        }
        each_affinity_term(spec, |term| self.null_selector(term));
    }

    fn null_selector(&mut self, term: Cursor) {
        if !term.at("labelSelector").is_set() {
            self.add(term.at("labelSelector"), NO_SELECTOR);
        }
    }

    fn annotations(&mut self, annotations: Cursor, spec: Cursor, is_pod: bool) {
        let seccomp = (!spec.at(SECCOMP_FIELD).is_set()).then_some((POD_SECCOMP, NO_SECCOMP));
        for (key, why) in DEAD_ANNOTATIONS.into_iter().chain(seccomp) {
            annotations.key(key).set().into_iter().for_each(|at| self.add(at, why));
        }
        each_container(spec, |container| {
            let about = |prefix| profiles::annotation(annotations.value, prefix, container.value);
            if let Some((key, _)) = about(SECCOMP_PREFIX)
                && !container.at(SECCOMP_FIELD).is_set()
            {
                self.add(annotations.key(&key), NO_SECCOMP);
            }
            // A pod has by now had the annotation copied to the field, so that says nothing.
            let is_needed = if is_pod {
                !is_windows(spec.value)
            } else {
                !container.at(APPARMOR_FIELD).is_set()
            };
            if let Some((key, text)) = about(APPARMOR_PREFIX)
                && is_needed
                && profiles::apparmor(text).as_ref() != Some(spec.value.at(APPARMOR_FIELD))
            {
                let why = r#"deprecated since v1.30; use the "appArmorProfile" field instead"#;
                self.add(annotations.key(&key), why);
            }
        });
    }

    fn repeats(&mut self, list: Cursor, field: &str) {
        let mut seen = HashSet::default();
        for item in list.items() {
            let at = item.at(field);
            if !seen.insert(at.text()) {
                self.add(at, format_args!("duplicate {field} {:?}", at.text()));
            }
        }
    }

    fn fractional_bytes(&mut self, list: Cursor) {
        for amount in
            ["memory", "ephemeral-storage"].into_iter().filter_map(|it| list.key(it).set())
        {
            if !Quantity::of(amount.value).is_whole() {
                let why = "is invalid, must be an integer";
                self.add(amount, format_args!("fractional byte value {} {why}", amount.value));
            }
        }
    }

    fn container(&mut self, container: Cursor) {
        self.fractional_bytes(container.at("resources.limits"));
        self.fractional_bytes(container.at("resources.requests"));
        let mut seen = HashSet::default();
        for variable in container.at("env").items().filter(|it| !seen.insert(name_of(it.value))) {
            let (name, value) = (name_of(variable.value), variable.at("value").text());
            let reference = format!("$({name})");
            if value == reference || !value.contains(&reference) {
                let risk = "which may be dropped when using apply";
                self.add(variable, format_args!("hides previous definition of {name:?}, {risk}"));
            }
        }
    }
}
