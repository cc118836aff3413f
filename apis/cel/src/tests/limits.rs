//! Estimated cost, the budget at run time, and input that is meant to do harm.

use serde_json::{Value, json};

use super::expressions::{FAILING, REFUSED, cases};
use super::{assert_one, int, list, refusals, sample, text, validate, with_rule, with_rules};

#[test]
fn a_rule_is_refused_at_exactly_the_estimated_limit() {
    let costs = "
        self.i > 0 => 3
        self.s.contains('a') => 10
        self.s.matches('^[a-z]+$') => 20
        self.ints.all(x, x > 0) => 53
        self.words.all(a, self.words.exists_one(b, a == b)) => 1273
        self.words.map(x, x + 'a').size() > 0 => 235
        self.m.all(k, k.matches('abcd')) => 53";
    for (rule, cost) in cases(costs) {
        let fitting = 10_000_000 / cost.parse::<u64>().unwrap();
        let repeated = |times| refusals(list(with_rule(sample().0, rule), times));
        assert_eq!(repeated(fitting), [""; 0], "{rule}");
        assert_one(repeated(fitting + 1), "[0].rule: Forbidden: estimated rule cost", rule);
    }
}

#[test]
fn a_schema_that_costs_too_much_names_its_four_costliest_rules() {
    let rules = vec![json!({"rule": "self.contains('a')"}); 12];
    let errors = refusals(list(with_rules(text(100), rules.into()), 230_000));
    assert_eq!(errors.iter().filter(|error| error.contains("contributed to")).count(), 4);
    assert!(errors[4].starts_with("schema: Forbidden") && errors[4].contains("1.131600x"));
}

#[test]
fn evaluation_stops_at_the_limits_for_a_rule_and_for_an_object() {
    let pairs = with_rule(list(int(), 1000), "self.all(x, self.all(y, x >= 0))");
    let ones = |count| Value::from(vec![1; count]);
    assert!(validate(pairs.clone(), ones(446), None).0.is_empty());
    assert_one(validate(pairs, ones(447), None).0, "call cost exceeds limit", "one rule");
    let scans = list(with_rule(text(9000), "self.contains(self)"), 20);
    let errors = validate(scans, vec!["a".repeat(9000); 20].into(), None).0;
    assert_one(errors, "spec[12]: Invalid value: \"string\": validation failed", "one object");
}

#[test]
fn work_that_costs_little_is_bounded_too() {
    let doubling = |step: &str| format!("[dyn(self)]{}", format!(".map(x, {step})").repeat(40));
    for rule in [
        "self.replace('', self).size() > 0".to_owned(),
        "self.matches('[ab]{999}[ab]{999}[ab]{999}c') || true".to_owned(),
        format!("{}.size() > 0", doubling("x + x")),
        format!("{}.all(x, '%s'.format([x]) != '')", doubling("dyn([x, x])")),
    ] {
        let errors = validate(with_rule(text(10), &rule), "a".repeat(100_000).into(), None).0;
        assert_one(errors, "call cost exceeds limit", &rule);
    }
}

#[test]
fn long_messages_cannot_fill_memory() {
    let rule = json!([{"rule": "false", "message": "a".repeat(1 << 20)}]);
    let errors = validate(list(with_rules(int(), rule), 500), vec![1; 500].into(), None).0;
    assert!((500..10 << 20).contains(&errors.concat().len()));
}

#[test]
fn deep_expressions_run_or_are_refused_without_overflowing_the_stack() {
    let shapes = [
        ("(", "true", ")"),
        ("true ? true : ", "true", ""),
        ("bool(", "true", ")"),
        ("[1].exists(x, ", "true", ")"),
        ("true == ", "true", ""),
        ("", "optional.of(true)", ".or(optional.none())"),
    ];
    for (before, middle, after) in shapes {
        let end = if middle == "true" { "" } else { ".value()" };
        let nested = |depth| {
            with_rule(int(), &[&before.repeat(depth), middle, &after.repeat(depth), end].concat())
        };
        assert_eq!(validate(nested(100), json!(1), None).0, [""; 0], "{before}{after}");
        assert_one(refusals(nested(4000)), "recursion limit exceeded", before);
        let deepest = validate(nested(245), json!(1), None).0;
        assert!(deepest.iter().all(|error| error.contains("recursion limit")), "{before}{after}");
    }
    let doubling = format!("[1]{} == []", ".map(x, {x: x})".repeat(60));
    assert_one(refusals(with_rule(int(), &doubling)), "nested too deeply", "a huge type");
}

