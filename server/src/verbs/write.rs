//! Runs a plan until it commits.

use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::fast::RandomState;
use insula_apis::{ApiError, ClusterId, Reason, User, user};
use insula_storage::{Check, Key, Object, Rejection};
use tokio::sync::Mutex;

use super::{Api, Attempt, Effect, FieldValidation, Plan, changed_meanwhile};
use crate::catalog::Endpoint;

const MOST_ATTEMPTS: usize = 200;

/// What a request addresses.
#[derive(Clone)]
pub struct Call<'a> {
    pub cluster: ClusterId,
    pub endpoint: Endpoint,
    pub namespace: &'a str,
    /// Empty for a collection.
    pub name: &'a str,
    pub subresource: &'a str,
}

#[derive(Clone, Copy)]
pub struct WriteOptions<'a> {
    pub user: &'a User,
    pub manager: &'a str,
    pub dry_run: bool,
    pub validation: FieldValidation,
}

impl WriteOptions<'static> {
    /// Clients know the fields that our controllers write under the name of upstream's.
    pub const SERVER: Self = Self {
        user: &user::SERVER,
        manager: "kube-controller-manager",
        dry_run: false,
        validation: FieldValidation::Ignore,
    };
}

pub struct Written {
    /// As stored. After the dry run of a create, its revision is zero.
    pub object: Arc<Object>,
    pub effect: Effect,
}

/// Lines up writers that have lost a race for one object, so that they do not all lose again.
pub(super) struct Turnstiles {
    gates: Box<[Mutex<()>]>,
    hasher: RandomState,
}

impl Default for Turnstiles {
    fn default() -> Self {
        Self { gates: (0..1024).map(|_| Mutex::new(())).collect(), hasher: RandomState::default() }
    }
}

impl Turnstiles {
    fn of(&self, cluster: ClusterId, key: &Key) -> &Mutex<()> {
        &self.gates[self.hasher.hash_one((cluster, key)) as usize % self.gates.len()]
    }
}

impl Api {
    /// `warnings` gains those of the last attempt, whether or not it succeeds.
    pub async fn write(
        &self,
        call: &Call<'_>,
        options: WriteOptions<'_>,
        warnings: &mut Vec<String>,
        plan: impl Fn(&mut Attempt, &Call) -> Result<Plan, ApiError>,
    ) -> Result<Written, ApiError> {
        let (mut turn, earlier) = (None, warnings.len());
        for _ in 0..MOST_ATTEMPTS {
            let mut attempt = Attempt::begin(self, call.cluster, options);
            let planned = attempt.refresh(call).and_then(|call| plan(&mut attempt, &call));
            warnings.splice(earlier.., attempt.warnings.drain(..));
            if let Some(written) = settle(attempt.commit(planned?).await)? {
                return Ok(written);
            }
            if turn.is_none() && !call.name.is_empty() {
                turn = Some(self.turnstiles.of(call.cluster, &call.key()).lock().await);
            }
        }
        Err(changed_meanwhile(&call.endpoint.kind.resource, call.name))
    }

    /// Tries once: a controller that loses a race has to decide again.
    pub async fn write_as_server(
        &self,
        cluster: ClusterId,
        checks: Vec<Check>,
        plan: impl FnOnce(&mut Attempt) -> Result<Plan, ApiError>,
    ) -> Result<(), ApiError> {
        let mut attempt = Attempt::begin(self, cluster, WriteOptions::SERVER);
        checks.into_iter().for_each(|check| attempt.require(check));
        let planned = plan(&mut attempt)?;
        let written = settle(attempt.commit(planned).await)?;
        written
            .map(drop)
            .ok_or_else(|| ApiError::new(Reason::Conflict, "what this was decided on has changed"))
    }
}

/// `None` if the write lost a race.
fn settle(outcome: Result<Written, Rejection>) -> Result<Option<Written>, ApiError> {
    match outcome {
        Ok(written) => Ok(Some(written)),
        Err(
            Rejection::Exists(_)
            | Rejection::Stale(_)
            | Rejection::Unmet(_)
            | Rejection::Claimed(_),
        ) => Ok(None),
        Err(Rejection::Refused(error)) => Err(error),
        // The cause is in the log, and may name the server's files.
        Err(Rejection::Unavailable(_)) => Err(ApiError::new(
            Reason::ServiceUnavailable,
            "the store is not taking writes: it has stopped or failed",
        )),
    }
}
