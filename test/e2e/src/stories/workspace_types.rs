//! Which type a workspace gets, where it may be, and who may use it.

use crate::*;

const TYPES: &str = "apis/tenancy.kcp.io/v1alpha1/workspacetypes";
const SHARD: &str = "apis/core.kcp.io/v1alpha1/shards/root";

fn extending(bases: &[&str]) -> Value {
    json!({"extend": {"with": bases.iter().map(|it| type_reference(it)).collect::<Vec<_>>()}})
}

fn only(type_name: &str) -> Value {
    json!({"types": [type_reference(type_name)]})
}

/// Why a workspace of this type cannot be created here.
async fn objection(place: &Workspace, type_name: &str) -> Result<String> {
    let refusal = place.create(typed_workspace("new", type_name)).await.refusal()?;
    ensure!(refusal.code == 403, "{refusal}");
    Ok(refusal.message.split_once("is forbidden: ").context("no reason")?.1.into())
}

#[tokio::test]
async fn root_has_the_built_in_types_and_the_shard_wherever_the_server_is() -> Result<()> {
    let server = TestServer::on_disk_with(with_people).await?;
    let (root, team) = (server.root(), format!("{TYPES}/team"));
    let types = root.with_token("ann").list(TYPES).await?;
    assert_eq!(names(&types), ["home", "organization", "root", "team", "universal"]);
    root.patch(&team, json!({"spec": {"additionalWorkspaceLabels": {"tier": "gold"}}})).await?;
    for kept in [&team, SHARD] {
        assert_eq!(root.delete(kept).await.refusal()?.code, 403);
    }

    let server = server.restart().await?;
    let (url, team) = (server.server().url(), root.get(&team).await?);
    assert_eq!(team["spec"]["additionalWorkspaceLabels"]["tier"], "gold");
    assert_eq!(team["metadata"]["annotations"]["kcp.io/path"], "root");
    assert_eq!(
        team["status"]["virtualWorkspaces"][0],
        json!({"type": "initializing", "url": format!("{url}/services/initializingworkspaces/root:team")})
    );
    assert_eq!(root.get(SHARD).await?["spec"]["virtualWorkspaceURL"], url);

    let located = |name, shard| {
        let location = json!({"selector": {"matchLabels": {"name": shard}}});
        root.create(workspace(name).with(json!({"spec": {"location": location}})))
    };
    located("here", "root").await?;
    assert!(located("there", "east").await.refusal()?.message.contains("only Shard"));
    Ok(())
}

#[tokio::test]
async fn a_name_means_the_nearest_type_and_no_name_the_parents_default() -> Result<()> {
    let server = TestServer::start().await?;
    let (root, org) = (server.root(), server.workspace("org").await?);
    let labels = json!({"additionalWorkspaceLabels": {"tier": "gold", "zone": "a"}});
    let shop = extending(&["root:universal"])
        .with(json!({"defaultChildWorkspaceType": type_reference("root:org:till")}));
    root.create(workspace_type("shop", json!({}))).await?;
    org.create_all([workspace_type("shop", shop), workspace_type("till", labels)]).await?;

    let shop = org.child("team").await?.typed_child("shop", "shop").await?;
    let cluster = shop.get(LOGICAL_CLUSTER).await?;
    assert_eq!(cluster["metadata"]["annotations"]["internal.tenancy.kcp.io/type"], "root:org:shop");
    let own_label = json!({"metadata": {"labels": {"zone": "b"}}});
    let till = shop.create(workspace("till").with(own_label)).await?;
    assert_eq!(till["spec"]["type"], type_reference("root:org:till"));
    assert_eq!(
        till["metadata"]["labels"],
        json!({"tier": "gold", "zone": "b", "tenancy.kcp.io/phase": "Ready"})
    );
    assert_eq!(objection(&root, "till").await?, "workspace type \"till\" cannot be resolved");

    org.delete(workspace_type("shop", json!({}))).await?;
    assert!(objection(&shop, "universal").await?.starts_with("parent type cannot be resolved"));
    Ok(())
}

#[tokio::test]
async fn the_limits_of_every_extended_type_apply() -> Result<()> {
    let server = TestServer::start().await?;
    let root = server.root();
    root.create_all([
        workspace_type("mall", json!({"limitAllowedChildren": only("root:shop")})),
        workspace_type("outlet", extending(&["mall"])),
        workspace_type("shop", json!({"limitAllowedParents": only("root:mall")})),
        workspace_type("leaf", json!({"limitAllowedChildren": {"none": true}})),
        workspace_type("kiosk", extending(&["root:shop", "root:leaf"])),
    ])
    .await?;
    let outlet = root.typed_child("outlet", "outlet").await?;
    let kiosk = outlet.typed_child("kiosk", "kiosk").await?;
    for (place, type_name, expected) in [
        (&root, "home", "root:home cannot have any parent"),
        (&kiosk, "universal", "root:kiosk cannot have any child"),
        (
            &root,
            "shop",
            "root:shop only allows [root:mall] parent workspaces, but parent type root:root only implements [root:root root:universal]",
        ),
        (
            &outlet,
            "universal",
            "root:outlet extends root:mall, which only allows [root:shop] child workspaces, but child type root:universal only implements [root:universal]",
        ),
    ] {
        assert_eq!(objection(place, type_name).await?, format!("workspace type {expected}"));
    }
    Ok(())
}

