//! The APIs that a workspace gets from its type.

use super::exports::*;
use crate::*;

const BINDINGS: &str = "apis/apis.kcp.io/v1alpha2/apibindings";

fn binding_to(exports: &[&str]) -> Value {
    let entry =
        |it: &&str| it.rsplit_once(':').map(|(path, name)| json!({"path": path, "export": name}));
    json!({"defaultAPIBindings": exports.iter().filter_map(entry).collect::<Vec<_>>()})
}

fn claiming(resources: &[&str]) -> Value {
    let claim = |it: &&str| json!({"resource": it, "verbs": ["get"]});
    json!({"spec": {"permissionClaims": resources.iter().map(claim).collect::<Vec<_>>()}})
}

async fn until_ready(parent: &Workspace, name: &str) -> Result<Value> {
    parent.until(workspace(name), |it| it["status"]["phase"] == "Ready").await
}

#[tokio::test]
async fn a_workspace_is_ready_with_its_types_apis_and_its_creator_needs_no_right_to_them()
-> Result<()> {
    let server = TestServer::with(with_people).await?;
    let (root, acme) = (server.root(), provider(&server, "acme", schema("a", "Widget")).await?);
    acme.patch(api_export("api"), claiming(&["secrets"])).await?;
    let base = binding_to(&["root:acme:api", "root:tenancy.kcp.io", "root:later"]);
    let shop =
        binding_to(&["root:acme:api"]).with(json!({"extend": {"with": [type_reference("base")]}}));
    root.create_all([workspace_type("base", base), workspace_type("shop", shop)]).await?;
    let ann = root
        .admit(
            "ann",
            json!([rule("create get use", "tenancy.kcp.io", "workspaces workspacetypes")]),
        )
        .await?;

    let web = ann.typed_child("web", "shop").await?;
    server.settled().await?;
    let waiting = ann.get(workspace("web")).await?;
    assert_eq!(waiting["status"]["initializers"], json!(["system:apibindings"]));
    assert_eq!(waiting.condition("APIBindingsInitialized")["message"], "root:later does not exist");
    root.create(api_export("later")).await?;
    until_ready(&ann, "web").await?;
    web.create(custom("Widget", "w")).await?;
    let bindings = web.list(BINDINGS).await?;
    assert_eq!(bindings.len(), 2);
    assert_eq!(bindings[0]["spec"]["permissionClaims"][0]["state"], "Accepted");

    web.delete(&bindings[1]).await?;
    server.settled().await?;
    assert_eq!(names(&web.list(BINDINGS).await?), [bindings[0].name()]);
    Ok(())
}

#[tokio::test]
async fn maintained_bindings_come_back_and_follow_the_type_and_the_export() -> Result<()> {
    let server = TestServer::on_disk().await?;
    let (root, baseline) = (server.root(), server.settled().await?.controllers);
    let acme = provider(&server, "acme", schema("a", "Widget")).await?;
    provider(&server, "zeta", schema("a", "Gadget")).await?;
    let spec =
        binding_to(&["root:acme:api"]).with(json!({"defaultAPIBindingLifecycle": "Maintain"}));
    let shop = root.create(workspace_type("shop", spec)).await?;
    let web = root.typed_child("web", "shop").await?;
    until_ready(&root, "web").await?;
    let server = server.restart().await?;

    let binding = web.list(BINDINGS).await?.remove(0);
    web.delete(&binding).await?;
    web.until(&binding, |it| it.uid() != binding.uid()).await?;
    for claims in [&["secrets", "configmaps"][..], &["configmaps"]] {
        acme.patch(api_export("api"), claiming(claims)).await?;
        web.until(&binding, |it| it.items("/spec/permissionClaims").len() == claims.len()).await?;
    }
    root.patch(&shop, json!({"spec": binding_to(&["root:zeta:api"])})).await?;
    server.settled().await?;
    web.create_all([custom("Widget", "w"), custom("Gadget", "g")]).await?;
    assert_eq!(
        web.get(LOGICAL_CLUSTER).await?.condition("APIBindingsReconciled")["status"],
        "True"
    );

    for name in ["web", "acme", "zeta"] {
        root.delete(workspace(name)).await?;
        root.until_gone(workspace(name)).await?;
    }
    assert_eq!(server.settled().await?.controllers, baseline);
    Ok(())
}

#[tokio::test]
async fn listing_an_export_takes_the_right_to_bind_that_very_one() -> Result<()> {
    let server = TestServer::with(with_people).await?;
    let (root, acme) = (server.root(), provider(&server, "acme", schema("a", "Widget")).await?);
    let ann = root.admit("ann", json!([rule("*", "tenancy.kcp.io", "*")])).await?;
    for export in ["root:acme:api", "root:acme:absent", "root:absent:api"] {
        let refusal = ann.create(workspace_type("shop", binding_to(&[export]))).await.refusal()?;
        let cause = format!("update WorkspaceType: no permission to bind to export {export}");
        assert!(refusal.code == 403 && refusal.message.ends_with(&cause), "{refusal}");
    }
    acme.admit("ann", json!([rule("bind", "apis.kcp.io", "apiexports")])).await?;
    let shop = ann.create(workspace_type("shop", binding_to(&["root:acme:api"]))).await?;

    root.delete(workspace("acme")).await?;
    root.until_gone(workspace("acme")).await?;
    provider(&server, "acme", schema("a", "Widget")).await?;
    let id = root.get(workspace("acme")).await?["spec"]["cluster"].take();
    let forged = json!({"metadata": {"annotations": {"internal.insula.dev/export-clusters": id}}});
    ann.patch(&shop, forged).await?;
    let web = ann.typed_child("web", "shop").await?;
    server.settled().await?;
    assert!(web.list(BINDINGS).await?.is_empty());

    root.patch(&shop, json!({})).await?;
    until_ready(&root, "web").await.map(drop)
}
