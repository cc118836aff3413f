//! A version 2 document in the protobuf form of gnostic's `OpenAPIv2.proto`.
//!
//! Each table below maps the keys of one JSON object to the fields of one message. They cover only
//! what our documents contain.

use insula_apis::codec::protobuf::{delimited, nested};
use insula_apis::codec::yaml;
use insula_apis::json::Json;
use prost::encoding;
use serde_json::Value;

use self::Form::{Double, Each, Flag, Integer, Message, Named, Text, With, Wrapped, Yaml};

enum Form {
    Text,
    Flag,
    Integer,
    Double,
    /// Free-form JSON, which gnostic carries as YAML text.
    Yaml,
    Message(&'static Table),
    /// A list, as a repeated field.
    Each(&'static Form),
    /// An object, as a repeated field of names and values.
    Named(&'static Form),
    /// A message whose field of this number holds the whole value.
    Wrapped(u32, &'static Form),
    /// A choice that depends on the value.
    With(fn(&Value) -> &'static Form),
}

struct Table {
    fields: &'static [(&'static str, u32, Form)],
    /// The field that holds the keys starting with `x-`.
    extensions: u32,
}

static DOCUMENT: Table = Table {
    fields: &[
        ("swagger", 1, Text),
        (
            "info",
            2,
            Message(&Table { fields: &[("title", 1, Text), ("version", 2, Text)], extensions: 7 }),
        ),
        ("paths", 8, Wrapped(2, &Named(&Message(&PATH)))),
        ("definitions", 9, Wrapped(1, &Named(&Message(&SCHEMA)))),
    ],
    extensions: 16,
};

static PATH: Table = Table {
    fields: &[
        ("get", 2, Message(&OPERATION)),
        ("put", 3, Message(&OPERATION)),
        ("post", 4, Message(&OPERATION)),
        ("delete", 5, Message(&OPERATION)),
        ("patch", 8, Message(&OPERATION)),
        ("parameters", 9, Each(&Wrapped(1, &With(parameter)))),
    ],
    extensions: 10,
};

static OPERATION: Table = Table {
    fields: &[
        ("tags", 1, Each(&Text)),
        ("description", 3, Text),
        ("operationId", 5, Text),
        ("produces", 6, Each(&Text)),
        ("consumes", 7, Each(&Text)),
        ("parameters", 8, Each(&Wrapped(1, &With(parameter)))),
        ("responses", 9, Wrapped(1, &Named(&Wrapped(1, &Message(&RESPONSE))))),
    ],
    extensions: 13,
};

static RESPONSE: Table = Table {
    fields: &[("description", 1, Text), ("schema", 2, Wrapped(1, &Message(&SCHEMA)))],
    extensions: 5,
};

static BODY_PARAMETER: Table = Table {
    fields: &[
        ("name", 2, Text),
        ("in", 3, Text),
        ("required", 4, Flag),
        ("schema", 5, Message(&SCHEMA)),
    ],
    extensions: 6,
};

static PATH_PARAMETER: Table = Table {
    fields: &[
        ("required", 1, Flag),
        ("in", 2, Text),
        ("description", 3, Text),
        ("name", 4, Text),
        ("type", 5, Text),
        ("uniqueItems", 19, Flag),
    ],
    extensions: 22,
};

static QUERY_PARAMETER: Table = Table {
    fields: &[
        ("in", 2, Text),
        ("description", 3, Text),
        ("name", 4, Text),
        ("type", 6, Text),
        ("uniqueItems", 20, Flag),
    ],
    extensions: 23,
};

static SCHEMA: Table = Table {
    fields: &[
        ("$ref", 1, Text),
        ("format", 2, Text),
        ("title", 3, Text),
        ("description", 4, Text),
        ("multipleOf", 6, Double),
        ("maximum", 7, Double),
        ("exclusiveMaximum", 8, Flag),
        ("minimum", 9, Double),
        ("exclusiveMinimum", 10, Flag),
        ("maxLength", 11, Integer),
        ("minLength", 12, Integer),
        ("pattern", 13, Text),
        ("maxItems", 14, Integer),
        ("minItems", 15, Integer),
        ("uniqueItems", 16, Flag),
        ("maxProperties", 17, Integer),
        ("minProperties", 18, Integer),
        ("required", 19, Each(&Text)),
        ("enum", 20, Each(&Yaml)),
        ("additionalProperties", 21, With(schema_or_flag)),
        ("type", 22, Wrapped(1, &Text)),
        ("items", 23, Wrapped(1, &Message(&SCHEMA))),
        ("properties", 25, Wrapped(1, &Named(&Message(&SCHEMA)))),
    ],
    extensions: 31,
};

fn parameter(parameter: &Value) -> &'static Form {
    static BODY: Form = Wrapped(1, &Message(&BODY_PARAMETER));
    static QUERY: Form = Wrapped(2, &Wrapped(3, &Message(&QUERY_PARAMETER)));
    static PATH: Form = Wrapped(2, &Wrapped(4, &Message(&PATH_PARAMETER)));
    match parameter["in"].text() {
        "body" => &BODY,
        "query" => &QUERY,
        _ => &PATH,
    }
}

fn schema_or_flag(value: &Value) -> &'static Form {
    static NESTED: Form = Wrapped(1, &Message(&SCHEMA));
    if value.is_boolean() { &Wrapped(2, &Flag) } else { &NESTED }
}

/// Encodes the result of [`document`](super::v2::document).
pub fn to_protobuf(document: &Value) -> Vec<u8> {
    let mut out = Vec::new();
    message(&mut out, &DOCUMENT, document);
    out
}

fn message(out: &mut Vec<u8>, table: &Table, object: &Value) {
    for (key, value) in object.entries() {
        match table.fields.iter().find(|(name, ..)| *name == key) {
            Some((_, number, form)) => field(out, *number, form, value),
            None if key.starts_with("x-") => named(out, table.extensions, key, &Yaml, value),
            None => {}
        }
    }
}

fn field(out: &mut Vec<u8>, number: u32, form: &Form, value: &Value) {
    match form {
        Text => delimited(number, value.text().as_bytes(), out),
        Flag => encoding::bool::encode(number, &value.flag(), out),
        Integer => encoding::int64::encode(number, &value.int(), out),
        Double => encoding::double::encode(number, &value.as_f64().unwrap_or_default(), out),
        Yaml => nested(number, out, |out| delimited(2, yaml::print(value).as_bytes(), out)),
        Message(table) => nested(number, out, |out| message(out, table, value)),
        Each(form) => value.items().iter().for_each(|item| field(out, number, form, item)),
        Named(form) => {
            value.entries().for_each(|(name, entry)| named(out, number, name, form, entry))
        }
        Wrapped(inner, form) => nested(number, out, |out| field(out, *inner, form, value)),
        With(choose) => field(out, number, choose(value), value),
    }
}

fn named(out: &mut Vec<u8>, number: u32, name: &str, form: &Form, value: &Value) {
    nested(number, out, |out| {
        delimited(1, name.as_bytes(), out);
        field(out, 2, form, value);
    });
}
