//! ResourceQuota, and the limits that kcp and the server add.

use futures_util::future::join_all;

use crate::*;

const OBJECT_LIMIT: &str = "core.kcp.io/max-total-objects";

/// Sends 200 creates at once, to these workspaces in turn, and counts those that are admitted.
pub async fn race(workspaces: &[&Workspace]) -> Result<usize> {
    let create = |n: usize| workspaces[n % workspaces.len()].create(secret(&format!("s{n}")));
    let mut admitted = 0;
    for outcome in join_all((0..200).map(create)).await {
        match outcome {
            Ok(_) => admitted += 1,
            refused => drop(exceeded(refused)?),
        }
    }
    Ok(admitted)
}

/// The message of a refusal by a quota.
pub fn exceeded(outcome: Result<Value>) -> Result<String> {
    let refusal = outcome.refusal()?;
    ensure!(refusal.code == 403 && refusal.message.contains("exceeded quota: "), "{refusal}");
    Ok(refusal.message)
}

pub async fn until_used(
    holder: &Workspace,
    quota: &Value,
    key: &str,
    amount: &str,
) -> Result<Value> {
    holder.until(quota, |quota| quota["status"]["used"][key] == amount).await
}

#[tokio::test]
async fn exactly_what_is_free_is_admitted_and_only_in_its_own_workspace() -> Result<()> {
    let server = TestServer::on_disk().await?;
    let (shop, blog) = (server.workspace("shop").await?, server.workspace("blog").await?);
    let limit = shop.create(quota("q", json!({"secrets": "50"}))).await?;
    assert_eq!(race(&[&shop]).await?, 50);
    assert_eq!(race(&[&blog]).await?, 200);
    until_used(&shop, &limit, "secrets", "50").await?;

    let _server = server.restart().await?;
    assert_eq!(
        exceeded(shop.create(secret("late")).await)?,
        "secrets \"late\" is forbidden: exceeded quota: q, requested: secrets=1, used: secrets=50, limited: secrets=50"
    );
    Ok(())
}

#[tokio::test]
async fn only_what_is_stored_is_charged() -> Result<()> {
    let server = TestServer::start().await?;
    let shop = server.workspace("shop").await?;
    let limit = shop.create(quota("q", json!({"secrets": "1", "resourcequotas": "0"}))).await?;
    let dry_run =
        async |name| shop.post(secret("").collection() + "?dryRun=All", secret(name)).await;
    dry_run("a").await?;
    assert_eq!(shop.create(secret("Bad Name")).await.refusal()?.code, 422);
    shop.create(secret("a")).await?;
    exceeded(dry_run("b").await)?;
    assert_eq!(shop.create(secret("a")).await.refusal()?.reason, "AlreadyExists");

    shop.delete(secret("a")).await?;
    shop.create(secret("b")).await?;
    shop.patch(&limit, json!({"spec": {"hard": {"secrets": "0"}}})).await?;
    shop.patch(secret("b"), json!({"stringData": {"more": "data"}})).await?;
    Ok(())
}

#[tokio::test]
async fn an_annotated_quota_in_admin_covers_the_whole_workspace() -> Result<()> {
    let server = TestServer::start().await?;
    let shop = server.workspace("shop").await?;
    shop.create(namespace("admin")).await?;
    let hard = json!({"secrets": "1", "count/workspaces.tenancy.kcp.io": "1"});
    let limit = shop.create(quota("q", hard).in_namespace("admin")).await?;
    shop.create(secret("a")).await?;
    let whole = json!({"experimental.quota.kcp.io/cluster-scoped": "true"});
    shop.patch(&limit, json!({"metadata": {"annotations": whole}})).await?;

    exceeded(shop.create(secret("b").in_namespace("kube-system")).await)?;
    shop.child("one").await?.create(secret("b")).await?;
    exceeded(shop.create(workspace("two")).await)?;
    until_used(&shop, &limit, "count/workspaces.tenancy.kcp.io", "1").await.map(drop)
}

