//! Random writes, trees, limits and restarts, against a recount of what the server lists.

use std::collections::BTreeMap;

use fastrand::Rng;
use futures_util::future::join_all;
use insula_apis::quantity::Quantity;

use super::quota::exceeded;
use crate::*;

const KEYS: [&str; 4] = ["objects", "storage.bytes", "count/secrets", "requests.cpu"];
/// For each key, about what a few writes use.
const STEPS: [i64; 4] = [12, 12_000, 3, 3];
const COLLECTIONS: [&str; 11] = [
    "api/v1/configmaps",
    NAMESPACES,
    "api/v1/pods",
    "api/v1/secrets",
    "api/v1/serviceaccounts",
    "apis/core.kcp.io/v1alpha1/logicalclusters",
    "apis/core.kcp.io/v1alpha1/shards",
    "apis/insula.dev/v1alpha1/workspacequotas",
    "apis/rbac.authorization.k8s.io/v1/clusterrolebindings",
    "apis/tenancy.kcp.io/v1alpha1/workspacetypes",
    WORKSPACES,
];

type Amounts = [i64; 4];

/// Every object, by the path of its workspace.
struct Contents {
    objects: BTreeMap<String, Vec<Value>>,
    url: String,
}

fn amounts(list: &Value) -> Amounts {
    KEYS.map(|key| list.get(key).map_or(i64::MAX, |it| Quantity::of(it).ceiling() as i64))
}

fn is_within(path: &str, top: &str) -> bool {
    format!("{path}:").starts_with(&format!("{top}:"))
}

impl Contents {
    async fn read(server: &TestServer) -> Result<Self> {
        let stored = server.settled().await?.store.objects;
        let (mut all, mut objects) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
        for collection in COLLECTIONS {
            all.extend(server.wildcard().list(collection).await?);
        }
        assert_eq!(all.len() as u64, stored, "the recount has to see everything");
        let id = |it: &Value| it.text("/metadata/annotations/kcp.io~1cluster").to_owned();
        let clusters = all.iter().filter(|it| it["kind"] == "LogicalCluster");
        let paths: BTreeMap<_, _> = clusters
            .map(|it| (id(it), it.text("/metadata/annotations/kcp.io~1path").to_owned()))
            .collect();
        for object in all {
            objects.entry(paths[&id(&object)].clone()).or_default().push(object);
        }
        Ok(Self { objects, url: server.server().url().into() })
    }

    fn share(&self, object: &Value) -> Amounts {
        // The server's address is not stored.
        let bytes = object.to_string().replace(&self.url, "").len() as i64;
        let is_running = object["kind"] == "Pod" && object["status"]["phase"] != "Succeeded";
        let cpu = object.text("/spec/containers/0/resources/requests/cpu").parse().unwrap_or(0);
        [1, bytes, (object["kind"] == "Secret").into(), if is_running { cpu } else { 0 }]
    }

    fn recount(&self, top: &str, counts: impl Fn(&Value) -> bool) -> Amounts {
        let within = self.objects.iter().filter(|(path, _)| is_within(path, top));
        let shares = within
            .flat_map(|(_, objects)| objects)
            .filter(|it| counts(it))
            .map(|it| self.share(it));
        shares.fold([0; 4], |sum, share| std::array::from_fn(|key| sum[key] + share[key]))
    }

    /// Each quota, with the path of the workspace that it is over.
    fn quotas(&self) -> impl Iterator<Item = (String, &Value)> {
        self.objects.iter().flat_map(|(path, objects)| {
            let quotas = objects.iter().filter(|it| it["kind"] == "WorkspaceQuota");
            quotas.map(move |quota| (format!("{path}:{}", quota.text("/spec/workspace")), quota))
        })
    }

    fn any_workspace(&self, server: &TestServer, random: &mut Rng) -> Workspace {
        server.root().at(random.choice(self.objects.keys()).expect("there is root"))
    }
}

fn any_name(random: &mut Rng) -> &'static str {
    ["a", "b", "c"][random.usize(..3)]
}

