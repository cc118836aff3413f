//! ComponentStatus. A workspace has no scheduler, controller manager or etcd to report on, so its
//! list is always empty.

use crate::common::prelude::*;

pub(super) fn kind() -> Kind {
    let kind = builtin("v1", "ComponentStatus", "componentstatuses", ComponentStatus)
        .short(&["cs"])
        .cluster_scoped()
        .conduct(|conduct| conduct.read_only = true);
    Kind { deprecation: Some("v1 ComponentStatus is deprecated in v1.19+".into()), ..kind }
}

struct ComponentStatus;

impl Rules for ComponentStatus {
    fn columns(&self) -> Vec<Column> {
        vec![
            Column::name(),
            table::text("Status", "Whether the component is healthy."),
            table::text("Message", "What its health check answered."),
            table::text("Error", "Why its health check failed."),
        ]
    }
}
