//! The messages of etcd's v3 API that insula uses, with only the fields that it uses.

use std::ops::Range;

use bytes::Bytes;
use prost::Message;

pub const TXN: &str = "/etcdserverpb.KV/Txn";
pub const COMPACT: &str = "/etcdserverpb.KV/Compact";
pub const WATCH: &str = "/etcdserverpb.Watch/Watch";
pub const GRANT: &str = "/etcdserverpb.Lease/LeaseGrant";
pub const KEEP_ALIVE: &str = "/etcdserverpb.Lease/LeaseKeepAlive";
pub const REVOKE: &str = "/etcdserverpb.Lease/LeaseRevoke";

#[derive(Clone, Message)]
pub struct KeyValue {
    #[prost(string, tag = "1")]
    pub key: String,
    #[prost(int64, tag = "2")]
    pub created: i64,
    #[prost(bytes = "bytes", tag = "5")]
    pub value: Bytes,
    #[prost(int64, tag = "6")]
    pub lease: i64,
}

/// One key, or with `end` a range of them.
#[derive(Clone, Message)]
pub struct Keys {
    #[prost(string, tag = "1")]
    key: String,
    #[prost(string, tag = "2")]
    end: String,
}

impl From<String> for Keys {
    fn from(key: String) -> Self {
        Self { key, end: String::new() }
    }
}

impl From<Range<String>> for Keys {
    fn from(keys: Range<String>) -> Self {
        Self { key: keys.start, end: keys.end }
    }
}

#[derive(Clone, Message)]
struct Put {
    #[prost(string, tag = "1")]
    key: String,
    #[prost(bytes = "bytes", tag = "2")]
    value: Bytes,
    #[prost(int64, tag = "3")]
    lease: i64,
}

#[derive(Clone, Message)]
pub struct Operation {
    #[prost(message, optional, tag = "1")]
    get: Option<Keys>,
    #[prost(message, optional, tag = "2")]
    put: Option<Put>,
    #[prost(message, optional, tag = "3")]
    delete: Option<Keys>,
}

pub fn get(keys: impl Into<Keys>) -> Operation {
    Operation { get: Some(keys.into()), ..Operation::default() }
}

pub fn put(key: String, value: Vec<u8>) -> Operation {
    put_leased(key, value, 0)
}

pub fn put_leased(key: String, value: Vec<u8>, lease: i64) -> Operation {
    Operation { put: Some(Put { key, value: value.into(), lease }), ..Operation::default() }
}

pub fn delete(keys: impl Into<Keys>) -> Operation {
    Operation { delete: Some(keys.into()), ..Operation::default() }
}

#[derive(Clone, Message)]
pub struct Compare {
    #[prost(int32, tag = "1")]
    relation: i32,
    #[prost(int32, tag = "2")]
    target: i32,
    #[prost(string, tag = "3")]
    key: String,
    #[prost(int64, optional, tag = "6")]
    modified: Option<i64>,
    #[prost(bytes = "vec", optional, tag = "7")]
    value: Option<Vec<u8>>,
    #[prost(string, tag = "64")]
    end: String,
}

impl Compare {
    const LESS: i32 = 2;
    const MODIFIED: i32 = 2;
    const VALUE: i32 = 3;

    pub fn holds(key: String, value: Vec<u8>) -> Self {
        Self { target: Self::VALUE, key, value: Some(value), ..Self::default() }
    }

    pub fn absent(key: String) -> Self {
        Self::none_put_after(key, 0)
    }

    pub fn none_put_after(keys: impl Into<Keys>, revision: i64) -> Self {
        let (Keys { key, end }, modified) = (keys.into(), Some(revision + 1));
        Self { relation: Self::LESS, target: Self::MODIFIED, key, modified, value: None, end }
    }
}

#[derive(Clone, Message)]
pub struct Txn {
    #[prost(message, repeated, tag = "1")]
    pub conditions: Vec<Compare>,
    #[prost(message, repeated, tag = "2")]
    pub then: Vec<Operation>,
    #[prost(message, repeated, tag = "3")]
    pub otherwise: Vec<Operation>,
}

impl Txn {
    pub fn of(operations: impl Into<Vec<Operation>>) -> Self {
        Self { then: operations.into(), ..Self::default() }
    }
}

/// A revision of etcd's own: what a compaction asks for.
#[derive(Clone, Message)]
pub struct Compaction {
    #[prost(int64, tag = "1")]
    pub revision: i64,
}

#[derive(Clone, Message)]
struct Header {
    #[prost(int64, tag = "3")]
    revision: i64,
}

#[derive(Clone, Message)]
struct Found {
    #[prost(message, repeated, tag = "2")]
    pairs: Vec<KeyValue>,
}

#[derive(Clone, Message)]
struct Answer {
    #[prost(message, optional, tag = "1")]
    found: Option<Found>,
}

#[derive(Clone, Message)]
pub struct TxnReply {
    #[prost(message, optional, tag = "1")]
    header: Option<Header>,
    #[prost(bool, tag = "2")]
    pub succeeded: bool,
    #[prost(message, repeated, tag = "3")]
    answers: Vec<Answer>,
}

impl TxnReply {
    pub fn revision(&self) -> i64 {
        self.header.as_ref().map_or(0, |header| header.revision)
    }

    /// What the first `N` gets found.
    pub fn found<const N: usize>(self) -> [Vec<KeyValue>; N] {
        let mut gets = self.answers.into_iter().filter_map(|answer| answer.found);
        std::array::from_fn(|_| gets.next().unwrap_or_default().pairs)
    }
}

#[derive(Clone, Message)]
struct NewWatch {
    #[prost(string, tag = "1")]
    key: String,
    #[prost(string, tag = "2")]
    end: String,
    #[prost(int32, repeated, tag = "5")]
    filters: Vec<i32>,
}

#[derive(Clone, Message)]
pub struct Watch {
    #[prost(message, optional, tag = "1")]
    create: Option<NewWatch>,
}

impl Watch {
    pub fn of_puts(keys: Range<String>) -> Self {
        const NO_DELETES: i32 = 1;
        Self {
            create: Some(NewWatch { key: keys.start, end: keys.end, filters: vec![NO_DELETES] }),
        }
    }
}

#[derive(Clone, Message)]
pub struct Event {
    #[prost(message, optional, tag = "2")]
    pub pair: Option<KeyValue>,
}

#[derive(Clone, Message)]
pub struct WatchReply {
    #[prost(bool, tag = "4")]
    pub canceled: bool,
    #[prost(message, repeated, tag = "11")]
    pub events: Vec<Event>,
}

#[derive(Clone, Message)]
pub struct Grant {
    #[prost(int64, tag = "1")]
    pub seconds: i64,
}

/// Asks to keep a lease alive, or to revoke it.
#[derive(Clone, Message)]
pub struct Lease {
    #[prost(int64, tag = "1")]
    pub id: i64,
}

#[derive(Clone, Message)]
pub struct LeaseReply {
    #[prost(int64, tag = "2")]
    pub id: i64,
    /// Not positive once the lease has expired.
    #[prost(int64, tag = "3")]
    pub seconds: i64,
}
