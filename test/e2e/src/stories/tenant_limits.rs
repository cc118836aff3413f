//! What one tenant may hold at once, and clients that stall.

use std::time::Duration;

use insula::TenantLimits;

use crate::*;

const SHOP: &str = "/clusters/root:shop";

async fn limited(edit: fn(&mut TenantLimits)) -> Result<(TestServer, Workspace)> {
    let mut limits = TenantLimits::default();
    edit(&mut limits);
    let server = TestServer::with(move |it| with_people(it).tenant_limits(limits)).await?;
    let shop = server.workspace("shop").await?;
    shop.create(cluster_binding("cluster-admin", "ann")).await?;
    Ok((server, shop))
}

/// Starts a create, and waits until the server asks for its body.
async fn unfinished_create(server: &TestServer) -> Result<Socket> {
    let mut socket = server.socket("localhost", None).await?;
    let headers =
        "Host: insula\r\nAuthorization: Bearer ann\r\nContent-Length: 9\r\nExpect: 100-continue";
    socket.send(&format!("POST {SHOP}/{CONFIG_MAPS} HTTP/1.1\r\n{headers}\r\n\r\n")).await?;
    ensure!(socket.receive().await?.contains(" 100 "));
    Ok(socket)
}

#[tokio::test]
async fn watches_are_counted_over_a_whole_tenant() -> Result<()> {
    let (server, shop) = limited(|it| it.watches = 2).await?;
    let team = shop.child("team").await?;
    let open = [shop.watch(CONFIG_MAPS).await?, team.watch(CONFIG_MAPS).await?];
    let refused = team.request("GET", format!("{CONFIG_MAPS}?watch=1")).send().await?;
    assert_eq!((refused.code, refused.header("retry-after")), (429, "1"));
    server.workspace("blog").await?.watch(CONFIG_MAPS).await?;
    drop(open);
    eventually("there is room again", async || team.watch(CONFIG_MAPS).await).await.map(drop)
}

#[tokio::test]
async fn a_users_overflow_is_refused_and_others_are_served() -> Result<()> {
    let (server, shop) = limited(|it| it.competing_requests = 2).await?;
    let _under_way = [unfinished_create(&server).await?, unfinished_create(&server).await?];
    eventually("ann is throttled", async || {
        shop.get(CONFIG_MAPS).await?;
        assert_eq!(shop.with_token("ann").get(CONFIG_MAPS).await.refusal()?.code, 429);
        Ok(())
    })
    .await?;
    let alone = async || shop.with_token("ann").get(CONFIG_MAPS).await;
    eventually("an otherwise idle server takes it", alone).await.map(drop)
}

#[tokio::test]
async fn connections_are_counted_by_tenant() -> Result<()> {
    let (server, _) = limited(|it| it.connections = 8).await?;
    let mut held = Vec::new();
    loop {
        let mut socket = server.socket("localhost", None).await?;
        if socket.get(&format!("{SHOP}/api"), "ann").await?.starts_with("HTTP/1.1 429") {
            assert!(socket.get("/clusters/root/api", "bob").await?.starts_with("HTTP/1.1 200"));
            return Ok(());
        }
        held.push(socket);
        assert!(held.len() <= 8);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn stalled_clients_are_dropped() -> Result<()> {
    let (server, shop) = limited(|it| it.patience = Duration::from_secs(3)).await?;
    let mut slow_body = unfinished_create(&server).await?;
    let mut slow_head = server.socket("localhost", None).await?;
    slow_head.send("GET /version HTT").await?;
    let data = json!({"data": {"a": "x".repeat(900_000)}});
    for number in 0..12 {
        shop.create(config_map(&number.to_string()).with(data.clone())).await?;
    }
    let routes = server.settled().await?.routes;
    let mut deaf = server.socket("localhost", None).await?;
    assert!(
        deaf.get(&format!("{SHOP}/{CONFIG_MAPS}?watch=1"), "ann")
            .await?
            .starts_with("HTTP/1.1 200")
    );

    assert!(slow_body.receive().await?.starts_with("HTTP/1.1 504"));
    assert_eq!(slow_head.receive().await?, "");
    eventually("the watch is gone", async || {
        ensure!(server.server().statistics().routes == routes);
        Ok(())
    })
    .await
}
