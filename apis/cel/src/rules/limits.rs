//! The limits on estimated cost, for one expression and for a whole schema.

use std::cmp::Reverse;

use insula_apis::{Cursor, FieldErrors};

const PER_EXPRESSION: u64 = 10_000_000;
const PER_SCHEMA: u64 = 100_000_000;
/// How many of the costliest expressions are named when a schema costs too much.
const BLAMED: usize = 4;

#[derive(Default)]
pub struct Estimates {
    total: u64,
    costly: Vec<(u64, String)>,
}

impl Estimates {
    /// `field` is `rule` or `messageExpression`.
    pub fn add(&mut self, rule: Cursor, field: &str, cost: u64, errors: &mut FieldErrors) {
        if cost > PER_EXPRESSION {
            let name = format!("estimated {field} cost");
            errors.forbidden(rule.at(field), excess(&name, cost, PER_EXPRESSION));
        }
        self.total = self.total.saturating_add(cost);
        if cost >= PER_SCHEMA / 100 {
            self.costly.push((cost, rule.at(field).to_string()));
            self.costly.sort_by_key(|(cost, _)| Reverse(*cost));
            self.costly.truncate(BLAMED);
        }
    }

    pub fn check_total(&self, schema: Cursor, errors: &mut FieldErrors) {
        if self.total <= PER_SCHEMA {
            return;
        }
        let blame = "contributed to estimated rule cost total exceeding cost limit for entire \
                     OpenAPIv3 schema";
        self.costly.iter().for_each(|(_, path)| errors.forbidden(path, blame));
        let name = "x-kubernetes-validations estimated rule cost total for entire OpenAPIv3 schema";
        errors.forbidden(schema, excess(name, self.total, PER_SCHEMA));
    }
}

fn excess(name: &str, cost: u64, limit: u64) -> String {
    let factor = match cost as f64 / limit as f64 {
        factor @ ..1.5 => format!("{factor:.6}"),
        factor @ ..=100.0 => format!("{factor:.1}"),
        _ => "more than 100".to_owned(),
    };
    format!(
        "{name} exceeds budget by factor of {factor}x (try simplifying the rule, or adding \
         maxItems, maxProperties, and maxLength where arrays, maps, and strings are declared)"
    )
}
