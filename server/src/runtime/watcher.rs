//! A typed informer.

use insula_apis::ApiError;
use insula_controllers::{Event, Informer, Workspace};
use insula_storage::Key;
use kube::api::ApiResource;
use serde::de::DeserializeOwned;

use super::Context;
use super::guest::api_of;
use super::source::{Reader, Source, find};

/// An object's name within its kind.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Name {
    /// Empty for a cluster-scoped object.
    pub namespace: String,
    /// Its `metadata.name`.
    pub name: String,
}

impl Name {
    /// `namespace` is empty for a cluster-scoped object.
    pub fn new(namespace: impl Into<String>, name: impl Into<String>) -> Self {
        Self { namespace: namespace.into(), name: name.into() }
    }
}

/// Follows one kind in one workspace for a [`Controller`](super::Controller), and reads its objects
/// in the version that `K` names. The kind may be defined later, change or go.
///
/// `K` is a type of k8s-openapi or kube's derive, `DynamicObject`, or `PartialObjectMeta` of one.
/// Objects are read from the store itself, so there is no cache to fill or to lag.
///
/// ```
/// use insula::k8s_openapi::api::core::v1::Pod;
/// use insula::runtime::{ApiError, Controller, Event, Next, Queue, Watcher, Workspace};
///
/// struct Census(Watcher<Pod>);
///
/// impl Controller for Census {
///     type Key = String;
///     const NAME: &str = "census";
///
///     fn observe(&mut self, event: &Event, workspace: &Workspace, queue: &mut Queue<String>) {
///         if let Some(pod) = self.0.observe(event, workspace) {
///             queue.add(pod.namespace);
///         }
///     }
///
///     async fn reconcile(&self, namespace: &String, at: &Workspace) -> Result<Next, ApiError> {
///         println!("{namespace} has {} pods", self.0.list(namespace, at).await?.len());
///         Ok(Next::Never)
///     }
/// }
///
/// let builder = insula::Server::builder().controller(|it| Census(Watcher::new(it)));
/// ```
pub struct Watcher<K> {
    wanted: ApiResource,
    reader: Reader<K>,
    source: Option<Source>,
    _kinds: [Informer; 2],
}

impl<K: kube::Resource + DeserializeOwned> Watcher<K> {
    /// Reports each object that is there, and then each change.
    pub fn new(workspace: &Workspace) -> Self
    where
        K::DynamicType: Default,
    {
        Self::new_with(workspace, &K::DynamicType::default())
    }

    /// For a kind that is known only at run time.
    pub fn new_with(workspace: &Workspace, kind: &K::DynamicType) -> Self {
        let wanted = ApiResource::erase::<K>(kind);
        let _kinds = workspace.inform_of_kinds();
        let mut watcher = Self { wanted, reader: Reader::typed(), source: None, _kinds };
        watcher.look_up(workspace);
        watcher
    }
}

impl<K> Watcher<K> {
    fn look_up(&mut self, workspace: &Workspace) {
        let (view, old) = (workspace.latest().unwrap_or_default(), self.source.take());
        let endpoint = find(api_of(workspace), &view, &self.wanted);
        self.source = endpoint.map(|endpoint| Source::follow(old, endpoint, workspace));
    }

    /// Give it every event of the controller. It returns the object's name if it is of this kind.
    pub fn observe(&mut self, event: &Event, workspace: &Workspace) -> Option<Name> {
        if event.is_about_kinds() {
            self.look_up(workspace);
        }
        let key = event.object().key();
        self.source.as_ref()?.reports(event).then(|| Name::new(&*key.namespace, &*key.name))
    }

    /// An object as this turn sees it. `None` if it is absent or does not fit `K`, which is
    /// reported. Only a conversion webhook can make it fail.
    pub async fn get(&self, name: &Name, workspace: &Workspace) -> Result<Option<K>, ApiError> {
        let Some(source) = &self.source else { return Ok(None) };
        let key = Key::new(source.stored_as(), &name.namespace, &name.name);
        let Some(object) = workspace.view().get(&key) else { return Ok(None) };
        self.reader.read(api_of(workspace), &source.endpoint, object, &Context::of(workspace)).await
    }

    /// The objects that fit `K`: those in one namespace, or with `""` all.
    pub async fn list(&self, namespace: &str, workspace: &Workspace) -> Result<Vec<K>, ApiError> {
        let Some(source) = &self.source else { return Ok(Vec::new()) };
        let (api, context, mut all) = (api_of(workspace), Context::of(workspace), Vec::new());
        let objects: Vec<_> = workspace.view().list(source.stored_as(), namespace, None).collect();
        for object in objects {
            all.extend(self.reader.read(api, &source.endpoint, object, &context).await?);
        }
        Ok(all)
    }
}
