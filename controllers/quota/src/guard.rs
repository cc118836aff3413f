use insula_apis::{ApiError, Resource};
use insula_storage::{Cluster, Entries, Guard, Object, Snapshot};

use crate::charges::{self, Usage};
use crate::limits::{Limit, Measure, Quota};
use crate::scope::meter_prefix;

/// Refuses a write that would take usage past a limit. One that adds no usage always passes.
pub struct QuotaGuard;

/// For each meter prefix, the containers of a pod that state no amount for it.
#[derive(Default)]
struct Unstated(Vec<(Measure, String)>);

impl Guard for QuotaGuard {
    fn prepare(&self, object: &Object, entries: &mut Entries) {
        let resource = &object.key().resource;
        if *resource == Resource::RESOURCE_QUOTAS {
            Quota::of(object);
        } else if charges::is_metered(resource) {
            let Usage { charges, unstated } = Usage::of(resource, &object.value());
            entries.charges.extend(charges);
            let unstated = unstated
                .iter()
                .map(|(key, names)| (Measure::Meters(meter_prefix(key)), names.join(",")));
            object.memo(|_| Unstated(unstated.collect()));
        }
    }

    fn admit(&self, state: &Snapshot, old: Option<&Object>, new: &Object) -> Result<(), ApiError> {
        let key = new.key();
        let Some(view) = state.cluster(new.cluster()) else { return Ok(()) };
        let can_add_usage = old.is_none() || charges::is_metered(&key.resource);
        if !can_add_usage || view.count(&Resource::RESOURCE_QUOTAS, "") == 0 {
            return Ok(());
        }
        let refuse = |why: String| Err(ApiError::forbidden(&key.resource, &key.name, why));
        if old.is_none() && key.resource == Resource::PODS {
            for quota in Quota::binding(view, &key.namespace) {
                if let Some(missing) = missing_amounts(Quota::of(quota), new) {
                    return refuse(format!(
                        "failed quota: {}: must specify {missing}",
                        quota.key().name
                    ));
                }
            }
        }
        for quota in Quota::binding(view, &key.namespace) {
            if let Some(excess) = excess(Quota::of(quota), view, old, new) {
                return refuse(format!("exceeded quota: {}, {excess}", quota.key().name));
            }
        }
        Ok(())
    }
}

/// A quota on CPU or memory makes every container state its amount.
fn missing_amounts(quota: &Quota, pod: &Object) -> Option<String> {
    let (meter, _) = Entries::of(pod).charges.first()?;
    let Unstated(unstated) = pod.memo(|_| Unstated::default());
    let limits = quota.limits.iter().filter(|_| quota.covers(meter));
    let missing = limits.filter_map(|limit| {
        let (_, containers) = unstated.iter().find(|(measure, _)| *measure == limit.measure)?;
        Some(format!("{} for: {containers}", limit.key))
    });
    Some(missing.collect::<Vec<_>>().join("; ")).filter(|missing| !missing.is_empty())
}

/// The limits that the write would break, as upstream lists them.
fn excess(quota: &Quota, view: &Cluster, old: Option<&Object>, new: &Object) -> Option<String> {
    let broken = |limit: &'_ Limit| {
        let requested = quota.share(limit, new) - old.map_or(0, |old| quota.share(limit, old));
        let used = (requested > 0).then(|| quota.used(limit, view))?;
        let amounts = [requested, used, limit.hard.nanos];
        (used + requested > limit.hard.nanos)
            .then(|| amounts.map(|it| format!("{}={}", limit.key, limit.show(it))))
    };
    let broken: Vec<_> = quota.limits.iter().filter_map(broken).collect();
    let column =
        |index: usize| broken.iter().map(|row| row[index].as_str()).collect::<Vec<_>>().join(",");
    (!broken.is_empty())
        .then(|| format!("requested: {}, used: {}, limited: {}", column(0), column(1), column(2)))
}
