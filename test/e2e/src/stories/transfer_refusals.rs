//! What an export and an import refuse, and that a refused import leaves nothing.

use super::transfer::{EXPORT_TYPE, below, entries, export, import};
use super::webhooks::ADMISSION;
use crate::*;

/// A file as somebody has changed it by hand.
pub fn edited(file: &str, edit: impl FnOnce(&mut Vec<Value>)) -> String {
    let mut lines = entries(file);
    edit(&mut lines);
    let lines: String = lines.iter().map(|line| format!("{line}\n")).collect();
    format!("{}\n{lines}{{\"end\":{{}}}}", file.lines().next().unwrap_or_default())
}

pub fn entry(workspace: &str, resource: &str, object: Value) -> Value {
    json!({"workspace": workspace, "resource": resource, "object": object})
}

pub async fn refused(
    server: &TestServer,
    parent: &Workspace,
    file: &str,
    cause: &str,
) -> Result<()> {
    let before = server.settled().await?.store;
    let refusal = import(parent, "copy", file).await.map(drop).refusal()?;
    ensure!(refusal.message.contains(cause) && refusal.code < 500, "{refusal}");
    assert_eq!(server.settled().await?.store, before);
    Ok(())
}

#[tokio::test]
async fn an_export_takes_the_right_to_list_all_of_it() -> Result<()> {
    let server = TestServer::with(with_people).await?;
    let shop = server.workspace("shop").await?;
    let web = shop.child("web").await?;
    web.create(secret("s")).await?;
    let ann = shop.admit("ann", json!([rule("get list", "*", "*")])).await?;
    assert!(export(&ann).await.refusal()?.message.contains("root:shop:web"));

    let core = rule("list", "", "namespaces configmaps serviceaccounts");
    let groups = ["core.kcp.io", "rbac.authorization.k8s.io"].map(|it| rule("list", it, "*"));
    web.admit("ann", json!([core, groups[0], groups[1]])).await?;
    assert!(export(&ann).await.refusal()?.message.contains("cannot list resource \"secrets\""));
    web.patch(cluster_role("ann", json!([])), json!({"rules": [rule("list", "*", "*")]})).await?;
    assert!(entries(&export(&ann).await?).iter().any(|it| it["resource"] == "secrets"));

    let off = json!({"metadata": {"annotations": {"core.kcp.io/inactive": "true"}}});
    web.patch(LOGICAL_CLUSTER, off).await?;
    for top in [&shop, &web] {
        assert!(export(top).await.refusal()?.message.contains("web: it is marked inactive"));
    }
    Ok(())
}

#[tokio::test]
async fn the_parents_rights_policies_and_quotas_bind_an_import() -> Result<()> {
    let server = TestServer::with(with_people).await?;
    let (source, org) = (server.workspace("shop").await?, server.workspace("org").await?);
    source.child("a").await?.child("b").await?.create_all([secret("x"), secret("y")]).await?;
    let file = export(&source).await?;
    let bob = org.admit("bob", json!([])).await?;
    refused(&server, &bob, &file, "cannot create resource \"workspaces\"").await?;

    let ann = org.admit("ann", json!([rule("create", "tenancy.kcp.io", "workspaces")])).await?;
    for (holder, child) in [(&org, "copy"), (&server.root(), "org")] {
        let limit = holder.create(workspace_quota(child, json!({"count/secrets": "1"}))).await?;
        refused(&server, &ann, &file, "in a:b: secrets \"y\" is forbidden: exceeded quota").await?;
        holder.patch(&limit, json!({"spec": {"hard": {"count/secrets": "2"}}})).await?;
    }
    let rules = json!([{
        "apiGroups": ["*"], "apiVersions": ["*"], "operations": ["CREATE"], "resources": ["workspaces"],
    }]);
    let policy = cluster_scoped(ADMISSION, "ValidatingAdmissionPolicy", "p").with(json!({"spec": {
        "matchConstraints": {"resourceRules": rules},
        "validations": [{"expression": "false", "message": "not today"}],
    }}));
    let in_force = cluster_scoped(ADMISSION, "ValidatingAdmissionPolicyBinding", "b")
        .with(json!({"spec": {"policyName": "p", "validationActions": ["Deny"]}}));
    org.create_all([policy, in_force.clone()]).await?;
    refused(&server, &ann, &file, "not today").await?;
    org.delete(in_force).await?;

    let rehearsal = ann.request("POST", format!("{WORKSPACES}?name=copy&dryRun=All"));
    rehearsal.body(EXPORT_TYPE, file.as_str()).value().await?;
    let copy = import(&ann, "copy", &file).await?;
    assert!(below(&copy, "a:b").exists(secret("y")).await?);
    refused(&server, &ann, &file, "already exists").await
}

