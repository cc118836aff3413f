//! A quota's limits, parsed once, and the usage that each is compared with.

use std::sync::Arc;

use insula_apis::json::Json;
use insula_apis::quantity::Quantity;
use insula_apis::{ClusterId, Resource};
use insula_storage::{Cluster, Object, Place, SPARE, Snapshot, Tag, Usage};
use serde_json::Value;
use smol_str::SmolStr;

use crate::measure::Measure;
use crate::scope::{Meter, Scope};
use crate::{WORKSPACE_QUOTAS, reserve};

/// Only in this namespace, and with the annotation, does a quota cover its whole workspace.
const ADMIN_NAMESPACE: &str = "admin";
const WHOLE_WORKSPACE_ANNOTATION: &str = "experimental.quota.kcp.io/cluster-scoped";
/// The indexes that find quotas by their target.
const BY_NAMESPACE: &str = "quota";
const BY_CHILD: &str = "quota of child";

/// A ResourceQuota or a WorkspaceQuota.
pub struct Quota {
    /// A ResourceQuota's namespace, empty for the whole workspace; a WorkspaceQuota's child.
    pub target: SmolStr,
    pub is_for_child: bool,
    /// Sorted by measure.
    pub limits: Vec<Limit>,
    scopes: Vec<Scope>,
}

pub struct Limit {
    pub key: SmolStr,
    pub hard: Quantity,
    pub measure: Measure,
}

pub fn is_quota(resource: &Resource) -> bool {
    *resource == Resource::RESOURCE_QUOTAS || *resource == WORKSPACE_QUOTAS
}

/// The ResourceQuotas that an object in `namespace` is charged to.
pub fn over_namespace<'a>(
    view: &'a Cluster,
    namespace: &SmolStr,
) -> impl Iterator<Item = &'a Arc<Object>> + use<'a> {
    let own = (!namespace.is_empty()).then(|| view.tagged((BY_NAMESPACE, namespace.clone())));
    own.into_iter().flatten().chain(view.tagged((BY_NAMESPACE, SmolStr::default())))
}

pub fn over_child<'a>(
    view: &'a Cluster,
    name: &SmolStr,
) -> impl Iterator<Item = &'a Arc<Object>> + use<'a> {
    view.tagged((BY_CHILD, name.clone()))
}

/// The WorkspaceQuotas that a cluster is charged to, nearest first, each with the top of the
/// subtree that it covers.
pub fn over_cluster(
    state: &Snapshot,
    id: ClusterId,
) -> impl Iterator<Item = (ClusterId, &Arc<Object>)> {
    state.lineage(id).flat_map(|(top, Place { parent, name })| {
        let quotas = state.cluster(*parent).map(|parent| over_child(parent, name));
        quotas.into_iter().flatten().map(move |quota| (top, quota))
    })
}

impl Quota {
    pub fn of(object: &Object) -> &Self {
        object.memo(|object| {
            let (value, key) = (object.value(), object.key());
            let is_for_child = key.resource == WORKSPACE_QUOTAS;
            let measure = if is_for_child { Measure::in_subtree } else { Measure::in_namespace };
            let limits = value.at("spec.hard").entries().filter_map(|(key, hard)| {
                Some(Limit { key: key.into(), hard: Quantity::of(hard), measure: measure(key)? })
            });
            let mut limits: Vec<_> = limits.collect();
            limits.sort_by(|a, b| a.measure.cmp(&b.measure));
            let is_annotated =
                value.at("metadata.annotations")[WHOLE_WORKSPACE_ANNOTATION] == "true";
            let target = match key.namespace.as_str() {
                _ if is_for_child => value.at("spec.workspace").text(),
                ADMIN_NAMESPACE if is_annotated => "",
                namespace => namespace,
            };
            Self { target: target.into(), is_for_child, limits, scopes: Scope::all(&value["spec"]) }
        })
    }

    pub fn tag(&self) -> Tag {
        (if self.is_for_child { BY_CHILD } else { BY_NAMESPACE }, self.target.clone())
    }

    pub fn scope_count(&self) -> usize {
        self.scopes.len()
    }

    /// Several keys can mean the same, as `cpu` and `requests.cpu` do.
    pub fn limits_on<'a>(&'a self, measure: &Measure) -> &'a [Limit] {
        let from = &self.limits[self.limits.partition_point(|it| it.measure < *measure)..];
        &from[..from.partition_point(|it| it.measure == *measure)]
    }

    /// Whether its scopes take in what a meter sums. What is only counted is in no scope.
    pub fn covers(&self, meter: Option<Meter>) -> bool {
        self.scopes.iter().all(|scope| meter.is_some_and(|meter| scope.contains(&meter.traits())))
    }

    pub fn used(&self, limit: &Limit, usage: Usage) -> Quantity {
        let count = match &limit.measure {
            Measure::Meters(prefix) => {
                let meters = usage.charges(prefix).map(|(name, sum)| (Meter(name), sum));
                let spare = self.is_for_child.then(|| reserve::read(usage, SPARE, prefix));
                let covered = meters.filter(|(meter, _)| self.covers(Some(*meter)));
                let add = |all, (it, sum): (Meter, _)| all + it.reading(sum);
                return covered.fold(spare.unwrap_or_default(), add);
            }
            _ if !self.covers(None) => 0,
            Measure::Objects => usage.size().objects,
            Measure::Bytes => usage.size().bytes,
            Measure::Count(resource) => usage.count_with_identities(resource) as i64,
        };
        Quantity::whole(count)
    }

    /// The `used` of a status, for the limits that `is_shown`. Null if there are none.
    pub fn show_used(&self, usage: Usage, is_shown: impl Fn(&Limit) -> bool) -> Value {
        let shown = self.limits.iter().filter(|limit| is_shown(limit));
        let used: Value =
            shown.map(|it| (it.key.as_str(), self.used(it, usage).to_string())).collect();
        if used.count() == 0 { Value::Null } else { used }
    }
}
