//! Gives each of a log's own fields, which are all text, the type of what a condition compares it with.

use datafusion::sql::sqlparser::ast::{BinaryOperator, Expr, UnaryOperator, Value};
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::parser::Parser;

/// A double holds any whole number of this many digits. A longer one is left to SQL's own rules.
const MAX_DIGITS: usize = 15;

#[derive(Clone, Copy)]
pub(super) enum Kind {
    Number,
    Switch,
    /// A missing value is then empty, so that `agent <> 'bot'` keeps a line with no agent.
    Text,
}

/// Converts the fields that are this expression's own operands.
pub(super) fn convert_operands(expression: &mut Expr, fields: &[String]) {
    use BinaryOperator::{And, Divide, Gt, GtEq, Lt, LtEq, Minus, Modulo, Multiply, Or, Plus};
    match expression {
        Expr::BinaryOp { left, op, right } => {
            let kind = match op {
                And | Or => Some(Kind::Switch),
                Plus | Minus | Multiply | Divide | Modulo => Some(Kind::Number),
                Lt | LtEq | Gt | GtEq if is_field(left, fields) && is_field(right, fields) => {
                    Some(Kind::Number)
                }
                _ => kind_of(left).or(kind_of(right)),
            };
            convert(left, kind, fields);
            convert(right, kind, fields);
        }
        Expr::UnaryOp { op: UnaryOperator::Not, expr } => convert(expr, Some(Kind::Switch), fields),
        Expr::Like { expr, .. } | Expr::ILike { expr, .. } => {
            convert(expr, Some(Kind::Text), fields)
        }
        Expr::InList { expr, list, .. } => convert(expr, list.first().and_then(kind_of), fields),
        Expr::Between { expr, low, .. } => convert(expr, kind_of(low), fields),
        _ => {}
    }
}

pub(super) fn convert(operand: &mut Expr, kind: Option<Kind>, fields: &[String]) {
    let sql = match kind.filter(|_| is_field(operand, fields)) {
        Some(Kind::Number) => format!("TRY_CAST({operand} AS DOUBLE)"),
        // Some vendors leave out what is false.
        Some(Kind::Switch) => format!("coalesce(TRY_CAST({operand} AS BOOLEAN), false)"),
        Some(Kind::Text) => format!("coalesce({operand}, '')"),
        None => return,
    };
    if let Ok(converted) =
        Parser::new(&GenericDialect).try_with_sql(&sql).and_then(|mut parser| parser.parse_expr())
    {
        *operand = converted;
    }
}

fn is_field(operand: &Expr, fields: &[String]) -> bool {
    matches!(operand, Expr::Identifier(name) if fields.contains(&name.value))
}

fn kind_of(literal: &Expr) -> Option<Kind> {
    match literal {
        Expr::UnaryOp { op: UnaryOperator::Minus, expr } => kind_of(expr),
        Expr::Value(value) => match &value.value {
            Value::Number(digits, _) => (digits.len() <= MAX_DIGITS).then_some(Kind::Number),
            Value::Boolean(_) => Some(Kind::Switch),
            Value::SingleQuotedString(_) => Some(Kind::Text),
            _ => None,
        },
        _ => None,
    }
}
