use std::collections::BTreeMap;

use futures_util::future::try_join_all;

use super::runs::*;
use crate::*;

const MARK: &str = "insula.dev/run-queue";

fn suspend(value: impl Into<Value>) -> Value {
    json!({"spec": {"suspend": value.into()}})
}

fn is_held(run: &Value) -> bool {
    run["spec"]["suspend"] == true
}

fn is_running(run: &Value) -> bool {
    !is_held(run) && run.text("/status/phase").is_empty()
}

/// These come to run, and then no others do.
async fn until_running(server: &TestServer, ci: &Workspace, names: &[&str]) -> Result<()> {
    until_runs(ci, is_running, names).await?;
    server.settled().await?;
    until_runs(ci, is_running, names).await
}

async fn apply(workspace: &Workspace, object: &Value) -> Result<Value> {
    let request = workspace.request("PATCH", format!("{}?fieldManager=story", object.path()));
    request.body("application/apply-patch+yaml", object.to_string()).value().await
}

async fn create_in_order(ci: &Workspace, names: &[&str]) -> Result<()> {
    for name in names {
        ensure!(is_held(&ci.create(run(name)).await?), "{name} was not held");
    }
    Ok(())
}

#[tokio::test]
async fn runs_are_held_as_they_are_created_and_released_in_that_order() -> Result<()> {
    let server = TestServer::start().await?;
    let ci = ci(&server).await?;
    ci.create(run("earlier")).await?;
    let queue = ci.create(queue("q", json!({"maxRunning": 2}))).await?;
    create_in_order(&ci, &["e", "d", "c", "b", "a"]).await?;
    until_running(&server, &ci, &["e", "earlier"]).await?;
    let status = &ci.get(&queue).await?["status"];
    assert_eq!((&status["running"], &status["waiting"]), (&json!(2), &json!(4)));

    ci.patch(run("earlier"), succeeded()).await?;
    until_running(&server, &ci, &["d", "e"]).await?;
    ci.delete(run("d")).await?;
    until_running(&server, &ci, &["c", "e"]).await?;
    ci.patch(&queue, json!({"spec": {"maxRunning": 3}})).await?;
    until_running(&server, &ci, &["b", "c", "e"]).await?;

    ci.delete(&queue).await?;
    assert!(!is_held(&ci.create(run("free")).await?));
    until_running(&server, &ci, &["a", "b", "c", "e", "free"]).await?;
    let released = ci.get(run("a")).await?;
    assert!(
        released["spec"]["suspend"].is_null()
            && released["metadata"]["annotations"][MARK].is_null()
    );
    Ok(())
}

