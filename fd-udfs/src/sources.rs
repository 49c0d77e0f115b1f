//! What a session's statements read, as planning finds it.

use std::collections::BTreeMap;

use fd_run::Run;
use fd_store::{Location, StoredFile};

/// It spans statements, since a view is planned in one and read in another.
#[derive(Debug, Default)]
pub struct Sources {
    /// No output may replace one of these.
    pub files: Vec<StoredFile>,
    /// Each run that left out damaged logs, and how many. Whoever gets an answer must be told.
    pub partial_runs: BTreeMap<Location, usize>,
}

impl Sources {
    pub(crate) fn add_run(&mut self, run: &Run) {
        let left_out = run.manifest.unreadable.len();
        if left_out > 0 {
            self.partial_runs.insert(run.location().clone(), left_out);
        }
    }
}
