//! What the words in a table of answers mean.

use fd_core::curve::{Answer, Basis, Reach, WarmFigures};
use itertools::Itertools;

use crate::note::Note;
use crate::units::{bit_rate, percent, period, sentence, size};

/// Why a byte hit ratio can be below 0. It ends with no full stop, as a row's note does.
pub const NEGATIVE_BYTES: &str = "a byte hit ratio is below 0 where the origin sends more than clients get: \
     a miss fetches the whole object, even for a request that takes only a part of it";

pub(crate) fn basis(basis: Basis) -> &'static str {
    match basis {
        Basis::Simulated => "simulated",
        Basis::Exact => "exact",
        Basis::Interpolated => "interpolated",
        Basis::LowerBound => "at least",
        Basis::Rough => "rough",
        Basis::Warmed => "estimate (warmed)",
        Basis::Ranges => "estimate (ranges)",
        Basis::Partial => "partial",
        Basis::Sampled => "estimate (sample)",
        Basis::Estimated => "estimate",
        Basis::Forecast => "forecast",
    }
}

fn meaning(of: Basis) -> Option<Note> {
    let (fact, advice) = match of {
        Basis::Exact => return None,
        Basis::Simulated => ("exact for that model, which was run at this very size.", ""),
        Basis::Interpolated => (
            "read off between two sizes that are exact.",
            "To make a size exact, compute with it in --sizes.",
        ),
        Basis::LowerBound => (
            "some objects are or grow larger than this cache, so a real one may do better.",
            "For an exact answer, compute with --cache lru and this size in --sizes.",
        ),
        Basis::Rough => (
            "no size near this one was simulated, so it may be far off.",
            "Compute again with this cache in --cache, even if it is lru, and this size in --sizes.",
        ),
        Basis::Warmed => (
            "the cache did not begin just as the earlier nights left it, so it may be several points off.",
            "--warm-from is exact only for plain LRU, with no night missing. For an exact answer, give the nights' runs to compute as its --input.",
        ),
        Basis::Ranges => ("the logs do not give the whole size of some objects.", ""),
        Basis::Partial => (
            "measured, but some requests are missing: logs could not be read, or an older release kept nothing of a class's pre-warming.",
            "",
        ),
        Basis::Sampled => (
            "from a sample of the objects. The truth is within the brackets 95 times in 100; where there are none, the error is not known. A sample overstates the origin's peak.",
            "",
        ),
        Basis::Estimated => (
            "worked out from a summary of the requests, not by replaying them. The brackets are a mix's own measured error; where there are none, it can be several points off a real LRU cache.",
            "",
        ),
        Basis::Forecast => (
            "the log is too short to fill this cache, so the trend of its misses is continued. The brackets are meant to hold the truth four times in five, if the traffic stays as it was and has no cycle longer than the log. The peak is the measured one.",
            "",
        ),
    };
    Some(Note::new(format!("{}: {fact}", basis(of)), advice))
}

/// A rate of the origin's busiest periods. It has a mark if it is an estimate.
pub(crate) fn load(warm: &WarmFigures, bits_per_second: f64) -> String {
    format!("{}{}", if warm.is_load_exact() { "" } else { "~" }, bit_rate(bits_per_second))
}

/// Says what the size is at which a forecast ends, and what would go further.
pub(crate) fn limit_of(reach: Reach) -> String {
    format!("which {} of this traffic would fill; {}", period(reach.seconds), going_further(reach))
}

fn going_further(reach: Reach) -> String {
    match reach.log_seconds_needed {
        Some(seconds) => format!("a log of about {} would settle it", period(seconds)),
        None => "a longer log would take it further".into(),
    }
}

/// It is there if some cache of the answer is larger than its forecast reaches.
pub(crate) fn past_reach(answer: &Answer) -> Option<String> {
    let reach = answer.reach.filter(|reach| reach.is_at_limit)?;
    Some(format!(
        "the forecast ends at the size that {} of this traffic would fill. A larger cache is given that size's figures, and may do better; {}",
        period(reach.seconds),
        going_further(reach)
    ))
}

