//! Kinds for the tests to publish.

use insula_apis::kind::{Conduct, Scale};
use insula_apis::schema::{self, Schema};
use insula_apis::{Kind, Rules};
use serde_json::json;

struct NoRules;

impl Rules for NoRules {}

fn builtin(api_version: &str, name: &str, plural: &str) -> Kind {
    Kind::new(api_version, name, plural, schema::builtin(api_version, name).unwrap(), NoRules)
}

pub(crate) fn deployment() -> Kind {
    let (spec_replicas, status_replicas) = ("spec.replicas".into(), "status.replicas".into());
    Kind {
        has_status: true,
        scale: Some(Scale { spec_replicas, status_replicas, selector: None }),
        ..builtin("apps/v1", "Deployment", "deployments")
    }
}

pub(crate) fn binding() -> Kind {
    let conduct = Conduct { create_only: true, ..Conduct::default() };
    Kind { conduct, ..builtin("v1", "Binding", "bindings") }
}

pub(crate) fn widget(version: &str) -> Kind {
    let spec = json!({
        "type": "object",
        "required": ["note", "port"],
        "properties": {
            "note": {"type": "string", "nullable": true, "example": "a"},
            "port": {"x-kubernetes-int-or-string": true, "default": 80},
            "template": {"type": "object", "x-kubernetes-embedded-resource": true},
        },
    });
    let api_version = format!("example.com/{version}");
    Kind {
        openapi: Some(json!({"type": "object", "properties": {"spec": spec}})),
        conduct: Conduct { custom: true, ..Conduct::default() },
        ..Kind::new(&api_version, "Widget", "widgets", Schema::default().into(), NoRules)
    }
}
