//! Cuts requests that are in their final order into batches, and gives each to every analysis.

use std::num::NonZeroU64;

use crate::analysis::{self, Analysis, Batch, Purpose, ReplaySummary, Start};
use crate::counting::Options;
use crate::factor::Factor;
use crate::outcome::{Outcome, ReplayError};
use crate::periods::{PERIODS, Steps, TRAFFIC, TRAFFIC_PERIOD_SECONDS, period_for_span};
use crate::replay::numbering::Numbering;
use crate::replay::sizeless::Sizeless;
use crate::request::{ObjectNumber, Request};
use crate::sample::Total;

#[derive(Debug)]
pub(super) struct Feeder {
    options: Options,
    sample_weight: NonZeroU64,
    purpose: Purpose,
    analyses: Vec<Box<dyn Analysis>>,
    numbering: Numbering,
    sizeless: Sizeless,
    batch_objects: Vec<ObjectNumber>,
    /// The first request's second, and that at which counting begins.
    start: Option<(u64, u64)>,
    last_second: u64,
    /// They are summed from the true totals if it gets any, and otherwise from the requests.
    steps: Steps,
    has_totals: bool,
}

impl Feeder {
    pub(super) fn new(options: &Options, sample_weight: NonZeroU64, purpose: Purpose) -> Self {
        Self {
            options: options.clone(),
            sample_weight,
            purpose,
            analyses: analysis::start_all(&Start { options, sample_weight, purpose }),
            numbering: Numbering::new(),
            sizeless: Sizeless::default(),
            batch_objects: Vec::new(),
            start: None,
            last_second: 0,
            steps: Steps::default(),
            has_totals: false,
        }
    }

    /// Counting begins when pre-warming ends, and never before the first request. It cannot begin
    /// inside a total.
    fn counted_from(&mut self, first_ms: u64) -> u64 {
        let first = first_ms / 1000;
        let prewarm_start = self.options.prewarm_from.unwrap_or(first);
        let prewarm_end = prewarm_start.saturating_add(self.options.prewarm_seconds);
        let unit = if self.has_totals { self.options.classes.total_seconds() } else { 1 };
        let rounded = prewarm_end.checked_next_multiple_of(unit).unwrap_or(u64::MAX);
        self.start.get_or_insert((first, if prewarm_end > first { rounded } else { first })).1
    }

    pub(super) fn add_total(&mut self, total: &Total) -> Result<(), ReplayError> {
        self.has_totals = true;
        let counted_from = self.counted_from(total.first_ms);
        self.last_second = self.last_second.max(total.last_ms / 1000);
        if total.first_ms / 1000 >= counted_from && total.requests > 0 {
            self.steps.add(total.first_ms, [total.requests, total.bytes], counted_from)?;
        }
        Ok(())
    }

    pub(super) fn feed(&mut self, requests: &mut [Request]) -> Result<(), ReplayError> {
        let Some((first, last)) = requests.first().zip(requests.last()) else { return Ok(()) };
        let counted_from = self.counted_from(first.time_ms);
        self.last_second = self.last_second.max(last.time_ms / 1000);
        let first_counted =
            requests.partition_point(|request| request.time_ms / 1000 < counted_from);
        let (prewarming, counted) = requests.split_at_mut(first_counted);

        for (part, is_counted) in [(prewarming, false), (counted, true)] {
            let batches = part.len().div_ceil(Batch::MAX_LEN).max(1);
            for requests in part.chunks_mut(part.len().div_ceil(batches).max(1)) {
                self.numbering.number_all(requests, &mut self.batch_objects)?;
                self.sizeless.resolve(requests, &self.batch_objects, self.numbering.sharding());
                if is_counted && !self.has_totals {
                    for request in requests.iter().filter(|request| request.has_size()) {
                        self.steps.add(request.time_ms, [1, request.bytes], counted_from)?;
                    }
                }
                let batch = Batch {
                    requests,
                    objects: &self.batch_objects,
                    object_bound: self.numbering.bound(),
                    sharding: self.numbering.sharding(),
                    is_counted,
                    counted_from,
                };
                for analysis in &mut self.analyses {
                    analysis.push(&batch)?;
                }
            }
        }
        Ok(())
    }

    pub(super) fn memory_with(&self, more: usize) -> usize {
        let analyses: usize = self.analyses.iter().map(|analysis| analysis.memory_with(more)).sum();
        self.numbering.memory_with(more) + self.sizeless.memory() + self.steps.memory() + analyses
    }

    pub(super) fn has_counted(&self) -> bool {
        !self.steps.is_empty()
    }

    pub(super) fn finish(self, outcome: &mut Outcome) -> Result<(), ReplayError> {
        // Its memory is better spent on the results.
        drop(self.numbering);
        let (first_second, counted_from) = self.start.unwrap_or_default();
        let duration = self.last_second.saturating_sub(counted_from);
        let finest = if self.has_totals { self.options.classes.total_seconds() } else { 1 };
        let sums = self.steps.sums()?;
        let summary = ReplaySummary {
            counted_from,
            duration,
            period_seconds: self
                .steps
                .period_seconds(period_for_span(duration).max(finest), self.options.classes),
            sample_weight: self.sample_weight.into(),
            true_totals: self.has_totals.then_some(sums),
        };
        if self.purpose != Purpose::Descriptor {
            outcome.totals.first_second = first_second;
            outcome.totals.counted_from = counted_from;
            outcome.totals.last_second = self.last_second;
            outcome.totals.period_seconds = summary.period_seconds;
            let weight = if self.has_totals { Factor::ONE } else { summary.sample_weight };
            outcome.tables.push(self.steps.table(&PERIODS, summary.period_seconds, weight)?);
            outcome.tables.push(self.steps.table(&TRAFFIC, TRAFFIC_PERIOD_SECONDS, weight)?);
        }
        self.analyses.into_iter().try_for_each(|analysis| analysis.finish(&summary, outcome))
    }
}
