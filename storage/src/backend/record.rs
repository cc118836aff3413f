//! Format 1 of a record. `docs/storage.md` describes it.

use std::num::NonZeroU32;

use bytes::{Buf, BufMut};
use insula_apis::{ClusterId, Resource};

use crate::backend::{Fingerprint, KeyRing};
use crate::object::{Layout, Stamp};
use crate::{Key, Object, Revision};

const DELETED: u8 = 0;
const STORED: u8 = 1;
const NOT_ENCRYPTED: u32 = 0;

/// A record as it lies in a log entry.
pub struct Record<'a> {
    pub cluster: ClusterId,
    pub key: Key,
    /// Absent in the record of a deletion.
    pub content: Option<Content<'a>>,
}

pub struct Content<'a> {
    pub stamp: Stamp,
    pub sealed_with: Option<Fingerprint>,
    layout: Layout,
    /// The record's bytes before the payload. Encryption binds the payload to them.
    header: &'a [u8],
    payload: &'a [u8],
}

impl Content<'_> {
    /// `None` if the record is not as it was written.
    pub fn object(&self, cluster: ClusterId, key: Key, keys: &KeyRing) -> Option<Object> {
        let json = match self.sealed_with {
            Some(sealed_with) => keys.open(sealed_with, self.header, self.payload)?.into(),
            None if key_for(&key, keys).is_some() => return None,
            None => self.payload.into(),
        };
        Object::restore(cluster, key, self.stamp, self.layout, json)
    }
}

/// The key that a record written now would be encrypted with, if any.
pub fn key_for(key: &Key, keys: &KeyRing) -> Option<Fingerprint> {
    (key.resource == Resource::SECRETS).then(|| keys.current())
}

fn put_key(out: &mut Vec<u8>, tag: u8, object: &Object) {
    let key = object.key();
    out.put_u8(tag);
    for text in [object.cluster().as_str(), key.resource.as_str(), &key.namespace, &key.name] {
        put_bytes(out, text.as_bytes());
    }
}

fn put_bytes(out: &mut Vec<u8>, bytes: &[u8]) {
    out.put_u32_le(bytes.len() as u32);
    out.put_slice(bytes);
}

pub fn put_deletion(out: &mut Vec<u8>, object: &Object) {
    put_key(out, DELETED, object);
}

pub fn put_object(out: &mut Vec<u8>, object: &Object, keys: &KeyRing) {
    let (start, sealed_with) = (out.len(), key_for(object.key(), keys));
    put_key(out, STORED, object);
    out.put_u64_le(object.stamp.created.0);
    out.put_u64_le(object.stamp.revision.0);
    out.put_i64_le(object.stamp.written_second);
    out.put_u32_le(sealed_with.map_or(NOT_ENCRYPTED, |key| key.0.get()));
    out.put_u32_le(object.layout.body);
    out.put_u32_le(object.layout.metadata_end);
    let json = object.json();
    let sealed = sealed_with.map(|_| keys.seal(&out[start..], &json));
    put_bytes(out, sealed.as_deref().unwrap_or(&json));
}

fn take_bytes<'a>(input: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = input.try_get_u32_le().ok()?;
    input.split_off(..length as usize)
}

fn take_text<'a>(input: &mut &'a [u8]) -> Option<&'a str> {
    str::from_utf8(take_bytes(input)?).ok()
}

fn take_content<'a>(record: &'a [u8], input: &mut &'a [u8]) -> Option<Content<'a>> {
    let stamp = Stamp {
        created: Revision(input.try_get_u64_le().ok()?),
        revision: Revision(input.try_get_u64_le().ok()?),
        written_second: input.try_get_i64_le().ok()?,
    };
    let sealed_with = NonZeroU32::new(input.try_get_u32_le().ok()?).map(Fingerprint);
    let (body, metadata_end) = (input.try_get_u32_le().ok()?, input.try_get_u32_le().ok()?);
    let (layout, header) = (Layout { body, metadata_end }, &record[..record.len() - input.len()]);
    Some(Content { stamp, sealed_with, layout, header, payload: take_bytes(input)? })
}

/// The records that follow each other in `input`; `None` if it holds anything else.
pub fn take_all(mut input: &[u8]) -> Option<Vec<Record<'_>>> {
    let mut records = Vec::new();
    while !input.is_empty() {
        let (record, input) = (input, &mut input);
        let tag = input.get_u8();
        let cluster = ClusterId::parse(take_text(input)?)?;
        let key = Key::new(&take_text(input)?.into(), take_text(input)?, take_text(input)?);
        let content = match tag {
            DELETED => None,
            STORED => Some(take_content(record, input)?),
            _ => return None,
        };
        records.push(Record { cluster, key, content });
    }
    Some(records)
}
