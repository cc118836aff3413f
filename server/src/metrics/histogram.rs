//! A histogram that costs two atomic additions to feed. prometheus-client's own takes a lock.

use std::fmt;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use prometheus_client::encoding::{EncodeMetric, MetricEncoder, NoLabelSet};
use prometheus_client::metrics::MetricType;

const BOUNDS: usize = 12;
const MICROSECONDS: [u64; BOUNDS] = [
    25, 100, 250, 1_000, 2_500, 10_000, 25_000, 100_000, 250_000, 1_000_000, 5_000_000, 30_000_000,
];
const COUNTS: [u64; BOUNDS] = [1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 4096];

pub struct Histogram {
    bounds: &'static [u64; BOUNDS],
    /// How many of what is observed make one of what is reported.
    unit: f64,
    /// The last is for what lies beyond every bound.
    buckets: [AtomicU64; BOUNDS + 1],
    sum: AtomicU64,
}

impl Histogram {
    pub fn of_counts() -> Self {
        Self { bounds: &COUNTS, unit: 1.0, buckets: Default::default(), sum: AtomicU64::new(0) }
    }

    pub fn of_times() -> Self {
        Self { bounds: &MICROSECONDS, unit: 1e6, ..Self::of_counts() }
    }

    pub fn observe(&self, value: u64) {
        self.buckets[self.bounds.partition_point(|bound| *bound < value)].fetch_add(1, Relaxed);
        self.sum.fetch_add(value, Relaxed);
    }

    pub fn observe_time(&self, time: Duration) {
        self.observe(time.as_micros() as u64);
    }
}

impl EncodeMetric for &Histogram {
    fn encode(&self, mut encoder: MetricEncoder) -> fmt::Result {
        let bounds = self.bounds.iter().map(|it| *it as f64 / self.unit).chain([f64::INFINITY]);
        let buckets: Vec<_> = bounds.zip(self.buckets.iter().map(|it| it.load(Relaxed))).collect();
        let count = buckets.iter().map(|(_, count)| count).sum();
        let sum = self.sum.load(Relaxed) as f64 / self.unit;
        encoder.encode_histogram::<NoLabelSet>(sum, count, &buckets, None)
    }

    fn metric_type(&self) -> MetricType {
        MetricType::Histogram
    }
}
