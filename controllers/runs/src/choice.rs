//! Which objects a rule is about, in which groups, and when they are finished.

use insula_apis::json::Json;
use insula_apis::selector::LabelSelector;
use insula_apis::{Cursor, FieldErrors, Resource, name};
use insula_cel::Predicate;
use insula_native::schema::{fields, label_selector, requiring, text};
use serde_json::{Value, json};

use crate::finish::is_finished;

const LONGEST_EXPRESSION: usize = 4096;

pub struct Choice {
    pub resource: Resource,
    selector: LabelSelector,
    group_by: Option<String>,
    finished_when: Option<Predicate>,
}

/// The resource that a rule's `spec` names.
pub fn target_of(spec: &Value) -> Resource {
    Resource::new(spec.at("resource.group").text(), spec.at("resource.resource").text())
}

impl Choice {
    /// The properties of `spec` that make a choice.
    pub(crate) fn schema() -> Value {
        let resource = json!({
            "group": text("The API group, which is empty for the core group."),
            "resource": text("The plural name, such as jobs."),
        });
        let resource = fields("Any namespaced resource, which need not exist yet.", resource);
        let mut finished_when = text(
            "A CEL expression on self, the object. Where it fails, the object is unfinished. By \
             default: a condition Complete or Failed that is True, a condition Succeeded that is \
             True or False, or the phase Succeeded or Failed.",
        );
        finished_when["maxLength"] = LONGEST_EXPRESSION.into();
        json!({
            "resource": requiring(&["resource"], resource),
            "selector": label_selector("Which of its objects in this namespace. By default, all."),
            "groupByLabel": text(
                "The limits apply to each value of this label. Objects without one form a group too.",
            ),
            "finishedWhen": finished_when,
        })
    }

    pub(crate) fn read(spec: Cursor, errors: &mut FieldErrors) -> Self {
        let (group, plural) = (spec.at("resource.group"), spec.at("resource.resource"));
        errors.invalid_each(plural, name::rfc1035_label(plural.text()));
        match group.text() {
            "" => {}
            insula_native::GROUP => errors.invalid(group, "its objects are not runs"),
            other => errors.invalid_each(group, name::subdomain(other)),
        }
        let selector = insula_native::read_selector(spec.at("selector"), errors);
        let stated = |field| Some(spec.at(field)).filter(|it| !it.text().is_empty());
        let group_by = stated("groupByLabel")
            .inspect(|label| errors.invalid_each(*label, name::qualified(label.text())));
        let finished_when = stated("finishedWhen").and_then(|source| {
            Predicate::compile(source.text()).map_err(|why| errors.invalid(source, why)).ok()
        });
        Self {
            resource: target_of(spec.value),
            selector,
            group_by: group_by.map(|label| label.text().into()),
            finished_when,
        }
    }

    /// The group of an object with these labels, unless it is not chosen.
    pub fn group<'a>(&self, label: impl Fn(&str) -> Option<&'a str>) -> Option<&'a str> {
        let group = self.group_by.as_deref().and_then(&label).unwrap_or_default();
        self.selector.matches(label).then_some(group)
    }

    pub fn is_finished(&self, object: &Value) -> bool {
        self.finished_when.as_ref().map_or_else(|| is_finished(object), |it| it.holds_for(object))
    }

    pub(crate) fn footprint(&self) -> usize {
        self.finished_when.as_ref().map_or(0, Predicate::footprint)
    }
}
