//! A binding as it is read once, and the indexes that find it.

use std::fmt;
use std::sync::Arc;

use insula_apis::json::Json;
use insula_apis::kind::group_version;
use insula_apis::selector::LabelSelector;
use insula_apis::{ApiError, Resource};
use insula_storage::{Cluster, Entries, Guard, Key, Object, Snapshot, Tag};
use serde_json::Value;
use smol_str::{SmolStr, format_smolstr};

use crate::Kinds;
use crate::mark::Mark;

pub const RESOURCE: Resource = Resource::of("sinkbindings.insula.dev");

const BY_SUBJECT: &str = "binds a subject";
const BY_SINK: &str = "points at a sink";

/// Each write of a subject is judged by all that could choose it.
const MOST_RIVALS: usize = 256;

/// Names one object, or without a name those of a kind in a namespace.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reference {
    pub api_version: SmolStr,
    pub kind: SmolStr,
    pub namespace: SmolStr,
    pub name: SmolStr,
}

impl Reference {
    fn read(reference: &Value, namespace: &str) -> Self {
        let [api_version, kind, stated, name] = ["apiVersion", "kind", "namespace", "name"]
            .map(|it| SmolStr::new(reference[it].text()));
        let namespace = if stated.is_empty() { namespace.into() } else { stated };
        Self { api_version, kind, namespace, name }
    }

    pub(crate) fn to(object: &Object) -> Self {
        let Key { namespace, name, .. } = object.key().clone();
        Self {
            api_version: object.api_version().into(),
            kind: object.kind().into(),
            namespace,
            name,
        }
    }

    pub(crate) fn to_value(object: &Value) -> Self {
        let [api_version, kind, namespace, name] =
            ["apiVersion", "kind", "metadata.namespace", "metadata.name"]
                .map(|path| object.at(path).text().into());
        Self { api_version, kind, namespace, name }
    }

    pub fn group(&self) -> &str {
        group_version(&self.api_version).0
    }

    /// Where the object would be, if its kind is served.
    pub fn key(&self, kinds: Kinds) -> Option<Key> {
        let served = kinds(&self.api_version, &self.kind)?;
        let namespace = if served.namespaced { self.namespace.as_str() } else { "" };
        Some(Key::new(&served.resource, namespace, &self.name))
    }

    fn tag(&self, index: &'static str, namespace: &str, name: &str) -> Tag {
        (index, format_smolstr!("{namespace}/{}/{}/{name}", self.group(), self.kind))
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind, self.name)
    }
}

#[derive(Debug)]
pub struct Binding {
    pub key: Key,
    /// With the UID, it tells whether the `spec` is the same.
    pub(crate) version: (SmolStr, i64),
    pub subject: Reference,
    selector: LabelSelector,
    pub sink: Option<Reference>,
    pub(crate) uri: String,
    pub(crate) path: String,
}

/// A binding with the object that it was read from.
type Stored<'a> = (&'a Arc<Object>, &'a Arc<Binding>);

impl Binding {
    /// Takes a valid binding. One whose selector cannot be read must never choose everything.
    pub fn read(binding: &Value) -> Option<Self> {
        let (meta, spec) = (&binding["metadata"], &binding["spec"]);
        let (namespace, sink) = (meta["namespace"].text(), spec.at("sink.ref"));
        Some(Self {
            key: Key::new(&RESOURCE, namespace, meta["name"].text()),
            version: (meta["uid"].text().into(), meta["generation"].int()),
            subject: Reference::read(&spec["subject"], namespace),
            selector: LabelSelector::from_object(spec.at("subject.selector")).ok()?,
            sink: sink.is_object().then(|| Reference::read(sink, namespace)),
            uri: spec.at("sink.uri").text().into(),
            path: spec["podTemplatePath"].text().into(),
        })
    }

    /// `None` for any other kind, and once its deletion has begun.
    pub fn of(object: &Object) -> Option<&Arc<Self>> {
        let is_live = object.key().resource == RESOURCE && !object.meta().is_terminating();
        is_live.then(|| object.memo(|it| Self::read(&it.value()).map(Arc::new)))?.as_ref()
    }

