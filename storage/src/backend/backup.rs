//! A whole store as one stream of bytes, whatever its backend. `docs/backups.md` has the format.

use std::io::{self, BufRead, Read};
use std::sync::Arc;

use aws_lc_rs::digest::{self, SHA256, SHA256_OUTPUT_LEN};
use bytes::BufMut;
use insula_apis::Resource;
use insula_apis::time::Timestamp;
use serde::{Deserialize, Serialize};

use super::journal::Replay;
use super::{Fingerprint, KeyRing, record};
use crate::{Object, Revision, Snapshot};

const SIGNATURE: &str = "insula backup ";
const FORMAT: &str = "1";
const BLOCK_BYTES: usize = 256 << 10;
const LONGEST_LINE: u64 = 1024;
/// How far a restored store starts above its backup, and above the clock. The clock stays ahead of
/// a store's revisions, so this only has to cover clocks that disagree: here, by a day.
const REVISION_LEAP: u64 = 86_400_000_000;

/// What a backup says about itself.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Summary {
    pub revision: u64,
    /// In seconds since 1970.
    pub taken: i64,
    pub objects: u64,
    key: Option<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum BackupError {
    #[error("it is not a backup made by `insula backup`")]
    Foreign,
    #[error("it has format {0:?}, but this version of insula reads only {FORMAT}; run a newer one")]
    NewerFormat(String),
    #[error("it is damaged: {0}")]
    Damaged(String),
    #[error(transparent)]
    Io(io::Error),
}

impl From<io::Error> for BackupError {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::UnexpectedEof => damaged("it is cut short"),
            _ => Self::Io(error),
        }
    }
}

fn damaged(problem: &str) -> BackupError {
    BackupError::Damaged(problem.into())
}

impl Summary {
    /// The key without which it cannot be read. There is none if it holds no Secret.
    pub fn key(&self) -> Option<Fingerprint> {
        self.key.as_ref()?.parse().ok()
    }

    /// Where a store that is restored `now` starts: above all that the original can have handed
    /// out since, and all that an earlier restore of this backup can have.
    pub fn revision_to_restore_at(&self, now: Timestamp) -> Revision {
        let taken = Revision::at(Timestamp::from_second(self.taken).unwrap_or_default());
        let lead = self.revision.saturating_sub(taken.0);
        Revision(self.revision.max(Revision::at(now).0 + lead) + REVISION_LEAP)
    }
}

/// The backup of `state`, made a piece at a time. `None` if it has Secrets and there is no key.
pub fn write(
    state: &Snapshot,
    keys: Option<Arc<KeyRing>>,
    now: Timestamp,
) -> Option<impl Iterator<Item = Vec<u8>> + Send + use<>> {
    let clusters: Vec<_> = state.clusters(None).map(|(_, cluster)| cluster.clone()).collect();
    let has_secrets =
        clusters.iter().any(|it| it.list(&Resource::SECRETS, "", None).next().is_some());
    let keys = if has_secrets { keys? } else { Arc::new(KeyRing::ephemeral()) };
    let summary = Summary {
        revision: state.revision().0,
        taken: now.as_second(),
        objects: clusters.iter().map(|it| it.len() as u64).sum(),
        key: has_secrets.then(|| keys.current().to_string()),
    };
    let heading = format!("{SIGNATURE}{FORMAT}\n{}\n", serde_json::json!(summary));
    let mut objects =
        clusters.into_iter().flat_map(|it| it.objects(None).cloned().collect::<Vec<_>>());
    let blocks = std::iter::from_fn(move || next_block(&mut objects, &keys));
    let mut pieces = [heading.into_bytes()].into_iter().chain(blocks).chain([vec![0; 8]]);
    let mut checksum = Some(digest::Context::new(&SHA256));
    Some(std::iter::from_fn(move || match pieces.next() {
        Some(piece) => {
            checksum.as_mut()?.update(&piece);
            Some(piece)
        }
        None => Some(checksum.take()?.finish().as_ref().to_vec()),
    }))
}

fn next_block(objects: &mut impl Iterator<Item = Arc<Object>>, keys: &KeyRing) -> Option<Vec<u8>> {
    let (mut records, mut count) = (Vec::new(), 0);
    while records.len() < BLOCK_BYTES
        && let Some(object) = objects.next()
    {
        record::put_object(&mut records, &object, keys);
        count += 1;
    }
    let (packed, mut block) = (lz4_flex::block::compress_prepend_size(&records), Vec::new());
    block.put_u32_le(count);
    block.put_u32_le(packed.len() as u32);
    block.extend(packed);
    (count > 0).then_some(block)
}

/// Checks that a backup is whole, which takes no key. `progress` gets the objects seen, and their
/// total.
pub fn verify(
    input: impl BufRead,
    mut progress: impl FnMut(u64, u64),
) -> Result<Summary, BackupError> {
    walk(input, |_, seen, total| {
        progress(seen, total);
        Ok(())
    })
}

/// The objects of a backup that has been [verified](verify).
pub fn read(input: impl BufRead, keys: &KeyRing) -> Result<Vec<Object>, BackupError> {
    let mut replay = Replay::default();
    walk(input, |block, _, _| {
        let records = lz4_flex::block::decompress_size_prepended(block).ok();
        let records = records.as_deref().and_then(record::take_all);
        let records = records.ok_or_else(|| damaged("a block cannot be read"))?;
        replay.take(records, keys).map_err(BackupError::Damaged)
    })?;
    Ok(replay.objects)
}

fn walk(
    input: impl BufRead,
    mut visit: impl FnMut(&[u8], u64, u64) -> Result<(), BackupError>,
) -> Result<Summary, BackupError> {
    let mut source = Source { input, checksum: digest::Context::new(&SHA256) };
    match source.line()?.strip_prefix(SIGNATURE).ok_or(BackupError::Foreign)?.trim_end() {
        FORMAT => {}
        other => return Err(BackupError::NewerFormat(other.into())),
    }
    let summary: Summary =
        serde_json::from_str(&source.line()?).map_err(|_| damaged("its heading cannot be read"))?;
    let mut seen = 0;
    while let (count @ 1.., length) = (source.number()?, source.number()?) {
        seen += count;
        visit(&source.bytes(length)?, seen, summary.objects)?;
    }
    let checksum = source.checksum.clone().finish();
    if source.bytes(SHA256_OUTPUT_LEN as u64)? != checksum.as_ref() || seen != summary.objects {
        return Err(damaged("its checksum is wrong"));
    }
    if !source.input.fill_buf()?.is_empty() {
        return Err(damaged("there is more after its end"));
    }
    Ok(summary)
}

/// Adds all that is read to the checksum.
struct Source<R> {
    input: R,
    checksum: digest::Context,
}

impl<R: BufRead> Source<R> {
    fn line(&mut self) -> io::Result<String> {
        let mut line = Vec::new();
        self.input.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut line)?;
        self.checksum.update(&line);
        Ok(String::from_utf8_lossy(&line).into())
    }

    /// Takes no more memory than there is input, whatever a damaged length says.
    fn bytes(&mut self, length: u64) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        if self.input.by_ref().take(length).read_to_end(&mut bytes)? as u64 != length {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        self.checksum.update(&bytes);
        Ok(bytes)
    }

    fn number(&mut self) -> io::Result<u64> {
        Ok(bytes::Buf::get_u32_le(&mut self.bytes(4)?.as_slice()).into())
    }
}
