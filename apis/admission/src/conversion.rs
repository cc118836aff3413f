//! A definition's conversion webhook: what it is sent, and what it may answer.

use insula_apis::json::Json;
use insula_apis::{Cursor, FieldErrors, meta};
use serde::Serialize;
use serde_json::Value;

use crate::ClientConfig;
use crate::client::Envelope;

pub struct Conversion {
    pub client: ClientConfig,
    envelope: Envelope,
}

impl Conversion {
    /// Reads a valid definition's `spec`.
    pub fn of(spec: &Value) -> Option<Self> {
        let webhook = spec.at("conversion.webhook");
        let versions = &webhook["conversionReviewVersions"];
        (spec.at("conversion.strategy") == "Webhook").then(|| Self {
            client: ClientConfig::read(&webhook["clientConfig"]),
            envelope: Envelope::new("apiextensions.k8s.io", "ConversionReview", versions),
        })
    }

    pub fn review(&self, uid: &str, objects: &[&mut Value], api_version: &str) -> Vec<u8> {
        #[derive(Serialize)]
        struct Request<'a, O> {
            uid: &'a str,
            #[serde(rename = "desiredAPIVersion")]
            api_version: &'a str,
            objects: O,
        }
        self.envelope.seal(Request { uid, api_version, objects })
    }

    /// Replaces the objects with what the reply has for them. An error goes on from the words
    /// "conversion webhook for KIND".
    pub fn accept(
        &self,
        uid: &str,
        reply: Value,
        objects: &mut [&mut Value],
        api_version: &str,
    ) -> Result<(), String> {
        let failed = |why| format!("failed: {why}");
        let mut response =
            self.envelope.open(reply, uid, "no response provided").map_err(failed)?;
        match (response.at("result.status").text(), response.at("result.message").text()) {
            ("Success", _) => {}
            (status, "") => {
                return Err(failed(format!(
                    "response.result.status was '{status}', not 'Success'"
                )));
            }
            (_, message) => return Err(failed(message.into())),
        }
        let converted = response.items_mut("convertedObjects");
        if converted.len() != objects.len() {
            return Err(format!(
                "returned {} objects, expected {}",
                converted.len(),
                objects.len()
            ));
        }
        for (original, converted) in objects.iter_mut().zip(converted) {
            check_identity(original, converted, api_version)?;
            restore_metadata(original, converted)
                .map_err(|why| format!("returned invalid metadata: {why}"))?;
            **original = converted.take();
        }
        Ok(())
    }
}

fn check_identity(original: &Value, converted: &Value, api_version: &str) -> Result<(), String> {
    let kind = original["kind"].text();
    for (what, field, expected) in
        [("groupVersion", "apiVersion", api_version), ("kind", "kind", kind)]
    {
        if converted[field] != expected {
            return Err(format!(
                "returned invalid object at index 0: invalid {what} (expected {expected}, received {})",
                converted[field].text()
            ));
        }
    }
    for (what, field) in [("name", "name"), ("namespace", "namespace"), ("UID", "uid")] {
        let [before, after] = [original, converted].map(|it| it["metadata"][field].text());
        if before != after {
            return Err(format!(
                "returned invalid object: must have the same {what}: {before} != {after}"
            ));
        }
    }
    Ok(())
}

/// Of the metadata, a conversion may change only labels and annotations.
fn restore_metadata(original: &Value, converted: &mut Value) -> Result<(), String> {
    let proposed = converted.remove_at("metadata").filter(Value::is_object);
    let mut proposed = proposed.ok_or("missing metadata in converted object")?;
    let (mut kept, mut errors) = (original["metadata"].clone(), FieldErrors::default());
    for field in ["labels", "annotations"] {
        let (path, map) = (format!("metadata.{field}"), proposed[field].take());
        if !(map.is_null() || map.is_object()) || map.entries().any(|(_, it)| !it.is_string()) {
            return Err(format!("{path} must be a map of strings in converted object"));
        }
        match field {
            _ if map == kept[field] => {}
            "labels" => meta::validate_labels(Cursor::named(&path, &map), &mut errors),
            _ => meta::validate_annotations(Cursor::named(&path, &map), &mut errors),
        }
        kept.set(field, Some(map).filter(|map| map.count() > 0));
    }
    converted["metadata"] = kept;
    if errors.is_empty() { Ok(()) } else { Err(errors.to_string()) }
}
