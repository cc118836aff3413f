//! The host's own code in the path of a request: authenticators and admission.

use std::panic::AssertUnwindSafe;
use std::path::PathBuf;
use std::sync::Arc;

use axum::http::request::Parts;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use insula_admission::Operation;
use insula_apis::json::Json;
use insula_apis::name::is_label;
use insula_apis::{ApiError, Kind, Resource, User};
use serde::Serialize;
use serde_json::Value;

use crate::catalog::Catalog;
use crate::runtime::Guests;
use crate::verbs::Api;
use crate::{Builder, Handle, StartError, manifests};

type Plugin<In, Out> = Arc<dyn Fn(In) -> BoxFuture<'static, Out> + Send + Sync>;

#[derive(Default)]
pub struct Plugins {
    authenticators: Vec<Plugin<Parts, Option<User>>>,
    pub mutators: Vec<Judge<Value>>,
    pub validators: Vec<Judge<()>>,
    pub controllers: Guests,
    crds: Vec<Crds>,
    pub root_by_default: bool,
}

enum Crds {
    Given(serde_json::Result<Value>),
    Files(PathBuf),
}

/// A mutator or a validator.
pub struct Judge<T> {
    resource: String,
    subresource: String,
    plugin: Plugin<AdmissionRequest, Result<T, Denial>>,
}

/// A client's write, as [`Builder::mutate`] and [`Builder::validate`] see it.
#[derive(Clone)]
#[non_exhaustive]
pub struct AdmissionRequest {
    /// The path of the workspace, such as `root:shop`.
    pub workspace: String,
    /// Who is writing.
    pub user: User,
    /// A patch or an apply is an update, or a create if there was no object.
    pub operation: Operation,
    /// Such as `configmaps` or `deployments.apps`.
    pub resource: String,
    /// Such as `status`; empty for the object itself.
    pub subresource: String,
    /// Empty for an object outside namespaces.
    pub namespace: String,
    /// Empty until a name is generated, and in the deletion of a collection.
    pub name: String,
    /// What is to be stored, in the version that the client addressed. Null in a delete.
    pub object: Value,
    /// What is stored now. Null in a create.
    pub old_object: Value,
    /// Nothing will be stored, so nothing else should be changed either.
    pub dry_run: bool,
    /// For looking at other objects.
    pub server: Handle,
}

/// Why admission refuses a write. Text converts to a 403 that the client reads. The errors of
/// `kube` and `serde_json` convert to a 500, whose cause goes only to the log.
#[derive(Debug)]
pub struct Denial(Cause);

#[derive(Debug)]
enum Cause {
    Forbidden(String),
    Failed(String),
}

impl From<String> for Denial {
    fn from(why: String) -> Self {
        Self(Cause::Forbidden(why))
    }
}

impl From<&str> for Denial {
    fn from(why: &str) -> Self {
        why.to_owned().into()
    }
}

impl From<kube::Error> for Denial {
    fn from(error: kube::Error) -> Self {
        Self(Cause::Failed(error.to_string()))
    }
}

impl From<serde_json::Error> for Denial {
    fn from(error: serde_json::Error) -> Self {
        Self(Cause::Failed(error.to_string()))
    }
}

