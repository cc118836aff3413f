//! A batch that reaches the log, and is then refused because the sync fails.

use super::*;
use crate::{Change, Object};

/// A backend, and the state that a committer would have published.
struct Writer {
    sled: Sled,
    state: Snapshot,
}

impl Writer {
    fn new(folder: &TempDir) -> Self {
        let mut sled = sled(folder.path()).unwrap();
        sled.load().unwrap();
        let mut state = Snapshot::default();
        state.revision = Revision::at(options().clock.now());
        Self { sled, state }
    }

    fn put(&mut self, mut object: Object) -> Result<(), StorageError> {
        let mut next = self.state.clone();
        next.revision.0 += 1;
        object.set_stamp(crate::object::Stamp { revision: next.revision, ..Default::default() });
        let (before, object) = (next.get(cluster(0), object.key()).cloned(), Arc::new(object));
        next.replace(cluster(0), object.key(), Some(&object));
        let change = Change::new(next.revision, before, Some(object), false);
        self.sled.append(&[Arc::new(change)], &next)?;
        self.state = next;
        Ok(())
    }

    fn fail_to_put(&mut self, object: Object) {
        let unsyncable = std::os::fd::OwnedFd::from(std::io::pipe().unwrap().0);
        self.sled.open.as_mut().unwrap().log.folder.db_file = unsyncable.into();
        assert!(matches!(self.put(object), Err(StorageError::Io { .. })));
    }

    fn recover(&mut self) {
        self.sled.recover(&self.state).unwrap();
    }

    fn assert_stored(self, folder: &TempDir) {
        drop(self.sled);
        assert_same(&load(folder.path()).unwrap(), &self.state);
    }
}

#[test]
fn it_is_taken_back_and_its_revision_is_free_again() {
    let folder = TempDir::new().unwrap();
    let mut writer = Writer::new(&folder);
    for name in ["first", "second"] {
        writer.fail_to_put(thing("refused", ""));
        writer.recover();
        writer.put(thing(name, "")).unwrap();
    }
    writer.assert_stored(&folder);
}

#[test]
fn it_stays_away_after_a_restart_even_if_it_had_cleaned_away_what_it_replaced() {
    let folder = TempDir::new().unwrap();
    let (mut writer, data) = (Writer::new(&folder), "x".repeat(3 << 20));
    writer.put(thing("cold", "acknowledged")).unwrap();
    writer.put(thing("hot", &data)).unwrap();
    writer.put(thing("hot", &data)).unwrap();
    writer.put(thing("hot", &data)).unwrap();
    writer.put(thing("hot", &data)).unwrap();
    // With so little live, the whole log is due for cleaning.
    writer.sled.open.as_mut().unwrap().cleaner.bytes = u64::MAX / 2;
    writer.fail_to_put(thing("cold", &data.repeat(2)));
    let state = writer.state.clone();
    drop(writer);
    let log = log_of(&folder);
    assert_eq!(log.newest().unwrap().unwrap().head.0, state.revision().0 + 1);
    assert_eq!(log.entry_from(log.filled().start).unwrap().head, state.revision());
    drop(log);
    assert_same(&load(folder.path()).unwrap(), &state);
}

#[test]
fn a_log_that_is_damaged_under_a_running_server_is_written_anew() {
    let folder = TempDir::new().unwrap();
    let mut writer = Writer::new(&folder);
    writer.put(secret("kept")).unwrap();
    writer.fail_to_put(thing("refused", ""));
    fs::write(folder.path().join("store/db"), "").unwrap();
    writer.recover();
    writer.put(thing("later", "")).unwrap();
    writer.assert_stored(&folder);
}
