//! `--layout`: a log format as it stands in the config of nginx, Apache or varnishncsa.
//!
//! Apache's directives are given nginx's names, and the fields then make a row of a table.

mod apache;
mod config;
mod matcher;
mod nginx;
pub(super) mod suggest;

use std::fmt;
use std::ops::Range;
use std::str::FromStr;

use fd_settings::value_as_text;
use serde::{Deserialize, Serialize};

use self::matcher::Matcher;
use super::options::Options;
use super::spec::LineParser;
use super::table::{Header, Table, vendors};
use super::text::{uncommented, whole_lines};
use crate::record::{Record, Reject};
use crate::tally::Tally;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Layout {
    /// As it was given.
    text: String,
    pieces: Vec<Piece>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
enum Piece {
    Text(String),
    Field(String),
}

value_as_text!("FORMAT": Layout);

impl FromStr for Layout {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let format = config::format_in(text)?;
        let pieces = if nginx::has_variable(&format) {
            nginx::pieces(&format)
        } else {
            apache::pieces(&format)?
        };
        if !pieces.iter().any(|piece| matches!(piece, Piece::Field(_))) {
            return Err("it has no $variable or %directive; put it in single quotes, so that the shell leaves them".into());
        }
        Ok(Self { text: text.into(), pieces: joined(pieces) })
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// Joins neighbouring texts, and the neighbouring fields that make a URL.
fn joined(pieces: Vec<Piece>) -> Vec<Piece> {
    let mut joined = Vec::new();
    for piece in pieces {
        match (joined.last_mut(), piece) {
            (Some(Piece::Text(before)), Piece::Text(text)) => before.push_str(&text),
            (Some(Piece::Field(before)), Piece::Field(name))
                if matches!(&**before, "uri" | "request_uri")
                    && matches!(&*name, "is_args" | "args" | "query_string") =>
            {
                *before = "request_uri".into();
            }
            (_, piece) => joined.push(piece),
        }
    }
    joined
}

#[derive(Clone)]
pub(super) struct LayoutParser {
    matcher: Matcher,
    table: Table,
    /// Where each field of the latest line is.
    spans: Vec<Range<usize>>,
}

impl LayoutParser {
    pub(super) fn open(layout: &Layout, head: &[u8], options: &Options) -> Result<Self, String> {
        let names = matcher::names(&layout.pieces);
        let mut spans = vec![0..0; names.len()];
        let in_layout = |cause| format!("--layout has {cause}");
        let table = Table::of_vendor(Header::new(names), Some(&vendors::NGINX), options);
        let mut table = table.map_err(in_layout)?;
        let matcher = Matcher::new(&layout.pieces, &table.used()).map_err(in_layout)?;
        let time = |line: &[u8]| {
            matcher.split(line, &mut spans).ok()?;
            Some(table.time_of(|column| &line[spans[column].clone()]))
        };
        let times: Vec<_> = whole_lines(head).into_iter().filter_map(time).collect();
        table.learn_times(&times, options)?;
        Ok(Self { matcher, table, spans })
    }
}

impl LineParser for LayoutParser {
    fn parse<'a>(&'a mut self, line: &'a [u8], record: &mut Record<'a>) -> Result<(), Reject> {
        let line = uncommented(line)?;
        self.matcher.split(line, &mut self.spans)?;
        let spans = &self.spans;
        self.table.fill(|column| &line[spans[column].clone()], record)
    }

    fn report(&self, tally: &mut Tally) {
        self.table.report(tally);
    }
}
