//! Carries a change that was made in a part of an object over to the whole.

use std::collections::HashMap;

use serde_json::{Map, Value};

pub fn without_nulls(value: &Value) -> Value {
    match value {
        Value::Array(items) => items.iter().map(without_nulls).collect(),
        Value::Object(fields) => {
            let present = fields.iter().filter(|(_, field)| !field.is_null());
            present.map(|(name, field)| (name.clone(), without_nulls(field))).collect()
        }
        other => other.clone(),
    }
}

/// `before` is what a shape saw of `whole`, and `after` what was made of that.
pub fn apply(whole: &mut Value, before: &Value, after: &Value) {
    if before == after {
        return;
    }
    if whole.is_null() && after.is_object() {
        *whole = Map::new().into();
    }
    match (whole, before, after) {
        (Value::Object(whole), _, Value::Object(fields)) => {
            whole.retain(|name, _| before[name].is_null() || !after[name].is_null());
            for (name, new) in
                fields.iter().filter(|(name, it)| !it.is_null() && before[name] != **it)
            {
                apply(whole.entry(name).or_insert(Value::Null), &before[name], new);
            }
        }
        (Value::Array(whole), Value::Array(before), Value::Array(after))
            if whole.len() == before.len() =>
        {
            let item = |(origin, new): (Option<usize>, _)| {
                let Some(origin) = origin else { return without_nulls(new) };
                let mut item = whole[origin].clone();
                apply(&mut item, &before[origin], new);
                item
            };
            *whole = origins(before, after).into_iter().zip(after).map(item).collect();
        }
        (whole, ..) => *whole = without_nulls(after),
    }
}

/// For each item of `after`, the position that it had in `before`.
fn origins(before: &[Value], after: &[Value]) -> Vec<Option<usize>> {
    for key in ["name", "type"] {
        let named = before.iter().enumerate().filter_map(|(at, it)| Some((it[key].as_str()?, at)));
        let mut positions: HashMap<_, _> = named.collect();
        if positions.len() == before.len() {
            return after.iter().map(|item| positions.remove(item[key].as_str()?)).collect();
        }
    }
    if before.len() == after.len() {
        return (0..after.len()).map(Some).collect();
    }
    let mut is_free = vec![true; before.len()];
    let mut take_equal = |item: &Value| {
        let found = (0..before.len()).find(|at| is_free[*at] && before[*at] == *item)?;
        is_free[found] = false;
        Some(found)
    };
    let equal: Vec<_> = after.iter().map(&mut take_equal).collect();
    let changed_in_place = |at: usize| {
        let is_alike = |old: &Value| ["name", "type"].iter().all(|key| old[key] == after[at][key]);
        before.get(at).is_some_and(|old| is_free[at] && is_alike(old)).then_some(at)
    };
    equal
        .into_iter()
        .enumerate()
        .map(|(at, found)| found.or_else(|| changed_in_place(at)))
        .collect()
}

#[cfg(test)]
mod tests {
    use serde::{Deserialize, Serialize};
    use serde_json::{Value, json};

    use crate::shapes::{Addressable, Condition, Conditions, EnvVar, WithPodTemplate};
    use crate::{edit, read};

    fn workload(containers: Value) -> Value {
        let pod =
            json!({"metadata": {"creationTimestamp": null}, "spec": {"containers": containers}});
        json!({"spec": {"replicas": 2, "template": pod}, "other": [1, null]})
    }

    #[test]
    fn named_items_keep_their_unknown_fields_as_they_change_and_move() {
        let mut object = workload(json!([
            {"name": "a", "ports": [1]},
            {"name": "b", "ports": [2], "env": [{"name": "X", "valueFrom": {"k": 1}}]},
            {"name": "c", "ports": [3]},
        ]));
        edit(&mut object, |it: &mut WithPodTemplate| {
            let containers = &mut it.spec.template.spec.containers;
            containers.remove(0);
            containers[0].env.insert(0, EnvVar::new("Y", "1"));
            containers.reverse();
        })
        .unwrap();
        let env = json!([{"name": "Y", "value": "1"}, {"name": "X", "valueFrom": {"k": 1}}]);
        let left = json!([{"name": "c", "ports": [3]}, {"name": "b", "ports": [2], "env": env}]);
        assert_eq!(object, workload(left));
    }

    #[test]
    fn unnamed_items_go_by_position_or_content() {
        #[derive(Serialize, Deserialize)]
        struct Step {
            size: u8,
        }
        let steps = |sizes: &[(u8, &str)]| {
            sizes.iter().map(|(size, tag)| json!({"size": size, "tag": tag})).collect::<Value>()
        };
        let mut object = steps(&[(1, "a"), (2, "b"), (3, "c")]);
        edit(&mut object, |it: &mut Vec<Step>| it.iter_mut().for_each(|it| it.size += 1)).unwrap();
        assert_eq!(object, steps(&[(2, "a"), (3, "b"), (4, "c")]));
        edit(&mut object, |it: &mut Vec<Step>| it.remove(0)).unwrap();
        assert_eq!(object, steps(&[(3, "b"), (4, "c")]));
    }

    #[test]
    fn the_defaults_of_a_shape_are_not_written() {
        let mut object = json!({"spec": {}});
        edit(&mut object, |_: &mut WithPodTemplate| {}).unwrap();
        edit(&mut object, |it: &mut Conditions| it.set(Condition::new("Ready", true))).unwrap();
        let status = json!({"conditions": [{"type": "Ready", "status": "True"}]});
        assert_eq!(object, json!({"spec": {}, "status": status}));
    }

    #[test]
    fn a_field_that_is_unset_goes_and_its_neighbours_stay() {
        let mut object = json!({"status": {"address": {"url": "http://a", "audience": "b"}}});
        edit(&mut object, |it: &mut Addressable| it.status.address.url = None).unwrap();
        assert_eq!(object, json!({"status": {"address": {"audience": "b"}}}));
        assert!(read::<Addressable>(&json!({"status": {"address": "http://a"}})).is_err());
    }
}
