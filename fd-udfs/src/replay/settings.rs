//! Every setting that decides how requests are counted.

use clap::Args;
use datafusion::error::Result;
use fd_core::Percent;
use fd_core::replay::{Options, Ties};

use crate::error::wrong_call;

#[derive(Clone, Debug, Args)]
#[command(next_help_heading = "Counting")]
pub struct ReplaySettings {
    /// Let requests fill the cache for this long before any is counted: seconds, or 6h
    #[arg(long, env = "FD_MAPREDUCE_PREWARM_PERIOD", value_name = "PERIOD", default_value = "0", value_parser = fd_logs::seconds)]
    pub prewarm: u64,
    /// Measure that period from --start-time, not from each cache's first request
    #[arg(long, env = "FD_MAPREDUCE_PREWARM_CONFIG_RELATIVE")]
    pub prewarm_from_start_time: bool,
    /// Count a request for an object past its max_age as a revalidation, not a hit
    #[arg(long, env = "FD_MAPREDUCE_CONSIDER_TTL")]
    pub ttl: bool,
    /// The chance that a missed object enters the cache
    #[arg(long, env = "FD_MAPREDUCE_ENTRY_PROBABILITY_PCT", value_name = "PCT", default_value = "100", value_parser = entry_percent)]
    pub entry_probability: u32,
    /// Write a row only where the gap or the distance has moved by this much
    #[arg(long, env = "FD_MAPREDUCE_THINNING_PCT_JUMP", value_name = "PCT", default_value = "0")]
    pub thin: Percent,
    /// Also write serialInfo files, with the traffic of each serial
    #[arg(long, env = "FD_MAPREDUCE_WRITE_SERIAL_INFO_FILE")]
    pub serial_info: bool,
}

fn entry_percent(text: &str) -> Result<u32, &'static str> {
    text.trim_end_matches('%')
        .parse()
        .ok()
        .filter(|percent| *percent <= 100)
        .ok_or("expected a whole percentage from 0 to 100")
}

impl ReplaySettings {
    pub(super) fn options(&self, ties: Ties, start_time: Option<u64>) -> Result<Options> {
        if self.prewarm_from_start_time && start_time.is_none() {
            return Err(wrong_call("--prewarm-from-start-time needs --start-time"));
        }
        Ok(Options {
            ties,
            prewarm_seconds: self.prewarm,
            prewarm_from: start_time.filter(|_| self.prewarm_from_start_time),
            ttl: self.ttl,
            entry_percent: Some(self.entry_probability).filter(|percent| *percent < 100),
            thinning: self.thin,
            serial_info: self.serial_info,
        })
    }
}
