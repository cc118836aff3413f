//! ValidatingAdmissionPolicies, where they meet workspaces and roles.

use super::webhooks::{ADMISSION, writes_to};
use crate::*;

pub fn policy(resource: &str, expression: &str) -> Value {
    cluster_scoped(ADMISSION, "ValidatingAdmissionPolicy", "p").with(json!({"spec": {
        "matchConstraints": {"resourceRules": [writes_to(resource)]},
        "validations": [{"expression": expression}],
    }}))
}

pub fn in_force(spec: Value) -> Value {
    let spec = json!({"policyName": "p", "validationActions": ["Deny"]}).with(spec);
    cluster_scoped(ADMISSION, "ValidatingAdmissionPolicyBinding", "b").with(json!({"spec": spec}))
}

pub fn taking(kind: &str) -> Value {
    json!({"spec": {"paramKind": {"apiVersion": "v1", "kind": kind}}})
}

pub fn reference_to(name: &str) -> Value {
    json!({"paramRef": {"name": name, "namespace": "default", "parameterNotFoundAction": "Deny"}})
}

#[tokio::test]
async fn a_policy_and_its_parameters_bind_their_own_workspace_at_once() -> Result<()> {
    let server = TestServer::on_disk().await?;
    let (shop, blog) = (server.workspace("shop").await?, server.workspace("blog").await?);
    let banning = |name| config_map("ban").with(json!({"data": {"name": name}}));
    let ban =
        policy("secrets", "object.metadata.name != params.data.name").with(taking("ConfigMap"));
    blog.create(banning("a")).await?;
    shop.create_all([ban, in_force(reference_to("ban"))]).await?;

    assert!(shop.create(secret("b")).await.refusal()?.message.contains("no params found"));
    shop.create(banning("a")).await?;
    assert_eq!(shop.create(secret("a")).await.refusal()?.code, 422);
    blog.create(secret("a")).await?;
    shop.update(banning("b")).await?;
    shop.create(secret("a")).await?;

    let _server = server.restart().await?;
    assert_eq!(shop.create(secret("b")).await.refusal()?.code, 422);
    Ok(())
}

#[tokio::test]
async fn a_policy_against_everything_stops_neither_teardown_nor_its_own_removal() -> Result<()> {
    let server = TestServer::start().await?;
    let shop = server.workspace("shop").await?;
    shop.create(namespace("old")).await?;
    shop.create(secret("a").in_namespace("old")).await?;
    let mut against = policy("*", "false");
    against["spec"]["matchConstraints"]["excludeResourceRules"] = json!([writes_to("namespaces")]);
    shop.create_all([against.clone(), in_force(json!({}))]).await?;

    assert_eq!(shop.delete(secret("a").in_namespace("old")).await.refusal()?.code, 422);
    shop.delete(namespace("old")).await?;
    shop.until_gone(namespace("old")).await?;
    shop.delete(&against).await?;
    shop.create(secret("a")).await.map(drop)
}

#[tokio::test]
async fn an_expression_asks_the_workspaces_roles() -> Result<()> {
    let server = TestServer::with(with_people).await?;
    let shop = server.workspace("shop").await?;
    let clerk = shop.admit("ann", json!([rule("create", "", "secrets")])).await?;
    let keeper = shop.admit("bob", json!([rule("create seal", "", "secrets")])).await?;
    let sealed = policy("secrets", "authorizer.requestResource.check('seal').allowed()");
    shop.create_all([sealed, in_force(json!({}))]).await?;

    assert_eq!(clerk.create(secret("a")).await.refusal()?.code, 422);
    keeper.create(secret("a")).await.map(drop)
}

#[tokio::test]
async fn an_author_must_be_able_to_read_the_parameters() -> Result<()> {
    let server = TestServer::with(with_people).await?;
    let shop = server.workspace("shop").await?;
    let rules = [rule("*", "admissionregistration.k8s.io", "*"), rule("get", "", "configmaps")];
    let author = shop.admit("ann", json!(rules)).await?;
    let forbidden =
        |refusal: Refusal| refusal.code == 422 && refusal.message.contains("permission");

    assert!(forbidden(
        author.create(policy("pods", "true").with(taking("Secret"))).await.refusal()?
    ));
    assert!(forbidden(author.create(in_force(reference_to("a"))).await.refusal()?));
    let made = author.create(policy("pods", "true").with(taking("ConfigMap"))).await?;
    let bound = author.create(in_force(reference_to("a"))).await?;
    assert!(forbidden(author.patch(&made, taking("Secret")).await.refusal()?));

    shop.patch(&made, taking("Secret")).await?;
    assert!(forbidden(author.patch(&bound, json!({"spec": reference_to("b")})).await.refusal()?));
    author.patch(&bound, json!({"spec": {"validationActions": ["Warn"]}})).await.map(drop)
}

#[tokio::test]
async fn a_misspelled_field_is_reported_in_the_status() -> Result<()> {
    let server = TestServer::start().await?;
    let deployments =
        writes_to("deployments").with(json!({"apiGroups": ["apps"], "apiVersions": ["v1"]}));
    let constraints = json!({"spec": {"matchConstraints": {"resourceRules": [deployments]}}});
    let made =
        server.root().create(policy("", "object.spec.replica < 5").with(constraints)).await?;
    let warning = made.text("/status/typeChecking/expressionWarnings/0/warning");
    assert!(
        warning.starts_with("apps/v1, Kind=Deployment: ERROR: <input>:1:12: undefined field"),
        "{made}"
    );

    let fixed = json!({"spec": {"validations": [{"expression": "object.spec.replicas < 5"}]}});
    let status = server.root().patch(&made, fixed).await?["status"].take();
    assert_eq!(status, json!({"observedGeneration": 2, "typeChecking": {}}));
    Ok(())
}

#[tokio::test]
async fn an_audited_failure_goes_to_the_log_and_not_to_the_client() -> Result<()> {
    let file = tempfile::NamedTempFile::new()?;
    let path = file.path().to_owned();
    let server = TestServer::with(move |it| it.audit_log(&path)).await?;
    let noted = json!([{"key": "name", "valueExpression": "string(object.metadata.name)"}]);
    let noting = policy("secrets", "false").with(json!({"spec": {"auditAnnotations": noted}}));
    server.root().create_all([noting, in_force(json!({"validationActions": ["Audit"]}))]).await?;
    server.root().create(secret("a")).await?;

    let log = std::fs::read_to_string(&file)?;
    let event: Value = serde_json::from_str(log.lines().last().unwrap_or_default())?;
    assert_eq!(event["annotations"]["p/name"], "a");
    let failure = &event["annotations"]["validation.policy.admission.k8s.io/validation_failure"];
    assert!(failure.text("").contains("failed expression: false"), "{event}");
    Ok(())
}
