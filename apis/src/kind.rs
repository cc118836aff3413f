//! What the engine needs to know to serve a kind.
//!
//! A write goes through these steps; a kind supplies only the ones marked as [`Rules`].
//!
//! 1. Decode the body against the schema, then [`Rules::default`].
//! 2. Record field ownership, then run admission.
//! 3. Fill in or carry over the server's metadata, keep `status` apart from the rest, then
//!    [`Rules::prepare`], then advance `generation`.
//! 4. Validate the metadata, then [`Rules::validate`] and [`Rules::warnings`].
//! 5. [`Rules::to_stored`], and commit.

use std::cmp::Reverse;

use serde_json::Value;
use smol_str::{SmolStr, format_smolstr};

use crate::json::Json;
use crate::name::NameRule;
use crate::schema::SchemaRef;
use crate::time::{self, Timestamp};
use crate::{ApiError, FieldErrors, Resource};

/// One served version of a resource.
pub struct Kind {
    pub group: SmolStr,
    pub version: SmolStr,
    /// `group/version`, or just the version in the core group.
    pub api_version: SmolStr,
    pub name: SmolStr,
    pub list_name: SmolStr,
    pub singular: SmolStr,
    /// The resource as URLs and errors name it.
    pub resource: Resource,
    /// Where its objects are kept. Two resources may share them, as the two Event APIs do.
    pub stored_as: Resource,
    /// The `apiVersion` of objects that [`Rules::to_stored`] returns.
    pub stored_api_version: SmolStr,
    pub short_names: Vec<SmolStr>,
    pub categories: Vec<SmolStr>,
    pub namespaced: bool,
    /// Unset for a version that a definition declares but does not serve.
    pub served: bool,
    pub schema: SchemaRef,
    /// The `openAPIV3Schema` of a kind that is written as one, rather than as Go types.
    pub openapi: Option<Value>,
    pub conduct: Conduct,
    /// Whether `status` is written through a subresource of its own.
    pub has_status: bool,
    pub scale: Option<Scale>,
    /// Subresources other than `status` and `scale`.
    pub subresources: Vec<Subresource>,
    /// Field selectors beyond `metadata.name` and `metadata.namespace`.
    pub selectable_fields: Vec<SmolStr>,
    /// Sent as a warning with every reply.
    pub deprecation: Option<String>,
    pub rules: Box<dyn Rules>,
}

/// The small ways in which upstream's kinds differ in how they are written.
#[derive(Clone, Debug, Default)]
pub struct Conduct {
    /// Defined by a schema alone: list items carry their type, a write to `status` leaves metadata
    /// alone, and neither protobuf nor strategic merge patch applies.
    pub custom: bool,
    pub name_rule: NameRule,
    pub has_generation: bool,
    /// A PUT of an absent object creates it.
    pub creates_on_update: bool,
    /// A PUT must state a `resourceVersion`.
    pub requires_version: bool,
    /// A completed DELETE replies with the object rather than a `Status`.
    pub returns_deleted: bool,
    pub keeps_status_on_create: bool,
    pub refuses_delete_collection: bool,
    /// A request rather than a stored object, as a Binding or a review is.
    pub create_only: bool,
    /// Takes only get and list.
    pub read_only: bool,
    /// A finalizer needs no domain.
    pub takes_any_finalizer: bool,
    /// A DELETE that names no policy orphans the dependents.
    pub orphans_by_default: bool,
}

/// Where the `scale` subresource finds its values, as dotted paths.
#[derive(Clone, Debug)]
pub struct Scale {
    pub spec_replicas: String,
    pub status_replicas: String,
    /// A string, a map of labels or a `LabelSelector`.
    pub selector: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Subresource {
    pub name: &'static str,
    pub verbs: &'static [&'static str],
    /// The `apiVersion` and kind of its body, where that is not the object itself.
    pub body: Option<(&'static str, &'static str)>,
}

#[derive(Clone, Debug, serde::Serialize)]
pub struct Column {
    pub name: String,
    #[serde(rename = "type")]
    pub kind: String,
    pub format: String,
    pub description: String,
    /// Above 0, kubectl shows the column only with `-o wide`.
    pub priority: i64,
}

impl Column {
    pub fn new(name: &str, kind: &str, description: &str) -> Self {
        let (name, kind, description) = (name.into(), kind.into(), description.into());
        Self { name, kind, format: String::new(), description, priority: 0 }
    }

    pub fn name() -> Self {
        Self { format: "name".into(), ..Self::new("Name", "string", "The object's name.") }
    }

    pub fn age() -> Self {
        Self::new("Age", "string", "How long ago the object was created.")
    }

    pub fn wide(self) -> Self {
        Self { priority: 1, ..self }
    }
}

/// The circumstances of a create or an update.
#[derive(Clone, Copy)]
pub struct Write<'a> {
    /// The object being replaced; none in a create.
    pub old: Option<&'a Value>,
    /// Empty for the object itself, and for a write through `scale`.
    pub subresource: &'a str,
    pub now: Timestamp,
}

/// What is particular to one kind. Objects arrive decoded, so their fields have the right types.
pub trait Rules: Send + Sync {
    /// Fills in defaults. Running it twice changes nothing more.
    fn default(&self, _object: &mut Value) {}

