//! Removing what an applier no longer states and nobody else owns.

use serde_json::Value;

use super::{Fields, Shape, set, step};

/// Removes from `object` the fields of `last` that are not `owned`. A struct or list goes too, with
/// any defaults in it, once nothing in it is owned.
pub fn prune(shape: Shape, object: &mut Value, mut last: Fields, mut owned: Fields) {
    let fields_of = |object: &Value| {
        let mut fields = set::stated(shape, object);
        claim_named_parents(shape, &mut fields);
        fields
    };
    let fields_without = |doomed: &Fields| {
        let mut rest = object.clone();
        remove(shape, &mut rest, doomed);
        fields_of(&rest)
    };
    claim_named_parents(shape, &mut last);
    claim_named_parents(shape, &mut owned);
    let mut lost = fields_of(object);

    let mut abandoned = lost.clone();
    set::subtract(&mut abandoned, &fields_without(&last));
    set::subtract(&mut abandoned, &owned);
    // Removing those can leave a parent with nothing to state, and then it is lost as well.
    set::subtract(&mut lost, &fields_without(&abandoned));
    remove(shape, object, &set::intersection(&lost, &last));
}

/// Makes a member of each named field that leads to one.
fn claim_named_parents(shape: Shape, fields: &mut Fields) {
    set::edit_children(fields, |step, below, member| {
        let named = step::field_name(step).and_then(|name| shape.named(name));
        claim_named_parents(named.unwrap_or_else(|| shape.element()), below);
        member || named.is_some()
    });
}

/// A map or list that loses all it holds becomes null.
fn remove(shape: Shape, value: &mut Value, doomed: &Fields) {
    let keeps = |step: &str, shape, value: &mut Value| match set::child(doomed, step) {
        Some(node) if set::is_member(node) => false,
        Some(node) => {
            remove(shape, value, node);
            true
        }
        None => true,
    };
    let emptied = match value {
        Value::Object(entries) => {
            entries.retain(|name, value| keeps(&step::field(name), shape.entry(name), value));
            entries.is_empty()
        }
        Value::Array(items) => {
            items.retain_mut(|item| {
                shape.key(item).map_or(true, |key| keeps(&key, shape.element(), item))
            });
            items.is_empty()
        }
        _ => false,
    };
    if emptied {
        *value = Value::Null;
    }
}
