//! `--warm-from`: the run that left the caches as this job is to find them.

use std::collections::BTreeMap;

use bytes::Bytes;
use chrono::{DateTime, Utc};
use fd_core::replay::{Growths, LastUse};
use fd_core::trace::Server;
use fd_logs::{Routing, Selection};
use fd_store::{Location, Storage, StoreError};
use serde::{Deserialize, Serialize};

use super::last_uses;
use super::list::{KeptFile, Kind, Naming, Part};
use super::settings::{Given, MAX_LATE_SHARE, OF_OBJECTS, Refusal, names_of};
use crate::fault::RunFault;
use crate::run::Run;
use crate::spec::RunSpec;

/// With the routing and the selection, these decide which caches there are, and what each remembers.
const OF_CACHES: [&str; 4] = ["where", "shards", "ttl", "entry-probability"];
/// The settings that select by time, which therefore differ from night to night.
const OF_ONE_NIGHT: [&str; 3] = ["start-time", "end-time", "path-filter-file"];
/// Fewer late requests than this share change no answer visibly.
const NOTABLE_LATE_SHARE: f64 = 0.001;
/// A longer silence between two nights is likelier a missing day than dead hours.
const MAX_SILENT_HOURS: u64 = 20;

#[derive(Debug)]
pub struct EarlierNight {
    run: Run,
    naming: Naming,
    files: BTreeMap<Server, Vec<KeptFile>>,
}

/// What a warmed run records of the nights before it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Warming {
    /// Whether one of them is missing, or lacked requests or sizes, so that the caches may not be the true ones.
    pub is_inexact: bool,
    pub doubts: Vec<String>,
}

/// What a task needs to open the very run that the job was planned with.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct NightId {
    location: Location,
    created: DateTime<Utc>,
}

impl NightId {
    pub fn open(&self, storage: &Storage) -> Result<EarlierNight, StoreError> {
        let night = EarlierNight::open(storage, &self.location)?;
        if night.run.manifest.created != self.created {
            return Err(RunFault::Replaced.at(&self.location));
        }
        Ok(night)
    }
}

impl EarlierNight {
    pub fn open(storage: &Storage, location: &Location) -> Result<Self, StoreError> {
        let run = Run::open(storage, location)?;
        let mut files: BTreeMap<_, Vec<_>> = BTreeMap::new();
        let list = run.kept_list()?;
        for file in list.files.into_iter().filter(|file| file.part.kind == Kind::LastUses) {
            files.entry(file.part.server()).or_default().push(file);
        }
        Ok(Self { run, naming: list.naming, files })
    }

    pub fn is(&self, run: &Run) -> bool {
        self.run.manifest.created == run.manifest.created
    }

    pub fn id(&self) -> NightId {
        NightId { location: self.run.location().clone(), created: self.run.manifest.created }
    }

    /// Fails unless the job has the same objects and the same caches.
    pub fn check_settings(&self, spec: &RunSpec, naming: &Naming) -> Result<(), Refusal> {
        if naming.id_flags != self.naming.id_flags {
            return Err(Refusal::Usage(format!(
                "--warm-from: {} was read {} and these logs {}, so their objects are not the same; pass the flags \
                 of that run with --trust-ids, or start cold",
                self.run.location(),
                self.naming.ids(),
                naming.ids()
            )));
        }
        let tonight = Given::of(spec);
        let earlier = Given::of(&self.run.manifest.spec);
        let of_logs = [names_of::<Routing>(), names_of::<Selection>()].concat();
        let of_logs =
            of_logs.iter().map(String::as_str).filter(|name| !OF_ONE_NIGHT.contains(name));
        let mut names = OF_OBJECTS.into_iter().chain(OF_CACHES).chain(of_logs);
        let Some(name) = names.find(|name| !tonight.agrees_on(&earlier, name)) else {
            return Ok(());
        };
        Err(Refusal::Usage(format!(
            "--warm-from: {} was computed with {} and this job has {}, so its caches are not this job's; \
             give both the same, or start cold",
            self.run.location(),
            earlier.flag(name),
            tonight.flag(name)
        )))
    }

    /// Fails unless the new run's requests follow this one's.
    pub fn check_is_before(&self, tonight: &Run, naming: &Naming) -> Result<Warming, Refusal> {
        let location = self.run.location();
        let earlier_times = self.run.timetable()?;
        let times = tonight.timetable()?;
        let late_share = times.requests_before_end_of(&earlier_times) / times.requests();
        let late = format!(
            "About {:.1}% of these requests came before the end of {location}",
            100.0 * late_share
        );
        if late_share > MAX_LATE_SHARE && !tonight.manifest.spec.logs.reading.allow_overlap {
            return Err(Refusal::Overlap(format!(
                "--warm-from: {late}, so the caches would hold what they have yet to fetch. Warm from the run \
                 before, or cut both nights by time with --start-time and --end-time, which both take their own \
                 second. If these are only lines that were delivered late, pass --allow-overlap"
            )));
        }
        let mut doubts = Vec::new();
        if late_share > NOTABLE_LATE_SHARE {
            doubts.push(format!("{late}, and were replayed after it."));
        }
        let silent_hours = times.body().start.saturating_sub(earlier_times.body().end) / 3600;
        let lacks_a_day = silent_hours > MAX_SILENT_HOURS;
        if lacks_a_day {
            doubts.push(format!(
                "These logs begin {silent_hours} hours after the end of {location}, so the caches lack what was requested in between."
            ));
        }
        if naming.routing_checksum != self.naming.routing_checksum {
            doubts.push(format!("The groups or maps have changed since {location}. Each class has kept the cache of its name."));
        }
        let earlier = &self.run.manifest;
        let is_inexact = lacks_a_day
            || !earlier.unreadable.is_empty()
            || earlier.hidden_sizes > 0
            || earlier.is_warmed_inexactly();
        Ok(Warming { is_inexact, doubts })
    }

    /// A server's objects, a file at a time. The last comes with the growths.
    pub fn last_uses(
        &self,
        server: &Server,
    ) -> impl Iterator<Item = Result<(Vec<LastUse>, Option<Growths>), StoreError>> {
        self.files.get(server).into_iter().flatten().map(|file| {
            last_uses::decode(self.run.read(&file.name)?)
                .map_err(|fault| fault.at(&self.run.location().join(&file.name)))
        })
    }

    /// The files of the servers that had no request tonight, whose caches are therefore as they were.
    pub fn files_of_idle(
        &self,
        is_idle: impl Fn(&Server) -> bool,
    ) -> impl Iterator<Item = Result<(Part, Bytes), StoreError>> {
        let idle = self.files.iter().filter(move |(server, _)| is_idle(server));
        idle.flat_map(|(_, files)| files)
            .map(|file| Ok((file.part.clone(), self.run.read(&file.name)?)))
    }
}
