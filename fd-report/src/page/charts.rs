//! The data of each chart. The page's script hands it to the chart library as it is.

use fd_core::curve::{Answer, Fleet, WarmFigures};
use fd_core::traffic::Metric;
use serde::Serialize;

use crate::sentences::hedge;
use crate::units::{bit_rate, percent, period, size};

/// More lines than this cannot be told apart.
pub(super) const MAX_LINES: usize = 8;
/// A line has so many points for each doubling of the size. The stack is exact at all of them.
const POINTS_PER_DOUBLING: u64 = 8;

#[derive(Debug, Serialize)]
pub(super) struct Chart {
    pub(super) title: &'static str,
    /// These mark a logarithmic axis of sizes. With none, the axis is of time.
    pub(super) size_marks: Option<Vec<(u64, String)>>,
    pub(super) y_format: &'static str,
    pub(super) y_suffix: &'static str,
    pub(super) lines: Vec<ChartLine>,
    /// A point to call out, and its text.
    pub(super) peak: Option<(f64, f64, String)>,
}

#[derive(Debug, Serialize)]
pub(super) struct ChartLine {
    pub(super) name: String,
    /// Each has the text to show on hover.
    pub(super) points: Vec<(f64, f64, String)>,
}

/// A fleet's answers at every size that a chart shows.
pub(super) struct ChartedAnswers {
    name: String,
    answers: Vec<Answer>,
}

impl ChartedAnswers {
    pub(super) fn of(name: &str, fleet: &Fleet<'_>) -> Self {
        Self::over(name, fleet, &fleet.useful_sizes())
    }

    /// It runs from a little below these rising sizes to the last.
    pub(super) fn over(name: &str, fleet: &Fleet<'_>, useful: &[u64]) -> Self {
        let power = |size: u64| size.max(POINTS_PER_DOUBLING).ilog2();
        let powers = power(useful[0] / 4)..=power(useful[useful.len() - 1]);
        let sizes = powers.flat_map(|power| {
            (0..POINTS_PER_DOUBLING)
                .map(move |step| (1 << power) / POINTS_PER_DOUBLING * (POINTS_PER_DOUBLING + step))
        });
        Self { name: name.into(), answers: sizes.map(|size| fleet.at(size)).collect() }
    }

    fn series(&self, name: &str, value: impl Fn(&Answer) -> Option<(f64, String)>) -> ChartLine {
        let point = |answer: &Answer| {
            value(answer).map(|(y, text)| {
                (
                    answer.cache_bytes() as f64,
                    y,
                    format!("{text} at {}", size(answer.cache_bytes())),
                )
            })
        };
        ChartLine { name: name.into(), points: self.answers.iter().filter_map(point).collect() }
    }

    fn ratios(&self, name: &str, metric: Metric) -> ChartLine {
        self.series(name, |answer| {
            let ratio = answer.ratio(metric);
            Some((ratio, format!("{}{}", hedge(answer.basis), percent(ratio))))
        })
    }
}

impl Chart {
    /// The line's points are by Unix milliseconds.
    pub(super) fn by_time(
        title: &'static str,
        y_format: &'static str,
        y_suffix: &'static str,
        line: ChartLine,
    ) -> Self {
        Self { title, size_marks: None, y_format, y_suffix, lines: vec![line], peak: None }
    }

    /// Of all the figures, only a byte hit ratio can be below 0.
    pub(super) fn falls_below_zero(&self) -> bool {
        self.lines.iter().flat_map(|line| &line.points).any(|point| point.1 < 0.0)
    }
}

pub(super) fn by_size(
    title: &'static str,
    y_format: &'static str,
    y_suffix: &'static str,
    lines: Vec<ChartLine>,
) -> Chart {
    let powers =
        || lines.iter().flat_map(|line| &line.points).map(|point| (point.0 as u64).max(1).ilog2());
    let first = powers().min().unwrap_or(0);
    let last = powers().max().unwrap_or(0);
    // There are at most eight marks, at round powers of two.
    let step = [1, 2, 5, 10].into_iter().find(|step| (last - first) / step < 8).unwrap_or(10);
    let marks = (first..=last)
        .filter(|power| power % step == 0)
        .map(|power| (1 << power, size(1 << power)));
    Chart { title, size_marks: Some(marks.collect()), y_format, y_suffix, lines, peak: None }
}

pub(super) fn both_ratios(curve: &ChartedAnswers) -> Chart {
    by_size(
        "Hit ratio",
        ".0%",
        "",
        vec![curve.ratios("Requests", Metric::Requests), curve.ratios("Bytes", Metric::Bytes)],
    )
}

pub(super) fn compared(curves: &[ChartedAnswers]) -> Vec<Chart> {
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

pub(super) fn origin(curve: &ChartedAnswers, fleet: &Fleet<'_>) -> Chart {
    let labelled = |rate: f64| (rate, bit_rate(rate));
    // A peak takes a pass over every period, so it is drawn at the powers of two alone.
    let at_powers = curve.answers.iter().step_by(POINTS_PER_DOUBLING as usize);
    let full = ChartedAnswers {
        name: String::new(),
        answers: at_powers.map(|totals| fleet.answer(&totals.sizes)).collect(),
    };
    let load = |name, rate: fn(WarmFigures) -> f64| {
        full.series(name, |answer| answer.warm.map(rate).map(labelled))
    };
    let lines = [
        curve.series("Mean", |answer| answer.origin_bits_per_second().map(labelled)),
        load("95th percentile", |warm| warm.p95_bits_per_second),
        load("Peak", |warm| warm.peak_bits_per_second),
    ];
    let lines = lines.into_iter().filter(|line| !line.points.is_empty());
    by_size("Origin traffic", "~s", "bit/s", lines.collect())
}

pub(super) fn age(curve: &ChartedAnswers) -> Chart {
    let longest = curve.answers.iter().filter_map(|answer| answer.age_seconds).fold(0.0, f64::max);
    let (unit, suffix) = if longest < 7200.0 { (60.0, " min") } else { (3600.0, " h") };
    let age = |answer: &Answer| answer.age_seconds.map(|seconds| (seconds / unit, period(seconds)));
    by_size("Cache age", "~g", suffix, vec![curve.series("Age", age)])
}
