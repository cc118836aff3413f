//! Makes JSON conform to a schema, in place.

use serde_json::{Map, Value};

use super::failure::Failure;
use super::scalar::{self, Refusal};
use super::trail::{Findings, Trail};
use super::{Field, Schema, Type, object_meta};
use crate::codec::{MAX_DEPTH, TOO_DEEP};

/// No object of a storable size needs more, and a list of `{}` could otherwise fill the memory.
const MOST_ZERO_VALUES: usize = 200_000;

impl Schema {
    /// Drops unknown fields and returns their paths, such as `spec.containers[0].typo`.
    ///
    /// A value of a Go type becomes what upstream would send back after storing it: types are
    /// checked, scalars take their canonical form, and zero values are dropped or filled in as the
    /// struct declares. Under any other schema, types are not checked and nulls stay.
    pub fn decode(&self, value: &mut Value) -> Result<Vec<String>, String> {
        Decoder::default().run(self, value)
    }
}

type Outcome = Result<(), Box<Failure>>;

#[derive(Default)]
struct Decoder {
    unknown: Findings,
    zero_values: usize,
}

/// Keeps the entries that `keep` accepts, and visits none after its first failure.
fn retain(
    entries: &mut Map<String, Value>,
    mut keep: impl FnMut(&str, &mut Value) -> Result<bool, Box<Failure>>,
) -> Outcome {
    let mut failure = None;
    entries.retain(|key, value| {
        failure.is_some() || keep(key, value).map_err(|error| failure = Some(error)).unwrap_or(true)
    });
    failure.map_or(Ok(()), Err)
}

/// Refuses what could be stored but never parsed again. A patch can build such a value.
fn check_readable(value: &Value, depth: usize) -> Result<(), &'static str> {
    // Managed fields mirror the rest of an object, this many levels further down.
    const MIRROR: usize = 5;
    match value {
        Value::Array(_) | Value::Object(_) if depth >= MAX_DEPTH => Err(TOO_DEEP),
        Value::Array(items) => items.iter().try_for_each(|item| check_readable(item, depth + 1)),
        Value::Object(entries) => entries.iter().try_for_each(|(key, entry)| match key.as_str() {
            // serde_json takes such a key for an instruction to itself.
            key if key.starts_with("$serde_json::") => {
                Err("a key may not start with $serde_json::")
            }
            key if depth == 0 && key != "metadata" => check_readable(entry, 1 + MIRROR),
            _ => check_readable(entry, depth + 1),
        }),
        _ => Ok(()),
    }
}

impl Decoder {
    fn run(mut self, schema: &Schema, value: &mut Value) -> Result<Vec<String>, String> {
        check_readable(value, 0)?;
        let outcome = match schema.go {
            // The one empty list that means something: it asks to clear the managed fields.
            Some(_) if value["metadata"]["managedFields"].as_array().is_some_and(Vec::is_empty) => {
                let outcome = self.element(schema, value, &Trail::Root);
                if let Some(Value::Object(meta)) = value.get_mut("metadata") {
                    meta.insert("managedFields".into(), Value::Array(Vec::new()));
                }
                outcome
            }
            Some(_) => self.element(schema, value, &Trail::Root),
            // A root of no type stands for having no schema.
            None => self.prune(schema, value, &Trail::Root, schema.kind == Type::Any),
        };
        outcome.map(|()| self.unknown.paths).map_err(|failure| failure.message())
    }

    /// Decodes a value that is not a struct's field, and so cannot be left out.
    fn element(&mut self, schema: &Schema, value: &mut Value, trail: &Trail) -> Outcome {
        if value.is_null() {
            self.count_zero_value()?;
            *value = if schema.kind == Type::Array {
                Value::Array(Vec::new())
            } else {
                schema.zero_value()
            };
        }
        self.typed(schema, value, trail)
    }

    fn count_zero_value(&mut self) -> Outcome {
        self.zero_values += 1;
        if self.zero_values > MOST_ZERO_VALUES {
            return Err(Failure::Invalid("the object has too many empty values".into()).into());
        }
        Ok(())
    }

