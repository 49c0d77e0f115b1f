//! Logs, probes and metrics.

use std::io::IsTerminal;

use anyhow::Result;
use axum::Router;
use axum::routing::get;
use clap::{Args, ValueEnum};
use http::StatusCode;
use prometheus::{IntCounter, IntCounterVec, IntGauge, TextEncoder};
use prometheus::{register_int_counter, register_int_counter_vec, register_int_gauge};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::wire::Report;

#[derive(Clone, Debug, Args)]
#[command(next_help_heading = "Logging")]
pub struct LoggingSettings {
    /// off, error, warn, info, debug or trace [default: info for servers, warn for jobs]
    #[arg(long, env = "FD_LOG", value_name = "LEVEL")]
    pub log_level: Option<LevelFilter>,
    /// How each line is written
    #[arg(long, env = "FD_LOG_FORMAT", value_name = "FORMAT", default_value = "text")]
    pub log_format: LogFormat,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

impl LoggingSettings {
    pub fn start(&self, usual: LevelFilter) {
        let level = self.log_level.unwrap_or(usual);
        let engine = if level >= LevelFilter::DEBUG { level } else { LevelFilter::OFF };
        // No other library is heard at any level: those for HTTP and TLS can log headers, which hold keys.
        let targets = Targets::new().with_targets([
            ("fd_", level),
            ("footprint", level),
            ("ballista", engine),
            ("datafusion", engine),
        ]);
        let lines = tracing_subscriber::fmt::layer()
            .with_writer(std::io::stderr)
            .with_ansi(std::io::stderr().is_terminal());
        let lines = if self.log_format == LogFormat::Json {
            lines.json().flatten_event(true).boxed()
        } else {
            lines.boxed()
        };
        // A command that runs others has set it already.
        _ = tracing_subscriber::registry().with(lines).with(targets).try_init();
    }
}

pub(crate) fn probes(is_ready: impl Fn() -> bool + Clone + Send + Sync + 'static) -> Router {
    let ready = move || async move {
        if is_ready() {
            (StatusCode::OK, "ready\n")
        } else {
            (StatusCode::SERVICE_UNAVAILABLE, "not ready\n")
        }
    };
    let metrics =
        || async { TextEncoder::new().encode_to_string(&prometheus::gather()).unwrap_or_default() };
    Router::new()
        .route("/healthz", get(|| async { "ok\n" }))
        .route("/readyz", get(ready))
        .route("/metrics", get(metrics))
}

/// An executor counts its own tasks, and the scheduler everyone's.
pub(crate) struct Metrics {
    tasks: IntCounterVec,
    lines: IntCounterVec,
    bytes_read: IntCounter,
    spills: IntCounter,
    spilled_bytes: IntCounter,
    pub(crate) slots: IntGauge,
    pub(crate) running_tasks: IntGauge,
}

impl Metrics {
    pub(crate) fn new() -> Result<Self> {
        let metrics = Self {
            tasks: register_int_counter_vec!(
                "footprint_tasks_total",
                "Tasks that have ended",
                &["result"]
            )?,
            lines: register_int_counter_vec!(
                "footprint_lines_total",
                "Log lines parsed by finished tasks",
                &["outcome"]
            )?,
            bytes_read: register_int_counter!(
                "footprint_read_bytes_total",
                "Bytes of logs read by finished tasks, as stored"
            )?,
            spills: register_int_counter!(
                "footprint_spills_total",
                "Times that a task wrote to disk for lack of memory"
            )?,
            spilled_bytes: register_int_counter!(
                "footprint_spilled_bytes_total",
                "Bytes of those spills"
            )?,
            slots: register_int_gauge!("footprint_slots", "Tasks that can run at once")?,
            running_tasks: register_int_gauge!(
                "footprint_running_tasks",
                "Tasks that are running"
            )?,
        };
        metrics.count_work(&Report::default());
        Ok(metrics)
    }

    pub(crate) fn count(&self, report: &Result<Report, String>) {
        self.tasks.with_label_values(&[if report.is_ok() { "succeeded" } else { "failed" }]).inc();
        report.iter().for_each(|report| self.count_work(report));
    }

    fn count_work(&self, report: &Report) {
        let lines = &report.ledger.tally.lines;
        for (outcome, count) in [
            ("kept", lines.kept),
            ("malformed", lines.malformed),
            ("skipped", lines.skipped.values().sum()),
        ] {
            self.lines.with_label_values(&[outcome]).inc_by(count);
        }
        self.bytes_read.inc_by(report.ledger.tally.bytes_read);
        self.spills.inc_by(report.spills);
        self.spilled_bytes.inc_by(report.spilled_bytes);
    }
}