#[test]
fn mangled_rules_never_panic() {
    let mut random = fastrand::Rng::with_seed(7);
    let (schema, value) = sample();
    let rules: Vec<_> = cases(FAILING).chain(cases(REFUSED)).map(|(rule, _)| rule).collect();
    let words = |rule: &'static str| rule.split_inclusive(|letter: char| !letter.is_alphanumeric());
    let vocabulary: Vec<_> =
        rules.iter().copied().flat_map(words).chain(["é", "?", "\\"]).collect();
    for _ in 0..1000 {
        let mut rule: Vec<_> = words(random.choice(&rules).unwrap()).collect();
        let at = random.usize(..rule.len());
        rule.splice(at..at + random.usize(..2), random.choice(&vocabulary).copied());
        let rule = format!("[{}].size() == 0", rule.concat());
        assert_eq!(
            validate(with_rule(schema.clone(), &rule), value.clone(), None).0.len(),
            1,
            "{rule}"
        );
    }
}

#[test]
fn no_function_panics_on_arguments_of_the_wrong_type() {
    let operands = [
        "0",
        "-9223372036854775808",
        "9223372036854775807",
        "18446744073709551615u",
        "0.0 / 0.0",
        "''",
        "self.u",
        "'%s%.2f'",
        "b'\\xff'",
        "null",
        "true",
        "[]",
        "self.ints",
        "self.words",
        "self.keyed[0]",
        "self.m",
        "self.o",
        "self.time",
        "self.wait",
        "self.?absent",
        "self.?ints",
        "url('/é')",
        "ip('::1')",
        "cidr('::/0')",
        "quantity('9e99')",
        "semver('1.0.0')",
        "format.uri()",
        "int",
    ];
    let (mut random, (schema, value)) = (fastrand::Rng::with_seed(7), sample());
    for declaration in crate::library::DECLARATIONS.values() {
        let name = declaration.function.name;
        let mut rule = || {
            let overload = random.choice(&declaration.overloads).unwrap();
            let mut operand = |_| format!("dyn({})", random.choice(operands).unwrap());
            let args: Vec<_> = overload.parameters.iter().map(&mut operand).collect();
            let call = match &args[..] {
                [left, right] if name == "@in" => format!("{left} in {right}"),
                _ if name.contains('_') => {
                    args.iter().fold(name.to_owned(), |it, arg| it.replacen('_', arg, 1))
                }
                [receiver, rest @ ..] if overload.is_method => {
                    format!("{receiver}.{name}({})", rest.join(", "))
                }
                _ => format!("{name}({})", args.join(", ")),
            };
            json!({"rule": format!("[{call}].size() == 0")})
        };
        let rules: Value = (0..40).map(|_| rule()).collect();
        let errors = validate(with_rules(schema.clone(), rules), value.clone(), None).0;
        assert_eq!(errors.len(), 40, "{name}");
        assert!(errors.iter().all(|error| !error.contains("compilation failed")), "{errors:?}");
    }
}

#[test]
fn a_rule_is_stopped_at_exactly_the_cost_that_upstream_counts() {
    let (mut schema, mut value) = sample();
    schema["properties"]["pad"] = text(1 << 24);
    let mut passes = |expression: &str, room: usize| {
        // Reading the padding costs 2, and a tenth of its length. The list around it costs 12.
        value["pad"] = "a".repeat(10 * (1_000_000 - 14 - room)).into();
        let rule = format!("self.pad.startsWith('') && [{expression}].size() == 1");
        validate(with_rule(schema.clone(), &rule), value.clone(), None).0.is_empty()
    };
    for (expression, cost) in [
        ("self.i", 2),
        ("self.?absent", 1),
        ("true ? self.o.a : 0", 2),
        ("self.ints[self.o.a]", 5),
        ("self.words.map(word, 2)", 9),
    ] {
        assert!(passes(expression, cost) && !passes(expression, cost - 1), "{expression}");
    }
}

#[test]
fn compiling_stops_inside_an_expression_whose_types_are_large() {
    let large = format!("[1]{}", ".map(x, {x: x})".repeat(6));
    let compared = |times| format!("{large}.all(y, {})", vec!["y == y"; times].join(" && "));
    assert_eq!(refusals(with_rule(int(), &compared(100))), [""; 0]);
    assert_one(refusals(with_rule(int(), &compared(9000))), "take too long to compile", "9000");
}
