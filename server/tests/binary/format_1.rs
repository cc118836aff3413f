//! What version 0.1.0 wrote must always open. Never make these files again.

use std::path::{Path, PathBuf};
use std::process::Command;

use insula_e2e::*;
use tempfile::TempDir;

use crate::backup::restore;
use crate::process::{Process, insula, output_of};

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/format-1").join(name)
}

fn old_data_dir() -> Result<TempDir> {
    let folder = TempDir::new()?;
    output_of(Command::new("tar").arg("-xzf").arg(fixture("data.tar.gz")).current_dir(&folder))?;
    Ok(folder)
}

async fn assert_whole_and_working(data_dir: &Path) -> Result<()> {
    let server = Process::start(data_dir)?;
    assert_eq!(server.run("ws tree")?, "root\n└── org\n    └── team\n");
    let team = server.root().await?.at("root:org:team");
    let objects: Vec<Value> = serde_json::from_slice(&std::fs::read(fixture("objects.json"))?)?;
    for stored in &objects {
        let found = team.get(stored).await?;
        for part in ["/metadata", "/data", "/spec"] {
            assert_eq!(found.pointer(part), stored.pointer(part));
        }
    }
    assert!(!team.exists(config_map("deleted")).await?);
    assert!(team.create(secret("second")).await.refusal()?.message.contains("exceeded quota"));
    team.delete(custom("Widget", "owner")).await?;
    team.until_gone(config_map("dependent")).await
}

#[tokio::test]
async fn its_data_directory_opens() -> Result<()> {
    assert_whole_and_working(old_data_dir()?.path()).await
}

#[tokio::test]
async fn its_data_directory_can_be_compacted() -> Result<()> {
    let folder = old_data_dir()?;
    output_of(insula("compact --data-dir").arg(folder.path()))?;
    assert_whole_and_working(folder.path()).await
}

#[tokio::test]
async fn its_backup_is_restored() -> Result<()> {
    let (old, new) = (old_data_dir()?, TempDir::new()?);
    output_of(restore(&fixture("backup"), new.path()).arg("--keys").arg(old.path().join("keys")))?;
    assert_whole_and_working(new.path()).await
}
