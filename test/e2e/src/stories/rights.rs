//! RBAC, and what it must not let anybody get around.

use super::export_url::Provider;
use crate::*;

const REQUIRED_GROUPS: &str = "authorization.kcp.io/required-groups";

async fn shop() -> Result<(TestServer, Workspace)> {
    let server = TestServer::with(with_people).await?;
    let shop = server.workspace("shop").await?;
    Ok((server, shop))
}

#[tokio::test]
async fn a_role_counts_only_behind_the_gate_and_in_its_namespace() -> Result<()> {
    let (_server, shop) = shop().await?;
    shop.create(binding("edit", "ann")).await?;
    let refusal = shop.with_token("ann").get(CONFIG_MAPS).await.refusal()?;
    assert!(refusal.message.ends_with("access denied"), "{refusal}");

    let ann = shop.admit("ann", json!([])).await?;
    ann.create(secret("mine")).await?;
    ann.get(namespace("default")).await?;
    assert_eq!(
        ann.create(secret("x").in_namespace("kube-system")).await.refusal()?.message,
        r#"secrets is forbidden: User "ann" cannot create resource "secrets" in API group "" in the namespace "kube-system""#
    );
    assert_eq!(ann.get("api/v1/secrets").await.refusal()?.code, 403);
    Ok(())
}

#[tokio::test]
async fn a_named_grant_covers_a_list_of_that_name_and_no_create_by_apply() -> Result<()> {
    let (_server, shop) = shop().await?;
    let named = rule("list patch", "", "configmaps").with(json!({"resourceNames": ["a"]}));
    let ann = shop.admit("ann", json!([named])).await?;
    ann.get(format!("{CONFIG_MAPS}?fieldSelector=metadata.name%3Da")).await?;
    for query in ["", "?fieldSelector=metadata.name!%3Da", "?fieldSelector=metadata.name%3Db"] {
        assert_eq!(ann.get(format!("{CONFIG_MAPS}{query}")).await.refusal()?.code, 403);
    }
    let apply = ann.request("PATCH", format!("{CONFIG_MAPS}/a?fieldManager=m"));
    let applied = apply.body("application/apply-patch+yaml", config_map("a").to_string());
    assert!(applied.value().await.refusal()?.message.contains("cannot create"));
    Ok(())
}

#[tokio::test]
async fn a_creator_administers_its_workspace_and_a_parent_confers_nothing() -> Result<()> {
    let (_server, shop) = shop().await?;
    shop.create(cluster_binding("cluster-admin", "bob")).await?;
    let ann = shop.admit("ann", json!([rule("create", "tenancy.kcp.io", "workspaces")])).await?;
    let team = ann.child("team").await?;
    team.create(namespace("web")).await?;
    assert_eq!(team.with_token("bob").get(NAMESPACES).await.refusal()?.code, 403);

    // The account that made it is not the new workspace's account of the same name.
    shop.create(cluster_binding("cluster-admin", "system:serviceaccount:default:default")).await?;
    let made = shop.with_token(&shop.token_for("default", json!({})).await?).child("made").await?;
    let namesake = made.with_token(&made.token_for("default", json!({})).await?);
    assert_eq!(namesake.get(NAMESPACES).await.refusal()?.code, 403);
    Ok(())
}

#[tokio::test]
async fn a_revoked_grant_ends_the_next_request_and_open_watches() -> Result<()> {
    let (_server, shop) = shop().await?;
    let ann = shop.admit("ann", json!([rule("watch", "", "configmaps")])).await?;
    shop.create(binding("edit", "ann")).await?;
    let mut secrets = ann.watch("api/v1/namespaces/default/secrets").await?;
    let mut config_maps = ann.watch(format!("{CONFIG_MAPS}?labelSelector=new")).await?;

    shop.delete(binding("edit", "ann")).await?;
    shop.create(secret("late")).await?;
    assert_eq!(ann.get(secret("late")).await.refusal()?.code, 403);
    assert_eq!(secrets.next_or_end().await?, None);
    shop.create(config_map("late").with(json!({"metadata": {"labels": {"new": ""}}}))).await?;
    assert_eq!(config_maps.next(1).await?, ["ADDED late"]);

    shop.delete(cluster_binding("system:kcp:workspace:access", "ann")).await?;
    assert_eq!(config_maps.next_or_end().await?, None);
    Ok(())
}

