//! What a provider reaches at its export's URL.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};

use super::exports::{api_binding, api_export, provider, schema};
use super::webhooks::{hook, hooks, reaching_loopback};
use crate::*;

pub const BINDINGS: &str = "apis/apis.kcp.io/v1alpha2/apibindings";
pub const WIDGETS: &str = "apis/example.com/v1/widgets";
pub const SECRETS: &str = "api/v1/secrets";
pub const CLUSTER: &str = "/metadata/annotations/kcp.io~1cluster";
const METADATA: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1";

/// The words of `verbs` are joined by spaces.
pub fn claim(verbs: &str, group: &str, resource: &str) -> Value {
    json!({"group": group, "resource": resource, "verbs": verbs.split(' ').collect::<Vec<_>>()})
}

pub fn accepted(claim: Value) -> Value {
    claim.with(json!({"state": "Accepted", "selector": {"matchAll": true}}))
}

/// Accepts it for the objects that are [`shared`].
pub fn accepted_if_shared(claim: Value) -> Value {
    accepted(claim).with(json!({"selector": {"matchAll": null, "matchLabels": {"shared": "yes"}}}))
}

pub fn shared(object: Value) -> Value {
    object.with(json!({"metadata": {"labels": {"shared": "yes"}}}))
}

pub fn claiming(claims: Value) -> Value {
    json!({"spec": {"permissionClaims": claims}})
}

pub async fn id_of(workspace: &Workspace) -> Result<String> {
    Ok(workspace.get(LOGICAL_CLUSTER).await?.text(CLUSTER).into())
}

/// An export of one kind. `ann` may do anything at its URL.
pub struct Provider {
    pub home: Workspace,
    pub export: Value,
    /// As `ann`, across all consumers.
    pub url: Workspace,
}

impl Provider {
    pub async fn of(server: &TestServer, name: &str, kind: &str, claims: Value) -> Result<Self> {
        let status = json!({"subresources": {"status": {}}});
        let mut schema = schema("a", kind);
        schema["spec"]["versions"][0] = schema["spec"]["versions"][0].take().with(status);
        let home = provider(server, name, schema).await?;
        let export = home.patch(api_export("api"), claiming(claims)).await?;
        let ann =
            home.admit("ann", json!([rule("*", "apis.kcp.io", "apiexports/content")])).await?;
        let url = ann.through(&format!("apiexport/{}/api", id_of(&home).await?));
        Ok(Self { home, export, url })
    }

    /// Binds the export in a workspace, and returns the provider's client for that one.
    pub async fn bind(&self, consumer: &Workspace, claims: Value) -> Result<Workspace> {
        let binding = consumer.create(self.binding().with(claiming(claims))).await?;
        Ok(self.url.at(binding.text(CLUSTER)))
    }

    pub async fn answer(&self, consumer: &Workspace, claims: Value) -> Result<Value> {
        consumer.patch(self.binding(), claiming(claims)).await
    }

    pub fn binding(&self) -> Value {
        api_binding(&self.home)
    }
}

pub async fn widgets_with(claims: Value) -> Result<(TestServer, Provider, Workspace)> {
    let server = TestServer::with(with_people).await?;
    let provider = Provider::of(&server, "maker", "Widget", claims).await?;
    let shop = server.workspace("shop").await?;
    Ok((server, provider, shop))
}

pub async fn names_at(client: &Workspace, path: &str) -> Result<Vec<String>> {
    let mut names: Vec<_> = client.list(path).await?.iter().map(|it| it.name().into()).collect();
    names.sort();
    Ok(names)
}

#[tokio::test]
async fn a_provider_reaches_its_own_kind_in_exactly_its_consumers() -> Result<()> {
    let (server, maker, shop) = widgets_with(json!([])).await?;
    let rival = Provider::of(&server, "rival", "Widget", json!([])).await?;
    let [blog, other, own] = ["blog", "other", "own"].map(|it| server.workspace(it));
    let (blog, other, own) = (blog.await?, other.await?, own.await?);
    let in_shop = maker.bind(&shop, json!([])).await?;
    rival.bind(&other, json!([])).await?;
    own.create(definition("Widget", "Namespaced")).await?;
    let mut watches = (maker.url.watch(WIDGETS).await?, maker.url.watch(BINDINGS).await?);
    maker.bind(&blog, json!([])).await?;
    for (workspace, name) in [(&other, "o"), (&own, "p"), (&shop, "a"), (&blog, "b")] {
        workspace.create(custom("Widget", name)).await?;
    }
    assert_eq!(watches.0.next(2).await?, ["ADDED a", "ADDED b"]);
    assert_eq!(watches.1.next(2).await?, ["ADDED maker", "ADDED maker"]);
    assert_eq!(names_at(&maker.url, WIDGETS).await?, ["a", "b"]);
    assert_eq!(names_at(&maker.url, "apis/apis.kcp.io/v1alpha1/apibindings").await?, ["maker"; 2]);
    let all = server.wildcard().request("GET", WIDGETS).header("accept", METADATA).value().await?;
    assert_eq!(all.items("/items").len(), 4);

    let status = format!("{}/status", custom("Widget", "a").path());
    in_shop.patch(status, json!({"status": {"ready": true}})).await?;
    assert_eq!(shop.get(custom("Widget", "a")).await?["status"]["ready"], true);
    assert_eq!(maker.url.create(custom("Widget", "x")).await.refusal()?.code, 405);
    assert_eq!(in_shop.get(SECRETS).await.refusal()?.code, 404);
    assert_eq!(in_shop.delete(maker.binding()).await.refusal()?.code, 403);
    let absent = maker.url.at("0123456789abcdef").get(WIDGETS).await.refusal()?.to_string();
    for stranger in [&other, &own, &maker.home] {
        let refusal = maker.url.at(&id_of(stranger).await?).get(WIDGETS).await.refusal()?;
        assert_eq!((refusal.code, refusal.to_string()), (403, absent.clone()));
    }
    assert_eq!(maker.url.at(shop.path()).get(WIDGETS).await.refusal()?.code, 403);
    let groups = maker.url.get("apis").await?;
    let groups: Vec<_> = groups.items("/groups").iter().map(|it| it.text("/name")).collect();
    assert_eq!(groups, ["example.com", "apis.kcp.io"]);
    let slice = "apis/apis.kcp.io/v1alpha1/apiexportendpointslices/api";
    let url =
        format!("{}/services/apiexport/{}/api", server.server().url(), id_of(&maker.home).await?);
    maker.home.until(slice, |it| it["status"]["endpoints"] == json!([{"url": url}])).await.map(drop)
}

