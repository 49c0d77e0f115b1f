//! Turns rows of named columns into requests, whether they come from JSON, CSV, Parquet or a layout.

mod cells;
mod columns;
mod id;
pub(crate) mod vendors;

use fd_core::explain::CacheStatus;

use self::cells::{cell_bytes, cell_number};
pub(crate) use self::columns::given;
use self::columns::{Cells, Columns};
pub use self::id::id_of_text;
use self::vendors::{Meaning, Vendor};
use super::http::{ByteRange, Identity, Keeping, Response};
use super::options::Options;
use crate::clock::Clock;
use crate::date::{DateOrder, infer_date_order};
use crate::field::{present, split_once};
use crate::findings::Shape;
use crate::header::Header;
use crate::key::Tier;
use crate::record::{Fields, Record, Reject, Skip};
use crate::roles::{ColumnChoice, Role};
use crate::tally::Tally;
use crate::url::{Url, split_request};
use crate::verdict::status_of;
use crate::witness::{Sample, host_among};

/// The reader of one file's rows. A row is given as a function from a column's number to its text.
#[derive(Clone)]
pub struct Table {
    columns: Columns,
    object_size: Option<u64>,
    keeping: Keeping,
    tier: Tier,
    clock: Clock,
    identity: Identity,
    /// Whether a survey has seen a file of its shape.
    is_surveyed: bool,
    /// The latest row's values of [`Options::fields`], and whether the file is known to have each.
    fields: Fields,
    has_field: Vec<bool>,
    field_names: Vec<String>,
    /// A buffer in which several columns are joined.
    joined: Vec<u8>,
}

/// What a vendor's marks say of a row.
#[derive(Default)]
struct Marked {
    cache: Option<CacheStatus>,
    has_fixed_size: bool,
    size_is_a_part: bool,
    is_range: Option<bool>,
    ties_as_text: bool,
}

impl Table {
    /// The header says whose log it is.
    pub fn new(header: Header, options: &Options) -> Result<Self, String> {
        Self::of_vendor(header, None, options)
    }

    /// For the rows of a file that the caller decodes, which say what its times mean.
    pub(crate) fn of_sample(sample: &Sample, options: &Options) -> Result<Self, String> {
        let mut table = Self::new(sample.header.clone(), options)?;
        let time = |row: &Vec<Vec<u8>>| {
            table.time_of(|column| row.get(column).map_or(&b""[..], Vec::as_slice))
        };
        let times: Vec<_> = sample.rows().iter().map(time).collect();
        table.learn_times(&times, options)?;
        Ok(table)
    }

    pub(super) fn of_vendor(
        header: Header,
        vendor: Option<&'static Vendor>,
        options: &Options,
    ) -> Result<Self, String> {
        let shape = options.findings.shape_of(&header);
        Self::of_shape(header, vendor, shape, options)
    }

    /// `shape` is what the survey found of such a file.
    pub(super) fn of_shape(
        header: Header,
        vendor: Option<&'static Vendor>,
        shape: Option<&Shape>,
        options: &Options,
    ) -> Result<Self, String> {
        let columns = Columns::new(header, vendor, shape, options)?;
        Ok(Self {
            is_surveyed: shape.is_some(),
            field_names: options.fields.clone(),
            has_field: columns.fields.iter().map(|field| columns.header.is_given(*field)).collect(),
            columns,
            object_size: options.object_size,
            keeping: Keeping::new(options),
            tier: options.tier,
            clock: Clock::new(options.now_ms),
            identity: Identity::new(options),
            fields: Fields::default(),
            joined: Vec::new(),
        })
    }

    pub fn is_surveyed(&self) -> bool {
        self.is_surveyed
    }

    pub(crate) fn has(&self, role: Role) -> bool {
        self.columns.has(role)
    }

    /// Whether the column is read for the cache's word, and for no condition.
    pub(crate) fn is_only_verdict(&self, column: usize) -> bool {
        self.columns.of(Role::Cache) == [column] && !self.columns.fields.contains(&column)
    }

    /// Whether the user named the role's columns.
    pub(crate) fn is_chosen(&self, role: Role) -> bool {
        self.columns.is_chosen(role)
    }

    /// The `--columns` that reads its file as it does.
    pub(crate) fn as_choice(&self) -> ColumnChoice {
        self.columns.as_choice()
    }

    pub(crate) fn describe(&self) -> String {
        self.columns.describe()
    }

