//! SIGTERM.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use axum::http::Request;
use futures_util::future::join_all;
use hyper_util::rt::{TokioExecutor, TokioIo};
use insula_e2e::*;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use tempfile::TempDir;
use tokio::net::TcpStream;

use crate::process::{Process, start_command};

const TOKEN: &str = "sesame";

fn start(folder: &Path, flags: &[&str]) -> Result<Process> {
    let tokens = folder.join("tokens");
    fs::write(&tokens, format!("{TOKEN},olga,1,system:masters\n"))?;
    let mut command = start_command(&folder.join("data"), "127.0.0.1:0");
    command.arg("--token-auth-file").arg(tokens).args(["--log-level", "warn"]).args(flags);
    Process::spawn(&mut command)
}

/// kube's own client speaks only HTTP/1.1.
async fn over_http2(server: &Process, folder: &Path) -> Result<Workspace> {
    let mut roots = rustls::RootCertStore::empty();
    roots.add(CertificateDer::from_pem_file(folder.join("data/keys/ca.crt"))?)?;
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let mut tls = rustls::ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()?
        .with_root_certificates(roots)
        .with_no_client_auth();
    tls.alpn_protocols = vec![b"h2".into()];
    let (tls, stream) = (Arc::new(tls), TcpStream::connect(&server.address).await?);
    let stream = tokio_rustls::TlsConnector::from(tls).connect("localhost".try_into()?, stream);
    let (sender, connection) =
        hyper::client::conn::http2::handshake(TokioExecutor::new(), TokioIo::new(stream.await?))
            .await?;
    tokio::spawn(connection);
    let service = tower::service_fn(move |mut request: Request<kube::client::Body>| {
        *request.uri_mut() = format!("https://localhost{}", request.uri()).parse().expect("a URL");
        sender.clone().send_request(request)
    });
    Ok(Workspace::over(kube::Client::new(service, "default")).with_token(TOKEN))
}

/// A client that keeps its place over restarts.
struct Follower {
    workspace: Workspace,
    query: &'static str,
    version: String,
    seen: Vec<String>,
}

impl Follower {
    async fn watch(&self) -> Result<Watch> {
        let Self { query, version, .. } = self;
        self.workspace.watch(format!("api/v1/secrets?{query}&resourceVersion={version}")).await
    }

