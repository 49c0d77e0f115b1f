//! `cache_curve(run, …)`: the table that `size` prints.
//!
//! ```sql
//! SELECT cache, cache_bytes, warm_hit_ratio FROM cache_curve('run', at => ['1TiB', '4TiB']);
//! ```

use std::sync::Arc;

use bytesize::ByteSize;
use datafusion::arrow::array::{Array, AsArray, Int32Array, RecordBatch};
use datafusion::arrow::compute::take;
use datafusion::arrow::datatypes::{DataType, Field, Schema};
use datafusion::arrow::json::ReaderBuilder;
use datafusion::datasource::MemTable;
use datafusion::error::Result;
use datafusion::logical_expr::LogicalPlan;
use fd_report::{AnswerRow, LoadError, Question, Scope, Subject, Target};
use fd_settings::Value;

use crate::call::Call;
use crate::error::failure;

const LAST_COLUMNS: [&str; 11] = [
    "covered_seconds",
    "gap_seconds",
    "origin_peak_days",
    "objects",
    "keys_zone_bytes",
    "written_bytes",
    "ram_hit_ratio",
    "origin_lowest_daily_peak_bits_per_second",
    "forecast_reach_seconds",
    "log_seconds_needed",
    "too_few_requests",
];

pub(crate) fn cache_curve(call: &mut Call<'_>) -> Result<LogicalPlan> {
    let location = call.location()?;
    let scope = Scope {
        after: call.value("after")?,
        cache: call.value("cache")?,
        by_class: call.switch("by_class")?,
        no_forecast: false,
    };
    let sizes: Vec<ByteSize> = values(call, "at")?;
    let question = Question::of(
        &sizes,
        &values::<Target>(call, "hit_ratio")?,
        &values(call, "byte_hit_ratio")?,
    );
    let question =
        question.ok_or_else(|| call.error("it takes one of at, hit_ratio and byte_hit_ratio"))?;
    let subject = Subject::load(&call.planning.host.storage, &location, &scope);
    let subject = subject.map_err(|error| match error {
        LoadError::Store(error) => failure(error),
        LoadError::NoClasses(_)
        | LoadError::NoSuchCache { .. }
        | LoadError::AfterTheEnd { .. }
        | LoadError::NoHistory(_) => call.error(error),
    })?;
    let rows = answers_as_rows(&fd_report::answer(&subject, &question))?;

    let mut sources = call.planning.sources();
    sources.files.extend(subject.files);
    if subject.files_left_out > 0 {
        sources.partial_runs.insert(location, subject.files_left_out);
    }
    call.scan(MemTable::try_new(rows.schema(), vec![vec![rows]])?)
}

/// A list, or one text with commas.
fn values<V: Value>(call: &mut Call<'_>, name: &str) -> Result<Vec<V>> {
    let texts = call.list(name)?.unwrap_or_default();
    let parse =
        |text: &str| V::parse(text.trim()).map_err(|cause| call.error(format!("{name}: {cause}")));
    texts.iter().flat_map(|text| text.split(',')).map(parse).collect()
}

/// A column for each key of the JSON. Those of `warm` and `steady` start with that word, and an interval has two,
/// which end in `_low` and `_high`.
pub fn answers_as_rows(answers: &[AnswerRow]) -> Result<RecordBatch> {
    use DataType::{Boolean, Float64, UInt64, Utf8};

    let figures = [
        ("cache_bytes", UInt64),
        ("hit_ratio", Float64),
        ("byte_hit_ratio", Float64),
        ("exact", Boolean),
        ("basis", Utf8),
        ("target", Float64),
        ("origin_requests", UInt64),
        ("origin_bytes", UInt64),
        ("origin_bits_per_second", Float64),
        ("cache_age_seconds", Float64),
        ("log_fills_cache", Boolean),
        ("note", Utf8),
        ("hit_ratio_interval", DataType::new_list(Float64, true)),
        ("byte_hit_ratio_interval", DataType::new_list(Float64, true)),
        ("cache_bytes_interval", DataType::new_list(UInt64, true)),
        ("each_bytes", UInt64),
        ("in_fleet_bytes", UInt64),
        ("covered_seconds", UInt64),
        ("gap_seconds", UInt64),
        ("objects", UInt64),
        ("keys_zone_bytes", UInt64),
        ("written_bytes", UInt64),
        ("ram_hit_ratio", Float64),
    ];
    let only_warm = [
        ("start", UInt64),
        ("still_filling", Boolean),
        ("origin_peak_bits_per_second", Float64),
        ("origin_p95_bits_per_second", Float64),
        ("origin_period_seconds", UInt64),
        ("origin_load_smoothed", Boolean),
        ("origin_load_exact", Boolean),
        ("origin_peak_days", Float64),
        ("origin_lowest_daily_peak_bits_per_second", Float64),
        ("forecast_reach_seconds", UInt64),
        ("log_seconds_needed", UInt64),
        ("too_few_requests", Boolean),
    ];
    let names = [("descriptor", Utf8), ("cache", Utf8)];
    let of_run = [
        ("stream", Utf8),
        ("caches", UInt64),
        ("sites", UInt64),
        ("servers", UInt64),
        ("files_left_out", UInt64),
    ];
    let field = |(name, data_type): &(&str, DataType)| Field::new(*name, data_type.clone(), true);
    let of_warm_part = DataType::Struct(figures.iter().chain(&only_warm).map(field).collect());
    let warm = [("warm", of_warm_part.clone()), ("steady", of_warm_part)];
    let fields: Vec<_> =
        [&names[..], &figures, &of_run, &warm].concat().iter().map(field).collect();

    let schema = Arc::new(Schema::new(fields));
    // Being strict, it fails if a key has no column.
    let mut decoder = ReaderBuilder::new(schema.clone()).with_strict_mode(true).build_decoder()?;
    decoder.serialize(answers)?;
    let nested = decoder.flush()?.unwrap_or_else(|| RecordBatch::new_empty(schema));
    let flat = nested.normalize("_", None)?;
    let mut columns = Vec::new();
    for (field, column) in flat.schema().fields().iter().zip(flat.columns()) {
        let Some(intervals) = column.as_list_opt::<i32>() else {
            columns.push((field.name().clone(), column.clone(), true));
            continue;
        };
        for (end, word) in [(0, "low"), (1, "high")] {
            let place = |row| intervals.is_valid(row).then(|| intervals.value_offsets()[row] + end);
            let ends = take(
                intervals.values(),
                &Int32Array::from_iter((0..intervals.len()).map(place)),
                None,
            )?;
            columns.push((field.name().replace("interval", word), ends, true));
        }
    }
    // A spreadsheet knows a column by its position, so these come after all the others.
    let is_last = |name: &str| LAST_COLUMNS.iter().any(|ending| name.ends_with(ending));
    columns.sort_by_key(|(name, ..)| (name.starts_with("steady_"), is_last(name)));
    Ok(RecordBatch::try_from_iter_with_nullable(columns)?)
}