    /// The names of the file's fields that may say more of an object than its id does.
    pub(crate) fn other_fields(&self) -> Vec<String> {
        let may_say_more = |role: &&Role| {
            matches!(role, Role::Site | Role::Server | Role::Map | Role::Cpcode)
                || (self.has(Role::Id)
                    && matches!(role, Role::Host | Role::Path | Role::Query | Role::Request))
        };
        let taken: Vec<_> = Role::ALL
            .iter()
            .filter(|role| !may_say_more(role))
            .flat_map(|role| self.columns.of(*role))
            .collect();
        let header = &self.columns.header;
        let is_other = |(column, name): &(usize, &String)| {
            header.is_given(*column)
                && !taken.contains(&column)
                && header.find(name) == Ok(Some(*column))
        };
        self.names().iter().enumerate().filter(is_other).map(|(_, name)| name.clone()).collect()
    }

    /// Every column that it reads, in rising order.
    pub fn used(&self) -> Vec<usize> {
        self.columns.used()
    }

    pub fn time_columns(&self) -> &[usize] {
        self.columns.of(Role::Time)
    }

    /// Those of the file, and then any that a later line of JSON may have.
    pub(super) fn names(&self) -> &[String] {
        self.columns.header.names()
    }

    /// How many columns a row needs to have a time, an id and a size.
    pub(super) fn required_columns(&self) -> usize {
        self.columns.required()
    }

    /// The text of a row's time, for [`Table::learn_times`].
    pub fn time_of<'a>(&self, row: impl Fn(usize) -> &'a [u8]) -> Vec<u8> {
        let mut joined = Vec::new();
        time_text(self.time_columns(), row, &mut joined).to_vec()
    }

    /// Settles what the times mean, from the first rows' [`Table::time_of`].
    pub fn learn_times(&mut self, times: &[Vec<u8>], options: &Options) -> Result<(), String> {
        let unit = options.time_unit.or(self.columns.time_unit);
        if !self.columns.vendor.has_own_columns && unit.is_none() && options.date_order.is_none() {
            let first_dates: Vec<_> =
                times.iter().filter_map(|time| str::from_utf8(time).ok()).collect();
            if infer_date_order(&first_dates)?.is_none() {
                return Ok(());
            }
        }
        let by_name = self.columns.has_only_a_date().then_some(DateOrder::Ymd);
        self.clock = Clock::of_column(times, unit, options.date_order, by_name, options.now_ms)?;
        Ok(())
    }

    /// It changes while the table still learns from its rows.
    pub(crate) fn watched(&self) -> usize {
        self.identity.watched()
    }

    /// Adds what it has learnt of its file.
    pub(crate) fn report(&self, tally: &mut Tally) {
        tally.columns.insert(self.describe());
        if tally.other_fields.is_empty() {
            tally.other_fields = self.other_fields();
        }
        self.identity.report(tally);
        let found = self.field_names.iter().zip(&self.has_field).filter(|(_, has)| **has);
        tally.fields.extend(found.map(|(name, _)| name.clone()));
    }

    #[inline]
    pub(crate) fn fill<'a>(
        &'a mut self,
        row: impl Fn(usize) -> &'a [u8] + Copy,
        record: &mut Record<'a>,
    ) -> Result<(), Reject> {
        let marked = self.read_marks(row)?;
        let columns = &self.columns;
        let mut cells = Cells::NONE;
        cells.read(columns, row);
        let field = |role| cells.of(role);
        if columns.header.is_sparse() && is_message(columns, &cells, row) {
            return Err(Skip::Message.into());
        }
        let time = time_text(columns.of(Role::Time), row, &mut self.joined);
        record.time_ms = self.clock.read("time", time)?;
        record.map = field(Role::Map);
        record.site = (columns.vendor.site)(field(Role::Site));
        record.server = field(Role::Server);
        record.agent = field(Role::Agent);
        record.serial = cell_number("serial", field(Role::Serial))?;
        record.cpcode = cell_number("cpcode", field(Role::Cpcode))?;
        record.max_age = cell_number("ttl", field(Role::Ttl))?;
        record.order = cell_number("order", field(Role::Order))?;
        record.ties_as_text = marked.ties_as_text;

        let response = self.response(row, &cells, marked.cache)?;
        response.fill_all_but_id(self.keeping, record)?;
        record.size_may_grow &= !marked.has_fixed_size;
        record.size_is_a_part |= marked.size_is_a_part;
        record.is_range = marked.is_range.or(record.is_range);
        if self.columns.has(Role::Id) {
            id::fill(&self.columns, &self.identity.key, row, &mut self.joined, record)?;
        } else {
            self.identity.fill_id(response.url, field(Role::Vary), record)?;
        }

        self.fields.clear();
        for (column, has_field) in self.columns.fields.iter().zip(&mut self.has_field) {
            let value = present(row(*column));
            *has_field |= !value.is_empty();
            self.fields.push(value);
        }
        record.fields = Some(&self.fields);
        Ok(())
    }

    #[inline]
    fn read_marks<'a>(&self, row: impl Fn(usize) -> &'a [u8]) -> Result<Marked, Reject> {
        let mut tier = Tier::Edge;
        let mut marked = Marked::default();
        for &(column, test, meaning) in &self.columns.marks {
            if !test.passes(present(row(column))) {
                continue;
            }
            match meaning {
                Meaning::Tier(found) => tier = found,
                Meaning::Cache(status) => marked.cache = marked.cache.or(Some(status)),
                Meaning::FixedSize => marked.has_fixed_size = true,
                Meaning::PartOfSize => marked.size_is_a_part = true,
                Meaning::IsRange(is_range) => marked.is_range = Some(is_range),
                Meaning::TiesAsText => marked.ties_as_text = true,
                Meaning::NotARequest => return Err(Reject::NotARequest),
                Meaning::Sample => return Err(Reject::Fatal(IS_A_SAMPLE.into())),
            }
        }
        if tier != self.tier {
            return Err(tier.skip().into());
        }
        Ok(marked)
    }

    #[inline(always)]
    fn response<'a>(
        &self,
        row: impl Fn(usize) -> &'a [u8] + Copy,
        cells: &Cells<'a>,
        marked_cache: Option<CacheStatus>,
    ) -> Result<Response<'a>, Reject> {
        let field = |role| cells.of(role);
        let host = host_among(field(Role::Host));
        let (method, url) = match (split_request(field(Role::Request)), field(Role::Path)) {
            // The request line is what the client sent. A server may have rewritten the path and query.
            (Some((method, target)), _) => (method, Url::new(host, target)),
            (None, []) if self.columns.has(Role::Request) && !self.columns.has(Role::Id) => {
                match field(Role::Request) {
                    path @ [b'/', ..] => (field(Role::Method), Url::new(host, path)),
                    // Clients send anything as a request line, and servers log it.
                    _ => return Err(Skip::Method.into()),
                }
            }
            (None, path) => {
                (field(Role::Method), Url::new(host, path).with_query(field(Role::Query)))
            }
        };
        let (status, verdict) = statuses(field(Role::Status), field(Role::Cache));
        let response =
            Response { method, status, verdict, marked: marked_cache, url, ..Response::default() };
        if let Some(size) = self.object_size {
            return Ok(Response { size: Some(size), sent: Some(size), ..response });
        }
        let range = Some(field(Role::Range)).filter(|range| !range.is_empty());
        let size = cell_bytes("size", field(Role::Size))?;
        // A table's only column of bytes may be what was sent, whatever it is called.
        let is_only_count = !self.columns.has(Role::Bytes) && !self.columns.has(Role::Range);
        let (size, sent) = if is_only_count { (None, size) } else { (size, self.bytes_sent(row)?) };
        Ok(Response {
            size,
            is_size_sure: !self.columns.vendor.has_own_columns,
            length: cell_bytes("length", field(Role::Length))?,
            sent,
            range: range.and_then(|range| ByteRange::parse(range, field(Role::RangeEnd))),
            ..response
        })
    }

    /// A count of 0 says only that this part of the CDN sent nothing, so the next column is tried.
    #[inline(always)]
    fn bytes_sent<'a>(&self, row: impl Fn(usize) -> &'a [u8]) -> Result<Option<u64>, Reject> {
        let mut sent = None;
        for column in self.columns.of(Role::Bytes) {
            sent = cell_bytes("bytes", present(row(*column)))?.or(sent);
            if sent > Some(0) {
                break;
            }
        }
        Ok(sent)
    }
}

