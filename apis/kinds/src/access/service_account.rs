use insula_apis::kind::Subresource;

use crate::common::prelude::*;

const ENFORCE_MOUNTABLE: &str = "kubernetes.io/enforce-mountable-secrets";

pub fn kind() -> Kind {
    let kind = builtin("v1", "ServiceAccount", "serviceaccounts", ServiceAccount)
        .short(&["sa"])
        .conduct(|conduct| conduct.returns_deleted = true);
    let body = Some(("authentication.k8s.io/v1", "TokenRequest"));
    Kind { subresources: vec![Subresource { name: "token", verbs: &["create"], body }], ..kind }
}

struct ServiceAccount;

impl Rules for ServiceAccount {
    fn prepare(&self, account: &mut Value, _: &Write) {
        for secret in account.items_mut("secrets") {
            secret.make_object().retain(|field, _| field == "name");
        }
    }

    fn warnings(&self, account: &Value, write: &Write) -> Vec<String> {
        let enforces = |account: &Value| annotation(account, ENFORCE_MOUNTABLE).is_some();
        if !enforces(account) || write.old.is_some_and(enforces) {
            return Vec::new();
        }
        vec![format!(
            "metadata.annotations[{ENFORCE_MOUNTABLE}]: deprecated in v1.32+; prefer separate \
             namespaces to isolate access to mounted secrets"
        )]
    }

    fn columns(&self) -> Vec<Column> {
        table::between([table::text("Secrets", "The number of secrets that it lists.")])
    }

    fn cells(&self, account: &Value, now: Timestamp) -> Vec<Value> {
        row![table::name(account), account["secrets"].count(), age_cell(account, now)]
    }
}
