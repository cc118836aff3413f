//! `insula usage`.

use insula_apis::json::Json;
use insula_apis::quantity::Quantity;
use serde_json::{Value, json};

use crate::client::{self, Client};
use crate::output::{print, table};

const REVIEWS: &str = "apis/insula.dev/v1alpha1/usagereviews";
const HEADINGS: [&str; 6] = ["QUOTA", "COVERS", "RESOURCE", "USED", "HARD", "FULL"];

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    server: client::Options,
}

pub async fn run(options: Options) -> anyhow::Result<()> {
    let server = Client::connect(&options.server).await?;
    let here = &server.here;
    let question = json!({"apiVersion": insula_native::API_VERSION, "kind": "UsageReview"});
    let answer = server.call(here.workspace(), REVIEWS, Some(question)).await?;
    let rows: Vec<_> = answer.at("status.quotas").items().iter().flat_map(rows).collect();
    if rows.is_empty() {
        return print(&format!("No quota binds {}.\n", here.workspace()));
    }
    print(&table([HEADINGS.map(String::from)].into_iter().chain(rows).collect()))
}

fn rows(quota: &Value) -> impl Iterator<Item = [String; 6]> {
    quota["hard"].entries().map(|(key, hard)| {
        let (workspace, used) = (quota["workspace"].text(), &quota["used"][key]);
        let covers = match (quota["kind"].text(), quota["namespace"].as_str()) {
            (_, Some(namespace)) => format!("namespace {namespace}"),
            ("WorkspaceQuota" | "Server", _) => format!("{workspace} and below"),
            _ => workspace.into(),
        };
        let percent = match Quantity::of(hard).nanos {
            0 => 100,
            hard => Quantity::of(used).nanos.saturating_mul(100) / hard,
        };
        let source = format!("{}/{}", quota["kind"].text(), quota["name"].text());
        [source, covers, key.into(), used.text().into(), hard.text().into(), format!("{percent}%")]
    })
}
