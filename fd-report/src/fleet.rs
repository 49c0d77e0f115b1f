//! Several caches of one stream, taken together.

use fd_core::sizing::{Answer, Basis, Metric, ratio_kept};
use fd_core::{Header, MISS_SUFFIX};
use fd_store::manifest::Stream;

use crate::Cache;

const MOST_USEFUL_SIZES: u32 = 12;

/// Never empty.
#[derive(Clone, Debug)]
pub(crate) struct Fleet<'a>(pub(crate) Vec<&'a Cache>);

impl Fleet<'_> {
    pub(crate) fn name(&self) -> String {
        match self.0[..] {
            [only] => only.name.clone(),
            _ => format!("(fleet){}", if self.stream() == Stream::Miss { MISS_SUFFIX } else { "" }),
        }
    }

    pub(crate) fn stream(&self) -> Stream {
        self.0[0].stream
    }

    pub(crate) fn sum(&self, number: fn(&Header) -> u64) -> f64 {
        self.0.iter().map(|cache| number(&cache.sizing.header) as f64).sum()
    }

    pub(crate) fn duration(&self) -> u64 {
        self.0.iter().map(|cache| cache.sizing.header.duration).max().unwrap_or(0)
    }

    /// With this size for each cache.
    pub(crate) fn at(&self, size: u64) -> Answer {
        self.sized(|_| size)
    }

    pub(crate) fn sized(&self, size_of: impl Fn(&Cache) -> u64) -> Answer {
        let answers: Vec<_> = self.0.iter().map(|cache| cache.sizing.at(size_of(cache))).collect();
        let origin_requests = answers.iter().map(|answer| answer.origin_requests).sum();
        let origin_bytes = answers.iter().map(|answer| answer.origin_bytes).sum();
        let mut ages: Vec<_> = answers.iter().filter_map(|answer| answer.age_seconds).collect();
        ages.sort_by(f64::total_cmp);
        Answer {
            cache_bytes: answers
                .iter()
                .fold(0, |sum, answer| answer.cache_bytes.saturating_add(sum)),
            hit_ratio: ratio_kept(origin_requests, self.sum(|header| header.requests)),
            byte_hit_ratio: ratio_kept(origin_bytes, self.sum(|header| header.bytes)),
            origin_requests,
            origin_bytes,
            // The median cache's; one that never evicts counts as the oldest.
            age_seconds: ages.get((answers.len() - 1) / 2).copied(),
            fills: answers.iter().any(|answer| answer.fills),
            basis: answers.iter().map(|answer| answer.basis).max().unwrap_or(Basis::Exact),
        }
    }

    /// The size for each cache past which more room adds nothing.
    pub(crate) fn saturation(&self) -> u64 {
        self.0.iter().map(|cache| cache.sizing.saturation()).max().unwrap_or(0)
    }

    pub(crate) fn ceiling(&self) -> Answer {
        self.sized(|cache| cache.sizing.saturation())
    }

    /// The smallest size for each cache that reaches the ratio overall.
    pub(crate) fn smallest_for(&self, metric: Metric, ratio: f64) -> Option<u64> {
        if let [only] = self.0[..] {
            return only.sizing.smallest_for(metric, ratio);
        }
        let reaches = |size| self.at(size).ratio(metric) >= ratio;
        let (mut low, mut high) = (0, Some(self.saturation()).filter(|size| reaches(*size))?);
        while high - low > 1 + high / 256 {
            let middle = low.midpoint(high);
            *(if reaches(middle) { &mut high } else { &mut low }) = middle;
        }
        Some(high)
    }

    /// Powers of two, from where a cache starts to help up to where it can do no more.
    pub(crate) fn useful_sizes(&self) -> Vec<u64> {
        let power = |size: u64| size.clamp(1, 1 << 62).next_power_of_two().ilog2();
        let last = power(if self.saturation() == 0 { 1 << 30 } else { self.saturation() });
        let first =
            self.smallest_for(Metric::Requests, self.ceiling().hit_ratio / 5.0).map_or(last, power);
        let first = if self.saturation() == 0 { last } else { first.min(last.saturating_sub(3)) };
        let step = if last - first < MOST_USEFUL_SIZES { 1 } else { 2 };
        let mut sizes: Vec<_> = (first..=last)
            .rev()
            .step_by(step)
            .take(MOST_USEFUL_SIZES as usize)
            .map(|power| 1 << power)
            .collect();
        sizes.reverse();
        sizes
    }
}
