//! The labels that kcp's clients expect on bindings and on claimed objects.

use super::export_url::*;
use super::exports::api_export;
use crate::*;

/// What kcp's SDK gives for the export `api` in `root`, and for a claim on Secrets.
const EXPORT: &str = "8MBlGpffZhoifKwKCgs8DN5BDMyVqGCPDeUUjQ";
const CLAIM: &str = "ctwrJRvMX7cX8wwk40Lz00UjJhYxPWE3TpN1lu";

#[tokio::test]
async fn claimed_objects_have_the_claims_label_and_no_others_do() -> Result<()> {
    let server = TestServer::start().await?;
    let (root, shop) = (server.root(), server.workspace("shop").await?);
    let secrets = claim("*", "", "secrets");
    root.create(api_export("api").with(claiming(json!([secrets])))).await?;
    let key = format!("claimed.internal.apis.kcp.io/{EXPORT}");
    let labelled = format!("{SECRETS}?labelSelector={key}%3D{CLAIM}");
    let count = |wanted| shop.until(labelled.clone(), move |it| it.items("/items").len() == wanted);
    let forged = json!({"metadata": {"labels": {&key: CLAIM}}});
    shop.create_all([shared(secret("a")), secret("hidden").with(forged.clone())]).await?;
    assert!(names_at(&shop, &labelled).await?.is_empty());

    let binding = cluster_scoped("apis.kcp.io/v1alpha2", "APIBinding", "api")
        .with(json!({"spec": {"reference": {"export": {"path": "root", "name": "api"}}}}));
    let accepting = claiming(json!([accepted_if_shared(secrets)]));
    let binding = shop.create(binding.with(accepting.clone())).await?;
    assert_eq!(binding["metadata"]["labels"]["internal.apis.kcp.io/export"], EXPORT);
    shop.create(shared(secret("b"))).await?;
    shop.patch(secret("hidden"), forged).await?;
    shop.patch(secret("a"), json!({"metadata": {"labels": {&key: null}}})).await?;
    assert_eq!(names_at(&shop, &labelled).await?, ["a", "b"]);
    let unshared = shop.patch(secret("b"), json!({"metadata": {"labels": {"shared": null}}}));
    assert_eq!(unshared.await?["metadata"]["labels"], Value::Null);

    shop.patch(&binding, claiming(json!([]))).await?;
    count(0).await?;
    shop.create_all((0..50).map(|number| shared(secret(&format!("s{number}"))))).await?;
    shop.patch(&binding, accepting).await?;
    count(51).await?;
    shop.delete(&binding).await?;
    count(0).await.map(drop)
}
