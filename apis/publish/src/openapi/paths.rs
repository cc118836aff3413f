//! A kind's paths and their operations. Clients find a kind's schema through them, and learn from
//! its PATCH operation which patches and checks the server offers.

use insula_apis::Kind;
use insula_apis::json::Json;
use serde_json::{Map, Value, json};

use super::definitions::Definitions;
use super::{Dialect, GROUP_VERSION_KIND, parameters};
use crate::catalog::{self, body_of, group_version_kind};

const ENCODINGS: &[&str] = &["application/json", "application/yaml"];
/// Custom kinds take all but the last.
const PATCHES: &[&str] = &[
    "application/apply-patch+yaml",
    "application/json-patch+json",
    "application/merge-patch+json",
    "application/strategic-merge-patch+json",
];

struct Verb {
    name: &'static str,
    method: &'static str,
    /// How operations that use it are named and described.
    word: &'static str,
    codes: &'static [&'static str],
}

const VERBS: [Verb; 7] = [
    Verb { name: "create", method: "post", word: "create", codes: &["200", "201", "202"] },
    Verb { name: "delete", method: "delete", word: "delete", codes: &["200", "202"] },
    Verb { name: "deletecollection", method: "delete", word: "delete", codes: &["200"] },
    Verb { name: "get", method: "get", word: "read", codes: &["200"] },
    Verb { name: "list", method: "get", word: "list", codes: &["200"] },
    Verb { name: "patch", method: "patch", word: "patch", codes: &["200", "201"] },
    Verb { name: "update", method: "put", word: "replace", codes: &["200", "201"] },
];

fn verbs(names: &[&str]) -> impl Iterator<Item = &'static Verb> {
    VERBS.iter().filter(|verb| names.contains(&verb.name))
}

pub(super) fn root_of(kind: &Kind) -> String {
    format!("/{}/{}", if kind.group.is_empty() { "api" } else { "apis" }, kind.api_version)
}

/// What an operation acts on: a kind's objects, or one of their subresources.
struct Target<'a> {
    /// The end of the operation's id, such as `NamespacedPodStatus`.
    id: String,
    /// The `apiVersion` and kind of the body.
    body: (&'a str, &'a str),
    schema: &'a Value,
}

pub(super) fn add(kind: &Kind, paths: &mut Map<String, Value>, definitions: &mut Definitions) {
    let (object, list) = definitions.kind(kind);
    let (root, plural) = (root_of(kind), kind.plural());
    let (scope, id) = match kind.namespaced {
        true => ("/namespaces/{namespace}", format!("Namespaced{}", kind.name)),
        false => ("", kind.name.to_string()),
    };
    let collection = format!("{root}{scope}/{plural}");
    let item = format!("{collection}/{{name}}");
    let mut writer = Writer { kind, paths, definitions };
    let own = |id, schema| Target { id, body: (&kind.api_version, &kind.name), schema };
    for verb in verbs(kind.verbs()) {
        match verb.name {
            "create" => writer.add(&collection, verb, own(id.clone(), &object)),
            "deletecollection" => {
                writer.add(&collection, verb, own(format!("Collection{id}"), &object))
            }
            "list" => writer.add(&collection, verb, own(id.clone(), &list)),
            _ => writer.add(&item, verb, own(id.clone(), &object)),
        }
        if verb.name == "list" && kind.namespaced {
            let everywhere = own(format!("{}ForAllNamespaces", kind.name), &list);
            writer.add(&format!("{root}/{plural}"), verb, everywhere);
        }
    }
    for subresource in catalog::subresources(kind) {
        let schema =
            &subresource.body.map_or(object.clone(), |body| writer.definitions.builtin(body));
        for verb in verbs(subresource.verbs) {
            let id = format!("{id}{}", camel_case(subresource.name));
            let target = Target { id, body: body_of(kind, &subresource), schema };
            writer.add(&format!("{item}/{}", subresource.name), verb, target);
        }
    }
}

