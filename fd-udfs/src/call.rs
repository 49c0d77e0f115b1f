//! The arguments of a table function. Each is taken once, and any that is left over is an error.

use std::any::Any;
use std::collections::{BTreeMap, VecDeque};
use std::fmt::Display;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use datafusion::catalog::TableProvider;
use datafusion::common::DFSchema;
use datafusion::datasource::provider_as_source;
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::SessionState;
use datafusion::logical_expr::planner::RelationPlannerContext;
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, ident};
use datafusion::sql::sqlparser::ast::{self, FunctionArg, FunctionArgExpr, UnaryOperator};
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::parser::Parser;
use fd_settings::{Settings, Unused, Value};
use fd_store::Location;

use crate::error::usage_error;
use crate::host::{Host, Tuning};
use crate::parameters::Parameters;
use crate::sources::Sources;

/// What the table functions of one session share.
#[derive(Debug)]
pub(crate) struct Planning {
    pub(crate) host: Arc<Host>,
    pub(crate) tuning: Tuning,
    /// The session without our table functions, for reading files' schemas.
    pub(crate) state: SessionState,
    sources: Mutex<Sources>,
    calls: AtomicU32,
}

impl Planning {
    pub(crate) fn new(host: Arc<Host>, tuning: Tuning, state: SessionState) -> Self {
        Self { host, tuning, state, sources: Mutex::default(), calls: AtomicU32::new(0) }
    }

    pub(crate) fn sources(&self) -> MutexGuard<'_, Sources> {
        self.sources.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(crate) struct Call<'a> {
    pub(crate) planning: &'a Planning,
    /// Different for each call in a session.
    pub(crate) number: u32,
    pub(crate) function: &'a str,
    parameters: &'a Parameters,
    context: &'a mut dyn RelationPlannerContext,
    unnamed: VecDeque<ast::Expr>,
    named: BTreeMap<String, ast::Expr>,
}

/// Planning a relation cannot await.
pub(crate) fn wait_for<T>(work: impl Future<Output = T>) -> T {
    tokio::task::block_in_place(|| tokio::runtime::Handle::current().block_on(work))
}

impl<'a> Call<'a> {
    pub(crate) fn new(
        function: &'a str,
        arguments: &[FunctionArg],
        planning: &'a Planning,
        parameters: &'a Parameters,
        context: &'a mut dyn RelationPlannerContext,
    ) -> Result<Self> {
        let mut call = Self {
            planning,
            number: planning.calls.fetch_add(1, Relaxed) + 1,
            function,
            parameters,
            context,
            unnamed: VecDeque::new(),
            named: BTreeMap::new(),
        };
        for argument in arguments {
            match argument {
                FunctionArg::Unnamed(FunctionArgExpr::Expr(value)) => {
                    call.unnamed.push_back(value.clone())
                }
                FunctionArg::Named { name, arg: FunctionArgExpr::Expr(value), .. }
                | FunctionArg::ExprNamed {
                    name: ast::Expr::Identifier(name),
                    arg: FunctionArgExpr::Expr(value),
                    ..
                } => {
                    if call.named.insert(name.value.to_lowercase(), value.clone()).is_some() {
                        return Err(call.error(format!("{name} is given twice")));
                    }
                }
                _ => return Err(call.error(format!("cannot take {argument}"))),
            }
        }
        Ok(call)
    }

    /// A mistake in this call.
    pub(crate) fn error(&self, cause: impl Display) -> DataFusionError {
        usage_error(format!("{}: {cause}", self.function))
    }

    pub(crate) fn refuse_unused(&self, unused: &[Unused]) -> Result<()> {
        let Some(Unused { setting, why }) = unused.first() else { return Ok(()) };
        Err(self.error(format!("{} has no effect {why}", setting.replace('-', "_"))))
    }

    pub(crate) fn finish(self) -> Result<()> {
        if let Some(value) = self.unnamed.front() {
            return Err(self.error(format!("did not expect {value}")));
        }
        if let Some(name) = self.named.keys().next() {
            return Err(self.error(format!("it has no argument named {name}")));
        }
        Ok(())
    }

    /// Each scan gets a name of its own, since scans compare by name and not by what they read.
    pub(crate) fn scan(&self, table: impl TableProvider) -> Result<LogicalPlan> {
        let name = format!("{}_{}", self.function, self.number);
        LogicalPlanBuilder::scan(name, provider_as_source(Arc::new(table)), None)?.build()
    }

