//! Version, discovery and OpenAPI. Workspaces that serve the same kinds share one cached copy.

use std::sync::Arc;

use axum::http::{HeaderValue, Method, StatusCode, header};
use axum::response::Response;
use bytes::Bytes;
use foldhash::HashMap;
use insula_apis::{ApiError, ClusterId, Kind};
use insula_publish::discovery::{self, Root};
use insula_publish::openapi::{v2, v3};
use insula_storage::Cluster;
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::accept::{Offer, Syntax, not_acceptable, offers};
use super::path::{FIXED_PATHS, Route, Target};
use super::resources::method_not_allowed;
use super::{Exchange, header_text, reply};
use crate::catalog::{Endpoint, fingerprint};
use crate::verbs::no_such_resource;

const MOST_CACHED_BYTES: usize = 32 << 20;
const AGGREGATED: [(&str, &str); 2] = [
    ("v2", "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"),
    ("v2beta1", "application/json;g=apidiscovery.k8s.io;v=v2beta1;as=APIGroupDiscoveryList"),
];

#[derive(Default)]
pub struct Documents {
    cache: Arc<Mutex<Cache>>,
}

#[derive(Default)]
struct Cache {
    /// By the fingerprint of all that a document is made from.
    documents: HashMap<u128, Bytes>,
    bytes: usize,
}

#[derive(Clone, Copy, Debug)]
enum Format {
    Json,
    /// With its version and content type.
    Aggregated(&'static str, &'static str),
    Protobuf,
}

fn negotiate(route: Route, accept: Option<&str>) -> Option<Format> {
    let text_syntax = |offer: &Offer| offer.syntax().filter(|it| *it != Syntax::Protobuf);
    let choose = |offer: &Offer| match (route, offer.as_kind) {
        (Route::OpenApiV2, _) if offer.media_type.replace('@', ".") == v2::PROTOBUF => {
            Some(Format::Protobuf)
        }
        (Route::CoreVersions | Route::Groups, "APIGroupDiscoveryList") => {
            let known = AGGREGATED.iter().find(|(version, _)| *version == offer.version);
            text_syntax(offer)
                .and(known)
                .map(|(version, content_type)| Format::Aggregated(version, content_type))
        }
        (_, "") => text_syntax(offer).map(|_| Format::Json),
        _ => None,
    };
    offers(accept).iter().find_map(choose)
}

impl Documents {
    pub(super) async fn serve(
        &self,
        exchange: &Exchange<'_>,
        route: Route<'_>,
        view: &Cluster,
    ) -> Result<Response, ApiError> {
        if route == Route::Unknown {
            return Err(no_such_resource());
        }
        if !matches!(exchange.head.method, Method::GET | Method::HEAD) {
            return Err(method_not_allowed(""));
        }
        let format = negotiate(route, header_text(exchange.head, header::ACCEPT))
            .ok_or_else(not_acceptable)?;
        let mut endpoints = match exchange.passage {
            Some(it) => {
                it.view.endpoints(&it.visit(&exchange.api.catalog, &exchange.api.store.snapshot()))
            }
            None => exchange.api.catalog.all(view),
        };
        if let Route::Group(group)
        | Route::Resources { group, .. }
        | Route::OpenApiV3 { group, .. } = route
        {
            endpoints.retain(|endpoint| endpoint.kind.group == group);
        }
        let address = exchange.api.url.split('/').nth(2).unwrap_or_default().to_owned();
        let mut inputs =
            format!("{} {address} {route:?} {format:?}", env!("CARGO_PKG_VERSION")).into_bytes();
        inputs.extend(endpoints.iter().flat_map(|endpoint| endpoint.fingerprint.to_be_bytes()));
        let identity = fingerprint(&inputs);

        let cached = self.cache.lock().documents.get(&identity).cloned();
        let document = match cached {
            Some(document) => document,
            None => {
                let path = percent_encoding::percent_decode_str(exchange.head.uri.path())
                    .decode_utf8_lossy()
                    .into_owned();
                let cache = self.cache.clone();
                let building = move || {
                    // Another request may have built it while this one waited.
                    let cached = cache.lock().documents.get(&identity).cloned();
                    cached.or_else(|| {
                        let built =
                            build(Target::parse(&path).route, format, &endpoints, &address)?;
                        Some(cache.lock().keep(identity, built.into()))
                    })
                };
                let cluster = exchange.cluster.unwrap_or(ClusterId::SYSTEM_ADMIN);
                exchange.api.run_aside(cluster, building).await?.ok_or_else(no_such_resource)?
            }
        };
        let content_type = match format {
            Format::Json => reply::JSON,
            Format::Aggregated(_, content_type) => content_type,
            Format::Protobuf => v2::PROTOBUF,
        };
        let tag = format!("\"{identity:032X}\"");
        let mut response = match header_text(exchange.head, header::IF_NONE_MATCH) {
            Some(known) if known == tag => {
                reply::respond(StatusCode::NOT_MODIFIED, content_type, ())
            }
            _ => reply::respond(StatusCode::OK, content_type, document),
        };
        let headers = response.headers_mut();
        headers.insert(header::ETAG, HeaderValue::from_str(&tag).expect("it is hexadecimal"));
        headers.insert(header::VARY, HeaderValue::from_static("Accept"));
        headers.insert(header::CACHE_CONTROL, HeaderValue::from_static("no-cache, private"));
        Ok(response)
    }
}

