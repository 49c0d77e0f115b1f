//! The stage that replays each finalist's parent, on what that design's edges fetched.

use std::collections::BTreeMap;

use itertools::Itertools;
use rayon::prelude::*;

use super::age_header::Ages;
use super::error::PlanError;
use super::fetched::{Fetched, MeteredCache};
use super::finalists::Finalists;
use super::merge::{Merge, Sent};
use super::passed::Passed;
use super::spec::PlanSpec;
use super::stage::{Label, Stage, servers_with_chunks};
use super::store::Store;
use super::trace::Arrival;
use super::waves::{Wave, in_waves};
use crate::base::Threads;
use crate::cache::{AdmissionFilter, Model, Unlimited};
use crate::post::Post;
use crate::replay::Options;
use crate::trace::sample::Weights;
use crate::trace::{ObjectPass, ReplayError, Request, Server, Use};

const LINES_AT_ONCE: usize = 32_768;
/// So few are still near the processor when the next loop reads them.
const USES_AT_ONCE: usize = 512;
/// One batch is served while the next is made.
const BYTES_PER_LINE: usize = 2 * size_of::<Passed>() + size_of::<Request>() + size_of::<Use>();

/// One design's parent, in one shard.
struct Candidate {
    design: usize,
    cache_bytes: u64,
    /// It is then replayed as an unlimited cache, which is far cheaper, for as long as that is true.
    is_thought_ample: bool,
}

struct ParentCache {
    filter: AdmissionFilter,
    metered: MeteredCache,
    /// It is there if the edges take the age of its copies into account.
    ages: Option<Ages>,
}

pub(super) fn run(options: &Options, spec: &PlanSpec, post: &dyn Post) -> Result<(), PlanError> {
    let labels: Vec<Label> = post.sorted_labels()?;
    let servers = servers_with_chunks(&labels);
    let Some(((first, _), model)) = servers.first().cloned().zip(spec.parent.as_ref()) else {
        return Ok(());
    };
    let finalists: Finalists = post.open_value(&Label::Finalists)?;
    let weights = options.weights(finalists.provenance.weight());
    let start = |candidate: &Candidate| {
        let store = match candidate.is_thought_ample {
            true => Store::Unlimited(Unlimited::new(model)),
            false => Store::one(model, candidate.cache_bytes),
        };
        ParentCache {
            filter: AdmissionFilter::new(model, options.run_rules()),
            metered: MeteredCache::new(store, finalists.warm, weights.rate > 1),
            ages: spec
                .edge
                .inherits_age_from(model, options.ttl)
                .then(|| Ages::new(&finalists, options.ttl)),
        }
    };
    let candidate = |design: usize| {
        let size = finalists.designs[design].parent;
        Candidate {
            design,
            cache_bytes: options.shards.each(size),
            is_thought_ample: size >= finalists.ample_parent && model.max_objects == u64::MAX,
        }
    };
    let mut fetched = vec![Fetched::default(); finalists.designs.len()];
    let sent = by_shard(servers, &labels, &finalists);
    for of_shard in sent.chunk_by(|a, b| a.server.shard == b.server.shard) {
        let with_parents = finalists.designs.iter().positions(|design| design.parent > 0);
        let fair_share = post.share_of_memory(options.shards.count() as usize);
        in_waves(with_parents.map(candidate).collect(), fair_share, start, |wave, _| {
            let arrivals = Arrivals::new(Merge::new(of_shard, post)?, &spec.edge, model, weights);
            replay_wave(arrivals, &finalists, wave, post)?;
            for (candidate, cache) in wave.caches.drain(..) {
                fetched[candidate.design].at_parent.add(&cache.metered.finish(model));
                cache
                    .ages
                    .into_iter()
                    .for_each(|ages| fetched[candidate.design].add(&ages.finish()));
            }
            Ok(())
        })?;
    }
    Ok(post.send_value(Stage::Finish, 0, &Label::Fetched(Stage::Parent, first), &fetched)?)
}

fn by_shard(servers: Vec<(Server, u64)>, labels: &[Label], finalists: &Finalists) -> Vec<Sent> {
    let mut waves: BTreeMap<&Server, usize> = BTreeMap::new();
    for label in labels {
        if let Label::Verdicts(server, 0, _) = label {
            *waves.entry(server).or_default() += 1;
        }
    }
    let sent = servers.into_iter().map(|(server, chunks)| Sent {
        edge: finalists.names.partition_point(|name| *name < server.class),
        waves: waves.get(&server).copied().unwrap_or(0),
        server,
        chunks,
    });
    sent.sorted_by_key(|sent| sent.server.shard).collect()
}

