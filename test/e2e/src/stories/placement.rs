//! Slices: how a namespace's quota comes to hold capacity on SyncTargets.

use std::sync::Arc;

use futures_util::future::try_join_all;
use insula::{Builder, Clock, ManualClock, SignedDuration, Timestamp};

use super::quota::{exceeded, until_used};
use crate::*;

const INSULA: &str = "insula.dev/v1alpha1";
pub const PLACEMENT: &str = "apis/insula.dev/v1alpha1/namespaces/default/placements/default";

pub fn target(name: &str) -> Value {
    cluster_scoped(INSULA, "SyncTarget", name)
}

/// In slices of one CPU, unless `spec` says otherwise.
pub fn placement(spec: Value) -> Value {
    let spec = json!({"slice": {"cpu": 1}}).with(spec);
    namespaced(INSULA, "Placement", "default").with(json!({"spec": spec}))
}

/// Writes a status with a heartbeat, which the server dates back to its own time.
pub async fn report(owner: &Workspace, name: &str, status: Value) -> Result<Value> {
    let status = json!({"lastHeartbeatTime": "2999-01-01T00:00:00Z"}).with(status);
    owner.patch(target(name).path() + "/status", json!({"status": status})).await
}

/// The first letter of its name is its zone.
pub async fn offer(owner: &Workspace, name: &str, cpu: u64) -> Result<Value> {
    owner.create(target(name).with(json!({"metadata": {"labels": {"zone": name[..1]}}}))).await?;
    report(owner, name, json!({"capacity": {"cpu": cpu}})).await
}

pub async fn ask(tenant: &Workspace, cpu: u64, spec: Value) -> Result<Value> {
    tenant.create(quota("q", json!({"cpu": cpu}))).await?;
    tenant.create(placement(spec)).await
}

pub async fn set_quota(tenant: &Workspace, cpu: u64) -> Result<Value> {
    tenant.patch(quota("q", Value::Null), json!({"spec": {"hard": {"cpu": cpu}}})).await
}

pub async fn until_slices(tenant: &Workspace, reason: &str, slices: Value) -> Result<Value> {
    let is_there = |it: &Value| {
        it["status"]["slices"] == slices
            && it.condition("Ready")["reason"] == reason
            && it["status"]["observedGeneration"] == it["metadata"]["generation"]
    };
    tenant.until(PLACEMENT, is_there).await
}

/// A server on disk whose time passes only when told to.
pub async fn stopped_clock() -> Result<(TestServer, Arc<ManualClock>)> {
    let clock = Arc::new(ManualClock::starting_at(Timestamp::now()));
    let own = clock.clone();
    let settings =
        move |it: Builder| with_people(super::webhooks::reaching_loopback(it)).clock(own.clone());
    Ok((TestServer::on_disk_with(settings).await?, clock))
}

#[tokio::test]
async fn slices_follow_the_quota_and_never_move() -> Result<()> {
    let (server, _clock) = stopped_clock().await?;
    let (root, shop) = (server.root(), server.workspace("org").await?.child("shop").await?);
    for name in ["east", "west"] {
        root.create(target(name)).await?;
        report(&root, name, json!({"capacity": {"cpu": 0.3, "memory": "1Gi"}})).await?;
    }
    let created = shop.create(namespaced(INSULA, "Placement", "default")).await?;
    assert_eq!(created["spec"]["slice"], json!({"cpu": "100m", "memory": "100Mi"}));
    until_slices(&shop, "NoQuota", Value::Null).await?;

    let scoped = quota("scoped", json!({"cpu": "100m"}));
    shop.create(scoped.with(json!({"spec": {"scopes": ["Terminating"]}}))).await?;
    let own = shop.create(quota("q", json!({"requests.cpu": "200m", "memory": "150Mi"}))).await?;
    let loose = shop.create(quota("loose", json!({"cpu": "700m"}))).await?;
    until_slices(&shop, "Ready", json!({"east": 2})).await?;
    let allow =
        async |cpu| shop.patch(&own, json!({"spec": {"hard": {"requests.cpu": cpu}}})).await;
    allow("400m").await?;
    until_slices(&shop, "Ready", json!({"east": 3, "west": 1})).await?;
    allow("1").await?;
    let short = until_slices(&shop, "NoRoom", json!({"east": 3, "west": 1})).await?;
    assert_eq!(short["status"]["wanted"], 7);
    allow("300m").await?;
    until_slices(&shop, "Ready", json!({"east": 3})).await?;

    shop.delete(&loose).await?;
    shop.delete(&own).await?;
    until_slices(&shop, "NoQuota", Value::Null).await.map(drop)
}

