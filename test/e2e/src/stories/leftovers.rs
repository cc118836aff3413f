//! Servers leave their process as they found it.
#![cfg(target_os = "linux")]

use std::fs;
use std::net::TcpListener;
use std::process::Command;
use std::time::Duration;

use futures_util::future::try_join_all;
use insula::testing::TestServer;
use tokio::runtime::{self, Handle};
use tokio_rustls::rustls::crypto::CryptoProvider;

use crate::*;

const SERVERS: usize = 32;
/// Set in the process that does the counting, which other stories must not share.
const ALONE: &str = "INSULA_STORY_IS_ALONE";

#[derive(Debug, PartialEq, Eq)]
struct Holdings {
    tasks: usize,
    threads: usize,
    descriptors: usize,
    files: usize,
}

fn holdings() -> Result<Holdings> {
    let threads = fs::read_dir("/proc/self/task")?.flatten();
    let names = threads.flat_map(|thread| fs::read_to_string(thread.path().join("comm")));
    Ok(Holdings {
        tasks: Handle::current().metrics().num_alive_tasks(),
        // sled keeps one small pool for the whole process, which has no way to end.
        threads: names.filter(|name| !name.starts_with("sled-io")).count(),
        descriptors: fs::read_dir("/proc/self/fd")?.count(),
        files: fs::read_dir(".")?.count(),
    })
}

/// A server with a connection, a watch and controllers' timers. Every fourth is on disk.
async fn busy_server(number: usize) -> Result<(TestServer, impl Sized, impl Sized)> {
    let folder = number.is_multiple_of(4).then(tempfile::tempdir).transpose()?;
    let server = TestServer::with(|builder| {
        let builder = builder.listen(([127, 0, 0, 1], 0).into());
        folder.iter().fold(builder, |builder, folder| builder.data_dir(folder.path()))
    });
    let server = server.await?;
    let own = server.workspace().await?;
    own.install_crd(definition("Widget", "Namespaced")).await?;
    let shop = Workspace::over(own.client());
    let about = json!({"involvedObject": {"namespace": "default"}});
    shop.create(namespaced("v1", "Event", "a").with(about)).await?;
    let bundle = shop.until(config_map("kube-root-ca.crt"), Value::is_object).await?;
    let mut socket =
        Socket::open(server.address(), bundle.text("/data/ca.crt"), "localhost", None).await?;
    ensure!(socket.get("/readyz", "").await?.starts_with("HTTP/1.1 200"));
    let watch = shop.watch("api/v1/secrets").await?;
    Ok((server, (socket, own.kubeconfig()?, own, folder), watch))
}

async fn start_and_end_servers() -> Result<()> {
    let before = holdings()?;
    let servers = try_join_all((0..SERVERS).map(busy_server)).await?;
    let during = holdings()?;
    ensure!(during.threads >= before.threads + SERVERS && during.files > SERVERS, "{during:?}");

    let (mut addresses, mut unread_watches) = (Vec::new(), Vec::new());
    for (number, (server, belongings, watch)) in servers.into_iter().enumerate() {
        addresses.push(server.address());
        if number.is_multiple_of(3) {
            server.stop().await
        } else {
            drop(server)
        }
        drop(belongings);
        unread_watches.push(watch);
    }
    eventually("nothing is left", async || {
        let after = holdings()?;
        ensure!(after == before, "{before:?} has become {after:?}");
        Ok(())
    })
    .await?;
    for address in addresses {
        // Another story may have been given the port since, and then it is busy only for a while.
        eventually("the port is free", async || Ok(TcpListener::bind(address)?)).await?;
    }
    ensure!(CryptoProvider::get_default().is_none(), "a TLS provider was installed");
    Ok(())
}

#[test]
fn servers_started_at_once_leave_nothing_behind() -> Result<()> {
    if std::env::var_os(ALONE).is_some() {
        let mut runtime = runtime::Builder::new_multi_thread();
        let runtime = runtime.enable_all().thread_keep_alive(Duration::from_millis(10)).build()?;
        return runtime.block_on(start_and_end_servers());
    }
    let folder = tempfile::tempdir()?;
    let mut alone = Command::new(std::env::current_exe()?);
    alone.args(["--exact", "stories::leftovers::servers_started_at_once_leave_nothing_behind"]);
    let output =
        alone.env(ALONE, "1").env("TMPDIR", folder.path()).current_dir(&folder).output()?;
    let report = [output.stdout, output.stderr].concat();
    let report = String::from_utf8_lossy(&report);
    ensure!(report.contains(" 1 passed"), "{report}");
    Ok(())
}
