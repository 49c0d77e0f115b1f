//! Requests as columns, laid out so that Arrow can take them without a copy.

use std::mem::take;

use fd_core::MISS_SUFFIX;
use serde::{Deserialize, Serialize};

use crate::record::Record;
use crate::rules::Key;
use crate::value::{hex_digits, text};

/// A batch with more text than this is full, whatever its number of rows.
const MOST_TEXT: usize = 16 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Column {
    Class,
    Time,
    Id,
    Size,
    Bytes,
    Host,
    Path,
    Status,
    Hit,
    Site,
    Server,
    Map,
    Serial,
    Cpcode,
    Vcd,
    Mapname,
    Network,
    MaxAge,
    Md5,
    Stream,
    RoutingKey,
    SizeMayGrow,
    LogOrder,
}

impl Column {
    /// With their names in SQL.
    pub const ALL: [(Self, &str); 23] = [
        (Self::Class, "class"),
        (Self::Time, "time"),
        (Self::Id, "id"),
        (Self::Size, "size"),
        (Self::Bytes, "bytes"),
        (Self::Host, "host"),
        (Self::Path, "path"),
        (Self::Status, "status"),
        (Self::Hit, "hit"),
        (Self::Site, "site"),
        (Self::Server, "server"),
        (Self::Map, "map"),
        (Self::Serial, "serial"),
        (Self::Cpcode, "cpcode"),
        (Self::Vcd, "vcd"),
        (Self::Mapname, "mapname"),
        (Self::Network, "network"),
        (Self::MaxAge, "max_age"),
        (Self::Md5, "md5"),
        (Self::Stream, "stream"),
        (Self::RoutingKey, "routing_key"),
        (Self::SizeMayGrow, "size_may_grow"),
        (Self::LogOrder, "log_order"),
    ];

    /// An empty column of the right kind, with room for `rows`.
    pub fn values(self, numbered_classes: bool, rows: usize) -> Values {
        match self {
            Self::Class if numbered_classes => Values::Small(Vec::with_capacity(rows)),
            Self::Time => Values::Milliseconds(Vec::with_capacity(rows)),
            Self::Id => Values::Unsigned(Vec::with_capacity(rows)),
            Self::Size | Self::Bytes | Self::LogOrder => Values::Signed(Vec::with_capacity(rows)),
            Self::Status | Self::Serial | Self::Cpcode | Self::Vcd | Self::MaxAge => {
                Values::Optional(Vec::with_capacity(rows), Vec::with_capacity(rows))
            }
            Self::Hit | Self::SizeMayGrow => Values::Flags(Vec::with_capacity(rows)),
            _ => Values::Texts(Texts { offsets: vec![0], text: String::new() }),
        }
    }
}

#[derive(Debug, PartialEq)]
pub enum Values {
    Small(Vec<u16>),
    Milliseconds(Vec<i64>),
    Unsigned(Vec<u64>),
    Signed(Vec<i64>),
    /// The values, and whether each is there.
    Optional(Vec<i64>, Vec<bool>),
    Flags(Vec<Option<bool>>),
    Texts(Texts),
}

/// Row `i` is `text[offsets[i]..offsets[i + 1]]`; empty if the log lacks it.
#[derive(Debug, PartialEq)]
pub struct Texts {
    pub offsets: Vec<i32>,
    pub text: String,
}

#[derive(Debug)]
pub struct Rows {
    wanted: Vec<Column>,
    usual: Usual,
    others: Vec<(Column, Values)>,
    pub count: usize,
    text_bytes: usize,
}

/// What a replay needs. It is always filled, which is faster than asking for each row.
#[derive(Debug, Default)]
struct Usual {
    class: Vec<u16>,
    time: Vec<i64>,
    id: Vec<u64>,
    size: Vec<i64>,
    bytes: Vec<i64>,
    hit: Vec<Option<bool>>,
}

/// A record in one stream.
pub(crate) struct Row<'a> {
    pub(crate) record: &'a Record<'a>,
    pub(crate) key: Key<'a>,
    pub(crate) is_miss_stream: bool,
    pub(crate) has_miss_suffix: bool,
    pub(crate) log_order: i64,
}

impl Rows {
    pub(crate) fn new(wanted: &[Column], numbered_classes: bool, room: usize) -> Self {
        use Column::{Bytes, Class, Hit, Id, Size, Time};
        let is_usual = |column: &Column| {
            matches!(column, Time | Id | Size | Bytes | Hit)
                || (*column == Class && numbered_classes)
        };
        let others = wanted
            .iter()
            .filter(|column| !is_usual(column))
            .map(|column| (*column, column.values(numbered_classes, room)));
        let usual = Usual {
            class: Vec::with_capacity(room),
            time: Vec::with_capacity(room),
            id: Vec::with_capacity(room),
            size: Vec::with_capacity(room),
            bytes: Vec::with_capacity(room),
            hit: Vec::with_capacity(room),
        };
        Self { wanted: wanted.into(), usual, others: others.collect(), count: 0, text_bytes: 0 }
    }

