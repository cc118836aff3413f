//! An embedder's own controllers.

use std::sync::{Arc, Barrier, Mutex};
use std::time::Duration;

use insula::k8s_openapi::api::core::v1::{ConfigMap, Secret};
use insula::runtime::{
    self, ApiError, Controller, Demand, Event, Name, Next, Queue, Reconciler, Resource, Watcher,
};
use insula::{ManualClock, SignedDuration, Timestamp};
use kube::api::{ApiResource, DynamicObject, GroupVersionKind, PartialObjectMeta};
use kube::{Api, Resource as _, ResourceExt};

use super::conversion::{converter, in_v1, widgets};
use super::webhooks::reaching_loopback;
use crate::*;

/// What controllers have done, in order.
#[derive(Clone, Default)]
pub struct Diary(Arc<Mutex<Vec<String>>>);

/// Notes its own end.
pub struct Farewell(Diary, String);

impl Drop for Farewell {
    fn drop(&mut self) {
        self.0.note(&self.1);
    }
}

impl Diary {
    /// Returns how often that has been noted now.
    pub fn note(&self, line: &str) -> usize {
        self.0.lock().unwrap().push(line.into());
        self.count(line)
    }

    pub fn count(&self, line: &str) -> usize {
        self.0.lock().unwrap().iter().filter(|it| *it == line).count()
    }

    pub fn on_drop(&self, line: String) -> Farewell {
        Farewell(self.clone(), line)
    }

    pub async fn until(&self, line: &str, times: usize) -> Result<()> {
        eventually(&format!("{line:?} is noted {times} times"), async || {
            ensure!(self.count(line) >= times, "there is {:?}", self.0.lock().unwrap());
            Ok(())
        })
        .await
    }
}

/// Reconciles Secrets, and behaves as each one's name says.
async fn server_with_moods(diary: &Diary, clock: Arc<ManualClock>) -> Result<TestServer> {
    let diary = diary.clone();
    let reconcile = move |secret: PartialObjectMeta<Secret>, _| {
        let (diary, name) = (diary.clone(), secret.name_any());
        async move {
            match (name.as_str(), diary.note(&name)) {
                ("flaky", 1) => panic!("as the story asks"),
                ("flaky", 2) => Err("as the story asks"),
                ("hourly", _) => Ok(Next::After(Duration::from_secs(3600))),
                ("hangs", _) => {
                    let _farewell = diary.on_drop("cancelled".into());
                    std::future::pending().await
                }
                _ => Ok(Next::Never),
            }
        }
    };
    TestServer::with(move |it| {
        it.clock(clock.clone()).reconciler(Reconciler::new("moods"), reconcile.clone())
    })
    .await
}

fn clock() -> Arc<ManualClock> {
    Arc::new(ManualClock::starting_at(Timestamp::now()))
}

#[tokio::test]
async fn failures_are_retried_and_delays_follow_the_servers_clock() -> Result<()> {
    let (diary, clock) = (Diary::default(), clock());
    let server = server_with_moods(&diary, clock.clone()).await?;
    server.root().create_all([secret("hourly"), secret("flaky")]).await?;
    diary.until("flaky", 3).await?;
    diary.until("hourly", 1).await?;
    assert_eq!(diary.count("hourly"), 1);
    clock.advance(SignedDuration::from_hours(1));
    diary.until("hourly", 2).await
}

