use std::collections::BTreeMap;

use super::{Pack, Seat, Shortage, Strategy, held, take};

/// Evenly over the domains, and packed within each.
///
/// No domain gains a slice that puts it more than `max_skew` above the lowest. Seats without a
/// domain gain none, and are the first to lose theirs.
pub struct Spread {
    pub max_skew: u64,
}

#[derive(Default)]
struct Domain<'a> {
    indexes: Vec<usize>,
    seats: Vec<Seat<'a>>,
}

impl Domain<'_> {
    fn sum(&self, part: fn(&Seat) -> u64) -> u64 {
        self.seats.iter().map(part).sum()
    }

    fn record(&self, own: Vec<u64>, slices: &mut [u64]) {
        self.indexes.iter().zip(own).for_each(|(index, count)| slices[*index] = count);
    }
}

/// The seats that have no domain, and the domains.
fn domains<'a>(seats: &[Seat<'a>]) -> (Domain<'a>, Vec<Domain<'a>>) {
    let mut domains = BTreeMap::<_, Domain>::new();
    for (index, seat) in seats.iter().enumerate() {
        let domain = domains.entry(seat.domain).or_default();
        domain.indexes.push(index);
        domain.seats.push(*seat);
    }
    (domains.remove(&None).unwrap_or_default(), domains.into_values().collect())
}

/// Counts within these bounds that are as even as can be, and add up to `total` if any do.
fn level(bounds: &[(u64, u64)], total: u64) -> Vec<u64> {
    let at = |level: u64| bounds.iter().map(move |(least, most)| level.clamp(*least, *most));
    let (mut low, mut high) = (0, total);
    while low < high {
        let middle = high - (high - low) / 2;
        (low, high) =
            if at(middle).sum::<u64>() <= total { (middle, high) } else { (low, middle - 1) };
    }
    let mut left = total.saturating_sub(at(low).sum());
    at(low).zip(at(low + 1)).map(|(lower, upper)| lower + take(&mut left, upper - lower)).collect()
}

impl Strategy for Spread {
    fn add(&self, seats: &[Seat], count: u64) -> Result<Vec<u64>, Shortage> {
        let (_, domains) = domains(seats);
        let bounds: Vec<_> =
            domains.iter().map(|it| (it.sum(|seat| seat.held), it.sum(|seat| seat.most))).collect();
        let total = count + bounds.iter().map(|(held, _)| held).sum::<u64>();
        let counts = level(&bounds, total);
        if counts.iter().sum::<u64>() < total {
            return Err(Shortage::Room);
        }
        let (lowest, mut slices) = (counts.iter().copied().min().unwrap_or_default(), held(seats));
        for ((domain, (before, _)), after) in domains.iter().zip(bounds).zip(counts) {
            if after > before && after - lowest > self.max_skew {
                return Err(Shortage::Skew);
            }
            domain.record(Pack.add(&domain.seats, after - before)?, &mut slices);
        }
        Ok(slices)
    }

    fn free(&self, seats: &[Seat], mut count: u64) -> Vec<u64> {
        let ((stray, domains), mut slices) = (domains(seats), held(seats));
        let unused = take(&mut count, stray.sum(|seat| seat.held - seat.least));
        stray.record(Pack.free(&stray.seats, unused), &mut slices);
        let bounds: Vec<_> = domains
            .iter()
            .map(|it| (it.sum(|seat| seat.least), it.sum(|seat| seat.held)))
            .collect();
        let total = bounds.iter().map(|(_, held)| held).sum::<u64>().saturating_sub(count);
        for ((domain, after), (_, before)) in domains.iter().zip(level(&bounds, total)).zip(&bounds)
        {
            domain.record(Pack.free(&domain.seats, before - after), &mut slices);
        }
        slices
    }
}
