//! What a step must say and do.

use std::any::Any;
use std::fmt::Debug;
use std::sync::Arc;

use datafusion::arrow::datatypes::{Schema, SchemaRef};
use datafusion::error::Result;
use datafusion::physical_expr::PhysicalExpr;
use fd_settings::Unused;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::task::Task;
use crate::error::failure;
use crate::ledger::{Ledger, ReplayId};

/// A new step is also listed in `registry.rs`, so that an executor can decode it.
pub(crate) trait Step: Any + Debug + ToJson + Send + Sync {
    fn name(&self) -> &'static str;

    /// What `EXPLAIN` shows after the name.
    fn detail(&self) -> String;

    /// The columns that it makes from those of its input.
    fn schema(&self, input: &Schema) -> Result<SchemaRef>;

    /// `None` if any partitioning and order will do.
    fn layout(&self, _input: &Schema) -> Result<Option<Layout>> {
        Ok(None)
    }

    /// Whether its rows spread evenly over many values of its layout's key, and are sorted by that key first.
    fn has_even_keys(&self) -> bool {
        false
    }

    /// Whether the rows that it sends to a sort carry text beside their numbers.
    fn has_wide_rows(&self) -> bool {
        false
    }

    /// The replay that it is one side of.
    fn replay(&self) -> Option<ReplayId> {
        None
    }

    /// Runs one partition, on a thread of its own, and gives what it counted.
    fn run(&self, task: &mut Task) -> Result<Ledger>;

    /// Judges what only the whole query's ledger can show. It may fail the query, or name settings
    /// that turned out to have no effect.
    fn review(&self, _ledger: &Ledger) -> Result<Vec<Unused>> {
        Ok(Vec::new())
    }
}

/// How a step needs its input. The planner adds the repartition and the sort.
#[derive(Clone, Debug)]
pub(crate) struct Layout {
    pub(crate) spread: Spread,
    pub(crate) sort_by: Option<Arc<dyn PhysicalExpr>>,
}

#[derive(Clone, Debug)]
pub(crate) enum Spread {
    /// One partition gets all the rows.
    Single,
    /// All the rows with one value of this go to one partition.
    ByKey(Arc<dyn PhysicalExpr>),
    /// They are sorted so, but one partition of the step then reads them all, [in order](super::ranges).
    /// The key must rise with `sort_by`, which is the first column, of `UInt64`.
    ByRange(Arc<dyn PhysicalExpr>),
}

/// `Serialize` in a form that a trait object can have.
pub(crate) trait ToJson {
    fn to_json(&self) -> Result<String>;
}

impl<T: Serialize> ToJson for T {
    fn to_json(&self) -> Result<String> {
        serde_json::to_string(self).map_err(failure)
    }
}

/// Refuses a key that it does not know, at any depth. An executor that ignored a newer submitter's
/// setting would give a wrong number.
pub(crate) fn from_json<T: DeserializeOwned>(json: &[u8]) -> Result<T> {
    let mut unknown = Vec::new();
    let mut reader = serde_json::Deserializer::from_slice(json);
    let value = serde_ignored::deserialize(&mut reader, |path| unknown.push(path.to_string()));
    match unknown.first() {
        None => value.map_err(failure),
        Some(setting) => Err(failure(format!(
            "this process does not know the setting {setting}; all must run the same build of footprint"
        ))),
    }
}