const IS_A_SAMPLE: &str = "it is from a sample, and has a sample_weight; replay such rows in SQL, with \
                           stack_distance over read_parquet or read_csv";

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

/// Whether a row has nothing of a request, as a server's other messages in the same file have not.
#[inline(always)]
fn is_message<'a>(columns: &Columns, cells: &Cells<'_>, row: impl Fn(usize) -> &'a [u8]) -> bool {
    let lacks = |role: &Role| columns.of(*role).iter().all(|column| row(*column).is_empty());
    cells.of(Role::Path).is_empty() && [Role::Request, Role::Id, Role::Status].iter().all(lacks)
}

/// Gives the HTTP status and the cache's word. A column of statuses may hold either, or Squid's pair of both.
#[inline]
fn statuses<'a>(status: &'a [u8], verdict: &'a [u8]) -> (&'a [u8], &'a [u8]) {
    if status.first().is_some_and(u8::is_ascii_alphabetic) {
        if let Some((result, code)) = split_once(status, b'/').filter(|(_, code)| code.len() == 3) {
            return (code, result);
        }
        if status_of(status).is_some_and(|verdict| verdict != CacheStatus::Unknown) {
            return (b"", status);
        }
    }
    // A data frame writes `200.0` for a column of numbers that has gaps.
    (status.strip_suffix(b".0").unwrap_or(status), verdict)
}
