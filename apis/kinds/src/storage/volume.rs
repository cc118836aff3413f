//! PersistentVolumes.

use super::{access_modes_cell, class_annotation_warning, class_of, phase_cell, volume_spec};
use crate::common::node_selector;
use crate::common::prelude::*;

const TRANSITION: &str = "status.lastPhaseTransitionTime";

/// Sources that no longer work: the field, its name in the warning, and the minor versions in
/// which it was deprecated and removed.
const RETIRED: [(&str, &str, u8, u8); 6] = [
    ("cephfs", "cephfs", 28, 31),
    ("photonPersistentDisk", "photonPersistentDisk", 11, 16),
    ("scaleIO", "scaleIO", 16, 22),
    ("storageos", "storageOS", 22, 25),
    ("glusterfs", "glusterfs", 25, 26),
    ("rbd", "rbd", 28, 31),
];

pub fn kind() -> Kind {
    builtin("v1", "PersistentVolume", "persistentvolumes", Volume)
        .short(&["pv"])
        .cluster_scoped()
        .with_status()
        .conduct(|conduct| conduct.returns_deleted = true)
}

struct Volume;

impl Rules for Volume {
    fn default(&self, volume: &mut Value) {
        volume.set_default("status.phase", "Pending");
        let spec = volume.slot("spec");
        spec.set_default("persistentVolumeReclaimPolicy", "Retain");
        spec.set_default("volumeMode", "Filesystem");
        volume_spec::default(spec);
    }

    fn prepare(&self, volume: &mut Value, write: &Write) {
        volume.set_default("status.phase", "Pending");
        let old = write.old.unwrap_or(&Value::Null);
        if volume.at(TRANSITION).is_null() {
            keep(volume, TRANSITION, write);
        }
        let same = |path| volume.at(path) == old.at(path);
        if !same("status.phase") && same(TRANSITION) {
            volume.set(TRANSITION, time::format(write.now));
        }
    }

    fn validate(&self, volume: &Value, write: &Write, errors: &mut FieldErrors) {
        let spec = Cursor::named("spec", &volume["spec"]);
        volume_spec::validate(spec, errors);
        let portal = spec.at("iscsi.targetPortal").text();
        if spec.at("iscsi.initiatorName").is_set() && table::name(volume).len() + portal.len() >= 64
        {
            let detail = "Total length of <volume name>:<iscsi.targetPortal> must be under 64 \
                characters if iscsi.initiatorName is specified.";
            errors.invalid_as("spec.iscsi.targetportal", portal, detail);
        }
        if let Some(old) = write.old {
            volume_spec::validate_change(spec.value, &old["spec"], errors);
        }
    }

    fn warnings(&self, volume: &Value, write: &Write) -> Vec<String> {
        if write.subresource == "status" {
            return Vec::new();
        }
        let spec = Cursor::named("spec", &volume["spec"]);
        let mut warnings = Vec::from_iter(class_annotation_warning(volume));
        let options = "volume.beta.kubernetes.io/mount-options";
        if annotation(volume, options).is_some() {
            let advice = r#"deprecated since v1.31; use "mountOptions" attribute instead"#;
            warnings.push(format!("metadata.annotations[{options}]: {advice}"));
        }
        let policy = spec.at("persistentVolumeReclaimPolicy");
        if policy.text() == "Recycle" {
            warnings.push(format!(
                "{policy}: The Recycle reclaim policy is deprecated. Instead, the recommended \
                 approach is to use dynamic provisioning."
            ));
        }
        for term in spec.at("nodeAffinity.required.nodeSelectorTerms").items() {
            node_selector::warn_of_keys(term, &mut warnings);
        }
        let retired = RETIRED.iter().filter(|(field, ..)| spec.at(field).is_set());
        warnings.extend(retired.map(|(_, shown, since, gone)| {
            format!("spec.{shown}: deprecated in v1.{since}, non-functional in v1.{gone}+")
        }));
        warnings
    }

    fn columns(&self) -> Vec<Column> {
        let mut columns = table::between([
            table::text("Capacity", "The volume's size."),
            table::text("Access Modes", "How it can be mounted."),
            table::text("Reclaim Policy", "What happens to it when its claim is deleted."),
            table::text("Status", "Whether it is bound."),
            table::text("Claim", "The claim that it is bound to."),
            table::text("StorageClass", "Its class of storage."),
            table::text("VolumeAttributesClass", "Its class of attributes."),
            table::text("Reason", "Why it failed."),
        ]);
        columns.push(table::text("VolumeMode", "A filesystem or a block device.").wide());
        columns
    }

    fn cells(&self, volume: &Value, now: Timestamp) -> Vec<Value> {
        let spec = &volume["spec"];
        let claim = spec.get("claimRef");
        let claim = claim.map(|it| format!("{}/{}", it["namespace"].text(), it["name"].text()));
        row![
            table::name(volume),
            spec.at("capacity.storage").text(),
            access_modes_cell(&spec["accessModes"]),
            spec["persistentVolumeReclaimPolicy"].text(),
            phase_cell(volume),
            claim.unwrap_or_default(),
            class_of(volume).unwrap_or_default(),
            spec["volumeAttributesClassName"].as_str().unwrap_or(table::UNSET),
            volume.at("status.reason").text(),
            age_cell(volume, now),
            spec["volumeMode"].text(),
        ]
    }
}
