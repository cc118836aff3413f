//! Label and field selectors.

mod fields;
mod labels;

pub use fields::{FieldSelector, FieldTerm};
pub use labels::LabelSelector;

const MOST_BYTES: usize = 32 << 10;
/// Each is tried on every object of a list, and on every event of a watch.
const MOST_REQUIREMENTS: usize = 256;

fn check_size(text: &str, requirements: usize) -> Result<(), String> {
    if text.len() > MOST_BYTES {
        return Err(format!(
            "the selector has {} bytes, and the limit is {MOST_BYTES}",
            text.len()
        ));
    }
    if requirements > MOST_REQUIREMENTS {
        let limit = format_args!("the limit is {MOST_REQUIREMENTS}");
        return Err(format!("the selector has {requirements} requirements, and {limit}"));
    }
    Ok(())
}