#[tokio::test]
async fn a_write_at_the_url_meets_the_consumers_quota_and_webhooks() -> Result<()> {
    let server = TestServer::with(|it| reaching_loopback(with_people(it))).await?;
    let maker = Provider::of(&server, "maker", "Widget", json!([])).await?;
    let shop = server.workspace("shop").await?;
    let in_shop = maker.bind(&shop, json!([])).await?;
    shop.create(quota("few", json!({"count/widgets.example.com": "1"}))).await?;
    in_shop.create(custom("Widget", "a")).await?;
    let refusal = in_shop.create(custom("Widget", "b")).await.refusal()?;
    assert!(refusal.message.contains("exceeded quota"), "{refusal}");

    // The claim is withdrawn between the plan of a write and its commit.
    let claims = json!([claim("*", "", "secrets")]);
    maker.home.patch(&maker.export, claiming(claims.clone())).await?;
    maker.answer(&shop, json!([accepted(claims[0].clone())])).await?;
    let (consumer, binding) = (shop.clone(), maker.binding());
    let webhook = Webhook::start(move |request| {
        let (consumer, binding) = (consumer.clone(), binding.clone());
        async move {
            let has_withdrawn = consumer.patch(binding, claiming(json!([]))).await.is_ok();
            json!({"allowed": has_withdrawn && request["userInfo"]["username"] == "ann"})
        }
    });
    let webhook = webhook.await?;
    shop.create(hooks("Validating", [hook("slow", webhook.client(), "secrets")])).await?;
    let refusal = in_shop.create(secret("late")).await.refusal()?;
    assert!(refusal.message.ends_with("no permission claim for this"), "{refusal}");
    assert!(!shop.exists(secret("late")).await?);
    Ok(())
}

#[tokio::test]
async fn a_claim_reaches_only_its_selector_and_the_verbs_of_both_sides() -> Result<()> {
    let asked = claim("get list create patch deletecollection", "", "secrets");
    let (_server, maker, shop) = widgets_with(json!([asked, claim("*", "", "configmaps")])).await?;
    let given = accepted_if_shared(claim("get list create patch update", "", "secrets"));
    let in_shop = maker.bind(&shop, json!([given])).await?;
    shop.create_all([shared(secret("a")), secret("hidden"), shared(secret("z"))]).await?;

    assert!(names_at(&maker.url, "api/v1/configmaps").await?.is_empty());
    assert_eq!(in_shop.get(CONFIG_MAPS).await.refusal()?.code, 403);
    for client in [&maker.url, &in_shop] {
        let first = client.get(format!("{SECRETS}?limit=1")).await?;
        let token = first.text("/metadata/continue");
        assert!(!String::from_utf8(BASE64_URL_SAFE_NO_PAD.decode(token)?)?.contains("hidden"));
        assert_eq!(first["metadata"]["remainingItemCount"], Value::Null);
        assert_eq!(names(first.items("/items")), ["a"]);
        assert_eq!(names_at(client, &format!("{SECRETS}?limit=1&continue={token}")).await?, ["z"]);
    }
    assert_eq!(in_shop.get(secret("hidden")).await.refusal()?.code, 404);
    assert_eq!(in_shop.patch(secret("hidden"), shared(json!({}))).await.refusal()?.code, 404);
    let own = in_shop.create(shared(secret("own"))).await?;
    let refusals = [
        in_shop.create(secret("outside")).await,
        in_shop.patch(&own, json!({"metadata": {"labels": null}})).await,
        in_shop.update(own.clone()).await,
        in_shop.delete(&own).await,
        in_shop.delete(own.collection()).await,
        in_shop.patch(secret("a"), json!({}).owned_by(&own, false)).await,
    ];
    for (index, refusal) in refusals.into_iter().enumerate() {
        assert_eq!(refusal.refusal()?.code, 403, "request {index}");
    }

    maker.answer(&shop, json!([accepted_if_shared(asked)])).await?;
    in_shop.delete(own.collection()).await?;
    assert_eq!(names_at(&shop, SECRETS).await?, ["hidden"]);
    Ok(())
}

