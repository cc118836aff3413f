//! Calls tenants' webhooks. Each workspace has connections of its own, and none until it has a
//! webhook, so one that is dead or slow holds up nobody else.

mod services;

use std::hash::{BuildHasher, RandomState};
use std::io;
use std::sync::Arc;
use std::time::Duration;

use insula_admission::{ClientConfig, ServicePort};
use insula_apis::{ClusterId, Sharing, codec};
use insula_outbound::http::{Request, header};
use insula_outbound::{Allowance, Client, Limits, Reach, Route, Trust, TrustError};
use serde_json::Value;
use tokio::sync::OnceCell;

pub use self::services::{Service, ServiceResolver, ServiceRoute};

const MOST_REPLY_BYTES: usize = 16 << 20;
/// How many of a tenant's workspaces can use all their connections at once.
const WORKSPACES_AT_FULL_USE: usize = 16;

/// One server's settings, and the connections of its workspaces.
#[derive(Default)]
pub struct Webhooks {
    pub reach: Reach,
    /// The first to know a Service decides.
    pub resolvers: Vec<Arc<dyn ServiceResolver>>,
    system_trust: Arc<OnceCell<Result<Trust, TrustError>>>,
    allowances: Sharing<ClusterId, Allowance>,
    /// By top-level workspace, so that making workspaces gains a tenant nothing.
    tenants: Sharing<String, Allowance>,
    /// By a hash of the authorities and the Service, which could be large and outlive their use.
    pools: Sharing<(ClusterId, u64), Pool>,
    hasher: RandomState,
}

/// The connections of one workspace's webhooks that have the same authorities and route.
struct Pool {
    ca_bundle: Vec<u8>,
    route: Route,
    allowance: Arc<Allowance>,
    system_trust: Arc<OnceCell<Result<Trust, TrustError>>>,
    client: OnceCell<Result<Client, TrustError>>,
}

/// A way to call one webhook. Its connections close when the last caller that shares them is gone.
pub struct Caller {
    url: String,
    pool: Arc<Pool>,
}

/// The workspace that a webhook belongs to.
#[derive(Clone, Copy)]
pub struct Home<'a> {
    pub cluster: ClusterId,
    pub path: &'a str,
}

impl Webhooks {
    pub fn caller(&self, home: Home, config: &ClientConfig) -> Caller {
        let key = (home.cluster, self.hasher.hash_one((&config.ca_bundle, &config.service)));
        let pool = self.pools.get_or_make(key, || Pool {
            ca_bundle: config.ca_bundle.clone(),
            route: match &config.service {
                Some(service) => Route::Via(Arc::new(self.finder(home, service))),
                None => Route::Within(self.reach.clone()),
            },
            allowance: self.allowance(home),
            system_trust: self.system_trust.clone(),
            client: OnceCell::new(),
        });
        Caller { url: with_clean_path(&config.url), pool }
    }

    fn allowance(&self, home: Home) -> Arc<Allowance> {
        self.allowances.get_or_make(home.cluster, || {
            let tenant = home.path.split(':').nth(1).unwrap_or_default().into();
            let outer =
                self.tenants.get_or_make(tenant, || Allowance::times(WORKSPACES_AT_FULL_USE));
            Allowance::default().within(outer)
        })
    }

    /// Why a webhook cannot be called, if it is a Service that nobody knows.
    pub fn obstacle(&self, home: Home, config: &ClientConfig) -> Option<io::Error> {
        self.finder(home, config.service.as_ref()?)().err()
    }

    fn finder(&self, home: Home, service: &ServicePort) -> impl Fn() -> io::Result<String> + use<> {
        let (resolvers, workspace) = (self.resolvers.clone(), home.path.to_owned());
        let ServicePort { namespace, name, port } = service.clone();
        move || {
            let service =
                Service { workspace: &workspace, namespace: &namespace, name: &name, port };
            resolvers.iter().find_map(|resolver| resolver.resolve(&service)).ok_or_else(|| {
                io::Error::other(format!(
                    "no Services run here, and the server's operator has given no address for \
                     {namespace}/{name}; use clientConfig.url"
                ))
            })
        }
    }
}

impl Pool {
    async fn connect(&self) -> Result<Client, TrustError> {
        let load =
            async || tokio::task::spawn_blocking(Trust::system).await.expect("it does not panic");
        let trust = match self.ca_bundle.as_slice() {
            [] => self.system_trust.get_or_init(load).await.clone(),
            pem => Trust::bundle(pem),
        };
        Ok(Client::new(&trust?, self.route.clone(), Allowance::clone(&self.allowance)))
    }
}

impl Caller {
    /// Posts a review. An error never quotes either body, which may hold a Secret.
    pub async fn call(&self, review: Vec<u8>, time: Duration) -> Result<Value, String> {
        let client = self.pool.client.get_or_init(|| self.pool.connect()).await;
        let client = client.as_ref().map_err(ToString::to_string)?;
        let url = format!("{}?timeout={}s", self.url, time.as_secs());
        let request = Request::post(&url)
            .header(header::CONTENT_TYPE, "application/json")
            .header(header::ACCEPT, "application/json, */*")
            .header(header::USER_AGENT, "insula")
            .body(review.into())
            .map_err(|why| format!("Post {url:?}: {why}"))?;
        let reply = client.send(request, Limits { time, reply_bytes: MOST_REPLY_BYTES }).await;
        let reply = reply.map_err(|why| format!("Post {url:?}: {why}"))?;
        match reply.status() {
            status if status.is_redirection() => {
                Err(format!("it answered {status}, and redirects are not followed"))
            }
            status if !status.is_success() => Err(format!("it answered {status}")),
            _ => (codec::json::parse(reply.body()).ok().map(|parsed| parsed.value))
                .filter(Value::is_object)
                .ok_or_else(|| "its answer is not a JSON object".into()),
        }
    }
}

/// Upstream calls a URL without the empty and dot segments of its path. envtest relies on that:
/// its URLs have a doubled slash, which Go's servers answer with a redirect.
fn with_clean_path(url: &str) -> String {
    let mut parts = url.trim_end_matches(['?', '#']).split('/');
    let origin: Vec<_> = parts.by_ref().take(3).collect();
    let mut path = Vec::new();
    for segment in parts {
        match segment {
            "" | "." => {}
            ".." => _ = path.pop(),
            name => path.push(name),
        }
    }
    format!("{}/{}", origin.join("/"), path.join("/"))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_path_is_cleaned_as_upstream_does() {
        for (given, called) in
            [("", "/"), ("//a", "/a"), ("/a/./b/?", "/a/b"), ("/../a/../b", "/b")]
        {
            let url = |path| format!("https://[::1]:9443{path}");
            assert_eq!(super::with_clean_path(&url(given)), url(called));
        }
    }
}