struct Writer<'a> {
    kind: &'a Kind,
    paths: &'a mut Map<String, Value>,
    definitions: &'a mut Definitions,
}

impl Writer<'_> {
    fn add(&mut self, path: &str, verb: &Verb, target: Target) {
        let (kind, dialect) = (self.kind, self.definitions.dialect);
        let group = kind.group.strip_suffix(".k8s.io").unwrap_or(&kind.group);
        let group = camel_case(if group.is_empty() { "core" } else { group });
        let mut operation = json!({
            "description": format!("{} {}", verb.word, target.body.1),
            "operationId": format!("{}{group}{}{}", verb.word, camel_case(&kind.version), target.id),
            "tags": [format!("{}_{}", with_initial(&group, char::to_ascii_lowercase), kind.version)],
            "x-kubernetes-action": if matches!(verb.method, "post" | "put") { verb.method } else { verb.name },
            GROUP_VERSION_KIND: group_version_kind(target.body),
        });
        operation["responses"] = self.responses(verb, &target);
        let mut parameters = parameters::of_verb(verb.name, dialect);
        if let Some((schema, encodings)) = self.request(verb, &target) {
            let required = verb.method != "delete";
            if dialect == Dialect::V2 {
                let body =
                    json!({"name": "body", "in": "body", "required": required, "schema": schema});
                parameters.insert(0, body);
                operation["consumes"] = encodings.into();
            } else {
                let content = content(encodings, &schema);
                operation["requestBody"] = json!({"content": content, "required": required});
            }
        }
        operation.set("parameters", (!parameters.is_empty()).then_some(parameters));
        operation.set("produces", (dialect == Dialect::V2).then_some(ENCODINGS));
        let item = self.paths.entry(path);
        let item =
            item.or_insert_with(|| json!({"parameters": parameters::of_path(path, dialect)}));
        item[verb.method] = operation;
    }

    /// The schema and encodings of the body, if the verb takes one.
    fn request(
        &mut self,
        verb: &Verb,
        target: &Target,
    ) -> Option<(Value, &'static [&'static str])> {
        let custom = self.kind.conduct.custom;
        let encodings = if custom { ENCODINGS } else { &["*/*"] };
        match verb.method {
            "get" => None,
            "delete" => Some((self.definitions.builtin(("v1", "DeleteOptions")), encodings)),
            "patch" => {
                Some((self.definitions.patch(), if custom { &PATCHES[..3] } else { PATCHES }))
            }
            _ => Some((target.schema.clone(), encodings)),
        }
    }

    fn responses(&mut self, verb: &Verb, target: &Target) -> Value {
        let returns_object = verb.name == "delete" && self.kind.conduct.returns_deleted;
        let schema = match verb.method {
            "delete" if !returns_object => self.definitions.builtin(("v1", "Status")),
            _ => target.schema.clone(),
        };
        let mut responses = json!({"401": {"description": "Unauthorized"}});
        for &code in verb.codes {
            let description = match code {
                "201" => "Created",
                "202" => "Accepted",
                _ => "OK",
            };
            responses[code] = match self.definitions.dialect {
                Dialect::V2 => json!({"description": description, "schema": schema}),
                Dialect::V3 => {
                    json!({"description": description, "content": content(ENCODINGS, &schema)})
                }
            };
        }
        responses
    }
}

fn content(encodings: &[&str], schema: &Value) -> Value {
    encodings.iter().map(|&encoding| (encoding, json!({"schema": schema}))).collect()
}

/// `example.com` becomes `ExampleCom`.
fn camel_case(name: &str) -> String {
    name.split(['.', '-']).map(|word| with_initial(word, char::to_ascii_uppercase)).collect()
}

fn with_initial(word: &str, case: fn(&char) -> char) -> String {
    let mut letters = word.chars();
    letters.next().iter().map(case).chain(letters).collect()
}
