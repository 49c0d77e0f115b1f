//! From a run's settings to the files that it reads, and the rules that it reads them by.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use datafusion::error::Result;
use fd_logs::{Rules, RulesError};
use fd_run::RunSpec;
use fd_store::{Found, Storage, StoredFile};
use itertools::Itertools;

use crate::error::{failure, usage_error};

#[derive(Clone, Debug)]
pub struct Logs {
    pub rules: Arc<Rules>,
    /// By path, which is also the order of simultaneous requests.
    pub files: Vec<StoredFile>,
    /// The lists and maps that the rules were made from.
    pub side_files: Vec<StoredFile>,
}

impl Logs {
    /// Reads the side files, lists the logs and tries their keys.
    pub fn find(storage: &Storage, spec: &RunSpec) -> Result<Self> {
        let (rules, side_files) = read_rules(storage, spec)?;
        let files = list(storage, spec, &rules)?;
        storage.check_keys(files.iter()).map_err(failure)?;
        Ok(Self { rules: Arc::new(rules), files, side_files })
    }

    /// The same files, to be read by the rules of another spec.
    pub fn with_settings(&self, storage: &Storage, spec: &RunSpec) -> Result<Self> {
        let (rules, side_files) = read_rules(storage, spec)?;
        Ok(Self { rules: Arc::new(rules), files: self.files.clone(), side_files })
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

fn list(storage: &Storage, spec: &RunSpec, rules: &Rules) -> Result<Vec<StoredFile>> {
    let not_gzip = Cell::new(0);
    let filtered = Cell::new(0);
    let is_wanted = |found: &Found| {
        let is_gzip = found.file.location.plain_name().to_ascii_lowercase().ends_with(".gz");
        if spec.only_gzip && !is_gzip {
            not_gzip.update(|count| count + 1);
            return false;
        }
        if !rules.wants_file(found.relative_path()) {
            filtered.update(|count| count + 1);
            return false;
        }
        true
    };
    let files = storage.find_all(&spec.input, is_wanted).map_err(failure)?;
    if files.is_empty() {
        return Err(failure(format!(
            "{}: no input files are left: the server and folder filters took {}, and S3_PREFIX or \
             --only-gzip left out {} that are not *.gz",
            spec.input.iter().join(", "),
            filtered.get(),
            not_gzip.get()
        )));
    }
    Ok(files)
}
