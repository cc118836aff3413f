//! A Placement, parsed once.

use std::sync::Arc;

use insula_apis::ClusterId;
use insula_apis::json::Json;
use insula_apis::selector::LabelSelector;
use insula_quota::reserve;
use insula_storage::{Cluster, Entries, Key, Object, Snapshot};
use serde_json::{Value, json};
use smol_str::{SmolStr, format_smolstr};

use crate::amounts::Amounts;
use crate::{PLACEMENT_NAME, PLACEMENTS, TargetId};

pub struct Placement {
    /// The size that the spec asks for.
    pub slice: Amounts,
    pub selector: LabelSelector,
    /// The topology key and the most skew.
    pub spread: Option<(SmolStr, u64)>,
    pub assignment: Assignment,
    /// Whether slices have been sought for it yet.
    pub is_decided: bool,
}

/// The slices of one namespace.
#[derive(Clone, Default, PartialEq)]
pub struct Assignment {
    /// `None` while the namespace is withdrawn.
    pub wanted: Option<u64>,
    pub slice: Amounts,
    /// Sorted by the target's name.
    pub holdings: Vec<Holding>,
}

/// Its slices on one target.
#[derive(Clone, PartialEq)]
pub struct Holding {
    pub target: TargetId,
    pub uid: SmolStr,
    pub slices: u64,
    pub closed: Option<SmolStr>,
    /// `added` is what this report of the target cannot include.
    pub report: i64,
    pub added: Amounts,
}

fn listing(target: &TargetId) -> SmolStr {
    format_smolstr!("slices on {target}")
}

/// The Placements that have slices on a target, by cluster.
pub fn placements_on<'a>(
    state: &'a Snapshot,
    target: &TargetId,
) -> impl Iterator<Item = &'a Arc<Object>> + use<'a> {
    state.listed(listing(target), None)
}

/// Whether any namespace of a cluster has slices on a target.
pub fn has_slices_on(state: &Snapshot, cluster: ClusterId, target: &TargetId) -> bool {
    state.listed(listing(target), Some(cluster)).next().is_some_and(|it| it.cluster() == cluster)
}

pub fn holds_slices(placement: &Object, target: &TargetId) -> bool {
    Placement::of(placement).assignment.on(target).is_some()
}

impl Placement {
    pub fn find<'a>(view: &'a Cluster, namespace: &str) -> Option<&'a Arc<Object>> {
        view.get(&Key::new(&PLACEMENTS, namespace, PLACEMENT_NAME))
    }

    pub fn of(object: &Object) -> &Self {
        object.memo(|object| {
            let value = object.value_without_managed_fields();
            let spec = &value["spec"];
            let (key, skew) = (spec.at("spread.topologyKey"), spec.at("spread.maxSkew"));
            Self {
                slice: Amounts::read(&spec["slice"]),
                selector: LabelSelector::from_object(&spec["targetSelector"]).unwrap_or_default(),
                spread: key.as_str().map(|key| (key.into(), skew.as_u64().unwrap_or(1))),
                assignment: Assignment::read(&value["status"]),
                is_decided: value.at("status.conditions").count() > 0,
            }
        })
    }
}

impl Holding {
    /// Its target, unless that is gone or has been made again.
    pub fn find<'a>(&self, state: &'a Snapshot) -> Option<&'a Arc<Object>> {
        self.target.find(state).filter(|it| it.meta().uid == self.uid)
    }
}

impl Assignment {
    fn read(status: &Value) -> Self {
        let holding = |(name, it): (&str, &Value)| {
            let cluster = ClusterId::parse(it["workspace"].text())?;
            Some(Holding {
                target: TargetId { cluster, name: name.into() },
                uid: it["uid"].text().into(),
                slices: status["slices"][name].as_u64()?,
                closed: it["closed"].as_str().map(SmolStr::from),
                report: it["report"].int(),
                added: Amounts::read(&it["added"]),
            })
        };
        let mut holdings: Vec<_> = status["targets"].entries().filter_map(holding).collect();
        holdings.sort_by(|a, b| a.target.name.cmp(&b.target.name));
        Self { wanted: status["wanted"].as_u64(), slice: Amounts::read(&status["slice"]), holdings }
    }

    pub fn write(&self, status: &mut Value) {
        let (mut slices, mut targets) = (Value::Null, Value::Null);
        for Holding { target, uid, slices: count, closed, report, added } in &self.holdings {
            let mut about = json!({"workspace": target.cluster.as_str(), "uid": uid.as_str()});
            about.set("closed", closed.as_deref());
            about.set("report", (!added.is_empty()).then_some(*report));
            about.set("added", added.to_value());
            slices[target.name.as_str()] = (*count).into();
            targets[target.name.as_str()] = about;
        }
        status.set("slices", slices);
        status.set("targets", targets);
        status.set("slice", self.slice.to_value());
        status.set("wanted", self.wanted);
    }

    pub fn named(&self, name: &str) -> Option<&Holding> {
        let index = self.holdings.binary_search_by(|it| it.target.name.as_str().cmp(name));
        Some(&self.holdings[index.ok()?])
    }

    pub fn on(&self, target: &TargetId) -> Option<&Holding> {
        self.named(&target.name).filter(|it| it.target == *target)
    }

    pub fn count(&self) -> u64 {
        self.holdings.iter().map(|it| it.slices).sum()
    }

    pub fn total(&self) -> Amounts {
        self.slice.times(self.count())
    }

    /// What it has of the very target that a holding, perhaps another assignment's, is on.
    pub fn size_at(&self, holding: &Holding) -> Amounts {
        let own = self.on(&holding.target).filter(|it| it.uid == holding.uid);
        self.slice.times(own.map_or(0, |it| it.slices))
    }

    /// The holdings that are larger in some resource than in `other`, and by how much.
    pub fn beyond<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = (&'a Holding, Amounts)> {
        let growth = |it| (it, self.size_at(it).beyond(&other.size_at(it)));
        self.holdings.iter().map(growth).filter(|(_, growth)| !growth.is_empty())
    }

    pub fn index(&self, entries: &mut Entries) {
        for holding in &self.holdings {
            entries.listings.push(listing(&holding.target));
            let parts = [(&self.size_at(holding), None), (&holding.added, Some(holding.report))];
            for (amounts, report) in parts {
                for (resource, amount) in amounts.iter() {
                    entries.stakes.push((holding.target.stake(resource, report), amount.nanos));
                }
            }
        }
        entries.charges.extend(self.total().iter().map(|(name, it)| reserve::charge(name, it)));
    }
}
