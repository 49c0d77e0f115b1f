//! The step above the sort in `cache_plan`. It gets every edge's requests in one time order.

use std::num::NonZeroU64;
use std::sync::Arc;

use datafusion::arrow::array::{Float64Array, LargeStringArray};
use datafusion::arrow::datatypes::{Schema, SchemaRef};
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::memory_pool::MemoryConsumer;
use datafusion::logical_expr::Operator;
use datafusion::physical_expr::expressions::{BinaryExpr, col, lit};
use fd_core::plan::{Costed, Plan, PlanSpec, Recorder};
use fd_core::replay::{Options, Outcome};
use fd_core::trace::TIME_LIMIT_MS;
use fd_report::Planned;
use fd_run::{PlanRecord, Stream};
use fd_settings::Unused;
use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::cardinality::CardinalityEstimate;
use super::classes::{provenance, unused_ttl};
use super::output::{self, Extent, PLAN, Provenance, nullable};
use super::packed::{self, Packed};
use crate::descriptors::row::{self, NamedValues};
use crate::error::failure;
use crate::ledger::{Ledger, ReplayCounts, ReplayId};
use crate::memory::suggested_limit;
use crate::step::{Layout, Spread, Step, Task};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct CachePlan {
    pub(super) replay: ReplayId,
    pub(super) options: Options,
    pub(super) spec: PlanSpec,
    pub(super) cardinality: CardinalityEstimate,
}

impl CachePlan {
    pub(crate) const NAME: &str = "CachePlanExec";

    /// The first `received` requests take `needed`. Later ones take no more each, and the sort may hold half.
    fn too_large(&self, needed: usize, received: u64) -> DataFusionError {
        let raise = match self.cardinality.requests() {
            0 => format!(
                "give each slot at least {} of --memory-limit",
                suggested_limit(2.0 * needed as f64)
            ),
            all => format!(
                "--memory-limit {} would do",
                suggested_limit(2.0 * needed as f64 * all as f64 / received as f64)
            ),
        };
        failure(format!(
            "a plan holds every request in memory, and only {received} fit beside the sort; {raise}. Or sample with --sample N"
        ))
    }
}

impl Step for CachePlan {
    fn name(&self) -> &'static str {
        Self::NAME
    }

    fn detail(&self) -> String {
        format!("edge={}, goal={:?}", self.spec.edge, self.spec.goal)
    }

    fn schema(&self, _: &Schema) -> Result<SchemaRef> {
        let provenance = Provenance { stream: Stream::Served, sample_weight: None };
        Ok(row::schema_of(edge_row("", Outcome::default(), provenance, None, None)?))
    }

    fn layout(&self, input: &Schema) -> Result<Option<Layout>> {
        let time =
            BinaryExpr::new(col(packed::KEY, input)?, Operator::BitwiseAnd, lit(TIME_LIMIT_MS - 1));
        Ok(Some(Layout { spread: Spread::Single, sort_by: Arc::new(time) }))
    }

    fn replay(&self) -> Option<ReplayId> {
        Some(self.replay)
    }

    fn run(&self, task: &mut Task) -> Result<Ledger> {
        let memory = MemoryConsumer::new("cache_plan").register(task.context.memory_pool());
        let mut recorder = Recorder::new(&self.spec.edge, &self.options);
        let mut edges = Edges::default();
        let mut counts = ReplayCounts::default();
        while let Some(batch) = task.next()? {
            edges.record(&Packed::of(&batch)?, &mut recorder)?;
            counts.received += batch.num_rows() as u64;
            if memory.try_resize(recorder.memory()).is_err() {
                return Err(self.too_large(recorder.memory(), counts.received));
            }
        }
        let trace = recorder.finish().map_err(failure)?;
        if let Some(provenance) = edges.provenance.filter(|_| trace.has_counted()) {
            let plan = Plan::search(&trace, &self.spec).map_err(failure)?;
            if !plan.best.meets_goal {
                return Err(failure(Planned::new(&plan).out_of_reach()));
            }
            let mut json = Some(serde_json::to_string(&PlanRecord::from(&plan)).map_err(failure)?);
            for (class, outcome) in trace.into_outcomes() {
                let row = edge_row(&class, outcome, provenance, Some(&plan.best), json.take())?;
                task.send_columns(row.into_iter().map(|(_, value)| value).collect(), 1)?;
            }
        }
        Ok(Ledger::of_replay(self.replay, counts))
    }

    fn review(&self, ledger: &Ledger) -> Result<Vec<Unused>> {
        Ok(unused_ttl(&self.options, self.replay, ledger))
    }
}

#[derive(Default)]
struct Edges {
    /// By the key's class bits: the latest name that had them, and its number in the recorder.
    known: HashMap<u64, (String, usize)>,
    provenance: Option<Provenance>,
}

impl Edges {
    fn record(&mut self, packed: &Packed<'_>, recorder: &mut Recorder) -> Result<()> {
        let rows = 0..packed.key.len();
        if rows.is_empty() {
            return Ok(());
        }
        let of_rows = provenance(packed, rows.clone()).ok();
        let Some(of_rows) =
            of_rows.filter(|of_rows| self.provenance.get_or_insert(*of_rows) == of_rows)
        else {
            return Err(failure(
                "a plan's requests must be of one stream, and sampled at one rate",
            ));
        };
        for row in rows {
            let is_its = |(name, _): &&(String, usize)| {
                packed.name.is_none_or(|names| names.value(row) == name)
            };
            let edge = match self.known.get(&packed.group(row)).filter(is_its) {
                Some((_, edge)) => *edge,
                None => {
                    let name = packed.class(row);
                    let edge = recorder
                        .edge(&name, of_rows.sample_weight.unwrap_or(NonZeroU64::MIN))
                        .map_err(failure)?;
                    self.known.insert(packed.group(row), (name, edge));
                    edge
                }
            };
            match packed.total(row) {
                Some(total) => recorder.push_total(edge, &total).map_err(failure)?,
                None => recorder.push(edge, packed.request(row)).map_err(failure)?,
            }
        }
        Ok(())
    }
}

/// The edge's row of a run, and its part in the design. Only the first row has the whole plan.
fn edge_row(
    class: &str,
    outcome: Outcome,
    provenance: Provenance,
    design: Option<&Costed>,
    plan: Option<String>,
) -> Result<NamedValues> {
    let mut values = output::row(class, outcome, provenance, Extent::Run)?;
    let cache_bytes = design.and_then(|design| design.edges.get(class)).copied();
    let monthly_cost = design.map_or(0.0, Costed::monthly_cost);
    values.extend([
        row::number("cache_bytes", cache_bytes.unwrap_or(0)),
        row::number("parent_bytes", design.map_or(0, |design| design.parent_bytes)),
        row::value("monthly_cost", Arc::new(Float64Array::from(vec![monthly_cost]))),
        nullable(PLAN, Arc::new(LargeStringArray::from(vec![plan]))),
    ]);
    Ok(values)
}
