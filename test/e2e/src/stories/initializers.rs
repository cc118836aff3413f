//! Workspaces that wait for their types' controllers, and workspaces that are switched off.

use crate::*;

const CLUSTERS: &str = "apis/core.kcp.io/v1alpha1/logicalclusters";
const STATUS: &str = "apis/core.kcp.io/v1alpha1/logicalclusters/cluster/status";
const SECRETS: &str = "api/v1/namespaces/default/secrets";

/// `vendor` has the types `shop` and its base `base`. `ann` administers `org` and may use both.
/// `bob` is the controller of `shop`.
struct Scene {
    server: TestServer,
    vendor: Workspace,
    ann: Workspace,
    vendor_id: String,
}

/// The URL of an initializer or a terminator, as one user.
struct Door(Workspace, String);

impl Door {
    fn to(&self, cluster: &str, path: &str) -> String {
        format!("{}/clusters/{cluster}/{path}", self.1)
    }

    async fn waiting(&self) -> Result<Vec<String>> {
        let clusters = self.0.list(self.to("*", CLUSTERS)).await?;
        Ok(clusters.iter().map(|it| it.text("/metadata/annotations/kcp.io~1path").into()).collect())
    }

    async fn write_status(&self, cluster: &str, status: Value) -> Result<Value> {
        self.0.patch(self.to(cluster, STATUS), json!({"status": status})).await
    }
}

impl Scene {
    async fn new(base: Value, shop: Value) -> Result<Self> {
        let server = TestServer::on_disk_with(with_people).await?;
        let (vendor, org) = (server.workspace("vendor").await?, server.workspace("org").await?);
        let extending = |base| json!({"extend": {"with": [type_reference(base)]}});
        vendor.create(workspace_type("base", base.with(extending("root:universal")))).await?;
        vendor.create(workspace_type("shop", shop.with(extending("base")))).await?;
        vendor.create(cluster_binding("system:kcp:workspace:access", "bob")).await?;
        for (user, verb, name) in [
            ("ann", "use", "base"),
            ("ann", "use", "shop"),
            ("bob", "initialize", "shop"),
            ("bob", "terminate", "shop"),
        ] {
            vendor.grant_on_type(user, verb, name).await?;
        }
        org.create(cluster_binding("cluster-admin", "ann")).await?;
        let vendor_id = server.root().get(workspace("vendor")).await?.text("/spec/cluster").into();
        Ok(Self { server, vendor, ann: org.with_token("ann"), vendor_id })
    }

    fn name_of(&self, type_name: &str) -> String {
        format!("{}:{type_name}", self.vendor_id)
    }

    /// Takes the URL from the type's status, as a controller does.
    async fn door(&self, user: &Workspace, activity: &str, type_name: &str) -> Result<Door> {
        let object = self.vendor.get(workspace_type(type_name, Value::Null)).await?;
        let mut urls = object.items("/status/virtualWorkspaces").iter();
        let url = urls.find(|it| it["type"] == activity).context("no URL")?.text("/url");
        let path = url.strip_prefix(self.server.server().url()).context("another server")?;
        Ok(Door(user.at(""), path.trim_start_matches('/').into()))
    }

    async fn bobs(&self, activity: &str) -> Result<Door> {
        self.door(&self.ann.with_token("bob"), activity, "shop").await
    }

    /// Returns the new workspace's id.
    async fn open(&self, name: &str, type_name: &str) -> Result<String> {
        let object = typed_workspace(name, &format!("root:vendor:{type_name}"));
        Ok(self.ann.create(object).await?.text("/spec/cluster").into())
    }
}

