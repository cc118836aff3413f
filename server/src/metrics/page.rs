//! Shorthand for writing metrics whose values are read during the scrape.

use std::fmt;

use prometheus_client::encoding::{DescriptorEncoder, EncodeMetric};
use prometheus_client::metrics::gauge::ConstGauge;

pub struct Page<'a>(pub DescriptorEncoder<'a>);

impl Page<'_> {
    /// A counter's name gains `_total`.
    pub fn single(&mut self, name: &str, help: &str, metric: impl EncodeMetric) -> fmt::Result {
        metric.encode(self.0.encode_descriptor(name, help, None, metric.metric_type())?)
    }

    pub fn gauge(&mut self, name: &str, help: &str, value: impl TryInto<i64>) -> fmt::Result {
        self.single(name, help, ConstGauge::new(value.try_into().unwrap_or(i64::MAX)))
    }

    /// The labels' values are static, so that they cannot come from a tenant.
    pub fn family<const N: usize>(
        &mut self,
        name: &str,
        help: &str,
        labels: [&str; N],
        series: impl IntoIterator<Item = ([&'static str; N], impl EncodeMetric)>,
    ) -> fmt::Result {
        let mut series = series.into_iter().peekable();
        let Some((_, first)) = series.peek() else { return Ok(()) };
        let mut family = self.0.encode_descriptor(name, help, None, first.metric_type())?;
        series.try_for_each(|(values, metric)| {
            let labels: Vec<_> = labels.into_iter().zip(values).collect();
            metric.encode(family.encode_family(&labels)?)
        })
    }
}
