//! How long and how deep SQL may be.
//!
//! The parser, the planner and the plan's encoding all recurse once for each level of an expression or
//! a plan. So the levels are bounded first, and every thread that meets a plan has a stack for them.

use datafusion::error::{DataFusionError, Result};
use datafusion::logical_expr::LogicalPlan;
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::parser::ParserError;
use datafusion::sql::sqlparser::tokenizer::Token;
use itertools::Itertools;

use crate::error::usage_error;

/// Only the part that is used takes memory.
pub const STACK_BYTES: usize = 256 << 20;
pub const MAX_JOB_BYTES: usize = 4 << 20;
/// A chain such as `a OR b OR c` is as deep as it is long.
const MAX_EXPRESSION_WORDS: usize = 4000;
const MAX_QUERIES_AND_JOINS: usize = 1000;
/// The planner copies what is inside a subquery of an expression, or a `coalesce`, so each level doubles its work.
const MAX_DOUBLINGS: usize = 12;
const COPYING_FUNCTIONS: [&str; 4] = ["coalesce", "nvl", "nvl2", "ifnull"];
const MAX_PLAN_DEPTH: usize = 200;
/// A view or a `WITH` counts each time that it is used, so a few lines can ask for any number.
const MAX_PLAN_STEPS: usize = 20_000;

pub(crate) fn check_length(sql: &str) -> Result<()> {
    if sql.len() > MAX_JOB_BYTES {
        return Err(usage_error(
            "a job's SQL is at most 4 MiB; put long lists in a file, and use read_csv",
        ));
    }
    Ok(())
}

/// Of one statement or expression.
pub(crate) fn check_tokens<'a>(tokens: impl Iterator<Item = &'a Token>) -> Result<()> {
    let tokens = tokens.filter(|token| !matches!(token, Token::Whitespace(_))).collect_vec();
    check_lengths(&tokens)?;
    check_doublings(&tokens)
}

fn keyword_of(token: &Token) -> Keyword {
    if let Token::Word(word) = token { word.keyword } else { Keyword::NoKeyword }
}

fn check_doublings(tokens: &[&Token]) -> Result<()> {
    // For each bracket that is open, how many of those up to it double the work.
    let mut open: Vec<usize> = Vec::new();
    for (before, token, after) in tokens.iter().tuple_windows() {
        match token {
            Token::LParen => {
                let is_table =
                    matches!(keyword_of(before), Keyword::FROM | Keyword::JOIN | Keyword::AS);
                let is_subquery = keyword_of(after) == Keyword::SELECT && !is_table;
                let is_copying = COPYING_FUNCTIONS.contains(&&*before.to_string().to_lowercase());
                open.push(open.last().unwrap_or(&0) + usize::from(is_subquery || is_copying));
            }
            Token::RParen => _ = open.pop(),
            _ => {}
        }
        if open.last().is_some_and(|doublings| *doublings > MAX_DOUBLINGS) {
            return Err(usage_error(format!(
                "at most {MAX_DOUBLINGS} subqueries and coalesces can be nested in an expression; use a join, \
                 or one coalesce of many values"
            )));
        }
    }
    Ok(())
}

fn check_lengths(tokens: &[&Token]) -> Result<()> {
    let mut enclosing: Vec<Level> = Vec::new();
    let mut level = Level::default();
    let mut queries = 0;
    for token in tokens {
        let keyword = keyword_of(token);
        queries +=
            usize::from(matches!(keyword, Keyword::SELECT | Keyword::VALUES | Keyword::JOIN));
        match (token, keyword) {
            (Token::LParen | Token::LBracket | Token::LBrace, _) | (_, Keyword::CASE) => {
                enclosing.push(std::mem::take(&mut level));
            }
            (Token::RParen | Token::RBracket | Token::RBrace, _) | (_, Keyword::END) => {
                if let Some(outer) = enclosing.pop() {
                    level = outer.with_inner(level.depth());
                }
            }
            (Token::Comma, _) | (_, Keyword::WHEN | Keyword::SELECT) => level = level.next_item(),
            _ => level.words += 1,
        }
        if level.depth() > MAX_EXPRESSION_WORDS {
            return Err(usage_error(format!(
                "an expression has at most {MAX_EXPRESSION_WORDS} words and signs; for many values, use IN (…), \
                 a regular expression or a join"
            )));
        }
    }
    if queries > MAX_QUERIES_AND_JOINS {
        return Err(usage_error(format!(
            "a statement has at most {MAX_QUERIES_AND_JOINS} SELECTs and JOINs"
        )));
    }
    Ok(())
}

/// The parser has a limit of its own.
pub(crate) fn explain(error: DataFusionError) -> DataFusionError {
    match error.find_root() {
        DataFusionError::SQL(cause, _) if **cause == ParserError::RecursionLimitExceeded => {
            usage_error(
                "brackets and subqueries can be nested about 22 deep; name some parts in a WITH",
            )
        }
        _ => error,
    }
}

/// What lies between two brackets: a list of items, each of which may have brackets of its own.
#[derive(Clone, Copy, Default)]
struct Level {
    deepest_item: usize,
    /// Of the current item.
    words: usize,
    deepest_inner: usize,
}

impl Level {
    /// No expression in it is deeper.
    fn depth(self) -> usize {
        self.deepest_item.max(self.words + self.deepest_inner)
    }

    fn next_item(self) -> Self {
        Self { deepest_item: self.depth(), ..Self::default() }
    }

    fn with_inner(self, depth: usize) -> Self {
        Self { words: self.words + 1, deepest_inner: self.deepest_inner.max(depth), ..self }
    }
}

pub(crate) fn check_plan(plan: &LogicalPlan) -> Result<()> {
    let mut waiting = vec![(plan, 0)];
    let mut steps = 0;
    while let Some((step, depth)) = waiting.pop() {
        steps += 1;
        if depth > MAX_PLAN_DEPTH || steps > MAX_PLAN_STEPS {
            return Err(usage_error(format!(
                "a query has at most {MAX_PLAN_STEPS} steps, and at most {MAX_PLAN_DEPTH} on top of each other; \
                 keep a part of it with CREATE TABLE … AS"
            )));
        }
        // A chain of unions becomes one.
        let below = depth + usize::from(!matches!(step, LogicalPlan::Union(_)));
        waiting.extend(step.inputs().into_iter().map(|input| (input, below)));
    }
    Ok(())
}
