//! Finding the webhooks that are given as a `clientConfig.service`.

use std::str::FromStr;

/// A Service that a webhook's configuration names. Its tenant chose all but the workspace.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Service<'a> {
    /// The path, such as `root:shop`.
    pub workspace: &'a str,
    pub namespace: &'a str,
    pub name: &'a str,
    pub port: u16,
}

/// Says where Services run. It is asked for each new connection, and must not block.
pub trait ServiceResolver: Send + Sync {
    /// The `HOST:PORT` to dial, which need not be public. Whatever answers there must have a
    /// certificate for `NAME.NAMESPACE.svc`.
    fn resolve(&self, service: &Service) -> Option<String>;
}

impl<F: Fn(&Service) -> Option<String> + Send + Sync> ServiceResolver for F {
    fn resolve(&self, service: &Service) -> Option<String> {
        self(service)
    }
}

/// Resolves one Service. It reads `WORKSPACE/NAMESPACE/NAME=HOST:PORT`; the workspace may be `*`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ServiceRoute {
    workspace: String,
    namespace: String,
    name: String,
    address: String,
}

impl FromStr for ServiceRoute {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let read = || {
            let (service, address) = text.split_once('=')?;
            address.rsplit_once(':')?.1.parse::<u16>().ok()?;
            let parts: Vec<_> = service.split('/').map(String::from).collect();
            let [workspace, namespace, name] = parts.try_into().ok()?;
            Some(Self { workspace, namespace, name, address: address.into() })
        };
        read().ok_or("expected WORKSPACE/NAMESPACE/NAME=HOST:PORT")
    }
}

impl ServiceResolver for ServiceRoute {
    fn resolve(&self, service: &Service) -> Option<String> {
        let is_here = self.workspace == "*" || self.workspace == service.workspace;
        (is_here && self.namespace == service.namespace && self.name == service.name)
            .then(|| self.address.clone())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_route_serves_only_the_service_that_it_names() {
        let service = Service { workspace: "root:shop", namespace: "a", name: "b", port: 443 };
        let resolve = |route: &str| route.parse::<ServiceRoute>().map(|it| it.resolve(&service));
        for route in ["root:shop/a/b=[::1]:9", "*/a/b=[::1]:9"] {
            assert_eq!(resolve(route), Ok(Some("[::1]:9".into())));
        }
        for route in ["root/a/b=h:9", "*/x/b=h:9", "*/a/x=h:9"] {
            assert_eq!(resolve(route), Ok(None));
        }
        for route in ["a/b=h:9", "*/a/b=h", "*/a/b", "*/a/b/c=h:9"] {
            assert!(resolve(route).is_err(), "{route}");
        }
    }
}
