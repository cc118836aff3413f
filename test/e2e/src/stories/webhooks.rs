//! A workspace's webhooks are its own, and so is their trouble.

use std::future::pending;
use std::sync::Arc;

use futures_util::future::try_join_all;
use http::Response;
use insula::{Builder, Service};
use tokio::sync::Barrier;

use crate::*;

pub const ADMISSION: &str = "admissionregistration.k8s.io/v1";

pub fn reaching_loopback(builder: Builder) -> Builder {
    builder.webhook_allow(["127.0.0.1".parse().expect("it is a range")])
}

pub fn writes_to(resource: &str) -> Value {
    json!({"operations": ["*"], "apiGroups": ["*"], "apiVersions": ["*"], "resources": [resource]})
}

pub fn hook(name: &str, client: Value, resource: &str) -> Value {
    json!({
        "name": format!("{name}.example.com"), "clientConfig": client, "rules": [writes_to(resource)],
        "sideEffects": "None", "admissionReviewVersions": ["v1"],
    })
}

/// `phase` is `Mutating` or `Validating`.
pub fn hooks<const N: usize>(phase: &str, webhooks: [Value; N]) -> Value {
    let configuration = cluster_scoped(ADMISSION, &format!("{phase}WebhookConfiguration"), "hooks");
    configuration.with(json!({"webhooks": webhooks.to_vec()}))
}

async fn allowing() -> Result<Webhook> {
    Webhook::start(async |_| json!({"allowed": true})).await
}

/// Why a Secret is refused while this webhook is the workspace's only one.
async fn failure_with(workspace: &Workspace, client: Value) -> Result<String> {
    let configuration = workspace.create(hooks("Mutating", [hook("a", client, "secrets")])).await?;
    let refusal =
        workspace.create(secret("a").with(json!({"data": {"k": "c2VzYW1l"}}))).await.refusal()?;
    workspace.delete(&configuration).await?;
    ensure!(refusal.code == 500 && !format!("{refusal:?}").contains("c2VzYW1l"), "{refusal:?}");
    Ok(refusal.message)
}

#[tokio::test]
async fn a_webhook_binds_its_own_workspace_from_the_next_request() -> Result<()> {
    let server = TestServer::with(reaching_loopback).await?;
    let (shop, blog) = (server.workspace("shop").await?, server.workspace("blog").await?);
    let stall = shop.child("stall").await?;
    let webhook = Webhook::start(async |request| {
        json!({"status": {"code": 403, "message": request["object"]["metadata"]["annotations"]["kcp.io/cluster"]}})
    })
    .await?;
    let id = shop.get(LOGICAL_CLUSTER).await?["metadata"]["annotations"]["kcp.io/cluster"].take();

    for round in 0..20 {
        let configuration =
            shop.create(hooks("Validating", [hook("a", webhook.client(), "*")])).await?;
        let new = config_map(&format!("c{round}"));
        let refusal = shop.create(new.clone()).await.refusal()?;
        assert!(refusal.code == 403 && refusal.message.ends_with(id.text("")), "{refusal:?}");
        blog.create(new.clone()).await?;
        stall.create(new.clone()).await?;
        shop.delete(&configuration).await?;
        shop.create(new).await?;
    }
    Ok(())
}

#[tokio::test]
async fn by_default_loopback_is_out_of_reach_by_any_name() -> Result<()> {
    let (server, webhook) = (TestServer::start().await?, allowing().await?);
    for host in ["127.0.0.1", "localhost", "[::ffff:127.0.0.1]"] {
        let url = format!("https://{host}:{}/", webhook.address.port());
        let why = failure_with(&server.root(), webhook.client().with(json!({"url": url}))).await?;
        assert!(why.contains("the address is not public"), "{why}");
    }
    assert_eq!(webhook.connections(), 0);
    Ok(())
}

