//! The controller that keeps subjects in line with bindings and sinks that change.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use foldhash::{HashMap, HashSet};
use insula_apis::json::Json;
use insula_apis::{ApiError, Reason};
use insula_controllers::{
    Controller, Demand, Event, Informer, Next, Queue, Selection, Served, Workspace,
};
use insula_native::{NotReady, set_ready};
use insula_storage::{Cluster, Key, Object};
use parking_lot::Mutex;

use crate::mark::{Aim, Mark};
use crate::{Binding, RESOURCE, Reference};

/// One workspace's controller. Its keys are those of bindings, to report on, and of subjects.
pub struct Binder {
    _everything: Informer,
    /// Each binding as its subjects were last compared with it.
    surveys: HashMap<Key, Survey>,
    /// By binding, the subjects that are not as it wants them: why not, or `None` while it tries.
    unsettled: Mutex<HashMap<Key, BTreeMap<Key, Option<NotReady>>>>,
    /// The bindings that may have lost a subject to an older one.
    contested: Mutex<HashSet<Key>>,
}

struct Survey {
    binding: Arc<Binding>,
    address: Result<String, NotReady>,
}

fn has_marks(view: &Cluster) -> bool {
    view.tagged(Mark::tag(None)).next().is_some()
}

fn kinds_of(workspace: &Workspace) -> impl Fn(&str, &str) -> Option<Served> {
    |api_version, kind| workspace.client().find_kind(api_version, kind)
}

fn is_in_line(subject: &Object, binding: Option<&Binding>, workspace: &Workspace) -> bool {
    let (mark, kinds) = (Mark::of(subject), kinds_of(workspace));
    let last = mark.map(|mark| &mark.aim);
    match binding.and_then(|binding| Aim::of(binding, last, workspace.view(), &kinds)) {
        Some(wanted) => last == Some(&wanted),
        None => mark.is_none_or(Mark::is_abandoned),
    }
}

fn living<'a>(workspace: &'a Workspace, key: &Key) -> Option<&'a Arc<Object>> {
    workspace.view().get(key).filter(|object| !object.meta().is_terminating())
}

/// A refusal to change a template may quote all of it.
fn abridged(text: &str) -> String {
    const LONGEST: usize = 512;
    let quoted = text.find('{').zip(text.rfind('}')).filter(|(start, end)| start < end);
    let mut text =
        quoted.map_or(text.into(), |(start, end)| format!("{}…{}", &text[..=start], &text[end..]));
    text.truncate(text.floor_char_boundary(LONGEST));
    text
}

impl Binder {
    pub fn demand() -> Demand {
        Demand::of([RESOURCE]).or_while(has_marks)
    }

    pub fn start(workspace: &Workspace) -> Self {
        let (surveys, unsettled, contested) = Default::default();
        Self {
            _everything: workspace.inform(Selection::all_kinds()),
            surveys,
            unsettled,
            contested,
        }
    }

    /// Assesses a binding's subjects, former and present, if it or its address has changed.
    fn survey(&mut self, key: &Key, anyway: bool, workspace: &Workspace, queue: &mut Queue<Key>) {
        let (view, kinds) = (workspace.view(), kinds_of(workspace));
        let survey =
            |it: &Arc<Binding>| Survey { binding: it.clone(), address: it.address(view, &kinds) };
        let new = view.get(key).and_then(|object| Binding::of(object)).map(survey);
        let old = self.surveys.remove(key);
        let gist = |it: &Survey| (it.binding.version.clone(), it.address.clone());
        if anyway || old.as_ref().map(gist) != new.as_ref().map(gist) {
            self.unsettled.get_mut().remove(key);
            self.contested.get_mut().remove(key);
            let chosen = old.iter().chain(&new).flat_map(|it| it.binding.subjects(view, &kinds));
            for subject in chosen.chain(view.tagged(Mark::tag(Some(key)))) {
                self.assess(subject, workspace, queue);
            }
            queue.add(key.clone());
        }
        self.surveys.extend(new.map(|survey| (key.clone(), survey)));
    }

    /// Notes how a subject stands with each binding that chooses it. `seen` may be out of date.
    fn assess(&mut self, seen: &Object, workspace: &Workspace, queue: &mut Queue<Key>) {
        let (key, unsettled) = (seen.key(), self.unsettled.get_mut());
        unsettled.retain(|binding, subjects| {
            if subjects.remove(key).is_some() {
                queue.add(binding.clone());
            }
            !subjects.is_empty()
        });
        let contested = self.contested.get_mut();
        let is_near = |it: &&Key| {
            let subject = self.surveys.get(it).map(|survey| &survey.binding.subject);
            it.namespace == key.namespace && subject.is_some_and(|it| it.kind == seen.kind())
        };
        contested.iter().filter(is_near).for_each(|binding| queue.add(binding.clone()));
        let subject = living(workspace, key);
        let bindings = Binding::over(workspace.view(), subject.map_or(seen, |it| it));
        let named = bindings.iter().filter(|(_, binding)| !binding.subject.name.is_empty());
        named.for_each(|(_, binding)| queue.add(binding.key.clone()));
        let Some(subject) = subject else { return };
        let first = bindings.first().map(|(_, binding)| &***binding);
        if !is_in_line(subject, first, workspace) {
            queue.add(key.clone());
            if let Some(first) = first {
                unsettled.entry(first.key.clone()).or_default().insert(key.clone(), None);
                queue.add(first.key.clone());
            }
        }
        for (_, younger) in bindings.iter().skip(1) {
            contested.insert(younger.key.clone());
            queue.add(younger.key.clone());
        }
    }

