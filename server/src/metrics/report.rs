//! Every metric of a server. No reading takes longer with more workspaces or objects.

use std::fmt;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use insula_controllers::Meter;
use insula_storage::backend::bytes_on_disk;
use prometheus_client::metrics::counter::ConstCounter;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::metrics::info::Info;

use super::page::Page;
use crate::http::App;
use crate::verbs::Api;

fn counter(count: &AtomicU64) -> ConstCounter {
    ConstCounter::new(count.load(Relaxed))
}

pub fn write(app: &App, page: &mut Page) -> fmt::Result {
    let version = Info::new([("version", env!("CARGO_PKG_VERSION"))]);
    page.single("insula_build", "The version of insula.", version)?;
    requests(app, page)?;
    commits(&app.api, page)?;
    store(&app.api, page)?;
    controllers(&app.api, page)
}

fn requests(app: &App, page: &mut Page) -> fmt::Result {
    let (meters, occupancy) = (&app.api.meters, app.scheduler.occupancy());
    page.family(
        "insula_requests",
        "Requests answered.",
        ["verb", "code"],
        meters.requests.counts().map(|(verb, code, it)| ([verb, code], ConstCounter::new(it))),
    )?;
    page.family(
        "insula_request_duration_seconds",
        "From a request's arrival until its reply begins.",
        ["verb"],
        meters.requests.times().map(|(verb, times)| ([verb], times)),
    )?;
    page.gauge(
        "insula_requests_in_flight",
        "Requests whose reply has not begun.",
        app.under_way.len(),
    )?;
    page.gauge(
        "insula_fairness_queue_depth",
        "Requests and watches waiting for a turn.",
        occupancy.waiting,
    )?;
    page.gauge(
        "insula_connections",
        "Open connections that a tenant has used.",
        occupancy.connections,
    )?;
    page.gauge("insula_watches", "Open watches.", occupancy.watches)?;
    let help = "From a write's place in the order until its event is handed to a connection.";
    page.single("insula_watch_lag_seconds", help, &meters.watch_lag)
}

fn commits(api: &Api, page: &mut Page) -> fmt::Result {
    let (meters, refusals) = (&api.meters, &api.meters.quota_refusals);
    let help = "Time to check, store and publish one batch of writes.";
    page.single("insula_commit_duration_seconds", help, &meters.commit_time)?;
    page.single("insula_commit_batch_size", "Writes in one batch.", &meters.batch_size)?;
    page.gauge(
        "insula_commit_queue_depth",
        "Transactions waiting for a batch.",
        api.store.waiting(),
    )?;
    let limits = [
        ("ResourceQuota", &refusals.resource_quota),
        ("WorkspaceQuota", &refusals.workspace_quota),
        ("object-limit", &refusals.object_limit),
        ("store-capacity", &refusals.capacity),
    ];
    let series = limits.map(|(limit, count)| ([limit], counter(count)));
    page.family("insula_quota_refusals", "Writes that a limit refused.", ["limit"], series)
}

fn store(api: &Api, page: &mut Page) -> fmt::Result {
    let state = api.store.snapshot();
    let size = state.total();
    page.gauge("insula_workspaces", "Workspaces, with root.", state.workspaces())?;
    page.gauge("insula_store_objects", "Stored objects.", size.objects)?;
    page.gauge("insula_store_json_bytes", "The size of their JSON.", size.bytes)?;
    page.gauge(
        "insula_store_memory_bytes",
        "An estimate of the memory they hold.",
        size.footprint,
    )?;
    page.gauge(
        "insula_store_capacity_bytes",
        "The most memory they may hold.",
        api.capacity.bytes(),
    )?;
    if let Some(folder) = &api.store_folder {
        page.gauge(
            "insula_store_disk_bytes",
            "The size of the store's files.",
            bytes_on_disk(folder),
        )?;
    }
    if let Some(has_contact) = api.store.has_contact() {
        page.gauge("insula_etcd_reachable", "1 if this replica can read from etcd.", has_contact)?;
    }
    page.gauge(
        "insula_store_writable",
        "1 if the store takes writes.",
        api.store.failure().is_none(),
    )
}

fn controllers(api: &Api, page: &mut Page) -> fmt::Result {
    let leads = api.store.role().is_none_or(|role| role.borrow().leads);
    page.gauge("insula_leader", "1 if this server runs the controllers.", leads)?;
    let help = "Objects that the garbage collector has deleted.";
    page.single("insula_garbage_collected_objects", help, counter(&api.meters.collected))?;

    let all = api.meters.controllers.all();
    let each = |read: fn(&Meter) -> &AtomicU64| {
        all.iter().map(move |(name, meter)| ([*name], read(meter).load(Relaxed)))
    };
    page.family(
        "insula_controller_queue_depth",
        "Keys that are waiting, being reconciled or to be retried.",
        ["controller"],
        each(|it| &it.queued).map(|(name, depth)| (name, ConstGauge::new(depth))),
    )?;
    let counters = |read| each(read).map(|(name, count)| (name, ConstCounter::new(count)));
    page.family(
        "insula_controller_reconciliations",
        "Reconciliations begun.",
        ["controller"],
        counters(|it| &it.reconciliations),
    )?;
    page.family(
        "insula_controller_failures",
        "Errors and panics, which are retried.",
        ["controller"],
        counters(|it| &it.failures),
    )
}