#[tokio::test]
async fn a_call_that_goes_wrong_says_why_and_shows_no_secret() -> Result<()> {
    let server = TestServer::with(reaching_loopback).await?;
    let (root, target) = (server.root(), allowing().await?);
    let location = target.client()["url"].take();
    let replying = |code: u16, body: fn(Value) -> String| {
        let location = location.clone();
        Webhook::raw(move |review| {
            let head = Response::builder().status(code).header("location", location.text(""));
            std::future::ready(head.body(body(review)).expect("it is well formed"))
        })
    };
    let moving = json!([{"op": "move", "from": "/data/k", "path": "/immutable"}]);
    for (webhook, expected) in [
        (replying(307, |_| String::new()).await?, "redirects are not followed"),
        (replying(500, |review| review.to_string()).await?, "it answered 500"),
        (replying(200, |review| format!("{review}!")).await?, "not a JSON object"),
        (replying(200, |review| review.to_string()).await?, "response was absent"),
        (replying(200, |_| " ".repeat(17 << 20)).await?, "the reply is longer than"),
        (
            Webhook::start(move |_| std::future::ready(Webhook::patch(moving.clone()))).await?,
            "does not fit",
        ),
    ] {
        let why = failure_with(&root, webhook.client()).await?;
        assert!(why.contains(expected), "{why}");
    }
    assert_eq!(target.connections(), 0);

    let strangers = allowing().await?.client()["caBundle"].take();
    for bundle in [strangers, json!("bm8gUEVN"), Value::Null] {
        let why = failure_with(&root, target.client().with(json!({"caBundle": bundle}))).await?;
        assert!(why.contains("certificate"), "{why}");
    }
    let misnamed = json!({"url": format!("https://localhost:{}/", target.address.port())});
    let why = failure_with(&root, target.client().with(misnamed)).await?;
    assert!(why.contains("not valid for name"), "{why}");
    assert_eq!(target.calls(), 0);
    Ok(())
}

// The runtime has one thread, so a wait that blocked it would stop everything.
#[tokio::test]
async fn a_silent_webhook_holds_up_no_neighbour_and_no_controller() -> Result<()> {
    let server = TestServer::with(reaching_loopback).await?;
    let (shop, blog) = (server.workspace("shop").await?, server.workspace("blog").await?);
    let (silent, healthy) = (Webhook::start(|_| pending()).await?, allowing().await?);
    let owner = shop.create(secret("owner")).await?;
    let dependent = shop.create(config_map("dependent").owned_by(&owner, true)).await?;
    let patient = hook("a", silent.client(), "configmaps").with(json!({"timeoutSeconds": 30}));
    shop.create(hooks("Mutating", [patient])).await?;
    blog.create(hooks("Mutating", [hook("a", healthy.client(), "configmaps")])).await?;

    let stuck = try_join_all((0..20).map(|index| shop.create(config_map(&format!("c{index}")))));
    let meanwhile = async {
        eventually("every write waits", async || {
            ensure!(silent.calls() == 20);
            Ok(())
        })
        .await?;
        blog.create(config_map("c0")).await?;
        shop.delete(&owner).await?;
        shop.until_gone(&dependent).await?;
        server.root().delete(workspace("shop")).await?;
        server.root().until_gone(workspace("shop")).await
    };
    tokio::select! {
        ended = stuck => panic!("the writes ended early: {ended:?}"),
        outcome = meanwhile => outcome,
    }
}

#[tokio::test]
async fn a_timeout_ends_as_the_failure_policy_says() -> Result<()> {
    let server = TestServer::with(reaching_loopback).await?;
    let (root, silent) = (server.root(), Webhook::start(|_| pending()).await?);
    let hasty = |name, resource, policy| {
        let settings = json!({"timeoutSeconds": 1, "failurePolicy": policy});
        hook(name, silent.client(), resource).with(settings)
    };
    let both = [hasty("a", "secrets", "Fail"), hasty("b", "configmaps", "Ignore")];
    root.create(hooks("Validating", both)).await?;

    let (strict, lenient) = tokio::join!(root.create(secret("a")), root.create(config_map("a")));
    assert!(strict.refusal()?.message.ends_with("context deadline exceeded"));
    lenient.map(drop)
}

#[tokio::test]
async fn validating_webhooks_are_asked_at_once_on_connections_that_last() -> Result<()> {
    let server = TestServer::with(reaching_loopback).await?;
    let all_three = Arc::new(Barrier::new(3));
    let webhook = Webhook::start(move |_| {
        let all_three = all_three.clone();
        async move {
            all_three.wait().await;
            json!({"allowed": true})
        }
    })
    .await?;
    let three = ["a", "b", "c"].map(|name| hook(name, webhook.client(), "secrets"));
    server.root().create(hooks("Validating", three)).await?;

    for index in 0..10 {
        server.root().create(secret(&format!("s{index}"))).await?;
    }
    assert_eq!((webhook.calls(), webhook.connections()), (30, 3));
    Ok(())
}

