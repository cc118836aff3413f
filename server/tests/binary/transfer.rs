//! `insula ws export` and `insula ws import`.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;

use insula_e2e::*;
use tempfile::TempDir;

use crate::process::{Process, complaint_of, insula, output_of};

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

#[test]
fn a_busy_server_is_asked_again_but_a_failing_one_is_not() -> Result<()> {
    let (listener, kubeconfig) =
        (TcpListener::bind("127.0.0.1:0")?, tempfile::NamedTempFile::new()?);
    let server = format!("http://{}/clusters/root", listener.local_addr()?);
    let settings = json!({
        "current-context": "c",
        "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
        "clusters": [{"name": "c", "cluster": {"server": server}}],
        "users": [{"name": "u", "user": {}}],
    });
    fs::write(&kubeconfig, settings.to_string())?;
    std::thread::spawn(move || {
        [(429, "busy"), (503, "the disk is full")].into_iter().try_for_each(|(code, message)| {
            let (mut client, _) = listener.accept()?;
            BufReader::new(&client).lines().map_while(Result::ok).find(String::is_empty);
            let status = json!({"status": "Failure", "code": code, "message": message});
            write!(client, "HTTP/1.1 {code} No\r\nconnection: close\r\n\r\n{status}")
        })
    });
    let complaint = complaint_of(insula("ws export -").env("KUBECONFIG", kubeconfig.path()))?;
    assert!(complaint.contains("the disk is full"), "{complaint}");
    Ok(())
}
