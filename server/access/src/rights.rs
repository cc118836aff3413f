//! What one user may do in one workspace.

use std::borrow::Cow;
use std::fmt;
use std::ops::ControlFlow;

use insula_apis::json::Json;
use insula_apis::user::{ADMIN_GROUP, AUTHENTICATED_GROUP};
use insula_apis::{ApiError, ClusterId, User};
use insula_storage::{Cluster, Key, Object, Snapshot};

use crate::impersonation::IMPERSONATOR_EXTRA;
use crate::policy::{RoleRef, Subject};
use crate::roles::{Roles, Walk};
use crate::{Action, Rule, ceiling, defaults};

/// On a LogicalCluster: alternatives joined by `;`, each a list of groups joined by `,`.
pub const REQUIRED_GROUPS_ANNOTATION: &str = "authorization.kcp.io/required-groups";

pub struct Rights<'a> {
    user: &'a User,
    /// Who the user is to this workspace's bindings.
    known_as: Cow<'a, User>,
    cluster: ClusterId,
    state: &'a Snapshot,
    pub(crate) roles: Roles<'a>,
    /// Stand in for the user's bindings.
    lent: Option<&'a [Rule]>,
}

/// Why an action is allowed.
#[derive(Clone, Copy, Debug)]
pub enum Grant<'a> {
    Privilege,
    Lent,
    Default { role: &'static str, group: &'static str },
    Binding(&'a Object, Subject<'a>),
}

/// The name under which other workspaces can bind a service account.
pub fn name_outside_home(user: &User) -> Option<String> {
    let ((namespace, name), home) = user.service_account().zip(user.home())?;
    Some(format!("system:kcp:serviceaccount:{home}:{namespace}:{name}"))
}

/// [`Rights::is_operator`], without a look at the store.
pub fn is_operator_in(user: &User, cluster: ClusterId) -> bool {
    known_in(user, cluster).is_operator()
}

/// A confined identity keeps neither its name nor its groups in another workspace.
fn known_in(user: &User, cluster: ClusterId) -> Cow<'_, User> {
    let (home, is_in_scope) = (user.home(), user.is_in_scope(cluster));
    if is_in_scope && home.is_none_or(|home| home == cluster) {
        return Cow::Borrowed(user);
    }
    let name = name_outside_home(user).filter(|_| is_in_scope);
    let origin = home.filter(|_| is_in_scope).map(|home| format!("system:cluster:{home}"));
    Cow::Owned(User::authenticated(name.as_deref().unwrap_or("system:anonymous"), origin))
}

struct RequiredGroups(Box<str>);

impl<'a> Rights<'a> {
    pub fn of(user: &'a User, state: &'a Snapshot, cluster: ClusterId) -> Self {
        let view = |id| state.cluster(id).map(|view| &**view);
        let roles = Roles { local: view(cluster), shared: view(ClusterId::SYSTEM_ADMIN) };
        Self { user, known_as: known_in(user, cluster), cluster, state, roles, lent: None }
    }

    /// With these rules, if there are any, in place of all that the user is bound to.
    pub fn lent(self, rules: Option<&'a [Rule]>) -> Self {
        Self { lent: rules, ..self }
    }

