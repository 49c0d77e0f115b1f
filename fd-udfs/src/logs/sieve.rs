//! The SQL that is applied to logs as they are parsed: a `--split-by`, and then a `WHERE`.

use std::sync::Arc;

use datafusion::arrow::array::{Array, AsArray, BooleanArray, RecordBatch};
use datafusion::arrow::compute::{filter, filter_record_batch};
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::error::Result;
use datafusion::logical_expr::Expr;
use datafusion::physical_expr::PhysicalExpr;
use fd_logs::{Rows, Rules, Skip, Skips, Tally};

use super::batches;
use super::classifier::Classifier;
use super::compile::physical;
use crate::error::failure;

pub(super) struct Sieve {
    /// The schema of the rows that the sieve takes and gives.
    pub(super) schema: SchemaRef,
    classifier: Option<Classifier>,
    condition: Option<Arc<dyn PhysicalExpr>>,
}

impl Sieve {
    pub(super) fn new(rules: &Rules, schema: SchemaRef, condition: Option<Expr>) -> Result<Self> {
        Ok(Self {
            classifier: Classifier::new(rules, &schema)?,
            condition: condition.map(|condition| physical(condition, &schema)).transpose()?,
            schema,
        })
    }

    /// The rows that pass, in these columns. A row passes a condition only where that is true, not null.
    pub(super) fn sift(
        &self,
        rows: Rows,
        projection: &[usize],
        tally: &mut Tally,
    ) -> Result<(RecordBatch, Skips)> {
        let mut batch = batches::batch(rows, &self.schema)?;
        if self.classifier.is_none() && self.condition.is_none() {
            return Ok((batch.project(projection)?, None));
        }
        let mut skips = vec![None; batch.num_rows()];
        let mut values = None;
        if let Some(classifier) = &self.classifier {
            let of_rows;
            (batch, of_rows) = classifier.classify(&batch)?;
            for (row, skip) in skips.iter_mut().enumerate() {
                *skip = of_rows.is_null(row).then_some(Skip::NothingToSplitBy);
            }
            values = Some(of_rows);
        }
        if let Some(condition) = &self.condition {
            let verdicts = condition.evaluate(&batch)?.into_array(batch.num_rows())?;
            let verdicts = verdicts
                .as_boolean_opt()
                .ok_or_else(|| failure("the condition is not true or false"))?;
            for (skip, verdict) in skips.iter_mut().zip(verdicts) {
                *skip = skip.or((verdict != Some(true)).then_some(Skip::Where));
            }
        }
        let passed = BooleanArray::from(skips.iter().map(Option::is_none).collect::<Vec<_>>());
        if let Some((classifier, values)) = self.classifier.as_ref().zip(values) {
            classifier.count(
                &filter_record_batch(&batch, &passed)?,
                filter(&values, &passed)?.as_string(),
                tally,
            )?;
        }
        Ok((filter_record_batch(&batch.project(projection)?, &passed)?, Some(skips)))
    }
}
