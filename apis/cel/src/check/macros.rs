//! Macros: the loops, `optMap` and `optFlatMap`.

use cel::IdedExpr;
use cel::common::ast::{CallExpr, ComprehensionExpr, Expr as Syntax, operators};

use super::{Checked, Checker, refuse};
use crate::expr::{Expr, Fold, Loop, Op};
use crate::types::{Container, Type};

/// A loop as it was written.
struct Parts<'t> {
    fold: Fold,
    range: &'t IdedExpr,
    names: (&'t str, Option<&'t str>),
    filter: Option<&'t IdedExpr>,
    body: &'t IdedExpr,
}

/// Undoes the parser's expansion of a macro, given its step: the fold, the filter and the body.
fn unexpand(step: &IdedExpr) -> Option<(Fold, Option<&IdedExpr>, &IdedExpr)> {
    let Syntax::Call(call) = &step.expr else { return None };
    match (call.func_name.as_str(), call.args.as_slice()) {
        (operators::LOGICAL_AND, [_, body]) => Some((Fold::All, None, body)),
        (operators::LOGICAL_OR, [_, body]) => Some((Fold::Exists, None, body)),
        (operators::ADD, [_, IdedExpr { expr: Syntax::List(appended), .. }]) => {
            Some((Fold::List, None, appended.elements.first()?))
        }
        (operators::CONDITIONAL, [test, step, _]) => Some(match unexpand(step) {
            Some((fold, _, body)) => (fold, Some(test), body),
            None => (Fold::ExistsOne, None, test),
        }),
        _ => None,
    }
}

fn simple_name(tree: &IdedExpr) -> Checked<&str> {
    match &tree.expr {
        Syntax::Ident(name) => Ok(name),
        _ => refuse(tree.id, "argument must be a simple name"),
    }
}

impl<'t> Checker<'t> {
    pub(super) fn standard_macro(&mut self, id: u64, expansion: &'t ComprehensionExpr) -> Checked {
        let Some((fold, filter, body)) = unexpand(&expansion.loop_step) else {
            return refuse(id, "unsupported macro");
        };
        let names = (expansion.iter_var.as_str(), None);
        self.repeat(Parts { fold, range: &expansion.iter_range, names, filter, body })
    }

    /// Checks `call` if it is a macro that the parser does not know.
    pub(super) fn library_macro(&mut self, call: &'t CallExpr) -> Option<Checked> {
        let target = call.target.as_deref()?;
        let fold = match (call.func_name.as_str(), call.args.as_slice()) {
            ("optMap", [name, body]) => return Some(self.map_optional(target, name, body, false)),
            ("optFlatMap", [name, body]) => {
                return Some(self.map_optional(target, name, body, true));
            }
            ("all", [_, _, _]) => Fold::All,
            ("exists", [_, _, _]) => Fold::Exists,
            ("existsOne" | "exists_one", [_, _, _]) => Fold::ExistsOne,
            ("transformList", [_, _, _] | [_, _, _, _]) => Fold::List,
            ("transformMap", [_, _, _] | [_, _, _, _]) => Fold::MapValues,
            ("transformMapEntry", [_, _, _] | [_, _, _, _]) => Fold::MapEntries,
            _ => return None,
        };
        Some(self.paired_loop(fold, target, &call.args))
    }

    fn paired_loop(&mut self, fold: Fold, range: &'t IdedExpr, args: &'t [IdedExpr]) -> Checked {
        let (first, second) = (simple_name(&args[0])?, simple_name(&args[1])?);
        if first == second {
            return refuse(args[1].id, format!("duplicate variable name: {first}"));
        }
        let (filter, body) = args.get(3).map_or((None, &args[2]), |body| (Some(&args[2]), body));
        self.repeat(Parts { fold, range, names: (first, Some(second)), filter, body })
    }

    fn repeat(&mut self, parts: Parts<'t>) -> Checked {
        let range = self.check(parts.range)?;
        let (key, value) = self.entry_types(parts.range.id, &range.ty)?;
        let outer = self.locals.len();
        match parts.names {
            (first, Some(second)) => self.locals.extend([(first, key.clone()), (second, value)]),
            (name, None) if range.ty.inside(Container::List).is_some() => {
                self.locals.push((name, value));
            }
            (name, None) => self.locals.push((name, key.clone())),
        }
        let filter = parts.filter.map(|filter| self.expect(filter, Type::Bool)).transpose()?;
        let expected = match parts.fold {
            Fold::All | Fold::Exists | Fold::ExistsOne => Type::Bool,
            Fold::List | Fold::MapValues => self.unifier.fresh(),
            Fold::MapEntries => Type::map(self.unifier.fresh(), self.unifier.fresh()),
        };
        let body = self.expect(parts.body, expected.clone())?;
        self.locals.truncate(outer);
        let ty = match parts.fold {
            Fold::List => expected.list(),
            Fold::MapValues => Type::map(key, expected),
            _ => expected,
        };
        let paired = parts.names.1.is_some();
        Ok(Expr {
            op: Op::Loop(Box::new(Loop { fold: parts.fold, range, paired, filter, body })),
            ty,
        })
    }

    /// The types of the indices or keys of `range`, and of its values.
    fn entry_types(&mut self, id: u64, range: &Type) -> Checked<(Type, Type)> {
        match range {
            Type::Generic(Container::List, item) => Ok((Type::Int, item[0].clone())),
            Type::Generic(Container::Map, entry) => Ok((entry[0].clone(), entry[1].clone())),
            _ if range.is_open() && self.fits(&Type::Dyn, range) => Ok((Type::Dyn, Type::Dyn)),
            _ => refuse(
                id,
                format!(
                    "expression of type '{range}' cannot be range of a comprehension \
                     (must be list, map, or dynamic)"
                ),
            ),
        }
    }

    fn map_optional(
        &mut self,
        optional: &'t IdedExpr,
        name: &'t IdedExpr,
        body: &'t IdedExpr,
        flat: bool,
    ) -> Checked {
        let (content, mapped) = (self.unifier.fresh(), self.unifier.fresh());
        let optional = Box::new(self.expect(optional, content.clone().optional())?);
        let ty = mapped.clone().optional();
        self.locals.push((simple_name(name)?, content));
        let body = Box::new(self.expect(body, if flat { ty.clone() } else { mapped })?);
        self.locals.pop();
        Ok(Expr { op: Op::MapOptional { optional, body, flat }, ty })
    }
}
