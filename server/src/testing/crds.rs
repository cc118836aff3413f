use std::path::Path;

use insula_apis::json::Json;
use kube::api::{GetParams, Patch, PatchParams};
use kube::core::Request;
use serde_json::Value;

use super::Error;
use crate::manifests::read_crds;

const CRDS_URL: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";

/// Installs the CustomResourceDefinitions in these YAML or JSON files, and in the files directly
/// in these folders, and returns once they are established. Other kinds are passed over.
pub async fn install_crd_files(
    client: &kube::Client,
    paths: impl IntoIterator<Item: AsRef<Path>>,
) -> Result<(), Error> {
    let read = paths.into_iter().map(|path| read_crds(path.as_ref()));
    let definitions = read.collect::<Result<Vec<_>, _>>()?;
    for definition in definitions.concat() {
        install(client, &definition).await?;
    }
    Ok(())
}

pub(super) async fn install(client: &kube::Client, definition: &Value) -> Result<(), Error> {
    let name = definition.at("metadata.name").text();
    let failed = |why: String| Error::Crd { name: name.into(), why };
    let stored = apply(client, name, definition).await.map_err(|error| match error {
        kube::Error::Api(status) => failed(status.message),
        other => failed(other.to_string()),
    })?;
    let conditions = stored.at("status.conditions").items().iter();
    let mut needed =
        conditions.filter(|it| matches!(it["type"].text(), "NamesAccepted" | "Established"));
    match needed.find(|it| it["status"] != "True") {
        Some(unmet) => Err(failed(unmet["message"].text().into())),
        None => Ok(()),
    }
}

/// The commit of a definition also settles its names, which only a second look shows.
async fn apply(client: &kube::Client, name: &str, definition: &Value) -> kube::Result<Value> {
    let (crds, options) = (Request::new(CRDS_URL), PatchParams::apply("insula-test").force());
    let apply = crds.patch(name, &options, &Patch::Apply(definition));
    client.request_text(apply.map_err(kube::Error::BuildRequest)?).await?;
    let get = crds.get(name, &GetParams::default());
    client.request(get.map_err(kube::Error::BuildRequest)?).await
}
