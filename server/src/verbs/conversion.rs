//! Conversion webhooks.
//!
//! Rendering and filtering never wait. Objects of a kind that has such a webhook are therefore
//! first replaced by copies in the wanted version, which all later steps take as if they had been
//! stored that way. Objects that are in that version already, and all other kinds, are not touched.

use std::sync::Arc;
use std::time::Duration;

use insula_admission::ClientConfig;
use insula_apis::json::Json;
use insula_apis::{ApiError, ClusterId, Resource};
use insula_storage::Object;
use insula_webhook::{Caller, Home};
use serde_json::Value;

use super::attempt::{stamp, unstamp};
use super::create::new_uid;
use super::{Api, Attempt, lifecycle};
use crate::catalog::Endpoint;

const CALL_TIME: Duration = Duration::from_secs(30);
/// One call takes objects until they are this large together.
const BATCH_BYTES: usize = 1 << 20;

impl Api {
    pub(super) fn caller(&self, cluster: ClusterId, config: &ClientConfig) -> Caller {
        let state = self.store.snapshot();
        let path = state.cluster(cluster).and_then(|view| lifecycle::path_of(view));
        self.webhooks.caller(Home { cluster, path: path.unwrap_or_default() }, config)
    }

    /// A stored object, or its copy in the endpoint's version if it takes a webhook to make that.
    pub async fn in_version(
        &self,
        endpoint: &Endpoint,
        mut object: Arc<Object>,
    ) -> Result<Arc<Object>, ApiError> {
        if endpoint.is_foreign(&object) {
            Box::pin(self.bring_into_version(endpoint, vec![&mut object])).await?;
        }
        Ok(object)
    }

    /// [`Api::in_version`] for many objects, in few calls.
    pub(super) async fn bring_into_version(
        &self,
        endpoint: &Endpoint,
        objects: Vec<&mut Arc<Object>>,
    ) -> Result<(), ApiError> {
        let mut foreign: Vec<_> =
            objects.into_iter().filter(|it| endpoint.is_foreign(it)).collect();
        let versions = self.catalog.equivalents(endpoint);
        // The defaults of a read are those of the version that the object was stored in.
        let read = |object: &Object| match versions.iter().find(|it| !it.is_foreign(object)) {
            Some(own) => own.value(object),
            None => object.value(),
        };
        let mut rest = foreign.as_mut_slice();
        while !rest.is_empty() {
            let mut bytes = 0;
            let is_full = |object: &&mut Arc<Object>| {
                bytes += object.size();
                bytes >= BATCH_BYTES
            };
            let count = rest.iter().position(is_full).map_or(rest.len(), |last| last + 1);
            let batch = rest.split_off_mut(..count).expect("it has that many");
            let mut values: Vec<_> = batch.iter().map(|object| read(object)).collect();
            let mut slots: Vec<_> = values.iter_mut().collect();
            let converting = self.call_converter(endpoint, &mut slots, &endpoint.kind.api_version);
            converting.await.map_err(ApiError::unclassified)?;
            for (object, mut value) in batch.iter_mut().zip(values) {
                endpoint.kind.schema.decode(&mut value).ok();
                stamp(&mut value, object.cluster());
                **object = Endpoint::converted(object, &value);
            }
        }
        Ok(())
    }

    /// Has the webhook of the endpoint's definition convert objects of its workspace.
    pub(super) async fn call_converter(
        &self,
        endpoint: &Endpoint,
        objects: &mut [&mut Value],
        api_version: &str,
    ) -> Result<(), String> {
        let parts = endpoint.origin().zip(endpoint.home()).zip(endpoint.conversion.as_ref());
        let ((origin, home), conversion) = parts.expect("only a definition's kinds have a webhook");
        let caller = origin.memo(|_| self.caller(home, &conversion.client));
        // Those that are read across an export's consumers already say where they are from.
        let place =
            endpoint.definition.as_ref().filter(|it| it.key().resource != Resource::API_EXPORTS);
        let from = objects.first().map(|it| it["apiVersion"].text().to_owned()).unwrap_or_default();
        let blame =
            |why| format!("conversion webhook for {from}, Kind={} {why}", endpoint.kind.name);
        let uid = new_uid();
        if let Some(definition) = place {
            objects.iter_mut().for_each(|object| stamp(object, definition.cluster()));
        }
        let reply = caller.call(conversion.review(&uid, objects, api_version), CALL_TIME).await;
        let reply = reply.map_err(|why| blame(format!("failed: {why}")))?;
        conversion.accept(&uid, reply, objects, api_version).map_err(blame)?;
        objects.iter_mut().for_each(|object| unstamp(object));
        Ok(())
    }
}

impl Attempt<'_> {
    /// Brings a client's object into the storage version, where that takes a webhook. The server's
    /// own writes wait for no tenant, and leave an object in the version that it has.
    pub(super) async fn convert_for_storage(
        &self,
        endpoint: &Endpoint,
        object: &mut Value,
    ) -> Result<(), ApiError> {
        let storage = &endpoint.kind.stored_api_version;
        let is_clients = self.options.stated.is_some() && self.original.is_none();
        if endpoint.conversion.is_none() || endpoint.kind.api_version == *storage || !is_clients {
            return Ok(());
        }
        let converting = Box::pin(self.api.call_converter(endpoint, &mut [object], storage)).await;
        converting.map_err(ApiError::unclassified)
    }
}
