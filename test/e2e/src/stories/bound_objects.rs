//! Bound objects are counted, collected and deleted like any others.

use super::explanations::{ask, fates};
use super::exports::*;
use super::runs::{self, run, succeeded, until_runs};
use crate::*;

#[tokio::test]
async fn quotas_count_a_name_whichever_export_it_is_from() -> Result<()> {
    let server = TestServer::start().await?;
    let (_, shop) = acme_and_shop(&server).await?;
    let zeta = provider(&server, "zeta", schema("a", "Widget")).await?;
    let stall = shop.child("stall").await?;
    let at_most = |count: &str| json!({"count/widgets.example.com": count});
    let local = stall.create(quota("widgets", at_most("1"))).await?;
    server.root().create(workspace_quota("shop", at_most("2"))).await?;
    stall.create(api_binding(&zeta)).await?;

    stall.create(custom("Widget", "a")).await?;
    let refusal = stall.create(custom("Widget", "b")).await.refusal()?;
    assert!(
        refusal.message.starts_with("widgets.example.com \"b\" is forbidden: exceeded quota"),
        "{refusal:?}"
    );
    stall.until(&local, |it| it["status"]["used"] == at_most("1")).await?;
    shop.create(custom("Widget", "a")).await?;
    assert_eq!(shop.create(custom("Widget", "b")).await.refusal()?.code, 403);
    let usage =
        shop.create(json!({"apiVersion": "insula.dev/v1alpha1", "kind": "UsageReview"})).await?;
    assert!(usage.to_string().contains(&format!("\"used\":{}", at_most("2"))), "{usage}");
    Ok(())
}

#[tokio::test]
async fn rules_that_came_before_the_binding_prune_and_queue_its_objects() -> Result<()> {
    let server = TestServer::start().await?;
    let acme = provider(&server, "acme", schema("a", "Run")).await?;
    let ci = server.workspace("ci").await?;
    let policy = ci.create(runs::policy("p", json!({"keepLast": 1}))).await?;
    ci.create(runs::queue("q", json!({"maxRunning": 1}))).await?;
    until_condition(&ci, &policy, "Ready", "ResourceNotFound").await?;
    ci.create(api_binding(&acme)).await?;

    let first = ci.create(run("a").with(json!({"spec": {}}))).await?;
    let second = ci.create(run("b").with(json!({"spec": {}}))).await?;
    assert_eq!(second["spec"]["suspend"], true);
    ci.patch(&first, succeeded()).await?;
    ci.until(&second, |it| it["spec"]["suspend"].is_null()).await?;
    ci.patch(&second, succeeded()).await?;
    until_runs(&ci, |_| true, &["b"]).await
}

#[tokio::test]
async fn a_dependent_of_an_unknown_kind_is_judged_once_that_is_bound() -> Result<()> {
    let server = TestServer::start().await?;
    let acme = provider(&server, "acme", schema("a", "Widget")).await?;
    let shop = server.workspace("shop").await?;
    let phantom = custom("Widget", "w").with(json!({"metadata": {"uid": "gone"}}));
    let stray = shop.create(secret("stray").owned_by(&phantom, false)).await?;
    server.settled().await?;
    assert!(shop.exists(&stray).await?);
    shop.create(api_binding(&acme)).await?;
    shop.until_gone(&stray).await?;

    let owner = shop.create(custom("Widget", "owner")).await?;
    let child = shop.create(custom("Widget", "child").owned_by(&owner, true)).await?;
    shop.delete_with(&owner, "Foreground").await?;
    shop.until_gone(&owner).await?;
    assert!(!shop.exists(&child).await?);
    Ok(())
}

