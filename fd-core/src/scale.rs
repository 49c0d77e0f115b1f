//! Making a descriptor larger (more content) or faster (the same content, more often).

use std::str::FromStr;

use crate::descriptor::narrow;
use crate::text::quoted;
use crate::{Descriptor, Factor, Header, Row, TooLarge, Traffic};

/// How fast a class is requested.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scale {
    Times(Factor),
    BitsPerSecond(Factor),
}

/// `n/N`: n of a class's N shards.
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
        let rate =
            [('K', 3), ('M', 6), ('G', 9), ('T', 12)].into_iter().find_map(|(unit, zeros)| {
                let number = text.strip_suffix([unit, unit.to_ascii_lowercase()])?;
                Some(format!("{number}e{zeros}").parse().map(Self::BitsPerSecond))
            });
        rate.unwrap_or_else(|| text.parse().map(Self::Times))
            .map_err(|_| ScaleError::BadScale(text.to_owned()))
    }
}

impl FromStr for Share {
    type Err = ScaleError;

    fn from_str(text: &str) -> Result<Self, ScaleError> {
        let (held, of) = text.split_once('/').unwrap_or((text, "1"));
        let share = || held.parse::<Factor>().ok()?.times(of.parse::<Factor>().ok()?.inverse());
        share().map(Self).ok_or_else(|| ScaleError::BadShare(text.to_owned()))
    }
}

impl Descriptor {
    /// Multiplies every number but the gaps and the duration.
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

    /// The same content, requested faster or more slowly.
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
                _ => rows.push(Row { gap, ..row }),
            }
        }
        self.rows = rows;
        Ok(self.with_traffic_times(speed)?)
    }

    /// Rounds each column's running total, not each row, so that no remainder is lost.
    pub(crate) fn with_traffic_times(mut self, factor: Factor) -> Result<Self, TooLarge> {
        let Header { requests, bytes, inflation, peak_requests, peak_bytes, .. } = &mut self.header;
        for number in [requests, bytes, inflation, peak_requests, peak_bytes] {
            *number = factor.of(*number)?;
        }
        let mut totals = [(0_u128, 0_u128); 4];
        for row in &mut self.rows {
            let mut columns = row.traffic.numbers();
            for (column, (total, written)) in columns.iter_mut().zip(&mut totals) {
                *total += u128::from(*column);
                let due = factor.of_wide(*total)?;
                *column = narrow(due - *written)?;
                *written = due;
            }
            row.traffic = Traffic::from_numbers(columns);
        }
        Ok(self)
    }
}

impl Scale {
    fn speed(self, header: &Header) -> Result<Factor, ScaleError> {
        match self {
            Self::Times(factor) => Ok(factor),
            Self::BitsPerSecond(rate) => {
                let per_bit = Factor::ratio(header.duration.into(), u128::from(header.bytes) * 8);
                Ok(rate.times(per_bit.ok_or(ScaleError::NoRate)?).ok_or(TooLarge)?)
            }
        }
    }
}