#[tokio::test]
async fn a_workspace_is_ready_once_each_initializer_has_removed_itself() -> Result<()> {
    let asks = json!({"initializer": true});
    let scene = Scene::new(asks.clone(), asks).await?;
    let (door, ann) = (scene.bobs("initializing").await?, &scene.ann);
    let [shop, base] = ["shop", "base"].map(|it| scene.name_of(it));
    let mut watch = door.0.watch(door.to("*", CLUSTERS)).await?;
    let (other, id) = (scene.open("other", "base").await?, scene.open("web", "shop").await?);
    let object = ann.get(workspace("web")).await?;
    assert_eq!(object["status"]["phase"], "Initializing");
    assert_eq!(object["status"]["initializers"], json!([shop, base]));
    assert_eq!(object.condition("WorkspaceInitialized")["reason"], "InitializerExists");
    assert_eq!(door.waiting().await?, ["root:org:web"]);
    for absent in [&other, "0123456789abcdef"] {
        assert_eq!(door.0.get(door.to(absent, SECRETS)).await.refusal()?.code, 403);
    }
    assert_eq!(door.0.get(door.to("*", "api/v1/secrets")).await.refusal()?.code, 403);
    let of_base = scene.door(&door.0, "initializing", "base").await?;
    assert_eq!(of_base.waiting().await.refusal()?.code, 403);

    for overreach in [
        json!({"initializers": []}),
        json!({"initializers": [shop]}),
        json!({"initializers": [base, "mine"]}),
        json!({"initializers": [base], "phase": "Ready"}),
    ] {
        let refusal = door.write_status(&id, overreach).await.refusal()?;
        let cause = format!("only removing the {shop:?} initializer is supported");
        assert!(refusal.code == 422 && refusal.message.contains(&cause), "{refusal}");
    }
    let mut inside = door.0.watch(door.to(&id, SECRETS)).await?;
    door.write_status(&id, json!({"initializers": [base]})).await?;
    assert_eq!(watch.next(2).await?, ["ADDED cluster", "DELETED cluster"]);
    assert_eq!(inside.next_or_end().await?, None);
    assert_eq!(door.0.get(door.to(&id, SECRETS)).await.refusal()?.code, 403);
    assert_eq!(ann.get(workspace("web")).await?["status"]["initializers"], json!([base]));
    scene.vendor.delete(cluster_binding("bob-initialize-shop", "bob")).await?;
    assert_eq!(watch.next_or_end().await?, None);

    let of_base = scene.door(&scene.vendor, "initializing", "base").await?;
    let _server = scene.server.restart().await?;
    assert_eq!(of_base.waiting().await?.len(), 2);
    let cluster = of_base.write_status(&id, json!({"initializers": null})).await?;
    assert_eq!(cluster["metadata"]["labels"], json!({"tenancy.kcp.io/phase": "Ready"}));
    let object = ann.get(workspace("web")).await?;
    assert_eq!(object["status"]["phase"], "Ready");
    assert_eq!(object.condition("WorkspaceInitialized")["status"], "True");
    Ok(())
}

#[tokio::test]
async fn a_tenant_cannot_edit_its_way_out_of_a_wait_or_into_one() -> Result<()> {
    let scene = Scene::new(json!({}), json!({"initializer": true, "terminator": true})).await?;
    let (ann, door) = (&scene.ann, scene.bobs("initializing").await?);
    let web = ann.at(&scene.open("web", "shop").await?);
    let before = web.get(LOGICAL_CLUSTER).await?;
    let finished = json!({"status": {"initializers": null, "terminators": null, "phase": "Ready"}});
    for (client, place, patch) in [
        (&web, STATUS, finished.clone()),
        (ann, &format!("{WORKSPACES}/web/status"), finished.clone()),
        (&web, LOGICAL_CLUSTER, json!({"spec": {"initializers": null}})),
        (
            &web,
            LOGICAL_CLUSTER,
            json!({"metadata": {"annotations": {"core.kcp.io/inactive": "true"}}}),
        ),
        (ann, &format!("{WORKSPACES}/web"), json!({"spec": {"type": type_reference("root:team")}})),
    ] {
        assert_eq!(client.patch(place, patch).await.refusal()?.code, 403, "{place}");
    }
    let bare = json!({"labels": null, "finalizers": null, "annotations": null});
    let after = web.patch(LOGICAL_CLUSTER, finished).await?;
    assert_eq!(after["status"], before["status"]);
    let after = web.patch(LOGICAL_CLUSTER, json!({"metadata": bare})).await?;
    for field in ["labels", "finalizers", "annotations"] {
        assert_eq!(after["metadata"][field], before["metadata"][field]);
    }

    let forged = json!({"metadata": {"labels": before["metadata"]["labels"]}});
    ann.child("plain").await?.patch(LOGICAL_CLUSTER, forged).await?;
    assert_eq!(door.waiting().await?, ["root:org:web"]);
    Ok(())
}

#[tokio::test]
async fn a_controller_acts_as_the_creator_or_within_the_types_rules() -> Result<()> {
    let scene = Scene::new(json!({}), json!({"initializer": true})).await?;
    let (door, id) = (scene.bobs("initializing").await?, scene.open("web", "shop").await?);
    let create =
        |cluster: &str, object: Value| door.0.post(door.to(cluster, &object.collection()), object);
    create(&id, secret("key")).await?;
    create(&id, cluster_binding("cluster-admin", "cat")).await?;
    let cat = scene.ann.with_token("cat").at(&id);
    cat.delete(cluster_scoped(RBAC, "ClusterRoleBinding", "workspace-admin")).await?;
    assert_eq!(create(&id, secret("late")).await.refusal()?.code, 403);

    // An operator's workspace lends no more than a tenant's.
    let theirs = scene.server.root().create(typed_workspace("theirs", "root:vendor:shop")).await?;
    let theirs = theirs.text("/spec/cluster");
    create(theirs, cluster_binding("cluster-admin", "cat")).await?;
    let requiring =
        json!({"metadata": {"annotations": {"authorization.kcp.io/required-groups": "a"}}});
    for object in [workspace("child").with(requiring), typed_workspace("child", "root:vendor:base")]
    {
        assert_eq!(create(theirs, object).await.refusal()?.code, 403);
    }

    let rules =
        [rule("create list watch", "", "secrets"), rule("create", "*", "clusterrolebindings")];
    let shop = workspace_type("shop", Value::Null);
    scene.vendor.patch(&shop, json!({"spec": {"initializerPermissions": rules}})).await?;
    create(&id, secret("late")).await?;
    for object in [config_map("other"), cluster_binding("cluster-admin", "bob")] {
        assert_eq!(create(&id, object).await.refusal()?.code, 403);
    }
    let mut watch = door.0.watch(door.to(&id, SECRETS)).await?;
    assert_eq!(watch.next(2).await?, ["ADDED key", "ADDED late"]);
    scene.vendor.patch(&shop, json!({"spec": {"initializerPermissions": rules[1..]}})).await?;
    assert_eq!(watch.next_or_end().await?, None);
    Ok(())
}