#[tokio::test]
async fn racing_workspaces_get_all_their_slices_or_none() -> Result<()> {
    let (server, _clock) = stopped_clock().await?;
    let root = server.root();
    offer(&root, "east", 7).await?;
    offer(&root, "west", 4).await?;
    let tenants =
        try_join_all((0..12).map(async |it| server.workspace(&format!("w{it}")).await)).await?;
    try_join_all(tenants.iter().map(|it| ask(it, 3, json!({})))).await?;
    let winners = async |count: usize| {
        eventually("the room is given out", async || {
            let (mut winners, mut sums) = (Vec::new(), [0, 0]);
            for tenant in &tenants {
                let Some(it) = tenant.find(PLACEMENT).await? else { continue };
                let held = ["east", "west"].map(|name| it["status"]["slices"][name].as_u64());
                let [east, west] = held.map(Option::unwrap_or_default);
                let state = (it.condition("Ready").text("/reason"), east + west);
                ensure!(matches!(state, ("Ready", 3) | ("NoRoom", 0)), "{it}");
                winners.extend((east + west > 0).then_some(tenant));
                sums = [sums[0] + east, sums[1] + west];
            }
            ensure!(winners.len() == count && sums[0] <= 7 && sums[1] <= 5, "{sums:?}");
            Ok(winners)
        })
        .await
    };
    winners(3).await?[0].delete(PLACEMENT).await?;
    winners(3).await?;
    report(&root, "west", json!({"capacity": {"cpu": 5}})).await?;
    winners(4).await.map(drop)
}

#[tokio::test]
async fn what_is_provisioned_counts_once_and_until_it_is_gone() -> Result<()> {
    let (server, _clock) = stopped_clock().await?;
    let root = server.root();
    let (shop, blog) = (server.workspace("shop").await?, server.workspace("blog").await?);
    let provision =
        async |cpu: u64| report(&root, "east", json!({"provisioned": {"cpu": cpu}})).await;
    offer(&root, "east", 6).await?;
    // Two are a stranger's.
    provision(2).await?;
    ask(&shop, 3, json!({})).await?;
    until_slices(&shop, "Ready", json!({"east": 3})).await?;
    let _server = server.restart().await?;
    ask(&blog, 2, json!({})).await?;
    until_slices(&blog, "NoRoom", Value::Null).await?;

    provision(5).await?;
    set_quota(&blog, 1).await?;
    let placed = until_slices(&blog, "Ready", json!({"east": 1})).await?;
    shop.delete(PLACEMENT).await?;
    set_quota(&blog, 2).await?;
    until_slices(&blog, "NoRoom", json!({"east": 1})).await?;

    let late = json!({"provisioned": {"cpu": 0}, "observedRevision": placed.version()});
    let refusal = report(&root, "east", late).await.refusal()?;
    assert!(refusal.code == 409 && refusal.message.contains("observedRevision"), "{refusal}");
    provision(1).await?;
    until_slices(&blog, "Ready", json!({"east": 2})).await.map(drop)
}

#[tokio::test]
async fn a_silent_or_unschedulable_target_gets_nothing_new() -> Result<()> {
    let (server, clock) = stopped_clock().await?;
    let (root, shop) = (server.root(), server.workspace("shop").await?);
    let east = offer(&root, "east", 9).await?;
    let beat: Timestamp = east.text("/status/lastHeartbeatTime").parse()?;
    assert!(beat <= clock.now() && east.condition("Ready")["status"] == "True");
    clock.advance(SignedDuration::from_secs(58));
    ask(&shop, 1, json!({})).await?;
    until_slices(&shop, "Ready", json!({"east": 1})).await?;

    clock.advance(SignedDuration::from_secs(2));
    root.until(&east, |it| it.condition("Ready")["reason"] == "Silent").await?;
    set_quota(&shop, 2).await?;
    let waiting = until_slices(&shop, "NoRoom", json!({"east": 1})).await?;
    assert_eq!(waiting["status"]["targets"]["east"]["closed"], "Silent");
    report(&root, "east", json!({})).await?;
    until_slices(&shop, "Ready", json!({"east": 2})).await?;

    root.patch(&east, json!({"spec": {"unschedulable": true}})).await?;
    set_quota(&shop, 3).await?;
    until_slices(&shop, "NoRoom", json!({"east": 2})).await?;
    root.patch(&east, json!({"spec": {"unschedulable": false}})).await?;
    until_slices(&shop, "Ready", json!({"east": 3})).await.map(drop)
}

