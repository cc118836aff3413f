//! What an export and an import carry.

use super::runs::{ci, complete, job, queue, run, succeeded, until_runs};
use super::webhooks::{ADMISSION, writes_to};
use crate::*;

pub const EXPORT_TYPE: &str = "application/vnd.insula.export+jsonl";

pub async fn export(workspace: &Workspace) -> Result<String> {
    let request = workspace.request("GET", format!("{LOGICAL_CLUSTER}/export"));
    Ok(request.send().await?.success()?.text())
}

pub async fn import(parent: &Workspace, name: &str, file: &str) -> Result<Workspace> {
    let request = parent.request("POST", format!("{WORKSPACES}?name={name}"));
    request.body(EXPORT_TYPE, file).value().await?;
    Ok(parent.at(&format!("{}:{name}", parent.path())))
}

pub fn below(parent: &Workspace, name: &str) -> Workspace {
    parent.at(&format!("{}:{name}", parent.path()))
}

/// The lines of a file that hold objects.
pub fn entries(file: &str) -> Vec<Value> {
    let lines = file.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    lines.filter(|line| line["object"].is_object()).collect()
}

/// An object without what a copy has of its own.
fn content(object: Value) -> Value {
    let cluster = json!({"kcp.io/cluster": null});
    object.with(json!({"metadata": {"uid": null, "resourceVersion": null, "annotations": cluster}}))
}

#[tokio::test]
async fn ownership_survives_on_this_server_and_on_another() -> Result<()> {
    let (server, other) = (TestServer::start().await?, TestServer::on_disk().await?);
    let source = server.workspace("shop").await?.child("web").await?;
    source.create(definition("Site", "Cluster")).await?;
    // A dependent that is older than its owner, a cycle, and owners of the whole workspace.
    let early = source.create(config_map("early")).await?;
    let site = source.create(cluster_scoped("example.com/v1", "Site", "site")).await?;
    let late =
        source.create(config_map("late").owned_by(&early, true).owned_by(&site, true)).await?;
    source.update(early.owned_by(&late, false)).await?;
    source.create(secret("of-site").owned_by(&site, true)).await?;
    source
        .create(secret("of-cluster").owned_by(&source.get(LOGICAL_CLUSTER).await?, false))
        .await?;
    let default = source.get(namespace("default")).await?;
    source.create(secret("of-namespace").owned_by(&default, false)).await?;
    let file = export(&server.root().at("root:shop")).await?;

    let mut uids = vec![site.uid().to_owned()];
    for (server, name) in [(&server, "one"), (&server, "two"), (&other, "shop")] {
        let copy = below(&import(&server.root(), name, &file).await?, "web");
        server.settled().await?;
        let secrets = copy.list("api/v1/secrets").await?;
        assert_eq!(names(&secrets), ["of-cluster", "of-namespace", "of-site"]);
        assert_eq!(copy.get(config_map("late")).await?.owners(), ["early", "site"]);
        assert_eq!(copy.get(config_map("early")).await?.owners(), ["late"]);
        let owner = copy.get(&site).await?;
        assert!(!uids.iter().any(|uid| uid == owner.uid()));
        uids.push(owner.uid().into());
        copy.delete(&owner).await?;
        copy.until_gone(secret("of-site")).await?;
    }
    assert!(source.exists(secret("of-site")).await?);
    let other = other.restart().await?;
    assert!(other.root().at("root:shop:web").exists(secret("of-cluster")).await?);
    Ok(())
}

