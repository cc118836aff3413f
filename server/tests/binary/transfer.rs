//! `insula ws export` and `insula ws import`.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use insula_e2e::*;
use tempfile::TempDir;

use crate::process::{Process, complaint_of, output_of};

#[tokio::test]
async fn a_private_file_carries_a_workspace_however_it_was_saved() -> Result<()> {
    let folder = TempDir::new()?;
    let server = Process::start(&folder.path().join("data"))?;
    let root = server.root().await?;
    let note = secret("note").with(json!({"metadata": {"annotations": {"a": "é\r\n"}}}));
    root.child("shop").await?.child("web").await?.create(note.clone()).await?;
    let file = folder.path().join("shop.jsonl");
    let exported = server.command("ws export --from shop").arg(&file).output()?;
    assert!(String::from_utf8(exported.stderr)?.contains("1 Secret in clear"));
    assert_eq!(fs::metadata(&file)?.permissions().mode() & 0o777, 0o600);

    let text = fs::read_to_string(&file)?;
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));

    for (name, saved) in [("a", &text), ("b", &windows)] {
        fs::write(&file, saved)?;
        let printed = output_of(server.command("ws import").arg(name).arg(&file))?;
        assert!(printed.contains("in 2 workspaces"), "{printed}");
        let copy = root.at(&format!("root:{name}:web")).get(&note).await?;
        assert_eq!(copy.text("/metadata/annotations/a"), "é\r\n");
    }
    assert!(complaint_of(server.command("ws import a").arg(&file))?.contains("already exists"));
    let misplaced = complaint_of(server.command("ws import d --type team").arg(&file))?;
    assert!(misplaced.contains("choose another type with --type"), "{misplaced}");
    fs::write(&file, text.lines().take(5).collect::<Vec<_>>().join("\n"))?;
    assert!(complaint_of(server.command("ws import d").arg(&file))?.contains("cut short"));
    assert_eq!(names(&root.list(WORKSPACES).await?), ["a", "b", "shop"]);
    Ok(())
}
