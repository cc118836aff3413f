//! A provider's watch, as consumers and claims come and go.

use std::collections::BTreeMap;

use fastrand::Rng;

use super::export_url::*;
use crate::*;

#[tokio::test]
async fn objects_enter_and_leave_an_open_watch_with_their_claim() -> Result<()> {
    let secrets = claim("*", "", "secrets");
    let (server, maker, shop) = widgets_with(json!([secrets])).await?;
    let blog = server.workspace("blog").await?;
    let in_shop = maker.bind(&shop, json!([])).await?;
    maker.bind(&blog, json!([accepted(secrets.clone())])).await?;
    let key = |name| secret(name).with(json!({"stringData": {"key": "hush"}}));
    let stored = shop.create(key("a")).await?;
    shop.create(key("b")).await?;
    let before = maker.url.get(SECRETS).await?.version().to_owned();
    let mut watch = maker.url.watch(format!("{SECRETS}?allowWatchBookmarks=true")).await?;

    let accepting = maker.answer(&shop, json!([accepted(secrets.clone())])).await?;
    assert_eq!(watch.event().await?["object"]["data"], stored["data"]);
    assert_eq!(watch.next(2).await?, ["ADDED b", "BOOKMARK"]);
    let exact = format!("{SECRETS}?resourceVersionMatch=Exact&resourceVersion=");
    assert!(names_at(&maker.url, &format!("{exact}{before}")).await?.is_empty());
    let mut single = in_shop.watch(format!("{SECRETS}?labelSelector=shared")).await?;

    maker.answer(&shop, json!([])).await?;
    shop.create(shared(key("late"))).await?;
    blog.create(secret("c")).await?;
    assert_eq!(in_shop.get(secret("a")).await.refusal()?.code, 403);
    assert_eq!(single.next_or_end().await?, None);
    assert_eq!(watch.next(3).await?, ["DELETED a", "DELETED b", "ADDED c"]);
    assert!(names_at(&maker.url, &format!("{exact}{}", accepting.version())).await?.is_empty());
    let mut resumed = maker.url.watch(format!("{SECRETS}?resourceVersion={before}")).await?;
    let gone = resumed.event().await?;
    assert_eq!((gone.text("/type"), &gone["object"]["data"]), ("DELETED", &Value::Null));

    // The provider's finalizer holds the binding up, but not the claim.
    let held = blog.create(custom("Widget", "held").held_by(HOLD)).await?;
    blog.delete(maker.binding()).await?;
    assert_eq!(watch.next(1).await?, ["DELETED c"]);
    let in_blog = maker.url.at(held.text(CLUSTER));
    assert_eq!(in_blog.get(secret("c")).await.refusal()?.code, 403);
    in_blog.remove_finalizer(&held, HOLD).await?;
    blog.until_gone(maker.binding()).await?;
    assert_eq!(in_blog.get(WIDGETS).await.refusal()?.code, 403);

    maker.home.patch(&maker.export, claiming(json!([]))).await?;
    while watch.next_or_end().await?.is_some() {}
    assert_eq!(maker.url.get(SECRETS).await.refusal()?.code, 404);
    Ok(())
}

#[tokio::test]
async fn a_wildcard_read_takes_selectors_and_comes_in_every_form() -> Result<()> {
    let secrets = claim("*", "", "secrets");
    let (_server, maker, shop) = widgets_with(json!([secrets])).await?;
    maker.bind(&shop, json!([accepted_if_shared(secrets)])).await?;
    let typed = json!({"type": "example.com/key"});
    shop.create_all([shared(secret("a").with(typed.clone())), shared(secret("b"))]).await?;
    shop.create(secret("hidden").with(typed)).await?;
    let selected = format!("{SECRETS}?fieldSelector=type%3Dexample.com/key&labelSelector=!old");
    assert_eq!(names_at(&maker.url, &selected).await?, ["a"]);

    let streaming =
        "sendInitialEvents=true&resourceVersionMatch=NotOlderThan&allowWatchBookmarks=true";
    let mut watches = Vec::new();
    for (form, name) in [("Table", "/rows/0/cells/0"), ("PartialObjectMetadata", "/metadata/name")]
    {
        let request = maker.url.request("GET", format!("{selected}&watch=true&{streaming}"));
        let accept = format!("application/json;as={form};g=meta.k8s.io;v=v1");
        let mut watch = request.header("accept", &accept).watch().await?;
        assert_eq!(watch.event().await?["object"].text(name), "a");
        assert_eq!(watch.next(1).await?, ["BOOKMARK"]);
        watches.push((watch, name));
    }
    maker.answer(&shop, json!([])).await?;
    for (mut watch, name) in watches {
        let event = watch.event().await?;
        assert_eq!((event.text("/type"), event["object"].text(name)), ("DELETED", "a"));
    }
    Ok(())
}

