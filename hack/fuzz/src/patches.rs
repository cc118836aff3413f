//! An input is JSON lines: an object, then patches. Each is tried in every way, and the applied
//! ones build up owners.

use std::sync::LazyLock;

use insula_apis::Kind;
use insula_apis::codec::json;
use insula_merge::{
    apply, json_patch, keep_times_if_unchanged, merge_patch, record_update, strategic_merge_patch,
};
use serde_json::Value;

use crate::fixtures::{builtin, manager, thing};

static KINDS: LazyLock<[Kind; 4]> = LazyLock::new(|| {
    [thing(), builtin("v1", "Pod"), builtin("v1", "Service"), builtin("apps/v1", "Deployment")]
});

pub fn run(input: &[u8]) -> Option<()> {
    let lines = input.split(|byte| *byte == b'\n').take(4);
    let mut documents = lines.filter_map(|line| Some(json::parse(line).ok()?.value));
    let first = documents.next()?;
    let kind = KINDS.iter().find(|kind| first["kind"] == kind.name.as_str()).unwrap_or(&KINDS[0]);
    let mut live = stored(kind, None, first)?;
    for (patch, name) in documents.zip(["a", "kubectl", "a"]) {
        let [mut listed, mut merged, mut strategic] = [(); 3].map(|()| live.clone());
        let results = [
            json_patch(&mut listed, patch.clone()).map(|()| listed),
            merge_patch(&mut merged, patch.clone()).map(|()| merged),
            strategic_merge_patch(&kind.schema, &mut strategic, patch.clone()).map(|()| strategic),
        ];
        let updates = results.into_iter().filter_map(|new| stored(kind, Some(&live), new.ok()?));
        let updated = updates.last();
        let applied = |force| apply(kind, Some(&live), patch.clone(), &manager(name, 1), force);
        let applied = applied(false).or_else(|_| applied(true)).ok();
        live = applied.and_then(|new| decoded(kind, new)).or(updated).unwrap_or(live);
    }
    Some(())
}

fn decoded(kind: &Kind, mut object: Value) -> Option<Value> {
    (object.is_object() && kind.schema.decode(&mut object).is_ok()).then_some(object)
}

/// What the server would store, which it must be able to read again.
fn stored(kind: &Kind, live: Option<&Value>, new: Value) -> Option<Value> {
    let mut new = decoded(kind, new)?;
    record_update(kind, live, &mut new, &manager("updater", 0));
    live.inspect(|live| keep_times_if_unchanged(live, &mut new));
    Some(new.to_string().parse().unwrap())
}
