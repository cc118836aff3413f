//! Seeded random ownership graphs, against a model that knows nothing of the collector's steps.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use futures_util::future::try_join_all;

use super::explanations::{ask, fates};
use crate::*;

#[derive(Clone, Debug, PartialEq, Eq)]
struct Node {
    owners: BTreeSet<String>,
    is_terminating: bool,
}

type State = BTreeMap<String, Node>;

const MEMBERS: &str = "api/v1/namespaces/default/secrets";

/// Up to three owners each, cycles and self-ownership included. Some are held by [`HOLD`].
async fn random_graph(workspace: &Workspace, rng: &mut Rng) -> Result<Vec<Value>> {
    let object = |n| match secret(&format!("n{n}")) {
        object if rng.u8(..6) == 0 => object.held_by(HOLD),
        object => object,
    };
    let objects = workspace.create_all((0..14).map(object).collect::<Vec<_>>()).await?;
    let ties = objects.iter().map(|object| {
        let count = [0, 1, 1, 1, 1, 2, 2, 3][rng.usize(..8)];
        let owners = rng.choose_multiple(&objects, count).into_iter();
        workspace
            .patch(object, owners.fold(json!({}), |it, owner| it.owned_by(owner, rng.u8(..4) > 0)))
    });
    try_join_all(ties).await
}

async fn observe(workspace: &Workspace) -> Result<State> {
    let node = |it: &Value| Node {
        owners: it.owners().into_iter().map(Into::into).collect(),
        is_terminating: it.is_terminating(),
    };
    Ok(workspace.list(MEMBERS).await?.iter().map(|it| (it.name().into(), node(it))).collect())
}

/// What is left once nothing holds a deletion: whatever loses all its owners goes, until none does.
fn model(mut state: State, victim: &str, policy: &str) -> State {
    let mut doomed = vec![victim.to_owned()];
    while let Some(gone) = doomed.pop() {
        state.remove(&gone);
        for (name, node) in &mut state {
            if node.owners.remove(&gone) && node.owners.is_empty() && policy != "Orphan" {
                doomed.push(name.clone());
            }
        }
    }
    state
}

/// Removes [`HOLD`] from whatever is being deleted, until nothing is.
async fn release_all(server: &TestServer, workspace: &Workspace) -> Result<()> {
    loop {
        server.settled().await?;
        let mut held = workspace.list(MEMBERS).await?;
        held.retain(|it| {
            it.is_terminating() && it.items("/metadata/finalizers").contains(&HOLD.into())
        });
        if held.is_empty() {
            return Ok(());
        }
        try_join_all(held.iter().map(|it| workspace.remove_finalizer(it, HOLD))).await?;
    }
}

/// What a forecast has to say about each object that a deletion changed.
fn changes(before: &State, after: &State) -> BTreeMap<String, String> {
    let fate = |name, node| match after.get(name) {
        None => Some("Deleted"),
        Some(same) if same == node => None,
        Some(changed) if changed.owners.is_empty() => Some("Orphaned"),
        Some(_) => Some("Kept"),
    };
    before
        .iter()
        .filter_map(|(name, node)| Some((name.clone(), fate(name, node)?.into())))
        .collect()
}

#[tokio::test]
async fn cascades_end_as_the_model_and_the_forecast_say() -> Result<()> {
    let server = TestServer::start().await?;
    let mut collected = 0;
    for seed in 0..24 {
        let (workspace, rng) =
            (server.workspace(&format!("w{seed}")).await?, &mut Rng::with_seed(seed));
        random_graph(&workspace, rng).await?;
        let mut state = observe(&workspace).await?;
        while let Some(victim) = rng.choice(state.keys()).cloned() {
            let policy = ["Background", "Foreground", "Foreground", "Orphan"][rng.usize(..4)];
            let expected = model(state.clone(), &victim, policy);
            collected += state.len() - expected.len() - 1;

            let spec = json!({"question": "IfDeleted", "propagationPolicy": policy});
            let forecast = ask(&workspace, &format!("secret/{victim}"), spec).await?;
            workspace.delete_with(secret(&victim), policy).await?;
            release_all(&server, &workspace).await?;
            let actual = observe(&workspace).await?;
            assert_eq!(actual, expected, "seed {seed}: {policy} of {victim} in {state:?}");
            assert_eq!(fates(&forecast), changes(&state, &actual), "seed {seed}: {victim}");
            state = actual;
        }
    }
    assert!(collected > 50, "the graphs are too sparse to test much: {collected}");
    Ok(())
}
