//! Making a descriptor larger (more content) or faster (the same content, more often).

use std::str::FromStr;

use crate::base::factor::Factor;
use crate::base::overflow::{TooLarge, narrow};
use crate::base::text::quoted;
use crate::descriptor::model::{Descriptor, Header, Row, RowTraffic};

/// The suffixes of a bit rate, and their powers of ten.
const RATE_UNITS: [(char, u32); 4] = [('K', 3), ('M', 6), ('G', 9), ('T', 12)];

/// How fast a class is requested.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scale {
    /// This many times as fast as in its log, written `2.5`.
    Times(Factor),
    /// At this mean rate, written `10G`.
    BitsPerSecond(Factor),
}

/// The part of a class that one cache holds, written `n/N` for n of its N shards.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Share(pub Factor);

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ScaleError {
    #[error("{} is not a scale: give a positive number such as 2.5, or a bit rate such as 10G", quoted(.0))]
    BadScale(String),
    #[error("{} is not a share: give two positive numbers, such as 3/4", quoted(.0))]
    BadShare(String),
    #[error("it has no bit rate to scale from, since its duration or its bytes are 0")]
    NoRate,
    #[error(transparent)]
    TooLarge(#[from] TooLarge),
}

impl FromStr for Scale {
    type Err = ScaleError;

    fn from_str(text: &str) -> Result<Self, ScaleError> {
        let bad_scale = |_| ScaleError::BadScale(text.to_owned());
        for (unit, exponent) in RATE_UNITS {
            if let Some(number) = text.strip_suffix([unit, unit.to_ascii_lowercase()]) {
                let rate = format!("{number}e{exponent}").parse().map_err(bad_scale)?;
                return Ok(Self::BitsPerSecond(rate));
            }
        }
        text.parse().map(Self::Times).map_err(bad_scale)
    }
}

impl FromStr for Share {
    type Err = ScaleError;

    fn from_str(text: &str) -> Result<Self, ScaleError> {
        let bad_share = || ScaleError::BadShare(text.to_owned());
        let (held, shards) = text.split_once('/').unwrap_or((text, "1"));
        let held: Factor = held.parse().map_err(|_| bad_share())?;
        let shards: Factor = shards.parse().map_err(|_| bad_share())?;
        held.times(shards.inverse()).map(Self).ok_or_else(bad_share)
    }
}

impl Descriptor {
    /// More or less content of the same kind: it multiplies every number but the gaps and the
    /// duration.
    pub fn resized(mut self, factor: Factor) -> Result<Self, TooLarge> {
        if factor == Factor::ONE {
            return Ok(self);
        }
        self.header.distinct_objects = factor.of(self.header.distinct_objects)?;
        self.header.distinct_bytes = factor.of(self.header.distinct_bytes)?;
        for row in &mut self.rows {
            row.distance_mib = factor.of(row.distance_mib)?;
            row.distance_objects = factor.of(row.distance_objects)?;
        }
        self.with_traffic_times(factor)
    }

    /// The same content, requested faster or more slowly. Gaps shrink as traffic grows, and rows
    /// that fall on one gap are joined.
    pub fn scaled(mut self, scale: Scale) -> Result<Self, ScaleError> {
        let speed = scale.speed(&self.header)?;
        if speed == Factor::ONE {
            return Ok(self);
        }
        let mut rows: Vec<Row> = Vec::with_capacity(self.rows.len());
        for row in self.rows {
            let gap = speed.inverse().of(row.gap)?;
            match rows.last_mut() {
                Some(last) if last.gap == gap => {
                    last.distance_mib = last.distance_mib.max(row.distance_mib);
                    last.distance_objects = last.distance_objects.max(row.distance_objects);
                    last.traffic = last.traffic.plus(row.traffic)?;
                }
                Some(_) | None => rows.push(Row { gap, ..row }),
            }
        }
        self.rows = rows;
        Ok(self.with_traffic_times(speed)?)
    }

    /// Multiplies the traffic alone. It rounds each column's running total, and not each row, so
    /// that no remainder is lost.
    pub(crate) fn with_traffic_times(mut self, factor: Factor) -> Result<Self, TooLarge> {
        let Header { requests, bytes, inflation, peak_requests, peak_bytes, .. } = &mut self.header;
        for number in [requests, bytes, inflation, peak_requests, peak_bytes] {
            *number = factor.of(*number)?;
        }
        let mut old_totals = [0_u128; 4];
        let mut new_totals = [0_u128; 4];
        for row in &mut self.rows {
            let mut columns = row.traffic.numbers();
            for (index, column) in columns.iter_mut().enumerate() {
                old_totals[index] += u128::from(*column);
                let new_total = factor.of_wide(old_totals[index])?;
                *column = narrow(new_total - new_totals[index])?;
                new_totals[index] = new_total;
            }
            row.traffic = RowTraffic::from_numbers(columns);
        }
        Ok(self)
    }
}

impl Scale {
    /// As `speed`, for a class that was sent so many bytes in so many seconds.
    pub(crate) fn approximate_speed(self, bytes: f64, duration: u64) -> f64 {
        match self {
            Self::Times(factor) => factor.as_float(),
            Self::BitsPerSecond(rate) => {
                rate.as_float() * duration.max(1) as f64 / (8.0 * bytes).max(1.0)
            }
        }
    }

    /// How many times as fast as in its log the class with this header is to be requested.
    fn speed(self, header: &Header) -> Result<Factor, ScaleError> {
        match self {
            Self::Times(factor) => Ok(factor),
            Self::BitsPerSecond(rate) => {
                let bits = u128::from(header.bytes) * 8;
                let seconds_per_bit =
                    Factor::ratio(header.duration.into(), bits).ok_or(ScaleError::NoRate)?;
                Ok(rate.times(seconds_per_bit).ok_or(TooLarge)?)
            }
        }
    }
}
