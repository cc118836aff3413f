//! A checked expression: names are resolved, and macros are loops again.

use std::sync::Arc;

use serde_json::Value;

use crate::library::{Function, Overload, Pattern};
use crate::types::Type;

pub struct Expr {
    pub op: Op,
    pub ty: Type,
}

pub enum Op {
    /// A literal that JSON can hold.
    Json(Value),
    Uint(u64),
    Duration(i64),
    Bytes(Vec<u8>),
    TypeName(&'static str),
    /// A string literal that is used as a regular expression.
    Pattern(Arc<Pattern>),
    /// A declared variable, by position.
    Variable(usize),
    /// A variable that a macro binds, counted from the outermost.
    Local(usize),
    Select(Box<Expr>, String, Selection),
    /// `&&` or `||`: the value that decides it, and its operands.
    Junction(bool, Box<[Expr; 2]>),
    Conditional(Box<[Expr; 3]>),
    Call(Call),
    List(Vec<Element>),
    /// A list of literals, which need not be built each time.
    JsonList(Vec<Value>),
    Map(Vec<(Expr, Element)>),
    Loop(Box<Loop>),
    /// `optMap`, or `optFlatMap` if `flat`.
    MapOptional {
        optional: Box<Expr>,
        body: Box<Expr>,
        flat: bool,
    },
}

#[derive(Clone, Copy, PartialEq)]
pub enum Selection {
    /// `a.b`
    Plain,
    /// `a.?b`
    Optional,
    /// `has(a.b)`
    Presence,
}

pub struct Call {
    pub function: &'static Function,
    /// Those that the types of the arguments allow.
    pub overloads: Vec<&'static Overload>,
    /// A method's receiver comes first.
    pub arguments: Vec<Expr>,
    /// Whether upstream does this call's work ahead of time, and so charges nothing for it.
    pub free: bool,
}

pub struct Element {
    pub value: Expr,
    /// Written with `?`: left out if it holds no value.
    pub optional: bool,
}

pub struct Loop {
    pub fold: Fold,
    pub range: Expr,
    /// Whether it binds an index or key and then a value, rather than one variable.
    pub paired: bool,
    pub filter: Option<Expr>,
    pub body: Expr,
}

/// What a loop makes of the values of its body.
#[derive(Clone, Copy, PartialEq)]
pub enum Fold {
    All,
    Exists,
    ExistsOne,
    List,
    MapValues,
    MapEntries,
}

impl Fold {
    /// What upstream's expansion of the macro costs once, and for each turn beyond the body.
    pub fn overhead(self) -> (u64, u64) {
        match self {
            Self::All => (1, 3),
            Self::Exists => (1, 4),
            Self::ExistsOne => (2, 2),
            Self::List => (11, 12),
            Self::MapValues => (31, 3),
            Self::MapEntries => (31, 2),
        }
    }
}

impl Expr {
    pub fn literal_text(&self) -> Option<&str> {
        match &self.op {
            Op::Json(value) => value.as_str(),
            _ => None,
        }
    }

    pub fn is_constant(&self) -> bool {
        match &self.op {
            Op::Json(_) | Op::Uint(_) | Op::Bytes(_) | Op::JsonList(_) => true,
            Op::Call(call) => call.free && call.arguments.iter().all(Self::is_constant),
            Op::List(items) => items.iter().all(|item| item.value.is_constant()),
            Op::Map(pairs) => {
                pairs.iter().all(|(key, it)| key.is_constant() && it.value.is_constant())
            }
            _ => false,
        }
    }

    /// Whether it is a variable, or fields selected from one.
    pub fn is_path(&self) -> bool {
        match &self.op {
            Op::Variable(_) | Op::Local(_) => true,
            Op::Select(operand, _, how) => *how != Selection::Presence && operand.is_path(),
            _ => false,
        }
    }
}
