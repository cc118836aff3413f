//! GraphReview, the API behind `insula why` and `insula graph`.

use std::collections::BTreeMap;

use insula::User;

use crate::*;

const RBAC: &str = "rbac.authorization.k8s.io/v1";

/// `object` is `KIND/NAME`, or empty.
pub async fn ask(workspace: &Workspace, object: &str, spec: Value) -> Result<Value> {
    let (kind, name) = object.split_once('/').unwrap_or_default();
    let spec = spec.with(json!({"kind": kind, "name": name}));
    let review = json!({"apiVersion": "insula.dev/v1alpha1", "kind": "GraphReview", "spec": spec});
    Ok(workspace.create(review).await?["status"].take())
}

pub fn fates(graph: &Value) -> BTreeMap<String, String> {
    let nodes = graph.items("/nodes").iter().filter(|node| node["hidden"] != true);
    nodes.map(|node| (node.text("/name").into(), node.text("/fate").into())).collect()
}

async fn why(workspace: &Workspace, object: &str) -> Result<Value> {
    ask(workspace, object, json!({"question": "Why"})).await
}

async fn if_deleted(workspace: &Workspace, object: &str) -> Result<Value> {
    ask(workspace, object, json!({"question": "IfDeleted"})).await
}

/// Each as `from > to`, in alphabetical order, with `?` for what is hidden.
pub fn edges(graph: &Value) -> Vec<String> {
    let name = |end: &Value| graph.pointer(&format!("/nodes/{end}/name"))?.as_str();
    let line = |edge: &Value| ["from", "to"].map(|end| name(&edge[end]).unwrap_or("?")).join(" > ");
    let mut lines: Vec<_> = graph.items("/edges").iter().map(line).collect();
    lines.sort();
    lines
}

pub fn node<'a>(graph: &'a Value, name: &str) -> &'a Value {
    graph.items("/nodes").iter().find(|node| node["name"] == name).unwrap_or(&Value::Null)
}

async fn server_with_ann() -> Result<TestServer> {
    TestServer::with(|it| it.token("ann", User::authenticated("ann", ["readers"]))).await
}

/// Lets ann enter, and get these resources.
async fn let_ann_get(workspace: &Workspace, resources: &[&str]) -> Result<()> {
    let rules = json!({"rules": [
        {"verbs": ["access"], "nonResourceURLs": ["/"]},
        {"verbs": ["get"], "apiGroups": ["*"], "resources": resources},
    ]});
    let binding = json!({
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "ann"},
        "subjects": [{"kind": "User", "name": "ann"}],
    });
    workspace.create(cluster_scoped(RBAC, "ClusterRole", "ann").with(rules)).await?;
    workspace
        .create(cluster_scoped(RBAC, "ClusterRoleBinding", "ann").with(binding))
        .await
        .map(drop)
}

#[tokio::test]
async fn a_graph_shows_what_is_above_and_below_an_object() -> Result<()> {
    let server = TestServer::start().await?;
    let shop = server.workspace("shop").await?;
    shop.create(definition("Widget", "Namespaced")).await?;
    let unready = json!({"status": {"conditions": [{"type": "Ready", "status": "False"}]}});
    let top = shop.create(custom("Widget", "top").with(unready)).await?;
    let unknown = custom("Gadget", "unknown").with(json!({"metadata": {"uid": "1"}}));
    let middle =
        shop.create(secret("middle").owned_by(&top, true).owned_by(&unknown, false)).await?;
    shop.create(secret("sibling").owned_by(&top, true)).await?;
    shop.create(secret("leaf").owned_by(&middle, true)).await?;

    let graph = ask(&shop, "secret/middle", json!({})).await?;
    assert_eq!(edges(&graph), ["middle > leaf", "top > middle", "unknown > middle"]);
    assert_eq!(node(&graph, "top")["ready"], "False");
    assert_eq!(node(&graph, "unknown")["problem"], "UnknownKind");
    assert_eq!(edges(&ask(&shop, "", json!({})).await?).len(), 4);
    assert_eq!(ask(&shop, "", json!({"namespace": "kube-system"})).await?["nodes"], json!([]));
    Ok(())
}

