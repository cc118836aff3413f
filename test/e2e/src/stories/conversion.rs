//! Conversion webhooks. A Widget's `old` in v1 is its `new` in v2.

use super::exports::{consumer, identity_of, provider, schema_from};
use super::webhooks::reaching_loopback;
use crate::*;

pub async fn converter() -> Result<Webhook> {
    Webhook::start(async |mut request| {
        let version = request["desiredAPIVersion"].take();
        let (from, to) = if version == "example.com/v2" { ("old", "new") } else { ("new", "old") };
        let convert =
            |it: &Value| it.clone().with(json!({"apiVersion": version, from: null, to: it[from]}));
        let objects: Vec<_> = request.items("/objects").iter().map(convert).collect();
        json!({"result": {"status": "Success"}, "convertedObjects": objects})
    })
    .await
}

pub fn widgets(webhook: &Webhook, storage: &str) -> Value {
    let versions = [("v1", "old"), ("v2", "new")].map(|(name, field)| {
        let schema = json!({"type": "object", "properties": {field: {"type": "string"}}});
        json!({"name": name, "served": true, "storage": name == storage, "schema": {"openAPIV3Schema": schema}})
    });
    let hook = json!({"clientConfig": webhook.client(), "conversionReviewVersions": ["v1"]});
    let spec =
        json!({"versions": versions, "conversion": {"strategy": "Webhook", "webhook": hook}});
    definition("Widget", "Namespaced").with(json!({"spec": spec}))
}

pub fn in_v1(name: &str) -> Value {
    custom("Widget", name).with(json!({"old": name}))
}

fn in_v2(name: &str) -> Value {
    namespaced("example.com/v2", "Widget", name).with(json!({"new": name}))
}

#[tokio::test]
async fn a_list_converts_in_batches_and_only_what_is_in_another_version() -> Result<()> {
    let (server, webhook) = (TestServer::with(reaching_loopback).await?, converter().await?);
    let (root, text) = (server.root(), "x".repeat(100 << 10));
    let stored_in_v1 = root.create(widgets(&webhook, "v1")).await?;
    let large = (0..15).map(|index| in_v1(&format!("w{index:02}")).with(json!({"old": text})));
    root.create_all(large).await?;
    root.patch(&stored_in_v1, widgets(&webhook, "v2")).await?;
    root.create(in_v2("z")).await?;
    root.get(in_v1("w00")).await?;
    assert_eq!(webhook.calls(), 0);

    let all = root.list(in_v2("").collection()).await?;
    let values: Vec<_> = all.iter().map(|it| it.text("/new")).collect();
    assert_eq!(values, [vec![&*text; 15], vec!["z"]].concat());
    assert_eq!(webhook.calls(), 2);

    let mut watch = root.watch(in_v1("").collection()).await?;
    for expected in values {
        assert_eq!(watch.event().await?["object"]["old"], expected);
    }
    root.delete(in_v2("z")).await?;
    assert_eq!(watch.event().await?["object"]["old"], "z");
    Ok(())
}

#[tokio::test]
async fn without_its_webhook_a_kind_is_still_collected_and_nothing_is_mangled() -> Result<()> {
    let (server, webhook) = (TestServer::with(reaching_loopback).await?, converter().await?);
    let shop = server.workspace("shop").await?;
    let (parent, killer) =
        (shop.create(secret("parent")).await?, shop.create(secret("killer")).await?);
    let stored_in_v1 = shop.create(widgets(&webhook, "v1")).await?;
    shop.create(in_v1("orphan").owned_by(&parent, true)).await?;
    shop.create(in_v1("held").owned_by(&killer, true).held_by(HOLD)).await?;
    shop.create(in_v1("doomed").owned_by(&killer, true)).await?;
    shop.patch(&stored_in_v1, widgets(&webhook, "v2")).await?;
    let since = shop.get(in_v2("").collection()).await?.version().to_owned();
    let mut watch =
        shop.watch(format!("{}?resourceVersion={since}", in_v2("").collection())).await?;
    drop(webhook);

    shop.delete_with(&parent, "Orphan").await?;
    shop.delete(&killer).await?;
    shop.until_gone(in_v1("doomed")).await?;
    assert_eq!(shop.until(in_v1("orphan"), |it| it.owners().is_empty()).await?["old"], "orphan");
    assert_eq!(shop.until(in_v1("held"), Object::is_terminating).await?["old"], "held");
    for unreadable in [in_v2("orphan").path(), in_v2("").collection()] {
        assert!(
            shop.get(unreadable).await.refusal()?.message.starts_with("conversion webhook for")
        );
    }
    assert_eq!(shop.create(in_v1("unstorable")).await.refusal()?.code, 500);
    assert_eq!(watch.event().await?["type"], "ERROR");
    assert_eq!(watch.next_or_end().await?, None);

    let webhook = converter().await?;
    shop.patch(&stored_in_v1, widgets(&webhook, "v2")).await?;
    assert_eq!(shop.remove_finalizer(in_v2("held"), HOLD).await?["new"], "held");
    assert_eq!(shop.get(in_v2("orphan")).await?["new"], "orphan");
    drop(webhook);
    shop.delete(&stored_in_v1).await?;
    shop.until_gone(&stored_in_v1).await
}

#[tokio::test]
async fn a_providers_webhook_converts_for_its_consumers() -> Result<()> {
    let (server, webhook) = (TestServer::with(reaching_loopback).await?, converter().await?);
    let acme = provider(&server, "acme", schema_from("a", widgets(&webhook, "v1"))).await?;
    let shop = consumer(&server, "shop", &acme).await?;
    let written = shop.create(in_v2("w")).await?;
    assert_eq!(shop.get(in_v1("w")).await?["old"], "w");

    let everywhere = format!("apis/example.com/v2/widgets:{}", identity_of(&acme).await?);
    assert_eq!(server.wildcard().list(everywhere).await?, [written]);
    Ok(())
}