    /// In the order in which they were asked for.
    pub fn into_columns(mut self) -> Vec<Values> {
        let Usual { class, time, id, size, bytes, hit } = &mut self.usual;
        let mut others = self.others.into_iter().peekable();
        let values = |column: &Column| match (others.next_if(|(other, _)| other == column), column)
        {
            (Some((_, values)), _) => values,
            (None, Column::Class) => Values::Small(take(class)),
            (None, Column::Time) => Values::Milliseconds(take(time)),
            (None, Column::Id) => Values::Unsigned(take(id)),
            (None, Column::Size) => Values::Signed(take(size)),
            (None, Column::Bytes) => Values::Signed(take(bytes)),
            (None, _) => Values::Flags(take(hit)),
        };
        self.wanted.iter().map(values).collect()
    }

    pub(crate) fn has_too_much_text(&self) -> bool {
        self.text_bytes > MOST_TEXT
    }

    #[inline(always)]
    pub(crate) fn push(&mut self, row: &Row<'_>) {
        let (record, usual) = (row.record, &mut self.usual);
        let bytes = record.bytes.cast_signed();
        usual.class.push(if let Key::Number { class, .. } = row.key { class as u16 } else { 0 });
        usual.time.push(record.time_ms.cast_signed());
        usual.id.push(record.id);
        usual.size.push(record.size);
        usual.bytes.push(if row.is_miss_stream { bytes.max(record.size) } else { bytes });
        usual.hit.push(record.hit);
        self.count += 1;
        if !self.others.is_empty() {
            self.push_others(row);
        }
    }

    fn push_others(&mut self, row: &Row<'_>) {
        let record = row.record;
        for (column, values) in &mut self.others {
            match values {
                Values::Small(_) | Values::Milliseconds(_) | Values::Unsigned(_) => {}
                Values::Signed(orders) => orders.push(row.log_order),
                Values::Optional(numbers, present) => {
                    let number = match column {
                        Column::Status => record.status.map(i64::from),
                        Column::Serial => record.serial,
                        Column::Cpcode => record.cpcode,
                        Column::Vcd => record.vcd,
                        _ => record.max_age,
                    };
                    numbers.push(number.unwrap_or(0));
                    present.push(number.is_some());
                }
                Values::Flags(flags) => flags.push(Some(record.may_grow)),
                Values::Texts(Texts { offsets, text }) => {
                    let before = text.len();
                    row.write(*column, text);
                    self.text_bytes += text.len() - before;
                    offsets.push(text.len() as i32);
                }
            }
        }
    }
}

impl Row<'_> {
    fn write(&self, column: Column, out: &mut String) {
        let record = self.record;
        let start = out.len();
        match column {
            Column::Class | Column::RoutingKey => self.write_key(column, out),
            Column::Host => {
                out.push_str(&text(record.host));
                out[start..].make_ascii_lowercase();
            }
            Column::Path => {
                if !record.path.is_empty()
                    && !record.path.starts_with(b"/")
                    && !record.host.is_empty()
                {
                    out.push('/');
                }
                out.push_str(&text(record.path));
            }
            Column::Site => out.push_str(&text(record.site)),
            Column::Server => out.push_str(&text(record.server)),
            Column::Map => out.push_str(&text(record.map)),
            Column::Mapname => out.push_str(&text(record.mapname)),
            Column::Network => out.push_str(&text(record.network)),
            Column::Md5 => out.push_str(&text(&hex_digits(record.id))),
            _ => out.push_str(if self.is_miss_stream { "miss" } else { "served" }),
        }
    }

    fn write_key(&self, column: Column, out: &mut String) {
        let mut digits = itoa::Buffer::new();
        let start = out.len();
        match self.key {
            Key::Number { class, .. } if column == Column::Class => {
                out.push_str(digits.format(class))
            }
            Key::Number { key, .. } => out.push_str(digits.format(key)),
            Key::Cpcode(cpcode) => out.push_str(digits.format(cpcode)),
            Key::Name(name) => out.push_str(&text(name)),
            Key::Host(host) => {
                out.push_str(&text(host));
                out[start..].make_ascii_lowercase();
            }
        }
        if self.has_miss_suffix {
            out.push_str(MISS_SUFFIX);
        }
    }
}
