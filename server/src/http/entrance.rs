//! Authenticates a request, and lets it into its workspace.

use std::fmt::Display;
use std::sync::Arc;

use axum::http::header;
use axum::http::request::Parts;
use insula_access::{Action, Rights, impersonate};
use insula_apis::cluster::ClusterRef;
use insula_apis::time::Timestamp;
use insula_apis::user::PRIVILEGED_GROUP;
use insula_apis::{ApiError, ClusterId, Reason, Resource, User};
use insula_identity::{AUDIENCE, Identity};
use insula_storage::{Key, Snapshot};
use insula_workspace_controller::phase::is_inactive;
use smol_str::{SmolStr, format_smolstr};

use super::path::{Route, Target};
use super::{App, Connection, header_text};
use crate::catalog::Catalog;
use crate::verbs::{find_cluster, path_of};
use crate::views::{self, Passage, View, Visit};

/// Before a user's name, makes it a tenant's. No workspace's name starts so.
pub const USER_TENANT: char = ':';

/// Proof that a request has come through the gate of its workspace.
#[derive(Clone)]
pub struct Pass {
    pub identity: Arc<Identity>,
    /// As the headers name it, and as it was admitted.
    impersonated: Option<Arc<(User, User)>>,
    /// Absent in a wildcard request, and in one for the server's version.
    pub cluster: Option<ClusterId>,
    /// Whose bindings decide.
    pub authority: ClusterId,
    /// Decides in place of those bindings, for a request under `/services/`.
    pub view: Option<Arc<dyn View>>,
}

impl App {
    /// A certificate outranks a token, as upstream.
    pub(super) async fn authenticate(
        &self,
        connection: &Connection,
        head: &Parts,
        state: &Snapshot,
    ) -> Result<Arc<Identity>, ApiError> {
        let now = self.api.clock.now();
        if let Some(identity) = connection.identity.as_ref().filter(|it| it.holds(state, now)) {
            return Ok(identity.clone());
        }
        let credentials =
            header_text(head, header::AUTHORIZATION).and_then(|it| it.split_once(' '));
        let identity = match credentials {
            Some((scheme, token)) if scheme.eq_ignore_ascii_case("bearer") => {
                self.authenticator.identify(token.trim(), state, now).await
            }
            _ => None,
        };
        if let Some(identity) = identity.filter(|identity| identity.is_meant_for(AUDIENCE)) {
            return Ok(identity);
        }
        let user = Box::pin(self.api.plugins.authenticate(head)).await?;
        user.map(|user| Arc::new(user.into()))
            .ok_or_else(|| ApiError::new(Reason::Unauthorized, "Unauthorized"))
    }
}

/// Only those who may enter every workspace learn that one is absent.
fn denied(user: &User, action: &Action) -> ApiError {
    action.refusal(user, "access denied")
}

fn enter<'a>(
    user: &'a User,
    state: &'a Snapshot,
    cluster: ClusterId,
    action: &Action,
) -> Result<Rights<'a>, ApiError> {
    let rights = Rights::of(user, state, cluster);
    match rights.may_enter() {
        true => Ok(rights),
        false if cluster.is_system() => Err(action.refusal(
            user,
            &format!("only {PRIVILEGED_GROUP} may go outside /clusters/<workspace>"),
        )),
        false => Err(denied(user, action)),
    }
}

/// An inactive workspace serves only what it takes to make it active again.
fn require_active(
    state: &Snapshot,
    cluster: Option<ClusterId>,
    action: &Action,
) -> Result<(), ApiError> {
    let cluster = cluster.and_then(|id| state.get(id, &Key::LOGICAL_CLUSTER));
    let Some(cluster) = cluster.filter(|it| is_inactive(it)) else { return Ok(()) };
    let resource = Resource::LOGICAL_CLUSTERS;
    if Resource::new(action.group, action.plural) == resource
        || action.path.is_some_and(|path| path.starts_with("/openapi"))
    {
        return Ok(());
    }
    let why = "logical cluster is marked inactive";
    Err(ApiError::forbidden(&resource, cluster.cluster().as_str(), why))
}

/// A view takes no paths: looking one up would tell of workspaces that are no part of it.
fn cluster_in_view(
    named: Option<ClusterRef>,
    user: &User,
    action: &Action,
) -> Result<Option<ClusterId>, ApiError> {
    const HINT: &str = "this URL goes on with /clusters/* or /clusters/<id>, where the id is an \
        object's kcp.io/cluster annotation";
    match named {
        None => Err(ApiError::new(Reason::NotFound, HINT)),
        Some(ClusterRef::Wildcard) => Ok(None),
        Some(ClusterRef::Path(id)) => match ClusterId::parse(id).filter(|_| !id.contains(':')) {
            None => Err(action.refusal(user, HINT)),
            id => Ok(id),
        },
    }
}

