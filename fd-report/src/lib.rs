//! Answers to "how much cache do I need?": as a table, as JSON, and as a page of charts.
//!
//! A [`Subject`] is loaded from a run or from descriptors. [`answer`] gives the rows that answer a
//! [`Question`] about it, which [`text`] lays out; [`page`] writes the report.

mod answers;
mod cache;
mod calibration;
mod cautions;
mod fleet;
mod legend;
mod load;
mod page;
mod planned;
mod question;
mod sharing;
mod subject;
mod table;
pub mod units;

pub use answers::{AnswerRow, Figures, NEGATIVE_BYTES, WarmFigures, answer};
pub use cache::{Cache, Modelled};
pub use calibration::Calibrated;
pub use cautions::{doubts, left_out, pooling};
pub use fd_core::Target;
pub use load::{Detail, LoadError, Scope};
pub use page::{Choices, page};
pub use planned::{Planned, out_of_reach};
pub use question::Question;
pub use subject::Subject;
pub use table::{table, text};
