//! A stored WorkspaceType, parsed once.

use std::collections::BTreeMap;
use std::fmt;

use insula_access::Rule;
use insula_apis::ClusterId;
use insula_apis::json::Json;
use insula_storage::Object;
use serde::Deserialize;
use serde_json::Value;
use smol_str::SmolStr;

use super::Duty;

/// On a type: for each default binding, the id of the cluster that its path led to when the right
/// to bind was checked. A path can be used again, by somebody else.
pub const PROVIDERS_ANNOTATION: &str = "internal.insula.dev/export-clusters";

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
    #[serde(rename = "defaultAPIBindings")]
    pub default_bindings: Vec<DefaultBinding>,
    #[serde(rename = "defaultAPIBindingLifecycle")]
    binding_lifecycle: SmolStr,
    initializer_permissions: Vec<Rule>,
    terminator_permissions: Vec<Rule>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Extension {
    pub with: Vec<Reference>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct DefaultBinding {
    /// Empty for the type's own workspace.
    pub path: SmolStr,
    pub export: SmolStr,
    #[serde(skip)]
    pub provider: Option<ClusterId>,
}

impl DefaultBinding {
    /// Types written for kcp bind these, which need no binding here.
    fn is_built_in(&self) -> bool {
        self.path == "root" && matches!(&*self.export, "tenancy.kcp.io" | "topology.kcp.io")
    }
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
        object.memo(|object| Self::read(&object.value()))
    }

    pub fn read(object: &Value) -> Self {
        let mut spec = Self::deserialize(&object["spec"]).unwrap_or_default();
        spec.default_bindings.retain(|binding| !binding.is_built_in());
        let providers = object.at("metadata.annotations")[PROVIDERS_ANNOTATION].text().split(',');
        for (binding, id) in spec.default_bindings.iter_mut().zip(providers) {
            binding.provider = ClusterId::parse(id);
        }
        spec
    }

    pub fn maintains_bindings(&self) -> bool {
        self.binding_lifecycle == "Maintain"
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
