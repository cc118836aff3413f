//! Replicas as processes, on three members of etcd with TLS.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use insula_e2e::*;
use tempfile::TempDir;

use crate::process::{Process, complaint_of, start_command};

fn replica_command(etcd: &EtcdCluster, data_dir: &Path) -> Command {
    let mut command = start_command(data_dir, "127.0.0.1:0");
    command.args(["--etcd-servers", &etcd.urls, "--etcd-prefix", "/test"]);
    for (flag, file) in [("ca", "ca.crt"), ("cert", "client.crt"), ("key", "client.key")] {
        command.arg(format!("--etcd-{flag}file")).arg(etcd.file(file));
    }
    command
}

/// How long it takes until some replica's garbage collector works.
async fn time_to_collect(root: &Workspace) -> Result<Duration> {
    let began = Instant::now();
    let owner = root.create(secret("owner")).await?;
    let dependent = root.create(secret("dependent").owned_by(&owner, false)).await?;
    root.delete(&owner).await?;
    root.until_gone(&dependent).await?;
    Ok(began.elapsed())
}

#[tokio::test]
#[ignore = "needs etcd"]
async fn service_outlasts_a_member_of_etcd_and_the_leading_replica() -> Result<()> {
    let (etcd, folder) = (EtcdCluster::start(3, &[("TLS", "1")])?, TempDir::new()?);
    let [a, b, c] = ["a", "b", "c"].map(|name| folder.path().join(name));
    let start = |data_dir| Process::spawn(replica_command(&etcd, data_dir).stderr(Stdio::null()));
    let first = start(&a)?;
    copy_keys(&a, &b).and(copy_keys(&a, &c))?;
    let second = start(&b)?;

    drop(first);
    assert!(time_to_collect(&second.root().await?).await? < Duration::from_secs(10));

    let third = start(&c)?;
    let root = third.root().await?;
    second.signal("STOP")?;
    assert!(time_to_collect(&root).await? < Duration::from_secs(10));
    second.signal("CONT")?;

    // Every replica has been talking to this one.
    etcd.signal(1, "STOP")?;
    let created = root.create(config_map("meanwhile")).await?;
    assert_eq!(second.root().await?.get(&created).await?, created);
    time_to_collect(&root).await?;
    assert_eq!(third.terminate().await?, Some(0));
    Ok(())
}

#[test]
fn mistakes_in_the_flags_are_named() -> Result<()> {
    let folder = TempDir::new()?;
    let not_pem = folder.path().join("ca.crt");
    std::fs::write(&not_pem, "text")?;
    let mistakes = [
        ("127.0.0.1:0".to_owned(), "is not of the form http[s]://HOST:PORT"),
        ("https://127.0.0.1:0".to_owned(), "needs --etcd-cafile"),
        (format!("https://127.0.0.1:0 --etcd-cafile {}", not_pem.display()), "no CERTIFICATE"),
    ];
    for (flags, problem) in mistakes {
        let mut start = start_command(folder.path(), "127.0.0.1:0");
        let complaint = complaint_of(start.arg("--etcd-servers").args(flags.split(' ')))?;
        assert!(complaint.contains(problem), "{complaint}");
    }
    Ok(())
}

#[test]
#[ignore = "needs etcd"]
fn a_replica_that_lacks_its_keys_or_its_flags_is_told_so() -> Result<()> {
    let (etcd, folder) = (EtcdCluster::start(1, &[("TLS", "1")])?, TempDir::new()?);
    let [a, b] = ["a", "b"].map(|name| folder.path().join(name));
    drop(Process::spawn(&mut replica_command(&etcd, &a))?);
    let keyless = complaint_of(&mut replica_command(&etcd, &b))?;
    assert!(keyless.contains("a copy of") && !b.join("keys").exists(), "{keyless}");
    let flagless = complaint_of(&mut start_command(&a, "127.0.0.1:0"))?;
    assert!(flagless.contains(&etcd.urls) && !a.join("store").exists(), "{flagless}");
    Ok(())
}
