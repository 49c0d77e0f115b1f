//! Every edge's requests, held in memory so that any number of designs can be replayed.

use std::collections::HashMap;
use std::num::NonZeroU64;
use std::ops::Range;

use super::PlanError;
use crate::cache::{Access, Gate, Model};
use crate::counting::Options;
use crate::outcome::{Outcome, ReplayError};
use crate::periods::TrafficPeriod;
use crate::replay::{Numbering, Replay, Sizeless, settle_by};
use crate::request::{ObjectNumber, Request};
use crate::sample::Total;

pub(super) const MAX_EDGES: usize = 4096;
const REQUESTS_AT_ONCE: usize = 16_384;
/// Its access at the edge and at the parent, what it was sent, its arrival, its second's demand, and its verdicts.
const BYTES_PER_REQUEST: usize = 2 * size_of::<Access>()
    + size_of::<u64>()
    + size_of::<Arrival>()
    + size_of::<TrafficPeriod>()
    + 24;
/// In each cache that is being simulated.
const BYTES_PER_OBJECT: usize = 80;

/// In an edge's second numbering and its gate, and in the numbering of all edges, while they grow.
const RECORDED_BYTES_PER_OBJECT: usize = 100;

/// The most that a plan holds beyond its edges' replays. An object counts once for each edge that has it.
pub fn most_memory(requests: f64, objects: f64) -> f64 {
    let each = RECORDED_BYTES_PER_OBJECT + BYTES_PER_OBJECT * rayon::current_num_threads();
    requests * BYTES_PER_REQUEST as f64 + objects * each as f64
}

/// Takes the requests of all edges in time order. It also replays each edge as `compute` would.
#[derive(Debug)]
pub struct Recorder {
    model: Model,
    options: Options,
    places: HashMap<String, usize>,
    intakes: Vec<Intake>,
    /// Of the parent, to which an object is the same at every edge.
    numbering: Numbering,
    /// Each with its edge. They end with a whole millisecond when they are recorded.
    waiting: Vec<(Request, usize)>,
    arrivals: Vec<Arrival>,
    seconds: Option<Range<u64>>,
    weight: NonZeroU64,
}

/// One edge, as it is being recorded.
#[derive(Debug)]
struct Intake {
    edge: Edge,
    replay: Replay,
    numbering: Numbering,
    sizeless: Sizeless,
    gate: Gate,
    /// Each object's, so far.
    sizes: Vec<u64>,
    /// The requests that are being recorded; and, last first, their objects' sizes, or 0 for none.
    requests: Vec<Request>,
    their_sizes: Vec<u64>,
    memory: usize,
}

#[derive(Debug)]
pub struct Trace {
    /// By name.
    pub(super) edges: Vec<Edge>,
    /// One for each request that has a size, in their final order.
    pub(super) arrivals: Vec<Arrival>,
    pub(super) objects: usize,
    pub(super) seconds: Range<u64>,
    pub(super) options: Options,
    pub(super) weight: NonZeroU64,
}

#[derive(Debug, Default)]
pub(super) struct Edge {
    pub(super) name: String,
    pub(super) accesses: Vec<Access>,
    /// What each of those sent its client.
    pub(super) sent: Vec<u64>,
    pub(super) objects: usize,
    pub(super) footprint: u64,
    /// What its clients asked for, by the second.
    pub(super) demand: Vec<TrafficPeriod>,
}

/// What the parent needs to know of a request, beyond the edge's access.
#[derive(Clone, Copy, Debug)]
pub(super) struct Arrival {
    pub(super) size: u64,
    pub(super) object: ObjectNumber,
    pub(super) edge: u16,
    pub(super) may_grow: bool,
    pub(super) is_extra: bool,
}

impl Recorder {
    pub fn new(edge: &Model, options: &Options) -> Self {
        Self {
            model: edge.clone(),
            options: options.clone(),
            places: HashMap::new(),
            intakes: Vec::new(),
            numbering: Numbering::new(),
            waiting: Vec::new(),
            arrivals: Vec::new(),
            seconds: None,
            weight: NonZeroU64::MIN,
        }
    }

    /// The number by which to push this edge's requests.
    pub fn edge(&mut self, name: &str, sample_weight: NonZeroU64) -> Result<usize, PlanError> {
        if !self.intakes.is_empty() && sample_weight != self.weight {
            return Err(PlanError::SeveralRates);
        }
        if let Some(place) = self.places.get(name) {
            return Ok(*place);
        }
        if self.intakes.len() == MAX_EDGES {
            return Err(PlanError::TooManyEdges);
        }
        self.weight = sample_weight;
        self.places.insert(name.into(), self.intakes.len());
        self.intakes.push(Intake {
            edge: Edge { name: name.into(), ..Edge::default() },
            replay: Replay::new(&self.options, sample_weight),
            numbering: Numbering::new(),
            sizeless: Sizeless::default(),
            gate: Gate::new(&self.model, &self.options, sample_weight),
            sizes: Vec::new(),
            requests: Vec::new(),
            their_sizes: Vec::new(),
            memory: 0,
        });
        Ok(self.intakes.len() - 1)
    }

    pub fn push(&mut self, edge: usize, request: Request) -> Result<(), ReplayError> {
        let last_ms = self.waiting.last().map_or(0, |(last, _)| last.time_ms);
        if request.time_ms < last_ms {
            return Err(ReplayError::OutOfOrder);
        }
        if request.time_ms > last_ms && self.waiting.len() >= REQUESTS_AT_ONCE {
            self.record()?;
        }
        self.note_span(request.time_ms, request.time_ms);
        self.waiting.push((request, edge));
        Ok(())
    }

