//! Counts that cover about the last minute, without a timer.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

const PERIOD_SECONDS: u64 = 60;

#[derive(Clone, Copy)]
pub enum Count {
    Requests,
    BusyNanos,
    Throttled,
    Forbidden,
}

const COUNTS: usize = Count::Forbidden as usize + 1;

/// Its times are ages: how long after some fixed moment they are.
#[derive(Default)]
pub struct Recent {
    period: AtomicU64,
    current: [AtomicU64; COUNTS],
    previous: [AtomicU64; COUNTS],
}

impl Recent {
    pub fn add(&self, count: Count, amount: u64, age: Duration) {
        self.turn_over(age);
        self.current[count as usize].fetch_add(amount, Relaxed);
    }

    /// The previous period counts by as much of it as lies within the last minute.
    pub fn read(&self, count: Count, age: Duration) -> u64 {
        self.turn_over(age);
        let left = PERIOD_SECONDS - age.as_secs() % PERIOD_SECONDS;
        let previous = self.previous[count as usize].load(Relaxed) * left / PERIOD_SECONDS;
        previous + self.current[count as usize].load(Relaxed)
    }

    fn turn_over(&self, age: Duration) {
        let period = age.as_secs() / PERIOD_SECONDS;
        if self.period.load(Relaxed) >= period {
            return;
        }
        // Of the threads that get here together, one sees the old period.
        let before = self.period.fetch_max(period, Relaxed);
        for (current, previous) in
            self.current.iter().zip(&self.previous).filter(|_| before < period)
        {
            let ended = current.swap(0, Relaxed);
            previous.store(if before + 1 == period { ended } else { 0 }, Relaxed);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_count_fades_in_the_next_minute() {
        let (recent, at) = (Recent::default(), Duration::from_secs);
        recent.add(Count::Requests, 600, at(10));
        let read = |second| recent.read(Count::Requests, at(second));
        assert_eq!([59, 60, 90, 120].map(read), [600, 600, 300, 0]);
        recent.add(Count::Requests, 7, at(130));
        assert_eq!([131, 250].map(read), [7, 0]);
    }
}
