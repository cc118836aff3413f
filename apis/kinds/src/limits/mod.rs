//! Kinds that bound what a namespace may use. Enforcing them happens elsewhere.

mod limit_range;
mod resource_quota;

use insula_apis::Kind;

pub fn kinds() -> [Kind; 2] {
    [limit_range::kind(), resource_quota::kind()]
}
