//! What an operator sees: metrics, health and the heaviest tenants.

use std::collections::BTreeMap;

use futures_util::{StreamExt, TryStreamExt, stream};
use insula::TenantLimits;

use crate::*;

/// Each series, with its labels, and its value.
pub async fn scrape(server: &TestServer) -> Result<BTreeMap<String, f64>> {
    let reply = server.root().at("").request("GET", "metrics").send().await?.success()?;
    ensure!(reply.header("content-type").starts_with("text/plain; version=0.0.4"));
    let sample = |line: &str| {
        let (series, value) = line.rsplit_once(' ').context("a sample has a value")?;
        Ok((series.into(), value.parse()?))
    };
    reply.text().lines().filter(|line| !line.starts_with('#')).map(sample).collect()
}

/// By how much each of `series` goes up because of `event`.
async fn growth<const N: usize, T>(
    server: &TestServer,
    series: [&str; N],
    event: impl Future<Output = Result<T>>,
) -> Result<[i64; N]> {
    server.settled().await?;
    let before = scrape(server).await?;
    let _outcome = event.await?;
    server.settled().await?;
    let after = scrape(server).await?;
    Ok(series.map(|it| format!("insula_{it}")).map(|it| (after[&it] - before[&it]).ceil() as i64))
}

#[tokio::test(flavor = "multi_thread")]
async fn nothing_that_tenants_do_adds_a_series() -> Result<()> {
    let server = TestServer::start().await?;
    server.root().create_all(["a", "b"].map(workspace)).await?;
    let few = scrape(&server).await?;

    let use_one = async |number: usize| {
        let tenant = server.workspace(&format!("w{number}")).await?;
        if number.is_multiple_of(10) {
            let kind = format!("Kind{number}x");
            tenant.create(definition(&kind, "Namespaced")).await?;
            tenant.create(custom(&kind, "one")).await?;
        }
        tenant.request(&format!("ODD{number}"), format!("odd/{number}")).send().await
    };
    stream::iter(3..300).map(use_one).buffer_unordered(16).try_collect::<Vec<_>>().await?;
    let many = scrape(&server).await?;
    assert_eq!((few["insula_workspaces"], many["insula_workspaces"]), (3.0, 300.0));
    assert_eq!(many[r#"insula_requests_total{verb="other",code="404"}"#], 297.0);
    assert!(few.keys().eq(many.keys()));
    Ok(())
}

#[tokio::test]
async fn writes_move_the_metrics_of_requests_commits_and_the_store() -> Result<()> {
    let server = TestServer::on_disk_with(|it| it.max_store_bytes(1 << 30)).await?;
    let shop = server.workspace("shop").await?;
    let series = [
        r#"requests_total{verb="create",code="201"}"#,
        r#"request_duration_seconds_count{verb="create"}"#,
        "commit_duration_seconds_count",
        "commit_batch_size_sum",
        r#"commit_batch_size_bucket{le="1"}"#,
        "store_objects",
    ];
    assert_eq!(growth(&server, series, shop.create(config_map("a"))).await?, [1; 6]);
    let sizes = ["store_json_bytes", "store_memory_bytes"];
    let grown = growth(&server, sizes, shop.create(padded("b", 50_000))).await?;
    assert!(grown.iter().all(|bytes| (50_000..60_000).contains(bytes)), "{grown:?}");
    let absent = [r#"requests_total{verb="get",code="404"}"#];
    assert_eq!(growth(&server, absent, shop.find(config_map("c"))).await?, [1]);

    let now = scrape(&server).await?;
    assert_eq!(now["insula_store_capacity_bytes"], f64::from(1 << 30));
    let is_stored = now.get("insula_store_disk_bytes").or(now.get("insula_etcd_reachable"));
    assert!(is_stored.is_some_and(|it| *it > 0.0));
    let positive = ["insula_leader", "insula_store_writable", "insula_commit_duration_seconds_sum"];
    for series in positive.iter().chain(&["process_resident_memory_bytes", "process_open_fds"]) {
        assert!(now[*series] > 0.0, "{series}");
    }
    Ok(())
}

#[tokio::test]
async fn watches_collections_and_refusals_are_counted() -> Result<()> {
    let server = TestServer::with(|it| it.max_store_bytes(1 << 20)).await?;
    let shop = server.workspace("shop").await?;
    let watching = async {
        let mut watch = shop.watch("api/v1/secrets").await?;
        shop.create(secret("a")).await?;
        watch.event().await.map(|_| watch)
    };
    assert_eq!(growth(&server, ["watches", "watch_lag_seconds_count"], watching).await?, [1, 1]);
    eventually("the watch is closed", async || {
        ensure!(scrape(&server).await?["insula_watches"] == 0.0);
        Ok(())
    })
    .await?;

    let owner = shop.create(config_map("owner")).await?;
    shop.create_all(["x", "y"].map(|name| config_map(name).owned_by(&owner, true))).await?;
    let collector = r#"controller_reconciliations_total{controller="garbage-collector"}"#;
    let series = ["garbage_collected_objects_total", collector];
    assert!(
        matches!(growth(&server, series, shop.delete(&owner)).await?, [2, turns] if turns >= 2)
    );

    shop.create(quota("few", json!({"count/secrets": "1"}))).await?;
    server.root().create(workspace_quota("shop", json!({"count/pods": "0"}))).await?;
    let limits = ["ResourceQuota", "WorkspaceQuota", "store-capacity"];
    let series = limits.map(|limit| format!("quota_refusals_total{{limit={limit:?}}}"));
    let refused = [secret("b"), pod_requesting("p", "1"), padded("big", 500_000)];
    for (object, expected) in refused.into_iter().zip([[1, 0, 0], [0, 1, 0], [0, 0, 1]]) {
        let refusal = async { shop.create(object).await.refusal() };
        assert_eq!(growth(&server, series.each_ref().map(|it| &**it), refusal).await?, expected);
    }
    Ok(())
}

#[tokio::test]
async fn only_roots_bindings_give_the_right_to_metrics() -> Result<()> {
    let server = TestServer::with(with_people).await?;
    let (root, shop) = (server.root(), server.workspace("shop").await?);
    let code = async |client: Workspace| client.request("GET", "metrics").send().await;
    let account = "system:serviceaccount:default:default";
    shop.create_all(["ann", account].map(|user| cluster_binding("cluster-admin", user))).await?;
    let tenants_token = shop.token_for("default", json!({})).await?;
    root.admit("bob", json!([{"verbs": ["get"], "nonResourceURLs": ["/metrics"]}])).await?;

    let outside = root.at("");
    for (client, expected) in [
        (outside.anonymous(), 401),
        (outside.with_token("ann"), 403),
        (outside.with_token(&tenants_token), 403),
        (outside.with_token("bob"), 200),
        (shop.with_token("ann"), 501),
        (root, 501),
    ] {
        assert_eq!(code(client).await?.code, expected);
    }
    Ok(())
}

#[tokio::test]
async fn health_names_its_checks_and_readiness_fails_before_a_stop() -> Result<()> {
    let server = TestServer::start().await?;
    let ask = async |path: &str| {
        let reply = server.root().at("").anonymous().request("GET", path).send().await?;
        anyhow::Ok(format!("{} {}", reply.code, reply.text()))
    };
    assert_eq!(ask("readyz").await?, "200 ok");
    assert_eq!(
        ask("livez?verbose&exclude=ping&exclude=x").await?,
        "200 [+]ping excluded: ok\n[+]committer ok\n[+]controllers ok\n\
         warn: some health checks cannot be excluded: no matches for \"x\"\nlivez check passed\n"
    );
    assert!(ask("readyz/nothing").await?.starts_with("404"));

    server.server().announce_stop();
    let failed = ask("readyz").await?;
    assert!(failed.starts_with("500 [+]ping ok\n"), "{failed}");
    assert!(failed.ends_with("[-]shutdown failed: reason withheld\nreadyz check failed\n"));
    assert!(ask("readyz/shutdown").await?.starts_with("500"));
    for path in ["readyz?exclude=shutdown", "readyz/store", "livez", "healthz"] {
        assert_eq!(ask(path).await?, "200 ok", "{path}");
    }
    server.workspace("still-served").await.map(drop)
}

#[tokio::test]
async fn operators_can_rank_the_tenants() -> Result<()> {
    let mut limits = TenantLimits::default();
    limits.watches = 1;
    let server = TestServer::with(move |it| with_people(it).tenant_limits(limits)).await?;
    let root = server.root();
    root.create_all(["big", "deep", "idle", "loud"].map(workspace)).await?;
    root.at("root:big").create(padded("a", 200_000)).await?;
    root.at("root:deep").child("a").await?.child("b").await?;
    let loud = root.at("root:loud");
    let _watch = loud.watch(CONFIG_MAPS).await?;
    assert_eq!(loud.watch(CONFIG_MAPS).await.refusal()?.code, 429);
    loud.create(quota("none", json!({"count/secrets": "0"}))).await?;
    for _ in 0..30 {
        loud.create(secret("a")).await.refusal()?;
    }

    for (field, tenant, least) in [
        ("memoryBytes", "root:big", 200_000),
        ("workspaces", "root:deep", 3),
        ("objects", "root:deep", 15),
        ("watches", "root:loud", 1),
        ("throttled", "root:loud", 1),
        ("forbidden", "root:loud", 30),
        ("requests", "root:loud", 33),
    ] {
        let answer = root.get(format!("tenants?sortBy={field}&limit=1")).await?;
        let [first] = answer.items("/items") else { anyhow::bail!("{answer}") };
        assert!(first["workspace"] == tenant && first[field].as_u64() >= Some(least), "{answer}");
    }
    let all = root.get("tenants").await?;
    assert_eq!(all.items("/items").len(), 5);
    assert_eq!(all["items"][4]["user"], "kcp-admin");
    for query in ["sortBy=colour", "limit=0", "limit=1001"] {
        assert_eq!(root.get(format!("tenants?{query}")).await.refusal()?.code, 400);
    }
    root.create(cluster_binding("cluster-admin", "ann")).await?;
    assert_eq!(root.with_token("ann").get("tenants").await.refusal()?.code, 403);
    assert_eq!(loud.get("tenants").await.refusal()?.code, 404);
    Ok(())
}
