//! Brings the labels of claimed objects up to date after a workspace's claims have changed.

use insula_apis::{ApiError, Reason};
use insula_controllers::{Next, Workspace, write_all};

use super::touch;
use crate::labels::is_stale;

const WRITES_AT_ONCE: usize = 256;

pub async fn all(workspace: &Workspace) -> Result<Next, ApiError> {
    let (view, mut outcome) = (workspace.view(), Ok(Next::Never));
    let stale: Vec<_> = view.objects(None).filter(|it| is_stale(view, it)).collect();
    for some in stale.chunks(WRITES_AT_ONCE) {
        let writes: Vec<_> = some.iter().map(|object| touch(workspace, object)).collect();
        outcome = match write_all(writes).await {
            Ok(()) => outcome,
            Err(error) if error.is(Reason::Conflict) => outcome.map(|_| Next::Later),
            Err(error) => Err(error),
        };
    }
    outcome
}
