//! The controller behind a [`Reconciler`]: one workspace's functions, one for each kind.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::Arc;

use futures_util::FutureExt;
use insula_apis::{ApiError, Resource};
use insula_controllers::{Controller, Event, Informer, Next, Queue, Work, Workspace};
use insula_storage::{Key, Object};
use kube::api::ApiResource;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::guest::api_of;
use super::reconciler::Relation;
use super::source::{Source, api_resource, find};
use super::{Context, Name, Reconciler};

type Function<K> = Arc<dyn Fn(K, Context) -> Work + Send + Sync>;
type Factory<K> = Box<dyn Fn(&ApiResource, &Context) -> Function<K> + Send + Sync>;

pub struct Plan<K> {
    pub reconciler: Reconciler<K>,
    factory: Factory<K>,
}

impl<K> Plan<K> {
    pub fn new<R, F, E: Display>(
        reconciler: Reconciler<K>,
        factory: impl Fn(&ApiResource, &Context) -> R + Send + Sync + 'static,
    ) -> Self
    where
        R: Fn(K, Context) -> F + Send + Sync + 'static,
        F: Future<Output = Result<Next, E>> + Send + 'static,
    {
        let name: Arc<str> = reconciler.name.as_str().into();
        let factory: Factory<K> = Box::new(move |kind, context| {
            let (reconcile, name) = (factory(kind, context), name.clone());
            Arc::new(move |object, context| {
                let name = name.clone();
                let blame = move |why| ApiError::unclassified(format_args!("{name}: {why:#}"));
                reconcile(object, context).map(|outcome| outcome.map_err(blame)).boxed()
            })
        });
        Self { reconciler, factory }
    }
}

pub struct Supervisor<K> {
    plan: Arc<Plan<K>>,
    _kinds: [Informer; 2],
    /// By where each kind is stored.
    running: BTreeMap<Resource, (Source, Running<K>)>,
    /// One for each of the reconciler's related kinds, while that is served.
    related: Vec<Option<Source>>,
}

struct Running<K> {
    reconcile: Function<K>,
    /// Cancels the calls under way.
    stop: DropGuard,
}

impl<K> Supervisor<K> {
    pub fn start(plan: &Arc<Plan<K>>, workspace: &Workspace) -> Self {
        let related = plan.reconciler.related.iter().map(|_| None).collect();
        let _kinds = workspace.inform_of_kinds();
        let mut supervisor = Self { plan: plan.clone(), _kinds, running: BTreeMap::new(), related };
        supervisor.follow_kinds(workspace);
        supervisor
    }

    fn context(&self, workspace: &Workspace) -> Context {
        Context::new(
            api_of(workspace),
            workspace.id(),
            workspace.view(),
            &self.plan.reconciler.name,
        )
    }

    fn follow_kinds(&mut self, workspace: &Workspace) {
        let (api, view) = (api_of(workspace), workspace.latest().unwrap_or_default());
        let Plan { reconciler, factory } = &*self.plan;
        let mut before = std::mem::take(&mut self.running);
        for endpoint in reconciler.kinds.served(api, &view) {
            let (stored_as, version) = (endpoint.kind.stored_as.clone(), &endpoint.kind.version);
            let kept =
                before.remove(&stored_as).filter(|(it, _)| it.endpoint.kind.version == *version);
            let (source, running) = kept.unzip();
            let running = running.unwrap_or_else(|| Running {
                reconcile: factory(&api_resource(&endpoint.kind), &self.context(workspace)),
                stop: CancellationToken::new().drop_guard(),
            });
            self.running.insert(stored_as, (Source::follow(source, endpoint, workspace), running));
        }
        for (source, (wanted, _)) in self.related.iter_mut().zip(&reconciler.related) {
            let endpoint = find(api, &view, wanted).filter(|_| !self.running.is_empty());
            *source = endpoint.map(|endpoint| Source::follow(source.take(), endpoint, workspace));
        }
    }

    /// Queues the objects that one state of a related object leads to.
    fn relate(
        &self,
        (related, relation): (&Source, &Relation),
        object: &Object,
        workspace: &Workspace,
        queue: &mut Queue<Key>,
    ) {
        let here = &object.key().namespace;
        let mapped = match relation {
            Relation::Owned => None,
            Relation::Mapped(mapper) => Some(mapper(&related.endpoint, object)),
        };
        for (resource, (source, _)) in &self.running {
            let kind = &source.endpoint.kind;
            let within = |namespace| if kind.namespaced { namespace } else { "" };
            match &mapped {
                None => (object.meta().owners.iter())
                    .filter(|owner| owner.kind == kind.name && owner.group() == kind.group)
                    .for_each(|owner| queue.add(Key::new(resource, within(here), &owner.name))),
                Some(Some(names)) => names.iter().for_each(|Name { namespace, name }| {
                    queue.add(Key::new(resource, within(namespace), name));
                }),
                Some(None) => (workspace.view().list(resource, within(here), None))
                    .for_each(|object| queue.add(object.key().clone())),
            }
        }
    }
}

impl<K: Send + 'static> Controller for Supervisor<K> {
    type Key = Key;
    const NAME: &str = "reconciler";

    fn observe(&mut self, event: &Event, workspace: &Workspace, queue: &mut Queue<Key>) {
        if event.is_about_kinds() {
            self.follow_kinds(workspace);
        }
        let key = event.object().key();
        if self.running.contains_key(&key.resource) {
            queue.add(key.clone());
        }
        for (source, (_, relation)) in self.related.iter().zip(&self.plan.reconciler.related) {
            let Some(source) = source.as_ref().filter(|it| it.reports(event)) else { continue };
            for object in [event.before(), event.after()].into_iter().flatten() {
                self.relate((source, relation), object, workspace, queue);
            }
        }
    }

    /// What is not detached is gone, or its kind is.
    async fn reconcile(&self, _: &Key, _: &Workspace) -> Result<Next, ApiError> {
        Ok(Next::Never)
    }

    fn detach(&self, key: &Key, workspace: &Workspace) -> Option<Work> {
        let (source, running) = self.running.get(&key.resource)?;
        let object = workspace.view().get(key)?.clone();
        let (api, context) = (api_of(workspace).clone(), self.context(workspace));
        let (endpoint, reader) = (source.endpoint.clone(), self.plan.reconciler.reader.clone());
        let reconcile = running.reconcile.clone();
        let work = async move {
            let typed = reader.read(&api, &endpoint, &object, &context).await?;
            drop((api, endpoint, object));
            match typed {
                Some(typed) => reconcile(typed, context).await,
                None => Ok(Next::Never),
            }
        };
        let work = running.stop.token().clone().run_until_cancelled_owned(work);
        Some(work.map(|outcome| outcome.unwrap_or(Ok(Next::Never))).boxed())
    }
}
