//! A run's classes on their one clock, and the miss curves that their tables give.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::basis::Basis;
use super::history::{History, Point, Simulation};
use super::miss_curve::{MissCurve, inflates_ages};
use super::objects::ObjectCounts;
use super::stack::StackCurve;
use crate::base::sizes::powers_of_two;
use crate::cache::{Model, Ranges};
use crate::descriptor::Header;
use crate::replay::{Options, Outcome};
use crate::tables::{
    COUNTED, ClassTimes, Phase, Rate, SIMULATED, STACK, Summary, Tables, TrafficRow, rates,
};
use crate::traffic::{Activity, Clock, Coverage, Series, TRAFFIC_PERIOD_SECONDS, Traffic, Window};

/// The name of the cache that every run has.
pub const LRU: &str = "lru";

/// What a replay left of one class.
#[derive(Clone, Copy, Debug)]
pub struct MeasuredClass<'a> {
    /// The descriptor's header, which is all 0 for a class that has no descriptor.
    pub header: Header,
    pub summary: Summary,
    pub tables: &'a Tables,
    /// How many objects each of its own stands for.
    pub sample_weight: u64,
    /// The best basis that any answer about it can have, such as `Sampled`.
    pub basis: Basis,
}

impl<'a> MeasuredClass<'a> {
    pub fn of_outcome(outcome: &'a Outcome, sample_weight: u64) -> Self {
        Self {
            header: outcome.descriptor.as_ref().map_or_else(Header::default, |one| one.header),
            summary: outcome.summary,
            tables: &outcome.tables,
            sample_weight,
            basis: if sample_weight > 1 { Basis::Sampled } else { Basis::Exact },
        }
    }

    /// What its clients asked for by five minutes, in both phases.
    fn traffic_rows(&self) -> impl Iterator<Item = TrafficRow> {
        Phase::BOTH.into_iter().flat_map(|phase| self.tables.rows(&phase.tables().traffic))
    }

    /// Adds what its clients asked for. That is known only by five minutes.
    pub(crate) fn add_demand_to(&self, series: &mut Series) {
        for row in self.traffic_rows() {
            let Activity { first, last, .. } = row.activity();
            series.add(first..last + 1, row.traffic().as_floats());
        }
    }

    /// A class's first and last lines belong to the log's span even if they have no size.
    fn activity(&self) -> impl Iterator<Item = Activity> {
        let ends = self
            .summary
            .times
            .into_iter()
            .flat_map(|times| [times.first_second, times.last_second]);
        let ends = ends.map(|second| Activity { first: second, last: second, requests: 0 });
        self.traffic_rows().map(|row| row.activity()).chain(ends)
    }
}

#[derive(Debug)]
pub struct Measurements<'a> {
    pub classes: Vec<MeasuredClass<'a>>,
    options: Options,
    timing: Timing,
    /// The sizes at which the stack keeps a history, in rising order.
    stack_sizes: Vec<u64>,
}

#[derive(Debug)]
enum Timing {
    Known(Arc<Clock>),
    /// A run of format version 1 knows only its traffic by five minutes, and each class's duration.
    Durations {
        coverage: Coverage,
        /// Whether gaps make those durations overstate the covered time.
        are_overstated: bool,
    },
}

impl<'a> Measurements<'a> {
    /// `options` are those that the classes were replayed with.
    pub fn new(classes: Vec<MeasuredClass<'a>>, options: &Options) -> Self {
        let coverage = Coverage::of(classes.iter().flat_map(MeasuredClass::activity));
        let coverage = if options.are_logs_complete {
            Coverage::without_gaps(coverage.span())
        } else {
            coverage
        };
        let times: Option<Vec<_>> = classes.iter().map(|class| class.summary.times).collect();
        let timing = match times {
            Some(times) => Timing::Known(clock_of(coverage, &times, options).into()),
            None => {
                let longest = classes.iter().map(|class| class.header.duration).max().unwrap_or(0);
                // Its samples have no true totals, so a short silence in one may be no gap.
                let differs = coverage.seconds().abs_diff(longest)
                    > (longest / 20).max(2 * TRAFFIC_PERIOD_SECONDS);
                Timing::Durations { are_overstated: differs && coverage.seconds() > 0, coverage }
            }
        };
        let of_ladder = options.ladder.iter().flat_map(|ladder| ladder.sizes());
        let mut stack_sizes: Vec<_> = powers_of_two().chain(of_ladder).collect();
        stack_sizes.sort_unstable();
        stack_sizes.dedup();
        Self { classes, options: options.clone(), timing, stack_sizes }
    }

    /// The run's clock, or `None` if the run does not say when its hits happened.
    pub fn clock(&self) -> Option<&Arc<Clock>> {
        match &self.timing {
            Timing::Known(clock) => Some(clock),
            Timing::Durations { .. } => None,
        }
    }

