//! Runs that kept their requests, as a job's input.
//!
//! What their settings did to the lines has been done, so a job may repeat those or leave them out.
//! It may narrow the requests further and split them anew, by the columns that were kept.

use std::collections::BTreeSet;

use bytes::Bytes;
use fd_core::text::quoted;
use fd_logs::{Format, LogSettings, Reading, Routing, Rules, Selection, Skip, Split, Tally};
use fd_settings::Settings;
use fd_store::{Storage, StoreError, StoredFile, in_parallel};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::list::{KeptList, Kind, Naming, Part};
use super::settings::{Given, MAX_LATE_SHARE, OF_OBJECTS, Refusal, drops_prefetches, names_of};
use crate::run::{Run, read_checked};
use crate::spec::RunSpec;

const OF_SAMPLES: [&str; 4] = ["sample", "sample-seed", "sample-on-attempt", "sample-buckets"];
/// A job may have its own of these, unless the requests are a sample.
const NARROWING: [&str; 5] =
    ["start-time", "end-time", "where", "misses-only", "served-and-misses"];
/// Settings that have no effect on kept requests, and do no harm.
const HARMLESS: [&str; 3] = ["allow-overlap", "max-malformed", "skip-unreadable"];

/// Settings that are not inherited, since they would change a job that did not ask for them.
const NOT_INHERITED: [&str; 4] = ["allow-overlap", "start-time", "end-time", "served-and-misses"];

#[derive(Debug)]
pub struct KeptRuns {
    /// The runs, in the order of their logs' paths, which is also the order of simultaneous requests.
    runs: Vec<Source>,
}

#[derive(Debug)]
struct Source {
    run: Run,
    list: KeptList,
    given: Given,
}

/// A file of requests or of totals, as a task is told of it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct InputFile {
    pub file: StoredFile,
    sha256: String,
    pub part: Part,
    /// This puts its requests after the simultaneous ones of the runs before its own.
    pub order_offset: i64,
}

impl InputFile {
    pub fn read(&self, storage: &Storage) -> Result<Bytes, StoreError> {
        Ok(read_checked(storage, &self.file, Some(&self.sha256))?.into())
    }
}

impl KeptRuns {
    /// There must be at least one.
    pub fn new(mut runs: Vec<Run>) -> Result<Self, Refusal> {
        runs.sort_by_cached_key(|run| {
            (run.manifest.inputs.last().cloned(), run.location().clone())
        });
        let source = |run: &Run| -> Result<_, StoreError> {
            Ok(Source {
                list: run.kept_list()?,
                given: Given::of(&run.manifest.spec),
                run: run.clone(),
            })
        };
        let runs = in_parallel(&runs, source)?;
        for (one, other) in runs.iter().tuple_windows() {
            if one.list.naming.id_flags != other.list.naming.id_flags {
                return Err(Refusal::Usage(format!(
                    "{} was read {} and {} {}, so their requests do not go together",
                    one.run.location(),
                    one.list.naming.ids(),
                    other.run.location(),
                    other.list.naming.ids()
                )));
            }
            if let Some(name) =
                OF_OBJECTS.iter().find(|name| !one.given.agrees_on(&other.given, name))
            {
                return Err(Refusal::Usage(format!(
                    "{} was computed with {} and {} with {}, so their requests do not go together",
                    one.run.location(),
                    one.given.flag(name),
                    other.run.location(),
                    other.given.flag(name)
                )));
            }
        }
        Ok(Self { runs })
    }

    pub fn is_sample(&self) -> bool {
        self.runs
            .iter()
            .flat_map(|source| &source.list.files)
            .any(|file| file.part.kind == Kind::Totals)
    }

    /// The first run that was not computed with this setting as the job has it.
    fn differing(&self, job: &Given, name: &str) -> Option<&Source> {
        self.runs.iter().find(|source| !source.given.agrees_on(job, name))
    }

