//! Answers to "how much cache do I need?": as a table, as JSON, and as a page of charts.

mod answers;
mod fleet;
mod page;
mod subject;
mod table;
pub mod units;

pub use answers::{Line, Question, answer};
pub use page::page;
pub use subject::{Cache, Subject, natural_order, pooling};
pub use table::{table, text};
