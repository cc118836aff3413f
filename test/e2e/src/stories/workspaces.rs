//! The tree of workspaces.

use crate::*;

#[tokio::test]
async fn each_workspace_keeps_its_own_objects_over_a_restart() -> Result<()> {
    let server = TestServer::on_disk().await?;
    let (shop, blog) = (server.workspace("shop").await?, server.workspace("blog").await?);
    let mut watch = shop.watch(CONFIG_MAPS).await?;
    let prices = shop.create(config_map("prices")).await?;
    assert_eq!(watch.next(2).await?, ["ADDED kube-root-ca.crt", "ADDED prices"]);

    let server = server.restart().await?;
    assert_eq!(shop.get(&prices).await?, prices);
    assert_eq!(blog.get(&prices).await.refusal()?.reason, "NotFound");
    assert_eq!(shop.with_token("wrong").get(&prices).await.refusal()?.code, 401);
    assert_eq!(server.settled().await?.controllers.workspaces, 3);
    Ok(())
}

fn cluster_of(object: &Value) -> &str {
    object.text("/metadata/annotations/kcp.io~1cluster")
}

#[tokio::test]
async fn workspaces_nest_and_answer_to_their_path_and_their_id() -> Result<()> {
    let server = TestServer::start().await?;
    let org = server.root().create(workspace("org")).await?;
    let team = server.root().at("root:org").create(workspace("team")).await?;
    assert_eq!([org.text("/status/phase"), team.text("/status/phase")], ["Ready"; 2]);
    assert_eq!(org["spec"]["type"], json!({"name": "organization", "path": "root"}));
    assert_eq!(team["spec"]["type"], json!({"name": "universal", "path": "root"}));
    assert_eq!(team["spec"]["URL"], format!("{}/clusters/root:org:team", server.server().url()));

    let id = team.text("/spec/cluster");
    let note = server.root().at("root:org:team").create(config_map("note")).await?;
    assert_eq!(cluster_of(&note), id);
    for path in [id, &format!("{}:team", org.text("/spec/cluster"))] {
        assert_eq!(server.root().at(path).get(&note).await?, note);
    }
    assert!(!server.root().at("root:org").exists(&note).await?);
    assert!(!server.root().at("root:team").exists(NAMESPACES).await?);
    Ok(())
}

#[tokio::test]
async fn a_new_workspace_has_its_starting_content() -> Result<()> {
    let server = TestServer::start().await?;
    let shop = server.workspace("shop").await?;
    let cluster = shop.get(LOGICAL_CLUSTER).await?;
    assert_eq!(cluster["metadata"]["annotations"]["kcp.io/path"], "root:shop");
    assert_eq!(names(&shop.list(NAMESPACES).await?), ["default", "kube-system"]);
    assert_eq!(names(&shop.list("api/v1/configmaps").await?), ["kube-root-ca.crt"; 2]);
    assert_eq!(names(&shop.list("api/v1/serviceaccounts").await?), ["default"; 2]);
    assert_eq!(shop.delete(LOGICAL_CLUSTER).await.refusal()?.code, 403);
    Ok(())
}

#[tokio::test]
async fn a_deletion_goes_down_the_tree_and_waits_for_finalizers() -> Result<()> {
    let server = TestServer::on_disk().await?;
    let (root, baseline) = (server.root(), server.settled().await?);
    let org = server.workspace("org").await?;
    let (sibling, team) = (org.child("sibling").await?, org.child("team").await?);
    let app = team.child("app").await?;
    app.create(definition("Widget", "Namespaced")).await?;
    let held = app.create(custom("Widget", "held").held_by(HOLD)).await?;

    root.delete(workspace("org")).await?;
    server.settled().await?;
    let stuck = root.get(workspace("org")).await?;
    assert_eq!(stuck["status"]["phase"], "Deleting");
    let message = stuck.condition("WorkspaceContentDeleted").text("/message");
    assert!(message.starts_with("In a workspace below: Some resources"), "{message}");
    assert!(message.contains(HOLD) && message.contains("widgets.example.com"), "{message}");
    assert!(!sibling.exists(NAMESPACES).await?);
    assert_eq!(team.child("late").await.map(drop).refusal()?.code, 403);

    let server = server.restart().await?;
    app.remove_finalizer(&held, HOLD).await?;
    root.until_gone(workspace("org")).await?;
    assert_eq!(server.settled().await?, baseline);
    Ok(())
}

