//! A quota's limits, parsed once, and the usage that each is compared with.

use std::sync::Arc;

use insula_apis::Resource;
use insula_apis::json::Json;
use insula_apis::quantity::Quantity;
use insula_storage::{Cluster, Entries, Object};

use crate::charges;
use crate::scope::{Scope, Traits, meter_prefix};

/// Only in this namespace, and with the annotation, does a quota cover its whole workspace.
pub const ADMIN_NAMESPACE: &str = "admin";
const WHOLE_WORKSPACE_ANNOTATION: &str = "experimental.quota.kcp.io/cluster-scoped";

pub struct Quota {
    /// Empty if it covers the whole workspace.
    pub namespace: String,
    /// Sorted by key.
    pub limits: Vec<Limit>,
    scopes: Vec<Scope>,
}

pub struct Limit {
    pub key: String,
    pub hard: Quantity,
    pub measure: Measure,
}

#[derive(PartialEq, Eq)]
pub enum Measure {
    Count(Resource),
    /// The meters whose names have this prefix.
    Meters(String),
}

impl Measure {
    pub fn of(key: &str) -> Option<Self> {
        if let Some(metered) = charges::metered_key(key) {
            return Some(Self::Meters(meter_prefix(&metered)));
        }
        let resource = match key {
            "configmaps" | "replicationcontrollers" | "resourcequotas" | "secrets" | "services" => {
                key
            }
            _ => key.strip_prefix("count/")?,
        };
        // Upstream never counts events.
        let is_counted = !matches!(resource, "events" | "events.events.k8s.io");
        is_counted.then(|| Self::Count(resource.into()))
    }
}

impl Quota {
    pub fn of(object: &Object) -> &Self {
        object.memo(|object| {
            let (value, namespace) = (object.value(), object.key().namespace.as_str());
            let is_annotated =
                value.at("metadata.annotations")[WHOLE_WORKSPACE_ANNOTATION] == "true";
            let limits = value.at("spec.hard").entries().filter_map(|(key, hard)| {
                Some(Limit {
                    key: key.into(),
                    hard: Quantity::of(hard),
                    measure: Measure::of(key)?,
                })
            });
            let mut limits: Vec<_> = limits.collect();
            limits.sort_by(|a, b| a.key.cmp(&b.key));
            let namespace =
                if namespace == ADMIN_NAMESPACE && is_annotated { "" } else { namespace };
            Self { namespace: namespace.into(), limits, scopes: Scope::all(&value["spec"]) }
        })
    }

    /// The quotas that an object in `namespace` is charged to.
    pub fn binding<'a>(
        view: &'a Cluster,
        namespace: &str,
    ) -> impl Iterator<Item = &'a Arc<Object>> {
        let within = move |namespace| view.list(&Resource::RESOURCE_QUOTAS, namespace, None);
        let own = (!namespace.is_empty()).then(|| within(namespace));
        let admin = (namespace != ADMIN_NAMESPACE).then(|| within(ADMIN_NAMESPACE));
        let whole = admin.into_iter().flatten().filter(|it| Self::of(it).namespace.is_empty());
        own.into_iter().flatten().chain(whole)
    }

    pub fn covers(&self, meter: &str) -> bool {
        self.scopes.iter().all(|scope| scope.contains(&Traits::of_meter(meter)))
    }

    fn sum<'a>(&self, meters: impl Iterator<Item = (&'a str, i128)>) -> i128 {
        meters.filter(|(meter, _)| self.covers(meter)).map(|(_, amount)| amount).sum()
    }

    /// In billionths, like every amount here.
    pub fn used(&self, limit: &Limit, view: &Cluster) -> i128 {
        match &limit.measure {
            Measure::Count(_) if !self.scopes.is_empty() => 0,
            Measure::Count(resource) => {
                Quantity::whole(view.count(resource, &self.namespace) as i64).nanos
            }
            Measure::Meters(prefix) => self.sum(view.charges(&self.namespace, prefix)),
        }
    }

    /// One object's part of [`Quota::used`].
    pub fn share(&self, limit: &Limit, object: &Object) -> i128 {
        match &limit.measure {
            Measure::Count(resource) => {
                let counts = self.scopes.is_empty() && *resource == object.key().resource;
                Quantity::whole(counts.into()).nanos
            }
            Measure::Meters(prefix) => {
                let charges = Entries::of(object).charges.iter();
                let charges = charges.filter(|(meter, _)| meter.starts_with(prefix.as_str()));
                self.sum(charges.map(|(meter, amount)| (meter.as_str(), *amount)))
            }
        }
    }
}

impl Limit {
    /// An amount, written in the same units as the limit.
    pub fn show(&self, nanos: i128) -> Quantity {
        Quantity { nanos, format: self.hard.format }
    }
}
