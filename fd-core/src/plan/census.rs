//! How much each server was asked for. Every slot has all of it, so all draw one sample and agree on where a server goes.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::error::{MAX_EDGES, PlanError};
use super::stage::{Label, Stage};
use crate::cache::Model;
use crate::post::Post;
use crate::trace::{Provenance, Server, Shards};

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct Count {
    pub(super) provenance: Provenance,
    pub(super) lines: u64,
    /// The sum of each line's object's size.
    pub(super) object_bytes: u128,
    /// The bytes of all distinct objects, scaled up from any sample to the whole log.
    pub(super) distinct_bytes: u64,
    /// How many times an object grew. A new object counts, since it grows from nothing.
    pub(super) growths: u64,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Census(pub(super) BTreeMap<Server, Count>);

impl Census {
    /// A task that records calls this once it has finished all of its servers.
    pub fn send(&self, post: &dyn Post) -> Result<(), PlanError> {
        let Some(first) = self.0.keys().next() else { return Ok(()) };
        let label = Label::Census(first.clone());
        post.broadcast(Stage::Sample, &label, self)?;
        Ok(post.send_value(Stage::Search, 0, &label, self)?)
    }

    pub(super) fn gather(post: &dyn Post, labels: &[Label]) -> Result<Self, PlanError> {
        let mut census = Self::default();
        for label in labels.iter().filter(|label| matches!(label, Label::Census(_))) {
            census.0.extend(post.open_value::<Self>(label)?.0);
        }
        if census.edges().len() > MAX_EDGES {
            return Err(PlanError::TooManyEdges);
        }
        if census.0.values().any(|count| count.provenance != census.provenance()) {
            return Err(PlanError::SeveralRates);
        }
        Ok(census)
    }

    pub(super) fn provenance(&self) -> Provenance {
        self.0.values().next().map_or_else(Provenance::default, |count| count.provenance)
    }

    /// The edges' names, sorted.
    pub(super) fn edges(&self) -> Vec<&str> {
        let mut names: Vec<_> = self.0.keys().map(|server| server.class.as_str()).collect();
        names.dedup();
        names
    }

    pub(super) fn lines(&self) -> u64 {
        self.0.values().map(|count| count.lines).sum()
    }

    /// An object counts once for each edge that has it, and again each time that it grows.
    pub(super) fn most_objects(&self) -> u64 {
        self.0.values().map(|count| count.growths).sum::<u64>() / self.provenance().weight()
    }

    pub(super) fn mean_size(&self) -> u64 {
        let bytes: u128 = self.0.values().map(|count| count.object_bytes).sum();
        (bytes / u128::from(self.lines().max(1))) as u64
    }

    /// From this size up, no server of the edge ever evicts.
    pub(super) fn never_full_size(&self, edge: &str, model: &Model, shards: Shards) -> u64 {
        let server = |shard| Server { class: edge.into(), shard };
        let most_room = |(_, count): (_, &Count)| {
            // The room for one byte is at least a block, and at least the overhead.
            count.distinct_bytes.saturating_add(count.growths.saturating_mul(2 * model.room_for(1)))
        };
        let footprint = self.0.range(server(0)..server(u64::MAX)).map(most_room).max().unwrap_or(0);
        shards.all(model.never_full_size(footprint))
    }

    /// Gives each server to the slot that has the fewest lines so far, the busiest first.
    pub(super) fn slots_of_servers(&self, slots: usize) -> BTreeMap<&Server, usize> {
        let mut servers: Vec<_> = self.0.iter().collect();
        servers.sort_by_key(|(_, count)| Reverse(count.lines));
        let mut loads = vec![0; slots];
        let mut slot_of = BTreeMap::new();
        for (server, count) in servers {
            let slot = (0..slots).min_by_key(|slot| loads[*slot]).unwrap_or(0);
            loads[slot] += count.lines;
            slot_of.insert(server, slot);
        }
        slot_of
    }
}
