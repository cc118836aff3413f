//! The URLs of a type's initializer and terminator. They reach the workspaces that wait for it.

use std::sync::Arc;

use insula_access::{Action, Rights, Rule};
use insula_apis::json::Json;
use insula_apis::user::{ADMIN_GROUP, PRIVILEGED_GROUP, SCOPES_EXTRA};
use insula_apis::{ApiError, ClusterId, Resource, User};
use insula_storage::{Change, Cluster, Entries, Guard, Key, Object};
use insula_workspace_controller::phase::PHASE_LABEL;
use serde::Deserialize;
use smol_str::{SmolStr, format_smolstr};

use super::{Permit, View, Visit, Window};
use crate::catalog::Endpoint;
use crate::tenancy::{Duty, Spec, WORKSPACE_TYPES};

#[derive(Clone)]
pub struct Waiting {
    duty: &'static Duty,
    /// Where the type is. It need not exist any longer for its controller to finish.
    home: ClusterId,
    type_name: SmolStr,
    /// The key and value that a LogicalCluster has while this is pending there.
    label: (String, String),
}

impl Waiting {
    pub fn for_initializer(segments: &[&str]) -> Option<Arc<dyn View>> {
        Self::parse(&Duty::INITIALIZE, segments.first()?)
    }

    pub fn for_terminator(segments: &[&str]) -> Option<Arc<dyn View>> {
        Self::parse(&Duty::TERMINATE, segments.first()?)
    }

    fn parse(duty: &'static Duty, name: &str) -> Option<Arc<dyn View>> {
        let (home, type_name) = name.rsplit_once(':').filter(|(_, name)| !name.is_empty())?;
        let (home, type_name) = (ClusterId::parse(home)?, type_name.into());
        Some(Arc::new(Self { duty, home, type_name, label: duty.label(name) }))
    }

    fn name(&self) -> SmolStr {
        format_smolstr!("{}:{}", self.home, self.type_name)
    }

    /// The server derives both labels on every write, so they cannot be forged.
    fn is_awaited_by(&self, cluster: &Object) -> bool {
        let (meta, (key, hash)) = (cluster.meta(), &self.label);
        meta.label(PHASE_LABEL) == Some(self.duty.phase) && meta.label(key) == Some(hash)
    }

    fn permit_logical_clusters(&self, visit: &Visit, permit: Permit) -> Result<Permit, ApiError> {
        let permit = Permit { window: Some(Arc::new(self.clone())), ..permit };
        match (visit.action.verb, visit.action.subresource) {
            ("get" | "list" | "watch", _) => Ok(permit),
            ("update" | "patch", "status") => {
                Ok(Permit { finishes: Some((self.duty, self.name())), ..permit })
            }
            _ => Err(visit.refusal("a LogicalCluster can be changed here only through its status")),
        }
    }

    fn permit_content(
        &self,
        visit: &Visit,
        cluster: &Object,
        mut permit: Permit,
    ) -> Result<Permit, ApiError> {
        let key = Key::new(&WORKSPACE_TYPES, "", &self.type_name);
        let Some(definition) = visit.state.get(self.home, &key) else {
            return Err(visit.refusal("the workspace type no longer exists"));
        };
        permit.rests_on.push(definition.clone());
        let (noun, rules) = (self.duty.noun, Spec::of(definition).permissions(self.duty));
        if !rules.is_empty() {
            return match rules.iter().any(|rule| rule.allows(&visit.action)) {
                true => Ok(Permit { rules: Some(rules.to_vec()), ..permit }),
                false => {
                    Err(visit.refusal(&format!("the type's {noun}Permissions do not allow it")))
                }
            };
        }
        let (creator, rules) = creator_within(cluster);
        let rights = Rights::of(&creator, visit.state, cluster.cluster()).lent(rules.as_deref());
        if !rights.allows(&visit.action) {
            return Err(visit.refusal("it acts as the workspace's creator, who may not"));
        }
        Ok(Permit { acts_as: Some(creator), rules, ..permit })
    }
}

