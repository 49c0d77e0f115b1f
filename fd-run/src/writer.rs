//! Turns a job's results into a run.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::num::NonZeroU64;
use std::sync::mpsc;

use arrow::array::RecordBatch;
use bytes::Bytes;
use fd_core::Header;
use fd_core::estimate::{ListedObjects, shared_share};
use fd_core::tables::{OBJECTS, Summary, TableSchema, Tables};
use fd_logs::{Route, Split, Tally};
use fd_store::{Commit, Folder, Location, Scratch, Storage, StoreError, StoredFile, checksum};
use rayon::prelude::*;

use crate::class::{Class, Stream, key_of};
use crate::fault::RunFault;
use crate::kept::{KeptFile, KeptList, Naming, Part, Warming};
use crate::manifest::{FORMAT_VERSION, Manifest, Output};
use crate::names::{FileKind, KEPT, MANIFEST, PLAN, REPORT, table_file};
use crate::old_run;
use crate::run::Run;
use crate::spec::RunSpec;
use crate::tables::{self, TableWriter};

/// How many classes may wait for the thread that encodes their tables.
const TABLE_QUEUE: usize = 64;

/// What the replay found for one class.
#[derive(Clone, Debug)]
pub struct ClassResult {
    pub name: String,
    pub stream: Stream,
    /// The sample's weight, or `None` if the class was not sampled.
    pub sample_weight: Option<NonZeroU64>,
    /// The `stdtime` text. A class with no counted request has none.
    pub descriptor: Option<String>,
    pub serial_info: Option<String>,
    pub summary: Summary,
    pub tables: ClassTables,
}

type ClassTables = Vec<(&'static TableSchema, RecordBatch)>;

/// What reading the logs found.
#[derive(Clone, Debug)]
pub struct ScanSummary<'a> {
    pub tally: &'a Tally,
    pub split_by: Option<Split>,
    pub naming: Naming,
    /// The logs and the side files.
    pub inputs: Vec<StoredFile>,
}

/// Holds a folder's lock from before the scan until the run is committed.
pub struct RunWriter {
    commit: Commit,
    /// The files of the old run.
    replaced: BTreeSet<String>,
    overwrite: bool,
    outputs: Vec<Output>,
    /// The new files that answers are made from, by name.
    staged: HashMap<String, Bytes>,
    kept_files: Vec<KeptFile>,
}

