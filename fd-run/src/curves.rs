//! From a run's files to what each of its caches would do, and to what a mix needs of its classes.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use fd_core::curve::{Basis, LRU, MeasuredClass, Measurements, MissCurve};
use fd_core::estimate::{ListedObjects, Profile};
use fd_core::tables::{OBJECTS, Phase, REUSES, Rate, TABLES, TableSchema, Tables};
use fd_core::traffic::{Clock, Coverage, Timetable};
use fd_store::{StoreError, in_parallel};
use rayon::prelude::*;

use crate::class::{Class, Stream, natural_order};
use crate::descriptors::DescriptorFile;
use crate::fault::RunFault;
use crate::names::table_file;
use crate::run::Run;
use crate::tables::TableReader;
use crate::version_2;

/// The tables of at least so many classes are read at once.
const CLASSES_AT_ONCE: usize = 64;
/// The threads wait for each other after each chunk of classes, so there are no more than this.
const MAX_CHUNKS: usize = 32;

#[derive(Clone, Debug)]
pub struct RunCurves<'a> {
    /// Absent for a run of format version 1, which does not say when its hits happened.
    pub clock: Option<Arc<Clock>>,
    pub coverage: Coverage,
    /// The classes, in the natural order of their names.
    pub classes: Vec<ClassCurves<'a>>,
    /// What the clients of each stream were sent, by five minutes.
    pub sent: BTreeMap<Stream, Vec<Rate>>,
}

#[derive(Clone, Debug)]
pub struct ClassCurves<'a> {
    pub class: &'a Class,
    /// There is one for each of [`Run::caches`], of all the counted requests.
    pub by_cache: Vec<MissCurve>,
}

impl Run {
    /// The specs of the caches that it can answer for: LRU, and then the others as they were given.
    pub fn caches(&self) -> Vec<String> {
        let models = self.manifest.spec.counting.models().into_iter().map(String::from);
        [LRU.to_owned()].into_iter().chain(models.filter(|spec| spec != LRU)).collect()
    }

