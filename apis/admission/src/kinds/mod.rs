//! Defaults, validation and columns of the kinds in `admissionregistration.k8s.io/v1`.

mod binding;
mod matching;
mod policy;
mod webhooks;

use insula_kinds::common::prelude::*;

use self::webhooks::Configuration;
use crate::{BINDINGS, GROUP, MUTATING_WEBHOOKS, POLICIES, VALIDATING_WEBHOOKS};

/// In the order of discovery.
pub fn kinds() -> [Kind; 4] {
    let v1 = &format!("{GROUP}/v1");
    let [mutating, validating] = [true, false].map(|is_mutating| Configuration { is_mutating });
    [
        builtin(v1, "MutatingWebhookConfiguration", MUTATING_WEBHOOKS.plural(), mutating),
        builtin(v1, "ValidatingAdmissionPolicy", POLICIES.plural(), policy::Policy).with_status(),
        builtin(v1, "ValidatingAdmissionPolicyBinding", BINDINGS.plural(), binding::Binding),
        builtin(v1, "ValidatingWebhookConfiguration", VALIDATING_WEBHOOKS.plural(), validating),
    ]
    .map(|kind| Kind { categories: vec!["api-extensions".into()], ..kind })
    .map(|kind| kind.cluster_scoped().with_generation().conduct(|it| it.requires_version = true))
}
