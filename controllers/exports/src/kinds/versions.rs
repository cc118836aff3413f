//! Conversion between `v1alpha1` and the stored `v1alpha2`.
//!
//! The two differ only in some lists. An item that the other version cannot express is carried in
//! an annotation, and comes back as it was.

use foldhash::HashMap;
use insula_apis::json::Json;
use insula_apis::{FieldErrors, Kind, Resource, Rules, Write};
use serde_json::{Value, json};

use crate::claim::claimed_by;

pub const STORED: &str = "v1alpha2";

/// A list as one of the two versions has it.
struct Form {
    path: &'static str,
    /// Holds items of this form while the object is in the other version.
    annotation: &'static str,
    /// Makes an item of this form from one of the other.
    from_other: fn(&Value) -> Value,
}

pub struct List {
    older: Form,
    stored: Form,
}

const OLDER_CLAIMS: Form = Form {
    path: "spec.permissionClaims",
    annotation: "apis.v1alpha2.kcp.io/v1alpha1-permission-claims",
    from_other: older_claim,
};
const STORED_CLAIMS: Form = Form {
    path: "spec.permissionClaims",
    annotation: "apis.v1alpha2.kcp.io/permission-claims",
    from_other: stored_claim,
};
pub const EXPORT_CLAIMS: List = List { older: OLDER_CLAIMS, stored: STORED_CLAIMS };
pub const BINDING_CLAIMS: List =
    List { older: OLDER_CLAIMS, stored: Form { from_other: stored_answer, ..STORED_CLAIMS } };
pub const RESOURCES: List = List {
    older: Form {
        path: "spec.latestResourceSchemas",
        annotation: "apis.v1alpha2.kcp.io/v1alpha1-resource-schemas",
        from_other: |resource| resource["schema"].clone(),
    },
    stored: Form {
        path: "spec.resources",
        annotation: "apis.v1alpha2.kcp.io/resource-schemas",
        from_other: stored_resource,
    },
};

/// The lists of a binding's status.
pub const ASKED_CLAIMS: List = List {
    older: Form {
        path: "status.exportPermissionClaims",
        annotation: "apis.v1alpha2.kcp.io/v1alpha1-status-permission-claims",
        ..OLDER_CLAIMS
    },
    stored: Form {
        path: "status.exportPermissionClaims",
        annotation: "apis.v1alpha2.kcp.io/status-permission-claims",
        ..STORED_CLAIMS
    },
};
pub const APPLIED_CLAIMS: List = List {
    older: Form {
        path: "status.appliedPermissionClaims",
        annotation: "apis.v1alpha2.kcp.io/v1alpha1-applied-permission-claims",
        ..OLDER_CLAIMS
    },
    stored: Form {
        path: "status.appliedPermissionClaims",
        annotation: "apis.v1alpha2.kcp.io/applied-permission-claims",
        from_other: stored_answer,
    },
};

fn common(claim: &Value) -> Value {
    let fields = ["group", "resource", "identityHash", "state"].into_iter();
    fields.filter_map(|field| Some((field, claim.get(field)?.clone()))).collect()
}

fn older_claim(claim: &Value) -> Value {
    let mut older = common(claim);
    older["all"] = true.into();
    older
}

fn stored_claim(claim: &Value) -> Value {
    let mut stored = common(claim);
    stored["verbs"] = json!(["*"]);
    stored
}

fn stored_answer(claim: &Value) -> Value {
    let mut stored = stored_claim(claim);
    stored["selector"] = json!({"matchAll": true});
    stored
}

fn stored_resource(schema: &Value) -> Value {
    let resource =
        insula_crd::place::defined_by(schema.text().split_once('.').unwrap_or_default().1);
    let (name, group) = (resource.plural(), resource.group());
    json!({"name": name, "group": group, "schema": schema, "storage": {"crd": {}}})
}

/// What makes an item the same in both forms: the resource of a claim, or the name of a schema.
fn identity(item: &Value) -> Resource {
    item.as_str().or(item["schema"].as_str()).map_or_else(|| claimed_by(item), Resource::from)
}

/// The items at `from.path`, in the form `to`.
fn translate(object: &Value, from: &Form, to: &Form) -> Vec<Value> {
    let carried = object.at("metadata.annotations")[to.annotation].text();
    let carried: Vec<Value> = serde_json::from_str(carried).unwrap_or_default();
    let carried: HashMap<_, _> = carried.iter().map(|it| (identity(it), it)).collect();
    let convert = |item: &Value| match carried.get(&identity(item)) {
        // Accepting or rejecting a claim in one version must not widen it in the other.
        Some(&original) if original.is_object() => {
            let mut original = original.clone();
            original.set("state", item["state"].clone());
            original
        }
        _ => (to.from_other)(item),
    };
    object.at(from.path).items().iter().map(convert).collect()
}

fn convert(object: &mut Value, from: &Form, to: &Form) {
    let items = translate(object, from, to);
    let originals = object.remove_at(from.path);
    let pairs = originals.iter().flat_map(Json::items).zip(&items);
    let lost = pairs.filter(|(original, item)| (from.from_other)(item) != **original);
    let lost: Vec<_> = lost.map(|(original, _)| original).collect();
    let annotations = object.slot("metadata.annotations").make_object();
    annotations.retain(|key, _| key != from.annotation && key != to.annotation);
    if !lost.is_empty() {
        annotations.insert(from.annotation.into(), json!(lost).to_string().into());
    }
    if annotations.is_empty() {
        object.remove_at("metadata.annotations");
    }
    object.set(to.path, originals.map(|_| items));
}

impl List {
    /// Each item of a stored object, with its form in `v1alpha1`.
    pub fn both<'a>(
        &self,
        object: &'a Value,
    ) -> impl Iterator<Item = (&'a Value, Value)> + use<'a> {
        object.at(self.stored.path).items().iter().zip(translate(object, &self.stored, &self.older))
    }
}

/// The rules of a kind in `v1alpha1`: it is valid if what it is stored as is.
pub struct Older {
    pub lists: &'static [List],
    pub stored: Kind,
}

impl Older {
    /// Makes `older` a version of the kind that it converts to.
    pub fn of(older: Kind) -> Kind {
        Kind { stored_api_version: format!("{}/{STORED}", crate::GROUP).into(), ..older }
    }

    fn stored_form(&self, object: &Value) -> Value {
        let mut object = object.clone();
        self.to_stored(&mut object);
        object
    }
}

impl Rules for Older {
    fn validate(&self, object: &Value, write: &Write, errors: &mut FieldErrors) {
        super::claims::validate_older(object, errors);
        let old = write.old.map(|old| self.stored_form(old));
        let write = Write { old: old.as_ref(), ..*write };
        self.stored.rules.validate(&self.stored_form(object), &write, errors);
    }

    fn converts(&self) -> bool {
        true
    }

    fn to_stored(&self, object: &mut Value) {
        self.lists.iter().for_each(|list| convert(object, &list.older, &list.stored));
        // What came out of an annotation has not been pruned yet.
        self.stored.schema.decode(object).ok();
    }

    fn to_served(&self, object: &mut Value) {
        self.lists.iter().for_each(|list| convert(object, &list.stored, &list.older));
    }
}
