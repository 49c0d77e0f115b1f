//! What our aggregates share: a row for each class in, and one text out.

use std::fmt::Debug;
use std::hash::{Hash, Hasher};
use std::marker::PhantomData;
use std::ops::RangeInclusive;

use datafusion::arrow::array::ArrayRef;
use datafusion::arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::common::ScalarValue;
use datafusion::common::cast::as_large_binary_array;
use datafusion::error::Result;
use datafusion::logical_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion::logical_expr::{Accumulator, AggregateUDFImpl, Signature};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::arguments::{ArgumentError, Arguments, Columns, signature};
use crate::error::failure;

/// An aggregate's state. Its result, or its refusal, may not depend on the order or the grouping of
/// `add_row` and `merge_in`, since DataFusion chooses both.
pub(super) trait Sum:
    Clone + Debug + Default + Serialize + DeserializeOwned + Send + Sync + 'static
{
    const NAME: &str;
    const ARGUMENTS: RangeInclusive<usize>;
    /// The place of the argument that names a row in errors.
    const LABEL: usize;

    fn add_row(&mut self, row: Arguments<'_>, label: &str) -> Result<(), ArgumentError>;
    fn merge_in(&mut self, other: Self);
    /// `None` if it has had no row.
    fn result(self) -> Result<Option<String>>;
    fn bytes_held(&self) -> usize;
}

#[derive(Debug)]
pub(super) struct Aggregate<S>(Signature, PhantomData<S>);

impl<S: Sum> Aggregate<S> {
    pub(super) fn new() -> Self {
        Self(signature(S::ARGUMENTS), PhantomData)
    }
}

impl<S> PartialEq for Aggregate<S> {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl<S> Eq for Aggregate<S> {}

impl<S: Sum> Hash for Aggregate<S> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        S::NAME.hash(state);
    }
}

impl<S: Sum> AggregateUDFImpl for Aggregate<S> {
    fn name(&self) -> &str {
        S::NAME
    }

    fn signature(&self) -> &Signature {
        &self.0
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(DataType::LargeUtf8)
    }

    fn state_fields(&self, arguments: StateFieldsArgs<'_>) -> Result<Vec<FieldRef>> {
        Ok(vec![Field::new(format!("{}[sum]", arguments.name), DataType::LargeBinary, true).into()])
    }

    fn accumulator(&self, arguments: AccumulatorArgs<'_>) -> Result<Box<dyn Accumulator>> {
        if arguments.is_distinct {
            return Err(failure(format!("{} does not take DISTINCT", S::NAME)));
        }
        Ok(Box::new(Running(S::default())))
    }
}

#[derive(Debug)]
struct Running<S>(S);

impl<S: Sum> Accumulator for Running<S> {
    fn update_batch(&mut self, arguments: &[ArrayRef]) -> Result<()> {
        for row in Columns::new(arguments)?.rows() {
            let label = row.text(S::LABEL).unwrap_or("a class");
            self.0
                .add_row(row, label)
                .map_err(|cause| failure(format!("{}: {label}: {cause}", S::NAME)))?;
        }
        Ok(())
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        Ok(vec![ScalarValue::LargeBinary(Some(postcard::to_stdvec(&self.0).map_err(failure)?))])
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> Result<()> {
        for state in as_large_binary_array(&states[0])?.iter().flatten() {
            self.0.merge_in(postcard::from_bytes(state).map_err(failure)?);
        }
        Ok(())
    }

    // A window calls this again after more rows, so the sum is kept.
    fn evaluate(&mut self) -> Result<ScalarValue> {
        Ok(ScalarValue::LargeUtf8(self.0.clone().result()?))
    }

    fn size(&self) -> usize {
        size_of::<Self>() + self.0.bytes_held()
    }
}