#[tokio::test]
async fn aggregation_applies_at_once_and_is_shown() -> Result<()> {
    let (_server, shop) = shop().await?;
    shop.create(definition("Widget", "Namespaced")).await?;
    let ann = shop.admit("ann", json!([])).await?;
    shop.create(binding("admin", "ann")).await?;
    let labels = json!({"rbac.authorization.k8s.io/aggregate-to-view": "true", "team": "a"});
    let rules = json!([rule("list", "example.com", "widgets")]);
    let part = cluster_role("widgets", rules.clone()).with(json!({"metadata": {"labels": labels}}));
    let selectors = json!({"clusterRoleSelectors": [{"matchLabels": {"team": "a"}}]});
    let whole = cluster_role("team", Value::Null).with(json!({"aggregationRule": selectors}));
    shop.create_all([part.clone(), whole.clone()]).await?;

    ann.get(custom("Widget", "").collection()).await?;
    shop.until(&whole, |it| it["rules"] == rules).await?;
    shop.delete(&part).await?;
    assert_eq!(ann.get(custom("Widget", "").collection()).await.refusal()?.code, 403);
    shop.until(&whole, |it| it.items("/rules").is_empty()).await.map(drop)
}

#[tokio::test]
async fn nobody_grants_what_they_do_not_hold() -> Result<()> {
    let (_server, shop) = shop().await?;
    let rbac = "rbac.authorization.k8s.io";
    let bind_view = rule("bind", rbac, "clusterroles").with(json!({"resourceNames": ["view"]}));
    let own = [
        rule("create patch", rbac, "clusterroles rolebindings"),
        rule("get", "", "pods"),
        bind_view,
    ];
    let ann = shop.admit("ann", json!(own)).await?;
    let held = ann.create(cluster_role("held", json!([rule("get", "", "pods")]))).await?;
    ann.create_all([binding("held", "bob"), binding("view", "bob")]).await?;

    let more = json!({"rules": [rule("get list", "", "pods")]});
    let refusal = ann.patch(&held, more).await.refusal()?;
    assert!(
        refusal.message.ends_with("\n{APIGroups:[\"\"], Resources:[\"pods\"], Verbs:[\"list\"]}")
    );
    let everything = json!({"aggregationRule": {"clusterRoleSelectors": [{}]}});
    for (object, code) in [
        (binding("edit", "bob"), 403),
        (binding("later", "bob"), 404),
        (cluster_role("starred", json!([rule("*", "", "pods")])), 403),
        (cluster_role("gathering", json!([])).with(everything), 403),
        (cluster_role("cluster-admin", json!([])), 403),
    ] {
        assert_eq!(ann.create(object.clone()).await.refusal()?.code, code, "{object}");
    }
    Ok(())
}

#[tokio::test]
async fn the_collector_deletes_nothing_for_one_who_could_not() -> Result<()> {
    let (_server, shop) = shop().await?;
    let ann = shop
        .admit("ann", json!([rule("create patch", "", "configmaps namespaces namespaces/status")]))
        .await?;
    let (prices, web) =
        (shop.create(config_map("prices")).await?, shop.create(namespace("web")).await?);
    let gone = namespace("gone").with(json!({"metadata": {"uid": "gone"}}));
    let doom = json!({}).owned_by(&gone, false);

    for place in [prices.path(), web.path(), format!("{}/status", web.path())] {
        let refusal = ann.patch(place, doom.clone()).await.refusal()?;
        assert!(refusal.message.ends_with("a resource you can't delete"), "{refusal}");
    }
    assert_eq!(ann.create(namespace("trap").owned_by(&web, false)).await.refusal()?.code, 403);
    ann.create(config_map("own").owned_by(&prices, true)).await.map(drop)
}

