//! APIExport.

use insula_apis::{Cursor, FieldErrors, Kind, Resource, Rules, Write, name};
use insula_crd::place;
use insula_native::Definition;
use insula_native::schema::{fields, list, requiring, text};
use serde_json::{Value, json};

use super::claims::{self, Stage, bounded_list};
use super::versions::{EXPORT_CLAIMS, Older, RESOURCES, STORED};
use super::{anything, define};

pub fn kinds() -> [Kind; 2] {
    let stored = || definition(false).version(STORED).stored(ExportRules);
    let older = Older { lists: &[RESOURCES, EXPORT_CLAIMS], stored: stored() };
    [stored(), Older::of(definition(true).stored(older))]
}

fn resources() -> Value {
    let ways = json!({
        "crd": fields("Stores the objects like those of a CustomResourceDefinition.", json!({})),
        "virtual": anything("Not supported."),
    });
    let mut storage = fields("How its objects are stored.", ways);
    storage["default"] = json!({"crd": {}});
    let mut resource = json!({
        "name": text("The plural name, such as widgets."),
        "group": text("The API group, which is empty for the core group."),
        "schema": text("An APIResourceSchema in this workspace. Name another to update it."),
        "storage": storage,
    });
    resource["group"]["default"] = "".into();
    let resource = requiring(&["name", "schema"], fields("One exported resource.", resource));
    let mut resources = bounded_list("What a workspace that binds it serves.", resource);
    resources["x-kubernetes-list-type"] = "map".into();
    resources["x-kubernetes-list-map-keys"] = json!(["name", "group"]);
    resources
}

fn definition(is_older: bool) -> Definition {
    let secret = json!({"namespace": text("Its namespace."), "name": text("Its name.")});
    let secret = fields("A Secret with data named key. By default the server makes one.", secret);
    let local = fields("The RBAC objects of this workspace.", json!({}));
    let mut spec = json!({
        "identity": fields("What sets its objects apart from any other export's.", json!({"secretRef": secret})),
        "maximalPermissionPolicy": fields(
            "What must also allow a consumer's request, with apis.kcp.io:binding: before the names of its user and groups.",
            json!({"local": local}),
        ),
        "permissionClaims": claims::schema("What else it asks to reach in its consumers.", Stage::Made, is_older),
    });
    if is_older {
        let name = text("The name of an APIResourceSchema in this workspace.");
        spec["latestResourceSchemas"] =
            bounded_list("What a workspace that binds it serves.", name);
    } else {
        spec["resources"] = resources();
    }
    let endpoint = fields("One endpoint.", json!({"url": text("Its URL.")}));
    define("APIExport", "apiexports", "Kinds that other workspaces may bind.")
        .spec(fields("What it offers, and what it asks for.", spec))
        .status(json!({
            "identityHash": text("The SHA-256 of its key. It never changes."),
            "virtualWorkspaces": list("Always empty. See the APIExportEndpointSlice.", endpoint),
        }))
}

struct ExportRules;

impl Rules for ExportRules {
    fn validate(&self, export: &Value, _: &Write, errors: &mut FieldErrors) {
        let spec = Cursor::named("spec", &export["spec"]);
        for item in spec.field("resources").items() {
            let [plural, group, schema] = ["name", "group", "schema"].map(|it| item.field(it));
            errors.invalid_each(plural, name::rfc1035_label(plural.text()));
            errors.invalid_each(schema, name::subdomain(schema.text()));
            let resource = Resource::new(group.text(), plural.text());
            let named = schema.text().split_once('.').map(|(_, rest)| place::defined_by(rest));
            if named.as_ref() != Some(&resource) {
                let suffix = place::name_for(&resource);
                errors.invalid(schema, format_args!("must be a prefix followed by .{suffix}"));
            }
            if let Some(way) = item.at("storage.virtual").set() {
                errors.forbidden(way, "only crd storage is supported");
            }
        }
        if let Some(policy) = spec.field("maximalPermissionPolicy").set()
            && !policy.field("local").is_set()
        {
            errors.required(policy.field("local"), "");
        }
        if let Some(secret) = spec.at("identity.secretRef").set() {
            let parts = [secret.field("namespace"), secret.field("name")].into_iter();
            parts.filter(|it| it.text().is_empty()).for_each(|it| errors.required(it, ""));
        }
        claims::validate(export, None, errors);
    }
}
