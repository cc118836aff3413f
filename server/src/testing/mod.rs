//! A real API server for each test, with garbage collection, quota and admission.
//!
//! ```no_run
//! # async fn test() -> Result<(), insula::testing::Error> {
//! let server = insula::testing::TestServer::start().await?;
//! let workspace = server.workspace_with_crds(["config/crd/bases"]).await?;
//! let client: insula::kube::Client = workspace.client();
//! # Ok(()) }
//! ```
//!
//! Both are cleaned up when they are dropped, as they are in a panic. Any tokio runtime will do.

mod crds;
mod server;
mod workspace;

use std::fmt;
use std::time::Duration;

use tokio::time::{Instant, sleep};

pub use self::crds::install_crd_files;
pub use self::server::TestServer;
pub use self::workspace::TestWorkspace;
use crate::StartError;

/// Only a failing test waits this long, so it can allow for a very busy machine.
const PATIENCE: Duration = Duration::from_secs(60);

/// Why the harness failed. `Debug` shows the message, since that is what a failed test prints.
#[derive(thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant's message says what it is")]
pub enum Error {
    #[error(transparent)]
    Start(#[from] StartError),
    #[error(transparent)]
    Api(#[from] kube::Error),
    #[error("cannot install the definition {name:?}: {why}")]
    Crd { name: String, why: String },
    #[error("a kubeconfig needs a port; start the server with TestServer::listening()")]
    NotListening,
    #[error("cannot write a kubeconfig: {0}")]
    Kubeconfig(#[from] std::io::Error),
    #[error("gave up waiting until {what}: {last}")]
    GaveUp { what: String, last: String },
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Tries until it succeeds. After a minute it gives up, and reports the last error.
pub async fn eventually<T, E: fmt::Display>(
    what: &str,
    mut attempt: impl AsyncFnMut() -> Result<T, E>,
) -> Result<T, Error> {
    let (deadline, mut pause) = (Instant::now() + PATIENCE, Duration::from_millis(2));
    loop {
        match attempt().await {
            Ok(outcome) => return Ok(outcome),
            Err(_) if Instant::now() < deadline => {}
            Err(last) => {
                return Err(Error::GaveUp { what: what.into(), last: format!("{last:#}") });
            }
        }
        sleep(pause).await;
        pause = (pause * 2).min(Duration::from_millis(100));
    }
}
