//! The type checker, which turns a parsed tree into an [`Expr`].

mod calls;
mod literals;
mod macros;

use cel::IdedExpr;
use cel::common::ast::Expr as Syntax;

use crate::allowance::{Allowance, Exhausted};
use crate::escape::is_reserved;
use crate::expr::{Expr, Op, Selection};
use crate::types::{Container, Type, Unifier};

const TYPE_NAMES: [&str; 15] = [
    "bool",
    "bytes",
    "double",
    "int",
    "list",
    "map",
    "null_type",
    "optional_type",
    "string",
    "type",
    "uint",
    "google.protobuf.Duration",
    "google.protobuf.Timestamp",
    "net.IP",
    "net.CIDR",
];

/// Each of them can nest a value one level deeper, and values are compared and dropped recursively.
const MOST_WRAPPERS: usize = 400;

pub enum Refusal {
    /// A mistake at the node with this id.
    At(u64, String),
    /// A constant part that can only fail when it is evaluated.
    Unusable(String),
    Exhausted,
}

impl From<Exhausted> for Refusal {
    fn from(_: Exhausted) -> Self {
        Self::Exhausted
    }
}

type Checked<T = Expr> = Result<T, Refusal>;

fn refuse<T>(id: u64, message: impl Into<String>) -> Checked<T> {
    Err(Refusal::At(id, message.into()))
}

fn mismatch<T>(id: u64, expected: &Type, found: &Type) -> Checked<T> {
    refuse(id, format!("expected type '{expected}' but found '{found}'"))
}

fn undeclared<T>(id: u64, name: &str) -> Checked<T> {
    refuse(id, format!("undeclared reference to '{name}' (in container '')"))
}

/// Returns the expression, and for each of `variables` whether it is used.
pub fn check(
    tree: &IdedExpr,
    variables: &[(&str, Type)],
    allowance: &mut Allowance,
) -> Checked<(Expr, Vec<bool>)> {
    let mut checker = Checker {
        variables,
        allowance,
        used: vec![false; variables.len()],
        locals: Vec::new(),
        unifier: Unifier::default(),
        siblings: Vec::new(),
        formats: 0,
        wrappers: 0,
    };
    let mut expr = checker.check(tree)?;
    checker.check_homogeneity()?;
    expr.ty = checker.unifier.settle(&expr.ty);
    Ok((expr, checker.used))
}

struct Checker<'t> {
    variables: &'t [(&'t str, Type)],
    allowance: &'t mut Allowance,
    used: Vec<bool>,
    locals: Vec<(&'t str, Type)>,
    unifier: Unifier,
    /// Members of literals that must turn out to have the type of the first: id, first, own.
    siblings: Vec<(u64, Type, Type)>,
    /// How many calls of `format` enclose the current node. Its lists may mix types.
    formats: usize,
    wrappers: usize,
}

/// `a.b.c` as one name.
fn dotted_name(tree: &IdedExpr) -> Option<String> {
    match &tree.expr {
        Syntax::Ident(name) => Some(name.trim_start_matches('.').to_owned()),
        Syntax::Select(select) if !select.test => {
            Some(dotted_name(&select.operand)? + "." + &select.field)
        }
        _ => None,
    }
}

fn type_name(name: &str) -> Option<Expr> {
    let known = TYPE_NAMES.into_iter().find(|known| *known == name)?;
    Some(Expr { op: Op::TypeName(known), ty: Type::Library(known).meta() })
}

impl<'t> Checker<'t> {
    fn check(&mut self, tree: &'t IdedExpr) -> Checked {
        let checked = match &tree.expr {
            Syntax::Literal(literal) => Ok(literals::scalar(literal)),
            Syntax::Ident(name) => self.name(tree.id, name.trim_start_matches('.')),
            Syntax::Select(select) if select.test => {
                self.select(tree.id, &select.operand, &select.field, Selection::Presence)
            }
            Syntax::Select(select) => {
                let ends_a_type = select.field.starts_with(char::is_uppercase);
                match ends_a_type.then(|| type_name(&dotted_name(tree)?)).flatten() {
                    Some(name) => Ok(name),
                    None => self.select(tree.id, &select.operand, &select.field, Selection::Plain),
                }
            }
            Syntax::Call(call) => self.call(tree.id, call),
            Syntax::List(list) => self.list(list),
            Syntax::Map(map) => self.map(map),
            Syntax::Comprehension(expansion) => self.standard_macro(tree.id, expansion),
            Syntax::Struct(message) => undeclared(tree.id, &message.type_name),
            Syntax::Unspecified => refuse(tree.id, "unexpected unspecified expression"),
        };
        self.finish(tree.id, checked)
    }