#[tokio::test]
async fn objects_arrive_as_they_were_whatever_would_be_done_to_new_ones() -> Result<()> {
    let server = TestServer::start().await?;
    let source = server.workspace("shop").await?;
    let mut widgets = definition("Widget", "Namespaced");
    widgets["spec"]["versions"][0]["subresources"] = json!({"status": {}});
    source.create(widgets).await?;
    let widget = source.create(custom("Widget", "w")).await?;
    source.patch(&widget, json!({"spec": {"size": 2}})).await?;
    source.patch(format!("{}/status", widget.path()), json!({"status": {"ready": true}})).await?;
    let account = source.create(namespaced("v1", "ServiceAccount", "gone")).await?;
    let spread = json!({
        "maxSkew": 1, "topologyKey": "zone", "whenUnsatisfiable": "DoNotSchedule",
        "labelSelector": {}, "matchLabelKeys": ["app"],
    });
    let pod = pod_requesting("p", "2").with(json!({
        "metadata": {"labels": {"app": "a"}},
        "spec": {"serviceAccountName": "gone", "topologySpreadConstraints": [spread]},
    }));
    let service = namespaced("v1", "Service", "s")
        .with(json!({"spec": {"type": "NodePort", "ports": [{"port": 80}]}}));
    let node = cluster_scoped("v1", "Node", "n");
    source.create_all([pod.clone(), service.clone(), node.clone()]).await?;
    source.patch(&node, json!({"spec": {"taints": null}})).await?;
    source.patch(format!("{}/status", pod.path()), json!({"status": {"phase": "Running"}})).await?;
    let debugger = json!({"spec": {"ephemeralContainers": [{"name": "d", "image": "d"}]}});
    source.patch(format!("{}/ephemeralcontainers", pod.path()), debugger).await?;
    complete(&source, &source.create(job("j")).await?).await?;
    source.delete(&account).await?;
    let range = json!({"limits": [{"type": "Container", "max": {"cpu": "1"}}]});
    let hook = json!({
        "name": "dead.example.com", "sideEffects": "None", "admissionReviewVersions": ["v1"],
        "clientConfig": {"url": "https://127.0.0.1:1"}, "rules": [writes_to("services")],
    });
    let restrictions = [
        namespaced("v1", "LimitRange", "l").with(json!({"spec": range})),
        quota("q", json!({"pods": "0", "configmaps": "0"})),
        cluster_scoped(ADMISSION, "ValidatingWebhookConfiguration", "v")
            .with(json!({"webhooks": [hook]})),
    ];
    source.create_all(restrictions).await?;
    source.patch(namespace("default"), json!({"metadata": {"labels": {"a": "b"}}})).await?;
    source.child("web").await?;
    source.create(workspace_quota("web", json!({"objects": "1"}))).await?;
    server.settled().await?;

    let copy = import(&server.root(), "copy", &export(&source).await?).await?;
    for object in [widget, pod, service, node, namespace("default")] {
        assert_eq!(content(copy.get(&object).await?), content(source.get(&object).await?));
    }
    let finished = copy.get(job("j")).await?;
    assert_eq!(finished.condition("Complete")["status"], "True");
    let selector = &finished["spec"]["selector"]["matchLabels"];
    assert_eq!(selector["batch.kubernetes.io/controller-uid"], finished.uid());
    assert_eq!(copy.create(config_map("more")).await.refusal()?.code, 403);
    assert_eq!(below(&copy, "web").create(secret("more")).await.refusal()?.code, 403);
    Ok(())
}

#[tokio::test]
async fn a_queue_goes_on_where_it_was() -> Result<()> {
    let server = TestServer::start().await?;
    let source = ci(&server).await?;
    let is_running = |it: &Value| it["spec"]["suspend"] != true && it["status"].is_null();
    source.create(queue("q", json!({"maxRunning": 1}))).await?;
    for name in ["d", "c", "b", "a"] {
        source.create(run(name)).await?;
    }
    until_runs(&source, is_running, &["d"]).await?;

    let copy = import(&server.root(), "copy", &export(&source).await?).await?;
    server.settled().await?;
    let mark = &copy.get(run("d")).await?["metadata"]["annotations"]["insula.dev/run-queue"];
    assert!(mark.to_string().contains(copy.get(queue("q", json!({}))).await?.uid()), "{mark}");
    for name in ["d", "c", "b", "a"] {
        until_runs(&copy, is_running, &[name]).await?;
        copy.patch(run(name), succeeded()).await?;
    }
    Ok(())
}

#[tokio::test]
async fn a_deletion_goes_on_in_the_copy() -> Result<()> {
    let server = TestServer::start().await?;
    let source = server.workspace("shop").await?;
    source.create_all([namespace("old"), definition("Widget", "Namespaced")]).await?;
    let held = source.create(custom("Widget", "w").in_namespace("old").held_by(HOLD)).await?;
    source.delete(namespace("old")).await?;
    source.delete(definition("Widget", "Namespaced")).await?;
    server.settled().await?;

    let copy = import(&server.root(), "copy", &export(&source).await?).await?;
    assert!(copy.get(&held).await?.is_terminating());
    copy.remove_finalizer(&held, HOLD).await?;
    copy.until_gone(namespace("old")).await?;
    copy.until_gone(definition("Widget", "Namespaced")).await?;

    source.child("web").await?.create(secret("s").held_by(HOLD)).await?;
    source.delete(workspace("web")).await?;
    assert!(export(&source).await.refusal()?.message.contains("web is being deleted"));
    Ok(())
}

#[tokio::test]
async fn credentials_are_those_of_the_new_place() -> Result<()> {
    let (server, other) = (TestServer::start().await?, TestServer::start().await?);
    let source = server.workspace("shop").await?;
    let token = secret("token").with(json!({
        "type": "kubernetes.io/service-account-token",
        "metadata": {"annotations": {"kubernetes.io/service-account.name": "default"}},
    }));
    source.create(token.clone()).await?;
    let has_token = |it: &Value| !it.text("/data/token").is_empty();
    let old = source.until(&token, has_token).await?;

    let copy = import(&other.root(), "shop", &export(&source).await?).await?;
    let bundle = config_map("kube-root-ca.crt");
    assert_eq!(copy.get(&bundle).await?["data"], other.root().get(&bundle).await?["data"]);
    assert_ne!(copy.until(&token, has_token).await?["data"]["token"], old["data"]["token"]);
    Ok(())
}

#[tokio::test]
async fn even_root_can_be_copied_below_another_workspace() -> Result<()> {
    let server = TestServer::start().await?;
    let shop = server.workspace("shop").await?;
    shop.create(secret("s")).await?;
    let copy = import(&shop, "all", &export(&server.root()).await?).await?;
    assert!(below(&copy, "shop").exists(secret("s")).await?);
    Ok(())
}
