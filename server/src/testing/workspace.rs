use std::io::Write;

use kube::api::DeleteParams;
use kube::core::Request;
use serde::Serialize;
use tempfile::{NamedTempFile, TempPath};

use super::{Error, crds};
use crate::handle::WORKSPACES_URL;
use crate::{Handle, Server, User};

/// A workspace that is deleted when this is dropped. It does not keep its server running.
pub struct TestWorkspace {
    server: Handle,
    name: String,
    client: kube::Client,
    /// None if the server does not listen.
    root_kubeconfig: Option<String>,
}

impl TestWorkspace {
    pub(super) async fn create(server: &Server, name: String) -> Result<Self, Error> {
        let client = server.create_workspace(&format!("root:{name}")).await?;
        let root_kubeconfig = (server.address().port() != 0).then(|| server.kubeconfig().into());
        Ok(Self { server: server.handle(), name, client, root_kubeconfig })
    }

    /// Such as `root:test-1`.
    pub fn path(&self) -> String {
        format!("root:{}", self.name)
    }

    /// The administrator's client.
    pub fn client(&self) -> kube::Client {
        self.client.clone()
    }

    /// A client with this user's rights.
    pub fn client_as(&self, user: User) -> kube::Client {
        self.server.client_as(&self.path(), user)
    }

    /// Creates or updates a CustomResourceDefinition, and returns once its kind is served.
    pub async fn install_crd(&self, definition: impl Serialize) -> Result<(), Error> {
        let definition = serde_json::to_value(definition).map_err(kube::Error::SerdeError)?;
        crds::install(&self.client, &definition).await
    }

    /// Writes a kubeconfig for this workspace, which is removed when the path is dropped.
    /// The server has to be [`listening`](super::TestServer::listening).
    pub fn kubeconfig(&self) -> Result<TempPath, Error> {
        let root = self.root_kubeconfig.as_ref().ok_or(Error::NotListening)?;
        let own = root.replace("/clusters/root", &format!("/clusters/{}", self.path()));
        let mut file = NamedTempFile::with_suffix(".kubeconfig")?;
        file.write_all(own.as_bytes())?;
        Ok(file.into_temp_path())
    }
}

impl Drop for TestWorkspace {
    fn drop(&mut self) {
        let deletion = Request::new(WORKSPACES_URL).delete(&self.name, &DeleteParams::default());
        let root = self.server.client("root");
        // It fails only if the workspace or the server has gone already.
        self.server.spawn(async move { root.request_text(deletion.ok()?).await.ok() });
    }
}
