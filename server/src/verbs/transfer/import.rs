//! Commits the copy of a subtree.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use insula_admission::Notes;
use insula_apis::{ApiError, ClusterId, Reason, Resource};
use insula_storage::{Key, Object, Rejection, Revision, Transaction};
use insula_transfer::Export;
use tokio::sync::{Mutex, OwnedMutexGuard};

use super::build::{Built, Import};
use crate::verbs::write::settle;
use crate::verbs::{Api, Call, Effect, WriteOptions, Written};

/// Bounds the memory that imports hold before any quota counts it.
const AT_ONCE: u64 = 4;

/// The Workspace to create. `call` addresses the collection in its parent.
pub struct Destination<'a> {
    pub call: &'a Call<'a>,
    pub name: &'a str,
    /// As `path:name`. If empty, the original's.
    pub type_name: &'a str,
}

pub fn refusal(rejection: Rejection) -> ApiError {
    match rejection {
        Rejection::Exists(key) if key.resource == Resource::WORKSPACES => {
            ApiError::already_exists(&key.resource, &key.name)
        }
        other => settle(Err(other)).err().unwrap_or_else(|| {
            ApiError::new(Reason::Conflict, "what the import relied on has changed; try again")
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
        let Built { draft, checks, lines } =
            Import::build(self, &destination, export, options, notes).await?;
        let drafted = draft.state().get(parent, &key).ok_or_else(|| ApiError::internal(&key))?;
        if options.dry_run {
            return Ok(Written {
                object: drafted.seen_at(Revision(0)).into(),
                effect: Effect::Created,
            });
        }
        let store = self.store.clone();
        let submitting = self.run_aside(parent, move || {
            // The parent and the schemas that bindings need come first. Then each cluster's objects
            // follow in the order of their originals.
            let rank = |object: &Object| {
                let (cluster, key) = (object.cluster(), object.key());
                let line = lines.get(&(cluster, key.clone())).copied();
                let place = (cluster != parent, !cluster.is_system(), cluster);
                (place, *key != Key::LOGICAL_CLUSTER, line, object.created())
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
