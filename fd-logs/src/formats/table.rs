//! Rows with the user's own columns to requests, whether from CSV, JSON or Parquet.

use fd_core::text::quoted;

use super::Options;
use super::http::{Cache, Http, Response, Url, digest, status_code};
use crate::clock::Clock;
use crate::columns::{Layout, Role};
use crate::record::{Record, Reject};
use crate::value::{self, cut, present, text, whole};

/// A row is given as a function from a column's number to its text.
pub struct Table {
    layout: Layout,
    columns: String,
    width: usize,
    object_size: Option<u64>,
    clock: Clock,
    http: Http,
    joined: Vec<u8>,
}

impl Table {
    pub fn new(header: &[String], options: &Options) -> Result<Self, String> {
        let layout = Layout::new(header, &options.columns, options.object_size.is_none())?;
        Ok(Self {
            columns: layout.describe(header),
            layout,
            width: header.len(),
            object_size: options.object_size,
            clock: Clock::new(options.now_ms),
            http: Http::new(options.ignore_query),
            joined: Vec::new(),
        })
    }

    /// Every column that it reads, rising.
    pub fn used(&self) -> Vec<usize> {
        self.layout.used()
    }

    pub fn time_columns(&self) -> &[usize] {
        self.layout.of(Role::Time)
    }

    /// As `--columns` would say it.
    pub fn columns(&self) -> &str {
        &self.columns
    }

    pub(super) fn width(&self) -> usize {
        self.width
    }

    /// How many columns a row needs to have a time, an id and a size.
    pub(super) fn required_columns(&self) -> usize {
        let first_of = |roles: [Role; 2]| {
            roles.map(|role| self.layout.of(role)).into_iter().find(|c| !c.is_empty())
        };
        let required = [[Role::Time; 2], [Role::Id, Role::Path], [Role::Size, Role::Bytes]];
        required.into_iter().filter_map(first_of).flatten().max().map_or(0, |last| last + 1)
    }

    pub fn time_of<'a>(&self, row: impl Fn(usize) -> &'a [u8]) -> Vec<u8> {
        let mut joined = Vec::new();
        time_text(self.layout.of(Role::Time), row, &mut joined).to_vec()
    }

    /// Settles what the times mean, from the first rows' [`Table::time_of`].
    pub fn learn_times(&mut self, times: &[Vec<u8>], options: &Options) -> Result<(), String> {
        let unit = options.time_unit.or(self.layout.time_unit);
        self.clock = Clock::of_column(times, unit, options.date_order, options.now_ms)?;
        Ok(())
    }

    #[inline]
    pub(crate) fn fill<'a>(
        &mut self,
        row: impl Fn(usize) -> &'a [u8],
        record: &mut Record<'a>,
    ) -> Result<(), Reject> {
        let layout = &self.layout;
        let field = |role| layout.of(role).first().map_or(&b""[..], |column| present(row(*column)));
        record.time_ms =
            self.clock.read("time", time_text(layout.of(Role::Time), &row, &mut self.joined))?;
        (record.map, record.site, record.server) =
            (field(Role::Map), field(Role::Site), field(Role::Server));
        record.serial = cell_number("serial", field(Role::Serial))?;
        record.cpcode = cell_number("cpcode", field(Role::Cpcode))?;
        record.max_age = cell_number("ttl", field(Role::Ttl))?;

        let (status, cache) = match field(Role::Status) {
            word if !word.is_empty()
                && status_code(word).is_none()
                && Cache::of_word(word) != Cache::Unknown =>
            {
                (&b""[..], word)
            }
            status => (status.strip_suffix(b".0").unwrap_or(status), field(Role::Cache)),
        };
        let size = cell_bytes("size", field(Role::Size))?;
        let sent = cell_bytes("bytes", field(Role::Bytes))?;
        let response = Response {
            method: field(Role::Method),
            status,
            cache: if cache.is_empty() { Cache::Unknown } else { Cache::of_word(cache) },
            url: Url::new(field(Role::Host), field(Role::Path)).with_query(field(Role::Query)),
            size: self.object_size.or(size),
            sent: sent.filter(|_| self.object_size.is_none()),
            ..Response::default()
        };
        if layout.of(Role::Id).is_empty() {
            return self.http.fill(&response, record);
        }
        response.fill_all_but_id(record)?;
        record.id = self.id(&row)?;
        Ok(())
    }

    fn id<'a>(&mut self, row: impl Fn(usize) -> &'a [u8]) -> Result<u64, Reject> {
        let mut name = match self.layout.of(Role::Id) {
            [column] => present(row(*column)),
            columns => {
                self.joined.clear();
                for (place, part) in columns.iter().map(|column| present(row(*column))).enumerate()
                {
                    // Keeps `1`,`23` apart from `12`,`3`, and leaves host and path joined as in a URL.
                    if place > 0 && !part.starts_with(b"/") {
                        self.joined.push(b'\n');
                    }
                    self.joined.extend_from_slice(part);
                }
                self.joined.trim_ascii_end()
            }
        };
        if self.http.ignore_query {
            name = cut(name, b'?').map_or(name, |(before, _)| before);
        }
        match name {
            [] => Err(Reject::field("id", name, "")),
            _ if is_rounded(name) => Err(Reject::Fatal(format!(
                "the id {} has been rounded by a spreadsheet or a floating-point column; export the column as text",
                quoted(&text(name))
            ))),
            _ => Ok(id_of_text(name)),
        }
    }
}

