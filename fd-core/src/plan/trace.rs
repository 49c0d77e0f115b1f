//! Every edge's uses, held in memory so that any number of designs can be replayed.

use std::collections::HashMap;
use std::num::NonZeroU64;

use super::error::{MAX_EDGES, PlanError};
use crate::cache::{Access, AdmissionFilter, Model, PolicyName};
use crate::replay::{Options, Outcome, Replay};
use crate::trace::sample::Weights;
use crate::trace::{
    ObjectNumber, ObjectPass, ReplayError, Request, TieBuffer, TrueTotal, Use, settle_by,
};

/// The edges' requests are recorded in batches of about this many, so that each edge gets a few at once.
const REQUESTS_AT_ONCE: usize = 16_384;
/// A request has an access at the edge and one at the parent, what it was sent, and its arrival. The
/// last term allows for its verdicts at the sizes that are tried.
const BYTES_PER_REQUEST: usize =
    2 * size_of::<Access>() + size_of::<u64>() + size_of::<Arrival>() + 24;
/// An object takes this much in each cache that is being simulated.
const BYTES_PER_OBJECT: usize = 80;
/// The most that an object takes in the parent's object pass and in an edge's admission filter.
const RECORDED_BYTES_PER_OBJECT: usize = 70;

/// The most that a plan holds beyond its edges' replays. An object counts once for each edge that has it.
pub fn most_memory(requests: f64, objects: f64) -> f64 {
    let each = RECORDED_BYTES_PER_OBJECT + BYTES_PER_OBJECT * rayon::current_num_threads();
    requests * BYTES_PER_REQUEST as f64 + objects * each as f64
}

#[derive(Debug)]
pub struct Trace {
    /// These go by name.
    pub(super) edges: Vec<Edge>,
    /// There is one for each use that counts at its edge, in their final order.
    pub(super) arrivals: Vec<Arrival>,
    /// The numbers of the parent's objects are below this.
    pub(super) object_bound: usize,
    pub(super) options: Options,
    pub(super) weights: Weights,
}

#[derive(Debug, Default)]
pub(super) struct Edge {
    pub(super) name: String,
    /// It is what `compute` gives for this class.
    pub(super) outcome: Outcome,
    pub(super) accesses: Vec<Access>,
    /// What each of those sent its client.
    pub(super) sent_bytes: Vec<u64>,
    pub(super) object_bound: usize,
    pub(super) footprint: u64,
}

/// A use as the parent would know it. An object's first request at each edge and its every growth
/// reach the parent, so that knows the same sizes behind any edges.
#[derive(Clone, Copy, Debug)]
pub(super) struct Arrival {
    pub(super) size: u64,
    pub(super) growth: u64,
    pub(super) object: ObjectNumber,
    pub(super) edge: u16,
}

impl Trace {
    /// Gives each edge's name, with what a run keeps of it.
    pub fn into_outcomes(self) -> impl Iterator<Item = (String, Outcome)> {
        self.edges.into_iter().map(|edge| (edge.name, edge.outcome))
    }

    /// Whether any edge has a counted request.
    pub fn has_counted(&self) -> bool {
        self.edges.iter().any(|edge| edge.outcome.descriptor.is_some())
    }
}

/// Takes the requests of all edges in time order. It also replays each edge as `compute` would.
#[derive(Debug)]
pub struct Recorder {
    numbers: HashMap<String, usize>,
    waiting: Vec<Routed>,
    ties: TieBuffer<Routed>,
    recording: Recording,
}

#[derive(Clone, Copy, Debug)]
struct Routed {
    request: Request,
    edge: usize,
}

impl AsRef<Request> for Routed {
    fn as_ref(&self) -> &Request {
        &self.request
    }
}

#[derive(Debug)]
struct Recording {
    model: Model,
    options: Options,
    sample_weight: NonZeroU64,
    edges: Vec<EdgeRecording>,
    /// The parent's object pass, which gives an id one number across all edges.
    objects: ObjectPass,
    arrivals: Vec<Arrival>,
}

#[derive(Debug)]
struct EdgeRecording {
    edge: Edge,
    replay: Replay,
    filter: AdmissionFilter,
    /// These are its requests in the batch that is being recorded.
    requests: Vec<Request>,
    /// Whether each of `requests` is a use, in reverse order.
    counts: Vec<bool>,
    memory: usize,
}

impl Recorder {
    pub fn new(edge: &Model, options: &Options) -> Self {
        let recording = Recording {
            model: edge.clone(),
            options: options.clone(),
            sample_weight: NonZeroU64::MIN,
            edges: Vec::new(),
            objects: ObjectPass::new(Weights::NONE),
            arrivals: Vec::new(),
        };
        Self { numbers: HashMap::new(), waiting: Vec::new(), ties: TieBuffer::default(), recording }
    }

    /// Gives the number by which to push this edge's requests.
    pub fn edge(&mut self, name: &str, sample_weight: NonZeroU64) -> Result<usize, PlanError> {
        if !self.numbers.is_empty() && sample_weight != self.recording.sample_weight {
            return Err(PlanError::SeveralRates);
        }
        if let Some(number) = self.numbers.get(name) {
            return Ok(*number);
        }
        if self.numbers.len() == MAX_EDGES {
            return Err(PlanError::TooManyEdges);
        }
        self.recording.add_edge(name, sample_weight);
        self.numbers.insert(name.into(), self.numbers.len());
        Ok(self.numbers.len() - 1)
    }

