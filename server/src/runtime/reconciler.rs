//! Which objects a function is called for, and when.

use std::sync::Arc;

use insula_apis::selector::LabelSelector;
use insula_apis::{Resource, meta};
use insula_controllers::Demand;
use insula_storage::{Cluster, Object};
use kube::api::ApiResource;
use serde::de::DeserializeOwned;

use super::source::{Reader, find};
use super::{Duck, Name};
use crate::catalog::Endpoint;
use crate::verbs::Api;

/// Says which objects to reconcile, for [`Builder::reconciler`](crate::Builder::reconciler).
///
/// Each object is reconciled when the reconciler starts and after each change, never twice at once.
/// Several changes may be handled in one call, and one that is gone gets none: use an owner
/// reference or a finalizer. One that does not fit `K` is skipped, with a warning in the log and the
/// Event `DoesNotFit`.
#[must_use]
pub struct Reconciler<K> {
    pub(super) name: String,
    pub(super) kinds: Kinds,
    pub(super) reader: Reader<K>,
    pub(super) related: Vec<(ApiResource, Relation)>,
}

#[derive(Clone)]
pub(super) enum Kinds {
    One(ApiResource),
    Labelled(Result<LabelSelector, String>),
}

/// The names that an object of another kind leads to. `None` if it cannot be read at once.
type Mapper = Box<dyn Fn(&Endpoint, &Object) -> Option<Vec<Name>> + Send + Sync>;

pub(super) enum Relation {
    Owned,
    Mapped(Mapper),
}

impl<K: kube::Resource + DeserializeOwned> Reconciler<K> {
    /// For a type of k8s-openapi or kube's derive, or `PartialObjectMeta` of one. It starts in a
    /// workspace with the first such object. `name` is for logs.
    pub fn new(name: &str) -> Self
    where
        K::DynamicType: Default,
    {
        Self::new_with(name, &K::DynamicType::default())
    }

    /// For a kind that is known only at run time, as `DynamicObject`.
    pub fn new_with(name: &str, kind: &K::DynamicType) -> Self {
        let kinds = Kinds::One(ApiResource::erase::<K>(kind));
        Self { name: name.into(), kinds, reader: Reader::typed(), related: Vec::new() }
    }
}

impl<T: DeserializeOwned> Reconciler<Duck<T>> {
    /// For every kind whose CustomResourceDefinition, or bound APIResourceSchema, has labels that
    /// match a selector such as `duck.knative.dev/addressable=true`. One reconciler runs for each
    /// such kind, from when it has the label until the label or the kind goes.
    ///
    /// Objects come in the storage version or, if that is not served, in the first that is. `name`
    /// is for logs, and the field manager of [`Duck::patch`].
    pub fn duck(name: &str, selector: &str) -> Self {
        let selector = match selector.parse::<LabelSelector>() {
            Ok(parsed) if parsed.is_empty() => Err("its label selector is empty".into()),
            parsed => parsed.map_err(|why| format!("{selector:?} is not a label selector: {why}")),
        };
        let reader = Reader { read: Duck::read, is_metadata_only: false };
        Self { name: name.into(), kinds: Kinds::Labelled(selector), reader, related: Vec::new() }
    }
}

impl<K> Reconciler<K> {
    /// Also reconciles an object when one of kind `O` that it owns changes or goes.
    pub fn owns<O: kube::Resource<DynamicType: Default>>(self) -> Self {
        self.owns_with::<O>(&Default::default())
    }

    /// The same, for a kind that is known only at run time.
    pub fn owns_with<O: kube::Resource>(mut self, kind: &O::DynamicType) -> Self {
        self.related.push((ApiResource::erase::<O>(kind), Relation::Owned));
        self
    }

    /// Also reconciles the objects that `mapper` names when one of kind `O` changes. It sees the
    /// state before and the state after. Where one cannot be read as `O` without a conversion
    /// webhook, or at all, everything in its namespace is reconciled.
    pub fn watches<O, I>(self, mapper: impl Fn(O) -> I + Send + Sync + 'static) -> Self
    where
        O: kube::Resource<DynamicType: Default> + DeserializeOwned + 'static,
        I: IntoIterator<Item = Name>,
    {
        self.watches_with(&Default::default(), mapper)
    }

    /// The same, for a kind that is known only at run time.
    pub fn watches_with<O, I>(
        mut self,
        kind: &O::DynamicType,
        mapper: impl Fn(O) -> I + Send + Sync + 'static,
    ) -> Self
    where
        O: kube::Resource + DeserializeOwned + 'static,
        I: IntoIterator<Item = Name>,
    {
        let names = move |endpoint: &Endpoint, object: &Object| {
            let other = Reader::<O>::typed().at_once(endpoint, object)?.ok()?;
            Some(mapper(other).into_iter().collect())
        };
        self.related.push((ApiResource::erase::<O>(kind), Relation::Mapped(Box::new(names))));
        self
    }

    pub(super) fn mistake(&self) -> Option<String> {
        let why = match &self.kinds {
            Kinds::Labelled(Err(why)) => why,
            _ if (1..=meta::MOST_MANAGER_BYTES).contains(&self.name.len()) => return None,
            _ => "its name must have 1 to 128 bytes",
        };
        Some(format!("{:?}: {why}", self.name))
    }
}

impl Kinds {
    /// One endpoint for each kind that a workspace serves.
    pub fn served(&self, api: &Api, view: &Cluster) -> Vec<Endpoint> {
        let selector = match self {
            Self::One(wanted) => return find(api, view, wanted).into_iter().collect(),
            Self::Labelled(selector) => selector.as_ref().expect("the server has started"),
        };
        let mut all = api.catalog.all(view);
        all.retain(|it| {
            it.origin().is_some_and(|origin| selector.matches(|key| origin.meta().label(key)))
        });
        let is_stored = |it: &Endpoint| it.kind.api_version == it.kind.stored_api_version;
        all.sort_by_key(|it| (it.kind.stored_as.clone(), !is_stored(it)));
        all.dedup_by_key(|it| it.kind.stored_as.clone());
        all
    }

    /// A kind that every workspace serves must cost nothing where it has no objects.
    pub fn demand(&self, api: &Arc<Api>) -> Demand {
        let (kinds, api) = (self.clone(), api.clone());
        let plurals: Vec<String> = match self {
            Self::One(wanted) => vec![wanted.plural.clone()],
            Self::Labelled(_) => {
                let everywhere = self.served(&api, &Cluster::default());
                everywhere.iter().map(|it| it.kind.plural().into()).collect()
            }
        };
        let concern = move |resource: &Resource| plurals.iter().any(|it| it == resource.plural());
        let is_duck = matches!(self, Self::Labelled(_));
        let test = move |view: &Cluster| {
            kinds.served(&api, view).iter().any(|it| {
                view.count(&it.kind.stored_as, "") > 0
                    || is_duck && it.stored_definition().is_some()
            })
        };
        Demand::when(concern, test).lasting()
    }
}
