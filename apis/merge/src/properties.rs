//! What holds for any input, tried on seeded random ones.

use fastrand::Rng;
use insula_apis::json::Json;
use insula_apis::schema::{Schema, Type};
use serde_json::{Map, Value, json};

use crate::fixtures::{builtin, manager, object, thing};
use crate::*;

const WORDS: &str = "a b name port spec metadata containers env finalizers managedFields items set \
    free $patch delete replace $retainKeys $setElementOrder/containers $setElementOrder/finalizers \
    $deleteFromPrimitiveList/finalizers fieldsV1 f:spec . k:{} é op path from value add move copy \
    /spec/containers/-1 /spec/-";

fn pick<'a>(rng: &mut Rng, words: &'a str) -> &'a str {
    rng.choice(words.split(' ').collect::<Vec<_>>()).unwrap()
}

fn junk(rng: &mut Rng, depth: u8) -> Value {
    match rng.u8(..if depth == 0 { 3 } else { 8 }) {
        0 => Value::Null,
        1 => rng.i8(-1..2).into(),
        2 => pick(rng, WORDS).into(),
        3 | 4 => (0..rng.u8(..3)).map(|_| junk(rng, depth - 1)).collect(),
        _ => (0..rng.u8(..5)).map(|_| (pick(rng, WORDS), junk(rng, depth - 1))).collect(),
    }
}

/// A value of the schema, with no empty list or map.
fn sound(rng: &mut Rng, schema: &Schema) -> Value {
    match (schema.kind, &schema.element) {
        (Type::Array, Some(item)) => (0..rng.u8(1..3)).map(|_| sound(rng, item)).collect(),
        (Type::Object, Some(entry)) => json!({pick(rng, "a b"): sound(rng, entry)}),
        (Type::Object, None) => {
            let mut entries = Map::new();
            for _ in 0..3 {
                let field = rng.choice(&schema.fields).unwrap();
                entries.insert(field.name.to_string(), sound(rng, &field.schema));
            }
            entries.into()
        }
        (Type::Any, _) if rng.bool() => json!({pick(rng, "a b"): sound(rng, schema)}),
        (Type::String, _) => pick(rng, "a b c").into(),
        _ => rng.u8(..2).into(),
    }
}

#[test]
fn a_repeated_apply_changes_nothing_and_conflicts_with_nobody() {
    let (kind, mut applied) = (thing(), 0);
    for seed in 0..100 {
        let (mut rng, mut live) = (Rng::with_seed(seed), None);
        for second in 0..10 {
            let spec = sound(&mut rng, kind.schema.entry("spec").unwrap());
            let (config, name) = (object(&kind, json!({"spec": spec})), pick(&mut rng, "a b c"));
            let first =
                apply(&kind, live.as_ref(), config.clone(), &manager(name, second), rng.bool());
            let Ok(first) = first else { continue };
            let again = apply(&kind, Some(&first), config, &manager(name, 99), false);
            assert_eq!(again.as_ref(), Ok(&first), "seed {seed}");
            (live, applied) = (Some(first), applied + 1);
        }
    }
    assert!(applied > 500);
}

#[test]
fn junk_is_refused_or_leaves_an_object() {
    let kinds = [builtin("v1", "Pod"), thing()];
    let (mut rng, mut refused) = (Rng::with_seed(1), 0);
    for _ in 0..2000 {
        let (kind, manager) = (rng.choice(&kinds).unwrap(), manager("kubectl", 0));
        let mut junk_object = || {
            let meta = json!({"finalizers": junk(&mut rng, 1), "managedFields": junk(&mut rng, 4)});
            object(kind, json!({"metadata": meta, "spec": junk(&mut rng, 4)}))
        };
        let (live, mut sent) = (junk_object(), junk_object());
        let mut patched = [live.clone(), live.clone(), live.clone()];
        let outcomes = [
            merge_patch(&mut patched[0], sent.clone()),
            strategic_merge_patch(&kind.schema, &mut patched[1], sent.clone()),
            json_patch(&mut patched[2], json!([junk(&mut rng, 2)])),
            apply(kind, Some(&live), sent.clone(), &manager, true).map(drop),
        ];
        refused += outcomes.iter().filter(|outcome| outcome.is_err()).count();
        record_update(kind, Some(&live), &mut sent, &manager);
        keep_times_if_unchanged(&live, &mut sent);
        assert!(patched.iter().chain([&sent]).all(|object| object["kind"] == kind.name.as_str()));
    }
    assert!((2000..6000).contains(&refused), "{refused} of 8000 were refused");
}

#[test]
fn the_fields_of_the_deepest_object_can_be_read_back() {
    let kind = thing();
    let deep = (0..125).fold(json!(1), |inner, _| json!({"a": inner}));
    let mut created = object(&kind, json!({"spec": {"free": deep}}));
    record_update(&kind, None, &mut created, &manager("a", 0));
    assert_eq!(created.at("metadata.managedFields").count(), 1);
    assert_eq!(serde_json::from_str::<Value>(&created.to_string()).unwrap(), created);
}
