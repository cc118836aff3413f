//! `insula top`.

use insula_apis::json::Json;
use serde_json::Value;

use crate::client::{self, Client};
use crate::log::harmless;
use crate::output::{print, table};

#[derive(Clone, Copy, clap::ValueEnum)]
enum Column {
    /// The top-level workspace and those below it.
    Workspaces,
    /// Stored objects.
    Objects,
    /// The memory that they hold, which is what --max-store-bytes limits.
    Memory,
    /// Open watches.
    Watches,
    /// Open connections.
    Connections,
    /// Requests in the last minute.
    Requests,
    /// Time spent working on its requests and watches in the last minute.
    Cpu,
    /// Requests that got 429 in the last minute, for being too many at once.
    Throttled,
    /// Requests that got 403 in the last minute, from quota, rights or admission.
    Forbidden,
}

/// In the order of [`Column`]: the heading, and the field in the server's answer.
const COLUMNS: [(&str, &str); 9] = [
    ("WORKSPACES", "workspaces"),
    ("OBJECTS", "objects"),
    ("MEMORY", "memoryBytes"),
    ("WATCHES", "watches"),
    ("CONNECTIONS", "connections"),
    ("REQUESTS/MIN", "requests"),
    ("CPU/MIN", "busyMicroseconds"),
    ("THROTTLED", "throttled"),
    ("FORBIDDEN", "forbidden"),
];

#[derive(Clone, Copy, clap::ValueEnum)]
enum Output {
    Table,
    Json,
}

#[derive(clap::Args)]
pub struct Options {
    /// The column to rank by.
    #[arg(long, value_name = "COLUMN", default_value = "memory")]
    sort_by: Column,
    /// How many tenants to show, up to 1000.
    #[arg(long, value_name = "N", default_value_t = 20, value_parser = clap::value_parser!(u16).range(1..=1000))]
    limit: u16,
    /// How to print them.
    #[arg(short, long, value_name = "FORMAT", default_value = "table")]
    output: Output,
    #[command(flatten)]
    server: client::Options,
}

pub async fn run(options: Options) -> anyhow::Result<()> {
    let server = Client::connect(&options.server).await?;
    let (_, field) = COLUMNS[options.sort_by as usize];
    let path = format!("tenants?sortBy={field}&limit={}", options.limit);
    let answer = server.call("root", &path, None).await?;
    print(&match options.output {
        Output::Json => format!("{answer:#}\n"),
        Output::Table => {
            let headings = line("TENANT".into(), |(heading, _)| heading.into());
            table([headings].into_iter().chain(answer["items"].items().iter().map(row)).collect())
        }
    })
}

fn line(first: String, cell: impl Fn((&str, &str)) -> String) -> [String; COLUMNS.len() + 1] {
    std::array::from_fn(|index| index.checked_sub(1).map_or(first.clone(), |it| cell(COLUMNS[it])))
}

fn row(tenant: &Value) -> [String; COLUMNS.len() + 1] {
    let name = match tenant["user"].as_str() {
        Some(user) => format!("user {}", harmless(user)),
        None => tenant["workspace"].text().into(),
    };
    line(name, |(_, field)| match (field, tenant[field].int()) {
        ("memoryBytes", bytes @ ..10_485_760) => format!("{}Ki", bytes >> 10),
        ("memoryBytes", bytes) => format!("{}Mi", bytes >> 20),
        ("busyMicroseconds", time) => format!("{}ms", time / 1000),
        (_, count) => count.to_string(),
    })
}
