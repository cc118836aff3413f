//! Events, which two APIs serve under different field names. They are stored as core `v1`.

use insula_apis::Resource;
use insula_apis::kind::scalar_text;

use crate::common::prelude::*;

/// Each field as core `v1` and as `events.k8s.io` name it.
const RENAMED: [(&str, &str); 7] = [
    ("involvedObject", "regarding"),
    ("message", "note"),
    ("source", "deprecatedSource"),
    ("firstTimestamp", "deprecatedFirstTimestamp"),
    ("lastTimestamp", "deprecatedLastTimestamp"),
    ("count", "deprecatedCount"),
    ("reportingComponent", "reportingController"),
];

/// Core `v1` writes these even when they are empty.
const ALWAYS_STORED: [&str; 2] = ["reportingComponent", "reportingInstance"];

pub fn core_kind() -> Kind {
    kind("v1", Event { strict: false }).selectable(&[
        "involvedObject.apiVersion",
        "involvedObject.fieldPath",
        "involvedObject.kind",
        "involvedObject.name",
        "involvedObject.namespace",
        "involvedObject.resourceVersion",
        "involvedObject.uid",
        "reason",
        "reportingComponent",
        "source",
        "type",
    ])
}

pub fn group_kind() -> Kind {
    kind("events.k8s.io/v1", Event { strict: true }).selectable(&[
        "reason",
        "regarding.apiVersion",
        "regarding.fieldPath",
        "regarding.kind",
        "regarding.name",
        "regarding.namespace",
        "regarding.resourceVersion",
        "regarding.uid",
        "reportingController",
        "type",
    ])
}

fn kind(api_version: &str, rules: Event) -> Kind {
    let strict = rules.strict;
    let kind = builtin(api_version, "Event", "events", rules).short(&["ev"]).conduct(|conduct| {
        conduct.name_rule = NameRule::PathSegment;
        conduct.creates_on_update = true;
        conduct.takes_any_finalizer = !strict;
    });
    Kind { stored_as: Resource::EVENTS, stored_api_version: "v1".into(), ..kind }
}

/// A top-level field by either of its names, from an event in either form.
fn field<'e>(event: &'e Value, name: &str) -> &'e Value {
    match RENAMED.iter().find(|(core, newer)| name == *core || name == *newer) {
        Some((core, newer)) => event.get(core).unwrap_or(&event[newer]),
        None => &event[name],
    }
}

/// Both APIs blame most fields by their core names.
fn at<'e, 'p>(event: &'e Value, name: &'p str) -> Cursor<'e, 'p> {
    Cursor::named(name, field(event, name))
}

fn rename(event: &mut Value, from: &str, to: &str) {
    if let Some(value) = event.remove_at(from) {
        *event.slot(to) = value;
    }
}

struct Event {
    /// Serves `events.k8s.io`, which asks more than the core API.
    strict: bool,
}

impl Event {
    fn validate_either(&self, event: &Value, errors: &mut FieldErrors) {
        let regarding = at(event, "involvedObject");
        let (own, theirs) = (event.at("metadata.namespace").text(), regarding.at("namespace"));
        let timed = !event["eventTime"].is_null();
        let well_placed = match theirs.text() {
            "" => own == "default" || (timed && own == "kube-system"),
            theirs => timed || own == theirs,
        };
        if !well_placed {
            errors.invalid(theirs, "does not match event.namespace");
        }
        if !timed {
            return;
        }
        let reporter =
            at(event, if self.strict { "reportingController" } else { "reportingComponent" });
        errors.has_text(reporter);
        errors.named(reporter, name::qualified);
        for (name, most) in
            [("reportingInstance", 128), ("action", 128), ("reason", 128), ("message", 1024)]
        {
            let text = at(event, name);
            if (name == "message" || errors.has_text(text)) && text.text().len() > most {
                errors.invalid_as(text, "", format_args!("can have at most {most} characters"));
            }
        }
    }
}

