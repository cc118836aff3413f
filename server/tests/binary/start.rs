//! `insula start`.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use insula_e2e::*;
use tempfile::TempDir;

use crate::process::{Process, complaint_of, start_command};

#[tokio::test]
async fn quota_and_collection_outlast_a_kill() -> Result<()> {
    let folder = TempDir::new()?;
    let server = Process::start(folder.path())?;
    server.run("ws create shop")?;
    server.run("ws create blog")?;
    let kubeconfig = fs::read_to_string(&server.kubeconfig)?;
    let root = server.root().await?;
    let (shop, blog) = (root.at("root:shop"), root.at("root:blog"));

    shop.create(quota("limits", json!({"count/secrets": "1"}))).await?;
    shop.create(secret("first")).await?;
    let refusal = shop.create(secret("second")).await.refusal()?;
    assert!(refusal.code == 403 && refusal.message.contains("exceeded quota: limits"), "{refusal}");
    let secrets = blog.create_all(["first", "second"].map(secret)).await?;

    let owner = blog.create(config_map("owner")).await?;
    let child = blog.create(config_map("child").owned_by(&owner, true)).await?;
    blog.delete(&owner).await?;
    blog.until_gone(&child).await?;

    let late = blog.create(config_map("late").owned_by(&secrets[0], true)).await?;
    blog.delete(&secrets[0]).await?;
    let address = server.address.clone();
    drop(server);
    let server = Process::start_at(folder.path(), &address)?;

    root.reconnect(&Workspace::connect(&kubeconfig, "root").await?);
    assert_eq!(server.run("ws tree")?, "root\n├── blog\n└── shop\n");
    assert_eq!(blog.list(secrets[1].collection()).await?, secrets[1..]);
    assert_eq!(shop.create(secret("second")).await.refusal()?.code, 403);
    blog.until_gone(&late).await
}

#[tokio::test]
async fn sigkill_loses_no_acknowledged_write() -> Result<()> {
    let folder = TempDir::new()?;
    let mut acknowledged = Vec::new();
    for round in 0..3 {
        let server = Process::start(folder.path())?;
        let root = server.root().await?;
        let (sender, mut answers) = tokio::sync::mpsc::unbounded_channel();
        for writer in 0..8 {
            let (root, sender) = (root.clone(), sender.clone());
            let object = |n: usize| secret(&format!("{round}-{writer}-{n}"));
            let objects: Vec<_> = (0..100).map(object).collect();
            tokio::spawn(async move {
                for object in objects {
                    sender.send(root.create(object).await?)?;
                }
                anyhow::Ok(())
            });
        }
        drop(sender);
        let mut server = Some(server);
        while let Some(created) = answers.recv().await {
            acknowledged.push(created);
            server.take_if(|_| acknowledged.len() % 100 == 0);
        }
    }
    let server = Process::start(folder.path())?;
    let stored = server.root().await?.list("api/v1/secrets").await?;
    assert!(acknowledged.len() >= 300);
    assert_eq!(acknowledged.iter().find(|it| !stored.contains(it)), None);
    Ok(())
}

#[test]
fn only_the_owner_can_read_the_data_directory() -> Result<()> {
    let folder = TempDir::new()?;
    let data_dir = folder.path().join("with a space");
    let server = Process::start(&data_dir)?;
    for path in [&data_dir, &data_dir.join("keys/ca.key"), &server.kubeconfig] {
        assert_eq!(fs::metadata(path)?.permissions().mode() & 0o077, 0, "{path:?}");
    }
    Ok(())
}

#[test]
fn a_taken_directory_or_port_and_a_newer_format_are_refused_by_name() -> Result<()> {
    let (folder, other) = (TempDir::new()?, TempDir::new()?);
    let server = Process::start(folder.path())?;
    let again = || complaint_of(&mut start_command(folder.path(), "127.0.0.1:0"));
    assert!(again()?.contains("in use by another insula process"));
    let complaint = complaint_of(&mut start_command(other.path(), &server.address))?;
    assert!(complaint.contains(&format!("cannot listen on {}", server.address)));
    server.run("ws create unharmed")?;

    drop(server);
    fs::write(folder.path().join("format"), "999\n")?;
    assert!(again()?.contains("has format 999"));
    Ok(())
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_log_on_a_full_disk_stops_nothing() -> Result<()> {
    let (folder, full) = (TempDir::new()?, fs::File::options().write(true).open("/dev/full")?);
    let server = Process::spawn(start_command(folder.path(), "127.0.0.1:0").stderr(full))?;
    server.run("ws create shop")?;
    assert_eq!(server.terminate().await?, Some(0));
    Ok(())
}

#[test]
fn an_authority_that_clients_would_not_accept_is_refused() -> Result<()> {
    let folder = TempDir::new()?;
    drop(Process::start(folder.path())?);
    fs::remove_file(folder.path().join("keys/ca.key"))?;
    let complaint = complaint_of(&mut start_command(folder.path(), "127.0.0.1:0"))?;
    assert!(complaint.contains("ca.crt: it is not the certificate of ca.key"), "{complaint}");
    fs::remove_file(folder.path().join("keys/ca.crt"))?;
    Process::start(folder.path())?.run("ws create shop").map(drop)
}

#[test]
fn a_key_or_token_that_was_cut_short_is_refused_by_name() -> Result<()> {
    let folder = TempDir::new()?;
    drop(Process::start(folder.path())?);
    for name in ["admin.token", "shard-admin.token", "ca.key", "ca.crt", "service-account.key"] {
        let file = folder.path().join("keys").join(name);
        let whole = fs::read(&file)?;
        for length in [0, whole.len() / 2] {
            fs::write(&file, &whole[..length])?;
            let complaint = complaint_of(&mut start_command(folder.path(), "127.0.0.1:0"))?;
            assert!(complaint.contains(&format!("keys/{name}: it ")), "{complaint}");
        }
        fs::write(&file, whole)?;
    }
    Ok(())
}
