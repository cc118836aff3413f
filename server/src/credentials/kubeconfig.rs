//! The administrator's kubeconfig, with kcp's contexts.

use std::path::Path;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use insula_apis::codec::yaml;
use insula_apis::json::Json;
use serde_json::{Value, json};

use super::{ADMIN, Credentials, SHARD_ADMIN, write_private_file};
use crate::StartError;

impl Credentials {
    pub fn kubeconfig(&self, url: &str) -> Value {
        let authority = STANDARD.encode(&self.trust_bundle);
        let cluster = |name: &str, path: &str| {
            let mut cluster = json!({"server": format!("{url}{path}")});
            cluster
                .set("certificate-authority-data", Some(&*authority).filter(|it| !it.is_empty()));
            json!({"name": name, "cluster": cluster})
        };
        let user = |user: &str, token: &str| json!({"name": user, "user": {"token": token}});
        let context = |name: &str, cluster: &str, user: &str| json!({"name": name, "context": {"cluster": cluster, "user": user}});
        json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "root",
            "clusters": [
                cluster("base", ""),
                cluster("root", "/clusters/root"),
                cluster("system:admin", "/clusters/system:admin"),
            ],
            "users": [user(ADMIN, &self.admin_token), user(SHARD_ADMIN, &self.shard_admin_token)],
            "contexts": [
                context("base", "base", ADMIN),
                context("root", "root", ADMIN),
                context("shard-base", "base", SHARD_ADMIN),
                context("system:admin", "system:admin", SHARD_ADMIN),
            ],
        })
    }

    /// Keeps a file that still works, or would at another URL: it remembers the workspace its user is in.
    pub fn save_kubeconfig(&self, url: &str, path: &Path) -> Result<(), StartError> {
        let wanted = self.kubeconfig(url);
        let works = |config: &Value| {
            let has_all = |list: &str| {
                wanted[list].items().iter().all(|it| config[list].items().contains(it))
            };
            ["clusters", "users"].into_iter().all(has_all)
        };
        let saved = std::fs::read(path).ok().and_then(|text| Some(yaml::parse(&text).ok()?.value));
        if saved.as_ref().is_some_and(works) {
            return Ok(());
        }
        let moved = saved.and_then(|saved| moved_to(url, saved)).filter(works);
        write_private_file(path, &yaml::print(moved.as_ref().unwrap_or(&wanted)))
            .map_err(|error| StartError::File { path: path.into(), error })
    }
}

/// Points the clusters that are on the same server as `base` at `url`.
fn moved_to(url: &str, mut config: Value) -> Option<Value> {
    let base = config["clusters"].items().iter().find(|it| it["name"] == "base")?;
    let old = base.at("cluster.server").text().to_owned();
    for cluster in config.items_mut("clusters") {
        let path = cluster.at("cluster.server").text().strip_prefix(&old);
        if let Some(path) = path.filter(|it| it.is_empty() || it.starts_with('/')) {
            cluster.set("cluster.server", format!("{url}{path}"));
        }
    }
    Some(config)
}
