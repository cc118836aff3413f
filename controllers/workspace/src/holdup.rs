//! Says in a condition's message what a workspace's deletion is waiting for. It is read in the
//! parent, so it names finalizers and resources, but no object.

use insula_apis::cluster::WORKSPACE_FINALIZER;
use insula_apis::json::Json;
use insula_apis::{Resource, condition};
use insula_controllers::sweep::{NAMESPACE_FINALIZER, Remainder};
use insula_storage::{Cluster, Key, Object};

const BELOW: &str = "In a workspace below: ";
/// A message includes those of all workspaces below, so it is cut to this.
const MOST_BYTES: usize = 4096;

/// `None` unless something waits for a finalizer: emptying namespaces and workspaces is no news.
pub fn describe(view: &Cluster) -> Option<String> {
    let terminating =
        |resource| view.list(&resource, "", None).filter(|object| object.meta().is_terminating());
    let held = view.objects(None).filter(|object| {
        let meta = object.meta();
        meta.is_terminating()
            && meta.finalizers.iter().any(|finalizer| finalizer != WORKSPACE_FINALIZER)
            && *object.key() != Key::LOGICAL_CLUSTER
    });
    let remainder = Remainder::of(held);
    let parts = remainder.resources().into_iter().chain(remainder.finalizers("workspace"));
    let parts = parts
        .chain(terminating(Resource::NAMESPACES).filter_map(|it| of_namespace(it)))
        .chain(terminating(Resource::WORKSPACES).filter_map(|it| of_child(it)));
    let mut message = String::new();
    for part in parts {
        message.extend([if message.is_empty() { "" } else { "; " }, &part]);
        if message.len() > MOST_BYTES {
            message.truncate(message.floor_char_boundary(MOST_BYTES));
            return Some(message + "…");
        }
    }
    Some(message).filter(|message| !message.is_empty())
}

fn of_namespace(namespace: &Object) -> Option<String> {
    let value = namespace.value();
    let others: Vec<_> =
        value.at("spec.finalizers").texts().filter(|it| *it != NAMESPACE_FINALIZER).collect();
    (!others.is_empty()).then(|| format!("A namespace waits for {}", others.join(", ")))
}

fn of_child(workspace: &Object) -> Option<String> {
    let value = workspace.value();
    let terminators: Vec<_> = value.at("status.terminators").texts().collect();
    if !terminators.is_empty() {
        return Some(format!("{BELOW}Terminators still exist: [{}]", terminators.join(" ")));
    }
    let message = condition::find(&value, crate::CONTENT_DELETED)["message"].as_str()?;
    Some(format!("{BELOW}{}", message.trim_start_matches(BELOW)))
}
