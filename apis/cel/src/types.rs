//! Static types, and the unification that finds what their variables stand for.

use std::fmt;
use std::sync::Arc;

use crate::shape::{Form, Shape};

#[derive(Clone, PartialEq)]
pub enum Type {
    Dyn,
    Null,
    Bool,
    Int,
    Uint,
    Double,
    String,
    Bytes,
    Duration,
    Timestamp,
    /// A library's own type, by its full name.
    Library(&'static str),
    Object(Object),
    Generic(Container, Arc<[Type]>),
    Variable(usize),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Container {
    List,
    Map,
    Optional,
    /// The type of `int` and of `type(x)`.
    Meta,
}

/// Objects at two places of a schema have different types, however alike they are.
#[derive(Clone)]
pub struct Object(pub Arc<Shape>);

impl PartialEq for Object {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Type {
    pub fn of(shape: &Arc<Shape>) -> Self {
        match &shape.form {
            Form::Any | Form::IntOrString => Self::Dyn,
            Form::Bool => Self::Bool,
            Form::Int => Self::Int,
            Form::Double => Self::Double,
            Form::String => Self::String,
            Form::Bytes => Self::Bytes,
            Form::Duration => Self::Duration,
            Form::Date | Form::DateTime => Self::Timestamp,
            Form::List(items, _) => Self::of(items).list(),
            Form::Map(values) => Self::map(Self::String, Self::of(values)),
            Form::Object(_) => Self::Object(Object(shape.clone())),
        }
    }

    pub fn list(self) -> Self {
        Self::Generic(Container::List, Arc::new([self]))
    }

    pub fn optional(self) -> Self {
        Self::Generic(Container::Optional, Arc::new([self]))
    }

    pub fn meta(self) -> Self {
        Self::Generic(Container::Meta, Arc::new([self]))
    }

    pub fn map(key: Self, value: Self) -> Self {
        Self::Generic(Container::Map, Arc::new([key, value]))
    }

    pub fn parameters(&self) -> &[Self] {
        match self {
            Self::Generic(_, parameters) => parameters,
            _ => &[],
        }
    }

    /// The type of the items, values or content, if this is such a container.
    pub fn inside(&self, wanted: Container) -> Option<&Self> {
        match self {
            Self::Generic(container, parameters) if *container == wanted => parameters.last(),
            _ => None,
        }
    }

    pub fn is_open(&self) -> bool {
        matches!(self, Self::Dyn | Self::Variable(_))
    }

    pub fn has_fixed_size(&self) -> bool {
        use Type::{Bool, Double, Duration, Int, Timestamp, Uint};
        matches!(self, Bool | Int | Uint | Double | Duration | Timestamp)
            || self.inside(Container::Optional).is_some_and(Self::has_fixed_size)
    }

    /// This type with its variables renumbered to start at `first`.
    pub fn instance(&self, first: usize) -> Self {
        match self {
            Self::Variable(index) => Self::Variable(first + index),
            Self::Generic(container, parameters) => {
                Self::Generic(*container, parameters.iter().map(|it| it.instance(first)).collect())
            }
            _ => self.clone(),
        }
    }

    /// The less specific of two types that unify.
    pub fn widest(self, other: Self) -> Self {
        if self.covers(&other) { self } else { other }
    }

    fn covers(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Generic(mine, left), Self::Generic(theirs, right)) => {
                mine == theirs && left.iter().zip(&**right).all(|(left, right)| left.covers(right))
            }
            _ => self.is_open() || self == other,
        }
    }

    fn admits_null(&self) -> bool {
        use Type::{Duration, Generic, Library, Null, Object, Timestamp};
        matches!(
            self,
            Null | Object(_) | Library(_) | Duration | Timestamp | Generic(Container::Optional, _)
        )
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Dyn | Self::Variable(_) => "dyn",
            Self::Null => "null",
            Self::Bool => "bool",
            Self::Int => "int",
            Self::Uint => "uint",
            Self::Double => "double",
            Self::String => "string",
            Self::Bytes => "bytes",
            Self::Duration => "duration",
            Self::Timestamp => "timestamp",
            Self::Generic(Container::Meta, _) => "type",
            Self::Library(name) => name,
            Self::Object(_) => "selfType",
            Self::Generic(Container::List, _) => "list",
            Self::Generic(Container::Map, _) => "map",
            Self::Generic(Container::Optional, _) => "optional_type",
        })?;
        match self.parameters() {
            [] => Ok(()),
            parameters => write!(f, "({})", listed(parameters)),
        }
    }
}

