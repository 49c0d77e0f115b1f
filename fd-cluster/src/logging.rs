//! Log lines on standard error.

use std::io::IsTerminal;

use fd_settings::{choices, settings};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

settings! {
    #[heading = "Logging"]
    pub struct LoggingSettings {
        /// off, error, warn, info, debug or trace [default: info for servers, warn for jobs]
        #[setting(variable = "FD_LOG")]
        log_level: Option<LogLevel>,
        /// How each line is written
        #[setting(variable = "FD_LOG_FORMAT")]
        log_format: LogFormat = LogFormat::Text,
    }
}

#[derive(Clone, Copy, Debug)]
pub struct LogLevel(LevelFilter);

impl fd_settings::Value for LogLevel {
    const PLACEHOLDER: &str = "LEVEL";

    fn parse(text: &str) -> Result<Self, String> {
        text.parse().map(Self).map_err(|_| "expected off, error, warn, info, debug or trace".into())
    }

    fn text(&self) -> String {
        self.0.to_string()
    }
}

choices! {
    pub enum LogFormat as "FORMAT" {
        Text = "text",
        Json = "json",
    }
}

impl LoggingSettings {
    /// Only the first call in a process has an effect.
    pub fn start(&self, default_level: LevelFilter) {
        let level = self.log_level.map_or(default_level, |level| level.0);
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
        let lines = match self.log_format {
            LogFormat::Text => lines.boxed(),
            LogFormat::Json => lines.json().flatten_event(true).boxed(),
        };
        _ = tracing_subscriber::registry().with(lines).with(targets).try_init();
    }
}