    /// The curves of all the run's classes, including those with no descriptor.
    pub fn curves(&self) -> Result<RunCurves<'_>, StoreError> {
        self.check_totals()?;
        // The clock needs every class's traffic. The larger tables are read a few classes at a time.
        let traffic = self.read_tables(is_of_traffic)?;
        let measurements = self.measurements(&traffic)?;
        let mut readers = self.readers(|table| is_of_curves(table) && !is_of_traffic(table))?;
        let mut pairs: Vec<_> = self.manifest.all_classes().zip(&measurements.classes).collect();
        pairs.sort_by_cached_key(|(class, _)| natural_order(&class.name));
        let caches = self.caches();
        let mut classes = Vec::new();
        for pairs in pairs.chunks(CLASSES_AT_ONCE.max(pairs.len().div_ceil(MAX_CHUNKS))) {
            let tables = self.take_tables(
                &mut readers,
                &pairs.iter().map(|(class, _)| *class).collect::<Vec<_>>(),
            )?;
            classes.par_extend(pairs.par_iter().zip(tables).map(|(&(class, measured), tables)| {
                let measured = MeasuredClass { tables: &tables, ..*measured };
                let by_cache =
                    caches.iter().map(|spec| measurements.curve(&measured, spec)).collect();
                ClassCurves { class, by_cache }
            }));
        }
        let sent_in = |stream| {
            let of_stream = pairs.iter().filter(|(class, _)| class.stream == stream);
            (stream, measurements.sent_to(of_stream.map(|(_, measured)| *measured)))
        };
        let sent = [Stream::Served, Stream::Miss].map(sent_in).into();
        let coverage = measurements.coverage().clone();
        Ok(RunCurves { clock: measurements.clock().cloned(), coverage, classes, sent })
    }

    /// Gives a profile for each of these files, which must be its own and
    /// [have one](DescriptorFile::has_profile).
    pub fn profiles(&self, files: &[DescriptorFile]) -> Result<Vec<Profile>, StoreError> {
        let tables = self.read_tables(|table| *table != OBJECTS.schema)?;
        let measurements = self.measurements(&tables)?;
        let files_of_classes = self.manifest.classes.iter().map(|class| class.file.as_str());
        let by_file: HashMap<_, _> = files_of_classes.zip(&measurements.classes).collect();
        in_parallel(files, |file| {
            // The run may have been replaced since the job was planned.
            let name = file.file.location.plain_name();
            let is_same =
                self.output(name).is_ok_and(|(_, sha256)| file.sha256.as_deref() == Some(sha256));
            let class = by_file.get(name).filter(|_| is_same);
            let profile = class.and_then(|class| Profile::of(class, &measurements));
            profile.ok_or_else(|| RunFault::ChangedFile.at(&file.file.location))
        })
    }

    /// The objects that it lists for each class, by the name of the class's file. A run from before
    /// format version 3 lists none.
    pub fn listed_objects(&self) -> Result<HashMap<&str, (&Class, ListedObjects)>, StoreError> {
        let tables = self.read_tables(|table| *table == OBJECTS.schema)?;
        let mut by_file = HashMap::new();
        for (class, tables) in self.manifest.classes.iter().zip(&tables) {
            by_file.insert(
                class.file.as_str(),
                (class, class.listed_objects(tables, &self.manifest.spec)),
            );
        }
        Ok(by_file)
    }

    /// When its requests came.
    pub(crate) fn timetable(&self) -> Result<Timetable, StoreError> {
        let tables = self.read_tables(is_of_traffic)?;
        let rows = tables.iter().flat_map(|tables| {
            Phase::BOTH.into_iter().flat_map(|phase| tables.rows(&phase.tables().traffic))
        });
        Ok(Timetable::of(rows.map(|row| row.activity())))
    }

    /// What the requests of its least certain class are worth.
    pub fn least_basis(&self) -> Basis {
        self.manifest.all_classes().map(|class| self.basis(class)).max().unwrap_or(Basis::Exact)
    }

    fn basis(&self, class: &Class) -> Basis {
        if self.manifest.is_warmed_inexactly() {
            Basis::Warmed
        } else if class.sampled {
            Basis::Sampled
        } else if !self.manifest.unreadable.is_empty() {
            Basis::Partial
        } else if self.manifest.hidden_sizes > 0 {
            Basis::Ranges
        } else {
            Basis::Exact
        }
    }

    /// Reads those of the wanted tables that the run has, for each of all its classes.
    fn read_tables(
        &self,
        is_wanted: impl Fn(&TableSchema) -> bool,
    ) -> Result<Vec<Tables>, StoreError> {
        self.take_tables(
            &mut self.readers(is_wanted)?,
            &self.manifest.all_classes().collect::<Vec<_>>(),
        )
    }

    fn readers(
        &self,
        is_wanted: impl Fn(&TableSchema) -> bool,
    ) -> Result<Vec<TableReader>, StoreError> {
        let wanted: Vec<_> = TABLES
            .iter()
            .copied()
            .filter(|table| is_wanted(table) && self.has_table(table))
            .collect();
        in_parallel(&wanted, |table| self.table(table))
    }

    /// Gives the tables of these classes, which must come after any that were taken before.
    fn take_tables(
        &self,
        readers: &mut [TableReader],
        classes: &[&Class],
    ) -> Result<Vec<Tables>, StoreError> {
        let in_file = |reader: &TableReader, fault: RunFault| {
            fault.at(&self.location().join(&table_file(reader.table)))
        };
        if let Some(last) = classes.iter().max_by_key(|class| natural_order(&class.name)) {
            readers.par_iter_mut().try_for_each(|reader| {
                reader.read_through(&last.name).map_err(|fault| in_file(reader, fault))
            })?;
        }
        let mut of_class = |class: &Class| {
            let mut tables = Tables::default();
            for reader in readers.iter_mut() {
                if let Some(table) =
                    reader.take(&class.name).map_err(|fault| in_file(reader, fault))?
                {
                    tables.insert(table);
                }
            }
            if self.manifest.format_version <= 2 {
                version_2::upgrade(&mut tables, &class.summary);
            }
            Ok(tables)
        };
        classes.iter().map(|class| of_class(class)).collect()
    }

    fn measurements<'t>(&self, tables: &'t [Tables]) -> Result<Measurements<'t>, StoreError> {
        let options = self
            .manifest
            .spec
            .options()
            .map_err(|error| RunFault::Settings(error).at(self.location()))?;
        let measured = |(class, tables): (&Class, _)| MeasuredClass {
            header: class.header,
            summary: class.summary,
            tables,
            // An override of `N:1` leaves objects out, but scales nothing.
            sample_weight: class.sample_weight.unwrap_or(1),
            basis: self.basis(class),
        };
        Ok(Measurements::new(
            self.manifest.all_classes().zip(tables).map(measured).collect(),
            &options,
        ))
    }
}

fn is_of_traffic(table: &TableSchema) -> bool {
    Phase::BOTH.iter().any(|phase| phase.tables().traffic.schema == *table)
}

/// The other tables are for mixes.
fn is_of_curves(table: &TableSchema) -> bool {
    ![&REUSES.schema, &OBJECTS.schema].contains(&table)
}
