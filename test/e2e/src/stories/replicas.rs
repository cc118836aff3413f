//! Several servers on one etcd.

use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use futures_util::future::try_join_all;
use insula::EtcdSettings;
use tempfile::TempDir;

use super::quota::{race, until_used};
use crate::*;

/// An etcd, and the data directories of replicas that share their keys.
pub struct Site {
    pub etcd: EtcdCluster,
    folder: TempDir,
}

impl Site {
    pub async fn new() -> Result<Self> {
        Self::on(EtcdCluster::start(1, &[])?).await
    }

    pub async fn on(etcd: EtcdCluster) -> Result<Self> {
        let site = Self { etcd, folder: TempDir::new()? };
        let first = site.data_dir("keyholder");
        insula::Server::builder().data_dir(first).start().await?.stop().await;
        Ok(site)
    }

    fn data_dir(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub async fn replica(&self, name: &str) -> Result<TestServer> {
        self.replica_via(name, &self.etcd.urls).await
    }

    pub async fn replica_via(&self, name: &str, urls: &str) -> Result<TestServer> {
        let (data_dir, mut etcd) = (self.data_dir(name), EtcdSettings::new(urls.split(',')));
        if !data_dir.exists() {
            copy_keys(&self.data_dir("keyholder"), &data_dir)?;
        }
        etcd.compaction_interval = Duration::from_millis(200);
        TestServer::with(move |builder| builder.data_dir(&data_dir).etcd(etcd.clone())).await
    }

    /// They race to found the store.
    async fn three(&self) -> Result<[TestServer; 3]> {
        Ok(tokio::try_join!(self.replica("a"), self.replica("b"), self.replica("c"))?.into())
    }

    /// All the values, as they lie in etcd.
    fn stored(&self) -> Result<Vec<u8>> {
        let [key, end] = ["/insula/", "/insula0"].map(|key| STANDARD.encode(key));
        let found = self.etcd.ask("kv/range", json!({"key": key, "range_end": end}))?;
        let values = found.items("/kvs").iter().map(|pair| STANDARD.decode(pair.text("/value")));
        Ok(values.collect::<Result<Vec<_>, _>>()?.concat())
    }
}

/// Text that does not compress.
pub fn noise(seed: u64, bytes: usize) -> String {
    let mut random = vec![0; bytes * 3 / 4];
    fastrand::Rng::with_seed(seed).fill(&mut random);
    STANDARD.encode(random)
}

pub fn holds(bytes: &[u8], text: &str) -> bool {
    String::from_utf8_lossy(bytes).contains(text)
}

pub fn leads(replica: &TestServer) -> bool {
    replica.server().statistics().controllers.workspaces > 0
}

#[tokio::test]
#[ignore = "needs etcd"]
async fn any_replica_serves_any_request() -> Result<()> {
    let site = Site::new().await?;
    let replicas = site.three().await?;
    let [a, b, c] = replicas.each_ref().map(|replica| replica.root().at("root:shop"));
    replicas[0].workspace("shop").await?;
    for round in 0..30 {
        let [writer, reader] = [round, round + 1].map(|n| [&a, &b, &c][n % 3]);
        let created = writer.create(config_map(&format!("m{round:02}"))).await?;
        assert_eq!(reader.get(&created).await?, created);
    }

    let page = a
        .get(format!("{CONFIG_MAPS}?limit=28&fieldSelector=metadata.name!=kube-root-ca.crt"))
        .await?;
    let (version, token) = (page.version(), page.text("/metadata/continue"));
    c.delete(config_map("m29")).await?;
    b.create(config_map("z")).await?;
    assert_eq!(names(&b.list(format!("{CONFIG_MAPS}?continue={token}")).await?), ["m28", "m29"]);
    let mut events = Vec::new();
    for replica in [&a, &b, &c] {
        let mut watch = replica.watch(format!("{CONFIG_MAPS}?resourceVersion={version}")).await?;
        events.push([watch.event().await?, watch.event().await?]);
    }
    assert_eq!(events[0].each_ref().map(|it| it.text("/type")), ["DELETED", "ADDED"]);
    assert!(events.iter().all(|seen| *seen == events[0]), "{events:?}");

    let account = a.create(namespaced("v1", "ServiceAccount", "robot")).await?;
    let robot = b.with_token(&a.token_for("robot", json!({})).await?);
    assert_eq!(robot.who_am_i().await?["username"], "system:serviceaccount:default:robot");
    c.delete(&account).await?;
    assert_eq!(robot.who_am_i().await.refusal()?.code, 401);

    for replica in &replicas {
        let shop = replica.root().get(workspace("shop")).await?;
        assert!(shop.text("/spec/URL").starts_with(replica.server().url()));
    }
    assert_eq!(replicas.iter().filter(|replica| leads(replica)).count(), 1);
    Ok(())
}

#[tokio::test]
#[ignore = "needs etcd"]
async fn quota_is_exact_across_replicas_and_none_starves() -> Result<()> {
    const WRITES: usize = 600;
    let site = Site::new().await?;
    let replicas = site.three().await?;
    let [a, b, c] = replicas.each_ref().map(TestServer::root);
    let limit = a.create(quota("q", json!({"secrets": "50"}))).await?;
    assert_eq!(race(&[&a, &b, &c]).await?, 50);
    until_used(&c, &limit, "secrets", "50").await?;

    let (next, shares) = (AtomicUsize::new(0), [0; 3].map(AtomicUsize::new));
    let write = async |writer: usize| {
        while let number @ ..WRITES = next.fetch_add(1, Relaxed) {
            [&a, &b, &c][writer % 3].create(config_map(&format!("m{number}"))).await?;
            shares[writer % 3].fetch_add(1, Relaxed);
        }
        anyhow::Ok(())
    };
    try_join_all((0..12).map(write)).await?;
    assert!(shares.iter().all(|share| share.load(Relaxed) > WRITES / 5), "{shares:?}");
    Ok(())
}

#[tokio::test]
#[ignore = "needs etcd"]
async fn no_update_is_lost_when_replicas_race_for_one_object() -> Result<()> {
    let site = Site::new().await?;
    let replicas = site.three().await?;
    let hot = replicas[0].root().create(config_map("hot")).await?;
    let add_keys = async |writer: usize| {
        for round in 0..10 {
            let patch = json!({"data": {format!("{writer}-{round}"): ""}});
            replicas[writer % 3].root().patch(&hot, patch).await?;
        }
        anyhow::Ok(())
    };
    try_join_all((0..9).map(add_keys)).await?;
    let data = replicas[1].root().get(&hot).await?["data"].take();
    assert_eq!(data.as_object().map(|keys| keys.len()), Some(90));
    Ok(())
}

#[tokio::test]
#[ignore = "needs etcd"]
async fn an_object_may_exceed_a_transaction_and_history_is_compacted() -> Result<()> {
    let site = Site::new().await?;
    let (a, b) = (site.replica("a").await?, site.replica("b").await?);
    a.root().create(definition("Blob", "Namespaced")).await?;
    let blob = b.root().create(custom("Blob", "b").with(json!({"v": noise(1, 1_570_000)}))).await?;
    assert!(a.root().get(&blob).await? == blob);
    assert!(site.replica("c").await?.root().get(&blob).await? == blob);

    eventually("etcd's history is compacted", async || {
        let old = site.etcd.ask("kv/range", json!({"key": "Lw==", "revision": 5}))?;
        ensure!(old.text("/message").contains("compacted"), "{old}");
        Ok(())
    })
    .await
}

#[tokio::test]
#[ignore = "needs etcd"]
async fn a_new_key_encrypts_only_once_every_replica_has_it() -> Result<()> {
    let site = Site::new().await?;
    let (a, b) = (site.replica("a").await?, site.replica("b").await?);
    let note = |seed| json!({"metadata": {"annotations": {"note": noise(seed, 40)}}});
    let old_secret = a.root().create(secret("old").with(note(1))).await?;
    a.root().create(config_map("open").with(note(2))).await?;
    let stored = site.stored()?;
    assert!(holds(&stored, &noise(2, 40)) && !holds(&stored, &noise(1, 40)));

    let key_file = |name| insula::default_key_file(&site.data_dir(name));
    insula::rotate_key(&key_file("a"))?;
    drop(a);
    let a = site.replica("a").await?;
    let new_secret = a.root().create(secret("new")).await?;
    assert_eq!(b.root().get(&new_secret).await?, new_secret);
    drop(site.replica("with-the-old-key").await?);

    drop(b);
    copy_keys(&site.data_dir("a"), &site.data_dir("b"))?;
    let b = site.replica("b").await?;
    let both = std::fs::read_to_string(key_file("a"))?;
    copy_keys(&site.data_dir("a"), &site.data_dir("c"))?;
    std::fs::write(key_file("c"), both.lines().last().context("no key")?)?;
    let c = eventually("the old key is not needed", async || site.replica("c").await).await?;
    for replica in [&a, &b, &c] {
        assert_eq!(
            replica.root().list(old_secret.collection()).await?,
            [&new_secret, &old_secret].map(Value::clone)
        );
    }
    let refusal = site.replica("with-the-old-key").await.err().context("it started")?.to_string();
    assert!(refusal.contains("need the encryption key with fingerprint"), "{refusal}");
    Ok(())
}

#[tokio::test]
#[ignore = "needs etcd"]
async fn a_replica_with_other_credentials_is_refused() -> Result<()> {
    let site = Site::new().await?;
    let _first = site.replica("a").await?;
    copy_keys(&site.data_dir("a"), &site.data_dir("b"))?;
    std::fs::remove_file(site.data_dir("b").join("keys/service-account.key"))?;
    let refusal = site.replica("b").await.err().context("it started")?.to_string();
    assert!(refusal.contains("copy its keys/"), "{refusal}");
    Ok(())
}
