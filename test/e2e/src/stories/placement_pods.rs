//! Pods: how each comes to its target, and stays there.

use super::placement::*;
use super::transfer::{export, import};
use super::webhooks::{hook, hooks};
use crate::*;

const TARGET: &str = "insula.dev/target";
const PODS: &str = "api/v1/namespaces/default/pods";

fn target_of(pod: &Value) -> &str {
    pod["metadata"]["annotations"][TARGET].as_str().unwrap_or_default()
}

fn aimed_at(target: impl Into<Value>) -> Value {
    let annotations = json!({TARGET: target.into(), "insula.dev/target-workspace": "root"});
    json!({"metadata": {"annotations": annotations}})
}

async fn until_on(shop: &Workspace, pod: &Value, target: &str) -> Result<Value> {
    shop.until(pod, |it| target_of(it) == target).await
}

async fn until_refused(shop: &Workspace, pod: &Value) -> Result<Value> {
    shop.until(pod, |it| it.condition("PodScheduled")["reason"] == "Unschedulable").await
}

async fn finish(shop: &Workspace, pod: &Value) -> Result<Value> {
    shop.patch(pod.path() + "/status", json!({"status": {"phase": "Succeeded"}})).await
}

/// A workspace with three slices on `east` and one on `west`.
async fn three_and_one(server: &TestServer) -> Result<Workspace> {
    let shop = server.workspace("shop").await?;
    offer(&server.root(), "east", 3).await?;
    offer(&server.root(), "west", 2).await?;
    ask(&shop, 4, json!({})).await?;
    until_slices(&shop, "Ready", json!({"east": 3, "west": 1})).await?;
    Ok(shop)
}

#[tokio::test]
async fn racing_pods_fill_the_slices_exactly() -> Result<()> {
    let (server, _clock) = stopped_clock().await?;
    let shop = three_and_one(&server).await?;
    let pods = shop.create_all((0..40).map(|it| pod_requesting(&format!("p{it}"), "100m"))).await?;
    let count = |name| pods.iter().filter(|it| target_of(it) == name).count();
    assert_eq!([count("east"), count("west")], [30, 10]);
    let before = shop.list(PODS).await?;
    let _server = server.restart().await?;
    assert_eq!(shop.list(PODS).await?, before);
    Ok(())
}

#[tokio::test]
async fn a_pod_that_does_not_fit_speaks_once_for_its_siblings() -> Result<()> {
    let (server, _clock) = stopped_clock().await?;
    let shop = server.workspace("shop").await?;
    let owner = shop.create(config_map("owner")).await?;
    let mut pods = Vec::new();
    for name in ["a", "b", "c", "d"] {
        pods.push(shop.create(pod_requesting(name, "2").owned_by(&owner, true)).await?);
    }
    for (name, cpu) in [("east", 3), ("north", 1), ("west", 1)] {
        offer(&server.root(), name, cpu).await?;
    }
    shop.create(quota("q", json!({"cpu": 5}))).await?;
    shop.create(placement(json!({}))).await?;
    let first = until_on(&shop, &pods[0], "east").await?;
    assert!(first.condition("PodScheduled").is_null());
    let second = until_refused(&shop, &pods[1]).await?;

    // Each of these has the line looked at again, and the last one shows that it has been.
    shop.patch(PLACEMENT, json!({"spec": {"targetSelector": {}}})).await?;
    set_quota(&shop, 20).await?;
    shop.delete(shop.create(pod_requesting("brief", "1")).await?).await?;
    let gpu = json!({"requests": {"cpu": "1"}, "limits": {"example.com/gpu": 1}});
    let container =
        json!({"spec": {"containers": [{"name": "c", "image": "c", "resources": gpu}]}});
    let odd = shop.create(pod_requesting("odd", "").with(container)).await?;
    let odd = until_refused(&shop, &odd).await?;
    assert!(odd.condition("PodScheduled").text("/message").contains("example.com/gpu"));
    for pod in [&second, &pods[2], &pods[3]] {
        assert_eq!(shop.get(pod).await?.version(), pod.version());
    }

    finish(&shop, &first).await?;
    until_on(&shop, &second, "east").await?;
    until_refused(&shop, &pods[2]).await.map(drop)
}

#[tokio::test]
async fn pods_wait_for_their_gates_and_for_a_closed_target() -> Result<()> {
    let (server, clock) = stopped_clock().await?;
    let shop = three_and_one(&server).await?;
    let gates = json!({"spec": {"schedulingGates": [{"name": "example.com/wait"}]}});
    let gated = shop.create(pod_requesting("gated", "1").with(gates)).await?;
    assert_eq!(target_of(&gated), "");
    shop.patch(&gated, json!({"spec": {"schedulingGates": null}})).await?;
    until_on(&shop, &gated, "west").await?;

    clock.advance(insula::SignedDuration::from_secs(60));
    let late = shop.create(pod_requesting("late", "3")).await?;
    until_refused(&shop, &late).await?;
    report(&server.root(), "east", json!({})).await?;
    until_on(&shop, &late, "east").await.map(drop)
}

