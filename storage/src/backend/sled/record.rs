//! Format 1 of a record. `docs/storage.md` describes it.

use bytes::{Buf, BufMut};
use insula_apis::ClusterId;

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
    pub layout: Layout,
    pub json: &'a [u8],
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

pub fn put_object(out: &mut Vec<u8>, object: &Object) {
    put_key(out, STORED, object);
    out.put_u64_le(object.stamp.created.0);
    out.put_u64_le(object.stamp.revision.0);
    out.put_i64_le(object.stamp.written_second);
    out.put_u32_le(NOT_ENCRYPTED);
    out.put_u32_le(object.layout.body);
    out.put_u32_le(object.layout.metadata_end);
    put_bytes(out, object.json());
}

fn take_bytes<'a>(input: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = input.try_get_u32_le().ok()?;
    input.split_off(..length as usize)
}

fn take_text<'a>(input: &mut &'a [u8]) -> Option<&'a str> {
    str::from_utf8(take_bytes(input)?).ok()
}

fn take_content<'a>(input: &mut &'a [u8]) -> Option<Content<'a>> {
    let stamp = Stamp {
        created: Revision(input.try_get_u64_le().ok()?),
        revision: Revision(input.try_get_u64_le().ok()?),
        written_second: input.try_get_i64_le().ok()?,
    };
    input.try_get_u32_le().ok().filter(|key_id| *key_id == NOT_ENCRYPTED)?;
    let (body, metadata_end) = (input.try_get_u32_le().ok()?, input.try_get_u32_le().ok()?);
    Some(Content { stamp, layout: Layout { body, metadata_end }, json: take_bytes(input)? })
}

/// The records that follow each other in `input`; `None` if it holds anything else.
pub fn take_all(mut input: &[u8]) -> Option<Vec<Record<'_>>> {
    let mut records = Vec::new();
    while let Ok(tag) = input.try_get_u8() {
        let input = &mut input;
        let cluster = ClusterId::parse(take_text(input)?)?;
        let key = Key::new(&take_text(input)?.into(), take_text(input)?, take_text(input)?);
        let content = match tag {
            DELETED => None,
            STORED => Some(take_content(input)?),
            _ => return None,
        };
        records.push(Record { cluster, key, content });
    }
    Some(records)
}
