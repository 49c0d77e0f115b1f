//! A row as `size --json` prints it. The CSV and `cache_curve` have a column for each of these keys.

use fd_core::base::Interval;
use fd_core::curve::Basis;
use fd_core::traffic::Metric;
use fd_run::Stream;
use itertools::Itertools;
use serde::{Serialize, Serializer};

use crate::answers::{AnswerRow, Finding};
use crate::index::keys_zone_bytes;
use crate::legend::{NEGATIVE_BYTES, past_reach};

/// Writes the rows as one array, laid out for people to read.
pub fn json(rows: &[AnswerRow]) -> serde_json::Result<String> {
    Ok(serde_json::to_string_pretty(rows)? + "\n")
}

#[derive(Serialize)]
struct RowJson<'a> {
    descriptor: &'a str,
    cache: &'a str,
    #[serde(flatten)]
    whole: FindingJson,
    stream: Stream,
    caches: usize,
    sites: Option<usize>,
    servers: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    files_left_out: Option<usize>,
    warm: Option<WarmJson>,
    steady: Option<WarmJson>,
}

#[derive(Serialize)]
struct FindingJson {
    cache_bytes: Option<u64>,
    hit_ratio: f64,
    byte_hit_ratio: f64,
    exact: bool,
    basis: Basis,
    target: Option<f64>,
    origin_requests: u64,
    origin_bytes: u64,
    origin_bits_per_second: Option<f64>,
    cache_age_seconds: Option<f64>,
    log_fills_cache: bool,
    note: Option<String>,
    hit_ratio_interval: Option<[f64; 2]>,
    byte_hit_ratio_interval: Option<[f64; 2]>,
    cache_bytes_interval: Option<(u64, Option<u64>)>,
    each_bytes: Option<u64>,
    in_fleet_bytes: Option<u64>,
    covered_seconds: u64,
    gap_seconds: u64,
    objects: Option<u64>,
    keys_zone_bytes: Option<u64>,
    written_bytes: Option<u64>,
    ram_hit_ratio: Option<f64>,
}

#[derive(Serialize)]
struct WarmJson {
    #[serde(flatten)]
    figures: FindingJson,
    start: u64,
    still_filling: bool,
    origin_peak_bits_per_second: f64,
    origin_p95_bits_per_second: f64,
    origin_period_seconds: u64,
    origin_load_smoothed: bool,
    origin_load_exact: bool,
    origin_peak_days: f64,
    origin_lowest_daily_peak_bits_per_second: Option<f64>,
    forecast_reach_seconds: Option<u64>,
    log_seconds_needed: Option<u64>,
    too_few_requests: bool,
}

impl Serialize for AnswerRow {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let of_warm_part = |finding| WarmJson::of(finding, self.is_warm_part_scant);
        let row = RowJson {
            descriptor: &self.descriptor,
            cache: &self.cache,
            whole: FindingJson::of(&self.whole),
            stream: self.stream,
            caches: self.whole.answer.sizes.len(),
            sites: self.sites,
            servers: self.servers,
            files_left_out: self.files_left_out,
            warm: self.warm.as_ref().and_then(of_warm_part),
            steady: self.steady().and_then(of_warm_part),
        };
        row.serialize(serializer)
    }
}

impl FindingJson {
    fn of(finding: &Finding) -> Self {
        let answer = &finding.answer;
        let interval =
            |metric| answer.ratio_interval(metric).map(|Interval { low, high }| [low, high]);
        let negative = (answer.byte_hit_ratio() < 0.0).then_some(NEGATIVE_BYTES);
        let note = finding.shortfall.clone().or_else(|| past_reach(answer));
        let note = note.as_deref().into_iter().chain(negative).join("; ");
        Self {
            cache_bytes: answer.needed_bytes(),
            hit_ratio: answer.hit_ratio(),
            byte_hit_ratio: answer.byte_hit_ratio(),
            exact: answer.basis.is_exact(),
            basis: answer.basis,
            target: answer.solution.map(|solution| solution.target.ratio),
            origin_requests: answer.origin.requests.round() as u64,
            origin_bytes: answer.origin.bytes.round() as u64,
            origin_bits_per_second: answer.origin_bits_per_second(),
            cache_age_seconds: answer.age_seconds,
            log_fills_cache: answer.fills,
            note: (!note.is_empty()).then_some(note),
            hit_ratio_interval: interval(Metric::Requests),
            byte_hit_ratio_interval: interval(Metric::Bytes),
            cache_bytes_interval: answer.solution.and_then(|solution| solution.size_interval),
            each_bytes: answer.equal_bytes(),
            in_fleet_bytes: finding.in_fleet_bytes,
            covered_seconds: answer.seconds,
            gap_seconds: answer.gap_seconds,
            objects: answer.objects.map(|objects| objects.round() as u64),
            keys_zone_bytes: keys_zone_bytes(answer),
            written_bytes: answer.devices.map(|devices| devices.written_bytes.round() as u64),
            ram_hit_ratio: answer.ram_hit_ratio(),
        }
    }
}

impl WarmJson {
    fn of(finding: &Finding, too_few_requests: bool) -> Option<Self> {
        let warm = finding.answer.warm?;
        let reach = finding.answer.reach;
        Some(Self {
            figures: FindingJson::of(finding),
            start: warm.start,
            still_filling: warm.still_filling,
            origin_peak_bits_per_second: warm.peak_bits_per_second,
            origin_p95_bits_per_second: warm.p95_bits_per_second,
            origin_period_seconds: warm.period_seconds,
            origin_load_smoothed: warm.is_smoothed,
            origin_load_exact: warm.is_load_exact(),
            origin_peak_days: finding.answer.days(),
            origin_lowest_daily_peak_bits_per_second: warm.lowest_daily_peak_bits_per_second,
            forecast_reach_seconds: reach.map(|reach| reach.seconds as u64),
            log_seconds_needed: reach
                .and_then(|reach| reach.log_seconds_needed)
                .map(|seconds| seconds as u64),
            too_few_requests,
        })
    }
}
