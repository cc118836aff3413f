//! Runs placed pods on a real cluster.

use std::path::PathBuf;

use anyhow::Context;
use insula_syncer::Syncer;
use tokio::signal::unix::{SignalKind, signal};

use crate::kubeconfig::Settings;

#[derive(clap::Args)]
#[command(after_help = "\
Run one for each SyncTarget, beside its cluster. It needs the verb `sync` on that target and no other
right in insula. It keeps no state, retries whatever fails, and deletes nothing while insula cannot
be read. docs/placement.md has the setup, and the rights that it needs on the real cluster.

Example:
  insula syncer --kubeconfig east-syncer.kubeconfig --target east --to-kubeconfig east.kubeconfig")]
pub struct Options {
    /// Points at the target's workspace [default: $KUBECONFIG, or else ~/.kube/config]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The SyncTarget's name.
    #[arg(long, value_name = "NAME")]
    target: String,
    /// Points at the real cluster [default: the cluster that this runs in]
    #[arg(long, value_name = "FILE")]
    to_kubeconfig: Option<PathBuf>,
    #[command(flatten)]
    log: crate::log::Options,
}

pub async fn run(options: Options) -> anyhow::Result<()> {
    options.log.around(sync(options)).await
}

async fn sync(options: Options) -> anyhow::Result<()> {
    let (mut terminate, mut interrupt) =
        (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let upstream = Settings::load(options.kubeconfig.as_deref())?.config().await?;
    let downstream = match &options.to_kubeconfig {
        Some(file) => {
            anyhow::ensure!(file.exists(), "--to-kubeconfig: there is no {}", file.display());
            Settings::load(Some(file))?.config().await.context("--to-kubeconfig")?
        }
        None => kube::Config::incluster().context("outside a cluster, give --to-kubeconfig")?,
    };
    let syncing = async {
        Syncer::connect(upstream, &options.target, downstream).await?.run().await;
        Ok(())
    };
    tokio::select! {
        outcome = syncing => outcome,
        _ = terminate.recv() => Ok(()),
        _ = interrupt.recv() => Ok(()),
    }
}
