//! Commits the copy of a subtree.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use foldhash::HashMap;
use insula_admission::Notes;
use insula_apis::{ApiError, ClusterId, Reason, Resource};
use insula_exports::{Binding, kept};
use insula_storage::{Check, Draft, Graft, Key, Object, Rejection, Revision, Transaction};
use insula_transfer::Export;
use tokio::sync::{Mutex, OwnedMutexGuard};

use super::build::{Built, Import};
use crate::verbs::write::settle;
use crate::verbs::{Api, Call, Effect, WriteOptions, Written};

/// Bounds the memory that imports hold before any quota counts it.
const AT_ONCE: u64 = 4;
/// The copies of schemas that nobody had bound belong to no workspace, so they commit all at once.
const MOST_NEW_SCHEMAS: usize = 2000;
const MOST_SCHEMA_BYTES: usize = 16 << 20;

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

fn too_many_schemas() -> ApiError {
    let why = format!(
        "an import may be the first to bind about {MOST_NEW_SCHEMAS} schemas of {} MiB in all; \
         import some of its workspaces on their own",
        MOST_SCHEMA_BYTES >> 20
    );
    ApiError::new(Reason::RequestEntityTooLarge, why)
}

/// A binding that is not in sight yet does not keep the copy of its schema from being removed.
fn schemas_relied_on(draft: &Draft) -> impl Iterator<Item = Check> + use<> {
    let copies = kept::all(draft.state());
    let bindings = draft.written().filter(|it| it.key().resource == Resource::API_BINDINGS);
    let bound = bindings.flat_map(|it| &Binding::of(it).resources);
    let used = bound.filter_map(|it| kept::find(&copies, it)).filter(|it| !draft.has_written(it));
    let distinct: HashMap<_, _> = used.map(|it| (it.revision(), it.clone())).collect();
    distinct.into_values().map(Check::Unchanged)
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
        let Built { draft, mut checks, lines } =
            Import::build(self, &destination, export, options, notes).await?;
        let drafted = draft.state().get(parent, &key).ok_or_else(|| ApiError::internal(&key))?;
        if options.dry_run {
            return Ok(Written {
                object: drafted.seen_at(Revision(0)).into(),
                effect: Effect::Created,
            });
        }
        let top = draft.state().cluster(parent).and_then(|view| view.child(destination.name));
        let top = top.ok_or_else(|| ApiError::internal(&key))?;
        let cutting = self.run_aside(parent, move || {
            checks.extend(schemas_relied_on(&draft));
            // The parent and the schemas that bindings need come first. Then each cluster's objects
            // follow in the order of their originals.
            let rank = |object: &Object| {
                let (cluster, key) = (object.cluster(), object.key());
                let line = lines.get(&(cluster, key.clone())).copied();
                let place = (cluster != parent, !cluster.is_system(), cluster);
                (place, *key != Key::LOGICAL_CLUSTER, line, object.created())
            };
            let whole = Transaction { checks, ..Transaction::new(parent, draft.into_writes(rank)) };
            Some(Graft::new(whole, top)).filter(|it| {
                it.link().writes.len() <= MOST_NEW_SCHEMAS && it.link().bytes() <= MOST_SCHEMA_BYTES
            })
        });
        let graft = cutting.await?.ok_or_else(too_many_schemas)?;
        let changes = self.store.graft(graft).await.map_err(refusal)?;
        let created = changes.iter().map(|it| it.object()).find(|it| *it.key() == key);
        let object = created.ok_or_else(|| ApiError::internal(&key))?.clone();
        Ok(Written { object, effect: Effect::Created })
    }
}
