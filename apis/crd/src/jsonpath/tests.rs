use serde_json::{Value, json};

use super::JsonPath;
use crate::testing::{parse, rows};

fn sample() -> Value {
    json!({
        "list": [{"a": "x", "b": 1}, {"a": "y)", "b": 2, "c": true}, {"a": "z", "b": 3}],
        "map": {"a.b/c": "dotted"},
    })
}

#[test]
fn a_path_finds_its_first_match() {
    let table = r#"
        .list[*].a | "x"
        .list[-1].a | "z"
        .list[1:3:2].b | 2
        .list[2,0].b | 3
        .list[?(@.a=="y)")].b | 2
        .list[?(@.a != 'x')].b | 2
        .list[?(@.b>2)].a | "z"
        .list[?(@.c)].b | 2
        .list[?(@.c==true)].b | 2
        .map.a\.b/c | "dotted"
        .map['a\.b/c'] | "dotted"
        .map.* | "dotted"
        ..c | true
        .map['a.b/c'] | null
        .list[3] | null
        .list[0:4] | null
        .list[?(@.b=="1")] | null
        .map[0] | null
    "#;
    for [path, expected] in rows(table) {
        let (parsed, object) = (JsonPath::parse(path).expect(path), sample());
        assert_eq!(
            parsed.first(&object, &mut Default::default()).unwrap_or(&Value::Null),
            &parse(expected),
            "{path}"
        );
    }
}

#[test]
fn a_malformed_path_does_not_parse() {
    for path in [".a[", ".a[b]", ".a[?(@.b]", ".a[1:2:3:4]", ".a,b", "....a", ".a['b]"] {
        assert!(JsonPath::parse(path).is_none(), "{path}");
    }
}

#[test]
fn a_path_that_multiplies_its_matches_gives_up() {
    let deep = (0..60).fold(json!(1), |inner, _| json!([inner]));
    assert!(
        JsonPath::parse(&"[0,0]".repeat(3))
            .unwrap()
            .first(&deep, &mut Default::default())
            .is_some()
    );
    assert!(
        JsonPath::parse(&"[0,0]".repeat(60))
            .unwrap()
            .first(&deep, &mut Default::default())
            .is_none()
    );
}

#[test]
fn no_text_makes_it_panic() {
    let pieces: Vec<_> =
        r#". .. [ ] [?( )] * @ .list .a == < ! : , - 1 9223372036854775807 ' " \ é } true"#
            .split(' ')
            .collect();
    let (mut random, object, mut found) = (fastrand::Rng::with_seed(7), sample(), 0);
    for _ in 0..30_000 {
        let path: String =
            (0..random.usize(1..9)).map(|_| pieces[random.usize(..pieces.len())]).collect();
        found += usize::from(
            JsonPath::parse(&path)
                .is_some_and(|it| it.first(&object, &mut Default::default()).is_some()),
        );
    }
    assert!(found > 100, "only {found} paths were good enough to find something");
}
