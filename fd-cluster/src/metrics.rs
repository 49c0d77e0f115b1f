//! Probes and metrics, for Kubernetes and Prometheus.

use anyhow::Result;
use axum::Router;
use axum::routing::get;
use http::StatusCode;
use prometheus::{IntCounter, IntCounterVec, IntGauge, TextEncoder};
use prometheus::{register_int_counter, register_int_counter_vec, register_int_gauge};

use crate::link::Link;
use crate::wire::Report;

pub(crate) fn probes(
    link: Link,
    is_ready: impl Fn() -> bool + Clone + Send + Sync + 'static,
) -> Router {
    let ready = move || async move {
        if link.has_expired_certificate() {
            tracing::error!("the certificate in --tls-cert has expired");
            (StatusCode::SERVICE_UNAVAILABLE, "not ready: its certificate has expired\n")
        } else if is_ready() {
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
        // A counter with labels is shown only once it has been touched.
        metrics.count_work(&Report::default());
        Ok(metrics)
    }

    pub(crate) fn count(&self, report: &Result<Report, String>) {
        let result = if report.is_ok() { "succeeded" } else { "failed" };
        self.tasks.with_label_values(&[result]).inc();
        if let Ok(report) = report {
            self.count_work(report);
        }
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
