//! APIResourceSchema: a CustomResourceDefinition that is served only where it is bound.

use insula_apis::json::Json;
use insula_apis::{Cursor, FieldErrors, Kind, Problem, Resource, Rules, Write, name};
use insula_crd::{crd_kind, place};
use insula_native::schema::{fields, flag, list, one_of, requiring, text, texts};
use serde_json::{Value, json};

use super::{anything, define};

pub fn kind() -> Kind {
    let names = json!({
        "plural": text("As in URLs, such as widgets."),
        "singular": text("By default the kind in lower case."),
        "kind": text("Such as Widget."),
        "listKind": text("By default the kind followed by List."),
        "shortNames": texts("Other names that kubectl takes."),
        "categories": texts("The groups of resources that it is in, such as all."),
    });
    let like = |what: &str| anything(&format!("{what}, as in a CustomResourceDefinition."));
    let version = json!({
        "name": text("Such as v1."),
        "served": flag("Whether clients can use it."),
        "storage": flag("Whether objects are stored in it. Exactly one version has this."),
        "deprecated": flag("Whether its use brings a warning."),
        "deprecationWarning": text("That warning."),
        "schema": anything("The OpenAPI schema itself, with no openAPIV3Schema around it."),
        "subresources": like("Its status and scale"),
        "additionalPrinterColumns": list("What kubectl get shows.", like("A column")),
        "selectableFields": list("What field selectors may test.", like("A field")),
    });
    let version =
        requiring(&["name", "served", "storage", "schema"], fields("One version.", version));
    let conversion = json!({
        "strategy": one_of(&["None", "Webhook"], "None changes only apiVersion."),
        "webhook": like("The webhook"),
    });
    let mut spec = json!({
        "group": text("The API group, which is empty for the core group."),
        "names": requiring(&["plural", "kind"], fields("What the resource is called.", names)),
        "scope": one_of(&["Cluster", "Namespaced"], "Whether its objects are in namespaces."),
        "nameValidation": one_of(&["DNS1123Subdomain", "PathSegmentName"], "Which names they may have."),
        "versions": list("Its versions.", version),
        "conversion": requiring(&["strategy"], fields("Required with several versions.", conversion)),
    });
    spec["nameValidation"]["default"] = "DNS1123Subdomain".into();
    let description = "One revision of a resource that can be exported, named PREFIX.PLURAL.GROUP.";
    define("APIResourceSchema", "apiresourceschemas", description)
        .spec(requiring(&["names", "scope", "versions"], fields("It cannot change.", spec)))
        .without_status(SchemaRules)
}

/// The defaulted CustomResourceDefinition that says the same. Fails on a field of the wrong type.
pub fn as_definition(schema: &Value) -> Result<Value, String> {
    let (kind, mut spec) = (crd_kind(), schema["spec"].clone());
    for version in spec.items_mut("versions").iter_mut().filter(|it| it.is_object()) {
        version["schema"] = json!({"openAPIV3Schema": version["schema"].take()});
    }
    let resource = Resource::new(spec["group"].text(), spec.at("names.plural").text());
    // Nobody serves a schema but those who choose to, so it needs no approval for its group.
    let annotations = json!({"api-approved.kubernetes.io": "unapproved"});
    let metadata = json!({"name": place::name_for(&resource).as_str(), "annotations": annotations});
    let mut definition = json!({"metadata": metadata, "spec": spec});
    kind.schema.decode(&mut definition)?;
    kind.rules.default(&mut definition);
    Ok(definition)
}

struct SchemaRules;

impl Rules for SchemaRules {
    fn validate(&self, schema: &Value, write: &Write, errors: &mut FieldErrors) {
        let root = Cursor::root(schema);
        if let Some(old) = write.old {
            if old["spec"] != schema["spec"] {
                errors.add_with(Problem::Invalid, "spec", "object", "is immutable");
            }
            return;
        }
        let definition = match as_definition(schema) {
            Ok(definition) => definition,
            Err(why) => return errors.add_with(Problem::Invalid, "spec", "object", why),
        };
        let (name, suffix) = (root.at("metadata.name"), definition.at("metadata.name").text());
        let is_right = |(prefix, rest)| name::rfc1035_label(prefix).is_empty() && rest == suffix;
        if !name.text().split_once('.').is_some_and(is_right) {
            let prefix = "[a-z]([-a-z0-9]*[a-z0-9])?";
            errors.invalid(name, format_args!("must match ^{prefix}\\.{suffix}$"));
        }
        if root.at("spec.versions").count() > 1 && !root.at("spec.conversion").is_set() {
            errors.required(root.at("spec.conversion"), "required when there are several versions");
        }
        crd_kind().rules.validate(&definition, write, errors);
    }
}
