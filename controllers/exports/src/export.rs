//! An APIExport, parsed, and its identity.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use data_encoding::HEXLOWER;
use insula_apis::json::Json;
use insula_apis::time::Timestamp;
use insula_apis::{ClusterId, Resource};
use insula_native::NotReady;
use insula_storage::{Key, Object, Snapshot};
use serde_json::Value;
use sha2::{Digest, Sha256};
use smol_str::{SmolStr, format_smolstr};

use crate::Claim;
use crate::kinds::versions::EXPORT_CLAIMS;
use crate::status::report;

/// An export's annotations with this prefix are copied to its bindings.
pub(crate) const EXTRA_PREFIX: &str = "extra.apis.kcp.io/";

#[derive(Debug, PartialEq)]
pub struct Export {
    /// The hash of its secret key. Nothing binds it until it has one.
    pub identity: Option<SmolStr>,
    pub resources: Box<[Exported]>,
    pub claims: Box<[Claim]>,
    /// Whether the provider's RBAC limits what consumers may do with its kinds.
    pub has_policy: bool,
    /// Where its key is.
    pub(crate) secret: Key,
    pub(crate) stated_claims: Vec<Value>,
    pub(crate) extras: Vec<(String, Value)>,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Exported {
    /// Without an identity.
    pub resource: Resource,
    /// The name of an APIResourceSchema beside the export.
    pub schema: SmolStr,
}

impl Export {
    pub fn find<'a>(
        state: &'a Snapshot,
        provider: ClusterId,
        name: &str,
    ) -> Option<&'a Arc<Object>> {
        state.get(provider, &Key::new(&Resource::API_EXPORTS, "", name))
    }

    /// What [`Snapshot::listed`] finds the exports with an identity by.
    pub fn listing(identity: &str) -> SmolStr {
        format_smolstr!("export/{identity}")
    }

    pub fn of(object: &Object) -> &Self {
        object.memo(|object| Self::read(&object.value()))
    }

    /// The key of the Secret that an export refers to.
    pub fn secret_of(export: &Value) -> Key {
        let reference = export.at("spec.identity.secretRef");
        Key::new(&Resource::SECRETS, reference["namespace"].text(), reference["name"].text())
    }

    fn read(export: &Value) -> Self {
        let exported = |it: &Value| Exported {
            resource: Resource::new(it["group"].text(), it["name"].text()),
            schema: it["schema"].text().into(),
        };
        let annotations = export.at("metadata.annotations").entries();
        let extras = annotations.filter(|(key, _)| key.starts_with(EXTRA_PREFIX));
        Self {
            identity: export.at("status.identityHash").as_str().map(SmolStr::from),
            resources: export.at("spec.resources").items().iter().map(exported).collect(),
            claims: EXPORT_CLAIMS.both(export).map(|(it, older)| Claim::read(it, &older)).collect(),
            has_policy: export.at("spec.maximalPermissionPolicy.local").is_object(),
            secret: Self::secret_of(export),
            stated_claims: export.at("spec.permissionClaims").items().to_vec(),
            extras: extras.map(|(key, value)| (key.into(), value.clone())).collect(),
        }
    }
}

/// Gives an export the identity of this Secret, unless it has one, and says whether the two match.
pub fn verify_identity(export: &mut Value, secret: Result<&Value, NotReady>, now: Timestamp) {
    let failed = |why: &str| Some(NotReady::new("IdentityVerificationFailed", why));
    let key = secret.map(|it| BASE64_STANDARD.decode(it.at("data.key").text()).unwrap_or_default());
    let problem = match key {
        Err(absence) => Some(absence),
        Ok(key) if key.is_empty() => failed("the identity Secret has no data named key"),
        Ok(key) => {
            let hash = HEXLOWER.encode(&Sha256::digest(key));
            export.set_default("status.identityHash", hash.as_str());
            failed("the key in the identity Secret is not the one that status.identityHash is of")
                .filter(|_| *export.at("status.identityHash") != hash)
        }
    };
    report(export, "IdentityValid", problem.as_ref(), now);
}
