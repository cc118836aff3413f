//! Create.

use insula_admission::Operation;
use insula_apis::json::Json;
use insula_apis::{ApiError, ClusterId, Reason, Resource, Write};
use insula_storage::{Check, Key};
use insula_workspace_controller::phase::TERMINATORS_FINALIZER;
use serde_json::Value;

use super::admission::Admission;
use super::attempt::to_stored;
use super::decode::{emptied_lists, normalize};
use super::write::at_once;
use super::{Attempt, Body, Call, Plan, WriteOptions, lifecycle, no_such_resource};
use crate::catalog::Endpoint;

/// Without vowels, so that no words come up.
const NAME_LETTERS: &[u8] = b"bcdfghjklmnpqrstvwxz2456789";
const GENERATED_LETTERS: usize = 5;
const LONGEST_GENERATED_NAME: usize = 63;

pub fn new_uid() -> String {
    let uid = uuid::Builder::from_random_bytes(rand::random()).into_uuid();
    uid.hyphenated().encode_lower(&mut uuid::Uuid::encode_buffer()).to_owned()
}

fn generated_name(prefix: &str) -> String {
    let prefix = &prefix[..prefix.floor_char_boundary(LONGEST_GENERATED_NAME - GENERATED_LETTERS)];
    let letter = |_| char::from(NAME_LETTERS[rand::random_range(..NAME_LETTERS.len())]);
    prefix.chars().chain((0..GENERATED_LETTERS).map(letter)).collect()
}

fn key_of(endpoint: &Endpoint, object: &Value) -> Key {
    let meta = &object["metadata"];
    Key::new(&endpoint.kind.stored_as, meta["namespace"].text(), meta["name"].text())
}

