use crate::*;

#[tokio::test]
async fn the_audit_log_says_who_did_what_in_which_workspace() -> Result<()> {
    let file = tempfile::NamedTempFile::new()?;
    let path = file.path().to_owned();
    let server = TestServer::with(move |it| with_people(it).audit_log(&path)).await?;
    let shop = server.workspace("shop").await?;
    let id = server.root().get(workspace("shop")).await?.text("/spec/cluster").to_owned();
    let ann = shop.admit("ann", json!([rule("create watch", "", "secrets")])).await?;
    let hidden = secret("key").with(json!({"stringData": {"a": "hush"}}));
    let created = ann.at(&id).request("POST", hidden.collection()).json(&hidden).send().await?;
    shop.with_header("impersonate-user", "ann").get(&hidden).await.refusal()?;
    shop.with_token("hush").get(&hidden).await.refusal()?;
    let _open = ann.watch(hidden.collection()).await?;

    let text = std::fs::read_to_string(&file)?;
    assert!(!text.contains("hush"));
    let events = text.lines().map(serde_json::from_str).collect::<Result<Vec<Value>, _>>()?;
    let [.., create, denied, unknown, watch] = &events[..] else { anyhow::bail!("{text}") };
    assert_eq!(create.text("/auditID"), created.header("audit-id"));
    assert_eq!(
        create["objectRef"],
        json!({"apiVersion": "v1", "resource": "secrets", "namespace": "default", "name": "key"})
    );
    assert_eq!(create["annotations"]["kcp.io/cluster"], id);
    let summaries = [create, denied, unknown, watch].map(|event| {
        assert_eq!(event["annotations"]["tenancy.kcp.io/workspace"], "root:shop");
        let decision = "/annotations/authorization.k8s.io~1decision";
        let parts = ["/stage", "/verb", "/user/username", "/impersonatedUser/username", decision];
        format!("{} {}", parts.map(|it| event.text(it)).join(","), event["responseStatus"]["code"])
    });
    assert_eq!(
        summaries,
        [
            "ResponseComplete,create,ann,,allow 201",
            "ResponseComplete,get,kcp-admin,ann,forbid 403",
            "ResponseComplete,get,,, 401",
            "ResponseStarted,watch,ann,,allow 200",
        ]
    );
    Ok(())
}
