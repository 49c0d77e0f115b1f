//! Gathers requests into a batch of columns.

use std::mem::take;

use fd_core::MISS_SUFFIX;
use fd_core::explain::CacheStatus;

use crate::column::{Column, Texts, Values};
use crate::field::{hex_digits, text};
use crate::id::Digests;
use crate::record::Record;
use crate::rules::{Key, Rules};

/// A batch with more text than this is full, whatever its number of rows.
const MAX_TEXT_BYTES: usize = 16 << 20;

/// A record that was kept, in one of its streams.
pub(crate) struct Row<'a> {
    pub(crate) rules: &'a Rules,
    pub(crate) record: &'a Record<'a>,
    pub(crate) key: Key<'a>,
    pub(crate) is_miss_stream: bool,
    pub(crate) log_order: i64,
}

/// A batch of requests.
#[derive(Debug)]
pub struct Rows {
    /// One entry for each column that was asked for. `None` stands for the next of `extras`.
    order: Vec<Option<CoreColumn>>,
    core: CoreValues,
    extras: Vec<ExtraColumn>,
    pub count: usize,
    text_bytes: usize,
}

/// The columns that nearly every scan needs. Filling them always is faster than testing, for each
/// row, whether they were asked for.
#[derive(Debug)]
struct CoreValues {
    class: Vec<u16>,
    time: Vec<i64>,
    id: Digests,
    size: Vec<i64>,
    bytes: Vec<i64>,
    hit: Vec<Option<bool>>,
}

#[derive(Clone, Copy, Debug)]
enum CoreColumn {
    Class,
    Time,
    Id,
    Size,
    Bytes,
    Hit,
}

