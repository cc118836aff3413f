//! SinkBindings: their sinks, their status, and who may write and see them.

use super::explanations::{ask, edges, node};
use super::runs::{job, until_reason};
use crate::*;

pub const MARK: &str = "/metadata/annotations/insula.dev~1sink-binding";

/// A workspace with the Broker `b`, at `http://one`.
pub async fn with_broker(server: &TestServer) -> Result<Workspace> {
    let shop = server.workspace("shop").await?;
    shop.create(definition("Broker", "Namespaced")).await?;
    shop.create(broker().with(at("http://one"))).await?;
    Ok(shop)
}

pub fn broker() -> Value {
    custom("Broker", "b")
}

pub fn at(url: &str) -> Value {
    json!({"status": {"address": {"url": url}}})
}

pub fn labelled(app: &str) -> Value {
    json!({"metadata": {"labels": {"app": app}}})
}

pub fn deployment(name: &str) -> Value {
    let pod = json!({
        "initContainers": [{"name": "init", "image": "i"}],
        "containers": [{"name": "main", "image": "i", "env": [{"name": "A", "value": "a"}]}],
    });
    let template = labelled("pods").with(json!({"spec": pod}));
    let spec = json!({"selector": {"matchLabels": {"app": "pods"}}, "template": template});
    namespaced("apps/v1", "Deployment", name).with(labelled("x")).with(json!({"spec": spec}))
}

/// Binds the objects of this one's kind that have the label `app: x` to the Broker.
pub fn binding_of(name: &str, like: &Value) -> Value {
    let selector = json!({"matchLabels": {"app": "x"}});
    namespaced("insula.dev/v1alpha1", "SinkBinding", name).with(json!({"spec": {
        "subject": {"apiVersion": like["apiVersion"], "kind": like["kind"], "selector": selector},
        "sink": {"ref": {"apiVersion": "example.com/v1", "kind": "Broker", "name": "b"}},
    }}))
}

pub fn only(name: &str) -> Value {
    json!({"spec": {"subject": {"name": name, "selector": null}}})
}

pub fn to_uri(uri: &str) -> Value {
    json!({"spec": {"sink": {"ref": null, "uri": uri}}})
}

/// Each `K_SINK` anywhere in it.
pub fn sinks(value: &Value) -> Vec<&str> {
    match value {
        Value::Object(_) if value["name"] == "K_SINK" => vec![value.text("/value")],
        Value::Object(fields) => fields.values().flat_map(sinks).collect(),
        Value::Array(items) => items.iter().flat_map(sinks).collect(),
        _ => Vec::new(),
    }
}

pub async fn until_sinks(shop: &Workspace, subject: &Value, wanted: &[&str]) -> Result<Value> {
    shop.until(subject, |it| sinks(it) == wanted).await
}

#[tokio::test]
async fn subjects_follow_their_sink_and_are_undone_with_the_binding() -> Result<()> {
    let server = TestServer::on_disk().await?;
    let shop = with_broker(&server).await?;
    let idle = server.settled().await?;
    let early = shop.create(deployment("early")).await?;
    let binding = shop.create(binding_of("web", &early)).await?;
    let late = shop.create(deployment("late")).await?;
    assert_eq!(sinks(&late), ["http://one"; 2]);
    until_sinks(&shop, &early, &["http://one"; 2]).await?;
    assert_eq!(until_reason(&shop, &binding, "Ready").await?["status"]["sinkUri"], "http://one");

    let server = server.restart().await?;
    shop.patch(broker(), at("http://two")).await?;
    until_sinks(&shop, &late, &["http://two"; 2]).await?;
    assert!(sinks(&shop.patch(&late, labelled("y")).await?).is_empty());
    assert_eq!(sinks(&shop.patch(&late, labelled("x")).await?), ["http://two"; 2]);

    shop.patch(&binding, only("late")).await?;
    let undone = until_sinks(&shop, &early, &[]).await?;
    assert_eq!((&undone["spec"], undone.text(MARK)), (&early["spec"], ""));
    shop.delete(&binding).await?;
    until_sinks(&shop, &late, &[]).await?;
    eventually("its controller is gone", async || {
        let now = server.settled().await?;
        ensure!((now.controllers, now.routes) == (idle.controllers, idle.routes), "{now:?}");
        Ok(())
    })
    .await
}