    /// The job's spec, with what it leaves out of the settings that made the runs' objects.
    pub fn completed(&self, spec: &RunSpec) -> Result<RunSpec, Refusal> {
        let job = Given::of(spec);
        let routing = names_of::<Routing>();
        let mut of_reading = Given::of(&spec.logs).0.into_keys().collect_vec();
        of_reading.retain(|name| !routing.contains(name) && !HARMLESS.contains(&name.as_str()));
        of_reading.extend(spec.condition.as_ref().map(|_| "where".into()));
        for name in &of_reading {
            let is_narrowing =
                NARROWING.contains(&name.as_str()) || OF_SAMPLES.contains(&name.as_str());
            let Some(source) =
                self.differing(&job, name).filter(|_| !is_narrowing || self.is_sample())
            else {
                continue;
            };
            let what = if is_narrowing {
                "only a sample, whose totals cannot be narrowed"
            } else {
                "requests, and not their lines"
            };
            return Err(Refusal::Usage(format!(
                "{} was computed with {} and kept {what}; {} needs the logs",
                source.run.location(),
                source.given.flag(name),
                job.flag(name)
            )));
        }
        let wants_misses = spec.logs.selection.misses_only || spec.logs.selection.served_and_misses;
        let lacks_misses = |source: &&Source| {
            let spec = &source.run.manifest.spec;
            drops_prefetches(spec) && !spec.logs.selection.misses_only
        };
        if let Some(source) = self.runs.iter().find(lacks_misses).filter(|_| wants_misses) {
            return Err(Refusal::Usage(format!(
                "{} left out prefetches, which a miss stream has, so that needs the logs",
                source.run.location()
            )));
        }
        let mut completed = spec.clone();
        let first = &self.runs[0].given;
        let mut inherited = [names_of::<Reading>(), names_of::<Selection>()].concat();
        inherited
            .retain(|name| !job.0.contains_key(name) && !NOT_INHERITED.contains(&name.as_str()));
        for name in &inherited {
            if let Some(texts) = first.0.get(name).filter(|_| self.differing(first, name).is_none())
            {
                completed.set(name, texts)?;
            }
        }
        Ok(completed)
    }

    /// The settings that are still to be applied, of a spec that has been completed.
    pub fn left_to_do(&self, spec: &RunSpec) -> RunSpec {
        let given = &spec.logs.selection;
        let selection = Selection {
            sample: given.sample,
            sample_seed: given.sample_seed,
            sample_on_attempt: given.sample_on_attempt,
            sample_buckets: given.sample_buckets,
            start_time: given.start_time,
            end_time: given.end_time,
            misses_only: given.misses_only,
            served_and_misses: given.served_and_misses,
            ..Selection::default()
        };
        let mut logs =
            LogSettings { selection, routing: spec.logs.routing.clone(), ..LogSettings::default() };
        logs.reading.format = Some(Format::Parquet);
        let is_new = self.differing(&Given::of(spec), "where").is_some();
        RunSpec { logs, condition: spec.condition.clone().filter(|_| is_new), ..RunSpec::default() }
    }

    /// Whether the job routes as every run did, so that the kept classes are its own.
    pub fn have_classes_of(&self, spec: &RunSpec, naming: &Naming) -> bool {
        let job = Given::of(spec);
        names_of::<Routing>().iter().all(|name| self.differing(&job, name).is_none())
            && self
                .runs
                .iter()
                .all(|source| source.list.naming.routing_checksum == naming.routing_checksum)
    }

    /// The naming of a job that has these rules, whose ids are the runs'.
    pub fn naming(&self, rules: &Rules) -> Naming {
        Naming { id_flags: self.runs[0].list.naming.id_flags.clone(), ..Naming::of(rules) }
    }

    pub fn includes(&self, run: &Run) -> bool {
        self.runs.iter().any(|source| source.run.manifest.created == run.manifest.created)
    }

    pub fn split_by(&self) -> Option<Split> {
        self.runs[0].run.manifest.split_by
    }

    /// Fails if the runs lack what it takes to put their requests into other classes.
    /// `lacking` names a column that the job splits by and that runs do not keep.
    pub fn check_can_split(&self, lacking: Option<&str>) -> Result<(), Refusal> {
        let unrouted = [Skip::NothingToSplitBy, Skip::Unlisted, Skip::NotRehashed];
        for source in &self.runs {
            let skipped = &source.run.manifest.lines.skipped;
            let why = match lacking {
                Some(column) => format!("did not keep {column}"),
                None if self.is_sample() => {
                    "kept only a sample, with the totals of its own classes".into()
                }
                None if unrouted.iter().any(|reason| skipped.contains_key(reason.name())) => {
                    "left out the lines that were in none of its classes".into()
                }
                None => continue,
            };
            return Err(Refusal::Usage(format!(
                "{} {why}, so its requests can only be split as they were: with {}",
                source.run.location(),
                source.routing()
            )));
        }
        Ok(())
    }

