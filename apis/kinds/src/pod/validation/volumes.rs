//! `spec.volumes` and its many sources.

use foldhash::{HashMap, HashSet};
use insula_apis::json::Json;
use insula_apis::name::{self, Complaints};
use insula_apis::{Cursor, FieldErrors, meta};
use serde_json::Value;

use super::{files, require};
use crate::common::{Checks, claim, names};
use crate::pod::name_of;

/// Each source with its required fields. Where a volume has several, the first listed counts.
const SOURCES: [(&str, &[&str]); 29] = [
    ("emptyDir", &[]),
    ("hostPath", &["path"]),
    ("gitRepo", &["repository"]),
    ("gcePersistentDisk", &["pdName"]),
    ("awsElasticBlockStore", &["volumeID"]),
    ("secret", &["secretName"]),
    ("nfs", &["server", "path"]),
    ("iscsi", &["targetPortal"]),
    ("glusterfs", &["endpoints", "path"]),
    ("flocker", &[]),
    ("persistentVolumeClaim", &["claimName"]),
    ("rbd", &["monitors", "image"]),
    ("cinder", &["volumeID"]),
    ("cephfs", &["monitors"]),
    ("quobyte", &["volume"]),
    ("downwardAPI", &[]),
    ("fc", &[]),
    ("flexVolume", &["driver"]),
    ("configMap", &["name"]),
    ("azureFile", &["secretName", "shareName"]),
    ("vsphereVolume", &["volumePath"]),
    ("photonPersistentDisk", &["pdID"]),
    ("portworxVolume", &["volumeID"]),
    ("azureDisk", &["diskName", "diskURI"]),
    ("storageos", &[]),
    ("projected", &[]),
    ("scaleIO", &["gateway", "system", "volumeName"]),
    ("csi", &["driver"]),
    ("ephemeral", &["volumeClaimTemplate"]),
];
const HOST_PATH_TYPES: &[&str] = &[
    "",
    "BlockDevice",
    "CharDevice",
    "Directory",
    "DirectoryOrCreate",
    "File",
    "FileOrCreate",
    "Socket",
];

/// Returns the volumes without fault, which are the ones that containers may use.
pub fn validate<'v>(
    volumes: Cursor<'v, '_>,
    pod_name: &str,
    errors: &mut FieldErrors,
) -> HashMap<&'v str, &'v Value> {
    let all = volumes.value.items().iter();
    let ephemeral: HashSet<_> = all.filter(|it| !it["ephemeral"].is_null()).map(name_of).collect();
    let mut valid = HashMap::default();
    for volume in volumes.items() {
        let (found, name) = (errors.0.len(), volume.at("name"));
        sources(volume, pod_name, errors);
        errors.required_name(name, name::label);
        if valid.contains_key(name.text()) {
            errors.duplicate(name);
        }
        if errors.0.len() == found {
            valid.insert(name.text(), volume.value);
        }
        let claim = volume.at("persistentVolumeClaim.claimName");
        let suffix = claim.text().strip_prefix(pod_name).and_then(|rest| rest.strip_prefix('-'));
        if !pod_name.is_empty() && suffix.is_some_and(|volume| ephemeral.contains(volume)) {
            errors.invalid(
                claim,
                "must not reference a PVC that gets created for an ephemeral volume",
            );
        }
    }
    valid
}

fn sources(volume: Cursor, pod_name: &str, errors: &mut FieldErrors) {
    let name = volume.at("name");
    let mut stated = SOURCES.into_iter().filter(|(kind, _)| !volume.value[kind].is_null());
    let Some((kind, required)) = stated.next() else {
        return errors.required(volume, "must specify a volume type");
    };
    let blamed = if kind == "gcePersistentDisk" { "persistentDisk" } else { kind };
    let at = volume.at(blamed).holding(&volume.value[kind]);
    require(at, required, errors);
    source(kind, at, errors);
    for (extra, _) in stated.take(volume.count().saturating_sub(1 + usize::from(name.is_set()))) {
        let blamed = match extra {
            "cephfs" => "cephFS",
            "downwardAPI" => "downwarAPI",
            other => other,
        };
        errors.forbidden(volume.at(blamed), "may not specify more than 1 volume type");
    }
    let portal = volume.at("iscsi.targetPortal").text();
    if volume.at("iscsi.initiatorName").is_set() && name.text().len() + portal.len() >= 64 {
        let detail = "Total length of <volume name>:<iscsi.targetPortal> must be under 64 \
            characters if iscsi.initiatorName is specified.";
        errors.invalid(name, detail);
    }
    if kind == "ephemeral" && (1..=253).contains(&pod_name.len()) && !name.text().is_empty() {
        let claim = format!("{pod_name}-{}", name.text());
        for complaint in name::subdomain(&claim) {
            errors.invalid(name, format_args!("PVC name {claim:?}: {complaint}"));
        }
    }
}

