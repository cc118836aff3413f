//! `insula usage`, and the flag that bounds the store.

use insula_e2e::*;
use tempfile::TempDir;

use crate::process::{Process, insula};

#[tokio::test]
async fn usage_shows_the_quotas_of_ancestors() -> Result<()> {
    let folder = TempDir::new()?;
    let server = Process::start(folder.path())?;
    assert_eq!(server.run("usage")?, "No quota binds root.\n");
    let root = server.root().await?;
    root.create(workspace_quota("org", json!({"secrets": 4}))).await?;
    root.child("org").await?.child("team").await?.create(secret("s")).await?;

    server.run("ws use org:team")?;
    let table = server.run("usage")?;
    let rows: Vec<_> =
        table.lines().map(|row| Vec::from_iter(row.split_whitespace()).join(" ")).collect();
    assert_eq!(rows[1], "WorkspaceQuota/org root:org and below secrets 1 4 25%");
    assert!(rows[2].starts_with("Server/max-store-bytes root:org and below"), "{table}");
    Ok(())
}

#[test]
fn a_store_too_small_to_use_is_refused() -> Result<()> {
    let folder = TempDir::new()?;
    for size in ["0", "8GB"] {
        let mut start = insula("start --listen 127.0.0.1:0 --max-store-bytes");
        let output = start.arg(size).arg("--data-dir").arg(folder.path()).output()?;
        assert!(String::from_utf8(output.stderr)?.contains("expected at least 256Ki"), "{size}");
    }
    Ok(())
}