    async fn rebind(&self, key: &Key, workspace: &Workspace) -> Result<Next, ApiError> {
        let Some(subject) = living(workspace, key) else { return Ok(Next::Never) };
        let binding = Binding::over(workspace.view(), subject).first().map(|(_, it)| (*it).clone());
        if is_in_line(subject, binding.as_deref(), workspace) {
            // The address may have come back before the change was seen.
            binding.and_then(|it| self.unsettled.lock().get_mut(&it.key)?.remove(key));
            return Ok(Next::Never);
        }
        let error = match workspace.client().rebind(subject).await {
            Err(error) if !error.is(Reason::Conflict) => error,
            // The gate saw a newer state than this turn, and may have had nothing to write.
            _ => return Ok(Next::Later),
        };
        let (reason, verb, next) = match error.reason {
            Some(Reason::Invalid) => ("SubjectImmutable", "cannot be changed: ", Next::Never),
            Some(Reason::BadRequest) => ("NoPodTemplate", "", Next::Never),
            _ => ("UpdateFailed", "could not be updated: ", Next::Later),
        };
        let message = format!("{} {verb}{}", Reference::to(subject), abridged(&error.message));
        let mut unsettled = self.unsettled.lock();
        if let Some(why) = binding.and_then(|it| unsettled.get_mut(&it.key)?.get_mut(key)) {
            *why = Some(NotReady { reason, message });
        }
        Ok(next)
    }

    /// What is wrong with a binding's subjects, once all have been tried.
    fn trouble(&self, binding: &Binding, workspace: &Workspace) -> Poll<Option<NotReady>> {
        let (view, kinds) = (workspace.view(), kinds_of(workspace));
        if !binding.subject.name.is_empty() && binding.subjects(view, &kinds).is_empty() {
            let message = format!("{} does not exist", binding.subject);
            return Poll::Ready(Some(NotReady { reason: "SubjectNotFound", message }));
        }
        if let Some(subjects) = self.unsettled.lock().get(&binding.key) {
            let Some(failures) = subjects.values().map(Option::as_ref).collect::<Option<Vec<_>>>()
            else {
                return Poll::Pending;
            };
            if let [NotReady { reason, message }, others @ ..] = &failures[..] {
                let message = match others.len() {
                    0 => message.clone(),
                    more => format!("{message} (and {more} more are not bound)"),
                };
                return Poll::Ready(Some(NotReady { reason, message }));
            }
        }
        let mut contested = self.contested.lock();
        let subjects = contested.remove(&binding.key).then(|| binding.subjects(view, &kinds));
        let taken = subjects.into_iter().flatten().find_map(|subject| {
            let first = &Binding::over(view, subject).first()?.1.key;
            let message =
                || format!("{} has the older binding {}", Reference::to(subject), first.name);
            (*first != binding.key).then(|| NotReady { reason: "SubjectTaken", message: message() })
        });
        contested.extend(taken.is_some().then(|| binding.key.clone()));
        Poll::Ready(taken)
    }

    async fn report(&self, key: &Key, workspace: &Workspace) -> Result<Next, ApiError> {
        let Some((object, survey)) = living(workspace, key).zip(self.surveys.get(key)) else {
            return Ok(Next::Never);
        };
        let is_surveyed =
            Binding::of(object).is_some_and(|it| it.version == survey.binding.version);
        let problem = match &survey.address {
            Ok(_) => self.trouble(&survey.binding, workspace),
            Err(why) => Poll::Ready(Some(why.clone())),
        };
        let (Poll::Ready(problem), true) = (problem, is_surveyed) else { return Ok(Next::Later) };
        let writing = workspace.edit_status(object, |value| {
            value.set("status.sinkUri", survey.address.as_deref().ok());
            set_ready(value, problem.as_ref(), workspace.now());
        });
        writing.await.map(|()| Next::Never)
    }
}

impl Controller for Binder {
    type Key = Key;
    const NAME: &str = "sink-binding";
    const REST: Duration = Duration::from_millis(5);

    fn observe(&mut self, event: &Event, workspace: &Workspace, queue: &mut Queue<Key>) {
        let (object, view) = (event.object(), workspace.view());
        if object.key().resource == RESOURCE {
            self.survey(object.key(), false, workspace, queue);
        } else if event.is_about_kinds() {
            for key in self.surveys.keys().cloned().collect::<Vec<_>>() {
                self.survey(&key, true, workspace, queue);
            }
        } else {
            self.assess(object, workspace, queue);
        }
        for (binding, _) in Binding::pointing_at(view, object) {
            self.survey(binding.key(), false, workspace, queue);
        }
        if view.count(&RESOURCE, "") == 0 && !has_marks(view) {
            workspace.review_demand();
        }
    }

    async fn reconcile(&self, key: &Key, workspace: &Workspace) -> Result<Next, ApiError> {
        if key.resource == RESOURCE {
            self.report(key, workspace).await
        } else {
            self.rebind(key, workspace).await
        }
    }
}