pub fn source(kind: &str, at: Cursor, errors: &mut FieldErrors) {
    match kind {
        "emptyDir" if at.at("sizeLimit").text().starts_with('-') => {
            errors
                .forbidden(at.at("sizeLimit"), "SizeLimit field must be a valid resource quantity");
        }
        "hostPath" if !at.at("path").text().is_empty() => {
            errors.no_backsteps(at.at("path"));
            errors.one_of(at.at("type"), HOST_PATH_TYPES);
        }
        "gitRepo" => errors.descending_path(at.at("directory")),
        "gcePersistentDisk" | "awsElasticBlockStore" if at.at("partition").is_set() => {
            errors.in_range(at.at("partition"), 1..=255);
        }
        "secret" | "configMap" => files::keys(at, errors),
        "downwardAPI" => files::downward_api(at, errors),
        "projected" => files::projected(at, errors),
        "nfs" if !at.at("path").text().starts_with('/') => {
            errors.invalid(at.at("path"), "must be an absolute path");
        }
        "iscsi" => iscsi(at, errors),
        "flocker" => flocker(at, errors),
        "cinder" => secret_reference(at.at("secretRef"), errors),
        "quobyte" => quobyte(at, errors),
        "fc" => fibre_channel(at, errors),
        "flexVolume" => flex_options(at.at("options"), errors),
        "azureDisk" => azure_disk(at, errors),
        "storageos" => {
            errors.required_name(at.at("volumeName"), name::label);
            errors.named_if_any(at.at("volumeNamespace"), name::label);
            secret_reference(at.at("secretRef"), errors);
        }
        "csi" => {
            let secret = at.at("nodePublishSecretRef");
            errors.named(at.at("driver"), names::csi_driver);
            errors.at_most_bytes(at.at("driver"), 63);
            secret_reference(secret, errors);
            errors.named_if_any(at.at("name").holding(&secret.value["name"]), name::subdomain);
        }
        "ephemeral" => {
            at.at("volumeClaimTemplate").set().into_iter().for_each(|it| claim_template(it, errors))
        }
        _ => {}
    }
}

fn secret_reference(reference: Cursor, errors: &mut FieldErrors) {
    if reference.is_set() {
        errors.has_text(reference.at("name"));
    }
}

fn claim_template(template: Cursor, errors: &mut FieldErrors) {
    let meta = template.at("metadata");
    for (field, _) in meta.value.entries().filter(|(_, value)| !value.is_null()) {
        match field {
            "annotations" => meta::validate_annotations(meta.at(field), errors),
            "labels" => meta::validate_labels(meta.at(field), errors),
            "uid" => errors.forbidden(meta.at("uID"), "cannot be set"),
            _ => errors.forbidden(meta.at(field), "cannot be set"),
        }
    }
    claim::validate_spec(template.at("spec"), errors);
}

fn iscsi(at: Cursor, errors: &mut FieldErrors) {
    errors.required_name(at.at("iqn"), iscsi_name);
    errors.in_range(at.at("lun"), 0..=255);
    let authenticates = at.at("chapAuthDiscovery").flag() || at.at("chapAuthSession").flag();
    if authenticates && !at.at("secretRef").is_set() {
        errors.required(at.at("secretRef"), "");
    }
    if let Some(initiator) = at.value.get("initiatorName") {
        errors.named(at.at("initiatorname").holding(initiator), iscsi_name);
    }
}

