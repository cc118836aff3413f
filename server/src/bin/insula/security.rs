//! The flags of `start` that say who can reach the server.

use std::path::PathBuf;

use anyhow::Context;
use insula::{Builder, OidcSettings, TenantLimits};

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Security")]
pub struct Options {
    /// The keys that encrypt Secrets on disk; made only for a new store [default: DIR/keys/encryption.keys]
    #[arg(long, value_name = "FILE")]
    encryption_key_file: Option<PathBuf>,
    /// Accepts the bearer tokens in this file, whose lines are token,user,uid[,"group,..."].
    #[arg(long, value_name = "FILE")]
    token_auth_file: Option<PathBuf>,
    /// Accepts client certificates signed by the authorities in this PEM file.
    #[arg(long, value_name = "FILE")]
    client_ca_file: Option<PathBuf>,
    /// Serves with this PEM chain in place of the server's own, and follows changes to it.
    #[arg(long, value_name = "FILE", requires = "tls_private_key_file")]
    tls_cert_file: Option<PathBuf>,
    /// The key of --tls-cert-file.
    #[arg(long, value_name = "FILE", requires = "tls_cert_file")]
    tls_private_key_file: Option<PathBuf>,
    /// More host names and addresses for the server's own certificate.
    #[arg(long, value_name = "NAME,...", value_delimiter = ',', conflicts_with = "tls_cert_file")]
    tls_san: Vec<String>,
    /// Accepts the ID tokens of this OpenID Connect provider.
    #[arg(long, value_name = "URL", requires = "oidc_client_id")]
    oidc_issuer_url: Option<String>,
    /// The audience that ID tokens must name.
    #[arg(long, value_name = "ID", requires = "oidc_issuer_url")]
    oidc_client_id: Option<String>,
    /// The authorities of the provider's certificate [default: the system's]
    #[arg(long, value_name = "FILE", requires = "oidc_issuer_url")]
    oidc_ca_file: Option<PathBuf>,
    /// The claim that names the user.
    #[arg(long, value_name = "CLAIM", default_value = "sub")]
    oidc_username_claim: String,
    /// Put before each user's name; - for nothing [default: ISSUER#, or nothing for email]
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    oidc_username_prefix: Option<String>,
    /// The claim that lists the user's groups.
    #[arg(long, value_name = "CLAIM")]
    oidc_groups_claim: Option<String>,
    /// Put before each group's name.
    #[arg(long, value_name = "TEXT")]
    oidc_groups_prefix: Option<String>,
    /// A claim that every token must have. Repeat it for more.
    #[arg(long, value_name = "CLAIM=VALUE", value_parser = claim_and_value)]
    oidc_required_claim: Vec<(String, String)>,
    /// The algorithms that tokens may be signed with.
    #[arg(long, value_name = "ALG,...", value_delimiter = ',', default_value = "RS256")]
    oidc_signing_algs: Vec<String>,
    /// Appends a line of JSON for each request to this file; - for standard output.
    #[arg(long, value_name = "FILE")]
    audit_log_path: Option<PathBuf>,
    /// The open watches that a top-level workspace may have, with all below it.
    #[arg(long, value_name = "N", default_value_t = TenantLimits::default().watches)]
    max_watches_per_tenant: usize,
    /// The connections that a top-level workspace may have, with all below it.
    #[arg(long, value_name = "N", default_value_t = TenantLimits::default().connections)]
    max_connections_per_tenant: usize,
}

fn claim_and_value(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=')
        .map(|(claim, value)| (claim.into(), value.into()))
        .ok_or("expected CLAIM=VALUE, such as hd=example.com")
}

impl Options {
    pub fn apply(self, builder: Builder) -> anyhow::Result<Builder> {
        let mut limits = TenantLimits::default();
        limits.watches = self.max_watches_per_tenant;
        limits.connections = self.max_connections_per_tenant;
        let mut builder =
            self.tls_san.into_iter().fold(builder.tenant_limits(limits), Builder::tls_name);
        if let Some(path) = self.audit_log_path {
            builder = builder.audit_log(path);
        }
        if let Some(path) = self.encryption_key_file {
            builder = builder.encryption_key_file(path);
        }
        if let Some(path) = self.token_auth_file {
            builder = builder.token_auth_file(path);
        }
        if let Some(path) = self.client_ca_file {
            builder = builder.client_ca_file(path);
        }
        if let Some((certificate, key)) = self.tls_cert_file.zip(self.tls_private_key_file) {
            builder = builder.tls_files(certificate, key);
        }
        if let Some((issuer, client)) = self.oidc_issuer_url.zip(self.oidc_client_id) {
            let read = |path: PathBuf| {
                let text = insula::read_text_file(&path);
                text.map(String::into_bytes).with_context(|| path.display().to_string())
            };
            let mut oidc = OidcSettings::new(issuer, client);
            oidc.authorities = self.oidc_ca_file.map(read).transpose()?;
            oidc.username_claim = self.oidc_username_claim;
            oidc.username_prefix = self.oidc_username_prefix;
            oidc.groups_claim = self.oidc_groups_claim;
            oidc.groups_prefix = self.oidc_groups_prefix.unwrap_or_default();
            oidc.required_claims = self.oidc_required_claim;
            oidc.signing_algorithms = self.oidc_signing_algs;
            builder = builder.oidc(oidc);
        }
        Ok(builder)
    }
}
