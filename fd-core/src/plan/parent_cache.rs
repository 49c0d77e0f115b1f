//! One design's parent in one shard, which serves what that design's edges fetched.

use super::age_header::Ages;
use super::design::Site;
use super::fetched::{Fetched, Meter};
use super::finalists::Finalists;
use super::passed::Passed;
use super::servers::{Layout, Outcomes, ReplayScope, Servers};
use super::spec::PlanSpec;
use crate::cache::Model;
use crate::replay::Options;
use crate::trace::{ReplayError, Use};

#[derive(Clone)]
pub(super) struct ParentCache {
    servers: Servers,
    pub(super) meter: Meter,
    /// The ages of the parent's copies, kept only if the edges take them into account.
    ages: Option<Ages>,
}

/// Some lines, and what the parent must know to serve them.
#[derive(Clone, Copy)]
pub(super) struct ParentBatch<'a> {
    pub(super) lines: &'a [Passed],
    pub(super) edge_model: &'a Model,
    /// The numbers of their objects are below this.
    pub(super) objects: usize,
    pub(super) ids: &'a [u64],
}

impl ParentCache {
    /// `start` makes its servers. `None` if the design has no parent.
    pub(super) fn new(
        finalists: &Finalists,
        design: usize,
        shard: u64,
        (options, spec): (&Options, &PlanSpec),
        start: fn(&Layout, ReplayScope) -> Servers,
    ) -> Option<Self> {
        let layout = Layout::of(&finalists.designs[design], Site::Parent, spec, options.shards)?;
        let inherits_age = spec.edge.inherits_age_from(&layout.model, options.ttl);
        Some(Self {
            servers: start(&layout, ReplayScope::of(shard, options, finalists.warm)),
            meter: Meter::new(finalists.warm, finalists.provenance.weight().get() > 1),
            ages: inherits_age.then(|| Ages::new(finalists, options.ttl)),
        })
    }

    /// The edges have these sizes, and did what the lines say for the design with this index.
    pub(super) fn serve(
        &mut self,
        batch: ParentBatch<'_>,
        design: usize,
        sizes: &[u64],
    ) -> Result<(), ReplayError> {
        let ParentBatch { lines, edge_model, objects, ids } = batch;
        let mut outcomes = Outcomes::default();
        let size_of_edge = |line: &Passed| sizes[usize::from(line.arrival.edge)];
        if let Some(ages) = &mut self.ages {
            // What an edge asks for then depends on the parent's last answer, so each line goes alone.
            for line in lines {
                ages.serve(line, line.served_in(design), edge_model, size_of_edge(line), |one| {
                    self.servers.serve(&[one], objects, ids, &mut outcomes)?;
                    self.meter.add(&outcomes.accesses, &outcomes.served);
                    Ok(outcomes.accesses.last().copied().zip(outcomes.served.last().copied()))
                })?;
            }
            return Ok(());
        }
        let mut uses = vec![Use::default(); self.servers.uses_at_once().min(lines.len())];
        for part in lines.chunks(self.servers.uses_at_once()) {
            let mut count = 0;
            for line in part {
                let at_edge = line.at_edge(line.served_in(design), edge_model, size_of_edge(line));
                // Hits are too irregular to predict, so each use is written, and then perhaps written over.
                uses[count] = line.arrival.as_use(at_edge);
                count += usize::from(at_edge.needs_parent());
            }
            self.servers.serve(&uses[..count], objects, ids, &mut outcomes)?;
            self.meter.add(&outcomes.accesses, &outcomes.served);
        }
        Ok(())
    }

    pub(super) fn memory_with(&self, objects: usize, more: usize) -> usize {
        self.servers.memory_with(objects, more)
            + self.ages.as_ref().map_or(0, |ages| ages.memory_with(more))
    }

    /// Gives what must be added to the sums of the edges' own replays.
    pub(super) fn finish(self) -> Fetched {
        let mut fetched = self.ages.map(Ages::finish).unwrap_or_default();
        fetched.at_parent = self.meter.finish();
        fetched.at_parent.filling_shards = self.servers.were_filling().into();
        fetched.at_parent.device_use = self.servers.device_use;
        fetched
    }
}
