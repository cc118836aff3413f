//! The metrics that every Prometheus client has about its process.

use std::fmt;

use prometheus_client::collector::Collector;
use prometheus_client::encoding::DescriptorEncoder;
use prometheus_client::metrics::counter::ConstCounter;
use rustix::process::{Resource, getrlimit};
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

use super::page::Page;

/// Writes nothing where the system does not tell.
#[derive(Debug)]
pub struct Process;

impl Collector for Process {
    fn encode(&self, encoder: DescriptorEncoder) -> fmt::Result {
        let (Ok(mut system), Ok(id)) = (System::new(), sysinfo::get_current_pid()) else {
            return Ok(());
        };
        let wanted = ProcessRefreshKind::nothing().without_tasks().with_cpu().with_memory();
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[id]), false, wanted);
        let Some(process) = system.process(id) else { return Ok(()) };
        let mut page = Page(encoder);
        let seconds = ConstCounter::new(process.accumulated_cpu_time() as f64 / 1e3);
        page.single("process_cpu_seconds", "Processor time used.", seconds)?;
        let open = process.open_files().map(|count| count as u64);
        let gauges = [
            ("process_resident_memory_bytes", "Memory in use.", Some(process.memory())),
            (
                "process_start_time_seconds",
                "When it started, in Unix time.",
                Some(process.start_time()),
            ),
            ("process_open_fds", "Open file descriptors.", open),
            ("process_max_fds", "The limit on them.", getrlimit(Resource::Nofile).current),
        ];
        let mut known = gauges.into_iter().filter_map(|(name, help, it)| Some((name, help, it?)));
        known.try_for_each(|(name, help, value)| page.gauge(name, help, value))
    }
}
