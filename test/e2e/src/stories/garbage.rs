//! The rules of garbage collection, one at a time.

use crate::*;

fn cluster_role(name: &str) -> Value {
    cluster_scoped("rbac.authorization.k8s.io/v1", "ClusterRole", name)
}

fn with_uid(object: Value, uid: &str) -> Value {
    object.with(json!({"metadata": {"uid": uid}}))
}

#[tokio::test]
async fn background_deletion_removes_the_owner_first_and_then_all_below_it() -> Result<()> {
    let server = TestServer::start().await?;
    let shop = server.workspace("shop").await?;
    let owner = shop.create(config_map("owner")).await?;
    let child = shop.create(secret("child").owned_by(&owner, true)).await?;
    let grandchild = shop.create(config_map("grandchild").owned_by(&child, false)).await?;
    let bystander = shop.create(config_map("bystander")).await?;

    shop.delete(&owner).await?;
    assert!(!shop.exists(&owner).await?);
    shop.until_gone(&grandchild).await?;
    assert!(!shop.exists(&child).await?);
    assert!(shop.exists(&bystander).await?);
    Ok(())
}

#[tokio::test]
async fn foreground_deletion_goes_from_the_bottom_up() -> Result<()> {
    let server = TestServer::start().await?;
    let shop = server.workspace("shop").await?;
    let owner = shop.create(config_map("owner")).await?;
    let child = shop.create(config_map("child").owned_by(&owner, true)).await?;
    let leaf = shop.create(config_map("leaf").owned_by(&child, true).held_by(HOLD)).await?;

    shop.delete_with(&owner, "Foreground").await?;
    server.settled().await?;
    for object in [&owner, &child, &leaf] {
        assert!(shop.get(object).await?.is_terminating());
    }

    let now = shop.get(CONFIG_MAPS).await?;
    let mut watch = shop.watch(format!("{CONFIG_MAPS}?resourceVersion={}", now.version())).await?;
    shop.remove_finalizer(&leaf, HOLD).await?;
    assert_eq!(watch.next(3).await?, ["DELETED leaf", "DELETED child", "DELETED owner"]);
    Ok(())
}

#[tokio::test]
async fn only_a_blocking_dependent_holds_up_its_owner() -> Result<()> {
    let server = TestServer::start().await?;
    let shop = server.workspace("shop").await?;
    let owner = shop.create(config_map("owner")).await?;
    let loose = shop.create(config_map("loose").owned_by(&owner, false).held_by(HOLD)).await?;
    let tight = shop.create(config_map("tight").owned_by(&owner, true).held_by(HOLD)).await?;

    shop.delete_with(&owner, "Foreground").await?;
    server.settled().await?;
    assert!(shop.exists(&owner).await?);

    shop.patch(&tight, json!({}).owned_by(&owner, false)).await?;
    shop.until_gone(&owner).await?;
    assert!(shop.get(&loose).await?.is_terminating() && shop.get(&tight).await?.is_terminating());
    Ok(())
}

#[tokio::test]
async fn orphans_lose_their_reference_and_stay() -> Result<()> {
    let server = TestServer::start().await?;
    let shop = server.workspace("shop").await?;
    let owner = shop.create(config_map("owner")).await?;
    let child = shop.create(config_map("child").owned_by(&owner, true)).await?;
    let going = shop.create(config_map("going").owned_by(&owner, true).held_by(HOLD)).await?;
    shop.delete(&going).await?;

    shop.delete_with(&owner, "Orphan").await?;
    shop.until_gone(&owner).await?;
    server.settled().await?;
    assert!(shop.get(&child).await?.owners().is_empty());
    assert!(shop.get(&going).await?.owners().is_empty());
    Ok(())
}

