//! The rows in which parcels travel.

use std::sync::LazyLock;

use datafusion::arrow::array::{AsArray, BinaryArray, RecordBatch};
use datafusion::arrow::datatypes::{
    DataType, Field, Schema, SchemaRef, UInt8Type, UInt32Type, UInt64Type,
};
use datafusion::error::Result;

use super::routes::ROUTE;
use crate::error::failure;

/// A batch of pieces is then about as large as one of requests.
pub(super) const PIECE_BYTES: usize = 128;

pub(crate) fn schema() -> SchemaRef {
    static SCHEMA: LazyLock<SchemaRef> = LazyLock::new(|| {
        let columns = [
            (ROUTE, DataType::UInt32),
            ("stage", DataType::UInt8),
            ("label", DataType::Binary),
            ("length", DataType::UInt64),
            ("offset", DataType::UInt64),
            ("content", DataType::Binary),
        ];
        Schema::new(columns.map(|(name, kind)| Field::new(name, kind, false)).to_vec()).into()
    });
    SCHEMA.clone()
}

pub(super) struct Pieces<'a> {
    pub(super) route: &'a [u32],
    /// Says which step is to open the parcel.
    pub(super) stage: &'a [u8],
    pub(super) label: &'a BinaryArray,
    /// These are the whole parcel's length, and where the piece begins in it.
    pub(super) length: &'a [u64],
    pub(super) offset: &'a [u64],
    pub(super) content: &'a BinaryArray,
}

impl<'a> Pieces<'a> {
    pub(super) fn of(batch: &'a RecordBatch) -> Result<Self> {
        Self::find_columns(batch).ok_or_else(|| failure("a step's input is not parcels"))
    }

    fn find_columns(batch: &'a RecordBatch) -> Option<Self> {
        let [route, stage, label, length, offset, content] = batch.columns() else { return None };
        Some(Self {
            route: route.as_primitive_opt::<UInt32Type>()?.values(),
            stage: stage.as_primitive_opt::<UInt8Type>()?.values(),
            label: label.as_binary_opt()?,
            length: length.as_primitive_opt::<UInt64Type>()?.values(),
            offset: offset.as_primitive_opt::<UInt64Type>()?.values(),
            content: content.as_binary_opt()?,
        })
    }

    /// Whether this row has the piece that follows the row before it.
    #[inline]
    pub(super) fn continues(&self, row: usize) -> bool {
        self.offset[row] == self.offset[row - 1] + PIECE_BYTES as u64
            && (self.route[row], self.stage[row]) == (self.route[row - 1], self.stage[row - 1])
            && self.label.value(row) == self.label.value(row - 1)
    }
}
