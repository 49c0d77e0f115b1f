//! Descriptors in SQL: reading them, flattening them, and the configs that combine them.

pub(crate) mod configs;
mod flatten;
mod read;
pub(crate) mod row;

pub(crate) use flatten::{Flatten, descriptor_rows, t2c, t2s};
pub(crate) use read::{ReadStdtime, read_stdtime};
