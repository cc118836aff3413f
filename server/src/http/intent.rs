//! What a request means to do, as authorization and the audit log see it.

use axum::http::Method;
use insula_access::Action;
use insula_apis::selector::FieldSelector;
use smol_str::SmolStr;

use super::path::{ResourcePath, Route, Target};
use super::query::Query;

/// Owns its words, because a watch is authorized again long after its request.
#[derive(Clone, Default)]
pub struct Intent {
    pub verb: SmolStr,
    pub version: SmolStr,
    /// Group, plural, subresource, namespace and name.
    resource: [SmolStr; 5],
    path: Option<SmolStr>,
}

/// `None` if the method has no meaning at this path.
pub fn verb(method: &Method, path: &ResourcePath, query: &Query) -> Option<&'static str> {
    Some(match (method, !path.name.is_empty()) {
        (&Method::GET, _) if path.watch => "watch",
        _ if path.watch => return None,
        (&Method::GET, false) if query.flag("watch") => "watch",
        (&Method::GET, false) => "list",
        (&Method::GET, true) => "get",
        (&Method::POST, is_named) if is_named != path.subresource.is_empty() => "create",
        (&Method::PUT, true) => "update",
        (&Method::PATCH, true) => "patch",
        (&Method::DELETE, true) => "delete",
        (&Method::DELETE, false) => "deletecollection",
        _ => return None,
    })
}

impl Intent {
    pub fn of(method: &Method, target: &Target, query: &Query) -> Self {
        let as_verb = || smol_str::StrExt::to_ascii_lowercase_smolstr(method.as_str());
        let Route::Resource(path) = &target.route else {
            return Self { verb: as_verb(), path: Some(target.local.into()), ..Self::default() };
        };
        let verb = verb(method, path, query).map_or_else(as_verb, SmolStr::new_static);
        // A selector that names one object needs only the right to that one.
        let selector = matches!((&*verb, path.name), ("list" | "watch", ""))
            .then(|| query.text("fieldSelector").parse::<FieldSelector>().ok());
        let selector = selector.flatten();
        let name = selector.as_ref().and_then(|it| it.exact("metadata.name")).unwrap_or(path.name);
        // A namespace counts as being in itself.
        let is_namespace = (path.group, path.plural, path.namespace) == ("", "namespaces", "");
        let namespace = if is_namespace { path.name } else { path.namespace };
        // An export's identity only narrows what a URL names.
        let plural = path.plural.split_once(':').map_or(path.plural, |(plural, _)| plural);
        let resource = [path.group, plural, path.subresource, namespace, name].map(SmolStr::new);
        Self { verb, version: path.version.into(), resource, path: None }
    }

    pub fn action(&self) -> Action<'_> {
        let [group, plural, subresource, namespace, name] =
            self.resource.each_ref().map(SmolStr::as_str);
        Action {
            verb: &self.verb,
            group,
            plural,
            subresource,
            namespace,
            name,
            path: self.path.as_deref(),
        }
    }
}
