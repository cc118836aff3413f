//! Decides one namespace's slices.

use std::collections::BTreeMap;

use insula_apis::time::Timestamp;
use insula_native::NotReady;
use insula_quota::reserve;
use insula_storage::{Cluster, Object, Snapshot};

use super::offers::Offers;
use crate::TargetId;
use crate::amounts::{Amounts, TOO_MANY};
use crate::placement::{Assignment, Holding, Placement};
use crate::pods::room;
use crate::strategy::{Pack, Seat, Shortage, Spread, Strategy};
use crate::target::Target;

/// More would not fit in a Placement's status.
const MOST_TARGETS: usize = 5000;

/// What could let a Placement get further.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Hope {
    /// A change to the targets on offer, or to their room.
    Room,
    /// Room under a WorkspaceQuota.
    Quota,
    /// Only a change to its own spec or quota.
    Nothing,
}

pub struct Setback {
    pub problem: NotReady,
    pub hope: Hope,
}

fn setback(reason: &'static str, message: impl Into<String>, hope: Hope) -> Setback {
    Setback { problem: NotReady { reason, message: message.into() }, hope }
}

pub struct Planner<'a> {
    pub state: &'a Snapshot,
    pub view: &'a Cluster,
    pub object: &'a Object,
    pub now: Timestamp,
}

/// The targets in question, each with its seat.
#[derive(Default)]
struct Table<'a> {
    targets: Vec<&'a Object>,
    seats: Vec<Seat<'a>>,
}