#[tokio::test]
async fn a_finalizer_on_the_workspace_finds_its_content_whole() -> Result<()> {
    let server = TestServer::start().await?;
    let (root, shop) = (server.root(), server.root().at("root:shop"));
    let object = root.create(workspace("shop").held_by(HOLD)).await?;
    let prices = shop.create(config_map("prices")).await?;

    root.delete_with(&object, "Foreground").await?;
    server.settled().await?;
    assert_eq!(shop.get(&prices).await?, prices);

    root.remove_finalizer(&object, HOLD).await?;
    root.until_gone(&object).await
}

#[tokio::test]
async fn a_workspace_made_again_is_another_one() -> Result<()> {
    let server = TestServer::start().await?;
    let shop = server.workspace("shop").await?;
    let old = shop.create(secret("old")).await?;
    let mut watch = shop.watch(old.collection()).await?;
    server.root().delete(workspace("shop")).await?;
    server.root().until_gone(workspace("shop")).await?;
    assert_eq!(watch.next(2).await?, ["ADDED old", "DELETED old"]);
    assert_eq!(watch.next_or_end().await?, None);

    server.workspace("shop").await?;
    assert!(!shop.exists(&old).await?);
    assert_ne!(cluster_of(&shop.create(secret("old")).await?), cluster_of(&old));
    assert!(!shop.at(cluster_of(&old)).exists(NAMESPACES).await?);
    Ok(())
}

#[tokio::test]
async fn the_wildcard_lists_and_watches_every_workspace() -> Result<()> {
    let (server, secrets) = (TestServer::start().await?, "api/v1/secrets");
    let early = server.workspace("shop").await?.create(secret("key")).await?;
    let mut watch = server.wildcard().watch(secrets).await?;
    let late = server.workspace("blog").await?.create(secret("key")).await?;
    assert_eq!(watch.event().await?["object"], early);
    assert_eq!(watch.event().await?["object"], late);

    let first = server.wildcard().get(format!("{secrets}?limit=1")).await?;
    let rest = format!("{secrets}?continue={}", first.text("/metadata/continue"));
    let rest = server.wildcard().list(rest).await?;
    let mut expected = [cluster_of(&early), cluster_of(&late)];
    expected.sort();
    assert_eq!([cluster_of(&first["items"][0]), cluster_of(&rest[0])], expected);

    assert_eq!(server.root().at("*").get(secrets).await.refusal()?.code, 403);
    assert_eq!(server.wildcard().create(secret("new")).await.refusal()?.code, 405);
    Ok(())
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn churn_returns_every_count_to_its_baseline() -> Result<()> {
    let server = TestServer::start().await?;
    let (root, baseline) = (server.root(), server.settled().await?);
    let churn = async |name: String| {
        for _ in 0..4 {
            let tenant = root.child(&name).await?;
            tenant.child("inner").await?.create(definition("Widget", "Cluster")).await?;
            tenant.create(quota("limits", json!({"count/secrets": "5"}))).await?;
            let owner = tenant.create(secret("owner")).await?;
            tenant.create(secret("child").owned_by(&owner, true)).await?;
            assert_eq!(server.server().statistics().subscriptions, 1);
            root.delete(workspace(&name)).await?;
            root.until_gone(workspace(&name)).await?;
        }
        anyhow::Ok(())
    };
    futures_util::future::try_join_all((0..8).map(|n| churn(format!("w{n}")))).await?;
    assert_eq!(server.settled().await?, baseline);
    Ok(())
}
