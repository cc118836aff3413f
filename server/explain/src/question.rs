//! The question, as a GraphReview's `spec` holds it.

use std::sync::Arc;

use insula_apis::deletion::{DeleteOptions, Propagation};
use insula_apis::{ApiError, Kind, Reason};
use insula_storage::{Key, Object};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::Scene;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Question {
    #[default]
    Owners,
    IfDeleted,
    Why,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Spec {
    pub question: Question,
    pub kind: String,
    pub name: String,
    pub namespace: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub propagation_policy: Option<String>,
}

impl Spec {
    pub(crate) fn propagation(&self) -> Result<Propagation, ApiError> {
        let options = DeleteOptions::read(json!({"propagationPolicy": self.propagation_policy}))?;
        Ok(options.deletion()?.propagation.unwrap_or(Propagation::Background))
    }

    /// The object that it is about, if it names one.
    pub(crate) fn subject<'a>(
        &self,
        scene: Scene<'a>,
    ) -> Result<Option<&'a Arc<Object>>, ApiError> {
        match (self.kind.is_empty(), self.name.is_empty()) {
            (true, true) => return Ok(None),
            (false, false) => {}
            _ => return Err(ApiError::bad_request("spec.kind and spec.name go together")),
        }
        let kinds = scene.host.kinds();
        let kind = resolve(&kinds, &self.kind).ok_or_else(|| {
            let message = format_args!("the server doesn't have a resource type {:?}", self.kind);
            ApiError::new(Reason::NotFound, message)
        })?;
        let namespace = match (kind.namespaced, self.namespace.as_str()) {
            (false, _) => "",
            (true, "") => "default",
            (true, namespace) => namespace,
        };
        let key = Key::new(&kind.stored_as, namespace, &self.name);
        // This comes first, so that the answer does not tell whether the object exists.
        if !scene.host.may_read(scene.cluster, &key) {
            return Err(ApiError::forbidden(&kind.resource, &self.name, "you may not get it"));
        }
        let object = scene.view.get(&key);
        object.map(Some).ok_or_else(|| ApiError::not_found(&kind.resource, &self.name))
    }
}

/// Reads `NAME`, `NAME.GROUP` or `NAME.VERSION.GROUP` as kubectl does: full names come before short
/// ones, a whole group before the start of one, and the core group before others.
fn resolve<'a>(kinds: &'a [Arc<Kind>], typed: &str) -> Option<&'a Arc<Kind>> {
    let typed = typed.to_lowercase();
    let (name, place) = typed.split_once('.').unwrap_or((&typed, ""));
    let rank = |kind: &Kind| {
        let full_names = [kind.plural(), &kind.singular, &kind.name];
        let is_full = full_names.iter().any(|full| full.eq_ignore_ascii_case(name));
        let is_named = is_full || kind.short_names.iter().any(|short| short == name);
        let is_exact =
            kind.group == place || place.split_once('.') == Some((&kind.version, &kind.group));
        (is_named && (is_exact || kind.group.starts_with(place))).then_some((!is_full, !is_exact))
    };
    let ranked = kinds.iter().filter_map(|kind| Some((rank(kind)?, kind)));
    ranked.min_by_key(|(rank, _)| *rank).map(|(_, kind)| kind)
}
