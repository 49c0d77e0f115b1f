//! Tells the gaps of a log, where lines are missing, from the silences that are part of its traffic.
//!
//! A silence is *long* if it is many times the usual time between two lines. That alone would find
//! missing days and the emptiness around stray lines, but it would also find three things that are real:
//!
//! - a quiet night, in which a line still comes every so often;
//! - traffic that comes in bursts, as from a job that runs every hour;
//! - hours that are dead on most days, as an office's nights are.
//!
//! So long silences that follow each other closely are judged together, as a *lull*. A silence is also
//! spared if those around it are not much shorter, or if it comes back at the same time of day.

use std::collections::BTreeMap;
use std::ops::Range;

use foldhash::{HashMap, HashSet};

use super::periods::{DAY_SECONDS as DAY, HOUR_SECONDS as HOUR, TRAFFIC_PERIOD_SECONDS};

const WEEK: u64 = 7 * DAY;
/// Lines that come at random leave a silence of this many times their mean spacing once in 500 million.
const LONG_FACTOR: f64 = 20.0;
/// It takes this many ordinary spacings to know a rate.
const MIN_SPACINGS: u64 = 5;
/// A silence is usual for its time of day if it is at most so many times the mean of so many others
/// on one side of it. Those span the ends of periods, so they are about twice the mean spacing.
const NEARBY_FACTOR: u64 = 20;
const NEARBY_SILENCES: usize = 12;
/// A lull is a quiet night if it has at least so many silences, of at most this mean length, and
/// lasts at most so many times as long as the log is busy.
const MIN_NIGHT_SILENCES: usize = 3;
const MAX_NIGHT_SPACING: u64 = HOUR;
const MAX_NIGHT_TO_BUSY: u64 = 2;
/// A lull is traffic in bursts if it has at least so many silences, and this share of the requests.
const MIN_BURSTS: usize = 6;
const MIN_BURST_SHARE: f64 = 0.1;
/// Dead hours last at most this long, and must be seen on at least so many days.
const MAX_DEAD_HOURS: u64 = 18 * HOUR;
const MIN_DEAD_DAYS: usize = 3;
/// Where the nights are dead, so may the weekends be, from one evening to the third morning after it.
const MAX_DEAD_WEEKEND: u64 = 2 * DAY + MAX_DEAD_HOURS;
const MIN_DEAD_WEEKENDS: usize = 2;

/// Some requests that came within one period of five minutes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Activity {
    /// The Unix seconds of the first and of the last.
    pub first: u64,
    pub last: u64,
    pub requests: u64,
}

impl Activity {
    /// Joins those of each period, from any number of classes, and puts them in time order.
    pub(crate) fn joined(parts: impl IntoIterator<Item = Self>) -> Vec<Self> {
        let mut by_period: HashMap<u64, Self> = HashMap::default();
        for part in parts {
            let period = part.first / TRAFFIC_PERIOD_SECONDS;
            let joined = by_period.entry(period).or_insert(Self { requests: 0, ..part });
            joined.first = joined.first.min(part.first);
            joined.last = joined.last.max(part.last);
            joined.requests = joined.requests.saturating_add(part.requests);
        }
        let mut joined: Vec<_> = by_period.into_values().collect();
        joined.sort_unstable_by_key(|activity| activity.first);
        joined
    }

    /// The most distinct seconds that its requests can have. Lines that share a timestamp say nothing
    /// of a rate, and a coarse clock may give a whole day the same one.
    fn instants(&self) -> u64 {
        self.requests.clamp(1, self.last.saturating_sub(self.first) + 1)
    }
}

#[derive(Clone, Debug)]
struct Silence {
    seconds: Range<u64>,
    /// How many of the log's requests came before it.
    requests_before: f64,
}

impl Silence {
    fn length(&self) -> u64 {
        self.seconds.end - self.seconds.start
    }
}

/// Finds the gaps in a log whose activity is in time order, and gives them in that order.
pub(super) fn find(log: &[Activity]) -> Vec<Range<u64>> {
    let Some((first, last)) = log.first().zip(log.last()) else { return Vec::new() };
    let span = last.last.saturating_sub(first.first);
    let spacings = log.iter().map(Activity::instants).sum::<u64>() - 1;
    // A silence of less than a period hardly moves a mean, and no percentile.
    let silences =
        between_periods(log).filter(|silence| silence.length() >= TRAFFIC_PERIOD_SECONDS);
    let (long, _) = split_off_long(silences.collect(), span, spacings);

    let requests: f64 = log.iter().map(|activity| activity.requests as f64).sum();
    let busy_seconds = span.saturating_sub(total_length(&long));
    let mut gaps = Vec::new();
    for lull in long.chunk_by(|earlier, later| later.seconds.start - earlier.seconds.end < HOUR) {
        // A day can be missing from a log of bursts too, so the lull is judged as a log of its own.
        let (missing, usual) = split_off_long(lull.to_vec(), total_length(lull), lull.len() as u64);
        if is_quiet_night(&usual, busy_seconds) || is_bursts(&usual, requests) {
            gaps.extend(missing);
        } else {
            gaps.extend_from_slice(lull);
        }
    }
    let starts: HashSet<_> = gaps.iter().map(|gap| gap.seconds.start).collect();
    let others: Vec<_> =
        between_periods(log).filter(|silence| !starts.contains(&silence.seconds.start)).collect();
    gaps.retain(|gap| !is_usual_nearby(gap, &others));
    without_dead_hours(gaps.into_iter().map(|gap| gap.seconds).collect(), span)
}

