//! Reads the heads as a scan would, under some options, and keeps what an audit needs of each request.

use foldhash::HashMap;
use itertools::Itertools;

use super::head::{Content, Head};
use crate::formats::{Encoding, Format, Layout, Options, Table};
use crate::head::each_line;
use crate::record::{Record, Reject};
use crate::roles::{ColumnChoice, Role};
use crate::sizes::{SizeTest, is_same_size};
use crate::url::Url;
use crate::witness::share;

/// This many requests have enough repeats to show what moves a hit ratio, and take a few milliseconds.
const MAX_REQUESTS: usize = 16_000;

pub(super) struct Request {
    /// Its index among the trial's requests.
    pub(super) index: usize,
    pub(super) time_ms: u64,
    pub(super) id: u64,
    /// The text of its id, such as `host/path?query`. It is empty if the log has numbers for ids.
    pub(super) name: Box<[u8]>,
    /// The whole object's size, if the line shows it.
    pub(super) size: Option<u64>,
    pub(super) has_status: bool,
    pub(super) hit: Option<bool>,
    pub(super) lost_doubtful_signature: bool,
    /// The index of the file head that the request was read from.
    pub(super) file: usize,
    /// The values of [`Trial::field_names`].
    pub(super) fields: Vec<Box<[u8]>>,
}

impl Request {
    pub(super) fn url(&self) -> Url<'_> {
        let end = memchr::memchr2(b'?', b'\n', &self.name).unwrap_or(self.name.len());
        let (host, path) =
            self.name[..end].split_at(memchr::memchr(b'/', &self.name[..end]).unwrap_or(0));
        Url { host, path, query: self.name.get(end + 1..).unwrap_or_default() }
    }
}

/// How the first file that could be read was read.
#[derive(Default)]
pub(super) struct Reading {
    pub(super) layout: Option<Layout>,
    pub(super) columns: ColumnChoice,
    pub(super) other_fields: Vec<String>,
    pub(super) has_chosen_id: bool,
    pub(super) has_id: bool,
    pub(super) has_request_line: bool,
}

#[derive(Default)]
pub(super) struct Trial {
    pub(super) requests: Vec<Request>,
    pub(super) reading: Reading,
    /// The fields that each request has the values of.
    pub(super) field_names: Vec<String>,
}

impl Trial {
    /// A file that cannot be read gives no requests. The scan says why.
    pub(super) fn run(
        format: Format,
        heads: &[&Head],
        options: &Options,
        fields: &[String],
    ) -> Self {
        let options =
            Options { fields: fields.into(), slice: None, trust_ids: true, ..options.clone() };
        let mut trial = Self { field_names: fields.into(), ..Self::default() };
        for (file, head) in heads.iter().enumerate() {
            let room = (MAX_REQUESTS - trial.requests.len()) / (heads.len() - file);
            let is_first = trial.requests.is_empty();
            let reading = trial.read(format, head, file, room, &options.for_file(&head.path));
            if is_first {
                trial.reading = reading.unwrap_or_default();
            }
        }
        trial
    }

    fn read(
        &mut self,
        format: Format,
        head: &Head,
        file: usize,
        room: usize,
        options: &Options,
    ) -> Option<Reading> {
        let end = self.requests.len() + room;
        match (&head.content, &format.spec().encoding) {
            (Content::Text { start, lines }, Encoding::Lines(text)) => {
                let mut parser = (text.open)(start, options).ok()?;
                for line in each_line(lines) {
                    let mut record = Record::default();
                    let parsed = parser.parse(line, &mut record);
                    if !self.take(parsed, &record, file) || self.requests.len() >= end {
                        break;
                    }
                }
                Some(Reading {
                    layout: parser.layout().cloned(),
                    ..parser.table().map(Reading::of).unwrap_or_default()
                })
            }
            (Content::Rows(sample), _) => {
                let mut table = Table::of_sample(sample, options).ok()?;
                for row in sample.rows().iter().take(room) {
                    let mut record = Record::default();
                    let parsed = table.fill(
                        |column| row.get(column).map_or(&b""[..], Vec::as_slice),
                        &mut record,
                    );
                    if !self.take(parsed, &record, file) {
                        break;
                    }
                }
                Some(Reading::of(&table))
            }
            (Content::Text { .. }, Encoding::Records(_) | Encoding::External { .. }) => None,
        }
    }

    /// Returns whether a scan would go on.
    fn take(&mut self, parsed: Result<(), Reject>, record: &Record<'_>, file: usize) -> bool {
        if parsed.is_ok() {
            let field =
                |index| record.fields.map_or_else(Box::default, |fields| fields.get(index).into());
            self.requests.push(Request {
                index: self.requests.len(),
                time_ms: record.time_ms,
                id: record.id.fingerprint(),
                name: record.id.name().into(),
                size: record.whole_size(),
                has_status: record.status.is_some(),
                hit: record.hit,
                lost_doubtful_signature: record.lost_doubtful_signature,
                file,
                fields: (0..self.field_names.len()).map(field).collect(),
            });
        }
        !matches!(parsed, Err(Reject::Fatal(_)))
    }

    /// The test of whether two sizes are one object's. Different objects may be near in size, as pages
    /// from one template are, so only a log that counts headers is allowed some noise.
    pub(super) fn size_test(&self) -> SizeTest {
        const MIN_REPEATS: usize = 30;
        let mut latest = HashMap::default();
        let with_earlier =
            |request: &Request| latest.insert(request.id, request.size?).zip(request.size);
        let repeats = self.requests.iter().filter_map(with_earlier);
        let exact =
            repeats.filter(|(a, b)| is_same_size(*a, *b)).map(|(a, b)| a == b).collect_vec();
        let is_exact = exact.len() >= MIN_REPEATS && share(exact.into_iter()) >= Some(0.9);
        if is_exact { |a, b| a == b } else { is_same_size }
    }

    /// Whether the two have the same requests, for the same objects, whatever their ids are.
    pub(super) fn reads_as(&self, other: &Self) -> bool {
        let as_read = |trial: &Self| {
            let mut firsts = HashMap::default();
            let of_request = |request: &Request| {
                let first = *firsts.entry(request.id).or_insert(request.index);
                (request.time_ms, first, request.size, request.hit)
            };
            trial.requests.iter().map(of_request).collect_vec()
        };
        as_read(self) == as_read(other)
    }

    pub(super) fn lacks_hosts(&self) -> bool {
        !self.reading.has_id && self.requests.iter().all(|request| request.url().host.is_empty())
    }

    pub(super) fn objects(&self) -> usize {
        self.requests.iter().map(|request| request.id).sorted_unstable().dedup().count()
    }
}

impl Reading {
    fn of(table: &Table) -> Self {
        Self {
            layout: None,
            columns: table.as_choice(),
            other_fields: table.other_fields(),
            has_chosen_id: table.is_chosen(Role::Id),
            has_id: table.has(Role::Id),
            has_request_line: table.has(Role::Request),
        }
    }
}
