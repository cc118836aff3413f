//! Scalar, list and map literals.

use cel::IdedExpr;
use cel::common::ast::{EntryExpr, ListExpr, LiteralValue, MapExpr};
use serde_json::Value;

use super::{Checked, Checker, mismatch, refuse};
use crate::expr::{Element, Expr, Op};
use crate::types::{Container, Type};

pub fn scalar(literal: &LiteralValue) -> Expr {
    let (op, ty) = match literal {
        LiteralValue::Null => (Op::Json(Value::Null), Type::Null),
        LiteralValue::Boolean(flag) => (Op::Json((**flag).into()), Type::Bool),
        LiteralValue::Int(number) => (Op::Json((**number).into()), Type::Int),
        LiteralValue::UInt(number) => (Op::Uint(**number), Type::Uint),
        LiteralValue::Double(number) => (Op::Json((**number).into()), Type::Double),
        LiteralValue::String(text) => (Op::Json(text.inner().into()), Type::String),
        LiteralValue::Bytes(bytes) => (Op::Bytes(bytes.inner().to_vec()), Type::Bytes),
    };
    Expr { op, ty }
}

/// The items, keys or values of one literal.
#[derive(Default)]
struct Column {
    first: Option<Type>,
    joined: Option<Type>,
}

impl<'t> Checker<'t> {
    pub(super) fn list(&mut self, list: &'t ListExpr) -> Checked {
        let (mut column, mut items) = (Column::default(), Vec::new());
        for (index, item) in list.elements.iter().enumerate() {
            let optional = list.optional_indices.binary_search(&index).is_ok();
            items.push(self.member(&mut column, item, optional)?);
        }
        let as_json = |item: &Element| match &item.value.op {
            Op::Json(value) => Some(value.clone()),
            _ => None,
        };
        let constant = items.iter().map(as_json).collect::<Option<_>>();
        Ok(Expr {
            op: constant.map_or(Op::List(items), Op::JsonList),
            ty: self.joined(column).list(),
        })
    }

    pub(super) fn map(&mut self, map: &'t MapExpr) -> Checked {
        let (mut keys, mut values, mut entries) =
            (Column::default(), Column::default(), Vec::new());
        for entry in &map.entries {
            let EntryExpr::MapEntry(pair) = &entry.expr else {
                return refuse(entry.id, "expected a map entry");
            };
            let key = self.member(&mut keys, &pair.key, false)?.value;
            entries.push((key, self.member(&mut values, &pair.value, pair.optional)?));
        }
        Ok(Expr { op: Op::Map(entries), ty: Type::map(self.joined(keys), self.joined(values)) })
    }

    fn member(
        &mut self,
        column: &mut Column,
        tree: &'t IdedExpr,
        optional: bool,
    ) -> Checked<Element> {
        let value = self.check(tree)?;
        let ty = match value.ty.inside(Container::Optional) {
            Some(content) if optional => content.clone(),
            None if optional && value.ty != Type::Dyn => {
                return mismatch(tree.id, &value.ty.clone().optional(), &value.ty);
            }
            _ => value.ty.clone(),
        };
        let first = column.first.get_or_insert_with(|| ty.clone());
        if self.formats == 0 && *first != ty {
            self.siblings.push((tree.id, first.clone(), ty.clone()));
        }
        column.joined = Some(match column.joined.take() {
            Some(joined) if self.fits(&joined, &ty) => joined.widest(ty),
            Some(_) => Type::Dyn,
            None => ty,
        });
        Ok(Element { value, optional })
    }

    fn joined(&mut self, column: Column) -> Type {
        column.joined.unwrap_or_else(|| self.unifier.fresh())
    }

    /// Runs last, because what `[]` holds may be learned long after it is met.
    pub(super) fn check_homogeneity(&mut self) -> Checked<()> {
        for (id, first, own) in &self.siblings {
            let (first, own) = (self.unifier.settle(first), self.unifier.settle(own));
            self.allowance.spend(self.unifier.take_work())?;
            if first != own {
                return mismatch(*id, &first, &own);
            }
        }
        Ok(())
    }
}
