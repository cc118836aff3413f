use std::sync::LazyLock;

use serde_json::{Value, json};

use super::NAMES;
use crate::allowance::Allowance;
use crate::library::authorizer::{AUTHORIZER, RESOURCE_CHECK};
use crate::program::{CompileError, Program};
use crate::shape::Shape;
use crate::types::Type;

/// Where an expression stands, which decides what it may name and what it must give.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    MatchCondition,
    Validation,
    Message,
    AuditAnnotation,
    Variable,
}

pub struct Expression {
    pub source: String,
    pub(super) program: Result<Program, String>,
}

impl Expression {
    /// Why it does not compile.
    pub fn error(&self) -> Option<&str> {
        self.program.as_ref().err().map(String::as_str)
    }
}

pub struct Variable {
    /// `variables.NAME`
    pub(super) path: String,
    ty: Type,
    pub expression: Expression,
}

pub struct Compiler {
    object: Type,
    params: Option<Type>,
    variables: Vec<Variable>,
    allowance: Allowance,
}

/// The types of `request`, `namespaceObject` and `variables`.
static FIXED_TYPES: LazyLock<[Type; 3]> = LazyLock::new(|| {
    let text = json!({"type": "string"});
    let record = |texts: &[&str], mut others: Value| {
        texts.iter().for_each(|name| others[name] = text.clone());
        json!({"type": "object", "properties": others})
    };
    let list = |items: &Value| json!({"type": "array", "items": items});
    let map = |values: &Value| json!({"type": "object", "additionalProperties": values});
    let [kind, resource] =
        ["kind", "resource"].map(|last| record(&["group", "version", last], json!({})));
    let user = json!({"groups": list(&text), "extra": map(&list(&text))});
    let request = record(
        &["subResource", "requestSubResource", "name", "namespace", "operation"],
        json!({
            "kind": kind, "requestKind": kind, "resource": resource, "requestResource": resource,
            "userInfo": record(&["username", "uid"], user),
            "dryRun": {"type": "boolean"},
            // The one schema whose type is `dyn`.
            "options": {"x-kubernetes-int-or-string": true},
        }),
    );
    let (time, int) =
        (json!({"type": "string", "format": "date-time"}), json!({"type": "integer"}));
    let metadata = record(
        &["name", "generateName", "namespace", "UID", "resourceVersion"],
        json!({
            "labels": map(&text), "annotations": map(&text), "finalizers": list(&text),
            "creationTimestamp": time, "deletionTimestamp": time,
            "generation": int, "deletionGracePeriodSeconds": int,
        }),
    );
    let condition =
        record(&["status", "type", "message", "reason"], json!({"lastTransitionTime": time}));
    let namespace = json!({
        "metadata": metadata,
        "spec": record(&[], json!({"finalizers": list(&text)})),
        "status": record(&["phase"], json!({"conditions": list(&condition)})),
    });
    [request, record(&[], namespace), record(&[], json!({}))].map(|schema| type_of(&schema))
});

fn type_of(schema: &Value) -> Type {
    Type::of(&Shape::of(schema, false))
}

impl Compiler {
    pub fn new(has_params: bool) -> Self {
        let (variables, allowance) = Default::default();
        Self { object: Type::Dyn, params: has_params.then_some(Type::Dyn), variables, allowance }
    }

    /// One that only finds mistakes, such as misspelled fields. It holds `params` to this OpenAPI
    /// schema, and what it compiles must not be run.
    pub fn checking(params: Option<&Value>) -> Self {
        let allowance = Allowance::with_patterns(None);
        Self { params: params.map(type_of), allowance, ..Self::new(false) }
    }

    /// Forgets the variables, and holds `object` and `oldObject` to this OpenAPI schema.
    pub fn turn_to(&mut self, object: &Value) {
        self.object = type_of(object);
        self.variables.clear();
    }

    /// Makes `variables.NAME` known to what is compiled later.
    pub fn define(&mut self, name: &str, source: &str) -> &Expression {
        let expression = self.compile(source, Purpose::Variable);
        let ty = expression.program.as_ref().map_or(Type::Dyn, |it| plain(it.result_type()));
        let path = format!("variables.{name}");
        &self.variables.push_mut(Variable { path, ty, expression }).expression
    }

    pub fn into_variables(self) -> Vec<Variable> {
        self.variables
    }

    pub fn compile(&mut self, source: &str, purpose: Purpose) -> Expression {
        let program = self.check(source, purpose).map_err(|error| match error {
            CompileError::Invalid(cause) => format!("compilation failed: {cause}"),
            CompileError::Unusable(cause) => format!("program instantiation failed: {cause}"),
        });
        let fitting = |program: Program| {
            let wanted = match (purpose, program.result_type()) {
                (Purpose::Variable, _)
                | (Purpose::MatchCondition | Purpose::Validation, Type::Bool)
                | (Purpose::Message | Purpose::AuditAnnotation, Type::String)
                | (Purpose::AuditAnnotation, Type::Null) => return Ok(program),
                (Purpose::MatchCondition | Purpose::Validation, _) => "bool",
                (Purpose::Message, _) => "string",
                (Purpose::AuditAnnotation, _) => "one of [string null_type]",
            };
            Err(format!("must evaluate to {wanted} but got {}", program.result_type()))
        };
        Expression { source: source.into(), program: program.and_then(fitting) }
    }

    /// What is wrong with the expression's syntax or types, whatever it gives.
    pub fn mistake_in(&mut self, source: &str, purpose: Purpose) -> Option<String> {
        match self.check(source, purpose) {
            Err(CompileError::Invalid(cause)) => Some(cause),
            _ => None,
        }
    }

    fn check(&mut self, source: &str, purpose: Purpose) -> Result<Program, CompileError> {
        // Refuses before the variables are listed, of which there can be many.
        self.allowance.spend(1)?;
        let [request, namespace, holder] = FIXED_TYPES.clone();
        let asking = |name| (purpose != Purpose::Message).then_some(Type::Library(name));
        let has_variables = match purpose {
            Purpose::MatchCondition => false,
            Purpose::Variable => true,
            _ => !self.variables.is_empty(),
        };
        let types = [
            Some(self.object.clone()),
            Some(self.object.clone()),
            self.params.clone(),
            Some(request),
            Some(namespace),
            asking(AUTHORIZER),
            asking(RESOURCE_CHECK),
            has_variables.then_some(holder),
        ];
        // What may not be named keeps its position, under a name that nobody can write.
        let fixed = NAMES.into_iter().zip(types);
        let fixed = fixed.map(|(name, ty)| ty.map_or(("", Type::Dyn), |ty| (name, ty)));
        let own = self.variables.iter().map(|variable| (&*variable.path, variable.ty.clone()));
        Program::compile(source, &fixed.chain(own).collect::<Vec<_>>(), &mut self.allowance)
    }
}

/// A variable's type as others see it: upstream keeps only scalars, lists and maps.
fn plain(ty: &Type) -> Type {
    use Type::{Bool, Bytes, Double, Duration, Int, Null, String, Timestamp, Uint};

    use crate::types::Container::{List, Map};
    match ty {
        Null | Bool | Int | Uint | Double | String | Bytes | Duration | Timestamp => ty.clone(),
        Type::Generic(container @ (List | Map), inner) => {
            Type::Generic(*container, inner.iter().map(plain).collect())
        }
        _ => Type::Dyn,
    }
}
