//! Holds an object in the very write by which it would begin to run.

use std::sync::Arc;

use insula_apis::json::Json;
use insula_apis::{ApiError, Kind, Write};
use insula_runs::Shelf;
use insula_storage::{Check, Cluster, Object};
use serde_json::Value;

use crate::hold::Hold;
use crate::mark::{Mark, free, unmark};
use crate::queue::{Queue, Seat, seats};

/// One create or update, on its way to the commit.
pub struct Gate<'a> {
    pub view: &'a Cluster,
    pub kind: &'a Kind,
    pub write: &'a Write<'a>,
    pub stored: Option<&'a Object>,
    /// Only the server may release.
    pub is_servers: bool,
}

impl Gate<'_> {
    /// Holds and marks a prepared object, and returns what its commit has to check. Whatever mark
    /// the writer sent counts for nothing.
    pub fn pass(
        &self,
        object: &mut Value,
        stored_kind: impl FnOnce() -> Option<Arc<Kind>>,
    ) -> Result<Option<Check>, ApiError> {
        if !self.kind.namespaced {
            return Ok(None);
        }
        let mark = self.stored.and_then(Mark::of);
        let was_waiting = matches!(mark, Some(Mark::Waiting(_)));
        if self.is_servers && was_waiting && Mark::read(object) != mark {
            return Ok(None);
        }
        let was_marked = unmark(object) || mark.is_some();
        if !was_marked && self.view.count(&Queue::RESOURCE, "") == 0 {
            return Ok(Some(Check::ResourceEmpty(Queue::RESOURCE)));
        }
        let namespace = object.at("metadata.namespace").text().into();
        let shelf = Shelf { resource: self.kind.stored_as.plain(), namespace };
        let queues: Vec<_> = Queue::on(self.view, &shelf).cloned().collect();
        if was_marked || !queues.is_empty() {
            let stored_kind = stored_kind();
            let mut in_force = queues.clone();
            in_force.retain(|queue| queue.problem(stored_kind.as_deref()).is_none());
            let mark = self.decide(object, mark, &in_force)?;
            mark.put_on(object);
            let is_waiting = matches!(mark, Mark::Waiting(_));
            if was_marked || is_waiting {
                self.recount_generation(object, is_waiting && !was_waiting);
            }
        }
        Ok(Some(Queue::still_on(shelf, queues)))
    }

    fn decide(
        &self,
        object: &mut Value,
        mark: Option<Mark>,
        queues: &[Arc<Queue>],
    ) -> Result<Mark, ApiError> {
        let mut released_to = match mark {
            Some(Mark::Waiting(holds)) => {
                free(object, &holds);
                let wanted = seats(queues, object);
                return self.hold(object, &holds, &wanted);
            }
            Some(Mark::Running(seats)) => seats,
            None => Vec::new(),
        };
        let wanted = seats(queues, object);
        let taken = self.stored.filter(|_| !wanted.is_empty()).map(|it| seats(queues, &it.value()));
        if wanted.iter().any(|seat| !taken.as_ref().is_some_and(|taken| taken.contains(seat))) {
            return self.hold(object, &[], &wanted);
        }
        released_to.retain(|name| wanted.iter().any(|seat| seat.name == *name));
        Ok(Mark::Running(released_to))
    }

    fn hold(&self, object: &mut Value, known: &[Hold], wanted: &[Seat]) -> Result<Mark, ApiError> {
        let mut holds = Vec::<Hold>::new();
        for hold in known.iter().chain(wanted.iter().map(|seat| &seat.queue.terms.hold)) {
            if holds.iter().all(|other| other.path != hold.path) {
                holds.push(hold.put_on(object).ok_or_else(|| {
                    let why = format_args!("a RunQueue cannot hold it at {}", hold.path);
                    ApiError::forbidden(&self.kind.resource, object.at("metadata.name").text(), why)
                })?);
            }
        }
        Ok(Mark::Waiting(holds))
    }

    /// The generation was counted on what the writer sent, rather than on what is stored.
    fn recount_generation(&self, object: &mut Value, is_newly_held: bool) {
        let Some(old) = self.write.old.filter(|_| self.kind.conduct.has_generation) else { return };
        let advances = match self.write.subresource {
            "status" => is_newly_held,
            _ => self.kind.rules.advances_generation(object, old),
        };
        object
            .set("metadata.generation", old.at("metadata.generation").int() + i64::from(advances));
    }
}
