//! A structural schema compiled for defaulting and validation.

mod defaults;
mod embedded;
mod lists;
mod numbers;
mod ratchet;
mod shape;
mod values;

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};

use foldhash::HashMap;
use insula_apis::format;
use insula_apis::json::Json;
use insula_apis::pattern::{self, Regex};
use insula_apis::schema::ListType;
use serde_json::Value;
use smol_str::SmolStr;

pub use self::embedded::validate_resource;
use self::numbers::NumberLimits;
pub use self::shape::shape_of;
use crate::keyword::{ADDITIONAL, EMBEDDED, INT_OR_STRING, LIST_KEYS, LIST_TYPE};

/// How Kubernetes prints the path of an error that belongs to no field.
pub const NO_FIELD: &str = "<nil>";

#[derive(Clone, Copy, PartialEq, Eq)]
enum JsonType {
    Object,
    Array,
    String,
    Integer,
    Number,
    Boolean,
    IntOrString,
}

const TYPE_NAMES: [(JsonType, &str); 7] = [
    (JsonType::Object, "object"),
    (JsonType::Array, "array"),
    (JsonType::String, "string"),
    (JsonType::Integer, "integer"),
    (JsonType::Number, "number"),
    (JsonType::Boolean, "boolean"),
    (JsonType::IntOrString, "integer,string"),
];

pub struct Node {
    kind: Option<JsonType>,
    nullable: bool,
    embedded: bool,
    /// With its size as JSON.
    default: Option<Box<(Value, usize)>>,
    properties: HashMap<SmolStr, Node>,
    /// The properties that have a default.
    defaulted: Vec<SmolStr>,
    required: Vec<SmolStr>,
    additional: Option<Box<Node>>,
    /// `additionalProperties: false`.
    closed: bool,
    items: Option<Box<Node>>,
    list_type: ListType,
    length: Range,
    item_count: Range,
    property_count: Range,
    pattern: Option<Arc<Pattern>>,
    format: Option<(SmolStr, format::Check)>,
    number: Option<Box<NumberLimits>>,
    choices: Option<Box<Choices>>,
    junctors: Option<Box<Junctors>>,
    /// Whether this node or one below it is a set or a keyed list.
    holds_unique_lists: bool,
    /// Whether this node or one below it is an embedded resource.
    holds_resources: bool,
}

#[derive(Clone, Copy)]
struct Range {
    least: i64,
    most: i64,
}

/// Compiled on first use, so that loading a definition stays cheap.
struct Pattern {
    text: String,
    states: usize,
    regex: OnceLock<Option<Regex>>,
}

impl Pattern {
    fn matches(&self, text: &str) -> bool {
        let regex = self.regex.get_or_init(|| pattern::compile(&self.text).ok());
        regex.as_ref().is_some_and(|regex| regex.is_match(text))
    }
}

/// An `enum`.
struct Choices {
    all: Vec<Value>,
    strings: BTreeSet<SmolStr>,
}

struct Junctors {
    all_of: Vec<Node>,
    any_of: Vec<Node>,
    one_of: Vec<Node>,
    not: Option<Node>,
}

pub fn names(list: &Value) -> Vec<SmolStr> {
    list.texts().map(SmolStr::from).collect()
}

fn list_type(schema: &Value) -> ListType {
    match schema[LIST_TYPE].text() {
        "set" => ListType::Set,
        "map" => ListType::Map(names(&schema[LIST_KEYS])),
        _ => ListType::Atomic,
    }
}

impl Node {
    pub fn new(schema: &Value) -> Self {
        Compiler::default().node(schema)
    }

    pub fn property(&self, name: &str) -> Option<&Node> {
        self.properties.get(name)
    }

    pub fn items(&self) -> Option<&Node> {
        self.items.as_deref()
    }

    /// The node of an object's entry: that of its property, or else of the map's values.
    fn entry(&self, name: &str) -> Option<&Node> {
        self.property(name).or(self.additional.as_deref())
    }
}

#[derive(Default)]
struct Compiler<'v> {
    patterns: HashMap<&'v str, Arc<Pattern>>,
}

impl<'v> Compiler<'v> {
    fn node(&mut self, schema: &'v Value) -> Node {
        let properties: HashMap<SmolStr, Node> = (schema["properties"].entries())
            .map(|(name, property)| (name.into(), self.node(property)))
            .collect();
        let mut defaulted: Vec<_> = (properties.iter())
            .filter_map(|(name, property)| property.default.as_ref().map(|_| name.clone()))
            .collect();
        defaulted.sort();
        let additional = self.child(&schema[ADDITIONAL]).map(Box::new);
        let items = self.child(&schema["items"]).map(Box::new);
        let children = || properties.values().chain(additional.as_deref()).chain(items.as_deref());
        let (list_type, embedded) = (list_type(schema), schema[EMBEDDED].flag());
        let range = |least: &str, most: &str| Range {
            least: schema[least].int(),
            most: schema[most].as_i64().unwrap_or(i64::MAX),
        };
        let named_type = TYPE_NAMES.iter().find(|(_, name)| schema["type"] == *name);
        let (default, choices) = (&schema["default"], schema["enum"].items());
        let format = schema["format"].as_str();
        Node {
            kind: match schema[INT_OR_STRING].flag() {
                true => Some(JsonType::IntOrString),
                false => named_type.map(|(kind, _)| *kind),
            },
            nullable: schema["nullable"].flag(),
            default: (!default.is_null())
                .then(|| Box::new((default.clone(), default.to_string().len()))),
            required: names(&schema["required"]),
            closed: schema[ADDITIONAL] == false,
            length: range("minLength", "maxLength"),
            item_count: range("minItems", "maxItems"),
            property_count: range("minProperties", "maxProperties"),
            pattern: schema["pattern"].as_str().map(|text| self.pattern(text)),
            format: format.and_then(|name| Some((name.into(), format::named(name)?))),
            number: NumberLimits::of(schema).map(Box::new),
            choices: (!choices.is_empty()).then(|| {
                let strings = choices.iter().filter_map(Value::as_str).map(SmolStr::from);
                Box::new(Choices { all: choices.to_vec(), strings: strings.collect() })
            }),
            junctors: self.junctors(schema).map(Box::new),
            holds_unique_lists: list_type != ListType::Atomic
                || children().any(|child| child.holds_unique_lists),
            holds_resources: embedded || children().any(|child| child.holds_resources),
            embedded,
            properties,
            defaulted,
            additional,
            items,
            list_type,
        }
    }

    fn child(&mut self, schema: &'v Value) -> Option<Node> {
        schema.is_object().then(|| self.node(schema))
    }

    fn pattern(&mut self, text: &'v str) -> Arc<Pattern> {
        let new = || {
            Arc::new(Pattern {
                text: text.into(),
                states: pattern::states(text),
                regex: OnceLock::new(),
            })
        };
        self.patterns.entry(text).or_insert_with(new).clone()
    }

    fn junctors(&mut self, schema: &'v Value) -> Option<Junctors> {
        let [all_of, any_of, one_of] = ["allOf", "anyOf", "oneOf"].map(|junctor| {
            schema[junctor].items().iter().map(|branch| self.node(branch)).collect::<Vec<_>>()
        });
        let not = self.child(&schema["not"]);
        let any = all_of.len() + any_of.len() + one_of.len() > 0 || not.is_some();
        any.then_some(Junctors { all_of, any_of, one_of, not })
    }
}
