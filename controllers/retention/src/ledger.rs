//! The finished objects of one policy, and which of them are due.

use std::cell::LazyCell;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use foldhash::HashMap;
use insula_apis::time::{SignedDuration, Timestamp};
use insula_runs::{Line, Rule, finish_time};
use insula_storage::{Object, Revision};
use serde_json::Value;
use smol_str::SmolStr;

use crate::Limits;

/// Objects are known by the revision that created them.
pub struct Ledger {
    policy: Arc<Rule<Limits>>,
    finished: BTreeMap<Revision, Finished>,
    /// Newest first, so those in front are kept.
    groups: HashMap<SmolStr, Line<Reverse<Revision>>>,
    surplus: BTreeSet<Revision>,
    expiries: BTreeSet<(Timestamp, Revision)>,
}

struct Finished {
    object: Arc<Object>,
    group: SmolStr,
    expiry: Option<Timestamp>,
}

impl Ledger {
    pub fn new(policy: Arc<Rule<Limits>>) -> Self {
        let (finished, groups, surplus, expiries) = Default::default();
        Self { policy, finished, groups, surplus, expiries }
    }

    pub fn forget(&mut self, created: Revision) {
        let Some(Finished { group, expiry, .. }) = self.finished.remove(&created) else { return };
        if let Some(expiry) = expiry {
            self.expiries.remove(&(expiry, created));
        }
        self.surplus.remove(&created);
        self.regroup(&group, |line| line.remove(Reverse(created)));
    }

    /// Enters an object that it does not know, if that is chosen and finished.
    pub fn consider(
        &mut self,
        object: &Arc<Object>,
        value: &LazyCell<Value, impl FnOnce() -> Value>,
    ) {
        let (Rule { choice, terms, .. }, created) = (&*self.policy, object.created());
        let group = choice.group(|key| object.meta().label(key));
        let Some(group) = group.filter(|_| choice.is_finished(value)).map(SmolStr::new) else {
            return;
        };
        let expiry = terms.max_age.and_then(|age| {
            // It had finished by the end of the second in which it was last written.
            let at_the_latest = || object.written() + SignedDuration::from_secs(1);
            finish_time(value).unwrap_or_else(at_the_latest).checked_add(age).ok()
        });
        self.expiries.extend(expiry.map(|expiry| (expiry, created)));
        self.regroup(&group, |line| line.insert(Reverse(created)));
        if self.groups.get(&group).is_some_and(|line| !line.is_in_front(Reverse(created))) {
            self.surplus.insert(created);
        }
        self.finished.insert(created, Finished { object: object.clone(), group, expiry });
    }

    fn regroup(&mut self, group: &SmolStr, edit: impl FnOnce(&mut Line<Reverse<Revision>>)) {
        let Some(keep_last) = self.policy.terms.keep_last else { return };
        let line = self.groups.entry(group.clone()).or_default();
        edit(line);
        for moved in line.cut(keep_last) {
            match line.is_in_front(moved) {
                true => self.surplus.remove(&moved.0),
                false => self.surplus.insert(moved.0),
            };
        }
        if line.is_empty() {
            self.groups.remove(group);
        }
    }

    /// An object that is past both limits comes twice.
    pub fn due(&self, now: Timestamp) -> impl Iterator<Item = &Arc<Object>> {
        let expired = self.expiries.range(..=(now, Revision(u64::MAX))).map(|(_, created)| created);
        self.surplus.iter().chain(expired).map(|created| &self.finished[created].object)
    }

    pub fn next_expiry(&self, now: Timestamp) -> Option<Timestamp> {
        self.expiries.range((now, Revision(u64::MAX))..).next().map(|(expiry, _)| *expiry)
    }
}