#[tokio::test]
async fn a_dependents_own_finalizer_decides_how_it_is_collected() -> Result<()> {
    let server = TestServer::start().await?;
    let shop = server.workspace("shop").await?;
    let owner = shop.create(config_map("owner")).await?;
    let child = shop.create(config_map("child").owned_by(&owner, true).held_by("orphan")).await?;
    let leaf = shop.create(config_map("leaf").owned_by(&child, true)).await?;

    shop.delete(&owner).await?;
    shop.until_gone(&child).await?;
    server.settled().await?;
    assert!(shop.get(&leaf).await?.owners().is_empty());
    Ok(())
}

#[tokio::test]
async fn an_object_stays_until_its_last_owner_goes() -> Result<()> {
    let server = TestServer::start().await?;
    let shop = server.workspace("shop").await?;
    let owners = shop.create_all(["a", "b", "c"].map(config_map)).await?;
    let shared = owners.iter().fold(config_map("shared"), |it, owner| it.owned_by(owner, true));
    let shared = shop.create(shared).await?;

    shop.delete(&owners[0]).await?;
    shop.delete_with(&owners[1], "Foreground").await?;
    shop.until_gone(&owners[1]).await?;
    shop.until(&shared, |it| it.owners() == ["c"] && !it.is_terminating()).await?;

    shop.delete(&owners[2]).await?;
    shop.until_gone(&shared).await
}

#[tokio::test]
async fn a_reference_has_to_match_in_uid_name_and_kind() -> Result<()> {
    let server = TestServer::start().await?;
    let shop = server.workspace("shop").await?;
    let owner = shop.create(config_map("owner")).await?;
    let impostors = [
        with_uid(config_map("owner"), "earlier"),
        with_uid(config_map("other"), owner.uid()),
        with_uid(secret("owner"), owner.uid()),
    ];
    for impostor in impostors {
        let dangling = shop.create(config_map("dangling").owned_by(&impostor, true)).await?;
        shop.until_gone(&dangling).await?;
    }
    assert!(shop.exists(&owner).await?);
    Ok(())
}

#[tokio::test]
async fn cycles_stay_until_a_member_is_deleted_and_then_finish() -> Result<()> {
    let server = TestServer::start().await?;
    let shop = server.workspace("shop").await?;
    for policy in ["Background", "Foreground", "Orphan"] {
        for length in 1..=4 {
            let members = (0..length).map(|n| config_map(&format!("{n}-{length}")));
            let ring = shop.create_all(members).await?;
            for (member, owner) in ring.iter().zip(ring.iter().cycle().skip(1)) {
                shop.patch(member, json!({}).owned_by(owner, true)).await?;
            }
            server.settled().await?;
            shop.delete_with(&ring[0], policy).await?;
            server.settled().await?;
            let survivors = if policy == "Orphan" { length - 1 } else { 0 };
            assert_eq!(shop.list(CONFIG_MAPS).await?.len() - 1, survivors, "{policy}, {length}");
            shop.delete(format!("{CONFIG_MAPS}?fieldSelector=metadata.name!=kube-root-ca.crt"))
                .await?;
        }
    }
    Ok(())
}

#[tokio::test]
async fn a_cycle_still_waits_for_what_hangs_below_it() -> Result<()> {
    let server = TestServer::start().await?;
    let shop = server.workspace("shop").await?;
    let a = shop.create(config_map("a")).await?;
    let b = shop.create(config_map("b").owned_by(&a, true)).await?;
    shop.patch(&a, json!({}).owned_by(&b, true)).await?;
    let leaf = shop.create(config_map("leaf").owned_by(&b, true).held_by(HOLD)).await?;

    shop.delete_with(&a, "Foreground").await?;
    server.settled().await?;
    assert!(shop.exists(&a).await? && shop.exists(&b).await?);

    shop.remove_finalizer(&leaf, HOLD).await?;
    shop.until_gone(&a).await?;
    shop.until_gone(&b).await
}

