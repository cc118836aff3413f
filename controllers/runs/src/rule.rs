//! A policy or a queue: its kind, its compiled form, and the check that it is still in force.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use insula_apis::json::Json;
use insula_apis::{ApiError, Cursor, FieldErrors, Kind, Resource, Rules, Write};
use insula_native::schema::{fields, requiring};
use insula_native::{Definition, NotReady};
use insula_storage::{Check, Cluster, Condition, Entries, Guard, Key, Object, Snapshot, Tag};
use serde_json::Value;
use smol_str::{SmolStr, format_smolstr};

use crate::Choice;

/// Each change to a run is judged by every rule on its shelf.
const MOST_ON_A_SHELF: usize = 64;

/// The objects of one resource in one namespace.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Shelf {
    /// As rules name it: without an identity.
    pub resource: Resource,
    pub namespace: SmolStr,
}

impl Shelf {
    pub fn of(key: &Key) -> Self {
        Self { resource: key.resource.plain(), namespace: key.namespace.clone() }
    }

    /// Its entry in the index with this name.
    pub fn tag(&self, index: &'static str) -> Tag {
        (index, format_smolstr!("{}/{}", self.namespace, self.resource))
    }
}

/// What one kind of rule states beyond its [`Choice`].
pub trait Terms: Send + Sync + Sized + 'static {
    const RESOURCE: &str;

    /// What the server does to the chosen objects, and so what the rule's writer must be allowed.
    const VERBS: [&str; 3];

    /// Reads a `spec` that fits the schema. The result counts only if there are no errors.
    fn read(spec: Cursor, errors: &mut FieldErrors) -> Self;

    /// Why these terms cannot work on a kind.
    fn misfit(&self, _: &Kind) -> Option<NotReady> {
        None
    }
}

pub struct Rule<T> {
    pub key: Key,
    pub uid: SmolStr,
    generation: i64,
    pub choice: Choice,
    pub terms: T,
}

/// Rules are equal while their `spec` has not changed.
impl<T> PartialEq for Rule<T> {
    fn eq(&self, other: &Self) -> bool {
        self.uid == other.uid && self.generation == other.generation
    }
}

impl<T: Terms> Rule<T> {
    pub const RESOURCE: Resource = Resource::of(T::RESOURCE);

    pub fn read(key: &Key, rule: &Value) -> Result<Self, FieldErrors> {
        let (spec, mut errors) = (Cursor::named("spec", &rule["spec"]), FieldErrors::default());
        let (choice, terms) = (Choice::read(spec, &mut errors), T::read(spec, &mut errors));
        let (uid, generation) = (rule.at("metadata.uid").text(), rule.at("metadata.generation"));
        let (key, generation) = (key.clone(), generation.int());
        let rule = Self { key, uid: uid.into(), generation, choice, terms };
        if errors.is_empty() { Ok(rule) } else { Err(errors) }
    }

    /// `None` once its deletion has begun.
    pub(crate) fn of(object: &Object) -> Option<&Arc<Self>> {
        let read = |object: &Object| {
            let is_live = !object.meta().is_terminating();
            is_live.then(|| Self::read(object.key(), &object.value()).ok().map(Arc::new)).flatten()
        };
        object.memo(read).as_ref()
    }

    /// The rules on a shelf, oldest first.
    pub fn on<'a>(
        view: &'a Cluster,
        shelf: &Shelf,
    ) -> impl Iterator<Item = &'a Arc<Self>> + use<'a, T> {
        view.tagged(shelf.tag(T::RESOURCE)).filter_map(|object| Self::of(object))
    }

    /// The commit's check that the shelf still has exactly these rules.
    pub fn still_on(shelf: Shelf, rules: Vec<Arc<Self>>) -> Check {
        Check::Holds(Arc::new(SameRules { shelf, rules }))
    }

    pub(crate) fn shelf(&self) -> Shelf {
        Shelf { resource: self.choice.resource.clone(), namespace: self.key.namespace.clone() }
    }

    /// Why it has no effect, given the kind that its resource is stored as.
    pub fn problem(&self, kind: Option<&Kind>) -> Option<NotReady> {
        let because = |reason, why: &str| {
            Some(NotReady { reason, message: format!("{} {why}", self.choice.resource) })
        };
        match kind.filter(|kind| kind.verbs().contains(&"watch")) {
            None => because("ResourceNotFound", "is not a resource that this workspace stores"),
            Some(kind) if !kind.namespaced => because("NotNamespaced", "is not namespaced"),
            Some(kind) => self.terms.misfit(kind),
        }
    }
}

struct SameRules<T> {
    shelf: Shelf,
    rules: Vec<Arc<Rule<T>>>,
}

impl<T: Terms> Condition for SameRules<T> {
    fn holds(&self, cluster: &Cluster) -> bool {
        Rule::<T>::on(cluster, &self.shelf).eq(&self.rules)
    }
}

impl<T: Terms> fmt::Debug for SameRules<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the same {} on {:?}", T::RESOURCE, self.shelf)
    }
}

/// Starts the definition of a kind of rule, whose `spec` has these `properties` and a choice.
pub fn definition(kind: Definition, required: &[&str], properties: Value) -> Definition {
    let mut spec = Choice::schema();
    spec.make_object().extend(properties.entries().map(|(name, it)| (name.into(), it.clone())));
    let spec = fields("Which objects it is about, and their limits.", spec);
    let spec = requiring(&[&["resource"], required].concat(), spec);
    kind.spec(spec).column("Resource", "string", ".spec.resource.resource")
}

/// Validates one kind of rule, compiles it before its commit, and indexes it by shelf.
pub struct RuleGuard<T>(PhantomData<T>);

impl<T> Default for RuleGuard<T> {
    fn default() -> Self {
        Self(PhantomData)
    }
}

impl<T: Terms> Rules for RuleGuard<T> {
    fn validate(&self, rule: &Value, _: &Write, errors: &mut FieldErrors) {
        errors.append(Rule::<T>::read(&Key::default(), rule).err().unwrap_or_default());
    }
}

fn as_rule<T: Terms>(object: &Object) -> Option<&Arc<Rule<T>>> {
    (object.key().resource.as_str() == T::RESOURCE).then(|| Rule::of(object)).flatten()
}

impl<T: Terms> Guard for RuleGuard<T> {
    fn prepare(&self, object: &Object, entries: &mut Entries) {
        if let Some(rule) = as_rule::<T>(object) {
            entries.tags.push(rule.shelf().tag(T::RESOURCE));
            entries.overhead += rule.choice.footprint();
        }
    }

    fn admit(&self, state: &Snapshot, _: Option<&Object>, new: &Object) -> Result<(), ApiError> {
        let Some(rule) = as_rule::<T>(new) else { return Ok(()) };
        let Some(view) = state.cluster(new.cluster()) else { return Ok(()) };
        let others = Rule::<T>::on(view, &rule.shelf()).filter(|other| other.uid != rule.uid);
        if others.count() < MOST_ON_A_SHELF {
            return Ok(());
        }
        let target = &rule.choice.resource;
        let why = format_args!("a namespace may have at most {MOST_ON_A_SHELF} for {target}");
        Err(ApiError::forbidden(&rule.key.resource, &rule.key.name, why))
    }
}
