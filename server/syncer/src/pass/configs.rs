//! The ConfigMaps and Secrets of a pass.

use std::collections::HashMap;

use anyhow::Result;
use insula_apis::Resource;
use insula_placement::delivery::{SECRETS, uses};
use serde_json::Value;

use super::{Content, Pass, refused};
use crate::decide::config;
use crate::decide::status::Obstacle;
use crate::remote::name;

/// How copying each original went, by its resource and name.
pub struct Supplies(HashMap<(Resource, String), Result<(), Obstacle>>);

impl Supplies {
    pub fn obstacle(&self) -> Option<&Obstacle> {
        self.0.values().find_map(|outcome| outcome.as_ref().err())
    }
}

impl Pass<'_> {
    pub(super) async fn copy_configs(&self, up: &Content, down: &Content) -> Result<Supplies> {
        let mut supplies = HashMap::new();
        for (resource, originals, copies) in [
            (Resource::CONFIG_MAPS, &up.config_maps, &down.config_maps),
            (SECRETS, &up.secrets, &down.secrets),
        ] {
            let collection = self.copies(resource.plural());
            let mut copies: HashMap<_, _> = copies.iter().map(|it| (name(it), it)).collect();
            for original in originals {
                let wanted = config::copy(&resource, original, &self.stamp);
                let found = copies.remove(name(&wanted));
                let outcome = refused(self.copy_config(&collection, &wanted, found).await)?;
                supplies.insert((resource.clone(), name(original).into()), outcome);
            }
            for unused in copies.into_values() {
                self.downstream.delete(&collection, unused, None).await?;
            }
        }
        Ok(Supplies(supplies))
    }

    async fn copy_config(&self, at: &str, wanted: &Value, found: Option<&Value>) -> Result<()> {
        match found {
            None => {}
            // A Secret's type cannot change.
            Some(found) if found["type"] != wanted["type"] => {
                self.downstream.delete(at, found, None).await?;
            }
            Some(found) => {
                let Some(updated) = config::updated(found, wanted) else { return Ok(()) };
                let path = format!("{at}/{}", name(found));
                return self.downstream.replace(&path, &updated).await.map(drop);
            }
        }
        self.downstream.create(at, wanted).await.map(drop)
    }

    /// A pod may name what its tenant lacks, but must not get somebody else's namesake for it.
    pub(super) async fn check_supplies(
        &self,
        pod: &Value,
        Supplies(supplies): &Supplies,
    ) -> Result<Result<(), Obstacle>> {
        for used in uses(pod) {
            match supplies.get(&used) {
                Some(Ok(())) => continue,
                Some(refusal) => return Ok(refusal.clone()),
                None => {}
            }
            let (resource, name) = &used;
            // Not every reference is validated, and such a name would change the path.
            if !insula_apis::name::subdomain(name).is_empty() {
                continue;
            }
            let copy = config::name_of_copy(resource, name);
            let path = format!("{}/{copy}", self.copies(resource.plural()));
            if self.downstream.find(&path).await?.is_some_and(|it| !self.stamp.owner.owns(&it)) {
                let message =
                    format!("{resource} {name:?} on the real cluster is not the tenant's");
                return Ok(Err(Obstacle::new("Refused", &message)));
            }
        }
        Ok(Ok(()))
    }
}
