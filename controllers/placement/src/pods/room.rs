//! What pods use of their namespace's slices, and where another one fits.

use std::collections::BTreeMap;

use insula_apis::ClusterId;
use insula_apis::quantity::Quantity;
use insula_apis::time::Timestamp;
use insula_storage::{Snapshot, Usage};
use smol_str::{SmolStr, format_smolstr};

use crate::TargetId;
use crate::amounts::{Amounts, TOO_MANY};
use crate::placement::Assignment;
use crate::target::Target;

/// Starts the meters of placed pods. No quota's key starts with a space.
const PLACED: &str = " placed ";
/// The tightest fit is sought among this many targets. Past them, the first fit will do.
const COMPARED: usize = 8;

pub fn meter(target: &TargetId, resource: &str) -> SmolStr {
    format_smolstr!("{PLACED}{target} {resource}")
}

fn reading(resource: &str, nanos: i128) -> (SmolStr, Quantity) {
    (resource.into(), Quantity { nanos, ..Quantity::default() })
}

/// What a namespace's unfinished pods request on one target.
pub fn used(usage: Usage, target: &TargetId) -> Amounts {
    let prefix = meter(target, "");
    usage.charges(&prefix).map(|(name, sum)| reading(&name[prefix.len()..], sum)).collect()
}

pub fn used_everywhere(usage: Usage) -> BTreeMap<TargetId, Amounts> {
    let targets = usage.charges(PLACED).filter_map(|(name, _)| {
        let (cluster, name) = name[PLACED.len()..].strip_suffix(" pods")?.split_once('/')?;
        Some(TargetId { cluster: ClusterId::parse(cluster)?, name: name.into() })
    });
    targets.map(|target| (target.clone(), used(usage, &target))).collect()
}

/// A requested resource that slices would have to have, and lack.
pub fn lacking<'a>(requests: &'a Amounts, slice: &Amounts) -> Option<&'a SmolStr> {
    let mut resources = requests.iter().map(|(name, _)| name);
    resources.find(|it| !slice.has(it) && !matches!(it.as_str(), "pods" | "ephemeral-storage"))
}

/// The slices that some pods need, which is one even if they request nothing.
pub fn slices_for(requests: &Amounts, slice: &Amounts) -> u64 {
    lacking(requests, slice).map_or(requests.slices_of(slice).max(1), |_| TOO_MANY + 1)
}

pub fn fits(requests: &Amounts, assignment: &Assignment, target: &TargetId) -> bool {
    assignment.on(target).is_some_and(|it| slices_for(requests, &assignment.slice) <= it.slices)
}

/// One namespace's slices, as pods are given room in them.
pub struct Rooms<'a> {
    state: &'a Snapshot,
    usage: Usage<'a>,
    assignment: &'a Assignment,
    now: Timestamp,
    /// By holding.
    promised: BTreeMap<usize, Amounts>,
    /// Whether a target was closed that the Placement shows as open, so that no event need follow.
    pub is_unsettled: bool,
}

impl<'a> Rooms<'a> {
    pub fn new(
        state: &'a Snapshot,
        usage: Usage<'a>,
        assignment: &'a Assignment,
        now: Timestamp,
    ) -> Self {
        Self { state, usage, assignment, now, promised: BTreeMap::new(), is_unsettled: false }
    }

    /// Takes room on the open target that is left with the fewest whole slices, which keeps the
    /// others for large pods.
    pub fn take(&mut self, requests: &Amounts) -> Option<&'a TargetId> {
        let Assignment { holdings, slice, .. } = self.assignment;
        let needed = slices_for(requests, slice);
        // Writers that race then seldom want the same room.
        let start = fastrand::usize(..=holdings.len());
        let mut choices = (start..holdings.len()).chain(0..start).map(|index| {
            let holding = Some(&holdings[index]).filter(|it| it.slices >= needed)?;
            let mut taken = used(self.usage, &holding.target).plus(requests);
            if let Some(promised) = self.promised.get(&index) {
                taken = taken.plus(promised);
            }
            let left = holding.slices.checked_sub(slices_for(&taken, slice))?;
            let is_open = Target::of(holding.find(self.state)?).closed(self.now).is_none();
            self.is_unsettled |= !is_open && holding.closed.is_none();
            is_open.then_some((left, index))
        });
        let tightest = choices.by_ref().take(COMPARED).flatten().min();
        let (_, index) = tightest.or_else(|| choices.flatten().next())?;
        let promised = self.promised.entry(index).or_default();
        *promised = promised.plus(requests);
        Some(&holdings[index].target)
    }
}