#[tokio::test]
async fn no_write_lets_a_job_jump_the_queue() -> Result<()> {
    let server = TestServer::start().await?;
    let ci = server.root();
    ci.create(queue("q", json!({"maxRunning": 1})).with(of_jobs())).await?;
    let first = ci.create(job("first")).await?;
    let manifest = job("second").with(suspend(false));
    let second = apply(&ci, &manifest).await?;
    assert!(is_held(&first) && is_held(&second));
    ci.until(&first, |it| !is_held(it)).await?;

    let bare = json!({"metadata": {"annotations": null, "resourceVersion": null}});
    let forged = json!({"metadata": {"annotations": {MARK: r#"{"running":["x"]}"#}}});
    for written in [
        apply(&ci, &manifest).await?,
        apply(&ci, &job("second")).await?,
        ci.update(second.clone().with(bare).with(suspend(Value::Null))).await?,
        ci.patch(&second, suspend(false).with(forged.clone())).await?,
        ci.patch(format!("{}/status", second.path()), forged).await?,
    ] {
        assert!(is_held(&written), "{written}");
        assert_eq!(written["metadata"]["annotations"], second["metadata"]["annotations"]);
        assert_eq!(written["metadata"]["generation"], 1);
    }
    let done = complete(&ci, &first).await?;
    assert!(done["metadata"]["annotations"][MARK].is_null());
    ci.until(&second, |it| !is_held(it)).await?;
    assert!(!is_held(&apply(&ci, &manifest).await?));
    Ok(())
}

#[tokio::test]
async fn a_users_own_hold_stays_and_lifting_it_joins_the_queue() -> Result<()> {
    let server = TestServer::start().await?;
    let ci = ci(&server).await?;
    let mark = json!({"waiting": [{"path": "/spec/suspend", "value": true}]}).to_string();
    let forged = json!({"metadata": {"annotations": {MARK: mark}}});
    ci.create(run("before").with(suspend(true)).with(forged.clone())).await?;
    let queue = ci.create(queue("q", json!({"maxRunning": 1}))).await?;
    ci.create(run("own").with(suspend(true)).with(forged)).await?;
    create_in_order(&ci, &["a", "b"]).await?;
    until_running(&server, &ci, &["a"]).await?;

    assert!(is_held(&ci.patch(run("own"), suspend(false)).await?));
    ci.patch(run("a"), suspend(true)).await?;
    until_running(&server, &ci, &["own"]).await?;
    ci.delete(&queue).await?;
    until_running(&server, &ci, &["b", "own"]).await
}

#[tokio::test]
async fn a_run_that_is_relabelled_or_revived_has_to_queue() -> Result<()> {
    let server = TestServer::start().await?;
    let ci = ci(&server).await?;
    ci.create(queue("q", json!({"maxRunning": 1, "groupByLabel": "pipeline"}))).await?;
    assert!(!is_held(&ci.create(run("revived").with(pipeline("a")).with(succeeded())).await?));
    ci.create_all(["a", "b"].map(|name| run(name).with(pipeline(name)))).await?;
    until_running(&server, &ci, &["a", "b"]).await?;

    assert!(is_held(&ci.patch(run("b"), pipeline("a")).await?));
    assert!(is_held(&ci.patch(run("revived"), json!({"status": null})).await?));
    ci.patch(run("a"), succeeded()).await?;
    until_running(&server, &ci, &["revived"]).await
}

#[tokio::test]
async fn a_terminating_run_keeps_its_seat_but_is_never_given_one() -> Result<()> {
    let server = TestServer::start().await?;
    let ci = ci(&server).await?;
    ci.create(queue("q", json!({"maxRunning": 1}))).await?;
    let first = ci.create(run("first").held_by(HOLD)).await?;
    let second = ci.create(run("second").held_by(HOLD)).await?;
    ci.create(run("third")).await?;
    until_running(&server, &ci, &["first"]).await?;

    ci.delete(&second).await?;
    ci.delete(&first).await?;
    until_running(&server, &ci, &["first"]).await?;
    ci.remove_finalizer(&first, HOLD).await?;
    until_running(&server, &ci, &["third"]).await
}

#[tokio::test]
async fn any_field_can_hold_and_gets_back_what_its_writer_wanted() -> Result<()> {
    let server = TestServer::start().await?;
    let ci = ci(&server).await?;
    let hold = json!({"path": "/spec/status", "value": "Pending"});
    let spec = json!({"maxRunning": 1, "hold": hold, "finishedWhen": "self.done"});
    let queue = ci.create(queue("q", spec)).await?;
    let [first, second] = [ci.create(run("first")).await?, ci.create(run("second")).await?];
    assert_eq!(first["spec"], json!({"status": "Pending"}));
    ci.until(&first, |it| it["spec"] == json!({})).await?;
    let cancelled = ci.patch(&second, json!({"spec": {"status": "Cancelled"}})).await?;
    assert_eq!(cancelled["spec"], second["spec"]);

    ci.patch(&queue, json!({"spec": {"hold": null}})).await?;
    ci.patch(&first, json!({"done": true})).await?;
    ci.until(&second, |it| it["spec"] == json!({"status": "Cancelled"})).await.map(drop)
}

#[tokio::test]
async fn a_run_in_two_queues_needs_room_in_both() -> Result<()> {
    let server = TestServer::start().await?;
    let ci = ci(&server).await?;
    ci.create(queue("all", json!({"maxRunning": 3}))).await?;
    ci.create(queue("each", json!({"maxRunning": 1, "groupByLabel": "pipeline"}))).await?;
    for name in ["a1", "a2", "b1", "c1"] {
        ci.create(run(name).with(pipeline(&name[..1]))).await?;
    }
    // The third seat is kept for a2.
    until_running(&server, &ci, &["a1", "b1"]).await?;
    ci.patch(run("a1"), succeeded()).await?;
    until_running(&server, &ci, &["a2", "b1", "c1"]).await
}

#[tokio::test]
async fn a_restart_keeps_the_order_and_the_count() -> Result<()> {
    let server = TestServer::on_disk().await?;
    let ci = ci(&server).await?;
    let queue = ci.create(queue("q", json!({"maxRunning": 1}))).await?;
    create_in_order(&ci, &["z", "y", "x"]).await?;
    until_running(&server, &ci, &["z"]).await?;

    let server = server.restart().await?;
    create_in_order(&ci, &["w"]).await?;
    until_running(&server, &ci, &["z"]).await?;
    ci.patch(run("z"), succeeded()).await?;
    until_running(&server, &ci, &["y"]).await?;

    ci.delete(&queue).await?;
    let server = server.restart().await?;
    until_running(&server, &ci, &["w", "x", "y"]).await
}

/// Creates runs, and does to each what a user or its controller might, until all have finished.
async fn work(ci: &Workspace, seed: u64) -> Result<()> {
    let mut random = fastrand::Rng::with_seed(seed);
    for number in 0..6 {
        let mut any_pipeline = || pipeline(["a", "b", "c"][random.usize(..3)]);
        let (run, other) = (run(&format!("r{seed}-{number}")).with(any_pipeline()), any_pipeline());
        ci.create(run.clone().with(suspend(random.bool()))).await?;
        for meddling in [suspend(false), other, succeeded(), json!({"status": null}), suspend(true)]
        {
            if random.bool() {
                ci.patch(&run, meddling).await?;
            }
        }
        ci.patch(&run, json!({"spec": {"suspend": false}, "status": null})).await?;
        ci.until(&run, is_running).await?;
        ci.patch(&run, succeeded()).await?;
    }
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn no_revision_has_too_many_running_however_writers_race() -> Result<()> {
    let server = TestServer::start().await?;
    let ci = ci(&server).await?;
    ci.create(queue("all", json!({"maxRunning": 3}))).await?;
    ci.create(queue("each", json!({"maxRunning": 2, "groupByLabel": "pipeline"}))).await?;
    let mut watch = ci.watch(RUNS).await?;
    try_join_all((0..12).map(|seed| work(&ci, seed))).await?;
    ci.create(run("end")).await?;

    let (mut running, mut most) = (BTreeMap::new(), 0);
    loop {
        let run = watch.event().await?["object"].take();
        let group = run.text("/metadata/labels/pipeline").to_owned();
        match run.name().to_owned() {
            name if name == "end" => break,
            name if is_running(&run) => running.insert(name, group.clone()),
            name => running.remove(&name),
        };
        assert!(running.values().filter(|it| **it == group).count() <= 2, "{running:?}");
        most = most.max(running.len());
    }
    assert_eq!(most, 3);
    Ok(())
}
