//! What a SinkBinding does to its subjects, and to those who own them.

use super::exports::{api_binding, consumer, provider, schema};
use super::runs::{job, of_jobs, queue, until_reason};
use super::sink_bindings::*;
use crate::*;

async fn apply(shop: &Workspace, manager: &str, object: &Value) -> Result<Value> {
    let request = shop.request("PATCH", format!("{}?fieldManager={manager}", object.path()));
    request.body("application/apply-patch+yaml", object.to_string()).value().await
}

fn with_containers(containers: Value) -> Value {
    json!({"spec": {"template": {"spec": {"containers": containers}}}})
}

#[tokio::test]
async fn a_job_is_bound_as_it_is_created_and_never_stuck_afterwards() -> Result<()> {
    let server = TestServer::start().await?;
    let shop = with_broker(&server).await?;
    let [early, late] = ["early", "late"].map(|name| job(name).with(labelled("x")));
    shop.create(early.clone()).await?;
    let binding = shop.create(binding_of("jobs", &early)).await?;
    assert_eq!(sinks(&apply(&shop, "owner", &late).await?), ["http://one"]);
    let reported = until_reason(&shop, &binding, "SubjectImmutable").await?;
    assert!(reported.condition("Ready").text("/message").starts_with("Job early "), "{reported}");
    assert!(sinks(&shop.patch(&early, json!({"spec": {"parallelism": 2}})).await?).is_empty());
    shop.delete_with(&early, "Background").await?;
    until_reason(&shop, &binding, "Ready").await?;

    shop.patch(broker(), at("http://two")).await?;
    until_reason(&shop, &binding, "SubjectImmutable").await?;
    assert_eq!(sinks(&apply(&shop, "owner", &late).await?), ["http://one"]);
    shop.delete(&binding).await?;
    server.settled().await?;
    assert_eq!(sinks(&apply(&shop, "owner", &late).await?), ["http://one"]);
    Ok(())
}

#[tokio::test]
async fn a_queued_job_is_both_held_and_bound() -> Result<()> {
    let server = TestServer::start().await?;
    let shop = with_broker(&server).await?;
    let queue = shop.create(queue("jobs", json!({"maxRunning": 0})).with(of_jobs())).await?;
    shop.create(binding_of("jobs", &job(""))).await?;
    let held = shop.create(job("j").with(labelled("x"))).await?;
    shop.patch(broker(), at("http://two")).await?;
    shop.delete(&queue).await?;
    let released = shop.until(&held, |it| it["spec"]["suspend"] != true).await?;
    assert_eq!(sinks(&released), ["http://one"]);
    Ok(())
}

#[tokio::test]
async fn an_owner_that_writes_again_changes_nothing() -> Result<()> {
    let server = TestServer::start().await?;
    let shop = with_broker(&server).await?;
    shop.create(definition("App", "Namespaced")).await?;
    // Without a schema, its list of containers is owned as a whole.
    let containers = json!([{"name": "main", "unknown": 1}, {"env": [{"name": "A"}]}]);
    let app = custom("App", "web").with(labelled("x")).with(with_containers(containers));
    for (number, subject) in [deployment("web"), app].into_iter().enumerate() {
        apply(&shop, "owner", &subject).await?;
        apply(&shop, "co-owner", &subject).await?;
        shop.create(binding_of(&format!("b{number}"), &subject)).await?;
        let bound = until_sinks(&shop, &subject, &["http://one"; 2]).await?;
        let version = json!({"metadata": {"resourceVersion": bound.version()}});
        assert_eq!(apply(&shop, "owner", &subject).await?, bound);
        assert_eq!(shop.update(subject.clone().with(version)).await?, bound);
        assert_eq!(shop.update(bound.clone()).await?, bound);
        assert_eq!(apply(&shop, "co-owner", &subject).await?, bound);
        server.settled().await?;
        assert_eq!(shop.get(&subject).await?, bound);
    }
    let app = shop.get(custom("App", "web")).await?;
    assert_eq!(app.pointer("/spec/template/spec/containers/0/unknown"), Some(&json!(1)));
    Ok(())
}

