//! The words in which stories of shared APIs are told, and what a provider can write.

use crate::*;

pub const APIS: &str = "apis.kcp.io/v1alpha2";
pub const OLDER: &str = "apis.kcp.io/v1alpha1";

/// A revision of a namespaced kind in `example.com/v1` that takes any fields.
pub fn schema(prefix: &str, kind: &str) -> Value {
    schema_from(prefix, definition(kind, "Namespaced"))
}

pub fn schema_from(prefix: &str, mut definition: Value) -> Value {
    for version in definition["spec"]["versions"].as_array_mut().into_iter().flatten() {
        version["schema"] = version["schema"]["openAPIV3Schema"].take();
    }
    let name = format!("{prefix}.{}", definition.name());
    cluster_scoped(OLDER, "APIResourceSchema", &name).with(json!({"spec": definition["spec"]}))
}

/// The part of an export that lists these schemas.
pub fn offering(schemas: &[&Value]) -> Value {
    let resource = |it: &&Value| {
        let spec = &it["spec"];
        json!({"name": spec["names"]["plural"], "group": spec["group"], "schema": it.name()})
    };
    json!({"spec": {"resources": schemas.iter().map(resource).collect::<Vec<_>>()}})
}

pub fn api_export(name: &str) -> Value {
    cluster_scoped(APIS, "APIExport", name)
}

/// Binds the export `api` of a provider, and is named after that workspace.
pub fn api_binding(provider: &Workspace) -> Value {
    let name = provider.path().rsplit(':').next().unwrap_or_default();
    let export = json!({"path": provider.path(), "name": "api"});
    cluster_scoped(APIS, "APIBinding", name)
        .with(json!({"spec": {"reference": {"export": export}}}))
}

/// A new workspace whose export `api` has this schema.
pub async fn provider(server: &TestServer, name: &str, schema: Value) -> Result<Workspace> {
    let provider = server.workspace(name).await?;
    let schema = provider.create(schema).await?;
    provider.create(api_export("api").with(offering(&[&schema]))).await?;
    Ok(provider)
}

/// A new workspace that has bound it.
pub async fn consumer(server: &TestServer, name: &str, provider: &Workspace) -> Result<Workspace> {
    let consumer = server.workspace(name).await?;
    let binding = consumer.create(api_binding(provider)).await?;
    ensure!(binding["status"]["phase"] == "Bound", "{binding}");
    Ok(consumer)
}

/// `acme` exports Widgets, and `shop` binds them.
pub async fn acme_and_shop(server: &TestServer) -> Result<(Workspace, Workspace)> {
    let acme = provider(server, "acme", schema("a", "Widget")).await?;
    let shop = consumer(server, "shop", &acme).await?;
    Ok((acme, shop))
}

pub async fn identity_of(provider: &Workspace) -> Result<String> {
    Ok(provider.get(api_export("api")).await?.text("/status/identityHash").into())
}

/// Waits until a condition has this reason, or with none until it is true.
pub async fn until_condition(
    workspace: &Workspace,
    object: &Value,
    kind: &str,
    reason: &str,
) -> Result<Value> {
    let is_so = |it: &Value| match reason {
        "" => it["status"] == "True",
        _ => it["status"] == "False" && it["reason"] == reason,
    };
    workspace.until(object, |it| is_so(it.condition(kind))).await
}

fn secret_ref(name: &str) -> Value {
    json!({"spec": {"identity": {"secretRef": {"namespace": "default", "name": name}}}})
}

#[tokio::test]
async fn an_export_has_its_identity_at_once_and_keeps_it() -> Result<()> {
    let server = TestServer::start().await?;
    let acme = server.workspace("acme").await?;
    let forged = json!({"status": {"identityHash": "forged"}});
    let export = acme.create(api_export("api").with(forged.clone())).await?;
    let identity = export.text("/status/identityHash");
    assert_eq!((identity.len(), export.condition("IdentityValid").text("/status")), (64, "True"));
    assert_eq!(export["metadata"]["annotations"]["kcp.io/path"], "root:acme");
    let status = format!("{}/status", export.path());
    assert_eq!(acme.patch(status, forged).await.refusal()?.code, 403);

    acme.delete(&export).await?;
    assert_eq!(acme.create(api_export("api")).await?.text("/status/identityHash"), identity);
    let key = secret("api").in_namespace("kcp-system");
    acme.patch(&key, json!({"data": {"key": "b3RoZXI="}})).await?;
    let export =
        until_condition(&acme, &export, "IdentityValid", "IdentityVerificationFailed").await?;
    assert_eq!(export.text("/status/identityHash"), identity);
    Ok(())
}

