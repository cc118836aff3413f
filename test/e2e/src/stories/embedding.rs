//! A host reaches its server with no socket, or mounts it in its own.

use std::net::SocketAddr;
use std::pin::pin;

use futures_util::TryStreamExt;
use insula::k8s_openapi::api::core::v1::ConfigMap;
use insula::{Builder, Server, User};
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Api, ResourceExt};
use tokio::net::TcpListener;
use tokio::task::JoinSet;

use crate::*;

const CONFIG_MAPS: &str = "api/v1/namespaces/default/configmaps";

pub fn embedded() -> Builder {
    Server::builder().without_listener()
}

pub async fn made_in(server: &Server, path: &str) -> Result<Workspace> {
    Ok(Workspace::over(server.create_workspace(path).await?))
}

/// Serves the API over plain HTTP below `/kube`, until the set is dropped.
pub async fn mounted(builder: Builder) -> Result<(Server, Workspace, JoinSet<()>)> {
    let socket = TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}/kube", socket.local_addr()?);
    let server = builder.external_url(&url).start().await?;
    let app = axum::Router::new().nest_service("/kube", server.service());
    let mut host = JoinSet::new();
    let app = app.into_make_service_with_connect_info::<SocketAddr>();
    host.spawn(async { axum::serve(socket, app).await.expect("it never ends") });
    let mut config = kube::Config::new(url.parse()?);
    (config.root_cert, config.default_retry) = (Some(Vec::new()), false);
    Ok((server, Workspace::over(config.try_into()?).at("root"), host))
}

#[tokio::test]
async fn a_kube_watcher_follows_its_own_workspace_with_no_socket() -> Result<()> {
    let server = embedded().start().await?;
    let (shop, blog) = (made_in(&server, "root:shop").await?, made_in(&server, "root:blog").await?);
    let maps = Api::<ConfigMap>::default_namespaced(server.client("root:shop"));
    let mut seen = pin!(watcher(maps, watcher::Config::default().labels("a")).applied_objects());
    for name in ["prices", "stock"] {
        let labels = json!({"metadata": {"labels": {"a": "b"}}});
        blog.create(config_map(&format!("not-{name}")).with(labels.clone())).await?;
        shop.create(config_map(name).with(labels)).await?;
        assert_eq!(in_time(name, seen.try_next()).await??.context("it ended")?.name_any(), name);
    }
    Ok(())
}

#[tokio::test]
async fn a_users_client_has_that_users_rights() -> Result<()> {
    let server = embedded().start().await?;
    let shop = made_in(&server, "root:shop").await?;
    made_in(&server, "root:blog").await?;
    let ann = User { name: "ann".into(), ..User::default() };
    let ann_in = |path| Workspace::over(server.client_as(path, ann.clone()));
    assert_eq!(ann_in("root:shop").list(CONFIG_MAPS).await.refusal()?.code, 403);

    shop.admit("ann", json!([rule("list", "", "configmaps")])).await?;
    ann_in("root:shop").list(CONFIG_MAPS).await?;
    assert_eq!(ann_in("root:shop").create(config_map("a")).await.refusal()?.code, 403);
    assert_eq!(ann_in("root:blog").list(CONFIG_MAPS).await.refusal()?.code, 403);
    assert_eq!(ann_in("root:shop").who_am_i().await?["groups"], json!(["system:authenticated"]));
    Ok(())
}

#[tokio::test]
async fn a_bad_path_reaches_nothing() -> Result<()> {
    let server = embedded().start().await?;
    for (path, code) in [("", 400), ("root/api/v1/secrets?", 400), ("root:absent", 404)] {
        let answer = Workspace::over(server.client(path)).list(CONFIG_MAPS).await;
        assert_eq!(answer.refusal()?.code, code, "{path}");
    }
    let complaint = made_in(&server, "shop").await.err().context("it was made")?;
    assert!(complaint.to_string().contains("root:shop"), "{complaint}");
    Ok(())
}

#[tokio::test]
async fn a_server_that_goes_ends_its_watches_and_frees_its_folder() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let mut outliving = Vec::new();
    for (name, drains) in [("dropped", false), ("stopped", true), ("again", false)] {
        let server = embedded().data_dir(folder.path()).start().await?;
        let root = Workspace::over(server.client("root"));
        root.create(secret(name)).await?;
        assert_eq!(root.list("api/v1/secrets").await?.len(), outliving.len() + 1);
        let unread = root.watch(CONFIG_MAPS).await?;
        let mut watch = root.watch("api/v1/pods?allowWatchBookmarks=true").await?;
        if drains {
            server.stop().await;
            assert_eq!(watch.event().await?["type"], "BOOKMARK");
        } else {
            drop(server);
        }
        while watch.next_or_end().await?.is_some() {}
        assert_eq!(root.list(CONFIG_MAPS).await.refusal()?.code, 503);
        outliving.push(unread);
    }
    Ok(())
}

#[tokio::test]
async fn mounted_under_a_prefix_it_authenticates_streams_and_knows_its_url() -> Result<()> {
    let (server, anonymous, _host) = mounted(with_people(embedded())).await?;
    let shop = made_in(&server, "root:shop").await?;
    shop.admit("ann", json!([rule("*", "", "secrets")])).await?;
    assert_eq!(anonymous.list(CONFIG_MAPS).await.refusal()?.code, 401);

    let ann = anonymous.at("root:shop").with_token("ann");
    let mut watch = ann.watch("api/v1/secrets").await?;
    for name in ["a", "b"] {
        ann.create(secret(name)).await?;
        assert_eq!(watch.next(1).await?, [format!("ADDED {name}")]);
    }

    let url = format!("{}/clusters/root:shop", server.url());
    let root = Workspace::over(server.client("root"));
    assert_eq!(root.get(workspace("shop")).await?["spec"]["URL"], url);
    let address = ann.get("api").await?["serverAddressByClientCIDRs"][0]["serverAddress"].take();
    assert_eq!(format!("http://{}/kube", address.text("")), server.url());
    let kubeconfig = server.kubeconfig();
    assert!(kubeconfig.contains("/kube/clusters/root") && !kubeconfig.contains("authority"));

    server.stop().await;
    while watch.next_or_end().await?.is_some() {}
    assert_eq!(ann.get("api").await.refusal()?.code, 503);
    Ok(())
}

#[tokio::test]
async fn service_accounts_get_tokens_from_a_server_that_started_without_keys() -> Result<()> {
    let (server, anonymous, _host) = mounted(embedded()).await?;
    let shop = made_in(&server, "root:shop").await?;
    shop.create(namespaced("v1", "ServiceAccount", "robot")).await?;
    let token = shop.token_for("robot", json!({})).await?;
    let me = anonymous.at("root:shop").with_token(&token).who_am_i().await?;
    assert_eq!(me["username"], "system:serviceaccount:default:robot");
    Ok(())
}

#[tokio::test]
async fn an_external_url_has_to_fit_the_way_in() {
    for builder in [
        Server::builder().external_url("https://example.com/kube"),
        Server::builder().external_url("http://example.com"),
        embedded().external_url("/kube"),
        embedded().external_url("https://example.com/kube?x"),
    ] {
        let complaint = builder.start().await.err().map(|it| it.to_string()).unwrap_or_default();
        assert!(complaint.contains("is not of the form"), "{complaint}");
    }
}
