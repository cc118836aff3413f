//! The status of an APIExportEndpointSlice.

use std::sync::Arc;

use insula_apis::json::Json;
use insula_apis::{ApiError, ClusterId};
use insula_controllers::Workspace;
use insula_native::NotReady;
use insula_storage::{Object, Snapshot};
use serde_json::{Value, json};
use smol_str::{SmolStr, format_smolstr};

use super::Address;
use crate::status::report;
use crate::{Binding, Export, PROVIDER_ANNOTATION};

pub fn export_of(slice: &Object) -> Option<Address> {
    let slice = slice.value();
    let provider = ClusterId::parse(slice.at("metadata.annotations")[PROVIDER_ANNOTATION].text())?;
    Some((provider, slice.at("spec.export.name").text().into()))
}

/// What [`Snapshot::listed`] finds the slices of an export by.
pub fn listing(provider: ClusterId, export: &str) -> SmolStr {
    format_smolstr!("slice/{provider}/{export}")
}

pub async fn update(
    slice: &Arc<Object>,
    state: &Snapshot,
    there: &Workspace,
) -> Result<(), ApiError> {
    let exists = |(provider, name): &Address| Export::find(state, *provider, name).is_some();
    let is_bound = |(provider, name): &Address| {
        state.listed(Binding::listing(*provider, name), None).next().is_some()
    };
    let export = export_of(slice).filter(exists);
    let missing = export
        .is_none()
        .then(|| NotReady::new("APIExportNotFound", "the APIExport does not exist"));
    let describe = |slice: &mut Value| {
        let partitioned = (!slice.at("spec.partition").text().is_empty()).then(|| {
            NotReady::new("PartitionInvalidReference", "there are no partitions; leave it empty")
        });
        report(slice, "APIExportValid", missing.as_ref(), there.now());
        report(slice, "PartitionValid", partitioned.as_ref(), there.now());
        let served = export.filter(|it| is_bound(it) && partitioned.is_none());
        let url = served.map(|(provider, name)| format!("/services/apiexport/{provider}/{name}"));
        slice.set("status.endpoints", url.map(|url| json!([{"url": url}])));
    };
    there.edit_status(slice, describe).await
}
