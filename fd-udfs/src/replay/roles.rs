//! Which column of a relation plays which part in a request.
//!
//! A role is filled by the argument of its name, or else by the column that `cdn_logs` has for it.
//! Nothing else is known of where the rows came from: a sample's weight, the stream and the rule for
//! ties are columns like any other.

use datafusion::arrow::datatypes::DataType;
use datafusion::common::tree_node::TreeNode;
use datafusion::common::{DFSchemaRef, TableReference};
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, LogicalPlan, col, lit, when};
use fd_core::replay::Options;
use fd_logs::Column;
use fd_run::kept::requests::DETAILS;
use fd_settings::choices;
use itertools::Itertools;

use super::pack::input;
use super::packed::DETAIL;
use crate::call::Call;
use crate::error::usage_error;
use crate::lineage::{Origin, origins};
use crate::logs::TOTAL_OF_SHARD;

pub(super) const CACHED: &str = "cached";
pub(super) const FETCHED_BYTES: &str = "fetched_bytes";
/// `cache_replay` adds these to its rows.
pub(super) const VERDICT_COLUMNS: [&str; 2] = [CACHED, FETCHED_BYTES];

/// The name of its node in a logical plan.
pub(super) const CACHE_REPLAY: &str = "CacheReplay";

/// A query may leave out the columns that `cache_replay` adds, and a table that holds its rows has only those to show.
fn is_replayed(relation: &LogicalPlan) -> Result<bool> {
    let has_verdicts =
        VERDICT_COLUMNS.iter().all(|name| relation.schema().has_column_with_unqualified_name(name));
    let is_replay = |plan: &LogicalPlan| {
        Ok(matches!(plan, LogicalPlan::Extension(step) if step.node.name() == CACHE_REPLAY))
    };
    Ok(has_verdicts || relation.exists(is_replay)?)
}

/// Whether its `class` is still that of the edge that a row went through, and not one made afterwards.
fn has_edges_class(relation: &LogicalPlan) -> Result<bool> {
    let is_class = |plan: &LogicalPlan, column: usize| {
        plan.schema().field(column).name() == Column::Class.name()
    };
    let classes =
        (0..relation.schema().fields().len()).filter(|column| is_class(relation, *column));
    for Origin { plan, column } in classes.flat_map(|column| origins(relation, column)) {
        if is_class(plan, column) && is_replayed(plan)? {
            return Ok(true);
        }
    }
    Ok(false)
}

choices! {
    /// The order of simultaneous requests.
    enum TieRule as "RULE" {
        /// As the text of their storelog lines sorts
        Storelog = "storelog",
        /// By `order`, and then by id and size
        Order = "order",
    }
}

/// The arguments that were given.
pub(super) struct Roles {
    function: String,
    /// The argument that names the object's size.
    size_argument: &'static str,
    relation: DFSchemaRef,
    has_edges_class: bool,
    class: Option<Expr>,
    time: Option<Expr>,
    id: Option<Expr>,
    size: Option<Expr>,
    bytes: Option<Expr>,
    order: Option<Expr>,
    max_age: Option<Expr>,
    weight: Option<Expr>,
    ties: Option<TieRule>,
}

impl Roles {
    pub(super) fn take(
        call: &mut Call<'_>,
        input: &LogicalPlan,
        size_argument: &'static str,
    ) -> Result<Self> {
        let relation = input.schema();
        let roles = Self {
            function: call.function.into(),
            size_argument,
            relation: relation.clone(),
            has_edges_class: has_edges_class(input)?,
            class: call.expression("class", relation)?,
            time: call.expression("time", relation)?,
            id: call.expression("id", relation)?,
            size: call.expression(size_argument, relation)?,
            bytes: call.expression("bytes", relation)?,
            order: call.expression("order", relation)?,
            max_age: call.expression("max_age", relation)?,
            weight: call.expression("weight", relation)?,
            ties: call.value("ties")?,
        };
        if roles.order.is_some() && roles.ties == Some(TieRule::Storelog) {
            return Err(call.error("order has no effect beside ties => 'storelog'"));
        }
        Ok(roles)
    }

    pub(super) fn has_class(&self) -> bool {
        self.class().is_some()
    }

    /// Rows that have been through `cache_replay` are on their way to a parent. That is one cache,
    /// although the rows still have the class of their edge.
    fn class(&self) -> Option<Expr> {
        self.class.clone().or_else(|| self.column(Column::Class).filter(|_| !self.has_edges_class))
    }

