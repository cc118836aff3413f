//! `GET /clusters/root/tenants?sortBy=&limit=`: the heaviest tenants.

use std::cmp::Reverse;

use axum::http::StatusCode;
use axum::response::Response;
use foldhash::HashMap;
use insula_apis::{ApiError, ClusterId, Resource};
use insula_fairness::Traffic;
use insula_storage::{Size, Snapshot};
use serde_json::{Map, Value, json};
use smol_str::SmolStr;

use super::accept::Syntax;
use super::entrance::USER_TENANT;
use super::{App, Exchange, reply};

const USUAL_ROWS: usize = 20;
const MOST_ROWS: usize = 1000;

type Measure = fn(&Row) -> u64;

/// The fields of a row, by any of which rows can be sorted.
const FIELDS: [(&str, Measure); 10] = [
    ("memoryBytes", |it| it.size.footprint as u64),
    ("jsonBytes", |it| it.size.bytes as u64),
    ("objects", |it| it.size.objects as u64),
    ("workspaces", |it| it.workspaces),
    ("watches", |it| it.traffic.watches as u64),
    ("connections", |it| it.traffic.connections as u64),
    ("requests", |it| it.traffic.requests),
    ("busyMicroseconds", |it| it.traffic.busy.as_micros() as u64),
    ("throttled", |it| it.traffic.throttled),
    ("forbidden", |it| it.traffic.forbidden),
];

#[derive(Default)]
struct Row {
    /// As the scheduler knows it.
    name: SmolStr,
    workspaces: u64,
    size: Size,
    traffic: Traffic,
}

impl Row {
    fn to_value(&self) -> Value {
        let identity = match self.name.strip_prefix(USER_TENANT) {
            Some(user) => ("user", json!(user)),
            None => ("workspace", json!(format!("root:{}", self.name))),
        };
        let fields = FIELDS.iter().map(|(field, measure)| (*field, json!(measure(self))));
        Map::from_iter(fields.chain([identity]).map(|(key, value)| (key.into(), value))).into()
    }
}

fn rows<'a>(
    state: &'a Snapshot,
    traffic: &'a HashMap<SmolStr, Traffic>,
) -> impl Iterator<Item = Row> + 'a {
    let workspaces = state.clusters(None).filter_map(|(id, _)| {
        let (_, place) = state.lineage(id).next().filter(|(_, it)| it.parent == ClusterId::ROOT)?;
        let usage = state.subtree(id);
        Some(Row {
            name: place.name.clone(),
            workspaces: usage.count(&Resource::LOGICAL_CLUSTERS),
            size: usage.size(),
            traffic: traffic.get(&place.name).copied().unwrap_or_default(),
        })
    });
    let users = traffic.iter().filter(|(name, _)| name.starts_with(USER_TENANT));
    workspaces.chain(users.map(|(name, it)| Row {
        name: name.clone(),
        traffic: *it,
        ..Row::default()
    }))
}

/// Holds no more than twice `most` rows at a time.
fn heaviest(mut rows: impl Iterator<Item = Row>, weight: Measure, most: usize) -> Vec<Row> {
    let mut kept = Vec::new();
    while let Some(next) = rows.next() {
        kept.extend([next].into_iter().chain(rows.by_ref().take(most - 1)));
        kept.sort_by_key(|row| (Reverse(weight(row)), row.name.clone()));
        kept.truncate(most);
    }
    kept
}

impl App {
    pub(super) async fn serve_tenants(
        &self,
        exchange: &Exchange<'_>,
    ) -> Result<Response, ApiError> {
        let why = "this tells of every workspace, so only the server's operators may see it";
        let state = exchange.require_operator("/tenants", why)?;
        let wanted = exchange.query.text("sortBy");
        let field = FIELDS.iter().find(|(field, _)| *field == wanted || wanted.is_empty());
        let &(field, weight) = field.ok_or_else(|| {
            let fields = FIELDS.map(|(field, _)| field).join(", ");
            ApiError::bad_request(format_args!("sortBy must be one of {fields}"))
        })?;
        let most = match exchange.query.text("limit") {
            "" => Some(USUAL_ROWS),
            text => text.parse().ok().filter(|most| (1..=MOST_ROWS).contains(most)),
        };
        let most = most.ok_or_else(|| {
            ApiError::bad_request(format_args!("limit must be a number from 1 to {MOST_ROWS}"))
        })?;
        let traffic = self.scheduler.traffic();
        let ranking = move || heaviest(rows(&state, &traffic), weight, most);
        let ranked = self.api.run_aside(ClusterId::ROOT, ranking).await?;
        let items: Vec<_> = ranked.iter().map(Row::to_value).collect();
        Ok(reply::value(StatusCode::OK, &json!({"sortBy": field, "items": items}), Syntax::Json))
    }
}
