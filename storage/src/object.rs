use std::any::Any;
use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use insula_apis::json::Json;
use insula_apis::time::Timestamp;
use insula_apis::{ClusterId, Resource};
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::content::Content;
use crate::memo::Memo;
use crate::{Key, Metadata, Revision, print};

const METADATA_KEY: &str = r#""metadata":"#;
const VERSION_KEY: &str = r#"{"resourceVersion":""#;

/// A stored object: finished JSON, with its metadata parsed beside it.
///
/// The JSON always reads `{"apiVersion":…,"kind":…,"metadata":{"resourceVersion":"…",…},…}`, so
/// replies can leave out the type, cut out the metadata or change the version without parsing.
pub struct Object {
    cluster: ClusterId,
    key: Key,
    pub(crate) stamp: Stamp,
    pub(crate) layout: Layout,
    pub(crate) content: Content,
    meta: Metadata,
    pub(crate) memo: Memo,
}

/// What the commit adds to an object.
#[derive(Clone, Copy, Default)]
pub(crate) struct Stamp {
    pub created: Revision,
    pub revision: Revision,
    pub written_second: i64,
}

#[derive(Clone, Copy)]
pub(crate) struct Layout {
    /// Where `"metadata"` starts.
    pub body: u32,
    /// Just past the metadata's closing brace.
    pub metadata_end: u32,
}

impl Layout {
    /// Where the digits of the revision are.
    fn version(self) -> Range<usize> {
        let start = self.body as usize + METADATA_KEY.len() + VERSION_KEY.len();
        start..start + Revision::DIGITS
    }

    fn read_metadata<'a, T: Deserialize<'a>>(self, json: &'a [u8]) -> Option<T> {
        let value = self.body as usize + METADATA_KEY.len()..self.metadata_end as usize;
        serde_json::from_slice(json.get(value)?).ok()
    }
}

fn push_other_fields(json: &mut Vec<u8>, object: &Value, except: &[&str]) {
    for (name, value) in object.entries().filter(|(name, _)| !except.contains(name)) {
        json.push(b',');
        print::member(json, name, value);
    }
    json.push(b'}');
}