    /// The time that the logs cover.
    pub fn coverage(&self) -> &Coverage {
        match &self.timing {
            Timing::Known(clock) => &clock.coverage,
            Timing::Durations { coverage, .. } => coverage,
        }
    }

    /// What the clients of these classes were sent, by five minutes. Stray lines are left out, since
    /// each would stretch a chart's axis out to itself.
    pub fn sent_to<'c>(&self, classes: impl Iterator<Item = &'c MeasuredClass<'c>>) -> Vec<Rate> {
        let body = self.coverage().body();
        let rows = classes.flat_map(MeasuredClass::traffic_rows);
        rates(rows.filter(|row| body.contains(&row.activity().first)))
    }

    /// The curve of all of a class's counted requests, in [`LRU`] or in a model that the run simulated.
    pub fn curve(&self, class: &MeasuredClass<'_>, spec: &str) -> MissCurve {
        let stack = || StackCurve::measured(class.header, &class.summary, class.tables);
        let objects =
            || ObjectCounts::measured(class.header, class.summary.stack_bytes, class.tables);
        let Some((clock, times)) = self.clock().zip(class.summary.times) else {
            return self.curve_without_history(class, stack()).with_objects(objects());
        };
        let is_stack = spec == LRU && self.options.is_plain_lru();
        let is_sample = class.sample_weight > 1;
        let has_exact_stack = is_stack && !is_sample;

        let mut history = History::of_periods(&times, class.tables);
        let mut points = BTreeMap::new();
        if has_exact_stack {
            let of_stack = history.read_points(class.tables, STACK, self.stack_points(class));
            points.extend(of_stack.into_iter().map(|point| (point.cache_bytes, point)));
        }
        let cache = if is_stack && is_sample { STACK } else { spec };
        let mut simulated = simulated_points(class.tables, cache);
        if cache != STACK && simulated.len() > 1 && class.tables.has(&COUNTED.devices.schema) {
            let sizes: Vec<_> = simulated.iter().map(|point| point.cache_bytes).collect();
            let sums = history.read_sums(class.tables, cache, &sizes);
            history.devices = sizes.into_iter().zip(sums).collect();
        }
        if has_exact_stack && self.options.is_warmed {
            // The stack was warmed exactly, and a simulation of LRU was not.
            simulated.truncate(1);
        }
        if simulated.len() > 1 || points.is_empty() {
            // A simulation's last size stands for every larger one, so the stack adds nothing there.
            let last_size = simulated.last().map_or(0, |point| point.cache_bytes);
            points.retain(|size, _| *size < last_size);
            let of_simulation = history.read_points(class.tables, cache, simulated);
            points.extend(of_simulation.into_iter().map(|point| (point.cache_bytes, point)));
        }
        history.points = points.into_values().collect();
        let model = spec.parse::<Model>().ok();
        let idle_seconds = model.as_ref().and_then(Model::idle_seconds);
        history.expires_from =
            idle_seconds.map(|seconds| times.first_second.saturating_add(seconds));
        let Header { bytes, inflation, .. } = class.header;
        // A range that is passed on fetches no more than its client takes.
        let passes_ranges = model.as_ref().is_some_and(|model| model.ranges == Ranges::Pass);
        let inflation = if passes_ranges { 0 } else { inflation };
        history.sample_inflation = is_sample.then(|| 1.0 + inflation as f64 / bytes.max(1) as f64);
        history.begins_warm = self.options.is_warmed || !history.unrecorded.is_empty();
        // A sample's estimates are of more objects than its stack has.
        history.footprint =
            (!is_sample || history.begins_warm).then_some(class.summary.stack_bytes);
        let servers = self.options.shards.count() as f64;
        history.model = model.filter(|_| spec != LRU).map(|model| model.of_servers(servers));
        let has_ram = history.model.as_ref().is_some_and(|model| model.ram > 0);
        let smallest_object = if has_ram { 0 } else { class.summary.smallest_object };
        let is_approximate = self.options.is_warmed && !is_stack;
        let basis = if is_approximate { class.basis.and(Basis::Warmed) } else { class.basis };
        MissCurve::of_history(history, basis, clock)
            .with_stack(has_exact_stack.then(stack))
            .with_objects(is_stack.then(objects).flatten())
            .with_smallest_object(smallest_object)
    }

    /// Version 1 simulated nothing, so its TTLs and its entry probability are an unlimited cache's.
    fn curve_without_history(&self, class: &MeasuredClass<'_>, stack: StackCurve) -> MissCurve {
        let basis =
            if self.options.is_plain_lru() { class.basis } else { class.basis.and(Basis::Rough) };
        let mut curve = MissCurve::of_stack(stack, basis, class.header.duration);
        if let Timing::Durations { coverage, are_overstated: true } = &self.timing {
            curve.are_ages_inflated = inflates_ages(coverage);
            curve.seconds = coverage.seconds();
            curve.gap_seconds = coverage.gap_seconds_from(0);
        }
        curve
    }

    /// The stack was measured at all of its sizes, but has rows only where something changes. These
    /// reach from below the smallest object to beyond the largest and beyond the last change.
    fn stack_points(&self, class: &MeasuredClass<'_>) -> Vec<Point> {
        let rows =
            Phase::BOTH.into_iter().flat_map(|phase| class.tables.rows(&phase.tables().origin));
        let changes = rows
            .filter(|row| row.cache_bytes > 0 && &*row.cache == STACK)
            .map(|row| row.cache_bytes);
        let objects = [class.summary.smallest_object, class.summary.largest_object];
        let landmarks = changes.chain(objects.into_iter().filter(|size| *size > 0));
        let (least, most) =
            landmarks.fold((u64::MAX, 0), |(least, most), size| (size.min(least), size.max(most)));
        let first = self.stack_sizes.partition_point(|size| *size < least).saturating_sub(1);
        let last = self.stack_sizes.partition_point(|size| *size < most);
        let sizes = self.stack_sizes.iter().copied().chain([u64::MAX]).take(last + 1).skip(first);
        [0].into_iter()
            .chain(sizes)
            .map(|cache_bytes| Point { cache_bytes, ..Point::default() })
            .collect()
    }

    /// What the clients of all classes asked for, during pre-warming too.
    pub(crate) fn total_demand(&self) -> Traffic<f64> {
        self.classes
            .iter()
            .flat_map(MeasuredClass::traffic_rows)
            .map(|row| row.traffic().as_floats())
            .sum()
    }

    /// What the clients of all classes asked for in a window whose periods are five minutes long:
    /// in all, and by period.
    pub(crate) fn demand_in(&self, window: &Window) -> (Traffic<f64>, Series) {
        let mut series = Series::new(window);
        self.classes.iter().for_each(|class| class.add_demand_to(&mut series));
        (self.demand_by_second(window).map(|(_, demand)| demand).sum(), series)
    }

    /// What each class asked for in each five minutes of the window, with the second at which they
    /// began.
    pub(crate) fn demand_by_second(
        &self,
        window: &Window,
    ) -> impl Iterator<Item = (u64, Traffic<f64>)> {
        self.classes.iter().flat_map(MeasuredClass::traffic_rows).map(|row| {
            let Activity { first, last, .. } = row.activity();
            (first, row.traffic().as_floats() * window.share_of(&(first..last + 1)))
        })
    }
}

