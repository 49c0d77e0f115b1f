//! Turns rows with the user's own columns into requests, whether from CSV, JSON or Parquet.

mod cells;
mod layout;

use fd_core::text::quoted;

use super::http::{CacheStatus, Response, Url, UrlHasher, digest, status_code};
use super::options::Options;
use crate::clock::Clock;
use crate::field::{present, split_once, text};
use crate::record::{Record, Reject};
use crate::roles::Role;
use cells::{cell_bytes, cell_number, is_rounded};
use layout::Layout;

/// The reader of one file's rows. A row is given as a function from a column's number to its text.
pub struct Table {
    layout: Layout,
    /// The layout as `--columns` would say it.
    columns: String,
    /// The number of columns in the header, or 0 if there is none.
    width: usize,
    object_size: Option<u64>,
    clock: Clock,
    urls: UrlHasher,
    /// A buffer in which several columns are joined.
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
            urls: UrlHasher::new(options.ignore_query),
            joined: Vec::new(),
        })
    }

    /// Every column that it reads, in rising order.
    pub fn used(&self) -> Vec<usize> {
        self.layout.used()
    }

    pub fn time_columns(&self) -> &[usize] {
        self.layout.of(Role::Time)
    }

    /// The columns that it reads, as `--columns` would say them.
    pub fn columns(&self) -> &str {
        &self.columns
    }

    pub(super) fn width(&self) -> usize {
        self.width
    }

    /// How many columns a row needs to have a time, an id and a size.
    pub(super) fn required_columns(&self) -> usize {
        self.layout.required_columns()
    }

    /// The text of a row's time, for [`Table::learn_times`].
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
        record.map = field(Role::Map);
        record.site = field(Role::Site);
        record.server = field(Role::Server);
        record.serial = cell_number("serial", field(Role::Serial))?;
        record.cpcode = cell_number("cpcode", field(Role::Cpcode))?;
        record.max_age = cell_number("ttl", field(Role::Ttl))?;

        let (status, cache) = statuses(field(Role::Status), field(Role::Cache));
        let size = cell_bytes("size", field(Role::Size))?;
        let sent = cell_bytes("bytes", field(Role::Bytes))?;
        let response = Response {
            method: field(Role::Method),
            status,
            cache,
            url: Url::new(field(Role::Host), field(Role::Path)).with_query(field(Role::Query)),
            size: self.object_size.or(size),
            sent: sent.filter(|_| self.object_size.is_none()),
            ..Response::default()
        };
        if !layout.has(Role::Id) {
            return self.urls.fill(&response, record);
        }
        response.fill_all_but_id(record)?;
        let name = self.id_text(&row)?;
        let number = id_as_number(name);
        record.id = number.unwrap_or_else(|| digest(name));
        record.id_is_number = number.is_some();
        Ok(())
    }

    /// The text that names the row's object.
    fn id_text<'a: 'b, 'b>(
        &'b mut self,
        row: impl Fn(usize) -> &'a [u8],
    ) -> Result<&'b [u8], Reject> {
        let mut name = match self.layout.of(Role::Id) {
            [column] => present(row(*column)),
            columns => {
                self.joined.clear();
                for (place, column) in columns.iter().enumerate() {
                    let part = present(row(*column));
                    // A newline keeps `1`,`23` apart from `12`,`3`. A host and path join as in a URL.
                    if place > 0 && !part.starts_with(b"/") {
                        self.joined.push(b'\n');
                    }
                    self.joined.extend_from_slice(part);
                }
                self.joined.trim_ascii_end()
            }
        };
        if self.urls.ignore_query {
            name = split_once(name, b'?').map_or(name, |(before, _)| before);
        }
        match name {
            [] => Err(Reject::missing("id")),
            _ if is_rounded(name) => Err(Reject::Fatal(format!(
                "the id {} has been rounded by a spreadsheet or a floating-point column; export the column as text",
                quoted(&text(name))
            ))),
            _ => Ok(name),
        }
    }
}

/// A number stands for itself; anything else is hashed.
#[inline]
pub fn id_of_text(name: &[u8]) -> u64 {
    id_as_number(name).unwrap_or_else(|| digest(name))
}

/// A number with leading zeros is text, so that `007` and `7` stay different objects.
#[inline]
fn id_as_number(name: &[u8]) -> Option<u64> {
    let number = atoi_simd::parse_pos::<u64, false>(name).ok()?;
    (!matches!(name, [b'0', _, ..])).then_some(number)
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

/// Gives the HTTP status and the cache's. A column named `status` may hold either.
#[inline]
fn statuses<'a>(status: &'a [u8], cache: &[u8]) -> (&'a [u8], CacheStatus) {
    if !status.is_empty() && status_code(status).is_none() {
        let cache = CacheStatus::of_word(status);
        if cache != CacheStatus::Unknown {
            return (b"", cache);
        }
    }
    // A data frame writes `200.0` for a column of numbers that has gaps.
    let status = status.strip_suffix(b".0").unwrap_or(status);
    (status, if cache.is_empty() { CacheStatus::Unknown } else { CacheStatus::of_word(cache) })
}
