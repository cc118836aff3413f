//! `insula top`, and the log.

use std::fs::{self, File};

use insula_e2e::*;
use tempfile::TempDir;

use crate::process::{Process, complaint_of, start_command};

#[tokio::test]
async fn top_ranks_tenants_as_a_table_or_as_json() -> Result<()> {
    let folder = TempDir::new()?;
    let server = Process::start(folder.path())?;
    let root = server.root().await?;
    root.child("big").await?.create(padded("a", 300_000)).await?;
    root.child("deep").await?.child("below").await?;

    let table = server.run("top --limit 2")?;
    let starts = table.lines().map(|line| line.split_whitespace().take(2).collect::<Vec<_>>());
    let expected = [["TENANT", "WORKSPACES"], ["root:big", "1"], ["root:deep", "2"]];
    assert_eq!(starts.collect::<Vec<_>>(), expected);
    let answer: Value = server.run("top --sort-by workspaces -o json")?.parse()?;
    assert_eq!(answer["items"][0]["workspace"], "root:deep");
    let answer: Value = server.run("top --sort-by cpu -o json")?.parse()?;
    assert!(answer["items"][0]["busyMicroseconds"].as_u64() > Some(0));
    Ok(())
}

#[tokio::test]
async fn a_json_log_is_json_to_its_last_line() -> Result<()> {
    let folder = TempDir::new()?;
    let (data_dir, log) = (folder.path().join("a\u{1b}[2J\u{9b}"), folder.path().join("log"));
    let command = || {
        let mut command = start_command(&data_dir, "127.0.0.1:0");
        command.args(["--log-format", "json"]);
        command
    };
    let server = Process::spawn(command().stderr(File::create(&log)?))?;
    let complaint = complaint_of(&mut command())?;
    assert!(!complaint.trim_end().contains(char::is_control), "{complaint:?}");
    let event: Value = complaint.parse()?;
    assert!(
        event["level"] == "ERROR" && event.text("/message").contains("a\u{1b}[2J\u{9b} is in use")
    );

    server.terminate().await?;
    let events =
        fs::read_to_string(log)?.lines().map(str::parse).collect::<Result<Vec<Value>, _>>()?;
    let messages: Vec<_> = events.iter().map(|event| event.text("/message")).collect();
    assert_eq!(messages, ["serving", "draining", "stopped"]);
    Ok(())
}