#[tokio::test]
async fn of_racing_imports_only_those_that_fit_arrive() -> Result<()> {
    let server = TestServer::start().await?;
    let (source, org) = (server.workspace("shop").await?, server.workspace("org").await?);
    source.create_all((0..20).map(|index| secret(&format!("s{index}")))).await?;
    server.root().create(workspace_quota("org", json!({"count/secrets": "50"}))).await?;
    let file = export(&source).await?;
    let racing = ["a", "b", "c", "d"].map(|name| import(&org, name, &file));
    let arrived = futures_util::future::join_all(racing).await.into_iter().flatten().count();
    assert_eq!((arrived, org.list(WORKSPACES).await?.len()), (2, 2));
    Ok(())
}

#[tokio::test]
async fn an_edited_file_can_say_no_more_than_a_request() -> Result<()> {
    let server = TestServer::with(with_people).await?;
    let (source, victim) = (server.workspace("shop").await?, server.workspace("victim").await?);
    source.child("web").await?;
    let ann = server.root().admit("ann", json!([rule("create", "*", "workspaces")])).await?;
    let id = server.root().get(workspace("victim")).await?.text("/spec/cluster").to_owned();
    let file = export(&source).await?;

    let review = cluster_scoped("authentication.k8s.io/v1", "TokenReview", "r");
    let gate = json!({"metadata": {"annotations": {"authorization.kcp.io/required-groups": "x"}}});
    let workspaces = "workspaces.tenancy.kcp.io";
    for (line, cause) in [
        (entry(&id, "secrets", secret("s")), "not found"),
        (entry("..:victim", "secrets", secret("s")), "not found"),
        (entry("", "secrets", secret("Bad")), "is invalid"),
        (entry("", "secrets", secret("s").with(json!({"dta": {}}))), "unknown field"),
        (entry("", "secrets", config_map("c")), "stores no secrets"),
        (entry("", "namespaces", namespace("default")), "already exists"),
        (entry("", "tokenreviews.authentication.k8s.io", review), "stores no"),
        (entry("", workspaces, workspace("w").with(gate)), "only the server's operators"),
        (entry("", "secrets", json!([])), "line"),
    ] {
        refused(&server, &ann, &edited(&file, |lines| lines.push(line)), cause).await?;
    }
    refused(&server, &ann, &file[..file.len() / 2], "cut short").await?;
    refused(&server, &ann, &file.replace("default", "defaulT"), "checksum").await?;

    let annotations = json!({
        "kcp.io/cluster": id, "kcp.io/path": "root:victim", "internal.tenancy.kcp.io/cluster": id,
        "experimental.tenancy.kcp.io/owner": "{\"username\":\"bob\"}",
    });
    let forged = edited(&file, |lines| {
        for line in lines.iter_mut().filter(|it| it.text("/resource").ends_with("kcp.io")) {
            let spec = match line["resource"] == workspaces {
                true => json!({"cluster": id}),
                false => json!({"owner": {"cluster": id}}),
            };
            let patch = json!({"metadata": {"annotations": annotations}, "spec": spec});
            line["object"] = line["object"].take().with(patch);
        }
    });
    let copy = import(&ann, "copy", &forged).await?;
    for object in [
        copy.get(LOGICAL_CLUSTER).await?,
        copy.get(workspace("web")).await?,
        below(&copy, "web").get(LOGICAL_CLUSTER).await?,
    ] {
        let mut object = object.with(json!({"metadata": {"managedFields": null}}));
        // A LogicalCluster gives this one no meaning, and takes it from any writer.
        if object["kind"] == "LogicalCluster" {
            object["metadata"]["annotations"]["internal.tenancy.kcp.io/cluster"].take();
        }
        let text = object.to_string();
        assert!(!["victim", "bob", &id].iter().any(|it| text.contains(it)), "{text}");
    }
    assert_eq!(victim.with_token("ann").get(NAMESPACES).await.refusal()?.code, 403);
    Ok(())
}
