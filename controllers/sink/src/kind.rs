//! The SinkBinding kind: its schema and its validation.

use insula_apis::json::Json;
use insula_apis::{Cursor, FieldErrors, Kind, Rules, Write, name};
use insula_native::schema::{fields, label_selector, requiring, text, with};
use insula_native::{Definition, read_selector};
use serde_json::{Value, json};

use crate::address::{LONGEST_URL, check_url};

fn bounded(most: usize, description: &str) -> Value {
    with(text(description), "maxLength", most)
}

fn reference(required: &[&str], description: &str, mut properties: Value) -> Value {
    properties["apiVersion"] = bounded(317, "The group and version, such as batch/v1.");
    properties["kind"] = bounded(63, "The kind, which need not be served yet.");
    requiring(&[&["apiVersion", "kind"], required].concat(), fields(description, properties))
}

pub fn kind() -> Kind {
    let subject = json!({
        "name": bounded(253, "One object's name. Give this or selector."),
        "namespace": text("It can only be the binding's own."),
        "selector": label_selector("Every object with these labels, now or later."),
    });
    let target = json!({
        "name": bounded(253, "Its name."),
        "namespace": text("Its namespace. By default, the binding's."),
    });
    let sink = json!({
        "ref": reference(&["name"], "A Service, or an object with status.address.url.", target),
        "uri": bounded(LONGEST_URL, "An absolute URL or, with ref, one relative to its address."),
    });
    let mut path = bounded(
        512,
        "A JSON pointer to the pod template in each subject. A CronJob's is \
         /spec/jobTemplate/spec/template, and a Pod's is empty.",
    );
    path["default"] = "/spec/template".into();
    let spec = json!({
        "subject": reference(&[], "The objects whose containers get K_SINK.", subject),
        "sink": fields("What K_SINK points at.", sink),
        "podTemplatePath": path,
    });
    let description = "Puts a sink's address in each container of its subjects, as K_SINK.";
    Definition::new("SinkBinding", "sinkbindings", description)
        .spec(requiring(&["subject", "sink"], fields("What is bound to what.", spec)))
        .status(json!({"sinkUri": text("The sink's address, while it has one.")}))
        .column("Subject", "string", ".spec.subject.kind")
        .column("Sink", "string", ".status.sinkUri")
        .reason_column()
        .stored(Checks)
}

struct Checks;

impl Rules for Checks {
    fn validate(&self, binding: &Value, _: &Write, errors: &mut FieldErrors) {
        let spec = Cursor::named("spec", &binding["spec"]);
        check_subject(spec.at("subject"), binding.at("metadata.namespace").text(), errors);
        check_sink(spec.at("sink"), errors);
        let path = spec.at("podTemplatePath");
        match path.text().split('/').collect::<Vec<_>>()[..] {
            ["", "apiVersion" | "kind" | "metadata" | "status", ..] => {
                errors.invalid(path, "must be outside apiVersion, kind, metadata and status");
            }
            ["", ref names @ ..] if !names.contains(&"") => {}
            _ => errors.invalid(path, "must be a JSON pointer, such as /spec/template"),
        }
    }
}

fn check_reference(reference: Cursor, errors: &mut FieldErrors) {
    let (api_version, kind) = (reference.at("apiVersion"), reference.at("kind"));
    match api_version.text().split('/').collect::<Vec<_>>()[..] {
        [version] if name::is_label(version) => {}
        [group, version] if name::subdomain(group).is_empty() && name::is_label(version) => {}
        _ => errors.invalid(api_version, "must be VERSION or GROUP/VERSION, such as batch/v1"),
    }
    if !name::is_label(&kind.text().to_lowercase()) {
        errors.invalid(kind, "must be the name of a kind, such as Job");
    }
    errors.invalid_each(reference.at("name"), name::path_segment(reference.at("name").text()));
}

fn check_subject(subject: Cursor, own_namespace: &str, errors: &mut FieldErrors) {
    check_reference(subject, errors);
    let (namespace, selector) = (subject.at("namespace"), subject.at("selector"));
    if !["", own_namespace].contains(&namespace.text()) {
        errors.invalid(namespace, "must be the binding's own namespace");
    }
    match (subject.at("name").text().is_empty(), selector.is_set()) {
        (true, false) => errors.required(subject, "give either name or selector"),
        (false, true) => errors.forbidden(selector, "give either name or selector, not both"),
        _ => drop(read_selector(selector, errors)),
    }
}

fn check_sink(sink: Cursor, errors: &mut FieldErrors) {
    let (reference, uri) = (sink.at("ref"), sink.at("uri"));
    if reference.is_set() {
        check_reference(reference, errors);
        if reference.at("name").text().is_empty() {
            errors.required(reference.at("name"), "");
        }
        let namespace = reference.at("namespace");
        if !namespace.text().is_empty() {
            errors.invalid_each(namespace, name::label(namespace.text()));
        }
    } else if uri.text().is_empty() {
        return errors.required(sink, "give ref, uri or both");
    }
    if let Err(why) = check_url(uri.text(), reference.is_set()) {
        errors.invalid(uri, why);
    }
}
