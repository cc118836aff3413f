//! `insula completion`.

use clap::CommandFactory;
use clap_complete::Shell;

use crate::output::print;

#[derive(clap::Args)]
pub struct Options {
    /// The shell to write the script for.
    shell: Shell,
}

pub fn run(Options { shell }: Options) -> anyhow::Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut crate::Command::command(), "insula", &mut script);
    print(&String::from_utf8(script)?)
}