#[tokio::test]
async fn kinds_are_named_as_for_kubectl() -> Result<()> {
    let server = TestServer::start().await?;
    let shop = server.workspace("shop").await?;
    let names = json!({"spec": {"names": {"shortNames": ["sec", "configmap"]}}});
    shop.create(definition("Secret", "Namespaced").with(names)).await?;
    shop.create_all([secret("x"), custom("Secret", "x"), config_map("x")]).await?;
    for (typed, found) in [
        ("secrets", "v1 Secret"),
        ("Secret", "v1 Secret"),
        ("secrets.v1.", "v1 Secret"),
        ("cm", "v1 ConfigMap"),
        ("configmap", "v1 ConfigMap"),
        ("sec", "example.com/v1 Secret"),
        ("secret.example.com", "example.com/v1 Secret"),
        ("Secret.v1.example.com", "example.com/v1 Secret"),
        ("secrets.example", "example.com/v1 Secret"),
    ] {
        let graph = why(&shop, &format!("{typed}/x")).await?;
        let subject = node(&graph, "x");
        assert_eq!(
            [subject.text("/apiVersion"), subject.text("/kind")].join(" "),
            found,
            "{typed}"
        );
    }
    for (object, code) in [("gadget/x", 404), ("cm/absent", 404), ("cm/", 400)] {
        assert_eq!(why(&shop, object).await.refusal()?.code, code, "{object}");
    }
    assert_eq!(if_deleted(&shop, "").await.refusal()?.code, 400);
    assert_eq!(ask(&shop, "cm/x", json!({"question": "How"})).await.refusal()?.code, 422);
    Ok(())
}

#[tokio::test]
async fn why_follows_a_workspace_down_to_the_finalizer_at_fault() -> Result<()> {
    let server = TestServer::start().await?;
    let team = server.workspace("org").await?.child("team").await?;
    team.create(definition("Widget", "Namespaced")).await?;
    team.create(namespace("kept").with(json!({"spec": {"finalizers": ["example.com/audit"]}})))
        .await?;
    let held = custom("Widget", "held").held_by(HOLD);
    team.post(format!("{}?fieldManager=operator", held.collection()), held).await?;

    server.root().delete(workspace("org")).await?;
    server.settled().await?;
    let graph = why(&server.root(), "ws/org").await?;
    let expected = [
        "default > held",
        "org > team",
        "team > default",
        "team > kept",
        "team > widgets.example.com",
        "widgets.example.com > held",
    ];
    assert_eq!(edges(&graph), expected);
    assert_eq!(node(&graph, "held")["workspace"], "org:team");
    assert_eq!(node(&graph, "held")["heldBy"], json!([{"finalizer": HOLD, "manager": "operator"}]));
    assert_eq!(node(&graph, "kept")["heldBy"], json!([{"finalizer": "example.com/audit"}]));
    assert!(node(&graph, "team")["heldBy"].is_null());

    let org = server.root().get(workspace("org")).await?;
    let message = org.condition("WorkspaceContentDeleted").text("/message");
    assert!(message.contains(HOLD) && message.contains("example.com/audit"), "{message}");
    Ok(())
}

#[tokio::test]
async fn why_follows_only_the_dependents_that_block() -> Result<()> {
    let server = TestServer::start().await?;
    let shop = server.workspace("shop").await?;
    let owner = shop.create(secret("owner")).await?;
    let child = shop.create(secret("child").owned_by(&owner, true)).await?;
    shop.create(secret("tight").owned_by(&child, true).held_by(HOLD)).await?;
    shop.create(secret("loose").owned_by(&child, false).held_by(HOLD)).await?;
    assert!(edges(&why(&shop, "secret/owner").await?).is_empty());

    shop.delete_with(&owner, "Foreground").await?;
    server.settled().await?;
    assert_eq!(edges(&why(&shop, "secret/owner").await?), ["child > tight", "owner > child"]);
    Ok(())
}

