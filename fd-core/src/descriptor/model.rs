//! The footprint descriptor (Sundarrajan et al., "Footprint Descriptors", CoNEXT 2017).
//!
//! A descriptor sums up one class of traffic well enough to estimate its hit ratio in an LRU cache
//! of any size, alone or mixed with other classes. `stdtime.rs` has its text form.

use serde::{Deserialize, Serialize};

use crate::base::overflow::{TooLarge, checked_sum};

/// Ends the name of a miss stream that was computed beside its served stream.
pub const MISS_SUFFIX: &str = "^miss";

/// For each gap between two requests for one object: the traffic that came back after it, and how
/// much other content was requested meanwhile.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Descriptor {
    pub header: Header,
    /// By strictly rising gap.
    pub rows: Vec<Row>,
}

/// The totals of a class, first requests included.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Header {
    pub requests: u64,
    /// The bytes that clients were sent.
    pub bytes: u64,
    /// The seconds that the counted requests span.
    pub duration: u64,
    /// What misses would fetch beyond the bytes sent, since they fetch whole objects.
    pub inflation: u64,
    pub distinct_objects: u64,
    pub distinct_bytes: u64,
    /// A replay leaves both peaks at 0, which means not measured.
    pub peak_requests: u64,
    pub peak_bytes: u64,
}

/// The reuses that came after one gap.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Row {
    /// The seconds since the object's previous request.
    pub gap: u64,
    /// The reuses' mean stack distance in MiB.
    pub distance_mib: u64,
    /// Their mean stack distance in objects.
    pub distance_objects: u64,
    pub traffic: RowTraffic,
}

/// The columns of a row that add up when rows are joined.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct RowTraffic {
    pub requests: u64,
    /// What these requests would fetch from the origin if they missed.
    pub bytes: u64,
    /// The sizes of the objects with this mean gap that both of a pair of replicas served. One
    /// replica could have fetched each from the other.
    pub transition_bytes: u64,
    /// The number of those objects.
    pub transition_requests: u64,
}

impl Header {
    /// In the order of a `stdtime` file.
    pub const NAMES: [&str; 8] = [
        "requests",
        "bytes",
        "duration",
        "inflation",
        "distinct_objects",
        "distinct_bytes",
        "peak_requests",
        "peak_bytes",
    ];

    pub fn numbers(&self) -> [u64; 8] {
        [
            self.requests,
            self.bytes,
            self.duration,
            self.inflation,
            self.distinct_objects,
            self.distinct_bytes,
            self.peak_requests,
            self.peak_bytes,
        ]
    }

    pub fn from_numbers(numbers: [u64; 8]) -> Self {
        Self {
            requests: numbers[0],
            bytes: numbers[1],
            duration: numbers[2],
            inflation: numbers[3],
            distinct_objects: numbers[4],
            distinct_bytes: numbers[5],
            peak_requests: numbers[6],
            peak_bytes: numbers[7],
        }
    }
}

impl Row {
    /// In the order of a `stdtime` file.
    pub const NAMES: [&str; 7] = [
        "gap",
        "distance_mib",
        "distance_objects",
        "requests",
        "bytes",
        "transition_bytes",
        "transition_requests",
    ];

    pub fn numbers(&self) -> [u64; 7] {
        let RowTraffic { requests, bytes, transition_bytes, transition_requests } = self.traffic;
        [
            self.gap,
            self.distance_mib,
            self.distance_objects,
            requests,
            bytes,
            transition_bytes,
            transition_requests,
        ]
    }

    pub fn from_numbers(numbers: [u64; 7]) -> Self {
        let [gap, distance_mib, distance_objects, traffic @ ..] = numbers;
        Self { gap, distance_mib, distance_objects, traffic: RowTraffic::from_numbers(traffic) }
    }
}

impl RowTraffic {
    pub fn numbers(&self) -> [u64; 4] {
        [self.requests, self.bytes, self.transition_bytes, self.transition_requests]
    }

    pub fn from_numbers(numbers: [u64; 4]) -> Self {
        let [requests, bytes, transition_bytes, transition_requests] = numbers;
        Self { requests, bytes, transition_bytes, transition_requests }
    }

    pub fn plus(self, other: Self) -> Result<Self, TooLarge> {
        let mut sums = self.numbers();
        for (sum, more) in sums.iter_mut().zip(other.numbers()) {
            *sum = checked_sum(*sum, more)?;
        }
        Ok(Self::from_numbers(sums))
    }
}

/// Sorts rows by gap. Rows of one gap add their traffic and keep the last one's distances.
pub(crate) fn one_row_per_gap(mut rows: Vec<Row>) -> Result<Vec<Row>, TooLarge> {
    if rows.is_sorted_by(|a, b| a.gap < b.gap) {
        return Ok(rows);
    }
    rows.sort_by_key(|row| row.gap);
    let mut merged: Vec<Row> = Vec::with_capacity(rows.len());
    for row in rows {
        match merged.last_mut() {
            Some(last) if last.gap == row.gap => {
                *last = Row { traffic: last.traffic.plus(row.traffic)?, ..row };
            }
            Some(_) | None => merged.push(row),
        }
    }
    Ok(merged)
}