#[tokio::test]
async fn a_watch_outlasts_the_deletion_of_a_consumers_workspace() -> Result<()> {
    let (server, maker, shop) = widgets_with(json!([])).await?;
    maker.bind(&shop, json!([])).await?;
    shop.create(custom("Widget", "a")).await?;
    let (mut widgets, mut bindings) =
        (maker.url.watch(WIDGETS).await?, maker.url.watch(BINDINGS).await?);
    assert_eq!(widgets.next(1).await?, ["ADDED a"]);
    server.root().delete(workspace("shop")).await?;
    server.root().until_gone(workspace("shop")).await?;
    let blog = server.workspace("blog").await?;
    maker.bind(&blog, json!([])).await?;
    blog.create(custom("Widget", "b")).await?;
    assert_eq!(widgets.next(2).await?, ["DELETED a", "ADDED b"]);
    while bindings.event().await?["type"] != "DELETED" {}
    assert_eq!(bindings.next(1).await?, ["ADDED maker"]);
    Ok(())
}

/// What a client knows from one list and the events since.
#[derive(Default)]
struct Cache {
    versions: BTreeMap<(String, String), String>,
    resume_from: String,
}

impl Cache {
    fn take(&mut self, kind: &str, object: &Value) {
        let key = (object.text(CLUSTER).into(), object.name().into());
        self.resume_from = object.version().into();
        match kind {
            "ADDED" | "MODIFIED" => drop(self.versions.insert(key, object.version().into())),
            "DELETED" => drop(self.versions.remove(&key)),
            _ => assert_eq!(kind, "BOOKMARK", "{object}"),
        }
    }

    async fn listed(client: &Workspace) -> Result<Self> {
        let (list, mut cache) = (client.get(SECRETS).await?, Self::default());
        list.items("/items").iter().for_each(|item| cache.take("ADDED", item));
        Ok(Self { resume_from: list.version().into(), ..cache })
    }
}

#[tokio::test]
async fn a_watch_that_is_cut_off_at_random_still_agrees_with_a_list() -> Result<()> {
    let secrets = claim("*", "", "secrets");
    let (server, maker, steady) = widgets_with(json!([secrets])).await?;
    maker.bind(&steady, json!([accepted(secrets.clone())])).await?;
    let (mut rng, mut consumers) = (Rng::with_seed(1), Vec::new());
    for name in ["a", "b", "c"] {
        consumers.push(server.workspace(name).await?);
        maker.bind(&consumers[consumers.len() - 1], json!([])).await?;
    }
    let (mut cache, mut most) = (Cache::listed(&maker.url).await?, 0);
    let resume = async |cache: &Cache| {
        maker.url.watch(format!("{SECRETS}?resourceVersion={}", cache.resume_from)).await
    };
    let mut watch = resume(&cache).await?;
    for round in 0..25 {
        for _ in 0..12 {
            let consumer = &consumers[rng.usize(..consumers.len())];
            let object = secret(["k", "l", "m"][rng.usize(..3)]);
            // Some of these find nothing to change, or would change a selector.
            let _ = match rng.u8(..9) {
                0 => maker.answer(consumer, json!([])).await,
                1 => maker.answer(consumer, json!([accepted(secrets.clone())])).await,
                2 => maker.answer(consumer, json!([accepted_if_shared(secrets.clone())])).await,
                3 => consumer.delete(object).await,
                4 => consumer.patch(object, shared(json!({}))).await,
                5 => consumer.patch(object, json!({"metadata": {"labels": null}})).await,
                _ => consumer.create(object).await,
            };
        }
        let (end, mut cuts) = (steady.create(secret(&format!("end-{round}"))).await?, 3);
        while cache.resume_from != end.version() {
            if cuts > 0 && rng.u8(..5) == 0 {
                (watch, cuts) = (resume(&cache).await?, cuts - 1);
            }
            let event = watch.event().await?;
            cache.take(event.text("/type"), &event["object"]);
        }
        assert_eq!(cache.versions, Cache::listed(&maker.url).await?.versions, "round {round}");
        most = most.max(cache.versions.len() - round);
    }
    assert!(most > 3, "little was ever shown");
    Ok(())
}
