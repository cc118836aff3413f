//! Nobody may grant what they do not hold.

use std::collections::BTreeMap;

use insula_apis::json::Json;
use insula_apis::{ApiError, Resource};
use insula_storage::Key;
use serde_json::Value;

use crate::policy::{RoleRef, rules_of};
use crate::{
    Action, CLUSTER_ROLE_BINDINGS, CLUSTER_ROLES, ROLE_BINDINGS, ROLES, Rights, Rule, defaults,
};

/// A short rule can name very many actions. One check compares no more words than this.
const MOST_COMPARISONS: usize = 50_000_000;
const MOST_REPORTED: usize = 200;

impl Rights<'_> {
    /// Checks a role or a binding that is about to be stored; anything else passes.
    pub fn check_grant(&self, key: &Key, new: &Value, old: Option<&Value>) -> Result<(), ApiError> {
        let is_role = key.resource == ROLES || key.resource == CLUSTER_ROLES;
        if !is_role && key.resource != ROLE_BINDINGS && key.resource != CLUSTER_ROLE_BINDINGS {
            return Ok(());
        }
        if self.is_operator() || old.is_some_and(|old| grants_the_same(new, old)) {
            return Ok(());
        }
        if is_role { self.check_role(key, new, old) } else { self.check_binding(key, new) }
    }

    fn check_role(&self, key: &Key, new: &Value, old: Option<&Value>) -> Result<(), ApiError> {
        if self.allows(&Action::on("escalate", &key.resource, &key.namespace, &key.name)) {
            return Ok(());
        }
        let written = rules_of(new);
        let mut needed: Vec<_> = written.iter().collect();
        let aggregates = |role: &Value| role.at("aggregationRule.clusterRoleSelectors").count() > 0;
        if aggregates(new) || old.is_some_and(aggregates) {
            let everything = crate::roles::Roles::default().cluster_role(defaults::CLUSTER_ADMIN);
            needed.extend(everything.iter().flat_map(|role| &role.rules));
            return self.hold(key, &needed).map_err(|_| {
                let why = "must have cluster-admin privileges to use the aggregationRule";
                ApiError::forbidden(&key.resource, &key.name, why)
            });
        }
        // A new ClusterRole hides the default one of its name from those who are bound to that.
        if old.is_none() && key.resource == CLUSTER_ROLES {
            let hidden = self.roles.cluster_role(&key.name);
            needed.extend(hidden.into_iter().flat_map(|role| self.roles.rules(role)));
        }
        self.hold(key, &needed)
    }

    fn check_binding(&self, key: &Key, binding: &Value) -> Result<(), ApiError> {
        let role = RoleRef::read(binding);
        let roles: &Resource = if role.is_cluster_role { &CLUSTER_ROLES } else { &ROLES };
        if self.allows(&Action::on("bind", roles, &key.namespace, &role.name)) {
            return Ok(());
        }
        let found = self.roles.find(&role, &key.namespace);
        let found = found.ok_or_else(|| ApiError::not_found(&key.resource, &role.name))?;
        self.hold(key, &self.roles.rules(found))
    }

    fn hold(&self, key: &Key, needed: &[&Rule]) -> Result<(), ApiError> {
        let refuse = |why: String| Err(ApiError::forbidden(&key.resource, &key.name, why));
        let held = self.rules(&key.namespace);
        let words = |it: &&Rule| {
            it.verbs.len()
                + it.api_groups.len()
                + it.resources.len()
                + it.resource_names.len()
                + it.urls.len()
        };
        let most_actions = MOST_COMPARISONS / held.iter().map(words).sum::<usize>().max(100);
        let mut actions = needed.iter().flat_map(|rule| rule.actions());
        let lacks = |action: &Action| !held.iter().any(|rule| rule.covers(action));
        let missing: Vec<_> =
            actions.by_ref().take(most_actions).filter(lacks).take(MOST_REPORTED).collect();
        if !missing.is_empty() {
            let user = self.user();
            return refuse(format!(
                "user {:?} (groups={}) is attempting to grant RBAC permissions not currently \
                 held:\n{}",
                user.name,
                quoted(user.groups.iter().map(|group| group.as_str())),
                describe(&missing)
            ));
        }
        match actions.next() {
            None => Ok(()),
            Some(_) => refuse(format!(
                "it grants more than {most_actions} combinations of verb, resource and name, \
                 which only a user with the verb escalate or bind may do"
            )),
        }
    }
}

/// Whether the update touches only what garbage collection does. Labels can aggregate a role.
fn grants_the_same(new: &Value, old: &Value) -> bool {
    let parts = ["rules", "aggregationRule", "subjects", "roleRef"];
    let metadata = ["metadata.labels", "metadata.annotations"];
    parts.into_iter().chain(metadata).all(|path| new.at(path) == old.at(path))
}

fn quoted<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    let words: Vec<_> = words.into_iter().map(|word| format!("{word:?}")).collect();
    format!("[{}]", words.join(" "))
}

/// One line for each target, with its verbs.
fn describe(actions: &[Action]) -> String {
    let mut verbs = BTreeMap::<String, Vec<&str>>::new();
    for Action { verb, group, plural, subresource, name, path, .. } in actions {
        let slash = if subresource.is_empty() { "" } else { "/" };
        let resource = format!("{plural}{slash}{subresource}");
        let target = match (path, *name) {
            (Some(path), _) => format!("NonResourceURLs:[{path:?}]"),
            (None, "") => format!("APIGroups:[{group:?}], Resources:[{resource:?}]"),
            (None, name) => {
                format!("APIGroups:[{group:?}], Resources:[{resource:?}], ResourceNames:[{name:?}]")
            }
        };
        verbs.entry(target).or_default().push(verb);
    }
    let lines =
        verbs.into_iter().map(|(target, verbs)| format!("{{{target}, Verbs:{}}}", quoted(verbs)));
    lines.collect::<Vec<_>>().join("\n")
}
