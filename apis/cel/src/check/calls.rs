//! Operators and function calls: overloads, and the arguments that can be checked ahead of time.

use cel::common::ast::{CallExpr, Expr as Syntax, LiteralValue, operators};

use super::{Checked, Checker, Refusal, dotted_name, refuse, undeclared};
use crate::allowance::Allowance;
use crate::evaluate::evaluate;
use crate::expr::{Call, Expr, Op, Selection};
use crate::library::{self, Declaration, printf};
use crate::meter::{Fault, Meter, VALUE_WORK};
use crate::types::{Type, listed};

const CONVERSIONS: [&str; 10] =
    ["bool", "bytes", "double", "duration", "dyn", "int", "string", "timestamp", "type", "uint"];

impl<'t> Checker<'t> {
    pub(super) fn call(&mut self, id: u64, call: &'t CallExpr) -> Checked {
        match (call.func_name.as_str(), call.args.as_slice()) {
            (name @ (operators::LOGICAL_AND | operators::LOGICAL_OR), [left, right]) => {
                let operands =
                    Box::new([self.expect(left, Type::Bool)?, self.expect(right, Type::Bool)?]);
                Ok(Expr {
                    op: Op::Junction(name == operators::LOGICAL_OR, operands),
                    ty: Type::Bool,
                })
            }
            (operators::CONDITIONAL, [test, yes, no]) => {
                let parts = Box::new([self.check(test)?, self.check(yes)?, self.check(no)?]);
                self.conditional(id, parts)
            }
            (operators::OPT_SELECT, [operand, field]) => match &field.expr {
                Syntax::Literal(LiteralValue::String(name)) => {
                    self.select(id, operand, name, Selection::Optional)
                }
                _ => refuse(id, "unsupported optional field selection"),
            },
            _ => self.library_macro(call).unwrap_or_else(|| self.function(id, call)),
        }
    }

    fn conditional(&mut self, id: u64, parts: Box<[Expr; 3]>) -> Checked {
        let ty = self.unifier.fresh();
        let types = parts.each_ref().map(|part| part.ty.clone());
        match self.unifier.unify(&types, &[Type::Bool, ty.clone(), ty.clone()]) {
            true => Ok(Expr { op: Op::Conditional(parts), ty }),
            false => no_overload(id, operators::CONDITIONAL, false, &types),
        }
    }

    fn function(&mut self, id: u64, call: &'t CallExpr) -> Checked {
        let name = call.func_name.trim_start_matches('.');
        let qualified = call.target.as_deref().and_then(dotted_name);
        let qualified = qualified.and_then(|prefix| library::find(&format!("{prefix}.{name}")));
        let receiver = call.target.as_deref().filter(|_| qualified.is_none());
        let formats = usize::from(name == "format");
        self.formats += formats;
        let mut arguments = Vec::new();
        for argument in receiver.into_iter().chain(&call.args) {
            arguments.push(self.check(argument)?);
        }
        self.formats -= formats;
        let Some(declaration) = qualified.or_else(|| library::find(name)) else {
            return undeclared(id, name);
        };
        let first_argument = call.args.first().map_or(id, |argument| argument.id);
        let (resolved, ty) = self.resolve(id, declaration, receiver.is_some(), arguments)?;
        prepare(id, first_argument, resolved, ty, self.allowance)
    }

    fn resolve(
        &mut self,
        id: u64,
        declaration: &'static Declaration,
        is_method: bool,
        arguments: Vec<Expr>,
    ) -> Checked<(Call, Type)> {
        let types: Vec<_> = arguments.iter().map(|argument| argument.ty.clone()).collect();
        let (mut overloads, mut result) = (Vec::new(), None);
        for overload in declaration.overloads.iter().filter(|it| it.is_method == is_method) {
            let first = self.unifier.reserve(overload.variables);
            let parameters: Vec<_> =
                overload.parameters.iter().map(|it| it.instance(first)).collect();
            if self.unifier.unify(&types, &parameters) {
                overloads.push(overload);
                let ty = self.unifier.resolve(&overload.result.instance(first));
                result = Some(if result.is_none_or(|other| other == ty) { ty } else { Type::Dyn });
            }
        }
        let function = declaration.function;
        match result {
            Some(ty) => Ok((Call { function, overloads, arguments, free: false }, ty)),
            None => no_overload(id, function.name, is_method, &types),
        }
    }
}

fn no_overload<T>(id: u64, name: &str, is_method: bool, types: &[Type]) -> Checked<T> {
    let signature = match types {
        [receiver, rest @ ..] if is_method => format!("{receiver}.({})", listed(rest)),
        _ => format!("({})", listed(types)),
    };
    refuse(id, format!("found no matching overload for '{name}' applied to '{signature}'"))
}

/// Does what can be done with the constant arguments of `call`.
fn prepare(
    id: u64,
    first_argument: u64,
    mut call: Call,
    ty: Type,
    allowance: &mut Allowance,
) -> Checked {
    let name = call.function.name;
    let invalid_argument = || refuse(first_argument, format!("invalid {name} argument"));
    match (name, call.arguments.as_mut_slice()) {
        ("matches" | "find" | "findAll", [_, pattern, ..]) => {
            let literal = pattern.literal_text().zip(allowance.patterns.as_mut());
            match literal.map(|(source, patterns)| patterns.get(source)) {
                Some(Ok(compiled)) => pattern.op = Op::Pattern(compiled),
                Some(Err(Fault::TooCostly)) => {
                    return refuse(
                        id,
                        "the regular expressions of this object are too large together",
                    );
                }
                Some(Err(_)) if name == "matches" && call.overloads[0].is_method => {
                    return invalid_argument();
                }
                Some(Err(cause)) => return Err(Refusal::Unusable(cause.to_string())),
                None => {}
            }
        }
        ("format", [template, arguments]) => {
            if let Some(template) = template.literal_text() {
                printf::check(template, arguments).or_else(|message| refuse(id, message))?;
            }
        }
        ("sum", _) => call.arguments.push(zero(&ty)),
        (operators::IN, [_, list]) => call.free = matches!(list.op, Op::JsonList(_)),
        (_, [argument]) => call.free = CONVERSIONS.contains(&name) && argument.is_constant(),
        _ => {}
    }
    let is_time_literal = matches!(name, "duration" | "timestamp")
        && call.arguments.iter().all(|argument| matches!(argument.op, Op::Json(_)));
    let converts_constant = call.free && name != operators::IN;
    let expr = Expr { op: Op::Call(call), ty };
    let mut meter = Meter::default();
    let fault = converts_constant.then(|| evaluate(&expr, &[], &mut meter).err()).flatten();
    allowance.spend(meter.work_done() / VALUE_WORK)?;
    match fault {
        Some(_) if is_time_literal => invalid_argument(),
        Some(fault) => Err(Refusal::Unusable(fault.to_string())),
        None => Ok(expr),
    }
}

/// What a sum of this type starts from, since an empty list does not tell its type at run time.
fn zero(ty: &Type) -> Expr {
    let op = match ty {
        Type::Double => Op::Json(0.0.into()),
        Type::Uint => Op::Uint(0),
        Type::Duration => Op::Duration(0),
        _ => Op::Json(0.into()),
    };
    Expr { op, ty: ty.clone() }
}