impl Cache {
    fn keep(&mut self, identity: u128, document: Bytes) -> Bytes {
        if self.bytes + document.len() > MOST_CACHED_BYTES {
            *self = Self::default();
        }
        self.bytes += document.len();
        self.documents.insert(identity, document.clone());
        document
    }
}

fn build(route: Route, format: Format, endpoints: &[Endpoint], address: &str) -> Option<Vec<u8>> {
    let kinds: Vec<&Kind> = endpoints.iter().map(|endpoint| &*endpoint.kind).collect();
    let document = match (route, format) {
        (Route::Version, _) => version(),
        (Route::Index, _) => {
            json!({"paths": FIXED_PATHS})
        }
        (Route::CoreVersions, Format::Aggregated(version, _)) => {
            discovery::aggregated(&kinds, Root::Api, version)
        }
        (Route::Groups, Format::Aggregated(version, _)) => {
            discovery::aggregated(&kinds, Root::Apis, version)
        }
        (Route::CoreVersions, _) => discovery::core_versions(address),
        (Route::Groups, _) => discovery::groups(&kinds),
        (Route::Group(group), _) => discovery::group(&kinds, group)?,
        (Route::Resources { group, version }, _) => discovery::resources(&kinds, group, version)?,
        (Route::OpenApiV2, Format::Protobuf) => {
            return Some(v2::to_protobuf(&v2::document(&kinds)));
        }
        (Route::OpenApiV2, _) => v2::document(&kinds),
        (Route::OpenApiV3Index, _) => {
            let of = |kind: &Kind| endpoints.iter().find(|it| std::ptr::eq(&*it.kind, kind));
            v3::index(&kinds, |kind| of(kind).map_or(0, |endpoint| endpoint.fingerprint as u64))
        }
        (Route::OpenApiV3 { group, version }, _) => v3::document(&kinds, group, version)?,
        (
            Route::Health { .. }
            | Route::Metrics
            | Route::Tenants
            | Route::Backup
            | Route::Resource(_)
            | Route::Unknown,
            _,
        ) => {
            return None;
        }
    };
    serde_json::to_vec(&document).ok()
}

/// Charts compare `gitVersion` with the Kubernetes that they need, and Python wants every field.
fn version() -> Value {
    let architecture = match std::env::consts::ARCH {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        other => other,
    };
    json!({
        "major": "1",
        "minor": "34",
        "gitVersion": concat!("v1.34.3+insula.", env!("CARGO_PKG_VERSION")),
        "gitCommit": "",
        "gitTreeState": "",
        "buildDate": "1970-01-01T00:00:00Z",
        "goVersion": "",
        "compiler": "rustc",
        "platform": format!("{}/{architecture}", std::env::consts::OS),
    })
}