/// The silence after each period's last line, however short.
fn between_periods(log: &[Activity]) -> impl Iterator<Item = Silence> {
    let mut requests_before = 0.0;
    log.windows(2).map(move |pair| {
        requests_before += pair[0].requests as f64;
        let start = pair[0].last.saturating_add(1);
        Silence { seconds: start..pair[1].first.max(start), requests_before }
    })
}

/// The mean spacing of a whole log says little of its nights, or of lines that come many at a time.
fn is_usual_nearby(silence: &Silence, others: &[Silence]) -> bool {
    let (before, after) = others
        .split_at(others.partition_point(|other| other.seconds.start < silence.seconds.start));
    let sides = [before.last_chunk::<NEARBY_SILENCES>(), after.first_chunk()];
    sides
        .into_iter()
        .flatten()
        .any(|side| silence.length() <= NEARBY_FACTOR * total_length(side) / NEARBY_SILENCES as u64)
}

fn total_length(silences: &[Silence]) -> u64 {
    silences.iter().map(Silence::length).sum()
}

/// Gives the long silences and then the others, each in time order. They are among so many
/// `spacings`, which add up to `span`.
///
/// A few huge gaps would raise the mean spacing and hide each other, so each silence is held against
/// the mean of those that are shorter than itself.
fn split_off_long(
    silences: Vec<Silence>,
    span: u64,
    spacings: u64,
) -> (Vec<Silence>, Vec<Silence>) {
    let mut lengths: Vec<_> = silences.iter().map(Silence::length).collect();
    lengths.sort_unstable();
    let mut shortest_long = u64::MAX;
    let mut other_seconds = span;
    let mut other_spacings = spacings;
    for length in lengths.into_iter().rev() {
        other_seconds = other_seconds.saturating_sub(length);
        other_spacings = other_spacings.saturating_sub(1);
        let mean_spacing = other_seconds as f64 / other_spacings as f64;
        if other_spacings >= MIN_SPACINGS && length as f64 > LONG_FACTOR * mean_spacing {
            shortest_long = length;
        }
    }
    silences.into_iter().partition(|silence| silence.length() >= shortest_long)
}

fn is_quiet_night(lull: &[Silence], busy_seconds: u64) -> bool {
    let seconds = total_length(lull);
    lull.len() >= MIN_NIGHT_SILENCES
        && seconds <= MAX_NIGHT_SPACING * lull.len() as u64
        && seconds <= MAX_NIGHT_TO_BUSY * busy_seconds
}

/// The largest burst does not count, since it may be the whole log, with stray lines on both sides.
fn is_bursts(lull: &[Silence], all_requests: f64) -> bool {
    let bursts = || lull.windows(2).map(|pair| pair[1].requests_before - pair[0].requests_before);
    let in_the_others = bursts().sum::<f64>() - bursts().fold(0.0, f64::max);
    lull.len() >= MIN_BURSTS
        && total_length(lull) <= MAX_DEAD_HOURS * lull.len() as u64
        && in_the_others >= MIN_BURST_SHARE * all_requests
}

/// Spares the silences that come at the same time of day on most days, and then those of most weekends.
fn without_dead_hours(mut gaps: Vec<Range<u64>>, span: u64) -> Vec<Range<u64>> {
    let count = gaps.len();
    spare_recurring(
        &mut gaps,
        span,
        Cycle { seconds: DAY, longest_silence: MAX_DEAD_HOURS, least_count: MIN_DEAD_DAYS },
    );
    if gaps.len() < count {
        spare_recurring(
            &mut gaps,
            span,
            Cycle {
                seconds: WEEK,
                longest_silence: MAX_DEAD_WEEKEND,
                least_count: MIN_DEAD_WEEKENDS,
            },
        );
    }
    gaps
}

/// A day or a week, with what it takes for a silence to be a regular part of it.
struct Cycle {
    seconds: u64,
    longest_silence: u64,
    least_count: usize,
}

fn spare_recurring(gaps: &mut Vec<Range<u64>>, span: u64, cycle: Cycle) {
    let is_short = |gap: &Range<u64>| gap.end - gap.start <= cycle.longest_silence;
    let missing_seconds: u64 =
        gaps.iter().filter(|gap| !is_short(gap)).map(|gap| gap.end - gap.start).sum();
    let cycles = (span.saturating_sub(missing_seconds) / cycle.seconds) as usize;
    let needed = cycle.least_count.max(cycles.div_ceil(2));

    // For each period of the cycle, this counts the silences that its start falls in.
    let mut counts: BTreeMap<u64, usize> = BTreeMap::new();
    for gap in gaps.iter().filter(|gap| is_short(gap)) {
        for period in
            gap.start.div_ceil(TRAFFIC_PERIOD_SECONDS)..gap.end.div_ceil(TRAFFIC_PERIOD_SECONDS)
        {
            *counts.entry(period * TRAFFIC_PERIOD_SECONDS % cycle.seconds).or_default() += 1;
        }
    }
    gaps.retain(|gap| {
        let middle = gap.start.midpoint(gap.end - 1).next_multiple_of(TRAFFIC_PERIOD_SECONDS);
        !is_short(gap) || counts.get(&(middle % cycle.seconds)).is_none_or(|count| *count < needed)
    });
}