impl Pass {
    pub fn obtain(
        identity: Arc<Identity>,
        head: &Parts,
        target: &Target,
        action: &Action,
        state: &Snapshot,
    ) -> Result<Self, ApiError> {
        let user = &identity.user;
        let view = target.service.map(|it| views::find(it).ok_or_else(|| denied(user, action)));
        let (view, named) = (view.transpose()?, target.cluster.map(ClusterRef::parse).transpose()?);
        let (cluster, authority) = match named {
            _ if let Some(view) = &view => {
                (cluster_in_view(named, user, action)?, view.authority())
            }
            None => match (user.home(), target.route) {
                (Some(home), _) => (Some(home), home),
                (None, Route::Version) => (None, ClusterId::ROOT),
                (None, _) => (Some(ClusterId::SYSTEM_ADMIN), ClusterId::SYSTEM_ADMIN),
            },
            Some(ClusterRef::Wildcard) => (None, ClusterId::SYSTEM_ADMIN),
            Some(ClusterRef::Path("system:admin")) => {
                (Some(ClusterId::SYSTEM_ADMIN), ClusterId::SYSTEM_ADMIN)
            }
            Some(ClusterRef::Path(path)) => match find_cluster(state, path) {
                Ok((id, _)) => (Some(id), id),
                Err(absent) if user.is_operator() => {
                    return Err(absent);
                }
                Err(_) => return Err(denied(user, action)),
            },
        };
        let wanted = wanted_user(head)?;
        let admitted = admit(user, wanted.as_ref(), state, authority, action)?;
        let impersonated = wanted.zip(admitted).map(Arc::new);
        Ok(Self { impersonated, identity, cluster, authority, view })
    }

    pub fn user(&self) -> &User {
        self.impersonated().unwrap_or(&self.identity.user)
    }

    pub fn impersonated(&self) -> Option<&User> {
        self.impersonated.as_deref().map(|(_, admitted)| admitted)
    }

    /// Names whose limits the request counts toward. Everybody may enter `root`, so there, and
    /// outside workspaces, each user is a tenant.
    pub fn tenant(&self, state: &Snapshot) -> SmolStr {
        let path = state.cluster(self.authority).and_then(|view| path_of(view)).unwrap_or_default();
        match path.strip_prefix("root:").and_then(|below| below.split(':').next()) {
            Some(top) => top.into(),
            None => format_smolstr!("{USER_TENANT}{}", self.identity.user.name),
        }
    }

    /// Shows `granted` why the action is allowed. Returns the view's terms, if there is a view.
    pub fn authorize<'a>(
        &'a self,
        action: &Action<'a>,
        catalog: &Catalog,
        state: &Snapshot,
        granted: impl FnOnce(&dyn Display),
    ) -> Result<Option<Box<Passage<'a>>>, ApiError> {
        let (user, cluster) = (self.user(), self.cluster);
        let Some(view) = self.view.as_deref() else {
            require_active(state, cluster, action)?;
            granted(&Rights::of(user, state, self.authority).require(action)?);
            return Ok(None);
        };
        let permit = view.permit(&Visit { catalog, state, user, cluster, action: *action })?;
        require_active(state, cluster, action)?;
        granted(&permit.reason);
        Ok(Some(Box::new(Passage { view, caller: user, cluster, action: *action, permit })))
    }

    /// Whether the same request would get through the gate now.
    pub fn still_admits(&self, action: &Action, state: &Snapshot, now: Timestamp) -> bool {
        let wanted = self.impersonated.as_deref().map(|(wanted, _)| wanted);
        self.identity.holds(state, now)
            && admit(&self.identity.user, wanted, state, self.authority, action).is_ok()
    }
}

/// Takes the user through the gate, and then whom it wants to be. Returns the latter, completed.
fn admit(
    user: &User,
    wanted: Option<&User>,
    state: &Snapshot,
    cluster: ClusterId,
    action: &Action,
) -> Result<Option<User>, ApiError> {
    let rights = enter(user, state, cluster, action)?;
    let Some(wanted) = wanted else { return Ok(None) };
    let admitted = impersonate(&rights, wanted.clone(), cluster)?;
    enter(&admitted, state, cluster, action)?;
    Ok(Some(admitted))
}

/// Reads the `Impersonate-*` headers.
fn wanted_user(head: &Parts) -> Result<Option<User>, ApiError> {
    let mut wanted = None::<User>;
    for (name, value) in &head.headers {
        let Some(part) = name.as_str().strip_prefix("impersonate-") else { continue };
        let user = wanted.get_or_insert_default();
        let value = SmolStr::new(String::from_utf8_lossy(value.as_bytes()));
        match (part, part.strip_prefix("extra-")) {
            ("user", _) => user.name = value,
            ("uid", _) => user.uid = value,
            ("group", _) => user.groups.to_mut().push(value),
            (_, Some(key)) => {
                let key = percent_encoding::percent_decode_str(key).decode_utf8_lossy();
                user.extra.entry(key.into()).or_default().push(value);
            }
            _ => return Err(ApiError::bad_request(format_args!("the header {name} is unknown"))),
        }
    }
    if wanted.as_ref().is_some_and(|user| user.name.is_empty()) {
        return Err(ApiError::bad_request("requested impersonation without impersonating a user"));
    }
    Ok(wanted)
}
