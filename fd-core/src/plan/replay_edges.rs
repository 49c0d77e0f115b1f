//! The stage that replays every request of each edge under each finalist, and tells the parent what came of it.

use std::collections::BTreeMap;
use std::hint::select_unpredictable;

use rayon::prelude::*;

use super::design::Site;
use super::error::PlanError;
use super::fetched::{Fetched, PeriodSums};
use super::finalists::Finalists;
use super::lines::ChunkReader;
use super::servers::{Ids, Layout, Outcomes, ReplayScope, Servers};
use super::spec::PlanSpec;
use super::stage::{Label, Stage, servers_with_chunks};
use super::waves::{Wave, in_waves};
use crate::base::Threads;
use crate::cache::{Model, Served, Stale};
use crate::post::Post;
use crate::replay::Options;
use crate::trace::{ReplayError, Server, Use};
use crate::traffic::Traffic;

/// A cache serves so many chunks before the next has its turn, which keeps its own memory near the processor.
const CHUNKS_AT_ONCE: u64 = 8;

/// What the edge has in some of the designs.
struct Build {
    /// An edge with no storage is no cache.
    layout: Option<Layout>,
    designs: Vec<usize>,
}

struct EdgeCache {
    servers: Option<Servers>,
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
        Stage::Choose,
        0,
        &Label::Fetched(Stage::Edges, first.clone()),
        &replay.fetched,
    )?)
}

impl EdgeReplay<'_> {
    fn replay_server(&mut self, server: &Server, chunks: u64) -> Result<(), PlanError> {
        let Self { options, spec, finalists, post, .. } = *self;
        let Ok(edge) = finalists.names.binary_search(&server.class) else { return Ok(()) };
        let site = Site::Edge(edge);
        let mut alike: BTreeMap<_, Vec<usize>> = BTreeMap::new();
        for (index, design) in finalists.designs.iter().enumerate() {
            let size = design.edges[edge].min(finalists.never_full[edge]);
            alike.entry((size, design.order_of(site))).or_default().push(index);
        }
        let build = |designs: Vec<usize>| Build {
            layout: Layout::of(&finalists.designs[designs[0]], site, spec, options.shards),
            designs,
        };
        let scope = ReplayScope::of(server.shard, options, finalists.warm);
        let start = |build: &Build| EdgeCache {
            servers: build.layout.as_ref().map(|layout| Servers::new(layout, scope)),
            sums: PeriodSums::new(finalists.warm),
            served: Vec::new(),
        };
        let servers = finalists.names.len() * options.shards.count() as usize;
        let builds = alike.into_values().map(build).collect();
        in_waves(builds, post.share_of_memory(servers), start, |wave, number| {
            let warm_requests = self.replay_wave(server, chunks, wave, number)?;
            for (build, EdgeCache { servers, sums, .. }) in wave.caches.drain(..) {
                let is_filling = servers.as_ref().is_some_and(Servers::were_filling);
                let device_use = servers.map(|servers| servers.device_use).unwrap_or_default();
                let from_edges = sums.finish();
                let fetched = Fetched {
                    from_each_edge: [(edge, from_edges.total())].into(),
                    device_use_of_each_edge: [(edge, device_use)].into(),
                    from_edges,
                    filling_requests: if is_filling { warm_requests } else { 0 },
                    ..Fetched::default()
                };
                build.designs.iter().for_each(|design| self.fetched[*design].add(&fetched));
            }
            Ok(())
        })
    }

    /// Gives how many requests the server had in the warm part.
    fn replay_wave(
        &self,
        server: &Server,
        chunks: u64,
        wave: &mut Wave<Build, EdgeCache>,
        wave_number: usize,
    ) -> Result<u64, PlanError> {
        let Self { spec, finalists, post, .. } = *self;
        let has_parent = finalists.designs.iter().any(|design| design.parent > 0);
        // The parent's stage passes all this on to the last replay.
        let next_stage = if has_parent { Stage::Parent } else { Stage::Failures };
        let next_slot = server.shard as usize % post.slots();
        let mut uses: Vec<Use> = Vec::new();
        let mut ids = Ids::new(spec);
        let mut objects = 0;
        let mut warm_requests = 0;
        for first_chunk in (0..chunks).step_by(CHUNKS_AT_ONCE as usize) {
            uses.clear();
            let mut extents = Vec::new();
            for number in first_chunk..chunks.min(first_chunk + CHUNKS_AT_ONCE) {
                let label = Label::Chunk(server.clone(), number);
                let bytes = post.open_bytes(&label)?;
                if wave_number == 0 {
                    post.send_bytes(next_stage, next_slot, &label, &bytes)?;
                }
                let first = uses.len();
                let mut chunk = ChunkReader::new(bytes);
                while let Some(line) = chunk.next_line()? {
                    ids.note(line.object, line.request.id);
                    uses.push(line.at_edge());
                }
                extents.push((number, first..uses.len()));
            }
            let first_warm = uses.partition_point(|one| !finalists.warm.holds(one.time_ms));
            warm_requests +=
                uses[first_warm..].iter().map(|one| u64::from(one.weight)).sum::<u64>();

            objects = uses.iter().map(|one| one.object.index() + 1).fold(objects, usize::max);
            let memory_of = |edge: &EdgeCache| {
                edge.servers.as_ref().map_or(0, |servers| servers.memory_with(objects, uses.len()))
            };
            wave.fit(ids.memory_with(uses.len()), memory_of, post)?;
            let threads = Threads::for_requests(uses.len() * wave.caches.len());
            threads.share(&mut wave.caches).try_for_each(|(_, edge)| {
                edge.serve(&uses, objects, ids.by_object())?;
                edge.add_up(&spec.edge, &uses, first_warm);
                Ok::<_, ReplayError>(())
            })?;

            for (number, extent) in extents {
                let label = Label::Verdicts(server.clone(), number, wave_number);
                post.send_bytes(next_stage, next_slot, &label, &verdicts(wave, extent))?;
            }
        }
        Ok(warm_requests)
    }
}

impl EdgeCache {
    fn serve(&mut self, uses: &[Use], objects: usize, ids: &[u64]) -> Result<(), ReplayError> {
        self.served.clear();
        let Some(servers) = &mut self.servers else {
            self.served.resize(uses.len(), Served::Bypassed);
            return Ok(());
        };
        let mut outcomes = Outcomes::default();
        for part in uses.chunks(servers.uses_at_once()) {
            servers.serve(part, objects, ids, &mut outcomes)?;
            self.served.extend(&outcomes.served);
        }
        Ok(())
    }

    fn add_up(&mut self, model: &Model, uses: &[Use], first_warm: usize) {
        let has_storage = self.servers.is_some();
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
fn verdicts(wave: &Wave<Build, EdgeCache>, uses: std::ops::Range<usize>) -> Vec<u8> {
    let mut words = vec![0_u64; uses.len()];
    for (build, edge) in &wave.caches {
        let lowest_bits: u64 = build.designs.iter().map(|design| 1 << (2 * design)).sum();
        for (word, served) in words.iter_mut().zip(&edge.served[uses.clone()]) {
            *word |= *served as u64 * lowest_bits;
        }
    }
    words.into_iter().flat_map(u64::to_le_bytes).collect()
}
