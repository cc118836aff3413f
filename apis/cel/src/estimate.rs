//! The highest cost that an expression can have, from the sizes that its schema allows.
//!
//! This decides which rules are accepted, so it gives upstream's figure even where that is odd.

use serde_json::Value;

use crate::cost::{Cost, LIST_LITERAL, MAP_LITERAL};
use crate::expr::{Call, Expr, Fold, Loop, Op, Selection};
use crate::shape::{Form, Shape};
use crate::types::{Container, Type};

pub fn estimate(expr: &Expr, root: &Shape) -> u64 {
    Estimator { root, locals: Vec::new() }.estimate(expr).cost
}

/// Bounds on a number of characters, bytes, items or entries.
#[derive(Clone, Copy)]
pub struct Size {
    pub least: u64,
    pub most: u64,
}

impl Size {
    const UNKNOWN: Self = Self::up_to(u64::MAX);

    pub const fn up_to(most: u64) -> Self {
        Self { least: 0, most }
    }

    pub fn exactly(size: usize) -> Self {
        Self { least: size as u64, most: size as u64 }
    }

    pub fn plus(self, other: Self) -> Self {
        Self {
            least: self.least.saturating_add(other.least),
            most: self.most.saturating_add(other.most),
        }
    }

    pub fn times(self, factor: u64) -> Self {
        Self { least: self.least.saturating_mul(factor), most: self.most.saturating_mul(factor) }
    }

    fn or(self, other: Self) -> Self {
        Self { least: self.least.min(other.least), most: self.most.max(other.most) }
    }

    fn any_of(sizes: impl Iterator<Item = Self>) -> Self {
        sizes.reduce(Self::or).unwrap_or(Self::exactly(0))
    }

    fn of_literal(literal: &Value) -> Self {
        Self::exactly(literal.as_str().map_or(1, |text| text.chars().count()))
    }
}

/// Where in the schema a value comes from.
#[derive(Clone, Copy, Default)]
enum Place<'s> {
    /// It was computed. Upstream takes whatever is selected from it for the root.
    #[default]
    Computed,
    At(&'s Shape),
    /// A map's key, which upstream takes to be empty.
    Key,
    Lost,
}

#[derive(Clone, Copy, Default)]
pub struct Estimate<'s> {
    cost: u64,
    pub size: Option<Size>,
    /// The sizes of the keys and values of a collection that the expression builds.
    entries: Option<[Size; 2]>,
    place: Place<'s>,
}

impl Estimate<'_> {
    fn costing(cost: u64) -> Self {
        Self { cost, ..Self::default() }
    }

    fn sized(size: Size) -> Self {
        Self { size: Some(size), ..Self::default() }
    }

    pub fn size(&self) -> Size {
        self.size.unwrap_or(Size::UNKNOWN)
    }

    /// The most that the schema allows for each item.
    pub fn item_size(&self) -> u64 {
        match self.place {
            Place::At(shape) => shape.element().map_or(u64::MAX, |item| item.most),
            _ => u64::MAX,
        }
    }

    fn entries_with(&self, other: &Self) -> Option<[Size; 2]> {
        let (mine, theirs) = self.entries.zip(other.entries)?;
        Some([mine[0].or(theirs[0]), mine[1].or(theirs[1])])
    }
}

fn sum(costs: impl IntoIterator<Item = u64>) -> u64 {
    costs.into_iter().fold(0, u64::saturating_add)
}

struct Estimator<'s> {
    root: &'s Shape,
    locals: Vec<Estimate<'s>>,
}

