//! A `WHERE` on logs, applied as they are parsed.

use std::sync::Arc;

use datafusion::arrow::array::{AsArray, BooleanArray, RecordBatch};
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::DFSchema;
use datafusion::error::Result;
use datafusion::logical_expr::Expr;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::prelude::SessionContext;

use crate::error::failure;

pub(super) struct Condition(Arc<dyn PhysicalExpr>);

impl Condition {
    pub(super) fn new(expression: Expr, schema: &SchemaRef) -> Result<Self> {
        let schema = DFSchema::try_from(schema.clone())?;
        SessionContext::new().create_physical_expr(expression, &schema).map(Self)
    }

    pub(super) fn parse(sql: &str, schema: &SchemaRef) -> Result<Self> {
        let columns = DFSchema::try_from(schema.clone())?;
        Self::new(SessionContext::new().parse_sql_expr(sql, &columns)?, schema)
    }

    /// A row passes only where this is true, not null.
    pub(super) fn test(&self, rows: &RecordBatch) -> Result<BooleanArray> {
        let verdicts = self.0.evaluate(rows)?.into_array(rows.num_rows())?;
        let verdicts = verdicts.as_boolean_opt().cloned();
        verdicts.ok_or_else(|| failure("the condition is not true or false"))
    }
}

/// In the form that the scanner counts by.
pub(super) fn passed(verdicts: &BooleanArray) -> Vec<bool> {
    verdicts.iter().map(|verdict| verdict == Some(true)).collect()
}
