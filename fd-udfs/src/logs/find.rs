//! From a run's settings to the files that it reads, and the rules that it reads them by.

use std::cell::RefCell;
use std::sync::Arc;

use datafusion::error::Result;
use fd_logs::{Column, Format, Rules, RulesError, Unsettled, survey};
use fd_run::RunSpec;
use fd_run::kept::{KeptRuns, Naming};
use fd_store::{Location, Storage, StoredFile};
use itertools::Itertools;

use super::classifier::{self, Classifier};
use super::filter::Filter;
use super::kept::{self, Kept};
use super::{batches, heads, list};
use crate::error::{failure, usage_error};

#[derive(Clone, Debug)]
pub struct Logs {
    /// The spec that was asked for, with the format that was found if it named none.
    pub spec: RunSpec,
    pub rules: Arc<Rules>,
    /// By path, which is also the order of simultaneous requests.
    pub files: Vec<StoredFile>,
    /// The lists and maps that the rules were made from.
    pub side_files: Vec<StoredFile>,
    /// What lay among the logs and is none, or is a second copy of one.
    pub passed_over: Vec<Location>,
    pub naming: Naming,
    /// It is there if the inputs are runs, and then `files` are their files of requests.
    pub kept: Option<Arc<Kept>>,
    /// Whether the scan also gives the true totals of a kept sample.
    pub gives_totals: bool,
}

impl Logs {
    /// Reads the side files, lists the logs, tries their keys, and finds their format and their fields.
    /// `fields` are those of the logs' own that are wanted as columns, if they have any.
    pub fn find(storage: &Storage, spec: &RunSpec, fields: &[String]) -> Result<Self> {
        let (logs, unsettled) = Self::find_likeliest(storage, spec, fields)?;
        unsettled.map_or(Ok(logs), |unsettled| Err(failure(unsettled)))
    }

    /// Where the logs can be read in two ways, this takes the likelier, and says why a job would stop.
    pub fn find_likeliest(
        storage: &Storage,
        spec: &RunSpec,
        fields: &[String],
    ) -> Result<(Self, Option<Unsettled>)> {
        let (mut rules, mut side_files) = read_rules(storage, spec)?;
        let mut listing = list::list(storage, spec, &rules)?;
        if let Some(runs) = kept::runs_among(storage, spec, &listing)? {
            return Ok((Self::of_runs(storage, spec, runs)?, None));
        }
        listing.check_not_empty(&spec.input)?;
        storage.check_keys(listing.files.iter()).map_err(failure)?;
        listing.drop_archived_copies(storage)?;
        let mut spec = spec.clone();
        if spec.logs.reading.known_format().is_none() {
            // Logs that have no requests may be of any format that takes the settings.
            let any =
                if rules.options.describes_a_table() { Format::Csv } else { Format::Storelog };
            spec.logs.reading.format =
                Some(listing.format(storage, &rules.options)?.unwrap_or(any));
            (rules, side_files) = read_rules(storage, &spec)?;
        }
        listing.drop_other_files(storage, rules.format, &rules.options)?;
        let of_classes =
            classifier::expressions(&rules)?.map(|split| split.fields).unwrap_or_default();
        if spec.logs.reading.has_fields() {
            rules.options.fields = fields.iter().chain(&of_classes).unique().cloned().collect();
        } else if let Some(name) = of_classes.first() {
            return Err(usage_error(format!(
                "--split-by: {} logs have no column {name}; try site, server, host, map or cpcode",
                rules.format
            )));
        }
        let mut unsettled = None;
        if rules.format.needs_survey() {
            let heads = heads::for_survey(storage, &listing.files, rules.format, &rules.options)?;
            unsettled = survey(rules.format, &heads, &mut rules.options).err();
        }
        Classifier::new(&rules, &batches::schema(Column::ALL, &rules))?;
        let logs = Self {
            spec,
            naming: Naming::of(&rules),
            rules: Arc::new(rules),
            files: listing.files,
            side_files,
            passed_over: listing.passed_over,
            kept: None,
            gives_totals: false,
        };
        Ok((logs, unsettled))
    }

    fn of_runs(storage: &Storage, spec: &RunSpec, runs: KeptRuns) -> Result<Self> {
        let spec = runs.completed(spec).map_err(kept::refused)?;
        let (mut rules, side_files) = read_rules(storage, &runs.left_to_do(&spec))?;
        let naming = runs.naming(&rules);
        let kept = Kept::new(runs, &spec, &naming, &mut rules)?;
        let files = kept.files.iter().map(|input| input.file.clone()).collect_vec();
        storage.check_keys(files.iter()).map_err(failure)?;
        Classifier::new(&rules, &batches::schema(Column::ALL, &rules))?;
        Ok(Self {
            spec,
            naming,
            rules: Arc::new(rules),
            files,
            side_files,
            passed_over: Vec::new(),
            kept: Some(kept.into()),
            gives_totals: false,
        })
    }

    /// The condition that the scan is still to apply.
    pub fn filter(&self) -> Result<Filter> {
        Filter::of(self.kept.as_ref().map_or(&self.spec.condition, |kept| &kept.condition))
    }

    /// As [`Rules::defer_sampling`]. A kept sample has lost its other lines, and gives their totals instead.
    pub fn defer_sampling(&mut self) -> Result<Option<u64>> {
        if let Some(kept) = &self.kept {
            kept.runs.check_servers(&self.spec).map_err(kept::refused)?;
            self.gives_totals = kept.runs.is_sample();
        }
        Ok(Arc::make_mut(&mut self.rules).defer_sampling())
    }

    /// Makes the scan keep uncacheable lines too, and give the columns that an explanation needs.
    pub fn read_for_explanation(&mut self) -> Result<()> {
        if self.kept.is_some() {
            return Err(usage_error(
                "a run keeps no URLs and no uncacheable requests, so an explanation needs the logs",
            ));
        }
        if self.rules.is_sampled() {
            return Err(usage_error(
                "a sample parts the URLs of one path, so an explanation needs every request; leave out the sample",
            ));
        }
        Arc::make_mut(&mut self.rules).options.explains = true;
        Ok(())
    }

    /// As they are stored.
    pub fn bytes(&self) -> u64 {
        self.files.iter().map(|file| file.size).sum()
    }
}

fn read_rules(storage: &Storage, spec: &RunSpec) -> Result<(Rules, Vec<StoredFile>)> {
    let side_files = RefCell::new(Vec::new());
    let read = |location: &str| {
        let file = storage.file(&location.parse()?).map_err(|error| error.to_string())?;
        let bytes = storage.read(&file).map_err(|error| error.to_string())?;
        side_files.borrow_mut().push(file);
        Ok(bytes)
    };
    let now_ms = chrono::Utc::now().timestamp_millis().unsigned_abs();
    let rules = Rules::new(&spec.logs, now_ms, &read).map_err(|error| match error {
        RulesError::Setting(_) => usage_error(error),
        RulesError::Unreadable(_) | RulesError::SideFile { .. } => failure(error),
    })?;
    Ok((rules, side_files.into_inner()))
}