#[tokio::test]
async fn ready_says_what_is_missing_and_an_address_outlasts_its_sink() -> Result<()> {
    let server = TestServer::start().await?;
    let (shop, web) = (server.workspace("shop").await?, deployment("web"));
    let binding = shop.create(binding_of("web", &web).with(only("web"))).await?;
    until_reason(&shop, &binding, "SinkNotFound").await?;
    shop.create(definition("Broker", "Namespaced")).await?;
    shop.create(broker()).await?;
    until_reason(&shop, &binding, "SinkNotAddressable").await?;
    shop.patch(broker(), at("http://one/a/b")).await?;
    until_reason(&shop, &binding, "SubjectNotFound").await?;
    shop.create(web.clone()).await?;
    until_reason(&shop, &binding, "Ready").await?;
    shop.patch(&binding, json!({"spec": {"sink": {"uri": "c?d"}}})).await?;
    until_sinks(&shop, &web, &["http://one/a/c?d"; 2]).await?;

    shop.delete(broker()).await?;
    until_reason(&shop, &binding, "SinkNotFound").await?;
    assert_eq!(sinks(&shop.update(web.clone()).await?), ["http://one/a/c?d"; 2]);

    let service = json!({"ref": {"apiVersion": "v1", "kind": "Service", "name": "s"}, "uri": null});
    shop.patch(&binding, json!({"spec": {"sink": service}})).await?;
    until_sinks(&shop, &web, &[]).await?;
    shop.create(namespaced("v1", "Service", "s").with(json!({"spec": {"ports": [{"port": 80}]}})))
        .await?;
    until_sinks(&shop, &web, &["http://s.default.svc.cluster.local"; 2]).await?;
    shop.patch(&binding, json!({"spec": {"podTemplatePath": "/spec/other"}})).await?;
    until_reason(&shop, &binding, "NoPodTemplate").await?;
    assert!(sinks(&shop.get(&web).await?).is_empty());
    Ok(())
}

#[tokio::test]
async fn the_oldest_binding_has_a_subject_until_it_goes() -> Result<()> {
    let server = TestServer::start().await?;
    let (shop, web) = (with_broker(&server).await?, deployment("web"));
    let older = shop.create(binding_of("z", &web)).await?;
    let newer = binding_of("a", &web).with(only("web")).with(to_uri("https://other/"));
    shop.create(newer.clone()).await?;
    assert_eq!(sinks(&shop.create(web.clone()).await?), ["http://one"; 2]);
    until_reason(&shop, &newer, "SubjectTaken").await?;
    shop.delete(&older).await?;
    until_sinks(&shop, &web, &["https://other/"; 2]).await?;
    until_reason(&shop, &newer, "Ready").await.map(drop)
}

#[tokio::test]
async fn a_bad_binding_is_refused_with_the_field_at_fault() -> Result<()> {
    let server = TestServer::start().await?;
    let root = server.root();
    for (spec, field) in [
        (json!({"subject": {"name": "web"}}), "spec.subject.selector"),
        (json!({"subject": {"selector": null}}), "spec.subject"),
        (json!({"subject": {"namespace": "other"}}), "spec.subject.namespace"),
        (json!({"subject": {"apiVersion": "a/b/c"}}), "spec.subject.apiVersion"),
        (json!({"subject": {"selector": {"matchLabels": {"a b": "c"}}}}), "spec.subject.selector"),
        (json!({"sink": {"ref": null}}), "spec.sink"),
        (json!({"sink": {"ref": null, "uri": "/path"}}), "spec.sink.uri"),
        (json!({"sink": {"uri": "http://elsewhere"}}), "spec.sink.uri"),
        (json!({"podTemplatePath": "spec.template"}), "spec.podTemplatePath"),
        (json!({"podTemplatePath": "/status/template"}), "spec.podTemplatePath"),
    ] {
        let bad = binding_of("bad", &job("")).with(json!({"spec": spec}));
        let refusal = root.create(bad).await.refusal()?;
        assert!(refusal.code == 422 && refusal.message.contains(field), "{spec}: {refusal}");
    }
    let binding = root.create(binding_of("good", &job(""))).await?;
    let status =
        root.patch(format!("{}/status", binding.path()), json!({"status": {"sinkUri": "x"}}));
    assert_eq!(status.await.refusal()?.code, 403);
    Ok(())
}

