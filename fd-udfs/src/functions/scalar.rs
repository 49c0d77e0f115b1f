//! Functions of one descriptor. A null descriptor gives null.
//!
//! ```sql
//! SELECT fd_hit_ratio(fd_scale(descriptor, 3), '100GiB') FROM read_stdtime('run');
//! ```

use std::hash::{Hash, Hasher};
use std::ops::RangeInclusive;

use bytesize::ByteSize;
use datafusion::arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::error::Result;
use datafusion::logical_expr::{ColumnarValue, ScalarFunctionArgs, ScalarUDFImpl, Signature};
use fd_core::curve::Axis;
use fd_core::sizing::Sizing;
use fd_core::{GapRule, Header, Share};

use super::{Arguments, Columns, signature};
use crate::failure;

type Body = fn(Arguments<'_>) -> Result<ScalarValue, String>;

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
        function("fd_scale", 2..=2, LargeUtf8, |row| {
            text(row.descriptor()?.scaled(row.parse(1, "")?))
        }),
        function("fd_resize", 2..=2, LargeUtf8, |row| {
            text(row.descriptor()?.resized(row.parse::<Share>(1, "")?.0))
        }),
        function("fd_thin", 2..=2, LargeUtf8, |row| {
            text(row.descriptor()?.thinned(row.parse(1, "")?, GapRule::AtLeast))
        }),
        function("fd_stdspace", 1..=2, LargeUtf8, |row| curve(row, Axis::Mib)),
        function("fd_stdcount", 1..=2, LargeUtf8, |row| curve(row, Axis::Objects)),
        function("fd_hit_ratio", 2..=2, Float64, |row| Ok(estimate(row)?.hit_ratio.into())),
        function("fd_byte_hit_ratio", 2..=2, Float64, |row| {
            Ok(estimate(row)?.byte_hit_ratio.into())
        }),
        function("fd_header", 2..=2, UInt64, header),
    ]
}

fn text(result: Result<impl ToString, impl ToString>) -> Result<ScalarValue, String> {
    result
        .map(|value| ScalarValue::LargeUtf8(Some(value.to_string())))
        .map_err(|error| error.to_string())
}

fn curve(row: Arguments<'_>, axis: Axis) -> Result<ScalarValue, String> {
    Ok(ScalarValue::LargeUtf8(Some(
        row.descriptor()?.curve(axis, row.parse(1, "false")?).to_string(),
    )))
}

fn estimate(row: Arguments<'_>) -> Result<fd_core::sizing::Answer, String> {
    Ok(Sizing::estimated(&row.descriptor()?).at(row.parse::<ByteSize>(1, "")?.0))
}

fn header(row: Arguments<'_>) -> Result<ScalarValue, String> {
    let header =
        Header::of_text(row.text(0).unwrap_or_default()).map_err(|error| error.to_string())?;
    let place = Header::NAMES.iter().position(|name| Some(*name) == row.text(1));
    place
        .map(|place| header.numbers()[place].into())
        .ok_or_else(|| format!("expected one of {}", Header::NAMES.join(", ")))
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
        let value = |row: Arguments<'_>| match row.text(0) {
            Some(_) => (self.body)(row).map_err(|cause| failure(format!("{}: {cause}", self.name))),
            None => ScalarValue::try_new_null(&self.returns),
        };
        let values: Vec<_> = Columns::new(&arrays)?.rows().map(value).collect::<Result<_>>()?;
        Ok(ColumnarValue::Array(match values.is_empty() {
            true => datafusion::arrow::array::new_empty_array(&self.returns),
            false => ScalarValue::iter_to_array(values)?,
        }))
    }
}
