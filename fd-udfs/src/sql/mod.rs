//! Statements that we run in our own way: `COPY`, and subqueries that DataFusion would get wrong.

mod copy;
mod csv;
mod held_table;
pub(crate) mod limits;
pub(crate) mod subqueries;
pub(crate) mod volatile;

pub(crate) use copy::CopyTo;
pub use csv::write_csv;
pub(crate) use held_table::HeldTable;
pub use limits::{MAX_JOB_BYTES, STACK_BYTES};