    /// The input of [`super::pack::Pack`]. Each column that is left out is one less to sort.
    pub(super) fn columns(&self, options: &Options) -> Result<Vec<Expr>> {
        // The later fields of a storelog line order only requests that differ in nothing else, which
        // matters only where a line's own TTL or serial is used.
        let uses_whole_line = options.ttl || options.serial_info;
        let (ties_as_text, tiebreak) = self.ties(uses_whole_line)?;
        let serial = if options.serial_info {
            Some(self.required(&None, Column::Serial)?)
        } else {
            self.column(Column::Serial).filter(|_| uses_whole_line)
        };
        let max_age = options.ttl.then(|| self.required(&self.max_age, Column::MaxAge));
        // A sample's totals need a column for their bytes.
        let size_if_drawn = options.draw_seed.and(self.optional(&self.size, Column::Size));
        let stream = self.column_where(Column::Stream, DataType::is_string);
        let columns = [
            (input::CLASS, self.class()),
            (input::TIME, Some(self.required(&self.time, Column::Time)?)),
            (input::ID, Some(self.required(&self.id, Column::Id)?)),
            (input::SIZE, Some(self.required(&self.size, Column::Size)?)),
            (input::BYTES, self.optional(&self.bytes, Column::Bytes).or(size_if_drawn)),
            (input::TIEBREAK, tiebreak),
            (input::SERIAL, serial),
            (input::MAX_AGE, max_age.transpose()?),
            (input::WEIGHT, self.weight()?),
            (input::HIT, self.flag(Column::Hit)),
            (input::MAY_GROW, self.flag(Column::SizeMayGrow)),
            (input::REVALIDATED, self.flag(Column::Revalidated)),
            (input::SIZE_IS_A_PART, self.flag(Column::SizeIsAPart)),
            // Bytes that the query names are not those that the log's own line was about.
            (input::IS_RANGE, self.flag(Column::IsRange).filter(|_| self.bytes.is_none())),
            (input::TIES_AS_TEXT, ties_as_text),
            (input::IS_MISS, stream.map(|stream| stream.eq(lit("miss")))),
        ];
        let mut columns = columns
            .into_iter()
            .filter_map(|(name, column)| Some(column?.alias(name)))
            .collect_vec();
        if options.draw_seed.is_some()
            && self.relation.has_column_with_unqualified_name(TOTAL_OF_SHARD)
        {
            columns.push(col(TOTAL_OF_SHARD));
        }
        for detail in DETAILS.into_iter().filter(|_| options.keeps_requests) {
            columns.push(self.required(&None, detail)?.alias(format!("{DETAIL}{detail}")));
        }
        Ok(columns)
    }

    /// Whether each row's ties sort as text, and the number that breaks them.
    fn ties(&self, uses_whole_line: bool) -> Result<(Option<Expr>, Option<Expr>)> {
        let cpcode = self.column(Column::Cpcode).filter(|_| uses_whole_line);
        let order = self.optional(&self.order, Column::LogOrder);
        let as_text = match self.ties {
            Some(TieRule::Storelog) => return Ok((Some(lit(true)), cpcode)),
            Some(TieRule::Order) => None,
            None => self.flag(Column::TiesAsText).filter(|_| self.order.is_none()),
        };
        let Some(as_text) = as_text else { return Ok((None, order)) };
        let or_zero = |number: Option<Expr>| number.unwrap_or(lit(0_i64));
        let tiebreak = when(as_text.clone(), or_zero(cpcode)).otherwise(or_zero(order))?;
        Ok((Some(as_text), Some(tiebreak)))
    }

    /// Guessing wrong here would scale a descriptor by the wrong number, so it does not guess.
    fn weight(&self) -> Result<Option<Expr>> {
        let weight = self.optional(&self.weight, Column::SampleWeight);
        let name = Column::SampleWeight.name();
        if weight.is_none() && self.relation.fields_with_unqualified_name(name).len() > 1 {
            let cause = format!("several columns are named {name}; choose with weight => COLUMN");
            return Err(usage_error(format!("{}: {cause}", self.function)));
        }
        Ok(weight)
    }

    fn optional(&self, argument: &Option<Expr>, usual: Column) -> Option<Expr> {
        argument.clone().or_else(|| self.column(usual))
    }

    fn required(&self, argument: &Option<Expr>, usual: Column) -> Result<Expr> {
        self.optional(argument, usual).ok_or_else(|| {
            let argument = if usual == Column::Size { self.size_argument } else { usual.name() };
            usage_error(format!(
                "{} finds no column named {usual}; name one with {argument} => COLUMN",
                self.function
            ))
        })
    }

    fn flag(&self, column: Column) -> Option<Expr> {
        self.column_where(column, |data_type| *data_type == DataType::Boolean)
    }

    fn column(&self, column: Column) -> Option<Expr> {
        self.column_where(column, |_| true)
    }

    /// Where a join has several of that name, it is the one from the id's table.
    fn column_where(&self, column: Column, has_type: fn(&DataType) -> bool) -> Option<Expr> {
        let mut found = self.relation.qualified_fields_with_unqualified_name(column.name());
        if found.len() > 1 {
            found.retain(|(table, _)| table.is_some() && *table == self.table_of_id());
        }
        let [(table, field)] = found[..] else { return None };
        has_type(field.data_type()).then(|| Expr::Column((table, field).into()))
    }

    fn table_of_id(&self) -> Option<&TableReference> {
        self.id.as_ref()?.try_as_col()?.relation.as_ref()
    }
}
