//! Shows that a data directory's objects are in etcd, so that it never opens as empty instead.

use std::fs;
use std::path::Path;

use insula_storage::backend::{EtcdSettings, holds_store, write_private_file};

use crate::StartError;

const MARK: &str = "etcd-servers";

/// Makes `data_dir` refuse to start without etcd, unless it also holds a store of its own.
pub fn mark_as_replica(data_dir: &Path, etcd: &EtcdSettings) -> Result<(), StartError> {
    let path = data_dir.join(MARK);
    let flags =
        format!("--etcd-servers {} --etcd-prefix {}\n", etcd.servers.join(","), etcd.prefix);
    // A replica can then restart on a full disk.
    if fs::read_to_string(&path).is_ok_and(|known| known == flags) {
        return Ok(());
    }
    write_private_file(&path, &flags).map_err(|error| StartError::File { path, error })
}

pub fn refuse_replica(data_dir: &Path) -> Result<(), StartError> {
    let mark = data_dir.join(MARK);
    match fs::read_to_string(&mark) {
        Ok(flags) if !holds_store(data_dir) => {
            Err(StartError::ReplicaWithoutEtcd { mark, flags: flags.trim().into() })
        }
        _ => Ok(()),
    }
}
