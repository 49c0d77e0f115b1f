//! The stage that reads the lines again once the TTLs are known, and counts what those leave to explain.

use std::collections::BTreeMap;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::grace::{Fetches, GraceErrors};
use super::groups::Groups;
use super::histogram::{Histogram, Verdicts};
use super::history::{History, Past};
use super::line::CacheStatus;
use super::parameters::{SizeComparison, SizeEvidence};
use super::retention::Survivals;
use super::spec::{Depth, ExplainSpec};
use super::stage::{Label, Stage, StreamId, streams_with_headers};
use super::stream::{Chunk, Header, Target, Visit, for_each_chunk};
use super::ttl::Expiry;
use crate::post::{Holding, Post, PostError};
use crate::traffic::Coverage;

/// A path is never cached if so many quick repeats missed, and no request found a copy.
const MIN_QUICK_MISSES: u8 = 8;
/// Requests that come while a new copy is on its way are called expired too.
const SAME_FETCH_MS: u64 = 2000;

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct ReviewSums {
    pub(super) coverage: Coverage,
    pub(super) sites: BTreeMap<String, SiteSums>,
    /// These go by the number of their group.
    pub(super) grace: BTreeMap<usize, GraceErrors>,
    pub(super) parameters: BTreeMap<String, SizeEvidence>,
    /// The quick repeats of fresh copies, by their size.
    pub(super) by_size: Histogram<Verdicts, 4>,
    /// How many lines have a verdict.
    pub(super) requests: u64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct SiteSums {
    /// A group that may turn out to have grace is kept apart under its number.
    pub(super) repeats: HashMap<Option<usize>, Repeats>,
    /// The first request for each copy, if no gap in the log came before it.
    pub(super) first_sights: Verdicts,
    /// A copy counts again after each gap in the log.
    pub(super) distinct_bytes: u64,
}

/// The requests for copies whose past the log shows.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Repeats {
    pub(super) verdicts: Verdicts,
    /// The hits past a TTL, and the copies that the log calls expired before it.
    pub(super) against_ttl: u64,
    pub(super) survivals: Survivals,
    /// The copies from before the log that have no known TTL, by their idle time. One that missed may have expired.
    pub(super) left_over: Histogram<Verdicts, 4>,
}

impl Repeats {
    pub(super) fn add(&mut self, other: &Self) {
        self.verdicts += other.verdicts;
        self.against_ttl += other.against_ttl;
        self.left_over.add(&other.left_over);
        self.survivals.add(&other.survivals);
    }
}

impl SiteSums {
    fn memory(&self) -> usize {
        self.repeats
            .values()
            .map(|repeats| repeats.survivals.memory() + repeats.left_over.memory())
            .sum()
    }
}

impl ReviewSums {
    pub(super) fn add(&mut self, other: Self) {
        self.coverage = other.coverage;
        for (name, more) in other.sites {
            let site = self.sites.entry(name).or_default();
            site.first_sights += more.first_sights;
            site.distinct_bytes = site.distinct_bytes.saturating_add(more.distinct_bytes);
            more.repeats
                .iter()
                .for_each(|(group, repeats)| site.repeats.entry(*group).or_default().add(repeats));
        }
        other
            .grace
            .into_iter()
            .for_each(|(group, errors)| *self.grace.entry(group).or_default() += errors);
        for (name, evidence) in other.parameters {
            self.parameters.entry(name).or_default().add(&evidence);
        }
        self.by_size.add(&other.by_size);
        self.requests += other.requests;
    }

    pub(super) fn memory(&self) -> usize {
        const BYTES_PER_PARAMETER: usize = 384;
        self.sites.values().map(SiteSums::memory).sum::<usize>()
            + self.parameters.len() * BYTES_PER_PARAMETER
    }
}

#[derive(Clone, Copy, Default)]
struct PathState {
    was_found: bool,
    quick_misses: u8,
}

impl PathState {
    fn is_never_cached(self) -> bool {
        !self.was_found && self.quick_misses >= MIN_QUICK_MISSES
    }
}

struct Review<'a> {
    header: &'a Header,
    groups: &'a Groups,
    group_of_places: Vec<usize>,
    sites: Vec<SiteSums>,
    sums: ReviewSums,
    sizes: SizeComparison<'a>,
    never_cached: Vec<u64>,
    /// The rest are of the current block.
    first_path: u64,
    history: History,
    paths: Vec<PathState>,
    are_compared: Vec<bool>,
    fetches: Vec<Fetches>,
}

pub(super) fn run(spec: &ExplainSpec, post: &dyn Post) -> Result<(), PostError> {
    let labels: Vec<Label> = post.sorted_labels()?;
    let groups: Groups = post.open_value(&Label::Groups)?;
    streams_with_headers(&labels).try_for_each(|stream| review_stream(stream, &groups, spec, post))
}

