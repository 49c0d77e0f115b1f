//! Turns a job's results into a run, and decides which files of its folder the run may replace.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroU64;
use std::sync::mpsc;

use arrow::array::RecordBatch;
use fd_core::Header;
use fd_core::analysis::TABLES;
use fd_core::replay::Totals;
use fd_core::table::TableSchema;
use fd_logs::{Split, Tally};
use fd_store::{
    Cause, Commit, Folder, Location, Scratch, Storage, StoreError, StoredFile, checksum,
};

use crate::class::{Class, Stream, key_of};
use crate::fault::RunFault;
use crate::manifest::{FORMAT_VERSION, Manifest, Output};
use crate::names::{FileKind, MANIFEST, PLAN, table_file};
use crate::run::{Run, files_of_run};
use crate::spec::RunSpec;
use crate::tables::TableWriter;

const MAX_FILES_LISTED: usize = 20;
/// How many classes may wait for the thread that encodes their tables.
const TABLE_QUEUE: usize = 64;

/// What the replay found for one class.
#[derive(Clone, Debug)]
pub struct ClassResult {
    pub name: String,
    pub stream: Stream,
    /// `None` if it was not sampled.
    pub sample_weight: Option<NonZeroU64>,
    /// The `stdtime` text.
    pub descriptor: String,
    pub serial_info: Option<String>,
    pub totals: Totals,
    pub tables: ClassTables,
    /// The JSON of the run's plan, which one of its classes brings.
    pub plan: Option<String>,
}

type ClassTables = Vec<(&'static TableSchema, RecordBatch)>;

/// What reading the logs found.
#[derive(Clone, Debug)]
pub struct ScanSummary<'a> {
    pub tally: &'a Tally,
    pub split_by: Option<Split>,
    /// The logs and the side files.
    pub inputs: Vec<StoredFile>,
}

/// Holds a folder's lock from before the scan until the run is committed.
pub struct RunWriter {
    commit: Commit,
    /// The files of the old run.
    replaced: BTreeSet<String>,
    outputs: Vec<Output>,
}

impl RunWriter {
    /// Fails now for whatever would stop the commit later. It leaves an old run as it is.
    pub fn begin(
        storage: &Storage,
        scratch: &Scratch,
        folder: &Location,
        overwrite: bool,
    ) -> Result<Self, StoreError> {
        let commit = Commit::begin(storage, scratch, folder)?;
        let replaced = match commit.interrupted() {
            Some(names) => names.clone(),
            None => old_run(commit.storage(), commit.folder(), overwrite)?,
        };
        Ok(Self { commit, replaced, outputs: Vec::new() })
    }

    /// Commits the classes, which the manifest and the tables keep in this order.
    pub fn write<E: From<StoreError>>(
        mut self,
        spec: &RunSpec,
        scan: ScanSummary<'_>,
        results: impl Iterator<Item = Result<ClassResult, E>>,
    ) -> Result<Run, E> {
        let location = self.commit.folder().location.clone();
        let has_both_streams = spec.logs.selection.served_and_misses;
        // Encoding the tables takes about as long as staging the descriptors, so both run at once.
        let (classes, table_files) = std::thread::scope(|scope| {
            let (queue, queued) = mpsc::sync_channel(TABLE_QUEUE);
            let encoder = scope.spawn(move || encode_tables(queued));
            let mut classes = Vec::new();
            for result in results {
                let result = result?;
                classes.push(self.add_class(&result, has_both_streams)?);
                // If the encoder has failed, joining it gives its error.
                _ = queue.send((result.name, result.tables));
            }
            drop(queue);
            let files = encoder.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            Ok::<_, E>((classes, files.map_err(|fault| fault.at(&location))?))
        })?;
        for (name, content) in table_files {
            self.add(name, &content)?;
        }

        self.outputs.sort_by(|a, b| a.name.cmp(&b.name));
        let manifest = Manifest {
            format_version: FORMAT_VERSION,
            footprint_version: env!("CARGO_PKG_VERSION").into(),
            created: chrono::Utc::now(),
            spec: spec.clone(),
            lines: scan.tally.lines.clone(),
            unreadable: scan.tally.unreadable.clone(),
            hidden_sizes: scan.tally.hidden_sizes,
            doubts: scan.tally.doubts(),
            sites: scan.tally.sites.len(),
            servers: scan.tally.servers.len(),
            split_by: scan.split_by,
            ungrouped: scan.tally.ungrouped(),
            shared_percent: scan.tally.overlap.percent(),
            classes,
            outputs: self.outputs,
            inputs: scan.inputs,
        };
        let json = manifest.to_json().map_err(|fault| fault.at(&location))?;
        self.commit.add(MANIFEST, json.as_bytes())?;
        let storage = self.commit.storage().clone();
        self.commit.finish(&self.replaced)?;
        Ok(Run::new(&storage, Folder::open(&storage, &location)?, manifest))
    }