/// What was measured, to go beside a forecast.
pub(crate) fn on_these_logs(measured: &Answer) -> String {
    format!(
        "On these logs alone, which are too short to fill it, the same storage serves {} of requests and {} of bytes.",
        percent(measured.hit_ratio()),
        percent(measured.byte_hit_ratio())
    )
}

/// How the days' peaks differ. `None` with under two days.
pub(crate) fn daily_peaks(warm: &WarmFigures) -> Option<String> {
    let lowest = bit_rate(warm.lowest_daily_peak_bits_per_second?);
    Some(format!(
        "the days' own peaks run from {lowest} to {}",
        bit_rate(warm.peak_bits_per_second)
    ))
}

/// The time that a peak is the worst of, such as `5 min in 3.0 days`.
pub(crate) fn peak_time(answer: &Answer) -> Option<String> {
    Some(format!(
        "{} in {}",
        period(answer.warm?.period_seconds as f64),
        period(answer.seconds as f64)
    ))
}

/// The notes for a page or a text that shows these answers.
pub(crate) fn legend(answers: &[&Answer]) -> Vec<Note> {
    let mut notes = Vec::from_iter(origin_load(answers).map(Note::from));
    if answers.iter().any(|answer| !answer.fills && answer.reach.is_none()) {
        notes.push(NEVER_FULL.into());
    }
    if answers.iter().any(|answer| answer.fills && answer.is_still_filling()) {
        notes.push(Note::new(STILL_FILLING, "Use a longer log, or a later --after."));
    }
    if answers
        .iter()
        .any(|answer| answer.gap_seconds > 0 && answer.fills && answer.age_seconds.is_none())
    {
        notes.push(NO_AGE.into());
    }
    let bases = answers.iter().map(|answer| answer.basis).sorted().dedup();
    notes.extend(bases.filter_map(meaning));
    if answers.iter().any(|answer| answer.byte_hit_ratio() < 0.0) {
        notes.push(sentence(NEGATIVE_BYTES).into());
    }
    notes
}

fn origin_load(answers: &[&Answer]) -> Option<String> {
    let warm = || answers.iter().filter_map(|answer| Some((*answer, answer.warm?)));
    let (finest, _) = warm().min_by_key(|(_, warm)| warm.period_seconds)?;
    let mut note = format!(
        "Peak: the origin's busiest {}; a longer log may have a busier one. p95: its 95th percentile, as links are billed.",
        peak_time(finest)?
    );
    // The largest cache's days differ most, since only its bursts are left.
    if let Some((answer, spread)) = warm()
        .filter_map(|(answer, warm)| Some((answer, daily_peaks(&warm)?)))
        .max_by_key(|(answer, _)| answer.cache_bytes())
    {
        note += &format!(" At {}, {spread}.", size(answer.cache_bytes()));
    }
    let longest = warm().map(|(_, warm)| warm.period_seconds).max()?;
    if warm().any(|(_, warm)| warm.period_seconds < longest) {
        note += &format!(" In some rows the periods are longer, up to {}.", period(longest as f64));
    }
    if warm().any(|(_, warm)| !warm.is_load_exact()) {
        note += " ~ marks an estimate.";
    }
    if warm().any(|(_, warm)| warm.is_smoothed) {
        note += " Mixes, and classes with few requests, keep longer periods. Those flatten a peak, so do not size a link by it; they also blur p95, and may split the warm part.";
    }
    Some(note)
}

const NO_AGE: &str = "Cache age: it is not given where the time of the gaps would be in it.";
const NEVER_FULL: &str = "never full: the log is too short to fill a cache this large, or its objects \
                          expire first. A longer log may show a higher hit ratio.";
const STILL_FILLING: &str = "still filling: the cache was not yet full when the warm part began, so \
                             a real one would do better.";
