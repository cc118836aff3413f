//! Stories that need the real binary. Only its own package can ask cargo for it.

mod explain;
mod process;
mod secrets;
mod start;
mod usage;
mod ws;
