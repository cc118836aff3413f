//! What a URL's path addresses.

/// What `/` lists. Every other route is found from these.
pub const FIXED_PATHS: [&str; 8] =
    ["/api", "/apis", "/healthz", "/livez", "/openapi/v2", "/openapi/v3", "/readyz", "/version"];

#[derive(Debug, PartialEq, Eq)]
pub struct Target<'a> {
    /// What follows `/services/` and names a view, if the path starts so.
    pub service: Option<&'a str>,
    /// What follows `/clusters/`, if the path starts or goes on so.
    pub cluster: Option<&'a str>,
    /// The path within the workspace.
    pub local: &'a str,
    pub route: Route<'a>,
}

/// In these, the core group is the empty string.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route<'a> {
    /// `check` is empty for all of them.
    Health {
        probe: &'a str,
        check: &'a str,
    },
    Metrics,
    Tenants,
    Version,
    Index,
    Backup,
    CoreVersions,
    Groups,
    Group(&'a str),
    Resources {
        group: &'a str,
        version: &'a str,
    },
    OpenApiV2,
    OpenApiV3Index,
    OpenApiV3 {
        group: &'a str,
        version: &'a str,
    },
    Resource(ResourcePath<'a>),
    Unknown,
}

/// The parts that a path leaves out are empty.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ResourcePath<'a> {
    pub group: &'a str,
    pub version: &'a str,
    /// The older spelling of `?watch=true`.
    pub watch: bool,
    pub namespace: &'a str,
    pub plural: &'a str,
    pub name: &'a str,
    pub subresource: &'a str,
}

impl<'a> Target<'a> {
    pub fn parse(path: &'a str) -> Self {
        match split_service(path) {
            Some((service, rest)) => {
                let own = Self::parse_own(rest);
                Self { service: Some(service), route: own.route.in_view(), ..own }
            }
            None => Self::parse_own(path),
        }
    }

    fn parse_own(path: &'a str) -> Self {
        /// One more than the longest route has.
        const MOST_SEGMENTS: usize = 12;
        let mut segments = [""; MOST_SEGMENTS];
        let given = path.trim_matches('/').split_terminator('/');
        let count = segments.iter_mut().zip(given).map(|(slot, segment)| *slot = segment).count();
        match &segments[..count] {
            all if all.contains(&"") => {
                Self { service: None, cluster: None, local: path, route: Route::Unknown }
            }
            ["clusters", cluster, rest @ ..] => {
                let local = &path.trim_start_matches('/')["clusters/".len() + cluster.len()..];
                let local = if local.is_empty() { "/" } else { local };
                Self { service: None, cluster: Some(cluster), local, route: Route::parse(rest) }
            }
            all => Self { service: None, cluster: None, local: path, route: Route::parse(all) },
        }
    }
}

/// The segments that name a view, and the rest of the path.
fn split_service(path: &str) -> Option<(&str, &str)> {
    let path = path.strip_prefix("/services/")?;
    let arity = crate::views::arity(path.split('/').next()?)?;
    Some(path.split_at(path.match_indices('/').nth(arity).map_or(path.len(), |(end, _)| end)))
}

impl<'a> Route<'a> {
    /// A view has resources and their discovery. Any other route would not ask it what to show.
    fn in_view(self) -> Self {
        use Route::*;
        match self {
            Health { .. }
            | Version
            | Index
            | CoreVersions
            | Groups
            | Group(_)
            | Resources { .. }
            | OpenApiV2
            | OpenApiV3Index
            | OpenApiV3 { .. }
            | Resource(_) => self,
            _ => Unknown,
        }
    }