#[tokio::test]
async fn a_spread_stays_within_its_skew() -> Result<()> {
    let (server, _clock) = stopped_clock().await?;
    let (root, shop) = (server.root(), server.workspace("shop").await?);
    for (name, cpu) in [("a1", 9), ("a2", 8), ("b1", 1), ("c1", 9)] {
        offer(&root, name, cpu).await?;
    }
    let others =
        json!({"matchExpressions": [{"key": "zone", "operator": "NotIn", "values": ["c"]}]});
    ask(&shop, 3, json!({"spread": {"topologyKey": "zone"}, "targetSelector": others})).await?;
    until_slices(&shop, "Ready", json!({"a1": 2, "b1": 1})).await?;
    set_quota(&shop, 6).await?;
    until_slices(&shop, "TooSkewed", json!({"a1": 2, "b1": 1})).await?;
    offer(&root, "b2", 9).await?;
    until_slices(&shop, "Ready", json!({"a1": 3, "b1": 1, "b2": 2})).await?;
    set_quota(&shop, 2).await?;
    until_slices(&shop, "Ready", json!({"a1": 1, "b2": 1})).await.map(drop)
}

#[tokio::test]
async fn slices_are_charged_to_workspace_quotas_and_their_pods_are_not() -> Result<()> {
    let (server, _clock) = stopped_clock().await?;
    let (root, org) = (server.root(), server.workspace("org").await?);
    let (shop, blog) = (org.child("shop").await?, org.child("blog").await?);
    let limit = root.create(workspace_quota("org", json!({"requests.cpu": 5}))).await?;
    // A tenant's own target, whatever it claims to have, is no way around the limit.
    offer(&org, "east", 1000).await?;
    shop.create(pod_requesting("early", "2")).await?;
    let unplaced = org.create(pod_requesting("unplaced", "1")).await?;
    ask(&shop, 4, json!({})).await?;
    until_slices(&shop, "Ready", json!({"east": 4})).await?;
    shop.create(pod_requesting("late", "2")).await?;
    exceeded(org.create(pod_requesting("extra", "1m")).await)?;
    shop.delete(pod_requesting("early", "")).await?;

    let _server = server.restart().await?;
    let usage = blog.create(cluster_scoped(INSULA, "UsageReview", "u")).await?;
    let shown = usage.items("/status/quotas").iter().find(|it| it["name"] == "org");
    assert_eq!(shown.context("no quota")?["used"]["requests.cpu"], "5");
    ask(&blog, 1, json!({})).await?;
    until_slices(&blog, "ExceededQuota", Value::Null).await?;
    org.delete(&unplaced).await?;
    until_slices(&blog, "Ready", json!({"east": 1})).await?;
    set_quota(&blog, 2).await?;
    until_slices(&blog, "ExceededQuota", json!({"east": 1})).await?;
    root.patch(&limit, json!({"spec": {"hard": {"requests.cpu": 6}}})).await?;
    until_slices(&blog, "Ready", json!({"east": 2})).await?;

    // A pod within its slices adds nothing, even to a quota that is overdrawn.
    root.patch(&limit, json!({"spec": {"hard": {"requests.cpu": 1}}})).await?;
    blog.create(pod_requesting("within", "1")).await?;
    shop.delete(PLACEMENT).await?;
    until_used(&root, &limit, "requests.cpu", "4").await.map(drop)
}

#[tokio::test]
async fn racing_siblings_reserve_no_more_than_their_workspace_quota() -> Result<()> {
    let (server, _clock) = stopped_clock().await?;
    let (root, org) = (server.root(), server.workspace("org").await?);
    let limit = json!({"requests.example.com/gpu": 5});
    let limit = root.create(workspace_quota("org", limit)).await?;
    let names: Vec<_> = (0..8).map(|it| format!("w{it}")).collect();
    let tenants = try_join_all(names.iter().map(|it| org.child(it))).await?;
    root.create(target("east")).await?;
    for tenant in &tenants {
        tenant.create(quota("q", json!({"requests.example.com/gpu": 2}))).await?;
        tenant.create(placement(json!({"slice": {"cpu": null, "example.com/gpu": 1}}))).await?;
        until_slices(tenant, "NoTarget", Value::Null).await?;
    }
    report(&root, "east", json!({"capacity": {"example.com/gpu": 99}})).await?;
    let mut winners = Vec::new();
    for (name, tenant) in names.iter().zip(&tenants) {
        let it =
            tenant.until(PLACEMENT, |it| it.condition("Ready")["reason"] != "NoTarget").await?;
        winners.extend((it["status"]["slices"]["east"] == 2).then_some(name));
    }
    assert_eq!(winners.len(), 2);

    org.delete(workspace(winners[0])).await?;
    org.until_gone(workspace(winners[0])).await?;
    eventually("another takes its place", async || {
        let all = server.wildcard().list("apis/insula.dev/v1alpha1/placements").await?;
        let ready = all.iter().filter(|it| it.condition("Ready")["status"] == "True").count();
        ensure!(ready == 2, "{all:?}");
        Ok(())
    })
    .await?;
    until_used(&root, &limit, "requests.example.com/gpu", "4").await.map(drop)
}

