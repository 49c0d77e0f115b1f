//! From a run's tables to what a mix needs of each class.

use std::collections::HashMap;

use fd_core::analysis::{PERIODS, REUSES};
use fd_core::estimate::Profile;
use fd_core::exact::{Cell, TrafficPeriod};
use fd_core::forecast::Forecast;
use fd_core::table::{Table, TableError};
use fd_store::{StoreError, in_parallel};

use crate::class::Class;
use crate::descriptors::DescriptorFile;
use crate::fault::RunFault;
use crate::run::Run;

impl Run {
    /// One for each of these, which must be its own and [have one](DescriptorFile::has_profile).
    pub fn profiles(&self, files: &[DescriptorFile]) -> Result<Vec<Profile>, StoreError> {
        let cells = self.table(&REUSES)?;
        let periods = self.table(&PERIODS)?;
        let classes = self.manifest.classes.iter().zip(self.forecasts()?);
        let by_file: HashMap<&str, (&Class, Vec<Forecast>)> =
            classes.map(|(class, forecasts)| (class.file.as_str(), (class, forecasts))).collect();
        let log = self.log_seconds().unwrap_or_default();

        in_parallel(files, |file| {
            // The run may have been replaced since the job was planned.
            let name = file.file.location.plain_name();
            let is_same =
                self.output(name).is_ok_and(|(_, sha256)| file.sha256.as_deref() == Some(sha256));
            let found = by_file.get(name).filter(|_| is_same);
            let (class, forecasts) =
                found.ok_or_else(|| RunFault::ChangedFile.at(&file.file.location))?;
            let in_run = |error| RunFault::Table(error).at(self.location());
            let counted_from = class.counted_from.unwrap_or(log.start);
            let profile = Profile {
                log: log.clone(),
                is_prewarmed: self.manifest.spec.counting.prewarm.seconds() > 0,
                first_second: class.first_second.unwrap_or(log.start),
                counted_from,
                duration: class.last_second.unwrap_or(0).saturating_sub(counted_from),
                largest_object: class.largest_object,
                period_seconds: class.reuse_period_seconds.unwrap_or(1),
                cells: rows(cells.get(&class.name), Cell::all).map_err(in_run)?,
                traffic: rows(periods.get(&class.name), TrafficPeriod::all).map_err(in_run)?,
                error: [0.0; 2],
            };
            Ok(profile.checked_against(&forecasts[0]))
        })
    }
}

fn rows<T>(
    table: Option<&Table>,
    read: fn(&Table) -> Result<Vec<T>, TableError>,
) -> Result<Vec<T>, TableError> {
    table.map_or(Ok(Vec::new()), read)
}
