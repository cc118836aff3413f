use std::collections::BTreeMap;

use insula_apis::name;

/// Far more than a reply's headers can carry, or an audit event should.
const MOST: usize = 256;
const LONGEST: usize = 10 << 10;

/// What admission has to say beside its verdict.
#[derive(Debug, Default)]
pub struct Notes {
    /// For the client.
    pub warnings: Vec<String>,
    /// For the audit log.
    pub annotations: BTreeMap<String, String>,
}

pub fn clipped(text: &str) -> String {
    text[..text.floor_char_boundary(LONGEST)].into()
}

impl Notes {
    pub fn warn(&mut self, warning: &str) {
        if !warning.is_empty() && self.warnings.len() < MOST {
            self.warnings.push(clipped(warning));
        }
    }

    pub fn absorb(&mut self, more: Self) {
        more.warnings.iter().for_each(|warning| self.warn(warning));
        more.annotations.into_iter().for_each(|(key, value)| self.annotate(key, &value));
    }

    /// The first value of a key stays. A key that is not a qualified name is dropped.
    pub fn annotate(&mut self, key: String, value: &str) {
        if self.annotations.len() < MOST && name::qualified(&key).is_empty() {
            self.annotations.entry(key).or_insert_with(|| clipped(value));
        }
    }
}
