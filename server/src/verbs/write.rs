//! Runs a plan until it commits.

use std::sync::Arc;

use futures_util::FutureExt;
use insula_admission::Notes;
use insula_apis::deletion::Deletion;
use insula_apis::{ApiError, ClusterId, Reason, User, user};
use insula_storage::{Check, Object, Rejection};
use serde_json::Value;
use tokio::sync::Mutex;

use super::{Api, Attempt, Body, Edit, Effect, FieldValidation, Plan, changed_meanwhile};
use crate::catalog::Endpoint;
use crate::views::Passage;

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
pub enum Verb<'a> {
    Create(&'a Body),
    Edit(Edit, &'a Body),
    Bind(&'a Body),
    Evict(&'a Body),
    Delete { deletion: &'a Deletion, of_collection: bool },
}

#[derive(Clone, Copy)]
pub struct WriteOptions<'a> {
    pub user: &'a User,
    pub manager: &'a str,
    pub dry_run: bool,
    pub validation: FieldValidation,
    /// Gives the options as a client worded them, for admission. The server's own writes have
    /// none, and meet no webhook or policy.
    pub stated: Option<&'a (dyn Fn() -> Value + Sync)>,
    /// The view that the write comes through, if any.
    pub passage: Option<&'a Passage<'a>>,
}

impl WriteOptions<'static> {
    /// Clients know the fields that our controllers write under the name of upstream's.
    pub const SERVER: Self = Self {
        user: &user::SERVER,
        manager: "kube-controller-manager",
        dry_run: false,
        validation: FieldValidation::Ignore,
        stated: None,
        passage: None,
    };
}

pub struct Written {
    /// As stored. After the dry run of a create, its revision is zero.
    pub object: Arc<Object>,
    pub effect: Effect,
}

impl Attempt<'_> {
    async fn plan(&mut self, call: &Call<'_>, verb: Verb<'_>) -> Result<Plan, ApiError> {
        let call = &*self.refresh(call)?;
        let window = self.pass_through_view(call)?;
        let plan = match verb {
            Verb::Create(body) => self.post(call, body).await,
            Verb::Edit(edit, body) => self.edit(call, edit, body).await,
            Verb::Bind(body) => self.bind(call, body).await,
            Verb::Evict(body) => self.evict(call, body).await,
            Verb::Delete { deletion, of_collection } => {
                self.delete_named(call, deletion, of_collection).await
            }
        }?;
        window.map_or(Ok(()), |window| self.stay_within(&*window, call)).map(|()| plan)
    }
}

/// Takes the plan of one of the server's own writes, which wait for no webhook.
pub(super) fn at_once(
    planning: impl Future<Output = Result<Plan, ApiError>>,
) -> Result<Plan, ApiError> {
    planning.now_or_never().expect("only a client's write waits")
}

impl Api {
    /// `notes` gains those of the last attempt, whether or not it succeeds.
    pub async fn write(
        &self,
        call: &Call<'_>,
        options: WriteOptions<'_>,
        notes: &mut Notes,
        verb: Verb<'_>,
    ) -> Result<Written, ApiError> {
        let (mut turn, earlier) = (None, notes.warnings.len());
        for number in 0..MOST_ATTEMPTS {
            let mut attempt = Attempt::begin(self, call.cluster, options);
            attempt.is_first = number == 0;
            let planned = attempt.plan(call, verb).await;
            notes.warnings.splice(earlier.., attempt.notes.warnings.drain(..));
            notes.annotations = std::mem::take(&mut attempt.notes.annotations);
            if let Some(written) = settle(attempt.commit(planned?).await)? {
                return Ok(written);
            }
            if turn.is_none() && !call.name.is_empty() {
                let turnstile =
                    self.turnstiles.get_or_make((call.cluster, call.key()), Mutex::default);
                turn = Some(turnstile.lock_owned().await);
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
pub(super) fn settle(outcome: Result<Written, Rejection>) -> Result<Option<Written>, ApiError> {
    match outcome {
        Ok(written) => Ok(Some(written)),
        Err(
            Rejection::Exists(_)
            | Rejection::Stale(_)
            | Rejection::Unmet(_)
            | Rejection::Claimed(_),
        ) => Ok(None),
        Err(Rejection::Refused(error)) if error.is(Reason::Conflict) => Ok(None),
        Err(Rejection::Refused(error)) => Err(error),
        Err(Rejection::Undecided(_)) => Err(ApiError::new(
            Reason::Timeout,
            "etcd did not answer in time: the write may or may not have been stored",
        )),
        // The cause is in the log, and may name the server's files.
        Err(Rejection::Unavailable(_)) => Err(ApiError::new(
            Reason::ServiceUnavailable,
            "the store is not taking writes: it has stopped, or its storage is full or failing",
        )),
    }
}
