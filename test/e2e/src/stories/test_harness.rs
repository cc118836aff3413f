//! The harness that the library offers to others' tests.

use std::fs;
use std::sync::Arc;

use insula::SignedDuration;
use insula::testing::TestServer;

use super::runs::{policy, run, succeeded};
use super::webhooks::{hook, hooks};
use crate::*;

#[tokio::test]
async fn a_workspace_serves_the_definitions_in_files_and_folders() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let [a, b, c] = ["Apple", "Bean", "Carrot"].map(|kind| definition(kind, "Namespaced"));
    let saved = c.with(json!({"metadata": {"uid": "0", "resourceVersion": "7"}, "status": {}}));
    let bases = folder.path().join("bases");
    fs::create_dir(&bases)?;
    fs::write(bases.join("two.YML"), format!("# Food.\n---\n{a}\n---\n{b}\n"))?;
    fs::write(bases.join("kustomization.yaml"), "resources: [two.YML]")?;
    fs::write(bases.join("README.md"), "{ Not YAML.")?;
    fs::write(folder.path().join("saved"), saved.to_string())?;

    let server = TestServer::start().await?;
    let first = server.workspace_with_crds([bases, folder.path().join("saved")]).await?;
    let second = server.workspace().await?;
    for kind in ["Apple", "Bean", "Carrot"] {
        Workspace::over(first.client()).create(custom(kind, "a")).await?;
        let elsewhere = Workspace::over(second.client()).create(custom(kind, "a")).await;
        assert_eq!(elsewhere.refusal()?.code, 404);
    }

    let empty = server.workspace_with_crds([folder.path()]).await.err().context("it was made")?;
    assert!(empty.to_string().contains("holds no CustomResourceDefinition"), "{empty}");
    let namesake = definition("Date", "Cluster").with(json!({"spec": {"names": {"kind": "Bean"}}}));
    let clash = first.install_crd(namesake).await.err().context("it was installed")?;
    assert!(clash.to_string().contains("already in use"), "{clash}");
    Ok(())
}

#[tokio::test]
async fn a_panic_takes_its_workspace_along() -> Result<()> {
    let server = Arc::new(TestServer::start().await?);
    let (kept, shared) = (server.workspace().await?, server.clone());
    let test = tokio::spawn(async move {
        let own = shared.workspace_with_crds([""; 0]).await.unwrap();
        Workspace::over(own.client()).create(secret("a")).await.unwrap();
        panic!("the test fails");
    });
    let panic = test.await.err().context("it passed")?.into_panic();
    assert_eq!(panic.downcast_ref(), Some(&"the test fails"));
    eventually("only root and one other are left", async || {
        ensure!(server.statistics().store.clusters == 2);
        Ok(())
    })
    .await?;
    Workspace::over(kept.client()).create(secret("a")).await?;
    Ok(())
}

#[tokio::test]
async fn a_manual_clock_steps_through_expiry_and_retention() -> Result<()> {
    let (server, clock) = TestServer::with_manual_clock().await?;
    let own = server.workspace().await?;
    own.install_crd(definition("Run", "Namespaced")).await?;
    let ci = Workspace::over(own.client());
    ci.create(policy("week", json!({"maxAge": "168h"}))).await?;
    let finished = ci.create(run("a").with(succeeded())).await?;
    let about = json!({"involvedObject": {"namespace": "default"}});
    let event = ci.create(namespaced("v1", "Event", "a").with(about)).await?;

    clock.advance(SignedDuration::from_hours(2));
    ci.until_gone(&event).await?;
    assert!(ci.exists(&finished).await?);
    clock.advance(SignedDuration::from_hours(167));
    ci.until_gone(&finished).await
}

#[tokio::test]
async fn webhooks_reach_loopback() -> Result<()> {
    let server = TestServer::start().await?;
    let own = server.workspace().await?;
    let shop = Workspace::over(own.client());
    let webhook = Webhook::start(async |_| json!({"allowed": true})).await?;
    shop.create(hooks("Validating", [hook("a", webhook.client(), "secrets")])).await?;
    shop.create(secret("a")).await?;
    assert_eq!(webhook.calls(), 1);
    Ok(())
}

#[tokio::test]
async fn another_process_gets_a_kubeconfig_from_a_listening_server() -> Result<()> {
    let silent = TestServer::start().await?;
    assert!(silent.workspace().await?.kubeconfig().is_err());

    let server = TestServer::listening().await?;
    let own = server.workspace().await?;
    let file = kube::config::Kubeconfig::read_from(own.kubeconfig()?)?;
    let mut config = kube::Config::from_custom_kubeconfig(file, &Default::default()).await?;
    config.proxy_url = None;
    let client = config.try_into()?;
    let made = Workspace::over(client).create(secret("a")).await?;
    assert!(Workspace::over(own.client()).exists(made).await?);
    Ok(())
}
