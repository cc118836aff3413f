use crate::*;

#[tokio::test]
async fn each_workspace_keeps_its_own_objects_over_a_restart() -> Result<()> {
    let server = TestServer::on_disk().await?;
    let (shop, blog) = (server.workspace("shop").await?, server.workspace("blog").await?);
    let mut watch = shop.watch(CONFIG_MAPS).await?;
    let prices = shop.create(config_map("prices")).await?;
    assert_eq!(watch.next(2).await?, ["ADDED kube-root-ca.crt", "ADDED prices"]);

    let server = server.restart().await?;
    assert_eq!(shop.get(&prices).await?, prices);
    assert_eq!(blog.get(&prices).await.refusal()?.reason, "NotFound");
    assert_eq!(shop.with_token("wrong").get(&prices).await.refusal()?.code, 401);
    assert_eq!(server.settled().await?.controllers.workspaces, 3);
    Ok(())
}