    pub fn push(&mut self, edge: usize, request: Request) -> Result<(), ReplayError> {
        self.waiting.push(Routed { request, edge });
        if self.waiting.len() < REQUESTS_AT_ONCE { Ok(()) } else { self.record_waiting() }
    }

    /// It works as [`Replay::push_total`] does.
    pub fn push_total(&mut self, edge: usize, total: &TrueTotal) -> Result<(), ReplayError> {
        self.recording.edges[edge].replay.push_total(total)
    }

    fn record_waiting(&mut self) -> Result<(), ReplayError> {
        self.ties.push(
            &mut self.waiting,
            |request| request.time_ms,
            |ready| self.recording.record(ready),
        )?;
        self.waiting.clear();
        Ok(())
    }

    /// What it holds, and what a search of it will.
    pub fn memory(&self) -> usize {
        let Recording { edges, objects, arrivals, .. } = &self.recording;
        let requests = arrivals.len() + self.waiting.len() + self.ties.held().len();
        edges.iter().map(|edge| edge.memory).sum::<usize>()
            + requests * BYTES_PER_REQUEST
            + objects.memory_with(0)
            + objects.object_bound() * BYTES_PER_OBJECT * rayon::current_num_threads()
    }

    /// An edge that had no traffic at all is left out.
    pub fn finish(mut self) -> Result<Trace, ReplayError> {
        self.record_waiting()?;
        self.ties.flush(|ready| self.recording.record(ready))?;
        self.recording.finish()
    }
}

impl Recording {
    fn add_edge(&mut self, name: &str, sample_weight: NonZeroU64) {
        // A sampled plan reads its edges off their curves, so their model must have one.
        let needs_curve = sample_weight.get() > 1 && self.model != Model::plain(PolicyName::Lru);
        if needs_curve && !self.options.models.contains(&self.model) {
            self.options.models.push(self.model.clone());
        }
        self.sample_weight = sample_weight;
        self.edges.push(EdgeRecording {
            edge: Edge { name: name.into(), ..Edge::default() },
            replay: Replay::new(&self.options, sample_weight),
            filter: AdmissionFilter::new(&self.model, self.options.run_rules()),
            requests: Vec::new(),
            counts: Vec::new(),
            memory: 0,
        });
    }

    /// Takes whole milliseconds.
    fn record(&mut self, routed: &mut [Routed]) -> Result<(), ReplayError> {
        let name_of = |one: &Routed| &self.edges[one.edge].edge.name;
        settle_by(routed, |one| &one.request, |a, b| name_of(a).cmp(name_of(b)));
        for one in &*routed {
            self.edges[one.edge].requests.push(one.request);
        }
        for edge in self.edges.iter_mut().filter(|edge| !edge.requests.is_empty()) {
            edge.record()?;
        }

        let requests: Vec<_> = routed.iter().map(|one| one.request).collect();
        let mut uses = Vec::new();
        self.objects.pass(&requests, &mut uses)?;
        for (one, Use { size, growth, object, .. }) in routed.iter().zip(uses) {
            if self.edges[one.edge].counts.pop() == Some(true) {
                self.arrivals.push(Arrival { size, growth, object, edge: one.edge as u16 });
            }
        }
        Ok(())
    }

    fn finish(mut self) -> Result<Trace, ReplayError> {
        // Edges are numbered as they arrive, which for simultaneous requests is by chance.
        let mut recordings: Vec<_> = self.edges.into_iter().enumerate().collect();
        recordings.sort_by(|a, b| a.1.edge.name.cmp(&b.1.edge.name));
        let mut new_numbers = vec![0; recordings.len()];
        let mut edges = Vec::new();
        for (old_number, recording) in recordings {
            new_numbers[old_number] = edges.len() as u16;
            edges.extend(
                recording.replay.finish()?.map(|outcome| Edge { outcome, ..recording.edge }),
            );
        }
        for arrival in &mut self.arrivals {
            arrival.edge = new_numbers[usize::from(arrival.edge)];
        }
        Ok(Trace {
            edges,
            arrivals: self.arrivals,
            object_bound: self.objects.object_bound(),
            weights: self.options.weights(self.sample_weight),
            options: self.options,
        })
    }
}

impl EdgeRecording {
    fn record(&mut self) -> Result<(), ReplayError> {
        let mut uses = Vec::with_capacity(self.requests.len());
        self.replay.push_settled(&std::mem::take(&mut self.requests), &mut uses)?;
        let Edge { accesses, sent_bytes, object_bound, footprint, .. } = &mut self.edge;
        *object_bound = self.replay.objects().object_bound();
        self.filter.pass(&uses, *object_bound, accesses)?;
        *footprint = self.filter.footprint();

        let mut sent = uses.iter().filter(|one| one.counts()).map(|one| one.sent_bytes);
        for access in &accesses[sent_bytes.len()..] {
            sent_bytes.push(if access.is_request() { sent.next().unwrap_or(0) } else { 0 });
        }
        self.counts.extend(uses.iter().rev().map(Use::counts));
        self.memory = self.replay.memory_with(0) + self.filter.memory_with(0);
        Ok(())
    }
}
