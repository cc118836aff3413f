//! What a workspace gets by binding an export, and what it cannot get.

use futures_util::future::join_all;

use super::exports::*;
use super::policies::{in_force, policy, reference_to, taking};
use super::webhooks::{hook, hooks, reaching_loopback};
use crate::*;

const WIDGETS: &str = "apis/example.com/v1/widgets";

fn sized_in(prefix: &str, size: Value) -> Value {
    let schema = json!({"type": "object", "properties": {"size": size}});
    schema_from(prefix, definition_with_schema("Widget", "Namespaced", schema))
}

fn widget(name: &str, size: Value) -> Value {
    custom("Widget", name).with(json!({"size": size}))
}

#[tokio::test]
async fn a_bound_kind_is_served_from_the_reply_on_and_only_there() -> Result<()> {
    let server = TestServer::on_disk().await?;
    let mut numbers = sized_in("a", json!({"type": "integer"}));
    numbers["spec"]["versions"][0]["additionalPrinterColumns"] =
        json!([{"name": "Size", "type": "integer", "jsonPath": ".size"}]);
    let acme = provider(&server, "acme", numbers).await?;
    let shop = consumer(&server, "shop", &acme).await?;
    shop.create(widget("w", json!(3))).await?;
    let _server = server.restart().await?;

    assert_eq!(shop.create(widget("x", json!("large"))).await.refusal()?.code, 422);
    assert_eq!(acme.get(WIDGETS).await.refusal()?.code, 404);
    assert!(shop.list(definition("Widget", "Cluster").collection()).await?.is_empty());
    assert_eq!(shop.get("apis/example.com/v1").await?["resources"][0]["kind"], "Widget");
    assert!(
        shop.get("openapi/v3/apis/example.com/v1")
            .await?
            .to_string()
            .contains("com.example.v1.Widget")
    );
    let table = shop
        .request("GET", WIDGETS)
        .header("accept", "application/json;as=Table;g=meta.k8s.io;v=v1");
    assert_eq!(table.value().await?["rows"][0]["cells"], json!(["w", 3]));
    let applied = widget("w", json!(4));
    let apply = shop.request("PATCH", format!("{}?fieldManager=other", applied.path()));
    let conflict = apply.body("application/apply-patch+yaml", applied.to_string()).value().await;
    assert_eq!(conflict.refusal()?.code, 409);
    Ok(())
}

#[tokio::test]
async fn one_name_from_two_exports_stays_apart() -> Result<()> {
    let server = TestServer::start().await?;
    let acme = provider(&server, "acme", sized_in("a", json!({"type": "integer"}))).await?;
    let zeta = provider(&server, "zeta", sized_in("a", json!({"type": "string"}))).await?;
    let (shop, blog) =
        (consumer(&server, "shop", &acme).await?, consumer(&server, "blog", &zeta).await?);
    let [of_acme, of_zeta] =
        [identity_of(&acme).await?, identity_of(&zeta).await?].map(|it| format!("{WIDGETS}:{it}"));
    let mut watch = server.wildcard().watch(&of_zeta).await?;
    shop.create(widget("number", json!(3))).await?;
    blog.create(widget("word", json!("large"))).await?;

    assert_eq!(names(&server.wildcard().list(&of_acme).await?), ["number"]);
    assert_eq!(watch.next(1).await?, ["ADDED word"]);
    assert_eq!(names(&shop.list(&of_acme).await?), ["number"]);
    assert_eq!(shop.get(&of_zeta).await.refusal()?.code, 404);
    assert_eq!(server.wildcard().get(WIDGETS).await.refusal()?.code, 404);
    Ok(())
}

