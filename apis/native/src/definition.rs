use insula_apis::json::Json;
use insula_apis::kind::Conduct;
use insula_apis::{Kind, Rules};
use serde_json::{Value, json};

use crate::GROUP;
use crate::rules::Layered;
use crate::schema::{self, count, fields};

/// A kind that is namespaced and in `insula.dev/v1alpha1`, unless it says otherwise.
#[must_use]
pub struct Definition {
    group: &'static str,
    version: &'static str,
    names: Value,
    is_namespaced: bool,
    schema: Value,
    /// The properties of `status`.
    status: Value,
    columns: Vec<Value>,
}

struct NoRules;

impl Rules for NoRules {}

impl Definition {
    pub fn new(kind: &str, plural: &str, description: &str) -> Self {
        Self {
            group: GROUP,
            version: "v1alpha1",
            names: json!({"kind": kind, "plural": plural, "categories": ["insula"]}),
            is_namespaced: true,
            schema: fields(description, json!({})),
            status: json!({}),
            columns: Vec::new(),
        }
    }

    /// Makes it one of kcp's kinds, which have no `Ready` condition.
    pub fn of_kcp(mut self, group: &'static str) -> Self {
        self.names["categories"] = json!(["kcp"]);
        Self { group, ..self.cluster_scoped() }
    }

    pub fn version(self, version: &'static str) -> Self {
        Self { version, ..self }
    }

    pub fn cluster_scoped(self) -> Self {
        Self { is_namespaced: false, ..self }
    }

    pub fn short(mut self, names: &[&str]) -> Self {
        self.names["shortNames"] = names.into();
        self
    }

    /// An absent `spec` counts as an empty one, so its defaults and required fields still apply.
    pub fn spec(mut self, mut schema: Value) -> Self {
        schema["default"] = json!({});
        self.schema.set("properties.spec", schema);
        self
    }

    /// The properties of `status`, apart from `conditions` and `observedGeneration`.
    pub fn status(self, properties: Value) -> Self {
        Self { status: properties, ..self }
    }

    /// Adds a printer column. Name comes before these, and Ready and Age after them.
    pub fn column(mut self, name: &str, kind: &str, json_path: &str) -> Self {
        self.columns.push(json!({"name": name, "type": kind, "jsonPath": json_path}));
        self
    }

    /// Shows why a condition does not hold.
    pub fn reason_column(self) -> Self {
        self.column("Reason", "string", r#".status.conditions[?(@.status=="False")].reason"#)
    }

    /// Puts Age here instead of last.
    pub fn age_column(self) -> Self {
        match self.columns.iter().any(|column| column["name"] == "Age") {
            true => self,
            false => self.column("Age", "date", ".metadata.creationTimestamp"),
        }
    }

    /// A stored kind. Its own `rules` follow the schema's, and validate only what fits the schema
    /// and is not a write to `status`. Their columns are not used.
    pub fn stored(mut self, rules: impl Rules + 'static) -> Kind {
        self.status["conditions"] = schema::conditions();
        if self.group == GROUP {
            self.status["observedGeneration"] = count("The generation that this is about.");
            self =
                self.column("Ready", "string", r#".status.conditions[?(@.type=="Ready")].status"#);
        }
        self.age_column().compile(true, rules)
    }

    /// A stored kind that has only a `spec`.
    pub fn without_status(self, rules: impl Rules + 'static) -> Kind {
        let definition = Self { status: Value::Null, ..self };
        definition.age_column().compile(false, rules)
    }

    /// A question: it is only ever created, and comes back with the answer in `status`.
    pub fn review(mut self) -> Kind {
        self.names.remove_at("categories");
        let kind = self.compile(false, NoRules);
        Kind { conduct: Conduct { create_only: true, ..kind.conduct }, ..kind }
    }

    fn compile(mut self, has_subresource: bool, own: impl Rules + 'static) -> Kind {
        if !self.status.is_null() {
            let mut status = fields("What the server reports.", self.status);
            status["default"] = json!({});
            self.schema.set("properties.status", status);
        }
        let mut version = json!({
            "name": self.version,
            "served": true,
            "storage": true,
            "additionalPrinterColumns": self.columns,
            "schema": {"openAPIV3Schema": self.schema},
        });
        version.set("subresources.status", has_subresource.then(|| json!({})));
        let scope = if self.is_namespaced { "Namespaced" } else { "Cluster" };
        let spec = json!({"group": self.group, "scope": scope, "names": self.names, "versions": [version]});
        let base = insula_crd::compile(&spec).expect("it has a storage version").remove(0);
        Kind { rules: Box::new(Layered { schema: base.rules, own }), ..base }
    }
}
