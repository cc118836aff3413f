//! WorkspaceQuota.

use super::quota::{exceeded, race, until_used};
use crate::*;

const HOLDS: [&str; 2] = ["example.com/a", "example.com/b"];

#[tokio::test]
async fn racing_siblings_share_exactly_what_is_free() -> Result<()> {
    let server = TestServer::on_disk().await?;
    let root = server.root();
    let limit = root.create(workspace_quota("org", json!({"count/secrets": 50}))).await?;
    let waiting = until_used(&root, &limit, "count/secrets", "0").await?;
    assert_eq!(waiting.condition("Ready")["reason"], "AwaitingWorkspace");
    let org = root.child("org").await?;
    let (red, blue) = (org.child("red").await?, org.child("blue").await?);
    assert_eq!(race(&[&org, &red, &blue.child("deep").await?]).await?, 50);
    until_used(&root, &limit, "count/secrets", "50").await?;

    let server = server.restart().await?;
    assert_eq!(
        exceeded(red.create(secret("late")).await)?,
        "secrets \"late\" is forbidden: exceeded quota: org, requested: count/secrets=1, used: \
         count/secrets=50, limited: count/secrets=50 (the WorkspaceQuota over root:org)"
    );
    server.workspace("other").await?.create(secret("late")).await.map(drop)
}

#[tokio::test]
async fn the_quota_that_binds_is_named() -> Result<()> {
    let server = TestServer::start().await?;
    let org = server.workspace("org").await?;
    let team = org.child("team").await?;
    server.root().create(workspace_quota("org", json!({"requests.cpu": 2}))).await?;
    org.create(workspace_quota("team", json!({"requests.cpu": 1.5}))).await?;
    org.create(pod_requesting("a", "1")).await?;
    assert!(exceeded(team.create(pod_requesting("a", "1600m")).await)?.contains("quota: team,"));
    assert!(exceeded(team.create(pod_requesting("a", "1100m")).await)?.contains("quota: org,"));
    let silent = json!({"spec": {"containers": [{"name": "c", "image": "c"}]}});
    let refusal = team.create(pod_requesting("a", "0").with(silent)).await.refusal()?;
    assert!(refusal.message.contains("must specify requests.cpu for: c"), "{refusal}");

    let status = pod_requesting("a", "").path() + "/status";
    org.patch(&status, json!({"status": {"phase": "Succeeded"}})).await?;
    team.create(pod_requesting("a", "1100m")).await?;
    exceeded(org.patch(&status, json!({"status": {"phase": "Running"}})).await).map(drop)
}

#[tokio::test]
async fn starting_content_is_admitted_whole_or_not_at_all() -> Result<()> {
    let server = TestServer::start().await?;
    let (root, org) = (server.root(), server.workspace("org").await?);
    let limit = root.create(workspace_quota("org", json!({"configmaps": 3}))).await?;
    root.create(workspace_quota("tiny", json!({"objects": 1}))).await?;
    let before = server.settled().await?;
    assert!(exceeded(org.create(workspace("team")).await)?.contains("requested: configmaps=2,"));
    exceeded(root.create(workspace("tiny")).await)?;
    assert_eq!(server.settled().await?, before);

    org.create(namespace("one")).await?;
    exceeded(org.create(namespace("two")).await)?;
    assert!(!org.exists(namespace("two")).await?);
    until_used(&root, &limit, "configmaps", "3").await.map(drop)
}

#[tokio::test]
async fn a_full_tenant_can_free_room_but_not_take_any() -> Result<()> {
    let server = TestServer::start().await?;
    let shop = server.workspace("shop").await?;
    let kind = shop.create(definition("Widget", "Namespaced")).await?;
    let holds = json!({"metadata": {"finalizers": HOLDS}});
    let widget = shop.create(custom("Widget", "w").with(holds.clone())).await?;
    let held = shop.create(config_map("held").with(holds)).await?;
    let pod = shop.create(pod_requesting("p", "1")).await?;
    let own_quota = shop.create(quota("q", json!({"pods": "1"}))).await?;
    shop.create(secret("left").owned_by(&pod, true)).await?;
    shop.child("team").await?;
    let padding = "x".repeat(1000);
    let schema =
        json!({"type": "object", "properties": {"a": {"type": "string", "default": padding}}});
    shop.patch(
        &kind,
        json!({"spec": definition_with_schema("Widget", "Namespaced", schema)["spec"]}),
    )
    .await?;
    let limit = server.root().create(workspace_quota("shop", json!({"storage.bytes": 1}))).await?;
    let full = server.settled().await?.store.bytes;

    let about = json!({"involvedObject": {"namespace": "default"}});
    exceeded(shop.create(namespaced("v1", "Event", "e").with(about)).await)?;
    exceeded(shop.patch(&held, json!({"data": {"more": "x"}})).await)?;
    exceeded(shop.patch(pod.path() + "/status", json!({"status": {"message": padding}})).await)?;
    for object in [&held, &widget] {
        shop.delete_with(object, "Background").await?;
        let disguised = json!({"finalizers": [HOLDS[0]], "annotations": {"a": padding}});
        exceeded(shop.patch(object, json!({"metadata": disguised})).await)?;
        assert_eq!(shop.remove_finalizer(object, HOLDS[1]).await?["a"].is_null(), *object == held);
    }
    assert!(server.settled().await?.store.bytes < full + 500, "the default was stored");

    for object in [&held, &widget] {
        shop.remove_finalizer(object, HOLDS[0]).await?;
    }
    shop.delete_with(&pod, "Orphan").await?;
    for object in [kind, workspace("team")] {
        shop.delete(&object).await?;
        shop.until_gone(&object).await?;
    }
    shop.until_gone(&pod).await?;
    until_used(&shop, &own_quota, "pods", "0").await?;
    server.root().delete(workspace("shop")).await?;
    until_used(&server.root(), &limit, "storage.bytes", "0").await.map(drop)
}

