//! The user's kubeconfig: which workspace it is in, and moving it to another as kcp's plugin does.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

use anyhow::{Context, anyhow};
use insula_apis::codec::yaml;
use insula_apis::json::Json;
use kube::config::{KubeConfigOptions, Kubeconfig};
use serde_json::{Value, json};

const CURRENT: &str = "workspace.kcp.io/current";
const PREVIOUS: &str = "workspace.kcp.io/previous";

pub struct Settings {
    merged: Kubeconfig,
    /// The file that takes changes: the first, as with kubectl.
    file: PathBuf,
}

/// A context with its cluster.
#[derive(PartialEq)]
pub struct Position {
    context: Value,
    cluster: Value,
}

impl Position {
    fn url(&self) -> (&str, &str) {
        let url = self.cluster["server"].text().trim_end_matches('/');
        url.split_once("/clusters/").unwrap_or((url, "root"))
    }

    pub fn workspace(&self) -> &str {
        self.url().1
    }

    /// Empty if the context names none.
    pub fn namespace(&self) -> &str {
        self.context["namespace"].text()
    }

    pub fn moved_to(&self, workspace: &str) -> Self {
        let mut cluster = self.cluster.clone();
        cluster["server"] = format!("{}/clusters/{workspace}", self.url().0).into();
        Self { context: self.context.clone(), cluster }
    }
}

impl Settings {
    pub fn load(chosen: Option<&Path>) -> anyhow::Result<Self> {
        let listed = env::var_os("KUBECONFIG").filter(|paths| !paths.is_empty());
        let mut files: Vec<_> = match (chosen, listed) {
            (Some(path), _) => vec![path.into()],
            (None, Some(paths)) => env::split_paths(&paths).collect(),
            (None, None) => {
                env::home_dir().map(|home| home.join(".kube/config")).into_iter().collect()
            }
        };
        let looked_at = env::join_paths(&files)?;
        files.retain(|file| file.exists());
        let file = files.first().cloned().ok_or_else(|| {
            anyhow!("no kubeconfig at {looked_at:?}; set KUBECONFIG to the path that `insula start` prints")
        })?;
        let mut merged = Kubeconfig::default();
        for file in &files {
            let read = Kubeconfig::read_from(std::path::absolute(file)?)
                .and_then(|next| merged.merge(next));
            merged = read.map_err(|error| {
                // The rest of the message quotes the file, tokens and all.
                let cause = error.to_string();
                anyhow!(
                    "cannot read {}: {}",
                    file.display(),
                    cause.lines().next().unwrap_or_default()
                )
            })?;
        }
        Ok(Self { merged, file })
    }

    pub fn current(&self) -> anyhow::Result<Position> {
        let name = self.merged.current_context.as_deref().unwrap_or_default();
        self.position(name)
            .context("the kubeconfig has no current context; try `kubectl config use-context root`")
    }

    pub fn previous(&self) -> anyhow::Result<Position> {
        self.position(PREVIOUS).context("there is no previous workspace yet")
    }

    fn position(&self, name: &str) -> Option<Position> {
        let context = self.merged.contexts.iter().find(|it| it.name == name)?.context.as_ref()?;
        let cluster =
            self.merged.clusters.iter().find(|it| it.name == context.cluster)?.cluster.as_ref()?;
        Some(Position { context: json!(context), cluster: json!(cluster) })
    }

    /// How to reach what the current context points at.
    pub async fn config(&self) -> anyhow::Result<kube::Config> {
        let options = KubeConfigOptions::default();
        Ok(kube::Config::from_custom_kubeconfig(self.merged.clone(), &options).await?)
    }

    /// A client for the server itself, outside any workspace.
    pub async fn client(&self) -> anyhow::Result<kube::Client> {
        let (here, mut config) = (self.current()?, self.config().await?);
        config.cluster_url = here.url().0.parse()?;
        // kube would hide a full disk for minutes, and repeat a write that may have been stored.
        config.default_retry = false;
        Ok(config.try_into()?)
    }

    /// Makes `position` the current one, and the current one the previous.
    pub fn switch_to(&self, position: Position) -> anyhow::Result<()> {
        let mut config = yaml::parse(&fs::read(&self.file)?).map_err(io::Error::other)?.value;
        for (name, Position { mut context, cluster }) in
            [(PREVIOUS, self.current()?), (CURRENT, position)]
        {
            context["cluster"] = name.into();
            for (list, field, content) in
                [("contexts", "context", context), ("clusters", "cluster", cluster)]
            {
                let entries = config.slot(list).make_list();
                entries.retain(|entry| entry["name"] != name);
                entries.push(json!({"name": name, field: content}));
            }
        }
        config.set("current-context", CURRENT);
        // Through a symbolic link, it is the target that has to be replaced.
        insula::write_private_file(&self.file.canonicalize()?, &yaml::print(&config))
            .with_context(|| format!("cannot write {}", self.file.display()))
    }
}
