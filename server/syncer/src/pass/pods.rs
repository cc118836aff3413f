//! The pods of a pass.

use std::collections::BTreeMap;

use anyhow::Result;
use futures_util::{StreamExt, stream};
use insula_apis::time::Timestamp;
use serde_json::{Value, json};

use super::configs::Supplies;
use super::{Pass, refused};
use crate::decide::capacity::Room;
use crate::decide::status::{self, Obstacle};
use crate::decide::step::{self, Step};
use crate::decide::{marks, pod};
use crate::remote::{except, name};

const PODS_AT_ONCE: usize = 8;

/// What new pods can use, unless there is no namespace or no room for them.
type Ground<'a> = Result<&'a Supplies, &'a Obstacle>;

impl Pass<'_> {
    /// One pod's trouble holds up no other.
    pub(super) async fn sync_pods(
        &self,
        originals: &[Value],
        copies: &[Value],
        ground: Ground<'_>,
        mut room: Room,
    ) -> Result<()> {
        let mut pairs = BTreeMap::<_, (Option<&Value>, Option<&Value>)>::new();
        originals.iter().for_each(|it| pairs.entry(name(it)).or_default().0 = Some(it));
        copies.iter().for_each(|it| pairs.entry(name(it)).or_default().1 = Some(it));
        let steps: Vec<_> =
            pairs.into_values().flat_map(|(up, down)| step::next(up, down)).collect();
        if ground.is_ok() && steps.iter().any(|step| matches!(step, Step::Start(_))) {
            // No pod is admitted without it, and the cluster's own controller may be late.
            let account = json!({"metadata": {"name": "default"}});
            let created = self.downstream.create(&self.copies("serviceaccounts"), &account).await;
            except(&[403, 409], created)?;
        }
        let work = steps.into_iter().map(|step| {
            let fit = if let Step::Start(original) = step { room.take(original) } else { Ok(()) };
            async move { self.take(step, fit.as_ref().and(ground)).await }
        });
        let work: Vec<_> = work.collect();
        let outcomes: Vec<_> = stream::iter(work).buffer_unordered(PODS_AT_ONCE).collect().await;
        outcomes.into_iter().collect()
    }

    async fn take(&self, step: Step<'_>, ground: Ground<'_>) -> Result<()> {
        let (pods, now) = (self.copies("pods"), Timestamp::now());
        match step {
            Step::Start(original) => match self.start(original, ground).await? {
                Ok(copy) => self.tell(status::following(original, &copy, now)).await,
                Err(obstacle) => {
                    self.tell(status::held_back(original, &obstacle, now)).await?;
                    Err(anyhow::Error::from(obstacle).context(format!("pod {}", name(original))))
                }
            },
            Step::Report { original, copy } => {
                self.tell(status::following(original, copy, now)).await
            }
            Step::Amend { copy, patch } => self
                .downstream
                .patch(&format!("{pods}/{}", name(copy)), copy, patch)
                .await
                .map(drop),
            Step::Extend { original, copy, patch } => {
                self.check_supplies(original, ground.map_err(Obstacle::clone)?).await??;
                let path = format!("{pods}/{}/ephemeralcontainers", name(copy));
                self.downstream.patch(&path, copy, patch).await.map(drop)
            }
            Step::Stop { copy, grace } => self.downstream.delete(&pods, copy, grace).await,
            Step::Mourn(original) => {
                // It may have been made since the list, or have lost its label.
                let found = self.downstream.find(&format!("{pods}/{}", name(original))).await?;
                match found.filter(|copy| marks::is_copy_of(copy, original)) {
                    Some(_) => Ok(()),
                    None => self.tell(Some(status::lost(original, now))).await,
                }
            }
            Step::Release(original) => self.upstream.delete(&self.pods(), original, Some(0)).await,
        }
    }

    async fn start(&self, original: &Value, ground: Ground<'_>) -> Result<Result<Value, Obstacle>> {
        let (supplies, copy) = match (ground, pod::copy(original, &self.stamp)) {
            (Ok(supplies), Ok(copy)) => (supplies, copy),
            (_, Err(obstacle)) => return Ok(Err(obstacle)),
            (Err(obstacle), _) => return Ok(Err(obstacle.clone())),
        };
        match self.check_supplies(original, supplies).await? {
            Ok(()) => refused(self.downstream.create(&self.copies("pods"), &copy).await),
            Err(obstacle) => Ok(Err(obstacle)),
        }
    }

    fn pods(&self) -> String {
        format!("api/v1/namespaces/{}/pods", self.stamp.origin.namespace)
    }

    /// Writes a pod's status upstream. A pod that has changed meanwhile brings another pass.
    async fn tell(&self, pod: Option<Value>) -> Result<()> {
        let Some(pod) = pod else { return Ok(()) };
        let path = format!("{}/{}/status", self.pods(), name(&pod));
        except(&[404, 409], self.upstream.replace(&path, &pod).await).map(drop)
    }
}
