//! The sizing curves of `t2s` and `t2c`, which place each gap's traffic at its mean distance.

use std::fmt::{self, Write};

use crate::stdtime::push_line;
use crate::{Descriptor, Header, Row};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Axis {
    /// `stdspace`.
    Mib,
    /// `stdcount`.
    Objects,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Curve {
    pub header: Header,
    /// By rising distance.
    pub points: Vec<Point>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Point {
    pub distance: u64,
    pub hits: i128,
    /// Negative where a small cache fetches more than it serves.
    pub hit_bytes: i128,
}

impl Descriptor {
    /// With `icp`, what a peer would serve counts as hits.
    pub fn curve(&self, axis: Axis, icp: bool) -> Curve {
        let distance = |row: &Row| match axis {
            Axis::Mib => row.distance_mib,
            Axis::Objects => row.distance_objects,
        };
        let mut rows: Vec<&Row> = self.rows.iter().collect();
        rows.sort_by_key(|row| distance(row));
        let (mut hits, mut hit_bytes) = (0, -i128::from(self.header.inflation));
        let mut points = Vec::new();
        for same in rows.chunk_by(|a, b| distance(a) == distance(b)) {
            for Row { traffic, .. } in same {
                hits += i128::from(traffic.requests);
                hit_bytes += i128::from(traffic.bytes);
                if icp {
                    hits += i128::from(traffic.transition_requests);
                    hit_bytes += i128::from(traffic.transition_bytes);
                }
            }
            points.push(Point { distance: distance(same[0]), hits, hit_bytes });
        }
        Curve { header: self.header, points }
    }
}

impl Curve {
    pub fn hit_percent(&self, point: &Point) -> f64 {
        percent(point.hits, self.header.requests)
    }

    pub fn byte_hit_percent(&self, point: &Point) -> f64 {
        percent(point.hit_bytes, self.header.bytes)
    }
}

fn percent(part: i128, total: u64) -> f64 {
    if total == 0 { 0.0 } else { part as f64 * 100.0 / total as f64 }
}

impl fmt::Display for Curve {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [requests, bytes, duration, _inflation, rest @ ..] = self.header.numbers();
        let mut text = String::from("# ");
        push_line(&mut text, &[&[requests, bytes, duration], &rest[..]].concat());
        for point in &self.points {
            let Point { distance, hits, hit_bytes } = point;
            let (percent, byte_percent) = (self.hit_percent(point), self.byte_hit_percent(point));
            writeln!(text, "{distance} {hits} {percent:.1} {hit_bytes} {byte_percent:.1}")?;
        }
        f.write_str(&text)
    }
}
