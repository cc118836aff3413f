//! A host's authenticator, admission and definitions hold in every workspace.

use std::sync::{Arc, Mutex};

use insula::k8s_openapi::api::core::v1::Namespace;
use insula::{AdmissionRequest, Builder, Denial, User};
use kube::{Api, ResourceExt};

use super::embedding::{embedded, made_in, mounted};
use super::webhooks::{hook, hooks, reaching_loopback};
use crate::*;

async fn sign(mut request: AdmissionRequest) -> Result<Value, Denial> {
    request.object["data"]["by"] = format!("{} in {}", request.user.name, request.workspace).into();
    Ok(request.object)
}

async fn complaint(builder: Builder) -> Result<String> {
    Ok(builder.start().await.err().context("it started")?.to_string())
}

#[tokio::test]
async fn an_authenticator_is_asked_about_what_the_server_does_not_know() -> Result<()> {
    let builder = with_people(embedded()).authenticator(async |head| {
        let session = head.headers.get("x-session")?.to_str().ok()?;
        assert_ne!(session, "broken");
        Some(User::authenticated(session.strip_prefix("of-")?, ["customers"]))
    });
    let (_server, root, _host) = mounted(builder).await?;
    let with = |session| root.with_header("x-session", session);
    assert_eq!(with("broken").who_am_i().await.refusal()?.code, 500);
    assert_eq!(with("forged").who_am_i().await.refusal()?.code, 401);
    assert_eq!(with("of-dan").who_am_i().await?["username"], "dan");
    assert_eq!(with("of-dan").with_token("ann").who_am_i().await?["username"], "ann");
    assert_eq!(with("of-dan").create(config_map("a")).await.refusal()?.code, 403);
    Ok(())
}

#[tokio::test]
async fn a_mutator_has_the_last_word_over_a_tenants_webhook() -> Result<()> {
    let server = reaching_loopback(embedded()).mutate("configmaps", sign).start().await?;
    let shop = made_in(&server, "root:shop").await?;
    let forge = json!([{"op": "add", "path": "/data", "value": {"by": "nobody", "hook": "ran"}}]);
    let webhook =
        Webhook::start(move |_| std::future::ready(Webhook::patch(forge.clone()))).await?;
    let signature = "kcp-admin in root:shop";
    assert_eq!(shop.create(config_map("a")).await?["data"], json!({"by": signature}));
    shop.delete(shop.create(config_map("b")).await?).await?;

    shop.create(hooks("Mutating", [hook("forge", webhook.client(), "configmaps")])).await?;
    let patched = shop.patch(config_map("a"), json!({"data": null})).await?;
    assert_eq!(patched["data"], json!({"by": signature, "hook": "ran"}));
    assert!(shop.create(secret("a")).await?["data"].is_null());
    Ok(())
}

#[tokio::test]
async fn a_validator_sees_each_write_of_a_client_and_can_look_around() -> Result<()> {
    let seen = Arc::new(Mutex::new(Vec::new()));
    let log = seen.clone();
    let builder = embedded().validate("secrets", move |request| {
        let AdmissionRequest { operation, name, dry_run, object, old_object, .. } = &request;
        let present = [object, old_object].map(Value::is_object);
        log.lock().unwrap().push(format!("{operation:?} {name} {present:?} {dry_run}"));
        async move {
            let namespaces = Api::<Namespace>::all(request.server.client(&request.workspace));
            let namespace = namespaces.get(&request.namespace).await?;
            namespace.labels().get("frozen").map_or(Ok(()), |_| Err("it is frozen".into()))
        }
    });
    let server = builder.start().await?;
    let shop = made_in(&server, "root:shop").await?;
    let owner = shop.create(config_map("owner")).await?;
    shop.post(format!("{}?dryRun=All", secret("a").collection()), secret("a")).await?;
    let kept = shop.create(secret("a").owned_by(&owner, false)).await?;
    shop.patch(&kept, json!({"stringData": {"a": "b"}})).await?;

    shop.patch(namespace("default"), json!({"metadata": {"labels": {"frozen": ""}}})).await?;
    let refusal = shop.delete(&kept).await.refusal()?;
    assert_eq!(
        (refusal.code, &*refusal.message),
        (403, "secrets \"a\" is forbidden: it is frozen")
    );
    shop.delete(&owner).await?;
    shop.until_gone(&kept).await?;
    let expected = [
        "Create a [true, false] true",
        "Create a [true, false] false",
        "Update a [true, true] false",
        "Delete a [false, true] false",
    ];
    assert_eq!(*seen.lock().unwrap(), expected);
    Ok(())
}

