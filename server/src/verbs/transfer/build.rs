//! Builds the copy of a subtree on a draft.

use std::time::{Duration, Instant};

use foldhash::HashMap;
use insula_admission::Notes;
use insula_apis::cluster::CLUSTER_ANNOTATION;
use insula_apis::deletion::Deletion;
use insula_apis::json::Json;
use insula_apis::{ApiError, ClusterId, Reason, Resource, codec};
use insula_storage::{Check, Draft, Key, Transaction};
use insula_transfer::{Entry, Export, Renaming};
use serde::Deserialize;
use serde_json::{Value, json};
use smol_str::SmolStr;

use super::below;
use super::import::{Destination, refusal};
use super::item::drop_misplaced_type;
use super::stage::Stage;
use crate::catalog::Catalog;
use crate::verbs::{
    Api, Attempt, Body, Call, Encoding, FieldValidation, WriteOptions, new_uid, path_of,
};

/// How often an object is tried whose namespace, kind or type comes later.
const MOST_PASSES: usize = 8;
const LONGEST_TURN: Duration = Duration::from_micros(500);

pub struct Built {
    pub draft: Draft,
    /// What has to hold in the parent at the commit.
    pub checks: Vec<Check>,
    /// The line that each copy came from.
    pub lines: HashMap<(ClusterId, Key), usize>,
}

struct Item<'a> {
    entry: Entry<'a>,
    stage: Stage,
    uid: String,
}

pub struct Import<'a> {
    api: &'a Api,
    options: WriteOptions<'a>,
    draft: Draft,
    renaming: Renaming,
    /// By their path below the top. A line can reach no other cluster than these.
    clusters: HashMap<String, ClusterId>,
    /// The UID and cluster id that each workspace's LogicalCluster had.
    old_identities: HashMap<SmolStr, [String; 2]>,
    lines: HashMap<(ClusterId, Key), usize>,
    terminating: Vec<(ClusterId, Key)>,
}

fn blame(entry: &Entry, error: ApiError) -> ApiError {
    let place = match entry.workspace.as_str() {
        "" => String::new(),
        workspace => format!(", in {workspace}"),
    };
    ApiError::relayed(&error.to_status(), format_args!("line {}{place}: {error}", entry.line))
}

impl<'a> Import<'a> {
    pub async fn build(
        api: &'a Api,
        destination: &Destination<'_>,
        export: Export<'_>,
        options: WriteOptions<'a>,
        notes: &mut Notes,
    ) -> Result<Built, ApiError> {
        let mut import = Self {
            api,
            options: WriteOptions {
                dry_run: false,
                validation: FieldValidation::Strict,
                ..options
            },
            draft: Draft::of(&api.store),
            renaming: Renaming::default(),
            clusters: HashMap::default(),
            old_identities: HashMap::default(),
            lines: HashMap::default(),
            terminating: Vec::new(),
        };
        let mut items = Vec::with_capacity(export.entries.len());
        for entry in export.entries {
            items.push(import.survey(entry)?);
            tokio::task::consume_budget().await;
        }
        let checks = import.found(destination, &export.header, options, notes).await?;
        items.sort_by_key(|item| item.stage);
        for group in items.chunk_by(|a, b| a.stage.is_limit() == b.stage.is_limit()) {
            import.copy_all(group.iter().collect()).await?;
        }
        import.resume_deletions().await?;
        Ok(Built { draft: import.draft, checks, lines: import.lines })
    }

