//! What a new user meets: mistakes, pipes, proxies and completions.

use std::fs;

use insula_e2e::*;
use tempfile::TempDir;

use crate::process::{Process, complaint_of, insula, output_of, start_command, utf16};

/// The administrator's kubeconfig with another value for a key, in a file of its own.
fn command_with(
    server: &Process,
    key: &str,
    value: &str,
    words: &str,
) -> Result<std::process::Command> {
    let edit = |line: &str| match line.split_once(&format!(" {key}: ")) {
        Some((indent, _)) => format!("{indent} {key}: {value}\n"),
        None => format!("{line}\n"),
    };
    let file = server.kubeconfig.with_file_name("edited");
    fs::write(
        &file,
        fs::read_to_string(&server.kubeconfig)?.lines().map(edit).collect::<String>(),
    )?;
    let mut command = insula(words);
    command.env("KUBECONFIG", file);
    Ok(command)
}

#[test]
fn each_mistake_is_answered_with_what_to_do_next() -> Result<()> {
    let (folder, other_folder) = (TempDir::new()?, TempDir::new()?);
    let (server, other) = (Process::start(folder.path())?, Process::start(other_folder.path())?);
    let elsewhere = format!("https://{}", other.address);
    for (key, value, advice) in
        [("token", "stale", "has expired"), ("server", &elsewhere, "another server's authority")]
    {
        let complaint = complaint_of(&mut command_with(&server, key, value, "usage")?)?;
        assert!(complaint.contains(advice), "{complaint}");
    }
    for (words, advice) in [
        ("why widget/a", "kubectl api-resources"),
        ("why secret/a", "the namespace (-n)"),
        ("ws create a --type shop", "kubectl get workspacetypes"),
        ("ws import a absent.export", "check the path"),
    ] {
        let complaint = complaint_of(&mut server.command(words))?;
        assert!(complaint.contains(advice), "{words}: {complaint}");
    }
    let mut again = start_command(&folder.path().join("second"), &server.address);
    assert!(complaint_of(&mut again)?.contains("choose another with --listen"));
    let mut in_a_file = start_command(&server.kubeconfig, "127.0.0.1:0");
    assert!(complaint_of(&mut in_a_file)?.contains("name another place"));
    Ok(())
}

#[tokio::test]
async fn entry_is_all_that_a_user_needs_to_use_a_workspace() -> Result<()> {
    let folder = TempDir::new()?;
    let tokens = folder.path().join("tokens.csv");
    fs::write(&tokens, utf16("anns-token,ann,1\r\n"))?;
    let mut start = start_command(folder.path(), "127.0.0.1:0");
    let server = Process::spawn(start.arg("--token-auth-file").arg(tokens))?;
    server.run("ws create shop")?;
    let as_ann = |words| command_with(&server, "token", "anns-token", words);
    assert!(complaint_of(&mut as_ann("ws use shop")?)?.contains("system:kcp:workspace:access"));
    assert!(complaint_of(&mut as_ann("ws create blog")?)?.contains("kubectl auth can-i"));

    let binding = json!({
        "apiVersion": "rbac.authorization.k8s.io/v1",
        "kind": "ClusterRoleBinding",
        "metadata": {"name": "ann-enters"},
        "roleRef": {"kind": "ClusterRole", "name": "system:kcp:workspace:access"},
        "subjects": [{"kind": "User", "name": "ann"}],
    });
    server.root().await?.at("root:shop").create(binding).await?;
    assert_eq!(output_of(&mut as_ann("ws use shop")?)?, "Current workspace is 'root:shop'.\n");
    Ok(())
}

#[test]
fn a_closed_pipe_or_a_proxy_for_other_hosts_is_no_failure() -> Result<()> {
    let folder = TempDir::new()?;
    let server = Process::start(folder.path())?;
    for words in ["ws create shop --enter", "ws tree", "usage", "completion zsh"] {
        let (_, closed) = std::io::pipe()?;
        let proxy = format!("http://{}", server.address);
        output_of(server.command(words).stdout(closed).env("HTTPS_PROXY", proxy))?;
    }
    Ok(())
}

#[test]
fn bash_completes_commands() -> Result<()> {
    let script = output_of(&mut insula("completion bash"))?;
    let typed = r#"COMP_WORDS=(insula ws cr) COMP_CWORD=2; _insula insula cr ws; echo $COMPREPLY"#;
    let mut bash = std::process::Command::new("bash");
    assert_eq!(output_of(bash.arg("-c").arg(script + typed))?, "create\n");
    Ok(())
}
