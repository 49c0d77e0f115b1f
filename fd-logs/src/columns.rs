//! Which column of a CSV, JSON or Parquet log holds what.

use std::str::FromStr;

use fd_core::text::quoted;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::clock::TimeUnit;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Role {
    Time,
    Id,
    Size,
    Bytes,
    Map,
    Serial,
    Cpcode,
    Site,
    Server,
    Status,
    Method,
    Ttl,
    Cache,
    Host,
    Path,
    Query,
}

/// Each role's name, then the other headers that it is known by, best first.
const ROLES: [(Role, &[&str]); 16] = [
    (
        Role::Time,
        &[
            "time",
            "timestamp",
            "ts",
            "datetime",
            "clock_time",
            "event_time",
            "time_iso8601",
            "time_local",
            "epoch",
            "date",
        ],
    ),
    (Role::Id, &["id", "obj_id", "object_id", "object", "obj", "key", "cache_key", "md5", "hash"]),
    (Role::Size, &["size", "obj_size", "object_size", "size_bytes", "file_size"]),
    (
        Role::Bytes,
        &[
            "bytes",
            "bytes_sent",
            "body_bytes_sent",
            "sent",
            "response_body_size",
            "response_bytes",
            "content_length",
        ],
    ),
    (Role::Map, &["map"]),
    (Role::Serial, &["serial"]),
    (Role::Cpcode, &["cpcode"]),
    (Role::Site, &["site", "pop", "datacenter"]),
    (Role::Server, &["server", "fastly_server"]),
    (Role::Status, &["status", "status_code", "response_status", "http_status"]),
    (Role::Method, &["method", "request_method", "http_method"]),
    (Role::Ttl, &["ttl", "max_age"]),
    (Role::Cache, &["cache", "cache_status", "upstream_cache_status", "response_state", "hit"]),
    (Role::Host, &["host", "http_host"]),
    (Role::Path, &["path", "url", "request_uri", "uri", "request_url"]),
    (Role::Query, &["query", "query_string", "args"]),
];

/// `--columns time=date+clock,id=3`: names, or numbers from 1.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ColumnChoice(Vec<(Role, Vec<String>)>);

impl FromStr for ColumnChoice {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let choice = |item: &str| {
            let (name, columns) = item
                .split_once('=')
                .filter(|(_, columns)| !columns.trim().is_empty())
                .ok_or_else(|| format!("{} should look like size=COLUMN", quoted(item)))?;
            let (role, _) =
                ROLES.iter().find(|(_, names)| names[0] == name.trim()).ok_or_else(|| {
                    format!(
                        "{} is not one of {}",
                        quoted(name),
                        ROLES.map(|(_, names)| names[0]).join(", ")
                    )
                })?;
            let columns: Vec<_> =
                columns.split('+').map(|column| column.trim().to_owned()).collect();
            if columns.len() > 1 && !matches!(role, Role::Time | Role::Id) {
                return Err(format!("only time and id can join columns, not {name}"));
            }
            Ok((*role, columns))
        };
        let choices: Vec<_> = text.split(',').map(choice).try_collect()?;
        match choices.iter().map(|(role, _)| *role as usize).duplicates().next() {
            Some(role) => Err(format!("{} is given twice", ROLES[role].1[0])),
            None => Ok(Self(choices)),
        }
    }
}

impl ColumnChoice {
    /// Whether a file with no header can be read.
    pub(crate) fn is_by_number(&self) -> bool {
        let is_number = |column: &String| column.parse::<usize>().is_ok();
        !self.0.is_empty() && self.0.iter().all(|(_, columns)| columns.iter().all(is_number))
    }

    /// The columns that may be absent from JSON lines, which leave out empty fields.
    pub(crate) fn sparse(&self) -> impl Iterator<Item = &String> {
        self.0.iter().flat_map(|(role, columns)| match role {
            Role::Ttl | Role::Query => &columns[..],
            Role::Id => &columns[1..],
            _ => &[],
        })
    }
}

/// The columns of each role in one file, from 0.
#[derive(Clone, Debug, Default)]
pub(crate) struct Layout {
    columns: [Vec<usize>; ROLES.len()],
    /// What the time column's name says, as in `time_ms`.
    pub(crate) time_unit: Option<TimeUnit>,
}

