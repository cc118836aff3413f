//! The watches that say when to look again.

use std::collections::HashMap;
use std::pin::pin;

use futures_util::StreamExt;
use futures_util::future::join_all;
use kube::api::{Api, ApiResource, DynamicObject, GroupVersionKind};
use kube::runtime::watcher::{self, Event, watcher};
use serde_json::{Value, json};
use tokio::sync::{Notify, mpsc, watch};

use crate::Syncer;
use crate::connect::RETRY;
use crate::decide::capacity::{Amounts, offered_by, sum};
use crate::decide::marks::Origin;

const COPIED: [&str; 3] = ["Pod", "ConfigMap", "Secret"];
/// A watch that has died in silence is noticed after this long.
const WATCH_SECONDS: u32 = 45;

/// Keeps what `read` makes of each object of a kind, and tells `changed` of all that there are and
/// of those that were written or went. It tells nothing of a list until that is complete.
async fn follow<T: Clone>(
    client: &kube::Client,
    (kind, labels): (&str, &str),
    read: impl Fn(&Value) -> Option<T>,
    changed: impl Fn(&HashMap<String, T>, Vec<T>),
) {
    let (group, version) =
        if kind == "Placement" { ("insula.dev", "v1alpha1") } else { ("", "v1") };
    let resource = ApiResource::from_gvk(&GroupVersionKind::gvk(group, version, kind));
    let config = watcher::Config { page_size: None, ..Default::default() };
    let api = Api::<DynamicObject>::all_with(client.clone(), &resource);
    let mut events = pin!(watcher(api, config.labels(labels).timeout(WATCH_SECONDS)));
    let entry = |object: DynamicObject| Some((object.metadata.uid.clone()?, read(&json!(object))?));
    let (mut known, mut listed) = (HashMap::new(), HashMap::new());
    while let Some(event) = events.next().await {
        match event {
            Ok(Event::Init) => listed.clear(),
            Ok(Event::InitApply(object)) => listed.extend(entry(object)),
            Ok(Event::InitDone) => {
                let before = std::mem::replace(&mut known, std::mem::take(&mut listed));
                changed(&known, before.into_values().chain(known.values().cloned()).collect());
            }
            Ok(Event::Apply(object)) => {
                let Some((uid, value)) = entry(object) else { continue };
                known.insert(uid, value.clone());
                changed(&known, vec![value]);
            }
            Ok(Event::Delete(object)) => {
                let gone = object.metadata.uid.and_then(|uid| known.remove(&uid));
                changed(&known, Vec::from_iter(gone));
            }
            Err(error) => {
                tracing::warn!(kind, "cannot watch: {error}");
                tokio::time::sleep(RETRY).await;
            }
        }
    }
}

impl Syncer {
    pub(crate) async fn follow_copies_and_originals(
        &self,
        stale: &mpsc::UnboundedSender<Origin>,
        report_is_stale: &Notify,
    ) {
        let selector = self.owner.selector();
        let of_original: fn(&Value) -> Option<Origin> = Origin::of_original;
        let sides = [
            (&self.everywhere, "Placement", "", of_original),
            (&self.downstream, "Namespace", &selector, Origin::of_copy),
        ];
        let watches = sides.into_iter().flat_map(|(side, reported, labels, read)| {
            COPIED.into_iter().chain([reported]).map(move |kind| {
                follow(&side.client, (kind, labels), read, move |_, origins| {
                    origins.into_iter().for_each(|origin| drop(stale.send(origin)));
                    if kind == reported {
                        report_is_stale.notify_one();
                    }
                })
            })
        });
        join_all(watches.collect::<Vec<_>>()).await;
    }

    pub(crate) async fn follow_nodes(
        &self,
        capacity: &watch::Sender<Option<Amounts>>,
        report_is_stale: &Notify,
    ) {
        let add_up = |nodes: &HashMap<_, Amounts>, _| {
            let total = Some(sum(nodes.values()));
            if capacity.send_replace(total.clone()) != total {
                report_is_stale.notify_one();
            }
        };
        follow(&self.downstream.client, ("Node", ""), |node| Some(offered_by(node)), add_up).await;
    }
}
