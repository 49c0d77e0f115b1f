//! The arguments of a function of descriptors. All are read as text, so that `1.1` stays exact.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::str::FromStr;

use datafusion::arrow::array::{Array, ArrayRef, LargeStringArray};
use datafusion::error::Result;
use datafusion::logical_expr::{Signature, TypeSignature, Volatility};
use fd_core::Descriptor;

use crate::columns::texts;

/// Every function takes its descriptor first.
pub(super) const DESCRIPTOR: usize = 0;

/// Why a row of arguments has no result.
#[derive(Debug, thiserror::Error)]
pub(super) enum ArgumentError {
    /// It comes from a join that found no such class.
    #[error("it has no descriptor")]
    NoDescriptor,
    #[error("it is not a descriptor: {0}")]
    NotADescriptor(#[from] fd_core::text::LineError),
    #[error("argument {} is null", .0 + 1)]
    Null(usize),
    #[error("{0}")]
    Invalid(String),
}

pub(super) fn invalid(cause: impl Display) -> ArgumentError {
    ArgumentError::Invalid(cause.to_string())
}

/// For any types, in any of these numbers.
pub(super) fn signature(counts: RangeInclusive<usize>) -> Signature {
    Signature::one_of(counts.map(TypeSignature::Any).collect(), Volatility::Immutable)
}

pub(super) struct Columns(Vec<LargeStringArray>);

/// One row of a call.
#[derive(Clone, Copy)]
pub(super) struct Arguments<'a> {
    columns: &'a [LargeStringArray],
    row: usize,
}

impl Columns {
    pub(super) fn new(arrays: &[ArrayRef]) -> Result<Self> {
        arrays.iter().map(|array| texts(array)).collect::<Result<_>>().map(Self)
    }

    pub(super) fn rows(&self) -> impl Iterator<Item = Arguments<'_>> {
        (0..self.0.first().map_or(0, Array::len)).map(|row| Arguments { columns: &self.0, row })
    }
}

impl<'a> Arguments<'a> {
    /// `None` if it is null or left out.
    pub(super) fn text(self, place: usize) -> Option<&'a str> {
        let column = self.columns.get(place)?;
        column.is_valid(self.row).then(|| column.value(self.row))
    }

    pub(super) fn parse<T: FromStr<Err: Display>>(self, place: usize) -> Result<T, ArgumentError> {
        self.text(place).ok_or(ArgumentError::Null(place))?.parse().map_err(invalid)
    }

    /// `default` is for an argument that is left out. A null is still an error.
    pub(super) fn parse_or<T: FromStr<Err: Display>>(
        self,
        place: usize,
        default: &str,
    ) -> Result<T, ArgumentError> {
        if place < self.columns.len() {
            self.parse(place)
        } else {
            default.parse().map_err(invalid)
        }
    }

    pub(super) fn descriptor(self) -> Result<Descriptor, ArgumentError> {
        Ok(self.text(DESCRIPTOR).ok_or(ArgumentError::NoDescriptor)?.parse()?)
    }
}