    /// As [`Replay::push_total`].
    pub fn push_total(&mut self, edge: usize, total: &Total) -> Result<(), ReplayError> {
        self.note_span(total.first_ms, total.last_ms);
        let intake = &mut self.intakes[edge];
        intake.edge.add_demand(total.first_ms, total.requests, total.bytes);
        intake.replay.push_total(total)
    }

    fn note_span(&mut self, first_ms: u64, last_ms: u64) {
        let seconds = self.seconds.get_or_insert(first_ms / 1000..0);
        seconds.end = seconds.end.max(last_ms / 1000 + 1);
    }

    fn record(&mut self) -> Result<(), ReplayError> {
        let name = |edge: usize| &self.intakes[edge].edge.name;
        settle_by(&mut self.waiting, |(request, _)| request, |a, b| name(a.1).cmp(name(b.1)));
        for (request, edge) in &self.waiting {
            self.intakes[*edge].requests.push(*request);
        }
        let has_totals = self.options.draw_seed.is_some() && self.weight.get() > 1;
        for intake in self.intakes.iter_mut().filter(|intake| !intake.requests.is_empty()) {
            intake.record(has_totals)?;
        }

        let requests: Vec<_> = self.waiting.iter().map(|(request, _)| *request).collect();
        let mut objects = Vec::new();
        self.numbering.number_all(&requests, &mut objects)?;
        for ((request, edge), object) in self.waiting.drain(..).zip(objects) {
            if let Some(size @ 1..) = self.intakes[edge].their_sizes.pop() {
                let Request { may_grow, is_extra, .. } = request;
                self.arrivals.push(Arrival { size, object, edge: edge as u16, may_grow, is_extra });
            }
        }
        Ok(())
    }

    /// What it holds, and what a search of it will.
    pub fn memory(&self) -> usize {
        let of_edges: usize = self.intakes.iter().map(|intake| intake.memory).sum();
        of_edges
            + (self.arrivals.len() + self.waiting.len()) * BYTES_PER_REQUEST
            + self.numbering.memory_with(0)
            + self.numbering.bound() * BYTES_PER_OBJECT * rayon::current_num_threads()
    }

    /// With the outcome of each edge that has a counted request.
    pub fn finish(mut self) -> Result<(Trace, Vec<(String, Outcome)>), ReplayError> {
        self.record()?;
        // Edges are numbered as they arrive, which for simultaneous requests is by chance.
        let mut intakes: Vec<_> = self.intakes.into_iter().enumerate().collect();
        intakes.sort_by(|a, b| a.1.edge.name.cmp(&b.1.edge.name));
        let mut new_places = vec![0; intakes.len()];
        let mut edges = Vec::new();
        let mut outcomes = Vec::new();
        for (old_place, intake) in intakes {
            new_places[old_place] = edges.len() as u16;
            outcomes
                .extend(intake.replay.finish()?.map(|outcome| (intake.edge.name.clone(), outcome)));
            edges.push(intake.edge);
        }
        for arrival in &mut self.arrivals {
            arrival.edge = new_places[usize::from(arrival.edge)];
        }
        let trace = Trace {
            edges,
            arrivals: self.arrivals,
            objects: self.numbering.bound(),
            seconds: self.seconds.unwrap_or_default(),
            options: self.options,
            weight: self.weight,
        };
        Ok((trace, outcomes))
    }
}

impl Intake {
    fn record(&mut self, has_totals: bool) -> Result<(), ReplayError> {
        let mut requests = std::mem::take(&mut self.requests);
        self.replay.push(&mut requests.clone())?;

        let mut objects = Vec::new();
        self.numbering.number_all(&requests, &mut objects)?;
        self.edge.objects = self.numbering.bound();
        self.sizeless.resolve(&mut requests, &objects, self.numbering.sharding());
        let mut accesses = Vec::with_capacity(requests.len());
        self.gate.pass(&requests, &objects, self.edge.objects, &mut accesses)?;
        self.edge.footprint = self.gate.footprint();
        self.sizes.resize(self.edge.objects, 0);

        let first = self.edge.sent.len();
        self.edge.sent.resize(first + accesses.len(), 0);
        let mut of_requests = (first..).zip(&accesses).filter(|(_, access)| access.is_request());
        for request in &requests {
            let Some((place, access)) = request.has_size().then(|| of_requests.next()).flatten()
            else {
                self.their_sizes.push(0);
                continue;
            };
            self.edge.sent[place] = request.bytes;
            let size = &mut self.sizes[access.object as usize];
            *size += access.growth;
            self.their_sizes.push(*size);
            if !has_totals {
                let weight = u64::from(access.weight);
                self.edge.add_demand(request.time_ms, weight, weight * request.bytes);
            }
        }
        self.their_sizes.reverse();
        self.edge.accesses.extend(accesses);
        self.memory = self.replay.memory_with(0)
            + self.numbering.memory_with(0)
            + 2 * self.gate.memory_with(0);
        Ok(())
    }
}

impl Edge {
    fn add_demand(&mut self, time_ms: u64, requests: u64, bytes: u64) {
        let start = time_ms / 1000;
        match self.demand.last_mut().filter(|second| second.start == start) {
            Some(second) => {
                second.requests += requests;
                second.bytes = second.bytes.saturating_add(bytes);
            }
            None => self.demand.push(TrafficPeriod { start, requests, bytes }),
        }
    }
}
