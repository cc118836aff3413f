//! From a method and a resource's path to a verb, and from its result to a reply.

use std::sync::Arc;

use axum::http::{StatusCode, header};
use axum::response::Response;
use insula_apis::json::Json;
use insula_apis::{ApiError, Kind, Reason, name};
use insula_storage::{Cluster, Revision};

use super::accept::{Form, Syntax, negotiate};
use super::audit::CreatedName;
use super::path::ResourcePath;
use super::render::Renderer;
use super::{Exchange, body, header_text, intent, reply};
use crate::catalog::{Catalog, Endpoint};
use crate::verbs::{Api, Call, Effect, Filter, Written, no_such_resource, scale_kind};
use crate::views::Window;

pub fn method_not_allowed(suffix: &str) -> ApiError {
    let message =
        format_args!("the server does not allow this method on the requested resource{suffix}");
    ApiError::new(Reason::MethodNotAllowed, message).with_details(|_| {})
}

/// The verbs that a path takes; an error if it is not one of this kind's.
fn verbs_at(kind: &Kind, path: &ResourcePath) -> Result<&'static [&'static str], ApiError> {
    const OF_A_PART: &[&str] = &["get", "patch", "update"];
    let own = || kind.subresources.iter().find(|it| it.name == path.subresource).map(|it| it.verbs);
    let verbs = match (kind.namespaced, !path.namespace.is_empty(), path.subresource) {
        (false, true, _) => None,
        (true, false, _) => {
            (path.name.is_empty() && !kind.conduct.create_only).then_some(&["list", "watch"][..])
        }
        (_, _, "") if kind.conduct.create_only && !path.name.is_empty() => None,
        (_, _, "") => Some(kind.verbs()),
        (_, _, "status") => kind.has_status.then_some(OF_A_PART),
        (_, _, "scale") => kind.scale.is_some().then_some(OF_A_PART),
        _ => own(),
    };
    verbs.ok_or_else(|| match kind.conduct.custom && !path.subresource.is_empty() {
        true => ApiError::not_found(&kind.resource, path.name),
        false => no_such_resource(),
    })
}

