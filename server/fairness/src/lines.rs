//! Steps that wait for their turn.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot};

use crate::tenant::{Flow, Load, Tenant};

/// About how much work a tenant gets in one turn.
const TURN: Duration = Duration::from_micros(500);
const MOST_STEPS_IN_A_TURN: u128 = 64;

pub struct Lines {
    /// In the order of their next turns.
    tenants: Mutex<VecDeque<TenantLine>>,
    change: Notify,
    cores: usize,
    threads: AtomicUsize,
}

struct TenantLine {
    tenant: Arc<Tenant>,
    flows: VecDeque<FlowLine>,
}

struct FlowLine {
    flow: Arc<Flow>,
    waiting: VecDeque<oneshot::Sender<()>>,
}

/// One step's right to a thread of its own.
pub struct Thread<'a>(&'a Lines, &'a Flow);

fn find_or_add<T>(
    line: &mut VecDeque<T>,
    is_it: impl Fn(&T) -> bool,
    new: impl FnOnce() -> T,
) -> &mut T {
    let index = line.iter().position(is_it).unwrap_or_else(|| {
        line.push_back(new());
        line.len() - 1
    });
    &mut line[index]
}

impl Lines {
    pub fn new(cores: usize) -> Self {
        Self {
            tenants: Mutex::default(),
            change: Notify::new(),
            cores,
            threads: AtomicUsize::new(0),
        }
    }

    pub fn cores(&self) -> usize {
        self.cores
    }

    pub fn waiting(&self) -> usize {
        self.tenants.lock().iter().flat_map(|line| &line.flows).map(|it| it.waiting.len()).sum()
    }

    /// Completes with the flow's turn.
    pub fn join(&self, flow: &Arc<Flow>) -> oneshot::Receiver<()> {
        let (sender, turn) = oneshot::channel();
        let mut tenants = self.tenants.lock();
        let line = find_or_add(
            &mut tenants,
            |line| Arc::ptr_eq(&line.tenant, &flow.tenant),
            || TenantLine { tenant: flow.tenant.clone(), flows: VecDeque::new() },
        );
        let line = find_or_add(
            &mut line.flows,
            |line| Arc::ptr_eq(&line.flow, flow),
            || FlowLine { flow: flow.clone(), waiting: VecDeque::new() },
        );
        line.waiting.push_back(sender);
        drop(tenants);
        self.change.notify_one();
        turn
    }

    /// One flow can use every core, and still leaves threads to its tenant, and that to others.
    fn thread_counts<'a>(&'a self, flow: &'a Flow) -> [(&'a AtomicUsize, usize); 3] {
        [
            (&flow.threads, self.cores),
            (&flow.tenant.threads, self.cores + 1),
            (&self.threads, 4 * self.cores),
        ]
    }

    fn has_thread_for(&self, flow: &Flow) -> bool {
        self.thread_counts(flow).iter().all(|(count, most)| count.load(Relaxed) < *most)
    }

    pub fn take_thread<'a>(&'a self, flow: &'a Flow) -> Option<Thread<'a>> {
        let _one_at_a_time = self.tenants.lock();
        self.has_thread_for(flow).then(|| {
            self.thread_counts(flow).iter().for_each(|(count, _)| _ = count.fetch_add(1, Relaxed));
            Thread(self, flow)
        })
    }

    /// Between two rounds, whatever else is ready runs.
    pub async fn give_turns(&self) {
        loop {
            if self.round() {
                tokio::task::yield_now().await;
            } else {
                self.change.notified().await;
            }
        }
    }

    /// Wakes about one turn's work for each core, and returns whether there was any.
    fn round(&self) -> bool {
        let (mut chosen, mut turns, now) = (Vec::new(), 0, Instant::now());
        let mut tenants = self.tenants.lock();
        let mut passed_over = 0;
        while turns < self.cores && passed_over < tenants.len() {
            let Some(mut line) = tenants.pop_front() else { break };
            let before = chosen.len();
            self.turn(&mut line, now, &mut chosen);
            if chosen.len() > before {
                turns += 1
            } else {
                passed_over += 1
            }
            if !line.flows.is_empty() {
                tenants.push_back(line);
            }
        }
        drop(tenants);
        // A request that has been dropped no longer listens.
        chosen.into_iter().for_each(|step| _ = step.send(()));
        turns > 0
    }

    fn turn(&self, line: &mut TenantLine, now: Instant, chosen: &mut Vec<oneshot::Sender<()>>) {
        let is_heavy = line.tenant.load(now) == Load::Heavy;
        let steps = TURN.as_nanos() / line.tenant.step().as_nanos().max(1);
        for _ in 0..if is_heavy { 1 } else { steps.clamp(1, MOST_STEPS_IN_A_TURN) } {
            let next = line.flows.iter().position(|it| !is_heavy || self.has_thread_for(&it.flow));
            let Some(mut flow) = next.and_then(|index| line.flows.remove(index)) else { return };
            chosen.extend(flow.waiting.pop_front());
            if !flow.waiting.is_empty() {
                line.flows.push_back(flow);
            }
        }
    }
}

impl Drop for Thread<'_> {
    fn drop(&mut self) {
        self.0.thread_counts(self.1).iter().for_each(|(count, _)| _ = count.fetch_sub(1, Relaxed));
        self.0.change.notify_one();
    }
}
