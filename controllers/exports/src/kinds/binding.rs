//! APIBinding.

use insula_apis::{FieldErrors, Kind, Rules, Write};
use insula_native::Definition;
use insula_native::schema::{fields, list, one_of, requiring, text, texts};
use serde_json::{Value, json};

use super::claims::{self, Stage};
use super::versions::{APPLIED_CLAIMS, ASKED_CLAIMS, BINDING_CLAIMS, Older, STORED};
use super::{define, export_reference, validate_reference};

pub fn kinds() -> [Kind; 2] {
    let stored = || definition(false).version(STORED).stored(BindingRules);
    let older = Older { lists: &[BINDING_CLAIMS, ASKED_CLAIMS, APPLIED_CLAIMS], stored: stored() };
    [stored(), Older::of(definition(true).stored(older))]
}

fn definition(is_older: bool) -> Definition {
    let reference = fields("What it binds.", json!({"export": export_reference()}));
    let spec = json!({
        "reference": requiring(&["export"], reference),
        "permissionClaims": claims::schema("The answers to the export's claims.", Stage::Answered, is_older),
    });
    let schema = json!({
        "name": text("Its name in the provider's workspace."),
        "UID": text("Its UID."),
        "identityHash": text("The identity that the objects are stored under."),
    });
    let bound = json!({
        "group": text("The API group."),
        "resource": text("The plural name."),
        "schema": fields("The APIResourceSchema in force.", schema),
        "storageVersions": texts("The versions that objects may be stored in."),
    });
    define("APIBinding", "apibindings", "Serves the kinds of an APIExport in this workspace.")
        .spec(requiring(&["reference"], fields("The export, and what its provider may reach.", spec)))
        .status(json!({
            "phase": one_of(&["Binding", "Bound"], "Bound once all its kinds have been served."),
            "apiExportClusterName": text("The id of the provider's workspace."),
            "boundResources": list("What it serves.", fields("One resource.", bound)),
            "exportPermissionClaims": claims::schema("What the export asks for.", Stage::Made, is_older),
            "appliedPermissionClaims": claims::schema("What is asked for and accepted.", Stage::Applied, is_older),
        }))
        .age_column()
.column("Ready", "string", r#".status.conditions[?(@.type=="Ready")].status"#)
}

struct BindingRules;

impl Rules for BindingRules {
    fn validate(&self, binding: &Value, write: &Write, errors: &mut FieldErrors) {
        validate_reference(binding, "spec.reference.export", write, errors);
        claims::validate(binding, write.old, errors);
    }
}