#[tokio::test]
async fn binding_takes_the_right_and_tells_nothing_without_it() -> Result<()> {
    let server = TestServer::with(with_people).await?;
    let acme = provider(&server, "acme", schema("a", "Widget")).await?;
    let shop = server.workspace("shop").await?;
    let ann = shop.admit("ann", json!([rule("*", "*", "*")])).await?;
    for (path, name) in [("root:acme", "api"), ("root:acme", "absent"), ("root:absent", "api")] {
        let reference = json!({"spec": {"reference": {"export": {"path": path, "name": name}}}});
        let refusal = ann.create(api_binding(&acme).with(reference)).await.refusal()?;
        let wanted =
            format!("unable to create APIBinding: no permission to bind to export {path}:{name}");
        assert!(refusal.code == 403 && refusal.message.ends_with(&wanted), "{refusal:?}");
    }
    let slice = cluster_scoped(OLDER, "APIExportEndpointSlice", "s");
    let slice = slice.with(json!({"spec": {"export": {"path": "root:acme", "name": "api"}}}));
    assert_eq!(ann.create(slice).await.refusal()?.code, 403);

    acme.create(cluster_role("binder", json!([rule("bind", "apis.kcp.io", "apiexports")]))).await?;
    let grant = acme.create(cluster_binding("binder", "ann")).await?;
    let binding = ann.create(api_binding(&acme)).await?;
    let forged = json!({
        "metadata": {"labels": {"internal.apis.kcp.io/export": "x"}, "finalizers": null},
        "status": {"apiExportClusterName": "root", "boundResources": null},
    });
    assert_eq!(
        ann.patch(format!("{}/status", binding.path()), forged.clone()).await.refusal()?.code,
        403
    );
    let patched = ann.patch(&binding, forged).await?;
    for kept in ["/status", "/metadata/labels", "/metadata/finalizers"] {
        assert_eq!(patched.pointer(kept), binding.pointer(kept));
    }
    let elsewhere = json!({"spec": {"reference": {"export": {"path": "root:shop"}}}});
    assert!(
        ann.patch(&binding, elsewhere).await.refusal()?.message.contains("must not be changed")
    );

    acme.delete(&grant).await?;
    assert_eq!(ann.patch(&binding, answering("secrets", "Accepted")).await.refusal()?.code, 403);
    ann.patch(&binding, answering("secrets", "Rejected")).await?;
    Ok(())
}

fn answering(resource: &str, state: &str) -> Value {
    let claim = json!({"resource": resource, "verbs": ["get"], "state": state, "selector": {"matchAll": true}});
    json!({"spec": {"permissionClaims": [claim]}})
}

#[tokio::test]
async fn the_status_follows_the_exports_claims_and_annotations() -> Result<()> {
    let server = TestServer::start().await?;
    let (acme, shop) = acme_and_shop(&server).await?;
    let binding = shop.patch(api_binding(&acme), answering("secrets", "Accepted")).await?;
    assert_eq!(binding.condition("PermissionClaimsValid")["reason"], "InvalidPermissionClaims");
    assert!(binding.items("/status/appliedPermissionClaims").is_empty());

    let claims = json!([{"resource": "secrets", "verbs": ["get"]}]);
    let metadata = json!({"annotations": {"extra.apis.kcp.io/plan": "gold"}});
    acme.patch(
        api_export("api"),
        json!({"metadata": metadata, "spec": {"permissionClaims": claims}}),
    )
    .await?;
    let binding = until_condition(&shop, &binding, "PermissionClaimsValid", "").await?;
    assert_eq!(binding["status"]["exportPermissionClaims"], claims);
    assert_eq!(binding["status"]["appliedPermissionClaims"][0]["selector"]["matchAll"], true);
    assert_eq!(binding["metadata"]["annotations"]["extra.apis.kcp.io/plan"], "gold");

    let mut narrowed = answering("secrets", "Accepted");
    narrowed["spec"]["permissionClaims"][0]["selector"] = json!({"matchLabels": {"a": "b"}});
    assert!(shop.patch(&binding, narrowed).await.refusal()?.message.contains("immutable"));
    let rejected = shop.patch(&binding, answering("secrets", "Rejected")).await?;
    assert!(rejected.items("/status/appliedPermissionClaims").is_empty());
    Ok(())
}

