//! Log bytes to requests: formats, selection and routing.
//!
//! [`LogSettings`] are checked into [`Rules`]. A [`Scanner`] then takes readers and gives batches of
//! columns to a [`Sink`]. Opening files is the caller's job.
//!
//! ```text
//! bytes ─► lines ─► records ─────► kept and routed ─► columns
//!          `lines`  `formats`      `rules`            `rows`
//! ```

mod clock;
mod column;
mod compression;
mod date;
mod field;
pub mod formats;
pub mod generate;
mod id;
mod key;
mod lines;
mod not_logs;
mod record;
mod roles;
mod rows;
mod rules;
mod scanner;
mod settings;
mod simd;
mod slices;
mod tally;
mod trial;
mod validation;

pub use clock::TimeUnit;
pub use column::{Column, Texts, Values};
pub use compression::{is_compressed, unpack, unpacked_name};
pub use date::DateOrder;
pub use formats::Format;
pub use key::{IgnoredQuery, SliceSize, Tier};
pub use not_logs::is_named_like_no_log;
pub use record::Skip;
pub use roles::ColumnChoice;
pub use rows::Rows;
pub use rules::{Groups, Rules, RulesError, SqlSplit, UNGROUPED, sample_hash};
pub use scanner::{LogFile, ScanError, Scanner, Sink, Skips, TableRows, TextCells};
pub use settings::{
    Attempt, Combine, LogSettings, Network, Reading, Route, Routing, Selection, Split, SplitBy,
    UnixTime,
};
pub use tally::{Lines, MalformedLine, Tally};
