use std::sync::Arc;

use insula::{Clock, ManualClock, SignedDuration, Timestamp};

use super::runs::*;
use crate::*;

async fn until_left(ci: &Workspace, names: &[&str]) -> Result<()> {
    until_runs(ci, |_| true, names).await
}

#[tokio::test]
async fn the_finished_runs_created_last_are_kept_in_each_group() -> Result<()> {
    let server = TestServer::start().await?;
    let ci = ci(&server).await?;
    ci.create(namespace("other")).await?;
    let elsewhere = ["a", "b", "c"].map(|it| run(it).in_namespace("other").with(succeeded()));
    let elsewhere = ci.create_all(elsewhere).await?;
    ci.create(run("slow").with(pipeline("a"))).await?;
    ci.create(run("spared").with(pipeline("release")).with(succeeded())).await?;
    // Names run against the order of creation, and all fall within a second or so.
    for name in ["a9", "b9", "a8", "a7", "b8", "a6"] {
        ci.create(run(name).with(pipeline(&name[..1])).with(succeeded())).await?;
    }
    let selector = json!({"matchExpressions": [{"key": "pipeline", "operator": "NotIn", "values": ["release"]}]});
    let spec = json!({"keepLast": 2, "groupByLabel": "pipeline", "selector": selector});
    let policy = ci.create(policy("p", spec)).await?;
    until_left(&ci, &["a6", "a7", "b8", "b9", "slow", "spared"]).await?;

    ci.patch(run("slow"), succeeded()).await?;
    ci.create(run("b7").with(pipeline("b")).with(succeeded())).await?;
    until_left(&ci, &["a6", "a7", "b7", "b8", "spared"]).await?;

    ci.patch(&policy, json!({"spec": {"keepLast": 0}})).await?;
    until_left(&ci, &["spared"]).await?;
    assert_eq!(ci.list(elsewhere[0].collection()).await?.len(), 3);
    Ok(())
}

#[tokio::test]
async fn a_pruned_job_takes_its_dependents_along() -> Result<()> {
    let server = TestServer::start().await?;
    let ci = server.root();
    ci.create(policy("p", json!({"keepLast": 1})).with(of_jobs())).await?;
    let [old, new] = [ci.create(job("old")).await?, ci.create(job("new")).await?];
    let log = ci.create(config_map("log").owned_by(&old, false)).await?;
    complete(&ci, &new).await?;
    complete(&ci, &old).await?;
    ci.until_gone(&log).await?;
    assert_eq!(names(&ci.list(new.collection()).await?), ["new"]);
    Ok(())
}

#[tokio::test]
async fn a_run_that_is_being_deleted_is_not_among_those_kept() -> Result<()> {
    let server = TestServer::start().await?;
    let ci = ci(&server).await?;
    ci.create(run("oldest").with(succeeded())).await?;
    ci.create(run("kept").with(succeeded())).await?;
    ci.delete(ci.create(run("leaving").with(succeeded()).held_by(HOLD)).await?).await?;
    ci.create(policy("p", json!({"keepLast": 1}))).await?;
    ci.until_gone(run("oldest")).await?;
    server.settled().await?;
    until_left(&ci, &["kept", "leaving"]).await
}

#[tokio::test]
async fn age_counts_from_the_finish_and_survives_a_restart() -> Result<()> {
    let minutes = SignedDuration::from_mins;
    let clock = Arc::new(ManualClock::starting_at(Timestamp::now()));
    let servers_clock = clock.clone();
    let server = TestServer::on_disk_with(move |it| it.clock(servers_clock.clone())).await?;
    let ci = ci(&server).await?;
    let finished = |name, ago| {
        let time = (clock.now() - minutes(ago)).to_string();
        run(name).with(succeeded()).with(json!({"status": {"completionTime": time}}))
    };
    let silent = run("silent").with(succeeded());
    ci.create_all([finished("ancient", 61), finished("recent", 40), silent, run("slow")]).await?;
    ci.create(policy("p", json!({"maxAge": "1h", "keepLast": 10}))).await?;
    until_left(&ci, &["recent", "silent", "slow"]).await?;

    clock.advance(minutes(30));
    until_left(&ci, &["silent", "slow"]).await?;
    ci.patch(run("slow"), succeeded()).await?;
    let server = server.restart().await?;
    clock.advance(minutes(31));
    until_left(&ci, &["slow"]).await?;

    clock.advance(minutes(30));
    until_left(&ci, &[]).await?;
    server.settled().await.map(drop)
}

#[tokio::test]
async fn an_expression_that_fails_or_costs_too_much_means_unfinished() -> Result<()> {
    let server = TestServer::start().await?;
    let ci = ci(&server).await?;
    let all_pairs = "self.spec.steps.all(a, self.spec.steps.all(b, a == b))";
    ci.create(policy("p", json!({"keepLast": 0, "finishedWhen": all_pairs}))).await?;
    let with_steps = |name, steps: Value| run(name).with(json!({"spec": {"steps": steps}}));
    ci.create(run("absent").with(succeeded())).await?;
    ci.create(with_steps("costly", json!(vec![1; 300]))).await?;
    ci.create(with_steps("false", json!([1, 2]))).await?;
    ci.until_gone(ci.create(with_steps("true", json!([1, 1]))).await?).await?;
    server.settled().await?;
    until_left(&ci, &["absent", "costly", "false"]).await
}

#[tokio::test(flavor = "multi_thread")]
async fn a_flood_of_finished_runs_leaves_the_store_as_it_was() -> Result<()> {
    let server = TestServer::start().await?;
    let ci = ci(&server).await?;
    let flood =
        |wave: usize| (0..300).map(move |it| run(&format!("w{wave}-{it}")).with(succeeded()));
    ci.create_all(flood(0)).await?;
    let policy = ci.create(policy("p", json!({"keepLast": 10}))).await?;
    ci.until(&policy, |it| it.condition("Ready")["status"] == "True").await?;
    let before = server.settled().await?.store;

    let mut created = ci.create_all(flood(1)).await?;
    let after = server.settled().await?.store;
    assert_eq!((after.objects, after.index_entries), (before.objects, before.index_entries));
    created.sort_by(|a, b| b.version().cmp(a.version()));
    let mut last = names(&created[..10]);
    last.sort();
    until_left(&ci, &last).await
}
