//! The stage that replays every request of each edge under each finalist, and tells the parent what came of it.

use std::collections::BTreeMap;
use std::hint::select_unpredictable;

use rayon::prelude::*;

use super::error::PlanError;
use super::fetched::{Fetched, PeriodSums};
use super::finalists::Finalists;
use super::lines::ChunkReader;
use super::spec::PlanSpec;
use super::stage::{Label, Stage, servers_with_chunks};
use super::waves::{Wave, in_waves};
use crate::base::Threads;
use crate::cache::{Access, AdmissionFilter, Cache, Model, Served, Stale};
use crate::post::Post;
use crate::replay::Options;
use crate::trace::{Server, Use};
use crate::traffic::Traffic;

/// A cache serves so many chunks before the next has its turn, which keeps its own memory near the processor.
const CHUNKS_AT_ONCE: u64 = 8;

/// A size that the edge has in some of the designs.
struct Size {
    cache_bytes: u64,
    designs: Vec<usize>,
}

struct EdgeCache {
    /// An edge with no storage is no cache.
    cache: Option<Box<dyn Cache>>,
    sums: PeriodSums,
    /// There is one for each of the latest uses.
    served: Vec<Served>,
}

struct EdgeReplay<'a> {
    options: &'a Options,
    spec: &'a PlanSpec,
    finalists: &'a Finalists,
    post: &'a dyn Post,
    /// There is one for each design.
    fetched: Vec<Fetched>,
}

pub(super) fn run(options: &Options, spec: &PlanSpec, post: &dyn Post) -> Result<(), PlanError> {
    let labels: Vec<Label> = post.sorted_labels()?;
    let servers = servers_with_chunks(&labels);
    let Some((first, _)) = servers.first().filter(|_| labels.contains(&Label::Finalists)) else {
        return Ok(());
    };
    let finalists: Finalists = post.open_value(&Label::Finalists)?;
    let fetched = vec![Fetched::default(); finalists.designs.len()];
    let mut replay = EdgeReplay { options, spec, finalists: &finalists, post, fetched };
    for (server, chunks) in &servers {
        replay.replay_server(server, *chunks)?;
    }
    Ok(post.send_value(
        Stage::Finish,
        0,
        &Label::Fetched(Stage::Edges, first.clone()),
        &replay.fetched,
    )?)
}

impl EdgeReplay<'_> {
    fn replay_server(&mut self, server: &Server, chunks: u64) -> Result<(), PlanError> {
        let Self { options, spec, finalists, post, .. } = *self;
        let Ok(edge) = finalists.names.binary_search(&server.class) else { return Ok(()) };
        let mut designs_by_size: BTreeMap<u64, Vec<usize>> = BTreeMap::new();
        for (index, design) in finalists.designs.iter().enumerate() {
            designs_by_size
                .entry(design.edges[edge].min(finalists.never_full[edge]))
                .or_default()
                .push(index);
        }
        let sizes =
            designs_by_size.into_iter().map(|(cache_bytes, designs)| Size { cache_bytes, designs });
        let start = |size: &Size| {
            let capacity = spec.edge.capacity(options.shards.each(size.cache_bytes));
            EdgeCache {
                cache: (size.cache_bytes > 0).then(|| spec.edge.empty_cache(capacity)),
                sums: PeriodSums::new(finalists.warm),
                served: Vec::new(),
            }
        };
        let servers = finalists.names.len() * options.shards.count() as usize;
        in_waves(sizes.collect(), post.share_of_memory(servers), start, |wave, number| {
            let (first_ms, warm_requests) = self.replay_wave(server, chunks, wave, number)?;
            for (size, EdgeCache { cache, sums, .. }) in wave.caches.drain(..) {
                let is_filling = cache.is_some_and(|cache| {
                    finalists.warm.finds_filling(cache.evictions(), &spec.edge, first_ms)
                });
                let from_edges = sums.finish();
                let fetched = Fetched {
                    from_each_edge: [(edge, from_edges.total())].into(),
                    from_edges,
                    filling_requests: if is_filling { warm_requests } else { 0 },
                    ..Fetched::default()
                };
                size.designs.iter().for_each(|design| self.fetched[*design].add(&fetched));
            }
            Ok(())
        })
    }

    /// Gives the time of the server's first request, and how many it had in the warm part.
    fn replay_wave(
        &self,
        server: &Server,
        chunks: u64,
        wave: &mut Wave<Size, EdgeCache>,
        wave_number: usize,
    ) -> Result<(Option<u64>, u64), PlanError> {
        let Self { options, spec, finalists, post, .. } = *self;
        let has_parent = finalists.designs.iter().any(|design| design.parent > 0);
        let parents_slot = server.shard as usize % post.slots();
        let mut filter = AdmissionFilter::new(&spec.edge, options.run_rules());
        let mut uses: Vec<Use> = Vec::new();
        let mut accesses = Vec::new();
        let mut first_ms = None;
        let mut warm_requests = 0;
        for first_chunk in (0..chunks).step_by(CHUNKS_AT_ONCE as usize) {
            uses.clear();
            let mut extents = Vec::new();
            for number in first_chunk..chunks.min(first_chunk + CHUNKS_AT_ONCE) {
                let label = Label::Chunk(server.clone(), number);
                let bytes = post.open_bytes(&label)?;
                if has_parent && wave_number == 0 {
                    post.send_bytes(Stage::Parent, parents_slot, &label, &bytes)?;
                }
                let first = uses.len();
                let mut chunk = ChunkReader::new(bytes);
                while let Some(line) = chunk.next_line()? {
                    uses.push(line.at_edge());
                }
                extents.push((number, first..uses.len()));
            }
            let first_warm = uses.partition_point(|one| !finalists.warm.holds(one.time_ms));
            first_ms = first_ms.or(uses.first().map(|one| one.time_ms));
            warm_requests +=
                uses[first_warm..].iter().map(|one| u64::from(one.weight)).sum::<u64>();

            let objects = uses
                .iter()
                .map(|one| one.object.index() + 1)
                .fold(filter.object_bound(), usize::max);
            accesses.clear();
            filter.pass(&uses, objects, &mut accesses)?;
            let memory_of = |edge: &EdgeCache| {
                edge.cache.as_ref().map_or(0, |cache| cache.memory_with(objects, uses.len()))
            };
            wave.fit(filter.memory_with(uses.len()), memory_of, post)?;
            let threads = Threads::for_requests(uses.len() * wave.caches.len());
            threads.share(&mut wave.caches).for_each(|(_, edge)| {
                edge.serve(&spec.edge, &uses, first_warm, &accesses, objects)
            });

            for (number, extent) in extents.into_iter().filter(|_| has_parent) {
                let label = Label::Verdicts(server.clone(), number, wave_number);
                post.send_bytes(Stage::Parent, parents_slot, &label, &verdicts(wave, extent))?;
            }
        }
        Ok((first_ms, warm_requests))
    }
}

