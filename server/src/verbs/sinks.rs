//! What SinkBindings add to a write.

use std::sync::Arc;

use insula_access::Action;
use insula_apis::json::Json;
use insula_apis::{ApiError, Kind, Write};
use insula_sink::{Binding, Gate, Passage, Reference};
use insula_storage::Object;
use serde_json::Value;

use super::create::new_uid;
use super::update::live_value;
use super::write::at_once;
use super::{Attempt, Plan, no_such_resource};
use crate::catalog::Endpoint;

impl Attempt<'_> {
    /// Takes an object that is yet to be prepared, so that its generation counts what is stored.
    pub(super) fn bind_to_sink(&mut self, kind: &Kind, object: &mut Value, write: &Write) {
        match write.old {
            _ if !kind.namespaced => {}
            Some(live) if !write.subresource.is_empty() => insula_sink::keep_mark(object, live),
            _ => self
                .pass_gate(kind, object, write)
                .check
                .into_iter()
                .for_each(|it| self.require(it)),
        }
    }

    fn pass_gate(&self, kind: &Kind, object: &mut Value, write: &Write) -> Passage {
        let kinds = |version: &str, name: &str| {
            self.api.catalog.by_kind(&self.view, version, name).map(Endpoint::served)
        };
        let judge = |mut object: Value| {
            match write.old {
                Some(live) => kind.prepare_update(&mut object, live, write),
                None => kind.prepare_create(&mut object, &new_uid(), write),
            }
            kind.validate(&object, write).map(drop)
        };
        Gate { view: &self.view, kinds: &kinds, kind, stored: write.old, judge: &judge }
            .pass(object)
    }

    /// An update that changes nothing by itself. If the gate cannot either, it fails with why.
    pub fn rebind(&mut self, stored: &Arc<Object>) -> Result<Plan, ApiError> {
        let endpoint =
            self.api.catalog.of_object(&self.view, stored).ok_or_else(no_such_resource)?;
        let live = live_value(&endpoint, stored);
        let (mut bound, write) =
            (live.clone(), Write { old: Some(&live), subresource: "", now: self.now });
        match self.pass_gate(&endpoint.kind, &mut bound, &write).refusal {
            Some(refusal) if bound == live => Err(refusal),
            _ => at_once(self.update(&endpoint, stored, &live, live.clone(), "", None)),
        }
    }

    /// The server reads the sink and changes the subjects with its own rights, so the writer of a
    /// binding must have those.
    pub(super) fn permit_sink_binding(
        &self,
        new: &Value,
        old: Option<&Value>,
    ) -> Result<(), ApiError> {
        let is_aimed_anew = old.is_none_or(|old| old["spec"] != new["spec"]);
        let Some(binding) = Binding::read(new).filter(|_| is_aimed_anew) else { return Ok(()) };
        let sink = binding.sink.iter().map(|sink| ("get", sink));
        let mut uses = sink.chain([("patch", &binding.subject)]);
        uses.try_for_each(|(verb, target)| self.permit_use(verb, target)).map_err(|why| {
            let why = format_args!("it would use a right that its writer lacks: {why}");
            ApiError::forbidden(&insula_sink::RESOURCE, new.at("metadata.name").text(), why)
        })
    }

    /// A kind that is not served yet could turn out to be any in its group, of either scope.
    fn permit_use(&self, verb: &str, target: &Reference) -> Result<(), String> {
        let Reference { api_version, kind, namespace, name } = target;
        let endpoint = self.api.catalog.by_kind(&self.view, api_version, kind);
        let plural = endpoint.as_ref().map_or("*", |it| it.kind.plural());
        let is_namespaced = endpoint.as_ref().map_or(verb == "patch", |it| it.kind.namespaced);
        let namespace = if is_namespaced { namespace.as_str() } else { "" };
        let action =
            Action { verb, group: target.group(), plural, namespace, name, ..Action::default() };
        self.rights().require(&action).map(drop).map_err(|refusal| match endpoint {
            Some(_) => refusal.to_string(),
            None => format!("{refusal}, which it takes while {api_version} has no kind {kind}"),
        })
    }
}
