//! Ports that repeat a number or a name.

use foldhash::HashMap;
use insula_apis::Cursor;
use insula_apis::json::Json;
use serde_json::Value;

use super::{MOST, Warnings};
use crate::pod::lasting_containers;

impl Warnings {
    pub(super) fn ports(&mut self, spec: Cursor) {
        if lasting_containers(spec.value).all(|container| container["ports"].is_null()) {
            return;
        }
        // Earlier ports are remembered by position, so that no path is built unless it is shown.
        let (mut by_number, mut by_name) = (HashMap::<_, Vec<_>>::default(), HashMap::default());
        let path = |(list, container, port)| format!("{spec}.{list}[{container}].ports[{port}]");
        for list in ["initContainers", "containers"] {
            let containers = spec.value[list].items().iter().enumerate();
            let ports = containers.flat_map(|(outer, container)| {
                let ports = container["ports"].items().iter().enumerate();
                ports.map(move |(inner, port)| ((list, outer, inner), port))
            });
            for (here, port) in ports {
                if !port["hostIP"].is_null() && port["hostPort"].is_null() {
                    self.add(path(here), format_args!("hostIP set without hostPort: {port}"));
                }
                let number = (port["containerPort"].int(), port["protocol"].text());
                let others = by_number.entry(number).or_default();
                for &(there, other) in others.iter().take(MOST.saturating_sub(self.0.len()).min(16))
                {
                    if let Some(how) = port_clash(port, other) {
                        self.add(
                            path(here),
                            format_args!("{how} port definition with {}", path(there)),
                        );
                    }
                }
                others.push((here, port));
                let Some(name) = port["name"].as_str() else { continue };
                let first = *by_name.entry(name).or_insert(here);
                if first != here {
                    let first = path(first);
                    let effect = "services and probes that select ports by name will use";
                    let why =
                        format_args!("duplicate port name {name:?} with {first}, {effect} {first}");
                    self.add(path(here), why);
                }
            }
        }
    }
}

/// How two ports of one number and protocol get in each other's way.
fn port_clash(one: &Value, other: &Value) -> Option<&'static str> {
    let same = |field: &str| one[field] == other[field];
    let either_lacks = |field: &str| one[field].is_null() || other[field].is_null();
    if same("hostIP") && same("hostPort") {
        Some("duplicate")
    } else if either_lacks("hostPort") {
        Some("overlapping")
    } else {
        (same("hostPort") && either_lacks("hostIP")).then_some("dangerously ambiguous")
    }
}