    fn attempt(&self, cluster: ClusterId, options: WriteOptions<'a>) -> Attempt<'a> {
        Attempt::on(self.api, self.draft.state().clone(), cluster, options)
    }

    /// Gives an object its new UID, before any other refers to it.
    fn survey<'e>(&mut self, entry: Entry<'e>) -> Result<Item<'e>, ApiError> {
        #[derive(Default, Deserialize)]
        #[serde(default, expecting = "an object")]
        struct Identified {
            metadata: insula_storage::Metadata,
        }
        let refuse = |why: &dyn std::fmt::Display| blame(&entry, ApiError::bad_request(why));
        let read = serde_json::from_str::<Identified>(entry.object.get());
        let (old, uid) = (read.map_err(|why| refuse(&why))?.metadata.uid.to_string(), new_uid());
        if !old.is_empty() && !Renaming::is_uid(&old) {
            return Err(refuse(&"metadata.uid is not a UUID"));
        }
        if !old.is_empty() && self.renaming.uids.insert(old.clone(), uid.clone()).is_some() {
            return Err(refuse(&"an earlier object has the same metadata.uid"));
        }
        let resource = Resource::from(entry.resource.as_str());
        if resource == Resource::LOGICAL_CLUSTERS {
            let cluster: Value = serde_json::from_str(entry.object.get()).unwrap_or_default();
            let id = cluster.at("metadata.annotations")[CLUSTER_ANNOTATION].text().into();
            self.old_identities.insert(entry.workspace.clone(), [old, id]);
        }
        let stage = Stage::of(&resource, &entry.workspace);
        Ok(Item { entry, stage, uid })
    }

    /// Creates the top Workspace as any other, and returns what its commit has to check.
    async fn found(
        &mut self,
        Destination { call, name, type_name }: &Destination<'_>,
        header: &insula_transfer::Header,
        options: WriteOptions<'a>,
        notes: &mut Notes,
    ) -> Result<Vec<Check>, ApiError> {
        let kind = &call.endpoint.kind;
        let mut workspace =
            json!({"apiVersion": kind.api_version, "kind": kind.name, "metadata": {"name": name}});
        let stated = if type_name.is_empty() { header.r#type.as_str() } else { type_name };
        if !stated.is_empty() {
            let (path, name) = stated.rsplit_once(':').unwrap_or(("root", stated));
            workspace.set("spec.type", json!({"path": path, "name": name}));
        }
        if type_name.is_empty() {
            drop_misplaced_type(&mut workspace, call.cluster == ClusterId::ROOT);
        }
        let mut attempt = self.attempt(call.cluster, options);
        // The upload may have taken a while.
        attempt.permit_create(call)?;
        let body = Body { bytes: workspace.to_string().into(), encoding: Encoding::Json };
        let planned = attempt.post(call, &body).await;
        notes.absorb(std::mem::take(&mut attempt.notes));
        planned?;
        let transaction = Transaction { dry_run: false, ..attempt.into_transaction() };
        let checks = transaction.checks.clone();
        self.draft.apply(transaction).map_err(refusal)?;
        let top = self.enter(call.cluster, name, String::new())?;
        let path = self.draft.state().cluster(top).and_then(|view| path_of(view));
        self.renaming.path = (header.workspace.clone(), path.unwrap_or_default().into());
        Ok(checks)
    }

    /// Makes the cluster of a Workspace that was just created the home of the lines for `path`.
    fn enter(
        &mut self,
        parent: ClusterId,
        name: &str,
        path: String,
    ) -> Result<ClusterId, ApiError> {
        let state = self.draft.state();
        let id = state.cluster(parent).and_then(|view| view.child(name));
        let own = id.and_then(|id| state.get(id, &Key::LOGICAL_CLUSTER));
        let own = own.ok_or_else(|| ApiError::not_found(&Resource::WORKSPACES, name))?;
        if let Some([uid, id]) = self.old_identities.remove(path.as_str()) {
            self.renaming.uids.insert(uid, own.meta().uid.to_string());
            self.renaming.cluster_ids.insert(id, own.cluster().to_string());
        }
        self.clusters.insert(path, own.cluster());
        Ok(own.cluster())
    }

    async fn copy_all(&mut self, mut items: Vec<&Item<'_>>) -> Result<(), ApiError> {
        let mut turn_began = Instant::now();
        for pass in 1.. {
            let (mut put_off, mut first_refusal, mut first_lack) = (Vec::new(), None, None);
            for &item in &items {
                if turn_began.elapsed() > LONGEST_TURN {
                    tokio::task::yield_now().await;
                    turn_began = Instant::now();
                }
                let blamed = |error| blame(&item.entry, error);
                match self.plan(item).await {
                    Ok(copy) => self.store(item, copy).map_err(blamed)?,
                    Err(error) if error.is(Reason::NotFound) || error.is(Reason::Forbidden) => {
                        let first = if error.is(Reason::NotFound) {
                            &mut first_lack
                        } else {
                            &mut first_refusal
                        };
                        first.get_or_insert_with(|| blamed(error));
                        put_off.push(item);
                    }
                    Err(error) => return Err(blamed(error)),
                }
            }
            // What is missing is often missing because it was refused.
            match first_refusal.or(first_lack) {
                None => break,
                Some(error) if put_off.len() == items.len() || pass == MOST_PASSES => {
                    return Err(error);
                }
                Some(_) => items = put_off,
            }
        }
        Ok(())
    }

    async fn plan(&self, Item { entry, uid, .. }: &Item<'_>) -> Result<Planned, ApiError> {
        let cluster = self.clusters.get(entry.workspace.as_str());
        let cluster =
            *cluster.ok_or_else(|| ApiError::not_found(&Resource::WORKSPACES, &entry.workspace))?;
        let mut parsed =
            codec::json::parse(entry.object.get().as_bytes()).map_err(ApiError::bad_request)?;
        self.renaming.apply(&mut parsed.value);

        let mut attempt = self.attempt(cluster, self.options);
        Catalog::pin_schemas(&attempt.state, &attempt.view);
        let endpoint = attempt.endpoint_for(&entry.resource, &parsed.value)?;
        let meta = &parsed.value["metadata"];
        let namespace = if endpoint.kind.namespaced { meta["namespace"].text() } else { "" };
        let key = Key::new(&endpoint.kind.stored_as, namespace, meta["name"].text());
        let is_terminating = !meta["deletionTimestamp"].is_null();
        if key.name.is_empty() {
            return Err(ApiError::bad_request("the object has no metadata.name"));
        }
        if self.lines.contains_key(&(cluster, key.clone())) {
            return Err(ApiError::already_exists(&key.resource, &key.name));
        }
        let (namespace, name) = (&*key.namespace, &*key.name);
        let call = Call { cluster, endpoint, namespace, name, subresource: "" };
        attempt.copy(&call, parsed, uid.clone()).await?;
        Ok(Planned { transaction: attempt.into_transaction(), key, is_terminating })
    }

    fn store(&mut self, Item { entry, .. }: &Item, planned: Planned) -> Result<(), ApiError> {
        let Planned { transaction, key, is_terminating } = planned;
        let cluster = transaction.cluster;
        self.draft.apply(transaction).map_err(refusal)?;
        if key.resource == Resource::WORKSPACES {
            self.enter(cluster, &key.name, below(&entry.workspace, &key.name))?;
        }
        self.terminating.extend(is_terminating.then(|| (cluster, key.clone())));
        self.lines.insert((cluster, key), entry.line);
        Ok(())
    }

    /// Comes last, as nothing can be created in a namespace or of a kind that is being deleted.
    async fn resume_deletions(&mut self) -> Result<(), ApiError> {
        for (cluster, key) in std::mem::take(&mut self.terminating) {
            tokio::task::consume_budget().await;
            let mut attempt = self.attempt(cluster, self.options);
            let Some(object) = attempt.view.get(&key).cloned() else { continue };
            attempt.delete(&object, None, &Deletion::default())?;
            self.draft.apply(attempt.into_transaction()).map_err(refusal)?;
        }
        Ok(())
    }
}

struct Planned {
    transaction: Transaction,
    key: Key,
    is_terminating: bool,
}
