use std::collections::BTreeSet;

/// An ordered set, cut in two: as many of the first keys as there is room for, and the rest.
#[derive(Default)]
pub struct Line<K> {
    front: BTreeSet<K>,
    rest: BTreeSet<K>,
}

impl<K: Copy + Ord> Line<K> {
    /// The cut is right again after the next [`Line::cut`].
    pub fn insert(&mut self, key: K) {
        let is_early = self.front.last().is_some_and(|last| key < *last);
        if is_early { &mut self.front } else { &mut self.rest }.insert(key);
    }

    pub fn remove(&mut self, key: K) {
        self.front.remove(&key);
        self.rest.remove(&key);
    }

    /// Moves the cut so that the front has `room`, and returns the keys that changed sides.
    pub fn cut(&mut self, room: usize) -> Vec<K> {
        let mut moved = Vec::new();
        while self.front.len() > room {
            moved.extend(self.front.pop_last().inspect(|key| self.rest.extend([*key])));
        }
        while self.front.len() < room && !self.rest.is_empty() {
            moved.extend(self.rest.pop_first().inspect(|key| self.front.extend([*key])));
        }
        moved
    }

    pub fn is_in_front(&self, key: K) -> bool {
        self.front.contains(&key)
    }

    pub fn is_empty(&self) -> bool {
        self.front.is_empty() && self.rest.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_early_key_pushes_the_last_one_out_of_the_front() {
        let mut line = Line::default();
        [30, 20, 40].into_iter().for_each(|key| line.insert(key));
        assert_eq!(line.cut(2), [20, 30]);
        line.insert(10);
        assert_eq!(line.cut(2), [30]);
        line.remove(20);
        assert_eq!(line.cut(2), [30]);
        assert_eq!([10, 20, 30, 40].map(|key| line.is_in_front(key)), [true, false, true, false]);
    }
}
