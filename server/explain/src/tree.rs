//! Answers a TreeReview: the workspaces below one, as far as the caller could find them by listing.

use std::collections::VecDeque;

use insula_apis::json::Json;
use insula_apis::{ClusterId, Kind, Resource};
use insula_native::Definition;
use insula_native::schema::{count, fields, list, text};
use insula_storage::{Key, Object, Snapshot};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::kind::flag;

const USUAL_LIMIT: usize = 100;
const HIGHEST_LIMIT: usize = 500;
/// A search gives up after this many workspaces.
const MOST_VISITS: usize = 2_000_000;
const VISITS_IN_A_STEP: usize = 500;

pub fn kind() -> Kind {
    let description = "Asks for a page of this workspace's children, or searches all workspaces \
        below it. It is not stored, and looks only where the caller may list workspaces.";
    let mut limit = count("The most workspaces to answer with. The default is 100.");
    (limit["minimum"], limit["maximum"]) = (1.into(), HIGHEST_LIMIT.into());
    let spec = json!({
        "search": text("Part of a name or, if it has a colon, of a path from this workspace."),
        "after": text("Leaves out the children up to this name, and all below them."),
        "limit": limit,
    });
    let workspace = json!({
        "path": text("Its path from this workspace."),
        "phase": text("Its phase."),
        "type": text("The name of its type."),
        "children": count("How many workspaces it has, if the caller may list them."),
    });
    Definition::new("TreeReview", "treereviews", description)
        .cluster_scoped()
        .spec(fields("The question.", spec))
        .status(json!({
            "workspaces": list("Nearest first, then by name.", fields("One workspace.", workspace)),
            "children": count("How many children this workspace has."),
            "truncated": flag("There may be more."),
        }))
        .review()
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Spec {
    search: String,
    after: String,
    limit: Option<usize>,
}

/// Goes breadth first, in short steps, so that others can be served in between.
pub struct Walk<'a, F> {
    state: &'a Snapshot,
    top: ClusterId,
    may_list: F,
    search: String,
    limit: usize,
    /// Each with its path and a colon. The first is being read, and has been up to `after`.
    parents: VecDeque<(ClusterId, String)>,
    after: Option<Key>,
    visits: usize,
    found: Vec<Value>,
}

impl<'a, F: Fn(ClusterId) -> bool> Walk<'a, F> {
    /// `may_list` tells whether the caller may list a cluster's workspaces. It must hold for `top`.
    pub fn new(spec: &Spec, state: &'a Snapshot, top: ClusterId, may_list: F) -> Self {
        Self {
            state,
            top,
            may_list,
            search: spec.search.to_lowercase(),
            limit: spec.limit.unwrap_or(USUAL_LIMIT),
            parents: [(top, String::new())].into(),
            after: Some(Key::new(&Resource::WORKSPACES, "", &spec.after)),
            visits: 0,
            found: Vec::new(),
        }
    }

    /// Returns the review's `status` once the walk has ended.
    pub fn step(&mut self) -> Option<Value> {
        let (state, pause) = (self.state, self.visits + VISITS_IN_A_STEP);
        while let Some((parent, prefix)) = self.parents.front().cloned() {
            let (view, after) = (state.cluster(parent), self.after.take());
            let workspaces = view.map(|it| it.list(&Resource::WORKSPACES, "", after.as_ref()));
            for workspace in workspaces.into_iter().flatten() {
                self.visit(workspace, &prefix, view.and_then(|it| it.child(&workspace.key().name)));
                if self.found.len() > self.limit || self.visits > MOST_VISITS {
                    return Some(self.status(true));
                }
                if self.visits == pause {
                    self.after = Some(workspace.key().clone());
                    return None;
                }
            }
            self.parents.pop_front();
        }
        Some(self.status(false))
    }

    fn visit(&mut self, workspace: &Object, prefix: &str, child: Option<ClusterId>) {
        self.visits += 1;
        let name = &workspace.key().name;
        let path = || format!("{prefix}{name}");
        let is_wanted = match self.search.contains(':') {
            true => path().contains(&self.search),
            false => name.contains(&self.search),
        };
        if is_wanted {
            let value = workspace.value_without_managed_fields();
            let (phase, kind) =
                (value.at("status.phase").text(), value.at("spec.type.name").text());
            let mut item = json!({"path": path(), "phase": phase, "type": kind});
            item.set("children", child.filter(|it| (self.may_list)(*it)).map(|it| self.count(it)));
            self.found.push(item);
        }
        let is_worth_entering =
            |it: &ClusterId| !self.search.is_empty() && self.count(*it) > 0 && (self.may_list)(*it);
        if let Some(child) = child.filter(is_worth_entering) {
            self.parents.push_back((child, path() + ":"));
        }
    }

    fn count(&self, parent: ClusterId) -> u64 {
        self.state.cluster(parent).map_or(0, |view| view.count(&Resource::WORKSPACES, ""))
    }

    fn status(&mut self, truncated: bool) -> Value {
        self.found.truncate(self.limit);
        json!({"workspaces": self.found, "children": self.count(self.top), "truncated": truncated})
    }
}
