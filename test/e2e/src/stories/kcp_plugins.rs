//! What kcp's `kubectl ws` and `kubectl create-workspace` send, and what they read in the replies.
//! The plugins themselves do not run here.

use crate::*;

/// `kubectl ws PATH`. Returns the type that it prints.
async fn enter(user: &Workspace, path: &str) -> Result<Value> {
    let (target, (parent, name)) = (user.at(path), path.rsplit_once(':').context("no parent")?);
    let aggregated = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList";
    for root in ["api", "apis"] {
        let groups = target.request("GET", root).header("accept", aggregated).value().await?;
        ensure!(!groups.items("/items").is_empty(), "{path} has no groups in /{root}");
    }
    let bindings = target.request("GET", "apis/apis.kcp.io/v1alpha2/apibindings").send().await?;
    ensure!([200, 403, 404].contains(&bindings.code), "{}", bindings.text());
    Ok(user.at(parent).get(workspace(name)).await?["spec"]["type"].take())
}

#[tokio::test]
async fn a_tenant_creates_enters_and_walks_workspaces() -> Result<()> {
    let server = TestServer::with(with_people).await?;
    let org = server.workspace("org").await?;
    org.create(cluster_binding("cluster-admin", "ann")).await?;
    let ann = org.with_token("ann");
    // Go sends its zero values.
    let zero = json!({"metadata": {"creationTimestamp": null}, "spec": {"type": {"name": ""}}, "status": {}});
    let selector = json!({"spec": {"location": {"selector": {"matchLabels": {"name": "root"}}}}});
    for (object, type_name) in [
        (workspace("plain").with(zero), "root:universal"),
        (typed_workspace("team", "team").with(selector), "root:team"),
    ] {
        let created = ann.create(object.clone()).await?;
        assert_eq!(created["status"]["phase"], "Ready");
        assert_eq!(created["spec"]["type"], type_reference(type_name));
        assert_eq!(
            enter(&ann, &format!("root:org:{}", object.name())).await?,
            created["spec"]["type"]
        );
        assert_eq!(ann.create(object).await.refusal()?.code, 409);
    }
    assert_eq!(enter(&ann, "root:org:absent").await.refusal()?.code, 403);
    assert_eq!(ann.get(workspace("absent")).await.refusal()?.code, 404);

    let children = ann.list(WORKSPACES).await?;
    assert_eq!(names(&children), ["plain", "team"]);
    for child in &children {
        let (_, path) = child.text("/spec/URL").split_once("/clusters/").context("no path")?;
        assert!(ann.at(path).list(WORKSPACES).await?.is_empty());
        assert_eq!(ann.at(path).get(LOGICAL_CLUSTER).await?["status"]["phase"], "Ready");
    }
    Ok(())
}
