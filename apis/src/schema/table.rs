//! Reads `builtin.txt`, which `hack/generate` writes.
//!
//! The table has a block for each Go struct, sorted by name. The first line holds the name and the
//! struct's facts. Each further line holds a field's JSON name, protobuf numbers, type and facts.
//! A type is a scalar or a struct's name, after any of `*`, `[]` and `{}` for a pointer, a list and
//! a map. A fact is `name` or `name=value`. Tabs separate the columns.

use std::sync::{LazyLock, OnceLock};

use super::{Field, GoField, GoType, ListType, PatchStrategy, Schema, SchemaRef, Source, Type};

static BLOCKS: LazyLock<Vec<Block>> =
    LazyLock::new(|| include_str!("builtin.txt").split("\n\n").skip(1).map(Block::new).collect());

/// The schema of a built-in kind or list. `DeleteOptions` is found under any `apiVersion`.
pub fn builtin(api_version: &str, kind: &str) -> Option<SchemaRef> {
    let wanted = Some((if kind == "DeleteOptions" { "v1" } else { api_version }, kind));
    BLOCKS.iter().find(|block| block.registered == wanted).map(Block::reference)
}

pub fn object_meta() -> SchemaRef {
    static OBJECT_META: LazyLock<SchemaRef> =
        LazyLock::new(|| named("io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta"));
    OBJECT_META.clone()
}

pub fn list_meta() -> SchemaRef {
    named("io.k8s.apimachinery.pkg.apis.meta.v1.ListMeta")
}

fn named(name: &str) -> SchemaRef {
    let index = BLOCKS.binary_search_by(|block| block.name.cmp(name));
    BLOCKS[index.expect("the table defines each struct that it names")].reference()
}

#[derive(Clone, Copy)]
struct Facts(&'static str);

impl Facts {
    fn has(self, name: &str) -> bool {
        self.0.split('\t').any(|fact| fact == name)
    }

    fn get(self, name: &str) -> Option<&'static str> {
        self.0.split('\t').find_map(|fact| fact.strip_prefix(name)?.strip_prefix('='))
    }

    fn list(self, name: &str) -> impl Iterator<Item = &'static str> {
        self.get(name).into_iter().flat_map(|values| values.split(','))
    }
}

pub(super) struct Block {
    pub(super) name: &'static str,
    registered: Option<(&'static str, &'static str)>,
    facts: Facts,
    lines: &'static str,
    schema: OnceLock<Schema>,
}

impl Block {
    fn new(text: &'static str) -> Self {
        let (header, lines) = text.split_once('\n').unwrap_or((text, ""));
        let (name, facts) = header.split_once('\t').unwrap_or((header, ""));
        let facts = Facts(facts);
        let registered = facts.get("kind").and_then(|kind| kind.rsplit_once('/'));
        Self { name, registered, facts, lines, schema: OnceLock::new() }
    }

    fn reference(&'static self) -> SchemaRef {
        SchemaRef(Source::Table(self))
    }

    pub(super) fn schema(&self) -> &Schema {
        self.schema.get_or_init(|| self.parse())
    }

    fn parse(&self) -> Schema {
        let mut fields: Vec<_> = self.lines.lines().map(|line| self.field(line)).collect();
        fields.sort_by(|a, b| a.name.cmp(&b.name));
        let (name, registered, atomic) = (self.name, self.registered, self.facts.has("atomic"));
        let mut go = GoType { name, registered, atomic, ..GoType::default() };
        if self.facts.has("union") {
            go.alternatives = std::mem::take(&mut fields);
        }
        let free_form = self.facts.has("union") || self.facts.has("raw");
        Schema {
            kind: if free_form { Type::Any } else { Type::Object },
            fields,
            atomic,
            go: Some(go),
            ..Schema::default()
        }
    }

