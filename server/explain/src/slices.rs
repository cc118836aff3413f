//! Answers a SliceReview: which namespaces have slices on which targets.

use std::collections::BTreeMap;

use insula_apis::Kind;
use insula_apis::json::Json;
use insula_native::Definition;
use insula_native::schema::{count, fields, list, quantities, text};
use insula_placement::{PLACEMENTS, Placement, SYNC_TARGETS, Target, TargetId, placements_on};
use insula_storage::Object;
use serde_json::{Value, json};

use crate::Scene;
use crate::drawing::describe;
use crate::kind::flag;

const MOST_TARGETS: usize = 200;
/// On each target, and among those that wait.
const MOST_NAMESPACES: usize = 100;

pub fn kind() -> Kind {
    let description = "Asks for the slices on this workspace's SyncTargets, and for those that its \
        namespaces have on targets above. It is not stored, and shows callers only the SyncTargets \
        and Placements that they may get or list.";
    let holder = json!({
        "workspace": text("Its workspace's path from this one, if it is below."),
        "namespace": text("The namespace."),
        "slices": count("How many it has on this target."),
        "slice": quantities("The size of each."),
    });
    let target = json!({
        "name": text("Its name."),
        "problem": text("Why it takes nothing new, if it does not."),
        "capacity": quantities("What it has in all. Only for a SyncTarget of this workspace."),
        "taken": quantities("What of that cannot be given out."),
        "holders": list("The first 100 that have slices on it.", fields("One Placement.", holder)),
        "truncated": flag("It has more holders."),
    });
    let waiting = json!({
        "namespace": text("The namespace."),
        "reason": text("The reason of its Placement's Ready condition."),
        "message": text("That condition's message."),
    });
    Definition::new("SliceReview", "slicereviews", description)
        .cluster_scoped()
        .status(json!({
            "targets": list("The first 200, starting with its own.", fields("One target.", target)),
            "waiting": list("The first 100 that are not Ready.", fields("One Placement.", waiting)),
            "truncated": flag("There are more targets, or more that wait."),
        }))
        .review()
}

/// Takes time in proportion to the Placements that it meets, so it should run where it may block.
pub fn answer(scene: Scene) -> Value {
    let own = |resource| scene.view.list(resource, "", None).filter(move |it| is_shown(scene, it));
    let (targets, placements) = (SYNC_TARGETS, PLACEMENTS);
    let offered = own(&targets).map(|target| offered_here(scene, target));

    let mut hidden_targets = BTreeMap::<_, Vec<&Object>>::new();
    for placement in own(&placements) {
        for holding in &Placement::of(placement).assignment.holdings {
            let target = holding.find(scene.state).filter(|it| it.cluster() == scene.cluster);
            if !target.is_some_and(|it| is_shown(scene, it)) {
                hidden_targets.entry(&holding.target).or_default().push(placement);
            }
        }
    }
    let used = hidden_targets.into_iter().map(|(id, holders)| {
        let holding = Placement::of(holders[0]).assignment.on(id);
        let mut target = with_holders(scene, id, holders.into_iter());
        target.set("problem", holding.and_then(|it| it.closed.as_deref()));
        target
    });
    let unready = own(&placements).map(|it| describe(it)).filter(|it| it.ready != "True");
    let waiting = unready
        .map(|it| json!({"namespace": it.namespace, "reason": it.reason, "message": it.message}));

    let (targets, more_targets) = first(MOST_TARGETS, offered.chain(used));
    let (waiting, more_wait) = first(MOST_NAMESPACES, waiting);
    json!({"targets": targets, "waiting": waiting, "truncated": more_targets || more_wait})
}

fn is_shown(scene: Scene, object: &Object) -> bool {
    scene.host.may_read(object.cluster(), object.key())
}

/// Also tells whether there are more.
fn first(most: usize, mut items: impl Iterator<Item = Value>) -> (Vec<Value>, bool) {
    (items.by_ref().take(most).collect(), items.next().is_some())
}

fn offered_here(scene: Scene, object: &Object) -> Value {
    let (id, target, state) = (TargetId::of(object), Target::of(object), describe(object));
    let holders = placements_on(scene.state, &id).map(|it| &**it);
    let mut item = with_holders(scene, &id, holders.filter(|it| is_shown(scene, it)));
    item.set("capacity", json!(target.capacity.to_value().make_object()));
    item.set("taken", target.capacity.beyond(&target.free(&id, scene.state)).to_value());
    item.set(
        "problem",
        (state.ready != "True").then(|| format!("{}: {}", state.reason, state.message)),
    );
    item
}

fn with_holders<'a>(
    scene: Scene,
    id: &TargetId,
    placements: impl Iterator<Item = &'a Object>,
) -> Value {
    let holder = |placement: &Object| {
        let assignment = &Placement::of(placement).assignment;
        let way_up = scene.state.lineage(placement.cluster());
        let way_up = way_up.take_while(|(cluster, _)| *cluster != scene.cluster);
        let mut names: Vec<_> = way_up.map(|(_, place)| place.name.as_str()).collect();
        names.reverse();
        let mut holder = json!({"namespace": placement.key().namespace.as_str()});
        holder.set("workspace", (!names.is_empty()).then(|| names.join(":")));
        holder.set("slices", assignment.on(id).map(|it| it.slices));
        holder.set("slice", assignment.slice.to_value());
        holder
    };
    let (holders, truncated) = first(MOST_NAMESPACES, placements.map(holder));
    json!({"name": id.name.as_str(), "holders": holders, "truncated": truncated})
}