    async fn read_to_end(&mut self, mut watch: Watch) -> Result<()> {
        while let Some(event) = watch.next_or_end().await? {
            ensure!(event["type"] != "ERROR", "{} {}: {event}", self.workspace.path(), self.query);
            self.version = event["object"].version().into();
            self.seen.extend((event["type"] == "ADDED").then(|| event["object"].name().into()));
        }
        Ok(())
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn watchers_resume_after_restarts_with_no_gap_or_repeat() -> Result<()> {
    let folder = TempDir::new()?;
    let mut server = start(folder.path(), &[])?;
    let (root, http2) = (server.root().await?, over_http2(&server, folder.path()).await?);
    let (busy, quiet) = (root.child("busy").await?, root.child("quiet").await?);
    let version = root.get(NAMESPACES).await?.version().to_owned();
    let mut followers = Vec::new();
    for client in [&root, &http2] {
        for path in [busy.path(), quiet.path()] {
            followers.extend(["allowWatchBookmarks=true", ""].map(|query| Follower {
                workspace: client.at(path),
                query,
                version: version.clone(),
                seen: vec![],
            }));
        }
    }

    let mut acknowledged = Vec::new();
    for round in 0..3 {
        let watches = join_all(followers.iter().map(Follower::watch)).await;
        let reading =
            followers.iter_mut().zip(watches).map(async |(it, watch)| it.read_to_end(watch?).await);
        let writing =
            [&root, &http2].repeat(3).into_iter().enumerate().map(async |(writer, client)| {
                let (client, mut names) = (client.at(busy.path()), Vec::new());
                while let Ok(made) =
                    client.create(secret(&format!("{round}-{writer}-{}", names.len()))).await
                {
                    names.push(made.name().to_owned());
                }
                names
            });
        let stopping = async {
            // In the first two rounds nothing happens in the quiet workspace.
            quiet.create_all((round == 2).then(|| secret("at-last"))).await?;
            busy.until(secret(&format!("{round}-0-10")), |_| true).await?;
            server.terminate().await
        };
        let (read, written, code) = tokio::join!(join_all(reading), join_all(writing), stopping);
        assert_eq!(code?, Some(0));
        read.into_iter().collect::<Result<()>>()?;
        acknowledged.extend(written.concat());
        server = start(folder.path(), &[])?;
        root.reconnect(&server.root().await?);
        http2.reconnect(&over_http2(&server, folder.path()).await?);
    }

    assert_eq!(busy.list("api/v1/secrets").await?.len(), acknowledged.len());
    for follower in &followers {
        let mut stored = follower.workspace.list("api/v1/secrets").await?;
        stored.sort_by_key(|it| it.version().parse::<u64>().ok());
        assert_eq!(follower.seen, names(&stored));
    }
    Ok(())
}

#[tokio::test]
async fn a_watcher_that_may_have_missed_something_is_told_to_list_again() -> Result<()> {
    let folder = TempDir::new()?;
    let server = start(folder.path(), &[])?;
    let root = server.root().await?;
    let doomed = root.create(secret("doomed")).await?;
    let from = |version: &str| format!("api/v1/secrets?resourceVersion={version}");
    let mut watch = root.watch(from(doomed.version())).await?;
    root.delete(&doomed).await?;
    let deletion = watch.event().await?;
    root.create(config_map("elsewhere")).await?;
    server.terminate().await?;

    let server = start(folder.path(), &[])?;
    root.reconnect(&server.root().await?);
    assert_eq!(root.watch(from(doomed.version())).await?.event().await?["object"]["code"], 410);
    let after = from(deletion["object"].version());
    let mut watch = root.watch(&after).await?;
    root.create(secret("new")).await?;
    assert_eq!(watch.next(1).await?, ["ADDED new"]);

    // What the last orderly stop left says nothing of the time since.
    drop(server);
    let server = start(folder.path(), &[])?;
    assert_eq!(server.root().await?.watch(&after).await?.event().await?["object"]["code"], 410);
    Ok(())
}

#[tokio::test]
async fn a_write_under_way_finishes_and_a_stuck_one_is_given_up() -> Result<()> {
    let folder = TempDir::new()?;
    let server = start(folder.path(), &[])?;
    let (address, body) = (server.address.parse()?, secret("late").to_string());
    let authority = fs::read_to_string(folder.path().join("data/keys/ca.crt"))?;
    let begin = async || {
        let mut socket = Socket::open(address, &authority, "localhost", None).await?;
        let head = format!(
            "POST /clusters/root/{} HTTP/1.1\r\nHost: insula\r\nAuthorization: Bearer {TOKEN}\r\n\
             Content-Type: application/json\r\nContent-Length: {}\r\nExpect: 100-continue\r\n\r\n",
            secret("late").collection(),
            body.len()
        );
        socket.send(&head).await?;
        ensure!(socket.receive().await?.contains(" 100 "));
        Ok(socket)
    };
    let (mut slow, _stuck) = (begin().await?, begin().await?);
    let mut watch = server.root().await?.watch("api/v1/secrets?allowWatchBookmarks=true").await?;
    server.signal("TERM")?;
    eventually("the port is closed", async || {
        TcpStream::connect(address).await.err().context("it is open")
    })
    .await?;
    slow.send(&body).await?;
    assert!(slow.receive().await?.starts_with("HTTP/1.1 201"));
    assert_eq!(watch.next(2).await?, ["ADDED late", "BOOKMARK"]);
    assert_eq!(watch.next_or_end().await?, None);
    assert_eq!(server.terminate().await?, Some(0));
    Ok(())
}

#[tokio::test]
async fn readiness_fails_first_and_a_second_signal_ends_the_delay() -> Result<()> {
    let folder = TempDir::new()?;
    let server = start(folder.path(), &["--shutdown-delay", "1h"])?;
    let root = server.root().await?;
    server.signal("TERM")?;
    eventually("it is not ready", async || {
        root.request("GET", "readyz").send().await?.success().refusal()
    })
    .await?;
    server.run("ws create still-served")?;
    assert_eq!(server.terminate().await?, Some(0));
    Ok(())
}