    /// A literal's text; `None` for null.
    fn literal(&self, value: &ast::Expr) -> Result<Option<String>> {
        match value {
            ast::Expr::Value(value) if value.value == ast::Value::Null => Ok(None),
            ast::Expr::Value(value) => {
                Ok(Some(value.value.clone().into_string().unwrap_or_else(|| value.to_string())))
            }
            ast::Expr::UnaryOp { op: UnaryOperator::Minus, expr } => {
                Ok(self.literal(expr)?.map(|text| format!("-{text}")))
            }
            _ => {
                let cause = format!("expected a quoted text, a number or a parameter, not {value}");
                Err(self.error(cause))
            }
        }
    }

    /// The texts of a list, or of one literal.
    fn literals(&self, value: &ast::Expr) -> Result<Vec<String>> {
        let items = match value {
            ast::Expr::Array(array) => &array.elem[..],
            one => std::slice::from_ref(one),
        };
        items.iter().filter_map(|item| self.literal(item).transpose()).collect()
    }

    /// Takes the next unnamed argument if it is a typed parameter of this type.
    pub(crate) fn typed<T: Any + Send + Sync>(&mut self) -> Option<Arc<T>> {
        let ast::Expr::Value(value) = self.unnamed.front()? else { return None };
        let ast::Value::Placeholder(placeholder) = &value.value else { return None };
        let typed = self.parameters.typed(placeholder)?;
        self.unnamed.pop_front();
        Some(typed)
    }

    /// Whether the next unnamed argument is a value, as opposed to a table or a query.
    pub(crate) fn has_value_next(&self) -> bool {
        matches!(self.unnamed.front(), Some(ast::Expr::Value(_)))
    }

    /// All the unnamed arguments, of which there must be one.
    pub(crate) fn locations(&mut self) -> Result<Vec<Location>> {
        let mut locations = Vec::new();
        while let Some(value) = self.unnamed.pop_front() {
            for text in self.literals(&value)? {
                locations.push(text.parse().map_err(|cause| self.error(cause))?);
            }
        }
        if locations.is_empty() { Err(self.error("it needs a location")) } else { Ok(locations) }
    }

    pub(crate) fn location(&mut self) -> Result<Location> {
        let [location] =
            self.locations()?.try_into().map_err(|_| self.error("it takes one location"))?;
        Ok(location)
    }

    /// A subquery, or the name of a table or view.
    pub(crate) fn relation(&mut self) -> Result<LogicalPlan> {
        match self.unnamed.pop_front() {
            Some(ast::Expr::Subquery(subquery)) => {
                let derived = ast::TableFactor::Derived {
                    lateral: false,
                    subquery,
                    alias: None,
                    sample: None,
                };
                self.context.plan(derived)
            }
            Some(name @ (ast::Expr::Identifier(_) | ast::Expr::CompoundIdentifier(_))) => {
                self.named_relation(&name.to_string())
            }
            _ => Err(self.error("its first argument is a table's name, or a query in parentheses")),
        }
    }

    /// The statement's own planner knows its `WITH` names, but has not looked up a table that only
    /// this argument names. The session's has.
    fn named_relation(&mut self, name: &str) -> Result<LogicalPlan> {
        let table = Parser::new(&GenericDialect).try_with_sql(name)?.parse_table_factor()?;
        self.context.plan(table).or_else(|_| {
            wait_for(self.planning.state.create_logical_plan(&format!("SELECT * FROM {name}")))
        })
    }

    /// `None` if the argument is left out, or null.
    pub(crate) fn value<V: Value>(&mut self, name: &str) -> Result<Option<V>> {
        let Some(value) = self.named.remove(name) else { return Ok(None) };
        let parse = |text: String| V::parse(&text).map_err(|cause| format!("{name}: {cause}"));
        self.literal(&value)?.map(parse).transpose().map_err(|cause| self.error(cause))
    }

    pub(crate) fn switch(&mut self, name: &str) -> Result<bool> {
        Ok(self.value(name)?.unwrap_or(false))
    }

    pub(crate) fn list(&mut self, name: &str) -> Result<Option<Vec<String>>> {
        self.named.remove(name).map(|value| self.literals(&value)).transpose()
    }

    /// An expression over the input's columns. A quoted text names a column, so that a parameter can.
    pub(crate) fn expression(&mut self, name: &str, input: &DFSchema) -> Result<Option<Expr>> {
        let Some(value) = self.named.remove(name) else { return Ok(None) };
        if let ast::Expr::Value(literal) = &value
            && let ast::Value::SingleQuotedString(column) = &literal.value
        {
            return Ok(Some(ident(column)));
        }
        self.context.sql_to_expr(value, input).map(Some)
    }

    /// All the named arguments that are left, as settings.
    pub(crate) fn settings<S: Settings>(&mut self) -> Result<S> {
        let mut settings = S::default();
        for (name, value) in std::mem::take(&mut self.named) {
            let texts = self.literals(&value)?;
            if !texts.is_empty() {
                settings.set(&name, &texts).map_err(|error| self.error(error))?;
            }
        }
        Ok(settings)
    }
}
