//! Watches and pages.

use insula::{HistoryLimits, SignedDuration};

use crate::*;

const SECRETS: &str = "api/v1/secrets";

fn labelled(tier: &str) -> Value {
    json!({"metadata": {"labels": {"tier": tier}}})
}

#[tokio::test]
async fn a_watch_sees_its_own_workspace_in_order_and_can_resume() -> Result<()> {
    let server = TestServer::start().await?;
    let (shop, blog) = (server.workspace("shop").await?, server.workspace("blog").await?);
    let mut watch = shop.watch(SECRETS).await?;
    blog.create(secret("foreign")).await?;
    let created = shop.create(secret("a")).await?;
    shop.patch(&created, labelled("web")).await?;
    shop.delete(&created).await?;
    assert_eq!(watch.next(3).await?, ["ADDED a", "MODIFIED a", "DELETED a"]);

    let mut resumed =
        shop.watch(format!("{SECRETS}?resourceVersion={}", created.version())).await?;
    assert_eq!(resumed.next(2).await?, ["MODIFIED a", "DELETED a"]);
    Ok(())
}

#[tokio::test]
async fn an_object_enters_and_leaves_a_selector() -> Result<()> {
    let server = TestServer::start().await?;
    let shop = server.workspace("shop").await?;
    let mut watch = shop.watch(format!("{SECRETS}?labelSelector=tier%3Dweb")).await?;
    let object = shop.create(secret("a")).await?;
    for tier in ["db", "web", "db"] {
        shop.patch(&object, labelled(tier)).await?;
    }
    shop.create(secret("b").with(labelled("web"))).await?;
    assert_eq!(watch.next(3).await?, ["ADDED a", "DELETED a", "ADDED b"]);
    Ok(())
}

#[tokio::test]
async fn a_streaming_list_marks_the_end_of_what_existed() -> Result<()> {
    let server = TestServer::start().await?;
    let shop = server.workspace("shop").await?;
    shop.create_all(["a", "b"].map(secret)).await?;
    let query = "sendInitialEvents=true&resourceVersionMatch=NotOlderThan&allowWatchBookmarks=true";
    let mut watch = shop.watch(format!("{SECRETS}?{query}")).await?;
    shop.create(secret("c")).await?;

    assert_eq!(watch.next(2).await?, ["ADDED a", "ADDED b"]);
    let mark = watch.event().await?;
    assert_eq!(mark["object"]["metadata"]["annotations"]["k8s.io/initial-events-end"], "true");
    assert_eq!(watch.next(1).await?, ["ADDED c"]);
    Ok(())
}

#[tokio::test]
async fn the_last_bookmark_carries_a_watch_over_a_restart() -> Result<()> {
    let server = TestServer::on_disk().await?;
    let (shop, blog) = (server.workspace("shop").await?, server.workspace("blog").await?);
    let mut watch = shop.watch(format!("{SECRETS}?allowWatchBookmarks=true")).await?;
    blog.create(secret("foreign")).await?;

    let _server = server.restart().await?;
    let mut last = Value::Null;
    while let Some(event) = watch.next_or_end().await? {
        last = event;
    }
    assert_eq!(last["type"], "BOOKMARK");
    shop.create(secret("later")).await?;
    let resume = format!("{SECRETS}?resourceVersion={}", last["object"].version());
    assert_eq!(shop.watch(resume).await?.next(1).await?, ["ADDED later"]);
    Ok(())
}

#[tokio::test]
async fn a_busy_workspace_expires_only_its_own_history() -> Result<()> {
    let limits = HistoryLimits { bytes: 32 << 10, age: SignedDuration::from_mins(5) };
    let server = TestServer::with(move |it| it.history(limits)).await?;
    let (busy, quiet) = (server.workspace("busy").await?, server.workspace("quiet").await?);
    let since = format!("{SECRETS}?resourceVersion={}", quiet.get(SECRETS).await?.version());
    let bulk = json!({"stringData": {"text": "x".repeat(4096)}});
    busy.create_all((0..40).map(|n| secret(&n.to_string()).with(bulk.clone()))).await?;
    busy.delete(secret("").collection()).await?;
    quiet.create(secret("a")).await?;

    let expired = busy.watch(&since).await?.event().await?;
    assert_eq!((expired.text("/type"), &expired["object"]["code"]), ("ERROR", &json!(410)));
    assert_eq!(quiet.watch(&since).await?.next(1).await?, ["ADDED a"]);
    Ok(())
}

#[tokio::test]
async fn pages_show_one_moment_whatever_happens_between_them() -> Result<()> {
    let server = TestServer::start().await?;
    let shop = server.workspace("shop").await?;
    shop.create_all(["a", "b", "c", "d", "e"].map(secret)).await?;
    let whole = shop.get(SECRETS).await?;

    let mut page = shop.get(format!("{SECRETS}?limit=2")).await?;
    assert_eq!(page["metadata"]["remainingItemCount"], 3);
    shop.delete(secret("c")).await?;
    shop.patch(secret("d"), labelled("web")).await?;
    shop.create(secret("f")).await?;
    let mut items = page.items("/items").to_vec();
    while let Some(token) = page["metadata"]["continue"].as_str().filter(|it| !it.is_empty()) {
        page = shop.get(format!("{SECRETS}?limit=2&continue={token}")).await?;
        assert_eq!(page.version(), whole.version());
        items.extend_from_slice(page.items("/items"));
    }
    assert_eq!(items, whole.items("/items"));
    Ok(())
}

#[tokio::test]
async fn a_list_reads_the_same_in_every_encoding_however_long() -> Result<()> {
    use insula_apis::codec::{protobuf, yaml};
    let server = TestServer::start().await?;
    let shop = server.workspace("shop").await?;
    let data = json!({"data": {"text": "two\nlines ".repeat(10_000)}});
    shop.create_all((0..5).map(|n| config_map(&n.to_string()).with(data.clone()))).await?;

    for query in ["", "?limit=1", "?limit=4", "?labelSelector=none"] {
        let path = format!("{CONFIG_MAPS}{query}");
        let encoded =
            async |accept| shop.request("GET", &path).header("accept", accept).send().await;
        let json = shop.get(&path).await?;
        assert!(
            yaml::parse(&encoded("application/yaml").await?.body).unwrap().value == json,
            "{query}"
        );
        let decoded = protobuf::parse(&encoded(protobuf::MEDIA_TYPE).await?.body).unwrap();
        let texts =
            |list: &Value| Vec::from_iter(list.items("/items").iter().map(|it| it["data"].clone()));
        assert!(texts(&decoded) == texts(&json), "{query}");
        assert_eq!(decoded["metadata"], json["metadata"]);
    }
    Ok(())
}
