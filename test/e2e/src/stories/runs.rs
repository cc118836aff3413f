//! The words in which the stories of retention and queues are told, and what the two share.

use crate::*;

pub const RUNS: &str = "apis/example.com/v1/namespaces/default/runs";

/// A workspace with the kind Run, which takes any fields.
pub async fn ci(server: &TestServer) -> Result<Workspace> {
    let ci = server.workspace("ci").await?;
    ci.create(definition("Run", "Namespaced")).await?;
    Ok(ci)
}

pub fn run(name: &str) -> Value {
    custom("Run", name)
}

pub fn succeeded() -> Value {
    json!({"status": {"phase": "Succeeded"}})
}

pub fn pipeline(name: &str) -> Value {
    json!({"metadata": {"labels": {"pipeline": name}}})
}

pub fn job(name: &str) -> Value {
    let pod = json!({"restartPolicy": "Never", "containers": [{"name": "c", "image": "i"}]});
    namespaced("batch/v1", "Job", name).with(json!({"spec": {"template": {"spec": pod}}}))
}

pub fn of_jobs() -> Value {
    json!({"spec": {"resource": {"group": "batch", "resource": "jobs"}}})
}

pub async fn complete(workspace: &Workspace, job: &Value) -> Result<Value> {
    let conditions =
        ["SuccessCriteriaMet", "Complete"].map(|it| json!({"type": it, "status": "True"}));
    let time = "2026-01-01T00:00:00Z";
    let status = json!({"startTime": time, "completionTime": time, "conditions": conditions});
    workspace.patch(format!("{}/status", job.path()), json!({"status": status})).await
}

fn rule(kind: &str, name: &str, spec: Value) -> Value {
    let of_runs = json!({"resource": {"group": "example.com", "resource": "runs"}});
    namespaced("insula.dev/v1alpha1", kind, name).with(json!({"spec": of_runs.with(spec)}))
}

pub fn policy(name: &str, spec: Value) -> Value {
    rule("RetentionPolicy", name, spec)
}

pub fn queue(name: &str, spec: Value) -> Value {
    rule("RunQueue", name, spec)
}

/// Waits until exactly these runs pass the test.
pub async fn until_runs(ci: &Workspace, test: fn(&Value) -> bool, wanted: &[&str]) -> Result<()> {
    eventually(&format!("the runs are {wanted:?}"), async || {
        let mut runs = ci.list(RUNS).await?;
        runs.retain(test);
        ensure!(names(&runs) == wanted, "they are {:?}", names(&runs));
        Ok(())
    })
    .await
}

pub async fn until_reason(workspace: &Workspace, rule: &Value, reason: &str) -> Result<Value> {
    workspace.until(rule, |it| it.condition("Ready")["reason"] == reason).await
}

fn one_of_each() -> [Value; 2] {
    [policy("p", json!({"keepLast": 0})), queue("q", json!({"maxRunning": 0}))]
}

#[tokio::test]
async fn ready_follows_the_kind_as_it_comes_and_goes() -> Result<()> {
    let server = TestServer::start().await?;
    let ci = server.workspace("ci").await?;
    let [policy, queue] = one_of_each();
    ci.create_all(one_of_each()).await?;
    let closed = json!({"type": "object", "properties": {"spec": {"type": "object"}}});
    for (kind, of_policy, of_queue) in [
        (definition("Run", "Cluster"), "NotNamespaced", "NotNamespaced"),
        (definition_with_schema("Run", "Namespaced", closed), "Ready", "NoHoldField"),
        (definition("Run", "Namespaced"), "Ready", "Ready"),
    ] {
        until_reason(&ci, &policy, "ResourceNotFound").await?;
        until_reason(&ci, &queue, "ResourceNotFound").await?;
        ci.create(kind.clone()).await?;
        until_reason(&ci, &policy, of_policy).await?;
        until_reason(&ci, &queue, of_queue).await?;
        if of_queue == "Ready" {
            assert_eq!(ci.create(run("new")).await?["spec"]["suspend"], true);
            ci.until_gone(ci.create(run("done").with(succeeded())).await?).await?;
        }
        ci.delete(&kind).await?;
        ci.until_gone(&kind).await?;
    }
    Ok(())
}

#[tokio::test]
async fn a_bad_rule_is_refused_with_the_field_at_fault() -> Result<()> {
    let server = TestServer::start().await?;
    let policy = |spec| policy("p", json!({"keepLast": 1}).with(spec));
    let queue = |spec| queue("q", json!({"maxRunning": 1}).with(spec));
    let label_hold =
        json!({"groupByLabel": "a", "hold": {"path": "/metadata/labels/a", "value": "x"}});
    let no_values = json!({"matchExpressions": [{"key": "a", "operator": "In"}]});
    for (rule, complaint) in [
        (policy(json!({"keepLast": null})), "one of keepLast and maxAge"),
        (policy(json!({"keepLast": -1})), "spec.keepLast"),
        (policy(json!({"maxAge": "soon"})), "spec.maxAge"),
        (policy(json!({"maxAge": "-1h"})), "spec.maxAge"),
        (policy(json!({"finishedWhen": "self.status.("})), "spec.finishedWhen"),
        (policy(json!({"finishedWhen": "1 + 1"})), "must evaluate to bool"),
        (policy(json!({"selector": no_values})), "spec.selector"),
        (policy(json!({"groupByLabel": "a b"})), "spec.groupByLabel"),
        (queue(json!({"resource": {"resource": "jobs.batch"}})), "spec.resource.resource"),
        (queue(json!({"maxRunning": null})), "spec.maxRunning"),
        (queue(json!({"hold": {"path": "spec.suspend"}})), "JSON pointer"),
        (queue(json!({"hold": {"path": "/metadata/finalizers"}})), "spec.hold.path"),
        (queue(label_hold), "selects or groups by"),
    ] {
        let refusal = server.root().create(rule).await.refusal()?;
        assert!(refusal.code == 422 && refusal.message.contains(complaint), "{refusal}");
    }
    Ok(())
}