fn review_stream(
    stream: StreamId,
    groups: &Groups,
    spec: &ExplainSpec,
    post: &dyn Post,
) -> Result<(), PostError> {
    let header: Header = post.open_value(&Label::Header(stream))?;
    let is_read_again = spec.depth != Depth::Fit;
    let mut review = Review::new(&header, groups);
    for_each_chunk(stream, &header, post, |chunk| {
        if is_read_again {
            post.send_bytes(Stage::Causes, header.slot, &chunk.label, chunk.bytes)?;
        }
        review.take(chunk);
        let of_block = chunk.block.memory_with(History::BYTES_PER_COPY + size_of::<Fetches>())
            + review.sizes.memory();
        let of_names =
            header.names.memory() + review.sites.iter().map(SiteSums::memory).sum::<usize>();
        post.reserve_for(Holding::larger(of_block, of_names), of_block + of_names)
    })?;
    let (sums, never_cached) = review.finish();
    if is_read_again {
        post.send_value(
            Stage::Causes,
            header.slot,
            &Label::Header(stream),
            &Header { never_cached, ..header },
        )?;
    }
    post.send_value(Stage::Fit, 0, &Label::Sums(stream), &sums)
}

impl<'a> Review<'a> {
    fn new(header: &'a Header, groups: &'a Groups) -> Self {
        Self {
            header,
            groups,
            group_of_places: header.names.places.iter().map(|place| groups.of(place)).collect(),
            sites: vec![SiteSums::default(); header.names.sites.len()],
            sums: ReviewSums::default(),
            sizes: SizeComparison::new(&header.names.parameters, groups.size_changes.are_usual()),
            never_cached: Vec::new(),
            first_path: 0,
            history: History::default(),
            paths: Vec::new(),
            are_compared: Vec::new(),
            fetches: Vec::new(),
        }
    }

    fn end_block(&mut self) {
        let numbered = (self.first_path..).zip(self.paths.drain(..));
        self.never_cached
            .extend(numbered.filter(|(_, path)| path.is_never_cached()).map(|(number, _)| number));
        self.history.clear();
        self.are_compared.clear();
        self.fetches.clear();
        self.sizes.begin_block();
    }

    fn take(&mut self, chunk: &Chunk<'_>) {
        let block = chunk.block;
        if chunk.begins_block {
            self.end_block();
            self.first_path = block.first_path;
        }
        self.paths.resize(block.paths.len(), PathState::default());
        self.are_compared.resize(block.keys.len(), false);
        self.fetches.resize(block.copies.len(), None);
        for visit in chunk.visits {
            self.sums.requests += u64::from(visit.status != CacheStatus::Unknown);
            let target = block.target_of(visit);
            let group = self.group_of_places[target.place];
            if !visit.status.is_use() || self.groups.groups[group].expiry == Expiry::NeverCached {
                continue;
            }
            let has_queries = !self.header.names.parameters.is_empty();
            if has_queries
                && visit.size > 0
                && !std::mem::replace(&mut self.are_compared[target.key], true)
            {
                self.sizes.compare(block, target.key, visit.size);
            }
            let past = self.history.note(visit, &self.header.coverage, None);
            self.count(visit, &past, target, group);
        }
    }

    #[inline(always)]
    fn count(&mut self, visit: &Visit, past: &Past, target: Target, group_number: usize) {
        let group = &self.groups.groups[group_number];
        let was_kept = visit.status != CacheStatus::Miss;
        let site = &mut self.sites[target.site];
        let path = &mut self.paths[target.path];
        path.was_found |= was_kept;
        if let Some(trial) = group.grace.as_ref().filter(|_| !path.is_never_cached()) {
            let errors = self.sums.grace.entry(group_number).or_default();
            trial.judge(visit, past, &group.expiry, &mut self.fetches[visit.copy as usize], errors);
        }
        let Some(idle_ms) = past.idle_ms else {
            site.distinct_bytes = site.distinct_bytes.saturating_add(visit.miss_bytes());
            if past.unbroken_since_ms / 1000 <= self.header.coverage.body().start {
                site.first_sights += Verdicts::of_one(was_kept, 0);
            }
            return;
        };
        let ttl = group.expiry.ttl();
        if ttl.is_some() && past.age_ms.is_none() {
            return;
        }
        let age_ms = past.age_ms.unwrap_or(idle_ms);
        let may_have_expired = ttl.is_some_and(|ttl| ttl.may_have_ended(age_ms));
        if !may_have_expired && (1..=self.groups.idle.usual_ms).contains(&idle_ms) {
            path.quick_misses = path.quick_misses.saturating_add(u8::from(!was_kept));
            self.sums.by_size.count(was_kept, visit.size);
        }
        if path.is_never_cached() {
            return;
        }
        let repeats = site.repeats.entry(group.grace.map(|_| group_number)).or_default();
        if past.age_ms.is_none() {
            return repeats.left_over.count(was_kept, idle_ms);
        }
        repeats.verdicts += Verdicts::of_one(!past.fetches, 0);
        let is_late_hit = !past.fetches && ttl.is_some_and(|ttl| ttl.has_ended(age_ms));
        let is_early_expiry =
            past.fetches && was_kept && !may_have_expired && age_ms > SAME_FETCH_MS;
        repeats.against_ttl += u64::from(is_late_hit || is_early_expiry);
        // Past a TTL, a plain miss says nothing of room unless the log has a word for expiry.
        if !may_have_expired || ttl.is_some_and(|ttl| ttl.is_marked) {
            repeats.survivals.count(was_kept, idle_ms, past);
        }
    }

    /// It gives the paths that are never cached too.
    fn finish(mut self) -> (ReviewSums, Vec<u64>) {
        self.end_block();
        let sums = ReviewSums {
            coverage: self.header.coverage.clone(),
            sites: self.header.names.sites.iter().cloned().zip(self.sites).collect(),
            parameters: self.sizes.finish(),
            ..self.sums
        };
        (sums, self.never_cached)
    }
}