#[tokio::test]
async fn required_groups_are_the_operators_and_are_inherited() -> Result<()> {
    let (_server, shop) = shop().await?;
    let requiring = |groups| json!({"metadata": {"annotations": {REQUIRED_GROUPS: groups}}});
    shop.create_all(["ann", "cat"].map(|user| cluster_binding("cluster-admin", user))).await?;
    shop.patch(LOGICAL_CLUSTER, requiring(json!("a,b;staff"))).await?;
    assert_eq!(shop.with_token("ann").get("api").await.refusal()?.code, 403);

    let cat = shop.with_token("cat");
    assert_eq!(cat.patch(LOGICAL_CLUSTER, requiring(json!(""))).await.refusal()?.code, 403);
    cat.patch(LOGICAL_CLUSTER, requiring(Value::Null)).await?;
    assert_eq!(cat.create(workspace("open").with(requiring(json!("")))).await.refusal()?.code, 403);
    let team = cat.child("team").await?;
    team.create(cluster_binding("cluster-admin", "ann")).await?;
    for workspace in [shop, team] {
        assert_eq!(workspace.with_token("ann").get("api").await.refusal()?.code, 403);
    }
    Ok(())
}

#[tokio::test]
async fn impersonation_stays_within_the_workspace() -> Result<()> {
    let (server, shop) = shop().await?;
    let blog = server.workspace("blog").await?;
    blog.create(cluster_binding("cluster-admin", "bob")).await?;
    shop.create(cluster_binding("cluster-admin", "ann")).await?;
    shop.admit("bob", json!([rule("list", "", "configmaps")])).await?;

    let as_bob = shop.with_token("ann").with_header("impersonate-user", "bob");
    assert_eq!(as_bob.who_am_i().await?["username"], "bob");
    as_bob.get(CONFIG_MAPS).await?;
    assert_eq!(as_bob.get(NAMESPACES).await.refusal()?.code, 403);
    assert_eq!(as_bob.at(blog.path()).get(CONFIG_MAPS).await.refusal()?.code, 403);
    for group in ["system:masters", "system:kcp:admin"] {
        let raised = as_bob.with_header("impersonate-group", group);
        assert_eq!(raised.get(CONFIG_MAPS).await.refusal()?.code, 403);
    }
    let as_ann = shop.with_token("bob").with_header("impersonate-user", "ann");
    assert!(as_ann.get(CONFIG_MAPS).await.refusal()?.message.contains("cannot impersonate"));
    Ok(())
}

#[tokio::test]
async fn bindings_in_system_admin_apply_everywhere() -> Result<()> {
    let (server, shop) = shop().await?;
    let shared = server.wildcard().at("system:admin");
    shared.admit("ann", json!([rule("watch", "", "secrets")])).await?;
    shop.create(cluster_role("ann", json!([rule("*", "*", "*")]))).await?;
    let ann = shop.with_token("ann");
    assert_eq!(ann.get(NAMESPACES).await.refusal()?.code, 403);
    let mut watch = ann.watch("api/v1/secrets").await?;
    shared.delete(cluster_binding("ann", "ann")).await?;
    assert_eq!(watch.next_or_end().await?, None);
    Ok(())
}

