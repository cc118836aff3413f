//! Values at run time. Those that come from JSON borrow it, and are converted only as they are read.

use std::net::IpAddr;
use std::ops::Deref;
use std::rc::Rc;

use insula_apis::json::go_type;
use serde_json::Value;

use crate::collection::{List, Map};
use crate::library::authorizer::{AUTHORIZER, DECISION, Decision, Inquiry};
use crate::library::{Amount, Cidr, Instant, NamedFormat, Pattern, Url, from_formatted};
use crate::meter::{Fault, Meter, fail};
use crate::shape::{Form, Shape};

pub type Outcome<'a> = Result<Val<'a>, Fault>;

#[derive(Clone)]
pub enum Val<'a> {
    Null,
    Bool(bool),
    Int(i64),
    Uint(u64),
    Double(f64),
    String(Text<'a>),
    Bytes(Rc<[u8]>),
    /// In nanoseconds.
    Duration(i64),
    Timestamp(Instant),
    List(List<'a>),
    Map(Map<'a>),
    Optional(Option<Rc<Val<'a>>>),
    Type(&'static str),
    Pattern(&'a Pattern),
    Url(Rc<Url>),
    Ip(IpAddr),
    Cidr(Cidr),
    Quantity(Rc<Amount>),
    Semver(Rc<semver::Version>),
    Format(&'static NamedFormat),
    Inquiry(Rc<Inquiry<'a>>),
    Decision(Rc<Decision>),
}

/// A string that is cheap to clone.
#[derive(Clone)]
pub enum Text<'a> {
    Borrowed(&'a str),
    Shared(Rc<str>),
}

impl Deref for Text<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        match self {
            Self::Borrowed(text) => text,
            Self::Shared(text) => text,
        }
    }
}

/// Defines methods that read one variant, and find no overload for the others.
macro_rules! readers {
    ($($name:ident -> $result:ty: $pattern:pat => $value:expr;)*) => {$(
        pub fn $name(&self) -> Result<$result, Fault> {
            match self {
                $pattern => Ok($value),
                _ => Err(Fault::NoOverload),
            }
        }
    )*};
}

impl<'a> Val<'a> {
    readers! {
        flag -> bool: Self::Bool(flag) => *flag;
        int -> i64: Self::Int(number) => *number;
        text -> &str: Self::String(text) => text;
        list -> &List<'a>: Self::List(list) => list;
        map -> &Map<'a>: Self::Map(map) => map;
        content -> Option<&Self>: Self::Optional(content) => content.as_deref();
        url -> &Url: Self::Url(url) => url;
        ip -> IpAddr: Self::Ip(address) => *address;
        cidr -> Cidr: Self::Cidr(network) => *network;
        quantity -> Amount: Self::Quantity(amount) => **amount;
        semver -> &semver::Version: Self::Semver(version) => version;
        format -> &'static NamedFormat: Self::Format(format) => format;
        inquiry -> &Inquiry<'a>: Self::Inquiry(inquiry) => inquiry;
        decision -> &Decision: Self::Decision(decision) => decision;
    }

    pub fn string(text: impl Into<Rc<str>>) -> Self {
        Self::String(Text::Shared(text.into()))
    }

    pub fn optional(content: Option<Self>) -> Self {
        Self::Optional(content.map(Rc::new))
    }

    /// Reads `json` as the type that `shape` gives it.
    pub fn read(json: &'a Value, shape: &'a Shape, meter: &mut Meter) -> Outcome<'a> {
        Ok(match (json, &shape.form) {
            (Value::Null, _) if shape.nullable || matches!(shape.form, Form::Any) => Self::Null,
            (Value::Null, _) => {
                return fail("invalid data, got null for schema with nullable=false");
            }
            (Value::Bool(flag), Form::Bool | Form::Any) => Self::Bool(*flag),
            (Value::Number(number), form) => match (number.as_i64(), number.as_f64(), form) {
                (Some(int), _, Form::Int | Form::IntOrString | Form::Any) => Self::Int(int),
                (_, Some(double), Form::Double | Form::Any) => Self::Double(double),
                _ => return unexpected(json, form),
            },
            (Value::String(text), Form::String | Form::IntOrString | Form::Any) => {
                Self::String(Text::Borrowed(text))
            }
            (Value::String(text), Form::Bytes | Form::Duration | Form::Date | Form::DateTime) => {
                meter.work(text.len())?;
                return from_formatted(text, &shape.form);
            }
            (Value::Array(items), Form::List(..) | Form::Any) => {
                Self::List(List::Json(items, shape))
            }
            (Value::Object(entries), Form::Object(_) | Form::Map(_) | Form::Any) => {
                Self::Map(Map::Json(entries, shape))
            }
            (_, form) => return unexpected(json, form),
        })
    }

    /// The number of characters, bytes, items or entries.
    pub fn size(&self) -> Option<usize> {
        match self {
            Self::String(text) => Some(text.chars().count()),
            Self::Pattern(pattern) => Some(pattern.characters),
            Self::Bytes(bytes) => Some(bytes.len()),
            Self::List(list) => Some(list.len()),
            Self::Map(map) => Some(map.len()),
            _ => None,
        }
    }

    /// The length of a string or of bytes, and zero for the rest.
    pub fn byte_length(&self) -> usize {
        match self {
            Self::String(text) => text.len(),
            Self::Bytes(bytes) => bytes.len(),
            _ => 0,
        }
    }

    pub fn type_name(&self) -> &'static str {
        match self {
            Self::Null => "null_type",
            Self::Bool(_) => "bool",
            Self::Int(_) => "int",
            Self::Uint(_) => "uint",
            Self::Double(_) => "double",
            Self::String(_) | Self::Pattern(_) => "string",
            Self::Bytes(_) => "bytes",
            Self::Duration(_) => "google.protobuf.Duration",
            Self::Timestamp(_) => "google.protobuf.Timestamp",
            Self::List(_) => "list",
            Self::Map(_) => "map",
            Self::Optional(_) => "optional_type",
            Self::Type(_) => "type",
            Self::Url(_) => "kubernetes.URL",
            Self::Ip(_) => "net.IP",
            Self::Cidr(_) => "net.CIDR",
            Self::Quantity(_) => "kubernetes.Quantity",
            Self::Semver(_) => "kubernetes.Semver",
            Self::Format(_) => "kubernetes.NamedFormat",
            Self::Inquiry(_) => AUTHORIZER,
            Self::Decision(_) => DECISION,
        }
    }
}

/// JSON of the wrong type, which an old object can hold once its schema has changed.
fn unexpected<'a>(json: &Value, form: &Form) -> Outcome<'a> {
    let found = go_type(json);
    let expected = match form {
        Form::IntOrString => "XIntOrString value to be either a string or integer".to_owned(),
        Form::List(..) => "an array for the provided schema with type=array".to_owned(),
        Form::Map(_) | Form::Object(_) => {
            "a map for the provided schema with type=object".to_owned()
        }
        Form::Bool => format!("bool, got {found}"),
        Form::Int => format!("int, got {found}"),
        Form::Double => format!("float, got {found}"),
        _ => format!("string, got {found}"),
    };
    fail(format_args!("invalid data, expected {expected}"))
}

impl From<bool> for Val<'_> {
    fn from(flag: bool) -> Self {
        Self::Bool(flag)
    }
}

impl<'a> FromIterator<Val<'a>> for Val<'a> {
    fn from_iter<I: IntoIterator<Item = Self>>(items: I) -> Self {
        Self::List(List::plain(items.into_iter().collect()))
    }
}
