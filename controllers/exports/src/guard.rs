//! What the commit keeps true of bindings.

use foldhash::{HashMap, HashSet};
use insula_apis::json::Json;
use insula_apis::{ApiError, Resource, Sharing};
use insula_crd::place;
use insula_storage::{Cluster, Entries, Guard, Object, Snapshot};
use sha2::{Digest, Sha256};

use crate::controller::slices;
use crate::kept::{self, Outline};
use crate::names::{self, Held, MOST_BINDINGS, Wish};
use crate::{Binding, Bound, Export, SCHEMAS, SLICES};

/// Gives each name of a workspace one holder, and each bound resource its schema.
///
/// A plan has checked the same before, so a conflict means that it lost a race.
#[derive(Default)]
pub struct BindingGuard {
    parsed: Sharing<[u8; 32], Binding>,
}

impl Guard for BindingGuard {
    fn prepare(&self, object: &Object, entries: &mut Entries) {
        let resource = &object.key().resource;
        if *resource == Resource::API_BINDINGS {
            let value = object.value();
            let parsed = Binding::read(&value);
            entries.listings.extend(parsed.provider.map(|it| Binding::listing(it, &parsed.export)));
            let hash = Sha256::digest(format!("{parsed:?}"));
            // Its parsed claims are charged as if it shared them with no other.
            entries.overhead += 2 * value.at("spec.permissionClaims").to_string().len();
            object.memo(|_| self.parsed.get_or_make(hash.into(), || parsed));
        } else if *resource == Resource::API_EXPORTS {
            entries.listings.extend(Export::of(object).identity.as_deref().map(Export::listing));
            entries.overhead += 8 * object.size();
        } else if *resource == kept::RESOURCE {
            let bytes = object.size() + compiled_size(object);
            entries.overhead += compiled_size(object);
            entries.charges.push((Outline::of(object).payer.clone(), bytes as i128));
        } else if *resource == SLICES {
            entries
                .listings
                .extend(slices::export_of(object).map(|(id, name)| slices::listing(id, &name)));
        } else if *resource == SCHEMAS {
            entries.overhead += object.size() + compiled_size(object);
        }
    }

    fn admit(&self, state: &Snapshot, old: Option<&Object>, new: &Object) -> Result<(), ApiError> {
        let key = new.key();
        let judge = if key.resource == Resource::API_BINDINGS {
            refuse_binding
        } else if key.resource == Resource::CRDS {
            refuse_definition
        } else if old.is_none() && place::is_workload(&key.resource) {
            let view = state.cluster(new.cluster());
            return match view.is_some_and(|view| names::is_replaced(view, &key.resource)) {
                true => Err(ApiError::forbidden(&key.resource, &key.name, "its kind was replaced")),
                false => Ok(()),
            };
        } else {
            return Ok(());
        };
        let view = state.cluster(new.cluster()).cloned().unwrap_or_default();
        if old.is_none()
            && key.resource == Resource::API_BINDINGS
            && view.count(&key.resource, "") >= MOST_BINDINGS
        {
            let why = format_args!("a workspace may have at most {MOST_BINDINGS}");
            return Err(ApiError::forbidden(&key.resource, &key.name, why));
        }
        let why = judge(&kept::all(state), &view, old, new);
        why.map_or(Ok(()), |why| Err(ApiError::conflict(&key.resource, &key.name, why)))
    }
}

/// An estimate of the memory that the schemas in an object take once they are compiled, which is
/// a node for about every JSON object.
pub fn compiled_size(object: &Object) -> usize {
    object.size() + 1024 * object.json().iter().filter(|byte| **byte == b'{').count()
}

fn refuse_binding(
    copies: &Cluster,
    view: &Cluster,
    old: Option<&Object>,
    new: &Object,
) -> Option<String> {
    let (name, after) = (&new.key().name, &Binding::of(new).resources);
    let before = old.into_iter().flat_map(|old| &Binding::of(old).resources);
    let before: HashMap<_, _> = before.map(|it| (it.stored_as.qualified(), it)).collect();
    if after.len() > before.len() && after.len() > names::room_for(view, name) {
        return Some("the workspace binds too many resources".into());
    }
    let held = |bound: &Bound| before.get(bound.stored_as.qualified()).copied();
    let wanted: Vec<_> = after.iter().filter(|bound| held(bound) != Some(bound)).collect();
    let groups: HashSet<_> = wanted.iter().map(|bound| bound.stored_as.group()).collect();
    let names = Held::of(copies, view, |group| groups.contains(group));
    wanted.into_iter().find_map(|bound| {
        let Some(copy) = kept::find(copies, bound).filter(|it| !it.meta().is_terminating()) else {
            return Some(format!("the schema of {} is gone", bound.stored_as.qualified()));
        };
        let wish = Wish { binding: name, bound, outline: Outline::of(copy), held: held(bound) };
        wish.obstacle(copies, view, &names).map(|problem| problem.message)
    })
}

fn refuse_definition(
    copies: &Cluster,
    view: &Cluster,
    old: Option<&Object>,
    new: &Object,
) -> Option<String> {
    let resource = place::defined_by(&new.key().name);
    let obstacle = old.is_none().then(|| names::obstacle_to_definition(view, &resource)).flatten();
    let mut claims = Entries::of(new).claims.iter();
    obstacle.or_else(|| {
        let names = Held::of(copies, view, |group| group == resource.group());
        let taken = claims.find(|claim| names.has(claim))?;
        Some(format!("an APIBinding holds {taken}"))
    })
}
