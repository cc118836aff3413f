//! Builds a graph out of what the caller may read.
//!
//! All hidden objects below a visible one share a single empty node, as do all above it. So the
//! graph tells that something is there, but not what or how much.

use std::collections::VecDeque;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use insula_apis::ClusterId;
use insula_apis::json::Json;
use insula_duck::shapes::Condition;
use insula_storage::{Cluster, Dependents, Object, Revision};

use crate::{Edge, Fate, Graph, Node, Relation, Scene, holdup};

const MOST_NODES: usize = 10_000;
const MOST_EDGES: usize = 4 * MOST_NODES;

/// It stays the same through an object's updates.
pub type Identity = (ClusterId, Revision);

pub fn identity(object: &Object) -> Identity {
    (object.cluster(), object.created())
}

/// A way down from one object to another.
pub struct Step<'a> {
    pub to: &'a Arc<Object>,
    relation: Relation,
    blocks: bool,
}

impl<'a> Step<'a> {
    pub fn to_content(to: &'a Arc<Object>) -> Self {
        Self::along(Relation::Contains, to)
    }

    pub fn along(relation: Relation, to: &'a Arc<Object>) -> Self {
        Self { to, relation, blocks: false }
    }

    pub fn to_dependents(
        view: &'a Cluster,
        owner: &'a Object,
        which: Dependents,
    ) -> impl Iterator<Item = Self> {
        view.dependents(owner, which).map(|to| {
            let blocks = to.meta().owners.iter().any(|it| it.blocks && it.uid == owner.meta().uid);
            Self { to, relation: Relation::Owns, blocks }
        })
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Side {
    Above,
    Below,
}

pub struct Drawing<'a> {
    pub scene: Scene<'a>,
    graph: Graph,
    positions: HashMap<Identity, usize>,
    stand_ins: HashMap<(usize, Side), usize>,
    linked: HashSet<(usize, usize, Relation)>,
    descended: HashSet<Identity>,
    /// Of the workspaces below the one that is asked.
    paths: HashMap<ClusterId, String>,
}

impl<'a> Drawing<'a> {
    pub fn new(scene: Scene<'a>) -> Self {
        let (graph, positions, stand_ins, linked, descended, paths) = Default::default();
        Self { scene, graph, positions, stand_ins, linked, descended, paths }
    }

    pub fn finish(self) -> Graph {
        self.graph
    }

    pub fn shows(&self, object: &Object) -> bool {
        self.scene.host.may_read(object.cluster(), object.key())
    }

    pub fn has_descended_from(&self, object: &Object) -> bool {
        self.descended.contains(&identity(object))
    }

    /// `None`, here and below, means that the graph is full.
    pub fn add(&mut self, node: Node) -> Option<usize> {
        self.graph.truncated |= self.graph.nodes.len() == MOST_NODES;
        (!self.graph.truncated).then(|| {
            self.graph.nodes.push(node);
            self.graph.nodes.len() - 1
        })
    }

    /// The node of an object that the drawing [`shows`](Self::shows).
    pub fn node(&mut self, object: &Object) -> Option<usize> {
        if let Some(position) = self.positions.get(&identity(object)) {
            return Some(*position);
        }
        let workspace = self.paths.get(&object.cluster()).cloned().unwrap_or_default();
        let position = self.add(Node { workspace, ..describe(object) })?;
        self.positions.insert(identity(object), position);
        Some(position)
    }

    /// The node for whatever is hidden on one side of another.
    pub fn stand_in(&mut self, neighbour: usize, side: Side) -> Option<usize> {
        if self.graph.nodes[neighbour].hidden {
            return Some(neighbour);
        }
        if let Some(position) = self.stand_ins.get(&(neighbour, side)) {
            return Some(*position);
        }
        let position = self.add(Node { hidden: true, ..Node::default() })?;
        self.stand_ins.insert((neighbour, side), position);
        Some(position)
    }

    pub fn link(&mut self, edge: Edge) -> Option<()> {
        let Edge { from, to, relation, blocks } = edge;
        let ends_hidden = self.graph.nodes[to].hidden;
        self.graph.truncated |= self.graph.edges.len() == MOST_EDGES;
        if self.graph.truncated {
            return None;
        }
        if !(ends_hidden && from == to) && self.linked.insert((from, to, relation)) {
            self.graph.edges.push(Edge { blocks: blocks && !ends_hidden, ..edge });
        }
        Some(())
    }

    /// Draws a visible object and all that `steps` lead to from it, nearest first.
    pub fn descend(
        &mut self,
        top: &'a Object,
        steps: impl Fn(&'a Object) -> Vec<Step<'a>>,
    ) -> Option<()> {
        let mut unexplored = VecDeque::from([(top, self.node(top)?)]);
        while let Some((object, from)) = unexplored.pop_front() {
            if !self.descended.insert(identity(object)) {
                continue;
            }
            for Step { to: below, relation, blocks } in steps(object) {
                let is_shown = self.name_workspace(object, below) && self.shows(below);
                let to =
                    if is_shown { self.node(below) } else { self.stand_in(from, Side::Below) }?;
                self.link(Edge { from, to, relation, blocks })?;
                if below.cluster() == object.cluster() || self.paths.contains_key(&below.cluster())
                {
                    unexplored.push_back((below, to));
                }
            }
        }
        Some(())
    }

    /// Returns false for a step into a workspace whose name is hidden.
    fn name_workspace(&mut self, above: &Object, below: &Object) -> bool {
        if above.cluster() == below.cluster() || self.paths.contains_key(&below.cluster()) {
            return true;
        }
        let name = &above.key().name;
        let path = match self.paths.get(&above.cluster()) {
            Some(parent) => format!("{parent}:{name}"),
            None => name.to_string(),
        };
        self.shows(above) && self.paths.insert(below.cluster(), path).is_none()
    }

    pub fn set_fates(&mut self, fate: impl Fn(Identity) -> Fate) {
        for (identity, position) in &self.positions {
            let node = &mut self.graph.nodes[*position];
            let is_going_anyway = !node.deletion_timestamp.is_empty();
            node.fate = Some(if is_going_anyway { Fate::Deleted } else { fate(*identity) });
        }
    }
}

pub fn describe(object: &Object) -> Node {
    let (value, key) = (object.value(), object.key());
    let ready = value.at("status.conditions").items().iter().find(|it| it["type"] == "Ready");
    let ready: Condition = ready.and_then(|it| insula_duck::read(it).ok()).unwrap_or_default();
    let unless_ready = |text: Option<&str>, most| {
        text.filter(|_| ready.status != "True").unwrap_or_default().chars().take(most).collect()
    };
    Node {
        api_version: object.api_version().into(),
        kind: object.kind().into(),
        namespace: key.namespace.to_string(),
        name: key.name.to_string(),
        uid: object.meta().uid.to_string(),
        ready: ready.status.chars().take(16).collect(),
        reason: unless_ready(ready.reason.as_deref(), 64),
        message: unless_ready(ready.message.as_deref(), 256),
        deletion_timestamp: value.at("metadata.deletionTimestamp").text().into(),
        grace_period_seconds: value.at("metadata.deletionGracePeriodSeconds").int(),
        held_by: holdup::holds(object, &value),
        ..Node::default()
    }
}
