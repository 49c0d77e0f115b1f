//! What a scan takes from its caller, and what it gives back.

use std::io;

use crate::record::Skip;
use crate::rows::Rows;
use crate::tally::Tally;

#[derive(Clone, Copy)]
pub struct LogFile<'a> {
    pub path: &'a str,
    /// Its place among the job's files, by path. Simultaneous requests keep this order.
    pub place: u32,
    /// Whether more has been written to it since it was listed.
    pub has_grown: &'a (dyn Fn() -> bool + Sync),
}

/// For each row, why it was left out, if it was. `None` if all were kept.
pub type Skips = Option<Vec<Option<Skip>>>;

pub trait Sink {
    /// Takes a batch. It says which rows it left out, so that the tally is true.
    fn take(&mut self, rows: Rows, tally: &mut Tally) -> Result<Skips, ScanError>;
}

/// It does not name the file, which the caller knows.
#[derive(Debug, thiserror::Error)]
pub enum ScanError {
    /// The reader failed, or its bytes are damaged. The caller decides whether to skip the file.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// The file was read, but it is not a log of this format under these settings.
    #[error("{0}")]
    Invalid(String),
    /// The sink, or a limit on rows, ended the scan.
    #[error("the scan was stopped")]
    Stopped,
}

impl ScanError {
    pub fn invalid(cause: impl ToString) -> Self {
        Self::Invalid(cause.to_string())
    }
}
