//! CertificateSigningRequests. An approver writes `approval`, and a signer writes `status`.

use std::collections::{HashMap, HashSet};

use insula_apis::time::SignedDuration;

use crate::common::pem;
use crate::common::prelude::*;

const CONDITIONS: &str = "status.conditions";
const CERTIFICATE: &str = "status.certificate";
const DECISIONS: [&str; 2] = ["Approved", "Denied"];
const FINAL: [&str; 3] = ["Approved", "Denied", "Failed"];
const USAGES: &[&str] = &[
    "any",
    "cert sign",
    "client auth",
    "code signing",
    "content commitment",
    "crl sign",
    "data encipherment",
    "decipher only",
    "digital signature",
    "email protection",
    "encipher only",
    "ipsec end system",
    "ipsec tunnel",
    "ipsec user",
    "key agreement",
    "key encipherment",
    "microsoft sgc",
    "netscape sgc",
    "ocsp signing",
    "s/mime",
    "server auth",
    "signing",
    "timestamping",
];

pub(super) fn kind() -> Kind {
    let (name, plural) = ("CertificateSigningRequest", "certificatesigningrequests");
    builtin("certificates.k8s.io/v1", name, plural, SigningRequest)
        .short(&["csr"])
        .cluster_scoped()
        .with_status()
        .subresource("approval", &["get", "patch", "update"])
        .selectable(&["spec.signerName"])
        .conduct(|conduct| conduct.name_rule = NameRule::PathSegment)
}

/// Records who made a new request, from a `UserInfo`. Call it after [`Kind::prepare_create`],
/// which erases whatever the client claimed.
pub fn set_requester(request: &mut Value, user: &Value) {
    for field in ["username", "uid", "groups", "extra"] {
        let known = !user[field].text().is_empty() || user[field].count() > 0;
        request.slot("spec").set(field, known.then(|| user[field].clone()));
    }
}

struct SigningRequest;

impl Rules for SigningRequest {
    fn prepare(&self, request: &mut Value, write: &Write) {
        let Some(old) = write.old else { return set_requester(request, &Value::Null) };
        keep(request, "spec", write);
        match write.subresource {
            "approval" => keep(request, CERTIFICATE, write),
            "status" => DECISIONS.iter().for_each(|decision| restore(request, old, decision)),
            _ => return,
        }
        stamp_conditions(request, old, write.now);
    }

    fn validate(&self, request: &Value, write: &Write, errors: &mut FieldErrors) {
        let root = Cursor::root(request);
        let Some(old) = write.old else { return validate_spec(root.at("spec"), errors) };
        validate_conditions(root.at(CONDITIONS), errors);
        for wanted in FINAL {
            let verb = match (conditions(old, wanted).count(), conditions(request, wanted).count())
            {
                (before, now) if now < before => "remove",
                _ if write.subresource == "approval" || !DECISIONS.contains(&wanted) => continue,
                (before, now) if now > before => "add",
                _ => continue,
            };
            let detail = format_args!("updates may not {verb} a condition of type {wanted:?}");
            errors.forbidden(CONDITIONS, detail);
        }
        let certificate = request.at(CERTIFICATE);
        if !old.at(CERTIFICATE).is_null() {
            let detail = "updates may not modify existing certificate content";
            errors.unchanged(CERTIFICATE, request, old, detail);
        }
        if !certificate.is_null() {
            let labels = pem::labels(certificate.text());
            if labels.is_empty() || labels.iter().any(|label| label != "CERTIFICATE") {
                let detail = "must contain at least one CERTIFICATE PEM block, and no others";
                errors.invalid_as(CERTIFICATE, "<certificate data>", detail);
            }
        }
    }

