//! Removes the kept schemas that nothing binds any longer.

use std::sync::Arc;

use foldhash::HashMap;
use insula_apis::ApiError;
use insula_apis::deletion::Propagation;
use insula_apis::time::{SignedDuration, Timestamp};
use insula_controllers::{Event, MetadataEdit, Next, Queue, Workspace};
use insula_storage::{Key, Object};

use super::Task;
use crate::{Binding, kept};

/// A request that has just read a binding still finds the schema that this had.
const GRACE: SignedDuration = SignedDuration::from_secs(1);

/// All it knows comes from events, which arrive in the order of their commits.
#[derive(Default)]
pub struct Copies(HashMap<Key, Known>);

#[derive(Default)]
struct Known {
    bindings: u32,
    stored: Option<Arc<Object>>,
    changed: Timestamp,
}

impl Copies {
    fn edit(
        &mut self,
        key: Key,
        now: Timestamp,
        queue: &mut Queue<Task>,
        edit: impl FnOnce(&mut Known),
    ) {
        let copy = self.0.entry(key.clone()).or_default();
        edit(copy);
        copy.changed = now;
        match copy {
            Known { bindings: 0, stored: None, .. } => drop(self.0.remove(&key)),
            Known { bindings: 0, .. } => queue.add(Task::Copy(key)),
            _ => {}
        }
    }

    pub fn count(&mut self, binding: &Binding, step: i32, now: Timestamp, queue: &mut Queue<Task>) {
        for key in binding.resources.iter().map(kept::key) {
            self.edit(key, now, queue, |it| it.bindings = it.bindings.saturating_add_signed(step));
        }
    }

    pub fn observe(&mut self, event: &Event, now: Timestamp, queue: &mut Queue<Task>) {
        self.edit(event.object().key().clone(), now, queue, |it| {
            it.stored = event.after().cloned()
        });
    }

    pub async fn collect(&self, key: &Key, there: &Workspace) -> Result<Next, ApiError> {
        let Some(Known { bindings: 0, stored: Some(copy), changed }) = self.0.get(key) else {
            return Ok(Next::Never);
        };
        let client = there.client();
        if !copy.meta().is_terminating() {
            client.delete(copy, Propagation::Background.into(), Vec::new()).await?;
        } else if there.now() < *changed + GRACE {
            return Ok(Next::At(*changed + GRACE));
        } else {
            client.edit(copy, MetadataEdit::DropFinalizer(kept::FINALIZER), Vec::new()).await?;
        }
        Ok(Next::Never)
    }
}