fn validate_new(event: &Value, errors: &mut FieldErrors) {
    let root = Cursor::root(event);
    errors.named_if_any(root.at("metadata.generateName"), |text| {
        NameRule::Subdomain.check_prefix(text)
    });
    errors.named_if_any(root.at("metadata.name"), name::subdomain);
    errors.has_text(at(event, "eventTime"));
    let level = event["type"].text();
    if !matches!(level, "Normal" | "Warning") {
        errors.invalid_as("type", "", format_args!("has invalid value: {level}"));
    }
    for name in ["firstTimestamp", "lastTimestamp", "count", "source"] {
        let value = field(event, name);
        if value.is_string() || value.is_number() || value.count() > 0 {
            errors.invalid_as(name, "", "needs to be unset");
        }
    }
}

fn validate_change(event: &Value, old: &Value, errors: &mut FieldErrors) {
    let renamed = RENAMED.iter().take(6).map(|(core, _)| *core);
    let others = [
        "reason",
        "type",
        "eventTime",
        "action",
        "related",
        "reportingController",
        "reportingInstance",
    ];
    renamed.chain(others).for_each(|name| errors.immutable(at(event, name), field(old, name)));
}

impl Rules for Event {
    fn validate(&self, event: &Value, write: &Write, errors: &mut FieldErrors) {
        self.validate_either(event, errors);
        if !self.strict {
            return;
        }
        let series = at(event, "series");
        if series.is_set() && write.old.is_none_or(|old| old["series"] != *series.value) {
            if series.at("count").int() < 2 {
                errors.invalid_as(series.at("count"), "", "should be at least 2");
            }
            errors.has_text(series.at("lastObservedTime"));
        }
        match write.old {
            None => validate_new(event, errors),
            Some(old) => validate_change(event, old, errors),
        }
    }

    fn columns(&self) -> Vec<Column> {
        vec![
            table::text("Last Seen", "How long ago it last happened."),
            table::text("Type", "Normal or Warning."),
            table::text("Reason", "Why it happened, in a word."),
            table::text("Object", "What it happened to."),
            table::text("Subobject", "The part of the object that it concerns.").wide(),
            table::text("Source", "Who reported it.").wide(),
            table::text("Message", "What happened."),
            table::text("First Seen", "How long ago it first happened.").wide(),
            table::text("Count", "How often it happened.").wide(),
            Column::name().wide(),
        ]
    }

    fn cells(&self, event: &Value, now: Timestamp) -> Vec<Value> {
        let text = |name| field(event, name).text();
        let first = table::or(text("firstTimestamp"), text("eventTime"));
        let (last, count) = match (&event["series"], field(event, "count").as_i64()) {
            (Value::Null, count) => (table::or(text("lastTimestamp"), &first), count.unwrap_or(1)),
            (series, _) => (series["lastObservedTime"].text().into(), series["count"].int()),
        };
        let regarding = field(event, "involvedObject");
        let object = match (regarding["kind"].text().to_lowercase(), regarding["name"].text()) {
            (kind, "") => kind,
            (kind, name) => format!("{kind}/{name}"),
        };
        let host = table::or(field(event, "source")["host"].text(), text("reportingInstance"));
        let source = match self.field_value(event, "source") {
            component if host.is_empty() => component,
            component => format!("{component}, {host}"),
        };
        row![
            time::age(&last, now),
            text("type"),
            text("reason"),
            object,
            regarding["fieldPath"].text(),
            source,
            text("message").trim(),
            time::age(&first, now),
            count,
            table::name(event),
        ]
    }

    fn field_value(&self, event: &Value, path: &str) -> String {
        match path.split_once('.') {
            Some((name, rest)) => scalar_text(field(event, name).at(rest)),
            None if path == "source" => table::or(
                field(event, "source")["component"].text(),
                field(event, "reportingComponent").text(),
            ),
            None => scalar_text(field(event, path)),
        }
    }

    fn converts(&self) -> bool {
        self.strict
    }

    fn to_stored(&self, event: &mut Value) {
        if self.strict {
            RENAMED.iter().for_each(|(core, newer)| rename(event, newer, core));
            ALWAYS_STORED.iter().for_each(|name| event.set_default(name, ""));
        }
    }

    fn to_served(&self, event: &mut Value) {
        if self.strict {
            event
                .make_object()
                .retain(|name, value| value != "" || !ALWAYS_STORED.contains(&&**name));
            RENAMED.iter().for_each(|(core, newer)| rename(event, core, newer));
        }
    }
}
