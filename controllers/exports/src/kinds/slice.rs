//! APIExportEndpointSlice.

use insula_apis::json::Json;
use insula_apis::{FieldErrors, Kind, Rules, Write};
use insula_native::ServerUrl;
use insula_native::schema::{fields, list, requiring, text};
use serde_json::{Value, json};

use super::{define, export_reference, validate_reference};

pub fn kind(url: &str) -> Kind {
    let spec = json!({
        "export": export_reference(),
        "partition": text("Leave it empty: there is one shard, and there are no partitions."),
    });
    let endpoint = fields("One shard's endpoint.", json!({"url": text("Its URL.")}));
    let description = "Where a provider reaches the consumers of an APIExport.";
    define("APIExportEndpointSlice", "apiexportendpointslices", description)
        .spec(requiring(&["export"], fields("Which export it is about.", spec)))
        .status(json!({
            "endpoints": list("Empty while nothing binds the export.", endpoint),
            "shardSelector": text("Always empty."),
        }))
        .column("Export", "string", ".spec.export.name")
        .column("Partition", "string", ".spec.partition")
        .stored(SliceRules(ServerUrl(url.into())))
}

struct SliceRules(ServerUrl);

impl Rules for SliceRules {
    fn validate(&self, slice: &Value, write: &Write, errors: &mut FieldErrors) {
        validate_reference(slice, "spec.export", write, errors);
    }

    fn converts(&self) -> bool {
        true
    }

    fn to_stored(&self, slice: &mut Value) {
        slice.items_mut("status.endpoints").iter_mut().for_each(|it| self.0.strip(it, "url"));
    }

    fn to_served(&self, slice: &mut Value) {
        slice.items_mut("status.endpoints").iter_mut().for_each(|it| self.0.prepend(it, "url"));
    }
}