#[tokio::test]
async fn cycles_and_missing_bases_fail_the_workspace_and_diamonds_do_not() -> Result<()> {
    let server = TestServer::start().await?;
    let root = server.root();
    let chain =
        (0..40).map(|n| workspace_type(&format!("t{n}"), extending(&[&format!("t{}", n + 1)])));
    root.create_all(chain).await?;
    root.create_all([
        workspace_type("hen", extending(&["root:egg"])),
        workspace_type("egg", extending(&["root:hen"])),
        workspace_type("farm", extending(&["root:hen"])),
        workspace_type("base", json!({"initializer": true})),
        workspace_type("side", extending(&["root:base"])),
        workspace_type("diamond", extending(&["root:side", "root:base"])),
    ])
    .await?;
    assert!(
        objection(&root, "farm").await?.ends_with("root:hen extends root:egg extends root:hen")
    );
    assert_eq!(objection(&root, "t30").await?, "workspace type \"t40\" cannot be resolved");
    assert!(objection(&root, "t0").await?.contains("at most 32 types"));
    let diamond = root.create(typed_workspace("diamond", "diamond")).await?;
    assert_eq!(diamond["status"]["initializers"], json!(["root:base"]));
    Ok(())
}

#[tokio::test]
async fn a_type_and_its_bases_need_the_verb_use_and_strangers_learn_nothing() -> Result<()> {
    let server = TestServer::with(with_people).await?;
    let (vendor, org) = (server.workspace("vendor").await?, server.workspace("org").await?);
    let base = workspace_type("base", extending(&["root:universal"]));
    vendor.create_all([base, workspace_type("shop", extending(&["root:vendor:base"]))]).await?;
    org.create(cluster_binding("cluster-admin", "ann")).await?;
    let ann = org.with_token("ann");
    let unusable = |name: &str| {
        format!(
            "unable to use workspace type {name}: missing verb='use' permission on workspacetype"
        )
    };
    let id = server.root().get(workspace("vendor")).await?.text("/spec/cluster").to_owned();
    for name in ["root:vendor:shop", "root:vendor:none", "root:none:shop", &format!("{id}:shop")] {
        assert_eq!(objection(&ann, name).await?, unusable(name));
        let probe = ann.create(workspace_type("probe", extending(&[name]))).await?;
        assert_eq!(objection(&ann, "probe").await?, unusable(name));
        ann.delete(probe).await?;
    }

    vendor.grant_on_type("ann", "use", "shop").await?;
    assert_eq!(objection(&ann, "root:vendor:shop").await?, unusable("root:vendor:base"));
    vendor.grant_on_type("ann", "use", "base").await?;
    ann.typed_child("shop", "root:vendor:shop").await?;
    ann.typed_child("team", "team").await?;
    assert_eq!(ann.at(vendor.path()).get("api").await.refusal()?.code, 403);
    Ok(())
}

#[tokio::test]
async fn editing_a_type_does_not_change_what_its_workspaces_count_as() -> Result<()> {
    let server = TestServer::start().await?;
    let org = server.workspace("org").await?;
    let mine = org.create(workspace_type("mine", extending(&["root:universal"]))).await?;
    let place = org.typed_child("place", "mine").await?;
    org.patch(mine, json!({"spec": extending(&["root:team", "root:nowhere:nothing"])})).await?;
    assert!(
        objection(&place, "team").await?.ends_with("implements [root:org:mine root:universal]")
    );
    place.child("plain").await.map(drop)
}

#[tokio::test]
async fn a_malformed_type_is_refused() -> Result<()> {
    let server = TestServer::start().await?;
    let org = server.workspace("org").await?;
    for (name, spec, code, cause) in [
        ("any", json!({}), 422, "reserved"),
        ("root", json!({}), 403, "only be created in root"),
        ("a", json!({"limitAllowedParents": only("team")}), 403, "types[0].path must be set"),
        ("a", json!({"defaultChildWorkspaceType": {"name": "team"}}), 403, "path must be set"),
        ("a", json!({"limitAllowedChildren": {}}), 422, "either none"),
        ("a", json!({"additionalWorkspaceLabels": {"a b": "c"}}), 422, "additionalWorkspaceLabels"),
        ("a", extending(&["root:Bad,Path:x"]), 422, "spec.extend.with[0].path"),
    ] {
        let refusal = org.create(workspace_type(name, spec)).await.refusal()?;
        assert!(refusal.code == code && refusal.message.contains(cause), "{refusal}");
    }
    Ok(())
}
