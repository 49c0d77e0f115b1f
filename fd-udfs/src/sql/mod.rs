//! Statements that we run in our own way: `COPY`, and subqueries that DataFusion would get wrong.

mod copy;
mod csv;
pub(crate) mod subqueries;
pub(crate) mod volatile;

pub(crate) use copy::CopyTo;
pub use csv::write_csv;