    fn add_class(
        &mut self,
        result: &ClassResult,
        has_both_streams: bool,
    ) -> Result<Class, StoreError> {
        let file = FileKind::Stdtime.file_name(&result.name);
        let header = Header::of_text(&result.descriptor);
        let header = header.map_err(|error| RunFault::Descriptor(error).at(&file))?;
        self.add(file.clone(), result.descriptor.as_bytes())?;
        if let Some(text) = &result.serial_info {
            self.add(FileKind::SerialInfo.file_name(&result.name), text.as_bytes())?;
        }
        if let Some(json) = &result.plan {
            self.add(PLAN.into(), json.as_bytes())?;
        }
        let observed = result.totals.observed;
        Ok(Class {
            name: result.name.clone(),
            key: key_of(&result.name, has_both_streams),
            stream: result.stream,
            file,
            header,
            first_second: Some(result.totals.first_second),
            counted_from: Some(result.totals.counted_from),
            last_second: Some(result.totals.last_second),
            period_seconds: Some(result.totals.period_seconds),
            reuse_period_seconds: Some(result.totals.reuse_period_seconds)
                .filter(|seconds| *seconds > 0),
            sampled: result.sample_weight.is_some(),
            sample_weight: result.sample_weight.map(NonZeroU64::get),
            stack_bytes: result.totals.stack_bytes,
            largest_object: result.totals.largest_object,
            exact_from: result.totals.exact_from,
            observed: (observed.requests > 0).then_some(observed),
            verdicts: (observed.requests > 0).then_some(result.totals.verdicts),
        })
    }

    fn add(&mut self, name: String, content: &[u8]) -> Result<(), StoreError> {
        self.commit.add(&name, content)?;
        self.outputs.push(Output { name, size: content.len() as u64, sha256: checksum(content) });
        Ok(())
    }
}

/// A file for each table that any class has, by its name.
fn encode_tables(
    classes: mpsc::Receiver<(String, ClassTables)>,
) -> Result<Vec<(String, Vec<u8>)>, RunFault> {
    let mut writers = BTreeMap::new();
    for (class, tables) in classes {
        for (table, rows) in tables {
            let writer = match writers.entry(table_file(table)) {
                Entry::Occupied(entry) => entry.into_mut(),
                Entry::Vacant(entry) => entry.insert(TableWriter::new(table)?),
            };
            writer.write(&class, &rows)?;
        }
    }
    writers.into_iter().map(|(name, writer)| Ok((name, writer.finish()?))).collect()
}

/// Only a manifest proves that Footprint wrote a file, so nothing else is ever replaced.
fn old_run(
    storage: &Storage,
    folder: &Folder,
    overwrite: bool,
) -> Result<BTreeSet<String>, StoreError> {
    let like_a_run = files_like_a_runs(folder);
    if folder.file(MANIFEST)?.is_none() {
        if like_a_run.is_empty() {
            return Ok(BTreeSet::new());
        }
        return Err(RunFault::ForeignFiles(listed(&like_a_run)).at(&folder.location));
    }
    if !overwrite {
        return Err(RunFault::HoldsRun.at(&folder.location));
    }
    // A manifest that fails its checks could name any file.
    let checked = Run::in_folder(storage, folder).and_then(|_| files_of_run(storage, folder));
    checked.map_err(|error| {
        let Cause::Invalid(cause) = &error.cause else { return error };
        let fault =
            RunFault::UnknownOldRun { cause: cause.to_string(), files: listed(&like_a_run) };
        fault.at(&folder.location)
    })
}

fn files_like_a_runs(folder: &Folder) -> Vec<&str> {
    let is_like_a_runs = |name: &str| {
        FileKind::Stdtime.suffix_of(name).is_some()
            || FileKind::SerialInfo.suffix_of(name).is_some()
            || TABLES.iter().any(|table| table_file(table) == name)
    };
    let files = folder.files().iter().filter(|file| is_like_a_runs(file.location.plain_name()));
    files.map(|file| file.location.name()).collect()
}

fn listed(names: &[&str]) -> String {
    let shown = names.iter().take(MAX_FILES_LISTED);
    let mut list: String = shown.map(|name| format!("\n  {}", name.escape_debug())).collect();
    if names.len() > MAX_FILES_LISTED {
        list += &format!("\n  and {} more", names.len() - MAX_FILES_LISTED);
    }
    list
}
