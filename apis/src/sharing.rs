use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex, PoisonError, Weak};

/// Gives everybody who asks by one key the same value, for as long as any of them keeps it.
pub struct Sharing<K, V>(Mutex<HashMap<K, Weak<V>>>);

impl<K, V> Default for Sharing<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Eq + Hash, V> Sharing<K, V> {
    /// `make` runs under a lock, so it should be quick.
    pub fn get_or_make(&self, key: K, make: impl FnOnce() -> V) -> Arc<V> {
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(value) = known.get(&key).and_then(Weak::upgrade) {
            return value;
        }
        // Clearing out only when the table is about to grow keeps the cost per entry constant.
        if known.len() == known.capacity() {
            known.retain(|_, value| value.strong_count() > 0);
        }
        let value = Arc::new(make());
        known.insert(key, Arc::downgrade(&value));
        value
    }
}
