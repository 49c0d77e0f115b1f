//! `footprint generate`.

use std::io::{BufWriter, Write};

use anyhow::{Context, Result};
use clap::Args;
use fd_logs::Format;
use fd_logs::generate::{SERVERS, Workload};
use fd_report::units::count;
use fd_settings::{Period, Value};
use fd_store::{Location, Outputs};
use flate2::Compression;
use flate2::write::GzEncoder;

use crate::cli::job::FileFlags;
use crate::cli::output::{note, usage_error};
use crate::cli::summary::wrote;

const MAX_SPAN: Period = Period::from_seconds(366 * 86_400);
const BUFFER_BYTES: usize = 1 << 18;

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
    #[arg(long, value_name = "PERIOD", default_value = "2d", value_parser = Period::parse)]
    span: Period,
    /// Leave out the daily cycle
    #[arg(long)]
    steady: bool,
    /// Any format of compute but parquet
    #[arg(long, default_value = "storelog", value_parser = Format::parse)]
    format: Format,
    #[command(flatten)]
    files: FileFlags,
}

impl Generate {
    pub fn run(self) -> Result<()> {
        if self.format == Format::Parquet || self.span.seconds() == 0 || self.span > MAX_SPAN {
            return Err(usage_error(
                "generate takes a --span from a second to a year, and any --format but parquet",
            ));
        }
        let stage =
            |outputs: &mut Outputs| self.stage(outputs).with_context(|| self.output.to_string());
        let written = self.files.write(&[], stage)?;
        note(format!("{}, with {} requests.", wrote(&written), count(self.requests)));
        Ok(())
    }

    fn stage(&self, outputs: &mut Outputs) -> Result<()> {
        let Self { requests, seed, span, steady, format, .. } = *self;
        let mut files = Vec::new();
        for server in 0..SERVERS {
            let name = format!("fd_storelog_{}_192.0.2.{server}_generated.log.gz", 1 + server / 2);
            let packed =
                GzEncoder::new(outputs.create(&self.output.join(&name))?, Compression::fast());
            let mut file = BufWriter::with_capacity(BUFFER_BYTES, packed);
            format.write_header(&mut file)?;
            files.push(file);
        }
        for request in (Workload { requests, seed, seconds: span.seconds(), steady }).generate() {
            format.write(&request, &mut files[request.server])?;
        }
        for file in files {
            file.into_inner()?.finish()?.flush()?;
        }
        Ok(())
    }
}
