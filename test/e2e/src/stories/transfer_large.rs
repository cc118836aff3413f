//! Imports that are larger than a batch, and so are stored piece by piece.

use super::export_url::{Provider, SECRETS, WIDGETS};
use super::replica_faults::pair;
use super::replicas::noise;
use super::transfer::{below, export, import};
use super::transfer_refusals::{edited, entry};
use crate::*;

const MANY: usize = 1100;

/// The export of a workspace, with many Secrets added to its child `web`.
async fn swollen(source: &Workspace, bytes_each: usize) -> Result<String> {
    let filler = |n: usize| {
        let data = json!({"data": {"a": noise(n as u64, bytes_each)}});
        entry("web", "secrets", secret(&format!("f{n}")).in_namespace("default").with(data))
    };
    Ok(edited(&export(source).await?, |lines| lines.extend((0..MANY).map(filler))))
}

fn stored(server: &TestServer) -> u64 {
    server.server().statistics().store.objects
}

async fn until_stored(server: &TestServer, holds: impl Fn(u64) -> bool) -> Result<()> {
    let check = async || Some(()).filter(|()| holds(stored(server))).context(stored(server));
    eventually("the store holds what it should", check).await
}

#[tokio::test]
async fn it_arrives_whole_and_its_controllers_and_quotas_take_over() -> Result<()> {
    let server = TestServer::on_disk().await?;
    let (source, org) = (server.workspace("shop").await?, server.workspace("org").await?);
    let web = source.child("web").await?;
    let early = web.create(config_map("early")).await?;
    let owner = web.create(config_map("owner")).await?;
    web.update(early.owned_by(&owner, true)).await?;
    web.create(quota("full", json!({"count/secrets": "0"}))).await?;
    let limit = workspace_quota("org", json!({"count/secrets": MANY.to_string()}));
    server.root().create(limit.clone()).await?;

    let web = below(&import(&org, "copy", &swollen(&source, 4).await?).await?, "web");
    server.settled().await?;
    assert_eq!(web.get(config_map("early")).await?.owners(), ["owner"]);
    web.delete(&owner).await?;
    web.until_gone(config_map("early")).await?;
    server.root().until(&limit, |it| it["status"]["used"] == it["spec"]["hard"]).await?;
    assert_eq!(org.create(secret("more")).await.refusal()?.code, 403);
    let _server = server.restart().await?;
    assert_eq!(web.list(SECRETS).await?.len(), MANY);
    Ok(())
}

#[tokio::test]
async fn a_quota_that_fills_up_meanwhile_refuses_it_and_nothing_is_left() -> Result<()> {
    let server = TestServer::start().await?;
    let (source, org) = (server.workspace("shop").await?, server.workspace("org").await?);
    source.child("web").await?;
    let room = json!({"count/secrets": MANY.to_string()});
    server.root().create(workspace_quota("org", room)).await?;
    let file = swollen(&source, 4).await?;
    let mut watch = server.wildcard().watch(SECRETS).await?;
    let before = server.settled().await?.store.objects;

    let rival = async {
        until_stored(&server, |now| now > before).await?;
        org.create(secret("rival")).await
    };
    let (imported, rival) = tokio::join!(import(&org, "copy", &file), rival);
    let loser = if imported.is_ok() { rival.map(drop) } else { imported.map(drop) }.refusal()?;
    assert!(loser.message.contains("exceeded quota"), "{loser}");
    if loser.message.starts_with("workspaces") {
        assert!(loser.message.contains("requested: count/secrets=1100, used: count/secrets=1"));
        until_stored(&server, |now| now == before + 1).await?;
        org.create(secret("next")).await?;
        assert_eq!(watch.next(2).await?, ["ADDED rival", "ADDED next"]);
    }
    Ok(())
}

#[tokio::test]
async fn watchers_of_all_workspaces_list_again_if_it_concerns_them() -> Result<()> {
    let server = TestServer::with(with_people).await?;
    let maker = Provider::of(&server, "acme", "Widget", json!([])).await?;
    let other = Provider::of(&server, "rival", "Widget", json!([])).await?;
    let (shop, blog) = (server.workspace("shop").await?, server.workspace("blog").await?);
    let web = shop.child("web").await?;
    maker.bind(&web, json!([])).await?;
    other.bind(&blog, json!([])).await?;
    web.create(custom("Widget", "w")).await?;
    let file = swollen(&shop, 4).await?;
    let now = server.wildcard().get(SECRETS).await?.version().to_owned();
    let since = |path| format!("{path}?resourceVersion={now}");
    let mut unconcerned = other.url.watch(since(WIDGETS)).await?;
    let mut concerned = Vec::new();
    for (client, path) in [(server.wildcard(), SECRETS), (maker.url.clone(), WIDGETS)] {
        concerned.push((client.watch(since(path)).await?, client, path));
    }

    let copy = below(&import(&server.root(), "copy", &file).await?, "web");
    for ((mut watch, client, path), count) in concerned.into_iter().zip([MANY, 2]) {
        assert_eq!(watch.next_or_end().await?, None);
        assert_eq!(client.watch(since(path)).await?.event().await?["object"]["code"], 410);
        assert!(client.list(path).await?.len() >= count);
    }
    blog.create(custom("Widget", "b")).await?;
    assert_eq!(unconcerned.next(1).await?, ["ADDED b"]);

    // The copy's binding alone now keeps the schema.
    server.root().delete(workspace("shop")).await?;
    server.root().until_gone(workspace("shop")).await?;
    server.settled().await?;
    assert!(copy.exists(custom("Widget", "w")).await?);
    Ok(())
}

#[tokio::test]
#[ignore = "needs etcd"]
async fn replicas_sweep_an_import_only_when_its_replica_has_gone() -> Result<()> {
    let (_site, cable, far, near) = pair().await?;
    let source = far.workspace("shop").await?;
    source.child("web").await?;
    let file = swollen(&source, 1000).await?;
    import(&far.root(), "whole", &file).await?;
    assert_eq!(near.root().at("root:whole:web").list(SECRETS).await?.len(), MANY);
    let before = far.settled().await?.store.objects;

    let mut sent = 0;
    cable.react(move |request| {
        sent += request.len();
        (sent > 1_100_000).then_some(Held::Everything)
    });
    assert!(import(&far.root(), "part", &file).await.map(drop).refusal()?.code >= 500);
    assert_eq!(near.wildcard().list(SECRETS).await?.len(), MANY);
    assert!(stored(&near) > before, "it is given time");
    until_stored(&near, |now| now == before).await
}
