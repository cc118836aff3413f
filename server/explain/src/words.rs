//! Puts an answer into words, which the command line and the console show as they are.

use std::collections::BTreeMap;

use crate::{Fate, Graph, Hold, Node, Question, Spec};

pub fn add_to(graph: &mut Graph, spec: &Spec) {
    for node in &mut graph.nodes {
        node.remarks = remarks(node);
    }
    graph.summary = summary(graph, spec);
}

/// Text from a tenant, with nothing left in it that could add a line or steer a terminal.
pub fn printable(text: &str) -> String {
    let escaped = |letter: char| match letter {
        '"' | '\'' => letter.to_string(),
        _ => letter.escape_debug().to_string(),
    };
    text.chars().map(escaped).collect()
}

fn remarks(node: &Node) -> Vec<String> {
    let fate = node.fate.map(|fate| match fate {
        Fate::Deleted => "would be deleted",
        Fate::Orphaned => "would stay, with no owner",
        Fate::Kept => "would stay",
    });
    let problem = match node.problem.as_str() {
        "" => None,
        "Absent" => Some("does not exist"),
        "UnknownKind" => Some("its kind is not served"),
        "InvalidNamespace" => Some("cannot own what is outside its namespace"),
        other => Some(other),
    };
    let deletion = match (node.deletion_timestamp.as_str(), node.grace_period_seconds) {
        ("", _) => None,
        (time, 0) => Some(format!("terminating since {time}")),
        (time, _) => Some(format!("in its grace period until {time}")),
    };
    let holds_matter = deletion.is_some() || node.fate == Some(Fate::Deleted);
    let holds = node.held_by.iter().filter(|_| holds_matter).map(
        |Hold { finalizer, terminator, manager }| {
            if !terminator.is_empty() {
                return format!("held by terminator {terminator}");
            }
            let origin =
                if manager.is_empty() { String::new() } else { format!(" (set by {manager})") };
            format!("held by finalizer {finalizer}{origin}")
        },
    );
    let ready = (!node.ready.is_empty()).then(|| match node.reason.as_str() {
        "" => format!("Ready={}", node.ready),
        reason => format!("Ready={} ({reason})", node.ready),
    });
    let remarks = fate.into_iter().chain(problem).map(String::from);
    remarks.chain(deletion).chain(holds).chain(ready).map(|it| printable(&it)).collect()
}

fn objects(count: usize) -> String {
    format!("{count} object{}", if count == 1 { "" } else { "s" })
}

fn summary(graph: &Graph, spec: &Spec) -> Vec<String> {
    let has_more = graph.truncated || graph.nodes.iter().any(|node| node.hidden);
    let is_going = |node: &&Node| !node.deletion_timestamp.is_empty();
    let only = |sentence: &str| vec![sentence.to_owned()];
    match spec.question {
        Question::Owners if graph.nodes.is_empty() => only("Nothing here owns, is owned or binds."),
        Question::Owners => Vec::new(),
        Question::IfDeleted => {
            let count = graph.nodes.iter().filter(|it| it.fate == Some(Fate::Deleted)).count();
            let bound = if has_more { "At least " } else { "" };
            vec![format!("{bound}{} would be deleted.", objects(count))]
        }
        Question::Why if graph.nodes.is_empty() => only("Nothing here is being deleted."),
        Question::Why if graph.nodes.first().filter(is_going).is_none() => {
            only("It is not being deleted.")
        }
        Question::Why => {
            let mut counts = BTreeMap::<_, usize>::new();
            for hold in graph.nodes.iter().filter(is_going).flat_map(|node| &node.held_by) {
                let name = match hold.terminator.as_str() {
                    "" => format!("Finalizer {}", printable(&hold.finalizer)),
                    name => format!("Terminator {}", printable(name)),
                };
                *counts.entry(name).or_default() += 1;
            }
            let sentence = |(name, count)| format!("{name} holds {}.", objects(count));
            match counts.is_empty() {
                false => counts.into_iter().map(sentence).collect(),
                _ if has_more || spec.name.is_empty() => only("No finalizer holds what is shown."),
                _ => only("No finalizer holds it, so it will go by itself."),
            }
        }
    }
}