#[tokio::test]
async fn a_workspaces_roles_and_the_servers_take_nothing_from_each_other() -> Result<()> {
    let (server, shop) = shop().await?;
    let shared = server.wildcard().at("system:admin");
    let of_staff = json!({"subjects": [{"kind": "Group", "name": "staff"}]});
    let cat = shop.admit("cat", json!([])).await?;

    let labels = json!({"rbac.authorization.k8s.io/aggregate-to-view": "true"});
    let part = cluster_role("secrets", json!([rule("list", "", "secrets")]));
    shop.create(part.with(json!({"metadata": {"labels": labels}}))).await?;
    let own = shop.create(cluster_binding("view", "staff").with(of_staff.clone())).await?;
    let servers = shared.create(cluster_binding("view", "cat")).await?;
    cat.get("api/v1/secrets").await?;
    shop.delete(&own).await?;
    shared.delete(&servers).await?;

    shared.create(cluster_binding("view", "staff").with(of_staff)).await?;
    let selectors = vec![json!({"matchLabels": {"no": "role"}}); 256];
    let wide = json!({"aggregationRule": {"clusterRoleSelectors": selectors}});
    shop.create(cluster_role("wide", json!([])).with(wide)).await?;
    shop.create(cluster_binding("wide", "cat")).await?;
    cat.get(CONFIG_MAPS).await.map(drop)
}

#[tokio::test]
async fn reviews_answer_as_requests_would() -> Result<()> {
    let (_server, shop) = shop().await?;
    let ann = shop.admit("ann", json!([rule("get", "", "pods/log")])).await?;
    let asking = |part| json!({"resourceAttributes": {"verb": "get", "resource": "pods", "subresource": part}});
    assert_eq!(
        ann.review("SelfSubjectAccessReview", asking("log")).await?,
        json!({"allowed": true, "reason": r#"RBAC: allowed by ClusterRoleBinding "ann-ann" of ClusterRole "ann" to User "ann""#})
    );
    for (user, part, allowed) in [("ann", "log", true), ("ann", "", false), ("bob", "log", false)] {
        let spec = asking(part).with(json!({"user": user}));
        assert_eq!(shop.review("SubjectAccessReview", spec.clone()).await?["allowed"], allowed);
        assert_eq!(ann.review("SubjectAccessReview", spec).await.refusal()?.code, 403);
    }
    assert_eq!(shop.review("SubjectAccessReview", asking("")).await.refusal()?.code, 422);
    let rules = ann.review("SelfSubjectRulesReview", json!({"namespace": "default"})).await?;
    assert!(rules.items("/resourceRules").contains(&rule("get", "", "pods/log")));
    Ok(())
}

#[tokio::test]
async fn an_exports_url_takes_the_verb_on_its_content_and_ends_with_that() -> Result<()> {
    let (server, shop) = shop().await?;
    let maker = Provider::of(&server, "maker", "Widget", json!([])).await?;
    let bob = maker.bind(&shop, json!([])).await?.with_token("bob");
    let widget = shop.create(custom("Widget", "a")).await?;
    let content = |verbs, export| {
        rule(verbs, "apis.kcp.io", "apiexports/content").with(json!({"resourceNames": [export]}))
    };
    maker.home.admit("bob", json!([content("watch patch", "api"), content("*", "other")])).await?;

    bob.patch(&widget, json!({"spec": 1})).await?;
    assert_eq!(bob.get(&widget).await.refusal()?.code, 403);
    let apply = bob.request("PATCH", format!("{}/b?fieldManager=m", widget.collection()));
    let applied = apply.body("application/apply-patch+yaml", custom("Widget", "b").to_string());
    assert!(applied.value().await.refusal()?.message.contains("cannot create"));
    let as_ann = bob.with_header("impersonate-user", "ann");
    assert!(as_ann.get(&widget).await.refusal()?.message.contains("cannot impersonate"));

    let mut watch = bob.at("*").watch(widget.collection()).await?;
    assert_eq!(watch.next(1).await?, ["ADDED a"]);
    maker.home.delete(cluster_binding("bob", "bob")).await?;
    shop.create(custom("Widget", "late")).await?;
    assert_eq!(watch.next_or_end().await?, None);
    Ok(())
}
