//! `$name` in a job.
//!
//! A value takes the place of one token, after the text has been cut into tokens, so nothing in it is
//! ever read as SQL. DataFusion's own placeholders cannot stand for a table function's argument or a
//! `COPY`'s target.

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::Arc;

use datafusion::error::Result;
use datafusion::sql::parser::{self, DFParserBuilder};
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer};

use crate::error::{failure, usage_error};
use crate::logs::Filter;
use crate::sql::limits;

#[derive(Clone, Debug)]
pub enum Parameter {
    Null,
    Switch(bool),
    Text(String),
    /// From a user: a number if it is written as one, except where text is the safer reading.
    Untyped(String),
    List(Vec<String>),
    /// Names of columns, for a `SELECT`.
    Columns(Vec<&'static str>),
    /// One whole expression, from [`Parameter::condition`].
    Condition(Vec<Token>),
    /// A value of ours that a table function takes as it is, such as logs that have been listed.
    Typed(Arc<dyn Any + Send + Sync>),
}

#[derive(Clone, Debug, Default)]
pub struct Parameters(BTreeMap<String, Parameter>);

/// One statement of a job, with its parameters filled in.
#[derive(Clone, Debug)]
pub struct Statement {
    /// Where it starts in the job's text.
    pub line: u64,
    pub(crate) ast: parser::Statement,
    /// For the typed ones, which are still `$name` in the tree.
    pub(crate) parameters: Parameters,
}

impl Parameter {
    pub fn text(value: impl ToString) -> Self {
        Self::Text(value.to_string())
    }

    pub fn typed(value: impl Any + Send + Sync) -> Self {
        Self::Typed(Arc::new(value))
    }

    pub fn condition(filter: &Filter) -> Result<Self> {
        Ok(Self::Condition(tokens(&filter.sql)?.into_iter().map(|token| token.token).collect()))
    }

    /// What stands in the place of `placeholder`.
    fn tokens(&self, placeholder: &Token, wants_text: bool) -> Vec<Token> {
        let text = |text: &String| Token::SingleQuotedString(text.clone());
        let enclosed = |open, inner: Vec<Token>, close| [vec![open], inner, vec![close]].concat();
        match self {
            Self::Null => vec![Token::make_keyword("NULL")],
            Self::Switch(true) => vec![Token::make_keyword("TRUE")],
            Self::Switch(false) => vec![Token::make_keyword("FALSE")],
            Self::Untyped(value) if !wants_text && is_number(value) => {
                vec![Token::Number(value.clone(), false)]
            }
            Self::Text(value) | Self::Untyped(value) => vec![text(value)],
            Self::List(values) => {
                enclosed(Token::LBracket, with_commas(values.iter().map(text)), Token::RBracket)
            }
            Self::Columns(names) => {
                with_commas(names.iter().map(|name| Token::make_word(name, Some('"'))))
            }
            Self::Condition(tokens) => enclosed(Token::LParen, tokens.clone(), Token::RParen),
            Self::Typed(_) => vec![placeholder.clone()],
        }
    }
}

impl Parameters {
    pub fn with(mut self, name: &str, value: Parameter) -> Self {
        self.0.insert(name.into(), value);
        self
    }

    /// The value of a placeholder such as `$logs`, if it is of this type.
    pub(crate) fn typed<T: Any + Send + Sync>(&self, placeholder: &str) -> Option<Arc<T>> {
        let Parameter::Typed(value) = self.0.get(placeholder.strip_prefix('$')?)? else {
            return None;
        };
        value.clone().downcast().ok()
    }

    /// The names that the text does not use.
    pub fn unused(&self, sql: &str) -> Vec<&str> {
        let tokens = tokens(sql).unwrap_or_default();
        let is_used = |name: &str| tokens.iter().any(|token| name_of(&token.token) == Some(name));
        self.0.keys().map(String::as_str).filter(|name| !is_used(name)).collect()
    }

