//! Takes in what other replicas append.

use std::path::Path;
use std::time::Instant;

use insula_apis::ClusterId;

use super::Etcd;
use super::log::{Log, PAGE, Page, Rumor};
use super::part::Part;
use crate::backend::record::{self, Record};
use crate::backend::{Fingerprint, journal};
use crate::{Key, Object, Revision, StorageError};

pub(crate) enum News {
    /// Another replica's changes, the last of which has this revision.
    Batch(Revision, Vec<Write>),
    /// What follows the tip is no longer in the log.
    Gap,
}

/// What a key holds after a change.
pub(crate) type Write = (ClusterId, Key, Option<Object>);

impl Etcd {
    /// The state has to include all of it before anything is appended.
    pub(crate) fn news(&mut self) -> Vec<News> {
        std::mem::take(&mut self.news)
    }

    /// Takes in what the watch has reported. Returns whether it has missed something.
    pub(crate) fn listen(&mut self) -> bool {
        let mut has_missed = false;
        while let Some(rumor) = self.rumors.as_ref().and_then(|rumors| rumors.try_recv().ok()) {
            match rumor {
                Rumor::Claim(claim) => self.turns.saw_claim(&claim, Instant::now()),
                Rumor::Part(part) if part.follows(&self.tip) => {
                    has_missed |= self.take_part(&part).is_err();
                }
                Rumor::Part(part) => has_missed |= part.end > self.tip.end,
            }
        }
        has_missed
    }

    /// Takes in everything that was appended before this call.
    pub(crate) fn catch_up(&mut self) -> Result<(), StorageError> {
        self.take_pages(self.log.read(self.tip.end..self.tip.end + PAGE)?)
    }

    /// Takes in a page that starts after the tip, and further ones up to its head.
    pub(super) fn take_pages(&mut self, mut page: Page) -> Result<(), StorageError> {
        let goal = page.head.end;
        while page.head != self.tip.head() {
            if !page.parts.first().is_some_and(|first| first.follows(&self.tip)) {
                self.news.push(News::Gap);
                break;
            }
            page.parts.iter().try_for_each(|part| self.take_part(part))?;
            if self.tip.end >= goal {
                break;
            }
            page = self.log.read(self.tip.end..self.tip.end + PAGE)?;
        }
        Ok(())
    }

    /// Takes in the part after the tip. If that fails, the tip stays.
    pub(super) fn take_part(&mut self, part: &Part) -> Result<(), StorageError> {
        self.adopt_keys(part)?;
        let (content, earlier) = (self.log.content(part)?, &self.unfinished);
        if part.ends_changes {
            let entry = if part.begins_entry { content } else { [earlier, &*content].concat() };
            let records =
                record::take_all(&entry).ok_or_else(|| self.log.unreadable(part.end - 1))?;
            let writes = records.into_iter().map(|it| self.open(it)).collect::<Result<_, _>>()?;
            self.news.push(News::Batch(Revision(part.revision), writes));
        } else if part.revision != self.tip.revision {
            // A restore has filled the store.
            self.news.push(News::Gap);
        } else if part.begins_entry {
            self.unfinished = content;
        } else {
            self.unfinished.extend(content);
        }
        self.advance(part);
        Ok(())
    }

    pub(super) fn advance(&mut self, part: &Part) {
        if part.ends_entry {
            self.unfinished = Vec::new();
        }
        self.turns.saw_append(part.writer, part.end - 1, part.keeps_turn, Instant::now());
        self.tip = part.without_content();
    }

    fn open(&self, Record { cluster, key, content }: Record) -> Result<Write, StorageError> {
        let altered = || self.log.damaged(journal::altered(cluster, &key));
        let object =
            content.map(|it| it.object(cluster, key.clone(), &self.keys).ok_or_else(altered));
        Ok((cluster, key.clone(), object.transpose()?))
    }

    pub(super) fn adopt_keys(&mut self, part: &Part) -> Result<(), StorageError> {
        let mut needed = part.needed_keys();
        if let Some(key) = needed.iter().find(|key| !self.keys.contains(**key)) {
            return Err(missing_key(&self.log, *key, &self.key_file));
        }
        needed.pop().into_iter().for_each(|key| self.keys.make_current(key));
        Ok(())
    }
}

pub(super) fn missing_key(log: &Log, key: Fingerprint, path: &Path) -> StorageError {
    log.problem(format!(
        "its Secrets need the encryption key with fingerprint {key}, which is not in {}; \
         start this replica with a copy of another one's keys/",
        path.display()
    ))
}
