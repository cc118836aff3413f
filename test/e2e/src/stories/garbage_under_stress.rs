//! Garbage collection in races, over restarts and at size.

use futures_util::future::{join, join_all};

use crate::*;

fn many(prefix: &str, count: usize) -> impl Iterator<Item = Value> {
    (0..count).map(move |n| config_map(&format!("{prefix}-{n}")))
}

async fn until_empty(workspace: &Workspace) -> Result<()> {
    let all_but_the_bundle =
        format!("{CONFIG_MAPS}?limit=1&fieldSelector=metadata.name!=kube-root-ca.crt");
    workspace.until(all_but_the_bundle, |list| list.items("/items").is_empty()).await.map(drop)
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn an_acknowledged_adoption_beats_the_collector() -> Result<()> {
    let server = TestServer::start().await?;
    let shop = server.workspace("shop").await?;
    let adopter = shop.create(config_map("adopter")).await?;
    let adoption = json!({}).owned_by(&adopter, true);
    for (round, policy) in ["Background", "Foreground"].into_iter().cycle().take(20).enumerate() {
        let owner = shop.create(config_map(&format!("owner-{round}"))).await?;
        let children = many(owner.name(), 12).map(|it| it.owned_by(&owner, true));
        let children = shop.create_all(children).await?;

        let adoptions = join_all(children.iter().map(|it| shop.patch(it, adoption.clone())));
        let (deleted, adoptions) = join(shop.delete_with(&owner, policy), adoptions).await;
        deleted?;
        server.settled().await?;
        for (child, adoption) in children.iter().zip(adoptions) {
            assert_eq!(shop.exists(child).await?, adoption.is_ok(), "{adoption:?}");
        }
        assert!(!shop.exists(&owner).await?);
    }
    Ok(())
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_deletion_sees_the_dependents_made_just_before_it() -> Result<()> {
    let server = TestServer::start().await?;
    let shop = server.workspace("shop").await?;
    let story = async |owner: Value, policy| {
        let owner = shop.create(owner).await?;
        let child = shop.create(secret(owner.name()).owned_by(&owner, true)).await?;
        shop.delete_with(&owner, policy).await?;
        shop.until_gone(&owner).await?;
        ensure!(shop.exists(&child).await? == (policy == "Orphan"), "{policy}");
        Ok(())
    };
    let stories = many("owner", 40).zip(["Orphan", "Foreground"].into_iter().cycle());
    join_all(stories.map(|(owner, policy)| story(owner, policy)))
        .await
        .into_iter()
        .try_for_each(|it| it)?;
    server.settled().await?;
    assert_eq!(shop.list("api/v1/secrets").await?.len(), 20);
    Ok(())
}

#[tokio::test]
async fn cascades_resume_after_a_restart() -> Result<()> {
    let mut server = TestServer::on_disk().await?;
    let shop = server.workspace("shop").await?;
    for policy in ["Background", "Foreground", "Orphan"] {
        let owner = shop.create(config_map("owner")).await?;
        let children = shop.create_all(many("a", 300).map(|it| it.owned_by(&owner, true))).await?;
        let leaves = many("b", 300).zip(&children).map(|(it, child)| it.owned_by(child, true));
        shop.create_all(leaves).await?;

        shop.delete_with(&owner, policy).await?;
        server = server.restart().await?;
        server.settled().await?;
        let survivors = if policy == "Orphan" { 600 } else { 0 };
        assert_eq!(shop.list(CONFIG_MAPS).await?.len() - 1, survivors, "{policy}");
    }
    Ok(())
}

#[tokio::test]
async fn a_long_chain_waits_over_a_restart_and_then_finishes() -> Result<()> {
    let server = TestServer::on_disk().await?;
    let shop = server.workspace("shop").await?;
    let links = shop.create_all(many("link", 1000)).await?;
    for pairs in links.windows(2).collect::<Vec<_>>().chunks(16) {
        let tie = |pair: &&[Value]| shop.patch(pair[1].clone(), json!({}).owned_by(&pair[0], true));
        join_all(pairs.iter().map(tie)).await.into_iter().try_for_each(|it| it.map(drop))?;
    }
    let end = shop.create(config_map("end").owned_by(&links[999], true).held_by(HOLD)).await?;

    shop.delete_with(&links[0], "Foreground").await?;
    shop.until(&end, Object::is_terminating).await?;
    let server = server.restart().await?;
    server.settled().await?;
    assert!(shop.exists(&links[999]).await?);

    shop.remove_finalizer(&end, HOLD).await?;
    until_empty(&shop).await
}

#[tokio::test]
async fn a_wide_fan_is_collected_and_leaves_nothing_behind() -> Result<()> {
    let server = TestServer::start().await?;
    let shop = server.workspace("shop").await?;
    let baseline = server.settled().await?;
    let owner = shop.create(config_map("owner")).await?;
    shop.create_all(many("leaf", 3000).map(|it| it.owned_by(&owner, true))).await?;

    shop.delete_with(&owner, "Foreground").await?;
    until_empty(&shop).await?;
    assert_eq!(server.settled().await?, baseline);
    Ok(())
}
