//! The sample of every edge's uses, held in memory so that any number of designs can be tried on it.

use std::sync::Arc;

use super::error::PlanError;
use super::lines::{ChunkReader, Line};
use super::sample::Thinning;
use super::stage::Label;
use super::store::Placement;
use crate::cache::{Access, AdmissionFilter, Model, RunRules};
use crate::post::{Holding, Post};
use crate::trace::sample::Weights;
use crate::trace::{ObjectNumber, ObjectPass, Request, Shards, Use, settle_by};

/// A line is held as it came, and has an access at the edge and one at the parent, what it was sent, and its arrival. The last
/// term allows for its verdicts at the sizes that are tried, and for its object in the caches.
const BYTES_PER_LINE: usize = size_of::<(Line, usize)>()
    + 2 * size_of::<Access>()
    + size_of::<u64>()
    + size_of::<Arrival>()
    + 80;
const LINES_AT_ONCE: usize = 16_384;

#[derive(Debug)]
pub(super) struct Trace {
    /// The edges, sorted by name.
    pub(super) edges: Vec<Edge>,
    /// There is one for each use that counts at its edge, in their final order.
    pub(super) arrivals: Vec<Arrival>,
    /// The numbers of the parent's objects are below this.
    pub(super) object_bound: usize,
    pub(super) placement: Arc<Placement>,
    /// The id of each of the parent's objects.
    pub(super) ids: Vec<u64>,
    pub(super) shards: Shards,
    pub(super) rules: RunRules,
    /// Whether some objects stand for others.
    pub(super) is_sample: bool,
}

#[derive(Debug, Default)]
pub(super) struct Edge {
    pub(super) accesses: Vec<Access>,
    /// What each of those sent its client.
    pub(super) sent_bytes: Vec<u64>,
    pub(super) object_bound: usize,
    pub(super) footprint: u64,
    /// Machines have rules of their own, so a plan of them also keeps the uses that count, and each object's id.
    pub(super) uses: Vec<Use>,
    pub(super) ids: Vec<u64>,
    pub(super) placement: Arc<Placement>,
}

/// A use as the parent would know it. An object's first request at each edge and its every growth
/// reach the parent, so that knows the same sizes behind any edges.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Arrival {
    pub(super) size: u64,
    pub(super) growth: u64,
    pub(super) object: ObjectNumber,
    pub(super) object_weight: u32,
    pub(super) max_age: u32,
    pub(super) is_range: bool,
    pub(super) edge: u16,
}

/// How a trace is to be made from its parcels.
pub(super) struct Recipe<'a> {
    pub(super) names: &'a [String],
    pub(super) model: &'a Model,
    pub(super) rules: RunRules,
    pub(super) shards: Shards,
    pub(super) has_machines: bool,
    /// The weights of the sample that the user asked for. `thinning` draws the search's sample from
    /// that one.
    pub(super) weights: Weights,
    pub(super) thinning: Thinning,
}

