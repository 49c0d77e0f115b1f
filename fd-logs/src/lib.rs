//! Log bytes to requests: formats, selection and routing.
//!
//! [`LogSettings`] are checked into [`Rules`]. A [`survey`] of the first lines of some files then finds
//! which field is which, and audits the ids. A [`Scanner`] takes readers and gives batches of columns
//! to a [`Sink`]. Opening files is the caller's job.
//!
//! ```text
//! bytes ─► text ───► lines ─► records ─► kept and routed ─► columns
//!          `unwrap`  `lines`  `formats`  `rules`            `rows`
//!             └─► heads ─► findings ─┘
//!                 `survey`, `witness`
//! ```

mod clock;
mod column;
mod compression;
mod copies;
mod date;
mod delimited;
mod field;
mod findings;
pub mod formats;
pub mod generate;
mod head;
mod header;
mod id;
mod json;
mod key;
mod lines;
mod not_logs;
mod path_part;
mod record;
mod roles;
mod rows;
mod rules;
mod scanner;
mod settings;
mod simd;
mod sizes;
mod slices;
mod survey;
mod tally;
mod unwrap;
mod url;
mod validation;
mod verdict;
mod witness;

pub use clock::TimeUnit;
pub use column::{Column, Texts, Values};
pub use compression::{is_compressed, unpack, unpacked_name};
pub use date::DateOrder;
pub use formats::Format;
pub use head::{HEAD_BYTES, read_head};
pub use header::Header;
pub use key::{IgnoredPath, IgnoredQuery, SliceSize, Tier};
pub use not_logs::is_named_like_no_log;
pub use path_part::PathPart;
pub use record::{Record, Skip};
pub use roles::ColumnChoice;
pub use rows::Rows;
pub use rules::{Groups, Rules, RulesError, SqlSplit, UNGROUPED, sample_hash};
pub use scanner::{LogFile, ScanError, Scanner, Sink, Skips, TableRows, TextCells};
pub use settings::{
    Attempt, Combine, LogSettings, Network, Reading, Route, Routing, Selection, Split, SplitBy,
    UnixTime,
};
pub use survey::{Detected, Head, Heads, Reach, Unsettled, advice_for_unknown, lack_hosts, survey};
pub use tally::{Lines, MalformedLine, Tally};
pub use witness::Sample;
