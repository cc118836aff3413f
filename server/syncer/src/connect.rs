//! Finds the target's view, and learns under which name to own things downstream.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use insula_apis::cluster::CLUSTER_ANNOTATION;
use insula_apis::json::Json;
use insula_apis::name;
use insula_apis::user::HOME_EXTRA;
use insula_placement::delivery::WORKSPACE_UID;
use serde_json::json;

use crate::decide::marks::Owner;
use crate::remote::{Remote, except, has_code};

pub const OWN_API: &str = "apis/insula.dev/v1alpha1";
pub const RETRY: Duration = Duration::from_secs(2);

/// One target's syncer.
pub struct Syncer {
    /// At `/services/syncer/<cluster id>/<target>`.
    view: Remote,
    /// The view of all workspaces at once.
    pub(crate) everywhere: Remote,
    /// The id of the target's workspace.
    pub(crate) home: String,
    pub(crate) target: String,
    pub(crate) downstream: Remote,
    pub(crate) owner: Owner,
}

impl Syncer {
    /// `upstream` points at the target's workspace, by path or id. This waits for a server that
    /// cannot be reached, and fails if one refuses.
    pub async fn connect(
        upstream: kube::Config,
        target: &str,
        downstream: kube::Config,
    ) -> Result<Self> {
        ensure!(name::subdomain(target).is_empty(), "{target:?} cannot be a SyncTarget's name");
        let url = upstream.cluster_url.to_string();
        let url = url.trim_end_matches('/');
        let server = url.split_once("/clusters/").map_or(url, |(server, _)| server);
        let at = |url: &str| {
            let mut config = upstream.clone();
            config.cluster_url = url.parse()?;
            Remote::new(config)
        };
        let (workspace, downstream) = (at(url)?, Remote::new(downstream)?);

        let home = patiently(|| id_of(&workspace)).await.with_context(|| {
            format!("cannot enter the workspace at {url}; check the kubeconfig's URL and token")
        })?;
        let view = format!("{server}/services/syncer/{home}/{target}");
        let (view, everywhere) = (at(&view)?, at(&format!("{view}/clusters/*"))?);
        let path = format!("clusters/{home}/{OWN_API}/synctargets/{target}");
        let object = patiently(|| view.get(&path)).await.with_context(|| {
            format!(
                "cannot sync {target:?}; the workspace at {url} must have a SyncTarget of this \
                 name, and grant the verb `sync` on it"
            )
        })?;
        let owner = Owner::new(object.at("metadata.annotations")[WORKSPACE_UID].text(), target);
        patiently(|| downstream.get("api/v1/namespaces?limit=1")).await.context(
            "the real cluster refuses the syncer; check its credentials and rights there",
        )?;
        tracing::info!(target, workspace = home, selector = owner.selector(), "syncing");
        Ok(Self { view, everywhere, home, target: target.into(), downstream, owner })
    }

    /// The view of one workspace.
    pub(crate) fn upstream(&self, cluster: &str) -> Remote {
        self.view.below(&format!("clusters/{cluster}"))
    }
}

/// A service account needs no rights for this: it can always ask who it is.
async fn id_of(workspace: &Remote) -> Result<String> {
    let cluster = workspace.get("apis/core.kcp.io/v1alpha1/logicalclusters/cluster").await;
    let id = match except(&[403], cluster)? {
        Some(cluster) => cluster.at("metadata.annotations")[CLUSTER_ANNOTATION].clone(),
        None => {
            let question =
                json!({"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"});
            let path = "apis/authentication.k8s.io/v1/selfsubjectreviews";
            workspace.create(path, &question).await?.at("status.userInfo.extra")[HOME_EXTRA][0]
                .clone()
        }
    };
    let why = "the user is no service account, and may not read the LogicalCluster";
    id.as_str().map(String::from).ok_or_else(|| anyhow!(why))
}

/// Tries again until the server has answered for good.
async fn patiently<T, F: Future<Output = Result<T>>>(attempt: impl Fn() -> F) -> Result<T> {
    let may_pass = |error: &anyhow::Error| {
        error.is::<tokio::time::error::Elapsed>()
            || (error.is::<kube::Error>() && !has_code(error, &[400, 401, 403, 404]))
    };
    loop {
        match attempt().await {
            Err(error) if may_pass(&error) => tracing::warn!("waiting for a server: {error:#}"),
            outcome => return outcome,
        }
        tokio::time::sleep(RETRY).await;
    }
}