impl<'a> Planner<'a> {
    fn placement(&self) -> &'a Placement {
        Placement::of(self.object)
    }

    /// What the namespace is to hold. After a setback, that is what it held, as far as it is there.
    pub fn plan(&self, offers: &mut Offers) -> (Assignment, Option<Setback>) {
        let wanted = match self.wanted() {
            Ok(wanted) => wanted,
            Err(setback) => return (Assignment::default(), Some(setback)),
        };
        let Placement { slice, assignment, .. } = self.placement();
        let surviving = assignment.holdings.iter().filter_map(|holding| {
            let closed = Target::of(holding.find(self.state)?).closed(self.now);
            Some(Holding { closed: closed.map(Into::into), ..holding.clone() })
        });
        let holdings: Vec<_> = surviving.collect();
        let size = if holdings.is_empty() { slice } else { &assignment.slice };
        let kept = Assignment { wanted: Some(wanted), slice: size.clone(), holdings };
        if kept.slice == *slice && kept.count() == wanted {
            return (kept, None);
        }
        match self.reassign(&kept, wanted, offers) {
            Ok(assignment) => (assignment, None),
            Err(setback) => (kept, Some(setback)),
        }
    }

    /// How many slices cover the quota.
    fn wanted(&self) -> Result<u64, Setback> {
        if self.object.meta().is_terminating() {
            return Err(setback("Deleting", "it is being deleted", Hope::Nothing));
        }
        let (slice, namespace) = (&self.placement().slice, &self.object.key().namespace);
        let limits = slice.iter().filter_map(|(resource, _)| {
            Some((resource.clone(), reserve::budget(self.view, namespace, resource)?))
        });
        let limits: Vec<_> = limits.collect();
        if limits.is_empty() {
            let why = "the namespace needs a ResourceQuota, without scopes, on the requests of a \
                resource in spec.slice";
            return Err(setback("NoQuota", why, Hope::Nothing));
        }
        Ok(Amounts::from_iter(limits).slices_of(slice))
    }

    fn reassign(
        &self,
        kept: &Assignment,
        wanted: u64,
        offers: &mut Offers,
    ) -> Result<Assignment, Setback> {
        let Placement { slice, spread, .. } = self.placement();
        if wanted == TOO_MANY {
            let why = "the quota makes a trillion slices or more: enlarge spec.slice";
            return Err(setback("TooManySlices", why, Hope::Nothing));
        }
        if kept.slice != *slice || kept.count() < wanted {
            self.check_quota(&slice.times(wanted))?;
            offers.gather(self.state, self.object.cluster());
        }
        let used = room::used_everywhere(self.view.usage(&self.object.key().namespace));
        let mut table = self.held_seats(kept, &used, offers)?;
        let spread = spread.as_ref().map(|(_, max_skew)| Spread { max_skew: *max_skew });
        let strategy: &dyn Strategy = spread.as_ref().map_or(&Pack, |it| it);
        let slices = match wanted.checked_sub(table.count()) {
            None | Some(0) => strategy.free(&table.seats, table.count() - wanted),
            Some(missing) => {
                let missing = self.add_offered_seats(&mut table, kept, &used, offers, missing);
                let added = strategy.add(&table.seats, missing);
                added.map_err(|shortage| self.explain(shortage, wanted, &table))?
            }
        };
        let held = table.targets.iter().zip(slices).filter(|(_, slices)| *slices > 0);
        let mut holdings: Vec<_> =
            held.map(|(it, slices)| self.holding(kept, it, slices)).collect();
        if holdings.len() > MOST_TARGETS {
            let why = format!("the slices would take more than {MOST_TARGETS} targets");
            return Err(setback("TooManyTargets", why, Hope::Room));
        }
        holdings.sort_by(|a, b| a.target.name.cmp(&b.target.name));
        let assignment = Assignment { wanted: Some(wanted), slice: slice.clone(), holdings };
        self.check_quota(&assignment.total())?;
        assignment.beyond(kept).for_each(|(it, growth)| offers.promise(&it.target, &growth));
        Ok(assignment)
    }

    fn check_quota(&self, total: &Amounts) -> Result<(), Setback> {
        let home = (self.object.cluster(), self.object.key().namespace.as_str());
        let refusal =
            total.iter().find_map(|(name, it)| reserve::refusal(self.state, home, name, it));
        refusal.map_or(Ok(()), |why| Err(setback("ExceededQuota", why, Hope::Quota)))
    }

    fn domain(&self, target: &'a Object) -> Option<&'a str> {
        target.meta().label(&self.placement().spread.as_ref()?.0)
    }

    fn is_open(&self, target: &Object) -> bool {
        Target::of(target).closed(self.now).is_none()
            && self.placement().selector.matches(|key| target.meta().label(key))
    }

    /// Slices of another size are cut anew, starting from what the pods on each target need.
    fn held_seats(
        &self,
        kept: &Assignment,
        used: &BTreeMap<TargetId, Amounts>,
        offers: &Offers,
    ) -> Result<Table<'a>, Setback> {
        let (slice, mut table) = (&self.placement().slice, Table::default());
        for holding in &kept.holdings {
            let Some(target) = holding.find(self.state) else { continue };
            let free = offers.free_on(&holding.target).filter(|_| self.is_open(target));
            let most =
                kept.size_at(holding).plus(&free.cloned().unwrap_or_default()).room_for(slice);
            let least = used.get(&holding.target).map_or(0, |it| room::slices_for(it, slice));
            let held = if kept.slice == *slice { holding.slices } else { least };
            if held > most {
                let name = &holding.target.name;
                let why = format!("the pods on {name} do not fit there in slices of {slice}");
                return Err(setback("CannotResize", why, Hope::Room));
            }
            table.push(
                target,
                Seat { domain: self.domain(target), least: least.min(held), held, most },
            );
        }
        Ok(table)
    }

    /// A target that has pods from before a withdrawal gets slices for all of them, or none.
    /// Returns how many are missing after those.
    fn add_offered_seats(
        &self,
        table: &mut Table<'a>,
        kept: &Assignment,
        used: &BTreeMap<TargetId, Amounts>,
        offers: &'a Offers,
        mut missing: u64,
    ) -> u64 {
        let Placement { slice, spread, .. } = self.placement();
        for offer in offers.to(self.state, self.object.cluster()) {
            let (target, domain) = (&*offer.object, self.domain(&offer.object));
            let is_new = kept.named(&target.key().name).is_none();
            if is_new && self.is_open(target) && domain.is_some() == spread.is_some() {
                let least =
                    used.get(&TargetId::of(target)).map_or(0, |it| room::slices_for(it, slice));
                let most = offer.free.room_for(slice);
                if least <= most.min(missing) {
                    missing -= least;
                    table.push(target, Seat { domain, least, held: least, most });
                }
            }
        }
        missing
    }

    fn holding(&self, kept: &Assignment, object: &Object, slices: u64) -> Holding {
        let (target, id) = (Target::of(object), TargetId::of(object));
        let (earlier, size) = (kept.on(&id), self.placement().slice.times(slices));
        let unreported = earlier.filter(|it| it.report == target.report).map(|it| it.added.clone());
        let before = earlier.map(|it| kept.size_at(it)).unwrap_or_default();
        Holding {
            uid: object.meta().uid.clone(),
            slices,
            closed: target.closed(self.now).map(Into::into),
            report: target.report,
            added: size.plus(&unreported.unwrap_or_default()).beyond(&before),
            target: id,
        }
    }

    /// Says nothing of what others use, and so stays the same while the Placement waits.
    fn explain(&self, shortage: Shortage, wanted: u64, table: &Table) -> Setback {
        let slices = format!("{wanted} slices of {}", self.placement().slice);
        let (reason, why) = match shortage {
            _ if table.seats.is_empty() => (
                "NoTarget",
                "no SyncTarget here or above is ready and has the labels that spec asks for".into(),
            ),
            Shortage::Room => ("NoRoom", format!("the targets have no room for {slices}")),
            Shortage::Skew => {
                ("TooSkewed", format!("{slices} do not fit within spec.spread.maxSkew"))
            }
        };
        setback(reason, why, Hope::Room)
    }
}

impl<'a> Table<'a> {
    fn push(&mut self, target: &'a Object, seat: Seat<'a>) {
        self.targets.push(target);
        self.seats.push(seat);
    }

    fn count(&self) -> u64 {
        self.seats.iter().map(|seat| seat.held).sum()
    }
}