/// A run whose files are all made, and that can be read, but that is not yet in its folder.
pub struct StagedRun {
    writer: RunWriter,
    run: Run,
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
            None => old_run::files(commit.storage(), commit.folder(), overwrite)?,
        };
        Ok(Self {
            commit,
            replaced,
            overwrite,
            outputs: Vec::new(),
            staged: HashMap::new(),
            kept_files: Vec::new(),
        })
    }

    /// Fails now if the folder has a report that the run could not replace with its own.
    pub fn claim_report(&mut self) -> Result<(), StoreError> {
        let folder = self.commit.folder();
        if let Some(file) =
            folder.file(REPORT)?.filter(|_| !self.overwrite && !self.replaced.contains(REPORT))
        {
            return Err(RunFault::HoldsReport.at(&file.location));
        }
        self.replaced.insert(REPORT.into());
        Ok(())
    }

    /// Makes the plan part of the run. `json` is its [`PlanRecord`](crate::PlanRecord).
    pub fn add_plan(&mut self, json: String) -> Result<(), StoreError> {
        self.add_readable(vec![(PLAN.into(), json.into())])
    }

    /// Stages a file of `--keep-requests`. A server's files of one kind must come in their order.
    pub fn add_kept(&mut self, part: Part, content: &[u8]) -> Result<(), StoreError> {
        let name = part.kind.file_name(self.kept_files.len());
        self.add(name.clone(), content)?;
        self.kept_files.push(KeptFile { name, part });
        Ok(())
    }

    /// Stages the classes, which the manifest and the tables keep in this order.
    pub fn stage<E: From<StoreError>>(
        mut self,
        spec: &RunSpec,
        scan: ScanSummary<'_>,
        results: impl Iterator<Item = Result<ClassResult, E>>,
    ) -> Result<StagedRun, E> {
        let location = self.commit.folder().location.clone();
        let has_both_streams = spec.logs.selection.served_and_misses;
        // Sites and servers are known to share objects, and an object has only one serial or bucket.
        let may_share = !matches!(scan.split_by, Some(Split::Site | Split::Server))
            && !matches!(spec.logs.route(), Route::Serial | Route::UrlBucket);
        let mut classes = Vec::new();
        let mut listed = Vec::new();
        // Encoding the tables takes about as long as staging the descriptors, so both run at once.
        let table_files = std::thread::scope(|scope| {
            let (queue, queued) = mpsc::sync_channel(TABLE_QUEUE);
            let encoder = scope.spawn(move || encode_tables(queued));
            for result in results {
                let result = result?;
                let class = self.add_class(&result, has_both_streams)?;
                if may_share && !(has_both_streams && class.stream == Stream::Miss) {
                    listed.push(
                        listed_objects(&class, &result.tables, spec)
                            .map_err(|fault| fault.at(&location))?,
                    );
                }
                classes.push(class);
                // If the encoder has failed, joining it gives its error.
                _ = queue.send((result.name, result.tables));
            }
            drop(queue);
            let files = encoder.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            Ok::<_, E>(files.map_err(|fault| fault.at(&location))?)
        })?;
        self.add_readable(table_files)?;
        if spec.keep_requests {
            let list = KeptList {
                sites: scan.tally.sites.clone(),
                servers: scan.tally.servers.clone(),
                naming: scan.naming,
                files: std::mem::take(&mut self.kept_files),
            };
            let json = serde_json::to_vec(&list)
                .map_err(|error| RunFault::NotAKeptList(error).at(&location))?;
            self.add(KEPT.into(), &json)?;
        }

        let of_ranges: u64 = classes.iter().map(|class| class.summary.hidden_sizes).sum();
        let (classes, classes_without_descriptor) =
            classes.into_iter().partition(Class::has_descriptor);
        let manifest = Manifest {
            format_version: FORMAT_VERSION,
            footprint_version: env!("CARGO_PKG_VERSION").into(),
            created: chrono::Utc::now(),
            spec: spec.clone(),
            lines: scan.tally.lines.clone(),
            unreadable: scan.tally.unreadable.clone(),
            hidden_sizes: scan.tally.hidden_sizes + of_ranges,
            doubts: scan.tally.doubts(),
            warming: None,
            sites: scan.tally.sites.len(),
            servers: scan.tally.servers.len(),
            split_by: scan.split_by,
            ungrouped: scan.tally.ungrouped(),
            shared_percent: (100.0 * shared_share(&listed)) as u8,
            classes,
            classes_without_descriptor,
            outputs: Vec::new(),
            inputs: scan.inputs,
        };
        let staged = std::mem::take(&mut self.staged);
        let run =
            Run::staged(self.commit.storage(), self.commit.folder().clone(), manifest, staged);
        Ok(StagedRun { writer: self, run })
    }

    fn add_class(
        &mut self,
        result: &ClassResult,
        has_both_streams: bool,
    ) -> Result<Class, StoreError> {
        let mut class = Class {
            name: result.name.clone(),
            key: key_of(&result.name, has_both_streams),
            stream: result.stream,
            file: String::new(),
            header: Header::default(),
            sampled: result.sample_weight.is_some(),
            sample_weight: result.sample_weight.map(NonZeroU64::get),
            summary: result.summary,
        };
        let Some(descriptor) = &result.descriptor else { return Ok(class) };
        class.file = FileKind::Stdtime.file_name(&result.name);
        class.header = Header::of_text(descriptor)
            .map_err(|error| RunFault::Descriptor(error).at(&class.file))?;
        self.add(class.file.clone(), descriptor.as_bytes())?;
        if let Some(text) = &result.serial_info {
            self.add(FileKind::SerialInfo.file_name(&result.name), text.as_bytes())?;
        }
        Ok(class)
    }

    /// Tables can be large, so their checksums are taken while they are written.
    fn add_readable(&mut self, files: Vec<(String, Vec<u8>)>) -> Result<(), StoreError> {
        let (outputs, written) = rayon::join(
            || {
                files
                    .par_iter()
                    .map(|(name, content)| output(name.clone(), content))
                    .collect::<Vec<_>>()
            },
            || files.iter().try_for_each(|(name, content)| self.commit.add(name, content)),
        );
        written?;
        self.outputs.extend(outputs);
        self.staged.extend(files.into_iter().map(|(name, content)| (name, content.into())));
        Ok(())
    }

    fn add(&mut self, name: String, content: &[u8]) -> Result<(), StoreError> {
        self.commit.add(&name, content)?;
        self.outputs.push(output(name, content));
        Ok(())
    }
}

impl StagedRun {
    /// The run being written. Its tables and its plan can be read already, but its descriptors cannot.
    pub fn run(&self) -> &Run {
        &self.run
    }

    pub fn set_warming(&mut self, warming: Warming) {
        self.run.manifest.warming = Some(warming);
    }

    /// Makes the page part of the run. The writer must have [claimed](RunWriter::claim_report) its name.
    pub fn add_report(&mut self, page: &str) -> Result<(), StoreError> {
        self.writer.add(REPORT.into(), page.as_bytes())
    }

    /// Replaces the old run with all of the new files, or leaves it whole.
    pub fn commit(self) -> Result<Run, StoreError> {
        let RunWriter { mut commit, replaced, mut outputs, .. } = self.writer;
        let location = commit.folder().location.clone();
        outputs.sort_by(|a, b| a.name.cmp(&b.name));
        let manifest = Manifest { outputs, ..self.run.manifest };
        let json = manifest.to_json().map_err(|fault| fault.at(&location))?;
        commit.add(MANIFEST, json.as_bytes())?;
        let storage = commit.storage().clone();
        commit.finish(&replaced)?;
        Ok(Run::new(&storage, Folder::open(&storage, &location)?, manifest))
    }
}

fn output(name: String, content: &[u8]) -> Output {
    Output { name, size: content.len() as u64, sha256: checksum(content) }
}

fn listed_objects(
    class: &Class,
    batches: &ClassTables,
    spec: &RunSpec,
) -> Result<ListedObjects, RunFault> {
    let mut own = Tables::default();
    for (table, rows) in batches.iter().filter(|(table, _)| **table == OBJECTS.schema) {
        own.insert(tables::from_batch(table, rows)?);
    }
    Ok(class.listed_objects(&own, spec))
}

/// Makes a file for each table that any class has, and gives it with its name.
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
    writers.into_par_iter().map(|(name, writer)| Ok((name, writer.finish()?))).collect()
}
