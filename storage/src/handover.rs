//! What a server that stops tells the next one about its watchers.
//!
//! History does not outlive a process, so a watch can resume only from the revision at which the
//! store was opened. A last bookmark takes it there. For watchers that asked for none, a file says
//! when each watched scope last changed: from any revision since, there is nothing to miss.

use std::path::Path;
use std::{fs, io};

use insula_apis::{ClusterId, Resource};

use crate::backend::write_private_file;
use crate::{Dispatcher, Revision, Scope, Store};

const FILE: &str = "watched";

/// The head, and for each scope its cluster, its resource and the revision of its last change.
type Content<'a> = (u64, Vec<(Option<&'a str>, Option<&'a str>, u64)>);

fn checksum(json: &str) -> String {
    format!("{:08x}", crc32fast::hash(json.as_bytes()))
}

fn parse(text: &str, head: Revision) -> Option<Vec<(Scope, Revision)>> {
    let (_, json) = text.split_once('\n').filter(|(sum, json)| *sum == checksum(json))?;
    let (_, scopes) = serde_json::from_str::<Content>(json).ok().filter(|it| it.0 == head.0)?;
    let scopes = scopes.into_iter().map(|(cluster, resource, revision)| {
        let cluster = cluster.map_or(Some(None), |id| ClusterId::parse(id).map(Some))?;
        Some((Scope { cluster, resource: resource.map(Resource::from) }, Revision(revision)))
    });
    scopes.collect()
}

impl Store {
    /// Call it once the store is closed, and while the routes are still there. This blocks.
    pub fn leave_handover(&self, dispatcher: &Dispatcher, data_dir: &Path) -> io::Result<()> {
        let scopes = dispatcher.scopes();
        if scopes.is_empty() {
            return Ok(());
        }
        let history = self.shared.history.lock();
        let entries = scopes.iter().map(|scope| {
            let cluster = scope.cluster.as_ref().map(ClusterId::as_str);
            (cluster, scope.resource.as_ref().map(Resource::as_str), history.quiet_since(scope).0)
        });
        let json = serde_json::to_string::<Content>(&(history.head().0, entries.collect()))?;
        write_private_file(&data_dir.join(FILE), &format!("{}\n{json}", checksum(&json)))
    }

    /// Call it before the first commit. A file that is damaged or of another revision is dropped,
    /// and those watchers list again.
    pub fn take_handover(&self, data_dir: &Path) {
        let path = data_dir.join(FILE);
        let Ok(bytes) = fs::read(&path) else { return };
        let mut history = self.shared.history.lock();
        match parse(&String::from_utf8_lossy(&bytes), history.head()) {
            Some(scopes) => history.inherit(scopes),
            None => drop(fs::remove_file(path)),
        }
    }
}
