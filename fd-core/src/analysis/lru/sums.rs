//! All that is summed from a batch once its distances are known. The sums share nothing, so they run
//! side by side.

use crate::analysis::interface::Batch;
use crate::analysis::lru::bypass::Bypass;
use crate::analysis::lru::cells::Cells;
use crate::analysis::lru::gaps::Gaps;
use crate::analysis::lru::histogram::Histograms;
use crate::analysis::lru::large::Placed;
use crate::analysis::lru::reuse::{Reuse, Visit, VisitKind};
use crate::analysis::lru::stack::Amount;
use crate::analysis::lru::timeline::Timeline;
use crate::analysis::lru::totals::Totals;
use crate::analysis::lru::verdicts::VerdictCounter;
use crate::analysis::origin::Fetches;
use crate::counting::Options;
use crate::request::Request;
use crate::threads::{Threads, on_this_processor};

/// A batch that the stack has served.
pub(super) struct Served<'a> {
    pub(super) batch: &'a Batch<'a>,
    pub(super) visits: &'a [Visit],
    /// At the place of each reuse, what was used since.
    pub(super) above: &'a [Amount],
    /// The stack's top position and its bytes, before the batch.
    pub(super) top: u32,
    pub(super) stack_bytes: u64,
}

#[derive(Debug, Default)]
pub(super) struct Sums {
    pub(super) totals: Totals,
    pub(super) gaps: Gaps,
    pub(super) histograms: Histograms,
    pub(super) bypass: Bypass,
    pub(super) timeline: Timeline,
    pub(super) cells: Cells,
    pub(super) verdicts: VerdictCounter,
    /// An object that was refused before is not new, but nothing remembers it.
    knows_what_is_new: bool,
    /// Of the current batch.
    reuses: Vec<Reuse>,
}

impl Sums {
    pub(super) fn new(options: &Options) -> Self {
        Self {
            timeline: Timeline::new((0..u64::BITS).map(|power| 1 << power), options),
            cells: Cells::new(options.classes),
            knows_what_is_new: options.entry_percent.is_none(),
            ..Self::default()
        }
    }

    /// A sample's distances are scaled up and its objects are not, so it has no use for the sums by time.
    pub(super) fn add(&mut self, served: &Served<'_>, is_sampled: bool) {
        let Self {
            totals,
            gaps,
            histograms,
            bypass,
            timeline,
            cells,
            verdicts,
            knows_what_is_new,
            reuses,
        } = self;
        let is_counted = served.batch.is_counted;
        let threads = Threads::for_requests(served.visits.len());
        let by_distance = || {
            if is_counted {
                served.list_reuses(reuses);
                threads.join(
                    || gaps.add(reuses),
                    || {
                        on_this_processor(
                            #[inline(always)]
                            || histograms.add(reuses),
                        )
                    },
                );
            }
        };
        let in_all = || {
            if is_counted {
                served.add_to_totals(totals, verdicts, *knows_what_is_new);
            }
        };
        let by_time = || {
            if !is_sampled {
                threads.join(
                    || {
                        on_this_processor(
                            #[inline(always)]
                            || served.add_to_timeline(timeline, bypass),
                        )
                    },
                    || {
                        on_this_processor(
                            #[inline(always)]
                            || served.add_to_cells(cells),
                        )
                    },
                );
            }
        };
        threads.join(|| threads.join(by_distance, in_all), by_time);
    }

    pub(super) fn memory(&self) -> usize {
        self.gaps.memory() + self.timeline.memory() + self.cells.memory()
    }
}

impl Served<'_> {
    #[inline(always)]
    fn iter(&self) -> impl Iterator<Item = ((&Request, &Visit), &Amount)> {
        self.batch.requests.iter().zip(self.visits).zip(self.above)
    }

    /// Which visits are reuses is too irregular to predict, so each is written, and then perhaps written over.
    fn list_reuses(&self, reuses: &mut Vec<Reuse>) {
        reuses.resize(self.visits.len(), Reuse::default());
        let mut count = 0;
        for (visit, above) in self.visits.iter().zip(self.above) {
            reuses[count] = visit.as_reuse(*above);
            count += usize::from(visit.kind == VisitKind::Reuse);
        }
        reuses.truncate(count);
    }

    fn add_to_totals(
        &self,
        totals: &mut Totals,
        verdicts: &mut VerdictCounter,
        knows_what_is_new: bool,
    ) {
        for ((request, visit), above) in self.iter() {
            totals.count(request, visit);
            let is_reuse = visit.kind == VisitKind::Reuse;
            let is_judged = is_reuse | ((visit.kind == VisitKind::First) & knows_what_is_new);
            if let Some(is_hit) = request.hit.filter(|_| is_judged) {
                verdicts.count(is_hit, is_reuse, &visit.as_reuse(*above));
            }
        }
    }

    #[inline(always)]
    fn add_to_cells(&self, cells: &mut Cells) {
        for ((request, visit), above) in self.iter() {
            if visit.kind != VisitKind::NoSize {
                cells.advance(request.time_ms, self.batch.is_counted);
            }
            match visit.kind {
                VisitKind::NoSize | VisitKind::Refused => {}
                VisitKind::First => cells.add_first(visit.size, visit.miss_bytes, 1),
                VisitKind::Reuse => cells.add_reuse(visit.size, &visit.as_reuse(*above), 1),
            }
        }
    }

    #[inline(always)]
    fn add_to_timeline(&self, timeline: &mut Timeline, bypass: &mut Bypass) {
        let mut stack_bytes = self.stack_bytes;
        for (((request, visit), above), position) in self.iter().zip(self.top..) {
            let is_reuse = visit.kind == VisitKind::Reuse;
            let before = Placed { position: visit.old_position, size: visit.old_size };
            if self.batch.is_counted && visit.kind != VisitKind::NoSize {
                timeline.advance(request.time_ms, self.batch.counted_from);
                timeline.add_uncached(Fetches { requests: 1, bytes: visit.miss_bytes });
                if is_reuse {
                    let reuse = visit.as_reuse(*above);
                    timeline.add_spared(reuse.distance.bytes, reuse.spared());
                    bypass.count(Placed { size: visit.size, ..before }, &reuse, timeline);
                }
            }
            stack_bytes += visit.size - visit.old_size;
            bypass.large.follow(before, Placed { position, size: visit.size }, stack_bytes);
        }
    }
}