impl Builder {
    /// Asks this function who made a request that the server's own methods do not recognise.
    ///
    /// It gets the request's headers, and the extensions that the host's middleware has added.
    /// `None` passes the question to the next one, and after the last is a 401. It is asked for
    /// every such request, so it should cache what is slow to check. A panic is a 500.
    pub fn authenticator<F>(mut self, identify: impl Fn(Parts) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Option<User>> + Send + 'static,
    {
        self.plugins.authenticators.push(boxed(identify));
        self
    }

    /// Lets this function change or refuse what clients create and update, in every workspace.
    ///
    /// `resource` is `configmaps`, `deployments.apps` or `*`, and may be followed by `/status`,
    /// another subresource or `/*`. The function returns the object to store, which is then
    /// validated as if the client had sent it. It runs after the workspace's own webhooks, and
    /// again if the write loses a race. A panic is a 500 for that request alone.
    pub fn mutate<F>(
        mut self,
        resource: &str,
        mutator: impl Fn(AdmissionRequest) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<Value, Denial>> + Send + 'static,
    {
        self.plugins.mutators.push(Judge::new(resource, boxed(mutator)));
        self
    }

    /// Lets this function refuse what clients create, update and delete, in every workspace.
    ///
    /// It sees valid objects after every mutation. Otherwise it is like [`mutate`](Self::mutate).
    pub fn validate<F>(
        mut self,
        resource: &str,
        validator: impl Fn(AdmissionRequest) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<(), Denial>> + Send + 'static,
    {
        self.plugins.validators.push(Judge::new(resource, boxed(validator)));
        self
    }

    /// Serves a CustomResourceDefinition's kind in every workspace, as if it were built in.
    /// [`start`](Self::start) checks it.
    pub fn crd(mut self, definition: impl Serialize) -> Self {
        self.plugins.crds.push(Crds::Given(serde_json::to_value(definition)));
        self
    }

    /// Like [`crd`](Self::crd), for each definition in a YAML or JSON file, or in those of a folder.
    pub fn crd_files(mut self, path: impl Into<PathBuf>) -> Self {
        self.plugins.crds.push(Crds::Files(path.into()));
        self
    }

    /// Serves `root` at the server's URL too, for clients that drop the path from a kubeconfig's.
    pub fn root_by_default(mut self) -> Self {
        self.plugins.root_by_default = true;
        self
    }
}

fn boxed<In, F>(plugin: impl Fn(In) -> F + Send + Sync + 'static) -> Plugin<In, F::Output>
where
    F: Future + Send + 'static,
{
    Arc::new(move |input| Box::pin(plugin(input)))
}

/// The panic's message may hold anything, so it is left to the panic hook.
async fn contained<In, Out>(plugin: &Plugin<In, Out>, input: In) -> Result<Out, ApiError> {
    let outcome = AssertUnwindSafe(async { plugin(input).await }).catch_unwind().await;
    outcome.map_err(|_| ApiError::internal("a plugin of the host panicked"))
}

impl Plugins {
    pub async fn authenticate(&self, head: &Parts) -> Result<Option<User>, ApiError> {
        for authenticator in &self.authenticators {
            if let Some(mut user) = contained(authenticator, head.clone()).await? {
                user.join(insula_apis::user::AUTHENTICATED_GROUP);
                return Ok(Some(user));
            }
        }
        Ok(None)
    }

    pub fn admits(&self, kind: &Kind, subresource: &str) -> bool {
        self.mutators.iter().any(|it| it.concerns(kind, subresource))
            || self.validators.iter().any(|it| it.concerns(kind, subresource))
    }

    /// Admission for a misspelled resource would let everything through. A name with a domain
    /// cannot be checked, since a workspace may come to define it.
    fn check_resources(&self, catalog: &Catalog) -> Result<(), StartError> {
        let mutated = self.mutators.iter().map(|it| &it.resource);
        let mut named = mutated.chain(self.validators.iter().map(|it| &it.resource));
        let can_exist = |name: &str| {
            let resource = Resource::from(name);
            let can_be_custom = resource.group().contains('.') && name.split('.').all(is_label);
            name == "*" || can_be_custom || catalog.is_built_in(&resource)
        };
        named.find(|it| !can_exist(it)).map_or(Ok(()), |it| Err(StartError::Resource(it.clone())))
    }

    pub fn install_in(mut self, api: &mut Api) -> Result<(), StartError> {
        for source in self.crds.drain(..) {
            let definitions = match source {
                Crds::Files(path) => manifests::read_crds(&path)?,
                Crds::Given(Ok(definition)) => vec![definition],
                Crds::Given(Err(error)) => {
                    return Err(StartError::Crd { name: String::new(), why: error.to_string() });
                }
            };
            for definition in definitions {
                let name = definition.at("metadata.name").text().to_owned();
                let serving = api.catalog.serve_everywhere(definition, api.clock.now());
                serving.map_err(|why| StartError::Crd { name, why })?;
            }
        }
        self.check_resources(&api.catalog)?;
        self.controllers.check()?;
        api.plugins = self;
        Ok(())
    }
}

impl<T> Judge<T> {
    fn new(pattern: &str, plugin: Plugin<AdmissionRequest, Result<T, Denial>>) -> Self {
        let (resource, subresource) = pattern.split_once('/').unwrap_or((pattern, ""));
        Self { resource: resource.into(), subresource: subresource.into(), plugin }
    }

    /// Events are reached through two groups, and `events` covers both.
    pub fn concerns(&self, kind: &Kind, subresource: &str) -> bool {
        let fits = |pattern: &str, name: &str| pattern == "*" || pattern == name;
        [&kind.resource, &kind.stored_as].iter().any(|it| fits(&self.resource, it.as_str()))
            && fits(&self.subresource, subresource)
    }

    pub async fn ask(&self, request: AdmissionRequest) -> Result<T, ApiError> {
        let (resource, name) = (Resource::from(&*request.resource), request.name.clone());
        contained(&self.plugin, request).await?.map_err(|denial| match denial.0 {
            Cause::Forbidden(why) => ApiError::forbidden(&resource, &name, why),
            Cause::Failed(cause) => {
                tracing::error!(%resource, cause, "admission failed");
                ApiError::internal("the host's admission failed")
            }
        })
    }
}