#[tokio::test]
async fn a_full_tenant_can_finalize_a_namespace() -> Result<()> {
    let server = TestServer::start().await?;
    let shop = server.workspace("shop").await?;
    let held = shop.create(namespace("n").with(json!({"spec": {"finalizers": HOLDS}}))).await?;
    server.root().create(workspace_quota("shop", json!({"storage.bytes": 1}))).await?;
    shop.delete(&held).await?;
    let emptied = shop.until(&held, |it| it["spec"]["finalizers"] == json!(HOLDS)).await?;

    let finalize = async |changes: Value| {
        let changed =
            emptied.clone().with(changes).with(json!({"metadata": {"resourceVersion": null}}));
        shop.request("PUT", held.path() + "/finalize?fieldManager=new").json(&changed).value().await
    };
    let one_less = json!({"spec": {"finalizers": [HOLDS[0]]}});
    exceeded(finalize(one_less.clone().with(json!({"metadata": {"labels": {"a": "b"}}}))).await)?;
    finalize(one_less).await?;
    finalize(json!({"spec": null})).await?;
    shop.until_gone(&held).await
}

#[tokio::test]
async fn a_tenant_sees_the_limits_that_bind_it_and_no_others() -> Result<()> {
    let tenant = || insula::User::authenticated("ann", ["tenants"]);
    let server = TestServer::with(move |builder| builder.token("ann", tenant())).await?;
    let org = server.workspace("org").await?;
    let (team, rival) = (org.child("team").await?, org.child("rival").await?);
    server.root().create(workspace_quota("org", json!({"secrets": 9}))).await?;
    for (place, name) in [(&team, "team"), (&rival, "rival")] {
        org.create(workspace_quota(name, json!({"secrets": 5}))).await?;
        place.create(secret("s")).await?;
    }
    team.create(quota("hidden", json!({"secrets": "2"})).in_namespace("kube-system")).await?;
    team.create(quota("own", json!({"secrets": "2"}))).await?;
    let rbac = "rbac.authorization.k8s.io";
    for (binding, role) in [
        (
            cluster_scoped(&format!("{rbac}/v1"), "ClusterRoleBinding", "ann"),
            "system:kcp:workspace:access",
        ),
        (namespaced(&format!("{rbac}/v1"), "RoleBinding", "ann"), "view"),
    ] {
        let role = json!({"apiGroup": rbac, "kind": "ClusterRole", "name": role});
        let grant = json!({"roleRef": role, "subjects": [{"kind": "User", "name": "ann"}]});
        team.create(binding.with(grant)).await?;
    }

    let question = cluster_scoped("insula.dev/v1alpha1", "UsageReview", "");
    let answer = team.with_token("ann").create(question.clone()).await?;
    let fields = ["/name", "/workspace", "/used/secrets", "/hard/secrets"];
    let seen = answer.items("/status/quotas").iter().map(|it| fields.map(|field| it.text(field)));
    let expected = [
        ["own", "root:org:team", "1", "2"],
        ["team", "root:org:team", "1", "5"],
        ["org", "root:org", "2", "9"],
        ["max-store-bytes", "root:org", "", ""],
    ];
    assert_eq!(seen.collect::<Vec<_>>(), expected);
    assert_eq!(rival.with_token("ann").create(question).await.refusal()?.code, 403);
    Ok(())
}

#[tokio::test]
async fn a_deleted_subtree_leaves_nothing_behind() -> Result<()> {
    let server = TestServer::start().await?;
    let (root, before) = (server.root(), server.settled().await?);
    let limit = root.create(workspace_quota("org", json!({"pods": 5}))).await?;
    let org = root.child("org").await?;
    org.create(workspace_quota("team", json!({"pods": 5}))).await?;
    let deep = org.child("team").await?.child("deep").await?;
    deep.create(quota("q", json!({"pods": "5"}))).await?;
    deep.create(pod_requesting("p", "1")).await?;
    until_used(&root, &limit, "pods", "1").await?;

    root.delete(workspace("org")).await?;
    root.until_gone(workspace("org")).await?;
    until_used(&root, &limit, "pods", "0").await?;
    root.delete(&limit).await?;
    assert_eq!(server.settled().await?, before);
    Ok(())
}

#[tokio::test]
async fn bad_limits_and_writes_to_status_are_refused() -> Result<()> {
    let server = TestServer::start().await?;
    let root = server.root();
    for hard in [json!({"object": 1}), json!({"objects": "few"}), json!({"objects": -1})] {
        let refusal = root.create(workspace_quota("shop", hard)).await.refusal()?;
        assert!(refusal.code == 422 && refusal.message.contains("spec.hard[object"), "{refusal}");
    }
    let nameless = workspace_quota("shop", json!({})).with(json!({"spec": null}));
    assert!(root.create(nameless).await.refusal()?.message.contains("spec.workspace: Required"));

    root.child("shop").await?;
    for object in [root.create(workspace_quota("shop", json!({}))).await?, workspace("shop")] {
        let forged = root.patch(object.path() + "/status", json!({"status": {"conditions": []}}));
        assert_eq!(forged.await.refusal()?.code, 403);
    }
    Ok(())
}