impl Attempt<'_> {
    pub async fn post(&mut self, call: &Call<'_>, body: &Body) -> Result<Plan, ApiError> {
        let kind = &call.endpoint.kind;
        let mut object = self.decode(call, kind, body)?;
        // They are about to be dropped, so nobody may come to own them.
        for field in ["deletionTimestamp", "deletionGracePeriodSeconds"] {
            object["metadata"].remove_at(field);
        }
        let emptied = emptied_lists(kind, &object, body);
        emptied.iter().for_each(|list| object[list] = Value::Array(Vec::new()));
        insula_merge::record_update(kind, None, &mut object, &self.manager(""));
        emptied.iter().for_each(|list| object[list] = Value::Null);
        self.admit_and_create(call, object).await
    }

    /// Takes a client's decoded object whose field ownership is recorded.
    pub(super) async fn admit_and_create(
        &mut self,
        call: &Call<'_>,
        mut object: Value,
    ) -> Result<Plan, ApiError> {
        let mut admission = self.admission(call, Operation::Create, None);
        if let Some(admission) = &mut admission {
            // No webhook hears of what has no place to go.
            self.require_home(&call.endpoint, &key_of(&call.endpoint, &object))?;
            admission.mutate(self, &mut object, &Value::Null).await?;
        }
        self.create(&call.endpoint, object, admission).await
    }

    /// Creates an object that the server's own code made.
    pub fn create_value(&mut self, mut object: Value) -> Result<Plan, ApiError> {
        let endpoint = self.adopt(&mut object)?;
        at_once(self.create(&endpoint, object, None))
    }

    /// Adds starting content to this attempt's commit, in its own cluster or in a new one.
    pub fn seed(&mut self, cluster: ClusterId, mut object: Value) -> Result<Plan, ApiError> {
        let endpoint = self.adopt(&mut object)?;
        let write = Write { old: None, subresource: "", now: self.now };
        endpoint.kind.prepare_create(&mut object, &new_uid(), &write);
        self.finish_create(cluster, &endpoint, object)
    }

    fn adopt(&self, object: &mut Value) -> Result<Endpoint, ApiError> {
        let endpoint = self.api.catalog.by_kind(
            &self.view,
            object["apiVersion"].text(),
            object["kind"].text(),
        );
        let endpoint = endpoint.ok_or_else(no_such_resource)?;
        normalize(&endpoint.kind, object).map_err(ApiError::bad_request)?;
        let manager =
            insula_merge::Manager { name: WriteOptions::SERVER.manager, ..self.manager("") };
        insula_merge::record_update(&endpoint.kind, None, object, &manager);
        Ok(endpoint)
    }

    async fn create(
        &mut self,
        endpoint: &Endpoint,
        mut object: Value,
        admission: Option<Box<Admission<'_>>>,
    ) -> Result<Plan, ApiError> {
        let kind = &endpoint.kind;
        self.generate_name(endpoint, &mut object);
        let key = key_of(endpoint, &object);
        self.require_home(endpoint, &key)?;
        lifecycle::of(&key.resource).admit(self, kind, &mut object, None)?;

        let write = Write { old: None, subresource: "", now: self.now };
        match &self.original {
            Some(original) => original.prepare(kind, &mut object, &write),
            None => {
                self.bind_to_sink(kind, &mut object, &write);
                kind.prepare_create(&mut object, &new_uid(), &write);
            }
        }

        self.admit_to_runs(kind, None, &mut object, &write)?;
        super::placement::keep_target(kind, &mut object, None);
        let warnings = kind.validate(&object, &write)?;
        self.notes.warnings.extend(warnings);
        self.permit_content(kind, &object, None)?;
        match &self.original {
            Some(original) => original.complete(kind, &mut object, &write)?,
            None => insula_kinds::check_bounds(kind, &object, &write, self)?,
        }
        lifecycle::of(&key.resource).conclude(self, kind, &mut object, None)?;
        if let Some(mut admission) = admission {
            admission.validate(self, &object, &Value::Null).await?;
        }
        let has_version = !matches!(object.at("metadata.resourceVersion").text(), "" | "0");
        if has_version && !self.options.dry_run {
            return Err(ApiError::unclassified(
                "resourceVersion should not be set on objects to be created",
            ));
        }
        if self.view.get(&key).is_some() {
            return Err(self.already_exists(&kind.resource, &key, &object));
        }
        self.convert_for_storage(endpoint, &mut object).await?;
        self.finish_create(self.cluster, endpoint, object)
    }

    fn finish_create(
        &mut self,
        cluster: ClusterId,
        endpoint: &Endpoint,
        mut object: Value,
    ) -> Result<Plan, ApiError> {
        let (kind, lifecycle) = (&endpoint.kind, lifecycle::of(&endpoint.kind.stored_as));
        lifecycle.complete(self, cluster, &mut object)?;
        to_stored(endpoint, &mut object);
        let plan = self.stage_create(cluster, &kind.stored_as, &mut object)?;
        lifecycle.accompany(self, cluster, object)?;
        Ok(plan)
    }

    fn generate_name(&self, endpoint: &Endpoint, object: &mut Value) {
        let (meta, key) = (&object["metadata"], key_of(endpoint, object));
        if !key.name.is_empty() || meta["generateName"].text().is_empty() {
            return;
        }
        let is_free =
            |name: &String| self.view.get(&Key { name: name.into(), ..key.clone() }).is_none();
        let candidate = || generated_name(meta["generateName"].text());
        let name =
            std::iter::repeat_with(candidate).take(8).find(is_free).unwrap_or_else(candidate);
        object.set("metadata.name", name);
    }

    fn already_exists(&self, resource: &Resource, key: &Key, object: &Value) -> ApiError {
        let error = ApiError::already_exists(resource, &key.name);
        let is_generated = !object.at("metadata.generateName").text().is_empty();
        let is_leaving = self.view.get(key).is_some_and(|it| it.meta().is_terminating());
        let before = if is_leaving { "object is being deleted: " } else { "" };
        let after = match is_generated {
            true => ", the server was not able to generate a unique name for the object",
            false => "",
        };
        ApiError::new(Reason::AlreadyExists, format_args!("{before}{error}{after}"))
            .about(resource, &key.name)
            .with_details(|details| details.retry_after_seconds = is_generated.then_some(1))
    }

    /// A new object needs its workspace, namespace and kind to be there and to stay, or their
    /// deletion could leave it behind.
    fn require_home(&mut self, endpoint: &Endpoint, key: &Key) -> Result<(), ApiError> {
        let view = self.view.clone();
        let refuse = |why: &str| ApiError::forbidden(&endpoint.kind.resource, &key.name, why);
        if endpoint.kind.namespaced {
            let name = &key.namespace;
            let namespace = view.get(&Key::namespace(name));
            let namespace =
                namespace.ok_or_else(|| ApiError::not_found(&Resource::NAMESPACES, name))?;
            if namespace.meta().is_terminating() {
                let why = format!(
                    "unable to create new content in namespace {name} because it is being terminated"
                );
                let cause = format_args!("namespace {name} is being terminated");
                return Err(refuse(&why).with_cause(
                    "NamespaceTerminating",
                    "metadata.namespace",
                    cause,
                ));
            }
            self.require(Check::Alive(namespace.clone()));
        }
        match view.get(&Key::LOGICAL_CLUSTER) {
            Some(cluster) if !cluster.meta().is_terminating() => {
                self.require(Check::Alive(cluster.clone()))
            }
            // Nothing is deleted until the terminators finish, and they may have things to make.
            Some(cluster) if cluster.meta().has_finalizer(TERMINATORS_FINALIZER) => {
                self.require(Check::Unchanged(cluster.clone()))
            }
            _ => {
                return Err(refuse(
                    "unable to create new content in a workspace that is being deleted",
                ));
            }
        }
        if let Some(definition) = endpoint.stored_definition() {
            if definition.meta().is_terminating() {
                let what = if endpoint.schema.is_some() {
                    "APIBinding"
                } else {
                    "custom resource definition"
                };
                return Err(refuse(&format!("create not allowed while {what} is terminating")));
            }
            self.require(Check::Unchanged(definition.clone()));
        }
        Ok(())
    }
}
