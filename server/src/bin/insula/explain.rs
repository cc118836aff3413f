//! `insula graph` and `insula why`.

use anyhow::bail;
use insula_explain::{Graph, PLURAL, Question, Spec, render};
use insula_native::API_VERSION;
use serde_json::json;

use crate::client::{self, Client};
use crate::output::{note, print};

#[derive(clap::Args)]
pub struct GraphOptions {
    /// One object, as kubectl names it [default: every object that owns, is owned or binds]
    #[arg(value_name = "KIND/NAME", num_args = 1..=2)]
    object: Vec<String>,
    /// Shows what deleting the object would take, and deletes nothing.
    #[arg(long, requires = "object")]
    if_deleted: bool,
    /// As for kubectl delete [default: background]
    #[arg(long, value_name = "POLICY", requires = "if_deleted")]
    cascade: Option<Cascade>,
    /// Shows every namespace, as is the default without an object.
    #[arg(short = 'A', long, conflicts_with_all = ["namespace", "object"])]
    all_namespaces: bool,
    #[command(flatten)]
    shared: Shared,
}

#[derive(clap::Args)]
pub struct WhyOptions {
    /// The object, as kubectl names it: ns/shop, workspace/blog, deployments.apps/web.
    #[arg(value_name = "KIND/NAME", num_args = 1..=2, required = true)]
    object: Vec<String>,
    #[command(flatten)]
    shared: Shared,
}

#[derive(clap::Args)]
struct Shared {
    /// The object's namespace [default: the context's]
    #[arg(short, long)]
    namespace: Option<String>,
    /// A tree to read, a graph for Graphviz, or JSON.
    #[arg(short, long, value_name = "FORMAT", default_value = "tree")]
    output: Format,
    #[command(flatten)]
    server: client::Options,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Cascade {
    Background,
    Foreground,
    Orphan,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Tree,
    Dot,
    Json,
}

pub async fn graph(options: GraphOptions) -> anyhow::Result<()> {
    let question = if options.if_deleted { Question::IfDeleted } else { Question::Owners };
    let propagation_policy = options.cascade.map(|policy| format!("{policy:?}"));
    ask(Spec { question, propagation_policy, ..named(&options.object)? }, options.shared).await
}

pub async fn why(options: WhyOptions) -> anyhow::Result<()> {
    ask(Spec { question: Question::Why, ..named(&options.object)? }, options.shared).await
}

fn named(words: &[String]) -> anyhow::Result<Spec> {
    let joined = words.join("/");
    match joined.split('/').collect::<Vec<_>>()[..] {
        [_] if words.is_empty() => Ok(Spec::default()),
        [kind, name] if !kind.is_empty() && !name.is_empty() => {
            Ok(Spec { kind: kind.into(), name: name.into(), ..Spec::default() })
        }
        _ => bail!("{joined:?} is not of the form KIND/NAME, such as configmap/prices"),
    }
}

async fn ask(mut spec: Spec, options: Shared) -> anyhow::Result<()> {
    let server = Client::connect(&options.server).await?;
    let here = &server.here;
    let implied = if spec.name.is_empty() { "" } else { here.namespace() };
    spec.namespace = options.namespace.unwrap_or_else(|| implied.into());
    let review = json!({"apiVersion": API_VERSION, "kind": "GraphReview", "spec": spec});
    let path = format!("apis/{API_VERSION}/{PLURAL}");
    let status = server.call(here.workspace(), &path, Some(review)).await?["status"].take();
    let graph: Graph = serde_json::from_value(status)?;
    print(&match options.output {
        Format::Tree => render::tree(&graph) + &conclusion(&graph),
        Format::Dot => render::dot(&graph),
        Format::Json => serde_json::to_string_pretty(&graph)? + "\n",
    })?;
    if graph.truncated {
        note("warning: there is more than one answer can hold; ask about a part of it");
    }
    Ok(())
}

fn conclusion(graph: &Graph) -> String {
    let gap = if graph.nodes.is_empty() || graph.summary.is_empty() { "" } else { "\n" };
    graph.summary.iter().fold(gap.into(), |text, sentence| text + sentence + "\n")
}
