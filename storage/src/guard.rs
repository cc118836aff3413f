use insula_apis::ApiError;
use smol_str::SmolStr;

use crate::{Object, Snapshot};

/// What an object adds to its cluster's indexes, beyond being counted.
#[derive(Debug, Default)]
pub struct Entries {
    /// Names that no other object in the cluster may hold, such as a service address.
    pub claims: Vec<SmolStr>,
    /// Amounts that are summed by meter, for each namespace and for the cluster.
    pub charges: Vec<(SmolStr, i128)>,
}

impl Entries {
    pub fn of(object: &Object) -> &Self {
        static NONE: Entries = Entries { claims: Vec::new(), charges: Vec::new() };
        object.memo.get().unwrap_or(&NONE)
    }
}

/// An invariant that the commit keeps.
pub trait Guard: Send + Sync {
    /// Does the parsing, outside the commit: before an object is submitted, and as it is loaded.
    /// Anything else that `admit` needs belongs in [`Object::memo`].
    fn prepare(&self, object: &Object, entries: &mut Entries);

    /// Judges a create or an update against the state that includes every earlier write. It runs
    /// on the committer's thread, so it should only compare.
    fn admit(
        &self,
        _state: &Snapshot,
        _old: Option<&Object>,
        _new: &Object,
    ) -> Result<(), ApiError> {
        Ok(())
    }
}

pub(crate) fn prepare(guards: &[Box<dyn Guard>], object: &Object) {
    let mut entries = Entries::default();
    guards.iter().for_each(|guard| guard.prepare(object, &mut entries));
    if !entries.claims.is_empty() || !entries.charges.is_empty() {
        object.memo(|_| entries);
    }
}
