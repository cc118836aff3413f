//! The patches that know nothing of owners. After an error the object may be half patched.

mod directives;
mod json;
mod list_order;
mod merge;
mod strategic;
#[cfg(test)]
mod tests;

use std::fmt::Display;

use insula_apis::{ApiError, Reason};

pub use json::json_patch;
pub use merge::merge_patch;
pub use strategic::strategic_merge_patch;

/// A well-formed patch that does not fit the object. Upstream's message ends before the cause.
fn rejected(cause: impl Display) -> ApiError {
    let message = "the server rejected our request due to an error in our request";
    ApiError::new(Reason::Invalid, format_args!("{message}: {cause}")).with_details(|_| {})
}

/// Bounds the work of a patch whose many small steps each touch something large.
struct Effort(usize);

impl Effort {
    fn spend(&mut self, amount: usize) -> Result<(), ApiError> {
        let refusal = "the patch reworks large values too many times; split it up";
        let left = self.0.checked_sub(amount);
        self.0 = left.ok_or_else(|| ApiError::new(Reason::RequestEntityTooLarge, refusal))?;
        Ok(())
    }
}
