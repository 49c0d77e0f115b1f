//! Puts answers into words: as a table, as JSON, and as a page of charts.
//!
//! A [`Subject`] is loaded from a run or from descriptors. [`answer`] gives the rows that answer a
//! [`Question`] about it, which [`text`] lays out; [`page`] writes the report. Every figure about
//! a cache comes from an [`Answer`](fd_core::curve::Answer), and none is worked out here.

mod answers;
mod cache;
mod calibration;
mod cautions;
mod cells;
mod explained;
mod group;
mod index;
mod json;
mod legend;
mod load;
mod note;
mod page;
mod planned;
mod question;
mod sentences;
mod subject;
mod table;
mod text;
pub mod units;

pub use answers::{AnswerRow, Finding, answer};
pub use calibration::Calibrated;
pub use cautions::{doubts, left_out, pooling};
pub use explained::Explained;
pub use fd_core::Target;
pub use json::json;
pub use legend::NEGATIVE_BYTES;
pub use load::{LoadError, Scope};
pub use page::{Choices, page, page_of_explanation};
pub use planned::Planned;
pub use question::Question;
pub use subject::Subject;
pub use table::table;
pub use text::{detailed_text, text};
