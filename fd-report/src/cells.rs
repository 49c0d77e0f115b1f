//! An answer as the cells of a table's row.

use fd_core::base::Interval;
use fd_core::curve::{Answer, WarmFigures};
use fd_core::traffic::Metric;

use crate::legend::{basis, load};
use crate::table::Cell;
use crate::units::{bit_rate, percent, size};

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
pub(crate) fn cells(answer: &Answer) -> Vec<Cell> {
    let mut cells =
        vec![storage(answer), ratio(answer, Metric::Requests), ratio(answer, Metric::Bytes)];
    let mean = answer.origin_bits_per_second();
    match answer.warm {
        Some(warm) => {
            cells.push(mean.map(Cell::bit_rate).into());
            cells.push(busy_load(&warm, warm.p95_bits_per_second));
            cells.push(peak(answer));
        }
        None => {
            let mut total = Cell::size(answer.origin.bytes.round() as u64);
            total.text.extend(mean.map(|mean| format!(", {}", bit_rate(mean))));
            cells.push(total);
        }
    }
    cells.push(age(answer));
    cells.push(basis(answer.basis).into());
    cells
}

/// For a target, it has the interval of the size, and otherwise each cache's size if those are equal.
pub(crate) fn storage(answer: &Answer) -> Cell {
    let interval = answer.solution.and_then(|solution| solution.size_interval);
    let detail = match (interval, answer.equal_bytes().filter(|_| answer.solution.is_none())) {
        (Some((low, Some(high))), _) => format!(" ({} to {})", size(low), size(high)),
        (Some((low, None)), _) => format!(" ({} or more)", size(low)),
        (None, Some(each)) => format!(" ({} × {})", answer.sizes.len(), size(each)),
        (None, None) => String::new(),
    };
    let mut cell = answer.needed_bytes().map_or("out of reach".into(), Cell::size);
    cell.text += &detail;
    cell.within(
        interval.and_then(|(low, high)| Some(Interval { low: low as f64, high: high? as f64 })),
    )
}

/// It has the interval in brackets, if there is one, with the ends rounded outward.
pub(crate) fn ratio(answer: &Answer, metric: Metric) -> Cell {
    let interval = answer.ratio_interval(metric);
    let ends = interval.map(|Interval { low, high }| {
        format!(" ({:.1} to {:.1})", (low * 1000.0).floor() / 10.0, (high * 1000.0).ceil() / 10.0)
    });
    let text = percent(answer.ratio(metric)) + &ends.unwrap_or_default();
    Cell::ratio(answer.ratio(metric)).within(interval).shown_as(text)
}

/// It is a dash for a cache that is asked for nothing.
pub(crate) fn ratio_if_any(answer: &Answer, metric: Metric) -> Cell {
    (answer.demand[metric] > 0.0).then(|| Cell::ratio(answer.ratio(metric))).into()
}

/// The origin's peak, which is a dash unless the answer is for a warm part.
pub(crate) fn peak(answer: &Answer) -> Cell {
    answer.warm.map(|warm| busy_load(&warm, warm.peak_bits_per_second)).into()
}

fn busy_load(warm: &WarmFigures, bits_per_second: f64) -> Cell {
    Cell::bit_rate(bits_per_second).shown_as(load(warm, bits_per_second))
}

fn age(answer: &Answer) -> Cell {
    match answer.reach {
        Some(reach) if reach.is_at_limit => "past its reach".into(),
        None if !answer.fills => "never full".into(),
        None if answer.is_still_filling() => "still filling".into(),
        Some(_) | None => answer.age_seconds.map(Cell::period).into(),
    }
}
