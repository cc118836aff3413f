//! The console's files, and the reviews that it asks: TreeReview, SliceReview and Why.

use super::embedding::mounted;
use super::explanations::{ask, edges, node};
use super::placement::{self, offer, until_slices};
use crate::*;

async fn review(workspace: &Workspace, kind: &str, spec: Value) -> Result<Value> {
    let review = json!({"apiVersion": "insula.dev/v1alpha1", "kind": kind, "spec": spec});
    Ok(workspace.create(review).await?["status"].take())
}

async fn search(workspace: &Workspace, text: &str) -> Result<Value> {
    review(workspace, "TreeReview", json!({"search": text})).await
}

fn paths(tree: &Value) -> Vec<&str> {
    tree.items("/workspaces").iter().map(|it| it.text("/path")).collect()
}

fn lists_workspaces() -> Value {
    json!([rule("list", "tenancy.kcp.io", "workspaces")])
}

#[tokio::test]
async fn anybody_gets_the_consoles_files_and_nothing_else() -> Result<()> {
    let server = TestServer::start().await?;
    let (_server, embedded, _host) = mounted(insula::Server::builder().without_listener()).await?;
    for visitor in [server.root().anonymous().at(""), embedded.at("")] {
        for (path, script) in [("ui", "\"./ui/main.js\""), ("ui/", "\"./main.js\"")] {
            let page = visitor.request("GET", path).send().await?.success()?;
            assert!(page.text().contains(script), "{}", page.text());
            assert!(page.header("content-security-policy").starts_with("default-src 'none'"));
            assert_eq!(page.header("x-content-type-options"), "nosniff");
            assert_eq!(page.header("x-frame-options"), "DENY");
        }
        let script = visitor.request("GET", "ui/main.js").send().await?.success()?;
        assert!(script.header("content-type").starts_with("text/javascript"));
        let refusals = [
            ("GET", "ui/absent.js", 404),
            ("GET", "ui/../api", 404),
            ("POST", "ui/", 405),
            ("GET", "uix", 401),
            ("GET", "clusters/root/ui", 401),
        ];
        for (method, path, code) in refusals {
            assert_eq!(visitor.request(method, path).send().await?.code, code, "{method} {path}");
        }
    }
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn children_come_in_pages_and_a_search_goes_below_them() -> Result<()> {
    let server = TestServer::start().await?;
    let root = server.root();
    let names: Vec<_> = (0..600).map(|number| format!("w{number:03}")).collect();
    root.create_all(names.iter().map(|name| workspace(name))).await?;
    for parent in ["root:w000", "root:w499", "root:w500"] {
        root.at(parent).child("shop").await?.child("shop-dev").await?;
    }

    let first = review(&root, "TreeReview", json!({"limit": 500})).await?;
    let second = review(&root, "TreeReview", json!({"after": "w499"})).await?;
    assert_eq!([paths(&first), paths(&second)].concat(), names);
    assert_eq!([&first["truncated"], &second["truncated"]], [true, false]);
    assert_eq!(first["children"], 600);
    let described =
        json!({"path": "w500", "phase": "Ready", "type": "organization", "children": 1});
    assert_eq!(second["workspaces"][0], described);

    let found = search(&root, "SHOP").await?;
    assert_eq!(paths(&found)[..4], ["w000:shop", "w499:shop", "w500:shop", "w000:shop:shop-dev"]);
    assert_eq!(paths(&found).len(), 6);
    assert_eq!(paths(&search(&root, "99:shop:").await?), ["w499:shop:shop-dev"]);
    assert_eq!(paths(&search(&root.at("root:w500"), "dev").await?), ["shop:shop-dev"]);
    let many = search(&root, "w").await?;
    assert_eq!((paths(&many).len(), &many["truncated"]), (100, &json!(true)));
    assert_eq!(review(&root, "TreeReview", json!({"limit": 501})).await.refusal()?.code, 422);
    Ok(())
}

#[tokio::test]
async fn a_search_finds_only_what_listing_would() -> Result<()> {
    let server = TestServer::with(with_people).await?;
    let root = server.root();
    assert_eq!(search(&root.with_token("ann"), "plan").await.refusal()?.code, 403);
    let ann = root.admit("ann", lists_workspaces()).await?;
    let names = ["barred", "closed", "off", "open", "unlisted"];
    root.create_all(names.map(workspace)).await?;
    let [barred, closed, off, open, unlisted] = names.map(|it| root.at(&format!("root:{it}")));
    barred.create(cluster_role("ann", lists_workspaces())).await?;
    barred.create(cluster_binding("ann", "ann")).await?;
    unlisted.admit("ann", json!([rule("get", "tenancy.kcp.io", "workspaces")])).await?;
    for listable in [&off, &open] {
        listable.admit("ann", lists_workspaces()).await?;
    }
    off.child("plan").await?;
    let inactive = json!({"metadata": {"annotations": {"core.kcp.io/inactive": "true"}}});
    off.patch(LOGICAL_CLUSTER, inactive).await?;
    open.child("plan").await?;
    server.settled().await?;

    let all_she_sees = async || {
        let tight = review(&ann, "TreeReview", json!({"search": "plan", "limit": 1})).await?;
        Ok::<_, anyhow::Error>([tight, search(&ann, "").await?, search(&ann, ":").await?])
    };
    let before = all_she_sees().await?;
    assert_eq!((paths(&before[0]), &before[0]["truncated"]), (vec!["open:plan"], &json!(false)));
    let counted = before[1].items("/workspaces").iter().filter(|it| !it["children"].is_null());
    assert_eq!(counted.map(|it| it.text("/path")).collect::<Vec<_>>(), ["open"]);
    for hidden in [&barred, &closed, &unlisted] {
        // She may list this one, but nothing tells her that it is there.
        let below = hidden.child("plan").await?;
        below.admit("ann", lists_workspaces()).await?;
        below.child("plan-b").await?;
    }
    assert_eq!(all_she_sees().await?, before);
    assert_eq!(paths(&search(&ann.at("root:closed:plan"), "plan").await?), ["plan-b"]);
    Ok(())
}

#[tokio::test]
async fn slices_are_shown_by_target_to_those_who_may_read_them() -> Result<()> {
    let server = TestServer::with(with_people).await?;
    let (root, blog) = (server.root(), server.workspace("blog").await?);
    let shop = server.workspace("org").await?.child("shop").await?;
    offer(&root, "east", 8).await?;
    placement::ask(&shop, 3, json!({})).await?;
    until_slices(&shop, "Ready", json!({"east": 3})).await?;
    placement::ask(&blog, 9, json!({})).await?;
    until_slices(&blog, "NoRoom", Value::Null).await?;
    let slices = async |asker: &Workspace| review(asker, "SliceReview", Value::Null).await;

    let holder = json!({"namespace": "default", "slices": 3, "slice": {"cpu": "1"}});
    let east = json!({"name": "east", "holders": [holder], "truncated": false});
    assert_eq!(slices(&shop).await?["targets"], json!([east]));
    let offered = east.with(json!({
        "capacity": {"cpu": "8"},
        "taken": {"cpu": "3"},
        "holders": [holder.with(json!({"workspace": "org:shop"}))],
    }));
    assert_eq!(slices(&root).await?["targets"], json!([offered]));
    assert_eq!(slices(&blog).await?.text("/waiting/0/reason"), "NoRoom");

    let nothing = json!({"targets": [], "waiting": [], "truncated": false});
    for workspace in [&root, &shop, &blog] {
        assert_eq!(slices(&workspace.admit("bob", lists_workspaces()).await?).await?, nothing);
    }
    let ann = root.admit("ann", json!([rule("list", "insula.dev", "synctargets")])).await?;
    assert_eq!(slices(&ann).await?["targets"], json!([offered.with(json!({"holders": []}))]));
    Ok(())
}

#[tokio::test]
async fn why_without_an_object_shows_every_deletion_that_the_caller_may_see() -> Result<()> {
    let server = TestServer::with(with_people).await?;
    let shop = server.workspace("shop").await?;
    let ann = shop.admit("ann", json!([rule("list", "", "configmaps")])).await?;
    let stuck = async |asker: &Workspace| ask(asker, "", json!({"question": "Why"})).await;
    let site = shop.create(config_map("site")).await?;
    shop.create(secret("key").held_by(HOLD).owned_by(&site, true)).await?;
    assert_eq!(stuck(&shop).await?["summary"], json!(["Nothing here is being deleted."]));

    shop.delete_with(&site, "Foreground").await?;
    shop.until(secret("key"), |it| it.is_terminating()).await?;
    let all = stuck(&shop).await?;
    assert_eq!(edges(&all), ["site > key"]);
    assert_eq!(all["summary"], json!([format!("Finalizer {HOLD} holds 1 object.")]));
    assert!(node(&all, "key").text("/remarks/1").starts_with("held by finalizer"), "{all}");
    let part = stuck(&ann).await?;
    assert_eq!(edges(&part), ["site > ?"]);
    assert!(!part.to_string().contains(HOLD), "{part}");
    let elsewhere = ask(&shop, "", json!({"question": "Why", "namespace": "other"})).await?;
    assert!(elsewhere.items("/nodes").is_empty());
    Ok(())
}
