//! GraphReview and SliceReview: what hangs together, as far as the caller may see.

use std::cell::RefCell;
use std::sync::Arc;

use foldhash::HashMap;
use insula_access::{Action, Rights};
use insula_apis::{ApiError, ClusterId, Kind, Resource, User};
use insula_controllers::Served;
use insula_explain::{Host, Scene, Spec};
use insula_storage::{Key, Object};
use serde::Deserialize;
use serde_json::{Value, json};
use smol_str::SmolStr;

use super::Question;
use crate::catalog::Endpoint;
use crate::verbs::{Api, Attempt, WriteOptions};

pub async fn review(question: &Question<'_>, api: &Arc<Api>) -> Result<Value, ApiError> {
    let spec = Spec::deserialize(&question.object["spec"]).map_err(ApiError::bad_request)?;
    let answer = move |scene: Scene| insula_explain::answer(&spec, scene).map(|graph| json!(graph));
    look_around(question, api, answer).await?
}

pub async fn slices(question: &Question<'_>, api: &Arc<Api>) -> Result<Value, ApiError> {
    look_around(question, api, insula_explain::slices::answer).await
}

async fn look_around<T: Send + 'static>(
    question: &Question<'_>,
    api: &Arc<Api>,
    answer: impl FnOnce(Scene) -> T + Send + 'static,
) -> Result<T, ApiError> {
    let (api, user, cluster) = (api.clone(), question.user().clone(), question.call.cluster);
    let answering = question.attempt.api.run_aside(cluster, move || {
        let attempt = Attempt::begin(&api, cluster, WriteOptions::SERVER);
        let host = Caller { user: &user, attempt: &attempt, lists: RefCell::default() };
        answer(Scene { host: &host, state: &attempt.state, cluster, view: &attempt.view })
    });
    answering.await
}

struct Caller<'a> {
    user: &'a User,
    /// Only looked at, never committed.
    attempt: &'a Attempt<'a>,
    /// Whether the caller may list a resource in a namespace.
    lists: RefCell<HashMap<(ClusterId, Resource, SmolStr), bool>>,
}

impl Host for Caller<'_> {
    fn may_read(&self, cluster: ClusterId, key: &Key) -> bool {
        let Key { resource, namespace, name } = key;
        let may = |verb, namespace, name| {
            let rights = Rights::of(self.user, &self.attempt.state, cluster);
            rights.may_enter() && rights.allows(&Action::on(verb, resource, namespace, name))
        };
        let mut lists = self.lists.borrow_mut();
        let may_list = lists.entry((cluster, resource.clone(), namespace.clone()));
        // A request for a namespace counts as one within it.
        let within = if *resource == Resource::NAMESPACES { name } else { namespace };
        *may_list.or_insert_with(|| may("list", namespace, "")) || may("get", within, name)
    }

    fn kinds(&self) -> Vec<Arc<Kind>> {
        let endpoints = self.attempt.api.catalog.all(&self.attempt.view);
        endpoints.into_iter().map(|endpoint| endpoint.kind).collect()
    }

    fn find_kind(&self, api_version: &str, kind: &str) -> Option<Served> {
        let Attempt { api, view, .. } = self.attempt;
        api.catalog.by_kind(view, api_version, kind).map(Endpoint::served)
    }

    fn admit_deletion(&self, object: &Object) -> Result<(), ApiError> {
        self.attempt.admit_deletion(object)
    }
}
