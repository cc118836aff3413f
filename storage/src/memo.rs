use std::any::Any;
use std::sync::OnceLock;

/// Holds at most one value of each type, and only grows.
#[derive(Default)]
pub(crate) struct Memo(OnceLock<Box<Link>>);

struct Link {
    value: Box<dyn Any + Send + Sync>,
    rest: Memo,
}

impl Memo {
    pub fn get<T: Any>(&self) -> Option<&T> {
        let link = self.0.get()?;
        link.value.downcast_ref().or_else(|| link.rest.get())
    }

    pub fn get_or_init<T: Any + Send + Sync>(&self, compute: impl FnOnce() -> T) -> &T {
        if let Some(value) = self.get() {
            return value;
        }
        // Computing first lets `compute` use this memo for another type.
        let mut link = Box::new(Link { value: Box::new(compute()), rest: Self::default() });
        let mut end = self;
        while let Err(unused) = end.0.set(link) {
            link = unused;
            end = &end.0.get().expect("`set` found it occupied").rest;
        }
        self.get().expect("it was just added")
    }
}
