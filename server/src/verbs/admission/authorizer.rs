//! The `authorizer` of CEL expressions.

use insula_access::{Action, Rights};
use insula_admission::{Decision, Question};
use insula_apis::User;
use insula_apis::user::SERVICE_ACCOUNT_PREFIX;

use crate::verbs::Attempt;

impl Attempt<'_> {
    pub(super) fn decide(&self, question: &Question) -> Decision {
        let account = question.service_account.as_ref().map(|(namespace, name)| {
            let name = format!("{SERVICE_ACCOUNT_PREFIX}{namespace}:{name}");
            let mut account = User::authenticated(&name, User::service_account_groups(namespace));
            account.settle_in(self.cluster);
            account
        });
        let rights = match &account {
            Some(account) => Rights::of(account, &self.state, self.cluster),
            None => self.rights(),
        };
        let Question { verb, path, group, resource, subresource, namespace, name, .. } = question;
        let path = Some(path.as_str()).filter(|path| !path.is_empty());
        let grant = rights.grant(&Action {
            verb,
            group,
            plural: resource,
            subresource,
            namespace,
            name,
            path,
        });
        Decision {
            allowed: grant.is_some(),
            reason: grant.map(|it| it.to_string()).unwrap_or_default(),
        }
    }
}
