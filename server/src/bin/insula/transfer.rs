//! `insula ws export` and `insula ws import`.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, anyhow, ensure};
use axum::http::Request;
use insula_transfer::{Export, MEDIA_TYPE, MOST_BYTES, Unreadable};

use crate::client::{Client, is_refusal};
use crate::output::{note, print};
use crate::ws::{LOGICAL_CLUSTER, WORKSPACES};

fn counted(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

fn contents(export: &Export) -> String {
    let workspaces: HashSet<_> = export.entries.iter().map(|it| &it.workspace).collect();
    let objects = counted(export.entries.len(), "object");
    format!("{objects} in {}", counted(workspaces.len().max(1), "workspace"))
}

fn read(file: &Path) -> anyhow::Result<String> {
    let source: Box<dyn Read> =
        if file == "-" { Box::new(io::stdin()) } else { Box::new(File::open(file)?) };
    let mut bytes = Vec::new();
    source.take(MOST_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() <= MOST_BYTES, Unreadable::TooLarge);
    String::from_utf8(bytes).context("it is not text in UTF-8, as an export is")
}

pub async fn export(server: &Client, workspace: &str, file: &Path) -> anyhow::Result<()> {
    let name = file.display();
    ensure!(
        file == "-" || file.is_file() || !file.exists(),
        "{name} is not a regular file; name one, or - for standard output"
    );
    let request = Request::get(format!("/clusters/{workspace}/{LOGICAL_CLUSTER}/export"));
    let text = server.send(request, Vec::new()).await?;
    let export =
        Export::read(&text).map_err(|why| anyhow!("the server's reply is no use: {why}"))?;
    if file == "-" {
        print(&text)?;
    } else {
        insula::write_private_file(file, &text).with_context(|| format!("cannot write {name}"))?;
        print(&format!(
            "Exported {} to {name}: {}.\n",
            export.header.workspace,
            contents(&export)
        ))?;
    }
    if export.header.secrets > 0 {
        let secrets = counted(export.header.secrets, "Secret");
        note(&format!("The export holds {secrets} in clear. Keep it private."));
    }
    Ok(())
}

pub async fn import(
    server: &Client,
    path: &str,
    file: &Path,
    type_name: Option<&str>,
    dry_run: bool,
) -> anyhow::Result<()> {
    let (parent, name) = path.rsplit_once(':').context("give the name of the new workspace")?;
    let unreadable = || format!("cannot import {}", file.display());
    let text = read(file).with_context(unreadable)?;
    let contents = contents(&Export::read(&text).with_context(unreadable)?);
    let options = [("name", Some(name)), ("type", type_name), ("dryRun", dry_run.then_some("All"))];
    let query = form_urlencoded::Serializer::new(String::new())
        .extend_pairs(options.iter().filter_map(|(key, value)| Some((key, (*value)?))))
        .finish();
    let request = Request::post(format!("/clusters/{parent}/{WORKSPACES}?{query}"));
    let sending = server.send(request.header("content-type", MEDIA_TYPE), text.into());
    let misfit = format!("{name:?} is forbidden: workspace type");
    sending.await.map_err(|error| match is_refusal(&error) {
        true if error.to_string().contains(&misfit) => {
            anyhow!("cannot import {path}: {error}; choose another type with --type")
        }
        true => anyhow!("cannot import {path}: {error}"),
        false => anyhow!("{error}. If {path} exists now, it is complete."),
    })?;
    let did = if dry_run { "Would import" } else { "Imported" };
    print(&format!("{did} {path}: {contents}.\n"))
}
