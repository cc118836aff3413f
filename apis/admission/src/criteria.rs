//! Which requests a webhook, a policy or a binding is for.

use insula_apis::json::Json;
use insula_apis::selector::LabelSelector;
use insula_apis::{Kind, Resource};
use serde::Deserialize;
use serde_json::Value;

use crate::{Operation, Request};

pub struct Criteria {
    rules: Vec<Rule>,
    excluded: Vec<Rule>,
    takes_equivalents: bool,
    namespaces: LabelSelector,
    objects: LabelSelector,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Rule {
    operations: Vec<String>,
    api_groups: Vec<String>,
    api_versions: Vec<String>,
    resources: Vec<String>,
    resource_names: Vec<String>,
    scope: String,
}

/// What selectors look at. What a request lacks is null.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub object: &'a Value,
    pub old: &'a Value,
    /// As it is stored.
    pub namespace: &'a Value,
}

fn covers(pattern: &str, text: &str) -> bool {
    pattern == "*" || pattern == text
}

impl Rule {
    fn matches(&self, request: &Request, kind: &Kind) -> bool {
        let any_covers = |patterns: &[String], text| patterns.iter().any(|it| covers(it, text));
        let covers_resource = |pattern: &String| {
            let (resource, subresource) = pattern.split_once('/').unwrap_or((pattern, ""));
            covers(resource, kind.plural()) && covers(subresource, &request.subresource)
        };
        covers(&self.scope, if kind.namespaced { "Namespaced" } else { "Cluster" })
            && any_covers(&self.operations, request.operation.name())
            && any_covers(&self.api_groups, &kind.group)
            && any_covers(&self.api_versions, &kind.version)
            && self.resources.iter().any(covers_resource)
    }

    fn takes_name(&self, name: &str) -> bool {
        self.resource_names.is_empty() || self.resource_names.iter().any(|it| it == name)
    }
}

pub(crate) fn selector(stated: &Value) -> LabelSelector {
    LabelSelector::from_object(stated).unwrap_or_default()
}

fn has_labels(object: &Value, selector: &LabelSelector) -> bool {
    selector.matches(|key| object["metadata"]["labels"][key].as_str())
}

impl Criteria {
    /// Reads a valid webhook or `MatchResources`, whose rules are `rules`.
    pub(crate) fn read(holder: &Value, rules: &Value) -> Self {
        let read = |rules: &Value| Vec::deserialize(rules).unwrap_or_default();
        Self {
            rules: read(rules),
            excluded: read(&holder["excludeResourceRules"]),
            takes_equivalents: holder["matchPolicy"].text() != "Exact",
            namespaces: selector(&holder["namespaceSelector"]),
            objects: selector(&holder["objectSelector"]),
        }
    }

    /// Whether a rule could match, whatever the request's name and objects turn out to be.
    pub fn concerns(&self, request: &Request) -> bool {
        self.version_among(self.rules.iter(), request).is_some()
    }

    /// The version in which the request is wanted, if it is.
    pub fn version_for(&self, request: &Request, subject: Subject) -> Option<usize> {
        let by = |rules: &[Rule]| {
            self.version_among(rules.iter().filter(|rule| rule.takes_name(&request.name)), request)
        };
        by(&self.rules).filter(|_| by(&self.excluded).is_none() && self.selects(request, subject))
    }

    /// The request's own version wins; after it, the first rule's.
    fn version_among<'r>(
        &self,
        mut rules: impl Iterator<Item = &'r Rule> + Clone,
        request: &Request,
    ) -> Option<usize> {
        if rules.clone().any(|rule| rule.matches(request, &request.versions[0])) {
            return Some(0);
        }
        let first = |rule: &Rule| request.versions.iter().position(|it| rule.matches(request, it));
        self.takes_equivalents.then(|| rules.find_map(first)).flatten()
    }

    fn selects(&self, request: &Request, subject: Subject) -> bool {
        let is_namespace = *request.resource() == Resource::NAMESPACES;
        let is_rewritten = request.subresource.is_empty() && request.operation != Operation::Delete;
        let namespace =
            if is_namespace && is_rewritten { subject.object } else { subject.namespace };
        let is_selected = |object: &Value| !object.is_null() && has_labels(object, &self.objects);
        (!(is_namespace || request.is_namespaced()) || has_labels(namespace, &self.namespaces))
            && (is_selected(subject.object) || is_selected(subject.old))
    }
}