#[tokio::test]
async fn claims_on_credentials_and_roles_give_no_more_than_they_say() -> Result<()> {
    let rbac = "rbac.authorization.k8s.io";
    let claimed = [("", "secrets"), ("", "serviceaccounts"), ("apis.kcp.io", "apibindings")];
    let claims = claimed.into_iter().chain([(rbac, "clusterroles"), (rbac, "clusterrolebindings")]);
    let claims: Vec<_> = claims.map(|(group, resource)| claim("*", group, resource)).collect();
    let (_server, maker, shop) = widgets_with(json!(claims)).await?;
    let mut claims: Vec<_> = claims.into_iter().map(accepted).collect();
    let in_shop = maker.bind(&shop, json!(claims)).await?;
    let token = |name| {
        let annotations = json!({"kubernetes.io/service-account.name": "default"});
        let typed = json!({"type": "kubernetes.io/service-account-token"});
        secret(name).with(typed).with(json!({"metadata": {"annotations": annotations}}))
    };
    shop.create(token("theirs")).await?;
    shop.create(cluster_binding("edit", "ann")).await?;

    assert!(names_at(&maker.url, SECRETS).await?.is_empty());
    in_shop
        .create(cluster_role("users", json!([rule("get list", "example.com", "widgets")])))
        .await?;
    in_shop.create(cluster_binding("users", "bob")).await?;
    in_shop.patch(maker.binding(), shared(json!({}))).await?;
    claims.push(accepted(claim("*", "", "configmaps")));
    // To list a name in the export does not make it the provider's to grant.
    let mut listed = maker.export.items("/spec/resources").to_vec();
    listed.push(json!({"name": "pods", "group": "", "schema": "absent.pods.core"}));
    maker.home.patch(&maker.export, json!({"spec": {"resources": listed}})).await?;
    let refusals = [
        in_shop.create(token("mine")).await,
        in_shop.token_for("default", json!({})).await.map(Value::from),
        in_shop.create(cluster_role("more", json!([rule("get", "", "secrets")]))).await,
        in_shop.create(cluster_role("listed", json!([rule("get", "", "pods")]))).await,
        in_shop.create(cluster_binding("cluster-admin", "ann")).await,
        in_shop.create(cluster_binding("system:kcp:workspace:access", "ann")).await,
        maker.answer(&in_shop, json!(claims)).await,
    ];
    for (index, refusal) in refusals.into_iter().enumerate() {
        assert_eq!(refusal.refusal()?.code, 403, "request {index}");
    }
    Ok(())
}

#[tokio::test]
async fn a_claim_on_anothers_kind_keeps_to_its_identity_and_its_policy() -> Result<()> {
    let (server, maker, shop) = widgets_with(json!([])).await?;
    let rival = Provider::of(&server, "rival", "Widget", json!([])).await?;
    let identity = json!({"identityHash": maker.export["status"]["identityHash"]});
    let widgets = claim("*", "example.com", "widgets").with(identity);
    let backup = Provider::of(&server, "backup", "Archive", json!([widgets])).await?;
    let (blog, mut inside) = (server.workspace("blog").await?, Vec::new());
    for (consumer, provider) in [(&shop, &maker), (&blog, &rival)] {
        provider.bind(consumer, json!([])).await?;
        consumer.create(custom("Widget", provider.binding().name())).await?;
        inside.push(backup.bind(consumer, json!([accepted(widgets.clone())])).await?);
    }
    let mut watch = backup.url.watch(WIDGETS).await?;
    assert_eq!(watch.next(1).await?, ["ADDED maker"]);
    assert_eq!(names_at(&backup.url, WIDGETS).await?, ["maker"]);
    assert_eq!(inside[1].get(custom("Widget", "rival")).await.refusal()?.code, 404);
    let served = backup.url.get("apis/example.com/v1").await?;
    assert_eq!(served.items("/resources").len(), 4, "two kinds, each with a status");

    maker
        .home
        .patch(&maker.export, json!({"spec": {"maximalPermissionPolicy": {"local": {}}}}))
        .await?;
    assert_eq!(watch.next_or_end().await?, None);
    assert_eq!(backup.url.get(WIDGETS).await.refusal()?.code, 403);
    maker.url.get(WIDGETS).await?;
    maker
        .home
        .create(cluster_role("reader", json!([rule("list", "example.com", "widgets")])))
        .await?;
    maker.home.create(cluster_binding("reader", "apis.kcp.io:binding:ann")).await?;
    assert_eq!(names_at(&inside[0], WIDGETS).await?, ["maker"]);
    assert_eq!(inside[0].delete(custom("Widget", "maker")).await.refusal()?.code, 403);
    Ok(())
}
