//! Builds the copy of a subtree on a draft, and commits it.

use std::cmp::Reverse;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use foldhash::HashMap;
use insula_access::POLICY_RESOURCES;
use insula_admission::Notes;
use insula_apis::cluster::CLUSTER_ANNOTATION;
use insula_apis::deletion::Deletion;
use insula_apis::json::Json;
use insula_apis::{ApiError, ClusterId, Reason, Resource, codec};
use insula_storage::{Check, Draft, Key, Object, Rejection, Transaction};
use insula_transfer::{Entry, Export, Renaming};
use serde::Deserialize;
use serde_json::{Value, json};
use smol_str::SmolStr;
use tokio::sync::{Mutex, OwnedMutexGuard};

use super::below;
use super::item::drop_misplaced_type;
use crate::verbs::write::settle;
use crate::verbs::{
    Api, Attempt, Body, Call, Effect, Encoding, FieldValidation, WriteOptions, Written, new_uid,
    path_of,
};

/// Bounds the memory that imports hold before any quota counts it.
const AT_ONCE: u64 = 4;
/// How often an object is tried whose namespace, kind or type comes later in the file.
const MOST_PASSES: usize = 8;

/// The Workspace to create. `call` addresses the collection in its parent.
pub struct Destination<'a> {
    pub call: &'a Call<'a>,
    pub name: &'a str,
    /// As `path:name`. If empty, the original's.
    pub type_name: &'a str,
}

/// What restricts comes after what it would have stood in the way of.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    Content,
    /// By now, the ids that their subjects name are known.
    Rights,
    Quotas,
    /// The deepest first.
    WorkspaceQuotas(Reverse<usize>),
}

struct Item<'a> {
    entry: Entry<'a>,
    stage: Stage,
    uid: String,
}

struct Import<'a> {
    api: &'a Api,
    options: WriteOptions<'a>,
    draft: Draft,
    renaming: Renaming,
    /// By their path below the top. A line can reach no other cluster than these.
    clusters: HashMap<String, ClusterId>,
    /// The UID and cluster id that each workspace's LogicalCluster had.
    old_identities: HashMap<SmolStr, [String; 2]>,
    /// The line that each copy came from.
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

fn refusal(rejection: Rejection) -> ApiError {
    match rejection {
        Rejection::Exists(key) => ApiError::already_exists(&key.resource, &key.name),
        other => settle(Err(other)).err().unwrap_or_else(|| {
            ApiError::new(Reason::Conflict, "the parent workspace changed meanwhile; try again")
        }),
    }
}

impl Api {
    /// Waits for the turn of an import below `parent`. A tenant has one at a time.
    pub async fn import_turn(&self, parent: ClusterId, user: &str) -> [OwnedMutexGuard<()>; 2] {
        let top = self.store.snapshot().lineage(parent).last().map(|(top, _)| top);
        let tenant = top.map_or_else(|| format!(":{user}"), |top| top.to_string());
        let lane = BuildHasherDefault::<DefaultHasher>::default().hash_one(&tenant) % AT_ONCE;
        let turn = |namespace, name: &str| {
            let key = Key::new(&Resource::default(), namespace, name);
            self.turnstiles.get_or_make((ClusterId::ROOT, key), Mutex::default).lock_owned()
        };
        [turn("imports of", &tenant).await, turn("imports", &lane.to_string()).await]
    }

    /// Stores all of the export or nothing, and answers with the new Workspace.
    pub async fn import(
        &self,
        destination: Destination<'_>,
        export: Export<'_>,
        options: WriteOptions<'_>,
        notes: &mut Notes,
    ) -> Result<Written, ApiError> {
        let (parent, key) =
            (destination.call.cluster, Key::new(&Resource::WORKSPACES, "", destination.name));
        let mut import = Import {
            api: self,
            options: WriteOptions {
                dry_run: false,
                validation: FieldValidation::Strict,
                ..options
            },
            draft: Draft::of(&self.store),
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
        let checks = import.found(&destination, &export.header, options, notes).await?;
        items.sort_by_key(|item| item.stage);
        for stage in items.chunk_by(|a, b| a.stage == b.stage) {
            import.copy_all(stage.iter().collect()).await?;
        }
        import.resume_deletions().await?;

        let Import { draft, lines, .. } = import;
        if options.dry_run {
            let drafted =
                draft.state().get(parent, &key).ok_or_else(|| ApiError::internal(&key))?;
            return Ok(Written {
                object: drafted.seen_at(Default::default()).into(),
                effect: Effect::Created,
            });
        }
        let store = self.store.clone();
        let submitting = self.run_aside(parent, move || {
            // The parent comes first, and each cluster's objects in the order of their originals.
            let rank = |object: &Object| {
                let line = lines.get(&(object.cluster(), object.key().clone())).copied();
                let is_first = *object.key() == Key::LOGICAL_CLUSTER;
                (object.cluster() != parent, object.cluster(), !is_first, line, object.created())
            };
            store
                .commit(Transaction { checks, ..Transaction::new(parent, draft.into_writes(rank)) })
        });
        let changes = submitting.await?.await.map_err(refusal)?;
        let created = changes.iter().map(|it| it.object()).find(|it| *it.key() == key);
        let object = created.ok_or_else(|| ApiError::internal(&key))?.clone();
        Ok(Written { object, effect: Effect::Created })
    }
}

impl<'a> Import<'a> {
    fn attempt(&self, cluster: ClusterId, options: WriteOptions<'a>) -> Attempt<'a> {
        Attempt::on(self.api, self.draft.state().clone(), cluster, options)
    }

    /// Gives an object its new UID, before any other refers to it.
    fn survey<'e>(&mut self, entry: Entry<'e>) -> Result<Item<'e>, ApiError> {
        #[derive(Default, Deserialize)]
        #[serde(default)]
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
        let stage = match resource {
            it if it == Resource::RESOURCE_QUOTAS || it == Resource::LOGICAL_CLUSTERS => {
                Stage::Quotas
            }
            it if it == insula_quota::WORKSPACE_QUOTAS => {
                Stage::WorkspaceQuotas(Reverse(entry.workspace.len()))
            }
            it if POLICY_RESOURCES.contains(&it) => Stage::Rights,
            _ => Stage::Content,
        };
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
        for pass in 1.. {
            let (mut put_off, mut first_error) = (Vec::new(), None);
            for &item in &items {
                tokio::task::yield_now().await;
                let blamed = |error| blame(&item.entry, error);
                match self.plan(item).await {
                    Ok(copy) => self.store(item, copy).map_err(blamed)?,
                    Err(error) if error.is(Reason::NotFound) || error.is(Reason::Forbidden) => {
                        first_error.get_or_insert_with(|| blamed(error));
                        put_off.push(item);
                    }
                    Err(error) => return Err(blamed(error)),
                }
            }
            match first_error {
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
