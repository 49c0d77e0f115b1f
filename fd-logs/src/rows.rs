//! Requests as columns, laid out so that Arrow can take them without a copy.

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
            Self::Hit | Self::SizeMayGrow => {
                Values::Flags(Vec::with_capacity(rows), Vec::with_capacity(rows))
            }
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
    Flags(Vec<bool>, Vec<bool>),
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
    pub columns: Vec<(Column, Values)>,
    pub count: usize,
    text_bytes: usize,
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
    pub(crate) fn new(columns: &[Column], numbered_classes: bool, room: usize) -> Self {
        let columns =
            columns.iter().map(|column| (*column, column.values(numbered_classes, room))).collect();
        Self { columns, count: 0, text_bytes: 0 }
    }

    pub(crate) fn has_too_much_text(&self) -> bool {
        self.text_bytes > MOST_TEXT
    }

    #[inline]
    pub(crate) fn push(&mut self, row: &Row<'_>) {
        let record = row.record;
        for (column, values) in &mut self.columns {
            match values {
                Values::Small(classes) => {
                    classes.push(if let Key::Number { class, .. } = row.key {
                        class as u16
                    } else {
                        0
                    });
                }
                Values::Milliseconds(times) => times.push(record.time_ms.cast_signed()),
                Values::Unsigned(ids) => ids.push(record.id),
                Values::Signed(numbers) => numbers.push(match column {
                    Column::Size => record.size,
                    Column::Bytes if row.is_miss_stream => {
                        record.bytes.cast_signed().max(record.size)
                    }
                    Column::Bytes => record.bytes.cast_signed(),
                    _ => row.log_order,
                }),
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
                Values::Flags(flags, present) => {
                    let flag =
                        if *column == Column::Hit { record.hit } else { Some(record.may_grow) };
                    flags.push(flag == Some(true));
                    present.push(flag.is_some());
                }
                Values::Texts(Texts { offsets, text }) => {
                    let before = text.len();
                    row.write(*column, text);
                    self.text_bytes += text.len() - before;
                    offsets.push(text.len() as i32);
                }
            }
        }
        self.count += 1;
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