#[tokio::test]
async fn a_forecast_reaches_into_namespaces_kinds_and_workspaces() -> Result<()> {
    let server = TestServer::start().await?;
    let shop = server.workspace("shop").await?;
    let owner = shop.create(cluster_scoped(RBAC, "ClusterRole", "owner")).await?;
    let containers = [namespace("web"), definition("Widget", "Namespaced"), workspace("inner")];
    shop.create_all(containers.map(|it| it.owned_by(&owner, true))).await?;
    shop.patch(namespace("kube-system"), json!({}).owned_by(&owner, true)).await?;
    let widget = shop.create(custom("Widget", "w").held_by("orphan")).await?;
    let in_web = shop.create(secret("in-web").in_namespace("web")).await?;
    let of_widget = shop.create(secret("of-widget").owned_by(&widget, true)).await?;
    shop.at("root:shop:inner").create(secret("deep")).await?;

    let before = server.settled().await?;
    let graph = if_deleted(&shop, "clusterrole/owner").await?;
    assert_eq!(server.settled().await?, before);
    for name in ["owner", "web", "in-web", "w", "of-widget", "inner", "deep"] {
        assert_eq!(node(&graph, name)["fate"], "Deleted", "{name}");
    }
    assert_eq!(node(&graph, "kube-system")["fate"], "Orphaned");
    assert_eq!(if_deleted(&shop, "ns/default").await.refusal()?.code, 403);

    shop.delete(&owner).await?;
    for gone in [in_web, of_widget, workspace("inner")] {
        shop.until_gone(gone).await?;
    }
    shop.until(namespace("kube-system"), |it| it.owners().is_empty()).await.map(drop)
}

#[tokio::test]
async fn what_a_caller_may_not_read_has_no_name_kind_or_number() -> Result<()> {
    let server = server_with_ann().await?;
    let shop = server.workspace("shop").await?;
    let ann = shop.with_token("ann");
    let owner = shop.create(config_map("owner")).await?;
    let private =
        ["private-1", "private-2"].map(|it| secret(it).owned_by(&owner, true).held_by(HOLD));
    let private = shop.create_all(private).await?;
    shop.create(config_map("leaf").owned_by(&private[0], true)).await?;
    assert_eq!(why(&ann, "cm/owner").await.refusal()?.code, 403);

    let_ann_get(&shop, &["configmaps"]).await?;
    for graph in [ask(&ann, "", json!({})).await?, if_deleted(&ann, "cm/owner").await?] {
        assert_eq!(edges(&graph), ["? > leaf", "owner > ?"]);
        assert_eq!(
            graph.items("/nodes").iter().filter(|it| **it == json!({"hidden": true})).count(),
            1
        );
        assert_eq!(graph.items("/nodes").len(), 3);
    }
    assert_eq!(edges(&ask(&ann, "cm/leaf", json!({})).await?), ["? > leaf"]);
    for object in ["secret/private-1", "secret/absent"] {
        assert_eq!(why(&ann, object).await.refusal()?.code, 403);
    }

    shop.delete_with(&owner, "Foreground").await?;
    server.settled().await?;
    let graph = why(&ann, "cm/owner").await?;
    assert_eq!(edges(&graph), ["owner > ?"]);
    assert!(!graph.to_string().contains(HOLD));
    Ok(())
}

#[tokio::test]
async fn rights_in_a_parent_show_nothing_of_a_child() -> Result<()> {
    let server = server_with_ann().await?;
    let org = server.workspace("org").await?;
    let team = org.child("team").await?;
    let app = team.child("app").await?;
    app.create(secret("deep")).await?;
    let_ann_get(&org, &["*"]).await?;
    let_ann_get(&app, &["*"]).await?;

    let ann = org.with_token("ann");
    assert_eq!(edges(&if_deleted(&ann, "ws/team").await?), ["team > ?"]);
    let_ann_get(&team, &["workspaces"]).await?;
    assert_eq!(node(&if_deleted(&ann, "ws/team").await?, "deep")["workspace"], "team:app");
    Ok(())
}
