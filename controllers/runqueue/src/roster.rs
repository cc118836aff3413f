//! Who runs, who waits, and whose turn it is on one shelf.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use foldhash::HashMap;
use insula_runs::Line;
use insula_storage::{Object, Revision};
use smol_str::SmolStr;

use crate::mark::{Mark, free};
use crate::queue::{Queue, Seat, seats};

/// Objects are known by the revision that created them.
#[derive(Default)]
pub struct Roster {
    entries: BTreeMap<Revision, Entry>,
    /// By the name of the seat.
    groups: HashMap<SmolStr, Group>,
    /// By the queue's UID.
    totals: HashMap<SmolStr, Totals>,
    /// The waiting objects for which each of their groups has room.
    called: BTreeSet<Revision>,
}

pub struct Entry {
    pub object: Arc<Object>,
    is_waiting: bool,
    /// Those that it takes, or waits for.
    pub seats: Vec<Seat>,
    /// The seats that its mark names.
    released_to: Vec<SmolStr>,
}

#[derive(Default)]
struct Group {
    max_running: usize,
    running: usize,
    /// How many objects have a mark that names this group.
    marked: usize,
    /// A free seat is kept for each of those in front, so that none starves in two queues at once.
    waiting: Line<Revision>,
}

#[derive(Clone, Copy, Default)]
pub struct Totals {
    pub running: usize,
    pub waiting: usize,
}

impl Entry {
    /// `None` if the object is of no concern to the queues.
    pub fn of(object: &Arc<Object>, queues: &[Arc<Queue>]) -> Option<Self> {
        let mut value = object.value();
        let (is_waiting, released_to) = match Mark::read(&value) {
            // It will never run, so it must keep nobody waiting.
            Some(Mark::Waiting(_)) if object.meta().is_terminating() => return None,
            Some(Mark::Waiting(holds)) => {
                free(&mut value, &holds);
                (true, Vec::new())
            }
            Some(Mark::Running(seats)) => (false, seats),
            None => (false, Vec::new()),
        };
        let seats = seats(queues, &value);
        (is_waiting || !seats.is_empty() || !released_to.is_empty()).then(|| Self {
            object: object.clone(),
            is_waiting,
            seats,
            released_to,
        })
    }
}

impl Roster {
    pub fn set(&mut self, created: Revision, new: Option<Entry>) {
        let old = self.entries.remove(&created);
        let mut touched = Vec::new();
        for (entry, step) in [(&old, -1), (&new, 1)] {
            if let Some(entry) = entry {
                self.count(created, entry, step);
                touched.extend(entry.seats.iter().map(|seat| &seat.name).cloned());
                touched.extend(entry.released_to.iter().cloned());
            }
        }
        self.entries.extend(new.map(|entry| (created, entry)));
        let mut moved = vec![created];
        for name in touched {
            let Some(group) = self.groups.get_mut(&name) else { continue };
            moved.extend(group.waiting.cut(group.max_running.saturating_sub(group.running)));
            if group.running + group.marked == 0 && group.waiting.is_empty() {
                self.groups.remove(&name);
            }
        }
        moved.into_iter().for_each(|created| self.call_if_due(created));
    }

    /// Counts an entry in, with a `step` of 1, or out, with -1.
    fn count(&mut self, created: Revision, entry: &Entry, step: isize) {
        let add = |count: &mut usize| *count = count.saturating_add_signed(step);
        for Seat { queue, name } in &entry.seats {
            let group = self.groups.entry(name.clone()).or_default();
            group.max_running = queue.terms.max_running;
            let totals = self.totals.entry(queue.uid.clone()).or_default();
            add(if entry.is_waiting { &mut totals.waiting } else { &mut totals.running });
            match (entry.is_waiting, step) {
                (false, _) => add(&mut group.running),
                (true, 1) => group.waiting.insert(created),
                (true, _) => group.waiting.remove(created),
            }
        }
        for name in &entry.released_to {
            add(&mut self.groups.entry(name.clone()).or_default().marked);
        }
    }

    fn call_if_due(&mut self, created: Revision) {
        let has_room = |seat: &Seat| self.groups[&seat.name].waiting.is_in_front(created);
        match self.entries.get(&created) {
            Some(it) if it.is_waiting && it.seats.iter().all(has_room) => {
                self.called.insert(created)
            }
            _ => self.called.remove(&created),
        };
    }

    /// The objects to release, oldest first.
    pub fn called(&self) -> impl Iterator<Item = &Entry> {
        self.called.iter().map(|created| &self.entries[created])
    }

    /// How many marks may name this seat before its group is full. Objects that ran before the
    /// queue applied to them have none, and lower it.
    pub fn most_marks(&self, seat: &Seat) -> usize {
        let group = &self.groups[&seat.name];
        (group.max_running + group.marked).saturating_sub(group.running)
    }

    pub fn totals(&self, queue_uid: &str) -> Totals {
        self.totals.get(queue_uid).copied().unwrap_or_default()
    }
}
