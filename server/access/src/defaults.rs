//! The roles and grants that need no stored object.

use std::sync::LazyLock;

use insula_apis::selector::LabelSelector;
use serde_json::json;
use smol_str::SmolStr;

use crate::Rule;
use crate::policy::Role;

pub const CLUSTER_ADMIN: &str = "cluster-admin";
/// Everybody who can enter a workspace has these there.
pub const FOR_EVERYBODY: [&str; 2] = ["system:basic-user", "system:discovery"];
/// Everybody has this in `root`.
pub const FOR_EVERYBODY_IN_ROOT: &str = "system:kcp:root:reader";

pub struct DefaultRole {
    pub name: &'static str,
    labels: Vec<String>,
    pub role: Role,
}

impl DefaultRole {
    pub fn label(&self, key: &str) -> Option<&str> {
        self.labels.iter().any(|label| label == key).then_some("true")
    }
}

pub fn roles() -> &'static [DefaultRole] {
    static ROLES: LazyLock<Vec<DefaultRole>> = LazyLock::new(|| read(include_str!("defaults.txt")));
    &ROLES
}

fn read(table: &'static str) -> Vec<DefaultRole> {
    let mut roles = Vec::<DefaultRole>::new();
    for line in table.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        match roles.last_mut().filter(|_| line.starts_with(' ')) {
            Some(last) => last.role.rules.push(read_rule(line)),
            None => roles.push(read_heading(line)),
        }
    }
    roles
}

fn read_heading(line: &'static str) -> DefaultRole {
    let marked = |mark: char| {
        let names = line.split(' ').filter_map(move |word| word.strip_prefix(mark));
        names.map(|name| format!("rbac.authorization.k8s.io/aggregate-to-{name}"))
    };
    let selectors = marked('<').map(|label| LabelSelector::from_labels(&json!({label: "true"})));
    DefaultRole {
        name: line.split(' ').next().unwrap_or_default(),
        labels: marked('+').collect(),
        role: Role { rules: Vec::new(), selectors: selectors.collect() },
    }
}

fn read_rule(line: &str) -> Rule {
    let mut columns = line.split('|').map(|column| {
        let words = column.split_whitespace().flat_map(|word| match word {
            "read" => vec!["get", "list", "watch"],
            "write" => vec!["create", "delete", "deletecollection", "patch", "update"],
            "core" => vec![""],
            word => vec![word],
        });
        words.map(SmolStr::new).collect::<Vec<_>>()
    });
    let [verbs, api_groups, targets, resource_names] =
        [(); 4].map(|()| columns.next().unwrap_or_default());
    if api_groups.is_empty() {
        return Rule { verbs, urls: targets, ..Rule::default() };
    }
    Rule { verbs, api_groups, resources: targets, resource_names, ..Rule::default() }
}
