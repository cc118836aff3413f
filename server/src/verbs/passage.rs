//! What a view adds to a write.

use std::sync::Arc;

use insula_apis::ApiError;
use insula_storage::{Check, Write};
use smol_str::SmolStr;

use super::{Attempt, Call};
use crate::tenancy::Duty;
use crate::views::Window;

impl Attempt<'_> {
    /// The initializer or terminator whose URL the write comes through.
    pub(super) fn finishes(&self) -> Option<&(&'static Duty, SmolStr)> {
        self.options.passage?.permit.finishes.as_ref()
    }

    /// Has the view, if there is one, permit the write on this attempt's snapshot, and has the
    /// commit check what that rested on. An object that is not shown is not there.
    pub(super) fn pass_through_view(
        &mut self,
        call: &Call,
    ) -> Result<Option<Arc<dyn Window>>, ApiError> {
        let Some(passage) = self.options.passage else { return Ok(None) };
        let permit = passage.view.permit(&passage.visit(&self.api.catalog, &self.state))?;
        permit.rests_on.into_iter().for_each(|object| self.require(Check::Unchanged(object)));
        match (&permit.window, self.view.get(&call.key())) {
            (Some(window), Some(old)) if !window.shows(&self.view, old) => Err(call.not_found()),
            _ => Ok(permit.window),
        }
    }

    /// Judges what is staged for the call's resource. What accompanies that is the server's work.
    pub(super) fn stay_within(&self, window: &dyn Window, call: &Call) -> Result<(), ApiError> {
        let stored = self.staged().iter().filter_map(|write| match write {
            Write::Create(new) | Write::Update(new, _) | Write::Amend(new) => Some(new),
            Write::Delete(_) => None,
        });
        let resource = &call.endpoint.kind.stored_as;
        stored
            .filter(|it| it.cluster() == self.cluster && it.key().resource == *resource)
            .try_for_each(|new| {
                window.admit(&self.view, self.view.get(new.key()).map(Arc::as_ref), new)
            })
    }
}
