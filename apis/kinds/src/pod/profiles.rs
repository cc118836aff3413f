//! Seccomp and AppArmor profiles, which annotations named before fields did.

use insula_apis::json::Json;
use serde_json::{Value, json};

pub const APPARMOR_PREFIX: &str = "container.apparmor.security.beta.kubernetes.io/";
pub const SECCOMP_PREFIX: &str = "container.seccomp.security.alpha.kubernetes.io/";
pub const POD_SECCOMP: &str = "seccomp.security.alpha.kubernetes.io/pod";
pub const APPARMOR_FIELD: &str = "securityContext.appArmorProfile";
pub const SECCOMP_FIELD: &str = "securityContext.seccompProfile";

/// The key and the text of the annotation with this prefix that is about `container`.
pub fn annotation<'v>(
    annotations: &'v Value,
    prefix: &str,
    container: &Value,
) -> Option<(String, &'v str)> {
    let annotations = annotations.as_object()?;
    let key = format!("{prefix}{}", container["name"].text());
    let text = annotations.get(&key)?.text();
    Some((key, text))
}

/// The field that means what an AppArmor annotation says.
pub fn apparmor(annotation: &str) -> Option<Value> {
    match annotation {
        "unconfined" => Some(json!({"type": "Unconfined"})),
        "runtime/default" => Some(json!({"type": "RuntimeDefault"})),
        _ => {
            let name = annotation.strip_prefix("localhost/")?;
            Some(json!({"type": "Localhost", "localhostProfile": name}))
        }
    }
}

/// The field that means what a seccomp annotation says.
pub fn seccomp(annotation: &str) -> Option<Value> {
    apparmor(if annotation == "docker/default" { "runtime/default" } else { annotation })
}
