//! Descriptors in SQL: reading them, flattening them, and the configs that combine them.

pub(crate) mod configs;
mod flatten;
mod profiles;
mod read;
pub(crate) mod row;

pub(crate) use flatten::{Flatten, descriptor_rows, t2c, t2s};
pub(crate) use profiles::{ReadProfiles, read_profiles};
pub(crate) use read::{ReadStdtime, read_stdtime};
