//! The log formats, one to a file.

mod cloudflare;
mod cloudfront;
mod combined;
mod csv;
mod datastream;
mod http;
mod json;
mod jsonl;
pub(crate) mod oracle_general;
mod squid;
mod storelog;
mod table;

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

pub use table::{Table, id_of_text};

use crate::Compression;
use crate::clock::{Clock, DateOrder, TimeUnit};
use crate::columns::ColumnChoice;
use crate::record::{Record, Reject};

/// How much of a file's start is used to learn its layout.
pub const HEAD_BYTES: usize = 1 << 16;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Format {
    /// map:serial:time:md5:size:bytes:cpcode…
    #[default]
    Storelog,
    /// Amazon CloudFront standard logs
    Cloudfront,
    /// Akamai DataStream 2, as JSON
    Datastream,
    /// Cloudflare Logpush
    Cloudflare,
    /// nginx, Apache and Varnish, with the common and vhost forms
    Combined,
    /// Squid's access.log
    Squid,
    /// One JSON object a line; see --columns
    Jsonl,
    /// Separated by commas, tabs, semicolons, bars or spaces; see --columns
    Csv,
    /// See --columns
    Parquet,
    /// libCacheSim's binary traces
    OracleGeneral,
}

/// What the user says about the logs' layout.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Options {
    pub columns: ColumnChoice,
    pub object_size: Option<u64>,
    pub time_unit: Option<TimeUnit>,
    pub date_order: Option<DateOrder>,
    pub ignore_query: bool,
    /// Fixed once for a job, so that a task that runs again keeps the same lines.
    pub now_ms: u64,
}

/// A text format, set up for one file.
pub(crate) trait LineFormat {
    /// Fills a blank `record`.
    fn parse<'a>(&'a mut self, line: &'a [u8], record: &mut Record<'a>) -> Result<(), Reject>;

    /// The columns that it chose, if there was a choice.
    fn columns(&self) -> Option<&str> {
        None
    }
}

impl Format {
    /// Sets up for a file that starts with `head`.
    pub(crate) fn open(
        self,
        head: &[u8],
        options: &Options,
    ) -> Result<Box<dyn LineFormat>, String> {
        let clock = Clock::new(options.now_ms);
        let http = || http::Http::new(options.ignore_query);
        Ok(match self {
            Self::Storelog => Box::new(storelog::Storelog { clock }),
            Self::Cloudfront => Box::new(cloudfront::Cloudfront::new(clock, http())),
            Self::Datastream => Box::new(datastream::Datastream::new(clock, http())),
            Self::Cloudflare => Box::new(cloudflare::Cloudflare::new(clock, http())),
            Self::Combined => Box::new(combined::Combined { clock, http: http() }),
            Self::Squid => Box::new(squid::Squid { clock, http: http() }),
            Self::Jsonl => Box::new(jsonl::Jsonl::new(&whole_lines(head), options)?),
            Self::Csv => Box::new(csv::Csv::new(&whole_lines(head), options)?),
            Self::Parquet | Self::OracleGeneral => return Err(format!("{self} is not text")),
        })
    }

    /// The format that reads most of a file that starts with `head`.
    pub fn detect(head: &[u8], options: &Options) -> Option<Self> {
        if head.starts_with(b"PAR1") {
            return Some(Self::Parquet);
        }
        let fits = |format: &Self| {
            let Ok(mut parser) = format.open(head, options) else { return false };
            let (mut good, mut bad) = (0, 0);
            for line in whole_lines(head) {
                match parser.parse(line, &mut Record::default()) {
                    Ok(()) | Err(Reject::Skip(_)) => good += 1,
                    Err(Reject::NotARequest) => {}
                    Err(Reject::Malformed(_) | Reject::Fatal(_)) => bad += 1,
                }
            }
            good > bad
        };
        let lines = whole_lines(head);
        // These two fit by their looks even when their columns have yet to be named.
        let by_looks = || match lines.first() {
            Some(line) if json::keys(line).is_some() => Some(Self::Jsonl),
            _ => csv::looks_like_a_table(&lines).then_some(Self::Csv),
        };
        let binary = || oracle_general::fits(head).then_some(Self::OracleGeneral);
        Self::value_variants().iter().copied().find(fits).or_else(binary).or_else(by_looks)
    }

    /// What to tell someone whose file, starting with `head`, has nothing in this format.
    pub fn advice(self, head: &[u8], options: &Options) -> String {
        if Compression::of_content(head) != Compression::None {
            return "; it is compressed, but its name does not end in .gz, .zst or .bz2 to say so"
                .into();
        }
        match Self::detect(head, options) {
            Some(format) if format != self => format!("; it looks like --format {format}"),
            _ => String::new(),
        }
    }
}

impl std::fmt::Display for Format {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.to_possible_value().map_or(Ok(()), |value| f.write_str(value.get_name()))
    }
}

/// The lines of `head` that are not blank, less one that its end may have cut.
fn whole_lines(head: &[u8]) -> Vec<&[u8]> {
    let mut lines: Vec<_> = head.split(|byte| matches!(byte, b'\n' | b'\r')).collect();
    if head.len() >= HEAD_BYTES {
        lines.pop();
    }
    lines.retain(|line| !line.trim_ascii().is_empty());
    lines
}

/// The line without its padding, unless it is a comment.
#[inline(always)]
fn uncommented(line: &[u8]) -> Result<&[u8], Reject> {
    if let [b'$'..=b'~', .., b'!'..=u8::MAX] = line {
        return Ok(line);
    }
    // Joining files leaves their byte order marks in mid-stream.
    match line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).trim_ascii() {
        [] | [b'#', ..] => Err(Reject::NotARequest),
        line => Ok(line),
    }
}
