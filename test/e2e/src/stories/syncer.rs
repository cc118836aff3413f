//! The syncer and its view. A workspace of another server plays the real cluster.

use insula_syncer::Syncer;
use kube::config::{KubeConfigOptions, Kubeconfig};
use tokio_util::task::AbortOnDropHandle;

use super::export_url::id_of;
use super::placement::{ask, offer, stopped_clock, target, until_slices};
use crate::*;

const SYNCED: &str = "insula.dev/Synced";

/// Returns the token of the account `default`, and the binding that lets it sync the target.
pub async fn grant_sync(owner: &Workspace, name: &str) -> Result<(String, Value)> {
    let rule = rule("sync", "insula.dev", "synctargets").with(json!({"resourceNames": [name]}));
    owner.create(cluster_role(name, json!([rule]))).await?;
    let grant = cluster_binding(name, "system:serviceaccount:default:default");
    let grant = owner.create(grant).await?;
    Ok((owner.token_for("default", json!({})).await?, grant))
}

fn pod_using(name: &str, secret: &str) -> Value {
    let volume = json!({"name": "v", "secret": {"secretName": secret}});
    pod_requesting(name, "1").with(json!({"spec": {"volumes": [volume]}}))
}

async fn config(server: &TestServer, workspace: &str) -> Result<kube::Config> {
    let file = Kubeconfig::from_yaml(server.server().kubeconfig())?;
    let options = KubeConfigOptions { context: Some("root".into()), ..Default::default() };
    let mut config = kube::Config::from_custom_kubeconfig(file, &options).await?;
    config.cluster_url = format!("{}/clusters/{workspace}", server.server().url()).parse()?;
    config.proxy_url = None;
    Ok(config)
}

/// A tenant with four CPUs on the target `east`, whose syncer is at work.
struct Scene {
    server: TestServer,
    real_server: TestServer,
    shop: Workspace,
    real: Workspace,
    /// The tenant's namespace on the real cluster.
    namespace: String,
    token: String,
    grant: Value,
    syncing: Option<AbortOnDropHandle<()>>,
}

impl Scene {
    async fn new() -> Result<Self> {
        let (server, real_server) = (TestServer::start().await?, TestServer::start().await?);
        let (org, real) = (server.workspace("org").await?, real_server.root());
        let status = json!({"status": {"allocatable": {"cpu": "8"}}});
        let node = real.create(cluster_scoped("v1", "Node", "n")).await?;
        real.patch(node.path() + "/status", status).await?;
        org.create(target("east")).await?;
        let ((token, grant), shop) = (grant_sync(&org, "east").await?, org.child("shop").await?);
        ask(&shop, 4, json!({})).await?;
        let (namespace, syncing) = (String::new(), None);
        let mut scene = Self { server, real_server, shop, real, namespace, token, grant, syncing };
        scene.start_syncer().await?;
        scene.namespace = eventually("the namespace is made", async || {
            let made = scene.real.list(format!("{NAMESPACES}?labelSelector=insula.dev/syncer"));
            Ok(made.await?.first().context("there is none")?.name().to_owned())
        })
        .await?;
        Ok(scene)
    }

    async fn start_syncer(&mut self) -> Result<()> {
        let mut upstream = config(&self.server, "root:org").await?;
        upstream.auth_info.token = Some(self.token.clone().into());
        let syncer = Syncer::connect(upstream, "east", config(&self.real_server, "root").await?);
        self.syncing = Some(AbortOnDropHandle::new(tokio::spawn(syncer.await?.run())));
        Ok(())
    }

    fn copy(&self, original: &Value) -> Value {
        original.clone().in_namespace(&self.namespace)
    }

    async fn run(&self, pod: Value) -> Result<Value> {
        let pod = self.shop.create(pod).await?;
        self.shop.until(&pod, |it| it.condition(SYNCED)["status"] == "True").await
    }