#[tokio::test]
async fn a_name_has_one_holder_and_passes_on_when_it_is_free() -> Result<()> {
    let server = TestServer::start().await?;
    let (acme, shop) = acme_and_shop(&server).await?;
    let zeta = provider(&server, "zeta", schema("a", "Widget")).await?;
    let refusal = shop.create(definition("Widget", "Namespaced")).await.refusal()?;
    assert!(refusal.message.ends_with("resource is bound by APIBinding \"acme\""), "{refusal:?}");
    let second = shop.create(api_binding(&zeta)).await?;
    assert_eq!(second.condition("Ready")["reason"], "NamingConflicts");
    shop.delete(api_binding(&acme)).await?;
    until_condition(&shop, &second, "Ready", "").await?;

    let namesake = definition("Gadget", "Namespaced")
        .with(json!({"spec": {"names": {"shortNames": ["widget"]}}}));
    shop.create(namesake.clone()).await?;
    until_condition(&shop, &namesake, "NamesAccepted", "ShortNamesConflict").await?;
    shop.delete(&second).await?;
    until_condition(&shop, &namesake, "Established", "").await?;
    let third = shop.create(api_binding(&acme)).await?;
    assert_eq!(third["status"]["phase"], "Binding");
    shop.delete(&namesake).await?;
    until_condition(&shop, &third, "Ready", "").await.map(drop)
}

#[tokio::test]
async fn of_racing_bindings_and_definitions_exactly_one_wins() -> Result<()> {
    let server = TestServer::start().await?;
    let mut rivals = vec![definition("Widget", "Namespaced")];
    for name in ["a", "b", "c"] {
        rivals.push(api_binding(&provider(&server, name, schema("a", "Widget")).await?));
    }
    for round in 0..12 {
        let shop = server.workspace(&format!("shop{round}")).await?;
        rivals.rotate_left(1);
        let outcomes = join_all(rivals.iter().map(|it| shop.create(it.clone()))).await;
        let (written, refused): (Vec<_>, Vec<_>) = outcomes.into_iter().partition(Result::is_ok);
        let winners = written.iter().flatten().filter(|it| it["status"]["phase"] != "Binding");
        assert_eq!(winners.count(), 1, "{written:?}");
        for outcome in refused {
            assert!(outcome.refusal()?.message.contains("bound by APIBinding"));
        }
    }
    Ok(())
}

#[tokio::test]
async fn consumers_follow_a_new_schema_unless_their_objects_cannot() -> Result<()> {
    let server = TestServer::start().await?;
    let acme = provider(&server, "acme", sized_in("a", json!({"type": "integer"}))).await?;
    let (shop, binding) = (consumer(&server, "shop", &acme).await?, api_binding(&acme));
    let plain = shop.create(custom("Widget", "plain")).await?;
    let mut watch = shop.watch(format!("{WIDGETS}?resourceVersion={}", plain.version())).await?;

    let (next, more) =
        (sized_in("b", json!({"type": "integer", "default": 7})), schema("a", "Gadget"));
    acme.patch(api_export("api"), offering(&[&next, &more])).await?;
    until_condition(&shop, &binding, "BindingUpToDate", "APIResourceSchemaInvalid").await?;
    acme.create_all([next, more]).await?;
    until_condition(&shop, &binding, "BindingUpToDate", "").await?;
    assert_eq!(shop.get(&plain).await?["size"], 7);
    shop.create(custom("Gadget", "g")).await?;
    while watch.next_or_end().await?.is_some() {}

    let wide = acme.create(schema_from("c", definition("Widget", "Cluster"))).await?;
    acme.patch(api_export("api"), offering(&[&wide])).await?;
    let behind =
        until_condition(&shop, &binding, "BindingUpToDate", "APIResourceSchemaInvalid").await?;
    assert_eq!(behind.condition("Ready")["status"], "True");
    shop.delete(&plain).await?;
    until_condition(&shop, &binding, "BindingUpToDate", "").await?;
    shop.create(cluster_scoped("example.com/v1", "Widget", "wide")).await?;
    assert!(shop.exists(custom("Gadget", "g")).await?);
    Ok(())
}

