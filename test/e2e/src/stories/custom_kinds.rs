//! Each workspace defines its own kinds.

use crate::*;

const WIDGETS: &str = "apis/example.com/v1/widgets";

fn widgets_sized_in(kind: &str) -> Value {
    let schema = json!({"type": "object", "properties": {"size": {"type": kind}}});
    definition_with_schema("Widget", "Namespaced", schema)
}

fn widget(size: Value) -> Value {
    custom("Widget", "w").with(json!({"size": size}))
}

#[tokio::test]
async fn a_new_kind_is_served_charged_and_collected_at_once() -> Result<()> {
    let server = TestServer::start().await?;
    let (shop, blog) = (server.workspace("shop").await?, server.workspace("blog").await?);
    shop.create(quota("widgets", json!({"count/widgets.example.com": "1"}))).await?;
    shop.create(definition("Widget", "Namespaced")).await?;

    let owner = shop.create(custom("Widget", "first")).await?;
    assert_eq!(shop.create(custom("Widget", "second")).await.refusal()?.code, 403);
    assert_eq!(blog.get(WIDGETS).await.refusal()?.code, 404);
    assert!(!blog.get("apis").await?.to_string().contains("example.com"));

    let child = shop.create(secret("child").owned_by(&owner, true)).await?;
    shop.delete_with(&owner, "Foreground").await?;
    shop.until_gone(&owner).await?;
    assert!(!shop.exists(&child).await?);
    Ok(())
}

#[tokio::test]
async fn two_workspaces_give_one_name_two_schemas() -> Result<()> {
    let server = TestServer::on_disk().await?;
    let (shop, blog) = (server.workspace("shop").await?, server.workspace("blog").await?);
    shop.create(widgets_sized_in("integer")).await?;
    blog.create(widgets_sized_in("string")).await?;
    let server = server.restart().await?;

    assert_eq!(shop.create(widget(json!("large"))).await.refusal()?.code, 422);
    assert_eq!(blog.create(widget(json!(3))).await.refusal()?.code, 422);
    shop.create(widget(json!(3))).await?;
    blog.create(widget(json!("large"))).await?;

    let accept = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1";
    let all = server.wildcard().request("GET", WIDGETS).header("accept", accept).value().await?;
    assert_eq!(names(all.items("/items")), ["w", "w"]);
    assert!(all.items("/items").iter().all(|it| it["size"].is_null()));
    assert_eq!(server.wildcard().get(WIDGETS).await.refusal()?.code, 404);
    Ok(())
}

#[tokio::test]
async fn a_deleted_definition_takes_its_objects_and_their_dependents() -> Result<()> {
    let server = TestServer::start().await?;
    let shop = server.workspace("shop").await?;
    let baseline = server.settled().await?.store;
    let widgets = shop.create(definition("Widget", "Namespaced")).await?;
    let held = shop.create(custom("Widget", "held").held_by(HOLD)).await?;
    shop.create(secret("child").owned_by(&held, true)).await?;

    shop.delete(&widgets).await?;
    shop.until(&held, Object::is_terminating).await?;
    assert_eq!(shop.create(custom("Widget", "late")).await.refusal()?.code, 403);

    shop.remove_finalizer(&held, HOLD).await?;
    shop.until_gone(&widgets).await?;
    assert_eq!(server.settled().await?.store, baseline);
    Ok(())
}
