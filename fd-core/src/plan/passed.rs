//! A line as both tiers know it.

use super::merge::Judged;
use super::parent::AtEdge;
use super::replay_edges::Asked;
use super::trace::Arrival;
use crate::cache::{Model, Served};
use crate::trace::{ObjectNumber, Use};

#[derive(Clone, Copy)]
pub(super) struct Passed {
    pub(super) time_ms: u64,
    asked: Asked,
    weight: u32,
    /// The number that its object has at its edge.
    pub(super) object_at_edge: ObjectNumber,
    /// The parent's object pass fills in its sizes and its object.
    pub(super) arrival: Arrival,
    verdicts: u64,
}

impl Passed {
    #[inline(always)]
    pub(super) fn of(Judged { line, verdicts, edge }: &Judged, edge_model: &Model) -> Self {
        let at_edge = line.at_edge();
        let Use { time_ms, max_age, is_range, weight, object, .. } = at_edge;
        Self {
            time_ms,
            asked: Asked::of(&at_edge, edge_model),
            weight,
            object_at_edge: object,
            arrival: Arrival { max_age, is_range, edge: *edge as u16, ..Arrival::default() },
            verdicts: *verdicts,
        }
    }

    /// What its edge did in this design, when that edge was replayed by itself.
    #[inline(always)]
    pub(super) fn served_in(&self, design: usize) -> Served {
        Served::of_bits((self.verdicts >> (2 * design)) as u8)
    }

    pub(super) fn set_served_in(&mut self, design: usize, served: Served) {
        self.verdicts = self.verdicts & !(3 << (2 * design)) | (served as u64) << (2 * design);
    }

    #[inline(always)]
    pub(super) fn at_edge(&self, served: Served, model: &Model, cache_bytes: u64) -> AtEdge {
        AtEdge {
            time_ms: self.time_ms,
            weight: self.weight,
            is_hit: served == Served::Hit,
            passes_ranges: model.passes_ranges_at(cache_bytes),
            fetched_bytes: self.asked.fetched_bytes(served, cache_bytes > 0),
        }
    }
}
