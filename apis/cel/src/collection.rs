//! Lists and maps: views of JSON, or built by an expression.

use std::collections::BTreeMap;
use std::rc::Rc;

use serde_json::Value;

use crate::escape::{escape, unescape};
use crate::meter::{Fault, Meter, VALUE_WORK};
use crate::shape::{ANY, Form, Identity, Shape};
use crate::value::{Outcome, Text, Val};

#[derive(Clone)]
pub enum List<'a> {
    Json(&'a [Value], &'a Shape),
    Built(Rc<Vec<Val<'a>>>, &'a Identity),
}

impl<'a> List<'a> {
    pub fn plain(items: Vec<Val<'a>>) -> Self {
        Self::Built(Rc::new(items), &Identity::Position)
    }

    pub fn len(&self) -> usize {
        match self {
            Self::Json(items, _) => items.len(),
            Self::Built(items, _) => items.len(),
        }
    }

    pub fn identity(&self) -> &'a Identity {
        match self {
            Self::Json(_, shape) => shape.identity(),
            Self::Built(_, identity) => identity,
        }
    }

    pub fn is_from_schema(&self) -> bool {
        matches!(self, Self::Json(_, shape) if shape.element().is_some())
    }

    /// The item at `index`, which must be below the length.
    pub fn item(&self, index: usize, meter: &mut Meter) -> Outcome<'a> {
        meter.work(VALUE_WORK / 4)?;
        match self {
            Self::Json(items, shape) => {
                Val::read(&items[index], shape.element().map_or(&ANY, |it| it), meter)
            }
            Self::Built(items, _) => Ok(items[index].clone()),
        }
    }

    pub fn to_vec(&self, meter: &mut Meter) -> Result<Vec<Val<'a>>, Fault> {
        meter.work(self.len() * VALUE_WORK)?;
        (0..self.len()).map(|index| self.item(index, meter)).collect()
    }
}

/// A scalar in a form that can be looked up. Numbers that are equal have the same key.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum Key {
    Bool(bool),
    Whole(i128),
    Fraction(u64),
    String(Box<str>),
    Bytes(Rc<[u8]>),
    Duration(i64),
    Timestamp(i128),
    Type(&'static str),
    /// Anything else.
    Other,
}

impl Key {
    pub fn of(value: &Val, meter: &mut Meter) -> Result<Self, Fault> {
        meter.work(2 * VALUE_WORK + value.byte_length())?;
        Ok(match value {
            Val::Bool(flag) => Self::Bool(*flag),
            Val::Int(number) => Self::Whole((*number).into()),
            Val::Uint(number) => Self::Whole((*number).into()),
            Val::Double(number) if number.fract() == 0.0 && number.abs() < 1e20 => {
                Self::Whole(*number as i128)
            }
            Val::Double(number) => Self::Fraction(number.to_bits()),
            Val::String(text) => Self::String((**text).into()),
            Val::Bytes(bytes) => Self::Bytes(bytes.clone()),
            Val::Duration(nanos) => Self::Duration(*nanos),
            Val::Timestamp(instant) => Self::Timestamp(instant.nanos()),
            Val::Type(name) => Self::Type(name),
            _ => Self::Other,
        })
    }
}

/// Each entry keeps its key as it was given, beside its value.
#[derive(Default)]
pub struct Entries<'a>(BTreeMap<Key, (Val<'a>, Val<'a>)>);

impl<'a> Entries<'a> {
    /// Returns whether the key is new.
    pub fn insert(
        &mut self,
        key: Val<'a>,
        value: Val<'a>,
        meter: &mut Meter,
    ) -> Result<bool, Fault> {
        // The first entry allocates a whole node of the tree.
        meter.work(if self.0.is_empty() { 32 } else { 4 } * VALUE_WORK)?;
        match Key::of(&key, meter)? {
            Key::Other => {
                Err(Fault::new(format_args!("unsupported key type: {}", key.type_name())))
            }
            found => Ok(self.0.insert(found, (key, value)).is_none()),
        }
    }

    pub fn finish(self) -> Val<'a> {
        Val::Map(Map::Built(Rc::new(self)))
    }
}

/// A map, or an object with declared properties.
#[derive(Clone)]
pub enum Map<'a> {
    Json(&'a serde_json::Map<String, Value>, &'a Shape),
    Built(Rc<Entries<'a>>),
}

impl<'a> Map<'a> {
    pub fn len(&self) -> usize {
        match self {
            Self::Json(entries, _) => entries.len(),
            Self::Built(entries) => entries.0.len(),
        }
    }

    pub fn get(&self, key: &Val, meter: &mut Meter) -> Result<Option<Val<'a>>, Fault> {
        match (self, key) {
            (Self::Json(_, Shape { form: Form::Object(_), .. }), Val::String(spelling)) => {
                meter.work(spelling.len())?;
                self.property(&unescape(spelling), meter)
            }
            (Self::Json(..), Val::String(name)) => self.property(name, meter),
            (Self::Json(..), _) => Ok(None),
            (Self::Built(entries), _) => {
                Ok(entries.0.get(&Key::of(key, meter)?).map(|(_, value)| value.clone()))
            }
        }
    }

    /// The value under a name that is not escaped. In an object, null counts as absent.
    pub fn property(&self, name: &str, meter: &mut Meter) -> Result<Option<Val<'a>>, Fault> {
        let Self::Json(entries, shape) = self else {
            return self.get(&Val::String(Text::Borrowed(name)), meter);
        };
        meter.work(VALUE_WORK / 2 + name.len() / 4)?;
        match entries.get(name).and_then(|value| Some((value, shape.entry(name)?))) {
            Some((Value::Null, _)) if matches!(shape.form, Form::Object(_)) => Ok(None),
            Some((value, shape)) => Val::read(value, shape, meter).map(Some),
            None => Ok(None),
        }
    }

    pub fn keys(&self, meter: &mut Meter) -> Result<Vec<Val<'a>>, Fault> {
        meter.work(self.len() * VALUE_WORK)?;
        match self {
            Self::Json(entries, shape @ Shape { form: Form::Object(_), .. }) => entries
                .keys()
                .filter(|name| shape.property(name).is_some())
                .map(|name| meter.work(8 * name.len()).map(|()| Val::string(escape(name))))
                .collect(),
            Self::Json(entries, _) => {
                Ok(entries.keys().map(|key| Val::String(Text::Borrowed(key))).collect())
            }
            Self::Built(entries) => Ok(entries.0.values().map(|(key, _)| key.clone()).collect()),
        }
    }
}
