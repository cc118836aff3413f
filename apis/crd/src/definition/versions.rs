//! `spec.versions`, and the versions that `status` says are stored.

use std::collections::HashSet;

use insula_apis::json::Json;
use insula_apis::{Cursor, FieldErrors, Problem};
use serde_json::Value;

use super::schema;
use super::spec::check_label;
use crate::keyword::ADDITIONAL;

const MOST_SELECTABLE_FIELDS: usize = 8;

/// Checks each version's name and warning, and how the versions go together.
pub fn validate_list(spec: Cursor, errors: &mut FieldErrors) {
    let versions = spec.field("versions");
    for version in versions.items() {
        let schema = version.at("schema.openAPIV3Schema");
        if !schema.is_set() {
            errors.required(schema, "");
        }
        check_label(version.field("name"), errors);
        validate_warning(version, errors);
    }
    let all = versions.value.items();
    let names: Vec<_> = all.iter().map(|version| version["name"].text()).collect();
    // Only the names are shown, where upstream repeats every schema.
    let mut refuse = |detail| errors.add_with(Problem::Invalid, versions, &names, detail);
    if names.iter().collect::<HashSet<_>>().len() < names.len() {
        refuse("must contain unique version names");
    }
    if all.iter().filter(|version| version["storage"].flag()).count() != 1 {
        refuse("must have exactly one version marked as storage version");
    }
    if names.first().is_some_and(|first| !first.is_empty()) {
        check_label(Cursor::named("spec.version", &all[0]["name"]), errors);
    }
}

fn validate_warning(version: Cursor, errors: &mut FieldErrors) {
    let Some(warning) = version.field("deprecationWarning").set() else { return };
    if !version.field("deprecated").flag() {
        return errors.invalid(warning, "can only be set for deprecated versions");
    }
    match warning.text().len() {
        0 => errors.invalid(warning, "must not be an empty string"),
        257.. => errors.invalid(warning, "must be <= 256 characters long"),
        _ => {}
    }
    let is_unprintable = |c: char| c.is_control() || c.is_whitespace() && c != ' ';
    if let Some(index) = warning.text().find(is_unprintable) {
        let rule = "must only contain printable UTF-8 characters";
        errors.invalid(
            warning,
            format_args!("{rule}; non-printable character found at index {index}"),
        );
    }
}

/// Visits a field of each version. One that all versions agree on is visited once, with no
/// version, and is blamed as `shared_path`.
fn each_distinct(
    versions: Cursor,
    (field, shared_path): (&str, &str),
    mut visit: impl FnMut(Cursor, Option<&Value>),
) {
    match shared(versions.value, field) {
        Some(value) => visit(Cursor::named(shared_path, value), None),
        None => {
            versions.items().for_each(|version| visit(version.field(field), Some(version.value)))
        }
    }
}

fn shared<'v>(versions: &'v Value, field: &str) -> Option<&'v Value> {
    let (first, rest) = versions.items().split_first()?;
    rest.iter().all(|version| version[field] == first[field]).then(|| &first[field])
}

/// Checks the schemas, subresources, columns and selectable fields.
pub fn validate_content(spec: Cursor, errors: &mut FieldErrors) {
    let versions = spec.field("versions");
    let has_status = |version: &Value| version.at("subresources.status").is_object();
    let mut effort = schema::Effort::default();
    each_distinct(versions, ("schema", "spec.validation"), |schema, version| {
        let has_status =
            version.map_or_else(|| versions.value.items().iter().any(has_status), has_status);
        if let Some(schema) = schema.field("openAPIV3Schema").set() {
            schema::validate(schema, has_status, &mut effort, errors);
        }
    });
    each_distinct(versions, ("subresources", "spec.subresources"), |subresources, _| {
        subresources.field("scale").set().into_iter().for_each(|it| validate_scale(it, errors));
    });
    let columns = ("additionalPrinterColumns", "spec.additionalPrinterColumns");
    each_distinct(versions, columns, |columns, _| {
        columns.items().for_each(|column| validate_column(column, errors));
    });
    let shared_schema = shared(versions.value, "schema");
    each_distinct(versions, ("selectableFields", "spec.selectableFields"), |fields, version| {
        // Upstream finds the schema only if it and these fields are both shared, or neither is.
        let (schema, condition) = match version {
            None => (shared_schema, "validations.schema is included"),
            Some(version) => (
                version.get("schema").filter(|_| shared_schema.is_none()),
                "`version.schema.openAPIV3Schema` is not included",
            ),
        };
        match schema.and_then(|schema| schema.get("openAPIV3Schema")) {
            _ if fields.count() == 0 => {}
            Some(schema) => validate_selectable(fields, schema, errors),
            None => {
                let detail = format_args!("may only be set when {condition}");
                errors.add_with(Problem::Invalid, fields, "", detail);
            }
        }
    });
}

