//! The `spec` of a PersistentVolume, which a VolumeAttachment can hold inline.

use super::validate_driver_name;
use crate::common::prelude::*;
use crate::common::{claim, node_selector, resources};
use crate::pod;

/// Each source and its required fields. Of several, the first here counts and the rest are blamed.
const SOURCES: [(&str, &[&str]); 22] = [
    ("hostPath", &["path"]),
    ("gcePersistentDisk", &["pdName"]),
    ("awsElasticBlockStore", &["volumeID"]),
    ("glusterfs", &["endpoints", "path"]),
    ("flocker", &[]),
    ("nfs", &["server", "path"]),
    ("rbd", &["monitors", "image"]),
    ("quobyte", &["volume"]),
    ("cephfs", &["monitors"]),
    ("iscsi", &["targetPortal"]),
    ("cinder", &["volumeID"]),
    ("fc", &[]),
    ("flexVolume", &["driver"]),
    ("azureFile", &["secretName", "shareName"]),
    ("vsphereVolume", &["volumePath"]),
    ("photonPersistentDisk", &["pdID"]),
    ("portworxVolume", &["volumeID"]),
    ("azureDisk", &["diskName", "diskURI"]),
    ("scaleIO", &["gateway", "system", "volumeName"]),
    ("local", &["path"]),
    ("storageos", &[]),
    ("csi", &["volumeHandle"]),
];

const RECLAIM_POLICY: &str = "persistentVolumeReclaimPolicy";
const ATTRIBUTES_CLASS: &str = "volumeAttributesClassName";

/// The defaults that an inline spec gets too.
pub fn default(spec: &mut Value) {
    resources::round_up(spec.at_mut("capacity"));
    pod::defaults::volume_sources(spec);
}

pub fn validate(spec: Cursor, errors: &mut FieldErrors) {
    claim::validate_access_modes(spec.at("accessModes"), "", errors);
    let capacity = spec.at("capacity");
    if capacity.count() == 0 {
        errors.required(capacity, "");
    }
    if capacity.count() > 1 || !capacity.at("storage").is_set() {
        let detail = r#"supported values: "storage""#;
        errors.add_with(Problem::NotSupported, capacity, capacity.value, detail);
    }
    capacity.entries().for_each(|(_, amount)| resources::validate_positive(amount, errors));
    errors.one_of(spec.at(RECLAIM_POLICY), &["Delete", "Recycle", "Retain"]);
    if let Some(required) = spec.at("nodeAffinity.required").set() {
        node_selector::validate(required, false, errors);
    } else if spec.at("nodeAffinity").is_set() {
        errors.required(spec.at("nodeAffinity.required"), "must specify required node constraints");
    }
    validate_source(spec, errors);
    let path = spec.at("hostPath.path").text();
    let is_root = path.starts_with('/') && path.split('/').all(|step| matches!(step, "" | "."));
    if is_root && spec.value[RECLAIM_POLICY] == "Recycle" {
        errors
            .forbidden(spec.at(RECLAIM_POLICY), "may not be 'recycle' for a hostPath mount of '/'");
    }
    errors.named_if_any(spec.at("storageClassName"), name::subdomain);
    errors.one_of(spec.at("volumeMode"), claim::VOLUME_MODES);
    if let Some(class) = spec.at(ATTRIBUTES_CLASS).set() {
        errors.required_name(class, name::subdomain);
        if !spec.at("csi").is_set() {
            errors.required(
                spec.at("csi"),
                "has to be specified when using volumeAttributesClassName",
            );
        }
    }
}

pub fn validate_inline(spec: Cursor, errors: &mut FieldErrors) {
    const CONTEXT: &str = "in the context of inline volumes";
    for field in ["claimRef", "capacity", "nodeAffinity", "storageClassName"] {
        if spec.at(field).is_set() {
            errors.forbidden(spec.at(field), format_args!("may not be specified {CONTEXT}"));
        }
    }
    for (field, only) in [(RECLAIM_POLICY, "Retain"), ("volumeMode", "Filesystem")] {
        if spec.at(field).is_set() && spec.at(field).text() != only {
            errors.forbidden(spec.at(field), format_args!("may only be {only} {CONTEXT}"));
        }
    }
    if !spec.at("csi").is_set() {
        errors.required(spec.at("csi"), format_args!("has to be specified {CONTEXT}"));
    }
    claim::validate_access_modes(spec.at("accessModes"), "", errors);
    validate_source(spec, errors);
}