#[tokio::test]
async fn its_writer_must_be_able_to_get_the_sink_and_patch_the_subject() -> Result<()> {
    let server = TestServer::with(with_people).await?;
    let shop = with_broker(&server).await?;
    let ann =
        shop.admit("ann", json!([rule("create patch", "insula.dev", "sinkbindings")])).await?;
    let wanted = binding_of("web", &deployment("")).with(only("web"));
    let mut patch_one = rule("patch", "apps", "deployments");
    patch_one["resourceNames"] = json!(["web"]);
    for (name, rule, lack) in [
        ("reader", rule("get", "example.com", "brokers"), "cannot get resource \"brokers\""),
        ("patcher", patch_one, "cannot patch resource \"deployments\""),
    ] {
        let refusal = ann.create(wanted.clone()).await.refusal()?;
        assert!(refusal.code == 403 && refusal.message.contains(lack), "{refusal}");
        shop.create_all([cluster_role(name, json!([rule])), binding(name, "ann")]).await?;
    }
    ann.create(wanted.clone()).await?;
    for spec in [
        json!({"subject": {"name": "other"}}),
        json!({"subject": {"name": null, "selector": {}}}),
        json!({"sink": {"ref": {"namespace": "kube-system"}}}),
        json!({"sink": {"ref": {"kind": "NotYetDefined"}}}),
    ] {
        assert_eq!(ann.patch(&wanted, json!({"spec": spec})).await.refusal()?.code, 403, "{spec}");
    }
    Ok(())
}

#[tokio::test]
async fn a_graph_shows_bindings_as_far_as_the_caller_may_read() -> Result<()> {
    let server = TestServer::with(with_people).await?;
    let shop = with_broker(&server).await?;
    let binding = shop.create(binding_of("bind", &deployment(""))).await?;
    shop.create_all([deployment("one"), deployment("two")]).await?;
    until_reason(&shop, &binding, "Ready").await?;
    let all = ["bind > b", "bind > one", "bind > two"];
    assert_eq!(edges(&ask(&shop, "", json!({})).await?), all);
    assert_eq!(edges(&ask(&shop, "sinkbinding/bind", json!({})).await?), all);
    assert_eq!(edges(&ask(&shop, "deploy/one", json!({})).await?), all[..2]);
    assert_eq!(edges(&ask(&shop, "broker/b", json!({})).await?), all[..1]);

    let ann = shop.admit("ann", json!([rule("get", "insula.dev", "sinkbindings")])).await?;
    let seen = ask(&ann, "", json!({})).await?;
    assert_eq!(edges(&seen), ["bind > ?"; 2]);
    let bob = shop.admit("bob", json!([rule("get", "apps", "deployments")])).await?;
    assert_eq!(ask(&bob, "deploy/one", json!({})).await?["edges"], json!([]));

    shop.delete(broker()).await?;
    until_reason(&shop, &binding, "SinkNotFound").await?;
    let graph = ask(&shop, "", json!({})).await?;
    assert_eq!(node(&graph, "b")["problem"], "Absent");
    assert_eq!(node(&graph, "bind")["reason"], "SinkNotFound");
    assert_eq!(ask(&ann, "", json!({})).await?["edges"], seen["edges"]);
    Ok(())
}

#[tokio::test]
async fn no_deletion_waits_for_a_binding() -> Result<()> {
    let server = TestServer::start().await?;
    let shop = with_broker(&server).await?;
    let batch = shop.create(namespace("batch")).await?;
    for place in ["default", "batch"] {
        let binding = binding_of("jobs", &job(""))
            .with(json!({"spec": {"sink": {"ref": {"namespace": "default"}}}}));
        shop.create(binding.in_namespace(place)).await?;
        let job = shop.create(job("j").with(labelled("x")).in_namespace(place)).await?;
        assert_eq!(sinks(&job), ["http://one"]);
    }
    for doomed in [batch, definition("Broker", "Namespaced")] {
        shop.delete(&doomed).await?;
        shop.until_gone(&doomed).await?;
    }
    server.root().delete(workspace("shop")).await?;
    server.root().until_gone(workspace("shop")).await
}
