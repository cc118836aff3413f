//! Ties a new pod to its service account.

use foldhash::HashSet;
use insula_apis::Resource;
use insula_apis::json::Json;
use serde_json::{Value, json};

use super::{defaults, is_mirror, lasting_containers, name_of};
use crate::Lookup;

const TOKEN_VOLUME_PREFIX: &str = "kube-api-access-";
const TOKEN_PATH: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

pub fn admit(pod: &mut Value, cluster: &impl Lookup) -> Result<(), String> {
    if is_mirror(pod) {
        return check_mirror(&pod["spec"]).map_err(|what| format!("a mirror pod may not {what}"));
    }
    if pod.at("spec.serviceAccountName").is_null() {
        defaults::set_service_account(pod.slot("spec"), "default".into());
    }
    let account = find(pod, cluster)?;
    let spec = pod.slot("spec");
    let automount = |holder: &Value| holder["automountServiceAccountToken"].as_bool();
    if automount(spec).or(automount(&account)).unwrap_or(true) {
        mount_token(spec);
    }
    if spec["imagePullSecrets"].count() == 0 {
        spec.set("imagePullSecrets", account["imagePullSecrets"].clone());
    }
    let containers = [("init container", "initContainers"), ("container", "containers")];
    limit_secrets(spec, &account, &containers)
}

pub fn admit_ephemeral_containers(
    pod: &Value,
    old: &Value,
    cluster: &impl Lookup,
) -> Result<(), String> {
    let containers = pod.at("spec.ephemeralContainers");
    if containers == old.at("spec.ephemeralContainers") || is_mirror(old) {
        return Ok(());
    }
    let added = json!({"ephemeralContainers": containers});
    limit_secrets(&added, &find(old, cluster)?, &[("ephemeral container", "ephemeralContainers")])
}

fn find(pod: &Value, cluster: &impl Lookup) -> Result<Value, String> {
    let namespace = pod.at("metadata.namespace").text();
    let name = pod.at("spec.serviceAccountName").text();
    cluster.get(&Resource::SERVICE_ACCOUNTS, namespace, name).ok_or_else(|| {
        format!(
            "error looking up service account {namespace}/{name}: serviceaccount {name:?} not found"
        )
    })
}

fn check_mirror(spec: &Value) -> Result<(), &'static str> {
    let volumes = || spec["volumes"].items().iter();
    let projections = || volumes().flat_map(|volume| volume.at("projected.sources").items());
    let in_volumes = volumes().flat_map(Json::entries).flat_map(|(_, source)| {
        ["secretName", "secretRef.name", "nodePublishSecretRef.name"].map(|path| source.at(path))
    });
    let mut secrets = in_volumes
        .chain(projections().map(|projection| projection.at("secret.name")))
        .chain(spec["imagePullSecrets"].items().iter().map(|secret| &secret["name"]))
        .chain(lasting_containers(spec).flat_map(secrets_in_environment).map(|(_, name)| name));
    if !spec["serviceAccountName"].is_null() {
        Err("reference service accounts")
    } else if secrets.any(|name| !name.text().is_empty()) {
        Err("reference secrets")
    } else if projections().any(|projection| !projection["serviceAccountToken"].is_null()) {
        Err("use ServiceAccountToken volume projections")
    } else {
        Ok(())
    }
}

/// The names of the secrets that a container reads, each with the variable it fills, if only one.
fn secrets_in_environment(container: &Value) -> impl Iterator<Item = (Option<&str>, &Value)> {
    let variables = container["env"].items().iter().filter_map(|variable| {
        Some((Some(name_of(variable)), &variable["valueFrom"].get("secretKeyRef")?["name"]))
    });
    let sources = container["envFrom"].items().iter();
    variables.chain(sources.filter_map(|source| Some((None, &source.get("secretRef")?["name"]))))
}

/// An account can confine its pods to the secrets that it lists.
fn limit_secrets(spec: &Value, account: &Value, lists: &[(&str, &str)]) -> Result<(), String> {
    let enforced = &account.at("metadata.annotations")["kubernetes.io/enforce-mountable-secrets"];
    if !matches!(enforced.text(), "1" | "t" | "T" | "true" | "True" | "TRUE") {
        return Ok(());
    }
    let listed = |list: &str| account[list].items().iter().map(name_of).collect::<HashSet<_>>();
    let (secrets, pull_secrets) = (listed("secrets"), listed("imagePullSecrets"));
    let refuse = |usage: String, secret: &str, what: &str| {
        let account = account.at("metadata.name").text();
        Err(format!(
            "{usage}={secret:?} is not allowed because service account {account} does not \
             reference that {what}"
        ))
    };
    for source in spec["volumes"].items().iter().filter_map(|volume| volume.get("secret")) {
        let secret = source["secretName"].text();
        if !secrets.contains(secret) {
            return refuse("volume with secret.secretName".into(), secret, "secret");
        }
    }
    for (role, list) in lists {
        for container in spec[list].items() {
            let mut used = secrets_in_environment(container);
            if let Some((variable, secret)) = used.find(|it| !secrets.contains(it.1.text())) {
                let how = variable.map_or("envFrom".into(), |name| format!("envVar {name}"));
                let name = name_of(container);
                let usage = format!("{role} {name} with {how} referencing secret.secretName");
                return refuse(usage, secret.text(), "secret");
            }
        }
    }
    let mut pulled = spec["imagePullSecrets"].items().iter().map(name_of).enumerate();
    match pulled.find(|(_, secret)| !pull_secrets.contains(secret)) {
        Some((i, name)) => refuse(format!("imagePullSecrets[{i}].name"), name, "imagePullSecret"),
        None => Ok(()),
    }
}

fn mount_token(spec: &mut Value) {
    let mut volumes = spec["volumes"].items().iter().map(name_of);
    // An overlong name is refused later, and must not be copied into every container first.
    let existing = volumes.find(|name| name.starts_with(TOKEN_VOLUME_PREFIX) && name.len() <= 63);
    let (is_new, name) = (existing.is_none(), existing.map_or_else(token_volume_name, Into::into));
    let mut mounted = false;
    for list in ["initContainers", "containers"] {
        for container in spec.items_mut(list) {
            let mounts = container.slot("volumeMounts").make_list();
            if !mounts.iter().any(|mount| mount["mountPath"] == TOKEN_PATH) {
                mounts.push(json!({"name": name, "readOnly": true, "mountPath": TOKEN_PATH}));
                mounted = true;
            }
        }
    }
    if is_new && mounted {
        let namespace = json!({"apiVersion": "v1", "fieldPath": "metadata.namespace"});
        let certificate = json!({"key": "ca.crt", "path": "ca.crt"});
        let sources = json!([
            {"serviceAccountToken": {"path": "token", "expirationSeconds": 3607}},
            {"configMap": {"name": "kube-root-ca.crt", "items": [certificate]}},
            {"downwardAPI": {"items": [{"path": "namespace", "fieldRef": namespace}]}},
        ]);
        let mut volume = json!({"name": name, "projected": {"defaultMode": 0o644}});
        volume.set("projected.sources", sources);
        spec.slot("volumes").make_list().push(volume);
    }
}

fn token_volume_name() -> String {
    const ALPHABET: &[u8] = b"bcdfghjklmnpqrstvwxz2456789";
    let suffix = (0..5).map(|_| char::from(ALPHABET[fastrand::usize(..ALPHABET.len())]));
    TOKEN_VOLUME_PREFIX.chars().chain(suffix).collect()
}
