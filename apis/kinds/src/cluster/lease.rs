use crate::common::prelude::*;

pub fn kind() -> Kind {
    builtin("coordination.k8s.io/v1", "Lease", "leases", Lease).conduct(|conduct| {
        conduct.creates_on_update = true;
        conduct.requires_version = true;
        conduct.takes_any_finalizer = true;
    })
}

struct Lease;

impl Rules for Lease {
    /// Coordinated leader election is off.
    fn prepare(&self, lease: &mut Value, _: &Write) {
        lease.remove_at("spec.strategy");
        lease.remove_at("spec.preferredHolder");
    }

    fn validate(&self, lease: &Value, _: &Write, errors: &mut FieldErrors) {
        let spec = Cursor::named("spec", &lease["spec"]);
        let duration = spec.at("leaseDurationSeconds");
        if duration.is_set() && duration.int() <= 0 {
            errors.invalid(duration, "must be greater than 0");
        }
        errors.non_negative(spec.at("leaseTransitions"));
    }

    fn columns(&self) -> Vec<Column> {
        table::between([table::text("Holder", "Who holds the lease.")])
    }

    fn cells(&self, lease: &Value, now: Timestamp) -> Vec<Value> {
        row![table::name(lease), lease.at("spec.holderIdentity").text(), age_cell(lease, now)]
    }
}
