//! No error or warning here may show a Secret's values.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::{MOST_BYTES, decoded_length, validate_frozen, validate_keys};
use crate::common::pem;
use crate::common::prelude::*;

pub fn kind() -> Kind {
    builtin("v1", "Secret", "secrets", Secret).selectable(&["type"])
}

struct Secret;

impl Rules for Secret {
    fn default(&self, secret: &mut Value) {
        secret.set_default("type", "Opaque");
        if let Some(Value::Object(texts)) = secret.remove_at("stringData") {
            for (key, text) in texts {
                let encoded = BASE64_STANDARD.encode(text.text());
                secret.slot("data").make_object().insert(key, encoded.into());
            }
        }
    }

    fn validate(&self, secret: &Value, write: &Write, errors: &mut FieldErrors) {
        errors.all_immutable(secret, write, &["type"]);
        validate_frozen(secret, write, errors);
        let data = Cursor::named("data", &secret["data"]);
        if validate_keys(data, decoded_length, errors) > MOST_BYTES {
            errors.too_long(data, MOST_BYTES);
        }
        validate_typed(secret, data, errors);
    }

    fn warnings(&self, secret: &Value, _: &Write) -> Vec<String> {
        if secret["type"] != "kubernetes.io/tls" {
            return Vec::new();
        }
        let is_bare = |key: &str| pem::labels(secret["data"][key].text()).is_empty();
        let inputs = [("tls.crt", "certificate"), ("tls.key", "key")];
        let bare = inputs.into_iter().filter(|(key, _)| is_bare(key)).take(1);
        bare.map(|(_, input)| format!("tls: failed to find any PEM data in {input} input"))
            .collect()
    }

    fn columns(&self) -> Vec<Column> {
        table::between([
            table::text("Type", "What the data is for."),
            table::text("Data", "The number of entries."),
        ])
    }

    fn cells(&self, secret: &Value, now: Timestamp) -> Vec<Value> {
        let (purpose, entries) = (secret["type"].text(), secret["data"].count());
        row![table::name(secret), purpose, entries, age_cell(secret, now)]
    }
}

/// Each standard type needs certain entries.
fn validate_typed(secret: &Value, data: Cursor, errors: &mut FieldErrors) {
    let mut require = |keys: [&str; 2]| {
        let missing = keys.into_iter().map(|key| data.key(key)).filter(|entry| !entry.is_set());
        missing.for_each(|entry| errors.required(entry, ""));
    };
    match secret["type"].text().strip_prefix("kubernetes.io/").unwrap_or_default() {
        "tls" => require(["tls.crt", "tls.key"]),
        "basic-auth" if !data.key("username").is_set() && !data.key("password").is_set() => {
            require(["username", "password"]);
        }
        "ssh-auth" => {
            errors.has_text(data.key("ssh-privatekey"));
        }
        "dockercfg" => validate_json(data.key(".dockercfg"), errors),
        "dockerconfigjson" => validate_json(data.key(".dockerconfigjson"), errors),
        "service-account-token" => {
            let root = Cursor::root(secret);
            errors.has_text(
                root.at("metadata.annotations").key("kubernetes.io/service-account.name"),
            );
        }
        _ => {}
    }
}

fn validate_json(entry: Cursor, errors: &mut FieldErrors) {
    if !entry.is_set() {
        return errors.required(entry, "");
    }
    let bytes = BASE64_STANDARD.decode(entry.text()).unwrap_or_default();
    let parsed = serde_json::from_str(&String::from_utf8_lossy(&bytes));
    if !matches!(parsed, Ok(Value::Object(_) | Value::Null)) {
        errors.invalid_as(entry, "<secret contents redacted>", "must be a JSON object");
    }
}