    fn finish(&mut self, id: u64, mut checked: Checked) -> Checked {
        if let Ok(Expr { op, ty }) = &mut checked {
            *ty = self.unifier.resolve(ty);
            let builds = !matches!(op, Op::Variable(_) | Op::Local(_) | Op::Select(..));
            let nests = |it: &Type| *it == Type::Dyn || !it.parameters().is_empty();
            self.wrappers += usize::from(builds && ty.parameters().iter().any(nests));
        }
        self.allowance.spend(self.unifier.take_work())?;
        if self.unifier.overwhelmed || self.wrappers > MOST_WRAPPERS {
            return refuse(id, "the values of this expression are nested too deeply");
        }
        checked
    }

    fn expect(&mut self, tree: &'t IdedExpr, expected: Type) -> Checked {
        let expr = self.check(tree)?;
        match self.fits(&expr.ty, &expected) {
            true => Ok(expr),
            false => mismatch(tree.id, &expected, &expr.ty),
        }
    }

    fn fits(&mut self, left: &Type, right: &Type) -> bool {
        self.unifier.unify(std::slice::from_ref(left), std::slice::from_ref(right))
    }

    fn name(&mut self, id: u64, name: &str) -> Checked {
        if let Some(slot) = self.locals.iter().rposition(|(local, _)| *local == name) {
            return Ok(Expr { op: Op::Local(slot), ty: self.locals[slot].1.clone() });
        }
        if let Some(slot) = self.variables.iter().position(|(variable, _)| *variable == name) {
            self.used[slot] = true;
            return Ok(Expr { op: Op::Variable(slot), ty: self.variables[slot].1.clone() });
        }
        type_name(name).map_or_else(|| undeclared(id, name), Ok)
    }

    fn select(&mut self, id: u64, operand: &'t IdedExpr, name: &str, how: Selection) -> Checked {
        let operand = self.check(operand)?;
        if let Some(member) = self.member_variable(&operand, name, how) {
            return Ok(member);
        }
        let content = operand.ty.inside(Container::Optional);
        let field = self.field_type(id, content.unwrap_or(&operand.ty), name)?;
        let ty = match how {
            Selection::Presence => Type::Bool,
            Selection::Plain if content.is_none() => field,
            _ => field.optional(),
        };
        Ok(Expr { op: Op::Select(Box::new(operand), name.to_owned(), how), ty })
    }

    /// `a.b`, where that is declared as a variable of its own.
    fn member_variable(&mut self, holder: &Expr, name: &str, how: Selection) -> Option<Expr> {
        let Op::Variable(holder) = holder.op else { return None };
        let wanted = Some((self.variables[holder].0, name));
        let slot = self.variables.iter().rposition(|(it, _)| it.split_once('.') == wanted)?;
        self.used[slot] = true;
        let member = Expr { op: Op::Variable(slot), ty: self.variables[slot].1.clone() };
        match how {
            Selection::Plain => Some(member),
            Selection::Presence => Some(Expr { op: Op::Json(true.into()), ty: Type::Bool }),
            Selection::Optional => None,
        }
    }

    fn field_type(&mut self, id: u64, holder: &Type, name: &str) -> Checked<Type> {
        match holder {
            Type::Object(object) => {
                let keyword =
                    || object.0.property(name).filter(|it| is_reserved(name) && it.is_typed());
                match object.0.field(name).or_else(keyword) {
                    Some(field) => Ok(Type::of(field)),
                    None => refuse(id, format!("undefined field '{name}'")),
                }
            }
            Type::Generic(Container::Map, parameters) => Ok(parameters[1].clone()),
            _ if holder.is_open() && self.fits(&Type::Dyn, holder) => Ok(Type::Dyn),
            _ => refuse(id, format!("type '{holder}' does not support field selection")),
        }
    }
}
