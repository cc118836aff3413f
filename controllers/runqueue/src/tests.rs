use std::collections::BTreeMap;
use std::sync::Arc;

use insula_apis::{ClusterId, Resource};
use insula_runs::Book;
use insula_storage::{Check, Cluster, Entries, Guard, Key, Object, Revision};
use serde_json::json;

use crate::mark::Mark;
use crate::queue::Queue;
use crate::{MarkIndex, Usher};

fn queue(uid: &str, max_running: usize, group_by: &str) -> Arc<Queue> {
    let spec = json!({
        "resource": {"resource": "runs"},
        "maxRunning": max_running,
        "groupByLabel": group_by,
        "hold": {"path": "/spec/suspend", "value": true},
    });
    let queue = json!({"metadata": {"uid": uid}, "spec": spec});
    Arc::new(Queue::read(&Key::default(), &queue).unwrap())
}

fn run(number: u64, pipeline: u8, mark: Mark) -> Arc<Object> {
    let (name, labels) = (number.to_string(), json!({"pipeline": pipeline.to_string()}));
    let mut value = json!({"metadata": {"namespace": "ci", "name": name, "labels": labels}});
    mark.put_on(&mut value);
    let object = Object::new(ClusterId::ROOT, &Resource::of("runs"), &value).unwrap();
    let mut entries = Entries::default();
    MarkIndex.prepare(&object, &mut entries);
    object.memo(|_| entries);
    Arc::new(object)
}

fn called(usher: &Usher) -> Vec<u64> {
    usher.roster.called().map(|entry| entry.object.key().name.parse().unwrap()).collect()
}

#[test]
fn the_commit_refuses_a_release_once_another_has_taken_the_seat() {
    let mut usher = Usher::new(vec![queue("q", 2, "")]);
    usher.record(Revision(1), Some(&run(1, 0, Mark::Running(Vec::new()))));
    usher.record(Revision(2), Some(&run(2, 0, Mark::Waiting(Vec::new()))));
    let (_, checks) = usher.release(usher.roster.called().next().unwrap());
    let [Check::Holds(has_room)] = &*checks else { panic!("{checks:?}") };

    let mut cluster = Cluster::default();
    assert!(has_room.holds(&cluster));
    let unseen = run(3, 0, Mark::Running(vec!["q/".into()]));
    cluster.replace(unseen.key(), Some(&unseen));
    assert!(!has_room.holds(&cluster));
}

#[test]
fn the_roster_agrees_with_a_recount_after_any_changes() {
    const MOST: usize = 5;
    const MOST_IN_A_PIPELINE: usize = 2;
    let mut random = fastrand::Rng::with_seed(1);
    let queues = vec![queue("all", MOST, ""), queue("each", MOST_IN_A_PIPELINE, "pipeline")];
    let (mut usher, mut model, mut calls) = (Usher::new(queues), BTreeMap::new(), 0);
    for _ in 0..3000 {
        let (number, pipeline, state) = (random.u64(..16), random.u8(..3), random.u8(..6));
        let mark = match state {
            0 => Some(Mark::Running(vec!["all/".into()])),
            1..4 => Some(Mark::Waiting(Vec::new())),
            _ => None,
        };
        model.remove(&number);
        model.extend(mark.is_some().then_some((number, (pipeline, state == 0))));
        usher.record(Revision(number), mark.map(|mark| run(number, pipeline, mark)).as_ref());

        let has_room = |number: u64, pipeline: u8| {
            let ahead = || model.iter().filter(|(other, (_, runs))| *runs || **other < number);
            ahead().count() < MOST
                && ahead().filter(|(_, (other, _))| *other == pipeline).count() < MOST_IN_A_PIPELINE
        };
        let due = model.iter().filter(|(it, (pipeline, runs))| !runs && has_room(**it, *pipeline));
        let due: Vec<_> = due.map(|(number, _)| *number).collect();
        assert_eq!(called(&usher), due, "{model:?}");
        calls += due.len();
    }
    assert!(calls > 1000, "only {calls} were called");
}
