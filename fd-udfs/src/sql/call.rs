//! The arguments of a table function. Each is taken once, and any that is left over is an error.

use std::collections::{BTreeMap, VecDeque};

use clap::builder::BoolishValueParser;
use clap::{ArgAction, Args, Command, FromArgMatches};
use datafusion::common::DFSchema;
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::SessionState;
use datafusion::logical_expr::planner::RelationPlannerContext;
use datafusion::logical_expr::{Expr, LogicalPlan, ident};
use datafusion::sql::sqlparser::ast::{self, FunctionArg, FunctionArgExpr, UnaryOperator, Value};
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::parser::Parser;
use fd_store::Location;

use super::TableFunctions;
use crate::error::wrong_call;
use crate::{Host, Tuning};

pub(crate) struct Call<'a> {
    pub(crate) host: &'a Host,
    pub(crate) tuning: Tuning,
    function: &'a str,
    plain: &'a SessionState,
    context: &'a mut dyn RelationPlannerContext,
    unnamed: VecDeque<ast::Expr>,
    named: BTreeMap<String, ast::Expr>,
}

/// Lets each switch take a value too (`--ttl=false`, or `0` in its variable).
pub fn with_optional_switch_values(command: Command) -> Command {
    command.mut_args(|argument| match argument.get_action() {
        ArgAction::SetTrue => {
            let is_on = argument.get_default_values().iter().any(|value| value == "true");
            let argument = if is_on {
                argument
            } else {
                argument.default_value("false").hide_default_value(true)
            };
            (argument
                .action(ArgAction::Set)
                .num_args(0..=1)
                .require_equals(true)
                .default_missing_value("true"))
            .value_parser(BoolishValueParser::new())
            .value_name("BOOL")
            .hide_possible_values(true)
        }
        _ => argument,
    })
}

/// Planning a relation cannot await.
pub(crate) fn wait_for<T>(work: impl Future<Output = T>) -> T {
    tokio::task::block_in_place(|| tokio::runtime::Handle::current().block_on(work))
}