    fn parse(segments: &[&'a str]) -> Self {
        match *segments {
            [] => Self::Index,
            [probe @ ("healthz" | "livez" | "readyz")] => Self::Health { probe, check: "" },
            [probe @ ("healthz" | "livez" | "readyz"), check] => Self::Health { probe, check },
            ["metrics"] => Self::Metrics,
            ["tenants"] => Self::Tenants,
            ["version"] => Self::Version,
            ["backup"] => Self::Backup,
            ["api"] => Self::CoreVersions,
            ["apis"] => Self::Groups,
            ["apis", group] => Self::Group(group),
            ["api", version, ref rest @ ..] => Self::in_group("", version, rest),
            ["apis", group, version, ref rest @ ..] => Self::in_group(group, version, rest),
            ["openapi", "v2"] => Self::OpenApiV2,
            ["openapi", "v3"] => Self::OpenApiV3Index,
            ["openapi", "v3", "api", version] => Self::OpenApiV3 { group: "", version },
            ["openapi", "v3", "apis", group, version] => Self::OpenApiV3 { group, version },
            _ => Self::Unknown,
        }
    }

    fn in_group(group: &'a str, version: &'a str, segments: &[&'a str]) -> Self {
        let (watch, segments) = match segments {
            ["watch", rest @ ..] if !rest.is_empty() => (true, rest),
            _ => (false, segments),
        };
        let (namespace, segments) = match segments {
            ["namespaces", _, "status" | "finalize"] => ("", segments),
            ["namespaces", namespace, rest @ ..] if !rest.is_empty() => (*namespace, rest),
            _ => ("", segments),
        };
        let (plural, name, subresource) = match *segments {
            [] => return Self::Resources { group, version },
            [plural] => (plural, "", ""),
            [plural, name] => (plural, name, ""),
            [plural, name, subresource] => (plural, name, subresource),
            _ => return Self::Unknown,
        };
        Self::Resource(ResourcePath { group, version, watch, namespace, plural, name, subresource })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tells_a_namespace_from_what_is_in_it() {
        let parts = |path| match Target::parse(path).route {
            Route::Resource(it) => [it.namespace, it.plural, it.name, it.subresource],
            other => panic!("{path} is {other:?}"),
        };
        assert_eq!(parts("/api/v1/namespaces/a"), ["", "namespaces", "a", ""]);
        assert_eq!(parts("/api/v1/namespaces/a/finalize"), ["", "namespaces", "a", "finalize"]);
        assert_eq!(parts("/clusters/x/api/v1/namespaces/a/pods/"), ["a", "pods", "", ""]);
        assert_eq!(
            parts("/apis/apps/v1/watch/namespaces/a/deployments/d"),
            ["a", "deployments", "d", ""]
        );
    }

    /// The isolation test walks what the server lists, so a route that it does not list must not
    /// compile here until it is listed or is found through discovery.
    #[test]
    fn every_route_is_listed_or_discovered() {
        use Route::*;
        let listed = FIXED_PATHS.map(|path| Target::parse(path).route);
        let [health, live, ready] =
            ["healthz", "livez", "readyz"].map(|probe| Health { probe, check: "" });
        assert_eq!(
            listed,
            [CoreVersions, Groups, health, live, OpenApiV2, OpenApiV3Index, ready, Version]
        );
        let _exhaustive = |route| match route {
            CoreVersions | Groups | Health { .. } | OpenApiV2 | OpenApiV3Index | Version => {
                "listed"
            }
            Group(_) | Resources { .. } | OpenApiV3 { .. } | Resource(_) => "discovered",
            Index | Backup | Metrics | Tenants | Unknown => "walked by name",
        };
    }

    #[test]
    fn no_path_leads_out_of_the_workspace_that_it_starts_with() {
        let pieces =
            ["", "api", "apis", "v1", "namespaces", "watch", "status", "clusters", "..", "é"];
        let (mut random, mut resources) = (fastrand::Rng::with_seed(1), 0);
        for length in (1..15).cycle().take(10_000) {
            let local: String =
                (0..length).flat_map(|_| ["/", random.choice(pieces).unwrap()]).collect();
            let path = format!("/clusters/a{local}");
            let target = Target::parse(&path);
            if target.route != Route::Unknown {
                assert_eq!((target.cluster, target.local), (Some("a"), &*local));
                assert_eq!(Target::parse(&local).route, target.route, "{path}");
            }
            resources += usize::from(matches!(target.route, Route::Resource(_)));
        }
        assert!(resources > 100, "only {resources} paths led to a resource");
    }

    #[test]
    fn odd_paths_lead_nowhere() {
        for path in
            ["/api/v1/namespaces//pods", "/apis//v1/pods", "/api/v1/pods/a/b/c/d/e/f/g/h/i/j", "/x"]
        {
            assert_eq!(Target::parse(path).route, Route::Unknown, "{path}");
        }
        assert_eq!(
            Target::parse("/clusters/root:a/"),
            Target { service: None, cluster: Some("root:a"), local: "/", route: Route::Index }
        );
    }
}
