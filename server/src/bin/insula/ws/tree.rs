//! `insula ws tree`.

use futures_util::future::BoxFuture;
use futures_util::{FutureExt, StreamExt, TryStreamExt, stream};
use insula_apis::json::Json;
use serde_json::Value;

use super::{WORKSPACES, describe};
use crate::client::{Client, REQUESTS_AT_ONCE, has_reason};
use crate::output::print;

pub async fn run(server: &Client, workspace: &str) -> anyhow::Result<()> {
    let top = describe(server, workspace).await?.path;
    let lines = branches(server, &top).await?;
    print(&[&top].into_iter().chain(&lines).flat_map(|line| [line, "\n"]).collect::<String>())
}

/// The lines below a workspace's own.
fn branches<'a>(
    server: &'a Client,
    workspace: &'a str,
) -> BoxFuture<'a, anyhow::Result<Vec<String>>> {
    async move {
        let mut list = match server.call(workspace, WORKSPACES, None).await {
            // It was deleted after its parent listed it.
            Err(error) if has_reason(&error, "NotFound") => return Ok(Vec::new()),
            list => list?,
        };
        let children = std::mem::take(list.slot("items").make_list());
        let last = children.len().saturating_sub(1);
        let children = stream::iter(children.into_iter().enumerate());
        let lines = children.map(|(index, child)| branch(server, child, index == last));
        lines.buffered(REQUESTS_AT_ONCE).try_concat().await
    }
    .boxed()
}

async fn branch(server: &Client, workspace: Value, is_last: bool) -> anyhow::Result<Vec<String>> {
    let (own, indent) = if is_last { ("└── ", "    ") } else { ("├── ", "│   ") };
    let is_going = !workspace.at("metadata.deletionTimestamp").is_null();
    let state = if is_going { " (being deleted)" } else { "" };
    let first = format!("{own}{}{state}", workspace.at("metadata.name").text());
    let below = match branches(server, workspace.at("spec.cluster").text()).await {
        Err(error) if has_reason(&error, "Forbidden") => {
            return Ok(vec![first + " (you may not list what is below it)"]);
        }
        below => below?,
    };
    Ok([first].into_iter().chain(below.iter().map(|line| format!("{indent}{line}"))).collect())
}
