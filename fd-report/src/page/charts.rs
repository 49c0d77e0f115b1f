//! The data of each chart. The page's script hands it to the chart library as it is.

use fd_core::sizing::{Answer, Metric};
use serde::Serialize;

use crate::fleet::Fleet;
use crate::units::{bit_rate, percent, period, size};

/// More lines than this cannot be told apart.
pub(super) const MAX_LINES: usize = 8;
/// Points for each doubling of the size. All of them are exact sizes.
const POINTS_PER_DOUBLING: u64 = 8;

#[derive(Debug, Serialize)]
pub(super) struct Chart {
    pub(super) title: &'static str,
    /// Marks of a logarithmic size axis; `None` for a time axis.
    pub(super) size_marks: Option<Vec<(u64, String)>>,
    pub(super) y_format: &'static str,
    pub(super) y_suffix: &'static str,
    pub(super) lines: Vec<Series>,
    /// A point to call out, and its text.
    pub(super) peak: Option<(f64, f64, String)>,
}

#[derive(Debug, Serialize)]
pub(super) struct Series {
    pub(super) name: String,
    /// With the text to show on hover.
    pub(super) points: Vec<(f64, f64, String)>,
}

/// A fleet's answers at every size that a chart shows.
pub(super) struct Curve {
    name: String,
    duration: u64,
    answers: Vec<Answer>,
}

impl Curve {
    pub(super) fn of(name: &str, fleet: &Fleet<'_>) -> Self {
        let useful = fleet.useful_sizes();
        let power = |size: u64| size.max(POINTS_PER_DOUBLING).ilog2();
        let powers = power(useful[0] / 4)..=power(useful[useful.len() - 1]);
        let sizes = powers.flat_map(|power| {
            (0..POINTS_PER_DOUBLING)
                .map(move |step| (1 << power) / POINTS_PER_DOUBLING * (POINTS_PER_DOUBLING + step))
        });
        Self {
            name: name.into(),
            duration: fleet.duration(),
            answers: sizes.map(|size| fleet.at(size)).collect(),
        }
    }

    fn series(&self, name: &str, value: impl Fn(&Answer) -> Option<(f64, String)>) -> Series {
        let point = |answer: &Answer| {
            value(answer).map(|(y, text)| {
                (answer.cache_bytes as f64, y, format!("{text} at {}", size(answer.cache_bytes)))
            })
        };
        Series { name: name.into(), points: self.answers.iter().filter_map(point).collect() }
    }

    fn ratios(&self, name: &str, metric: Metric) -> Series {
        self.series(name, |answer| Some((answer.ratio(metric), percent(answer.ratio(metric)))))
    }
}

fn by_size(
    title: &'static str,
    y_format: &'static str,
    y_suffix: &'static str,
    lines: Vec<Series>,
) -> Chart {
    let powers =
        || lines.iter().flat_map(|line| &line.points).map(|point| (point.0 as u64).max(1).ilog2());
    let first = powers().min().unwrap_or(0);
    let last = powers().max().unwrap_or(0);
    // At most eight marks, at round powers of two.
    let step = [1, 2, 5, 10].into_iter().find(|step| (last - first) / step < 8).unwrap_or(10);
    let marks = (first..=last)
        .filter(|power| power % step == 0)
        .map(|power| (1 << power, size(1 << power)));
    Chart { title, size_marks: Some(marks.collect()), y_format, y_suffix, lines, peak: None }
}

pub(super) fn both_ratios(curve: &Curve) -> Chart {
    by_size(
        "Hit ratio",
        ".0%",
        "",
        vec![curve.ratios("Requests", Metric::Requests), curve.ratios("Bytes", Metric::Bytes)],
    )
}

pub(super) fn compared(curves: &[Curve]) -> Vec<Chart> {
    let chart = |(title, metric)| {
        by_size(
            title,
            ".0%",
            "",
            curves.iter().map(|curve| curve.ratios(&curve.name, metric)).collect(),
        )
    };
    [("Request hit ratio", Metric::Requests), ("Byte hit ratio", Metric::Bytes)].map(chart).into()
}

pub(super) fn origin(curve: &Curve) -> Chart {
    let rate = |answer: &Answer| {
        let rate = answer.origin_bytes * 8.0 / curve.duration.max(1) as f64;
        Some((rate, bit_rate(rate)))
    };
    by_size("Mean origin traffic", "~s", "bit/s", vec![curve.series("Origin", rate)])
}

pub(super) fn age(curve: &Curve) -> Chart {
    let longest = curve.answers.iter().filter_map(|answer| answer.age_seconds).fold(0.0, f64::max);
    let (unit, suffix) = if longest < 7200.0 { (60.0, " min") } else { (3600.0, " h") };
    let age = |answer: &Answer| answer.age_seconds.map(|seconds| (seconds / unit, period(seconds)));
    by_size("Cache age", "~g", suffix, vec![curve.series("Age", age)])
}