    fn typed(&mut self, schema: &Schema, value: &mut Value, trail: &Trail) -> Outcome {
        match (schema.kind, &schema.element, &mut *value) {
            (_, _, Value::Null) | (Type::String, _, Value::String(_)) => Ok(()),
            (Type::Object, None, Value::Object(entries)) => self.structure(schema, entries, trail),
            (Type::Object, Some(element), Value::Object(entries)) => entries
                .iter_mut()
                .try_for_each(|(key, entry)| self.element(element, entry, &Trail::Key(trail, key))),
            (Type::Array, Some(element), Value::Array(items)) => (items.iter_mut().enumerate())
                .try_for_each(|(at, item)| self.element(element, item, &Trail::Index(trail, at))),
            (Type::Any, ..) => self.union(schema.alternatives(), value, trail),
            (kind, ..) => scalar::decode(kind, value).map_err(|refusal| match refusal {
                Refusal::WrongType => Failure::mismatch(value, schema),
                Refusal::Invalid(message) => Failure::Invalid(message).into(),
            }),
        }
    }

    fn structure(
        &mut self,
        schema: &Schema,
        entries: &mut Map<String, Value>,
        trail: &Trail,
    ) -> Outcome {
        retain(entries, |key, value| {
            let trail = Trail::Key(trail, key);
            let Some(field) = schema.field(key) else {
                self.unknown.add(&trail);
                return Ok(false);
            };
            self.typed(&field.schema, value, &trail).map_err(|error| error.within(schema, key))?;
            if !field.is_unset(value) {
                return Ok(true);
            }
            let written = field.always_written();
            if written {
                *value = field.zero_value();
            }
            Ok(written)
        })?;
        for field in &schema.fields {
            if field.always_written() && !entries.contains_key(field.name.as_str()) {
                self.count_zero_value()?;
                entries.insert(field.name.to_string(), field.zero_value());
            }
        }
        Ok(())
    }

    fn union(&mut self, alternatives: &[Field], value: &mut Value, trail: &Trail) -> Outcome {
        if alternatives.is_empty() {
            scalar::shorten_numbers(value);
            return Ok(());
        }
        let of_kind = |kind| alternatives.iter().find(|field| field.schema.kind == kind);
        let chosen = match value {
            Value::Object(_) => of_kind(Type::Object),
            Value::Array(items) if !items.is_empty() => of_kind(Type::Array),
            Value::Bool(_) => of_kind(Type::Boolean),
            _ => None,
        };
        match chosen {
            Some(field) => {
                // Upstream's strict decoding does not see into a union.
                let unknown = std::mem::take(&mut self.unknown);
                self.typed(&field.schema, value, trail)?;
                self.unknown = unknown;
            }
            None if of_kind(Type::Boolean).is_some() => {
                return Err(Failure::Invalid("boolean or JSON schema expected".into()).into());
            }
            None => *value = Value::Null,
        }
        Ok(())
    }

    /// `preserving` is set for the items of a list that preserves unknown fields.
    fn prune(
        &mut self,
        schema: &Schema,
        value: &mut Value,
        trail: &Trail,
        preserving: bool,
    ) -> Outcome {
        if schema.go.is_some() {
            return self.typed(schema, value, trail);
        }
        let preserving = preserving || schema.preserves_unknown_fields;
        match (value, &schema.element) {
            (Value::Object(entries), _) => retain(entries, |key, value| {
                let trail = Trail::Key(trail, key);
                match (key, schema.entry(key).filter(|_| schema.kind != Type::Array)) {
                    ("apiVersion" | "kind", _) if schema.embedded_resource => {
                        if !value.is_string() {
                            let message =
                                format!("{trail}: Invalid value: {value}: must be a string");
                            return Err(Failure::Invalid(message).into());
                        }
                    }
                    ("metadata", _) if schema.embedded_resource => {
                        if value.is_null() {
                            *value = Value::Object(Map::new());
                        }
                        self.typed(&object_meta(), value, &trail)?;
                    }
                    (_, Some(entry)) => self.prune(entry, value, &trail, false)?,
                    _ if preserving => scalar::shorten_numbers(value),
                    _ => {
                        self.unknown.add(&trail);
                        return Ok(false);
                    }
                }
                Ok(true)
            }),
            (Value::Array(items), element) => {
                let unnamed = Schema::default();
                items.iter_mut().enumerate().try_for_each(|(index, item)| {
                    let element = element.as_deref().unwrap_or(&unnamed);
                    self.prune(element, item, &Trail::Index(trail, index), preserving)
                })
            }
            (other, _) => {
                scalar::shorten_numbers(other);
                Ok(())
            }
        }
    }
}