    async fn until_provisioned(&self, cpu: Value) -> Result<()> {
        let (org, is_so) =
            (self.shop.at("root:org"), |it: &Value| it["status"]["provisioned"]["cpu"] == cpu);
        org.until(target("east"), is_so).await.map(drop)
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_pod_goes_down_with_what_it_uses_and_its_status_comes_back() -> Result<()> {
    let scene = Scene::new().await?;
    let Scene { shop, real, .. } = &scene;
    let key = shop.create(secret("key").with(json!({"data": {"a": "MQ=="}}))).await?;
    let unused = shop.create(secret("unused")).await?;
    let pod = scene.run(pod_using("web", "key")).await?;
    let copy = real.get(scene.copy(&pod)).await?;
    assert_eq!(copy["spec"]["volumes"].as_array().map(Vec::len), Some(1), "{copy}");
    assert!(!real.exists(scene.copy(&unused)).await?);
    scene.until_provisioned(json!("4")).await?;

    real.patch(copy.path() + "/status", json!({"status": {"phase": "Running"}})).await?;
    shop.until(&pod, |it| it["status"]["phase"] == "Running").await?;
    shop.patch(&key, json!({"data": {"a": null, "b": "Mg=="}})).await?;
    real.until(scene.copy(&key), |it| it["data"] == json!({"b": "Mg=="})).await?;
    shop.patch(&pod, json!({"metadata": {"labels": {"tier": "front"}}})).await?;
    real.until(&copy, |it| it.text("/metadata/labels/tier") == "front").await?;

    shop.delete(quota("q", Value::Null)).await?;
    real.until_gone(namespace(&scene.namespace)).await?;
    shop.until(&pod, |it| it["status"]["reason"] == "Withdrawn").await?;
    scene.until_provisioned(Value::Null).await
}

#[tokio::test(flavor = "multi_thread")]
async fn a_deleted_pod_waits_for_its_copy_and_a_lost_one_does_not_run_again() -> Result<()> {
    let scene = Scene::new().await?;
    let Scene { shop, real, .. } = &scene;
    let pod = scene.run(pod_requesting("web", "1")).await?;
    let copy = real.patch(scene.copy(&pod), json!({}).held_by(HOLD)).await?;
    shop.delete(&pod).await?;
    real.until(&copy, Object::is_terminating).await?;
    assert_eq!(shop.get(&pod).await?["metadata"]["deletionGracePeriodSeconds"], 30);
    real.remove_finalizer(&copy, HOLD).await?;
    shop.until_gone(&pod).await?;

    let pod = scene.run(pod_requesting("once", "1")).await?;
    real.delete(scene.copy(&pod)).await?;
    shop.until(&pod, |it| it["status"]["phase"] == "Failed").await?;
    scene.run(pod_requesting("later", "1")).await?;
    assert!(!real.exists(scene.copy(&pod)).await?);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn what_is_not_the_syncers_is_neither_used_nor_adopted() -> Result<()> {
    let scene = Scene::new().await?;
    let Scene { shop, real, .. } = &scene;
    let theirs = real.create(scene.copy(&secret("theirs"))).await?;
    let pod = shop.create(pod_using("sly", "theirs")).await?;
    let told = shop.until(&pod, |it| it.condition(SYNCED)["reason"] == "Refused").await?;
    shop.create(secret("theirs").with(json!({"data": {"a": "MQ=="}}))).await?;
    let kept = scene.run(pod_requesting("honest", "1")).await?;
    assert_eq!((shop.get(&pod).await?, real.get(&theirs).await?), (told, theirs));

    let disowned = json!({"metadata": {"labels": {"insula.dev/syncer": null}}});
    let disowned = real.patch(namespace(&scene.namespace), disowned).await?;
    let pod = shop.create(pod_requesting("late", "1")).await?;
    shop.until(&pod, |it| it.condition(SYNCED)["reason"] == "NamespaceUnavailable").await?;
    shop.delete(quota("q", Value::Null)).await?;
    scene.until_provisioned(Value::Null).await?;
    assert_eq!(real.get(&disowned).await?, disowned);
    real.get(scene.copy(&kept)).await.map(drop)
}

#[tokio::test(flavor = "multi_thread")]
async fn a_container_that_is_added_later_gets_no_foreign_secret() -> Result<()> {
    let scene = Scene::new().await?;
    let Scene { shop, real, .. } = &scene;
    real.create(scene.copy(&secret("theirs"))).await?;
    shop.create(secret("own")).await?;
    let mut copies = Vec::new();
    for name in ["theirs", "own"] {
        let pod = scene.run(pod_requesting(name, "1")).await?;
        let added = json!({"name": "d", "image": "d", "envFrom": [{"secretRef": {"name": name}}]});
        let patch = json!({"spec": {"ephemeralContainers": [added]}});
        shop.patch(pod.path() + "/ephemeralcontainers", patch).await?;
        copies.push(scene.copy(&pod));
    }
    let has_one = |it: &Value| !it["spec"]["ephemeralContainers"].is_null();
    real.until(&copies[1], has_one).await?;
    assert!(!has_one(&real.get(&copies[0]).await?));
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_pod_that_is_removed_by_force_keeps_its_room_until_its_copy_has_gone() -> Result<()> {
    let scene = Scene::new().await?;
    let Scene { shop, real, .. } = &scene;
    let first = scene.run(pod_requesting("first", "3")).await?;
    let lingering = real.patch(scene.copy(&first), json!({}).held_by(HOLD)).await?;
    shop.delete(first.path() + "?gracePeriodSeconds=0").await?;
    let second = shop.create(pod_requesting("second", "3")).await?;
    shop.until(&second, |it| it.condition(SYNCED)["reason"] == "NoRoom").await?;
    real.remove_finalizer(&lingering, HOLD).await?;
    shop.until(&second, |it| it.condition(SYNCED)["status"] == "True").await.map(drop)
}

#[tokio::test(flavor = "multi_thread")]
async fn a_syncer_that_is_locked_out_or_restarted_deletes_nothing_that_is_placed() -> Result<()> {
    let mut scene = Scene::new().await?;
    let (shop, real, org) = (scene.shop.clone(), scene.real.clone(), scene.shop.at("root:org"));
    let kept = scene.run(pod_requesting("kept", "1")).await?;
    let dropped = scene.run(pod_requesting("dropped", "1")).await?;
    let copy = real.get(scene.copy(&kept)).await?;
    org.delete(&scene.grant).await?;
    real.patch(scene.copy(&dropped), json!({"metadata": {"labels": {"a": "b"}}})).await?;
    let refusal = scene.start_syncer().await.expect_err("it has no grant");
    assert!(refusal.to_string().contains("grant the verb `sync`"), "{refusal}");
    shop.delete(dropped.path() + "?gracePeriodSeconds=0").await?;
    org.create(scene.grant.clone().with(json!({"metadata": {"resourceVersion": null}}))).await?;
    real.until_gone(scene.copy(&dropped)).await?;

    scene.start_syncer().await?;
    scene.run(pod_requesting("new", "1")).await?;
    assert_eq!((real.get(&copy).await?, shop.get(&kept).await?), (copy, kept));
    org.delete(target("east")).await?;
    real.until_gone(namespace(&scene.namespace)).await
}

#[tokio::test]
async fn the_view_shows_what_is_placed_and_takes_only_a_syncers_writes() -> Result<()> {
    let (server, _clock) = stopped_clock().await?;
    let (root, shop) = (server.root(), server.workspace("shop").await?);
    offer(&root, "east", 2).await?;
    offer(&root, "west", 1).await?;
    let (token, grant) = grant_sync(&root, "east").await?;
    let view = root.with_token(&token).through("syncer/root/east");
    let (mut secrets, mut namespaces) =
        (view.watch("api/v1/secrets").await?, view.watch(NAMESPACES).await?);
    shop.create_all([secret("a"), secret("b"), secret("c"), namespace("other")]).await?;
    ask(&shop, 3, json!({})).await?;
    until_slices(&shop, "Ready", json!({"east": 2, "west": 1})).await?;
    let two = json!({"spec": {"containers": pod_requesting("", "2")["spec"]["containers"]}});
    let here = shop.create(pod_using("here", "a").with(two)).await?;
    let there = shop.create(pod_using("there", "b")).await?;
    assert_eq!(namespaces.next(1).await?, ["ADDED default"]);
    assert_eq!(secrets.next(1).await?, ["ADDED a"]);
    for (plural, shown) in [("pods", "here"), ("secrets", "a"), ("configmaps", "")] {
        assert_eq!(names(&view.list(format!("api/v1/{plural}")).await?).concat(), shown);
    }
    let placements = view.get("apis/insula.dev/v1alpha1/placements").await?.to_string();
    assert!(placements.contains("east") && !placements.contains("west"), "{placements}");

    let (in_shop, running) =
        (view.at(&id_of(&shop).await?), json!({"status": {"phase": "Running"}}));
    let status_of = |it: &Value| it.path() + "/status";
    in_shop.patch(status_of(&here), running.clone()).await?;
    let refusals = [
        (in_shop.get(secret("b")).await, 404),
        (in_shop.patch(status_of(&there), running).await, 404),
        (in_shop.delete(&there).await, 404),
        (in_shop.delete(&here).await, 403),
        (in_shop.patch(status_of(&here), json!({}).held_by(HOLD)).await, 403),
        (view.at("root").patch(status_of(&target("west")), json!({})).await, 404),
        (view.through("syncer/root/west").get("api/v1/pods").await, 403),
    ];
    for (index, (outcome, code)) in refusals.into_iter().enumerate() {
        assert_eq!(outcome.refusal()?.code, code, "case {index}");
    }
    shop.delete(&here).await?;
    assert_eq!(secrets.next(1).await?, ["DELETED a"]);
    root.delete(&grant).await?;
    assert_eq!(secrets.next_or_end().await?, None);
    Ok(())
}

#[tokio::test]
async fn a_target_holds_a_deleted_pod_only_while_it_is_alive() -> Result<()> {
    let (server, clock) = stopped_clock().await?;
    let (root, shop) = (server.root(), server.workspace("shop").await?);
    offer(&root, "east", 3).await?;
    ask(&shop, 3, json!({})).await?;
    until_slices(&shop, "Ready", json!({"east": 3})).await?;
    let synced = json!({"status": {"conditions": [{"type": SYNCED, "status": "True"}]}});
    let [held, other] = ["held", "other"].map(|name| pod_requesting(name, "1"));
    for pod in [&held, &other] {
        shop.patch(shop.create(pod.clone()).await?.path() + "/status", synced.clone()).await?;
    }
    let bound = shop.create(namespace("plain")).await?;
    let bound = pod_requesting("bound", "1").in_namespace(bound.name());
    let bound = shop.create(bound.with(json!({"spec": {"nodeName": "n"}}))).await?;
    shop.delete(&held).await?;
    shop.delete(&bound).await?;
    clock.advance(insula::SignedDuration::from_secs(45));
    shop.until_gone(&bound).await?;
    assert!(shop.exists(&held).await?);
    clock.advance(insula::SignedDuration::from_secs(20));
    shop.until_gone(&held).await?;
    root.delete(workspace("shop")).await?;
    root.until_gone(workspace("shop")).await
}
