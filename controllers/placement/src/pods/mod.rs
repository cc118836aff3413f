//! The annotations that place a pod, which only the server writes.

mod line;
pub mod room;
mod scheduler;

use std::collections::{BTreeMap, BTreeSet};

use insula_apis::json::Json;
use insula_apis::time::Timestamp;
use insula_apis::{ClusterId, metadata};
use insula_controllers::Event;
use insula_quota::reserve;
use insula_storage::{Cluster, Entries, Key, Object, Snapshot, Tag};
use serde_json::Value;
use serde_json::value::RawValue;
use smol_str::{SmolStr, format_smolstr};

use self::room::Rooms;
pub use self::scheduler::PodScheduler;
use crate::amounts::Amounts;
use crate::placement::Placement;
use crate::{TARGET, TARGET_WORKSPACE, TargetId, delivery};

/// The subresource through which the server's own client stores a placed pod as it is.
pub const PLACING: &str = "placing";

/// Parses nothing in the many pods that have no target.
pub fn target_of(pod: &Object) -> Option<&TargetId> {
    type Members<'a> = BTreeMap<SmolStr, &'a RawValue>;
    let read = |pod: &Object| {
        let member = pod.metadata_member();
        let members: Members =
            serde_json::from_slice(member.strip_prefix(b"\"metadata\":")?).ok()?;
        let annotations: Members = serde_json::from_str(members.get("annotations")?.get()).ok()?;
        let text = |key| serde_json::from_str::<SmolStr>(annotations.get(key)?.get()).ok();
        Some(TargetId { cluster: ClusterId::parse(&text(TARGET_WORKSPACE)?)?, name: text(TARGET)? })
    };
    memchr::memmem::find(&pod.metadata_member(), TARGET_WORKSPACE.as_bytes())?;
    pod.memo(read).as_ref()
}

fn tag_of_use(target: &TargetId, used: &Key) -> Tag {
    ("used", format_smolstr!("{target} {used}"))
}

/// The ConfigMaps and Secrets that a placed pod's copy needs.
pub fn used_by(pod: &Object) -> &BTreeSet<Key> {
    struct Used(BTreeSet<Key>);
    let read = |pod: &Object| {
        let used = delivery::uses(&pod.value_without_managed_fields()).into_iter();
        Used(
            used.map(|(resource, name)| Key::new(&resource, &pod.key().namespace, &name)).collect(),
        )
    };
    &pod.memo(read).0
}

/// Whether a pod that names this target needs the ConfigMap or Secret.
pub fn is_used_on(view: &Cluster, target: &TargetId, key: &Key) -> bool {
    view.tagged(tag_of_use(target, key)).next().is_some()
}

pub(crate) fn index(pod: &Object, entries: &mut Entries) {
    let Some(target) = target_of(pod) else { return };
    let requests = reserve::requests_in(&entries.charges);
    let placed: Vec<_> =
        requests.map(|(name, it)| (room::meter(target, &name), it.nanos)).collect();
    entries.charges.extend(placed);
    entries.tags.extend(used_by(pod).iter().map(|used| tag_of_use(target, used)));
}

/// Empty once it has finished.
pub(crate) fn requests(pod: &Object) -> Amounts {
    reserve::requests_in(&Entries::of(pod).charges).collect()
}

pub(crate) fn frees_room(event: &Event) -> bool {
    let Event::Modified { before, after } = event else { return event.after().is_none() };
    Entries::of(before).charges != Entries::of(after).charges
        && !requests(before).beyond(&requests(after)).is_empty()
}

/// Undoes whatever a writer did to the target's annotations.
pub fn keep_target(pod: &mut Value, old: Option<&Value>) {
    metadata::keep_annotations(pod, old.unwrap_or(&Value::Null), &[TARGET, TARGET_WORKSPACE]);
}

fn set_target(pod: &mut Value, target: &TargetId) {
    metadata::set_annotation(pod, TARGET, target.name.as_str());
    metadata::set_annotation(pod, TARGET_WORKSPACE, target.cluster.as_str());
}

fn is_gated(pod: &Value) -> bool {
    pod.at("spec.schedulingGates").count() > 0
}

/// Gives a valid new pod a target, if one has room. Its commit fails as a race if the room is gone.
pub fn place_new(state: &Snapshot, view: &Cluster, pod: &mut Value, now: Timestamp) {
    let placement = Placement::find(view, pod.at("metadata.namespace").text());
    let Some(placement) = placement.filter(|_| !is_gated(pod)) else { return };
    let usage = view.usage(&placement.key().namespace);
    let mut rooms = Rooms::new(state, usage, &Placement::of(placement).assignment, now);
    if let Some(target) = rooms.take(&reserve::requests_of_new(pod).collect()) {
        set_target(pod, target);
    }
}
