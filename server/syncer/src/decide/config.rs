//! The copy of a ConfigMap or a Secret.

use insula_apis::Resource;
use insula_apis::json::Json;
use serde_json::{Value, json};

use super::marks::Stamp;

const CONTENT: [&str; 2] = ["data", "binaryData"];
const ESCAPE: &str = "insula-";

/// Both sides publish a `kube-root-ca.crt` of their own. The tenant's gets a prefix, and so does
/// any name that this could then be mistaken for.
pub fn name_of_copy(resource: &Resource, name: &str) -> String {
    let clashes =
        *resource == Resource::CONFIG_MAPS && name.trim_start_matches(ESCAPE) == "kube-root-ca.crt";
    [if clashes { ESCAPE } else { "" }, name].concat()
}

/// It has none of the original's labels and annotations: they would speak to the real cluster's
/// controllers. For the same reason a service account's token becomes plain data.
pub fn copy(resource: &Resource, original: &Value, stamp: &Stamp) -> Value {
    let name = name_of_copy(resource, original.at("metadata.name").text());
    let mut copy = json!({"metadata": stamp.metadata(&name)});
    for field in CONTENT.into_iter().chain(["type"]) {
        copy.set(field, original[field].clone());
    }
    if copy["type"] == "kubernetes.io/service-account-token" {
        copy["type"] = "Opaque".into();
    }
    copy
}

/// `found` with the content of `wanted`, unless it has that.
pub fn updated(found: &Value, wanted: &Value) -> Option<Value> {
    CONTENT.iter().any(|field| !found[field].entries().eq(wanted[field].entries())).then(|| {
        let mut updated = found.clone();
        CONTENT.iter().for_each(|field| updated.set(field, wanted[field].clone()));
        updated
    })
}
