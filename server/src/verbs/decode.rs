//! From a request's body to an object of the kind that its URL names.

use std::collections::HashSet;

use bytes::Bytes;
use insula_apis::codec::{self, Parsed};
use insula_apis::json::Json;
use insula_apis::schema::Type;
use insula_apis::{ApiError, FieldErrors, Kind, Problem};
use serde_json::Value;

use super::attempt::unstamp;
use super::{Attempt, Call};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    Json,
    Yaml,
    Protobuf,
}

/// What to do about unknown and duplicate fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FieldValidation {
    Ignore,
    Warn,
    Strict,
}

/// Each attempt parses it anew, which costs the first one less than keeping a copy would.
pub struct Body {
    pub bytes: Bytes,
    pub encoding: Encoding,
}

impl Body {
    pub fn parse(&self) -> Result<Parsed, String> {
        match self.encoding {
            Encoding::Json => codec::json::parse(&self.bytes),
            Encoding::Yaml => codec::yaml::parse(&self.bytes),
            Encoding::Protobuf => codec::protobuf::parse(&self.bytes)
                .map(|value| Parsed { value, duplicates: Vec::new() }),
        }
    }
}

fn unfit(kind: &Kind, why: impl std::fmt::Display) -> ApiError {
    let Kind { name, version, .. } = kind;
    ApiError::bad_request(format_args!(
        "{name} in version {version:?} cannot be handled as a {name}: {why}"
    ))
}

/// Prunes and defaults `object`, and returns the paths of the fields that the kind does not have.
pub fn normalize(kind: &Kind, object: &mut Value) -> Result<Vec<String>, String> {
    if !object.is_object() {
        return Err("the body must be an object".into());
    }
    unstamp(object);
    let unknown = kind.schema.decode(object)?;
    kind.rules.default(object);
    Ok(unknown)
}

/// The top-level lists that were sent empty and decode to null, as a role's `rules: []` does.
/// Their sender owns them.
pub fn emptied_lists<'k>(kind: &'k Kind, decoded: &Value, body: &Body) -> Vec<&'k str> {
    let lists = kind.schema.fields.iter().filter(|field| field.schema.kind == Type::Array);
    let null = lists.map(|it| it.name.as_str()).filter(|it| decoded.get(it) == Some(&Value::Null));
    null.filter(|list| body.parse().is_ok_and(|sent| sent.value[list].is_array())).collect()
}

/// Checks the type fields, and fills in the ones that the URL implies.
pub fn check_type(kind: &Kind, object: &mut Value, must_be_stated: bool) -> Result<(), ApiError> {
    let (api_version, name) = (object["apiVersion"].text(), object["kind"].text());
    if must_be_stated && name.is_empty() {
        return Err(unfit(kind, "Object 'Kind' is missing"));
    }
    if api_version != kind.api_version && (must_be_stated || !api_version.is_empty()) {
        return Err(ApiError::bad_request(format_args!(
            "the API version in the data ({api_version}) does not match the expected API version ({})",
            kind.api_version
        )));
    }
    if name != kind.name && kind.conduct.custom && !name.is_empty() {
        let mut errors = FieldErrors::default();
        errors.add_with(Problem::Invalid, "kind", name, format_args!("must be {}", kind.name));
        return Err(ApiError::invalid(
            &kind.group,
            name,
            object.at("metadata.name").text(),
            &errors,
        ));
    }
    if name != kind.name && !name.is_empty() {
        return Err(unfit(kind, format_args!("the body is a {name}")));
    }
    for (field, implied) in [("apiVersion", &kind.api_version), ("kind", &kind.name)] {
        if object.get(field).is_none_or(|stated| stated.is_null() || stated == "") {
            object.set(field, implied.as_str());
        }
    }
    Ok(())
}

/// Checks the name and namespace against the URL, and fills in the namespace.
pub fn check_place(call: &Call, object: &mut Value) -> Result<(), ApiError> {
    let (name, namespace) =
        (object.at("metadata.name").text(), object.at("metadata.namespace").text());
    if !call.namespace.is_empty() && !namespace.is_empty() && namespace != call.namespace {
        return Err(ApiError::bad_request(
            "the namespace of the provided object does not match the namespace sent on the request",
        ));
    }
    if !call.name.is_empty() && name.is_empty() {
        return Err(ApiError::bad_request(format_args!(
            "the name of the object ({} based on URL) was undeterminable: name must be provided",
            call.name
        )));
    }
    if !call.name.is_empty() && name != call.name {
        return Err(ApiError::bad_request(format_args!(
            "the name of the object ({name}) does not match the name on the URL ({})",
            call.name
        )));
    }
    if namespace != call.namespace {
        object.set("metadata.namespace", (!call.namespace.is_empty()).then_some(call.namespace));
    }
    Ok(())
}

impl Attempt<'_> {
    /// Reads a whole object of `kind`, which is the call's own or that of its subresource.
    pub fn decode(&mut self, call: &Call, kind: &Kind, body: &Body) -> Result<Value, ApiError> {
        self.decode_parsed(call, kind, body.parse().map_err(|why| unfit(kind, why))?)
    }

    pub(super) fn decode_parsed(
        &mut self,
        call: &Call,
        kind: &Kind,
        parsed: Parsed,
    ) -> Result<Value, ApiError> {
        let Parsed { mut value, duplicates } = parsed;
        if value.is_null() {
            value.make_object();
        } else if !value.is_object() {
            return Err(unfit(kind, "the body must be an object"));
        }
        check_type(kind, &mut value, kind.conduct.custom && call.endpoint.definition.is_some())?;
        let unknown = normalize(kind, &mut value).map_err(|why| unfit(kind, why))?;
        self.report_fields(&duplicates, &unknown).map_err(|why| unfit(kind, why))?;
        check_place(call, &mut value)?;
        self.drop_repeated_owners(&mut value);
        Ok(value)
    }

    pub fn drop_repeated_owners(&mut self, object: &mut Value) {
        let Some(Value::Array(owners)) = object.at_mut("metadata.ownerReferences") else {
            return;
        };
        if owners.len() < 2 {
            return;
        }
        let mut seen = HashSet::new();
        let repeated = owners.extract_if(.., |owner| !seen.insert(owner.clone()));
        let uids: Vec<_> = repeated.map(|owner| owner["uid"].text().to_owned()).collect();
        if !uids.is_empty() {
            self.notes.warnings.push(format!(
                ".metadata.ownerReferences contains duplicate entries; API server dedups owner \
                 references in 1.20+, and may reject such requests as early as 1.24; please fix \
                 your requests; duplicate UID(s) observed: {}",
                uids.join(", ")
            ));
        }
    }

    /// Warns about these fields, or refuses them, as the request asks.
    pub fn report_fields(
        &mut self,
        duplicates: &[String],
        unknown: &[String],
    ) -> Result<(), String> {
        let duplicates = duplicates.iter().map(|path| format!("duplicate field {path:?}"));
        let findings: Vec<_> = duplicates
            .chain(unknown.iter().map(|path| format!("unknown field {path:?}")))
            .collect();
        match self.options.validation {
            FieldValidation::Strict if !findings.is_empty() => {
                return Err(format!("strict decoding error: {}", findings.join(", ")));
            }
            FieldValidation::Warn => self.notes.warnings.extend(findings),
            FieldValidation::Strict | FieldValidation::Ignore => {}
        }
        Ok(())
    }
}
