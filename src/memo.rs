//! Shares a value between threads, and between runs, for as long as someone holds it.

use std::hash::Hash;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use rustc_hash::FxHashMap;

type Slot<V> = Arc<Mutex<Weak<V>>>;

pub struct Memo<K, V>(Mutex<FxHashMap<K, Slot<V>>>);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Hash + Eq, V> Memo<K, V> {
    /// A thread that wants the same key meanwhile waits, and does not make the value again.
    pub fn get_or_make(&self, key: K, make: impl FnOnce() -> V) -> Arc<V> {
        let slot = self.slot(key);
        let mut slot = slot.lock().unwrap_or_else(PoisonError::into_inner);
        slot.upgrade().unwrap_or_else(|| {
            let value = Arc::new(make());
            *slot = Arc::downgrade(&value);
            value
        })
    }

    fn slot(&self, key: K) -> Slot<V> {
        let mut slots = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if slots.len() == slots.capacity() {
            slots.retain(|_, slot| {
                let is_held = || slot.lock().is_ok_and(|value| value.strong_count() > 0);
                Arc::strong_count(slot) > 1 || is_held()
            });
            // Room for as many again, so that sweeps stay rare.
            let kept = slots.len();
            slots.reserve(kept);
        }
        slots.entry(key).or_default().clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_shared_only_while_it_is_held() {
        let memo = Memo::default();
        let first = memo.get_or_make("key", || 1);
        assert_eq!(*memo.get_or_make("key", || 2), 1);
        drop(first);
        assert_eq!(*memo.get_or_make("key", || 3), 3);
    }
}
