//! `footprint inspect`.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use anyhow::{Context, Result};
use clap::Args;
use datafusion::arrow::array::{AsArray, RecordBatch};
use datafusion::arrow::datatypes::UInt64Type;
use fd_core::replay::BYTES_PER_OBJECT;
use fd_logs::{LogSettings, Rules, Tally};
use fd_report::units::{count, counted, size};
use fd_store::Location;
use fd_udfs::columns::{named, texts};
use fd_udfs::{LogSample, find_logs};
use itertools::Itertools;

use super::compute::describe;
use crate::job::{FileSettings, explained};
use crate::print;
use crate::settings::Given;

const REQUESTS_SHOWN: usize = 5;
const COLUMNS_SHOWN: [&str; 10] =
    ["class", "time", "md5", "size", "bytes", "hit", "map", "site", "host", "path"];
/// A request as it is sorted, with one of the optional columns.
const SORTED_BYTES: f64 = 40.0;

#[derive(Args)]
pub struct Inspect {
    /// Log files, folders, globs or s3:// prefixes; - is standard input
    #[arg(value_name = "LOC", required = true)]
    inputs: Vec<Location>,
    #[command(flatten)]
    logs: LogSettings,
    #[command(flatten)]
    files: FileSettings,
}

#[derive(Default)]
struct Sampled {
    tally: Tally,
    batches: Vec<RecordBatch>,
    /// `None` for a stream of unknown length.
    stored_bytes: Option<f64>,
}

impl Inspect {
    pub fn run(mut self, given: &Given) -> Result<()> {
        super::check_for_typos()?;
        let host = self.files.host()?;
        let is_format_given = given.source("format").is_some();
        if !is_format_given
            && (self.logs.reading.columns.is_some() || self.logs.reading.object_size.is_some())
        {
            self.logs.reading.format = fd_logs::Format::Csv;
        }
        let (mut rules, files) =
            find_logs(&host, &self.inputs, &self.logs, false).map_err(explained)?;
        let stored: u64 = files.iter().map(|file| file.size).sum();
        print(format!("Input: {}, {}.\n", counted(files.len(), "file"), size(stored)))?;

        let chosen = [0, files.len() / 2, files.len() - 1]
            .into_iter()
            .dedup()
            .map(|place| &files[place])
            .collect_vec();
        let samples: Vec<_> = chosen
            .iter()
            .map(|file| LogSample::read(&host, file).map_err(explained))
            .try_collect()?;
        if !is_format_given {
            let format = samples.iter().find_map(|sample| sample.format(&rules));
            let format =
                format.with_context(|| format!("{}: no format fits it", chosen[0].location))?;
            rules = Arc::new(Rules::clone(&rules).in_format(format));
        }
        print(format!("Format: --format {}\n", rules.format))?;

        let mut sampled = Sampled { stored_bytes: Some(0.0), ..Sampled::default() };
        for (sample, file) in samples.iter().zip(&chosen) {
            let parsed = sample.parse(&host, &rules).map_err(explained)?;
            sampled.tally.merge(parsed.tally);
            sampled.batches.push(parsed.requests);
            sampled.stored_bytes = sampled
                .stored_bytes
                .zip(parsed.share_of_file)
                .map(|(sum, share)| sum + share * file.size.max(1) as f64);
        }
        print(format!("\n{}", sampled.first_requests()?))?;
        print(format!(
            "\nFrom the start of {}:\n{}\n",
            counted(chosen.len(), "file"),
            describe(&sampled.tally)
        ))?;
        sampled.stored_bytes.map_or(Ok(()), |bytes| {
            print(sampled.estimate((stored as f64 / bytes).max(1.0), self.files.machine.memory())?)
        })
    }
}

impl Sampled {
    fn first_requests(&self) -> Result<String> {
        let Some(batch) = self.batches.iter().find(|batch| batch.num_rows() > 0) else {
            return Ok("No request is kept.\n".into());
        };
        let (schema, first) =
            (batch.schema(), batch.slice(0, batch.num_rows().min(REQUESTS_SHOWN)));
        let has_values = |name: &&str| {
            first.column_by_name(name).is_some_and(|column| column.null_count() < column.len())
        };
        let names = COLUMNS_SHOWN.into_iter().filter(has_values).collect_vec();
        let places: Vec<_> = names.iter().map(|name| schema.index_of(name)).try_collect()?;
        super::sql::table(&names, &[first.project(&places)?])
    }

    /// Objects repeat more in a whole log than in its start, so their number is a bound.
    fn estimate(&self, scale: f64, memory_limit: usize) -> Result<String> {
        let mut objects: HashMap<String, HashSet<u64>> = HashMap::new();
        for batch in &self.batches {
            let (classes, ids) =
                (texts(named(batch, "class")?)?, named(batch, "id")?.as_primitive::<UInt64Type>());
            classes
                .iter()
                .flatten()
                .zip(ids.values())
                .for_each(|(class, id)| _ = objects.entry(class.into()).or_default().insert(*id));
        }
        let requests = self.batches.iter().map(RecordBatch::num_rows).sum::<usize>() as f64 * scale;
        let largest = objects.values().map(HashSet::len).max().unwrap_or(0) as f64 * scale;
        let (memory, disk) =
            ((largest * *BYTES_PER_OBJECT.end() as f64) as u64, (requests * SORTED_BYTES) as u64);
        Ok(format!(
            "\nEstimated for the whole input:\n  {} requests in {} or more\n  \
             Memory: up to {} for the objects of the largest descriptor (the limit here is {})\n  \
             Disk: {} for the sort if it does not fit in memory, and as much again for a cluster's shuffle\n",
            count(requests as u64),
            counted(objects.len(), "descriptor"),
            size(memory),
            size(memory_limit as u64),
            size(disk)
        ))
    }
}
