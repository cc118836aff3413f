//! The status of an APIExportEndpointSlice.

use std::sync::Arc;

use insula_apis::json::Json;
use insula_apis::{ApiError, ClusterId};
use insula_controllers::Workspace;
use insula_storage::{Object, Snapshot};
use serde_json::json;
use smol_str::{SmolStr, format_smolstr};

use super::Address;
use crate::status::{Problem, report};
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
    let (export, mut value) = (export_of(slice).filter(exists), slice.value());
    let before = value["status"].clone();
    let missing =
        export.is_none().then(|| Problem::new("APIExportNotFound", "the APIExport does not exist"));
    let partitioned = (!value.at("spec.partition").text().is_empty()).then(|| {
        Problem::new("PartitionInvalidReference", "there are no partitions; leave it empty")
    });
    report(&mut value, "APIExportValid", missing.as_ref(), there.now());
    report(&mut value, "PartitionValid", partitioned.as_ref(), there.now());
    let endpoints = export
        .filter(|it| is_bound(it) && partitioned.is_none())
        .map(|(provider, name)| json!([{"url": format!("/services/apiexport/{provider}/{name}")}]));
    value.set("status.endpoints", endpoints);
    if value["status"] != before {
        there.client().update(slice, "status", value, Vec::new()).await?;
    }
    Ok(())
}
