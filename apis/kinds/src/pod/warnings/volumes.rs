//! Volumes that no longer work, and files that get in each other's way.

use std::collections::BTreeMap;

use insula_apis::Cursor;
use insula_apis::json::Json;
use serde_json::Value;

use super::Warnings;
use crate::common::claim;
use crate::pod::name_of;

impl Warnings {
    pub(super) fn volume(&mut self, volume: Cursor) {
        for (kind, source) in volume.value.entries() {
            let (blamed, deprecated, dead) = match kind {
                "photonPersistentDisk" => (kind, 11, 16),
                "scaleIO" => (kind, 16, 22),
                "flocker" | "quobyte" => (kind, 22, 25),
                "storageos" => ("storageOS", 22, 25),
                "glusterfs" => (kind, 25, 26),
                "cephfs" | "rbd" => (kind, 28, 31),
                "gitRepo" => {
                    let why = "deprecated in v1.11, and disabled by default in v1.33+";
                    return self.add(volume.at(kind), why);
                }
                "ephemeral" => {
                    let spec = volume.at("ephemeral.volumeClaimTemplate.spec");
                    return self.0.extend(claim::spec_warnings(spec));
                }
                "configMap" | "secret" | "downwardAPI" | "projected" => {
                    return self.overlapping_files(name_of(volume.value), kind, source);
                }
                _ => continue,
            };
            let why = format_args!("deprecated in v1.{deprecated}, non-functional in v1.{dead}+");
            self.add(volume.at(blamed), why);
        }
    }

    fn overlapping_files(&mut self, volume: &str, kind: &str, source: &Value) {
        let projections = source["sources"].items();
        for _ in projections.iter().filter(|projection| projection.count() == 0).take(1) {
            self.0.push(format!("volume {volume:?} (Projected) has no sources provided"));
        }
        let mut earlier = BTreeMap::new();
        for (inner, from) in projections.iter().flat_map(Json::entries).chain([(kind, source)]) {
            let files = from["items"].items().iter().chain([from]);
            for path in files.filter_map(|file| file["path"].as_str()) {
                let this = (inner, from);
                let path = path.trim_end_matches('/');
                // Sorted by element, what lies in a directory comes right after it.
                let key: Vec<_> = path.split('/').collect();
                let before = earlier.range::<Vec<_>, _>(..&key).next_back();
                let after = earlier.range::<Vec<_>, _>(&key..).next();
                let overlaps =
                    |other: &Vec<&str>| key.starts_with(other) || other.starts_with(&key);
                for (other, &origin) in before.into_iter().chain(after).filter(|it| overlaps(it.0))
                {
                    let show = |path: &str, (inner, from)| match kind {
                        "projected" => format!("{path:?} ({})", describe(inner, from)),
                        _ => format!("{path:?}"),
                    };
                    if self.is_full() {
                        return;
                    }
                    let (this, other) = (show(path, this), show(&other.join("/"), origin));
                    let subject = format_args!("volume {volume:?} ({})", describe(kind, source));
                    self.add(subject, format_args!("overlapping paths: {this} with {other}"));
                }
                earlier.insert(key, this);
            }
        }
    }
}

fn describe(kind: &str, source: &Value) -> String {
    match kind {
        "configMap" => format!("ConfigMap {:?}", name_of(source)),
        "secret" => {
            format!("Secret {:?}", source["secretName"].as_str().unwrap_or(name_of(source)))
        }
        "downwardAPI" => "DownwardAPI".into(),
        "serviceAccountToken" => "ServiceAccountToken".into(),
        _ => "Projected".into(),
    }
}
