use std::collections::BTreeMap;

use fastrand::Rng;

use super::*;

const ZONES: [Option<&str>; 4] = [Some("a"), Some("b"), Some("c"), None];

/// Random seats, and a number of slices to add or to free.
fn cases(seed: u64) -> impl Iterator<Item = (Vec<Seat<'static>>, u64)> {
    let mut random = Rng::with_seed(seed);
    (0..3000).map(move |_| {
        let mut seats = Vec::new();
        for _ in 0..random.usize(..6) {
            let held = if random.bool() { 0 } else { random.u64(..4) };
            let (least, most) = (random.u64(..=held), held + random.u64(..4));
            seats.push(Seat { domain: ZONES[random.usize(..4)], least, held, most });
        }
        (seats, random.u64(1..8))
    })
}

/// Every way of adding `count` slices.
fn additions(seats: &[Seat], count: u64) -> Vec<Vec<u64>> {
    let Some((last, rest)) = seats.split_last() else {
        return if count == 0 { vec![Vec::new()] } else { Vec::new() };
    };
    let with = |added| {
        let ways = additions(rest, count - added).into_iter();
        ways.map(move |way| [way, vec![last.held + added]].concat())
    };
    (0..=last.room().min(count)).flat_map(with).collect()
}

fn by_domain<'a>(seats: &[Seat<'a>], slices: &[u64]) -> BTreeMap<&'a str, u64> {
    let mut sums = BTreeMap::new();
    for (domain, count) in seats.iter().zip(slices).filter_map(|(it, n)| Some((it.domain?, n))) {
        *sums.entry(domain).or_default() += count;
    }
    sums
}

#[test]
fn packing_takes_the_fewest_targets_whenever_the_slices_fit() {
    let in_use = |slices: &Vec<u64>| slices.iter().filter(|count| **count > 0).count();
    for (seats, count) in cases(1) {
        let (ways, packed) = (additions(&seats, count), Pack.add(&seats, count).ok());
        assert_eq!(packed.as_ref().map(in_use), ways.iter().map(in_use).min(), "{seats:?} {count}");
        assert!(packed.is_none_or(|it| ways.contains(&it)), "{seats:?} {count}");
    }
}

#[test]
fn spreading_keeps_the_skew_whenever_any_way_does() {
    let mut refused_for_skew = 0;
    for ((seats, count), max_skew) in cases(2).zip([1, 2].into_iter().cycle()) {
        let is_even = |slices: &Vec<u64>| {
            let (before, after) = (by_domain(&seats, &held(&seats)), by_domain(&seats, slices));
            let lowest = after.values().copied().min().unwrap_or_default();
            seats.iter().zip(slices).all(|(seat, now)| seat.domain.is_some() || *now == seat.held)
                && after.iter().all(|(name, now)| *now == before[name] || now - lowest <= max_skew)
        };
        let ways: Vec<_> = additions(&seats, count).into_iter().filter(is_even).collect();
        match (Spread { max_skew }).add(&seats, count) {
            Ok(spread) => assert!(ways.contains(&spread), "{seats:?} {count}"),
            Err(why) => {
                assert_eq!(ways, Vec::<Vec<u64>>::new(), "{seats:?} {count}");
                refused_for_skew += usize::from(why == Shortage::Skew);
            }
        }
    }
    assert!(refused_for_skew > 50);
}

#[test]
fn freeing_takes_only_unused_slices_and_all_that_it_may() {
    for (seats, count) in cases(3) {
        for strategy in [&Pack as &dyn Strategy, &Spread { max_skew: 1 }] {
            let left = strategy.free(&seats, count);
            assert!(seats.iter().zip(&left).all(|(it, now)| (it.least..=it.held).contains(now)));
            let unused: u64 = seats.iter().map(|it| it.held - it.least).sum();
            let freed = held(&seats).iter().sum::<u64>() - left.iter().sum::<u64>();
            assert_eq!(freed, unused.min(count), "{seats:?} {count}");
        }
    }
}

#[test]
fn a_trillion_slices_come_and_go_evenly() {
    const MANY: u64 = 500_000_000_000;
    let seats = |held| [0, 1].map(|it| Seat { domain: ZONES[it], least: 0, held, most: 2 * MANY });
    let spread = Spread { max_skew: 1 };
    assert_eq!(spread.add(&seats(0), 2 * MANY + 1), Ok(vec![MANY + 1, MANY]));
    assert_eq!(spread.free(&seats(MANY), 2 * MANY - 4), [2, 2]);
    assert_eq!(Pack.add(&seats(0), 2 * MANY + 1), Ok(vec![2 * MANY, 1]));
}
