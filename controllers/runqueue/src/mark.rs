//! The annotation by which the server knows its own holds and releases.

use insula_apis::json::Json;
use insula_apis::metadata;
use insula_runs::Shelf;
use insula_storage::{Entries, Guard, Object, Tag};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use smol_str::SmolStr;

use crate::hold::Hold;

const ANNOTATION: &str = "insula.dev/run-queue";

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Mark {
    /// The server put these holds on it.
    Waiting(Vec<Hold>),
    /// The server released it to these seats, and it still takes them.
    Running(Vec<SmolStr>),
}

/// Removes the mark, and returns whether there was one.
pub fn unmark(object: &mut Value) -> bool {
    metadata::remove_annotation(object, ANNOTATION)
}

impl Mark {
    pub fn read(object: &Value) -> Option<Self> {
        serde_json::from_str(object.at("metadata.annotations")[ANNOTATION].as_str()?).ok()
    }

    /// Parses nothing in the many objects that have none.
    pub fn of(object: &Object) -> Option<Self> {
        memchr::memmem::find(&object.metadata_member(), ANNOTATION.as_bytes())?;
        Self::read(&object.value())
    }

    pub fn put_on(&self, object: &mut Value) {
        if !matches!(self, Self::Running(seats) if seats.is_empty()) {
            let text = serde_json::to_string(self).expect("it has only text for keys");
            metadata::set_annotation(object, ANNOTATION, text);
        }
    }
}

/// Takes the holds off, last first.
pub fn free(object: &mut Value, holds: &[Hold]) {
    holds.iter().rev().for_each(|hold| hold.take_off(object));
}

/// A waiting object as its release will store it, apart from the mark.
pub fn as_released(object: &Value) -> Option<Value> {
    let Mark::Waiting(holds) = Mark::read(object)? else { return None };
    let mut released = object.clone();
    free(&mut released, &holds);
    unmark(&mut released);
    Some(released)
}

/// Finds the objects that wait for their release, on one shelf or on any.
pub fn waiting_tag(shelf: Option<&Shelf>) -> Tag {
    const INDEX: &str = "waiting in a queue";
    shelf.map_or((INDEX, SmolStr::default()), |shelf| shelf.tag(INDEX))
}

/// Finds the objects that were released to a seat.
pub fn seat_tag(seat: &SmolStr) -> Tag {
    ("released by a queue", seat.clone())
}

/// Indexes objects by their marks.
pub struct MarkIndex;

impl Guard for MarkIndex {
    fn prepare(&self, object: &Object, entries: &mut Entries) {
        match (!object.key().namespace.is_empty()).then(|| Mark::of(object)).flatten() {
            Some(Mark::Running(seats)) => entries.tags.extend(seats.iter().map(seat_tag)),
            Some(Mark::Waiting(_)) if !object.meta().is_terminating() => {
                entries.tags.extend([None, Some(&Shelf::of(object.key()))].map(waiting_tag));
            }
            _ => {}
        }
    }
}
