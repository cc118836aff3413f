//! `insula backup` and `insula restore`.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Command, Stdio};

use insula_e2e::*;
use tempfile::TempDir;

use crate::process::{Process, complaint_of, insula, output_of, start_command};

pub fn restore(file: &Path, data_dir: &Path) -> Command {
    let mut command = insula("restore");
    command.arg(file).arg("--data-dir").arg(data_dir);
    command
}

fn back_up(server: &Process, file: &Path) -> Result<String> {
    output_of(server.command("backup").arg(file))
}

#[tokio::test]
async fn a_restored_server_serves_old_clients_and_makes_them_list_again() -> Result<()> {
    let folder = TempDir::new()?;
    let [old, new, file] = ["old", "new", "backup"].map(|name| folder.path().join(name));
    let server = Process::start(&old)?;
    let (kubeconfig, root) = (fs::read_to_string(&server.kubeconfig)?, server.root().await?);
    let shop = root.child("shop").await?;
    let pin = shop.create(secret("pin").with(json!({"stringData": {"a": "b"}}))).await?;
    let child = shop.create(config_map("child").owned_by(&pin, true)).await?;
    let robot = shop.with_token(&shop.token_for("default", json!({})).await?);

    let taken = server.command("backup").arg(&file).output()?;
    let key = fs::read_to_string(old.join("store/fingerprints"))?;
    assert!(String::from_utf8(taken.stdout)?.contains(key.trim()));
    assert!(String::from_utf8(taken.stderr)?.contains("(100%)"));
    assert_eq!(file.metadata()?.permissions().mode() & 0o777, 0o600);
    let lost = shop.create(config_map("lost")).await?;
    let address = server.address.clone();
    drop(server);

    output_of(restore(&file, &new).arg("--keys").arg(old.join("keys")))?;
    let _server = Process::start_at(&new, &address)?;
    root.reconnect(&Workspace::connect(&kubeconfig, "root").await?);
    assert_eq!([shop.get(&pin).await?, shop.get(&child).await?], [pin.clone(), child.clone()]);
    assert!(!shop.exists(&lost).await?);
    robot.who_am_i().await?;
    let later = shop.create(config_map("later")).await?;
    assert!(later.version() > lost.version());
    for seen in [&child, &lost] {
        let resumed = format!("{}?resourceVersion={}", seen.collection(), seen.version());
        assert_eq!(shop.watch(resumed).await?.event().await?["object"]["code"], 410);
    }
    shop.delete(&pin).await?;
    shop.until_gone(&child).await
}

#[tokio::test]
#[ignore = "needs etcd"]
async fn a_store_moves_to_etcd_and_back() -> Result<()> {
    let (etcd, folder) = (EtcdCluster::start(1, &[])?, TempDir::new()?);
    let [first, replica, last, file] = ["1", "2", "3", "file"].map(|it| folder.path().join(it));
    let (keys, on_etcd) = (first.join("keys"), ["--etcd-servers", &etcd.urls]);
    let server = Process::start(&first)?;
    let shop = server.root().await?.child("shop").await?;
    let mut objects = shop.create_all([secret("pin"), padded("large", 900_000)]).await?;
    back_up(&server, &file)?;

    output_of(restore(&file, &replica).arg("--keys").arg(&keys).args(on_etcd))?;
    assert!(complaint_of(&mut start_command(&replica, "127.0.0.1:0"))?.contains("are in etcd"));
    let again = complaint_of(restore(&file, &last).arg("--keys").arg(&keys).args(on_etcd))?;
    assert!(again.contains("already holds a store") && !last.exists(), "{again}");
    let server = Process::spawn(start_command(&replica, "127.0.0.1:0").args(on_etcd))?;
    objects.push(server.root().await?.at("root:shop").create(secret("on-etcd")).await?);
    back_up(&server, &file)?;

    output_of(restore(&file, &last).arg("--keys").arg(&replica))?;
    let server = Process::start(&last)?;
    let shop = server.root().await?.at("root:shop");
    for object in &objects {
        assert!(shop.get(object).await? == *object, "{} differs", object.name());
    }
    assert!(shop.create(secret("last")).await?.version() > objects[2].version());
    Ok(())
}

