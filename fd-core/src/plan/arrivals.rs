//! The lines of one shard in their final order, with their objects as the parent knows them.

use super::error::PlanError;
use super::lines::Line;
use super::merge::Merge;
use super::passed::Passed;
use super::servers::Ids;
use super::spec::PlanSpec;
use super::trace::Arrival;
use crate::cache::Model;
use crate::trace::sample::Weights;
use crate::trace::{ObjectPass, Request, Use};

const LINES_AT_ONCE: usize = 32_768;
/// One batch is served while the next is made.
const BYTES_PER_LINE: usize = 2 * size_of::<Passed>() + size_of::<Request>() + size_of::<Use>();

/// The parent's object pass, which gives an id one number across all edges.
pub(super) struct Arrivals<'a> {
    lines: Merge<'a>,
    edge_model: &'a Model,
    model: &'a Model,
    weights: Weights,
    pub(super) objects: ObjectPass,
    /// The room of all objects so far, and of those that they stand for.
    pub(super) footprint: u64,
    /// The requests of the latest batch. `uses` has that batch's uses.
    requests: Vec<Request>,
    uses: Vec<Use>,
}

impl<'a> Arrivals<'a> {
    pub(super) fn new(lines: Merge<'a>, spec: &'a PlanSpec, weights: Weights) -> Self {
        let objects = ObjectPass::new(Weights::NONE);
        Self {
            lines,
            edge_model: &spec.edge,
            model: spec.parent.as_ref().unwrap_or(&spec.edge),
            weights,
            objects,
            footprint: 0,
            requests: Vec::new(),
            uses: Vec::new(),
        }
    }

    /// Replaces the batch with the next one, which is empty at the end. `see` gets each of its lines.
    pub(super) fn read(
        &mut self,
        batch: &mut Vec<Passed>,
        mut see: impl FnMut(&Line),
    ) -> Result<(), PlanError> {
        self.requests.clear();
        batch.clear();
        self.lines.read(LINES_AT_ONCE, |judged| {
            self.requests.push(judged.line.request);
            see(&judged.line);
            batch.push(Passed::of(judged, self.edge_model));
        })?;
        self.objects.pass(&self.requests, &mut self.uses)?;
        for (Passed { arrival, .. }, &Use { size, growth, object, .. }) in
            batch.iter_mut().zip(&self.uses)
        {
            let weight = self.weights.of_size(size);
            *arrival = Arrival { size, growth, object, object_weight: weight as u32, ..*arrival };
            if growth > 0 {
                let more_room = self.model.room_added(size, growth).saturating_mul(weight);
                self.footprint = self.footprint.saturating_add(more_room);
            }
        }
        Ok(())
    }

    /// Notes the ids of the latest batch.
    pub(super) fn note_ids(&self, ids: &mut Ids) {
        self.requests
            .iter()
            .zip(&self.uses)
            .for_each(|(request, one)| ids.note(one.object, request.id));
    }

    pub(super) fn memory_with(&self, more: usize) -> usize {
        self.lines.memory() + self.objects.memory_with(more) + more * BYTES_PER_LINE
    }
}
