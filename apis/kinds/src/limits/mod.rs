//! Kinds that bound what a namespace may use. Quota is enforced in the commit, not here.

mod limit_range;
pub mod ranger;
mod resource_quota;

use insula_apis::Kind;

pub fn kinds() -> [Kind; 2] {
    [limit_range::kind(), resource_quota::kind()]
}
