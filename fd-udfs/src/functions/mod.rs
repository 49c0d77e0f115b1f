//! SQL functions on descriptors. Their arguments are read as text, so that `1.1` stays exact.

mod aggregate;
mod concat;
mod mix;
mod scalar;

use std::fmt::Display;
use std::str::FromStr;
use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, LargeStringArray};
use datafusion::error::Result;
use datafusion::logical_expr::{AggregateUDF, ScalarUDF, Signature, TypeSignature, Volatility};
use fd_core::Descriptor;

use crate::columns::texts;
use crate::failure;
use aggregate::Aggregate;

pub(crate) fn scalars() -> Vec<Arc<ScalarUDF>> {
    scalar::all().into_iter().map(|function| Arc::new(function.into())).collect()
}

pub(crate) fn aggregates() -> Vec<Arc<AggregateUDF>> {
    vec![
        Arc::new(Aggregate::<fd_core::mix::Mix>::new().into()),
        Arc::new(Aggregate::<concat::Concat>::new().into()),
    ]
}

pub(crate) fn descriptor(text: &str) -> Result<Descriptor> {
    text.parse().map_err(|error| failure(format!("a value is not a descriptor: {error}")))
}

fn signature(counts: std::ops::RangeInclusive<usize>) -> Signature {
    Signature::one_of(counts.map(TypeSignature::Any).collect(), Volatility::Immutable)
}

struct Columns(Vec<LargeStringArray>);

/// One row of a call.
#[derive(Clone, Copy)]
struct Arguments<'a> {
    columns: &'a [LargeStringArray],
    row: usize,
}

impl Columns {
    fn new(arrays: &[ArrayRef]) -> Result<Self> {
        arrays.iter().map(|array| texts(array)).collect::<Result<_>>().map(Self)
    }

    fn rows(&self) -> impl Iterator<Item = Arguments<'_>> {
        (0..self.0.first().map_or(0, Array::len)).map(|row| Arguments { columns: &self.0, row })
    }
}

impl<'a> Arguments<'a> {
    /// `None` if it is null or left out.
    fn text(self, place: usize) -> Option<&'a str> {
        self.columns
            .get(place)
            .filter(|column| column.is_valid(self.row))
            .map(|column| column.value(self.row))
    }

    /// `default` is for one that is left out. A null is an error.
    fn parse<T: FromStr<Err: Display>>(self, place: usize, default: &str) -> Result<T, String> {
        let text = if place < self.columns.len() { self.text(place) } else { Some(default) };
        text.ok_or(format!("argument {} is null", place + 1))?
            .parse()
            .map_err(|error: T::Err| error.to_string())
    }

    /// A null is an error: it comes from a join that found no such class.
    fn descriptor(self) -> Result<Descriptor, String> {
        let text = self.text(0).ok_or("it has no descriptor")?;
        text.parse().map_err(|error| format!("it is not a descriptor: {error}"))
    }
}
