//! Where a webhook is, and the envelope of what it is sent.

use base64::prelude::{BASE64_STANDARD, Engine};
use insula_apis::json::Json;
use serde::Serialize;
use serde_json::Value;

/// A valid `clientConfig`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ClientConfig {
    /// For a Service, the URL that it would have inside a cluster.
    pub url: String,
    pub service: Option<ServicePort>,
    /// PEM. Empty for the system's authorities.
    pub ca_bundle: Vec<u8>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ServicePort {
    pub namespace: String,
    pub name: String,
    pub port: u16,
}

impl ClientConfig {
    pub fn read(config: &Value) -> Self {
        let stated = &config["service"];
        let service = stated.is_object().then(|| ServicePort {
            namespace: stated["namespace"].text().into(),
            name: stated["name"].text().into(),
            port: stated["port"].int() as u16,
        });
        let url = match &service {
            Some(ServicePort { namespace, name, port }) => {
                format!("https://{name}.{namespace}.svc:{port}{}", stated["path"].text())
            }
            None => config["url"].text().into(),
        };
        let ca_bundle = BASE64_STANDARD.decode(config["caBundle"].text()).unwrap_or_default();
        Self { url, service, ca_bundle: ca_bundle.trim_ascii().into() }
    }
}

/// One version of `AdmissionReview` or `ConversionReview`.
pub struct Envelope {
    api_version: String,
    kind: &'static str,
}

impl Envelope {
    /// Takes the first of a webhook's versions that we know.
    pub fn new(group: &str, kind: &'static str, versions: &Value) -> Self {
        let version = versions.texts().find(|version| matches!(*version, "v1" | "v1beta1"));
        Self { api_version: format!("{group}/{}", version.unwrap_or("v1")), kind }
    }

    /// Replies in `v1beta1` are held to fewer rules.
    pub fn is_strict(&self) -> bool {
        self.api_version.ends_with("/v1")
    }

    pub fn seal(&self, request: impl Serialize) -> Vec<u8> {
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct Review<'a, R> {
            kind: &'a str,
            api_version: &'a str,
            request: R,
        }
        let review = Review { kind: self.kind, api_version: &self.api_version, request };
        serde_json::to_vec(&review).expect("JSON values serialise")
    }

    /// The `response` of a reply to the request with this UID. `if_absent` is the error for none.
    pub fn open(&self, mut reply: Value, uid: &str, if_absent: &str) -> Result<Value, String> {
        let response = reply.remove_at("response").filter(Value::is_object).ok_or(if_absent)?;
        if !self.is_strict() {
            return Ok(response);
        }
        if response["uid"] != uid {
            return Err(format!("expected response.uid={uid:?}, got {:?}", response["uid"].text()));
        }
        let (api_version, kind) = (reply["apiVersion"].text(), reply["kind"].text());
        if (api_version, kind) != (&self.api_version, self.kind) {
            return Err(format!(
                "expected webhook response of {}, Kind={}, got {}, Kind={kind}",
                self.api_version,
                self.kind,
                if api_version.is_empty() { "/" } else { api_version },
            ));
        }
        Ok(response)
    }
}