#[tokio::test]
async fn an_export_waits_for_the_secret_that_it_names() -> Result<()> {
    let server = TestServer::start().await?;
    let acme = server.workspace("acme").await?;
    acme.create(api_export("api").with(secret_ref("mine"))).await?;
    let binding = acme.create(api_binding(&acme)).await?;
    assert_eq!(binding["status"]["phase"], "Binding");

    acme.create(secret("mine").with(json!({"stringData": {"key": "abc"}}))).await?;
    until_condition(&acme, &binding, "Ready", "").await?;
    let sha256_of_abc = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
    assert_eq!(identity_of(&acme).await?, sha256_of_abc);
    Ok(())
}

#[tokio::test]
async fn a_slice_lists_the_url_while_something_binds_its_export() -> Result<()> {
    let server = TestServer::start().await?;
    let (acme, shop) = acme_and_shop(&server).await?;
    let slice = cluster_scoped(OLDER, "APIExportEndpointSlice", "api");
    let listed = acme.until(&slice, |it| it.items("/status/endpoints").len() == 1).await?;
    let id = listed["metadata"]["annotations"]["kcp.io/cluster"].text("");
    let url = listed.text("/status/endpoints/0/url");
    assert!(
        url.starts_with("https://") && url.ends_with(&format!("/services/apiexport/{id}/api")),
        "{url}"
    );

    shop.delete(api_binding(&acme)).await?;
    acme.until(&slice, |it| it.items("/status/endpoints").is_empty()).await?;
    acme.delete(&slice).await?;
    acme.until(&slice, |it| it.uid() != listed.uid()).await?;
    acme.delete(api_export("api")).await?;
    acme.until_gone(&slice).await
}

#[tokio::test]
async fn bad_schemas_and_exports_are_refused_with_the_cause() -> Result<()> {
    let server = TestServer::start().await?;
    let acme = server.workspace("acme").await?;
    let good = schema("a", "Widget");
    let untyped = schema_from("a", definition_with_schema("Widget", "Cluster", json!({})));
    let secrets = json!({"spec": {"group": "", "names": {"plural": "secrets"}}});
    let claiming = |claim| api_export("e").with(json!({"spec": {"permissionClaims": [claim]}}));
    let misnamed =
        json!({"spec": {"resources": [{"name": "as", "group": "a.b", "schema": "a.bs.a.b"}]}});
    for (object, code, cause) in [
        (
            good.clone().with(json!({"metadata": {"name": "widgets.example.com"}})),
            422,
            "metadata.name",
        ),
        (untyped, 422, "type: Required value"),
        (good.clone().with(secrets), 403, "secrets is built in"),
        (good.clone().with(json!({"spec": {"group": "apis.kcp.io"}})), 403, "reserved group"),
        (api_export("e").with(misnamed), 422, ".as.a.b"),
        (api_export("e").with(offering(&[&good, &good])), 422, "Duplicate"),
        (claiming(json!({"group": "a.b", "resource": "as", "verbs": ["*"]})), 403, "identityHash"),
        (claiming(json!({"resource": "secrets"})), 422, "verbs"),
    ] {
        let refusal = acme.create(object).await.refusal()?;
        assert!(refusal.code == code && refusal.message.contains(cause), "{cause}: {refusal:?}");
    }
    acme.create(good.clone()).await?;
    assert_eq!(acme.patch(&good, json!({"spec": {"scope": "Cluster"}})).await.refusal()?.code, 422);
    Ok(())
}

#[tokio::test]
async fn either_version_can_be_written_back_without_loss() -> Result<()> {
    let server = TestServer::start().await?;
    let acme = server.workspace("acme").await?;
    acme.create(schema("a", "Widget")).await?;
    let older = |it: &Value| it.clone().with(json!({"apiVersion": OLDER}));
    let spec = json!({
        "latestResourceSchemas": ["a.widgets.example.com"],
        "permissionClaims": [{"resource": "secrets", "all": true}],
    });
    let written = acme.create(older(&api_export("api")).with(json!({"spec": spec}))).await?;
    let export = acme.get(api_export("api")).await?;
    assert_eq!(export["spec"]["resources"][0]["name"], "widgets");
    assert_eq!(acme.get(&written).await?["spec"], written["spec"]);

    let narrow = json!({"spec": {"permissionClaims": [{"resource": "secrets", "verbs": ["get"]}]}});
    acme.patch(&export, narrow).await?;
    let claim = json!({"resource": "secrets", "state": "Accepted", "verbs": ["get"], "selector": {"matchLabels": {"a": "b"}}});
    let claims = json!({"spec": {"permissionClaims": [claim]}});
    let binding = acme.create(api_binding(&acme).with(claims)).await?;
    let seen = acme.get(older(&binding)).await?;
    assert_eq!(
        seen["status"]["appliedPermissionClaims"],
        json!([{"resource": "secrets", "all": true}])
    );
    assert_eq!(acme.update(seen).await?.version(), binding.version());
    assert_eq!(acme.get(&binding).await?, binding);
    Ok(())
}
