//! The refusal of an apply that would change other managers' fields.

use std::fmt::Write;

use insula_apis::{ApiError, Reason};

use super::entry::{Entry, Identity, UPDATE};
use crate::fields::{Fields, set, step};

/// A long key repeats in the path of everything below it, so the list has to be cut somewhere.
const MOST_LISTED_BYTES: usize = 1 << 20;

pub struct Conflicts<'a>(Vec<(Identity<'a>, Fields)>);

impl<'a> Conflicts<'a> {
    pub fn find(others: &'a [Entry], written: &Fields) -> Self {
        let overlap = |entry: &'a Entry| {
            let fields = set::intersection(entry.fields(), written);
            (!fields.is_empty()).then(|| (entry.identity(), fields))
        };
        Self(others.iter().filter_map(overlap).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn excuse(&mut self, excused: &Fields) {
        self.0.retain_mut(|(_, fields)| {
            set::subtract(fields, excused);
            !fields.is_empty()
        });
    }

    /// Fails with a 409 if there are any.
    pub fn refuse(mut self) -> Result<(), ApiError> {
        if self.is_empty() {
            return Ok(());
        }
        // Upstream lists a manager's subresources ahead of the manager itself.
        self.0.sort_unstable_by_key(|(owner, _)| {
            (
                Identity { subresource: "", ..*owner },
                owner.subresource.is_empty(),
                owner.subresource,
            )
        });
        let mut room = MOST_LISTED_BYTES;
        let (mut causes, mut lines) = (Vec::new(), Vec::new());
        for (identity, fields) in &self.0 {
            let (owner, mut paths) = (describe(*identity), Vec::new());
            list_paths(fields, &mut String::new(), &mut |path| {
                room = room.saturating_sub(path.len() + owner.len());
                paths.push(path.to_owned());
                room > 0
            });
            lines.push(format!("conflicts with {owner}:\n- {}", paths.join("\n- ")));
            causes.extend(paths.into_iter().map(|path| (format!("conflict with {owner}"), path)));
        }
        let message = match causes.as_slice() {
            [(cause, path)] => format!("Apply failed with 1 conflict: {cause}: {path}"),
            all => format!("Apply failed with {} conflicts: {}", all.len(), lines.join("\n")),
        };
        let add = |error: ApiError, (cause, path): (String, String)| {
            error.with_cause("FieldManagerConflict", &path, cause)
        };
        Err(causes.into_iter().fold(ApiError::new(Reason::Conflict, message), add))
    }
}

fn describe(owner: Identity) -> String {
    let mut text = format!("{:?}", owner.name);
    if !owner.subresource.is_empty() {
        _ = write!(text, " with subresource {:?}", owner.subresource);
    }
    if owner.operation == UPDATE {
        _ = write!(text, " using {}", owner.api_version);
    }
    text
}

/// Reports a node's members, then what is below its children, until `report` says to stop.
fn list_paths(node: &Fields, path: &mut String, report: &mut impl FnMut(&str) -> bool) -> bool {
    let mut children: Vec<_> = set::children(node).collect();
    children.sort_by(|a, b| step::compare(a.0, b.0));
    let members = children.iter().filter(|(_, child)| set::is_member(child));
    let parents = children.iter().filter(|(_, child)| !child.is_empty());
    let length = path.len();
    let mut visits = members.map(|child| (child, false)).chain(parents.map(|child| (child, true)));
    visits.all(|((step, child), descends)| {
        path.truncate(length);
        path.push_str(&step::show(step));
        if descends { list_paths(child, path, report) } else { report(path) }
    })
}
