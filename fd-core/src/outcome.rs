//! What a replay gives.

use serde::{Deserialize, Serialize};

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
}

impl Outcome {
    pub fn table(&self, schema: &TableSchema) -> Option<&Table> {
        self.tables.iter().find(|table| table.schema().name == schema.name)
    }
}

/// The single numbers of a replay that a descriptor's header has no place for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Totals {
    /// The Unix second at which counting began.
    pub counted_from: u64,
    /// The bytes of every object that entered the stack, during pre-warming too. A larger cache
    /// never fills.
    pub stack_bytes: u64,
    pub observed: Observed,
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
    #[error(transparent)]
    TooLarge(#[from] TooLarge),
    /// An analysis made a table that differs from the one that it declares.
    #[error(transparent)]
    Table(#[from] TableError),
}
