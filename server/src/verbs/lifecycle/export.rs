//! APIResourceSchema, and APIExport with its identity and its slice.

use base64::prelude::{BASE64_STANDARD, Engine};
use insula_apis::json::Json;
use insula_apis::metadata::is_terminating;
use insula_apis::{ApiError, ClusterId, Cursor, FieldErrors, Kind, Resource};
use insula_exports::{Export, SLICES, verify_identity};
use insula_native::NotReady;
use insula_storage::{Check, Cluster, Key};
use serde_json::{Value, json};

use super::binding::annotate_path;
use super::definition::check_resource;
use super::{Attempt, Lifecycle, Outcome, path_of};

const IDENTITY_NAMESPACE: &str = "kcp-system";
const SECRET_REFERENCE: &str = "spec.identity.secretRef";
const SKIP_SLICE_ANNOTATION: &str = "apiexports.apis.kcp.io/skip-endpointslice";

pub struct Schema;

impl Lifecycle for Schema {
    fn admit(
        &self,
        attempt: &mut Attempt,
        kind: &Kind,
        schema: &mut Value,
        _: Option<&Value>,
    ) -> Outcome {
        check_resource(&attempt.api.catalog, &schema["spec"]).map_err(|why| {
            ApiError::forbidden(&kind.resource, schema.at("metadata.name").text(), why)
        })
    }
}

pub struct ApiExport;

impl Lifecycle for ApiExport {
    fn admit(
        &self,
        attempt: &mut Attempt,
        kind: &Kind,
        export: &mut Value,
        old: Option<&Value>,
    ) -> Outcome {
        if let Some(reference) = old.map(|old| old.at(SECRET_REFERENCE)).filter(|it| it.is_object())
        {
            export.set_default(SECRET_REFERENCE, reference.clone());
        }
        let mut errors = FieldErrors::default();
        let claims = Cursor::named("spec.permissionClaims", export.at("spec.permissionClaims"));
        for claim in claims.items().filter(|it| it.field("identityHash").text().is_empty()) {
            let resource =
                Resource::new(claim.field("group").text(), claim.field("resource").text());
            if !attempt.api.catalog.is_built_in(&resource)
                && resource.group() != insula_exports::GROUP
            {
                let why = "identityHash is required for API types that are not built-in";
                errors.invalid(claim.field("identityHash").holding(&"".into()), why);
            }
        }
        match errors.is_empty() {
            true => Ok(()),
            false => {
                Err(ApiError::forbidden(&kind.resource, export.at("metadata.name").text(), errors))
            }
        }
    }

    fn conclude(
        &self,
        attempt: &mut Attempt,
        _: &Kind,
        export: &mut Value,
        old: Option<&Value>,
    ) -> Outcome {
        if old.is_some() { self.complete(attempt, attempt.cluster, export) } else { Ok(()) }
    }

    fn complete(&self, attempt: &mut Attempt, cluster: ClusterId, export: &mut Value) -> Outcome {
        annotate_path(attempt, cluster, export);
        let view = attempt.state.cluster(cluster).cloned().unwrap_or_default();
        let workspace = view.get(&Key::LOGICAL_CLUSTER).filter(|it| !it.meta().is_terminating());
        let home = workspace.filter(|_| cluster == attempt.cluster && !is_terminating(export));
        let mut generated = None;
        if let Some(workspace) = home {
            attempt.require(Check::Alive(workspace.clone()));
            generated = generate_secret(attempt, &view, export)?;
            ensure_slice(attempt, &view, export)?;
        }
        let key = Export::secret_of(export);
        let secret = generated.or_else(|| view.get(&key).map(|secret| secret.value()));
        let absent = || match key.name.as_str() {
            "" => NotReady::new(
                "IdentityGenerationFailed",
                format!("no Secret can be made in {IDENTITY_NAMESPACE} now"),
            ),
            name => NotReady::new(
                "IdentityVerificationFailed",
                format!("the Secret {}/{name} does not exist", key.namespace),
            ),
        };
        verify_identity(export, secret.as_ref().ok_or_else(absent), attempt.now);
        Ok(())
    }
}

/// Gives an export that names no Secret the one with its own name. Returns that, if it is new.
fn generate_secret(
    attempt: &mut Attempt,
    view: &Cluster,
    export: &mut Value,
) -> Result<Option<Value>, ApiError> {
    if export.at(SECRET_REFERENCE).is_object() {
        return Ok(None);
    }
    match view.get(&Key::namespace(IDENTITY_NAMESPACE)) {
        Some(namespace) if namespace.meta().is_terminating() => return Ok(None),
        Some(namespace) => attempt.require(Check::Alive(namespace.clone())),
        None => {
            let metadata = json!({"name": IDENTITY_NAMESPACE});
            attempt.seed(
                attempt.cluster,
                json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}),
            )?;
        }
    }
    let name = export.at("metadata.name").text().to_owned();
    let place = json!({"namespace": IDENTITY_NAMESPACE, "name": name});
    export.set(SECRET_REFERENCE, place.clone());
    if view.get(&Key::new(&Resource::SECRETS, IDENTITY_NAMESPACE, &name)).is_some() {
        return Ok(None);
    }
    // Text, so that it can be copied into a manifest.
    let key = BASE64_STANDARD.encode(rand::random::<[u8; 32]>());
    let data = json!({"key": BASE64_STANDARD.encode(key)});
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": place, "data": data});
    attempt.seed(attempt.cluster, secret.clone()).map(|_| Some(secret))
}

fn ensure_slice(attempt: &mut Attempt, view: &Cluster, export: &Value) -> Outcome {
    let meta = &export["metadata"];
    let exists = view.get(&Key::new(&SLICES, "", meta["name"].text())).is_some();
    if exists || meta["annotations"].get(SKIP_SLICE_ANNOTATION).is_some() {
        return Ok(());
    }
    let owner = json!({
        "apiVersion": "apis.kcp.io/v1alpha2", "kind": "APIExport", "name": meta["name"], "uid": meta["uid"],
        "controller": true,
    });
    let slice = json!({
        "apiVersion": "apis.kcp.io/v1alpha1",
        "kind": "APIExportEndpointSlice",
        "metadata": {"name": meta["name"], "ownerReferences": [owner]},
        "spec": {"export": {"path": path_of(view), "name": meta["name"]}},
    });
    attempt.seed(attempt.cluster, slice).map(drop)
}
