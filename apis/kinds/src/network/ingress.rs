use super::{API_VERSION, load_balancer};
use crate::common::names;
use crate::common::prelude::*;

pub const CLASS_ANNOTATION: &str = "kubernetes.io/ingress.class";

pub fn kind() -> Kind {
    builtin(API_VERSION, "Ingress", "ingresses", Ingress)
        .short(&["ing"])
        .with_status()
        .with_generation()
}

struct Ingress;

impl Rules for Ingress {
    fn validate(&self, ingress: &Value, write: &Write, errors: &mut FieldErrors) {
        if write.subresource == "status" {
            let points = load_balancer::points(ingress);
            return points.items().for_each(|point| load_balancer::validate_point(point, errors));
        }
        let spec = Cursor::named("spec", &ingress["spec"]);
        validate_spec(spec, errors);
        let class = spec.value["ingressClassName"].as_str();
        if let (None, Some(class), Some(annotated)) =
            (write.old, class, annotation(ingress, CLASS_ANNOTATION))
            && class != annotated
        {
            let detail = "must match `ingressClassName` when both are specified";
            errors.invalid_as(format_args!("annotations.{CLASS_ANNOTATION}"), annotated, detail);
        }
    }

    fn warnings(&self, ingress: &Value, write: &Write) -> Vec<String> {
        if write.subresource == "status" {
            return load_balancer::warnings(ingress);
        }
        let classless = write.old.is_none() && ingress.at("spec.ingressClassName").is_null();
        let annotated = annotation(ingress, CLASS_ANNOTATION).filter(|_| classless);
        let advice = "please use 'spec.ingressClassName' instead";
        Vec::from_iter(
            annotated.map(|_| format!("annotation {CLASS_ANNOTATION:?} is deprecated, {advice}")),
        )
    }

    fn columns(&self) -> Vec<Column> {
        table::between([
            table::text("Class", "The IngressClass that serves it."),
            table::text("Hosts", "The hosts that its rules match."),
            table::text("Address", "Where its load balancer takes traffic."),
            table::text("Ports", "The ports that it serves."),
        ])
    }

    fn cells(&self, ingress: &Value, now: Timestamp) -> Vec<Value> {
        let spec = &ingress["spec"];
        let rules = spec["rules"].items();
        let hosts = || rules.iter().filter_map(|rule| rule["host"].as_str());
        // Upstream counts rules without a host too, but only if one follows the third host.
        let earlier = rules.iter().rev().skip(1).filter(|rule| rule["host"].is_string());
        let total = if earlier.count() >= 3 { rules.len() } else { 0 };
        row![
            table::name(ingress),
            spec["ingressClassName"].as_str().unwrap_or(table::NONE),
            table::or(table::first_few(hosts(), total), "*"),
            table::join(load_balancer::addresses(ingress)),
            if spec["tls"].count() > 0 { "80, 443" } else { "80" },
            age_cell(ingress, now),
        ]
    }
}

fn validate_spec(spec: Cursor, errors: &mut FieldErrors) {
    let (fallback, rules) = (spec.at("defaultBackend"), spec.at("rules"));
    if fallback.is_set() {
        validate_backend(fallback, errors);
    } else if rules.count() == 0 {
        errors.invalid_as(
            spec,
            Value::Null,
            "either `defaultBackend` or `rules` must be specified",
        );
    }
    for rule in rules.items() {
        load_balancer::refuse_address(rule.at("host"), errors);
        errors.named_if_any(rule.at("host"), host_pattern);
        let paths = rule.at("http.paths");
        if rule.at("http").is_set() && paths.count() == 0 {
            errors.required(paths, "");
        }
        paths.items().for_each(|path| validate_path(path, errors));
    }
    for tls in spec.at("tls").items() {
        tls.at("hosts").items().for_each(|host| errors.named(host, host_pattern));
        errors.named_if_any(tls.at("secretName"), name::subdomain);
    }
    errors.named_if_set(spec.at("ingressClassName"), name::subdomain);
}

/// A subdomain, whose first label may be `*`.
fn host_pattern(host: &str) -> name::Complaints {
    if !host.contains('*') {
        return name::subdomain(host);
    }
    if host.len() <= 253 && host.strip_prefix("*.").is_some_and(|it| name::subdomain(it).is_empty())
    {
        return Vec::new();
    }
    let rule = "a wildcard DNS-1123 subdomain must start with '*.', followed by a valid DNS \
        subdomain, which must consist of lower case alphanumeric characters, '-' or '.' and end \
        with an alphanumeric character";
    let pattern = r"\*\.[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*";
    vec![name::explain(rule, &["*.example.com"], pattern)]
}

fn validate_path(route: Cursor, errors: &mut FieldErrors) {
    let (matching, path) = (route.at("pathType"), route.at("path"));
    if !matching.is_set() {
        return errors.required(matching, "pathType must be specified");
    }
    errors.one_of(matching, &["Exact", "ImplementationSpecific", "Prefix"]);
    let literal = matches!(matching.text(), "Exact" | "Prefix");
    let checked = literal || (matching.text() == "ImplementationSpecific" && path.is_set());
    if checked && !path.text().starts_with('/') {
        errors.invalid(path, "must be an absolute path");
    }
    if literal {
        for part in
            ["//", "/./", "/../", "%2f", "%2F"].iter().filter(|it| path.text().contains(*it))
        {
            errors.invalid(path, format_args!("must not contain '{part}'"));
        }
        for end in ["/..", "/."].iter().filter(|end| path.text().ends_with(*end)) {
            errors.invalid(path, format_args!("cannot end with '{end}'"));
        }
    }
    validate_backend(route.at("backend"), errors);
}

fn validate_backend(backend: Cursor, errors: &mut FieldErrors) {
    let service = match (backend.at("resource").set(), backend.at("service").set()) {
        (None, Some(service)) => service,
        (Some(resource), None) => return validate_reference(resource, errors),
        (None, None) => {
            return errors.invalid_as(backend, "", "resource or service backend is required");
        }
        _ => {
            return errors.invalid_as(backend, "", "cannot set both resource and service backends");
        }
    };
    errors.required_name(service.at("name"), name::rfc1035_label);
    match (service.at("port.name").set(), service.at("port.number").set()) {
        (Some(name), None) => errors.named(name, names::port_name),
        (None, Some(number)) => errors.port(number),
        (None, None) => errors.required(backend, "port name or number is required"),
        _ => errors.invalid_as(backend, "", "cannot set both port name & port number"),
    }
}

/// Checks a reference to an object of any kind.
pub(super) fn validate_reference(reference: Cursor, errors: &mut FieldErrors) {
    errors.named_if_set(reference.at("apiGroup"), name::subdomain);
    errors.required_name(reference.at("kind"), name::path_segment);
    errors.required_name(reference.at("name"), name::path_segment);
}
