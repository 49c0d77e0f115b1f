//! Replays one server as `compute` does, and sends its requests on to the later stages.

use super::census::{Census, Count};
use super::error::PlanError;
use super::lines::{ChunkWriter, LINES_IN_A_CHUNK, Line};
use super::stage::{Label, Stage};
use crate::base::name_hash;
use crate::post::Post;
use crate::replay::{Options, Outcome, Replay};
use crate::trace::{Provenance, Server};

#[derive(Debug)]
pub struct Recorder {
    server: Server,
    has_shards: bool,
    replay: Replay,
    chunk: ChunkWriter,
    chunks: u64,
    count: Count,
}

impl Recorder {
    pub fn new(server: Server, options: &Options, provenance: Provenance) -> Self {
        Self {
            server,
            has_shards: options.shards.are_several(),
            replay: Replay::new(options, provenance.weight()).keeping_uses(),
            chunk: ChunkWriter::default(),
            chunks: 0,
            count: Count { provenance, ..Count::default() },
        }
    }

    /// The caller pushes the requests to this, and calls [`Self::send_lines`] after each push.
    pub fn replay(&mut self) -> &mut Replay {
        &mut self.replay
    }

    pub fn memory_with(&self, more: usize) -> usize {
        self.replay.memory_with(more)
    }

    pub fn send_lines(&mut self, post: &dyn Post) -> Result<(), PlanError> {
        for (request, one) in self.replay.take_uses() {
            self.chunk.push(&Line::new(&request, &one));
            self.count.lines += 1;
            self.count.distinct_bytes =
                self.count.distinct_bytes.saturating_add(one.growth * u64::from(one.object_weight));
            self.count.growths += u64::from(one.growth > 0) * u64::from(one.object_weight);
            self.count.object_bytes += u128::from(one.size);
            if self.chunk.lines() == LINES_IN_A_CHUNK {
                self.send_chunk(post)?;
            }
        }
        Ok(())
    }

    /// Any slot can draw a sample from a chunk, but all of a server's go to one, which sends their sample as one parcel.
    fn send_chunk(&mut self, post: &dyn Post) -> Result<(), PlanError> {
        let label = Label::Chunk(self.server.clone(), self.chunks);
        self.chunks += 1;
        let slot = (self.slot_of_edge(post) + self.server.shard as usize) % post.slots();
        Ok(post.send_bytes(Stage::Sample, slot, &label, &self.chunk.take())?)
    }

    fn slot_of_edge(&self, post: &dyn Post) -> usize {
        (name_hash(&self.server.class) % post.slots() as u64) as usize
    }

    pub fn finish(mut self, census: &mut Census, post: &dyn Post) -> Result<(), PlanError> {
        self.replay.flush()?;
        self.send_lines(post)?;
        if self.chunk.lines() > 0 {
            self.send_chunk(post)?;
        }
        census.0.insert(self.server.clone(), self.count);
        let slot = self.slot_of_edge(post);
        if !self.has_shards {
            return send_outcome(&self.server.class, self.replay.finish()?, post);
        }
        let Some(sums) = self.replay.finish_shard()? else { return Ok(()) };
        Ok(post.send_value(Stage::Sample, slot, &Label::Sums(self.server), &sums)?)
    }
}

/// An edge that had no traffic at all is left out of the plan.
pub(super) fn send_outcome(
    edge: &str,
    outcome: Option<Outcome>,
    post: &dyn Post,
) -> Result<(), PlanError> {
    let Some(mut outcome) = outcome else { return Ok(()) };
    let label = Label::Outcome(edge.into());
    post.send_value(Stage::Finish, 0, &label, &outcome)?;
    outcome.keep_only_curves();
    post.send_value(Stage::Choose, 0, &label, &outcome)?;
    Ok(post.send_value(Stage::Search, 0, &label, &outcome)?)
}