#[tokio::test(flavor = "multi_thread")]
async fn reconcilers_that_hang_hold_up_nothing_and_end_with_their_workspace() -> Result<()> {
    // More than the server's own controllers have workers.
    const STUCK: usize = 140;
    let diary = Diary::default();
    let server = server_with_moods(&diary, clock()).await?;
    let org = server.workspace("org").await?;
    for number in 0..STUCK {
        org.child(&format!("w{number}")).await?.create(secret("hangs")).await?;
    }
    diary.until("hangs", STUCK).await?;
    let stuck = server.root().at("root:org:w0");
    stuck.patch(secret("hangs"), json!({"stringData": {"a": "b"}})).await?;
    stuck.create(secret("neighbour")).await?;
    diary.until("neighbour", 1).await?;
    assert_eq!(diary.count("hangs"), STUCK, "one object is never reconciled twice at once");

    server.root().delete(workspace("org")).await?;
    diary.until("cancelled", STUCK).await
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn a_reconciler_that_blocks_its_thread_holds_up_no_other_workspace() -> Result<()> {
    let (diary, meeting) = (Diary::default(), Arc::new(Barrier::new(3)));
    let notes = diary.clone();
    let meet = move |_: Secret, _| {
        meeting.wait();
        notes.note("met");
        std::future::ready(anyhow::Ok(Next::Never))
    };
    let server =
        TestServer::with(move |it| it.reconciler(Reconciler::new("meet"), meet.clone())).await?;
    for name in ["a", "b", "c"] {
        server.workspace(name).await?.create(secret("s")).await?;
    }
    diary.until("met", 3).await
}

#[tokio::test]
async fn a_workspace_without_its_objects_pays_nothing_for_a_reconciler() -> Result<()> {
    let mut costs = Vec::new();
    for server in [TestServer::start().await?, server_with_moods(&Diary::default(), clock()).await?]
    {
        let before = server.settled().await?;
        server.workspace("idle").await?;
        let after = server.settled().await?;
        let controllers = after.controllers.controllers - before.controllers.controllers;
        costs.push((controllers, after.routes - before.routes));
    }
    assert_eq!(costs[0], costs[1]);
    Ok(())
}

#[tokio::test]
async fn a_reconciler_repairs_what_it_owns_within_admission_and_quota() -> Result<()> {
    let diary = Diary::default();
    let notes = diary.clone();
    let reconcile = move |owner: Secret, context: runtime::Context| {
        let diary = notes.clone();
        async move {
            let mut map = ConfigMap::default();
            map.metadata.name = owner.metadata.name.clone();
            map.owner_references_mut().extend(owner.controller_owner_ref(&()));
            let maps = Api::<ConfigMap>::default_namespaced(context.client());
            if maps.get_opt(&owner.name_any()).await?.is_none() {
                let made = maps.create(&Default::default(), &map).await;
                made.inspect_err(|why| {
                    _ = diary.note(&why.to_string().contains("quota").to_string())
                })?;
            }
            anyhow::Ok(Next::Never)
        }
    };
    let server = TestServer::with(move |it| {
        it.reconciler(Reconciler::new("maps").owns::<ConfigMap>(), reconcile.clone())
            .mutate("configmaps", async |it| {
                Ok(it.object.with(json!({"data": {"by": it.user.name}})))
            })
    });
    let server = server.await?;
    let shop = server.workspace("shop").await?;
    let full = shop.create(quota("full", json!({"count/configmaps": "0"}))).await?;
    shop.create(secret("s")).await?;
    diary.until("true", 1).await?;
    shop.delete(&full).await?;
    let first =
        shop.until(config_map("s"), |it| it["data"]["by"] == "system:insula:controller").await?;
    shop.delete(&first).await?;
    shop.until(&first, |it| it.uid() != first.uid()).await.map(drop)
}

#[tokio::test]
async fn a_watched_object_wakes_those_that_it_named_and_names() -> Result<()> {
    let diary = Diary::default();
    let notes = diary.clone();
    let server = TestServer::with(move |it| {
        let named = |map: ConfigMap| map.labels().get("for").map(|name| Name::new("default", name));
        let (secrets, diary) = (Reconciler::<Secret>::new("secrets").watches(named), notes.clone());
        it.reconciler(secrets, move |secret, _| {
            diary.note(&secret.name_any());
            std::future::ready(Ok::<_, String>(Next::Never))
        })
    });
    let server = server.await?;
    let (root, naming) = (server.root(), |name| json!({"metadata": {"labels": {"for": name}}}));
    root.create_all([secret("a"), secret("b"), config_map("m").with(naming("a"))]).await?;
    diary.until("b", 1).await?;
    server.settled().await?;
    let before = diary.count("a");
    root.patch(config_map("m"), naming("b")).await?;
    diary.until("a", before + 1).await?;
    diary.until("b", 2).await
}

/// Copies each Widget, as v2 shows it, to a Secret.
struct Copier(Watcher<DynamicObject>);

impl Controller for Copier {
    type Key = Name;
    const NAME: &str = "copier";

    fn observe(&mut self, event: &Event, workspace: &runtime::Workspace, queue: &mut Queue<Name>) {
        self.0.observe(event, workspace).into_iter().for_each(|name| queue.add(name));
    }

    async fn reconcile(
        &self,
        name: &Name,
        workspace: &runtime::Workspace,
    ) -> Result<Next, ApiError> {
        if let Some(widget) = self.0.get(name, workspace).await? {
            assert!(self.0.list("", workspace).await?.contains(&widget));
            let (client, copy) = (workspace.client(), secret(widget.data.text("/new")));
            let key = runtime::Key::new(&Resource::of("secrets"), "default", copy.name());
            match workspace.view().get(&key) {
                None => client.create(copy).await?,
                Some(old) => client.delete(old, Default::default(), Vec::new()).await?,
            }
        }
        Ok(Next::Never)
    }
}

#[tokio::test]
async fn a_controller_sees_a_later_kind_in_the_version_that_it_asks_for() -> Result<()> {
    let v2 = ApiResource::from_gvk(&GroupVersionKind::gvk("example.com", "v2", "Widget"));
    let start = move |workspace: &runtime::Workspace| Copier(Watcher::new_with(workspace, &v2));
    let server = TestServer::with(move |it| {
        reaching_loopback(it)
            .controller_on_demand(Demand::of([Resource::NAMESPACES]), start.clone())
            .mutate("secrets", async |it| Ok(it.object.with(json!({"type": "admitted"}))))
    });
    let (server, webhook) = (server.await?, converter().await?);
    let shop = server.workspace("shop").await?;
    server.settled().await?;
    shop.create(widgets(&webhook, "v1")).await?;
    let widget = shop.create(in_v1("w")).await?;
    shop.until(secret("w"), |it| it["type"] == "admitted").await?;
    shop.patch(&widget, json!({"metadata": {"labels": {"again": ""}}})).await?;
    shop.until_gone(secret("w")).await
}