/// A column that is filled only if it was asked for.
#[derive(Debug)]
enum ExtraColumn {
    LogOrder(Vec<i64>),
    SizeMayGrow(Vec<Option<bool>>),
    TiesAsText(Vec<Option<bool>>),
    Revalidated(Vec<Option<bool>>),
    SizeIsAPart(Vec<Option<bool>>),
    IsRange(Vec<Option<bool>>),
    Optional { read: fn(&Row<'_>) -> Option<i64>, numbers: Vec<i64>, present: Vec<bool> },
    Text { write: fn(&Row<'_>, &mut String), texts: Texts },
    Field { place: usize, texts: Texts },
}

/// Where a column's values come from.
enum Source {
    Core(CoreColumn),
    Extra(ExtraColumn),
}

impl Source {
    fn of(column: Column, numbered_classes: bool, capacity: usize) -> Self {
        let optional = |read| {
            let numbers = Vec::with_capacity(capacity);
            let present = Vec::with_capacity(capacity);
            Self::Extra(ExtraColumn::Optional { read, numbers, present })
        };
        let textual = |write| Self::Extra(ExtraColumn::Text { write, texts: Texts::default() });
        let flags = || Vec::with_capacity(capacity);
        match column {
            Column::Class if numbered_classes => Self::Core(CoreColumn::Class),
            Column::Class => textual(write_class),
            Column::Time => Self::Core(CoreColumn::Time),
            Column::Id => Self::Core(CoreColumn::Id),
            Column::Size => Self::Core(CoreColumn::Size),
            Column::Bytes => Self::Core(CoreColumn::Bytes),
            Column::Host => textual(|row, out| write_lowercase(row.record.host, out)),
            Column::Path => textual(write_path),
            Column::Status => optional(|row| row.record.status.map(i64::from)),
            Column::Hit => Self::Core(CoreColumn::Hit),
            Column::Site => textual(|row, out| out.push_str(&text(row.record.site))),
            Column::Server => textual(|row, out| out.push_str(&text(row.record.server))),
            Column::Map => textual(|row, out| out.push_str(&text(row.record.map))),
            Column::Serial => optional(|row| row.record.serial),
            Column::Cpcode => optional(|row| row.record.cpcode),
            Column::Vcd => optional(|row| row.record.vcd),
            Column::Mapname => textual(|row, out| out.push_str(&text(row.record.mapname))),
            Column::Network => textual(|row, out| out.push_str(&text(row.record.network))),
            Column::MaxAge => optional(|row| row.record.max_age),
            Column::Md5 => {
                textual(|row, out| out.push_str(&text(&hex_digits(row.record.id.get()))))
            }
            Column::Stream => textual(write_stream),
            Column::RoutingKey => textual(|row, out| write_key(row, row.key, out)),
            Column::SizeMayGrow => Self::Extra(ExtraColumn::SizeMayGrow(flags())),
            Column::LogOrder => Self::Extra(ExtraColumn::LogOrder(Vec::with_capacity(capacity))),
            Column::SampleWeight => optional(|row| row.rules.selector.sampling.weight(row.record)),
            Column::Revalidated => Self::Extra(ExtraColumn::Revalidated(flags())),
            Column::SizeIsAPart => Self::Extra(ExtraColumn::SizeIsAPart(flags())),
            Column::IsRange => Self::Extra(ExtraColumn::IsRange(flags())),
            Column::CacheVerdict => textual(write_verdict),
            Column::KeyQuery => textual(|row, out| out.push_str(&text(row.record.id.query()))),
            Column::KeyStem => optional(|row| {
                Some(row.record.id.stem().wrapping_add(row.record.slice).cast_signed())
            }),
            Column::AgentHeader => textual(|row, out| out.push_str(&text(row.record.agent))),
            Column::TiesAsText => Self::Extra(ExtraColumn::TiesAsText(flags())),
        }
    }
}

impl Column {
    /// An empty column of the right kind, with room for `rows`.
    pub fn values(self, numbered_classes: bool, rows: usize) -> Values {
        match Source::of(self, numbered_classes, rows) {
            Source::Core(column) => CoreValues::with_capacity(rows).take(column),
            Source::Extra(column) => column.into_values(),
        }
    }
}

impl Rows {
    /// It has the wanted columns, and then one for each of the rules' fields.
    pub(crate) fn new(wanted: &[Column], rules: &Rules, capacity: usize) -> Self {
        let mut order = Vec::new();
        let mut extras = Vec::new();
        for column in wanted {
            match Source::of(*column, rules.has_numbered_classes(), capacity) {
                Source::Core(column) => order.push(Some(column)),
                Source::Extra(column) => {
                    order.push(None);
                    extras.push(column);
                }
            }
        }
        for place in 0..rules.options.fields.len() {
            order.push(None);
            extras.push(ExtraColumn::Field { place, texts: Texts::default() });
        }
        Self { order, core: CoreValues::with_capacity(capacity), extras, count: 0, text_bytes: 0 }
    }

    /// The columns, in the order in which they were asked for.
    pub fn into_columns(mut self) -> Vec<Values> {
        let mut extras = self.extras.into_iter();
        let values = |column| match column {
            Some(column) => Some(self.core.take(column)),
            None => extras.next().map(ExtraColumn::into_values),
        };
        self.order.into_iter().filter_map(values).collect()
    }

    pub(crate) fn has_too_much_text(&self) -> bool {
        self.text_bytes > MAX_TEXT_BYTES
    }

    #[inline(always)]
    pub(crate) fn push(&mut self, row: &Row<'_>) {
        self.core.push(row);
        self.count += 1;
        if !self.extras.is_empty() {
            self.push_extras(row);
        }
    }

    fn push_extras(&mut self, row: &Row<'_>) {
        for column in &mut self.extras {
            match column {
                ExtraColumn::LogOrder(orders) => orders.push(row.log_order),
                ExtraColumn::SizeMayGrow(flags) => flags.push(Some(row.record.size_may_grow)),
                ExtraColumn::Revalidated(flags) => {
                    flags.push(Some(row.record.is_revalidated && !row.is_miss_stream))
                }
                ExtraColumn::SizeIsAPart(flags) => flags.push(Some(row.record.size_is_a_part)),
                // A miss stream has what the cache fetched, which is the whole object.
                ExtraColumn::IsRange(flags) => {
                    flags.push(Some(row.record.asks_for_a_range() && !row.is_miss_stream))
                }
                ExtraColumn::TiesAsText(flags) => {
                    flags.push(Some(row.rules.ties_as_text() || row.record.ties_as_text))
                }
                ExtraColumn::Optional { read, numbers, present } => {
                    let number = read(row);
                    numbers.push(number.unwrap_or(0));
                    present.push(number.is_some());
                }
                ExtraColumn::Text { write, texts } => {
                    self.text_bytes += texts.push(|out| write(row, out));
                }
                ExtraColumn::Field { place, texts } => {
                    let value = row.record.fields.map_or(&b""[..], |fields| fields.get(*place));
                    self.text_bytes += texts.push(|out| out.push_str(&text(value)));
                }
            }
        }
    }
}

impl CoreValues {
    fn with_capacity(rows: usize) -> Self {
        Self {
            class: Vec::with_capacity(rows),
            time: Vec::with_capacity(rows),
            id: Digests::with_capacity(rows),
            size: Vec::with_capacity(rows),
            bytes: Vec::with_capacity(rows),
            hit: Vec::with_capacity(rows),
        }
    }

    #[inline(always)]
    fn push(&mut self, row: &Row<'_>) {
        let record = row.record;
        let sent = record.bytes.cast_signed();
        self.class.push(match row.key {
            Key::Number { class, .. } => class as u16,
            // Named classes go in a text column, so this number is never read.
            Key::Cpcode(_) | Key::Name(_) | Key::Host(_) => 0,
        });
        self.time.push(record.time_ms.cast_signed());
        self.id.push(&record.id);
        self.size.push(record.size);
        // A miss fetches the whole object from the parent, however little the client asked for, and a
        // revalidation fetches none of it.
        let fetched = if record.is_revalidated { 0 } else { sent.max(record.size) };
        self.bytes.push(if row.is_miss_stream { fetched } else { sent });
        self.hit.push(if row.is_miss_stream { Some(false) } else { record.hit });
    }

    fn take(&mut self, column: CoreColumn) -> Values {
        match column {
            CoreColumn::Class => Values::Small(take(&mut self.class)),
            CoreColumn::Time => Values::Milliseconds(take(&mut self.time)),
            CoreColumn::Id => Values::Unsigned(self.id.take()),
            CoreColumn::Size => Values::Signed(take(&mut self.size)),
            CoreColumn::Bytes => Values::Signed(take(&mut self.bytes)),
            CoreColumn::Hit => Values::Flags(take(&mut self.hit)),
        }
    }
}

impl ExtraColumn {
    fn into_values(self) -> Values {
        match self {
            Self::LogOrder(orders) => Values::Signed(orders),
            Self::SizeMayGrow(flags)
            | Self::TiesAsText(flags)
            | Self::Revalidated(flags)
            | Self::IsRange(flags)
            | Self::SizeIsAPart(flags) => Values::Flags(flags),
            Self::Optional { numbers, present, .. } => Values::Optional(numbers, present),
            Self::Text { texts, .. } | Self::Field { texts, .. } => Values::Texts(texts),
        }
    }
}

fn write_class(row: &Row<'_>, out: &mut String) {
    let reduced = match row.key {
        Key::Number { class, .. } => Key::Number { key: class, class },
        Key::Cpcode(_) | Key::Name(_) | Key::Host(_) => row.key,
    };
    write_key(row, reduced, out);
}

fn write_key(row: &Row<'_>, key: Key<'_>, out: &mut String) {
    let mut digits = itoa::Buffer::new();
    match key {
        Key::Number { key, .. } => out.push_str(digits.format(key)),
        Key::Cpcode(cpcode) => out.push_str(digits.format(cpcode)),
        Key::Name(name) => out.push_str(&text(name)),
        Key::Host(host) => write_lowercase(host, out),
    }
    if row.is_miss_stream && row.rules.has_both_streams() {
        out.push_str(MISS_SUFFIX);
    }
}

/// Some logs leave out the slash between the host and the path.
fn write_path(row: &Row<'_>, out: &mut String) {
    let Record { host, path, .. } = row.record;
    if !host.is_empty() && !path.is_empty() && !path.starts_with(b"/") {
        out.push('/');
    }
    out.push_str(&text(path));
}

fn write_verdict(row: &Row<'_>, out: &mut String) {
    match if row.is_miss_stream { CacheStatus::Miss } else { row.record.cache_status() } {
        CacheStatus::Unknown => {}
        known => out.push_str(known.name()),
    }
}

fn write_stream(row: &Row<'_>, out: &mut String) {
    out.push_str(if row.is_miss_stream { "miss" } else { "served" });
}

fn write_lowercase(name: &[u8], out: &mut String) {
    let start = out.len();
    out.push_str(&text(name));
    out[start..].make_ascii_lowercase();
}