#[tokio::test]
async fn a_rule_takes_the_rights_that_it_will_use() -> Result<()> {
    const RBAC: &str = "rbac.authorization.k8s.io";
    let server = TestServer::start().await?;
    let ci = ci(&server).await?;
    let grant = async |name: &str, make: fn(&str, &str, &str) -> Value, kind: &str, rule: Value| {
        let version = format!("{RBAC}/v1");
        ci.create(make(&version, kind, name).with(json!({"rules": [rule]}))).await?;
        ci.create(make(&version, &format!("{kind}Binding"), name).with(json!({
            "roleRef": {"apiGroup": RBAC, "kind": kind, "name": name},
            "subjects": [{"kind": "User", "name": "ann"}],
        })))
        .await
    };
    let on =
        |group, verbs: &[&str]| json!({"apiGroups": [group], "resources": ["*"], "verbs": verbs});
    let entry = json!({"nonResourceURLs": ["/"], "verbs": ["access"]});
    grant("enter", cluster_scoped, "ClusterRole", entry).await?;
    grant("rules", namespaced, "Role", on("insula.dev", &["*"])).await?;
    grant("read", namespaced, "Role", on("example.com", &["list", "watch"])).await?;

    let ann = ci.with_header("Impersonate-User", "ann");
    for (rule, verb) in one_of_each().into_iter().zip(["delete", "patch"]) {
        let refusal = ann.create(rule.clone()).await.refusal()?;
        assert!(
            refusal.code == 403 && refusal.message.contains(&format!("cannot {verb}")),
            "{refusal}"
        );
        grant(verb, namespaced, "Role", on("example.com", &[verb])).await?;
        ann.create(rule.clone()).await?;
        assert_eq!(ann.patch(&rule, of_jobs()).await.refusal()?.code, 403);
    }
    Ok(())
}

#[tokio::test]
async fn a_hold_hides_no_grant_from_the_check_of_its_writers_rights() -> Result<()> {
    const RBAC: &str = "rbac.authorization.k8s.io";
    let server = TestServer::with(with_people).await?;
    let ci = ci(&server).await?;
    let ann = ci.admit("ann", json!([])).await?;
    ci.create(binding("admin", "ann")).await?;
    let hold = json!({"path": "/rules", "value": [crate::rule("get", "", "pods")]});
    let resource = json!({"group": RBAC, "resource": "roles"});
    let queue = queue("q", json!({"maxRunning": 1, "resource": resource, "hold": hold}));
    ann.create(queue.clone()).await?;

    let everything = json!({"rules": [crate::rule("*", "*", "*")]});
    let role = namespaced(&format!("{RBAC}/v1"), "Role", "all").with(everything);
    assert_eq!(ann.create(role).await.refusal()?.code, 403);
    until_reason(&ci, &queue, "NotHoldable").await.map(drop)
}

#[tokio::test]
async fn validation_also_judges_what_a_release_will_store() -> Result<()> {
    let server = TestServer::with(|builder| {
        builder.validate("runs.example.com", async |request| {
            let is_large = request.object["spec"]["size"].as_u64() > Some(5);
            if is_large { Err("it is too large".into()) } else { Ok(()) }
        })
    })
    .await?;
    let ci = ci(&server).await?;
    let hold = json!({"path": "/spec/size", "value": 0});
    ci.create(queue("q", json!({"maxRunning": 0, "hold": hold}))).await?;
    let sized = |size| json!({"spec": {"size": size}});

    assert_eq!(ci.create(run("large").with(sized(6))).await.refusal()?.code, 403);
    let small = ci.create(run("small").with(sized(5))).await?;
    assert_eq!(small["spec"]["size"], 0);
    assert_eq!(ci.patch(&small, sized(6)).await.refusal()?.code, 403);
    Ok(())
}

#[tokio::test]
async fn a_workspace_has_the_controllers_only_while_it_has_rules() -> Result<()> {
    let server = TestServer::start().await?;
    let ci = ci(&server).await?;
    let running = async || server.settled().await.map(|it| (it.controllers.controllers, it.routes));
    let baseline = running().await?;
    for rule in ci.create_all(one_of_each()).await? {
        until_reason(&ci, &rule, "Ready").await?;
    }
    ci.create(run("waiting")).await?;
    // Being settled also means that no timer is set.
    assert_eq!(running().await?.0, baseline.0 + 2);

    for rule in one_of_each() {
        ci.delete(rule).await?;
    }
    eventually("the controllers are gone", async || {
        ensure!(running().await? == baseline);
        Ok(())
    })
    .await
}