impl Layout {
    pub(crate) fn new(
        header: &[String],
        choice: &ColumnChoice,
        needs_size: bool,
    ) -> Result<Self, String> {
        let header =
            Header { written: header, plain: header.iter().map(|name| plain(name)).collect() };
        let mut layout = Self::default();
        for (role, columns) in &choice.0 {
            layout.columns[*role as usize] =
                columns.iter().map(|name| header.chosen(name)).try_collect()?;
        }
        let chosen = layout.columns.concat();
        for (role, names) in ROLES {
            let found = header.first_of(names)?.filter(|column| {
                // One column can give the id and the path, but `size=bytes` leaves no bytes column.
                matches!(role, Role::Host | Role::Path | Role::Query) || !chosen.contains(column)
            });
            if layout.of(role).is_empty() {
                layout.columns[role as usize].extend(found);
            }
        }
        layout.complete_time(&header, choice.0.iter().any(|(role, _)| *role == Role::Time))?;
        let lacks = |roles: &[Role]| roles.iter().all(|role| layout.of(*role).is_empty());
        let advice = if lacks(&[Role::Time]) {
            "no time column; name it with --columns time=COLUMN"
        } else if lacks(&[Role::Id, Role::Path]) {
            "no id or URL column; name it with --columns id=COLUMN"
        } else if needs_size && lacks(&[Role::Size, Role::Bytes]) {
            "no size column; name it with --columns size=COLUMN, or declare all sizes equal with --object-size"
        } else {
            return Ok(layout);
        };
        Err(format!("{advice} ({})", header.listed()))
    }

    fn complete_time(&mut self, header: &Header<'_>, is_chosen: bool) -> Result<(), String> {
        const UNITS: [(&str, TimeUnit); 4] =
            [("ms", TimeUnit::Ms), ("us", TimeUnit::Us), ("ns", TimeUnit::Ns), ("s", TimeUnit::S)];
        let unit_of = |name: &str| {
            let rest =
                ["timestamp", "time", "ts"].iter().find_map(|stem| name.strip_prefix(stem))?;
            UNITS.iter().find(|(ending, _)| rest == *ending).map(|(_, unit)| *unit)
        };
        let time = &mut self.columns[Role::Time as usize];
        if time.is_empty() {
            time.extend(header.plain.iter().position(|name| unit_of(name).is_some()));
        }
        let name = time.first().and_then(|column| header.plain.get(*column));
        self.time_unit = name.and_then(|name| unit_of(name));
        if !is_chosen && name.is_some_and(|name| name == "time") {
            time.splice(..0, header.first_of(&["date"])?);
        }
        Ok(())
    }

    #[inline]
    pub(crate) fn of(&self, role: Role) -> &[usize] {
        &self.columns[role as usize]
    }

    /// Every column in use, rising.
    pub(crate) fn used(&self) -> Vec<usize> {
        self.columns.iter().flatten().copied().sorted().dedup().collect()
    }

    /// As `--columns` would say it.
    pub(crate) fn describe(&self, header: &[String]) -> String {
        let name = |column: &usize| {
            header.get(*column).cloned().unwrap_or_else(|| (column + 1).to_string())
        };
        let filled = ROLES.iter().filter(|(role, _)| !self.of(*role).is_empty());
        filled
            .map(|(role, names)| {
                format!("{}={}", names[0], self.of(*role).iter().map(name).join("+"))
            })
            .join(",")
    }
}

struct Header<'a> {
    written: &'a [String],
    plain: Vec<String>,
}

impl Header<'_> {
    fn chosen(&self, name: &str) -> Result<usize, String> {
        if let Ok(number) = name.parse::<usize>() {
            return number.checked_sub(1).ok_or_else(|| "columns are numbered from 1".to_owned());
        }
        match self.written.iter().positions(|written| written == name).exactly_one() {
            Ok(column) => Ok(column),
            Err(_) => self
                .first_of(&[name])?
                .ok_or_else(|| format!("no column is named {} ({})", quoted(name), self.listed())),
        }
    }

    fn first_of(&self, names: &[&str]) -> Result<Option<usize>, String> {
        for name in names {
            let wanted = plain(name);
            match self.plain.iter().positions(|found| *found == wanted).at_most_one() {
                Ok(None) => {}
                Ok(column) => return Ok(column),
                Err(_) => {
                    return Err(format!(
                        "several columns are named {}; rename all but one",
                        quoted(name)
                    ));
                }
            }
        }
        Ok(None)
    }

    fn listed(&self) -> String {
        format!(
            "the columns are {}",
            self.written.iter().take(40).map(|name| quoted(name)).join(", ")
        )
    }
}

/// `# Obj-Size` is `obj_size`.
fn plain(name: &str) -> String {
    name.chars().filter(|letter| letter.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}
