//! The stage that replays each finalist's parent, on what that design's edges fetched.

use itertools::Itertools;
use rayon::prelude::*;

use super::arrivals::Arrivals;
use super::error::PlanError;
use super::fetched::Fetched;
use super::finalists::Finalists;
use super::merge::{Merge, sent_by_shard};
use super::parent_cache::{ParentBatch, ParentCache};
use super::servers::{Ids, Servers};
use super::spec::PlanSpec;
use super::stage::{Label, Stage, servers_with_chunks};
use super::waves::{Wave, in_waves};
use crate::base::Threads;
use crate::post::Post;
use crate::replay::Options;

/// One design's parent, in one shard.
struct Candidate {
    design: usize,
    /// Until all objects together take more than this, it is replayed as an unlimited cache, which is far cheaper.
    unlimited_until: Option<u64>,
}

pub(super) fn run(options: &Options, spec: &PlanSpec, post: &dyn Post) -> Result<(), PlanError> {
    let labels: Vec<Label> = post.sorted_labels()?;
    let servers = servers_with_chunks(&labels);
    let Some(((first, _), model)) = servers.first().cloned().zip(spec.parent.as_ref()) else {
        return Ok(());
    };
    for label in &labels {
        if let Label::Chunk(server, _) | Label::Verdicts(server, ..) = label {
            let slot = server.shard as usize % post.slots();
            post.send_bytes(Stage::Failures, slot, label, &post.open_bytes(label)?)?;
        }
    }
    let finalists: Finalists = post.open_value(&Label::Finalists)?;
    let weights = options.weights(finalists.provenance.weight());
    let may_be_unlimited =
        model.max_objects == u64::MAX && model.ram == 0 && spec.machines.is_empty();
    let candidate = |design: usize| {
        let size = finalists.designs[design].parent;
        let is_thought_unlimited = may_be_unlimited && size >= finalists.ample_parent;
        Candidate {
            design,
            unlimited_until: is_thought_unlimited
                .then(|| model.largest_room(options.shards.each(size))),
        }
    };
    let mut fetched = vec![Fetched::default(); finalists.designs.len()];
    let sent = sent_by_shard(&labels, &finalists.names);
    for of_shard in sent.chunk_by(|a, b| a.server.shard == b.server.shard) {
        let start = |Candidate { design, unlimited_until }: &Candidate| {
            let servers = if unlimited_until.is_some() { Servers::unlimited } else { Servers::new };
            ParentCache::new(
                &finalists,
                *design,
                of_shard[0].server.shard,
                (options, spec),
                servers,
            )
            .expect("only a design that has a parent is a candidate")
        };
        let with_parents = finalists.designs.iter().positions(|design| design.parent > 0);
        let fair_share = post.share_of_memory(options.shards.count() as usize);
        in_waves(with_parents.map(candidate).collect(), fair_share, start, |wave, _| {
            let arrivals = Arrivals::new(Merge::new(of_shard, post)?, spec, weights);
            replay_wave(arrivals, spec, &finalists, wave, post)?;
            for (candidate, cache) in wave.caches.drain(..) {
                fetched[candidate.design].add(&cache.finish());
            }
            Ok(())
        })?;
    }
    Ok(post.send_value(Stage::Choose, 0, &Label::Fetched(Stage::Parent, first), &fetched)?)
}

fn replay_wave(
    mut arrivals: Arrivals<'_>,
    spec: &PlanSpec,
    finalists: &Finalists,
    wave: &mut Wave<Candidate, ParentCache>,
    post: &dyn Post,
) -> Result<(), PlanError> {
    let (mut lines, mut next) = (Vec::new(), Vec::new());
    let mut ids = Ids::new(spec);
    arrivals.read(&mut lines, |_| {})?;
    while !lines.is_empty() && !wave.caches.is_empty() {
        wave.postpone_if(|candidate| {
            candidate.unlimited_until.take_if(|room| arrivals.footprint > *room).is_some()
        });
        arrivals.note_ids(&mut ids);
        let objects = arrivals.objects.object_bound();
        let fixed = arrivals.memory_with(lines.len()) + ids.memory_with(lines.len());
        wave.fit(fixed, |parent| parent.memory_with(objects, lines.len()), post)?;

        let threads = Threads::for_requests(lines.len() * wave.caches.len());
        let batch =
            ParentBatch { lines: &lines, edge_model: &spec.edge, objects, ids: ids.by_object() };
        let serve = |(Candidate { design, .. }, parent): &mut (Candidate, ParentCache)| {
            parent.serve(batch, *design, &finalists.designs[*design].edges)
        };
        let (read, served) = rayon::join(
            || arrivals.read(&mut next, |_| {}),
            || threads.share(&mut wave.caches).try_for_each(serve),
        );
        read?;
        served?;
        std::mem::swap(&mut lines, &mut next);
    }
    Ok(())
}
