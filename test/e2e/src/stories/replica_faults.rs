//! Replicas whose etcd, or whose way to it, fails.

use super::monitoring::scrape;
use super::replicas::{Site, holds, leads, noise};
use crate::*;

/// A name that shows in a request to etcd, although that is compressed.
const MARKED: &str = "q7zx3wkv9j";

/// The first replica leads, and reaches etcd through the cable.
pub async fn pair() -> Result<(Site, Cable, TestServer, TestServer)> {
    let site = Site::new().await?;
    let cable = Cable::to(&site.etcd).await?;
    let (far, near) = (site.replica_via("far", &cable.url).await?, site.replica("near").await?);
    far.settled().await?;
    Ok((site, cable, far, near))
}

async fn until_ready(replica: &TestServer, is_ready: bool) -> Result<()> {
    eventually("readiness follows etcd", async || {
        let code = replica.root().at("").request("GET", "readyz").send().await?.code;
        ensure!((code == 200) == is_ready, "it answers {code}");
        Ok(())
    })
    .await
}

async fn now(replica: &TestServer) -> Result<String> {
    Ok(replica.root().get(CONFIG_MAPS).await?.version().into())
}

async fn watch_after(replica: &TestServer, version: &str) -> Result<Watch> {
    let query = format!("resourceVersion={version}&allowWatchBookmarks=true");
    replica.root().watch(format!("{CONFIG_MAPS}?{query}")).await
}

async fn until_ended(watch: &mut Watch, version: &str) -> Result<()> {
    while let Some(event) = watch.next_or_end().await? {
        ensure!(event["object"].version() == version, "{event} passes what was missed");
    }
    Ok(())
}

#[tokio::test]
#[ignore = "needs etcd"]
async fn a_write_whose_reply_is_lost_is_settled_and_stored_once() -> Result<()> {
    let (_site, cable, far, near) = pair().await?;
    let mut watch = watch_after(&near, &now(&near).await?).await?;
    let mut copies = [Held::Replies, Held::Nothing].into_iter();
    cable.react(move |request| holds(request, MARKED).then(|| copies.next()).flatten());
    let created = far.root().create(config_map(MARKED)).await?;
    far.root().delete(&created).await?;
    assert_eq!(watch.event().await?["object"], created);
    assert_eq!(watch.event().await?["type"], "DELETED");
    Ok(())
}

#[tokio::test]
#[ignore = "needs etcd"]
async fn a_write_that_cannot_be_settled_is_not_said_to_have_failed() -> Result<()> {
    let (_site, cable, far, near) = pair().await?;
    let before = now(&far).await?;
    let mut watch = watch_after(&far, &before).await?;
    cable.react(|request| holds(request, MARKED).then_some(Held::Replies));
    assert_eq!(far.root().create(config_map(MARKED)).await.refusal()?.code, 504);
    let stored = near.root().get(config_map(MARKED)).await?;
    until_ready(&far, false).await?;
    assert!(!leads(&far), "its lease has run out");
    eventually("it tells that etcd is away", async || {
        let check = far.root().at("").request("GET", "readyz/etcd").send().await?;
        let metrics = scrape(&far).await?;
        let gauges = ["insula_etcd_reachable", "insula_leader"].map(|it| metrics[it]);
        ensure!(check.code == 500 && gauges == [0.0; 2], "{check:?} {gauges:?}");
        Ok(())
    })
    .await?;
    until_ended(&mut watch, &before).await?;

    cable.mend();
    until_ready(&far, true).await?;
    far.root().create(config_map("later")).await?;
    let mut watch = watch_after(&far, &before).await?;
    assert_eq!(watch.event().await?["object"], stored);
    assert_eq!(watch.next(1).await?, ["ADDED later"]);
    Ok(())
}

#[tokio::test]
#[ignore = "needs etcd"]
async fn a_large_write_that_is_interrupted_leaves_nothing() -> Result<()> {
    let (site, cable, far, near) = pair().await?;
    far.root().create(definition("Blob", "Namespaced")).await?;
    let mut sent = 0;
    cable.react(move |request| {
        sent += request.len();
        (sent > 1_300_000).then_some(Held::Everything)
    });
    let large = custom("Blob", "b").with(json!({"v": noise(1, 1_570_000)}));
    assert_eq!(far.root().create(large).await.refusal()?.code, 504);
    let small = near.root().create(custom("Blob", "b")).await?;

    // What the cable has held back arrives now, and meets the fence.
    cable.mend();
    until_ready(&far, true).await?;
    for replica in [&far, &near, &site.replica("new").await?] {
        assert_eq!(replica.root().get(&small).await?, small);
    }
    Ok(())
}

#[tokio::test]
#[ignore = "needs etcd"]
async fn a_replica_that_falls_behind_cleaning_loads_again_and_hides_no_gap() -> Result<()> {
    let (site, cable, far, near) = pair().await?;
    let kept = near.root().create(secret("kept")).await?;
    let before = now(&far).await?;
    let mut watch = watch_after(&far, &before).await?;
    cable.hold(Held::Everything);
    near.root().create(padded("hot", 1_000_000)).await?;
    for round in 0..30 {
        near.root().patch(config_map("hot"), json!({"data": {"round": round.to_string()}})).await?;
    }
    cable.sever();
    until_ready(&far, true).await?;

    assert_eq!(far.root().get(config_map("hot")).await?["data"]["round"], "29");
    until_ended(&mut watch, &before).await?;
    let mut resumed = watch_after(&far, &before).await?;
    assert_eq!(resumed.event().await?["object"]["code"], 410);
    assert_eq!(site.replica("new").await?.root().get(&kept).await?, kept);

    drop(near);
    let dependent = far.root().create(config_map("dependent").owned_by(&kept, false)).await?;
    far.root().delete(&kept).await?;
    far.root().until_gone(&dependent).await
}

#[tokio::test]
#[ignore = "needs etcd"]
async fn writes_resume_when_etcd_returns() -> Result<()> {
    let site = Site::new().await?;
    let replica = site.replica("a").await?;
    let before = replica.root().create(config_map("before")).await?;
    site.etcd.order("stop", 1)?;
    assert_eq!(replica.root().get(&before).await.refusal()?.code, 503, "it may be out of date");
    until_ready(&replica, false).await?;

    site.etcd.order("start", 1)?;
    until_ready(&replica, true).await?;
    let after = replica.root().create(config_map("after").owned_by(&before, false)).await?;
    replica.root().delete(&before).await?;
    replica.root().until_gone(&after).await
}

#[tokio::test]
#[ignore = "needs etcd"]
async fn a_full_etcd_refuses_writes_and_serves_reads() -> Result<()> {
    let etcd = EtcdCluster::start(1, &[("FLAGS", "--quota-backend-bytes 2000000")])?;
    let site = Site::on(etcd).await?;
    let replica = site.replica("a").await?;
    let (root, mut stored) = (replica.root(), 0);
    let filler = |n| config_map(&format!("m{n}")).with(json!({"data": {"v": noise(n, 300_000)}}));
    let refusal = loop {
        match root.create(filler(stored)).await {
            Ok(_) => stored += 1,
            refused => break refused.refusal()?,
        }
    };
    assert_eq!(refusal.code, 503);
    until_ready(&replica, false).await?;
    assert!(root.exists(filler(stored - 1)).await? && !root.exists(filler(stored)).await?);
    Ok(())
}
