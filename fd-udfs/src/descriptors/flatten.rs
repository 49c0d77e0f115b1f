//! `descriptor_rows(relation)`, `t2s(relation)` and `t2c(relation)`: descriptors as flat rows.
//!
//! ```sql
//! SELECT class, min(distance_mib) FROM t2s('run') WHERE hit_percent >= 50 GROUP BY class;
//! ```

use std::sync::Arc;

use datafusion::arrow::array::{
    ArrayRef, Float64Array, Int64Array, RecordBatch, StringArray, UInt64Array,
};
use datafusion::arrow::datatypes::{Schema, SchemaRef};
use datafusion::error::Result;
use datafusion::logical_expr::{LogicalPlan, LogicalPlanBuilder, ident, lit};
use fd_core::descriptor::curve::{Axis, Curve, Point};
use fd_core::{Descriptor, Row, TooLarge};
use serde::{Deserialize, Serialize};

use super::read::read_stdtime;
use crate::call::Call;
use crate::columns::{filled, texts};
use crate::error::failure;
use crate::functions::parse_descriptor;
use crate::ledger::Ledger;
use crate::step::{Step, Task, with_steps};

type NamedColumns = Vec<(&'static str, ArrayRef)>;

pub(crate) fn descriptor_rows(call: &mut Call<'_>) -> Result<LogicalPlan> {
    Flatten::Rows.plan(call)
}

pub(crate) fn t2s(call: &mut Call<'_>) -> Result<LogicalPlan> {
    Flatten::Space { icp: call.switch("icp")? }.plan(call)
}

pub(crate) fn t2c(call: &mut Call<'_>) -> Result<LogicalPlan> {
    Flatten::Count { icp: call.switch("icp")? }.plan(call)
}

/// The step that turns each descriptor into its own rows, or into the points of a curve.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) enum Flatten {
    Rows,
    Space { icp: bool },
    Count { icp: bool },
}

impl Flatten {
    pub(crate) const NAME: &str = "FlattenDescriptorsExec";

    /// Its source is a location, or a relation with a `descriptor` column.
    fn plan(self, call: &mut Call<'_>) -> Result<LogicalPlan> {
        let input = if call.has_value_next() { read_stdtime(call)? } else { call.relation()? };
        let class = if input.schema().has_column_with_unqualified_name("class") {
            ident("class")
        } else {
            lit("0").alias("class")
        };
        let input = LogicalPlanBuilder::from(input).project([class, ident("descriptor")])?;
        with_steps("Flatten", input.build()?, vec![Arc::new(self)])
    }

    fn rows(self, class: &str, descriptor: &Descriptor) -> Result<RecordBatch> {
        let mut columns = match self {
            Self::Rows => row_columns(descriptor),
            Self::Space { icp } => {
                curve_columns("distance_mib", &descriptor.curve(Axis::Mib, icp))?
            }
            Self::Count { icp } => {
                curve_columns("distance_objects", &descriptor.curve(Axis::Objects, icp))?
            }
        };
        let rows = columns.first().map_or(0, |(_, column)| column.len());
        columns.insert(0, ("class", Arc::new(StringArray::new_repeated(class, rows))));
        Ok(RecordBatch::try_from_iter(columns)?)
    }
}

fn row_columns(descriptor: &Descriptor) -> NamedColumns {
    let column = |(place, name): (usize, &'static str)| {
        let numbers = descriptor.rows.iter().map(|row| row.numbers()[place]);
        (name, Arc::new(UInt64Array::from_iter_values(numbers)) as ArrayRef)
    };
    Row::NAMES.into_iter().enumerate().map(column).collect()
}

fn curve_columns(distance_name: &'static str, curve: &Curve) -> Result<NamedColumns> {
    let whole = |of: fn(&Point) -> i128| -> Result<ArrayRef> {
        let numbers: Result<Vec<i64>, _> =
            curve.points.iter().map(|point| of(point).try_into()).collect();
        Ok(Arc::new(Int64Array::from(numbers.map_err(|_| failure(TooLarge))?)))
    };
    let percent = |of: fn(&Curve, &Point) -> f64| -> ArrayRef {
        Arc::new(Float64Array::from_iter_values(curve.points.iter().map(|point| of(curve, point))))
    };
    Ok(vec![
        (distance_name, whole(|point| point.distance.into())?),
        ("hits", whole(|point| point.hits)?),
        ("hit_percent", percent(Curve::hit_percent)),
        ("hit_bytes", whole(|point| point.hit_bytes)?),
        ("byte_hit_percent", percent(Curve::byte_hit_percent)),
    ])
}

impl Step for Flatten {
    fn name(&self) -> &'static str {
        Self::NAME
    }

    fn detail(&self) -> String {
        format!("{self:?}")
    }

    fn schema(&self, _: &Schema) -> Result<SchemaRef> {
        Ok(self.rows("", &Descriptor::default())?.schema())
    }

    fn run(&self, task: &mut Task) -> Result<Ledger> {
        while let Some(batch) = task.next()? {
            let classes = texts(filled(&batch, "class")?)?;
            let descriptors = texts(filled(&batch, "descriptor")?)?;
            for (class, text) in classes.iter().flatten().zip(descriptors.iter().flatten()) {
                task.send(self.rows(class, &parse_descriptor(text)?)?)?;
            }
        }
        Ok(Ledger::default())
    }
}
