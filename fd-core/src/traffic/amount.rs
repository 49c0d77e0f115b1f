//! Nearly everything is counted twice: in requests, and in bytes.

use std::iter::Sum;
use std::ops::{Add, AddAssign, Index, Mul, Neg, Sub};

use serde::{Deserialize, Serialize};

/// What a hit ratio is a share of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Metric {
    Requests,
    Bytes,
}

impl Metric {
    pub fn noun(self) -> &'static str {
        match self {
            Self::Requests => "requests",
            Self::Bytes => "bytes",
        }
    }
}

/// A value for each [`Metric`]: whole counts in a replay, and floats once they are shared out or scaled.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Traffic<T = u64> {
    pub requests: T,
    pub bytes: T,
}

impl<T> Traffic<T> {
    pub fn from_fn(mut value: impl FnMut(Metric) -> T) -> Self {
        Self { requests: value(Metric::Requests), bytes: value(Metric::Bytes) }
    }

    pub fn map<U>(self, mut change: impl FnMut(T) -> U) -> Traffic<U> {
        Traffic { requests: change(self.requests), bytes: change(self.bytes) }
    }
}

impl<T> Index<Metric> for Traffic<T> {
    type Output = T;

    fn index(&self, metric: Metric) -> &T {
        match metric {
            Metric::Requests => &self.requests,
            Metric::Bytes => &self.bytes,
        }
    }
}

impl Traffic {
    pub fn as_floats(self) -> Traffic<f64> {
        self.map(|count| count as f64)
    }
}

impl Traffic<f64> {
    /// Divides each metric by that of `whole`. A share of nothing is 0.
    pub fn share_of(self, whole: Self) -> Self {
        Self::from_fn(|metric| if whole[metric] > 0.0 { self[metric] / whole[metric] } else { 0.0 })
    }

    /// What `before` is multiplied by to give this. Where that is nothing, it is 1.
    pub(crate) fn factor_from(self, before: Self) -> Self {
        Self::from_fn(
            |metric| if before[metric] > 0.0 { self[metric] / before[metric] } else { 1.0 },
        )
    }

    /// The hit ratios of a cache that is asked for `self` and fetches `origin`.
    ///
    /// The byte hit ratio is below 0 where whole objects are fetched to serve small ranges. The other
    /// never is, although a sample may overstate the misses.
    pub fn hit_ratios(self, origin: Self) -> Self {
        let ratios = (self - origin).share_of(self);
        Self { requests: ratios.requests.max(0.0), ..ratios }
    }

    /// The traffic that lies `share` of the way from `self` to `other`, for each metric.
    pub(crate) fn toward(self, other: Self, share: Self) -> Self {
        self + (other - self) * share
    }

    pub(crate) fn at_least_zero(self) -> Self {
        self.map(|amount| amount.max(0.0))
    }

    /// The mean rate of its bytes. `None` if no time passes.
    pub fn bits_per_second(self, seconds: u64) -> Option<f64> {
        (seconds > 0).then(|| self.bytes * 8.0 / seconds as f64)
    }
}

/// Counts wrap, so that a difference can be kept as a sum that is below 0 for a while. A replay
/// checks one bound on all of its sums instead.
impl AddAssign for Traffic {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        self.requests = self.requests.wrapping_add(other.requests);
        self.bytes = self.bytes.wrapping_add(other.bytes);
    }
}

impl Neg for Traffic {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        self.map(u64::wrapping_neg)
    }
}

impl AddAssign for Traffic<f64> {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Add for Traffic<f64> {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { requests: self.requests + other.requests, bytes: self.bytes + other.bytes }
    }
}

impl Sub for Traffic<f64> {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self { requests: self.requests - other.requests, bytes: self.bytes - other.bytes }
    }
}

/// Multiplies each metric by a factor of its own.
impl Mul for Traffic<f64> {
    type Output = Self;

    fn mul(self, factors: Self) -> Self {
        Self { requests: self.requests * factors.requests, bytes: self.bytes * factors.bytes }
    }
}

impl Mul<f64> for Traffic<f64> {
    type Output = Self;

    fn mul(self, factor: f64) -> Self {
        self.map(|amount| amount * factor)
    }
}

impl<T: Default> Sum for Traffic<T>
where
    Self: AddAssign,
{
    #[inline(always)]
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        let mut sum = Self::default();
        for part in parts {
            sum += part;
        }
        sum
    }
}
