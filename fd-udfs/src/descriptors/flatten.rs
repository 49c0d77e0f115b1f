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
use fd_core::curve::{Axis, Point};
use fd_core::{Descriptor, Row, TooLarge};
use serde::{Deserialize, Serialize};

use crate::columns::{filled, texts};
use crate::functions::descriptor;
use crate::sql::Call;
use crate::step::{Step, Task, Work, with_steps};
use crate::{Ledger, failure};

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) enum Flatten {
    Rows,
    Space { icp: bool },
    Count { icp: bool },
}

impl Flatten {
    pub(crate) fn plan(self, call: &mut Call<'_>) -> Result<LogicalPlan> {
        let input = call.descriptors()?;
        let class = if input.schema().has_column_with_unqualified_name("class") {
            ident("class")
        } else {
            lit("0").alias("class")
        };
        let input =
            LogicalPlanBuilder::from(input).project([class, ident("descriptor")])?.build()?;
        with_steps("Flatten", input, &[Step::Flatten(self)])
    }

    fn rows(self, class: &str, descriptor: &Descriptor) -> Result<RecordBatch> {
        let mut columns = match self {
            Self::Rows => {
                let column = |place| {
                    UInt64Array::from_iter_values(
                        descriptor.rows.iter().map(|row| row.numbers()[place]),
                    )
                };
                Row::NAMES
                    .into_iter()
                    .enumerate()
                    .map(|(place, name)| (name, Arc::new(column(place)) as ArrayRef))
                    .collect()
            }
            Self::Space { icp } => curve("distance_mib", descriptor, Axis::Mib, icp)?,
            Self::Count { icp } => curve("distance_objects", descriptor, Axis::Objects, icp)?,
        };
        columns
            .insert(0, ("class", Arc::new(StringArray::new_repeated(class, columns[0].1.len()))));
        Ok(RecordBatch::try_from_iter(columns)?)
    }
}

fn curve(
    distance: &'static str,
    descriptor: &Descriptor,
    axis: Axis,
    icp: bool,
) -> Result<Vec<(&'static str, ArrayRef)>> {
    let curve = descriptor.curve(axis, icp);
    let whole = |of: fn(&Point) -> i128| -> Result<ArrayRef> {
        let numbers: Result<Vec<i64>, _> =
            curve.points.iter().map(|point| of(point).try_into()).collect();
        Ok(Arc::new(Int64Array::from(numbers.map_err(|_| failure(TooLarge))?)))
    };
    let percent = |of: &dyn Fn(&Point) -> f64| {
        Arc::new(Float64Array::from_iter_values(curve.points.iter().map(of))) as ArrayRef
    };
    Ok(vec![
        (distance, whole(|point| point.distance.into())?),
        ("hits", whole(|point| point.hits)?),
        ("hit_percent", percent(&|point| curve.hit_percent(point))),
        ("hit_bytes", whole(|point| point.hit_bytes)?),
        ("byte_hit_percent", percent(&|point| curve.byte_hit_percent(point))),
    ])
}

impl Work for Flatten {
    fn name(&self) -> &'static str {
        "FlattenDescriptorsExec"
    }

    fn detail(&self) -> String {
        format!("{self:?}")
    }

    fn schema(&self, _: &Schema) -> Result<SchemaRef> {
        Ok(self.rows("", &Descriptor::default())?.schema())
    }

    fn run(&self, task: &mut Task) -> Result<Ledger> {
        while let Some(batch) = task.next()? {
            let (classes, descriptors) =
                (texts(filled(&batch, "class")?)?, texts(filled(&batch, "descriptor")?)?);
            for (class, text) in classes.iter().flatten().zip(descriptors.iter().flatten()) {
                task.send(self.rows(class, &descriptor(text)?)?)?;
            }
        }
        Ok(Ledger::default())
    }
}
