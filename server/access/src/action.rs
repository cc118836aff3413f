//! What a request wants to do.

use insula_apis::{ApiError, Reason, Resource, User};

/// The parts that do not apply are empty.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Action<'a> {
    pub verb: &'a str,
    pub group: &'a str,
    /// The resource's plural.
    pub plural: &'a str,
    pub subresource: &'a str,
    pub namespace: &'a str,
    pub name: &'a str,
    /// The path of a URL that is no resource.
    pub path: Option<&'a str>,
}

impl<'a> Action<'a> {
    pub fn on(verb: &'a str, resource: &'a Resource, namespace: &'a str, name: &'a str) -> Self {
        let (group, plural) = (resource.group(), resource.plural());
        Self { verb, group, plural, namespace, name, ..Self::default() }
    }

    pub fn on_url(verb: &'a str, path: &'a str) -> Self {
        Self { verb, path: Some(path), ..Self::default() }
    }

    /// Upstream's 403, with `why` added if there is one.
    pub fn refusal(&self, user: &User, why: &str) -> ApiError {
        let Self { verb, group, plural, subresource, namespace, name, .. } = *self;
        let (user, colon) = (&user.name, if why.is_empty() { "" } else { ": " });
        if let Some(path) = self.path {
            let message =
                format_args!("forbidden: User {user:?} cannot {verb} path {path:?}{colon}{why}");
            return ApiError::new(Reason::Forbidden, message).with_details(|_| {});
        }
        let resource = match subresource {
            "" => plural.to_owned(),
            _ => format!("{plural}/{subresource}"),
        };
        let place = match namespace {
            "" => "at the cluster scope".to_owned(),
            _ => format!("in the namespace {namespace:?}"),
        };
        let message = format_args!(
            "User {user:?} cannot {verb} resource {resource:?} in API group {group:?} \
             {place}{colon}{why}"
        );
        ApiError::forbidden(&Resource::new(group, plural), name, message)
    }
}
