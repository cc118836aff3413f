//! An input is a CEL rule, which is compiled, priced and run on one object.

use insula_apis::{Cursor, FieldErrors};
use insula_cel::RuleSet;
use serde_json::json;

pub fn run(input: &[u8]) -> Option<()> {
    let (int, text) = (json!({"type": "integer"}), json!({"type": "string", "maxLength": 20}));
    let list = |items| json!({"type": "array", "items": items, "maxItems": 9});
    let formatted = |format| json!({"type": "string", "format": format, "maxLength": 40});
    let schema = json!({
        "type": "object",
        "x-kubernetes-validations": [{"rule": str::from_utf8(input).ok()?}],
        "properties": {
            "i": int, "d": {"type": "number"}, "s": text, "absent": text, "ints": list(&int),
            "words": list(&text), "wait": formatted("duration"), "time": formatted("date-time"),
            "m": {"type": "object", "additionalProperties": int, "maxProperties": 9},
        },
    });
    let object = json!({
        "i": 7, "d": 1.5, "s": "héllo", "ints": [3, i64::MIN, i64::MAX], "words": ["a", ""],
        "wait": "74h", "time": "9999-12-31T23:59:59Z", "m": {"a": 1},
    });
    let (mut allowance, mut errors) = Default::default();
    let rules = RuleSet::compile(Cursor::named("schema", &schema), &mut allowance, &mut errors)?;
    rules.validate(&object, Some(&object), &mut FieldErrors::default());
    Some(())
}
