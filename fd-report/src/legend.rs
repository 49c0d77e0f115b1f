//! What the words in a table of answers mean.

use fd_core::sizing::Basis;

use crate::answers::{Figures, NEGATIVE_BYTES, WarmFigures};
use crate::units::{period, sentence};

pub(crate) fn basis(basis: Basis) -> &'static str {
    match basis {
        Basis::Simulated => "simulated",
        Basis::Exact => "exact",
        Basis::Interpolated => "interpolated",
        Basis::LowerBound => "at least",
        Basis::Rough => "rough",
        Basis::Ranges => "estimate (ranges)",
        Basis::Partial => "partial",
        Basis::Sampled => "estimate (sample)",
        Basis::Estimated => "estimate",
    }
}

fn meaning(basis: Basis) -> Option<&'static str> {
    Some(match basis {
        Basis::Exact => return None,
        Basis::Simulated => "exact for that model, which was run at this very size.",
        Basis::Interpolated => {
            "between two exact sizes. Those of LRU over the whole log are 1.6% apart, and any others up \
             to a doubling; compute with --sizes to make a size exact."
        }
        Basis::LowerBound => {
            "very many objects are larger than this cache, and one that passes them on may do better. \
             For an exact answer, compute with --cache lru and this size in --sizes."
        }
        Basis::Rough => {
            "this needs a simulation, and no size near it had one, so it may be far off. Compute again \
             with this size in --sizes."
        }
        Basis::Ranges => "the logs do not give the whole size of some objects.",
        Basis::Partial => "measured, but on only the logs that could be read.",
        Basis::Sampled => {
            "from a sample of the objects. The truth is within the brackets 95 times in 100; where there are none, the error is not known. A sample overstates the origin's peak."
        }
        Basis::Estimated => {
            "from mean distances. The brackets are a mix's own measured error; where there are none, it can be several points off a real LRU cache."
        }
    })
}

/// For a page or a text that shows these rows.
pub(crate) fn legend(whole: &[&Figures], warm: &[&WarmFigures]) -> Vec<String> {
    let all = || whole.iter().copied().chain(warm.iter().map(|warm| &warm.figures));
    let mut notes = Vec::new();
    if let Some(seconds) = warm.iter().map(|warm| warm.origin_period_seconds).min() {
        let mut note = format!(
            "Origin peak: its busiest {}. p95: the busiest that is left when the busiest 5% are dropped, \
             as links are billed.",
            period(seconds as f64)
        );
        if warm.iter().any(|warm| !warm.origin_load_exact) {
            note += " ~ marks an estimate.";
        }
        if warm.iter().any(|warm| warm.origin_load_smoothed) {
            note += " Mixes, and classes with few requests, keep longer periods. Those flatten a peak, so do not size a link by it; they also blur p95, and may split the warm part.";
        }
        notes.push(note);
    }
    if all().any(|row| !row.log_fills_cache) {
        notes.push(NEVER_FULL.into());
    }
    if warm.iter().any(|warm| warm.still_filling && warm.figures.log_fills_cache) {
        notes.push(STILL_FILLING.into());
    }
    let mut bases: Vec<_> = all().map(|row| row.basis).collect();
    bases.sort();
    bases.dedup();
    notes.extend(
        bases.into_iter().filter_map(|one| Some(format!("{}: {}", basis(one), meaning(one)?))),
    );
    if all().any(|row| row.byte_hit_ratio < 0.0) {
        notes.push(sentence(NEGATIVE_BYTES));
    }
    notes
}

const NEVER_FULL: &str = "never full: the log is too short to fill a cache this large, or its objects \
                          expire first. A longer log may show a higher hit ratio.";
const STILL_FILLING: &str = "still filling: the cache was not yet full when the warm part began, so \
                             a real one would do better. Use a longer log, or a later --after.";
