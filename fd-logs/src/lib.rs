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
mod lines;
mod record;
mod roles;
mod rows;
mod rules;
mod scanner;
mod settings;
mod simd;
mod tally;

pub use clock::TimeUnit;
pub use column::{Column, Texts, Values};
pub use compression::Compression;
pub use date::DateOrder;
pub use formats::Format;
pub use roles::ColumnChoice;
pub use rows::Rows;
pub use rules::{Rules, RulesError};
pub use scanner::{LogFile, ScanError, Scanner, Sink};
pub use settings::{
    Attempt, Combine, LogSettings, Network, Reading, Route, Routing, Selection, Split, UnixTime,
};
pub use tally::{Lines, MalformedLine, Tally};
