//! What cannot outlive a namespace, a definition, a binding or a workspace.

use std::sync::Arc;

use insula_apis::Resource;
use insula_controllers::sweep::in_namespace;
use insula_exports::Binding;
use insula_storage::{Cluster, Key, Object, Snapshot};

/// The content that `object` has in its own workspace, which `view` shows.
pub fn beside<'a>(view: &'a Cluster, object: &'a Object) -> Vec<&'a Arc<Object>> {
    let Key { resource, name, .. } = object.key();
    if *resource == Resource::NAMESPACES {
        in_namespace(view, name).collect()
    } else if *resource == Resource::CRDS {
        view.list(&insula_crd::place::stored_by(name), "", None).collect()
    } else if *resource == Resource::API_BINDINGS {
        Binding::owned(view, object).flat_map(|it| view.list(it, "", None)).collect()
    } else if *resource == Resource::LOGICAL_CLUSTERS {
        outermost(view).filter(|it| *it.key() != Key::LOGICAL_CLUSTER).collect()
    } else {
        Vec::new()
    }
}

/// As [`beside`], and also the content of a Workspace.
pub fn of<'a>(state: &'a Snapshot, view: &'a Cluster, object: &'a Object) -> Vec<&'a Arc<Object>> {
    if object.key().resource != Resource::WORKSPACES {
        return beside(view, object);
    }
    let child = view.child(&object.key().name).and_then(|id| state.cluster(id));
    child.into_iter().flat_map(|child| outermost(child)).collect()
}

/// What no namespace contains, including what one left behind that was removed by force.
fn outermost(view: &Cluster) -> impl Iterator<Item = &Arc<Object>> {
    view.objects(None).filter(|object| {
        let namespace = &object.key().namespace;
        namespace.is_empty() || view.get(&Key::namespace(namespace)).is_none()
    })
}
