//! Reconcilers that ask for a shape rather than a kind.

use insula::Builder;
use insula::runtime::shapes::{Condition, Conditions, EnvVar, WithPodTemplate};
use insula::runtime::{self, Duck, Next, Reconciler};
use kube::ResourceExt;

use super::controllers::Diary;
use super::exports::{api_binding, consumer, provider, schema};
use crate::*;

fn as_duck(value: Option<&str>) -> Value {
    json!({"metadata": {"labels": {"example.com/duck": value}}})
}

fn app(kind: &str, name: &str) -> Value {
    let containers = json!([{"name": "c", "ports": [{"port": 1}]}]);
    custom(kind, name)
        .with(json!({"spec": {"size": 1, "template": {"spec": {"containers": containers}}}}))
}

fn is_stamped(app: &Value) -> bool {
    app.condition("Ready")["status"] == "True"
}

/// Gives each container its workspace's path, and makes the object Ready.
async fn stamp(app: Duck<WithPodTemplate>, context: runtime::Context) -> kube::Result<Next> {
    if app.name_any() == "hangs" {
        std::future::pending::<()>().await;
    }
    let app = app.patch(&context, |it: &mut WithPodTemplate| {
        for container in it.spec.template.containers_mut() {
            container.env = vec![EnvVar::new("HOME", context.path())];
        }
    });
    let ready = |it: &mut Conditions| it.set(Condition::new("Ready", true));
    app.await?.patch(&context, ready).await.map(|_| Next::Never)
}

fn stamping(diary: &Diary) -> impl Fn(Builder) -> Builder + Send + Sync + use<> {
    let diary = diary.clone();
    move |builder| {
        let (ducks, diary) = (Reconciler::duck("stamp", "example.com/duck=true"), diary.clone());
        builder.reconciler_with(ducks, move |kind, context| {
            diary.note(&format!("start {} in {}", kind.kind, context.path()));
            let farewell = diary.on_drop(format!("stop {} in {}", kind.kind, context.path()));
            move |app, context| {
                let _alive = &farewell;
                stamp(app, context)
            }
        })
    }
}

#[tokio::test]
async fn a_reconciler_runs_for_each_kind_while_it_has_the_label() -> Result<()> {
    let diary = Diary::default();
    let server = TestServer::with(stamping(&diary)).await?;
    let shop = server.workspace("shop").await?;
    let [first, mut second] = ["First", "Second"].map(|kind| definition(kind, "Namespaced"));
    second["spec"]["versions"][0]["subresources"] = json!({"status": {}});
    shop.create_all([first.clone().with(as_duck(Some("true"))), second.clone()]).await?;
    diary.until("start First in root:shop", 1).await?;
    shop.create_all([app("First", "a"), app("Second", "b")]).await?;
    let stamped = shop.until(app("First", "a"), is_stamped).await?;
    let env = json!([{"name": "HOME", "value": "root:shop"}]);
    let container = json!({"name": "c", "ports": [{"port": 1}], "env": env});
    assert_eq!(
        stamped["spec"],
        json!({"size": 1, "template": {"spec": {"containers": [container]}}})
    );
    server.settled().await?;
    assert!(!is_stamped(&shop.get(app("Second", "b")).await?));

    shop.create(app("First", "hangs")).await?;
    shop.patch(&second, as_duck(Some("true"))).await?;
    shop.until(app("Second", "b"), is_stamped).await?;
    shop.patch(&first, as_duck(None)).await?;
    diary.until("stop First in root:shop", 1).await?;
    shop.create(app("First", "late")).await?;
    server.settled().await?;
    assert!(!is_stamped(&shop.get(app("First", "late")).await?));
    shop.delete(&second).await?;
    diary.until("stop Second in root:shop", 1).await?;
    assert_eq!(diary.count("start Second in root:shop"), 1);
    Ok(())
}

#[tokio::test]
async fn an_object_that_does_not_fit_is_reported_and_skipped() -> Result<()> {
    let server = TestServer::with(stamping(&Diary::default())).await?;
    let root = server.root();
    root.create(definition("App", "Namespaced").with(as_duck(Some("true")))).await?;
    let odd = root.create(custom("App", "odd").with(json!({"spec": {"template": "text"}}))).await?;
    let event = root.until(format!("{EVENTS}/does-not-fit.{}", odd.uid()), |_| true).await?;
    assert!(event.text("/message").contains("invalid type: string"), "{event}");
    root.patch(&odd, app("App", "odd")).await?;
    root.until(&odd, is_stamped).await.map(drop)
}

#[tokio::test]
async fn a_kind_of_every_workspace_is_reconciled_where_it_has_objects() -> Result<()> {
    let diary = Diary::default();
    let (plug_in, apps) =
        (stamping(&diary), definition("App", "Namespaced").with(as_duck(Some("true"))));
    let server = TestServer::with(move |it| plug_in(it.crd(&apps))).await?;
    let (shop, _) = (server.workspace("shop").await?, server.workspace("idle").await?);
    shop.until(shop.create(app("App", "a")).await?, is_stamped).await?;
    assert_eq!(diary.count("start App in root:idle"), 0);
    server.root().delete(workspace("shop")).await?;
    diary.until("stop App in root:shop", 1).await
}

#[tokio::test]
async fn a_bound_kind_has_the_labels_of_its_own_exports_schema() -> Result<()> {
    let diary = Diary::default();
    let server = TestServer::with(stamping(&diary)).await?;
    let mut tenants = Vec::new();
    for (name, label) in [("acme", Some("true")), ("zeta", Some("true")), ("plain", None)] {
        let provider = provider(&server, name, schema("a", "App").with(as_duck(label))).await?;
        let tenant = consumer(&server, &format!("of-{name}"), &provider).await?;
        tenant.create(app("App", "a")).await?;
        tenants.push((tenant, api_binding(&provider)));
    }
    for (tenant, _) in &tenants[..2] {
        let stamped = tenant.until(app("App", "a"), is_stamped).await?;
        assert_eq!(stamped.text("/spec/template/spec/containers/0/env/0/value"), tenant.path());
    }
    let [(acme, binding), (_, other), (plain, _)] = &tenants[..] else { unreachable!() };
    acme.delete(binding).await?;
    diary.until("stop App in root:of-acme", 1).await?;
    acme.until_gone(binding).await?;
    acme.create(other.clone()).await?;
    acme.until(acme.create(app("App", "b")).await?, is_stamped).await?;
    assert!(!is_stamped(&plain.get(app("App", "a")).await?));
    assert_eq!(diary.count("stop App in root:of-zeta"), 0);
    Ok(())
}

#[tokio::test]
async fn a_bad_selector_is_refused_at_the_start() {
    let server =
        TestServer::with(|it| it.reconciler(Reconciler::duck("stamp", "a b"), stamp)).await;
    assert!(server.is_err_and(|why| why.to_string().contains("is not a label selector")));
}
