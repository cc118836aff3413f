//! What every namespace holds from the start.

use insula_apis::{ApiError, Resource};
use insula_controllers::Workspace;
use insula_storage::Key;
use serde_json::{Value, json};

const ROOT_CA: &str = "kube-root-ca.crt";
const ACCOUNT: &str = "default";

/// The server creates these in the same commit as their namespace.
pub fn starting_content(namespace: &str, root_ca: &str) -> [Value; 2] {
    let metadata = |name| json!({"name": name, "namespace": namespace});
    [
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata(ROOT_CA), "data": {"ca.crt": root_ca}}),
        json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata(ACCOUNT)}),
    ]
}

pub fn is_starting(key: &Key) -> bool {
    (key.name == ROOT_CA && key.resource == Resource::CONFIG_MAPS)
        || (key.name == ACCOUNT && key.resource == Resource::SERVICE_ACCOUNTS)
}

pub async fn restore(
    namespace: &str,
    root_ca: &str,
    workspace: &Workspace,
) -> Result<(), ApiError> {
    let (view, client) = (workspace.view(), workspace.client());
    // Nothing can be created in a workspace that is being deleted.
    if view.get(&Key::LOGICAL_CLUSTER).is_none_or(|cluster| cluster.meta().is_terminating()) {
        return Ok(());
    }
    let [mut bundle, account] = starting_content(namespace, root_ca);
    if view.get(&Key::new(&Resource::SERVICE_ACCOUNTS, namespace, ACCOUNT)).is_none() {
        client.create(account).await?;
    }
    let Some(stored) = view.get(&Key::new(&Resource::CONFIG_MAPS, namespace, ROOT_CA)) else {
        return client.create(bundle).await;
    };
    let mut current = stored.value();
    if current["data"] == bundle["data"] {
        return Ok(());
    }
    current["data"] = bundle["data"].take();
    client.update(stored, "", current, Vec::new()).await
}
