//! Cuts requests that are in their final order into batches, and gives each to every analysis.

use std::num::NonZeroU64;

use crate::analysis::{self, Analysis, Batch, ReplaySummary, Start};
use crate::counting::Options;
use crate::outcome::{Outcome, ReplayError};
use crate::periods::Steps;
use crate::replay::numbering::Numbering;
use crate::replay::sizeless::Sizeless;
use crate::request::{ObjectNumber, Request};

#[derive(Debug)]
pub(super) struct Feeder {
    options: Options,
    sample_weight: NonZeroU64,
    analyses: Vec<Box<dyn Analysis>>,
    numbering: Numbering,
    sizeless: Sizeless,
    batch_objects: Vec<ObjectNumber>,
    /// The second at which counting begins, once the first request has decided it.
    counted_from: Option<u64>,
    first_second: u64,
    last_second: u64,
    steps: Steps,
    has_counted: bool,
}

impl Feeder {
    pub(super) fn new(options: &Options, sample_weight: NonZeroU64) -> Self {
        Self {
            options: options.clone(),
            analyses: analysis::start_all(&Start { options, sample_weight }),
            sample_weight,
            numbering: Numbering::new(),
            sizeless: Sizeless::default(),
            batch_objects: Vec::new(),
            counted_from: None,
            first_second: u64::MAX,
            last_second: 0,
            steps: Steps::default(),
            has_counted: false,
        }
    }

    pub(super) fn feed(&mut self, requests: &mut [Request]) -> Result<(), ReplayError> {
        let Some(first) = requests.first() else { return Ok(()) };
        self.first_second = self.first_second.min(second_of(first));
        let counted_from =
            *self.counted_from.get_or_insert_with(|| counting_start(&self.options, first));
        let first_counted = requests.partition_point(|request| second_of(request) < counted_from);
        let (prewarming, counted) = requests.split_at_mut(first_counted);
        if let Some(last) = counted.last() {
            self.last_second = second_of(last);
        }

        for (part, is_counted) in [(prewarming, false), (counted, true)] {
            for requests in part.chunks_mut(Batch::MAX_LEN) {
                self.numbering.number_all(requests, &mut self.batch_objects)?;
                self.sizeless.resolve(requests, &self.batch_objects, self.numbering.count());
                self.has_counted |= is_counted && requests.iter().any(Request::has_size);
                if is_counted {
                    self.steps.add(requests, counted_from)?;
                }
                let batch = Batch {
                    requests,
                    objects: &self.batch_objects,
                    distinct_objects: self.numbering.count(),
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

    pub(super) fn finish(self) -> Result<Option<Outcome>, ReplayError> {
        let Some(counted_from) = self.counted_from.filter(|_| self.has_counted) else {
            return Ok(None);
        };
        // Its memory is better spent on the results.
        drop(self.numbering);
        let duration = self.last_second - counted_from;
        let summary = ReplaySummary {
            counted_from,
            duration,
            period_seconds: self.steps.period_seconds(duration, self.options.classes),
            sample_weight: self.sample_weight.into(),
        };
        let mut outcome = Outcome::default();
        outcome.totals.first_second = self.first_second;
        outcome.totals.counted_from = counted_from;
        outcome.totals.period_seconds = summary.period_seconds;
        outcome.tables.push(self.steps.table(summary.period_seconds, summary.sample_weight)?);
        for analysis in self.analyses {
            analysis.finish(&summary, &mut outcome)?;
        }
        Ok(Some(outcome))
    }
}

/// Counting begins when pre-warming ends, and never before the first request.
fn counting_start(options: &Options, first: &Request) -> u64 {
    let prewarm_start = options.prewarm_from.unwrap_or(second_of(first));
    let prewarm_end = prewarm_start.saturating_add(options.prewarm_seconds);
    prewarm_end.max(second_of(first))
}

fn second_of(request: &Request) -> u64 {
    request.time_ms / 1000
}
