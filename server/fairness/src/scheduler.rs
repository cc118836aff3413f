//! Admits requests to their flows.

use std::num::NonZero;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use insula_apis::{ApiError, ClusterId};
use parking_lot::Mutex;
use smol_str::SmolStr;
use tokio_util::task::AbortOnDropHandle;

use crate::lines::Lines;
use crate::recent::Count;
use crate::seat::{Seat, Slot, Use};
use crate::tenant::{Flow, Load, Tenant, Traffic};

/// A flow competes if another has had a request within this time.
const RECENT: Duration = Duration::from_secs(1);
/// A competing flow may not queue more work than it would get through in this time.
const LONGEST_WAIT: Duration = Duration::from_secs(10);

/// So many idle tenants are remembered for their traffic: the busiest.
const REMEMBERED: usize = 256;

/// What one tenant, a top-level workspace with all below it, may have at once.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct TenantLimits {
    /// Requests under way, other than watches.
    pub requests: usize,
    /// For each workspace and user, and only while others are making requests too.
    pub competing_requests: usize,
    /// Open watches.
    pub watches: usize,
    /// Open connections. Each counts toward the first tenant that it is used for.
    pub connections: usize,
    /// How long a client may take to send a body, or go without reading a reply.
    pub patience: Duration,
}

impl Default for TenantLimits {
    fn default() -> Self {
        Self {
            requests: 20_000,
            competing_requests: 1000,
            watches: 50_000,
            connections: 15_000,
            patience: Duration::from_mins(1),
        }
    }
}

/// What all tenants together have at one moment.
#[derive(Clone, Copy, Debug, Default)]
pub struct Occupancy {
    pub watches: usize,
    pub connections: usize,
    /// Requests and watches that wait for a turn.
    pub waiting: usize,
}

/// Knows the tenants that are active, and gives their requests turns.
pub struct Scheduler {
    limits: TenantLimits,
    known: Mutex<Known>,
    lines: Arc<Lines>,
    _turns: AbortOnDropHandle<()>,
}

#[derive(Default)]
struct Known {
    flows: HashMap<(ClusterId, SmolStr), Arc<Flow>>,
    tenants: HashMap<SmolStr, Arc<Tenant>>,
    latest: Option<(Arc<Flow>, Instant)>,
    /// The last request of any flow but the latest.
    latest_other: Option<Instant>,
}

impl Scheduler {
    /// Gives out turns on the current tokio runtime, until it is dropped.
    pub fn start(limits: TenantLimits) -> Self {
        let lines =
            Arc::new(Lines::new(std::thread::available_parallelism().map_or(1, NonZero::get)));
        let giver = lines.clone();
        let turns = AbortOnDropHandle::new(tokio::spawn(async move { giver.give_turns().await }));
        Self { limits, known: Mutex::default(), lines, _turns: turns }
    }

    pub fn limits(&self) -> &TenantLimits {
        &self.limits
    }

    /// `tenant` names the flow's tenant, and is called only for a flow that is new.
    pub fn seat(
        &self,
        workspace: ClusterId,
        user: &SmolStr,
        tenant: impl FnOnce() -> SmolStr,
        is_watch: bool,
    ) -> Result<Seat, ApiError> {
        let (flow, competes) = self.known.lock().enter((workspace, user.clone()), tenant);
        let slot = if is_watch {
            Slot::take(flow, Use::Watch, self.limits.watches)?
        } else {
            let queued = flow.requests.load(Relaxed);
            let wait = flow.tenant.step() * (queued / self.lines.cores()) as u32;
            if competes && (queued >= self.limits.competing_requests || wait > LONGEST_WAIT) {
                let why = format_args!("this user has {queued} under way in this workspace");
                return Err(flow.tenant.throttle(why));
            }
            Slot::take(flow, Use::Request, self.limits.requests)?
        };
        Ok(Seat::new(slot, self.lines.clone()))
    }

    pub fn occupancy(&self) -> Occupancy {
        let mut occupancy = Occupancy { waiting: self.lines.waiting(), ..Occupancy::default() };
        for tenant in self.known.lock().tenants.values() {
            occupancy.watches += tenant.watches.load(Relaxed);
            occupancy.connections += tenant.connections.load(Relaxed);
        }
        occupancy
    }

    /// Of each tenant that has something open, and of the busiest few hundred others.
    pub fn traffic(&self) -> HashMap<SmolStr, Traffic> {
        let (tenants, now) = (self.known.lock().tenants.clone(), Instant::now());
        tenants.into_iter().map(|(name, tenant)| (name, tenant.traffic(now))).collect()
    }

    /// Counts a connection toward the tenant of a request that came on it.
    pub fn connection(&self, seat: &Seat) -> Result<Slot, ApiError> {
        Slot::take(seat.flow().clone(), Use::Connection, self.limits.connections)
    }
}

impl Known {
    /// Also returns whether the flow competes.
    fn enter(
        &mut self,
        key: (ClusterId, SmolStr),
        tenant: impl FnOnce() -> SmolStr,
    ) -> (Arc<Flow>, bool) {
        let now = Instant::now();
        let flow = self.flows.get(&key).cloned().unwrap_or_else(|| self.add(key, tenant(), now));
        flow.tenant.count(Count::Requests, now);
        match &mut self.latest {
            Some((latest, time)) if Arc::ptr_eq(latest, &flow) => *time = now,
            latest => self.latest_other = latest.replace((flow.clone(), now)).map(|(_, time)| time),
        }
        (flow, self.latest_other.is_some_and(|time| now - time < RECENT))
    }

    fn forget_idle(&mut self, now: Instant) {
        self.flows.retain(|_, flow| Arc::strong_count(flow) > 1);
        let is_idle = |it: &Arc<Tenant>| Arc::strong_count(it) == 1 && it.load(now) != Load::Heavy;
        let idle = self.tenants.values().filter(|it| is_idle(it));
        let mut times: Vec<_> = idle.map(|it| it.busy(now)).collect();
        let too_little = match times.len().checked_sub(REMEMBERED + 1) {
            Some(index) => *times.select_nth_unstable(index).1,
            None => Duration::ZERO,
        };
        self.tenants.retain(|_, it| !is_idle(it) || it.busy(now) > too_little);
    }

    fn add(&mut self, key: (ClusterId, SmolStr), tenant: SmolStr, now: Instant) -> Arc<Flow> {
        // Forgetting the idle only when the table is about to grow keeps the cost per flow constant.
        if self.flows.len() == self.flows.capacity() {
            self.forget_idle(now);
            self.flows.reserve(self.flows.len().max(REMEMBERED));
        }
        let tenant = self.tenants.entry(tenant).or_insert_with(|| Arc::new(Tenant::new())).clone();
        let flow =
            Arc::new(Flow { tenant, requests: AtomicUsize::new(0), threads: AtomicUsize::new(0) });
        self.flows.insert(key, flow.clone());
        flow
    }
}