pub fn validate_change(spec: &Value, old: &Value, errors: &mut FieldErrors) {
    // The secret for expansion may be added later.
    let mut expandable = old["csi"].clone();
    if let Some(secret) = spec["csi"].get("controllerExpandSecretRef") {
        expandable.set_default("controllerExpandSecretRef", secret.clone());
    }
    let before = |source: &str| if source == "csi" { &expandable } else { &old[source] };
    if SOURCES.iter().any(|(source, _)| spec[source] != *before(source)) {
        let field = "spec.persistentvolumesource";
        errors.forbidden(field, format_args!("{field} is immutable after creation"));
    }
    let root = Cursor::root(spec);
    errors.immutable(root.at("volumeMode"), &old["volumeMode"]);
    if !old["nodeAffinity"].is_null() {
        let allowed = with_adopted_successors(&old["nodeAffinity"], &spec["nodeAffinity"]);
        errors.immutable(root.at("nodeAffinity"), &allowed);
    }
    if spec[ATTRIBUTES_CLASS].is_null() && !old[ATTRIBUTES_CLASS].is_null() {
        let detail = "update from non-nil value to nil is forbidden";
        errors.forbidden(format_args!("spec.{ATTRIBUTES_CLASS}"), detail);
    }
}

/// The old affinity, with each beta label replaced that the new one has moved on from.
fn with_adopted_successors(old: &Value, new: &Value) -> Value {
    const TERMS: &str = "required.nodeSelectorTerms";
    let mut affinity = old.clone();
    for (term, new) in affinity.items_mut(TERMS).iter_mut().zip(new.at(TERMS).items()) {
        let expressions = term.items_mut("matchExpressions").iter_mut();
        for (expression, new) in expressions.zip(new["matchExpressions"].items()) {
            let successor = node_selector::successor(expression["key"].text());
            if let Some((_, label)) = successor.filter(|(_, label)| new["key"] == *label) {
                expression.set("key", label);
            }
        }
    }
    affinity
}

fn validate_source(spec: Cursor, errors: &mut FieldErrors) {
    let mut present = SOURCES.into_iter().filter(|(source, _)| spec.at(source).is_set());
    let Some((name, required)) = present.next() else {
        return errors.required(spec, "must specify a volume type");
    };
    // Upstream lets `flexVolume` join another source, and misspells two names.
    for (name, required) in present {
        if name == "flexVolume" {
            validate_one_source(spec, name, required, errors);
        } else {
            let blamed = if name == "cephfs" { "cephFS" } else { name };
            errors.forbidden(spec.at(blamed), "may not specify more than 1 volume type");
        }
    }
    validate_one_source(spec, name, required, errors);
}

fn validate_one_source(spec: Cursor, name: &str, required: &[&str], errors: &mut FieldErrors) {
    let blamed = if name == "gcePersistentDisk" { "persistentDisk" } else { name };
    let source = spec.at(blamed).holding(&spec.value[name]);
    pod::validation::require(source, required, errors);
    if name == "csi" {
        return validate_csi(source, errors);
    }
    pod::validation::volume_source(name, source, errors);
    // The rest is what a pod's volume of the same name does not have.
    let secret = source.at("secretRef");
    match name {
        "local" => {
            errors.no_backsteps(source.at("path"));
            if !spec.at("nodeAffinity").is_set() {
                errors.required(spec.at("nodeAffinity"), "Local volume requires node affinity");
            }
        }
        "glusterfs" => errors.named_if_set(source.at("endpointsNamespace"), name::label),
        "azureFile" if source.value["secretNamespace"] == "" => {
            errors.required(source.at("secretNamespace"), "");
        }
        "iscsi" if secret.is_set() => pod::validation::require(secret, &["name"], errors),
        "cinder" | "storageos" if secret.is_set() => {
            pod::validation::require(secret, &["namespace"], errors);
        }
        _ => {}
    }
}

fn validate_csi(csi: Cursor, errors: &mut FieldErrors) {
    validate_driver_name(csi.at("driver"), errors);
    let secrets = [
        "controllerPublishSecretRef",
        "controllerExpandSecretRef",
        "nodePublishSecretRef",
        "nodeExpandSecretRef",
    ];
    for secret in secrets.into_iter().filter_map(|secret| csi.at(secret).set()) {
        errors.required_name(secret.at("name"), name::subdomain);
        errors.required_name(secret.at("namespace"), name::label);
    }
}
