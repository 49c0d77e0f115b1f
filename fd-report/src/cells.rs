//! An answer as the cells of a table's row.

use fd_core::base::Interval;
use fd_core::curve::Answer;
use fd_core::traffic::Metric;

use crate::legend::{basis, load};
use crate::units::{bit_rate, percent, period, size};

pub(crate) const HEADINGS: [&str; 6] =
    ["Cache size", "Hit ratio", "Byte hit ratio", "Origin traffic", "Cache age", "Basis"];
pub(crate) const WARM_HEADINGS: [&str; 8] = [
    "Cache size",
    "Hit ratio",
    "Byte hit ratio",
    "Origin mean",
    "p95",
    "Peak",
    "Cache age",
    "Basis",
];

/// Gives a cell for each of the warm headings if the answer is for a warm part, and else for the others.
pub(crate) fn cells(answer: &Answer) -> Vec<String> {
    let mut cells =
        vec![storage(answer), ratio(answer, Metric::Requests), ratio(answer, Metric::Bytes)];
    let mean = answer.origin_bits_per_second().map(bit_rate);
    match answer.warm {
        Some(warm) => {
            cells.push(mean.unwrap_or_else(|| "-".into()));
            cells.push(load(&warm, warm.p95_bits_per_second));
            cells.push(load(&warm, warm.peak_bits_per_second));
        }
        None => {
            let total = size(answer.origin.bytes.round() as u64);
            cells.push(mean.map_or(total.clone(), |mean| format!("{total}, {mean}")));
        }
    }
    cells.push(age(answer));
    cells.push(basis(answer.basis).into());
    cells
}

fn storage(answer: &Answer) -> String {
    let detail = match answer.solution.map(|solution| solution.size_interval) {
        Some(Some((low, Some(high)))) => format!(" ({} to {})", size(low), size(high)),
        Some(Some((low, None))) => format!(" ({} or more)", size(low)),
        Some(None) => String::new(),
        None => answer
            .equal_bytes()
            .map_or(String::new(), |each| format!(" ({} × {})", answer.sizes.len(), size(each))),
    };
    answer.needed_bytes().map_or("out of reach".into(), size) + &detail
}

/// It has the interval in brackets, if there is one, with the ends rounded outward.
pub(crate) fn ratio(answer: &Answer, metric: Metric) -> String {
    let ends = answer.ratio_interval(metric).map(|Interval { low, high }| {
        format!(" ({:.1} to {:.1})", (low * 1000.0).floor() / 10.0, (high * 1000.0).ceil() / 10.0)
    });
    percent(answer.ratio(metric)) + &ends.unwrap_or_default()
}

/// It is a dash for a cache that is asked for nothing.
pub(crate) fn ratio_if_any(answer: &Answer, metric: Metric) -> String {
    if answer.demand[metric] > 0.0 { percent(answer.ratio(metric)) } else { "-".into() }
}

fn age(answer: &Answer) -> String {
    if answer.reach.is_some_and(|reach| reach.is_at_limit) {
        "past its reach".into()
    } else if answer.reach.is_some() {
        answer.age_seconds.map_or("-".into(), period)
    } else if !answer.fills {
        "never full".into()
    } else if answer.is_still_filling() {
        "still filling".into()
    } else {
        answer.age_seconds.map_or("-".into(), period)
    }
}