async fn write(place: Workspace, mut random: Rng) -> Result<Value> {
    let name = any_name(&mut random);
    let (pod, data) =
        (pod_requesting(name, &random.u8(1..4).to_string()), padded(name, random.usize(..6000)));
    let phase = if random.bool() { "Succeeded" } else { "Running" };
    match random.u8(..16) {
        0..3 => place.create(workspace(name)).await,
        3 => place.create(namespace(name)).await,
        4..7 => place.create(secret(&format!("s{}", random.u8(..8)))).await,
        7 | 8 => place.create(pod).await,
        9 | 10 => place.create(data).await,
        11 | 12 => place.patch(&data, json!({"data": data["data"]})).await,
        13 => place.patch(pod.path() + "/status", json!({"status": {"phase": phase}})).await,
        14 if place.path() != "root" => place.delete(workspace(name)).await,
        _ => place.delete(random.choice([pod, data, secret("s0"), namespace(name)]).unwrap()).await,
    }
}

/// Replaces the quota over some child, present or not, with limits near what it uses.
async fn limit_a_child(server: &TestServer, contents: &Contents, random: &mut Rng) -> Result<()> {
    let (parent, name) = (contents.any_workspace(server, random), any_name(random));
    let used = contents.recount(&format!("{}:{name}", parent.path()), |_| true);
    let mut hard = json!({});
    for key in [random.usize(..4), random.usize(..4)] {
        hard[KEYS[key]] = (used[key] + random.i64(-1..=STEPS[key])).max(0).into();
    }
    let quota = workspace_quota(name, hard);
    if parent.exists(&quota).await? {
        parent.delete(&quota).await?;
    }
    match parent.create(quota).await {
        Ok(_) => Ok(()),
        refused => exceeded(refused).map(drop),
    }
}

/// One more Secret has to be refused if some quota has no room, and admitted if all have.
async fn probe(place: &Workspace, contents: &Contents) -> Result<()> {
    let over_it = || contents.quotas().filter(|(top, _)| is_within(place.path(), top));
    let fits = |demand: Amounts| {
        over_it().all(|(top, quota)| {
            let (used, hard) = (contents.recount(&top, |_| true), amounts(&quota["spec"]["hard"]));
            (0..3).all(|key| used[key] + demand[key] <= hard[key])
        })
    };
    match place.post(secret("").collection() + "?dryRun=All", secret("probe")).await {
        Ok(stored) => {
            assert!(fits(contents.share(&stored).map(|it| it - it / 10)), "admitted {stored}")
        }
        refused => assert!(!fits([1, 600, 1, 0]), "{}", exceeded(refused)?),
    }
    Ok(())
}

#[tokio::test]
async fn usage_equals_a_recount_and_no_write_passes_a_limit() -> Result<()> {
    let (mut server, mut random) = (TestServer::on_disk().await?, Rng::with_seed(7));
    let mut before = Contents::read(&server).await?;
    let (mut refusals, mut deepest) = (0, 0);
    for round in 0..40 {
        limit_a_child(&server, &before, &mut random).await?;
        let writes =
            (0..12).map(|_| write(before.any_workspace(&server, &mut random), random.fork()));
        for error in join_all(writes).await.into_iter().filter_map(Result::err) {
            let refusal: Refusal = error.downcast()?;
            assert!(matches!(refusal.code, 403 | 404 | 409), "{refusal}");
            refusals += usize::from(refusal.message.contains("exceeded quota"));
        }
        if round % 8 == 7 {
            server = server.restart().await?;
        }
        let after = Contents::read(&server).await?;
        for (top, quota) in after.quotas() {
            let (hard, shown) =
                (amounts(&quota["spec"]["hard"]), amounts(&quota["status"]["used"]));
            let all = after.recount(&top, |_| true);
            // The status of a quota may grow past any limit.
            let [was, is] =
                [&before, &after].map(|it| it.recount(&top, |it| it["kind"] != "WorkspaceQuota"));
            for key in (0..4).filter(|key| hard[*key] < i64::MAX) {
                let context = format!("round {round}: {} of {top}", KEYS[key]);
                assert_eq!(shown[key], all[key], "{context}");
                assert!(is[key] <= was[key].max(hard[key]), "{context}: {was:?}, then {is:?}");
            }
        }
        probe(&after.any_workspace(&server, &mut random), &after).await?;
        deepest =
            after.objects.keys().map(|path| path.matches(':').count()).fold(deepest, usize::max);
        before = after;
    }
    assert!(refusals >= 20 && deepest >= 3, "too tame: {refusals} refusals, {deepest} levels");
    Ok(())
}