    fn reset_fields(&self, subresource: &str) -> &'static [&'static str] {
        match subresource {
            "status" => &["spec", CONDITIONS],
            "approval" => &["spec", CERTIFICATE],
            _ => &["spec", "status"],
        }
    }

    fn columns(&self) -> Vec<Column> {
        vec![
            Column::name(),
            Column::age(),
            table::text("SignerName", "Who is asked to sign."),
            table::text("Requestor", "Who asked."),
            table::text("RequestedDuration", "How long the certificate should last."),
            table::text("Condition", "How far the request has got."),
        ]
    }

    fn cells(&self, request: &Value, now: Timestamp) -> Vec<Value> {
        let has = |wanted: &&str| conditions(request, wanted).next().is_some();
        let progress = [
            DECISIONS.into_iter().rfind(has).or(Some("Pending")),
            Some("Failed").filter(has),
            request.at(CERTIFICATE).as_str().map(|_| "Issued"),
        ];
        let spec = &request["spec"];
        let duration = spec["expirationSeconds"].as_i64().map(SignedDuration::from_secs);
        row![
            table::name(request),
            age_cell(request, now),
            table::or(spec["signerName"].text(), table::NONE),
            spec["username"].text(),
            duration.map_or_else(|| table::NONE.into(), time::human),
            table::join(progress.into_iter().flatten()),
        ]
    }
}

fn conditions<'r>(request: &'r Value, wanted: &str) -> impl Iterator<Item = &'r Value> {
    request.at(CONDITIONS).items().iter().filter(move |condition| condition["type"] == wanted)
}

/// Undoes edits to a decision. Adding or removing one is left for validation to refuse.
fn restore(request: &mut Value, old: &Value, decision: &str) {
    let written = request.items_mut(CONDITIONS).iter_mut().find(|it| it["type"] == decision);
    if let (Some(written), Some(made)) = (written, conditions(old, decision).next()) {
        *written = made.clone();
    }
}

fn stamp_conditions(request: &mut Value, old: &Value, now: Timestamp) {
    let now = Value::from(time::format(now));
    let before = old.at(CONDITIONS).items().iter();
    let before: HashMap<_, _> = before.map(|it| (it["type"].text(), it)).collect();
    for condition in request.items_mut(CONDITIONS) {
        let same = before.get(condition["type"].text());
        let same = same.filter(|before| before["status"] == condition["status"]);
        let since = same.map_or(&now, |same| &same["lastTransitionTime"]);
        condition.set_default("lastTransitionTime", since.clone());
        condition.set_default("lastUpdateTime", now.clone());
    }
}

fn validate_spec(spec: Cursor, errors: &mut FieldErrors) {
    let labels = pem::labels(spec.at("request").text());
    if labels.first().is_none_or(|label| label != "CERTIFICATE REQUEST") {
        errors.invalid(spec.at("request"), "PEM block type must be CERTIFICATE REQUEST");
    }
    let (usages, mut seen) = (spec.at("usages"), HashSet::new());
    if usages.count() == 0 {
        errors.required(usages, "");
    }
    for usage in usages.items() {
        errors.one_of(usage, USAGES);
        errors.unique(usage, &mut seen);
    }
    errors.required_name(spec.at("signerName"), signer_name);
    errors.at_most_bytes(spec.at("signerName"), 571);
    let seconds = spec.at("expirationSeconds");
    if seconds.is_set() && seconds.int() < 600 {
        errors.invalid(seconds, "may not specify a duration less than 600 seconds (10 minutes)");
    }
}

fn signer_name(text: &str) -> name::Complaints {
    let refusal = match text.split_once('/') {
        Some(("kubernetes.io", "legacy-unknown")) => {
            "the legacy signerName is not allowed via this API version"
        }
        Some((domain, path)) if !path.contains('/') && !domain.ends_with('.') => {
            return [crate::common::names::full_domain(domain), name::subdomain(path)].concat();
        }
        _ => "must be a fully qualified domain and path of the form 'example.com/signer-name'",
    };
    vec![refusal.into()]
}

fn validate_conditions(list: Cursor, errors: &mut FieldErrors) {
    let mut seen = HashSet::new();
    for condition in list.items() {
        let name = condition.at("type");
        errors.has_text(name);
        errors.unique(name, &mut seen);
        let statuses: &[_] =
            if FINAL.contains(&name.text()) { &["True"] } else { &["False", "True", "Unknown"] };
        errors.required_one_of(condition.at("status"), statuses);
    }
    if DECISIONS.iter().all(|decision| seen.contains(decision)) {
        errors.invalid_as(list, "Denied", "Approved and Denied conditions are mutually exclusive");
    }
}