#[tokio::test]
async fn the_providers_policy_caps_what_a_consumer_allows() -> Result<()> {
    let server = TestServer::with(with_people).await?;
    let (acme, shop) = acme_and_shop(&server).await?;
    let ann = shop.admit("ann", json!([rule("*", "*", "*")])).await?;
    ann.create(custom("Widget", "early")).await?;
    acme.patch(api_export("api"), json!({"spec": {"maximalPermissionPolicy": {"local": {}}}}))
        .await?;
    assert!(ann.get(WIDGETS).await.refusal()?.message.contains("maximal permission policy"));
    assert_eq!(
        ann.get(format!("{WIDGETS}:{}", identity_of(&acme).await?)).await.refusal()?.code,
        403
    );

    acme.create(cluster_role("reader", json!([rule("list watch", "example.com", "widgets")])))
        .await?;
    let everybody = json!({"subjects": [{"kind": "Group", "name": "apis.kcp.io:binding:system:authenticated"}]});
    let grant = acme.create(cluster_binding("reader", "all").with(everybody)).await?;
    assert_eq!(names(&ann.list(WIDGETS).await?), ["early"]);
    assert_eq!(ann.create(custom("Widget", "late")).await.refusal()?.code, 403);
    ann.create(config_map("unaffected")).await?;

    let mut watch = ann.watch(WIDGETS).await?;
    acme.delete(&grant).await?;
    while watch.next_or_end().await?.is_some() {}

    // The consumer's admin cannot borrow a name that the provider trusts.
    acme.create(cluster_binding("reader", "apis.kcp.io:binding:bob")).await?;
    shop.create(cluster_binding("cluster-admin", "bob")).await?;
    shop.with_token("bob").get(WIDGETS).await?;
    shop.with_header("impersonate-user", "bob").get(WIDGETS).await?;
    let refusal = ann.with_header("impersonate-user", "bob").get(WIDGETS).await.refusal()?;
    assert!(refusal.message.contains("maximal permission policy"), "{refusal}");

    // The provider can name the service account of one consumer.
    let account = shop.with_token(&shop.token_for("default", json!({})).await?);
    let local =
        json!({"subjects": [{"kind": "User", "name": "system:serviceaccount:default:default"}]});
    shop.create(cluster_binding("cluster-admin", "account").with(local)).await?;
    assert_eq!(account.get(WIDGETS).await.refusal()?.code, 403);
    let id = super::export_url::id_of(&shop).await?;
    let name = format!("apis.kcp.io:binding:system:kcp:serviceaccount:{id}:default:default");
    acme.create(cluster_binding("reader", &name)).await?;
    account.get(WIDGETS).await.map(drop)
}

#[tokio::test]
async fn a_binding_has_kcps_columns_and_subresources_and_its_identity_needs_no_grant() -> Result<()>
{
    let server = TestServer::with(with_people).await?;
    let (acme, shop) = acme_and_shop(&server).await?;
    let ann = shop.admit("ann", json!([rule("list", "example.com", "widgets")])).await?;
    ann.get(format!("{WIDGETS}:{}", identity_of(&acme).await?)).await?;
    assert_eq!(ann.get(format!("{WIDGETS}:other")).await.refusal()?.code, 404);

    let path = api_binding(&acme).path();
    assert_eq!(shop.get(format!("{path}/status")).await.refusal()?.code, 403);
    let as_table = "application/json;as=Table;g=meta.k8s.io;v=v1";
    let table = shop.request("GET", path).header("accept", as_table).value().await?;
    let columns: Vec<_> =
        table.items("/columnDefinitions").iter().map(|it| it.text("/name")).collect();
    assert_eq!(columns, ["Name", "Age", "Ready"]);
    Ok(())
}