impl Object {
    /// Serialises an object for a write. Fails if its metadata has fields of the wrong type.
    pub fn new(cluster: ClusterId, resource: &Resource, value: &Value) -> serde_json::Result<Self> {
        let meta = &value["metadata"];
        let mut json = Vec::with_capacity(2048);
        json.extend_from_slice(br#"{"apiVersion":"#);
        print::text(&mut json, value["apiVersion"].text());
        json.extend_from_slice(br#","kind":"#);
        print::text(&mut json, value["kind"].text());
        json.push(b',');
        let body = json.len() as u32;
        json.extend_from_slice(METADATA_KEY.as_bytes());
        json.extend_from_slice(VERSION_KEY.as_bytes());
        json.extend_from_slice(&Revision(0).digits());
        json.push(b'"');
        push_other_fields(&mut json, meta, &["resourceVersion"]);
        let layout = Layout { body, metadata_end: json.len() as u32 };
        push_other_fields(&mut json, value, &["apiVersion", "kind", "metadata"]);
        Ok(Self {
            cluster,
            key: Key::new(resource, meta["namespace"].text(), meta["name"].text()),
            stamp: Stamp::default(),
            layout,
            content: Content::Plain(json.as_slice().into()),
            meta: Metadata::deserialize(meta)?,
            memo: Memo::default(),
        })
    }

    /// Rebuilds an object that a backend stored; `None` if the parts do not fit together.
    pub(crate) fn restore(
        cluster: ClusterId,
        key: Key,
        stamp: Stamp,
        layout: Layout,
        json: Box<[u8]>,
    ) -> Option<Self> {
        let (meta, content) = (layout.read_metadata(&json)?, Content::Plain(json));
        Some(Self { cluster, key, stamp, layout, content, meta, memo: Memo::default() })
    }

    pub(crate) fn set_stamp(&mut self, stamp: Stamp) {
        self.stamp = stamp;
        if let Content::Plain(json) = &mut self.content {
            json[self.layout.version()].copy_from_slice(&stamp.revision.digits());
        }
    }

    /// This object under another revision, as the event of its deletion shows it.
    pub fn seen_at(&self, revision: Revision) -> Self {
        let (key, content, meta) = (self.key.clone(), self.content.clone(), self.meta.clone());
        let mut copy = Self { key, content, meta, memo: Memo::default(), ..*self };
        copy.set_stamp(Stamp { revision, ..self.stamp });
        copy
    }

    /// This revision of the object with other content, as a conversion gives it.
    pub fn reshaped(&self, value: &Value) -> Self {
        let mut reshaped = Self::new(self.cluster, &self.key.resource, value)
            .expect("a conversion leaves the metadata well formed");
        reshaped.set_stamp(self.stamp);
        reshaped
    }

    /// Whether the two differ only in their revision.
    pub fn has_content_of(&self, other: &Self) -> bool {
        let Range { start, end } = self.layout.version();
        self.size() == other.size() && {
            let (own, other) = (self.json(), other.json());
            own[..start] == other[..start] && own[end..] == other[end..]
        }
    }

    pub fn cluster(&self) -> ClusterId {
        self.cluster
    }

    pub fn key(&self) -> &Key {
        &self.key
    }

    pub fn meta(&self) -> &Metadata {
        &self.meta
    }

    pub fn revision(&self) -> Revision {
        self.stamp.revision
    }

    /// The revision that created it, which gives the true order of creation.
    pub fn created(&self) -> Revision {
        self.stamp.created
    }

    /// When it was last written, to the second.
    pub fn written(&self) -> Timestamp {
        Timestamp::from_second(self.stamp.written_second).unwrap_or_default()
    }

    pub fn api_version(&self) -> &str {
        self.type_field(3)
    }

    pub fn kind(&self) -> &str {
        self.type_field(7)
    }

    /// The JSON before its metadata.
    pub(crate) fn type_fields(&self) -> &[u8] {
        &self.content.plain_or_sample()[..self.layout.body as usize]
    }

    fn type_field(&self, quotes_before: usize) -> &str {
        let mut pieces = self.type_fields().split(|byte| *byte == b'"');
        pieces.nth(quotes_before).and_then(|text| str::from_utf8(text).ok()).unwrap_or_default()
    }

    /// An estimate of the memory that it holds, with its entries in its cluster's maps.
    pub(crate) fn footprint(&self) -> usize {
        /// This struct, and its share of nodes that are half full.
        const FIXED: usize = 640;
        let names = self.key.name.len() + self.key.namespace.len();
        // Allocators round sizes up, by about an eighth.
        FIXED + self.size() * 9 / 8 + 2 * names + self.meta.footprint()
    }

    /// The length of its JSON.
    pub fn size(&self) -> usize {
        match &self.content {
            Content::Plain(json) => json.len(),
            Content::Packed(packed) => packed.length,
        }
    }

    pub fn json(&self) -> Cow<'_, [u8]> {
        self.part(0..self.size())
    }

    fn part(&self, range: Range<usize>) -> Cow<'_, [u8]> {
        match &self.content {
            Content::Plain(json) => Cow::Borrowed(&json[range]),
            Content::Packed(packed) => {
                let mut json = packed.unpack();
                json[self.layout.version()].copy_from_slice(&self.revision().digits());
                json.truncate(range.end);
                json.drain(..range.start);
                Cow::Owned(json)
            }
        }
    }

    /// The JSON without copying it.
    pub fn bytes(self: Arc<Self>) -> Bytes {
        struct Owner(Arc<Object>);
        impl AsRef<[u8]> for Owner {
            fn as_ref(&self) -> &[u8] {
                self.0.content.plain_or_sample()
            }
        }
        match self.content {
            Content::Plain(_) => Bytes::from_owner(Owner(self)),
            Content::Packed(_) => self.json().into_owned().into(),
        }
    }

    /// The JSON after its type fields: `"metadata":{…},…}`.
    pub fn body(&self) -> Cow<'_, [u8]> {
        self.part(self.layout.body as usize..self.size())
    }

    /// The member `"metadata":{…}`.
    pub fn metadata_member(&self) -> Cow<'_, [u8]> {
        self.part(self.layout.body as usize..self.layout.metadata_end as usize)
    }

    pub fn value(&self) -> Value {
        serde_json::from_slice(&self.json()).expect("stored objects are JSON of bounded depth")
    }

    pub fn value_without_managed_fields(&self) -> Value {
        let read = || {
            let json = self.json();
            let members: BTreeMap<&str, &RawValue> = self.layout.read_metadata(&json)?;
            let owners = members.get("managedFields")?.get();
            let start = json.element_offset(&owners.as_bytes()[0])?;
            let json = [&json[..start], b"null", &json[start + owners.len()..]].concat();
            serde_json::from_slice(&json).ok()
        };
        read().unwrap_or_else(|| self.value())
    }

    /// Derives a `T` from this object once, and keeps it for as long as the object lives.
    pub fn memo<T: Any + Send + Sync>(&self, derive: impl FnOnce(&Self) -> T) -> &T {
        self.memo.get_or_init(|| derive(self))
    }
}

/// Leaves out the content, which may be secret.
impl fmt::Debug for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} in {} at {}", self.key, self.cluster, self.revision())
    }
}