/// The cache that holds nothing comes first, and is full from the start.
fn simulated_points(tables: &Tables, cache: &str) -> Vec<Point> {
    let empty = Simulation { filled_at: Some(0.0), objects: Some(0.0), ..Simulation::default() };
    let rows = tables.rows(&SIMULATED).filter(|row| &*row.cache == cache);
    let by_size: BTreeMap<_, _> =
        rows.map(|row| (row.cache_bytes, Simulation::from(&row))).chain([(0, empty)]).collect();
    let point = |(cache_bytes, simulation)| Point {
        cache_bytes,
        simulation: Some(simulation),
        ..Point::default()
    };
    by_size.into_iter().map(point).collect()
}

/// Each class pre-warms from its own first request, but the warm part follows the pre-warming of the log.
fn clock_of(coverage: Coverage, classes: &[ClassTimes], options: &Options) -> Clock {
    let span = coverage.span();
    let counted_from = classes.iter().map(|times| times.counted_from).min().unwrap_or(span.start);
    if options.prewarm_seconds == 0 {
        return Clock::new(coverage, counted_from, options.is_warmed.then_some(span.start));
    }
    if classes.iter().any(|times| times.prewarm_period_seconds.is_none()) {
        // A run of format version 2 kept nothing of its pre-warming, which is therefore no gap.
        let stretches =
            coverage.stretches().iter().cloned().chain(std::iter::once(span.start..counted_from));
        return Clock::new(Coverage::new(span, stretches), counted_from, Some(counted_from));
    }
    let prewarm_end = match options.prewarm_from {
        Some(second) => second.saturating_add(options.prewarm_seconds).max(span.start),
        None => coverage.second_after(options.prewarm_seconds).unwrap_or(span.end),
    };
    let mut clock = Clock::new(coverage, counted_from, Some(prewarm_end));
    // A class's tables are cut where it begins to count, and otherwise only between periods.
    if classes.iter().any(|times| times.counted_from != prewarm_end.max(times.first_second)) {
        clock.prewarmed_until =
            prewarm_end.checked_next_multiple_of(clock.period_seconds).or(Some(u64::MAX));
    }
    clock
}
