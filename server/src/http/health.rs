//! `/livez`, `/readyz` and `/healthz`. Anybody may ask, so they name checks and give no reasons.

use std::collections::BTreeSet;
use std::sync::atomic::Ordering::Relaxed;

use axum::http::{HeaderValue, StatusCode, header};
use axum::response::Response;

use super::query::Query;
use super::{App, reply};

const WITHHELD: &str = "reason withheld";

impl App {
    /// Each check's name, and whether it passes. None waits for anything.
    fn checks(&self, probe: &str) -> Vec<(&'static str, bool)> {
        let (store, controllers) = (&self.api.store, &self.api.meters.controllers);
        // A server is dead only of what a restart would cure.
        let mut checks = vec![
            ("ping", true),
            ("committer", !store.has_crashed()),
            ("controllers", !controllers.has_crashed.load(Relaxed)),
        ];
        if probe != "livez" {
            checks.push(("store", store.failure().is_none()));
            checks.extend(store.has_contact().map(|has_contact| ("etcd", has_contact)));
        }
        if probe == "readyz" {
            checks.push(("shutdown", !self.is_stopping()));
        }
        checks
    }

    pub(super) fn health(&self, probe: &str, check: &str, query: &Query) -> Response {
        let checks = self.checks(probe);
        let (code, text) = match checks.iter().find(|(name, _)| *name == check) {
            None if check.is_empty() => summary(probe, &checks, query),
            None => (StatusCode::NOT_FOUND, "404 page not found\n".into()),
            Some((_, true)) => (StatusCode::OK, "ok".into()),
            Some((_, false)) => {
                (StatusCode::INTERNAL_SERVER_ERROR, format!("internal server error: {WITHHELD}\n"))
            }
        };
        let mut response = reply::respond(code, "text/plain; charset=utf-8", text);
        // It may quote the query.
        let nosniff = HeaderValue::from_static("nosniff");
        response.headers_mut().insert(header::X_CONTENT_TYPE_OPTIONS, nosniff);
        response
    }
}

fn summary(probe: &str, checks: &[(&str, bool)], query: &Query) -> (StatusCode, String) {
    let mut excluded: BTreeSet<_> = query.all("exclude").collect();
    let (mut lines, mut has_failed) = (String::new(), false);
    for (name, passes) in checks {
        lines += &if excluded.remove(name) {
            format!("[+]{name} excluded: ok\n")
        } else if *passes {
            format!("[+]{name} ok\n")
        } else {
            has_failed = true;
            format!("[-]{name} failed: {WITHHELD}\n")
        };
    }
    if !excluded.is_empty() {
        let names = excluded.iter().map(|name| format!("{name:?}")).collect::<Vec<_>>().join(",");
        lines += &format!("warn: some health checks cannot be excluded: no matches for {names}\n");
    }
    if has_failed {
        (StatusCode::INTERNAL_SERVER_ERROR, format!("{lines}{probe} check failed\n"))
    } else if query.stated_flag("verbose").is_some() {
        (StatusCode::OK, format!("{lines}{probe} check passed\n"))
    } else {
        (StatusCode::OK, "ok".into())
    }
}
