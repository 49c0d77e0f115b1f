//! `$name` in a job. A value takes the place of one token, after the text has been cut into tokens,
//! so nothing in it is ever read as SQL. DataFusion's own placeholders cannot stand for a table
//! function's argument or a `COPY`'s target.

use std::collections::BTreeMap;

use datafusion::error::Result;
use datafusion::sql::parser::{DFParserBuilder, Statement};
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer};

use crate::error::wrong_call;

#[derive(Clone, Debug)]
pub enum Parameter {
    Null,
    Switch(bool),
    Text(String),
    /// From a user: a number if it is written as one, except where text is the safer reading.
    Untyped(String),
    List(Vec<String>),
    /// One whole expression, from [`Parameter::condition`].
    Condition(Vec<Token>),
}

#[derive(Clone, Debug, Default)]
pub struct Parameters(pub BTreeMap<String, Parameter>);

impl Parameter {
    pub fn text(value: impl ToString) -> Self {
        Self::Text(value.to_string())
    }

    pub fn condition(sql: &str) -> Result<Self> {
        let wrong = |cause: &dyn std::fmt::Display| {
            wrong_call(format!("--where takes one SQL condition: {cause}"))
        };
        let tokens = tokens(sql).map_err(|error| wrong(&error))?;
        let mut parser = Parser::new(&GenericDialect).with_tokens_with_locations(tokens.clone());
        parser
            .parse_expr()
            .and_then(|_| parser.expect_token(&Token::EOF))
            .map_err(|error| wrong(&error))?;
        if tokens.iter().any(
            |token| matches!(&token.token, Token::Word(word) if word.keyword == Keyword::SELECT),
        ) {
            return Err(wrong(&"for a subquery, write a job"));
        }
        Ok(Self::Condition(tokens.into_iter().map(|token| token.token).collect()))
    }

    fn tokens(&self, wants_text: bool) -> Vec<Token> {
        let text = |text: &String| Token::SingleQuotedString(text.clone());
        let enclosed = |open, inner: Vec<Token>, close| [vec![open], inner, vec![close]].concat();
        match self {
            Self::Null => vec![Token::make_keyword("NULL")],
            Self::Switch(on) => vec![Token::make_keyword(if *on { "TRUE" } else { "FALSE" })],
            Self::Untyped(value) if !wants_text && is_number(value) => {
                vec![Token::Number(value.clone(), false)]
            }
            Self::Text(value) | Self::Untyped(value) => vec![text(value)],
            Self::List(values) => {
                let items = itertools::intersperse(values.iter().map(text), Token::Comma);
                enclosed(Token::LBracket, items.collect(), Token::RBracket)
            }
            Self::Condition(tokens) => enclosed(Token::LParen, tokens.clone(), Token::RParen),
        }
    }
}

impl Parameters {
    pub fn with(mut self, name: &str, value: Parameter) -> Self {
        self.0.insert(name.into(), value);
        self
    }

    /// The names that the text does not use.
    pub fn unused(&self, sql: &str) -> Vec<&str> {
        let tokens = tokens(sql).unwrap_or_default();
        let is_used =
            |name: &str| tokens.iter().any(|token| placeholder(&token.token) == Some(name));
        self.0.keys().map(String::as_str).filter(|name| !is_used(name)).collect()
    }

    pub(crate) fn bind(&self, sql: &str) -> Result<Vec<(u64, Statement)>> {
        let mut statements = Vec::new();
        for tokens in tokens(sql)?
            .split(|token| token.token == Token::SemiColon)
            .filter(|tokens| !tokens.is_empty())
        {
            let mut bound = Vec::new();
            for (place, token) in tokens.iter().enumerate() {
                let Some(name) = placeholder(&token.token) else {
                    bound.push(token.clone());
                    continue;
                };
                let line = token.span.start.line;
                let value = self.0.get(name).ok_or_else(|| {
                    wrong_call(format!(
                        "line {line}: ${name} has no value; pass --set {name}=VALUE"
                    ))
                })?;
                let neighbours = [tokens[..place].last(), tokens.get(place + 1)];
                let wants_text =
                    neighbours.into_iter().flatten().any(|next| takes_text(&next.token));
                bound.extend(
                    value
                        .tokens(wants_text)
                        .into_iter()
                        .map(|new| TokenWithSpan::new(new, token.span)),
                );
            }
            let parsed = DFParserBuilder::new(bound).build()?.parse_statements()?;
            statements
                .extend(parsed.into_iter().map(|statement| (tokens[0].span.start.line, statement)));
        }
        Ok(statements)
    }
}

/// Less spaces and comments.
fn tokens(sql: &str) -> Result<Vec<TokenWithSpan>> {
    let tokens =
        Tokenizer::new(&GenericDialect, sql).tokenize_with_location().map_err(crate::failure)?;
    Ok(tokens.into_iter().filter(|token| !matches!(token.token, Token::Whitespace(_))).collect())
}

/// `$1` is left to `PREPARE`.
fn placeholder(token: &Token) -> Option<&str> {
    let Token::Placeholder(text) = token else { return None };
    text.strip_prefix('$').filter(|name| !name.starts_with(|letter: char| letter.is_ascii_digit()))
}

/// `007` is a name.
fn is_number(text: &str) -> bool {
    serde_json::from_str::<serde_json::Number>(text).is_ok() && text.trim() == text
}

/// A name may look like a number. If it meets a number in a test for equality, DataFusion converts it.
fn takes_text(token: &Token) -> bool {
    match token {
        Token::Word(word) => {
            matches!(word.keyword, Keyword::IN | Keyword::LIKE | Keyword::ILIKE | Keyword::TO)
        }
        _ => matches!(token, Token::Eq | Token::Neq | Token::StringConcat | Token::DoubleColon),
    }
}