impl<'a> Call<'a> {
    pub(super) fn new(
        function: &'a str,
        arguments: &[FunctionArg],
        functions: &'a TableFunctions,
        context: &'a mut dyn RelationPlannerContext,
    ) -> Result<Self> {
        let TableFunctions { host, tuning, plain } = functions;
        let (unnamed, named) = Default::default();
        let mut call = Self { host, tuning: *tuning, function, plain, context, unnamed, named };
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
                        return Err(call.wrong(format!("{name} is given twice")));
                    }
                }
                _ => return Err(call.wrong(format!("cannot take {argument}"))),
            }
        }
        Ok(call)
    }

    fn wrong(&self, cause: impl std::fmt::Display) -> DataFusionError {
        wrong_call(format!("{}: {cause}", self.function))
    }

    pub(super) fn finish(self) -> Result<()> {
        match (self.unnamed.front(), self.named.keys().next()) {
            (Some(value), _) => Err(self.wrong(format!("did not expect {value}"))),
            (_, Some(name)) => Err(self.wrong(format!("it has no argument named {name}"))),
            _ => Ok(()),
        }
    }

    pub(crate) fn plain_session(&self) -> SessionState {
        self.plain.clone()
    }

    /// A literal's text; `None` for null.
    fn literal(&self, value: &ast::Expr) -> Result<Option<String>> {
        match value {
            ast::Expr::Value(value) if value.value == Value::Null => Ok(None),
            ast::Expr::Value(value) => {
                Ok(Some(value.value.clone().into_string().unwrap_or_else(|| value.to_string())))
            }
            ast::Expr::UnaryOp { op: UnaryOperator::Minus, expr } => {
                Ok(self.literal(expr)?.map(|text| format!("-{text}")))
            }
            _ => {
                Err(self
                    .wrong(format!("expected a quoted text, a number or a parameter, not {value}")))
            }
        }
    }

    fn literals(&self, value: &ast::Expr) -> Result<Vec<String>> {
        let items = if let ast::Expr::Array(array) = value {
            &array.elem[..]
        } else {
            std::slice::from_ref(value)
        };
        items.iter().filter_map(|item| self.literal(item).transpose()).collect()
    }

    pub(crate) fn locations(&mut self) -> Result<Vec<Location>> {
        let mut locations = Vec::new();
        while let Some(value) = self.unnamed.pop_front() {
            for text in self.literals(&value)? {
                locations.push(text.parse().map_err(|cause| self.wrong(cause))?);
            }
        }
        if locations.is_empty() { Err(self.wrong("it needs a location")) } else { Ok(locations) }
    }

    pub(crate) fn location(&mut self) -> Result<Location> {
        let [location] =
            self.locations()?.try_into().map_err(|_| self.wrong("it takes one location"))?;
        Ok(location)
    }

    /// A subquery, or the name of a table or view.
    pub(crate) fn relation(&mut self) -> Result<LogicalPlan> {
        let relation = match self.unnamed.pop_front() {
            Some(ast::Expr::Subquery(subquery)) => {
                ast::TableFactor::Derived { lateral: false, subquery, alias: None, sample: None }
            }

            Some(table @ (ast::Expr::Identifier(_) | ast::Expr::CompoundIdentifier(_))) => {
                let name = Parser::new(&GenericDialect)
                    .try_with_sql(&table.to_string())?
                    .parse_table_factor()?;
                // The statement's own planner knows its `WITH` names, but no table that only this argument names.
                return self.context.plan(name).or_else(|_| {
                    wait_for(self.plain.create_logical_plan(&format!("SELECT * FROM {table}")))
                });
            }
            _ => {
                return Err(
                    self.wrong("its first argument is a table's name, or a query in parentheses")
                );
            }
        };
        self.context.plan(relation)
    }

    /// A relation, or a location for `read_stdtime`.
    pub(crate) fn descriptors(&mut self) -> Result<LogicalPlan> {
        if matches!(self.unnamed.front(), Some(ast::Expr::Value(_))) {
            super::read_stdtime(self)
        } else {
            self.relation()
        }
    }

    pub(crate) fn text(&mut self, name: &str) -> Result<Option<String>> {
        self.named.remove(name).map_or(Ok(None), |value| self.literal(&value))
    }

    pub(crate) fn list(&mut self, name: &str) -> Result<Option<Vec<String>>> {
        self.named.remove(name).map(|value| self.literals(&value)).transpose()
    }

    pub(crate) fn switch(&mut self, name: &str) -> Result<bool> {
        self.text(name)?.map_or(Ok(false), |text| {
            text.parse().map_err(|_| self.wrong(format!("{name} is true or false")))
        })
    }

    /// An expression over the input's columns. A quoted text names a column, so that a parameter can.
    pub(crate) fn expression(&mut self, name: &str, input: &DFSchema) -> Result<Option<Expr>> {
        let Some(value) = self.named.remove(name) else { return Ok(None) };
        match &value {
            ast::Expr::Value(literal) if matches!(literal.value, Value::SingleQuotedString(_)) => {
                Ok(self.literal(&value)?.map(ident))
            }
            _ => self.context.sql_to_expr(value, input).map(Some),
        }
    }

    /// All other named arguments, read as the flags of the same names. `flags` holds more, as JSON.
    pub(crate) fn settings<S: Args + FromArgMatches>(&mut self) -> Result<S> {
        let json = self.text("flags")?.map(|json| serde_json::from_str(&json)).transpose();
        let mut values: BTreeMap<String, String> =
            json.map_err(|error| self.wrong(error))?.unwrap_or_default();
        for (name, value) in std::mem::take(&mut self.named) {
            values.extend(self.literal(&value)?.map(|value| (name.replace('_', "-"), value)));
        }
        let command =
            S::augment_args(Command::new("").no_binary_name(true).disable_help_flag(true));
        let command = with_optional_switch_values(command).mut_args(|argument| argument.env(None));
        let matches = command
            .try_get_matches_from(values.iter().map(|(name, value)| format!("--{name}={value}")));
        matches.and_then(|matches| S::from_arg_matches(&matches)).map_err(|error| {
            let text = error.to_string();
            let cause =
                text.split("\nUsage:").next().unwrap_or_default().trim_start_matches("error: ");
            self.wrong(cause.split_whitespace().collect::<Vec<_>>().join(" ").replace("'--", "'"))
        })
    }
}
