use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use insula_apis::Resource;
use insula_storage::Cluster;

pub(crate) type Concern = Arc<dyn Fn(&Resource) -> bool + Send + Sync>;

/// When a workspace needs a controller. Where it does not, the controller takes no memory at all.
#[derive(Clone)]
pub struct Demand {
    pub(crate) resources: Vec<Resource>,
    pub(crate) concern: Option<Concern>,
    test: Arc<dyn Fn(&Cluster) -> bool + Send + Sync>,
    pub(crate) is_lasting: bool,
}

impl Demand {
    /// While the workspace has an object of one of these resources. The controller may be stopped
    /// before it has seen the last of them go.
    pub fn of(resources: impl IntoIterator<Item = Resource>) -> Self {
        let resources = resources.into_iter().collect();
        Self { resources, concern: None, test: Arc::new(|_| false), is_lasting: false }
    }

    /// While `test` holds, for resources that cannot be named beforehand. It is asked when kinds
    /// are defined or changed, and when an object comes or goes whose resource is of `concern`.
    /// That runs as changes are published, so it should only compare.
    pub fn when(
        concern: impl Fn(&Resource) -> bool + Send + Sync + 'static,
        test: impl Fn(&Cluster) -> bool + Send + Sync + 'static,
    ) -> Self {
        Self { concern: Some(Arc::new(concern)), test: Arc::new(test), ..Self::of([]) }
    }

    /// Also while those objects have left work behind. Once that is done, the controller calls
    /// [`Workspace::review_demand`](crate::Workspace::review_demand).
    pub fn or_while(self, lingers: fn(&Cluster) -> bool) -> Self {
        let test = self.test;
        Self { test: Arc::new(move |view| test(view) || lingers(view)), ..self }
    }

    /// Once started, the controller stays until the workspace goes.
    pub fn lasting(self) -> Self {
        Self { is_lasting: true, ..self }
    }

    pub(crate) fn holds(&self, view: &Cluster) -> bool {
        self.resources.iter().any(|resource| view.count(resource, "") > 0)
            || catch_unwind(AssertUnwindSafe(|| (self.test)(view))).unwrap_or(true)
    }
}