/// The workspace's creator, with its rights there and no others. Whoever wrote a type must not get
/// to be an operator because one used it, so an operator becomes a plain admin.
fn creator_within(cluster: &Object) -> (User, Option<Vec<Rule>>) {
    let mut creator = User::deserialize(cluster.value().at("spec.createdBy")).unwrap_or_default();
    let rules = creator.is_operator().then(Rule::everything);
    creator.groups.to_mut().retain(|group| group != PRIVILEGED_GROUP && group != ADMIN_GROUP);
    let scope = format_smolstr!("cluster:{}", cluster.cluster());
    creator.extra.insert(SCOPES_EXTRA.into(), vec![scope]);
    (creator, rules)
}

impl View for Waiting {
    fn authority(&self) -> ClusterId {
        self.home
    }

    fn permit(&self, visit: &Visit) -> Result<Permit, ApiError> {
        let rights = Rights::of(visit.user, visit.state, self.home);
        let grant =
            rights.require(&Action::on(self.duty.verb, &WORKSPACE_TYPES, "", &self.type_name))?;
        let mut permit = Permit { reason: grant.to_string(), ..Permit::default() };
        let cluster = visit.content().and_then(|content| content.get(&Key::LOGICAL_CLUSTER));
        let cluster = cluster.filter(|it| self.is_awaited_by(it));
        if visit.cluster.is_some() && cluster.is_none() {
            let why =
                format!("the workspace does not wait for the {} {}", self.duty.noun, self.name());
            return Err(visit.refusal(&why));
        }
        permit.rests_on.extend(cluster.cloned());
        let Action { group, plural, path, .. } = visit.action;
        match cluster {
            _ if path.is_some() => Ok(permit),
            _ if Resource::new(group, plural) == Resource::LOGICAL_CLUSTERS => {
                self.permit_logical_clusters(visit, permit)
            }
            Some(cluster) => self.permit_content(visit, cluster, permit),
            None => Err(visit.refusal("only logicalclusters can be read across workspaces here")),
        }
    }

    fn endpoints(&self, visit: &Visit) -> Vec<Endpoint> {
        match visit.content() {
            Some(content) => visit.catalog.all(content),
            None => Vec::from_iter(
                visit.catalog.by_resource(&Cluster::default(), &Resource::LOGICAL_CLUSTERS),
            ),
        }
    }

    fn endpoint(&self, visit: &Visit, version: &str) -> Option<Endpoint> {
        let (Action { group, plural, .. }, nothing) = (visit.action, Cluster::default());
        visit.catalog.by_url(visit.content().unwrap_or(&nothing), group, version, plural)
    }
}

impl Window for Waiting {
    fn shows(&self, _: &Cluster, object: &Object) -> bool {
        self.is_awaited_by(object)
    }

    fn grounds(&self) -> Vec<Resource> {
        vec![Resource::LOGICAL_CLUSTERS]
    }

    fn is_moved_by(&self, change: &Change) -> bool {
        let waits = |it: &Option<Arc<Object>>| it.as_ref().is_some_and(|it| self.is_awaited_by(it));
        waits(&change.before) != waits(&change.after)
    }

    fn listing(&self) -> Option<SmolStr> {
        Some(SmolStr::new_static(self.duty.phase))
    }

    /// The one write that is permitted takes the object out of the window.
    fn admit(&self, _: &Cluster, _: Option<&Object>, _: &Object) -> Result<(), ApiError> {
        Ok(())
    }
}

/// Lists the LogicalClusters that wait, so that finding them does not take a look at all others.
pub struct WaitingIndex;

impl Guard for WaitingIndex {
    fn prepare(&self, object: &Object, entries: &mut Entries) {
        if object.key().resource == Resource::LOGICAL_CLUSTERS {
            let phase = object.meta().label(PHASE_LABEL);
            let duty = Duty::BOTH.into_iter().find(|duty| phase == Some(duty.phase));
            entries.listings.extend(duty.map(|duty| SmolStr::new_static(duty.phase)));
        }
    }
}
