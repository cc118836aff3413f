//! Probes and lifecycle hooks.

use insula_apis::name::{self, Complaints};
use insula_apis::{Cursor, FieldErrors};

use super::{non_negative, present, require};
use crate::common::{Checks, names};

const COUNTS: &[&str] = &[
    "initialDelaySeconds",
    "timeoutSeconds",
    "periodSeconds",
    "successThreshold",
    "failureThreshold",
];

/// `grace` is the pod's `terminationGracePeriodSeconds`.
pub fn validate(container: Cursor, grace: i64, errors: &mut FieldErrors) {
    for hook in present(&container, &["lifecycle.postStart", "lifecycle.preStop"]) {
        handler(hook, grace, errors);
    }
    for kind in ["livenessProbe", "readinessProbe", "startupProbe"] {
        let Some(probe) = container.at(kind).set() else { continue };
        handler(probe, grace, errors);
        non_negative(probe, COUNTS, errors);
        let (own_grace, successes) =
            (probe.at("terminationGracePeriodSeconds"), probe.at("successThreshold"));
        if own_grace.is_set() && own_grace.int() <= 0 {
            errors.invalid(own_grace, "must be greater than 0");
        }
        if kind == "readinessProbe" && own_grace.is_set() {
            errors.invalid(own_grace, "must not be set for readinessProbes");
        } else if kind != "readinessProbe" && successes.int() != 1 {
            errors.invalid(successes, "must be 1");
        }
    }
}

fn handler(handler: Cursor, grace: i64, errors: &mut FieldErrors) {
    let kinds = ["exec", "httpGet", "tcpSocket", "grpc", "sleep"];
    let mut actions = kinds.into_iter().filter_map(|kind| Some((kind, handler.at(kind).set()?)));
    match actions.next() {
        None => errors.required(handler, "must specify a handler type"),
        Some(("exec", action)) => require(action, &["command"], errors),
        Some(("httpGet", action)) => {
            errors.port_or_name(action.at("port"));
            errors.one_of(action.at("scheme"), &["HTTP", "HTTPS"]);
            let headers = action.at("httpHeaders");
            for header in headers.items() {
                errors.named(headers.holding(&header.value["name"]), header_name);
            }
        }
        Some(("sleep", action)) => {
            let seconds = action.at("seconds").int();
            if !(0..=grace).contains(&seconds) {
                let rule = "must be non-negative and less than terminationGracePeriodSeconds";
                errors.invalid_as(action, seconds, format_args!("{rule} ({grace})"));
            }
        }
        Some((_, action)) => errors.port_or_name(action.at("port")),
    }
    actions
        .for_each(|(_, extra)| errors.forbidden(extra, "may not specify more than 1 handler type"));
}

fn header_name(text: &str) -> Complaints {
    if names::is_made_of(text, "-") {
        return Vec::new();
    }
    let rule = "a valid HTTP header must consist of alphanumeric characters or '-'";
    vec![name::explain(rule, &["X-Header-Name"], "[-A-Za-z0-9]+")]
}