pub fn listed(types: &[Type]) -> String {
    types.iter().map(Type::to_string).collect::<Vec<_>>().join(", ")
}

/// What is known so far of the type variables of one expression.
#[derive(Default)]
pub struct Unifier {
    bindings: Vec<Option<Type>>,
    /// The bindings that the current attempt replaced.
    undo: Vec<(usize, Option<Type>)>,
    steps: usize,
    /// The steps of all operations since [`Unifier::take_work`].
    work: usize,
    /// Set once an operation was cut short. Its result is then of no use.
    pub overwhelmed: bool,
}

impl Unifier {
    /// For each operation, since a short expression can have a type of exponential size.
    const MOST_STEPS: usize = 500;

    /// Makes `count` new variables and returns the number of the first.
    pub fn reserve(&mut self, count: usize) -> usize {
        let first = self.bindings.len();
        self.bindings.resize(first + count, None);
        first
    }

    pub fn fresh(&mut self) -> Type {
        Type::Variable(self.reserve(1))
    }

    /// Whether each type fits its counterpart. Binds variables only if all do.
    pub fn unify(&mut self, left: &[Type], right: &[Type]) -> bool {
        self.steps = 0;
        self.undo.clear();
        let fits = self.all_fit(left, right);
        if !fits {
            for (variable, binding) in self.undo.drain(..).rev() {
                self.bindings[variable] = binding;
            }
        }
        fits
    }

    /// Replaces the variables that are bound.
    pub fn resolve(&mut self, ty: &Type) -> Type {
        self.steps = 0;
        self.substitute(ty, false)
    }

    /// Replaces every variable, those that nothing has bound with `dyn`.
    pub fn settle(&mut self, ty: &Type) -> Type {
        self.steps = 0;
        self.substitute(ty, true)
    }

    pub fn take_work(&mut self) -> usize {
        std::mem::take(&mut self.work)
    }

    fn may_step(&mut self) -> bool {
        self.steps += 1;
        // A step in a large type may compare all that is below it.
        self.work += 1 + self.steps / 64;
        self.overwhelmed |= self.steps > Self::MOST_STEPS;
        !self.overwhelmed
    }

    fn substitute(&mut self, ty: &Type, settle: bool) -> Type {
        match ty {
            _ if !self.may_step() => Type::Dyn,
            Type::Variable(variable) => match self.bindings[*variable].clone() {
                Some(bound) => self.substitute(&bound, settle),
                None if settle => Type::Dyn,
                None => ty.clone(),
            },
            Type::Generic(container, parameters) => {
                let parameters = parameters.iter().map(|it| self.substitute(it, settle));
                Type::Generic(*container, parameters.collect())
            }
            _ => ty.clone(),
        }
    }

    fn all_fit(&mut self, left: &[Type], right: &[Type]) -> bool {
        left.len() == right.len() && left.iter().zip(right).all(|(a, b)| self.fits(a, b))
    }

    fn fits(&mut self, left: &Type, right: &Type) -> bool {
        match (left, right) {
            _ if !self.may_step() => false,
            _ if left == right => true,
            (_, Type::Variable(variable)) if self.bindings[*variable].is_some() => {
                self.bind(*variable, left)
            }
            (_, Type::Variable(variable)) if self.bind(*variable, left) => true,
            (Type::Variable(variable), _) => self.bind(*variable, right),
            (Type::Dyn, _) | (_, Type::Dyn) => true,
            (Type::Null, other) | (other, Type::Null) => other.admits_null(),
            (Type::Generic(a, left), Type::Generic(b, right)) => {
                a == b && (*a == Container::Meta || self.all_fit(left, right))
            }
            _ => false,
        }
    }

    /// Binds `variable` to `ty`, or widens its binding to take `ty` in.
    fn bind(&mut self, variable: usize, ty: &Type) -> bool {
        let (binding, was_bound) = match self.bindings[variable].clone() {
            Some(bound) if self.fits(ty, &bound) => (ty.clone().widest(bound), true),
            Some(_) => return false,
            None => (ty.clone(), false),
        };
        if self.occurs(variable, &binding) {
            return was_bound;
        }
        self.undo.push((variable, self.bindings[variable].replace(binding)));
        true
    }

    fn occurs(&mut self, variable: usize, ty: &Type) -> bool {
        match ty {
            _ if !self.may_step() => true,
            Type::Variable(other) => {
                *other == variable
                    || self.bindings[*other].clone().is_some_and(|it| self.occurs(variable, &it))
            }
            _ => ty.parameters().iter().any(|parameter| self.occurs(variable, parameter)),
        }
    }
}
