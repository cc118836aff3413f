//! Every route and method, tried by everybody who has no business in a workspace.
//!
//! The routes are the ones that the server itself lists, so a new one is walked without a change here.

use std::collections::BTreeSet;

use super::export_url::{Provider, accepted, claim, id_of};
use super::placement::{ask, offer, until_slices};
use super::syncer::grant_sync;
use crate::*;

const METHODS: [&str; 7] = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"];
const HEALTH: [&str; 3] = ["/healthz", "/livez", "/readyz"];

async fn routes(admin: &Workspace) -> Result<BTreeSet<String>> {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let mut routes: BTreeSet<_> = admin.get("").await?.items("/paths").iter().map(text).collect();
    routes.retain(|path| !HEALTH.contains(&path.as_str()));
    routes.extend(["/", "/nothing", "/apis/nothing/v1/nothings"].map(String::from));
    let groups = admin.get("apis").await?;
    let versions = groups.items("/groups").iter().flat_map(|group| group.items("/versions"));
    let versions = versions.map(|it| format!("apis/{}", it.text("/groupVersion")));
    routes.extend(groups.items("/groups").iter().map(|it| format!("/apis/{}", it.text("/name"))));
    for version in versions.chain(["api/v1".into()]) {
        routes.extend([format!("/{version}"), format!("/openapi/v3/{version}")]);
        for resource in admin.get(&version).await?.items("/resources") {
            let namespace = if resource["namespaced"] == true { "/namespaces/default" } else { "" };
            match resource.text("/name").split_once('/') {
                Some((plural, part)) => {
                    routes.extend([format!("/{version}{namespace}/{plural}/default/{part}")])
                }
                None => {
                    let plural = resource.text("/name");
                    routes.extend([
                        format!("/{version}{namespace}/{plural}"),
                        format!("/{version}{namespace}/{plural}/default"),
                        format!("/{version}/{plural}?watch=true"),
                        format!("/{version}/watch{namespace}/{plural}"),
                    ]);
                }
            }
        }
    }
    Ok(routes)
}

fn is_below_discovery(route: &str) -> bool {
    let depth = route.matches('/').count() - usize::from(route.starts_with("/apis/"));
    route.starts_with("/api") && depth > 2
}

