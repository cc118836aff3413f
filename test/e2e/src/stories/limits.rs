//! Input past a limit is refused with its cause, and input within it is served.

use crate::*;

const CONFIG_MAPS: &str = "api/v1/namespaces/default/configmaps";

fn assert_refused(outcome: Result<Value>, code: u16, cause: &str) {
    let refusal = outcome.map(drop).refusal().unwrap();
    assert!(refusal.code == code && refusal.message.contains(cause), "{refusal}");
}

fn nested(depth: usize) -> Value {
    (0..depth).fold(json!(1), |inner, _| json!({"a": inner}))
}

async fn with_widgets(server: &TestServer) -> Result<Workspace> {
    let shop = server.workspace("shop").await?;
    shop.create(definition("Widget", "Namespaced")).await?;
    let widgets = custom("Widget", "any").collection();
    eventually("widgets are served", async || shop.list(&widgets).await).await?;
    Ok(shop)
}

async fn json_patch(shop: &Workspace, object: &Value, operations: Value) -> Result<Value> {
    let request = shop.request("PATCH", object);
    request.body("application/json-patch+json", operations.to_string()).value().await
}

#[tokio::test]
async fn bodies_and_objects_have_a_size() -> Result<()> {
    let server = TestServer::start().await?;
    let shop = with_widgets(&server).await?;
    let widget = |name, bytes| custom("Widget", name).with(json!({"a": "x".repeat(bytes)}));
    assert_refused(shop.create(widget("body", 3 << 20)).await, 413, "limit is 3145728");
    assert_refused(shop.create(widget("object", 3 << 19)).await, 413, "limit is 1572864");
    let large = shop.create(widget("large", 1_500_000)).await?;
    let more = json!({"b": "x".repeat(100_000)});
    assert_refused(shop.patch(&large, more).await, 413, "limit is 1572864");
    Ok(())
}

#[tokio::test]
async fn nesting_is_limited_however_it_comes_about() -> Result<()> {
    let server = TestServer::start().await?;
    let shop = with_widgets(&server).await?;
    let widget = |depth| custom("Widget", "deep").with(json!({"a": nested(depth)}));
    assert_refused(shop.create(widget(120)).await, 400, "max depth");
    for (media_type, level) in [("json", "["), ("yaml", "["), ("yaml", "- "), ("yaml", "? ")] {
        let request = shop.request("POST", CONFIG_MAPS);
        let request = request.body(&format!("application/{media_type}"), level.repeat(1_000_000));
        assert_eq!(request.send().await?.code, 400, "{level}");
    }

    let deep = shop.create(widget(119)).await?;
    let add = json!([{"op": "add", "path": "/a".repeat(100), "value": nested(100)}]);
    assert_refused(json_patch(&shop, &deep, add).await, 422, "levels deep");
    assert_refused(shop.patch(&deep, nested(123)).await, 422, "max depth");
    assert_eq!(shop.list(deep.collection()).await?, [deep]);
    Ok(())
}

#[tokio::test]
async fn a_small_body_cannot_multiply() -> Result<()> {
    let server = TestServer::start().await?;
    let shop = with_widgets(&server).await?;
    let level = |n: usize| format!("a{n}: &a{n} [{}]\n", format!("*a{}, ", n - 1).repeat(9));
    let aliases = (1..30).map(level).fold("a0: &a0 x\n".to_owned(), |all, line| all + &line);
    let request = shop.request("POST", CONFIG_MAPS).body("application/yaml", aliases);
    assert_refused(request.value().await, 400, "excessive aliasing");

    let widget = shop.create(custom("Widget", "w").with(json!({"a": ["x"]}))).await?;
    let copies = vec![json!({"op": "copy", "from": "/a", "path": "/a/-"}); 60];
    assert_refused(json_patch(&shop, &widget, copies.into()).await, 422, "copies exceed");
    let tests = vec![json!({"op": "test", "path": "/a/0", "value": "x"}); 10_001];
    assert_refused(json_patch(&shop, &widget, tests.into()).await, 413, "maximum operations");

    let owner = |n: usize| json!({"apiVersion": "v1", "kind": "Pod", "name": "a", "uid": n.to_string(), "controller": true});
    let owners = json!({"metadata": {"ownerReferences": Value::from_iter((0..1000).map(owner))}});
    let reply =
        shop.request("POST", CONFIG_MAPS).json(&config_map("a").with(owners)).send().await?;
    assert!(reply.code == 422 && reply.body.len() < 4 << 20, "{} bytes", reply.body.len());

    let text = json!({"type": "string", "pattern": r"\pL{1000}".repeat(100)});
    let schema = json!({"type": "object", "properties": {"a": text}});
    let costly = definition_with_schema("Gadget", "Cluster", schema);
    assert_refused(shop.create(costly).await, 422, "too large");
    Ok(())
}

#[tokio::test]
async fn selectors_urls_and_headers_have_a_length() -> Result<()> {
    let server = TestServer::start().await?;
    let shop = server.workspace("shop").await?;
    shop.create(config_map("a").with(json!({"metadata": {"labels": {"n": "4321"}}}))).await?;
    let list = async |query: String| shop.get(format!("{CONFIG_MAPS}?{query}")).await;
    let among = |count| {
        let numbers: Vec<_> = (0..count).map(|n: usize| n.to_string()).collect();
        format!("labelSelector=n+in+({})", numbers.join(","))
    };
    assert_eq!(names(list(among(5000)).await?.items("/items")), ["a"]);
    assert_refused(list(among(8000)).await, 400, "the limit is 32768");
    for (selector, term) in [("labelSelector", "a"), ("fieldSelector", "metadata.name=a")] {
        let query = |count| format!("{selector}={}", vec![term; count].join(","));
        list(query(256)).await?;
        assert_refused(list(query(257)).await, 400, "the limit is 256");
    }

    let padded = |bytes| shop.with_header("padding", &"x".repeat(bytes));
    padded(60_000).get(CONFIG_MAPS).await?;
    let crowded =
        (0..200).fold(shop.clone(), |client, n| client.with_header(&format!("x{n}"), "x"));
    assert_eq!(crowded.request("GET", CONFIG_MAPS).send().await?.code, 431);
    Ok(())
}

/// Comparing each pair would outlast the harness's patience many times over.
#[tokio::test]
async fn many_finalizers_do_not_take_quadratic_time() -> Result<()> {
    let server = TestServer::start().await?;
    let shop = with_widgets(&server).await?;
    let finalizers: Vec<_> = (0..50_000).map(|n| format!("f{n}")).collect();
    let held = custom("Widget", "held").with(json!({"metadata": {"finalizers": finalizers}}));
    let held = shop.create(held).await?;
    shop.delete(&held).await?;
    assert_eq!(shop.patch(&held, json!({"a": 1})).await?["a"], 1);
    Ok(())
}