fn iscsi_name(text: &str) -> Complaints {
    let is_id =
        |digits| text.get(4..).is_some_and(|id| id.len() == digits && names::is_made_of(id, ""));
    let is_valid = match text.get(..3) {
        Some("iqn") => is_iqn(text).is_some(),
        Some("eui") => is_id(16),
        Some("naa") => is_id(32),
        _ => return vec!["must be valid format starting with iqn, eui, or naa".into()],
    };
    names::complaints([(!is_valid, "must be valid format")])
}

/// `iqn.2001-04.com.example:target`.
fn is_iqn(text: &str) -> Option<()> {
    let (date, rest) = text.strip_prefix("iqn.")?.split_once('.')?;
    let ((year, month), (authority, target)) = (date.split_once('-')?, rest.split_once(':')?);
    let is_number =
        |text: &str, size| text.len() == size && text.bytes().all(|b| b.is_ascii_digit());
    let is_reserved = |c: char| ",;*&$|".contains(c) || c.is_ascii_whitespace();
    let is_target = !target.is_empty() && !target.contains(is_reserved);
    (is_number(year, 4) && is_number(month, 2) && names::is_made_of(authority, "-.") && is_target)
        .then_some(())
}

fn flocker(at: Cursor, errors: &mut FieldErrors) {
    let name = at.at("datasetName");
    if at.count() == 0 {
        errors.required(at, "one of datasetName and datasetUUID is required");
    } else if at.count() > 1 {
        let detail = "datasetName and datasetUUID can not be specified simultaneously";
        errors.invalid_as(at, "resource", detail);
    }
    if name.text().contains('/') {
        errors.invalid(name, "must not contain '/'");
    }
}

fn quobyte(at: Cursor, errors: &mut FieldErrors) {
    let registry = at.at("registry");
    let rule = "must be a host:port pair or multiple pairs separated by commas";
    let is_pair = |pair: &str| {
        let host = pair.rsplit_once(':').map(|(host, _)| host);
        host.is_some_and(|it| {
            !it.contains([':', '[', ']']) || it.starts_with('[') && it.ends_with(']')
        })
    };
    if registry.text().is_empty() {
        errors.required(registry, rule);
    } else if at.at("tenant").text().len() > 64 {
        errors.required(
            at.at("tenant"),
            "must be a UUID and may not exceed a length of 64 characters",
        );
    } else if !registry.text().split(',').all(is_pair) {
        errors.invalid(registry, rule);
    }
}

fn fibre_channel(at: Cursor, errors: &mut FieldErrors) {
    let (targets, lun) = (at.at("targetWWNs"), at.at("lun"));
    match (targets.is_set(), at.at("wwids").is_set()) {
        (false, true) => return,
        (false, false) => {
            return errors
                .required(targets, "must specify either targetWWNs or wwids, but not both");
        }
        (true, true) => {
            errors.invalid(targets, "targetWWNs and wwids can not be specified simultaneously")
        }
        (true, false) => {}
    }
    if !lun.is_set() {
        errors.required(lun, "lun is required if targetWWNs is specified");
    }
    errors.in_range(lun, 0..=255);
}

fn flex_options(options: Cursor, errors: &mut FieldErrors) {
    for (key, at) in options.entries() {
        let domain = format!(".{}", key.split('/').next().unwrap_or(key).to_lowercase());
        if domain.ends_with(".kubernetes.io") || domain.ends_with(".k8s.io") {
            errors.invalid_as(at, key, "kubernetes.io and k8s.io namespaces are reserved");
        }
    }
}

fn azure_disk(at: Cursor, errors: &mut FieldErrors) {
    errors.one_of(at.at("cachingMode"), &["None", "ReadOnly", "ReadWrite"]);
    errors.one_of(at.at("kind"), &["Dedicated", "Managed", "Shared"]);
    let (start, form) = match at.at("kind").text() {
        "Managed" => (
            "/subscriptions/",
            "/subscriptions/{sub-id}/resourcegroups/{group-name}/providers/microsoft.compute/disks/{disk-id}",
        ),
        _ => (
            "https://",
            "https://{account-name}.blob.core.windows.net/{container-name}/{disk-name}.vhd",
        ),
    };
    if !at.at("diskURI").text().starts_with(start) {
        errors.one_of(at.at("diskURI"), &[form]);
    }
}
