//! Everything in and below a workspace, from one snapshot.

use std::sync::Arc;

use insula_access::{Action, Rights};
use insula_apis::json::Json;
use insula_apis::{ApiError, ClusterId, Reason, Resource, User, time};
use insula_storage::{Cluster, Key, Object, Snapshot};
use insula_transfer::{Header, MOST_BYTES, MOST_OBJECTS, Writer};
use insula_workspace_controller::phase::is_inactive;

use super::{TYPE_ANNOTATION, below};
use crate::catalog::Endpoint;
use crate::tenancy::{SHARDS, WORKSPACE_TYPES, is_built_in};
use crate::verbs::{Api, path_of};

const PIECE_BYTES: usize = 64 << 10;
/// What a line takes beyond its object, its path and its resource.
const LINE_BYTES: usize = 64;

struct Line {
    workspace: Arc<str>,
    endpoint: Endpoint,
    object: Arc<Object>,
}

struct Survey<'a> {
    api: &'a Api,
    user: &'a User,
    state: &'a Snapshot,
    lines: Vec<Line>,
    bytes: usize,
}

impl Api {
    /// Refuses unless `user` may list all of it. The pieces of the file are made as they are taken.
    pub fn export(
        &self,
        top: ClusterId,
        user: &User,
    ) -> Result<impl Iterator<Item = Vec<u8>> + Send + use<>, ApiError> {
        let state = self.store.snapshot();
        let mut survey = Survey { api: self, user, state: &state, lines: Vec::new(), bytes: 0 };
        let mut waiting = vec![(String::new(), top)];
        while let Some((workspace, id)) = waiting.pop() {
            let children = survey.visit(&workspace, id)?;
            waiting.extend(children);
        }
        let mut lines = survey.lines;
        lines.sort_unstable_by_key(|line| line.object.created());

        let own = state.get(top, &Key::LOGICAL_CLUSTER).map(|it| it.value()).unwrap_or_default();
        let mut writer = Some(Writer::new(&Header {
            workspace: state.cluster(top).and_then(|it| path_of(it)).unwrap_or_default().into(),
            r#type: own.at("metadata.annotations")[TYPE_ANNOTATION].text().into(),
            exported: time::format(self.clock.now()).to_string(),
            secrets: lines
                .iter()
                .filter(|it| it.object.key().resource == Resource::SECRETS)
                .count(),
        }));
        let mut lines = lines.into_iter();
        Ok(std::iter::from_fn(move || {
            let open = writer.as_mut()?;
            let piece = lines.find_map(|line| {
                line.write(open);
                open.piece(PIECE_BYTES)
            });
            piece.or_else(|| writer.take().map(Writer::finish))
        }))
    }
}

/// These are in `root`, but describe the server.
fn is_the_servers(object: &Object) -> bool {
    let Key { resource, name, .. } = object.key();
    *resource == SHARDS || *resource == WORKSPACE_TYPES && is_built_in(object.cluster(), name)
}

impl Line {
    fn write(&self, writer: &mut Writer) {
        let Self { workspace, endpoint, object } = self;
        let resource = endpoint.kind.resource.as_str();
        if endpoint.has_type_of(object) {
            return writer.add(workspace, resource, &endpoint.show(object).json());
        }
        let mut value = endpoint.value(object);
        endpoint.set_type(&mut value);
        writer.add(workspace, resource, value.to_string().as_bytes());
    }
}

impl Survey<'_> {
    /// Takes in one workspace, and returns its children.
    fn visit(
        &mut self,
        workspace: &str,
        id: ClusterId,
    ) -> Result<Vec<(String, ClusterId)>, ApiError> {
        let view = self.state.cluster(id).cloned().unwrap_or_default();
        let path = path_of(&view).unwrap_or(workspace);
        let refuse = |reason, why: &dyn std::fmt::Display| {
            ApiError::new(reason, format_args!("cannot export {path}: {why}"))
        };
        self.permit(id, &view).map_err(|why| refuse(Reason::Forbidden, &why))?;
        let shared: Arc<str> = workspace.into();
        for object in view.objects(None).filter(|it| !is_the_servers(it)) {
            let endpoint = self
                .endpoint(&view, object)
                .map_err(|why| refuse(Reason::Conflict, &format_args!("{} {why}", object.key())))?;
            let resource = endpoint.kind.resource.as_str();
            self.bytes += object.size() + workspace.len() + resource.len() + LINE_BYTES;
            if self.lines.len() == MOST_OBJECTS || self.bytes > MOST_BYTES {
                let why = format_args!(
                    "an export holds at most {MOST_OBJECTS} objects and {} MiB; export the \
                     workspaces below one by one, or use `insula backup`",
                    MOST_BYTES >> 20
                );
                return Err(ApiError::new(Reason::RequestEntityTooLarge, why));
            }
            self.lines.push(Line { workspace: shared.clone(), endpoint, object: object.clone() });
        }
        let names = view.list(&Resource::WORKSPACES, "", None).map(|it| &it.key().name);
        Ok(names.filter_map(|name| Some((below(workspace, name), view.child(name)?))).collect())
    }

    fn permit(&self, id: ClusterId, view: &Cluster) -> Result<(), String> {
        let rights = Rights::of(self.user, self.state, id);
        if !rights.may_enter() {
            return Err(format!("User {:?} may not enter it", self.user.name));
        }
        if view.get(&Key::LOGICAL_CLUSTER).is_some_and(|it| is_inactive(it)) {
            return Err("it is marked inactive".into());
        }
        view.resources("").try_for_each(|(stored_as, _)| {
            let endpoint = self.api.catalog.by_resource(view, &stored_as);
            let resource = endpoint.as_ref().map_or(&stored_as, |it| &it.kind.resource);
            let listing = Action::on("list", resource, "", "");
            rights.require(&listing).map(drop).map_err(|refusal| refusal.to_string())
        })
    }

    /// Fails for an object that no import could make again.
    fn endpoint(&self, view: &Cluster, object: &Object) -> Result<Endpoint, &'static str> {
        let Key { resource, namespace, .. } = object.key();
        let is_workspace = [Resource::WORKSPACES, Resource::LOGICAL_CLUSTERS].contains(resource);
        if is_workspace && object.meta().is_terminating() {
            return Err("is being deleted; wait for that, or ask `insula why`");
        }
        if !namespace.is_empty() && view.get(&Key::namespace(namespace)).is_none() {
            return Err("has lost its namespace; create that again, or delete the object");
        }
        let endpoint = self.api.catalog.of_object(view, object);
        endpoint.ok_or("is of a kind or version that is no longer defined; define it again")
    }
}
