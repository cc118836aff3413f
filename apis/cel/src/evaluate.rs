//! Runs a checked expression.

use crate::collection::{Entries, List};
use crate::cost::{LIST_LITERAL, MAP_LITERAL};
use crate::expr::{Call, Element, Expr, Fold, Loop, Op, Selection};
use crate::library::{no_such_key, plain_text};
use crate::meter::{Fault, Meter, VALUE_WORK, fail};
use crate::shape::ANY;
use crate::value::{Outcome, Text, Val};

pub fn evaluate<'a>(expr: &'a Expr, variables: &[Outcome<'a>], meter: &mut Meter) -> Outcome<'a> {
    Evaluator { variables, locals: Vec::new(), meter }.value(expr)
}

struct Evaluator<'a, 'r> {
    variables: &'r [Outcome<'a>],
    locals: Vec<Outcome<'a>>,
    meter: &'r mut Meter,
}

/// What a loop has gathered so far.
#[derive(Default)]
struct Gathered<'a> {
    /// The first error, which counts only if no later turn decides the loop.
    doubt: Option<Fault>,
    matches: usize,
    items: Vec<Val<'a>>,
    entries: Entries<'a>,
}

impl<'a> Evaluator<'a, '_> {
    fn value(&mut self, expr: &'a Expr) -> Outcome<'a> {
        self.meter.work(VALUE_WORK / 4)?;
        match &expr.op {
            Op::Json(json) => Val::read(json, &ANY, self.meter),
            Op::JsonList(items) => Ok(Val::List(List::Json(items, &ANY))),
            Op::Uint(number) => Ok(Val::Uint(*number)),
            Op::Duration(nanos) => Ok(Val::Duration(*nanos)),
            Op::Bytes(bytes) => self.meter.work(bytes.len()).map(|()| Val::Bytes(bytes[..].into())),
            Op::Pattern(pattern) => Ok(Val::Pattern(pattern)),
            Op::TypeName(name) => self.meter.charge(1).map(|()| Val::Type(name)),
            Op::Variable(slot) => self.meter.charge(1).and_then(|()| self.variables[*slot].clone()),
            Op::Local(slot) => self.meter.charge(1).and_then(|()| self.locals[*slot].clone()),
            Op::Select(operand, name, how) => self.select(operand, name, *how),
            Op::Junction(deciding, operands) => self.junction(*deciding, operands),
            Op::Conditional(parts) => {
                self.test(&parts[0]).and_then(|yes| self.qualifier(&parts[if yes { 1 } else { 2 }]))
            }
            Op::Call(call) => self.call(call),
            Op::List(elements) => {
                self.construct(expr, LIST_LITERAL).and_then(|()| self.list(elements))
            }
            Op::Map(entries) => self.construct(expr, MAP_LITERAL).and_then(|()| self.map(entries)),
            Op::Loop(repeat) => self.repeat(repeat),
            Op::MapOptional { optional, body, flat } => self.map_optional(optional, body, *flat),
        }
    }

    fn test(&mut self, expr: &'a Expr) -> Result<bool, Fault> {
        self.value(expr)?.flag()
    }

    /// A branch or an index. Upstream reads a path there without charging for its variable.
    fn qualifier(&mut self, expr: &'a Expr) -> Outcome<'a> {
        let value = self.value(expr);
        self.meter.refund(expr.is_path().into());
        value
    }

    /// Upstream builds a constant list or map ahead of time.
    fn construct(&mut self, literal: &Expr, cost: u64) -> Result<(), Fault> {
        self.meter.charge(if literal.is_constant() { 0 } else { cost })
    }

    fn select(&mut self, operand: &'a Expr, name: &'a str, how: Selection) -> Outcome<'a> {
        let operand = self.value(operand)?;
        let key = Val::String(Text::Borrowed(name));
        let (holder, is_optional) = match &operand {
            Val::Optional(content) => (content.as_deref(), true),
            plain => (Some(plain), how == Selection::Optional),
        };
        let found = match holder {
            Some(Val::Map(map)) => map.get(&key, self.meter)?,
            _ => None,
        };
        self.meter
            .charge((how != Selection::Presence && (found.is_some() || !is_optional)).into())?;
        match found {
            _ if how == Selection::Presence => Ok(found.is_some().into()),
            _ if is_optional => Ok(Val::optional(found)),
            Some(value) => Ok(value),
            None => self.meter.work(name.len()).and_then(|()| no_such_key(&key)),
        }
    }

    /// Either operand can decide the result, even if the other fails.
    fn junction(&mut self, deciding: bool, [left, right]: &'a [Expr; 2]) -> Outcome<'a> {
        let left = match self.test(left) {
            Ok(value) if value == deciding => return Ok(value.into()),
            Err(fault) if fault.is_final() => return Err(fault),
            undecided => undecided,
        };
        match self.test(right) {
            Ok(value) if value == deciding => Ok(value.into()),
            Err(fault) if fault.is_final() => Err(fault),
            right => left.and(right).map(Val::Bool),
        }
    }

    fn call(&mut self, call: &'a Call) -> Outcome<'a> {
        match call.arguments.as_slice() {
            [only] => self.value(only).and_then(|only| self.apply(call, &[only])),
            [first, second] => {
                let first = self.value(first)?;
                match (&first, call.function.name) {
                    (Val::Optional(Some(content)), "orValue") => Ok(Val::clone(content)),
                    // A `messageExpression` gets a plain `oldSelf` even where it is optional.
                    (present, "or" | "orValue") if !matches!(present, Val::Optional(None)) => {
                        Ok(first)
                    }
                    (_, "_[_]" | "_[?_]") => {
                        self.qualifier(second).and_then(|index| self.apply(call, &[first, index]))
                    }
                    _ => self.value(second).and_then(|second| self.apply(call, &[first, second])),
                }
            }
            all => {
                let values: Result<Vec<_>, _> = all.iter().map(|it| self.value(it)).collect();
                self.apply(call, &values?)
            }
        }
    }

    fn apply(&mut self, call: &Call, arguments: &[Val<'a>]) -> Outcome<'a> {
        let function = call.function;
        if !call.free {
            function.cost.charge(arguments, self.meter)?;
        }
        self.meter.work(arguments.iter().map(Val::byte_length).sum::<usize>() / 16)?;
        let outcome = (function.run)(arguments, self.meter);
        self.meter.work(match &outcome {
            Ok(Val::String(Text::Borrowed(_))) => 0,
            Ok(result) => result.byte_length(),
            Err(Fault::Failed(message)) => 4 * (VALUE_WORK + message.len()),
            Err(_) => 0,
        })?;
        outcome
    }

    fn element(&mut self, element: &'a Element) -> Result<Option<Val<'a>>, Fault> {
        self.meter.work(VALUE_WORK)?;
        let value = self.value(&element.value)?;
        if element.optional { Ok(value.content()?.cloned()) } else { Ok(Some(value)) }
    }

    fn list(&mut self, elements: &'a [Element]) -> Outcome<'a> {
        elements.iter().filter_map(|element| self.element(element).transpose()).collect()
    }

    fn map(&mut self, pairs: &'a [(Expr, Element)]) -> Outcome<'a> {
        let mut entries = Entries::default();
        for (key, element) in pairs {
            let key = self.value(key)?;
            if let Some(value) = self.element(element)? {
                entries.insert(key, value, self.meter)?;
            }
        }
        Ok(entries.finish())
    }

    fn map_optional(&mut self, optional: &'a Expr, body: &'a Expr, flat: bool) -> Outcome<'a> {
        let optional = self.value(optional)?;
        self.meter.charge(2)?;
        let Some(content) = optional.content()? else { return Ok(optional) };
        self.locals.push(Ok(content.clone()));
        let mapped = self.value(body);
        self.locals.pop();
        if flat { mapped } else { Ok(Val::optional(Some(mapped?))) }
    }

    fn repeat(&mut self, repeat: &'a Loop) -> Outcome<'a> {
        let range = self.value(&repeat.range)?;
        let (turns, keys) = match &range {
            Val::List(list) => (list.len(), Vec::new()),
            Val::Map(map) => map.keys(self.meter).map(|keys| (keys.len(), keys))?,
            other => {
                return fail(format_args!("got '{}', expected iterable type", other.type_name()));
            }
        };
        self.meter.charge(1)?;
        let (outer, mut gathered) = (self.locals.len(), Gathered::default());
        for turn in 0..turns {
            let key = keys.get(turn).cloned().unwrap_or(Val::Int(turn as i64));
            let value = match &range {
                Val::List(list) => list.item(turn, self.meter),
                Val::Map(map) if repeat.paired => {
                    map.get(&key, self.meter).map(|value| value.unwrap_or(Val::Null))
                }
                _ => Ok(key.clone()),
            };
            self.locals.extend(repeat.paired.then(|| Ok(key.clone())));
            self.locals.push(value);
            let decided = self.turn(repeat, key, &mut gathered);
            self.locals.truncate(outer);
            if decided? {
                return Ok((repeat.fold == Fold::Exists).into());
            }
        }
        gathered.doubt.map_or(Ok(()), Err)?;
        Ok(match repeat.fold {
            Fold::All | Fold::Exists => (repeat.fold == Fold::All).into(),
            Fold::ExistsOne => (gathered.matches == 1).into(),
            Fold::List => Val::List(List::plain(gathered.items)),
            Fold::MapValues | Fold::MapEntries => gathered.entries.finish(),
        })
    }

    /// Returns whether this turn decides the loop.
    fn turn(
        &mut self,
        repeat: &'a Loop,
        key: Val<'a>,
        gathered: &mut Gathered<'a>,
    ) -> Result<bool, Fault> {
        if !repeat.filter.as_ref().map_or(Ok(true), |filter| self.test(filter))? {
            return Ok(false);
        }
        let (body, mut overhead) = (self.value(&repeat.body), repeat.fold.overhead().1);
        match repeat.fold {
            Fold::All | Fold::Exists => match body.and_then(|body| body.flag()) {
                Ok(value) if value == (repeat.fold == Fold::Exists) => {
                    return self.meter.charge(overhead).map(|()| true);
                }
                Err(fault) if fault.is_final() => return Err(fault),
                undecided => gathered.doubt = gathered.doubt.take().or(undecided.err()),
            },
            Fold::ExistsOne if body.clone()?.flag()? => gathered.matches += 1,
            Fold::ExistsOne => return Ok(false),
            Fold::List => {
                gathered.items.push(body?);
                if repeat.body.is_constant() {
                    overhead -= LIST_LITERAL;
                }
            }
            Fold::MapValues => self.insert_new(&mut gathered.entries, key, body?)?,
            Fold::MapEntries => {
                let body = body?;
                for key in body.map()?.keys(self.meter)? {
                    let value = body.map()?.get(&key, self.meter)?.unwrap_or(Val::Null);
                    self.insert_new(&mut gathered.entries, key, value)?;
                }
            }
        }
        self.meter.charge(overhead).map(|()| false)
    }

    fn insert_new(
        &mut self,
        entries: &mut Entries<'a>,
        key: Val<'a>,
        value: Val<'a>,
    ) -> Result<(), Fault> {
        match entries.insert(key.clone(), value, self.meter)? {
            true => Ok(()),
            false => fail(format_args!("insert failed: key {} already exists", plain_text(&key)?)),
        }
    }
}