#[tokio::test]
async fn patches_that_race_through_a_webhook_all_land() -> Result<()> {
    let server = TestServer::with(reaching_loopback).await?;
    let (root, counter) = (server.root(), config_map("counter").with(json!({"data": {"n": ""}})));
    let webhook = Webhook::start(async |request| {
        let longer = format!("{}+", request.text("/oldObject/data/n"));
        Webhook::patch(json!([{"op": "replace", "path": "/data/n", "value": longer}]))
    })
    .await?;
    root.create(counter.clone()).await?;
    root.create(hooks("Mutating", [hook("a", webhook.client(), "configmaps")])).await?;

    let patches =
        (0..20).map(|index| root.patch(&counter, json!({"data": {index.to_string(): ""}})));
    try_join_all(patches).await?;
    assert_eq!(root.get(&counter).await?["data"]["n"], "+".repeat(20));
    Ok(())
}

#[tokio::test]
async fn a_service_is_called_only_where_the_operator_says_it_is() -> Result<()> {
    let webhook = allowing().await?;
    let address = webhook.address.to_string();
    let server = TestServer::with(move |builder| {
        let address = address.clone();
        builder.webhook_services(move |service: &Service| {
            (service.workspace == "root:shop").then(|| address.clone())
        })
    })
    .await?;
    let (shop, blog) = (server.workspace("shop").await?, server.workspace("blog").await?);
    let service = json!({"namespace": "default", "name": Webhook::SERVICE});
    let client = webhook.client().with(json!({"url": null, "service": service}));
    let configuration = hooks("Validating", [hook("a", client, "secrets")]);

    for (workspace, is_known) in [(&shop, true), (&blog, false)] {
        let request = workspace.request("POST", configuration.collection()).json(&configuration);
        let reply = request.send().await?.success()?;
        assert_eq!(reply.header("warning").contains("no Services run here"), !is_known);
    }
    shop.create(secret("a")).await?;
    assert!(blog.create(secret("a")).await.refusal()?.message.contains("no Services run here"));
    assert_eq!(webhook.calls(), 1);
    Ok(())
}

#[tokio::test]
async fn a_patch_can_do_nothing_that_a_tenant_could_not() -> Result<()> {
    let server = TestServer::with(|it| with_people(reaching_loopback(it))).await?;
    let shop = server.workspace("shop").await?;
    let webhook = Webhook::start(async |request| {
        let (path, value) = match (request.text("/kind/kind"), request.text("/operation")) {
            ("Workspace", "UPDATE") => {
                ("/metadata/annotations/authorization.kcp.io~1required-groups", json!("mine"))
            }
            ("Workspace", _) => ("/spec/cluster", json!("root")),
            ("ClusterRole", _) => {
                ("/rules", json!([{"verbs": ["*"], "apiGroups": ["*"], "resources": ["*"]}]))
            }
            (_, "UPDATE") => ("/metadata/name", json!("other")),
            _ => ("/metadata/annotations", json!({"kcp.io/cluster": "root"})),
        };
        Webhook::patch(json!([{"op": "add", "path": path, "value": value}]))
    })
    .await?;
    let writer = shop.admit("ann", json!([rule("create", "*", "clusterroles")])).await?;
    let role = |name| cluster_role(name, json!([]));
    writer.create(role("harmless")).await?;
    shop.child("stall").await?;
    shop.create(hooks("Mutating", [hook("a", webhook.client(), "*")])).await?;

    assert_eq!(writer.create(role("empowered")).await.refusal()?.code, 403);
    assert_eq!(shop.create(workspace("alias")).await.refusal()?.code, 403);
    assert_eq!(shop.patch(workspace("stall"), json!({})).await.refusal()?.code, 403);
    let made = shop.create(secret("a")).await?;
    assert_ne!(made["metadata"]["annotations"]["kcp.io/cluster"], "root");
    assert_eq!(shop.update(made).await.refusal()?.code, 400);

    let calls = webhook.calls();
    shop.patch(LOGICAL_CLUSTER, json!({"metadata": {"labels": {"a": "b"}}})).await?;
    assert_eq!(webhook.calls(), calls);
    Ok(())
}
