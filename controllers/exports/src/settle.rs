//! Works out a binding's status from its export and its workspace.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use insula_apis::json::Json;
use insula_apis::time::Timestamp;
use insula_apis::{ClusterId, Resource, condition, metadata};
use insula_native::NotReady;
use insula_storage::{Cluster, Key, Object, Snapshot};
use serde_json::{Value, json};

use crate::claim::claimed_by;
use crate::export::EXTRA_PREFIX;
use crate::kept::{self, Outline};
use crate::names::{Held, MOST_RESOURCES, Wish, room_for};
use crate::status::report;
use crate::{Bound, Export, Exported, SCHEMAS, labels};

const EXPORT_LABEL: &str = "internal.apis.kcp.io/export";
const INITIAL: &str = "InitialBindingCompleted";

/// What a binding is settled against.
pub struct Scene<'a> {
    pub state: &'a Snapshot,
    /// The consumer.
    pub view: &'a Cluster,
    /// The view of [`kept::CLUSTER`].
    pub copies: &'a Cluster,
    pub provider: ClusterId,
    /// Whether the server itself serves this resource, or one of these names, for good.
    pub is_reserved: &'a dyn Fn(&Resource, &Outline) -> bool,
    pub now: Timestamp,
}

/// Brings a binding, in its stored version, up to date. Returns the [`kept`] copies that have to
/// be stored before it.
pub fn settle(binding: &mut Value, scene: &Scene) -> Vec<Arc<Object>> {
    let name = binding.at("spec.reference.export.name").text().to_owned();
    metadata::set_label(binding, EXPORT_LABEL, labels::of_export(scene.provider, &name).as_str());
    binding.set("status.apiExportClusterName", scene.provider.as_str());

    let export = Export::find(scene.state, scene.provider, &name).map(|it| Export::of(it));
    let usable = export.and_then(|it| Some((it, it.identity.as_deref()?)));
    let invalid = usable.is_none().then(|| match export {
        None => NotReady::new("APIExportNotFound", format!("APIExport {name:?} does not exist")),
        Some(_) => {
            NotReady::new("MissingIdentityHash", format!("APIExport {name:?} has no identity"))
        }
    });
    let is_going = metadata::is_terminating(binding);
    let (mut copies, mut behind) = (Vec::new(), None);
    if let Some((export, identity)) = usable.filter(|_| !is_going) {
        behind = bind_all(binding, export, identity, scene, &mut copies);
    }

    let was_bound = condition::find(binding, INITIAL)["status"] == "True";
    if !is_going {
        let unbound = invalid.as_ref().or(behind.as_ref()).filter(|_| !was_bound);
        binding.set("status.phase", if unbound.is_none() { "Bound" } else { "Binding" });
        report(binding, "Ready", unbound, scene.now);
        report(binding, INITIAL, unbound, scene.now);
    }
    report(binding, "APIExportValid", invalid.as_ref(), scene.now);
    if let Some((export, _)) = usable {
        report(binding, "BindingUpToDate", behind.as_ref(), scene.now);
        answer_claims(binding, export, scene.now);
        let annotations = binding.slot("metadata.annotations").make_object();
        annotations.retain(|key, _| !key.starts_with(EXTRA_PREFIX));
        annotations.extend(export.extras.iter().cloned());
    }
    copies
}

/// Binds what can be bound, and returns the first obstacle. What the export no longer lists stays.
fn bind_all(
    binding: &mut Value,
    export: &Export,
    identity: &str,
    scene: &Scene,
    copies: &mut Vec<Arc<Object>>,
) -> Option<NotReady> {
    let name = binding.at("metadata.name").text().to_owned();
    let entries = binding.at("status.boundResources").items().iter();
    let mut entries: BTreeMap<_, _> =
        entries.map(|it| (Bound::read(it).stored_as.plain(), it.clone())).collect();
    let groups: BTreeSet<_> = export.resources.iter().map(|it| it.resource.group()).collect();
    let names = Held::of(scene.copies, scene.view, |group| groups.contains(group));
    let mut binder = Binder { binding: &name, identity, scene, names, claimed: BTreeSet::new() };
    let (room, mut first_problem) = (room_for(scene.view, &name), None);
    for exported in &export.resources {
        let outcome = match entries.get(&exported.resource) {
            None if entries.len() >= room => {
                let why = format!("a workspace may bind at most {MOST_RESOURCES} resources");
                Err(NotReady::new("TooManyResources", why))
            }
            entry => binder.bind(exported, entry),
        };
        match outcome {
            Err(problem) => first_problem = first_problem.or(Some(problem)),
            Ok((entry, copy)) => {
                copies.extend(copy);
                entries.insert(exported.resource.clone(), entry);
            }
        }
    }
    let entries: Vec<_> = entries.into_values().collect();
    binding.set("status.boundResources", Some(entries).filter(|it| !it.is_empty()));
    first_problem
}

