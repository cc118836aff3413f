//! What a DELETE asks for, and which finalizers follow from it.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use smol_str::SmolStr;

use crate::meta::{FOREGROUND_FINALIZER, ORPHAN_FINALIZER};
use crate::{ApiError, Cursor, FieldErrors, Problem};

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

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Preconditions {
    pub uid: Option<String>,
    pub resource_version: Option<String>,
}

/// A deletion as a client words it.
#[derive(Debug, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct DeleteOptions {
    grace_period_seconds: Option<i64>,
    propagation_policy: Option<String>,
    pub orphan_dependents: Option<bool>,
    pub preconditions: Preconditions,
    pub dry_run: Vec<String>,
}

impl DeleteOptions {
    /// Null stands for no options. Upstream leaves a failure to read them unclassified.
    pub fn read(mut options: Value) -> Result<Self, ApiError> {
        match &mut options {
            Value::Null => return Ok(Self::default()),
            Value::Object(fields) => fields.retain(|_, value| !value.is_null()),
            _ => return Err(ApiError::unclassified("DeleteOptions must be an object")),
        }
        if options["kind"].as_str().is_some_and(|kind| !matches!(kind, "" | "DeleteOptions")) {
            return Err(ApiError::unclassified("the body of a delete must be DeleteOptions"));
        }
        Self::deserialize(options)
            .map_err(|why| ApiError::unclassified(format_args!("invalid DeleteOptions: {why}")))
    }

    pub fn is_dry_run(&self) -> bool {
        !self.dry_run.is_empty()
    }

    pub fn deletion(&self) -> Result<Deletion, ApiError> {
        let mut errors = FieldErrors::default();
        if let Some(policy) = &self.propagation_policy {
            let policy = json!(policy);
            let at = Cursor::named("propagationPolicy", &policy);
            if self.orphan_dependents.is_some() {
                errors.invalid(at, "orphanDependents and deletionPropagation cannot be both set");
            }
            if Propagation::parse(at.text()).is_none() {
                let supported = r#"supported values: "Foreground", "Background", "Orphan", "nil""#;
                errors.add_with(Problem::NotSupported, at, at.value, supported);
            }
        }
        check_dry_run(&self.dry_run, &mut errors);
        if !errors.is_empty() {
            return Err(ApiError::invalid("meta.k8s.io", "DeleteOptions", "", &errors));
        }
        let propagation = match self.orphan_dependents {
            Some(true) => Some(Propagation::Orphan),
            Some(false) => Some(Propagation::Background),
            None => self.propagation_policy.as_deref().and_then(Propagation::parse),
        };
        let (grace_seconds, preconditions) =
            (self.grace_period_seconds, self.preconditions.clone());
        Ok(Deletion { propagation, grace_seconds, preconditions })
    }
}

/// Checks the `dryRun` option, which every kind of write has.
pub fn check_dry_run(stages: &[impl AsRef<str> + serde::Serialize], errors: &mut FieldErrors) {
    if stages.iter().any(|stage| stage.as_ref() != "All") {
        errors.add_with(Problem::NotSupported, "dryRun", stages, "supported values: \"All\"");
    }
}

impl From<Propagation> for Deletion {
    fn from(propagation: Propagation) -> Self {
        Self { propagation: Some(propagation), ..Self::default() }
    }
}

impl Propagation {
    const NAMES: [&str; 3] = ["Foreground", "Background", "Orphan"];

    fn parse(name: &str) -> Option<Self> {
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
