//! What a column of a CSV, JSON or Parquet log can hold, and `--columns`, which says so by hand.

use std::fmt;
use std::str::FromStr;

use fd_core::text::quoted;
use fd_settings::{choices, value_as_text};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

choices! {
    #[derive(Hash, Serialize, Deserialize)]
    pub(crate) enum Role as "ROLE" {
        Time = "time",
        Id = "id",
        Size = "size",
        Bytes = "bytes",
        Map = "map",
        Serial = "serial",
        Cpcode = "cpcode",
        Site = "site",
        Server = "server",
        Status = "status",
        Method = "method",
        Ttl = "ttl",
        Cache = "cache",
        Host = "host",
        Path = "path",
        Query = "query",
        /// What the cache's key has besides the URL or the id.
        Vary = "vary",
        /// Each of these four is true or false, though the second may be a `Cache-Control` header. The
        /// last two say which tier wrote the line.
        Cacheable = "cacheable",
        Uncacheable = "uncacheable",
        Shield = "shield",
        Edge = "edge",
        /// A whole request line, such as `GET /path HTTP/1.1`.
        Request = "request",
        /// The `Content-Length` header.
        Length = "length",
        /// A `Range` or `Content-Range` header, or the range's first offset.
        Range = "range",
        RangeEnd = "range_end",
        /// A number that orders simultaneous requests.
        Order = "order",
        /// The `User-Agent` header, which only an explanation reads.
        Agent = "agent",
    }
}

impl Role {
    /// Its usual names, best first.
    pub(crate) fn headers(self) -> impl Iterator<Item = &'static str> {
        let names = match self {
            Self::Time => {
                "time timestamp ts datetime clock_time event_time start_time time_iso8601 time_local \
                 msec epoch date"
            }
            Self::Id => "id obj_id object_id object obj key cache_key md5 hash",
            Self::Size => "size obj_size object_size size_bytes file_size",
            Self::Bytes => {
                "bytes bytes_sent body_bytes_sent sent response_body_size response_bytes content_length \
                 downstream_content_size"
            }
            Self::Map | Self::Serial | Self::Cpcode | Self::RangeEnd => self.name(),
            Self::Site => "site pop datacenter",
            Self::Server => "server fastly_server",
            Self::Status => {
                "status status_code response_status http_status response_code downstream_status response"
            }
            Self::Method => "method request_method http_method verb",
            Self::Ttl => "ttl max_age",
            Self::Cache => "cache cache_status upstream_cache_status response_state hit",
            // A log that has both may use `host` for the server itself.
            Self::Host => "http_host request_host host vhost authority domain server_name",
            Self::Path => "path url request_uri uri request_url request_path",
            Self::Query => "query query_string args request_query url_query cs-uri-query qs",
            Self::Request => "request request_line",
            Self::Range => "range content_range sent_http_content_range http_range range_start",
            // These words mean other things too often to be guessed.
            Self::Length
            | Self::Order
            | Self::Agent
            | Self::Vary
            | Self::Cacheable
            | Self::Uncacheable
            | Self::Shield
            | Self::Edge => "",
        };
        names.split_whitespace()
    }

    /// Whether the role's column at this place is so often empty that JSON's first lines may lack it.
    pub(crate) fn is_often_empty(self, place: usize) -> bool {
        matches!(self, Self::Ttl | Self::Query | Self::Range | Self::RangeEnd)
            || (self == Self::Id && place > 0)
    }
}

/// Keeps only letters and digits, in lower case, so that `# Obj-Size` matches `obj_size`.
pub(crate) fn normalize(name: &str) -> String {
    name.chars().filter(|letter| letter.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// In `--columns`, this says that no column has the role, whatever their values look like.
pub(crate) const NO_COLUMN: &str = "-";

/// The value of `--columns`, such as `time=date+clock,id=3`. A column is a name, or a number from 1.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ColumnChoice(Vec<(Role, Vec<String>)>);

value_as_text!("ROLE=COLUMN,…": ColumnChoice);

impl ColumnChoice {
    pub(crate) fn new(entries: Vec<(Role, Vec<String>)>) -> Self {
        Self(entries)
    }

    /// The numbers among its columns, which count from 1.
    pub(crate) fn numbers(&self) -> impl Iterator<Item = usize> {
        self.0.iter().flat_map(|(_, columns)| columns).filter_map(|column| column.parse().ok())
    }

    pub(crate) fn first_number_of_time(&self) -> Option<usize> {
        self.0.iter().find(|(role, _)| *role == Role::Time)?.1.first()?.parse().ok()
    }

    /// The columns that were chosen for each role.
    pub(crate) fn entries(&self) -> &[(Role, Vec<String>)] {
        &self.0
    }

    /// Whether a file with no header can be read.
    pub(crate) fn is_by_number(&self) -> bool {
        let is_number = |column: &String| column.parse::<usize>().is_ok();
        let mut columns = self
            .0
            .iter()
            .flat_map(|(_, columns)| columns)
            .filter(|column| *column != NO_COLUMN)
            .peekable();
        columns.peek().is_some() && columns.all(is_number)
    }
}

impl FromStr for ColumnChoice {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let entries: Vec<_> = text.split(',').map(parse_entry).try_collect()?;
        match entries.iter().map(|(role, _)| *role).duplicates().next() {
            Some(role) => Err(format!("{role} is given twice")),
            None => Ok(Self(entries)),
        }
    }
}

impl fmt::Display for ColumnChoice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let entries = self.0.iter().map(|(role, columns)| format!("{role}={}", columns.join("+")));
        write!(f, "{}", entries.format(","))
    }
}

/// Reads `role=column`, or `role=column+column`.
fn parse_entry(entry: &str) -> Result<(Role, Vec<String>), String> {
    let parts = entry.split_once('=').filter(|(_, columns)| !columns.trim().is_empty());
    let Some((name, columns)) = parts else {
        return Err(format!("{} should look like size=COLUMN", quoted(entry)));
    };
    let Some(role) = Role::ALL.iter().copied().find(|role| role.name() == name.trim()) else {
        return Err(format!("{} is not one of {}", quoted(name), Role::ALL.iter().join(", ")));
    };
    let columns: Vec<_> = columns.split('+').map(|column| column.trim().to_owned()).collect();
    if columns.len() > 1 && !matches!(role, Role::Time | Role::Id) {
        return Err(format!("only time and id can join columns, not {name}"));
    }
    Ok((role, columns))
}