/// Binds the resources of one export in turn.
struct Binder<'a> {
    binding: &'a str,
    identity: &'a str,
    scene: &'a Scene<'a>,
    names: Held<'a>,
    /// The names of the export's earlier resources.
    claimed: BTreeSet<String>,
}

impl Binder<'_> {
    /// The next entry of `status.boundResources` for a resource, and its copy unless that is stored.
    fn bind(
        &mut self,
        Exported { resource, schema: name }: &Exported,
        entry: Option<&Value>,
    ) -> Result<(Value, Option<Arc<Object>>), NotReady> {
        let Self { binding, identity, scene, .. } = *self;
        let schema = scene.state.get(scene.provider, &Key::new(&SCHEMAS, "", name));
        let schema = schema.ok_or_else(|| {
            let why = format!("the export's APIResourceSchema {name:?} does not exist");
            NotReady::new("APIResourceSchemaInvalid", why)
        })?;
        let draft = kept::draft(scene.state, schema, identity);
        let (outline, uid) = (Outline::of(&draft), &schema.meta().uid);
        let bound = Bound { stored_as: resource.with_identity(identity), schema: uid.clone() };
        let held = entry.map(Bound::read);
        if held.as_ref() != Some(&bound) {
            let conflict =
                |why| Err(NotReady::new("NamingConflicts", format!("a name of {resource} {why}")));
            if (scene.is_reserved)(resource, outline) {
                return conflict("is built in");
            } else if outline.claims.iter().any(|claim| self.claimed.contains(claim)) {
                return conflict("is in use by another resource of the export");
            }
            let wish = Wish { binding, bound: &bound, outline, held: held.as_ref() };
            wish.obstacle(scene.copies, scene.view, &self.names).map_or(Ok(()), Err)?;
        }
        self.claimed.extend(outline.claims.iter().cloned());
        let earlier = entry.into_iter().flat_map(|it| it["storageVersions"].texts());
        let versions: BTreeSet<_> = earlier.chain([&*outline.storage_version]).collect();
        let entry = json!({
            "group": resource.group(),
            "resource": resource.plural(),
            "schema": {"name": name, "UID": uid, "identityHash": identity},
            "storageVersions": versions,
        });
        let is_stored =
            kept::find(scene.copies, &bound).is_some_and(|it| kept::is_current(it, &draft));
        Ok((entry, (!is_stored).then_some(draft)))
    }
}

fn answer_claims(binding: &mut Value, export: &Export, now: Timestamp) {
    let (mut applied, mut unknown, mut differing) = (Vec::new(), Vec::new(), Vec::new());
    let answers = binding.at("spec.permissionClaims").items().iter();
    for accepted in answers.filter(|it| it["state"] == "Accepted") {
        let resource = claimed_by(accepted);
        let Some(made) = export.claims.iter().find(|it| it.resource == resource) else {
            unknown.push(resource.qualified().to_owned());
            continue;
        };
        let verbs: BTreeSet<_> = made.verbs.iter().map(|verb| verb.as_str()).collect();
        if verbs != accepted["verbs"].texts().collect() {
            differing.push(resource.qualified().to_owned());
        }
        applied.push_mut(accepted.clone()).remove_at("state");
    }
    let problem = |reason, what: &str, resources: Vec<String>| {
        (!resources.is_empty())
            .then(|| NotReady::new(reason, format!("{what}: {}", resources.join(", "))))
    };
    let invalid = problem("InvalidPermissionClaims", "the export makes no such claims", unknown);
    let what = "only the verbs that both the export and the binding list apply to";
    let invalid = invalid.or(problem("PermissionClaimsMismatch", what, differing));
    for (field, claims) in [
        ("exportPermissionClaims", export.stated_claims.clone()),
        ("appliedPermissionClaims", applied),
    ] {
        binding["status"].set(field, Some(claims).filter(|it| !it.is_empty()));
    }
    report(binding, "PermissionClaimsValid", invalid.as_ref(), now);
    report(binding, "PermissionClaimsApplied", None, now);
}