#[tokio::test]
async fn the_nearest_target_of_a_name_counts_and_a_lost_one_is_replaced() -> Result<()> {
    let (server, _clock) = stopped_clock().await?;
    let (root, shop) = (server.root(), server.workspace("shop").await?);
    offer(&server.workspace("sibling").await?, "east", 9).await?;
    ask(&shop, 2, json!({})).await?;
    until_slices(&shop, "NoTarget", Value::Null).await?;
    let near = offer(&shop, "east", 1).await?;
    offer(&root, "east", 3).await?;
    until_slices(&shop, "NoRoom", Value::Null).await?;
    shop.delete(&near).await?;
    until_slices(&shop, "Ready", json!({"east": 2})).await?;

    offer(&shop, "east", 9).await?;
    set_quota(&shop, 3).await?;
    let kept = until_slices(&shop, "Ready", json!({"east": 3})).await?;
    assert_eq!(kept["status"]["targets"]["east"]["workspace"], "root");
    root.delete(&near).await?;
    let is_replaced = |it: &Value| it["status"]["targets"]["east"]["workspace"] != "root";
    assert_eq!(shop.until(PLACEMENT, is_replaced).await?["status"]["slices"], json!({"east": 3}));
    Ok(())
}

#[tokio::test]
async fn extreme_sizes_are_handled_and_bad_ones_refused() -> Result<()> {
    let (server, _clock) = stopped_clock().await?;
    let root = server.root();
    root.create(target("east")).await?;
    report(&root, "east", json!({"capacity": {"cpu": "1e40"}})).await?;
    ask(&root, 900, json!({"slice": {"cpu": "1n"}})).await?;
    until_slices(&root, "Ready", json!({"east": 900_000_000_000_u64})).await?;
    set_quota(&root, 1 << 62).await?;
    until_slices(&root, "TooManySlices", json!({"east": 900_000_000_000_u64})).await?;
    root.patch(PLACEMENT, json!({"spec": {"slice": {"cpu": "1Ei"}}})).await?;
    until_slices(&root, "Ready", json!({"east": 4})).await?;

    for spec in [
        json!({"slice": {"cpu": 0}}),
        json!({"slice": {"cpu": "-1"}}),
        json!({"slice": {"pods": 1}}),
        json!({"slice": {"example.com/gpu": "500m"}}),
        json!({"spread": {"topologyKey": "zone", "maxSkew": 0}}),
        json!({"spread": {"topologyKey": ""}}),
        json!({"targetSelector": {"matchExpressions": [{"key": "a", "operator": "Near"}]}}),
    ] {
        assert_eq!(
            root.patch(PLACEMENT, json!({"spec": spec})).await.refusal()?.code,
            422,
            "{spec}"
        );
    }
    let second = placement(json!({})).with(json!({"metadata": {"name": "second"}}));
    assert_eq!(root.create(second).await.refusal()?.code, 422);
    for status in [json!({"capacity": {"cpu": "lots"}}), json!({"provisioned": {"cpu": -1}})] {
        assert_eq!(report(&root, "east", status).await.refusal()?.code, 422);
    }
    let forged =
        root.patch(format!("{PLACEMENT}/status"), json!({"status": {"slices": {"east": 9}}}));
    assert_eq!(forged.await.refusal()?.code, 403);
    Ok(())
}

#[tokio::test]
async fn a_placement_takes_the_right_to_read_secrets() -> Result<()> {
    let (server, _clock) = stopped_clock().await?;
    let shop = server.workspace("shop").await?;
    let ann = shop.admit("ann", json!([rule("*", "insula.dev", "placements synctargets")])).await?;
    let bob = shop.admit("bob", json!([])).await?;
    shop.create(binding("edit", "bob")).await?;
    assert!(ann.create(placement(json!({}))).await.refusal()?.message.contains("Secrets"));
    bob.create(placement(json!({}))).await?;
    let change = json!({"spec": {"targetSelector": {"matchLabels": {"zone": "mine"}}}});
    assert_eq!(ann.patch(PLACEMENT, change).await.refusal()?.code, 403);
    ann.create(target("mine")).await?;
    assert_eq!(report(&ann, "mine", json!({})).await.refusal()?.code, 403);
    Ok(())
}
