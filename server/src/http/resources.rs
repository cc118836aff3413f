//! From a method and a resource's path to a verb, and from its result to a reply.

use std::sync::Arc;

use axum::http::{StatusCode, header};
use axum::response::Response;
use insula_apis::json::Json;
use insula_apis::{ApiError, Kind, Reason, name};
use insula_storage::{Cluster, Revision};
use serde_json::{Value, json};

use super::accept::{Form, Syntax, negotiate};
use super::audit::CreatedName;
use super::path::ResourcePath;
use super::query::{WriteQuery, as_stated};
use super::render::Renderer;
use super::{Exchange, body, header_text, intent, reply};
use crate::catalog::{Catalog, Endpoint};
use crate::reviews;
use crate::verbs::{
    Api, Body, Call, Edit, Effect, FieldValidation, Filter, Verb, WriteOptions, Written,
    no_such_resource, scale_kind,
};
use crate::views::Window;

const ORPHANED_PODS: &str = "child pods are preserved by default when jobs are deleted; set \
    propagationPolicy=Background to remove them or set propagationPolicy=Orphan to suppress this \
    warning";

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

impl<'a> Exchange<'a> {
    pub(super) fn write_options<'o>(
        &self,
        WriteQuery { manager, dry_run, validation }: WriteQuery<'o>,
        stated: &'o (dyn Fn() -> Value + Sync),
    ) -> WriteOptions<'o>
    where
        'a: 'o,
    {
        let (user, stated, passage) = (self.user, Some(stated), self.passage);
        WriteOptions { user, manager, dry_run, validation, stated, passage }
    }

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

    fn filter(&self, endpoint: Endpoint, namespace: &str, name: &str) -> Result<Filter, ApiError> {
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

    async fn write(
        &mut self,
        call: &Call<'_>,
        verb: &str,
        bytes: bytes::Bytes,
    ) -> Result<Response, ApiError> {
        let (kind, content_type) =
            (&call.endpoint.kind, header_text(self.head, header::CONTENT_TYPE));
        let (edit, encoding) = match verb {
            "patch" => {
                let (edit, encoding) =
                    body::patch_type(content_type, kind, self.query.flag("force"))?;
                (Some(edit), encoding)
            }
            _ => {
                let is_custom = kind.conduct.custom && call.subresource != "scale";
                (
                    (verb == "update").then_some(Edit::Replace),
                    body::encoding(content_type, is_custom)?,
                )
            }
        };
        let (body, presentation) =
            (Body { bytes, encoding }, self.renderer(&call.endpoint, false)?);
        let user_agent = header_text(self.head, header::USER_AGENT).unwrap_or_default();
        let asked = self.query.write_options(edit, user_agent)?;
        let stated = || self.query.stated_write_options();
        let options = self.write_options(asked, &stated);

        if reviews::is_question(call) {
            let answering =
                reviews::answer(self.api, self.authenticator, call, options, &body, self.notes);
            return Ok(reply::value(
                StatusCode::CREATED,
                &Box::pin(answering).await?,
                presentation.0,
            ));
        }
        let is_request =
            edit.is_none() && (kind.conduct.create_only || !call.subresource.is_empty());
        let verb = match edit {
            Some(edit) => Verb::Edit(edit, &body),
            None if call.subresource == "eviction" => Verb::Evict(&body),
            None if is_request => Verb::Bind(&body),
            None => Verb::Create(&body),
        };
        let written = self.api.write(call, options, self.notes, verb).await?;
        if is_request {
            let status = json!({"kind": "Status", "apiVersion": "v1", "metadata": {}, "status": "Success", "code": 201});
            return Ok(reply::value(StatusCode::CREATED, &status, presentation.0));
        }
        present(self.api, call, written, presentation).await
    }

    async fn delete(&mut self, call: &Call<'_>, bytes: bytes::Bytes) -> Result<Response, ApiError> {
        let in_body = (!bytes.is_empty()).then(|| {
            let encoding = body::encoding(header_text(self.head, header::CONTENT_TYPE), false)?;
            Body { bytes, encoding }
                .parse()
                .map(|parsed| parsed.value)
                .map_err(ApiError::unclassified)
        });
        let mut asked = self.query.delete_options(in_body.transpose()?)?;
        if call.name.is_empty() && self.query.revision()?.is_some() {
            // There it is an option of the list.
            asked.preconditions.resource_version = None;
        }
        let deletion = asked.deletion()?;
        if deletion.propagation.is_none() && call.endpoint.kind.stored_as.as_str() == "jobs.batch" {
            self.notes.warnings.push(ORPHANED_PODS.into());
        }
        let options = WriteOptions {
            user: self.user,
            manager: "",
            dry_run: asked.is_dry_run(),
            validation: FieldValidation::Ignore,
            stated: Some(&|| as_stated(json!(asked))),
            passage: self.passage,
        };
        if call.name.is_empty() {
            let filter = self.filter(call.endpoint.clone(), call.namespace, "")?;
            return self.delete_collection(call, filter, options, &deletion).await;
        }

        let presentation = self.renderer(&call.endpoint, false)?;
        let verb = Verb::Delete { deletion: &deletion, of_collection: false };
        let written = self.api.write(call, options, self.notes, verb).await?;
        let (kind, effect) = (&call.endpoint.kind, written.effect);
        if effect == Effect::Removed && !kind.conduct.returns_deleted {
            let mut details =
                json!({"name": call.name, "kind": kind.plural(), "uid": written.object.meta().uid});
            details.set("group", Some(kind.group.as_str()).filter(|group| !group.is_empty()));
            let status = json!({"kind": "Status", "apiVersion": "v1", "metadata": {}, "status": "Success", "details": details});
            return Ok(reply::value(StatusCode::OK, &status, presentation.0));
        }
        let mut response = present(self.api, call, written, presentation).await?;
        if effect == Effect::Kept && asked.orphan_dependents == Some(false) {
            *response.status_mut() = StatusCode::ACCEPTED;
        }
        Ok(response)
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