#[tokio::test]
async fn content_stays_whole_until_the_terminators_finish() -> Result<()> {
    let scene = Scene::new(json!({}), json!({"terminator": true})).await?;
    let (door, root) = (scene.bobs("terminating").await?, scene.server.root());
    let (id, name) = (scene.open("web", "shop").await?, scene.name_of("shop"));
    let key = scene.ann.at(&id).create(secret("key")).await?;
    assert_eq!(scene.ann.get(workspace("web")).await?["status"]["phase"], "Ready");
    assert!(door.waiting().await?.is_empty());
    assert_eq!(door.write_status(&id, json!({"terminators": []})).await.refusal()?.code, 403);

    let inactive = json!({"metadata": {"annotations": {"core.kcp.io/inactive": "true"}}});
    scene.ann.at(&id).patch(LOGICAL_CLUSTER, inactive).await?;
    root.delete(workspace("org")).await?;
    let server = scene.server.restart().await?;
    server.settled().await?;
    assert_eq!(scene.ann.get(workspace("web")).await?["status"]["phase"], "Terminating");
    let org = root.get(workspace("org")).await?;
    assert!(org.condition("WorkspaceContentDeleted").text("/message").contains(&name), "{org}");
    assert_eq!(door.waiting().await?, ["root:org:web"]);
    assert_eq!(door.0.get(door.to(&id, &key.path())).await?, key);
    door.0.post(door.to(&id, SECRETS), secret("receipt")).await?;

    door.write_status(&id, json!({"terminators": []})).await?;
    root.until_gone(workspace("org")).await?;
    assert!(!root.at(&id).exists(NAMESPACES).await?);
    Ok(())
}

#[tokio::test]
async fn a_type_and_its_controllers_account_outlast_the_workspaces_below() -> Result<()> {
    let server = TestServer::start().await?;
    let (root, org) = (server.root(), server.workspace("org").await?);
    let spec = json!({"terminator": true, "extend": {"with": [type_reference("root:universal")]}});
    org.create(workspace_type("shop", spec)).await?;
    org.grant_on_type("system:serviceaccount:default:default", "terminate", "shop").await?;
    let controller = org.with_token(&org.token_for("default", json!({})).await?);
    let web = org.create(typed_workspace("web", "shop")).await?;
    let url = format!("services/terminatingworkspaces/{}", web.text("/status/terminators/0"));

    root.delete(workspace("org")).await?;
    server.settled().await?;
    let door = Door(controller.at(""), url);
    door.write_status(web.text("/spec/cluster"), json!({"terminators": null})).await?;
    root.until_gone(workspace("org")).await
}

#[tokio::test]
async fn an_inactive_workspace_refuses_everybody_until_it_is_active_again() -> Result<()> {
    let server = TestServer::with(with_people).await?;
    let (shop, blog) = (server.workspace("shop").await?, server.workspace("blog").await?);
    shop.create(cluster_binding("cluster-admin", "ann")).await?;
    let ann = shop.with_token("ann");
    for key in ["core.kcp.io/inactive", "internal.kcp.io/inactive"] {
        let mark = |value: Value| {
            ann.patch(LOGICAL_CLUSTER, json!({"metadata": {"annotations": {key: value}}}))
        };
        let mut watches = Vec::new();
        for client in [&ann, &shop, &server.wildcard()] {
            watches.push(client.watch("api/v1/secrets").await?);
        }
        mark(json!("true")).await?;
        assert_eq!(server.root().get(workspace("shop")).await?["status"]["phase"], "Inactive");
        for watch in &mut watches {
            assert_eq!(watch.next_or_end().await?, None);
        }
        for client in [&ann, &shop, &server.wildcard().at("root:shop")] {
            let refusal = client.get(NAMESPACES).await.refusal()?;
            assert!(
                refusal.code == 403 && refusal.message.ends_with("marked inactive"),
                "{refusal}"
            );
        }
        assert!(
            shop.with_token("bob").get(NAMESPACES).await.refusal()?.message.ends_with("denied")
        );
        ann.get("openapi/v3").await?;
        blog.get(NAMESPACES).await?;

        assert_eq!(mark(Value::Null).await?["status"]["phase"], "Ready");
        ann.get(NAMESPACES).await?;
    }
    Ok(())
}
