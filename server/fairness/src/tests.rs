use std::pin::pin;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use futures_util::future::join_all;
use insula_apis::{ApiError, ClusterId};

use crate::{Scheduler, Seat, TenantLimits};

fn seat(scheduler: &Scheduler, tenant: u128, user: &str, is_watch: bool) -> Result<Seat, ApiError> {
    let workspace = ClusterId::generate(tenant);
    scheduler.seat(workspace, &user.into(), || workspace.as_str().into(), is_watch)
}

/// Makes the seat's tenant look as if its steps had taken this long.
fn pretend(seat: &Seat, step: Duration) {
    (0..100).for_each(|_| seat.flow().tenant.record(step));
}

#[tokio::test]
async fn a_flow_overflows_only_while_it_competes() {
    let scheduler = Scheduler::start(TenantLimits { competing_requests: 3, ..Default::default() });
    let mut held: Vec<_> = (0..50).map(|_| seat(&scheduler, 1, "loud", false).unwrap()).collect();

    let refusal = std::iter::repeat_with(|| {
        seat(&scheduler, 2, "quiet", false).unwrap();
        seat(&scheduler, 1, "loud", false).err()
    });
    let refusal = refusal.take(5).flatten().next().unwrap();
    assert_eq!(refusal.code(), 429);
    assert_eq!(refusal.details.as_ref().unwrap().retry_after_seconds, Some(1));
    assert!(seat(&scheduler, 1, "colleague", false).is_ok());
    held.truncate(2);
    assert!(seat(&scheduler, 1, "loud", false).is_ok());
}

#[tokio::test]
async fn a_tenants_users_share_its_watches() {
    let scheduler = Scheduler::start(TenantLimits { watches: 2, ..Default::default() });
    let held = ["a", "b"].map(|user| seat(&scheduler, 1, user, true).unwrap());
    assert!(seat(&scheduler, 1, "c", true).is_err());
    assert!(seat(&scheduler, 2, "c", true).is_ok());
    let traffic = scheduler.traffic()[ClusterId::generate(1).as_str()];
    assert_eq!((traffic.requests, traffic.watches, traffic.throttled), (3, 2, 1));
    drop(held);
    assert!(seat(&scheduler, 1, "c", true).is_ok());
}

#[tokio::test]
async fn a_quiet_flow_overtakes_its_tenants_backlog() {
    let scheduler = Scheduler::start(TenantLimits::default());
    let users = std::iter::repeat_n("loud", 900).chain(["quiet"]);
    let seats: Vec<_> = users.map(|user| seat(&scheduler, 1, user, false).unwrap()).collect();
    pretend(&seats[0], Duration::from_millis(1));
    let done = Arc::new(AtomicUsize::new(0));
    let requests = seats.into_iter().map(|mut seat| {
        let done = done.clone();
        tokio::spawn(async move { seat.run(pin!(async { done.fetch_add(1, SeqCst) })).await })
    });
    let place = join_all(requests).await.pop().unwrap().unwrap();
    assert!(place < 600, "the quiet request came after {place} loud ones");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn a_long_step_leaves_the_worker_to_others() {
    let scheduler = Scheduler::start(TenantLimits::default());
    let (mut loud, mut quiet) =
        (seat(&scheduler, 1, "a", false).unwrap(), seat(&scheduler, 2, "a", false).unwrap());
    pretend(&loud, Duration::from_millis(100));
    let ((begin, begun), (answer, answered)) = (tokio::sync::oneshot::channel(), mpsc::channel());
    let blocking = async move {
        begin.send(()).unwrap();
        answered.recv_timeout(Duration::from_secs(30))
    };
    let long = tokio::spawn(async move { loud.run(pin!(blocking)).await });
    begun.await.unwrap();
    tokio::spawn(async move { quiet.run(pin!(async { answer.send(()) })).await });
    assert_eq!(long.await.unwrap(), Ok(()));
}

#[tokio::test]
async fn of_many_idle_tenants_only_the_busiest_are_remembered() {
    let scheduler = Scheduler::start(TenantLimits::default());
    for number in 0..5000 {
        let took = Duration::from_millis(if number == 7 { 20 } else { 0 });
        let tenant = seat(&scheduler, number, "ann", false).unwrap().flow().tenant.clone();
        tenant.measure(std::time::Instant::now(), || std::thread::sleep(took));
    }
    let traffic = scheduler.traffic();
    assert!(traffic.len() < 1000, "{} are remembered", traffic.len());
    let busiest = traffic[ClusterId::generate(7).as_str()];
    assert!(busiest.requests == 1 && busiest.busy >= Duration::from_millis(20), "{busiest:?}");
}
