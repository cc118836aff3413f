//! What a namespace's LimitRanges do to its pods and claims.

use std::collections::{BTreeMap, HashSet};

use insula_apis::quantity::Quantity;
use insula_apis::{ApiError, Resource};

use crate::common::prelude::*;
use crate::{CLAIMS, Lookup, pod};

const LIMIT_RANGES: Resource = Resource::of("limitranges");
const ANNOTATION: &str = "kubernetes.io/limit-ranger";
const CONTAINERS: [(&str, &str); 2] =
    [("spec.containers", "container"), ("spec.initContainers", "init container")];
/// Past this many, more complaints only make a refusal long.
const MOST_COMPLAINTS: usize = 100;
/// Every container gets every default. A pod that has gained this much cannot be stored.
const MOST_DEFAULT_BYTES: usize = 2 << 20;

type Amounts<'v> = BTreeMap<&'v str, Quantity>;

/// What one entry of `spec.limits` is compared with.
struct Subject<'v> {
    requests: Amounts<'v>,
    /// A claim has only requests.
    limits: Option<Amounts<'v>>,
}

fn ranges_over(object: &Value, cluster: &impl Lookup) -> Vec<Value> {
    cluster.list(&LIMIT_RANGES, object.at("metadata.namespace").text())
}

/// Gives a pod's containers the requests and limits that they leave out, and notes which.
pub fn default_resources(pod: &mut Value, cluster: &impl Lookup) -> Result<(), String> {
    let mut bytes = 0;
    for range in ranges_over(pod, cluster) {
        let bounds = range.at("spec.limits").items().iter().find(|it| it["type"] == "Container");
        let Some(bounds) = bounds else { continue };
        let mut notes = Vec::new();
        for (list, noun) in CONTAINERS {
            for container in pod.items_mut(list) {
                for (defaults, side) in [("defaultRequest", "request"), ("default", "limit")] {
                    let set = fill(container, &format!("resources.{side}s"), &bounds[defaults]);
                    let size = |name: &&str| name.len() + bounds[defaults][name].text().len() + 6;
                    bytes += set.iter().map(size).sum::<usize>();
                    if bytes > MOST_DEFAULT_BYTES {
                        return Err(
                            "the defaults of the namespace's LimitRanges make it too large".into(),
                        );
                    }
                    if !set.is_empty() {
                        let name = container["name"].text();
                        notes.push(format!("{} {side} for {noun} {name}", set.join(", ")));
                    }
                }
            }
        }
        if !notes.is_empty() {
            let note = format!("LimitRanger plugin set: {}", notes.join("; "));
            pod.slot("metadata.annotations")[ANNOTATION] = note.into();
        }
    }
    Ok(())
}

/// Returns the names that it added, sorted.
fn fill<'v>(container: &mut Value, path: &str, defaults: &'v Value) -> Vec<&'v str> {
    let mut added = Vec::new();
    for (name, amount) in defaults.entries() {
        if container.at(path)[name].is_null() {
            container.slot(path)[name] = amount.clone();
            added.push(name);
        }
    }
    added.sort_unstable();
    added
}

/// Refuses a valid pod or claim that is out of bounds. Any other write passes.
pub fn check_bounds(
    kind: &Kind,
    object: &Value,
    write: &Write,
    cluster: &impl Lookup,
) -> Result<(), ApiError> {
    let is_pod = kind.stored_as == Resource::PODS;
    let is_checked = match write.subresource {
        "" if is_pod => write.old.is_none(),
        "" => kind.stored_as == CLAIMS,
        subresource => is_pod && subresource == "resize",
    };
    if !is_checked || !object.at("metadata.deletionTimestamp").is_null() {
        return Ok(());
    }
    for range in ranges_over(object, cluster) {
        let found = range.at("spec.limits").items().iter().flat_map(|bounds| {
            let subjects = subjects(object, is_pod, bounds["type"].text());
            subjects.into_iter().flat_map(|subject| subject.complaints(bounds))
        });
        let mut seen = HashSet::new();
        let found = found.filter(|it| seen.insert(it.clone())).take(MOST_COMPLAINTS);
        let why = match &found.collect::<Vec<_>>()[..] {
            [] => continue,
            all => insula_apis::aggregate(all),
        };
        return Err(ApiError::forbidden(&kind.resource, table::name(object), why));
    }
    Ok(())
}

