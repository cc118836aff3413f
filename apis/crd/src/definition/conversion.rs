//! `spec.conversion`.

use base64::prelude::{BASE64_STANDARD, Engine};
use insula_apis::json::Json;
use insula_apis::{Cursor, FieldErrors, webhook};
use serde_json::Value;

use super::spec::require_one_of;
use crate::naming::is_established;

pub fn default(conversion: &mut Value) {
    if conversion.is_null() {
        conversion.set("strategy", "None");
    }
    if conversion["webhook"].entries().all(|(_, value)| value.is_null()) {
        conversion.remove_at("webhook");
    }
    if let Some(service) = conversion.at_mut("webhook.clientConfig.service") {
        service.set_default("port", 443);
    }
}

pub fn validate(conversion: Cursor, old_crd: Option<&Value>, errors: &mut FieldErrors) {
    let (strategy, webhook) = (conversion.field("strategy"), &conversion.value["webhook"]);
    require_one_of(strategy, &["None", "Webhook"], errors);
    let client = Cursor::named("spec.conversion.webhookClientConfig", &webhook["clientConfig"]);
    let versions = &webhook["conversionReviewVersions"];
    let versions = Cursor::named("spec.conversion.conversionReviewVersions", versions);
    if strategy.text() != "Webhook" {
        for field in
            [client, versions].into_iter().filter(|it| it.value.is_object() || it.count() > 0)
        {
            errors.forbidden(field, "should not be set when strategy is not set to Webhook");
        }
        return;
    }
    match client.set() {
        Some(client) => webhook::validate_client(client, errors),
        None => errors.required(client, "required when strategy is set to Webhook"),
    }
    // Installers create a definition with a placeholder, and inject the certificate later.
    let had_good_bundle = |old: &Value| {
        is_established(old)
            && is_good_bundle(old.at("spec.conversion.webhook.clientConfig.caBundle"))
    };
    let bundle = client.field("caBundle");
    if old_crd.is_some_and(had_good_bundle) && !is_good_bundle(bundle.value) {
        errors.invalid(
            bundle,
            "unable to load root certificates: unable to parse bytes as PEM block",
        );
    }
    webhook::validate_review_versions(versions, "", errors);
}

/// Whether a bundle is absent, or holds a PEM certificate.
fn is_good_bundle(bundle: &Value) -> bool {
    let pem = BASE64_STANDARD.decode(bundle.text()).unwrap_or_default();
    let holds_der = |block: &str| {
        let (body, _) = block.split_once("-----END CERTIFICATE-----")?;
        let der = BASE64_STANDARD.decode(body.split_whitespace().collect::<String>()).ok()?;
        der.starts_with(&[0x30]).then_some(())
    };
    let pem = String::from_utf8_lossy(&pem);
    pem.is_empty() || pem.split("-----BEGIN CERTIFICATE-----").skip(1).find_map(holds_der).is_some()
}