#[tokio::test]
async fn a_variable_of_the_users_own_comes_back() -> Result<()> {
    let server = TestServer::start().await?;
    let shop = with_broker(&server).await?;
    let binding = shop.create(binding_of("web", &deployment(""))).await?;
    let with_own = |variable: Value| {
        let env =
            json!([variable.with(json!({"name": "K_SINK"})), {"name": "B", "value": "$(K_SINK)"}]);
        deployment("web").with(with_containers(json!([{"name": "main", "image": "i", "env": env}])))
    };
    let first = apply(&shop, "owner", &with_own(json!({"value": "mine"}))).await?;
    assert_eq!(sinks(&first), ["http://one"; 2]);
    let own = with_own(json!({"valueFrom": {"secretKeyRef": {"name": "s", "key": "k"}}}));
    let second = apply(&shop, "owner", &own).await?;
    assert_eq!(second["spec"], first["spec"]);

    // A copy from before the sink moved does not make the old address the user's.
    shop.patch(broker(), at("http://two")).await?;
    until_sinks(&shop, &own, &["http://two"; 2]).await?;
    shop.update(second.with(json!({"metadata": {"resourceVersion": null}}))).await?;
    shop.delete(&binding).await?;
    let undone = shop.until(&own, |it| it.text(MARK).is_empty()).await?;
    let env = "/spec/template/spec/containers/0/env";
    assert_eq!((undone.items(env), sinks(&undone).len()), (own.items(env), 1));
    Ok(())
}

#[tokio::test]
async fn a_copy_of_a_subject_is_left_as_it_is() -> Result<()> {
    let server = TestServer::start().await?;
    let shop = with_broker(&server).await?;
    shop.create(binding_of("web", &deployment(""))).await?;
    let web = shop.create(deployment("web")).await?;
    let spec = json!({"selector": web["spec"]["selector"], "template": web["spec"]["template"]});
    let copied = json!({"metadata": {"annotations": web["metadata"]["annotations"]}, "spec": spec});
    let set = shop.create(namespaced("apps/v1", "ReplicaSet", "web-1").with(copied)).await?;
    server.settled().await?;
    assert_eq!(shop.get(&set).await?["spec"]["template"], web["spec"]["template"]);
    Ok(())
}

#[tokio::test]
async fn the_template_may_be_anywhere_that_the_schema_keeps_it() -> Result<()> {
    let server = TestServer::start().await?;
    let shop = with_broker(&server).await?;
    let spec = json!({"schedule": "@daily", "jobTemplate": {"spec": job("")["spec"]}});
    let cron = namespaced("batch/v1", "CronJob", "cron").with(json!({"spec": spec}));
    for (subject, path) in
        [(cron, "/spec/jobTemplate/spec/template"), (pod_requesting("pod", "1"), "")]
    {
        let binding = binding_of(subject.name(), &subject);
        shop.create(binding.with(json!({"spec": {"podTemplatePath": path}}))).await?;
        assert_eq!(sinks(&shop.create(subject.with(labelled("x"))).await?), ["http://one"]);
    }

    let object = |name: &str, field: Value| json!({"type": "object", "properties": {name: field}});
    let list = json!({"type": "array", "items": object("name", json!({"type": "string"}))});
    let schema = object("spec", object("template", object("spec", object("containers", list))));
    shop.create(definition_with_schema("Strict", "Namespaced", schema)).await?;
    let strict =
        custom("Strict", "s").with(labelled("x")).with(with_containers(json!([{"name": "c"}])));
    let binding = shop.create(binding_of("strict", &strict)).await?;
    assert_eq!(shop.create(strict).await?.text(MARK), "");
    until_reason(&shop, &binding, "NoPodTemplate").await.map(drop)
}

#[tokio::test]
async fn the_subject_and_the_sink_may_be_of_shared_or_bound_kinds() -> Result<()> {
    let server = TestServer::with(|it| it.crd(definition("Broker", "Namespaced"))).await?;
    let acme = provider(&server, "acme", schema("a", "App")).await?;
    let shop = consumer(&server, "shop", &acme).await?;
    let app = custom("App", "a").with(labelled("x")).with(with_containers(json!([{"name": "c"}])));
    let binding = binding_of("apps", &app);
    shop.create_all([app.clone(), binding.clone(), broker().with(at("http://one"))]).await?;
    until_sinks(&shop, &app, &["http://one"]).await?;
    shop.patch(broker(), at("http://two")).await?;
    until_sinks(&shop, &app, &["http://two"]).await?;
    shop.delete(api_binding(&acme)).await?;
    until_reason(&shop, &binding, "SubjectNotFound").await.map(drop)
}