    fn tagged(view: &Cluster, tag: Tag) -> impl Iterator<Item = Stored<'_>> {
        view.tagged(tag).filter_map(|object| Some((object, Self::of(object)?)))
    }

    /// Those that choose an object with these labels, oldest first. The first one binds it.
    pub(crate) fn choosing<'a, 'l>(
        view: &'a Cluster,
        subject: &Reference,
        label: impl Fn(&str) -> Option<&'l str>,
    ) -> Vec<Stored<'a>> {
        let tags =
            ["", &subject.name].map(|name| subject.tag(BY_SUBJECT, &subject.namespace, name));
        let candidates = tags.into_iter().flat_map(|tag| Self::tagged(view, tag));
        let mut found: Vec<_> = candidates.filter(|(_, it)| it.selector.matches(&label)).collect();
        found.sort_by_key(|(object, _)| object.created());
        found
    }

    /// Those that choose a stored object, oldest first.
    pub fn over<'a>(view: &'a Cluster, object: &Object) -> Vec<Stored<'a>> {
        Self::choosing(view, &Reference::to(object), |key| object.meta().label(key))
    }

    /// Those whose sink it is.
    pub fn pointing_at<'a>(
        view: &'a Cluster,
        object: &Object,
    ) -> impl Iterator<Item = Stored<'a>> + use<'a> {
        let sink = Reference::to(object);
        let is_here = move |own: &Reference, namespace: &str| {
            namespace.is_empty() || own.namespace == namespace
        };
        Self::tagged(view, sink.tag(BY_SINK, "", &sink.name)).filter(move |(_, it)| {
            it.sink.as_ref().is_some_and(|own| is_here(own, &sink.namespace))
        })
    }

    /// The objects that it chooses.
    pub fn subjects<'a>(&self, view: &'a Cluster, kinds: Kinds) -> Vec<&'a Arc<Object>> {
        match self.subject.key(kinds).filter(|key| !key.namespace.is_empty()) {
            None => Vec::new(),
            Some(key) if key.name.is_empty() => {
                let all = view.list(&key.resource, &key.namespace, None);
                all.filter(|it| self.selector.matches(|key| it.meta().label(key))).collect()
            }
            Some(key) => view.get(&key).into_iter().collect(),
        }
    }

    fn subject_tag(&self) -> Tag {
        self.subject.tag(BY_SUBJECT, &self.subject.namespace, &self.subject.name)
    }
}

/// Indexes bindings by subject and by sink, and subjects by their marks.
pub struct Index;

impl Guard for Index {
    fn prepare(&self, object: &Object, entries: &mut Entries) {
        if let Some(binding) = Binding::of(object) {
            entries.tags.push(binding.subject_tag());
            // Whether the sink's kind is namespaced may not be known yet.
            entries.tags.extend(binding.sink.iter().map(|sink| sink.tag(BY_SINK, "", &sink.name)));
        } else if let Some(mark) = Mark::of(object).filter(|mark| !mark.is_abandoned())
            && !object.meta().is_terminating()
        {
            let key = Key::new(&RESOURCE, &object.key().namespace, &mark.aim.binding);
            entries.tags.extend([None, Some(&key)].map(Mark::tag));
        }
    }

    fn admit(&self, state: &Snapshot, _: Option<&Object>, new: &Object) -> Result<(), ApiError> {
        let Some(binding) = Binding::of(new) else { return Ok(()) };
        let Some(view) = state.cluster(new.cluster()) else { return Ok(()) };
        let rivals = view.tagged(binding.subject_tag()).filter(|it| it.key() != new.key());
        if rivals.count() < MOST_RIVALS {
            return Ok(());
        }
        let why = format_args!(
            "a namespace may have at most {MOST_RIVALS} that select one kind, or name one subject"
        );
        Err(ApiError::forbidden(&RESOURCE, &new.key().name, why))
    }
}
