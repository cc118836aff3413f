//! Prints lines of a title, a tab and seconds. Its argument is how often to repeat each call.
//!
//! It runs as a `#[tokio::test]` would: on one thread, with the system's allocator.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use insula::k8s_openapi::api::core::v1::ConfigMap;
use insula::kube::{Api, Client};
use insula::serde_json::{from_value, json};
use insula::testing::TestServer;

const LISTED: usize = 100;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let count: usize = std::env::args().nth(1).context("how many calls?")?.parse()?;
    let servers = count.div_ceil(50);
    median("the first server of a process, to its first write", 1, silent_server).await?;
    median("another server, to its first write", servers, silent_server).await?;
    median("the first server with an HTTPS port", 1, listening_server).await?;
    median("another server with an HTTPS port", servers, listening_server).await?;

    let server = TestServer::start().await?;
    median("a workspace", count, async || Ok(server.workspace().await?)).await?;
    median("a workspace, to its first write", count, async || {
        let workspace = server.workspace().await?;
        create(workspace.client()).await?;
        Ok(workspace)
    })
    .await?;

    let (crowded, listed) = (server.workspace().await?, server.workspace().await?);
    median("create, 1 KB", count, async || create(crowded.client()).await).await?;
    let mut name = String::new();
    for _ in 0..LISTED {
        name = create(listed.client()).await?.metadata.name.context("no name")?;
    }
    let maps = Api::<ConfigMap>::default_namespaced(listed.client());
    median("get", count, async || Ok(maps.get(&name).await?)).await?;
    let list = async || Ok(maps.list(&Default::default()).await?.items.len());
    median(&format!("list {LISTED}"), count, list).await
}

/// What the calls return is kept until the end, so that no clean-up runs beside them.
async fn median<T>(title: &str, count: usize, call: impl AsyncFn() -> Result<T>) -> Result<()> {
    let (mut times, mut kept) = (Vec::<Duration>::new(), Vec::new());
    for _ in 0..count {
        let began = Instant::now();
        kept.push(call().await?);
        times.push(began.elapsed());
    }
    times.sort();
    println!("{title}\t{}", times.get(count / 2).context("no calls")?.as_secs_f64());
    drop(kept);
    tokio::time::sleep(Duration::from_millis(500)).await;
    Ok(())
}

async fn silent_server() -> Result<TestServer> {
    used(TestServer::start().await?).await
}

async fn listening_server() -> Result<TestServer> {
    used(TestServer::listening().await?).await
}

async fn used(server: TestServer) -> Result<TestServer> {
    create(server.client("root")).await?;
    Ok(server)
}

async fn create(client: Client) -> Result<ConfigMap> {
    let map = json!({"metadata": {"generateName": "o"}, "data": {"v": "x".repeat(1000)}});
    Ok(Api::default_namespaced(client).create(&Default::default(), &from_value(map)?).await?)
}
