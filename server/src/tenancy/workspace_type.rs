//! A stored WorkspaceType, parsed once.

use std::collections::BTreeMap;
use std::fmt;

use insula_access::Rule;
use insula_storage::Object;
use serde::Deserialize;
use smol_str::SmolStr;

use super::Duty;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Spec {
    initializer: bool,
    terminator: bool,
    pub extend: Extension,
    pub additional_workspace_labels: BTreeMap<String, String>,
    pub default_child_workspace_type: Reference,
    pub limit_allowed_children: Limit,
    pub limit_allowed_parents: Limit,
    initializer_permissions: Vec<Rule>,
    terminator_permissions: Vec<Rule>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Extension {
    pub with: Vec<Reference>,
}

/// Without either field, it allows everything.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Limit {
    pub none: bool,
    pub types: Vec<Reference>,
}

/// Names a type. Without a path, it means the nearest one of that name.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Reference {
    pub name: SmolStr,
    pub path: SmolStr,
}

impl Spec {
    pub fn of(object: &Object) -> &Self {
        object.memo(|object| Self::deserialize(&object.value()["spec"]).unwrap_or_default())
    }

    pub fn asks_for(&self, duty: &Duty) -> bool {
        if *duty == Duty::INITIALIZE { self.initializer } else { self.terminator }
    }

    pub fn permissions(&self, duty: &Duty) -> &[Rule] {
        match *duty == Duty::INITIALIZE {
            true => &self.initializer_permissions,
            false => &self.terminator_permissions,
        }
    }
}

impl From<&str> for Reference {
    fn from(text: &str) -> Self {
        let (path, name) = text.rsplit_once(':').unwrap_or(("", text));
        Self { name: name.into(), path: path.into() }
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let colon = if self.path.is_empty() { "" } else { ":" };
        write!(f, "{}{colon}{}", self.path, self.name)
    }
}