    fn field(&self, line: &'static str) -> Field {
        let mut words = line.trim_start().splitn(4, '\t');
        let [name, numbers, written, facts] = [(); 4].map(|()| words.next().unwrap_or_default());
        let facts = Facts(facts);
        let mut schema = self.schema_of(written.trim_start_matches('*'), facts);
        let map_type = facts.get("map").unwrap_or_default();
        if !map_type.is_empty() {
            schema = Schema { atomic: map_type == "atomic", ..Schema::clone(&schema) }.into();
        }
        let strategy = |wanted| facts.list("patch").any(|strategy| strategy == wanted);
        // The one field with `omitzero` is a time, for which that is the same as being a pointer.
        let pointer = written.starts_with('*') || facts.has("omitzero");
        Field {
            default: facts.get("default").and_then(|json| serde_json::from_str(json).ok()),
            patch: PatchStrategy {
                merge: strategy("merge"),
                retain_keys: strategy("retainKeys"),
                replace: strategy("replace"),
                merge_key: facts.get("mergekey").map(Into::into),
            },
            go: GoField {
                pointer,
                omit_empty: facts.has("omitempty"),
                required: facts.has("required"),
                numbers: numbers.split('.').filter_map(|number| number.parse().ok()).collect(),
                list_type: facts.get("list").unwrap_or_default(),
                map_type,
            },
            ..Field::new(name, schema)
        }
    }

    fn schema_of(&self, written: &'static str, facts: Facts) -> SchemaRef {
        let (mut schema, mut go) = (Schema::default(), GoType::default());
        schema.kind = match written {
            "bool" => Type::Boolean,
            "bytes" => Type::Bytes,
            "float64" => Type::Number,
            "int32" => Type::Int32,
            "int64" => Type::Int64,
            "intorstring" => Type::IntOrString,
            "microtime" => Type::MicroTime,
            "quantity" => Type::Quantity,
            "string" => Type::String,
            "time" => Type::Time,
            _ if written.starts_with("[]") => Type::Array,
            _ if written.starts_with("{}") => Type::Object,
            _ if written.contains('.') => return named(written),
            _ => {
                let package = self.name.trim_end_matches(|letter| letter != '.');
                return named(&format!("{package}{written}"));
            }
        };
        match schema.kind {
            Type::Array | Type::Object => {
                schema.element = Some(self.schema_of(&written[2..], facts))
            }
            _ => go.enumeration = facts.list("enum").collect(),
        }
        schema.list_type = match (schema.kind, facts.get("list")) {
            (Type::Array, Some("set")) => ListType::Set,
            (Type::Array, Some("map")) => {
                ListType::Map(facts.list("keys").map(Into::into).collect())
            }
            _ => ListType::Atomic,
        };
        Schema { go: Some(go), ..schema }.into()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_struct_parses_and_its_empty_value_is_already_decoded() {
        assert!(BLOCKS.len() > 400);
        for schema in BLOCKS.iter().map(Block::schema).filter(|schema| schema.kind == Type::Object)
        {
            let (mut once, mut twice) = (json!({}), schema.empty_value());
            assert_eq!(schema.decode(&mut once), Ok(vec![]));
            assert_eq!(schema.decode(&mut twice), Ok(vec![]));
            assert_eq!(once, twice, "{:?}", schema.name());
        }
    }

    #[test]
    fn fields_carry_their_merge_facts() {
        let pod = builtin("v1", "Pod").unwrap();
        let spec = pod.entry("spec").unwrap();
        let volumes = &spec.field("volumes").unwrap().patch;
        assert!(volumes.merge && volumes.retain_keys);
        assert_eq!(volumes.merge_key.as_deref(), Some("name"));
        assert!(spec.entry("nodeSelector").unwrap().atomic);

        let container = spec.entry("containers").unwrap().element.as_ref().unwrap();
        let ports = container.entry("ports").unwrap();
        assert_eq!(ports.list_type, ListType::Map(vec!["containerPort".into(), "protocol".into()]));
        let protocol = ports.element.as_ref().unwrap().field("protocol").unwrap();
        assert_eq!(protocol.default, Some(json!("TCP")));
    }

    #[test]
    fn a_field_can_make_an_atomic_struct_granular() {
        let volume = builtin("v1", "PersistentVolume").unwrap();
        assert!(!volume.entry("spec").unwrap().entry("claimRef").unwrap().atomic);
        assert!(builtin("v1", "Event").unwrap().entry("involvedObject").unwrap().atomic);
    }

    #[test]
    fn only_delete_options_belong_to_every_group() {
        assert!(builtin("example.com/v7", "DeleteOptions").is_some());
        assert!(builtin("apps/v1", "Pod").is_none());
    }
}
