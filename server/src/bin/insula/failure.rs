//! What a command says when it fails: the cause, and then what to do next.

use std::error::Error;
use std::io::{self, ErrorKind};

use insula::{StartError, StorageError, testing};
use kube::core::Status;
use rustls::CertificateError;

use crate::output::note;

pub fn report(error: &anyhow::Error) {
    note(&format!("error: {}", explain(error)));
}

pub fn explain(error: &anyhow::Error) -> String {
    let mut causes = Vec::<String>::new();
    for cause in error.chain() {
        if let Some(kube::Error::Api(status)) = cause.downcast_ref() {
            // Its own text is a dump of the whole reply.
            causes.push(status.message.clone());
            break;
        }
        // Many errors quote their source.
        let cause = cause.to_string();
        if !causes.iter().any(|outer| outer.contains(&cause)) {
            causes.push(cause);
        }
    }
    with_advice(&causes.join(": "), error.chain().find_map(after_local_error))
}

pub fn with_advice(cause: &str, advice: Option<&str>) -> String {
    advice.map_or_else(|| cause.into(), |advice| format!("{cause}; {advice}"))
}

fn after_local_error(error: &(dyn Error + 'static)) -> Option<&'static str> {
    let at_start = match error.downcast_ref() {
        Some(testing::Error::Start(error)) => Some(error),
        _ => error.downcast_ref(),
    };
    match (at_start, error.downcast_ref()) {
        (Some(StartError::Listen { error, .. }), _) => Some(match error.kind() {
            ErrorKind::AddrInUse => {
                "stop what uses that port, or choose another with --listen; port 0 picks a free one"
            }
            ErrorKind::PermissionDenied => "choose a port above 1023 with --listen",
            _ => "give --listen an address of this machine",
        }),
        (Some(StartError::File { error, .. }), _)
        | (Some(StartError::Storage(StorageError::Io { error, .. })), _)
        | (_, Some(StorageError::Io { error, .. })) => after_file_error(error),
        _ => after_file_error(error.downcast_ref()?),
    }
}

fn after_file_error(error: &io::Error) -> Option<&'static str> {
    Some(match error.kind() {
        ErrorKind::NotFound => "check the path, and that its folder exists",
        ErrorKind::PermissionDenied => "run this as its owner, or name a place that you may use",
        ErrorKind::ReadOnlyFilesystem => "name a place that can be written to",
        ErrorKind::AlreadyExists | ErrorKind::NotADirectory => {
            "a file is where a folder has to be, so name another place"
        }
        ErrorKind::IsADirectory => "name a file",
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded => "make room on that disk",
        _ => return None,
    })
}

/// What to do about a server's answer. The API names its causes only in its messages.
pub fn after_refusal(status: &Status) -> Option<&'static str> {
    let says = |text| status.message.contains(text);
    Some(match status.code {
        401 => {
            "the kubeconfig's token or certificate is wrong or has expired, so get a new one, or \
             use the admin.kubeconfig that `insula start` names"
        }
        403 if says("exceeded quota") => "free some of it, or have that quota raised",
        403 if says("access denied") => {
            "check that the workspace exists, and ask its administrator to bind you to the \
             ClusterRole system:kcp:workspace:access"
        }
        403 if says("cannot get path") => "use the admin.kubeconfig that `insula start` names",
        403 if says("\" cannot ") && says("User \"") => {
            "ask the workspace's administrator for that right; `kubectl auth can-i --list` shows \
             yours"
        }
        404 if says("workspaces.tenancy.kcp.io") => {
            "`insula ws tree :root` shows those that exist, and `insula ws use` enters one"
        }
        404 if says("resource type") => "`kubectl api-resources` lists this workspace's kinds",
        404 if says("\" not found") => {
            "check the name, the namespace (-n) and the workspace (`insula ws use .`)"
        }
        404 => "check that the kubeconfig points at insula, and not at another server",
        409 if status.reason == "AlreadyExists" => "choose another name",
        429 => "the server is busy, so try again later",
        500.. => "the server's log may say more",
        _ => return None,
    })
}

/// What to do when no answer came.
pub fn after_silence(error: &anyhow::Error) -> &'static str {
    match error.chain().find_map(tls_error_in) {
        Some(rustls::Error::InvalidCertificate(why)) => match why {
            CertificateError::NotValidForNameContext { .. } => {
                "start the server with --tls-san and that name"
            }
            CertificateError::ExpiredContext { .. }
            | CertificateError::NotValidYetContext { .. } => {
                "check this machine's clock, and the server's certificate"
            }
            _ => {
                "the kubeconfig trusts another server's authority, so use the admin.kubeconfig \
                 that this one's `insula start` names"
            }
        },
        _ => "run `insula start`, or set KUBECONFIG to the path that a running one printed",
    }
}

/// An I/O error does not count what it wraps as its source.
fn tls_error_in<'a>(error: &'a (dyn Error + 'static)) -> Option<&'a rustls::Error> {
    error.downcast_ref().or_else(|| tls_error_in(error.downcast_ref::<io::Error>()?.get_ref()?))
}
