//! Small answers that clients rely on, as kube-apiserver 1.34 gives them.

use crate::*;

const PODS: &str = "api/v1/namespaces/default/pods";
const JOBS: &str = "apis/batch/v1/namespaces/default/jobs";

fn pod_spec() -> Value {
    json!({"restartPolicy": "Never", "containers": [{"name": "c", "image": "c:1"}]})
}

fn owned(object: &Value) -> &Value {
    &object["metadata"]["managedFields"][0]["fieldsV1"]
}

#[tokio::test]
async fn writes_carry_their_warnings() -> Result<()> {
    let server = TestServer::start().await?;
    let root = server.root();
    let endpoints = root.request("POST", "api/v1/namespaces/default/endpoints");
    let reply = endpoints.json(&json!({"metadata": {"name": "a"}})).send().await?.success()?;
    assert!(reply.header("warning").contains("v1 Endpoints is deprecated"));

    let owner = json!({"apiVersion": "example.com/v1", "kind": "Unknown", "name": "o", "uid": "1"});
    let twice = json!({"metadata": {"ownerReferences": [owner, owner]}});
    let reply = root.request("POST", CONFIG_MAPS).json(&config_map("a").with(twice)).send().await?;
    assert!(reply.header("warning").contains("duplicate entries"));
    assert_eq!(reply.json()?.items("/metadata/ownerReferences"), [owner]);

    let reply = root.request("DELETE", JOBS).send().await?;
    assert!(reply.header("warning").contains("child pods are preserved"));
    Ok(())
}

#[tokio::test]
async fn a_creator_owns_inherited_labels_and_empty_lists() -> Result<()> {
    let server = TestServer::start().await?;
    let root = server.root();
    let template = json!({"metadata": {"labels": {"a": "b"}}, "spec": pod_spec()});
    let job = json!({"metadata": {"name": "a"}, "spec": {"template": template}});
    let job = root.post(JOBS, job).await?;
    assert_eq!(job["metadata"]["labels"]["job-name"], "a");
    assert_eq!(owned(&job)["f:metadata"], json!({"f:labels": {".": {}, "f:a": {}}}));

    let role = namespaced("rbac.authorization.k8s.io/v1", "Role", "a").with(json!({"rules": []}));
    let role = root.create(role).await?;
    assert_eq!((&role["rules"], owned(&role)), (&Value::Null, &json!({"f:rules": {}})));
    Ok(())
}

#[tokio::test]
async fn a_critical_pod_is_admitted_and_bound_the_old_way() -> Result<()> {
    let server = TestServer::start().await?;
    let root = server.root();
    let spec = pod_spec().with(json!({"priorityClassName": "system-node-critical"}));
    let pod = root.post(PODS, json!({"metadata": {"name": "a"}, "spec": spec})).await?;
    assert_eq!(pod["spec"]["priority"], 2_000_001_000);
    root.create(namespaced("v1", "Binding", "a").with(json!({"target": {"name": "n"}}))).await?;
    assert_eq!(root.get(&pod).await?["spec"]["nodeName"], "n");
    Ok(())
}

#[tokio::test]
async fn some_collections_cannot_be_deleted() -> Result<()> {
    let server = TestServer::start().await?;
    let shop = server.workspace("shop").await?;
    let clusters = LOGICAL_CLUSTER.trim_end_matches("/cluster");
    for (path, code) in [(NAMESPACES, 405), ("api/v1/componentstatuses", 405), (clusters, 403)] {
        assert_eq!(shop.delete(path).await.refusal()?.code, code, "{path}");
    }
    assert!(shop.list("api/v1/componentstatuses").await?.is_empty());
    assert_eq!(shop.get(LOGICAL_CLUSTER).await?["status"]["phase"], "Ready");
    Ok(())
}

#[tokio::test]
async fn replies_and_refusals_come_in_the_accepted_syntax() -> Result<()> {
    let server = TestServer::start().await?;
    for (syntax, start) in
        [("application/yaml", "apiVersion: v1"), ("application/vnd.kubernetes.protobuf", "k8s\0")]
    {
        for (path, code) in [(CONFIG_MAPS, 200), ("api/v1/namespaces/absent", 404)] {
            let reply = server.root().request("GET", path).header("accept", syntax).send().await?;
            assert_eq!((reply.code, reply.header("content-type")), (code, syntax));
            assert!(reply.text().starts_with(start), "{}", reply.text());
        }
    }
    Ok(())
}
