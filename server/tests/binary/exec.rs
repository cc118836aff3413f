//! `insula exec`.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};

use insula_e2e::*;
use rustix::process::{Pid, Signal, kill_process};

use crate::process::{insula, output_of};

fn script(text: &str) -> Command {
    let mut command = insula("exec -- /bin/sh -c");
    command.args([text, env!("CARGO_BIN_EXE_insula")]);
    command
}

#[test]
fn the_command_has_a_server_and_the_streams_to_itself() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let mut command =
        script(r#""$0" ws create shop >&2 && "$0" ws tree >&2 && printf %s "$KUBECONFIG""#);
    let output = command.env("TMPDIR", folder.path()).current_dir(&folder).output()?;
    assert!(String::from_utf8(output.stderr)?.contains("shop") && output.status.success());
    let kubeconfig = String::from_utf8(output.stdout)?;
    assert!(
        kubeconfig.starts_with(&*folder.path().to_string_lossy()) && !kubeconfig.contains('\n')
    );
    assert_eq!(fs::read_dir(&folder)?.count(), 0);
    Ok(())
}

#[test]
fn the_exit_status_is_the_commands() -> Result<()> {
    for (mut command, code) in [
        (script("exit 42"), 42),
        (script("kill -KILL $$"), 137),
        (insula("exec -- /nonexistent"), 127),
        (insula("exec -- /"), 126),
        (insula("exec --crds /nonexistent -- /bin/sh -c true"), 125),
    ] {
        let output = command.output()?;
        assert_eq!((output.status.code(), &*output.stdout), (Some(code), &[][..]), "{command:?}");
    }
    Ok(())
}

#[test]
fn a_signal_goes_to_the_command_which_still_has_its_server() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let text = r#"trap '"$0" ws tree >/dev/null && exit 7' TERM; echo ready; read -r never"#;
    for (signal, code) in [(Signal::TERM, 7), (Signal::HUP, 129)] {
        let mut command = script(text);
        command.env("TMPDIR", folder.path()).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = command.spawn()?;
        let _open = child.stdin.take();
        BufReader::new(child.stdout.as_mut().context("no pipe")?).read_line(&mut String::new())?;
        kill_process(Pid::from_child(&child), signal)?;
        assert_eq!(child.wait()?.code(), Some(code));
        assert_eq!(fs::read_dir(&folder)?.count(), 0);
    }
    Ok(())
}

#[test]
fn definitions_are_installed_first() -> Result<()> {
    let file = tempfile::NamedTempFile::new()?;
    fs::write(&file, definition("Widget", "Namespaced").to_string())?;
    let mut command = insula("exec --crds");
    command.arg(file.path()).args(["--", env!("CARGO_BIN_EXE_insula"), "graph"]);
    assert!(output_of(command.arg("crd/widgets.example.com"))?.contains("widgets.example.com"));
    Ok(())
}

/// util-linux's `script` gives the command a terminal.
#[cfg(target_os = "linux")]
#[test]
fn ctrl_c_reaches_the_command_once() -> Result<()> {
    // USR1 comes back through `insula exec`, after any interrupt that it passes on.
    let counter = r#"n=0; trap 'n=$((n+1)); kill -USR1 $PPID' INT; trap 'exit $((40+n))' USR1
        echo ready; while :; do :; done"#;
    // One that has left the terminal's process group gets it only from us.
    for wrapper in ["", "setsid"] {
        let mut terminal = Command::new("script");
        let line = format!(r#"exec "$INSULA" exec -- {wrapper} /bin/sh -c "$COUNTER""#);
        terminal.args(["-qec", &line, "/dev/null"]).stdin(Stdio::piped()).stdout(Stdio::piped());
        terminal.env("SHELL", "/bin/sh").env("INSULA", env!("CARGO_BIN_EXE_insula"));
        let mut child = terminal.env("COUNTER", counter).spawn()?;
        BufReader::new(child.stdout.as_mut().context("no pipe")?).read_line(&mut String::new())?;
        let mut keyboard = child.stdin.take().context("no pipe")?;
        keyboard.write_all(b"\x03")?;
        assert_eq!(child.wait()?.code(), Some(41), "{wrapper}");
    }
    Ok(())
}