#[tokio::test]
async fn a_faulty_mutator_fails_only_its_own_request() -> Result<()> {
    let builder = embedded().mutate("*", async |mut request| {
        match request.name.as_str() {
            "panics" => panic!("sesame"),
            "empties" => request.object = Value::Null,
            "mistypes" => request.object["data"] = json!(7),
            "spoils" => request.object["data"] = json!({"no spaces": ""}),
            "moves" => request.object["metadata"]["namespace"] = json!("kube-system"),
            _ => {}
        }
        Ok(request.object)
    });
    let server = builder.start().await?;
    let shop = made_in(&server, "root:shop").await?;
    for (name, code) in
        [("panics", 500), ("empties", 500), ("mistypes", 500), ("spoils", 422), ("moves", 400)]
    {
        let refusal = shop.create(config_map(name)).await.refusal()?;
        assert!(refusal.code == code && !refusal.message.contains("sesame"), "{name}: {refusal}");
    }
    shop.create(config_map("fine")).await?;
    Ok(())
}

#[tokio::test]
async fn a_shared_kind_is_published_watched_charged_and_collected_everywhere() -> Result<()> {
    let server = embedded().crd(definition("Widget", "Namespaced")).start().await?;
    let (shop, blog) = (made_in(&server, "root:shop").await?, made_in(&server, "root:blog").await?);
    for document in ["apis/example.com/v1", "openapi/v2", "openapi/v3/apis/example.com/v1"] {
        assert!(shop.get(document).await?.to_string().contains("Widget"), "{document}");
    }
    let widgets = custom("Widget", "").collection();
    let mut watch = shop.watch(&widgets).await?;
    let limit = shop.create(quota("q", json!({"count/widgets.example.com": "1"}))).await?;
    let widget = shop.create(custom("Widget", "a")).await?;
    assert_eq!(shop.create(custom("Widget", "b")).await.refusal()?.code, 403);
    shop.until(&limit, |it| it["status"]["used"]["count/widgets.example.com"] == "1").await?;
    blog.create(custom("Widget", "b")).await?;
    shop.patch(&widget, json!({"spec": 1})).await?;

    let dependent = shop.create(config_map("a").owned_by(&widget, true)).await?;
    shop.delete_with(&widget, "Foreground").await?;
    shop.until_gone(&dependent).await?;
    shop.until_gone(&widget).await?;
    assert_eq!(watch.next(2).await?, ["ADDED a", "MODIFIED a"]);
    assert_eq!(names(&blog.list(&widgets).await?), ["b"]);
    assert!(shop.list(definition("Widget", "").collection()).await?.is_empty());

    let root = Workspace::over(server.client("root"));
    root.until_gone(root.delete(workspace("blog")).await?).await
}

#[tokio::test]
async fn a_shared_kind_follows_the_hosts_schema_over_a_restart() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let start = |properties: Value| {
        let schema = json!({"type": "object", "properties": properties});
        let widgets = definition_with_schema("Widget", "Namespaced", schema);
        embedded().data_dir(folder.path()).crd(widgets).start()
    };
    let server = start(json!({"size": {"type": "integer"}})).await?;
    let root = Workspace::over(server.client("root"));
    let wrong = custom("Widget", "a").with(json!({"size": "large"}));
    assert_eq!(root.create(wrong).await.refusal()?.code, 422);
    let widget = root.create(custom("Widget", "a")).await?;
    server.stop().await;

    let server = start(json!({"size": {"type": "integer", "default": 3}})).await?;
    assert_eq!(Workspace::over(server.client("root")).get(&widget).await?["size"], 3);
    Ok(())
}

#[tokio::test]
async fn a_tenant_cannot_take_a_shared_kinds_names() -> Result<()> {
    let server = embedded().crd(definition("Widget", "Namespaced")).start().await?;
    let shop = made_in(&server, "root:shop").await?;
    let namesake = definition("Gadget", "Cluster");
    let namesake = namesake.with(json!({"spec": {"names": {"kind": "Widget"}}}));
    for taken in [definition("Widget", "Cluster"), namesake] {
        assert_eq!(shop.create(taken).await.refusal()?.code, 403);
    }
    shop.create(definition("Gadget", "Cluster")).await?;
    Ok(())
}

#[tokio::test]
async fn a_mistake_in_the_settings_stops_the_start() -> Result<()> {
    let widgets = || definition("Widget", "Namespaced");
    for (builder, cause) in [
        (embedded().crd(definition("Widget", "Everywhere")), "spec.scope"),
        (embedded().crd(widgets()).crd(widgets()), "widgets.example.com"),
        (embedded().crd(config_map("a")), "not a CustomResourceDefinition"),
        (embedded().crd_files("absent.yaml"), "absent.yaml"),
        (embedded().mutate("ConfigMap", sign), "names no resource"),
        (embedded().mutate("deployments", sign), "deployments.apps"),
    ] {
        let complaint = complaint(builder).await?;
        assert!(complaint.contains(cause), "{complaint}");
    }
    Ok(())
}
