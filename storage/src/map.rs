//! An ordered map that is cheap to copy, and small while it has few entries.

use std::borrow::Borrow;
use std::ops::{Bound, RangeBounds};
use std::sync::Arc;

use imbl::OrdMap;

/// What one node of the tree has room for.
const FEW: usize = 16;

/// Most workspaces hold a handful of objects, and would leave a node of the tree half empty.
#[derive(Clone)]
pub(crate) enum Map<K, V> {
    Few(Arc<[(K, V)]>),
    Many(OrdMap<K, V>),
}

impl<K, V> Default for Map<K, V> {
    fn default() -> Self {
        Self::Few(Arc::default())
    }
}

fn search<K: Borrow<Q>, Q: Ord + ?Sized, V>(few: &[(K, V)], key: &Q) -> Result<usize, usize> {
    few.binary_search_by(|(known, _)| known.borrow().cmp(key))
}

impl<K: Ord + Clone, V: Clone> Map<K, V> {
    pub fn len(&self) -> usize {
        match self {
            Self::Few(few) => few.len(),
            Self::Many(many) => many.len(),
        }
    }

    pub fn get<Q: Ord + ?Sized>(&self, key: &Q) -> Option<&V>
    where
        K: Borrow<Q>,
    {
        match self {
            Self::Few(few) => Some(&few[search(few, key).ok()?].1),
            Self::Many(many) => many.get(key),
        }
    }

    pub fn get_mut(&mut self, key: &K) -> Option<&mut V> {
        match self {
            Self::Few(few) => search(few, key).ok().map(|at| &mut Arc::make_mut(few)[at].1),
            Self::Many(many) => many.get_mut(key),
        }
    }

    pub fn insert(&mut self, key: K, value: V) -> Option<V> {
        let few = match self {
            Self::Few(few) => few,
            Self::Many(many) => return many.insert(key, value),
        };
        let (before, after) = match search(few, &key) {
            Ok(at) => return Some(std::mem::replace(&mut Arc::make_mut(few)[at].1, value)),
            Err(at) => few.split_at(at),
        };
        let all = before.iter().cloned().chain([(key, value)]).chain(after.iter().cloned());
        *self = if few.len() < FEW { Self::Few(all.collect()) } else { Self::Many(all.collect()) };
        None
    }

    pub fn remove(&mut self, key: &K) -> Option<V> {
        let few = match self {
            Self::Few(few) => few,
            Self::Many(many) => return many.remove(key),
        };
        let at = search(few, key).ok()?;
        let removed = few[at].1.clone();
        *few = few[..at].iter().chain(&few[at + 1..]).cloned().collect();
        Some(removed)
    }

    pub fn range<R: RangeBounds<K>>(
        &self,
        range: R,
    ) -> impl Iterator<Item = (&K, &V)> + use<'_, K, V, R> {
        let (few, many) = match self {
            Self::Few(few) => {
                let from_start = (range.start_bound(), Bound::Unbounded);
                let rest = &few[few.partition_point(|(key, _)| !from_start.contains(key))..];
                (&rest[..rest.partition_point(|(key, _)| range.contains(key))], None)
            }
            Self::Many(many) => (&[][..], Some(many.range(range))),
        };
        few.iter().map(|(key, value)| (key, value)).chain(many.into_iter().flatten())
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn it_agrees_with_a_btree_and_leaves_its_copies_alone() {
        let mut random = fastrand::Rng::with_seed(7);
        for keys in [4, FEW as u8, 60] {
            let (mut map, mut model) = (Map::default(), BTreeMap::new());
            for step in 0..2000 {
                let (copy, model_copy, key) = (map.clone(), model.clone(), random.u8(..keys));
                match random.u8(..4) {
                    0 => assert_eq!(map.remove(&key), model.remove(&key)),
                    1 => assert_eq!(
                        map.get_mut(&key).map(|value| *value += 1),
                        model.get_mut(&key).map(|value| *value += 1)
                    ),
                    _ => assert_eq!(map.insert(key, step), model.insert(key, step)),
                }
                let range = (Bound::Excluded(key), Bound::Included(key + random.u8(1..9)));
                assert!(map.range(range).eq(model.range(range)));
                assert_eq!((map.len(), map.get(&key)), (model.len(), model.get(&key)));
                assert!(copy.range(..).eq(&model_copy));
            }
        }
    }
}