/// Checks that a path is there and starts with a dot, and tells whether it does.
fn check_path(path: Cursor, errors: &mut FieldErrors) -> bool {
    match path.text().chars().next() {
        Some('.') => return true,
        Some(_) => errors.invalid(path, "must be a simple json path starting with ."),
        None => errors.required(path, ""),
    }
    false
}

fn validate_scale(scale: Cursor, errors: &mut FieldErrors) {
    for (field, roots, place) in [
        ("specReplicasPath", &[".spec."][..], ".spec"),
        ("statusReplicasPath", &[".status."], ".status"),
        ("labelSelectorPath", &[".spec.", ".status."], "either .spec or .status"),
    ] {
        let path = scale.field(field);
        let left_out = field == "labelSelectorPath" && path.text().is_empty();
        let is_placed = roots.iter().any(|root| path.text().starts_with(root));
        if !left_out && check_path(path, errors) && !is_placed {
            errors.invalid(path, format_args!("should be a json path under {place}"));
        }
    }
}

fn validate_column(column: Cursor, errors: &mut FieldErrors) {
    const TYPES: &str = "boolean,date,integer,number,string";
    const FORMATS: &str = "byte,date,date-time,double,float,int32,int64,password";
    if column.field("name").text().is_empty() {
        errors.required(column.field("name"), "");
    }
    for (name, supported) in [("type", TYPES), ("format", FORMATS)] {
        let (field, rule) = (column.field(name), format_args!("must be one of {supported}"));
        match field.text() {
            "" if name == "type" => errors.required(field, rule),
            "" => {}
            text if supported.split(',').any(|it| it == text) => {}
            _ => errors.invalid(field, rule),
        }
    }
    let blamed = format!("{column}.JSONPath");
    check_path(Cursor::named(&blamed, &column.value["jsonPath"]), errors);
}

fn validate_selectable(fields: Cursor, schema: &Value, errors: &mut FieldErrors) {
    let mut seen = HashSet::new();
    for field in fields.items() {
        let path = field.field("jsonPath");
        match resolve(path.text(), schema) {
            _ if path.text().is_empty() => errors.required(path, ""),
            Err(why) => errors.invalid(path, format_args!("is an invalid path: {why}")),
            Ok(target) => {
                if path.text().split('.').nth(1) == Some("metadata") {
                    errors.invalid(path, "must not point to fields in metadata");
                }
                if !matches!(target["type"].text(), "string" | "boolean" | "integer") {
                    let rule = "must point to a field of type string, boolean or integer. \
                        Enum string fields and strings with formats are allowed.";
                    errors.invalid(path, rule);
                }
                if !seen.insert(path.text()) {
                    errors.duplicate(path);
                }
            }
        }
    }
    if seen.len() > MOST_SELECTABLE_FIELDS {
        errors.too_many(fields, seen.len(), MOST_SELECTABLE_FIELDS);
    }
}

/// The schema at a dotted path.
fn resolve<'v>(mut path: &str, mut schema: &'v Value) -> Result<&'v Value, String> {
    let name_end = |text: &str| text.find(['.', '[', ']']).unwrap_or(text.len());
    while !path.is_empty() {
        let rest = match path.strip_prefix('.') {
            Some("") => return Err("unexpected end of JSON path".into()),
            Some(rest) => rest,
            None if path.starts_with('[') => return Err("array notation is not allowed".into()),
            None => {
                return Err(format!("expected [ or . but got: {}", &path[..name_end(path).max(1)]));
            }
        };
        let name;
        (name, path) = rest.split_at(name_end(rest).max(1));
        let child = match schema.get("properties") {
            Some(properties) => properties.get(name),
            None => schema.get(ADDITIONAL),
        };
        schema = child.ok_or("does not refer to a valid field")?;
    }
    Ok(schema)
}

pub fn validate_stored(crd: Cursor, errors: &mut FieldErrors) {
    let (stored, versions) =
        (crd.at("status.storedVersions"), crd.value.at("spec.versions").items());
    if stored.count() == 0 {
        let detail = "must have at least one stored version";
        return errors.add_with(Problem::Invalid, stored, (), detail);
    }
    let recorded: HashSet<_> = stored.value.texts().collect();
    for version in versions.iter().filter(|version| version["storage"].flag()) {
        let name = version["name"].text();
        if !recorded.contains(name) {
            errors.invalid(stored, format_args!("must have the storage version {name}"));
        }
    }
    let declared: HashSet<_> = versions.iter().map(|version| version["name"].text()).collect();
    for version in stored.items().filter(|version| !declared.contains(version.text())) {
        let name = version.text();
        let detail = format_args!(
            "missing from spec.versions; {name} was previously a storage version, and must remain \
             in spec.versions until a storage migration ensures no data remains persisted in \
             {name} and removes {name} from status.storedVersions"
        );
        errors.invalid(version, detail);
    }
}
