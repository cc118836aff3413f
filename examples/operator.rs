//! An ordinary kube-rs operator, and its tests. It keeps a ConfigMap for each Site.
//!
//! `cargo run -p insula-examples --example operator` shows it at work, and `cargo test` with the
//! same arguments runs the tests.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use futures_util::StreamExt;
use insula::testing::{TestServer, TestWorkspace, eventually};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::{ObjectMeta, Patch, PatchParams};
use kube::runtime::controller::{Action, Controller};
use kube::{Api, Client, CustomResource, CustomResourceExt, Resource, ResourceExt};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

#[derive(CustomResource, Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[kube(group = "example.com", version = "v1", kind = "Site", namespaced, status = "SiteStatus")]
struct SiteSpec {
    #[schemars(length(min = 1))]
    greeting: String,
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct SiteStatus {
    observed_generation: Option<i64>,
}

/// Knows nothing of insula: any cluster's client will do.
async fn operate(client: Client) {
    let retry = |_, _: &kube::Error, _| Action::requeue(Duration::from_secs(1));
    Controller::new(Api::<Site>::all(client.clone()), Default::default())
        .owns(Api::<ConfigMap>::all(client.clone()), Default::default())
        .run(reconcile, retry, Arc::new(client))
        .for_each(async |_| {})
        .await;
}

async fn reconcile(site: Arc<Site>, client: Arc<Client>) -> kube::Result<Action> {
    let (name, namespace) = (site.name_any(), site.namespace().unwrap_or_default());
    let page = ConfigMap {
        metadata: ObjectMeta {
            name: Some(name.clone()),
            owner_references: site.controller_owner_ref(&()).map(|owner| vec![owner]),
            ..Default::default()
        },
        data: Some([("index.html".into(), site.spec.greeting.clone())].into()),
        ..Default::default()
    };
    let pages = Api::<ConfigMap>::namespaced((*client).clone(), &namespace);
    pages.patch(&name, &PatchParams::apply("sites").force(), &Patch::Apply(page)).await?;

    let status = json!({"status": SiteStatus { observed_generation: site.meta().generation }});
    let sites = Api::<Site>::namespaced((*client).clone(), &namespace);
    sites.patch_status(&name, &PatchParams::default(), &Patch::Merge(status)).await?;
    Ok(Action::await_change())
}

/// A workspace in which the operator runs.
struct Fixture {
    sites: Api<Site>,
    pages: Api<ConfigMap>,
    _workspace: TestWorkspace,
}

impl Fixture {
    async fn new(server: &TestServer) -> Result<Self> {
        // With generated files, this would be `workspace_with_crds(["config/crd"])`.
        let workspace = server.workspace().await?;
        workspace.install_crd(Site::crd()).await?;
        tokio::spawn(operate(workspace.client()));
        Ok(Self {
            sites: Api::default_namespaced(workspace.client()),
            pages: Api::default_namespaced(workspace.client()),
            _workspace: workspace,
        })
    }

    async fn greet(&self, greeting: &str) -> kube::Result<Site> {
        let site = Site::new("home", SiteSpec { greeting: greeting.into() });
        self.sites.patch("home", &PatchParams::apply("user"), &Patch::Apply(site)).await
    }

    async fn until_page_is(&self, wanted: Option<&str>) -> Result<()> {
        let check = async || {
            let page = self.pages.get_opt("home").await?;
            let text = page.and_then(|page| page.data?.remove("index.html"));
            ensure!(text.as_deref() == wanted, "it is {text:?}");
            Ok(())
        };
        Ok(eventually(&format!("the page is {wanted:?}"), check).await?)
    }
}

#[tokio::main]
async fn main() -> Result<()> {
    let server = TestServer::start().await?;
    let shop = Fixture::new(&server).await?;
    shop.greet("hello").await?;
    shop.until_page_is(Some("hello")).await?;
    println!("the operator has made the site's page");
    shop.sites.delete("home", &Default::default()).await?;
    shop.until_page_is(None).await?;
    println!("the garbage collector has removed it with the site");
    Ok(())
}

#[test]
fn a_page_comes_and_goes_with_its_site() -> Result<()> {
    main()
}

#[tokio::test]
async fn a_deleted_page_is_made_again() -> Result<()> {
    let server = TestServer::start().await?;
    let shop = Fixture::new(&server).await?;
    shop.greet("hello").await?;
    shop.until_page_is(Some("hello")).await?;
    shop.pages.delete("home", &Default::default()).await?;
    shop.until_page_is(Some("hello")).await
}

#[tokio::test]
async fn each_workspace_has_its_own_site() -> Result<()> {
    let server = TestServer::start().await?;
    let (shop, blog) = (Fixture::new(&server).await?, Fixture::new(&server).await?);
    shop.greet("buy").await?;
    blog.greet("read").await?;
    shop.until_page_is(Some("buy")).await?;
    blog.until_page_is(Some("read")).await
}

#[tokio::test]
async fn an_empty_greeting_is_refused() -> Result<()> {
    let server = TestServer::start().await?;
    let outcome = Fixture::new(&server).await?.greet("").await;
    assert!(matches!(outcome, Err(kube::Error::Api(status)) if status.code == 422));
    Ok(())
}
