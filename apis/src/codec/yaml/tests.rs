use serde_json::{Value, json};

use super::*;

fn value(text: &str) -> Value {
    parse(text.as_bytes()).unwrap().value
}

#[test]
fn scalars_follow_yaml_1_1() {
    assert_eq!(
        value(
            "[yes, Off, yEs, 'no', ~, 0644, 0x1F, -0b11, 1_000, 08, 1e3, .5, 1.0, 1:30, 2001-01-01]"
        ),
        json!([
            true,
            false,
            "yEs",
            "no",
            null,
            420,
            31,
            -3,
            1000,
            8,
            1000,
            0.5,
            1,
            "1:30",
            "2001-01-01"
        ]),
    );
    assert_eq!(value("[!!str 1, !!int '2', !!binary aGk=, !other 3]"), json!(["1", 2, "hi", "3"]));
    assert_eq!(parse(b"a: .inf").unwrap_err(), "yaml: JSON has no value for .inf");
}

#[test]
fn keys_become_strings() {
    assert_eq!(value("on: a\n010: b\n'on': c"), json!({"true": "a", "8": "b", "on": "c"}));
    assert!(parse(b"~: a").unwrap_err().contains("key must be"));
}

#[test]
fn only_the_first_document_counts() {
    let text = "\u{feff}# A comment.\r\n---\r\na: |\r\n  b\r\n  c\r\nd:\r\n---\r\ne: 1\r\n";
    assert_eq!(value(text), json!({"a": "b\nc\n", "d": null}));
    assert_eq!(value("# Nothing.\n"), Value::Null);
}

#[test]
fn merged_keys_may_be_overridden_without_being_duplicates() {
    let parsed = parse(b"a: &a {p: 1, q: 1}\nb: {<<: [*a, {q: 2, r: 2}], p: 3}\nc: [{d: 1, d: 2}]");
    let Parsed { value, duplicates } = parsed.unwrap();
    assert_eq!(value["b"], json!({"p": 3, "q": 1, "r": 2}));
    assert_eq!(duplicates, ["c[0].d"]);
}

#[test]
fn braces_may_hold_json_or_yaml() {
    assert_eq!(value(r#"{"a": "\ud83d\ude00", "b": 2.0}"#), json!({"a": "😀", "b": 2}));
    assert_eq!(value("{a: b}"), json!({"a": "b"}));
}

#[test]
fn aliases_cannot_grow_a_document_without_bound() {
    let levels = |item: fn(usize) -> String, count| {
        let lines = (0..count).map(|level| format!("k{}: &a{0} [{}]\n", level + 1, item(level)));
        parse(format!("k0: &a0 x\n{}", lines.collect::<String>()).as_bytes()).unwrap_err()
    };
    let wide = levels(|level| format!("*a{level},").repeat(9), 20);
    assert_eq!(wide, "yaml: document contains excessive aliasing");
    assert_eq!(levels(|level| format!("*a{level}"), 200), "yaml: exceeded max depth");
    assert_eq!(parse("- ".repeat(200).as_bytes()).unwrap_err(), "yaml: exceeded max depth");
    assert_eq!(parse(b"&a [*a]").unwrap_err(), "yaml: an anchor contains itself");
}

#[test]
fn printing_quotes_what_another_reader_could_mistake() {
    let printed = print(&json!({"a": [{"b": "no", "c": "1:30"}, []], "d": {"e": "apps/v1"}}));
    assert_eq!(printed, "a:\n- b: \"no\"\n  c: \"1:30\"\n- []\nd:\n  e: apps/v1\n");
}

fn random_text(random: &mut fastrand::Rng) -> String {
    const PIECES: [&str; 22] = [
        "a", "y", "null", "1", "e", ".", " ", ":", "-", "#", "\n", "\"", "\\", "<<", "\0",
        "\u{85}", "é", "[", "]", "&a", "*a", "{",
    ];
    let text: String = (0..random.usize(..5)).map(|_| random.choice(PIECES).unwrap()).collect();
    if random.u8(..20) == 0 { text.repeat(500) } else { text }
}

fn random_value(random: &mut fastrand::Rng, depth: usize) -> Value {
    let size = 0..random.usize(..4);
    match random.u8(if depth == 0 { 2..7 } else { 0..7 }) {
        0 => size.map(|_| random_value(random, depth - 1)).collect(),
        1 => size.map(|_| (random_text(random), random_value(random, depth - 1))).collect(),
        2 => random.i64(..).into(),
        3 => random.choice([json!(null), json!(true), json!(1e-7), json!(-2.5e30)]).unwrap(),
        _ => random_text(random).into(),
    }
}

#[test]
fn any_value_survives_printing() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..2000 {
        let original = random_value(&mut random, 4);
        assert_eq!(value(&print(&original)), original);
    }
}

#[test]
fn random_text_is_read_or_refused() {
    let mut random = fastrand::Rng::with_seed(2);
    let mut text = || (0..4).map(|_| random_text(&mut random)).collect::<String>();
    let refused = (0..2000).filter(|_| parse(text().as_bytes()).is_err()).count();
    assert!((1..2000).contains(&refused));
}