#[tokio::test]
async fn lowering_evicts_nothing_and_a_withdrawal_moves_nothing() -> Result<()> {
    let (server, _clock) = stopped_clock().await?;
    let shop = three_and_one(&server).await?;
    let small = shop.create(pod_requesting("small", "500m")).await?;
    let large = shop.create(pod_requesting("large", "1500m")).await?;
    assert_eq!([target_of(&small), target_of(&large)], ["west", "east"]);
    set_quota(&shop, 1).await?;
    until_slices(&shop, "Ready", json!({"east": 2, "west": 1})).await?;
    shop.patch(PLACEMENT, json!({"spec": {"slice": {"cpu": "500m"}}})).await?;
    until_slices(&shop, "Ready", json!({"east": 3, "west": 1})).await?;
    finish(&shop, &large).await?;
    until_slices(&shop, "Ready", json!({"east": 1, "west": 1})).await?;

    shop.delete(PLACEMENT).await?;
    shop.create(placement(json!({"targetSelector": {"matchLabels": {"zone": "e"}}}))).await?;
    until_slices(&shop, "Ready", json!({"east": 1})).await?;
    assert_eq!(shop.get(&small).await?.version(), small.version());
    shop.delete(PLACEMENT).await?;
    shop.create(placement(json!({}))).await?;
    until_slices(&shop, "Ready", json!({"west": 1})).await.map(drop)
}

#[tokio::test]
async fn a_resize_cannot_outgrow_the_room() -> Result<()> {
    let (server, _clock) = stopped_clock().await?;
    let shop = three_and_one(&server).await?;
    let pod = shop.create(pod_requesting("a", "500m")).await?;
    let resize = async |cpu: &str| {
        let path = "/spec/containers/0/resources/requests/cpu";
        let patch = json!([{"op": "replace", "path": path, "value": cpu}]).to_string();
        let request = shop.request("PATCH", pod.path() + "/resize");
        request.body("application/json-patch+json", patch).value().await
    };
    assert_eq!(target_of(&resize("1").await?), "west");
    let refusal = resize("1001m").await.refusal()?;
    assert!(refusal.code == 403 && refusal.message.contains("on west have no room"), "{refusal}");
    Ok(())
}

#[tokio::test]
async fn no_writer_can_set_change_or_remove_a_target() -> Result<()> {
    let (server, _clock) = stopped_clock().await?;
    let shop = three_and_one(&server).await?;
    let forgery = aimed_at("west")["metadata"]["annotations"].take();
    let operations = json!([{"op": "add", "path": "/metadata/annotations", "value": forgery}]);
    let webhook =
        Webhook::start(move |_| std::future::ready(Webhook::patch(operations.clone()))).await?;
    let blog = server.workspace("blog").await?;
    for (tenant, expected) in [(&shop, "east"), (&blog, "")] {
        let written = pod_requesting("a", "2").with(aimed_at("west"));
        let pod = tenant.create(written.clone()).await?;
        let apply = tenant.request("PATCH", pod.path() + "?fieldManager=m&force=true");
        let binding = namespaced("v1", "Binding", "a").with(json!({"target": {"name": "n"}}));
        let mut seen = vec![
            tenant.update(pod.clone().with(aimed_at("west"))).await?,
            tenant.patch(&pod, aimed_at("west")).await?,
            tenant.patch(&pod, json!({"metadata": {"annotations": null}})).await?,
            tenant.patch(pod.path() + "/status", aimed_at("west")).await?,
            apply.body("application/apply-patch+yaml", written.to_string()).value().await?,
        ];
        tenant.post(pod.path() + "/binding", binding.with(aimed_at("west"))).await?;
        seen.push(tenant.get(&pod).await?);
        tenant.create(hooks("Mutating", [hook("a", webhook.client(), "pods")])).await?;
        seen.push(tenant.patch(&pod, json!({"metadata": {"labels": {"a": "b"}}})).await?);
        for pod in seen.iter().chain([&pod]) {
            assert_eq!(target_of(pod), expected, "{pod}");
        }
        tenant.delete(hooks("Mutating", [])).await?;
    }
    assert_eq!(webhook.calls(), 2);

    // The copy finds one CPU free, which is not enough for its slices.
    let copy = import(&server.root(), "copy", &export(&shop).await?).await?;
    until_slices(&copy, "NoRoom", Value::Null).await?;
    assert_eq!(target_of(&copy.get(pod_requesting("a", "")).await?), "");
    Ok(())
}
