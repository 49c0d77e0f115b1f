//! The sizing curves of `t2s` and `t2c`, which place each gap's traffic at its mean distance.

use std::fmt::{self, Write};

use crate::descriptor::model::{Descriptor, Header, Row};
use crate::descriptor::stdtime::push_line;

/// What a cache's size is measured in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Axis {
    /// The curve of a `stdspace` file.
    Mib,
    /// The curve of a `stdcount` file.
    Objects,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Curve {
    pub header: Header,
    /// By rising distance.
    pub points: Vec<Point>,
}

/// What a cache of the size `distance` serves.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Point {
    pub distance: u64,
    pub hits: i128,
    /// It is negative where a small cache fetches more than it serves.
    pub hit_bytes: i128,
}

impl Descriptor {
    /// With `icp`, transitions count as hits too: a peer cache serves them, and not the origin.
    pub fn curve(&self, axis: Axis, icp: bool) -> Curve {
        let distance = |row: &Row| match axis {
            Axis::Mib => row.distance_mib,
            Axis::Objects => row.distance_objects,
        };
        let mut rows: Vec<&Row> = self.rows.iter().collect();
        rows.sort_by_key(|row| distance(row));
        let mut hits = 0;
        // With no hits, the origin sends whole objects, which is more than the clients are sent.
        let mut hit_bytes = -i128::from(self.header.inflation);
        let mut points = Vec::new();
        for at_distance in rows.chunk_by(|a, b| distance(a) == distance(b)) {
            for Row { traffic, .. } in at_distance {
                hits += i128::from(traffic.requests);
                hit_bytes += i128::from(traffic.bytes);
                if icp {
                    hits += i128::from(traffic.transition_requests);
                    hit_bytes += i128::from(traffic.transition_bytes);
                }
            }
            points.push(Point { distance: distance(at_distance[0]), hits, hit_bytes });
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
        // A curve's header is a descriptor's, less the inflation.
        let header = &self.header;
        let numbers = [
            header.requests,
            header.bytes,
            header.duration,
            header.distinct_objects,
            header.distinct_bytes,
            header.peak_requests,
            header.peak_bytes,
        ];
        let mut text = String::from("# ");
        push_line(&mut text, &numbers);
        for point in &self.points {
            let Point { distance, hits, hit_bytes } = point;
            let percent = self.hit_percent(point);
            let byte_percent = self.byte_hit_percent(point);
            writeln!(text, "{distance} {hits} {percent:.1} {hit_bytes} {byte_percent:.1}")?;
        }
        f.write_str(&text)
    }
}