impl<'s> Estimator<'s> {
    fn estimate(&mut self, expr: &Expr) -> Estimate<'s> {
        let mut estimate = match &expr.op {
            Op::Json(literal) => Estimate::sized(Size::of_literal(literal)),
            Op::Uint(_) | Op::Duration(_) => Estimate::default(),
            Op::Bytes(bytes) => Estimate::sized(Size::exactly(bytes.len())),
            Op::Pattern(pattern) => Estimate::sized(Size::exactly(pattern.characters)),
            Op::Variable(_) | Op::TypeName(_) => {
                Estimate { place: Place::At(self.root), ..Estimate::costing(1) }
            }
            Op::Local(slot) => Estimate { cost: 1, size: None, ..self.locals[*slot] },
            Op::Select(operand, name, how) => self.select(operand, name, *how),
            Op::Junction(_, operands) => {
                Estimate::costing(sum(operands.iter().map(|it| self.estimate(it).cost)))
            }
            Op::Conditional(parts) => self.conditional(parts),
            Op::Call(call) => self.call(call),
            Op::JsonList(items) => {
                let items: Vec<_> =
                    items.iter().map(|it| Estimate::sized(Size::of_literal(it))).collect();
                literal(LIST_LITERAL, &[Estimate::sized(Size::exactly(1))], &items)
            }
            Op::List(items) => {
                let items = self.each(items.iter().map(|item| &item.value));
                literal(LIST_LITERAL, &[Estimate::sized(Size::exactly(1))], &items)
            }
            Op::Map(entries) => {
                let keys = self.each(entries.iter().map(|(key, _)| key));
                literal(MAP_LITERAL, &keys, &self.each(entries.iter().map(|(_, it)| &it.value)))
            }
            Op::Loop(repeat) => self.repeat(repeat),
            Op::MapOptional { optional, body, flat } => self.map_optional(optional, body, *flat),
        };
        estimate.size = estimate.size.or(match (estimate.place, &expr.op) {
            (Place::At(shape), _) => Some(Size::up_to(shape.most)),
            (Place::Key, _) => Some(Size::exactly(0)),
            _ if expr.ty.has_fixed_size() => Some(Size::exactly(1)),
            (_, Op::Local(slot)) => self.locals[*slot].size,
            _ => None,
        });
        estimate
    }

    fn each<'e>(&mut self, exprs: impl Iterator<Item = &'e Expr>) -> Vec<Estimate<'s>> {
        exprs.map(|expr| self.estimate(expr)).collect()
    }

    fn step(
        &self,
        from: Place<'s>,
        follow: impl FnOnce(&'s Shape) -> Option<Place<'s>>,
    ) -> Place<'s> {
        match from {
            Place::Computed => Place::At(self.root),
            Place::At(shape) => follow(shape).unwrap_or(Place::Lost),
            Place::Key | Place::Lost => Place::Lost,
        }
    }

    fn element(&self, collection: &Estimate<'s>) -> Estimate<'s> {
        let place = self.step(collection.place, |shape| Some(Place::At(shape.element()?)));
        Estimate { place, size: collection.entries.map(|sizes| sizes[1]), ..Estimate::default() }
    }

    fn select(&mut self, operand: &Expr, name: &str, how: Selection) -> Estimate<'s> {
        let holder = self.estimate(operand);
        match how {
            Selection::Presence => Estimate::costing(holder.cost),
            Selection::Optional => Estimate::costing(holder.cost.saturating_add(1)),
            Selection::Plain => {
                let counts =
                    matches!(operand.ty, Type::Object(_) | Type::Generic(Container::Map, _));
                let place = self.step(holder.place, |shape| Some(Place::At(shape.field(name)?)));
                Estimate { place, ..Estimate::costing(holder.cost.saturating_add(counts.into())) }
            }
        }
    }

    fn conditional(&mut self, parts: &[Expr; 3]) -> Estimate<'s> {
        let [test, yes, no] = parts.each_ref().map(|part| self.estimate(part));
        Estimate {
            cost: test.cost.saturating_add(yes.cost.max(no.cost)),
            entries: yes.entries_with(&no),
            ..Estimate::sized(yes.size().or(no.size()))
        }
    }

    fn call(&mut self, call: &Call) -> Estimate<'s> {
        let (cost, known) = (call.function.cost, self.each(call.arguments.iter()));
        let prices: Vec<_> =
            call.overloads.iter().map(|it| cost.estimate(it, &call.arguments, &known)).collect();
        let own = prices.iter().map(|(cost, _)| *cost).max();
        let size = prices.iter().filter_map(|(_, size)| *size).reduce(Size::or);
        let result = match cost {
            Cost::Identity => Estimate { place: Place::Computed, ..known[0] },
            Cost::Index if call.arguments[0].ty.inside(Container::Optional).is_none() => {
                self.element(&known[0])
            }
            Cost::Add => {
                Estimate { size, entries: known[0].entries_with(&known[1]), ..Estimate::default() }
            }
            _ => Estimate { size, ..Estimate::default() },
        };
        Estimate { cost: sum(known.iter().map(|argument| argument.cost).chain(own)), ..result }
    }

    fn repeat(&mut self, repeat: &Loop) -> Estimate<'s> {
        let range = self.estimate(&repeat.range);
        let is_list = repeat.range.ty.inside(Container::List).is_some();
        let key = Estimate {
            place: self
                .step(range.place, |it| matches!(it.form, Form::Map(_)).then_some(Place::Key)),
            size: range.entries.map(|sizes| sizes[0]),
            ..Estimate::default()
        };
        let (outer, value) = (self.locals.len(), self.element(&range));
        self.locals.extend((repeat.paired || !is_list).then_some(key));
        self.locals.extend((repeat.paired || is_list).then_some(value));
        let filter = repeat.filter.as_ref().map_or(0, |filter| self.estimate(filter).cost);
        let body = self.estimate(&repeat.body);
        self.locals.truncate(outer);
        let (once, each) = repeat.fold.overhead();
        let turns = range.size().most.saturating_mul(sum([each, filter, body.cost]));
        let collects = !matches!(repeat.fold, Fold::All | Fold::Exists | Fold::ExistsOne);
        Estimate {
            size: collects.then(|| range.size()),
            entries: (repeat.fold == Fold::List)
                .then(|| [Size::exactly(1), Size::up_to(body.size().most)]),
            ..Estimate::costing(sum([range.cost, once, turns]))
        }
    }

    /// Upstream's expansion evaluates the optional twice, and binds its value with an empty loop.
    fn map_optional(&mut self, optional: &Expr, body: &Expr, flat: bool) -> Estimate<'s> {
        let optional = self.estimate(optional).cost;
        self.locals.push(Estimate::default());
        let body = self.estimate(body).cost;
        self.locals.pop();
        Estimate::costing(sum([optional, optional, 2, LIST_LITERAL, body, (!flat).into()]))
    }
}

fn literal<'s>(base: u64, keys: &[Estimate], values: &[Estimate]) -> Estimate<'s> {
    Estimate {
        cost: sum(keys.iter().chain(values).map(|member| member.cost).chain([base])),
        entries: Some(
            [keys, values].map(|members| Size::any_of(members.iter().map(Estimate::size))),
        ),
        ..Estimate::sized(Size::exactly(values.len()))
    }
}
