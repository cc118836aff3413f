//! One rule of a role.

use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use crate::Action;

/// In JSON, this is Kubernetes' `PolicyRule`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Rule {
    pub verbs: Vec<SmolStr>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub api_groups: Vec<SmolStr>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub resources: Vec<SmolStr>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub resource_names: Vec<SmolStr>,
    #[serde(rename = "nonResourceURLs", skip_serializing_if = "Vec::is_empty")]
    pub urls: Vec<SmolStr>,
}

fn has(list: &[SmolStr], wanted: &str) -> bool {
    list.iter().any(|item| item == "*" || item == wanted)
}

impl Rule {
    /// The rules of `cluster-admin`.
    pub fn everything() -> Vec<Self> {
        let role = crate::roles::Roles::default().cluster_role(crate::defaults::CLUSTER_ADMIN);
        role.map(|role| role.rules.clone()).unwrap_or_default()
    }

    pub fn allows(&self, action: &Action) -> bool {
        if !has(&self.verbs, action.verb) {
            return false;
        }
        if let Some(path) = action.path {
            return self.urls.iter().any(|url| {
                url == path || (url.ends_with('*') && path.starts_with(url.trim_end_matches('*')))
            });
        }
        let is_it = |resource: &SmolStr| match resource.split_once('/') {
            None => resource == "*" || (resource == action.plural && action.subresource.is_empty()),
            Some((_, "")) => false,
            Some((plural, part)) => {
                part == action.subresource && (plural == "*" || plural == action.plural)
            }
        };
        has(&self.api_groups, action.group)
            && self.resources.iter().any(is_it)
            && (self.resource_names.is_empty()
                || self.resource_names.iter().any(|name| name == action.name))
    }

    /// Every action that the rule names. A wildcard stands as itself, and all names as none.
    pub(crate) fn actions(&self) -> impl Iterator<Item = Action<'_>> {
        let on_resources =
            self.api_groups.iter().flat_map(move |group| {
                self.resources.iter().flat_map(move |resource| {
                    let (plural, subresource) = resource.split_once('/').unwrap_or((resource, ""));
                    let names = self.resource_names.iter().map(SmolStr::as_str);
                    names.chain(self.resource_names.is_empty().then_some("")).map(move |name| {
                        Action { group, plural, subresource, name, ..Action::default() }
                    })
                })
            });
        let targets = on_resources.chain(self.urls.iter().map(|url| Action::on_url("", url)));
        targets.flat_map(|target| self.verbs.iter().map(move |verb| Action { verb, ..target }))
    }

    /// Like `allows`, except that an action without a name stands for all names.
    pub(crate) fn covers(&self, action: &Action) -> bool {
        self.allows(action)
            && (action.path.is_some() || self.resource_names.is_empty() || !action.name.is_empty())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn rule(value: Value) -> Rule {
        Rule::deserialize(value).unwrap()
    }

    #[test]
    fn a_subresource_needs_a_grant_of_its_own() {
        let allows = |resource: &str, plural, subresource| {
            rule(json!({"verbs": ["get"], "apiGroups": [""], "resources": [resource]}))
                .allows(&Action { verb: "get", plural, subresource, ..Action::default() })
        };
        assert!(allows("pods", "pods", "") && !allows("pods", "pods", "status"));
        assert!(allows("pods/status", "pods", "status") && !allows("pods/status", "pods", ""));
        assert!(allows("*/status", "pods", "status") && allows("*", "pods", "status"));
        assert!(!allows("pods/*", "pods", "status") && !allows("pods/", "pods", ""));
    }

    #[test]
    fn a_url_matches_whole_or_by_a_starred_prefix() {
        let rule = rule(json!({"verbs": ["get"], "nonResourceURLs": ["/a", "/b/*"]}));
        let allowed =
            ["/a", "/a/x", "/b", "/b/x"].map(|it| rule.allows(&Action::on_url("get", it)));
        assert_eq!(allowed, [true, false, false, true]);
        assert!(!rule.allows(&Action { verb: "get", ..Action::default() }));
    }

    #[test]
    fn the_empty_name_does_not_cover_all_names() {
        let all = json!({"verbs": ["get"], "apiGroups": [""], "resources": ["secrets"]});
        let wanted = rule(all);
        let held = Rule { resource_names: vec!["".into()], ..wanted.clone() };
        assert!(wanted.actions().all(|it| wanted.covers(&it) && !held.covers(&it)));
    }
}