    /// Parses a job.
    pub fn bind(&self, sql: &str) -> Result<Vec<Statement>> {
        let mut statements = Vec::new();
        for tokens in tokens(sql)?.split(|token| token.token == Token::SemiColon) {
            let Some(first) = tokens.first() else { continue };
            limits::check_tokens(tokens.iter().map(|token| &token.token))?;
            let mut parser = DFParserBuilder::new(self.fill_in(tokens)?).build()?;
            for ast in parser.parse_statements().map_err(limits::explain)? {
                let line = first.span.start.line;
                statements.push(Statement { line, ast, parameters: self.clone() });
            }
        }
        Ok(statements)
    }

    fn fill_in(&self, tokens: &[TokenWithSpan]) -> Result<Vec<TokenWithSpan>> {
        let mut filled = Vec::new();
        for (place, token) in tokens.iter().enumerate() {
            let Some(name) = name_of(&token.token) else {
                filled.push(token.clone());
                continue;
            };
            let Some(value) = self.0.get(name) else {
                let line = token.span.start.line;
                let cause = format!("line {line}: ${name} has no value; pass --set {name}=VALUE");
                return Err(usage_error(cause));
            };
            let neighbours = [tokens[..place].last(), tokens.get(place + 1)];
            let wants_text = neighbours.into_iter().flatten().any(|next| takes_text(&next.token));
            let new = value.tokens(&token.token, wants_text);
            filled.extend(new.into_iter().map(|new| TokenWithSpan::new(new, token.span)));
        }
        Ok(filled)
    }
}

/// Without spaces and comments.
fn tokens(sql: &str) -> Result<Vec<TokenWithSpan>> {
    limits::check_length(sql)?;
    let tokens = Tokenizer::new(&GenericDialect, sql).tokenize_with_location().map_err(failure)?;
    Ok(tokens.into_iter().filter(|token| !matches!(token.token, Token::Whitespace(_))).collect())
}

fn with_commas(items: impl Iterator<Item = Token>) -> Vec<Token> {
    itertools::intersperse(items, Token::Comma).collect()
}

fn keyword(token: &Token) -> Option<Keyword> {
    if let Token::Word(word) = token { Some(word.keyword) } else { None }
}

/// The name in `$name`. A number, as in `$1`, is left to `PREPARE`.
fn name_of(token: &Token) -> Option<&str> {
    let Token::Placeholder(text) = token else { return None };
    text.strip_prefix('$').filter(|name| !name.starts_with(|letter: char| letter.is_ascii_digit()))
}

/// By JSON's rules, under which `007` is a name and not a number.
fn is_number(text: &str) -> bool {
    serde_json::from_str::<serde_json::Number>(text).is_ok() && text.trim() == text
}

/// A class's name may look like a number, so beside these it stays text. If it then meets a number in
/// a test for equality, DataFusion converts it.
fn takes_text(token: &Token) -> bool {
    matches!(token, Token::Eq | Token::Neq | Token::StringConcat | Token::DoubleColon)
        || matches!(
            keyword(token),
            Some(Keyword::IN | Keyword::LIKE | Keyword::ILIKE | Keyword::TO)
        )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bound(sql: &str, value: &str) -> String {
        let parameters = Parameters::default().with("x", Parameter::Untyped(value.into()));
        parameters.bind(sql).unwrap()[0].ast.to_string()
    }

    #[test]
    fn a_number_is_text_only_where_it_could_be_a_name() {
        assert_eq!(bound("SELECT 2 * $x", "100"), "SELECT 2 * 100");
        assert_eq!(bound("SELECT class = $x", "100"), "SELECT class = '100'");
        assert_eq!(bound("SELECT $x", "007"), "SELECT '007'");
    }

    #[test]
    fn a_value_is_never_read_as_sql() {
        assert_eq!(bound("SELECT $x", "1; DROP TABLE t"), "SELECT '1; DROP TABLE t'");
    }

    #[test]
    fn each_statement_knows_its_line() {
        let statements = Parameters::default().bind("SELECT 1;\n\n-- next\nSELECT 2;;").unwrap();
        assert_eq!(statements.iter().map(|statement| statement.line).collect::<Vec<_>>(), [1, 4]);
    }
}
