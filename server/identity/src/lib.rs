//! Who is asking.
//!
//! An [`Authenticator`] turns a bearer token into an [`Identity`], and [`ClientCertificates`] does
//! so for a connection. Signatures are checked once; whether an identity still holds is checked on
//! every request, against the clock and the store.

mod authenticator;
mod certificate;
mod identity;
mod jwt;
mod oidc;
mod service_account;
mod token_file;

pub use authenticator::Authenticator;
pub use certificate::ClientCertificates;
pub use identity::{Anchor, Identity};
pub use oidc::{Oidc, OidcSettings};
pub use service_account::{AUDIENCE, TokenIssuer};
pub use token_file::read_token_file;
