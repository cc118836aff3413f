use serde_json::{Value, json};

use super::*;

fn only_readers_of_secrets(question: &Question) -> Decision {
    let allowed = (&*question.verb, &*question.resource, &*question.namespace)
        == ("get", "secrets", "shop")
        && question.service_account.is_none();
    Decision { allowed, reason: question.name.clone() }
}

/// Evaluates a validation after defining `variables`.
fn verdict(variables: &[(&str, &str)], source: &str) -> Result<bool, Failure> {
    let mut compiler = Compiler::new(false);
    for (name, source) in variables {
        assert_eq!(compiler.define(name, source).error(), None);
    }
    let expression = compiler.compile(source, Purpose::Validation);
    let variables = compiler.into_variables();
    let inputs = Inputs {
        object: &json!({"n": 2, "items": vec![0; 400]}),
        old_object: &Value::Null,
        params: &Value::Null,
        request: &json!({"requestResource": {"resource": "secrets"}, "namespace": "shop", "name": "a"}),
        namespace: &Value::Null,
        authorize: &only_readers_of_secrets,
    };
    Evaluation::new(inputs, &variables).is_true(&expression)
}

#[test]
fn variables_build_on_earlier_ones() {
    let variables =
        [("a", "object.n"), ("b", "variables.a * 3"), ("c", "[variables.a, variables.a]")];
    assert_eq!(verdict(&variables, "variables.b == 6 && variables.c[1] == 2"), Ok(true));
    assert_eq!(verdict(&variables, "[{'a': 7}].all(variables, variables.a == 7)"), Ok(true));
    let unknown = verdict(&variables, "variables.d == 1").unwrap_err().to_string();
    assert!(unknown.contains("undefined field 'd'"), "{unknown}");
}

#[test]
fn a_variable_fails_and_costs_only_when_it_is_read() {
    let names: Vec<_> = (0..20).map(|index| format!("v{index}")).collect();
    let costly = "object.items.all(a, object.items.all(b, a == b))";
    let mut variables: Vec<_> = names.iter().map(|name| (&**name, costly)).collect();
    variables.push(("broken", "object.absent"));
    let all = names.iter().map(|name| format!("variables.{name}")).collect::<Vec<_>>().join(" && ");

    assert_eq!(verdict(&variables, &format!("true || variables.broken || {all}")), Ok(true));
    assert_eq!(verdict(&variables, &all), Err(Failure::OutOfBudget));
    assert_eq!(
        verdict(&variables, "variables.broken == 1").unwrap_err().to_string(),
        "expression 'variables.broken == 1' resulted in error: composited variable \"broken\" \
         fails to evaluate: no such key: absent"
    );
}

#[test]
fn the_authorizer_is_asked_what_the_expression_says() {
    let secrets = "group('').resource('secrets').namespace('shop')";
    for (source, expected) in [
        (format!("authorizer.{secrets}.check('get').allowed()"), true),
        (format!("authorizer.{secrets}.check('list').allowed()"), false),
        (format!("authorizer.serviceAccount('a', 'b').{secrets}.check('get').allowed()"), false),
        ("authorizer.path('/healthz').check('get').allowed()".into(), false),
        ("authorizer.requestResource.check('get').allowed()".into(), true),
        ("authorizer.requestResource.check('get').reason() == 'a'".into(), true),
    ] {
        assert_eq!(verdict(&[], &source), Ok(expected), "{source}");
    }
    let thrice = "[1, 2, 3].all(i, authorizer.requestResource.check('get').allowed())";
    assert!(verdict(&[], thrice).unwrap_err().to_string().ends_with("cost limit exceeded"));
}

#[test]
fn each_place_has_its_own_names_and_result() {
    let mut compiler = Compiler::new(false);
    compiler.define("a", "1");
    for (source, purpose, complaint) in [
        ("params.a == 1", Purpose::Validation, "undeclared reference to 'params'"),
        ("variables.a == 1", Purpose::MatchCondition, "undeclared reference to 'variables'"),
        ("authorizer.path('/').check('get').reason()", Purpose::Message, "to 'authorizer'"),
        ("request.nope == 1", Purpose::Validation, "undefined field 'nope'"),
        ("object.flag", Purpose::Validation, "must evaluate to bool but got dyn"),
        ("variables.a", Purpose::Message, "must evaluate to string but got int"),
    ] {
        let expression = compiler.compile(source, purpose);
        assert!(expression.error().is_some_and(|it| it.contains(complaint)), "{source}");
    }
}

#[test]
fn a_policys_expressions_share_one_limit_on_compiling() {
    let mut compiler = Compiler::new(false);
    (0..500).for_each(|index| assert_eq!(compiler.define(&format!("v{index}"), "1").error(), None));
    let long = format!("'{}' != ''", "a".repeat(50_000));
    let mut refusal =
        |source: &str| compiler.compile(source, Purpose::Validation).error().map(str::to_owned);
    assert!(matches!((0..100).position(|_| refusal(&long).is_some()), Some(4..)));
    assert!(refusal("true").unwrap().ends_with("take too long to compile together"));
}
