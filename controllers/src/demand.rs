use insula_apis::Resource;
use insula_storage::Cluster;

/// When a workspace needs a controller. Where it does not, the controller takes no memory at all.
#[derive(Clone, Debug)]
pub struct Demand {
    pub(crate) resources: Vec<Resource>,
    lingers: fn(&Cluster) -> bool,
}

impl Demand {
    /// While the workspace has an object of one of these resources. The controller may be stopped
    /// before it has seen the last of them go.
    pub fn of(resources: impl IntoIterator<Item = Resource>) -> Self {
        Self { resources: resources.into_iter().collect(), lingers: |_| false }
    }

    /// Also while those objects have left work behind. Once that is done, the controller calls
    /// [`Workspace::review_demand`](crate::Workspace::review_demand).
    pub fn or_while(self, lingers: fn(&Cluster) -> bool) -> Self {
        Self { lingers, ..self }
    }

    pub(crate) fn holds(&self, view: &Cluster) -> bool {
        self.resources.iter().any(|resource| view.count(resource, "") > 0) || (self.lingers)(view)
    }
}