#[tokio::test]
async fn a_restore_that_is_refused_writes_nothing() -> Result<()> {
    let folder = TempDir::new()?;
    let [old, new, file, other] = ["old", "new", "file", "other"].map(|it| folder.path().join(it));
    let server = Process::spawn(start_command(&old, "127.0.0.1:0").arg("--in-memory"))?;
    assert!(back_up(&server, &file)?.contains("no Secret"));
    assert!(output_of(&mut restore(&file, &other))?.contains("old kubeconfigs"));
    let pin = server.root().await?.create(secret("pin")).await?;
    back_up(&server, &file)?;
    let with_keys = |file: &Path, data_dir: &Path, keys: &Path| {
        complaint_of(restore(file, data_dir).arg("--keys").arg(keys.join("keys")))
    };

    assert!(complaint_of(&mut restore(&file, &new))?.contains("need the encryption key"));
    assert!(with_keys(&file, &new, &other)?.contains("need the encryption key"));
    assert!(with_keys(&file, &other, &old)?.contains("already holds a store"));
    assert!(with_keys(&server.kubeconfig, &new, &old)?.contains("not a backup"));
    assert!(with_keys("/dev/stdin".as_ref(), &new, &old)?.contains("regular file"));
    let (bytes, cut) = (fs::read(&file)?, folder.path().join("cut"));
    fs::write(&cut, &bytes[..bytes.len() - 1])?;
    assert!(with_keys(&cut, &new, &old)?.contains("damaged"));
    assert!(!new.exists());

    fs::create_dir(&new)?;
    fs::rename(other.join("keys"), new.join("keys"))?;
    assert!(with_keys(&file, &new, &old)?.contains("never overwritten"));
    let key_file = old.join("keys/encryption.keys");
    output_of(restore(&file, &new).arg("--encryption-key-file").arg(&key_file))?;
    let mut start = start_command(&new, "127.0.0.1:0");
    let restored = Process::spawn(start.arg("--encryption-key-file").arg(&key_file))?;
    assert_eq!(restored.root().await?.get(&pin).await?, pin);
    Ok(())
}

#[tokio::test]
async fn a_backup_under_load_is_of_one_moment() -> Result<()> {
    let folder = TempDir::new()?;
    let [old, new, file] = ["old", "new", "backup"].map(|name| folder.path().join(name));
    let server = Process::start(&old)?;
    let root = server.root().await?;
    root.create_all((0..8).map(|n| padded(&format!("m{n}"), 300_000))).await?;
    let mut backup = server.command("backup").arg(&file).stdout(Stdio::null()).spawn()?;
    // These sort on both sides of the bulk, so a backup that followed the store would have gaps.
    let mut written = Vec::new();
    while backup.try_wait()?.is_none() {
        let name = format!("{}-{}", ["a", "z"][written.len() % 2], written.len());
        written.push(root.create(config_map(&name)).await?);
    }
    output_of(&mut restore(&file, &new))?;
    let restored = Process::start(&new)?;
    let found = restored.root().await?.list("api/v1/configmaps").await?;
    let kept: Vec<_> = written.iter().map(|object| found.contains(object)).collect();
    assert!(found.len() > 8 && kept.is_sorted_by(|earlier, later| earlier >= later), "{kept:?}");
    Ok(())
}

#[tokio::test]
async fn a_backup_that_fails_leaves_the_last_one_alone() -> Result<()> {
    let (data, backups) = (TempDir::new()?, TempDir::new()?);
    let (server, file) = (Process::start(data.path())?, backups.path().join("backup"));
    back_up(&server, &file)?;
    let (before, mut command) = (fs::read(&file)?, server.command("backup"));
    assert!(complaint_of(server.command("backup").arg(backups.path()))?.contains("not a regular"));
    assert!(
        complaint_of(server.command("backup -").current_dir(&backups))?.contains("name a file")
    );
    drop(server);
    let complaint = complaint_of(command.arg(&file))?;
    assert!(
        complaint.contains("no backup was saved") && complaint.contains("refused"),
        "{complaint}"
    );
    assert!(fs::read(&file)? == before && fs::read_dir(backups.path())?.count() == 1);
    Ok(())
}

#[tokio::test]
async fn only_operators_may_take_one() -> Result<()> {
    let server = TestServer::with(with_people).await?;
    let (root, shop) = (server.root(), server.workspace("shop").await?);
    let code =
        async |client: &Workspace| anyhow::Ok(client.request("GET", "backup").send().await?.code);
    for place in [&root, &shop] {
        place.create(cluster_binding("cluster-admin", "ann")).await?;
    }
    let pretender = root.with_header("impersonate-user", "ann");
    let pretender = pretender.with_header("impersonate-group", insula_apis::user::ADMIN_GROUP);
    assert_eq!([code(&root).await?, code(&root.anonymous()).await?], [200, 401]);
    for refused in [root.with_token("ann"), root.with_token("bob"), pretender] {
        assert_eq!(code(&refused).await?, 403);
    }
    assert_eq!(code(&shop.with_token("ann")).await?, 404);
    Ok(())
}
