//! One look at a namespace on both sides, and the writes that follow from it.

mod configs;
mod pods;

use anyhow::{Result, bail};
use insula_apis::json::Json;
use insula_placement::PLACEMENT_NAME;
use serde_json::{Value, json};

use crate::Syncer;
use crate::connect::OWN_API;
use crate::decide::capacity::{Amounts, Room, reserved};
use crate::decide::marks::{self, Origin, Stamp};
use crate::decide::status::Obstacle;
use crate::decide::step::{self, Step};
use crate::remote::{Remote, answer, except};

const NAMESPACES: &str = "api/v1/namespaces";

struct Pass<'a> {
    syncer: &'a Syncer,
    stamp: Stamp<'a>,
    /// The view of the namespace's workspace.
    upstream: Remote,
    downstream: &'a Remote,
    /// The namespace's name downstream.
    namespace: String,
}

/// What one side has in the namespace.
#[derive(Default)]
struct Content {
    pods: Vec<Value>,
    config_maps: Vec<Value>,
    secrets: Vec<Value>,
}

impl Content {
    async fn read(side: &Remote, namespace: &str, labels: &str) -> Result<Self> {
        let path = |plural| format!("{NAMESPACES}/{namespace}/{plural}?labelSelector={labels}");
        // Pods first: what a pod in this list uses is then in the others.
        let pods = side.list(&path("pods")).await?;
        let config_maps = side.list(&path("configmaps")).await?;
        Ok(Self { pods, config_maps, secrets: side.list(&path("secrets")).await? })
    }
}

/// Tells the real cluster's refusal of a write from a failure to reach it.
fn refused<T>(outcome: Result<T>) -> Result<Result<T, Obstacle>> {
    let error = match outcome {
        Ok(value) => return Ok(Ok(value)),
        Err(error) => error,
    };
    match answer(&error).filter(|status| [400, 403, 409, 413, 422].contains(&status.code)) {
        Some(status) => Ok(Err(Obstacle::new("Refused", &status.message))),
        None => Err(error),
    }
}

impl Syncer {
    pub(crate) async fn pass(&self, origin: Origin) -> Result<()> {
        let stamp = Stamp { owner: &self.owner, origin: &origin };
        let (upstream, downstream) = (self.upstream(&origin.cluster), &self.downstream);
        Pass { syncer: self, namespace: stamp.namespace_name(), stamp, upstream, downstream }
            .run()
            .await
    }
}

impl Pass<'_> {
    fn copies(&self, plural: &str) -> String {
        format!("{NAMESPACES}/{}/{plural}", self.namespace)
    }

    fn own_path(&self) -> String {
        format!("{NAMESPACES}/{}", self.namespace)
    }

    /// Downstream is read first. Whatever is there was made for something that upstream had
    /// earlier, so if upstream lacks that now, it has gone, even with a second syncer at work.
    async fn run(self) -> Result<()> {
        let found = self.downstream.find(&self.own_path()).await?;
        let own = found.as_ref().filter(|namespace| self.stamp.owner.owns(namespace));
        let copies = match own {
            Some(_) => {
                let selector = self.stamp.owner.selector();
                Content::read(self.downstream, &self.namespace, &selector).await?
            }
            None => Content::default(),
        };
        let Some(placement) = self.placement().await? else {
            let Some(namespace) = own else { return Ok(()) };
            return self.withdraw(namespace, &copies).await;
        };
        let originals = Content::read(&self.upstream, &self.stamp.origin.namespace, "").await?;
        let room = Room::new(reserved(&self.syncer.target, &placement), &copies.pods);
        let supplies = match &self.provide_namespace(found.as_ref(), &room.held()).await? {
            Ok(()) => Ok(self.copy_configs(&originals, &copies).await?),
            Err(obstacle) => Err(obstacle.clone()),
        };
        self.sync_pods(&originals.pods, &copies.pods, supplies.as_ref(), room).await?;
        match supplies {
            Ok(supplies) => supplies.obstacle().map_or(Ok(()), |it| Err(it.clone().into())),
            Err(obstacle) => Err(obstacle.into()),
        }
    }

    /// `None` only if a whole list says that the namespace is not placed here.
    async fn placement(&self) -> Result<Option<Value>> {
        let origin = self.stamp.origin;
        let placements = format!("{OWN_API}/namespaces/{}/placements", origin.namespace);
        let direct = self.upstream.get(&format!("{placements}/{PLACEMENT_NAME}")).await;
        if let Some(placement) = except(&[403, 404], direct)? {
            return Ok(Some(placement));
        }
        let all = self.syncer.everywhere.list(&placements).await?;
        if all.iter().any(|it| Origin::of_original(it).is_none_or(|it| it == *origin)) {
            bail!("the namespace is placed here, but its workspace cannot be read");
        }
        Ok(None)
    }

    async fn provide_namespace(
        &self,
        found: Option<&Value>,
        amounts: &Amounts,
    ) -> Result<Result<(), Obstacle>> {
        let unavailable = |why| {
            let message = format!("the namespace {} on the real cluster {why}", self.namespace);
            Ok(Err(Obstacle::new("NamespaceUnavailable", &message)))
        };
        let wanted = self.stamp.namespace(amounts, found);
        let written = match found {
            None => self.downstream.create(NAMESPACES, &wanted).await,
            Some(it) if !self.stamp.owner.owns(it) => return unavailable("is not this syncer's"),
            Some(it) if marks::is_terminating(it) => return unavailable("is being deleted"),
            Some(it) if marks::has_metadata_of(it, &wanted) => return Ok(Ok(())),
            Some(it) => self.downstream.patch(&self.own_path(), it, wanted).await,
        };
        refused(written.map(drop))
    }

    /// The namespace counts as provisioned until its last pod has stopped.
    async fn withdraw(&self, namespace: &Value, copies: &Content) -> Result<()> {
        let Content { pods, config_maps, secrets } = copies;
        for step in pods.iter().filter_map(step::evict) {
            if let Step::Stop { copy, grace } = step {
                self.downstream.delete(&self.copies("pods"), copy, grace).await?;
            }
        }
        for (plural, objects) in [("configmaps", config_maps), ("secrets", secrets)] {
            for object in objects.iter().filter(|it| !marks::is_terminating(it)) {
                self.downstream.delete(&self.copies(plural), object, None).await?;
            }
        }
        if pods.is_empty() && !namespace.at("metadata.annotations")[marks::HELD].is_null() {
            let patch = json!({"metadata": {"annotations": {marks::HELD: null}}});
            except(&[404], self.downstream.patch(&self.own_path(), namespace, patch).await)?;
        }
        if !marks::is_terminating(namespace) {
            tracing::info!(namespace = self.namespace, "no longer placed here");
            self.downstream.delete(NAMESPACES, namespace, None).await?;
        }
        Ok(())
    }
}
