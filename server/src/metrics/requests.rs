//! Requests by verb and code, in a table that no client can add to.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::histogram::Histogram;

const OTHER: &str = "other";
const VERBS: [&str; 9] =
    ["get", "list", "watch", "create", "update", "patch", "delete", "deletecollection", OTHER];
/// The last stands for every code of the server's or a webhook's that is not among them.
const CODES: [&str; 20] = [
    "200", "201", "202", "304", "400", "401", "403", "404", "405", "406", "409", "410", "413",
    "415", "422", "429", "500", "503", "504", OTHER,
];

fn place(labels: &[&str], label: &str) -> usize {
    labels.iter().position(|it| *it == label).unwrap_or(labels.len() - 1)
}

#[derive(Clone, Copy)]
pub struct Verb(usize);

impl Verb {
    pub fn named(name: &str) -> Self {
        Self(place(&VERBS, name))
    }
}

pub struct Requests {
    counts: [[AtomicU64; CODES.len()]; VERBS.len()],
    times: [Histogram; VERBS.len()],
}

impl Default for Requests {
    fn default() -> Self {
        Self { counts: Default::default(), times: VERBS.map(|_| Histogram::of_times()) }
    }
}

impl Requests {
    pub fn record(&self, Verb(verb): Verb, code: &str, took: Duration) {
        self.counts[verb][place(&CODES, code)].fetch_add(1, Relaxed);
        self.times[verb].observe_time(took);
    }

    /// Each verb and code, with its count.
    pub(super) fn counts(&self) -> impl Iterator<Item = (&'static str, &'static str, u64)> {
        VERBS.into_iter().zip(&self.counts).flat_map(|(verb, counts)| {
            CODES.into_iter().zip(counts).map(move |(code, it)| (verb, code, it.load(Relaxed)))
        })
    }

    pub(super) fn times(&self) -> impl Iterator<Item = (&'static str, &Histogram)> {
        VERBS.into_iter().zip(&self.times)
    }
}
