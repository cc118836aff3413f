//! Evaluates a ValidatingAdmissionPolicy under a binding.

use std::collections::BTreeMap;

use insula_apis::json::Json;
use insula_apis::selector::LabelSelector;
use insula_apis::{ApiError, Reason};
use insula_cel::policy::{Compiler, Evaluation, Expression, Failure, Inputs, Purpose, Variable};
use serde_json::{Value, json};

use crate::conditions::Conditions;
use crate::criteria::selector;
use crate::notes::clipped;
use crate::{Criteria, Notes, Request};

const LONGEST_MESSAGE: usize = 5 << 10;
const FAILURE_ANNOTATION: &str = "validation.policy.admission.k8s.io/validation_failure";

pub struct Policy {
    name: String,
    pub criteria: Criteria,
    /// The `apiVersion` and kind of its parameters.
    pub param_kind: Option<(String, String)>,
    fails_open: bool,
    conditions: Conditions,
    variables: Vec<Variable>,
    validations: Vec<Validation>,
    annotations: Vec<(String, Expression)>,
}

struct Validation {
    test: Expression,
    message: String,
    message_expression: Option<Expression>,
    reason: Reason,
}

pub struct Binding {
    name: String,
    pub policy: String,
    pub criteria: Criteria,
    pub params: Option<ParamRef>,
    actions: Vec<String>,
}

pub struct ParamRef {
    /// Empty if the selector is meant.
    pub name: String,
    pub selector: LabelSelector,
    /// Empty for the request's.
    pub namespace: String,
    /// Whether finding none is an error.
    pub is_required: bool,
}

/// A validation that did not pass.
struct Violation {
    index: usize,
    message: String,
    reason: Reason,
}

/// What the policies have made of one request so far.
#[derive(Default)]
pub struct Findings {
    /// The first, which is the one that the client is told.
    denial: Option<(String, Reason)>,
    annotations: BTreeMap<String, Vec<String>>,
}

impl Binding {
    pub fn read(binding: &Value) -> Self {
        let (resources, params) = (binding.at("spec.matchResources"), binding.at("spec.paramRef"));
        let everything = json!([{
            "operations": ["*"], "apiGroups": ["*"], "apiVersions": ["*"], "resources": ["*/*"],
            "scope": "*",
        }]);
        let rules = Some(&resources["resourceRules"]).filter(|rules| rules.count() > 0);
        Self {
            name: binding.at("metadata.name").text().into(),
            policy: binding.at("spec.policyName").text().into(),
            criteria: Criteria::read(resources, rules.unwrap_or(&everything)),
            params: params.is_object().then(|| ParamRef {
                name: params["name"].text().into(),
                selector: selector(&params["selector"]),
                namespace: params["namespace"].text().into(),
                is_required: params["parameterNotFoundAction"] == "Deny",
            }),
            actions: binding.at("spec.validationActions").texts().map(Into::into).collect(),
        }
    }
}

impl Validation {
    fn read(stated: &Value, compiler: &mut Compiler) -> Self {
        let source = stated["expression"].text();
        Self {
            test: compiler.compile(source, Purpose::Validation),
            message: match stated["message"].text().trim() {
                "" => format!("failed expression: {}", source.trim()),
                message => message.into(),
            },
            message_expression: (stated["messageExpression"].as_str())
                .map(|source| compiler.compile(source, Purpose::Message)),
            reason: match stated["reason"].text() {
                "Forbidden" => Reason::Forbidden,
                "RequestEntityTooLarge" => Reason::RequestEntityTooLarge,
                _ => Reason::Invalid,
            },
        }
    }

    /// A message that fails or is unfit to show gives way to the fixed one.
    fn explain<'a>(&'a self, evaluation: &mut Evaluation<'a>) -> String {
        let computed = self.message_expression.as_ref().and_then(|it| evaluation.text(it).ok());
        let is_fit =
            |text: &&str| (1..=LONGEST_MESSAGE).contains(&text.len()) && !text.contains('\n');
        computed.as_deref().map(str::trim).filter(is_fit).unwrap_or(&self.message).into()
    }
}

impl Policy {
    pub fn read(policy: &Value) -> Self {
        let (spec, constraints) = (&policy["spec"], policy.at("spec.matchConstraints"));
        let params = Some(&spec["paramKind"]).filter(|params| params.is_object());
        let mut compiler = Compiler::new(params.is_some());
        for variable in spec["variables"].items() {
            compiler.define(variable["name"].text(), variable["expression"].text());
        }
        Self {
            name: policy.at("metadata.name").text().into(),
            criteria: Criteria::read(constraints, &constraints["resourceRules"]),
            param_kind: params.map(|it| (it["apiVersion"].text().into(), it["kind"].text().into())),
            fails_open: spec["failurePolicy"] == "Ignore",
            conditions: Conditions::read(spec, &mut compiler),
            validations: (spec["validations"].items().iter())
                .map(|stated| Validation::read(stated, &mut compiler))
                .collect(),
            annotations: (spec["auditAnnotations"].items().iter())
                .map(|it| (it["key"].text().into(), it["valueExpression"].text()))
                .map(|(key, source)| (key, compiler.compile(source, Purpose::AuditAnnotation)))
                .collect(),
            variables: compiler.into_variables(),
        }
    }