impl EdgeCache {
    fn serve(
        &mut self,
        model: &Model,
        uses: &[Use],
        first_warm: usize,
        accesses: &[Access],
        objects: usize,
    ) {
        match &mut self.cache {
            Some(cache) => cache.serve(accesses, objects, &mut self.served),
            None => self.served = vec![Served::Bypassed; accesses.len()],
        }
        if accesses.len() > uses.len() {
            let mut are_requests = accesses.iter().map(Access::is_request);
            self.served.retain(|_| are_requests.next() == Some(true));
        }
        let has_storage = self.cache.is_some();
        for (one, served) in uses.iter().zip(&self.served).skip(first_warm) {
            let fetched = Traffic {
                requests: u64::from(*served != Served::Hit),
                bytes: Asked::of(one, model).fetched_bytes(*served, has_storage),
            };
            self.sums.add(one.time_ms, fetched.map(|amount| amount * u64::from(one.weight)));
        }
    }
}

/// The bytes that an edge may have to fetch for one request.
#[derive(Clone, Copy)]
pub(super) struct Asked {
    sent: u64,
    if_missed: u64,
    if_stale: u64,
    if_held: u64,
}

impl Asked {
    #[inline(always)]
    pub(super) fn of(one: &Use, model: &Model) -> Self {
        let if_missed = model.miss_bytes(one);
        let if_stale = if model.stale == Stale::Refetch { if_missed } else { one.growth };
        Self { sent: one.sent_bytes, if_missed, if_stale, if_held: one.growth }
    }

    /// With no storage an edge has no use for the rest of an object, so it asks only for what its client did.
    #[inline(always)]
    pub(super) fn fetched_bytes(self, served: Served, has_storage: bool) -> u64 {
        let if_there = select_unpredictable(served == Served::Stale, self.if_stale, self.if_held);
        let by_verdict = select_unpredictable(served <= Served::Miss, self.if_missed, if_there);
        select_unpredictable(has_storage, by_verdict, self.sent)
    }
}

/// A word for each use, with two bits for each design. They are 0 for a design that is not in this wave.
fn verdicts(wave: &Wave<Size, EdgeCache>, uses: std::ops::Range<usize>) -> Vec<u8> {
    let mut words = vec![0_u64; uses.len()];
    for (size, edge) in &wave.caches {
        let lowest_bits: u64 = size.designs.iter().map(|design| 1 << (2 * design)).sum();
        for (word, served) in words.iter_mut().zip(&edge.served[uses.clone()]) {
            *word |= *served as u64 * lowest_bits;
        }
    }
    words.into_iter().flat_map(u64::to_le_bytes).collect()
}
