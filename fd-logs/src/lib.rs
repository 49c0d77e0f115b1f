//! Log bytes to requests: formats, selection and routing.
//!
//! A [`Scanner`] takes readers and gives columns. Opening files is the caller's job.

mod clock;
mod columns;
mod compression;
pub mod formats;
pub mod generate;
mod lines;
mod record;
mod rows;
mod rules;
mod scanner;
mod settings;
mod tally;
mod value;
mod words;

pub use clock::TimeUnit;
pub use compression::Compression;
pub use formats::Format;
pub use rows::{Column, Rows, Texts, Values};
pub use rules::{Rules, RulesError, SampleScales, Split};
pub use scanner::{LogFile, ScanError, Scanner, Sink};
pub use settings::{LogSettings, seconds};
pub use tally::{Lines, Tally};
