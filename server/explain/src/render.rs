//! Shows a graph as a tree or in Graphviz's language. Names come from tenants, so none can add a
//! line, steer a terminal or end a label.

use std::collections::VecDeque;

use crate::words::printable;
use crate::{Edge, Fate, Graph, Node, Relation};

/// A deeper branch starts again at the margin, or a long chain would print mostly spaces.
const MOST_LEVELS: usize = 24;

impl Node {
    pub fn title(&self) -> String {
        if self.hidden {
            return "(something that you may not read)".into();
        }
        let places = [("namespace", &self.namespace), ("workspace", &self.workspace)];
        let places = places.iter().filter(|(_, name)| !name.is_empty());
        let places: String = places.map(|(what, name)| format!(" in {what} {name}")).collect();
        printable(&format!("{}/{}{places}", self.kind, self.name))
    }
}

impl Relation {
    /// What a tree says before the object that an edge leads to.
    fn role(self) -> &'static str {
        match self {
            Self::Owns | Self::Contains => "",
            Self::Binds => "subject ",
            Self::SendsTo => "sink ",
        }
    }
}

impl Graph {
    fn sound_edges(&self) -> impl DoubleEndedIterator<Item = &Edge> {
        self.edges.iter().filter(|edge| edge.from.max(edge.to) < self.nodes.len())
    }
}

/// A line that is yet to be written.
struct Branch {
    node: usize,
    role: &'static str,
    /// For each level, whether more branches follow on it.
    open: Vec<bool>,
}

/// Each object's branches appear once. Where it comes up again, it is only named.
pub fn tree(graph: &Graph) -> String {
    let count = graph.nodes.len();
    let (mut below, mut is_top) = (vec![Vec::new(); count], vec![true; count]);
    for edge in graph.sound_edges() {
        below[edge.from].push(edge);
        is_top[edge.to] = false;
    }
    // What no top leads to hangs from a cycle.
    let mut tops: VecDeque<_> = (0..count).filter(|node| is_top[*node]).chain(0..count).collect();
    let (mut text, mut is_written) = (String::new(), vec![false; count]);
    while let Some(top) = tops.pop_front() {
        let mut branches = vec![Branch { node: top, role: "", open: Vec::new() }];
        branches.retain(|_| !is_written[top]);
        while let Some(Branch { node, role, open }) = branches.pop() {
            let remarks = if is_written[node] {
                vec!["shown above".into()]
            } else if open.len() == MOST_LEVELS {
                tops.push_front(node);
                vec!["continued below".into()]
            } else {
                is_written[node] = true;
                for (from_end, edge) in below[node].iter().rev().enumerate() {
                    let open = [&open[..], &[from_end > 0]].concat();
                    branches.push(Branch { node: edge.to, role: edge.relation.role(), open });
                }
                graph.nodes[node].remarks.clone()
            };
            let colon = if remarks.is_empty() { "" } else { ": " };
            let title = graph.nodes[node].title();
            text.extend([&margin(&open), role, &title, colon, &remarks.join(", "), "\n"]);
        }
    }
    text
}

fn margin(open: &[bool]) -> String {
    let piece = |(level, is_open)| match (level + 1 == open.len(), is_open) {
        (true, true) => "├── ",
        (true, false) => "└── ",
        (false, true) => "│   ",
        (false, false) => "    ",
    };
    open.iter().copied().enumerate().map(piece).collect()
}

pub fn dot(graph: &Graph) -> String {
    let nodes = graph.nodes.iter().enumerate().map(|(position, node)| {
        let lines = [node.title()].into_iter().chain(node.remarks.iter().cloned());
        let quoted =
            |line: String| line.replace('\\', r"\\").replace('"', "\\\"").replace('&', "&amp;");
        let label = lines.map(quoted).collect::<Vec<_>>().join(r"\n");
        let is_going = node.fate == Some(Fate::Deleted) || !node.deletion_timestamp.is_empty();
        format!("  n{position} [label=\"{label}\"{}];\n", if is_going { ", color=red" } else { "" })
    });
    let edges = graph.sound_edges().map(|edge| {
        let style = match edge.relation {
            Relation::Owns if edge.blocks => "bold",
            Relation::Owns => "solid",
            Relation::Contains => "dashed",
            Relation::Binds => "dotted, label=subject",
            Relation::SendsTo => "dotted, label=sink",
        };
        format!("  n{} -> n{} [style={style}];\n", edge.from, edge.to)
    });
    let body: String = nodes.chain(edges).collect();
    format!("digraph insula {{\n  rankdir=LR;\n  node [shape=box];\n{body}}}\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn graph(names: &[&str], edges: impl IntoIterator<Item = (usize, usize)>) -> Graph {
        let node = |name: &&str| Node { kind: "K".into(), name: (*name).into(), ..Node::default() };
        let edge = |(from, to)| Edge { from, to, relation: Relation::Owns, blocks: false };
        let (nodes, edges) =
            (names.iter().map(node).collect(), edges.into_iter().map(edge).collect());
        Graph { nodes, edges, ..Graph::default() }
    }

    #[test]
    fn shared_objects_and_cycles_are_spelled_out_once() {
        let graph = graph(&["a", "b", "c", "d", "ring"], [(0, 1), (0, 2), (1, 3), (2, 3), (4, 4)]);
        let lines = [
            "K/a",
            "├── K/b",
            "│   └── K/d",
            "└── K/c",
            "    └── K/d: shown above",
            "K/ring",
            "└── K/ring: shown above",
        ];
        assert_eq!(tree(&graph).lines().collect::<Vec<_>>(), lines);
    }

    #[test]
    fn a_long_chain_stays_narrow() {
        let text = tree(&graph(&["link"; 10_000], (1..10_000).map(|to| (to - 1, to))));
        assert_eq!(text.lines().filter(|line| line.ends_with("K/link")).count(), 10_000);
        assert!(text.lines().all(|line| line.chars().count() < 120));
    }

    #[test]
    fn a_name_stays_text() {
        let graph = graph(&["é\"];\n\u{1b}[2J\u{202e}&lt;\\"], []);
        assert_eq!(tree(&graph), concat!(r#"K/é"];\n\u{1b}[2J\u{202e}&lt;\\"#, "\n"));
        assert!(dot(&graph).contains(r#"n0 [label="K/é\"];\\n\\u{1b}[2J\\u{202e}&amp;lt;\\\\"];"#));
    }
}
