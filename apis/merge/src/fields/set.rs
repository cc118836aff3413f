//! Sets of fields, held as the `FieldsV1` JSON that is stored, so that a write converts nothing.
//!
//! A node maps steps to nodes. It is a member of the set if it is empty or has the key `.`;
//! otherwise it only leads to members. The root is never a member.

use std::sync::LazyLock;

use serde_json::map::Entry;
use serde_json::{Map, Value};

use super::Shape;
use super::step::{self, Sent};

pub type Fields = Map<String, Value>;

const ITSELF: &str = ".";
pub static NONE: LazyLock<Fields> = LazyLock::new(Fields::new);

pub fn is_member(node: &Fields) -> bool {
    node.is_empty() || node.contains_key(ITSELF)
}

pub fn child<'a>(node: &'a Fields, step: &str) -> Option<&'a Fields> {
    node.get(step)?.as_object()
}

pub fn children(node: &Fields) -> impl Iterator<Item = (&str, &Fields)> {
    let steps = node.iter().filter(|(step, _)| *step != ITSELF);
    steps.filter_map(|(step, child)| Some((step.as_str(), child.as_object()?)))
}

/// Records whether a node is a member. False if nothing is left of it.
fn settle(node: &mut Fields, member: bool) -> bool {
    let marked = node.contains_key(ITSELF);
    let has_children = node.len() > usize::from(marked);
    match (marked, member && has_children) {
        (false, true) => drop(node.insert(ITSELF.into(), Fields::new().into())),
        (true, false) => drop(node.remove(ITSELF)),
        _ => {}
    }
    member || has_children
}

/// Adds a node with the given members below it, unless it would hold nothing.
pub fn attach(parent: &mut Fields, step: impl FnOnce() -> String, member: bool, mut below: Fields) {
    if settle(&mut below, member) {
        parent.insert(step(), below.into());
    }
}

/// Lets `edit` change what is below each child and, given whether it is a member, say whether it
/// is to be one.
pub fn edit_children(node: &mut Fields, mut edit: impl FnMut(&str, &mut Fields, bool) -> bool) {
    node.retain(|step, child| match child {
        Value::Object(child) if step != ITSELF => {
            let member = edit(step, child, is_member(child));
            settle(child, member)
        }
        _ => step == ITSELF,
    });
}

pub fn subtract(set: &mut Fields, other: &Fields) {
    if other.is_empty() {
        return;
    }
    edit_children(set, |step, below, member| {
        let Some(other) = child(other, step) else { return member };
        subtract(below, other);
        member && !is_member(other)
    });
}

pub fn add(set: &mut Fields, other: Fields) {
    for (step, other) in other {
        match (set.entry(step), other) {
            (Entry::Vacant(slot), other) => drop(slot.insert(other)),
            (Entry::Occupied(slot), Value::Object(other)) => {
                if let Value::Object(node) = slot.into_mut() {
                    let member = is_member(node) || is_member(&other);
                    add(node, other);
                    settle(node, member);
                }
            }
            _ => {}
        }
    }
}

pub fn intersection(set: &Fields, other: &Fields) -> Fields {
    let mut both = Fields::new();
    for (step, node) in children(set) {
        if let Some(other) = child(other, step) {
            let member = is_member(node) && is_member(other);
            attach(&mut both, || step.into(), member, intersection(node, other));
        }
    }
    both
}

pub fn is_subset(set: &Fields, other: &Fields) -> bool {
    children(set).all(|(step, node)| {
        child(other, step)
            .is_some_and(|other| (is_member(other) || !is_member(node)) && is_subset(node, other))
    })
}

/// The set of the one field at a dotted path.
pub fn single(path: &str) -> Fields {
    let wrap = |below: Fields, name| Fields::from_iter([(step::field(name), below.into())]);
    path.rsplit('.').fold(Fields::new(), wrap)
}

/// Removes the field at a dotted path with all that is below it.
pub fn exclude(set: &mut Fields, path: &str) {
    let (first, rest) = path.split_once('.').unwrap_or((path, ""));
    edit_children(set, |step, below, member| {
        match (step::field_name(step) == Some(first), rest) {
            (false, _) => {}
            (true, "") => {
                below.clear();
                return false;
            }
            (true, _) => exclude(below, rest),
        }
        member
    });
}

/// Removes the fields that nobody ever owns.
pub fn drop_untracked(shape: Shape, set: &mut Fields) {
    edit_children(set, |step, below, member| match step::field_name(step) {
        Some("metadata") if shape.entry("metadata").is_metadata() => {
            drop_untracked(shape.entry("metadata"), below);
            false
        }
        Some(name) => member && !shape.is_untracked(name),
        None => member,
    });
}

/// Whoever owned part of what the schema now calls atomic owns all of it.
pub fn follow_schema(shape: Shape, set: &mut Fields) {
    edit_children(set, |step, below, member| {
        if below.is_empty() {
            return member;
        }
        let shape =
            step::field_name(step).map_or_else(|| shape.element(), |name| shape.entry(name));
        if shape.is_atomic() {
            below.clear();
            return true;
        }
        follow_schema(shape, below);
        member
    });
}

/// The fields that a configuration states.
pub fn stated(shape: Shape, value: &Value) -> Fields {
    let mut set = Fields::new();
    for (name, value) in shape.entries(value).into_iter().flatten() {
        let named = shape.named(name);
        let shape = named.unwrap_or_else(|| shape.element());
        // Naming a struct or a keyed list claims only what is in it.
        let only_leads = shape.items(value).is_some()
            || shape.entries(value).is_some_and(|entries| !entries.is_empty());
        let member = named.is_none() || !only_leads;
        attach(&mut set, || step::field(name), member, stated(shape, value));
    }
    for item in shape.items(value).into_iter().flatten() {
        // Pruning tries out objects whose items have lost their keys; those match nothing owned.
        let key = shape.key(item).unwrap_or_default();
        // Items that share a key are owned together, as a whole.
        let below =
            if set.contains_key(&key) { Fields::new() } else { stated(shape.element(), item) };
        attach(&mut set, || key, true, below);
    }
    set
}

/// Reads a set that a client wrote.
pub fn read(sent: Value) -> Option<Fields> {
    let mut set = Fields::new();
    let sent = match sent {
        Value::Object(sent) => sent,
        Value::Null => return Some(set),
        _ => return None,
    };
    for (step, node) in sent.into_iter().filter(|(step, _)| step != ITSELF) {
        match step::read(step) {
            Sent::Known(step) => {
                let marked = node.get(ITSELF).is_some();
                let below = read(node)?;
                attach(&mut set, || step, marked || below.is_empty(), below);
            }
            Sent::Unknown => {}
            Sent::Malformed => return None,
        }
    }
    Some(set)
}
