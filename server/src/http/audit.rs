//! The audit log: one line of `audit.k8s.io/v1` JSON for each request, at the level Metadata.

use std::collections::BTreeMap;
use std::fs::OpenOptions;
use std::io::{self, Write};
use std::net::IpAddr;
use std::path::Path;
use std::sync::Arc;

use axum::http::request::Parts;
use axum::http::{HeaderValue, header};
use axum::response::Response;
use insula_apis::json::Json;
use insula_apis::time::Clock;
use insula_apis::{ApiError, User};
use insula_storage::Snapshot;
use parking_lot::Mutex;
use serde_json::{Value, json};
use smol_str::SmolStr;

use super::entrance::Pass;
use super::header_text;
use super::intent::Intent;
use crate::verbs::{new_uid, path_of};

const WORKSPACE: &str = "tenancy.kcp.io/workspace";
/// As in nginx: the client hung up before the reply. A write may still have been made.
const ABANDONED: u16 = 499;

pub struct AuditLog {
    out: Mutex<Box<dyn Write + Send>>,
    clock: Arc<dyn Clock>,
}

/// Is logged as complete when it is dropped, however its request ended.
pub struct Record {
    log: Arc<AuditLog>,
    event: Value,
}

/// On the reply to a create, whose URL does not name its object.
#[derive(Clone)]
pub struct CreatedName(pub SmolStr);

impl AuditLog {
    /// `-` is standard output.
    pub fn open(path: &Path, clock: Arc<dyn Clock>) -> io::Result<Self> {
        let mut options = OpenOptions::new();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        let out: Box<dyn Write + Send> = match path == "-" {
            true => Box::new(io::stdout()),
            false => Box::new(options.create(true).append(true).open(path)?),
        };
        Ok(Self { out: Mutex::new(out), clock })
    }

    fn now(&self) -> String {
        format!("{:.6}", self.clock.now())
    }

    pub fn begin(
        self: &Arc<Self>,
        head: &Parts,
        peer: IpAddr,
        workspace: Option<&str>,
        intent: &Intent,
    ) -> Box<Record> {
        let action = intent.action();
        let mut event = json!({
            "kind": "Event",
            "apiVersion": "audit.k8s.io/v1",
            "level": "Metadata",
            "auditID": new_uid(),
            "requestURI": head.uri.path_and_query().map(|it| it.as_str()),
            "verb": action.verb,
            "user": {},
            "sourceIPs": [peer],
            "responseStatus": {"metadata": {}, "code": ABANDONED},
            "requestReceivedTimestamp": self.now(),
            "annotations": {},
        });
        event.set("userAgent", header_text(head, header::USER_AGENT));
        let parts = [
            ("resource", action.plural),
            ("namespace", action.namespace),
            ("name", action.name),
            ("apiGroup", action.group),
            ("apiVersion", &intent.version),
            ("subresource", action.subresource),
        ];
        for (field, text) in parts.into_iter().filter(|(_, text)| !text.is_empty()) {
            event["objectRef"][field] = text.into();
        }
        let mut record = Box::new(Record { log: self.clone(), event });
        workspace.into_iter().for_each(|as_asked| record.annotate(WORKSPACE, as_asked));
        record
    }
}

impl Record {
    fn annotate(&mut self, key: &str, value: impl Into<Value>) {
        self.event["annotations"][key] = value.into();
    }

    pub fn authenticated(&mut self, user: &User) {
        self.event["user"] = json!(user);
        self.annotate("authorization.k8s.io/decision", "forbid");
    }

    pub fn entered(&mut self, pass: &Pass, state: &Snapshot) {
        self.event.set("impersonatedUser", json!(pass.impersonated()));
        if let Some((id, path)) =
            pass.cluster.and_then(|id| Some((id, path_of(state.cluster(id)?)?)))
        {
            self.annotate("kcp.io/cluster", id.as_str());
            self.annotate("kcp.io/path", path);
            self.annotate(WORKSPACE, path);
        }
    }

    pub fn authorized(&mut self, reason: String) {
        self.annotate("authorization.k8s.io/decision", "allow");
        self.annotate("authorization.k8s.io/reason", reason);
    }

    /// Tenants choose these keys, so none replaces one of the server's.
    pub fn admitted(&mut self, annotations: BTreeMap<String, String>) {
        for (key, value) in annotations {
            self.event["annotations"].make_object().entry(key).or_insert(value.into());
        }
    }

    /// Leaves out the message, which can quote what was sent.
    pub fn refused(&mut self, error: &ApiError) {
        self.event.set("responseStatus.status", "Failure");
        self.event.set("responseStatus.reason", json!(error.reason));
    }

    pub fn answered(&mut self, response: &mut Response) {
        self.event.set("responseStatus.code", response.status().as_u16());
        if let Some(CreatedName(name)) = response.extensions().get() {
            self.event.set("objectRef.name", name.as_str());
        }
        if let Ok(id) = HeaderValue::from_str(self.event["auditID"].text()) {
            response.headers_mut().insert("audit-id", id);
        }
        if self.event["verb"] == "watch" && response.status().is_success() {
            self.write("ResponseStarted");
        }
    }

    fn write(&mut self, stage: &str) {
        self.event.set("stage", stage);
        self.event.set("stageTimestamp", self.log.now());
        let line = format!("{}\n", self.event);
        if let Err(error) = self.log.out.lock().write_all(line.as_bytes()) {
            tracing::error!(%error, "cannot write to the audit log");
        }
    }
}

impl Drop for Record {
    fn drop(&mut self) {
        self.write("ResponseComplete");
    }
}
