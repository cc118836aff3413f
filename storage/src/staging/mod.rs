//! Adds a subtree of any size at one moment, and holds the committer no longer than a batch does.
//!
//! A *veil* is stored first. It names the new clusters, and no reader sees a cluster that a veil
//! names. Their objects follow piece by piece. The last transaction removes the veil and gives the
//! top cluster its LogicalCluster, which joins it to its ancestors' totals.
//!
//! Each piece also updates a *pulse*. Whoever removes the pulse has taken the work from its writer,
//! and what is under a veil without one is swept away.

mod sweeper;
mod veil;

use std::collections::BTreeSet;
use std::sync::Arc;

use insula_apis::ClusterId;

pub(crate) use self::sweeper::Sweeper;
pub use self::veil::Arrival;
pub(crate) use self::veil::{HOME, Veil};
use crate::queue::{BATCH_BYTES, BATCH_TRANSACTIONS};
use crate::{Change, Key, Rejection, Store, Transaction, Write};

const PIECE_WRITES: usize = BATCH_TRANSACTIONS / 2;
const PIECE_BYTES: usize = BATCH_BYTES / 4;

/// A transaction that founds a subtree, cut into what can be committed at once.
pub struct Graft {
    top: ClusterId,
    clusters: BTreeSet<ClusterId>,
    /// There are none if the whole is no larger than a batch.
    pieces: Vec<Vec<Write>>,
    link: Transaction,
}

impl Graft {
    /// The first write of `whole` is in its own cluster. Any cluster but that and the system's is
    /// new, and is `top` or below it.
    ///
    /// Guards are not asked to admit the objects of new clusters one by one, so `whole` should come
    /// from a [`Draft`](crate::Draft), and check what they relied on elsewhere.
    pub fn new(mut whole: Transaction, top: ClusterId) -> Self {
        let (mut clusters, mut pieces) = (BTreeSet::from([top]), Vec::<Vec<Write>>::new());
        if whole.writes.len() <= BATCH_TRANSACTIONS && whole.bytes() <= BATCH_BYTES {
            return Self { top, clusters, pieces, link: whole };
        }
        let mut bytes = 0;
        for write in std::mem::take(&mut whole.writes) {
            let (id, size) = (write.object().cluster(), write.object().size());
            let joins = id == top && *write.object().key() == Key::LOGICAL_CLUSTER;
            if joins || id == whole.cluster || id.is_system() {
                whole.writes.push(write);
                continue;
            }
            clusters.insert(id);
            bytes += size;
            match pieces.last_mut().filter(|it| it.len() < PIECE_WRITES && bytes <= PIECE_BYTES) {
                Some(piece) => piece.push(write),
                None => {
                    pieces.push(vec![write]);
                    bytes = size;
                }
            }
        }
        Self { top, clusters, pieces, link: whole }
    }

    /// What is left to commit at once.
    pub fn link(&self) -> &Transaction {
        &self.link
    }
}

impl Store {
    /// Returns the changes of the last transaction. Unless that is stored, nothing stays: not after
    /// an error, nor if the future is dropped or the process dies.
    pub async fn graft(&self, graft: Graft) -> Result<Vec<Arc<Change>>, Rejection> {
        let Graft { top, clusters, pieces, mut link } = graft;
        if pieces.is_empty() {
            return self.commit(link).await;
        }
        let _writer = self.shared.begin_staging(top);
        let commit = |writes| self.commit(Transaction::new(top, writes));
        let opening = [Veil::object(top, &clusters), Veil::pulse(top)].map(Write::Create);
        let opened = commit(opening.into()).await?;
        let (veil, mut pulse) = (opened[0].object().clone(), opened[1].object().clone());
        for mut piece in pieces {
            piece.push(Write::Update(Veil::pulse(top), pulse.revision()));
            pulse = commit(piece).await?.pop().expect("each write has a change").object().clone();
        }
        // A refusal goes by the first write's name.
        link.writes.splice(1..1, [pulse, veil].map(Write::Delete));
        self.commit(link).await
    }
}
