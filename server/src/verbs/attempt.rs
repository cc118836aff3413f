//! One try at a write: what it read, what it will store, and what must still hold by then.

use std::borrow::Cow;
use std::sync::Arc;

use insula_admission::Notes;
use insula_apis::cluster::{CLUSTER_ANNOTATION, PATH_ANNOTATION};
use insula_apis::time::Timestamp;
use insula_apis::{ApiError, ClusterId, Reason, Resource, metadata};
use insula_kinds::Lookup;
use insula_merge::Manager;
use insula_storage::{
    Check, Cluster, Intent, Key, Object, Rejection, Revision, Snapshot, Transaction, Write,
};
use serde_json::Value;

use super::transfer::Original;
use super::{Api, Call, WriteOptions, Written, lifecycle, no_such_resource};
use crate::catalog::Endpoint;

/// The limit that etcd puts on upstream's objects.
const MOST_OBJECT_BYTES: usize = 3 << 19;

pub struct Attempt<'a> {
    pub api: &'a Api,
    pub options: WriteOptions<'a>,
    pub cluster: ClusterId,
    pub state: Arc<Snapshot>,
    /// Empty if the cluster does not exist.
    pub view: Arc<Cluster>,
    pub now: Timestamp,
    pub notes: Notes,
    /// Of the object that an import copies.
    pub original: Option<Box<Original>>,
    /// Whether this is a client's write, and no earlier attempt at it has lost a race.
    pub is_first: bool,
    transaction: Transaction,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    Created,
    /// The object is still there, changed or not.
    Kept,
    Removed,
}

/// What to answer once the attempt has committed.
pub struct Plan {
    reply: Reply,
    effect: Effect,
}

enum Reply {
    /// The result of the write with this index.
    Committed(usize),
    Known(Arc<Object>),
}

impl Plan {
    pub fn unchanged(object: &Arc<Object>) -> Self {
        Self { reply: Reply::Known(object.clone()), effect: Effect::Kept }
    }

    pub fn stores_something(&self) -> bool {
        matches!(self.reply, Reply::Committed(_))
    }
}

/// Adds the annotation that names an object's cluster.
pub fn stamp(object: &mut Value, cluster: ClusterId) {
    metadata::set_annotation(object, CLUSTER_ANNOTATION, cluster.as_str());
}

/// Takes the server's annotation off, so that it is neither compared nor owned by anybody.
pub fn unstamp(object: &mut Value) {
    metadata::remove_annotation(object, CLUSTER_ANNOTATION);
}

/// Turns a served value into one to store. What a webhook has not converted keeps its version.
pub fn to_stored(endpoint: &Endpoint, object: &mut Value) {
    let kind = &endpoint.kind;
    if endpoint.conversion.is_some() && object["apiVersion"] != kind.stored_api_version.as_str() {
        return;
    }
    kind.rules.to_stored(object);
    if kind.api_version != kind.stored_api_version {
        object["apiVersion"] = kind.stored_api_version.as_str().into();
    }
}

impl<'a> Attempt<'a> {
    pub fn begin(api: &'a Api, cluster: ClusterId, options: WriteOptions<'a>) -> Self {
        Self::on(api, api.store.snapshot(), cluster, options)
    }

    pub fn on(
        api: &'a Api,
        state: Arc<Snapshot>,
        cluster: ClusterId,
        options: WriteOptions<'a>,
    ) -> Self {
        Self {
            api,
            options,
            cluster,
            view: state.cluster(cluster).cloned().unwrap_or_default(),
            state,
            now: api.clock.now(),
            notes: Notes::default(),
            original: None,
            is_first: false,
            transaction: Transaction {
                dry_run: options.dry_run,
                ..Transaction::new(cluster, Vec::new())
            },
        }
    }

