//! What a DELETE asks for, and which finalizers follow from it.

use serde::Deserialize;
use smol_str::SmolStr;

use crate::meta::{FOREGROUND_FINALIZER, ORPHAN_FINALIZER};

/// What happens to the dependents of a deleted object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Propagation {
    Background,
    Foreground,
    Orphan,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Deletion {
    /// If absent, the object's finalizers decide.
    pub propagation: Option<Propagation>,
    pub grace_seconds: Option<i64>,
    pub preconditions: Preconditions,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Preconditions {
    pub uid: Option<String>,
    pub resource_version: Option<String>,
}

impl From<Propagation> for Deletion {
    fn from(propagation: Propagation) -> Self {
        Self { propagation: Some(propagation), ..Self::default() }
    }
}

impl Propagation {
    pub const NAMES: [&str; 3] = ["Foreground", "Background", "Orphan"];

    pub fn parse(name: &str) -> Option<Self> {
        let index = Self::NAMES.iter().position(|known| *known == name)?;
        Some([Self::Foreground, Self::Background, Self::Orphan][index])
    }

    /// The policy that these finalizers stand for, if any.
    pub fn of(finalizers: &[SmolStr]) -> Option<Self> {
        finalizers.iter().find_map(|finalizer| match finalizer.as_str() {
            ORPHAN_FINALIZER => Some(Self::Orphan),
            FOREGROUND_FINALIZER => Some(Self::Foreground),
            _ => None,
        })
    }

    /// `finalizers`, with the collector's one for this policy and none for another.
    pub fn finalizers(self, finalizers: &[SmolStr]) -> Vec<SmolStr> {
        if Self::of(finalizers).unwrap_or(Self::Background) == self {
            return finalizers.to_vec();
        }
        let own = match self {
            Self::Background => None,
            Self::Foreground => Some(FOREGROUND_FINALIZER),
            Self::Orphan => Some(ORPHAN_FINALIZER),
        };
        let others = finalizers.iter().filter(|it| Self::of(std::slice::from_ref(it)).is_none());
        others.cloned().chain(own.map(SmolStr::new_static)).collect()
    }
}
