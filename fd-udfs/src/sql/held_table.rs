//! The table that `CREATE TABLE … AS` makes. It counts against the memory limit until it is dropped.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::utils::memory::get_record_batch_memory_size;
use datafusion::datasource::MemTable;
use datafusion::error::Result;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryPool, MemoryReservation};
use datafusion::logical_expr::{Expr, TableType};
use datafusion::physical_plan::ExecutionPlan;

use crate::spool::Spool;

#[derive(Debug)]
pub(crate) struct HeldTable {
    table: MemTable,
    _memory: MemoryReservation,
}

impl HeldTable {
    pub(crate) fn new(rows: &Spool, pool: &Arc<dyn MemoryPool>) -> Result<Self> {
        let memory = MemoryConsumer::new("CREATE TABLE").register(pool);
        // It is measured before it is loaded, so that a refusal names what the whole table needs.
        let sizes = rows.iter().map(|batch| Ok(get_record_batch_memory_size(&batch?)));
        memory.try_grow(sizes.sum::<Result<usize>>()?)?;
        let batches = rows.iter().collect::<Result<_>>()?;
        Ok(Self { table: MemTable::try_new(rows.schema.clone(), vec![batches])?, _memory: memory })
    }
}

#[async_trait]
impl TableProvider for HeldTable {
    fn schema(&self) -> SchemaRef {
        self.table.schema()
    }

    fn table_type(&self) -> TableType {
        self.table.table_type()
    }

    async fn scan(
        &self,
        session: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        self.table.scan(session, projection, filters, limit).await
    }
}
