use insula_apis::json::Json;
use insula_apis::metadata::{add_finalizer, is_terminating};
use insula_apis::time::{self, Timestamp};
use insula_apis::{ApiError, ClusterId, Kind, Resource};
use insula_crd::naming::{self, CLEANUP_FINALIZER};
use insula_crd::place;
use insula_crd_controller::taken_from;
use insula_exports::names::obstacle_to_definition;
use insula_merge::Manager;
use insula_storage::{Entries, Guard, Object};
use serde_json::Value;

use super::{Attempt, Lifecycle, Outcome};
use crate::catalog::Catalog;
use crate::verbs::attempt::unstamp;
use crate::verbs::no_such_resource;
use crate::verbs::watch::Generation;

/// Groups that the server keeps for itself, with those below them.
const RESERVED_GROUPS: [&str; 4] = ["apis.kcp.io", "core.kcp.io", "tenancy.kcp.io", "insula.dev"];

pub struct Definition;

fn is_within(domain: &str, parent: &str) -> bool {
    domain.strip_suffix(parent).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
}

/// Refuses the `spec` of a definition or a schema whose resource the server keeps for itself.
pub fn check_resource(catalog: &Catalog, spec: &Value) -> Result<(), String> {
    let group = spec["group"].text();
    if RESERVED_GROUPS.iter().any(|reserved| is_within(group, reserved)) {
        return Err(format!("{group} is a reserved group"));
    }
    // It would share the built-in kind's keys, and get around its rules.
    let resource = Resource::new(group, spec.at("names.plural").text());
    if catalog.is_fixed(&resource) { Err(format!("{resource} is built in")) } else { Ok(()) }
}

/// Refuses a definition that takes a name which the server keeps for itself.
pub fn check_definition(catalog: &Catalog, crd: &Value) -> Result<(), String> {
    check_resource(catalog, &crd["spec"])?;
    if let Some(holder) = catalog.shared_claim(crd) {
        return Err(format!("one of its names belongs to {holder}, which every workspace has"));
    }
    let mut keys = crd.at("metadata.annotations").entries().map(|(key, _)| key);
    let is_reserved = |key: &&str| {
        key.split_once('/').is_some_and(|(domain, _)| is_within(domain, "apis.kcp.io"))
    };
    keys.find(is_reserved).map_or(Ok(()), |key| Err(format!("{key} is a reserved annotation")))
}

impl Lifecycle for Definition {
    fn admit(
        &self,
        attempt: &mut Attempt,
        _: &Kind,
        crd: &mut Value,
        old: Option<&Value>,
    ) -> Outcome {
        let name = crd.at("metadata.name").text();
        let refusal = check_definition(&attempt.api.catalog, crd).err().or_else(|| {
            old.is_none()
                .then(|| obstacle_to_definition(&attempt.view, &place::defined_by(name)))?
        });
        refusal.map_or(Ok(()), |why| Err(ApiError::forbidden(&Resource::CRDS, name, why)))
    }

    fn conclude(
        &self,
        attempt: &mut Attempt,
        _: &Kind,
        crd: &mut Value,
        _: Option<&Value>,
    ) -> Outcome {
        const FIELD: &str = "spec.conversion.webhook";
        super::admission::warn_of_service(attempt, FIELD, crd.at(FIELD));
        Ok(())
    }

    fn accompany(&self, attempt: &mut Attempt, _: ClusterId, crd: Value) -> Outcome {
        settle_names(attempt, crd)
    }

    fn follow_update(&self, attempt: &mut Attempt, crd: Value) -> Outcome {
        settle_names(attempt, crd)
    }

    fn can_linger(&self) -> bool {
        true
    }

    fn mark_deleted(&self, crd: &mut Value, _: Option<i64>, now: Timestamp) {
        if !is_terminating(crd) {
            crd.set("metadata.deletionTimestamp", time::format(now));
            add_finalizer(crd, CLEANUP_FINALIZER);
            naming::mark_terminating(crd, now);
        }
    }
}

/// Adds the write that upstream's controllers would make a moment later. The reply shows the
/// definition without it, as upstream's does, but the kind is served by then.
fn settle_names(attempt: &mut Attempt, mut written: Value) -> Outcome {
    unstamp(&mut written);
    let (mut settled, name) = (written.clone(), written.at("metadata.name").text());
    naming::settle(&mut settled, taken_from(&attempt.state, &attempt.view, name), attempt.now);
    if settled["status"] == written["status"] {
        return Ok(());
    }
    let endpoint = attempt
        .api
        .catalog
        .by_resource(&attempt.view, &Resource::CRDS)
        .ok_or_else(no_such_resource)?;
    let manager = Manager { name: "kube-apiserver", ..attempt.manager("status") };
    insula_merge::record_update(&endpoint.kind, Some(&written), &mut settled, &manager);
    attempt.stage_amendment(attempt.cluster, &Resource::CRDS, &mut settled)
}

/// Keeps accepted names unique within a workspace.
pub struct Names;

impl Guard for Names {
    fn prepare(&self, object: &Object, entries: &mut Entries) {
        if object.key().resource == Resource::CRDS {
            let crd = object.value();
            entries.claims.extend(naming::claims(&crd).into_iter().map(Into::into));
            object.memo(|_| Generation(crd.at("metadata.generation").int()));
        } else if object.key().resource == Resource::API_EXPORTS {
            Generation::of(object);
        }
    }
}
