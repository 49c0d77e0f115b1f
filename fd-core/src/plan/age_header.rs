//! Edges that obey their parent's `Age` header: a copy is as old as the parent's was.
//!
//! Which objects an edge holds does not depend on when they expire, so its own replay still says that.
//! Whether they are fresh is decided here, beside the parent.

use super::fetched::{Fetched, PeriodSums, WarmPart};
use super::finalists::Finalists;
use super::passed::Passed;
use crate::cache::{Access, Model, Served};
use crate::trace::{ObjectNumber, ReplayError, Use};
use crate::traffic::Traffic;

#[derive(Clone)]
pub(super) struct Ages {
    has_logged_ttls: bool,
    warm: WarmPart,
    /// When each copy came from the origin, by its object's number at its edge or in the parent.
    at_edges: Vec<Vec<u64>>,
    in_parent: Vec<u64>,
    /// What the edges fetch beyond what they did in their own replays.
    extra: PeriodSums,
    extra_of_edges: Vec<Traffic>,
}

fn time_of(copies: &mut Vec<u64>, object: ObjectNumber) -> &mut u64 {
    copies.resize(copies.len().max(object.index() + 1), 0);
    &mut copies[object.index()]
}

impl Ages {
    pub(super) fn new(finalists: &Finalists, has_logged_ttls: bool) -> Self {
        let edges = finalists.names.len();
        Self {
            has_logged_ttls,
            warm: finalists.warm,
            at_edges: vec![Vec::new(); edges],
            in_parent: Vec::new(),
            extra: PeriodSums::new(finalists.warm),
            extra_of_edges: vec![Traffic::default(); edges],
        }
    }

    /// `alone` is what the edge did in its own replay. `ask_parent` gives the parent's access and its verdict.
    pub(super) fn serve(
        &mut self,
        line: &Passed,
        alone: Served,
        model: &Model,
        cache_bytes: u64,
        ask_parent: impl FnOnce(Use) -> Result<Option<(Access, Served)>, ReplayError>,
    ) -> Result<(), ReplayError> {
        let edge = usize::from(line.arrival.edge);
        let when_alone = line.at_edge(alone, model, cache_bytes);
        let request = line.arrival.as_use(when_alone);
        let copy_ms = time_of(&mut self.at_edges[edge], line.object_at_edge);
        let served = match alone {
            Served::Bypassed | Served::Miss => alone,
            _ if *copy_ms >= model.fresh_since_ms(&request, self.has_logged_ttls) => Served::Hit,
            Served::Stale | Served::Hit => Served::Stale,
        };
        let at_edge = line.at_edge(served, model, cache_bytes);
        if self.warm.holds(line.time_ms) {
            let mut extra = at_edge.fetched();
            extra += -when_alone.fetched();
            self.extra.add(line.time_ms, extra);
            self.extra_of_edges[edge] += extra;
        }
        if !at_edge.needs_parent() {
            return Ok(());
        }
        let answer = ask_parent(line.arrival.as_use(at_edge))?;
        let Some((access, in_parent)) = answer.filter(|_| !at_edge.is_hit) else { return Ok(()) };
        let parents_ms = time_of(&mut self.in_parent, line.arrival.object);
        if in_parent == Served::Miss || (in_parent == Served::Stale && access.renews) {
            *parents_ms = line.time_ms;
        }
        if model.renews(&request) {
            *copy_ms = if in_parent == Served::Hit { *parents_ms } else { line.time_ms };
        }
        Ok(())
    }

    /// A vector that grows may double.
    pub(super) fn memory_with(&self, more: usize) -> usize {
        let copies: usize = self.at_edges.iter().chain([&self.in_parent]).map(Vec::len).sum();
        2 * (copies + 2 * more) * size_of::<u64>()
    }

    /// Gives what must be added to the sums of the edges' own replays.
    pub(super) fn finish(self) -> Fetched {
        Fetched {
            from_edges: self.extra.finish(),
            from_each_edge: self.extra_of_edges.into_iter().enumerate().collect(),
            ..Fetched::default()
        }
    }
}