#[tokio::test]
async fn only_a_privileged_user_limits_the_total_of_objects() -> Result<()> {
    let server = TestServer::start().await?;
    let before = server.settled().await?.store.objects;
    let shop = server.workspace("shop").await?;
    // The Workspace itself is in root.
    let limit = server.settled().await?.store.objects - before - 1 + 2;
    let annotate = |to: Value| json!({"metadata": {"annotations": {OBJECT_LIMIT: to}}});
    let operator = server.wildcard().at(shop.path());
    assert_eq!(operator.patch(LOGICAL_CLUSTER, annotate(json!("few"))).await.refusal()?.code, 403);
    operator.patch(LOGICAL_CLUSTER, annotate(json!(limit.to_string()))).await?;
    for change in [json!("1000"), Value::Null] {
        assert_eq!(shop.patch(LOGICAL_CLUSTER, annotate(change)).await.refusal()?.code, 403);
    }

    let outcomes = join_all((0..20).map(|n| shop.create(secret(&format!("s{n}"))))).await;
    assert_eq!(outcomes.iter().flatten().count(), 2);
    let message = shop.create(secret("late")).await.refusal()?.message;
    assert!(message.contains(&format!("total object count limit ({limit}/{limit} objects)")));
    let about = json!({"involvedObject": {"namespace": "default"}});
    shop.create(namespaced("v1", "Event", "e").with(about)).await.map(drop)
}

#[tokio::test]
async fn what_would_slow_every_commit_is_refused() -> Result<()> {
    let server = TestServer::start().await?;
    let mut deepest = server.root();
    for _ in 0..256 {
        deepest = deepest.child("w").await?;
    }
    let many: Value = (0..300).map(|n| (format!("example.com/r{n}"), "1")).collect();
    let container = json!({"name": "c", "image": "c", "resources": {"limits": many}});
    let scopes = vec!["Terminating"; 65];
    for (object, why) in [
        (workspace("w"), "at most 256 levels"),
        (
            pod_requesting("p", "1").with(json!({"spec": {"containers": [container]}})),
            "more than 256 kinds",
        ),
        (quota("q", json!({})).with(json!({"spec": {"scopes": scopes}})), "at most 64 scopes"),
    ] {
        let refusal = deepest.create(object).await.refusal()?;
        assert!(refusal.message.contains(why), "{refusal}");
    }
    server.root().create(workspace_quota("w", json!({"secrets": 0}))).await?;
    exceeded(deepest.create(secret("s")).await).map(drop)
}

/// Creates ConfigMaps of this size until one is refused, and returns the message.
async fn fill(workspace: &Workspace, bytes: usize) -> Result<String> {
    for n in 0..1000 {
        if let refused @ Err(_) = workspace.create(padded(&format!("{bytes}-{n}"), bytes)).await {
            return exceeded(refused);
        }
    }
    anyhow::bail!("there is no end to the room")
}

#[tokio::test]
async fn an_idle_workspace_counts_for_a_little_more_than_the_memory_that_it_takes() -> Result<()> {
    let server = TestServer::start().await?;
    let before = server.settled().await?.store.footprint;
    server.workspace("shop").await?;
    let counted = server.settled().await?.store.footprint - before;
    assert!((12 << 10..16 << 10).contains(&counted), "{counted}");
    Ok(())
}

#[tokio::test]
async fn without_any_quota_a_tenant_gets_only_its_share_of_the_store() -> Result<()> {
    const CAPACITY: u64 = 900_000;
    let server = TestServer::with(|builder| builder.max_store_bytes(CAPACITY)).await?;
    let (shop, blog) = (server.workspace("shop").await?, server.workspace("blog").await?);
    let team = shop.child("team").await?;
    assert!(fill(&team, 50_000).await?.contains("that root:shop may use"));
    assert!(fill(&shop, 0).await?.contains("that root:shop may use"));
    blog.create(padded("fits", 50_000)).await?;

    assert!(fill(&server.root(), 20_000).await?.contains("store is full"));
    assert!(fill(&blog, 0).await?.contains("store is full"));
    assert!(server.settled().await?.store.footprint <= CAPACITY);
    shop.delete(workspace("team")).await?;
    shop.until_gone(workspace("team")).await?;
    shop.create(padded("fits", 50_000)).await.map(drop)
}
