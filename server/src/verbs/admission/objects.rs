//! A request's objects, in the versions that webhooks and policies want them.

use std::sync::Arc;

use insula_apis::ApiError;
use serde_json::Value;

use super::Admission;
use crate::verbs::Api;
use crate::verbs::attempt::unstamp;

/// The new and the old object, converted at most once to each version. One that is absent is null.
pub struct Objects {
    as_sent: Arc<[Value; 2]>,
    converted: Vec<(usize, Arc<[Value; 2]>)>,
}

/// An object as expressions see it, which is as upstream would have it.
pub fn plain(mut object: Value) -> Value {
    unstamp(&mut object);
    object
}

impl Objects {
    pub fn new(object: Value, old: &Value) -> Self {
        Self { as_sent: Arc::new([object, old.clone()]), converted: Vec::new() }
    }

    pub fn as_sent(&self) -> &[Value; 2] {
        &self.as_sent
    }

    pub async fn in_version(
        &mut self,
        admission: &Admission<'_>,
        api: &Api,
        version: usize,
    ) -> Result<Arc<[Value; 2]>, ApiError> {
        if admission.is_as_sent(version) {
            return Ok(self.as_sent.clone());
        }
        if let Some((_, known)) = self.converted.iter().find(|(known, _)| *known == version) {
            return Ok(known.clone());
        }
        let mut objects = self.as_sent().clone();
        for object in objects.iter_mut().filter(|object| !object.is_null()) {
            admission.convert(api, object, 0, version).await?;
        }
        Ok(self.converted.push_mut((version, Arc::new(objects))).1.clone())
    }
}

impl Admission<'_> {
    pub(super) fn is_as_sent(&self, version: usize) -> bool {
        version == 0 || self.request.body.is_some()
    }

    pub(super) async fn convert(
        &self,
        api: &Api,
        object: &mut Value,
        from: usize,
        to: usize,
    ) -> Result<(), ApiError> {
        let (from, to) = (&self.endpoints[from], &self.endpoints[to]);
        if to.conversion.is_some() {
            let converting = api.call_converter(to, &mut [object], &to.kind.api_version).await;
            return converting.map_err(ApiError::internal);
        }
        // Without a webhook, the versions of a custom kind differ only in name.
        if to.definition.is_some() {
            to.set_type(object);
        } else {
            from.kind.rules.to_stored(object);
            object["apiVersion"] = from.kind.stored_api_version.as_str().into();
            to.convert(object);
        }
        Ok(())
    }
}
