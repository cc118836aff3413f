//! Roles and their bindings, in a namespace and cluster-wide.

use insula_apis::selector::LabelSelector;

use crate::common::prelude::*;

const GROUP: &str = "rbac.authorization.k8s.io";
const API_VERSION: &str = "rbac.authorization.k8s.io/v1";

pub fn kinds() -> [Kind; 4] {
    let (namespaced, cluster_wide) = (Scope::Namespace, Scope::Cluster);
    [
        builtin(API_VERSION, "Role", "roles", Role(namespaced)),
        builtin(API_VERSION, "RoleBinding", "rolebindings", Binding(namespaced)),
        builtin(API_VERSION, "ClusterRole", "clusterroles", Role(cluster_wide)).cluster_scoped(),
        builtin(API_VERSION, "ClusterRoleBinding", "clusterrolebindings", Binding(cluster_wide))
            .cluster_scoped(),
    ]
    .map(|kind| {
        kind.conduct(|conduct| {
            conduct.name_rule = NameRule::PathSegment;
            conduct.creates_on_update = true;
        })
    })
}

#[derive(Clone, Copy, PartialEq)]
enum Scope {
    Namespace,
    Cluster,
}

struct Role(Scope);

impl Rules for Role {
    fn validate(&self, role: &Value, _: &Write, errors: &mut FieldErrors) {
        let root = Cursor::root(role);
        root.at("rules").items().for_each(|rule| validate_rule(rule, self.0, errors));
        let selectors = root.at("aggregationRule.clusterRoleSelectors");
        if root.at("aggregationRule").is_set() && selectors.count() == 0 {
            let detail = "at least one clusterRoleSelector required if aggregationRule is non-nil";
            errors.required(selectors, detail);
        }
        for selector in selectors.items() {
            meta::validate_selector(selector, errors);
            if LabelSelector::from_object(selector.value).is_err() {
                errors.invalid(selector, "invalid label selector.");
            }
        }
    }

    fn columns(&self) -> Vec<Column> {
        table::plain_columns()
    }

    fn cells(&self, role: &Value, _: Timestamp) -> Vec<Value> {
        table::plain_cells(role)
    }
}

fn validate_rule(rule: Cursor, scope: Scope, errors: &mut FieldErrors) {
    let has = |list| rule.at(list).count() > 0;
    if !has("verbs") {
        errors.required(rule.at("verbs"), "verbs must contain at least one value");
    }
    let urls = rule.at("nonResourceURLs");
    if urls.count() == 0 {
        for (list, item) in [("apiGroups", "api group"), ("resources", "resource")] {
            if !has(list) {
                let detail = format_args!("resource rules must supply at least one {item}");
                errors.required(rule.at(list), detail);
            }
        }
        return;
    }
    if scope == Scope::Namespace {
        errors.invalid(urls, "namespaced rules cannot apply to non-resource URLs");
    }
    if has("apiGroups") || has("resources") || has("resourceNames") {
        errors.invalid(urls, "rules cannot apply to both regular resources and non-resource URLs");
    }
}

struct Binding(Scope);

impl Rules for Binding {
    fn default(&self, binding: &mut Value) {
        if binding.at("roleRef.apiGroup").text().is_empty() {
            binding.set("roleRef.apiGroup", GROUP);
        }
        for subject in binding.items_mut("subjects") {
            if matches!(subject["kind"].text(), "User" | "Group") {
                subject.set_default("apiGroup", GROUP);
            }
        }
    }

    fn validate(&self, binding: &Value, write: &Write, errors: &mut FieldErrors) {
        let root = Cursor::root(binding);
        let role = root.at("roleRef");
        let kinds: &[_] = match self.0 {
            Scope::Namespace => &["Role", "ClusterRole"],
            Scope::Cluster => &["ClusterRole"],
        };
        errors.one_of(role.at("apiGroup"), &[GROUP]);
        errors.one_of(role.at("kind"), kinds);
        errors.required_name(role.at("name"), name::path_segment);
        root.at("subjects").items().for_each(|subject| validate_subject(subject, self.0, errors));
        if write.old.is_some_and(|old| old["roleRef"] != *role.value) {
            errors.invalid(role, "cannot change roleRef");
        }
    }

    fn columns(&self) -> Vec<Column> {
        let mut columns = table::between([table::text("Role", "The role that is granted.")]);
        columns.extend([
            table::text("Users", "The users that it is granted to.").wide(),
            table::text("Groups", "The groups that it is granted to.").wide(),
            table::text("ServiceAccounts", "The service accounts that it is granted to.").wide(),
        ]);
        columns
    }

    fn cells(&self, binding: &Value, now: Timestamp) -> Vec<Value> {
        let subjects = |kind: &str| {
            let chosen = binding["subjects"].items().iter().filter(|it| it["kind"] == kind);
            let names = chosen.map(|it| match kind {
                "ServiceAccount" => format!("{}/{}", it["namespace"].text(), it["name"].text()),
                _ => it["name"].text().into(),
            });
            names.collect::<Vec<_>>().join(", ")
        };
        let role = &binding["roleRef"];
        row![
            table::name(binding),
            format!("{}/{}", role["kind"].text(), role["name"].text()),
            age_cell(binding, now),
            subjects("User"),
            subjects("Group"),
            subjects("ServiceAccount"),
        ]
    }
}

fn validate_subject(subject: Cursor, scope: Scope, errors: &mut FieldErrors) {
    errors.has_text(subject.at("name"));
    errors.one_of(subject.at("kind"), &["ServiceAccount", "User", "Group"]);
    match subject.at("kind").text() {
        "ServiceAccount" => {
            errors.named_if_any(subject.at("name"), name::subdomain);
            errors.one_of(subject.at("apiGroup"), &[""]);
            if scope == Scope::Cluster {
                errors.has_text(subject.at("namespace"));
            }
        }
        "User" | "Group" => errors.one_of(subject.at("apiGroup"), &[GROUP]),
        _ => {}
    }
}
