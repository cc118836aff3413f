//! The user's kubeconfig: which workspace it is in, and moving it to another as kcp's plugin does.

use std::env;
use std::fmt::Display;
use std::net::IpAddr;
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, ensure};
use insula_apis::codec::yaml;
use insula_apis::json::Json;
use kube::config::{KubeConfigOptions, Kubeconfig};
use serde_json::{Value, json};

const CURRENT: &str = "workspace.kcp.io/current";
const PREVIOUS: &str = "workspace.kcp.io/previous";
const SET_KUBECONFIG: &str = "set KUBECONFIG to the path that `insula start` prints";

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

    /// The URL outside any workspace.
    pub fn server(&self) -> &str {
        self.url().0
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
        cluster["server"] = format!("{}/clusters/{workspace}", self.server()).into();
        Self { context: self.context.clone(), cluster }
    }
}

impl Settings {
    pub fn load(chosen: Option<&Path>) -> anyhow::Result<Self> {
        let files = existing_files(chosen)?;
        let merge = |merged: Kubeconfig, file: &PathBuf| {
            let mut next = Kubeconfig::read_from(std::path::absolute(file)?)?;
            // kubectl writes an empty name where there is none.
            next.current_context.take_if(|name| name.is_empty());
            anyhow::Ok(merged.merge(next)?)
        };
        let merged = files.iter().try_fold(Kubeconfig::default(), |merged, file| {
            merge(merged, file).map_err(|error| {
                // The rest of the message quotes the file, tokens and all.
                let cause = error.root_cause().to_string();
                let (file, cause) = (file.display(), cause.lines().next().unwrap_or_default());
                anyhow!("cannot read {file}: {cause}; mend it, or {SET_KUBECONFIG}")
            })
        })?;
        Ok(Self { merged, file: files[0].clone() })
    }

    pub fn current(&self) -> anyhow::Result<Position> {
        let name = self.merged.current_context.as_deref().unwrap_or_default();
        self.position(name).with_context(|| {
            format!(
                "{} has no current context with a cluster; choose one with \
                 `kubectl config use-context`, or {SET_KUBECONFIG}",
                self.file.display()
            )
        })
    }

    pub fn previous(&self) -> anyhow::Result<Position> {
        self.position(PREVIOUS).context("there is no previous workspace yet; give a path instead")
    }

    fn position(&self, name: &str) -> Option<Position> {
        let context = self.merged.contexts.iter().find(|it| it.name == name)?.context.as_ref()?;
        let cluster =
            self.merged.clusters.iter().find(|it| it.name == context.cluster)?.cluster.as_ref()?;
        Some(Position { context: json!(context), cluster: json!(cluster) })
    }

    /// How to reach what the current context points at.
    pub async fn config(&self) -> anyhow::Result<kube::Config> {
        let (here, options) = (self.current()?, KubeConfigOptions::default());
        let config = kube::Config::from_custom_kubeconfig(self.merged.clone(), &options).await;
        let mut config = config.map_err(|error| self.unusable(error))?;
        // As with kubectl, HTTPS_PROXY is not for this machine.
        if here.cluster["proxy-url"].is_null() && config.cluster_url.host().is_some_and(is_local) {
            config.proxy_url = None;
        }
        ensure!(
            config.proxy_url.is_none(),
            "insula cannot go through a proxy; unset HTTPS_PROXY and https_proxy for this command, \
             and remove any proxy-url from the kubeconfig"
        );
        // kube would send a token file's line end. One without is left to it, which reads it afresh.
        if let (None, Some(file)) = (&config.auth_info.token, &config.auth_info.token_file) {
            let text = insula::read_text_file(file.as_ref())
                .with_context(|| format!("cannot read the kubeconfig's tokenFile {file}"))?;
            if std::fs::read(file)? != text.trim().as_bytes() {
                config.auth_info.token = Some(text.trim().into());
            }
        }
        Ok(config)
    }

    /// A client for the server itself, outside any workspace.
    pub async fn client(&self) -> anyhow::Result<kube::Client> {
        let mut config = self.config().await?;
        config.cluster_url = self.current()?.server().parse()?;
        // kube would hide a full disk for minutes, and repeat a write that may have been stored.
        config.default_retry = false;
        kube::Client::try_from(config).map_err(|error| self.unusable(error))
    }

    fn unusable(&self, cause: impl Display) -> anyhow::Error {
        anyhow!("cannot use {}: {cause}; mend it, or {SET_KUBECONFIG}", self.file.display())
    }

    /// Makes `position` the current one, and the current one the previous.
    pub fn switch_to(&self, position: Position) -> anyhow::Result<()> {
        let unwritten = || format!("cannot write {}", self.file.display());
        let text = insula::read_text_file(&self.file).with_context(unwritten)?;
        let mut config = parse_without_loss(&text).with_context(unwritten)?;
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
        let target = self.file.canonicalize()?;
        insula::write_private_file(&target, &(comments_in(&text) + &yaml::print(&config)))
            .with_context(unwritten)
    }
}

/// At least one, chosen as kubectl does.
fn existing_files(chosen: Option<&Path>) -> anyhow::Result<Vec<PathBuf>> {
    let listed = env::var_os("KUBECONFIG").filter(|paths| !paths.is_empty());
    let mut files: Vec<_> = match (chosen, listed) {
        (Some(path), _) => vec![path.into()],
        (None, Some(paths)) => env::split_paths(&paths).collect(),
        (None, None) => env::home_dir().map(|home| home.join(".kube/config")).into_iter().collect(),
    };
    let looked_at = Vec::from_iter(files.iter().map(|it| it.display().to_string())).join(" or ");
    files.retain(|file| !matches!(file.try_exists(), Ok(false)));
    ensure!(!files.is_empty(), "there is no kubeconfig at {looked_at}; {SET_KUBECONFIG}");
    Ok(files)
}

fn is_local(host: &str) -> bool {
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    host == "localhost" || address.is_ok_and(|it| it.is_loopback())
}

/// Refuses a file that would mean something else once it is printed again.
fn parse_without_loss(text: &str) -> anyhow::Result<Value> {
    let config = yaml::parse(text.as_bytes()).map_err(anyhow::Error::msg)?.value;
    let meaning = |text: &str| Kubeconfig::from_yaml(text).ok().map(|it| json!(it));
    ensure!(
        meaning(&yaml::print(&config)) == meaning(text),
        "that would change more than the workspace; put each document in a file of its own, list \
         them in KUBECONFIG, and quote names that look like numbers or booleans"
    );
    Ok(config)
}

/// A printed file has no other place for them than its top. The parser does not report them, but a
/// `#` starts one if the file means the same without the rest of that line.
fn comments_in(text: &str) -> String {
    let meaning = |text: &str| yaml::parse(text.as_bytes()).ok().map(|it| it.value);
    let (whole, mut comments, mut end) = (meaning(text), String::new(), 0);
    for line in text.split_inclusive('\n') {
        end += line.len();
        let mut tails = line.match_indices('#').map(|(at, _)| &line[at..]);
        let without = |tail: &str| [&text[..end - tail.len()], &text[end..]].join("\n");
        let comment = tails.find(|tail| meaning(&without(tail)) == whole);
        comments.extend(comment.into_iter().flat_map(|it| [it.trim_end(), "\n"]));
    }
    comments
}
