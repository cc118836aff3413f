//! Runs placed pods on a real cluster.

use std::path::PathBuf;

use anyhow::Context;
use insula_syncer::Syncer;

use crate::kubeconfig::Settings;

#[derive(clap::Args)]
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
    let mut stop = crate::stop::Signals::catch()?;
    let upstream = Settings::load(options.kubeconfig.as_deref())?.config().await?;
    let downstream = match &options.to_kubeconfig {
        Some(file) => {
            file.metadata().with_context(|| format!("--to-kubeconfig {}", file.display()))?;
            Settings::load(Some(file))?.config().await.context("--to-kubeconfig")?
        }
        None => kube::Config::incluster().map_err(|why| {
            anyhow::anyhow!("this does not run in a cluster ({why}); name one with --to-kubeconfig")
        })?,
    };
    let syncing = async {
        Syncer::connect(upstream, &options.target, downstream).await?.run().await;
        Ok(())
    };
    tokio::select! {
        outcome = syncing => outcome,
        () = stop.next() => Ok(()),
    }
}