    /// Sets what the server owns. The name, UID and creation time are already there.
    fn prepare(&self, _object: &mut Value, _write: &Write) {}

    /// Whether this change advances `generation`, in a kind that has one.
    fn advances_generation(&self, new: &Value, old: &Value) -> bool {
        new["spec"] != old["spec"]
    }

    fn validate(&self, _object: &Value, _write: &Write, _errors: &mut FieldErrors) {}

    fn warnings(&self, _object: &Value, _write: &Write) -> Vec<String> {
        Vec::new()
    }

    /// Validates, and returns the warnings. For a kind that finds both in one pass.
    fn review(&self, object: &Value, write: &Write, errors: &mut FieldErrors) -> Vec<String> {
        self.validate(object, write, errors);
        if errors.is_empty() { self.warnings(object, write) } else { Vec::new() }
    }

    /// The fields, as dotted paths, that a write to this subresource cannot change and therefore
    /// does not come to own. Asked only of kinds with a `status` subresource.
    fn reset_fields(&self, subresource: &str) -> &'static [&'static str] {
        if subresource == "status" { &["spec"] } else { &["status"] }
    }

    fn columns(&self) -> Vec<Column> {
        vec![Column::name(), Column::age()]
    }

    /// One cell for each of [`Rules::columns`].
    fn cells(&self, object: &Value, now: Timestamp) -> Vec<Value> {
        vec![object.at("metadata.name").clone(), age_cell(object, now)]
    }

    /// All that [`Rules::cells`] reads, as a [`Projection`](crate::Projection) takes it. A kind with
    /// large objects names these, so that a table need not parse the rest.
    fn cell_fields(&self) -> &'static [&'static str] {
        &[]
    }

    /// The value of one of [`Kind::selectable_fields`].
    fn field_value(&self, object: &Value, field: &str) -> String {
        scalar_text(object.at(field))
    }

    /// Whether [`Rules::to_served`] can change a stored object. If not, stored bytes are sent as
    /// they are.
    fn converts(&self) -> bool {
        false
    }

    /// Rewrites an object of this version as it is stored. The engine sets `apiVersion`.
    fn to_stored(&self, _object: &mut Value) {}

    /// The inverse of [`Rules::to_stored`].
    fn to_served(&self, _object: &mut Value) {}
}

pub fn age_cell(object: &Value, now: Timestamp) -> Value {
    time::age(object.at("metadata.creationTimestamp").text(), now).into()
}

/// A scalar as a field selector compares it.
pub fn scalar_text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

/// Splits an `apiVersion` into group and version.
pub fn group_version(api_version: &str) -> (&str, &str) {
    api_version.split_once('/').unwrap_or(("", api_version))
}

/// Orders versions by preference: stable over beta over alpha over any other name, then by number.
pub fn version_rank(version: &str) -> impl Ord {
    let numbered = || {
        let rest = version.strip_prefix('v')?;
        let staged = |(stage, word)| Some((stage, rest.split_once(word)?));
        let (stage, (major, minor)) =
            [(0, "alpha"), (1, "beta")].into_iter().find_map(staged).unwrap_or((2, (rest, "0")));
        Some((stage, major.parse::<u64>().ok()?, minor.parse::<u64>().ok()?))
    };
    (numbered(), Reverse(version))
}

impl Kind {
    /// A namespaced kind with no subresources; change the rest with struct update syntax.
    pub fn new(
        api_version: &str,
        name: &str,
        plural: &str,
        schema: SchemaRef,
        rules: impl Rules + 'static,
    ) -> Self {
        let (group, version) = group_version(api_version);
        Self {
            group: group.into(),
            version: version.into(),
            api_version: api_version.into(),
            name: name.into(),
            list_name: format_smolstr!("{name}List"),
            singular: name.to_lowercase().into(),
            resource: Resource::new(group, plural),
            stored_as: Resource::new(group, plural),
            stored_api_version: api_version.into(),
            short_names: Vec::new(),
            categories: Vec::new(),
            namespaced: true,
            served: true,
            schema,
            openapi: None,
            conduct: Conduct::default(),
            has_status: false,
            scale: None,
            subresources: Vec::new(),
            selectable_fields: Vec::new(),
            deprecation: None,
            rules: Box::new(rules),
        }
    }

    pub fn plural(&self) -> &str {
        self.resource.plural()
    }

    /// The verbs that the resource itself takes, in the order in which discovery lists them.
    pub fn verbs(&self) -> &'static [&'static str] {
        match self.conduct {
            Conduct { create_only: true, .. } => &["create"],
            Conduct { read_only: true, .. } => &["get", "list"],
            Conduct { refuses_delete_collection: true, .. } => {
                &["create", "delete", "get", "list", "patch", "update", "watch"]
            }
            Conduct { custom: true, .. } => {
                &["delete", "deletecollection", "get", "list", "patch", "create", "update", "watch"]
            }
            _ => {
                &["create", "delete", "deletecollection", "get", "list", "patch", "update", "watch"]
            }
        }
    }

    pub fn invalid(&self, name: &str, errors: &FieldErrors) -> ApiError {
        ApiError::invalid(&self.group, &self.name, name, errors)
    }
}
