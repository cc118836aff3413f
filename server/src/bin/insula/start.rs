//! `insula start`.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Context;
use insula::Server;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::output::print;
use crate::values::{address, duration, store_size};

#[derive(clap::Args)]
pub struct Options {
    /// Holds the store, the keys and admin.kubeconfig.
    #[arg(long, value_name = "DIR", default_value = ".insula")]
    data_dir: PathBuf,
    /// The address to serve HTTPS on. Port 0 picks a free one.
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:6443", value_parser = address)]
    listen: SocketAddr,
    /// What URLs in objects and in the kubeconfig point at [default: the listen address]
    #[arg(long, value_name = "URL")]
    external_url: Option<String>,
    /// Keeps no objects on disk.
    #[arg(long, conflicts_with = "etcd_servers")]
    in_memory: bool,
    /// The most memory that stored objects may hold, such as 8Gi. Each top-level workspace gets a
    /// third of it [default: half of the machine's or container's memory]
    #[arg(long, value_name = "BYTES", value_parser = store_size)]
    max_store_bytes: Option<u64>,
    /// Loopback, private and link-local ranges that tenants' webhooks may reach.
    #[arg(long, value_name = "CIDR,...", value_delimiter = ',')]
    webhook_allow: Vec<insula::Cidr>,
    /// Where a webhook's Service runs. The workspace may be *. Can be repeated.
    #[arg(long, value_name = "WORKSPACE/NAMESPACE/NAME=HOST:PORT")]
    webhook_service: Vec<insula::ServiceRoute>,
    /// After SIGTERM, fails /readyz and serves on for this long, such as 5s, so that a load
    /// balancer can turn away first. A second signal cuts it short.
    #[arg(long, value_name = "DURATION", default_value = "0s", value_parser = duration)]
    shutdown_delay: Duration,
    #[command(flatten)]
    log: crate::log::Options,
    #[command(flatten)]
    security: crate::security::Options,
    #[command(flatten)]
    etcd: crate::etcd::Options,
}

pub async fn run(options: Options) -> anyhow::Result<()> {
    options.log.around(serve(options)).await
}

async fn serve(options: Options) -> anyhow::Result<()> {
    // Each connection takes a file descriptor, and the usual soft limit is 1,024.
    let most = getrlimit(Resource::Nofile).maximum;
    if let Err(error) = setrlimit(Resource::Nofile, Rlimit { current: most, maximum: most }) {
        tracing::warn!(%error, "cannot raise the limit on open files");
    }
    let mut stop = crate::stop::Signals::catch()?;
    let data_dir = std::path::absolute(&options.data_dir).context("--data-dir")?;
    let mut builder =
        Server::builder().data_dir(data_dir).in_memory(options.in_memory).listen(options.listen);
    builder = builder.webhook_allow(options.webhook_allow);
    builder = options.webhook_service.into_iter().fold(builder, insula::Builder::webhook_services);
    if let Some(url) = options.external_url {
        builder = builder.external_url(url);
    }
    if let Some(settings) = options.etcd.settings() {
        builder = builder.etcd(settings);
    }
    if let Some(bytes) = options.max_store_bytes {
        builder = builder.max_store_bytes(bytes);
    }
    let server = options.security.apply(builder)?.start().await?;
    let kubeconfig = server.kubeconfig_path().context("the server saved no kubeconfig")?;
    print(&format!("ready {} {}\n", server.url(), kubeconfig.display()))?;
    tracing::info!(address = %server.address(), objects = server.statistics().store.objects, "serving");
    stop.next().await;
    server.announce_stop();
    tracing::info!("draining");
    let _ = tokio::time::timeout(options.shutdown_delay, stop.next()).await;
    server.stop().await;
    tracing::info!("stopped");
    Ok(())
}
