//! One controller in one workspace: its inbox, and a task only while there is work.

use std::collections::VecDeque;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use insula_apis::ClusterId;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::task::AbortHandle;

use crate::Event;
use crate::informer::Listing;
use crate::runtime::Shared;

/// A controller with its type erased.
pub(crate) trait Drive: Send {
    /// Works until there is nothing left, then hands itself back through [`Instance::park`].
    fn drive(self: Box<Self>, instance: Arc<Instance>) -> BoxFuture<'static, ()>;
}

pub(crate) struct Instance {
    pub cluster: ClusterId,
    pub shared: Arc<Shared>,
    pub arrival: Notify,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    inbox: Option<Box<Inbox>>,
    /// Here while no task has taken it.
    driver: Option<Box<dyn Drive>>,
    task: Option<AbortHandle>,
    stopped: bool,
}

#[derive(Default)]
struct Inbox {
    listings: VecDeque<Listing>,
    events: VecDeque<Event>,
}

impl Instance {
    pub fn start(cluster: ClusterId, shared: Arc<Shared>, driver: Box<dyn Drive>) -> Arc<Self> {
        let state = Mutex::new(State { driver: Some(driver), ..State::default() });
        let instance = Arc::new(Self { cluster, shared, arrival: Notify::new(), state });
        instance.wake(&mut instance.state.lock());
        instance
    }

    fn wake(self: &Arc<Self>, state: &mut State) {
        if state.task.is_some() {
            return self.arrival.notify_one();
        }
        // The task fetches the driver itself: dropping one here, under the dispatcher's lock,
        // would close its informers and deadlock.
        let instance = self.clone();
        state.task = Some(self.shared.spawn(async move {
            let driver = instance.state.lock().driver.take();
            if let Some(driver) = driver {
                driver.drive(instance).await;
            }
        }));
    }

    pub fn receive(self: &Arc<Self>, events: impl Iterator<Item = Event>) {
        let mut events = events.peekable();
        if events.peek().is_some() {
            let mut state = self.state.lock();
            if !state.stopped {
                state.inbox.get_or_insert_default().events.extend(events);
                self.wake(&mut state);
            }
        }
    }

    /// Informers are opened only during a turn, so nothing overtakes their listing.
    pub fn list(&self, listing: Listing) {
        self.state.lock().inbox.get_or_insert_default().listings.push_back(listing);
    }

    /// Objects that have come to exist without events. No later event overtakes them.
    pub fn receive_listings(self: &Arc<Self>, listings: impl Iterator<Item = Listing>) {
        let mut state = self.state.lock();
        if !state.stopped {
            state.inbox.get_or_insert_default().listings.extend(listings);
            self.wake(&mut state);
        }
    }

    /// About `most` events, existing objects before changes.
    pub fn take_events(&self, most: usize) -> Vec<Event> {
        let mut events = Vec::new();
        let next_listing = || self.state.lock().inbox.as_mut()?.listings.pop_front();
        while let Some(mut listing) = next_listing() {
            if listing.advance(most, &mut events) {
                self.state.lock().inbox.get_or_insert_default().listings.push_front(listing);
                return events;
            }
        }
        let mut state = self.state.lock();
        // A listing may have been received just now.
        if let Some(inbox) = state.inbox.as_mut().filter(|inbox| inbox.listings.is_empty()) {
            events.extend(inbox.events.drain(..most.min(inbox.events.len())));
        }
        state.inbox.take_if(|inbox| inbox.events.is_empty() && inbox.listings.is_empty());
        events
    }

    pub fn is_listing(&self) -> bool {
        self.state.lock().inbox.as_ref().is_some_and(|inbox| !inbox.listings.is_empty())
    }

    pub fn has_events(&self) -> bool {
        self.state.lock().inbox.is_some()
    }

    pub fn clear(&self) {
        self.state.lock().inbox = None;
    }

    /// Ends the task's hold on the driver, or gives it back because events have come.
    pub fn park<D: Drive + 'static>(&self, driver: Box<D>) -> Option<Box<D>> {
        let mut state = self.state.lock();
        if state.stopped {
            drop(state);
            return None;
        }
        if state.inbox.is_some() {
            return Some(driver);
        }
        state.driver = Some(driver);
        state.task = None;
        None
    }

    /// Cancels what it is doing and closes its informers.
    pub fn stop(&self) {
        let stopped = State { stopped: true, ..State::default() };
        let last = std::mem::replace(&mut *self.state.lock(), stopped);
        if let Some(task) = &last.task {
            task.abort();
        }
    }
}