impl Exchange<'_> {
    fn endpoint(
        &self,
        path: &ResourcePath,
        verb: &str,
        view: &Cluster,
    ) -> Result<Endpoint, ApiError> {
        let ResourcePath { group, version, plural, .. } = *path;
        if let Some(passage) = self.passage {
            let state = self.api.store.snapshot();
            let endpoint =
                passage.view.endpoint(&passage.visit(&self.api.catalog, &state), version);
            let identity = plural.split_once(':').map(|(_, identity)| identity);
            let fits =
                |it: &Endpoint| identity.is_none() || identity == it.kind.stored_as.identity();
            return endpoint.filter(fits).ok_or_else(no_such_resource);
        }
        if let Some((plural, identity)) = plural.split_once(':').filter(|_| self.cluster.is_none())
        {
            let state = self.api.store.snapshot();
            let endpoint = self.api.catalog.by_identity(&state, group, version, plural, identity);
            return endpoint.ok_or_else(no_such_resource);
        }
        let across_workspaces = || {
            let accept = header_text(self.head, header::ACCEPT);
            let wants_metadata =
                matches!(negotiate(accept, verb == "list", true), Ok((_, Form::Metadata(_))));
            let can_be_custom = group.contains('.')
                && !self.api.catalog.is_built_in(&insula_apis::Resource::new(group, plural));
            (self.cluster.is_none() && wants_metadata && can_be_custom)
                .then(|| Catalog::across_workspaces(group, version, plural))
        };
        self.api
            .catalog
            .by_url(view, group, version, plural)
            .or_else(across_workspaces)
            .ok_or_else(no_such_resource)
    }

    pub(super) async fn serve_resource(
        self,
        path: ResourcePath<'_>,
        view: Arc<Cluster>,
        body: axum::body::Body,
    ) -> Result<Response, ApiError> {
        let accept = header_text(self.head, header::ACCEPT);
        self.dispatch(path, view, body).await.or_else(|error| {
            match negotiate(accept, false, false) {
                Ok((syntax, _)) if syntax != Syntax::Json => Ok(reply::failure_in(syntax, &error)),
                _ => Err(error),
            }
        })
    }

    async fn dispatch(
        mut self,
        path: ResourcePath<'_>,
        view: Arc<Cluster>,
        body: axum::body::Body,
    ) -> Result<Response, ApiError> {
        let verb = intent::verb(&self.head.method, &path, &self.query).unwrap_or_default();
        let endpoint = self.endpoint(&path, verb, &view)?;
        if self.is_export(&endpoint.kind.resource, path.subresource) {
            return Box::pin(self.export()).await;
        }
        if !verbs_at(&endpoint.kind, &path)?.contains(&verb) {
            return Err(method_not_allowed(""));
        }
        if let Some(complaint) = name::path_segment(path.name).first() {
            return Err(ApiError::bad_request(format_args!(
                "Name parameter invalid: {:?}: {complaint}",
                path.name
            )));
        }
        self.query.check_timeout()?;
        self.notes.warnings.extend(endpoint.kind.deprecation.clone());
        let ResourcePath { namespace, name, subresource, .. } = path;
        match verb {
            "list" => return self.list(self.filter(endpoint, namespace, name)?).await,
            "watch" => return self.watch(self.filter(endpoint, namespace, name)?),
            _ => {}
        }
        let cluster =
            self.cluster.ok_or_else(|| method_not_allowed(" in the `*` logical cluster"))?;
        let call = Call { cluster, endpoint, namespace, name, subresource };
        if verb == "get" {
            return self.get(&call, view).await;
        }
        // A slow upload must not keep this state of the workspace alive.
        drop(view);
        if self.is_import(&call, verb) {
            return Box::pin(self.import(&call, body)).await;
        }
        let bytes = body::read(body, self.patience).await?;
        match verb {
            "delete" | "deletecollection" => self.delete(&call, bytes).await,
            _ => self.write(&call, verb, bytes).await,
        }
    }

    pub(super) fn filter(
        &self,
        endpoint: Endpoint,
        namespace: &str,
        name: &str,
    ) -> Result<Filter, ApiError> {
        let [labels, fields] = ["labelSelector", "fieldSelector"].map(|it| self.query.text(it));
        let mut filter = Filter::new(endpoint, namespace, name, labels, fields)?;
        filter.window = self.window().cloned();
        filter.spans_identities = filter.endpoint.is_across_workspaces();
        Ok(filter)
    }

    fn window(&self) -> Option<&Arc<dyn Window>> {
        self.passage?.permit.window.as_ref()
    }

    pub(super) fn renderer(
        &self,
        endpoint: &Endpoint,
        is_list: bool,
    ) -> Result<(Syntax, Renderer), ApiError> {
        let (syntax, form) = negotiate(
            header_text(self.head, header::ACCEPT),
            is_list,
            endpoint.kind.conduct.custom,
        )?;
        let is_indented =
            syntax == Syntax::Json && matches!(self.query.text("pretty"), "true" | "1");
        let renderer = Renderer::new(
            endpoint.clone(),
            form,
            self.query.text("includeObject"),
            self.api.clock.clone(),
        )?;
        Ok((if is_indented { Syntax::IndentedJson } else { syntax }, renderer))
    }

    async fn get(&self, call: &Call<'_>, view: Arc<Cluster>) -> Result<Response, ApiError> {
        let presentation = self.renderer(&call.endpoint, false)?;
        if let Some(revision) = self.query.revision().map_err(ApiError::unclassified)? {
            self.api.snapshot_no_older_than(revision)?;
        }
        let is_shown = |it: &&Arc<_>| self.window().is_none_or(|window| window.shows(&view, it));
        let object =
            view.get(&call.key()).filter(is_shown).ok_or_else(|| call.not_found())?.clone();
        drop(view);
        let object = self.window().and_then(|it| it.recast(&object)).map_or(object, Arc::new);
        present(self.api, call, Written { object, effect: Effect::Kept }, presentation).await
    }
}

pub(super) async fn present(
    api: &Api,
    call: &Call<'_>,
    written: Written,
    (syntax, mut renderer): (Syntax, Renderer),
) -> Result<Response, ApiError> {
    let (object, effect) = (api.in_version(&call.endpoint, written.object).await?, written.effect);
    let code = if effect == Effect::Created { StatusCode::CREATED } else { StatusCode::OK };
    if call.subresource == "scale" {
        call.endpoint.require_replicas(&object)?;
        let scale = Arc::new(object.reshaped(&call.endpoint.scale(&object)?));
        return Ok(renderer.of(scale_kind(&call.endpoint.kind)).reply(code, scale, syntax));
    }
    // The dry run of a create gives its object no version.
    if object.revision() == Revision(0) {
        let mut value = call.endpoint.value(&object);
        value.remove_at("metadata.resourceVersion");
        return Ok(reply::value(code, &value, syntax));
    }
    let name = call.name.is_empty().then(|| CreatedName(object.key().name.clone()));
    let mut response = renderer.reply(code, object, syntax);
    if let Some(name) = name {
        response.extensions_mut().insert(name);
    }
    Ok(response)
}