/// A number stands for itself; anything else is hashed.
#[inline]
pub fn id_of_text(name: &[u8]) -> u64 {
    match atoi_simd::parse_pos::<u64, false>(name) {
        Ok(number) if name[0] != b'0' || name.len() == 1 => number,
        _ => digest(name),
    }
}

/// A date and a time of day are joined. A time that is complete by itself is not.
#[inline]
fn time_text<'a: 'b, 'b>(
    columns: &[usize],
    row: impl Fn(usize) -> &'a [u8],
    joined: &'b mut Vec<u8>,
) -> &'b [u8] {
    let Some((last, before)) = columns.split_last() else { return b"" };
    let last = row(*last);
    let is_time_of_day = || last.iter().take(3).any(|byte| *byte == b':');
    if before.is_empty() || (last.len() >= 9 && !is_time_of_day()) {
        return last;
    }
    joined.clear();
    for column in before {
        joined.extend_from_slice(row(*column));
        joined.push(b' ');
    }
    joined.extend_from_slice(last);
    joined.trim_ascii()
}

/// Like `1.23457E+15` or `4.6e18`.
fn is_rounded(number: &[u8]) -> bool {
    matches!(number, [b'1'..=b'9', b'.' | b',', ..])
        && number.iter().any(|byte| matches!(byte, b'E' | b'e'))
        && text(number).replace(',', ".").parse::<f64>().is_ok()
}

#[inline]
fn cell_bytes(name: &str, cell: &[u8]) -> Result<Option<u64>, Reject> {
    let in_range =
        |bytes: i64| u64::try_from(bytes).ok().filter(|bytes| *bytes < fd_core::replay::SIZE_LIMIT);
    match cell_number(name, cell)? {
        Some(bytes) => in_range(bytes).map_or_else(|| value::bytes(name, cell), Ok).map(Some),
        None => Ok(None),
    }
}

#[inline]
fn cell_number(name: &str, cell: &[u8]) -> Result<Option<i64>, Reject> {
    if cell.is_empty() {
        return Ok(None);
    }
    whole(cell).map_or_else(|| formatted_number(name, cell), |number| Ok(Some(number)))
}

/// A whole number as a spreadsheet shows it: `1,234,567`, `1.234.567`, `1 234`, `1234.00` or `1.234E+03`.
#[cold]
fn formatted_number(name: &str, cell: &[u8]) -> Result<Option<i64>, Reject> {
    let shown = text(cell);
    if ["null", "na", "n/a", "nan", "none", "\\n"].contains(&&*shown.to_lowercase()) {
        return Ok(None);
    }
    if shown.contains(['e', 'E']) {
        let number =
            shown.replace(',', ".").parse::<f64>().ok().filter(|number| number.fract() == 0.0);
        return number
            .map(|number| Some(number as i64))
            .ok_or_else(|| Reject::field(name, cell, "a whole number"));
    }
    let whole_part = match shown.rsplit_once(['.', ',']) {
        Some((before, zeros)) if zeros.len() != 3 && zeros.bytes().all(|digit| digit == b'0') => {
            before
        }
        Some((before, "000")) if before.len() > 3 && whole(before.as_bytes()).is_some() => before,
        Some((before, "000")) if whole(before.as_bytes()).is_some() && shown.contains('.') => {
            return Err(Reject::Fatal(format!(
                "{name} {} could be {before} or {before}000; save the numbers without separators",
                quoted(&shown)
            )));
        }
        _ => &shown,
    };
    let mut groups = whole_part.split([',', '.', ' ', '\'', '\u{a0}', '\u{202f}']);
    let first = groups.next().unwrap_or("");
    let is_grouped =
        first.len() <= 3 && !first.starts_with('0') && groups.all(|group| group.len() == 3);
    let digits: String =
        whole_part.chars().filter(|c| !is_grouped || c.is_alphanumeric() || *c == '-').collect();
    whole(digits.as_bytes()).map(Some).ok_or_else(|| Reject::field(name, cell, "a whole number"))
}