#[tokio::test]
async fn a_deleted_binding_takes_its_objects_and_waits_for_their_finalizers() -> Result<()> {
    let server = TestServer::start().await?;
    let acme = provider(&server, "acme", schema("a", "Widget")).await?;
    let shop = server.workspace("shop").await?;
    let baseline = server.settled().await?.store;
    let binding = shop.create(api_binding(&acme)).await?;
    let held = shop.create(custom("Widget", "held").held_by(HOLD)).await?;
    shop.create(secret("child").owned_by(&held, true)).await?;
    let forecast = ask(&shop, "apibinding/acme", json!({"question": "IfDeleted"})).await?;
    assert!(fates(&forecast).contains_key("held"), "{forecast}");

    shop.delete(&binding).await?;
    until_condition(&shop, &binding, "BindingResourceDeleteSuccess", "SomeFinalizersRemain")
        .await?;
    assert_eq!(shop.create(custom("Widget", "late")).await.refusal()?.code, 403);
    let why = ask(&shop, "apibinding/acme", json!({"question": "Why"})).await?;
    assert!(why.to_string().contains(HOLD), "{why}");

    shop.remove_finalizer(&held, HOLD).await?;
    shop.until_gone(&binding).await?;
    assert_eq!(shop.get(held.collection()).await.refusal()?.code, 404);
    assert_eq!(server.settled().await?.store, baseline);
    Ok(())
}

#[tokio::test]
async fn objects_pass_to_a_binding_with_the_same_schema_and_identity() -> Result<()> {
    let server = TestServer::start().await?;
    let (acme, shop) = acme_and_shop(&server).await?;
    let widget = shop.create(custom("Widget", "w")).await?;
    let heir = shop.create(api_binding(&acme).with(json!({"metadata": {"name": "heir"}}))).await?;
    shop.delete(api_binding(&acme)).await?;
    shop.until_gone(api_binding(&acme)).await?;
    until_condition(&shop, &heir, "Ready", "").await?;
    assert_eq!(shop.get(&widget).await?, widget);
    Ok(())
}

#[tokio::test]
async fn consumers_outlive_their_provider_and_not_into_its_successor() -> Result<()> {
    let server = TestServer::on_disk().await?;
    let baseline = server.settled().await?.store;
    let (acme, shop) = acme_and_shop(&server).await?;
    shop.create(namespace("old")).await?;
    let held = shop.create(custom("Widget", "held").in_namespace("old").held_by(HOLD)).await?;
    server.root().delete(workspace("acme")).await?;
    server.root().until_gone(workspace("acme")).await?;
    let server = server.restart().await?;

    // Somebody else's, at the same path.
    provider(&server, "acme", schema("a", "Gadget")).await?;
    server.settled().await?;
    until_condition(&shop, &api_binding(&acme), "APIExportValid", "APIExportNotFound").await?;
    assert_eq!(shop.create(custom("Gadget", "g")).await.refusal()?.code, 404);
    shop.create(custom("Widget", "new")).await?;

    for name in ["shop", "acme"] {
        server.root().delete(workspace(name)).await?;
    }
    shop.until(&held, Object::is_terminating).await?;
    assert!(!shop.get(api_binding(&acme)).await?.is_terminating());
    shop.remove_finalizer(&held, HOLD).await?;
    server.root().until_gone(workspace("shop")).await?;
    assert_eq!(server.settled().await?.store, baseline);
    Ok(())
}

#[tokio::test]
async fn an_export_with_a_new_identity_does_not_hide_stored_objects() -> Result<()> {
    let server = TestServer::start().await?;
    let (acme, shop) = acme_and_shop(&server).await?;
    let (widget, binding) = (shop.create(custom("Widget", "w")).await?, api_binding(&acme));
    acme.delete(api_export("api")).await?;
    acme.delete(secret("api").in_namespace("kcp-system")).await?;
    acme.create(api_export("api").with(offering(&[&schema("a", "Widget")]))).await?;
    until_condition(&shop, &binding, "BindingUpToDate", "APIResourceSchemaInvalid").await?;

    shop.delete(&widget).await?;
    let binding = until_condition(&shop, &binding, "BindingUpToDate", "").await?;
    assert_eq!(
        binding.text("/status/boundResources/0/schema/identityHash"),
        identity_of(&acme).await?
    );
    Ok(())
}