    /// The call, under its kind's definition as this attempt sees it.
    pub fn refresh<'c>(&self, call: &'c Call<'c>) -> Result<Cow<'c, Call<'c>>, ApiError> {
        let is_current =
            |it: &Arc<Object>| self.view.get(it.key()).is_some_and(|now| Arc::ptr_eq(now, it));
        if call.endpoint.stored_definition().is_none_or(is_current) {
            return Ok(Cow::Borrowed(call));
        }
        let kind = &call.endpoint.kind;
        let endpoint =
            self.api.catalog.by_url(&self.view, &kind.group, &kind.version, kind.plural());
        let endpoint = endpoint
            .filter(|it| it.kind.namespaced == kind.namespaced)
            .ok_or_else(no_such_resource)?;
        Ok(Cow::Owned(Call { endpoint, ..call.clone() }))
    }

    pub fn manager(&self, subresource: &'a str) -> Manager<'a> {
        Manager { name: self.options.manager, subresource, now: self.now }
    }

    /// Makes this a dry run. Nothing may be staged yet.
    pub fn rehearse_only(&mut self) {
        (self.options.dry_run, self.transaction.dry_run) = (true, true);
    }

    pub fn intend(&mut self, intent: Intent) {
        self.transaction.intent = intent;
    }

    pub fn require(&mut self, check: Check) {
        self.transaction.checks.push(check);
    }

    pub(super) fn staged(&self) -> &[Write] {
        &self.transaction.writes
    }

    fn encode(
        &self,
        cluster: ClusterId,
        resource: &Resource,
        value: &mut Value,
    ) -> Result<Object, ApiError> {
        stamp(value, cluster);
        let annotations = &mut value["metadata"]["annotations"];
        if let Some(path) = annotations.get_mut(PATH_ANNOTATION).filter(|_| cluster == self.cluster)
            && let Some(canonical) = lifecycle::path_of(&self.view)
        {
            *path = canonical.into();
        }
        if cluster == self.cluster {
            insula_exports::labels::mark(&self.view, resource, value);
        }
        // Equal objects have to give equal bytes, even if an embedder has maps keep their order.
        value.sort_all_objects();
        Object::new(cluster, resource, value).map_err(ApiError::internal)
    }

    fn push(&mut self, write: Write, effect: Effect, rehearsed: Option<Arc<Object>>) -> Plan {
        let reply = rehearsed.map_or(Reply::Committed(self.transaction.writes.len()), Reply::Known);
        self.transaction.writes.push(write);
        Plan { reply, effect }
    }

    /// What a dry run answers instead of the committed object.
    fn rehearse(&self, object: &Object, revision: Revision) -> Option<Arc<Object>> {
        self.options.dry_run.then(|| Arc::new(object.seen_at(revision)))
    }

    /// These take values in their stored form.
    pub fn stage_create(
        &mut self,
        cluster: ClusterId,
        resource: &Resource,
        value: &mut Value,
    ) -> Result<Plan, ApiError> {
        let object = within_limit(self.encode(cluster, resource, value)?, 0)?;
        let rehearsed = self.rehearse(&object, Revision(0));
        Ok(self.push(Write::Create(object), Effect::Created, rehearsed))
    }

    /// Replaces an object whatever its revision, such as one that this attempt has written.
    pub fn stage_amendment(
        &mut self,
        cluster: ClusterId,
        resource: &Resource,
        value: &mut Value,
    ) -> Result<(), ApiError> {
        let object = self.encode(cluster, resource, value)?;
        self.transaction.writes.push(Write::Amend(object));
        Ok(())
    }

    pub fn stage_update(&mut self, old: &Arc<Object>, value: &mut Value) -> Result<Plan, ApiError> {
        let mut object = self.encode(old.cluster(), &old.key().resource, value)?;
        if object.has_content_of(old) {
            return Ok(Plan::unchanged(old));
        }
        // The few bytes that mark a deletion must always fit.
        if old.meta().is_terminating() == object.meta().is_terminating() {
            object = within_limit(object, old.size())?;
        }
        let rehearsed = self.rehearse(&object, old.revision());
        Ok(self.push(Write::Update(object, old.revision()), Effect::Kept, rehearsed))
    }

    /// Answers with `last` if given, and else with the object as it was.
    pub fn stage_removal(
        &mut self,
        old: &Arc<Object>,
        last: Option<&mut Value>,
    ) -> Result<Plan, ApiError> {
        let last =
            last.map(|value| self.encode(self.cluster, &old.key().resource, value)).transpose()?;
        let reply = last.map_or_else(|| old.clone(), |last| Arc::new(last.seen_at(old.revision())));
        Ok(self.push(Write::Delete(old.clone()), Effect::Removed, Some(reply)))
    }

    pub fn into_transaction(self) -> Transaction {
        self.transaction
    }

    pub fn commit(self, plan: Plan) -> impl Future<Output = Result<Written, Rejection>> + use<> {
        let committed =
            (!self.transaction.writes.is_empty()).then(|| self.api.store.commit(self.transaction));
        // The snapshot is let go here, so that waiting does not keep an old tree alive.
        async move {
            let changes = match committed {
                Some(committed) => committed.await?,
                None => Vec::new(),
            };
            let object = match plan.reply {
                Reply::Committed(index) => changes[index].object().clone(),
                Reply::Known(object) => object,
            };
            Ok(Written { object, effect: plan.effect })
        }
    }
}

/// An object that is already too large may stay as large.
fn within_limit(object: Object, size_before: usize) -> Result<Object, ApiError> {
    let size = object.size();
    if size <= MOST_OBJECT_BYTES.max(size_before) {
        return Ok(object);
    }
    let message =
        format_args!("the object would take {size} bytes, and the limit is {MOST_OBJECT_BYTES}");
    Err(ApiError::new(Reason::RequestEntityTooLarge, message))
}

impl Lookup for Attempt<'_> {
    fn get(&self, resource: &Resource, namespace: &str, name: &str) -> Option<Value> {
        self.view.get(&Key::new(resource, namespace, name)).map(|object| object.value())
    }

    fn list(&self, resource: &Resource, namespace: &str) -> Vec<Value> {
        self.view.list(resource, namespace, None).map(|object| object.value()).collect()
    }
}
