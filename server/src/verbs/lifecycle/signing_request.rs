use insula_apis::ClusterId;
use serde_json::{Value, json};

use super::{Attempt, Lifecycle, Outcome};

/// A CertificateSigningRequest records who made it.
pub struct SigningRequest;

impl Lifecycle for SigningRequest {
    fn complete(&self, attempt: &mut Attempt, _: ClusterId, request: &mut Value) -> Outcome {
        let user = attempt.options.user;
        insula_kinds::set_requester(request, &json!(user));
        Ok(())
    }
}
