//! SQL functions on descriptors.

mod aggregate;
mod arguments;
mod concat;
mod estimate;
mod mix;
mod scalar;

use std::sync::Arc;

use datafusion::error::Result;
use datafusion::logical_expr::{AggregateUDF, ScalarUDF};
use fd_core::Descriptor;

use crate::error::failure;
use aggregate::Aggregate;

pub(crate) fn scalars() -> Vec<Arc<ScalarUDF>> {
    scalar::all().into_iter().map(|function| Arc::new(function.into())).collect()
}

pub(crate) fn aggregates() -> Vec<Arc<AggregateUDF>> {
    vec![
        Arc::new(Aggregate::<fd_core::descriptor::mix::Mix>::new().into()),
        Arc::new(Aggregate::<estimate::Terms>::new().into()),
        Arc::new(Aggregate::<concat::Concat>::new().into()),
    ]
}

pub(crate) fn parse_descriptor(text: &str) -> Result<Descriptor> {
    text.parse().map_err(|error| failure(format!("a value is not a descriptor: {error}")))
}
