//! What a binding puts in a subject, and the annotation that says how to take it out again.

use std::collections::BTreeMap;

use insula_apis::json::Json;
use insula_apis::metadata;
use insula_duck::shapes::{Container, EnvVar, PodTemplate};
use insula_storage::{Cluster, Key, Object, Tag};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use smol_str::{SmolStr, format_smolstr};

use crate::{Binding, Kinds, Reference};

const ANNOTATION: &str = "insula.dev/sink-binding";
const VARIABLE: &str = "K_SINK";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Aim {
    /// Empty in a subject that its binding has left, and that refuses to be undone.
    pub binding: SmolStr,
    /// The object that the URL came from, if any.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    sink: String,
    pub url: String,
    pub path: String,
}

impl Aim {
    /// What a binding wants in a subject that has `last`. While its sink is away that is kept,
    /// because a rollout without any address would help nobody.
    pub fn of(
        binding: &Binding,
        last: Option<&Self>,
        view: &Cluster,
        kinds: Kinds,
    ) -> Option<Self> {
        let name = |it: &Reference| format!("{}/{}/{}", it.kind, it.namespace, it.name);
        let at = |url| Self {
            binding: binding.key.name.clone(),
            sink: binding.sink.as_ref().map(name).unwrap_or_default(),
            url,
            path: binding.path.clone(),
        };
        match binding.address(view, kinds) {
            Ok(url) => Some(at(url)),
            Err(_) => last.filter(|last| **last == at(last.url.clone())).cloned(),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Mark {
    /// Controllers copy annotations, as from a Deployment to its ReplicaSets. Such a copy is no mark.
    subject: String,
    #[serde(flatten)]
    pub aim: Aim,
    /// By container: the variable that its writer had put there.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    replaced: BTreeMap<String, EnvVar>,
}

fn title(object: &Value) -> String {
    format!("{}/{}", object["kind"].text(), object.at("metadata.name").text())
}

fn container_key(position: usize, container: &Container) -> String {
    if container.name.is_empty() { format!("#{position}") } else { container.name.clone() }
}

/// Of several, the last counts.
fn variable_in(container: &Container) -> Option<usize> {
    container.env.iter().rposition(|variable| variable.name == VARIABLE)
}

/// Returns the number of containers, which is zero where there is no pod template.
fn edit_containers(
    object: &mut Value,
    path: &str,
    mut change: impl FnMut(String, &mut Container),
) -> usize {
    let each = |template: &mut PodTemplate| {
        let mut count = 0;
        for container in template.containers_mut() {
            change(container_key(count, container), container);
            count += 1;
        }
        count
    };
    let template = object.pointer_mut(path);
    template.and_then(|template| insula_duck::edit(template, each).ok()).unwrap_or(0)
}

impl Mark {
    pub fn on(object: &Value) -> Option<Self> {
        let text = object.get("metadata")?.get("annotations")?.get(ANNOTATION)?.as_str()?;
        serde_json::from_str(text).ok().filter(|mark: &Self| mark.subject == title(object))
    }

    /// Parses nothing in the many objects that have none.
    pub fn of(object: &Object) -> Option<&Self> {
        if object.key().namespace.is_empty() {
            return None;
        }
        memchr::memmem::find(&object.metadata_member(), ANNOTATION.as_bytes())?;
        object.memo(|object| Self::on(&object.value())).as_ref()
    }

    /// Finds the subjects of one binding, or of any.
    pub fn tag(binding: Option<&Key>) -> Tag {
        let name = binding.map(|key| format_smolstr!("{}/{}", key.namespace, key.name));
        ("bound to a sink", name.unwrap_or_default())
    }

    pub fn is_abandoned(&self) -> bool {
        self.aim.binding.is_empty()
    }

    /// Puts an aim, and its mark, in an object that has neither. False if there is no container.
    pub fn put(aim: &Aim, object: &mut Value) -> bool {
        let mut replaced = BTreeMap::new();
        let count = edit_containers(object, &aim.path, |key, container| {
            let ours = EnvVar::new(VARIABLE, &aim.url);
            match variable_in(container) {
                Some(at) => {
                    drop(replaced.insert(key, std::mem::replace(&mut container.env[at], ours)))
                }
                None => container.env.push(ours),
            }
        });
        if count > 0 {
            Self { subject: title(object), aim: aim.clone(), replaced }.write_on(object);
        }
        count > 0
    }

    pub fn write_on(&self, object: &mut Value) {
        let text = serde_json::to_string(self).expect("it has only text for keys");
        metadata::set_annotation(object, ANNOTATION, text);
    }

    pub fn erase(object: &mut Value) {
        if Self::on(object).is_some() {
            metadata::remove_annotation(object, ANNOTATION);
        }
    }

    /// Leaves each container as its writer wants it. Any other value than ours is the writer's.
    pub fn undo(&self, object: &mut Value) {
        edit_containers(object, &self.aim.path, |key, container| {
            let is_ours = |at: &usize| container.env[*at].value.as_ref() == Some(&self.aim.url);
            let Some(at) = variable_in(container).filter(is_ours) else { return };
            match self.replaced.get(&key) {
                // A patch has added a source to our variable.
                _ if container.env[at].value_from.is_some() => container.env[at].value = None,
                Some(own) => container.env[at] = own.clone(),
                None => drop(container.env.remove(at)),
            }
        });
    }
}
