//! `footprint generate`.

use std::io::{BufWriter, Write};

use anyhow::{Context, Result};
use clap::Args;
use fd_logs::Format;
use fd_logs::generate::{SERVERS, Workload};
use fd_report::units::count;
use fd_store::{Location, Outputs};
use flate2::Compression;
use flate2::write::GzEncoder;

use super::convert::wrote;
use crate::job::FileSettings;
use crate::{note, wrong_call};

#[derive(Args)]
pub struct Generate {
    /// The folder for the logs: a gzip file for each of four servers
    #[arg(long, value_name = "DIR")]
    output: Location,
    /// How many requests
    #[arg(long, value_name = "N", default_value = "1000000", value_parser = clap::value_parser!(u64).range(1..))]
    requests: u64,
    /// The same seed gives the same logs
    #[arg(long, value_name = "N", default_value = "1")]
    seed: u64,
    /// The time that they span, up to a year: seconds, or 6h
    #[arg(long, value_name = "PERIOD", default_value = "2d", value_parser = fd_logs::seconds)]
    span: u64,
    /// Leave out the daily cycle
    #[arg(long)]
    steady: bool,
    /// Any but parquet
    #[arg(long, default_value_t)]
    format: Format,
    #[command(flatten)]
    files: FileSettings,
}

impl Generate {
    pub fn run(self) -> Result<()> {
        let Self { requests, seed, span, steady, format, .. } = self;
        if format == Format::Parquet || !(1..=366 * 86_400).contains(&span) {
            return wrong_call(
                "generate takes a --span from a second to a year, and any --format but parquet",
            );
        }
        let host = self.files.host()?;
        let mut outputs = Outputs::new(&host.storage, &host.scratch)?;
        let mut files = Vec::new();
        for server in 0..SERVERS {
            let name = format!("fd_storelog_{}_192.0.2.{server}_generated.log.gz", 1 + server / 2);
            files.push(BufWriter::with_capacity(
                1 << 18,
                GzEncoder::new(outputs.create(&self.output.join(&name))?, Compression::fast()),
            ));
        }
        let write = || {
            files.iter_mut().try_for_each(|file| format.write_header(file))?;
            for request in (Workload { requests, seed, seconds: span, steady }).generate() {
                format.write(&request, &mut files[request.server])?;
            }
            files.into_iter().try_for_each(|file| file.into_inner()?.finish()?.flush())
        };
        write().with_context(|| self.output.to_string())?;
        note(format!("{}, with {} requests.", wrote(&outputs.publish(&[])?), count(requests)));
        Ok(())
    }
}
