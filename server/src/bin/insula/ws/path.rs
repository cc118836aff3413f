//! Workspace paths as people type them.

use anyhow::bail;
use insula_apis::name;

/// The absolute path of a workspace to create. Even one called root is a child here.
pub fn resolve_new(current: &str, name: &str) -> anyhow::Result<String> {
    resolve(current, &if name.contains([':', '/']) { name.into() } else { format!(".:{name}") })
}

/// The absolute path that `path` means in the workspace `current`.
pub fn resolve(current: &str, path: &str) -> anyhow::Result<String> {
    let written = path.replace('/', ":");
    let is_absolute = written.starts_with(':') || written == "root" || written.starts_with("root:");
    let mut names: Vec<_> = current.split(':').collect();
    if is_absolute {
        names.truncate(usize::from(written == ":"));
    }
    for step in written.split(':') {
        match step {
            "" | "." => {}
            ".." if names.len() > 1 => drop(names.pop()),
            ".." => bail!(
                "{path:?} leads above the top workspace; `insula ws use .` says where you are"
            ),
            _ if name::is_label(step) => names.push(step),
            _ => bail!(
                "{step:?} is not a workspace name: use up to 63 lower-case letters, digits and inner dashes"
            ),
        }
    }
    Ok(names.join(":"))
}

#[cfg(test)]
mod tests {
    use super::resolve;

    #[test]
    fn paths_are_relative_unless_they_start_at_the_top() {
        let from_team = |path| resolve("root:org:team", path).ok();
        for (path, expected) in [
            ("app", "root:org:team:app"),
            ("..", "root:org"),
            ("../other:app", "root:org:other:app"),
            (":root:x", "root:x"),
            ("root:x", "root:x"),
            (":", "root"),
            (".", "root:org:team"),
        ] {
            assert_eq!(from_team(path).as_deref(), Some(expected), "{path}");
        }
        assert_eq!([from_team("..:..:.."), from_team("Bad")], [None, None]);
    }
}