    pub fn user(&self) -> &'a User {
        self.user
    }

    /// Whether the user administers every workspace.
    pub fn is_operator(&self) -> bool {
        self.known_as.is_operator()
    }

    /// The gate that comes before every request.
    pub fn may_enter(&self) -> bool {
        if self.cluster.is_system() {
            return self.known_as.is_privileged();
        }
        let Some(view) = self.roles.local else { return false };
        self.is_operator()
            || self.known_as.home() == Some(self.cluster)
            || (self.has_required_groups(view) && self.allows(&Action::on_url("access", "/")))
    }

    fn has_required_groups(&self, view: &Cluster) -> bool {
        let Some(cluster) = view.get(&Key::LOGICAL_CLUSTER) else { return false };
        let RequiredGroups(required) = cluster.memo(|cluster| {
            let cluster = cluster.value();
            RequiredGroups(
                cluster.at("metadata.annotations")[REQUIRED_GROUPS_ANNOTATION].text().into(),
            )
        });
        let has_all = |groups: &str| groups.split(',').all(|it| self.known_as.is_in(it.trim()));
        required.is_empty() || self.user.home().is_some() || required.split(';').any(has_all)
    }

    /// Does not include [`Rights::may_enter`].
    pub fn allows(&self, action: &Action) -> bool {
        self.grant(action).is_some()
    }

    pub fn require(&self, action: &Action) -> Result<Grant<'_>, ApiError> {
        self.grant(action).ok_or_else(|| match self.own_grant(action) {
            Some(_) if ceiling::is_reserved(action) => {
                action.refusal(self.user, "only the server uses this subresource")
            }
            Some(_) => {
                action.refusal(self.user, "the export's maximal permission policy denies it")
            }
            None => action.refusal(self.user, ""),
        })
    }

    pub fn grant(&self, action: &Action) -> Option<Grant<'_>> {
        if self.known_as.is_privileged() {
            return Some(Grant::Privilege);
        }
        self.own_grant(action)
            .filter(|_| !ceiling::is_reserved(action) && self.provider_allows(action))
    }

    fn provider_allows(&self, action: &Action) -> bool {
        let provider =
            self.roles.local.and_then(|it| ceiling::provider_over(self.state, it, action));
        provider.is_none_or(|provider| self.is_within_policy(provider, action))
    }

    /// Whether a provider's RBAC allows the action to this user as one of its consumers.
    pub fn is_within_policy(&self, provider: ClusterId, action: &Action) -> bool {
        let allows = |user: &User| {
            Rights::of(&ceiling::as_consumer(user), self.state, provider)
                .own_grant(action)
                .is_some()
        };
        // A consumer's admin can take any name there, which must not lift the provider's limit.
        let is_borrowed = self.user.extra.contains_key(IMPERSONATOR_EXTRA);
        self.known_as.is_privileged()
            || (!is_borrowed && allows(&self.known_as))
            || allows(&known_in(self.user, provider))
    }

    /// What this workspace's own RBAC says.
    fn own_grant(&self, action: &Action) -> Option<Grant<'_>> {
        let mut test = |grant, rule: &Rule| {
            if rule.allows(action) { ControlFlow::Break(grant) } else { ControlFlow::Continue(()) }
        };
        self.visit(action.namespace, &mut test).break_value()
    }

    /// Every rule that applies in a namespace, or without one cluster-wide.
    pub fn rules(&self, namespace: &str) -> Vec<&Rule> {
        let mut rules = Vec::new();
        let _ = self.visit::<()>(namespace, &mut |_, rule| {
            rules.push(rule);
            ControlFlow::Continue(())
        });
        rules
    }

    fn visit<'s, B>(
        &'s self,
        namespace: &str,
        visit: &mut dyn FnMut(Grant<'s>, &'s Rule) -> ControlFlow<B>,
    ) -> ControlFlow<B> {
        // A role aggregates other parts within the workspace than outside it, and the workspace
        // must not use up the selectors that the server's own bindings need.
        let (mut within, mut outside) = (Walk::default(), Walk::default());
        let mut through = |grant, roles: Roles<'s>, role: Option<_>| {
            let Some(role) = role else { return ControlFlow::Continue(()) };
            let walk = if roles.local.is_some() { &mut within } else { &mut outside };
            walk.through(roles, role, &mut |rule| visit(grant, rule))
        };
        let built_in = Roles::default();
        let default = |role, group| (Grant::Default { role, group }, built_in.cluster_role(role));
        if self.is_operator() {
            let (grant, role) = default(defaults::CLUSTER_ADMIN, ADMIN_GROUP);
            through(grant, built_in, role)?;
        }
        if let Some(rules) = self.lent {
            return rules.iter().try_for_each(|rule| visit(Grant::Lent, rule));
        }
        // A workspace's roles must not change what the server's own bindings grant.
        let shared = Roles { local: None, ..self.roles };
        let places = [
            (self.roles.local, "", self.roles),
            (self.roles.local.filter(|_| !namespace.is_empty()), namespace, self.roles),
            (self.roles.shared, "", shared),
        ];
        let groups = self.known_as.groups.iter().map(|group| Subject::Group(group));
        for subject in std::iter::once(Subject::User(&self.known_as.name)).chain(groups) {
            for (view, namespace, roles) in places {
                for binding in view.into_iter().flat_map(|it| subject.bindings(it, namespace)) {
                    let role = roles.find(RoleRef::of(binding), namespace);
                    through(Grant::Binding(binding, subject), roles, role)?;
                }
            }
        }
        if self.known_as.is_in(AUTHENTICATED_GROUP) {
            let in_root =
                (self.cluster == ClusterId::ROOT).then_some(defaults::FOR_EVERYBODY_IN_ROOT);
            for role in defaults::FOR_EVERYBODY.into_iter().chain(in_root) {
                let (grant, role) = default(role, AUTHENTICATED_GROUP);
                through(grant, built_in, role)?;
            }
        }
        ControlFlow::Continue(())
    }
}

/// The reason that an access review gives.
impl fmt::Display for Grant<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (binding, subject) = match *self {
            Self::Privilege | Self::Lent => return Ok(()),
            Self::Default { role, group } => {
                return write!(
                    f,
                    "RBAC: allowed by ClusterRoleBinding {role:?} of ClusterRole {role:?} to \
                     Group {group:?}"
                );
            }
            Self::Binding(binding, subject) => (binding, subject),
        };
        let (key, role) = (binding.key(), RoleRef::of(binding));
        let slash = if key.namespace.is_empty() { "" } else { "/" };
        let name = format!("{}{slash}{}", key.name, key.namespace);
        let kind = if role.is_cluster_role { "ClusterRole" } else { "Role" };
        write!(f, "RBAC: allowed by {} {name:?} of {kind} {:?} to ", binding.kind(), role.name)?;
        match subject {
            Subject::Group(group) => write!(f, "Group {group:?}"),
            Subject::User(name) => {
                match (User { name: name.into(), ..User::default() }).service_account() {
                    Some((namespace, name)) => write!(f, "ServiceAccount \"{name}/{namespace}\""),
                    None => write!(f, "User {name:?}"),
                }
            }
        }
    }
}
