//! A platform's backend. Each sign-up gets a workspace with a quota, and a token for it. The
//! Kubernetes API is served by the same axum app, below `/kube`.
//!
//! `cargo run -p insula-examples --example platform` plays two customers. With `-- --serve` it
//! then keeps running.

use anyhow::{Context, Result, ensure};
use axum::Router;
use axum::extract::{Path, State};
use axum::http::{Request, StatusCode};
use axum::routing::post;
use insula::{Handle, Server};
use k8s_openapi::api::core::v1::{ConfigMap, ServiceAccount};
use k8s_openapi::api::rbac::v1::ClusterRoleBinding;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind, Patch, PatchParams, PostParams};
use kube::{Api, Client, Config};
use serde_json::{from_value, json};
use tokio::net::TcpListener;

#[tokio::main]
async fn main() -> Result<()> {
    let socket = TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}", socket.local_addr()?);
    // Add `.data_dir("data")` to keep the customers over a restart.
    let builder = Server::builder().without_listener().external_url(format!("{url}/kube"));
    let server = builder.start().await?;
    let app = Router::new()
        .route("/sign-up/{name}", post(sign_up))
        .nest_service("/kube", server.service())
        .with_state(server.handle());
    let serving = tokio::spawn(axum::serve(socket, app).into_future());

    play_customers(&url).await?;
    if std::env::args().any(|argument| argument == "--serve") {
        println!("try: curl -X POST {url}/sign-up/you");
        serving.await??;
    }
    server.stop().await;
    Ok(())
}

/// Answers with a token for the new workspace.
async fn sign_up(
    State(server): State<Handle>,
    Path(name): Path<String>,
) -> Result<String, (StatusCode, String)> {
    // A colon would ask for a workspace inside somebody else's.
    if !name.chars().all(|it| it.is_ascii_alphanumeric()) {
        return Err((StatusCode::BAD_REQUEST, "a name has only letters and digits".into()));
    }
    open_account(&server, &name).await.map_err(|error| match error.downcast() {
        Ok(kube::Error::Api(status)) => {
            (status.code.try_into().unwrap_or(StatusCode::BAD_REQUEST), status.message)
        }
        _ => (StatusCode::INTERNAL_SERVER_ERROR, "the sign-up failed".into()),
    })
}

async fn open_account(server: &Handle, name: &str) -> Result<String> {
    // The quota lives in the parent, out of the customer's reach, and binds from the start.
    let kind = GroupVersionKind::gvk("insula.dev", "v1alpha1", "WorkspaceQuota");
    let kind = ApiResource::from_gvk(&kind);
    let hard = json!({"count/configmaps": "10", "storage.bytes": "1Mi"});
    let quota =
        DynamicObject::new(name, &kind).data(json!({"spec": {"workspace": name, "hard": hard}}));
    let quotas = Api::<DynamicObject>::all_with(server.client("root"), &kind);
    quotas.patch(name, &PatchParams::apply("platform"), &Patch::Apply(quota)).await?;
    let workspace = server.create_workspace(&format!("root:{name}")).await?;

    let options = PostParams::default();
    let accounts = Api::<ServiceAccount>::default_namespaced(workspace.clone());
    accounts.create(&options, &from_value(json!({"metadata": {"name": "owner"}}))?).await?;
    let binding = from_value(json!({
        "metadata": {"name": "owner"},
        "roleRef": {"kind": "ClusterRole", "name": "cluster-admin"},
        "subjects": [{"kind": "ServiceAccount", "namespace": "default", "name": "owner"}],
    }))?;
    Api::<ClusterRoleBinding>::all(workspace).create(&options, &binding).await?;
    let issued = accounts.create_token_request("owner", &options, &Default::default()).await?;
    Ok(from_value(json!(issued)["status"]["token"].take())?)
}

/// Uses the platform from outside, over HTTP.
async fn play_customers(url: &str) -> Result<()> {
    let connect = |url: &str, token: Option<&str>| -> Result<Client> {
        let mut config = Config::new(url.parse()?);
        // Plain HTTP needs none of the system's certificates.
        config.root_cert = Some(Vec::new());
        config.auth_info.token = token.map(Into::into);
        Ok(config.try_into()?)
    };
    let website = connect(url, None)?;
    let sign_up = async |name: &str| -> Result<String> {
        let request = Request::post(format!("/sign-up/{name}")).body(Vec::new())?;
        Ok(website.request_text(request).await?)
    };
    let config_maps = |name: &str, token: &str| -> Result<Api<ConfigMap>> {
        let client = connect(&format!("{url}/kube/clusters/root:{name}"), Some(token))?;
        Ok(Api::default_namespaced(client))
    };
    let (ann, bob) = (sign_up("ann").await?, sign_up("bob").await?);
    ensure!(sign_up("ann").await.is_err(), "a name was given out twice");

    let note = from_value(json!({"metadata": {"generateName": "note-"}}))?;
    let (options, notes) = (PostParams::default(), config_maps("ann", &ann)?);
    let mut refusal = None;
    for _ in 0..=10 {
        refusal = notes.create(&options, &note).await.err();
    }
    let Some(kube::Error::Api(refusal)) = refusal else { anyhow::bail!("the quota did not bind") };
    ensure!(refusal.message.contains("exceeded quota"), "{refusal}");
    println!("ann fills her workspace: {}", refusal.message);

    config_maps("bob", &bob)?.create(&options, &note).await?;
    println!("bob still has room");
    let trespass = config_maps("ann", &bob)?.list(&Default::default()).await;
    trespass.err().context("bob has read ann's workspace")?;
    println!("bob cannot read ann's workspace");
    Ok(())
}

#[test]
fn each_customer_gets_a_workspace_with_a_quota() -> Result<()> {
    main()
}