#[tokio::test]
async fn the_providers_webhooks_and_policies_judge_only_what_it_exports() -> Result<()> {
    let server = TestServer::with(reaching_loopback).await?;
    let (acme, shop) = acme_and_shop(&server).await?;
    acme.create(config_map("ban").with(json!({"data": {"name": "banned"}}))).await?;
    let ban =
        policy("widgets", "object.metadata.name != params.data.name").with(taking("ConfigMap"));
    acme.create_all([ban, in_force(reference_to("ban"))]).await?;
    let webhook = Webhook::start(async |request| {
        let from = &request["object"]["metadata"]["annotations"]["kcp.io/cluster"];
        Webhook::patch(json!([{"op": "add", "path": "/from", "value": from}]))
    })
    .await?;
    acme.create(hooks("Mutating", [hook("a", webhook.client(), "*")])).await?;

    let widget = shop.create(custom("Widget", "w")).await?;
    assert_eq!(widget["from"], widget["metadata"]["annotations"]["kcp.io/cluster"]);
    assert_eq!(shop.create(custom("Widget", "banned")).await.refusal()?.code, 422);
    let calls = webhook.calls();
    shop.create(secret("private")).await?;
    assert_eq!(webhook.calls(), calls);
    Ok(())
}

#[tokio::test]
async fn a_workload_kind_that_stores_nothing_can_be_replaced() -> Result<()> {
    let server = TestServer::start().await?;
    let standing_in = |kind: &str, group: &str, name: &str| {
        definition(kind, "Namespaced")
            .with(json!({"metadata": {"name": name}, "spec": {"group": group}}))
    };
    let pods = standing_in("Pod", "", "pods.core");
    let acme = provider(&server, "acme", schema_from("a", pods.clone())).await?;
    let shop = server.workspace("shop").await?;
    let real = shop.create(pod_requesting("real", "1")).await?;
    assert!(shop.create(pods).await.refusal()?.message.contains("stores some"));
    let binding = shop.create(api_binding(&acme)).await?;
    assert_eq!(binding.condition("Ready")["reason"], "NamingConflicts");
    shop.delete(&real).await?;
    until_condition(&shop, &binding, "Ready", "").await?;

    shop.create(quota("pods", json!({"count/pods": "1"}))).await?;
    let odd = |name| namespaced("v1", "Pod", name).with(json!({"anything": 1}));
    assert_eq!(shop.create(odd("a")).await?["anything"], 1);
    assert_eq!(shop.create(odd("b")).await.refusal()?.code, 403);
    let listed = shop.get("api/v1").await?;
    assert_eq!(
        listed.items("/resources").iter().filter(|it| it.text("/name").starts_with("pods")).count(),
        1
    );
    shop.delete(&binding).await?;
    shop.until_gone(&binding).await?;
    shop.create(pod_requesting("real", "1")).await?;

    shop.create(standing_in("Deployment", "apps", "deployments.apps")).await?;
    let running = |name| json!({"spec": {"template": {"spec": {"containers": [{"name": name}]}}}});
    let deployment =
        shop.create(namespaced("apps/v1", "Deployment", "d").with(running("a"))).await?;
    let patch = shop
        .request("PATCH", &deployment)
        .body("application/strategic-merge-patch+json", running("b").to_string());
    assert_eq!(patch.value().await?.items("/spec/template/spec/containers").len(), 2);
    Ok(())
}

#[tokio::test]
async fn a_binding_takes_little_room_and_no_controller() -> Result<()> {
    let server = TestServer::start().await?;
    let (acme, _first) = acme_and_shop(&server).await?;
    let blog = server.workspace("blog").await?;
    let before = server.settled().await?;
    blog.create(api_binding(&acme)).await?;
    let after = server.settled().await?;
    assert_eq!((after.controllers, after.routes), (before.controllers, before.routes));
    assert_eq!(after.store.objects, before.store.objects + 1);
    assert!(after.store.bytes - before.store.bytes < 2048, "{before:?} {after:?}");
    Ok(())
}

#[tokio::test]
async fn a_workspace_has_a_limit_on_its_bindings() -> Result<()> {
    let server = TestServer::start().await?;
    let shop = server.workspace("shop").await?;
    let named = |index| api_binding(&shop).with(json!({"metadata": {"name": format!("b{index}")}}));
    shop.create_all((0..256).map(named)).await?;
    assert!(shop.create(named(256)).await.refusal()?.message.contains("at most 256"));
    Ok(())
}
