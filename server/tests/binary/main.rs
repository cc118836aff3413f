//! Stories that need the real binary. Only its own package can ask cargo for it.

mod backup;
mod drain;
mod exec;
mod explain;
mod first_day;
mod format_1;
mod monitoring;
mod process;
mod replicas;
mod secrets;
mod start;
mod transfer;
mod usage;
mod ws;
