//! A client that believes the same certificates as kubectl.

use anyhow::Result;
use hyper_rustls::{FixedServerNameResolver, HttpsConnectorBuilder};
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;
use insula_outbound::Trust;
use kube::client::{Body, ConfigExt};
use tower::{BoxError, ServiceBuilder};

/// kube's own client refuses a server that presents the kubeconfig's authority as its certificate.
pub fn client(config: kube::Config) -> Result<kube::Client> {
    // This also gives rustls the provider that kube expects.
    let usual = config.clone().try_into()?;
    let is_direct = config.proxy_url.is_none() && !config.accept_invalid_certs;
    let Some(authorities) = config.root_cert.clone().filter(|_| is_direct) else {
        return Ok(usual);
    };
    let mut tls = config.rustls_client_config()?;
    Trust::listed(authorities.into_iter().map(Into::into).collect())?.impose_on(&mut tls);
    let mut connector = HttpsConnectorBuilder::new().with_tls_config(tls).https_or_http();
    if let Some(name) = config.tls_server_name.clone() {
        let resolver = FixedServerNameResolver::new(name.try_into()?);
        connector = connector.with_server_name_resolver(resolver);
    }
    let http =
        Client::builder(TokioExecutor::new()).build::<_, Body>(connector.enable_http1().build());
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .map_err(BoxError::from)
        .service(http);
    Ok(kube::Client::new(service, config.default_namespace))
}
