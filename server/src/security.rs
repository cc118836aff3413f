//! The settings that say who can reach the server, how they prove who they are, and what keeps
//! Secrets from those who can read the disk.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use insula_apis::User;
use insula_apis::time::Clock;
use insula_apis::user::{ADMIN_GROUP, PRIVILEGED_GROUP};
use insula_fairness::TenantLimits;
use insula_identity::{Authenticator, Oidc, OidcSettings, read_token_file};
use insula_storage::backend::{KeyRing, holds_store, key_file};

use crate::credentials::{ADMIN, Credentials, SHARD_ADMIN, Source, Tls, last_certificate};
use crate::http::{App, AuditLog};
use crate::text_file::read_file;
use crate::verbs::Api;
use crate::{Builder, StartError};

#[derive(Default)]
pub struct Security {
    tokens: Vec<(String, User)>,
    token_file: Option<PathBuf>,
    client_ca_file: Option<PathBuf>,
    oidc: Option<OidcSettings>,
    certificate_files: Option<(PathBuf, PathBuf)>,
    host_names: Vec<String>,
    audit_log: Option<PathBuf>,
    limits: TenantLimits,
    encryption_key_file: Option<PathBuf>,
    backup_keys: Option<Arc<KeyRing>>,
}

/// Where a server keeps the keys of its Secrets, unless it is told otherwise.
pub fn default_key_file(data_dir: &Path) -> PathBuf {
    data_dir.join("keys/encryption.keys")
}

impl Builder {
    /// Keeps the keys that encrypt Secrets on disk in this file. It is made only for a new store.
    pub fn encryption_key_file(mut self, path: impl Into<PathBuf>) -> Self {
        self.security.encryption_key_file = Some(path.into());
        self
    }

    /// Accepts a bearer token as proof of being this user.
    pub fn token(mut self, token: impl Into<String>, user: User) -> Self {
        self.security.tokens.push((token.into(), user));
        self
    }

    /// Accepts the tokens in a file of lines `token,user,uid[,"group,..."]`.
    pub fn token_auth_file(mut self, path: impl Into<PathBuf>) -> Self {
        self.security.token_file = Some(path.into());
        self
    }

    /// Accepts client certificates that the authorities in this PEM file have signed.
    pub fn client_ca_file(mut self, path: impl Into<PathBuf>) -> Self {
        self.security.client_ca_file = Some(path.into());
        self
    }

    /// Accepts the ID tokens of an OpenID Connect provider.
    pub fn oidc(mut self, settings: OidcSettings) -> Self {
        self.security.oidc = Some(settings);
        self
    }

    /// Serves with this PEM chain and key in place of the server's own, and follows their changes.
    pub fn tls_files(mut self, certificate: impl Into<PathBuf>, key: impl Into<PathBuf>) -> Self {
        self.security.certificate_files = Some((certificate.into(), key.into()));
        self
    }

    /// Appends a line for each request to this file, or with `-` to standard output.
    pub fn audit_log(mut self, path: impl Into<PathBuf>) -> Self {
        self.security.audit_log = Some(path.into());
        self
    }

    /// How many requests, watches and connections each top-level workspace may have at once.
    pub fn tenant_limits(mut self, limits: TenantLimits) -> Self {
        self.security.limits = limits;
        self
    }

    /// Adds a host name or an address to the server's own certificate.
    pub fn tls_name(mut self, name: impl Into<String>) -> Self {
        self.security.host_names.push(name.into());
        self
    }
}

impl Security {
    pub fn key_file(&self, data_dir: &Path) -> PathBuf {
        self.encryption_key_file.clone().unwrap_or_else(|| default_key_file(data_dir))
    }

    /// Reads the keys that Secrets are encrypted with in backups, once the store is open. A server
    /// that keeps its objects in memory gets its key here, and can run without one.
    pub fn load_backup_keys(&mut self, data_dir: &Path) {
        let path = self.key_file(data_dir);
        let made = if holds_store(data_dir) { Ok(()) } else { key_file::create(&path) };
        match made.and_then(|()| key_file::read(&path, &[])) {
            Ok(keys) => self.backup_keys = Some(Arc::new(keys)),
            Err(error) => tracing::warn!(%error, "Secrets cannot be backed up"),
        }
    }

    /// Also adds to `credentials` what clients need in order to trust an operator's certificate.
    pub fn tls(
        &self,
        credentials: &mut Credentials,
        mut hosts: Vec<String>,
        clock: Arc<dyn Clock>,
    ) -> Result<Tls, StartError> {
        hosts.extend(self.host_names.iter().cloned());
        let source = match self.certificate_files.clone() {
            None => Source::Issued(credentials.authority.clone(), hosts),
            Some((certificate, key)) => {
                credentials.trust_bundle += &read_file(&certificate, last_certificate)?;
                Source::Files { certificate, key }
            }
        };
        Tls::new(source, self.client_ca_file.as_ref(), clock)
    }

    /// Puts the API behind these settings.
    pub fn guard(self, api: Arc<Api>, credentials: &Credentials) -> Result<App, StartError> {
        let open = |path: &PathBuf| {
            let log = AuditLog::open(path, api.clock.clone());
            log.map_err(|error| StartError::File { path: path.clone(), error })
        };
        let (limits, audit) = (self.limits, self.audit_log.as_ref().map(open).transpose()?);
        let backup_keys = self.backup_keys.clone();
        Ok(App::new(api, self.authenticator(credentials)?, limits, audit, backup_keys))
    }

    fn authenticator(self, credentials: &Credentials) -> Result<Authenticator, StartError> {
        let mut tokens = self.tokens;
        if let Some(path) = &self.token_file {
            tokens.extend(read_file(path, read_token_file)?);
        }
        tokens.extend([
            (credentials.admin_token.clone(), User::authenticated(ADMIN, [ADMIN_GROUP])),
            (
                credentials.shard_admin_token.clone(),
                User::authenticated(SHARD_ADMIN, [PRIVILEGED_GROUP]),
            ),
        ]);
        let oidc = self.oidc.map(Oidc::new).transpose().map_err(StartError::Oidc)?;
        Ok(Authenticator::new(tokens, credentials.tokens.clone(), oidc))
    }
}