    /// Records that the policy, or one binding of it, cannot be evaluated.
    pub fn misconfigured(&self, binding: Option<&Binding>, why: &str, findings: &mut Findings) {
        if !self.fails_open {
            let what = if binding.is_some() { "binding" } else { "policy" };
            let message = format!("failed to configure {what}: {why}");
            self.deny(binding, &message, Reason::Invalid, findings);
        }
    }

    fn deny(&self, binding: Option<&Binding>, why: &str, reason: Reason, findings: &mut Findings) {
        findings.denial.get_or_insert_with(|| {
            let with = binding.map(|it| format!(" with binding '{}'", it.name)).unwrap_or_default();
            let name = &self.name;
            (format!("ValidatingAdmissionPolicy '{name}'{with} denied request: {why}"), reason)
        });
    }

    /// Evaluates the policy with one set of parameters.
    pub fn apply(
        &self,
        binding: &Binding,
        inputs: Inputs,
        findings: &mut Findings,
        notes: &mut Notes,
    ) {
        let violations = match self.conditions.hold(inputs) {
            Ok(false) => return,
            Ok(true) => self.violations(inputs),
            Err(why) => return self.act(binding, self.failed(0, why), findings, notes),
        };
        self.act(binding, violations, findings, notes);
        self.annotate(binding, inputs, findings);
    }

    fn act(
        &self,
        binding: &Binding,
        violations: impl IntoIterator<Item = Violation>,
        findings: &mut Findings,
        notes: &mut Notes,
    ) {
        let (policy, name) = (&self.name, &binding.name);
        for Violation { index, message, reason } in violations {
            for action in &binding.actions {
                match action.as_str() {
                    "Deny" => self.deny(Some(binding), &message, reason, findings),
                    "Warn" => notes.warn(&format!(
                        "Validation failed for ValidatingAdmissionPolicy '{policy}' with binding \
                         '{name}': {message}"
                    )),
                    _ => {
                        let failure = json!([{
                            "message": message, "policy": policy, "binding": name,
                            "expressionIndex": index, "validationActions": binding.actions,
                        }]);
                        notes.annotate(FAILURE_ANNOTATION.into(), &failure.to_string());
                    }
                }
            }
        }
    }

    fn failed(&self, index: usize, message: String) -> Option<Violation> {
        (!self.fails_open).then_some(Violation { index, message, reason: Reason::Invalid })
    }

    fn violations(&self, inputs: Inputs) -> Vec<Violation> {
        let (mut evaluation, mut found) = (Evaluation::new(inputs, &self.variables), Vec::new());
        for (index, validation) in self.validations.iter().enumerate() {
            match evaluation.is_true(&validation.test) {
                Ok(true) => {}
                Ok(false) => {
                    let message = validation.explain(&mut evaluation);
                    found.push(Violation { index, message, reason: validation.reason });
                }
                Err(Failure::Expression(why)) => found.extend(self.failed(index, why)),
                Err(fatal) => return self.failed(0, fatal.to_string()).into_iter().collect(),
            }
        }
        found
    }

    /// As upstream, an annotation that fails denies the request whatever the binding's actions.
    fn annotate(&self, binding: &Binding, inputs: Inputs, findings: &mut Findings) {
        let mut evaluation = Evaluation::new(inputs, &self.variables);
        for (key, expression) in &self.annotations {
            match evaluation.text(expression) {
                Ok(value) => findings.annotate(format!("{}/{key}", self.name), value.trim()),
                Err(_) if self.fails_open => {}
                Err(why) => self.deny(Some(binding), &why.to_string(), Reason::Invalid, findings),
            }
        }
    }
}

impl Findings {
    fn annotate(&mut self, key: String, value: &str) {
        const MOST_VALUES: usize = 64;
        if value.is_empty() {
            return;
        }
        let values = self.annotations.entry(key).or_default();
        if values.len() < MOST_VALUES && !values.iter().any(|known| known == value) {
            values.push(clipped(value));
        }
    }

    pub fn conclude(self, request: &Request, notes: &mut Notes) -> Result<(), ApiError> {
        for (key, values) in self.annotations {
            notes.annotate(key, &values.join(", "));
        }
        let Some((message, reason)) = self.denial else { return Ok(()) };
        let name = if request.name.is_empty() { "Unknown" } else { &request.name };
        let refusal =
            ApiError::new(reason, ApiError::forbidden(request.resource(), name, &message));
        Err(refusal.about(request.resource(), name).with_cause("", "", message))
    }
}