#[tokio::test]
async fn a_cluster_scoped_owner_reaches_every_namespace() -> Result<()> {
    let server = TestServer::start().await?;
    let shop = server.workspace("shop").await?;
    let owner = shop.create(cluster_role("owner")).await?;
    let dependents = [config_map("a"), secret("b").in_namespace("kube-system"), namespace("c")];
    let dependents = shop.create_all(dependents.map(|it| it.owned_by(&owner, true))).await?;
    let protected = shop.patch(namespace("default"), json!({}).owned_by(&owner, true)).await?;

    shop.delete_with(&owner, "Foreground").await?;
    shop.until_gone(&owner).await?;
    for dependent in &dependents {
        assert!(!shop.exists(dependent).await?);
    }
    let protected = shop.get(&protected).await?;
    assert!(!protected.is_terminating() && protected.owners().is_empty());
    Ok(())
}

#[tokio::test]
async fn a_reference_across_namespaces_earns_a_warning() -> Result<()> {
    let server = TestServer::start().await?;
    let shop = server.workspace("shop").await?;
    let owner = shop.create(config_map("owner").in_namespace("kube-system")).await?;
    let elsewhere = shop.create(config_map("elsewhere").owned_by(&owner, true)).await?;
    let unscoped = shop.create(cluster_role("unscoped").owned_by(&owner, true)).await?;

    shop.until_gone(&elsewhere).await?;
    let warnings = format!("{EVENTS}?fieldSelector=reason=OwnerRefInvalidNamespace");
    let events = shop.until(&warnings, |list| list.items("/items").len() == 2).await?;
    let mut subjects: Vec<_> =
        events.items("/items").iter().map(|it| it.text("/involvedObject/name")).collect();
    subjects.sort();
    assert_eq!(subjects, ["elsewhere", "unscoped"]);

    shop.delete_with(&owner, "Foreground").await?;
    shop.until_gone(&owner).await?;
    shop.delete(EVENTS).await?;
    server.settled().await?;
    assert!(shop.exists(&unscoped).await?);
    Ok(())
}

#[tokio::test]
async fn an_owner_of_an_unknown_kind_keeps_its_dependent_until_the_kind_is_defined() -> Result<()> {
    let server = TestServer::start().await?;
    let (shop, blog) = (server.workspace("shop").await?, server.workspace("blog").await?);
    let dependent = config_map("child").owned_by(&with_uid(custom("Widget", "w"), "1"), true);
    shop.create(dependent.clone()).await?;
    blog.create(dependent.clone()).await?;

    shop.create(definition("Widget", "Namespaced")).await?;
    shop.until_gone(&dependent).await?;
    server.settled().await?;
    assert!(blog.exists(&dependent).await?);
    Ok(())
}

#[tokio::test]
async fn a_reference_in_a_retired_version_does_not_strand_its_owner() -> Result<()> {
    let server = TestServer::start().await?;
    let shop = server.workspace("shop").await?;
    for (policy, survives) in [("Foreground", false), ("Orphan", true)] {
        let owner = shop.create(cluster_role("owner")).await?;
        let retired =
            owner.clone().with(json!({"apiVersion": "rbac.authorization.k8s.io/v1beta1"}));
        let child = shop.create(config_map("child").owned_by(&retired, true)).await?;

        shop.delete_with(&owner, policy).await?;
        shop.until_gone(&owner).await?;
        assert_eq!(shop.exists(&child).await?, survives);
    }
    Ok(())
}

#[tokio::test]
async fn owners_never_cross_workspaces() -> Result<()> {
    let server = TestServer::start().await?;
    let (shop, blog) = (server.workspace("shop").await?, server.workspace("blog").await?);
    let (owner, namesake) =
        (shop.create(config_map("owner")).await?, blog.create(config_map("owner")).await?);
    let kept = blog.create(config_map("kept").owned_by(&namesake, true)).await?;

    let stray = blog.create(config_map("stray").owned_by(&owner, true).held_by(HOLD)).await?;
    blog.until(&stray, Object::is_terminating).await?;
    shop.delete_with(&owner, "Foreground").await?;
    shop.until_gone(&owner).await?;
    server.settled().await?;
    assert!(!blog.get(&kept).await?.is_terminating());
    Ok(())
}
