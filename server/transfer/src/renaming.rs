//! The names that differ between a subtree and its copy.

use foldhash::HashMap;
use insula_apis::json::Json;
use insula_apis::kind::group_version;
use serde_json::Value;

const UID_LENGTH: usize = 36;
/// How a subject names the workspace of a service account.
const SUBJECT_PREFIXES: [&str; 2] = ["system:kcp:serviceaccount:", "system:cluster:"];
/// These are said to be in `root`, and do not move when that is copied.
const BUILT_IN_TYPES: [&str; 5] = ["universal", "organization", "team", "home", "root"];

/// Each maps the original's to the copy's.
#[derive(Default)]
pub struct Renaming {
    pub uids: HashMap<String, String>,
    pub cluster_ids: HashMap<String, String>,
    /// Of the top workspace.
    pub path: (String, String),
}

impl Renaming {
    /// Whether text can be told from everything else that an object says.
    pub fn is_uid(text: &str) -> bool {
        text.len() == UID_LENGTH && text.as_bytes()[8] == b'-'
    }

    pub fn apply(&self, object: &mut Value) {
        self.rename_uids(object);
        let annotations = object.at_mut("metadata.annotations").and_then(Value::as_object_mut);
        for value in annotations.into_iter().flat_map(|it| it.values_mut()) {
            if let Value::String(text) = value {
                self.rename_uids_within(text);
            }
        }
        match group_version(object["apiVersion"].text()).0 {
            "rbac.authorization.k8s.io" => {
                object.items_mut("subjects").iter_mut().for_each(|it| self.rename_subject(it));
            }
            "tenancy.kcp.io" | "apis.kcp.io" => {
                object.get_mut("spec").into_iter().for_each(|spec| self.rename_paths(spec));
            }
            _ => {}
        }
    }

    /// UIDs are not only in owner references, but in selectors, claims, events and custom fields.
    fn rename_uids(&self, value: &mut Value) {
        match value {
            Value::String(text) if Self::is_uid(text) => self.rename_uids_within(text),
            Value::Array(items) => items.iter_mut().for_each(|it| self.rename_uids(it)),
            Value::Object(fields) => fields.values_mut().for_each(|it| self.rename_uids(it)),
            _ => {}
        }
    }

    fn rename_uids_within(&self, text: &mut String) {
        for start in 0..text.len() {
            let found = text.get(start..start + UID_LENGTH).filter(|it| Self::is_uid(it));
            if let Some(new) = found.and_then(|old| self.uids.get(old)) {
                text.replace_range(start..start + UID_LENGTH, new);
            }
        }
    }

    fn rename_subject(&self, subject: &mut Value) {
        let renamed = SUBJECT_PREFIXES.iter().find_map(|prefix| {
            let rest = subject["name"].text().strip_prefix(prefix)?;
            Some(format!("{prefix}{}", self.with_new_id(rest)?))
        });
        if let Some(renamed) = renamed {
            subject["name"] = renamed.into();
        }
    }

    /// Takes an id, and whatever follows it after a colon.
    fn with_new_id(&self, text: &str) -> Option<String> {
        let (id, rest) = text.split_at(text.find(':').unwrap_or(text.len()));
        Some(format!("{}{rest}", self.cluster_ids.get(id)?))
    }

    /// kcp's kinds refer to another workspace by a field called `path`.
    fn rename_paths(&self, value: &mut Value) {
        let (path, (from, to)) = (value["path"].text(), &self.path);
        let is_built_in = path == "root" && BUILT_IN_TYPES.contains(&value["name"].text());
        let below = path.strip_prefix(from).filter(|it| it.is_empty() || it.starts_with(':'));
        let renamed = below.map(|below| format!("{to}{below}")).or_else(|| self.with_new_id(path));
        if let Some(renamed) = renamed.filter(|_| !path.is_empty() && !is_built_in) {
            value["path"] = renamed.into();
        }
        match value {
            Value::Array(items) => items.iter_mut().for_each(|it| self.rename_paths(it)),
            Value::Object(fields) => (fields.iter_mut().filter(|(name, _)| *name != "schema"))
                .for_each(|(_, it)| self.rename_paths(it)),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const OLD: &str = "aaaaaaaa-aaaa-4aaa-8aaa-aaaaaaaaaaaa";
    const NEW: &str = "bbbbbbbb-bbbb-4bbb-8bbb-bbbbbbbbbbbb";

    fn renamed(from: &str, mut object: Value) -> Value {
        let one = |old: &str, new: &str| [(old.into(), new.into())].into_iter().collect();
        let path = (from.into(), "root:copy".into());
        Renaming { uids: one(OLD, NEW), cluster_ids: one("id1", "id2"), path }.apply(&mut object);
        object
    }

    #[test]
    fn a_uid_changes_where_it_is_a_whole_value_or_in_an_annotation() {
        let object = |uid: &str| {
            json!({
                "metadata": {"annotations": {"a": format!("é[{uid}/x]")}, "labels": {"job": uid}},
                "spec": {"claims": [{"uid": uid}], "handle": format!("pvc-{OLD}")},
            })
        };
        assert_eq!(renamed("root:a", object(OLD)), object(NEW));
    }

    #[test]
    fn only_references_into_the_subtree_follow_it() {
        let typed = |path: &str, name: &str| json!({"apiVersion": "tenancy.kcp.io/v1alpha1", "spec": {"type": {"path": path, "name": name}}});
        for (from, path, name, expected) in [
            ("root:a", "root:a", "x", "root:copy"),
            ("root:a", "root:a:b", "x", "root:copy:b"),
            ("root:a", "id1:b", "x", "id2:b"),
            ("root:a", "root:ab", "x", "root:ab"),
            ("root", "root", "x", "root:copy"),
            ("root", "root", "team", "root"),
        ] {
            assert_eq!(renamed(from, typed(path, name)), typed(expected, name));
        }
        let binding = |id: &str| {
            let names = [format!("system:cluster:{id}"), "system:cluster:id3".into(), "id1".into()];
            let subjects = names.map(|name| json!({"name": name}));
            json!({"apiVersion": "rbac.authorization.k8s.io/v1", "subjects": subjects})
        };
        assert_eq!(renamed("root:a", binding("id1")), binding("id2"));
    }
}
