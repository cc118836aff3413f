//! What the log's keys hold. `docs/replicas.md` describes it.

use std::num::NonZeroU32;

use bytes::{Buf, Bytes};
use prost::Message;

use crate::backend::Fingerprint;

pub const FORMAT: u32 = 1;
/// The most of an entry that one key holds, before compression.
pub const PART_BYTES: usize = 64 << 10;

/// The value of the head key, which fences every append.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Head {
    /// The next free slot.
    pub end: u64,
    /// Random, so that no other part is ever taken for the last one.
    pub stamp: u64,
}

impl Head {
    pub fn encode(self) -> Vec<u8> {
        [&FORMAT.to_be_bytes()[..], &self.end.to_be_bytes(), &self.stamp.to_be_bytes()].concat()
    }

    pub fn decode(mut value: &[u8]) -> Result<Self, String> {
        let foreign = |_| "its head key was not written by insula".to_owned();
        match value.try_get_u32().map_err(foreign)? {
            FORMAT => Ok(Self {
                end: value.try_get_u64().map_err(foreign)?,
                stamp: value.try_get_u64().map_err(foreign)?,
            }),
            found => Err(format!(
                "it has format {found}, but this version of insula reads only {FORMAT}"
            )),
        }
    }
}

/// A piece of an entry, with the state of the log once it is appended.
#[derive(Clone, Message)]
pub struct Part {
    /// Its own slot, plus one.
    #[prost(uint64, tag = "1")]
    pub end: u64,
    #[prost(fixed64, tag = "2")]
    pub stamp: u64,
    /// The stamp of the part before.
    #[prost(fixed64, tag = "3")]
    pub previous: u64,
    #[prost(fixed64, tag = "4")]
    pub writer: u64,
    /// The first slot that cleaning has left.
    #[prost(uint64, tag = "5")]
    pub start: u64,
    /// The size of the log, uncompressed.
    #[prost(uint64, tag = "6")]
    pub log_bytes: u64,
    /// The store's revision; zero until a restore is complete.
    #[prost(uint64, tag = "7")]
    pub revision: u64,
    /// The fingerprints of the keys that live Secrets need. The last one encrypts.
    #[prost(fixed32, repeated, tag = "8")]
    pub keys: Vec<u32>,
    #[prost(bool, tag = "9")]
    pub begins_entry: bool,
    /// An entry that never ends was interrupted, and counts for nothing.
    #[prost(bool, tag = "10")]
    pub ends_entry: bool,
    /// The entry's records are the changes that lead up to `revision`, and not copies.
    #[prost(bool, tag = "11")]
    pub ends_changes: bool,
    /// The writer has more to append at once.
    #[prost(bool, tag = "12")]
    pub keeps_turn: bool,
    #[prost(bytes = "bytes", tag = "13")]
    pub compressed: Bytes,
}

impl Part {
    pub fn head(&self) -> Head {
        Head { end: self.end, stamp: self.stamp }
    }

    pub fn follows(&self, other: &Self) -> bool {
        self.end == other.end + 1 && self.previous == other.stamp
    }

    pub fn content(&self) -> Option<Vec<u8>> {
        lz4_flex::block::decompress_size_prepended(&self.compressed).ok()
    }

    pub fn without_content(&self) -> Self {
        Self { compressed: Bytes::new(), ..self.clone() }
    }

    pub fn needed_keys(&self) -> Vec<Fingerprint> {
        self.keys.iter().filter_map(|key| NonZeroU32::new(*key)).map(Fingerprint).collect()
    }
}

/// Left by a replica that lost a race, to ask for the next turn.
#[derive(Clone, Message)]
pub struct Claim {
    #[prost(fixed64, tag = "1")]
    pub writer: u64,
    /// The slot that it did not get.
    #[prost(uint64, tag = "2")]
    pub slot: u64,
    #[prost(uint64, tag = "3")]
    pub patience_micros: u64,
}

pub fn random() -> u64 {
    let mut bytes = [0; 8];
    aws_lc_rs::rand::fill(&mut bytes).expect("the system has randomness");
    u64::from_le_bytes(bytes)
}
