//! What a replay gives.

use serde::{Deserialize, Serialize};

use crate::analysis::agreement::Agreement;
use crate::cache::MAX_SIMULATED_OBJECTS;
use crate::descriptor::Descriptor;
use crate::overflow::TooLarge;
use crate::table::{Table, TableError, TableSchema};

/// The most distinct objects of one replay. The LRU stack has half as many positions again, and
/// they must fit in 32 bits.
pub(crate) const MAX_OBJECTS: usize = 2_800_000_000;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Outcome {
    pub descriptor: Descriptor,
    /// The text of a `serialInfo` file, if one was asked for.
    pub serial_info: Option<String>,
    pub totals: Totals,
    /// The tables of the analyses that were switched on.
    pub tables: Vec<Table>,
    /// For each trial that was asked for, one for each of its sizes.
    pub agreements: Vec<Vec<Agreement>>,
}

impl Outcome {
    pub fn table(&self, schema: &TableSchema) -> Option<&Table> {
        self.tables.iter().find(|table| table.schema().name == schema.name)
    }

    /// For a table that several analyses write.
    pub(crate) fn add_rows(&mut self, rows: Table) -> Result<(), TableError> {
        match self.tables.iter_mut().find(|table| table.schema().name == rows.schema().name) {
            Some(table) => table.append(rows)?,
            None => self.tables.push(rows),
        }
        Ok(())
    }
}

/// The single numbers of a replay that a descriptor's header has no place for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Totals {
    /// The Unix second of the first request, that at which counting began, and that of the last
    /// request. In a sample they are the true log's, if that is known.
    pub first_second: u64,
    pub counted_from: u64,
    pub last_second: u64,
    /// The length of the periods by which its tables keep time.
    pub period_seconds: u64,
    /// The same for its table of reuses; 0 if it has none.
    pub reuse_period_seconds: u64,
    /// The bytes of every object that entered the stack, during pre-warming too. A larger cache
    /// never fills.
    pub stack_bytes: u64,
    /// The size of the largest of those. It and `exact_from` are 0 in a sample.
    pub largest_object: u64,
    /// A smaller cache would refuse more objects than the replay followed.
    pub exact_from: u64,
    pub observed: Observed,
    pub verdicts: Verdicts,
}

/// How the log's own hits and misses agree with the ids. A sample's are not scaled up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Verdicts {
    /// The logged hits of the last half to three quarters of the requests.
    pub late_hits: u64,
    pub late_hits_on_new_ids: u64,
    /// Requests for an object that had only just been served.
    pub quick_repeats: u64,
    pub quick_repeats_missed: u64,
}

/// What the real cache did, over the counted requests whose log line says hit or miss.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Observed {
    pub requests: u64,
    pub hits: u64,
    pub bytes: u64,
    /// The sum of `max(size, bytes)` over the misses.
    pub origin_bytes: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ReplayError {
    #[error("requests reached the stack out of time order")]
    OutOfOrder,
    #[error("one cache has more than {MAX_OBJECTS} distinct objects")]
    TooManyObjects,
    #[error(
        "a simulated cache takes at most {MAX_SIMULATED_OBJECTS} distinct objects; use --sample"
    )]
    TooManyToSimulate,
    #[error(
        "a sampled object stands for 16 PiB or more, which is too much to simulate; lower --sample"
    )]
    TooLargeToSimulate,
    #[error(transparent)]
    TooLarge(#[from] TooLarge),
    /// An analysis made a table that differs from the one that it declares.
    #[error(transparent)]
    Table(#[from] TableError),
}