fn replay_wave(
    mut arrivals: Arrivals<'_>,
    finalists: &Finalists,
    wave: &mut Wave<Candidate, ParentCache>,
    post: &dyn Post,
) -> Result<(), PlanError> {
    let (mut batch, mut next) = (Vec::new(), Vec::new());
    arrivals.read(&mut batch)?;
    while !batch.is_empty() && !wave.caches.is_empty() {
        wave.postpone_if(|candidate| {
            let is_outgrown = candidate.is_thought_ample
                && arrivals.footprint > arrivals.model.largest_room(candidate.cache_bytes);
            candidate.is_thought_ample &= !is_outgrown;
            is_outgrown
        });
        let objects = arrivals.objects.object_bound();
        let memory_of = |parent: &ParentCache| {
            parent.filter.memory_with(batch.len())
                + parent.metered.memory_with(objects, batch.len())
                + parent.ages.as_ref().map_or(0, |ages| ages.memory_with(batch.len()))
        };
        wave.fit(arrivals.memory_with(batch.len()), memory_of, post)?;

        let threads = Threads::for_requests(batch.len() * wave.caches.len());
        let edge_model = arrivals.edge_model;
        let serve = |(Candidate { design, .. }, parent): &mut (Candidate, ParentCache)| {
            parent.serve(&batch, *design, &finalists.designs[*design].edges, edge_model, objects)
        };
        let (read, served) = rayon::join(
            || arrivals.read(&mut next),
            || threads.share(&mut wave.caches).try_for_each(serve),
        );
        read?;
        served?;
        std::mem::swap(&mut batch, &mut next);
    }
    Ok(())
}

/// The parent's object pass, which gives an id one number across all edges.
struct Arrivals<'a> {
    lines: Merge<'a>,
    edge_model: &'a Model,
    model: &'a Model,
    weights: Weights,
    objects: ObjectPass,
    /// The room of all objects so far, and of those that they stand for.
    footprint: u64,
    /// These two are the latest batch's.
    requests: Vec<Request>,
    uses: Vec<Use>,
}

impl<'a> Arrivals<'a> {
    fn new(lines: Merge<'a>, edge_model: &'a Model, model: &'a Model, weights: Weights) -> Self {
        let objects = ObjectPass::new(Weights::NONE);
        Self {
            lines,
            edge_model,
            model,
            weights,
            objects,
            footprint: 0,
            requests: Vec::new(),
            uses: Vec::new(),
        }
    }

    /// Replaces the batch with the next one, which is empty at the end.
    fn read(&mut self, batch: &mut Vec<Passed>) -> Result<(), PlanError> {
        self.requests.clear();
        batch.clear();
        self.lines.read(LINES_AT_ONCE, |judged| {
            self.requests.push(judged.line.request);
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

    fn memory_with(&self, more: usize) -> usize {
        self.lines.memory() + self.objects.memory_with(more) + more * BYTES_PER_LINE
    }
}

impl ParentCache {
    fn serve(
        &mut self,
        batch: &[Passed],
        design: usize,
        sizes: &[u64],
        edge_model: &Model,
        objects: usize,
    ) -> Result<(), ReplayError> {
        let mut uses = [Use::default(); USES_AT_ONCE];
        let mut accesses = Vec::with_capacity(USES_AT_ONCE);
        let size_of_edge = |line: &Passed| sizes[usize::from(line.arrival.edge)];
        if let Some(ages) = &mut self.ages {
            // What an edge asks for then depends on the parent's last answer, so each line goes alone.
            for line in batch {
                ages.serve(line, line.served_in(design), edge_model, size_of_edge(line), |one| {
                    accesses.clear();
                    self.filter.pass(&[one], objects, &mut accesses)?;
                    self.metered.serve(&accesses, objects);
                    Ok(accesses.last().copied().zip(self.metered.last_served()))
                })?;
            }
            return Ok(());
        }
        for part in batch.chunks(USES_AT_ONCE) {
            let mut count = 0;
            for line in part {
                let at_edge = line.at_edge(line.served_in(design), edge_model, size_of_edge(line));
                // Hits are too irregular to predict, so each use is written, and then perhaps written over.
                uses[count] = line.arrival.as_use(at_edge);
                count += usize::from(at_edge.needs_parent());
            }
            accesses.clear();
            self.filter.pass(&uses[..count], objects, &mut accesses)?;
            self.metered.serve(&accesses, objects);
        }
        Ok(())
    }
}