impl Trace {
    pub(super) fn gather(
        recipe: &Recipe<'_>,
        labels: &[Label],
        post: &dyn Post,
    ) -> Result<Self, PlanError> {
        let mut lines = Vec::new();
        for label in labels {
            let Label::Sample(server) = label else { continue };
            let Ok(edge) = recipe.names.binary_search(&server.class) else { continue };
            let mut chunk = ChunkReader::new(post.open_bytes(label)?);
            while let Some(line) = chunk.next_line()? {
                lines.push((line, edge));
            }
            let for_machines = usize::from(recipe.has_machines) * 2 * size_of::<Use>();
            post.reserve_for(Holding::Sample, lines.len() * (BYTES_PER_LINE + for_machines))?;
        }
        let is_sample = recipe.weights.rate > 1 || recipe.thinning.rate > 1;
        lines.sort_unstable_by_key(|(line, _)| line.request.time_ms);
        settle_by(&mut lines, |(line, _)| &line.request, |a, b| a.1.cmp(&b.1));

        let mut indexes_of_edges = vec![Vec::new(); recipe.names.len()];
        for (index, (_, edge)) in lines.iter().enumerate() {
            indexes_of_edges[*edge].push(index);
        }
        let mut counts = vec![false; lines.len()];
        let mut edges = Vec::new();
        // One filter serves all of an edge's shards, so it has the RAM of them all.
        let pooled = recipe.model.of_servers(recipe.shards.count() as f64);
        for indexes in &indexes_of_edges {
            let mut edge = Edge::default();
            let mut placement = Placement::new(recipe.shards, is_sample);
            let mut objects = ObjectPass::new(Weights::NONE);
            let mut filter = AdmissionFilter::new(&pooled, recipe.rules);
            for indexes in indexes.chunks(LINES_AT_ONCE) {
                let uses = pass(
                    &mut objects,
                    &mut placement,
                    &mut edge.ids,
                    indexes.iter().map(|index| &lines[*index].0),
                )?;
                indexes.iter().zip(&uses).for_each(|(index, one)| counts[*index] = one.counts());
                edge.add(&uses, objects.object_bound(), &mut filter)?;
                edge.uses.extend(uses.iter().filter(|one| recipe.has_machines && one.counts()));
            }
            edges.push(Edge { placement: placement.into(), ..edge });
        }

        let mut objects = ObjectPass::new(Weights::NONE);
        let mut placement = Placement::new(recipe.shards, is_sample);
        let mut ids = Vec::new();
        let mut arrivals = Vec::with_capacity(lines.len());
        for (lines, counts) in lines.chunks(LINES_AT_ONCE).zip(counts.chunks(LINES_AT_ONCE)) {
            let uses =
                pass(&mut objects, &mut placement, &mut ids, lines.iter().map(|(line, _)| line))?;
            for (((_, edge), one), _) in
                lines.iter().zip(uses).zip(counts).filter(|(_, counts)| **counts)
            {
                let Use { size, growth, object, max_age, is_range, .. } = one;
                let weight = recipe.weights.of_size(size) as u32;
                let object_weight = weight.saturating_mul(recipe.thinning.weight_of(size));
                arrivals.push(Arrival {
                    size,
                    growth,
                    object,
                    object_weight,
                    max_age,
                    is_range,
                    edge: *edge as u16,
                });
            }
        }
        Ok(Self {
            edges,
            arrivals,
            object_bound: objects.object_bound(),
            placement: placement.into(),
            ids,
            shards: recipe.shards,
            rules: recipe.rules,
            is_sample,
        })
    }
}

/// The sample has only some of the objects, so they are numbered anew.
fn pass<'a>(
    objects: &mut ObjectPass,
    placement: &mut Placement,
    ids: &mut Vec<u64>,
    lines: impl Iterator<Item = &'a Line> + Clone,
) -> Result<Vec<Use>, PlanError> {
    let requests: Vec<Request> = lines.clone().map(|line| line.request).collect();
    let mut uses = Vec::new();
    objects.pass(&requests, &mut uses)?;
    ids.resize(objects.object_bound(), 0);
    for (one, line) in uses.iter_mut().zip(lines) {
        ids[one.object.index()] = line.request.id;
        placement.place(one.object.index(), line.request.id);
        one.weight = line.weight;
        one.object_weight = line.object_weight;
    }
    Ok(uses)
}

impl Edge {
    fn add(
        &mut self,
        uses: &[Use],
        object_bound: usize,
        filter: &mut AdmissionFilter,
    ) -> Result<(), PlanError> {
        filter.pass(uses, object_bound, &mut self.accesses)?;
        self.object_bound = object_bound;
        self.footprint = filter.footprint();
        let mut sent = uses.iter().filter(|one| one.counts()).map(|one| one.sent_bytes);
        for access in &self.accesses[self.sent_bytes.len()..] {
            self.sent_bytes.push(if access.is_request() { sent.next().unwrap_or(0) } else { 0 });
        }
        Ok(())
    }
}
