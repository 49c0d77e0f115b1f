//! Our plan nodes. Each is a [`Step`]: plain data that says what to do to one partition's batches.
//! One logical node and one physical node carry them all.

mod contract;
mod exec;
mod logical;
mod ranges;
pub(crate) mod slices;
mod task;

pub(crate) use contract::{Layout, Spread, Step, from_json};
pub(crate) use exec::{StepExec, steps_in};
pub(crate) use logical::{StepPlanner, carried, carried_name, with_steps};
pub(crate) use task::Task;
