//! The workspace's crates depend on each other as `docs/architecture.md` says.

use std::path::Path;
use std::process::Command;

use crate::*;

/// From the bottom up. Any other folder is above them all.
const LAYERS: [&str; 7] =
    ["apis", "apis/*", "storage", "controllers", "controllers/*", "server/*", "server"];

fn layer(folder: &str) -> usize {
    let pattern = folder.split_once('/').map_or(folder.into(), |(top, _)| format!("{top}/*"));
    LAYERS.iter().position(|layer| *layer == pattern).unwrap_or(LAYERS.len())
}

#[test]
fn no_crate_depends_upward() -> Result<()> {
    let mut cargo = Command::new(env!("CARGO"));
    let output =
        cargo.args(["metadata", "--no-deps", "--offline", "--format-version=1"]).output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let metadata: Value = serde_json::from_slice(&output.stdout)?;
    let folder = |path: &str| {
        let folder = Path::new(path.trim_end_matches("/Cargo.toml"));
        folder.strip_prefix(metadata.text("/workspace_root")).map(|it| it.display().to_string())
    };
    let mut upward = Vec::new();
    for package in metadata.items("/packages") {
        let from = folder(package.text("/manifest_path"))?;
        let dependencies = package.items("/dependencies").iter();
        for own in dependencies.filter(|it| it["kind"] != "dev" && it["path"].is_string()) {
            let to = folder(own.text("/path"))?;
            if layer(&to) > layer(&from) {
                upward.push([from.clone(), to]);
            }
        }
    }
    assert!(upward.is_empty(), "{upward:?}");
    Ok(())
}
