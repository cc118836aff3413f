//! Namespaces, and what goes by itself.

use std::sync::Arc;

use insula::{ManualClock, SignedDuration, Timestamp};

use crate::*;

#[tokio::test]
async fn starting_content_comes_back() -> Result<()> {
    let server = TestServer::start().await?;
    let shop = server.workspace("shop").await?;
    shop.create(namespace("web")).await?;
    let bundle = shop.get(config_map("kube-root-ca.crt").in_namespace("web")).await?;
    let account =
        shop.get(namespaced("v1", "ServiceAccount", "default").in_namespace("web")).await?;
    assert!(bundle.text("/data/ca.crt").starts_with("-----BEGIN CERTIFICATE-----"));

    shop.delete(&account).await?;
    shop.patch(&bundle, json!({"data": {"ca.crt": "forged"}})).await?;
    shop.until(&account, |it| it.uid() != account.uid()).await?;
    shop.until(&bundle, |it| it["data"] == bundle["data"]).await.map(drop)
}

#[tokio::test]
async fn a_deleted_namespace_says_what_holds_it_and_takes_nothing_new() -> Result<()> {
    let server = TestServer::on_disk().await?;
    let shop = server.workspace("shop").await?;
    shop.create(definition("Widget", "Namespaced")).await?;
    let baseline = server.settled().await?.store;
    let web = shop.create(namespace("web")).await?;
    let plain = shop.create(secret("plain").in_namespace("web")).await?;
    let held = shop.create(custom("Widget", "held").in_namespace("web").held_by(HOLD)).await?;

    assert_eq!(shop.delete(&web).await?["status"]["phase"], "Terminating");
    let refusal = shop.create(secret("late").in_namespace("web")).await.refusal()?;
    assert_eq!(
        (refusal.code, refusal.details.text("/causes/0/reason")),
        (403, "NamespaceTerminating")
    );
    server.settled().await?;
    let stuck = shop.get(&web).await?;
    assert_eq!(
        stuck.condition("NamespaceContentRemaining")["message"],
        "Some resources are remaining: widgets.example.com has 1 resource instances"
    );
    assert!(stuck.condition("NamespaceFinalizersRemaining").text("/message").contains(HOLD));
    assert!(!shop.exists(&plain).await?);

    let server = server.restart().await?;
    shop.remove_finalizer(&held, HOLD).await?;
    shop.until_gone(&web).await?;
    assert_eq!(server.settled().await?.store, baseline);
    Ok(())
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn nothing_created_during_a_deletion_is_left_behind() -> Result<()> {
    let server = TestServer::start().await?;
    let shop = server.workspace("shop").await?;
    let baseline = server.settled().await?;
    for _ in 0..20 {
        let web = shop.create(namespace("web")).await?;
        let creates = (0..12).map(|n| shop.create(secret(&n.to_string()).in_namespace("web")));
        let (deleted, _) = tokio::join!(shop.delete(&web), futures_util::future::join_all(creates));
        deleted?;
        assert_eq!(server.settled().await?, baseline);
    }
    Ok(())
}

#[tokio::test]
async fn anothers_finalizer_keeps_an_emptied_namespace() -> Result<()> {
    let server = TestServer::start().await?;
    let shop = server.workspace("shop").await?;
    let web = shop.create(namespace("web").with(json!({"spec": {"finalizers": [HOLD]}}))).await?;

    shop.delete(&web).await?;
    server.settled().await?;
    let kept = shop.get(&web).await?;
    assert_eq!(kept["spec"]["finalizers"], json!([HOLD]));
    assert!(shop.list("api/v1/namespaces/web/configmaps").await?.is_empty());

    let released = kept.with(json!({"spec": {"finalizers": []}}));
    shop.request("PUT", format!("{}/finalize", web.path())).json(&released).value().await?;
    shop.until_gone(&web).await?;
    assert_eq!(shop.delete(namespace("default")).await.refusal()?.code, 403);
    Ok(())
}

#[tokio::test]
async fn events_expire_an_hour_after_their_last_write_even_over_a_restart() -> Result<()> {
    let clock = Arc::new(ManualClock::starting_at(Timestamp::now()));
    let servers_clock = clock.clone();
    let server = TestServer::on_disk_with(move |it| it.clock(servers_clock.clone())).await?;
    let shop = server.workspace("shop").await?;
    let subject = json!({"involvedObject": {"kind": "Pod", "namespace": "default", "name": "p"}});
    let event = |name| namespaced("v1", "Event", name).with(subject.clone());
    let once = shop.create(event("once")).await?;
    let repeated = shop.create(event("repeated")).await?;

    clock.advance(SignedDuration::from_mins(59));
    shop.patch(&repeated, json!({"count": 2})).await?;
    let server = server.restart().await?;
    assert!(shop.exists(&once).await?);

    clock.advance(SignedDuration::from_mins(1));
    shop.until_gone(&once).await?;
    assert!(shop.exists(&repeated).await?);

    clock.advance(SignedDuration::from_mins(59));
    shop.until_gone(&repeated).await?;
    server.settled().await.map(drop)
}