fn subjects<'v>(object: &'v Value, is_pod: bool, bounded: &str) -> Vec<Subject<'v>> {
    let spec = &object["spec"];
    let read =
        |list: &'v Value| list.entries().map(|(name, it)| (name, Quantity::of(it))).collect();
    let subject = |holder: &'v Value| Subject {
        requests: read(holder.at("resources.requests")),
        limits: is_pod.then(|| read(holder.at("resources.limits"))),
    };
    match (bounded, is_pod) {
        ("Container", true) => {
            CONTAINERS.iter().flat_map(|(list, _)| object.at(list).items()).map(subject).collect()
        }
        ("Pod", true) => {
            let [requests, limits] = ["requests", "limits"].map(|side| pod::total(spec, side));
            vec![Subject { requests, limits: Some(limits) }]
        }
        ("PersistentVolumeClaim", false) => vec![subject(spec)],
        _ => Vec::new(),
    }
}

impl Subject<'_> {
    fn complaints(&self, bounds: &Value) -> Vec<String> {
        let per = bounds["type"].text();
        let each = |list| bounds[list].entries().map(|(name, bound)| (name, Quantity::of(bound)));
        let low = each("min").filter_map(|(name, min)| {
            Some(format!("minimum {name} usage per {per} is {min}{}", self.below(name, min)?))
        });
        let high = each("max").filter_map(|(name, max)| {
            Some(format!("maximum {name} usage per {per} is {max}{}", self.above(name, max)?))
        });
        let wide = each("maxLimitRequestRatio").filter_map(|(name, most)| {
            let why = self.wider(name, most)?;
            Some(format!("{name} max limit to request ratio per {per} is {most}, but {why}"))
        });
        low.chain(high).chain(wide).collect()
    }

    fn request(&self, name: &str) -> (&'static str, Option<Quantity>) {
        ("request", self.requests.get(name).copied())
    }

    fn limit(&self, name: &str) -> (&'static str, Option<Quantity>) {
        ("limit", self.limits.as_ref().and_then(|limits| limits.get(name)).copied())
    }

    fn below(&self, name: &str, min: Quantity) -> Option<String> {
        fault([self.request(name), self.limit(name)], |amount| amount < min)
    }

    fn above(&self, name: &str, max: Quantity) -> Option<String> {
        let mut sides = [self.limit(name), self.request(name)];
        if self.limits.is_none() {
            sides.reverse();
        }
        fault(sides, |amount| amount > max)
    }

    fn wider(&self, name: &str, most: Quantity) -> Option<String> {
        self.limits.as_ref()?;
        let sides = [self.request(name), self.limit(name)];
        let [request, limit] = sides.map(|(_, amount)| amount.map_or(0, |it| it.nanos));
        if request == 0 || limit == 0 {
            let side = sides[usize::from(request != 0)].0;
            return Some(format!("no {side} is specified or {side} is 0"));
        }
        let ratio = limit as f64 / request as f64;
        (ratio * 1e3 > most.nanos as f64 / 1e6).then(|| format!("provided ratio is {ratio:.6}"))
    }
}

/// The first of the two sides has to be stated.
fn fault(
    sides: [(&str, Option<Quantity>); 2],
    is_out: impl Fn(Quantity) -> bool,
) -> Option<String> {
    if let (side, None) = sides[0] {
        return Some(format!(".  No {side} is specified"));
    }
    sides.into_iter().find_map(|(side, amount)| {
        amount.filter(|amount| is_out(*amount)).map(|amount| format!(", but {side} is {amount}"))
    })
}
