//! Tokens that hold for one workspace, audience, time and account.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use insula::{ManualClock, SignedDuration, Timestamp};

use crate::*;

fn robot() -> Value {
    namespaced("v1", "ServiceAccount", "robot")
}

async fn is_refused(shop: &Workspace, token: &str) -> Result<bool> {
    Ok(shop.with_token(token).request("GET", "api").send().await?.code == 401)
}

#[tokio::test]
async fn a_token_lasts_over_a_restart_until_it_expires() -> Result<()> {
    let clock = Arc::new(ManualClock::starting_at(Timestamp::now()));
    let given = clock.clone();
    let server = TestServer::on_disk_with(move |it| it.clock(given.clone())).await?;
    let shop = server.workspace("shop").await?;
    shop.create_all([robot(), binding("view", "system:serviceaccount:default:robot")]).await?;
    let token = shop.token_for("robot", json!({"expirationSeconds": 600})).await?;
    let _server = server.restart().await?;

    // Without a workspace in its URL, it goes to its own.
    let mut watch = shop.with_token(&token).at("").watch(CONFIG_MAPS).await?;
    assert_eq!(watch.next(1).await?, ["ADDED kube-root-ca.crt"]);
    clock.advance(SignedDuration::from_secs(590));
    assert!(!is_refused(&shop, &token).await?);
    clock.advance(SignedDuration::from_secs(10));
    assert!(is_refused(&shop, &token).await?);
    assert_eq!(watch.next_or_end().await?, None);
    Ok(())
}

#[tokio::test]
async fn a_token_ends_with_its_account_or_what_it_is_bound_to() -> Result<()> {
    let server = TestServer::start().await?;
    let shop = server.workspace("shop").await?;
    shop.create_all([
        robot(),
        secret("leash"),
        binding("edit", "system:serviceaccount:default:robot"),
    ])
    .await?;
    let leash = json!({"boundObjectRef": {"apiVersion": "v1", "kind": "Secret", "name": "leash"}});
    let (bound, free) =
        (shop.token_for("robot", leash).await?, shop.token_for("robot", json!({})).await?);
    let mut watch = shop.with_token(&free).watch("api/v1/namespaces/default/pods").await?;

    shop.delete(secret("leash")).await?;
    assert!(is_refused(&shop, &bound).await? && !is_refused(&shop, &free).await?);
    shop.delete(robot()).await?;
    shop.create(robot()).await?;
    assert!(is_refused(&shop, &free).await?);
    assert_eq!(watch.next_or_end().await?, None);
    Ok(())
}

#[tokio::test]
async fn a_review_knows_a_tokens_audience_and_workspace() -> Result<()> {
    let server = TestServer::start().await?;
    let (shop, blog) = (server.workspace("shop").await?, server.workspace("blog").await?);
    let token = shop.token_for("default", json!({"audiences": ["vault"]})).await?;
    assert!(is_refused(&shop, &token).await?);

    let for_vault = json!({"token": token, "audiences": ["other", "vault"]});
    let answer = shop.review("TokenReview", for_vault.clone()).await?;
    assert_eq!(answer.text("/user/username"), "system:serviceaccount:default:default");
    assert_eq!(answer["audiences"], json!(["vault"]));
    let (signed, _) = token.rsplit_once('.').context("no signature")?;
    let unsigned = for_vault.clone().with(json!({"token": format!("{signed}.")}));
    for (asker, spec) in [(&blog, for_vault), (&shop, json!({"token": token})), (&shop, unsigned)] {
        assert_ne!(asker.review("TokenReview", spec).await?["authenticated"], true);
    }
    Ok(())
}

#[tokio::test]
async fn another_workspace_can_bind_an_account_by_its_full_name() -> Result<()> {
    let server = TestServer::start().await?;
    let (shop, blog) = (server.workspace("shop").await?, server.workspace("blog").await?);
    let id = server.root().get(workspace("shop")).await?.text("/spec/cluster").to_owned();
    let visitor = blog.with_token(&shop.token_for("default", json!({})).await?);
    let group = json!({"subjects": [{"kind": "Group", "name": "system:serviceaccounts"}]});
    blog.create(cluster_binding("cluster-admin", "all").with(group)).await?;
    assert_eq!(visitor.get(NAMESPACES).await.refusal()?.code, 403);
    let full_name = format!("system:kcp:serviceaccount:{id}:default:default");
    blog.create(cluster_binding("cluster-admin", &full_name)).await?;
    visitor.get(NAMESPACES).await.map(drop)
}

#[tokio::test]
async fn a_token_secret_is_filled_in_and_goes_with_its_account() -> Result<()> {
    let server = TestServer::start().await?;
    let shop = server.workspace("shop").await?;
    let holder = secret("robot-token").with(json!({
        "type": "kubernetes.io/service-account-token",
        "metadata": {"annotations": {"kubernetes.io/service-account.name": "robot"}},
    }));
    let token = async || {
        let filled = shop.until(&holder, |it| !it.text("/data/token").is_empty()).await?;
        Ok::<_, anyhow::Error>(String::from_utf8(
            BASE64_STANDARD.decode(filled.text("/data/token"))?,
        )?)
    };
    shop.create(holder.clone()).await?;
    shop.create(robot()).await?;
    let first = token().await?;
    assert_eq!(
        shop.with_token(&first).who_am_i().await?["username"],
        "system:serviceaccount:default:robot"
    );

    shop.patch(&holder, json!({"data": {"token": null}})).await?;
    assert!(is_refused(&shop, &first).await? && !is_refused(&shop, &token().await?).await?);
    shop.delete(robot()).await?;
    shop.until_gone(&holder).await
}
