//! A duck-typed controller. Each addressable object with the annotation `example.com/subscribe` gets
//! a Trigger that it owns, whatever its kind, and the garbage collector removes the two together.
//!
//! `cargo run -p insula-examples --example triggers`

use anyhow::{Result, ensure};
use insula::runtime::shapes::Addressable;
use insula::runtime::{Context, Duck, Next, Reconciler};
use insula::testing::eventually;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::api::{Patch, PatchParams};
use kube::{Api, CustomResource, CustomResourceExt, Resource, ResourceExt};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

/// On a definition, it says that the kind's objects have a `status.address.url`.
const ADDRESSABLE: &str = "duck.knative.dev/addressable";
/// On an object, it names the broker whose events it wants.
const SUBSCRIBE: &str = "example.com/subscribe";

#[derive(CustomResource, Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[kube(group = "example.com", version = "v1", kind = "Trigger", namespaced)]
struct TriggerSpec {
    broker: String,
    subscriber: String,
}

/// It is called for objects of kinds that this program need never have heard of.
async fn subscribe(object: Duck<Addressable>, context: Context) -> kube::Result<Next> {
    let Some(namespace) = object.namespace() else { return Ok(Next::Never) };
    let triggers = Api::<Trigger>::namespaced(context.client(), &namespace);
    let name = format!("{}-{}", object.resource().kind.to_lowercase(), object.name_any());
    let owner = Vec::from_iter(object.controller_owner_ref(object.resource()));

    if let Some((broker, url)) = object.annotations().get(SUBSCRIBE).zip(object.url()) {
        let spec = TriggerSpec { broker: broker.clone(), subscriber: url.into() };
        let mut trigger = Trigger::new(&name, spec);
        trigger.metadata.owner_references = Some(owner);
        let options = PatchParams::apply("triggers").force();
        triggers.patch(&name, &options, &Patch::Apply(trigger)).await?;
    } else if triggers.get_opt(&name).await?.is_some_and(|it| it.owner_references() == owner) {
        triggers.delete(&name, &Default::default()).await?;
    }
    Ok(Next::Never)
}

/// A tenant's own kind, which the controller does not name.
#[derive(CustomResource, Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[kube(group = "shop.example", version = "v1", kind = "Inbox", namespaced, status = "InboxStatus")]
struct InboxSpec {}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
struct InboxStatus {
    address: InboxAddress,
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
struct InboxAddress {
    url: String,
}

#[tokio::main]
async fn main() -> Result<()> {
    let addressables = Reconciler::duck("triggers", &format!("{ADDRESSABLE}=true"));
    let server = insula::Server::builder()
        .without_listener()
        .crd(Trigger::crd())
        .reconciler(addressables.owns::<Trigger>(), subscribe)
        .start()
        .await?;

    let shop = server.create_workspace("root:shop").await?;
    let mut definition = Inbox::crd();
    definition.labels_mut().insert(ADDRESSABLE.into(), "true".into());
    Api::<CustomResourceDefinition>::all(shop.clone())
        .create(&Default::default(), &definition)
        .await?;

    let inboxes = Api::<Inbox>::default_namespaced(shop.clone());
    let mut orders = Inbox::new("orders", InboxSpec {});
    orders.annotations_mut().insert(SUBSCRIBE.into(), "default".into());
    inboxes.create(&Default::default(), &orders).await?;
    let address =
        Patch::Merge(json!({"status": {"address": {"url": "http://orders.shop.example"}}}));
    inboxes.patch_status("orders", &Default::default(), &address).await?;

    let triggers = Api::<Trigger>::default_namespaced(shop);
    let trigger =
        eventually("it has a Trigger", async || triggers.get("inbox-orders").await).await?;
    ensure!(trigger.owner_references()[0].name == "orders");
    println!("the Trigger {} sends to {}", trigger.name_any(), trigger.spec.subscriber);

    inboxes.delete("orders", &Default::default()).await?;
    eventually("the Trigger is gone", async || {
        ensure!(triggers.get_opt("inbox-orders").await?.is_none(), "it is still there");
        Ok(())
    })
    .await?;
    println!("the garbage collector has removed it with the Inbox");
    server.stop().await;
    Ok(())
}

#[test]
fn a_trigger_comes_and_goes_with_its_addressable() -> Result<()> {
    main()
}
