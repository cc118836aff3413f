//! An object's JSON in memory: as it is, or packed as its differences from a sample.

use std::sync::Arc;

use foldhash::HashMap;
use insula_apis::Resource;
use lz4_flex::block::{compress_with_dict, decompress_with_dict};
use parking_lot::Mutex;

use crate::{Key, Object};

/// Anything larger has been given content of its own.
const MOST_PACKED_BYTES: usize = 4096;

#[derive(Clone)]
pub(crate) enum Content {
    Plain(Box<[u8]>),
    Packed(Box<Packed>),
}

#[derive(Clone)]
pub(crate) struct Packed {
    /// Has the same type fields.
    sample: Arc<[u8]>,
    pub length: usize,
    block: Box<[u8]>,
}

impl Content {
    pub fn plain_or_sample(&self) -> &[u8] {
        match self {
            Self::Plain(json) => json,
            Self::Packed(packed) => &packed.sample,
        }
    }
}

impl Packed {
    fn new(json: &[u8], sample: Arc<[u8]>) -> Self {
        let block = compress_with_dict(json, &sample).as_slice().into();
        Self { sample, length: json.len(), block }
    }

    pub fn unpack(&self) -> Vec<u8> {
        decompress_with_dict(&self.block, self.length, &self.sample).expect("it was packed here")
    }
}

/// Packs the objects that every workspace has, which would otherwise be half of an idle one.
pub(crate) struct Packer {
    recurs: fn(&Key) -> bool,
    samples: Mutex<HashMap<Resource, Arc<[u8]>>>,
}

impl Packer {
    pub fn new(recurs: fn(&Key) -> bool) -> Self {
        Self { recurs, samples: Mutex::default() }
    }

    pub fn pack(&self, object: &mut Object) {
        let Content::Plain(json) = &object.content else { return };
        if json.len() > MOST_PACKED_BYTES || !(self.recurs)(object.key()) {
            return;
        }
        let (resource, type_fields) = (&object.key().resource, object.type_fields());
        let sample = self.samples.lock().get(resource).cloned();
        let sample = sample.filter(|sample| sample.starts_with(type_fields));
        let packed = sample.map(|sample| Packed::new(json, sample));
        // One that is unlike the sample is more likely to resemble those that come next.
        let packed = packed.filter(|it| it.block.len() <= json.len() / 3).unwrap_or_else(|| {
            let sample = Arc::<[u8]>::from(&**json);
            self.samples.lock().insert(resource.clone(), sample.clone());
            Packed::new(json, sample)
        });
        object.content = Content::Packed(Box::new(packed));
    }
}

#[cfg(test)]
mod tests {
    use insula_apis::ClusterId;
    use serde_json::json;

    use super::*;
    use crate::Revision;

    #[test]
    fn a_packed_object_reads_as_it_did() {
        let (packer, mut random) = (Packer::new(|_| true), fastrand::Rng::with_seed(3));
        let mut samples = Vec::new();
        for (version, letters) in [("v1", 8), ("v1", 8), ("v2", 8), ("v2", 900)] {
            let text: String = (0..letters).map(|_| random.alphanumeric()).collect();
            let metadata = json!({"name": "a", "labels": {"b": "c"}, "managedFields": [{}]});
            let value =
                json!({"apiVersion": version, "kind": "K", "metadata": metadata, "d": text});
            let new = || Object::new(ClusterId::ROOT, &Resource::CONFIG_MAPS, &value).unwrap();
            let (plain, mut packed) = (new(), new());
            packer.pack(&mut packed);
            let [plain, packed] = [plain, packed].map(|it| Arc::new(it.seen_at(Revision(42))));
            let Content::Packed(content) = &packed.content else { panic!("it is not packed") };
            samples.push(content.sample.clone());

            assert_eq!((packed.api_version(), packed.kind()), (version, "K"));
            assert_eq!((packed.json(), packed.size()), (plain.json(), plain.size()));
            assert_eq!(packed.body(), plain.body());
            assert_eq!(packed.metadata_member(), plain.metadata_member());
            assert_eq!(packed.value_without_managed_fields(), plain.value_without_managed_fields());
            assert!(packed.has_content_of(&new()));
            assert_eq!(packed.bytes(), plain.bytes());
        }
        let is_shared: Vec<_> = samples.windows(2).map(|it| Arc::ptr_eq(&it[0], &it[1])).collect();
        assert_eq!(is_shared, [true, false, false]);
    }
}