async fn attempt(client: &Workspace, method: &str, route: &str) -> Result<(u16, String)> {
    let request = client.request(method, route);
    let reply = match method {
        "POST" | "PUT" => request.json(&json!({"metadata": {"name": "default"}})),
        "PATCH" => {
            request.body("application/merge-patch+json", r#"{"metadata":{"labels":{"a":"b"}}}"#)
        }
        _ => request,
    };
    reply.send().await.map(|reply| (reply.code, reply.text()))
}

#[tokio::test(flavor = "multi_thread")]
async fn no_route_lets_a_stranger_read_or_write() -> Result<()> {
    let server = TestServer::with(with_people).await?;
    let (shop, blog) = (server.workspace("shop").await?, server.workspace("blog").await?);
    shop.create(definition("Widget", "Namespaced")).await?;
    shop.create_all([custom("Widget", "default"), secret("default"), workspace("default")]).await?;
    for own in [&shop, &blog] {
        own.create(cluster_binding("cluster-admin", "system:serviceaccount:default:default"))
            .await?;
    }
    blog.create(cluster_binding("cluster-admin", "bob")).await?;
    let namesake = blog.token_for("default", json!({})).await?;
    blog.with_token(&namesake).get(NAMESPACES).await?;
    let routes = routes(&shop).await?;
    assert!(routes.len() > 250, "only {} routes", routes.len());
    server.settled().await?;
    let revision =
        async || Ok::<_, anyhow::Error>(shop.get(NAMESPACES).await?.version().to_owned());
    let before = revision().await?;

    let as_owner = shop.with_token("bob").with_header("impersonate-user", "kcp-admin");
    let strangers = [
        (shop.anonymous(), 401),
        (shop.with_token("bob"), 403),
        (shop.with_token(&namesake), 403),
        (as_owner.with_header("x-remote-group", "system:masters"), 403),
        (shop.with_token("bob").at("*"), 403),
    ];
    let walks = strangers.iter().map(async |(stranger, code)| {
        for (route, method) in routes.iter().flat_map(|route| METHODS.map(|method| (route, method)))
        {
            let (answered, text) = attempt(stranger, method, route).await?;
            ensure!(answered == *code, "{method} {route} gave {answered}: {text}");
        }
        Ok(())
    });
    futures_util::future::try_join_all(walks).await?;
    assert_eq!(revision().await?, before, "something was written");
    Ok(())
}

#[tokio::test]
async fn absent_and_forbidden_workspaces_look_alike() -> Result<()> {
    let server = TestServer::with(with_people).await?;
    let bob = server.workspace("shop").await?.with_token("bob");
    for route in ["api", CONFIG_MAPS, "apis/nothing/v1/nothings/x"] {
        let forbidden = attempt(&bob, "GET", route).await?;
        for absent in ["root:nothing", "root:shop:nothing", "0123456789abcdef", "nothing:shop"] {
            assert_eq!(attempt(&bob.at(absent), "GET", route).await?, forbidden);
        }
    }
    assert_eq!(server.root().at("root:nothing").get("api").await.refusal()?.code, 404);
    assert_eq!(bob.at("root").get(WORKSPACES).await.refusal()?.code, 403);
    assert_eq!(bob.at("system:admin").get("api").await.refusal()?.code, 403);
    bob.at("root").get("api").await.map(drop)
}

#[tokio::test(flavor = "multi_thread")]
async fn no_route_of_an_initializer_or_terminator_leads_past_its_workspaces() -> Result<()> {
    let server = TestServer::with(with_people).await?;
    let root = server.root();
    root.create(workspace_type("shop", json!({"initializer": true, "terminator": true}))).await?;
    for verb in ["initialize", "terminate"] {
        root.grant_on_type("bob", verb, "shop").await?;
    }
    let mut ids = Vec::new();
    for object in
        [typed_workspace("new", "shop"), typed_workspace("old", "shop"), workspace("plain")]
    {
        ids.push(root.create(object).await?.text("/spec/cluster").to_owned());
    }
    root.delete(workspace("old")).await?;
    let routes = routes(&root.at("root:plain")).await?;
    server.settled().await?;
    let before = root.get(NAMESPACES).await?;

    let [new, old, plain] = [0, 1, 2].map(|index| ids[index].as_str());
    let trespasses = [
        ("ann", "initializing", new),
        ("ann", "terminating", old),
        ("bob", "initializing", plain),
        ("bob", "terminating", new),
    ];
    let walks = trespasses.iter().map(async |(user, activity, id)| {
        let client = root.with_token(user).at("");
        for (route, method) in routes.iter().flat_map(|route| METHODS.map(|method| (route, method)))
        {
            let route = format!("/services/{activity}workspaces/root:shop/clusters/{id}{route}");
            let (answered, text) = attempt(&client, method, &route).await?;
            ensure!(answered == 403, "{method} {route} gave {user} {answered}: {text}");
        }
        Ok(())
    });
    futures_util::future::try_join_all(walks).await?;
    assert_eq!(root.get(NAMESPACES).await?, before, "something was written");
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn no_route_of_an_export_leads_past_its_kinds_and_claims() -> Result<()> {
    let server = TestServer::with(with_people).await?;
    let claims = json!([claim("*", "", "secrets"), claim("*", "", "serviceaccounts")]);
    let maker = Provider::of(&server, "maker", "Widget", claims).await?;
    let (shop, blog) = (server.workspace("shop").await?, server.workspace("blog").await?);
    // The one claim that it accepts is not the export's.
    let in_shop = maker.bind(&shop, json!([accepted(claim("*", "", "configmaps"))])).await?;
    blog.create(definition("Widget", "Namespaced")).await?;
    for own in [&shop, &blog] {
        own.create_all([custom("Widget", "default"), secret("default"), config_map("default")])
            .await?;
        own.create(cluster_binding("cluster-admin", "bob")).await?;
    }
    maker.home.admit("bob", json!([rule("*", "apis.kcp.io", "apiexports")])).await?;
    let routes = routes(&shop).await?;
    server.settled().await?;
    let before = shop.get(NAMESPACES).await?;

    let is_content = |route: &str| {
        let is_own = route.contains("/widgets") || route.contains("/apibindings");
        is_below_discovery(route) && !is_own
    };
    let is_served = |route: &str| route.contains("/widgets") || route.contains("/openapi");
    type Routes<'a> = &'a dyn Fn(&str) -> bool;
    let callers: [(_, &[u16], Routes); 5] = [
        (in_shop.anonymous(), &[401], &is_served),
        (in_shop.with_token("bob"), &[403], &|_| true),
        (maker.url.with_token("bob"), &[403], &is_served),
        (maker.url.at(&id_of(&blog).await?), &[403], &|_| true),
        (in_shop.clone(), &[403, 404], &is_content),
    ];
    let walks = callers.iter().map(async |(caller, codes, is_closed)| {
        let closed = routes.iter().filter(|route| is_closed(route));
        for (route, method) in closed.flat_map(|route| METHODS.map(|method| (route, method))) {
            let (answered, text) = attempt(caller, method, route).await?;
            ensure!(codes.contains(&answered), "{method} {route} gave {answered}: {text}");
        }
        Ok(())
    });
    futures_util::future::try_join_all(walks).await?;
    assert_eq!(in_shop.get("backup").await.refusal()?.code, 404);
    assert_eq!(shop.get(NAMESPACES).await?.version(), before.version(), "something was written");
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn no_route_of_a_syncer_leads_past_what_is_placed() -> Result<()> {
    let server = TestServer::with(with_people).await?;
    let (shop, blog) = (server.workspace("shop").await?, server.workspace("blog").await?);
    let root = server.root();
    offer(&root, "east", 1).await?;
    ask(&shop, 1, json!({})).await?;
    until_slices(&shop, "Ready", json!({"east": 1})).await?;
    for own in [&shop, &blog] {
        let unplaced = pod_requesting("default", "0").in_namespace("other");
        own.create(namespace("other")).await?;
        own.create_all([secret("default"), config_map("default"), unplaced]).await?;
    }
    let routes = routes(&shop).await?;
    let url = root.with_token(&grant_sync(&root, "east").await?.0).through("syncer/root/east");
    let in_shop = url.at(&id_of(&shop).await?);

    let is_shown = |method: &str, route: &str| {
        let lists = ["/pods", "/configmaps", "/secrets", "/synctargets", "/namespaces"];
        let path = route.trim_end_matches("?watch=true");
        let is_placed =
            path.contains("/placements") || path.starts_with("/api/v1/namespaces/default/status");
        let is_listed =
            lists.iter().any(|it| path.ends_with(it)) || path == "/api/v1/namespaces/default";
        !is_below_discovery(route)
            || (["GET", "HEAD"].contains(&method) && (is_placed || is_listed))
    };
    type MayCall<'a> = &'a dyn Fn(&str, &str) -> bool;
    let callers: [(_, &[u16], MayCall); 4] = [
        (in_shop.anonymous(), &[401], &|_, _| false),
        (in_shop.with_token("bob"), &[403], &|_, _| false),
        (url.at(&id_of(&blog).await?), &[403], &|_, _| false),
        (in_shop.clone(), &[403, 404], &is_shown),
    ];
    let walks = callers.iter().map(async |(caller, codes, is_open)| {
        let all = routes.iter().flat_map(|route| METHODS.map(|method| (route, method)));
        for (route, method) in all.filter(|(route, method)| !is_open(method, route)) {
            let (answered, text) = attempt(caller, method, route).await?;
            ensure!(codes.contains(&answered), "{method} {route} gave {answered}: {text}");
        }
        Ok(())
    });
    futures_util::future::try_join_all(walks).await?;
    for plural in ["pods", "configmaps", "secrets"] {
        assert!(url.list(format!("api/v1/{plural}")).await?.is_empty(), "{plural}");
    }
    Ok(())
}
