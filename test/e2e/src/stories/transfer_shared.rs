//! Imports of workspaces that have types, or share APIs.

use super::exports::*;
use super::transfer::{below, export, import};
use super::transfer_refusals::{edited, refused};
use super::webhooks::ADMISSION;
use crate::*;

const BINDINGS: &str = "apis/apis.kcp.io/v1alpha2/apibindings";

fn creates_workspaces() -> Value {
    json!([rule("create get", "tenancy.kcp.io", "workspaces")])
}

#[tokio::test]
async fn types_and_apis_within_the_subtree_are_those_of_the_copy() -> Result<()> {
    let (server, other) = (TestServer::with(with_people).await?, TestServer::start().await?);
    let org = server.workspace("org").await?;
    let acme = org.child("acme").await?;
    let widgets = schema("a", "Widget");
    acme.create(api_export("api").with(offering(&[&widgets]))).await?;
    let defaults = json!({"defaultAPIBindings": [{"path": acme.path(), "export": "api"}]});
    let base = json!({"extend": {"with": [type_reference("root:universal")]}});
    org.create(workspace_type("shop", defaults.with(base))).await?;
    // The schema comes after the binding that needs it.
    let shop = org.typed_child("shop", "root:org:shop").await?;
    eventually("it has a binding", async || shop.list(BINDINGS).await?.pop().context("no")).await?;
    acme.create(widgets).await?;
    let widget =
        eventually("it is bound", async || shop.create(custom("Widget", "w")).await).await?;
    shop.create(secret("s").owned_by(&widget, true)).await?;
    let file = export(&org).await?;

    let ann = server.root().admit("ann", creates_workspaces()).await?;
    for (server, importer) in [(&server, ann), (&other, other.root())] {
        let copy = import(&importer, "copy", &file).await?;
        let made = copy.until(workspace("shop"), |it| it["status"]["phase"] == "Ready").await?;
        assert_eq!(made["spec"]["type"]["path"], "root:copy");
        server.settled().await?;
        let (shop, provider) = (below(&copy, "shop"), copy.get(workspace("acme")).await?);
        let bindings = shop.list(BINDINGS).await?;
        assert_eq!(bindings.len(), 1);
        assert_eq!(bindings[0]["status"]["apiExportClusterName"], provider["spec"]["cluster"]);
        assert!(shop.exists(secret("s")).await?);
        shop.delete(&widget).await?;
        shop.until_gone(secret("s")).await?;
    }
    Ok(())
}

#[tokio::test]
async fn a_provider_outside_has_its_say() -> Result<()> {
    let server = TestServer::with(with_people).await?;
    let (acme, shop) = acme_and_shop(&server).await?;
    shop.create(custom("Widget", "w")).await?;
    let file = export(&shop).await?;
    let ann = server.root().admit("ann", creates_workspaces()).await?;
    refused(&server, &ann, &file, "no permission to bind").await?;

    acme.admit("ann", json!([rule("bind", "apis.kcp.io", "apiexports")])).await?;
    let rules = json!([{
        "apiGroups": ["*"], "apiVersions": ["*"], "operations": ["CREATE"], "resources": ["widgets"],
    }]);
    let policy = cluster_scoped(ADMISSION, "ValidatingAdmissionPolicy", "p").with(json!({"spec": {
        "matchConstraints": {"resourceRules": rules},
        "validations": [{"expression": "false", "message": "sold out"}],
    }}));
    let in_force = cluster_scoped(ADMISSION, "ValidatingAdmissionPolicyBinding", "b")
        .with(json!({"spec": {"policyName": "p", "validationActions": ["Deny"]}}));
    acme.create_all([policy, in_force.clone()]).await?;
    refused(&server, &ann, &file, "sold out").await?;
    acme.delete(in_force).await?;
    assert!(import(&ann, "copy", &file).await?.exists(custom("Widget", "w")).await?);
    Ok(())
}

#[tokio::test]
async fn a_file_cannot_claim_an_identity() -> Result<()> {
    let server = TestServer::start().await?;
    let acme = provider(&server, "acme", schema("a", "Widget")).await?;
    let rival = provider(&server, "rival", schema("a", "Widget")).await?;
    let file = edited(&export(&rival).await?, |_| {});
    let (own, coveted) = (identity_of(&rival).await?, identity_of(&acme).await?);
    let copy = import(&server.root(), "copy", &file.replace(&own, &coveted)).await?;
    assert_eq!(identity_of(&copy).await?, own);
    Ok(())
}

#[tokio::test]
async fn a_type_takes_the_right_to_use_it_and_then_gives_all_that_it_would() -> Result<()> {
    let server = TestServer::with(with_people).await?;
    let (root, acme) = (server.root(), provider(&server, "acme", schema("a", "Widget")).await?);
    let defaults = json!([{"path": acme.path(), "export": "api"}]);
    let spec = json!({"initializer": true, "defaultAPIBindings": defaults});
    root.create(workspace_type("shop", spec)).await?;
    let shop = root.typed_child("shop", "root:shop").await?;
    eventually("it is bound", async || shop.create(custom("Widget", "w")).await).await?;
    let finished = edited(&export(&shop).await?, |lines| {
        let cluster = lines.iter_mut().find(|it| it["object"]["kind"] == "LogicalCluster");
        cluster.into_iter().for_each(|it| it["object"]["status"] = json!({"phase": "Ready"}));
    });
    let ann = root.admit("ann", creates_workspaces()).await?;
    refused(&server, &ann, &finished, "unable to use workspace type").await?;

    root.grant_on_type("ann", "use", "shop").await?;
    let copy = import(&ann, "copy", &finished).await?;
    assert!(copy.exists(custom("Widget", "w")).await?);
    let waiting = json!(["root:shop"]);
    ann.until(workspace("copy"), |it| it["status"]["initializers"] == waiting).await?;
    Ok(())
}
