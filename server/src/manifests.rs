//! Reads CustomResourceDefinitions from the files that people keep them in.

use std::path::{Path, PathBuf};
use std::{fs, io};

use insula_apis::codec::yaml;
use insula_apis::json::Json;
use serde_json::Value;

use crate::StartError;
use crate::text_file::{read_file, unusable};

const KIND: &str = "CustomResourceDefinition";
const API_VERSION: &str = "apiextensions.k8s.io/v1";

/// Those in a file, or in the files directly in a folder. Other kinds are passed over, but a path
/// without any definition is a mistake.
pub fn read_crds(path: &Path) -> Result<Vec<Value>, StartError> {
    let failed = |error| StartError::File { path: path.into(), error };
    let files = if path.is_dir() { files_in(path).map_err(failed)? } else { vec![path.into()] };
    let mut all = Vec::new();
    for file in files {
        all.extend(read_file(&file, crds_in)?);
    }
    if all.is_empty() {
        let hint = if path.is_dir() { "; folders inside it are not searched" } else { "" };
        return Err(unusable(path, &format!("it holds no {KIND}{hint}")));
    }
    Ok(all)
}

fn files_in(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let entries = fs::read_dir(folder)?.map(|entry| Ok(entry?.path()));
    let mut files = entries.collect::<io::Result<Vec<_>>>()?;
    files.retain(|path| {
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        let is_manifest = [".yaml", ".yml", ".json"].iter().any(|end| name.ends_with(end));
        is_manifest && !name.starts_with('.') && !path.is_dir()
    });
    files.sort();
    Ok(files)
}

fn crds_in(text: &str) -> Result<Vec<Value>, String> {
    let objects = documents(text)?.into_iter().flat_map(|document| {
        match document["kind"].text().ends_with("List") {
            true => document["items"].items().to_vec(),
            false => vec![document],
        }
    });
    let is_definition = |object: &Value| match object["kind"].text() {
        "" => object.at("spec.names").is_object(),
        kind => kind == KIND,
    };
    objects.filter(is_definition).map(as_new).collect()
}

/// Drops what a cluster added to a definition that was saved from it.
fn as_new(mut crd: Value) -> Result<Value, String> {
    let (name, version) = (crd.at("metadata.name").text(), &crd["apiVersion"]);
    if crd["kind"] != KIND {
        return Err(format!("{name} has no kind"));
    } else if version != API_VERSION {
        return Err(format!("{name} has the apiVersion {version}, not {API_VERSION}"));
    }
    crd.remove_at("status");
    for field in ["uid", "resourceVersion", "managedFields", "ownerReferences"] {
        crd.remove_at(&format!("metadata.{field}"));
    }
    Ok(crd)
}

fn documents(text: &str) -> Result<Vec<Value>, String> {
    let json = serde_json::Deserializer::from_str(text).into_iter().collect();
    if let Ok(values) = json {
        return Ok(values);
    }
    let parse = |document: String| {
        let parsed = yaml::parse(document.as_bytes())?;
        // Either mistake would otherwise lose a definition without a word.
        match parsed.value {
            _ if parsed.duplicates.iter().any(|path| path == "kind") => {
                Err("a document has two kinds; is a line of --- missing?".to_owned())
            }
            Value::String(text) => Err(format!(
                "{text:.40} is text, not an object; each key needs a colon and a space"
            )),
            value => Ok(value),
        }
    };
    split(text).into_iter().map(parse).collect()
}

/// YAML lets no content start a line with a marker, so lines are enough to find its documents.
/// Each is padded to keep its line numbers.
fn split(text: &str) -> Vec<String> {
    let (mut documents, mut current, mut has_begun) = (Vec::new(), String::new(), false);
    for (number, line) in text.replace("\r\n", "\n").split_inclusive(['\n', '\r']).enumerate() {
        // Files that were joined together bring their byte order marks along.
        let line = line.trim_start_matches('\u{feff}');
        let marker = line.split([' ', '\t', '\n', '\r']).next().unwrap_or_default();
        if has_begun && matches!(marker, "---" | "...") {
            documents.push(std::mem::replace(&mut current, "\n".repeat(number)));
            has_begun = false;
        }
        let line = if marker == "..." { "\n" } else { line };
        has_begun |= !line.trim().is_empty() && !line.trim_start().starts_with(['#', '%']);
        current.push_str(line);
    }
    documents.push(current);
    documents
}

#[cfg(test)]
mod tests {
    use super::*;

    fn crd(name: &str) -> String {
        format!("apiVersion: {API_VERSION}\nkind: {KIND}\nmetadata:\n  name: {name}\n")
    }

    fn names(bytes: impl AsRef<[u8]>) -> Result<String, String> {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, bytes).unwrap();
        let crds = read_crds(file.path()).map_err(|error| error.to_string())?;
        Ok(crds.iter().map(|it| it.at("metadata.name").text()).collect())
    }

    #[test]
    fn every_definition_is_found_however_the_file_was_saved() {
        let (a, b) = (crd("a"), crd("b"));
        let [a_json, b_json] = [&a, &b].map(|it| yaml::parse(it.as_bytes()).unwrap().value);
        for text in [
            format!("{a}---\n{b}"),
            format!("# Generated.\n\n---\n{a}--- # Source: b\n{b}---\n---\n# The end.\n"),
            format!("%YAML 1.1\n---\n{a}...\n%YAML 1.1\n---\n{b}...\n"),
            format!("{a}...\n{b}"),
            format!("\u{feff}{a}\u{feff}---\n{b}").replace('\n', "\r\n"),
            format!("{a}note: |\n  ---\n  text\n---\nkind: Namespace\n---\n- a list\n---\n{b}"),
            format!("kind: List\nitems:\n- {a_json}\n- {b_json}\n"),
            format!("{a_json:#}\n{b_json:#}\n"),
            format!("{a_json}\n---\n{b_json}"),
        ] {
            assert_eq!(names(&text).as_deref(), Ok("ab"), "{text}");
            let marked = format!("\u{feff}{}", text.trim_start_matches('\u{feff}'));
            let utf16: Vec<_> = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
            assert_eq!(names(utf16).as_deref(), Ok("ab"), "{text}");
        }
    }

    #[test]
    fn a_bad_file_is_refused_with_its_cause() {
        let a = crd("a");
        for (text, cause) in [
            (format!("{a}{a}"), "--- missing"),
            (a.replace("/v1", "/v1beta1"), "v1beta1"),
            (a.replacen(": ", ":\u{a0}", 1), "not an object"),
            (a.replace("kind:", "Kind:") + "spec: {names: {}}", "has no kind"),
            (format!("{a}---\nkind: [\n}}\n"), "line 6"),
        ] {
            let complaint = names(text).unwrap_err();
            assert!(complaint.contains(cause), "{complaint}");
        }
    }
}