    /// A sample's totals are each of one server, so a job that is to have them needs the same servers.
    pub fn check_servers(&self, spec: &RunSpec) -> Result<(), Refusal> {
        let job = Given::of(spec);
        for name in ["shards", "served-and-misses"].into_iter().filter(|_| self.is_sample()) {
            if let Some(source) = self.differing(&job, name) {
                return Err(Refusal::Usage(format!(
                    "{} kept only a sample, with the totals of its own servers, so it can only be read with {}",
                    source.run.location(),
                    source.given.flag(name)
                )));
            }
        }
        Ok(())
    }

    /// Fails if two runs may have the same requests.
    pub fn check_overlap(&self) -> Result<(), Refusal> {
        if self.runs.len() == 1 {
            return Ok(());
        }
        let timetables = in_parallel(&self.runs, |source| source.run.timetable())?;
        for ((one, times), (other, other_times)) in
            self.runs.iter().zip(&timetables).tuple_combinations()
        {
            let share =
                times.requests_during(other_times) / times.requests().min(other_times.requests());
            if share > MAX_LATE_SHARE && !one.is_apart_from(other) {
                return Err(Refusal::Overlap(format!(
                    "{} and {} overlap in time, with about {:.0}% of the smaller one's requests, and no site, server or class tells \
                     them apart, so those may count twice. Leave one out; or, if they are of different requests, pass --allow-overlap",
                    one.run.location(),
                    other.run.location(),
                    100.0 * share
                )));
            }
        }
        Ok(())
    }

    pub fn files(&self) -> Result<Vec<InputFile>, StoreError> {
        let mut files = Vec::new();
        let mut order_offset: i64 = 0;
        for Source { run, list, .. } in &self.runs {
            for kept in list.files.iter().filter(|file| file.part.kind != Kind::LastUses) {
                let (file, sha256) = run.output(&kept.name)?;
                files.push(InputFile {
                    file,
                    sha256: sha256.into(),
                    part: kept.part.clone(),
                    order_offset,
                });
            }
            let last_order = list.files.iter().map(|file| file.part.last_order).max().unwrap_or(0);
            order_offset = order_offset.saturating_add(last_order).saturating_add(1);
        }
        Ok(files)
    }

    /// Adds what the runs' own scans found to what the scan of their requests did.
    pub fn complete_tally(&self, spec: &RunSpec, tally: &mut Tally) {
        if self.is_sample() {
            *tally = Tally::default();
        }
        for source in &self.runs {
            let Source { run, list, given } = source;
            let manifest = &run.manifest;
            let mut earlier = Tally::default();
            earlier.lines = manifest.lines.clone();
            if self.is_sample() {
                earlier.sites = list.sites.clone();
                earlier.servers = list.servers.clone();
            } else {
                earlier.lines.read -= std::mem::take(&mut earlier.lines.kept);
            }
            let of_replay: u64 =
                manifest.all_classes().map(|class| class.summary.hidden_sizes).sum();
            earlier.hidden_sizes = manifest.hidden_sizes.saturating_sub(of_replay);
            earlier.unreadable = manifest.unreadable.clone();
            earlier.doubts = manifest.doubts.iter().cloned().collect();
            if let Some(condition) =
                manifest.spec.condition.as_ref().filter(|own| spec.condition.as_ref() != Some(own))
            {
                earlier.doubts.insert(format!(
                    "Some of the input was kept with --where {}, and has only those requests.",
                    quoted(condition)
                ));
            }
            let is_pooled_now = Given::of(&spec.logs.routing).0.is_empty();
            if is_pooled_now && names_of::<Routing>().iter().any(|name| given.0.contains_key(name))
            {
                earlier.notes.insert(format!("These requests were kept with {}. Pass that again to keep their classes apart.", source.routing()));
            }
            tally.merge(earlier);
        }
    }
}

impl Source {
    fn routing(&self) -> String {
        let names =
            names_of::<Routing>().into_iter().filter(|name| self.given.0.contains_key(name));
        let flags = names.map(|name| self.given.flag(&name)).join(" ");
        if flags.is_empty() { "no --split-by".into() } else { flags }
    }

    /// Whether they are of different sites, servers or classes.
    fn is_apart_from(&self, other: &Self) -> bool {
        let differ = |own: &BTreeSet<String>, others: &BTreeSet<String>| {
            !own.is_empty() && !others.is_empty() && own.is_disjoint(others)
        };
        let classes =
            |source: &Self| source.list.files.iter().map(|file| file.part.class.clone()).collect();
        differ(&self.list.sites, &other.list.sites)
            || differ(&self.list.servers, &other.list.servers)
            || (self.routing() == other.routing() && differ(&classes(self), &classes(other)))
    }
}
