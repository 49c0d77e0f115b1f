//! Functions of one descriptor. A null descriptor gives null.
//!
//! ```sql
//! SELECT fd_hit_ratio(fd_scale(descriptor, 3), '100GiB') FROM read_stdtime('run');
//! ```

use std::hash::{Hash, Hasher};
use std::ops::RangeInclusive;

use bytesize::ByteSize;
use datafusion::arrow::array::new_empty_array;
use datafusion::arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::error::Result;
use datafusion::logical_expr::{ColumnarValue, ScalarFunctionArgs, ScalarUDFImpl, Signature};
use fd_core::curve::{Fleet, MissCurve};
use fd_core::descriptor::curve::Axis;
use fd_core::traffic::Metric;
use fd_core::{GapRule, Header, Share};

use super::arguments::{ArgumentError, Arguments, Columns, DESCRIPTOR, invalid, signature};
use crate::error::failure;

/// Each of these functions takes at most one argument after its descriptor.
const SECOND: usize = 1;

type Answer = Result<ScalarValue, ArgumentError>;
type Body = fn(Arguments<'_>) -> Answer;

#[derive(Debug)]
pub(super) struct Scalar {
    name: &'static str,
    signature: Signature,
    returns: DataType,
    body: Body,
}

pub(super) fn all() -> Vec<Scalar> {
    use DataType::{Float64, LargeUtf8, UInt64};
    let function = |name, counts: RangeInclusive<usize>, returns, body: Body| Scalar {
        name,
        signature: signature(counts),
        returns,
        body,
    };
    vec![
        function("fd_scale", 2..=2, LargeUtf8, scale),
        function("fd_resize", 2..=2, LargeUtf8, resize),
        function("fd_thin", 2..=2, LargeUtf8, thin),
        function("fd_stdspace", 1..=2, LargeUtf8, |row| curve(row, Axis::Mib)),
        function("fd_stdcount", 1..=2, LargeUtf8, |row| curve(row, Axis::Objects)),
        function("fd_hit_ratio", 2..=2, Float64, |row| estimate(row, Metric::Requests)),
        function("fd_byte_hit_ratio", 2..=2, Float64, |row| estimate(row, Metric::Bytes)),
        function("fd_header", 2..=2, UInt64, header),
    ]
}

fn text(value: impl ToString) -> Answer {
    Ok(ScalarValue::LargeUtf8(Some(value.to_string())))
}

fn scale(row: Arguments<'_>) -> Answer {
    text(row.descriptor()?.scaled(row.parse(SECOND)?).map_err(invalid)?)
}

fn resize(row: Arguments<'_>) -> Answer {
    let Share(share) = row.parse(SECOND)?;
    text(row.descriptor()?.resized(share).map_err(invalid)?)
}

fn thin(row: Arguments<'_>) -> Answer {
    text(row.descriptor()?.thinned(row.parse(SECOND)?, GapRule::AtLeast).map_err(invalid)?)
}

fn curve(row: Arguments<'_>, axis: Axis) -> Answer {
    let icp = row.parse_or(SECOND, "false")?;
    text(row.descriptor()?.curve(axis, icp))
}

fn estimate(row: Arguments<'_>, metric: Metric) -> Answer {
    let ByteSize(size) = row.parse(SECOND)?;
    let curve = MissCurve::of_descriptor(&row.descriptor()?);
    Ok(Fleet::of_one(&curve).at(size).ratio(metric).into())
}

fn header(row: Arguments<'_>) -> Answer {
    let header = Header::of_text(row.text(DESCRIPTOR).unwrap_or_default())?;
    let mut numbers = Header::NAMES.into_iter().zip(header.numbers());
    match numbers.find(|(name, _)| Some(*name) == row.text(SECOND)) {
        Some((_, number)) => Ok(number.into()),
        None => Err(invalid(format!("expected one of {}", Header::NAMES.join(", ")))),
    }
}

impl PartialEq for Scalar {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Scalar {}

impl Hash for Scalar {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

impl ScalarUDFImpl for Scalar {
    fn name(&self) -> &str {
        self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(self.returns.clone())
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let arrays: Vec<_> = call
            .args
            .into_iter()
            .map(|value| value.into_array(call.number_rows))
            .collect::<Result<_>>()?;
        let value = |row: Arguments<'_>| match row.text(DESCRIPTOR) {
            Some(_) => (self.body)(row).map_err(|cause| failure(format!("{}: {cause}", self.name))),
            None => ScalarValue::try_new_null(&self.returns),
        };
        let values: Vec<_> = Columns::new(&arrays)?.rows().map(value).collect::<Result<_>>()?;
        if values.is_empty() {
            return Ok(ColumnarValue::Array(new_empty_array(&self.returns)));
        }
        Ok(ColumnarValue::Array(ScalarValue::iter_to_array(values)?))
    }
}
