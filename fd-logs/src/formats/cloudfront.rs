//! Amazon CloudFront's standard logs: tab-separated, with the columns named by `#Fields`.

use super::http::{Cache, Http, Response, Url};
use super::{LineFormat, uncommented};
use crate::clock::Clock;
use crate::record::{Record, Reject};
use crate::value::{optional_bytes, present};

const FIELDS: [&str; 15] = [
    "date",
    "time",
    "timestamp(ms)",
    "x-edge-location",
    "sc-bytes",
    "cs-method",
    "cs(Host)",
    "x-host-header",
    "cs-uri-stem",
    "cs-uri-query",
    "sc-status",
    "x-edge-result-type",
    "sc-content-len",
    "sc-range-start",
    "sc-range-end",
];

pub(super) struct Cloudfront {
    clock: Clock,
    http: Http,
    /// The place in `FIELDS` of each column of the latest `#Fields`.
    columns: Vec<Option<usize>>,
    instant: Vec<u8>,
}

impl Cloudfront {
    pub(super) fn new(clock: Clock, http: Http) -> Self {
        Self { clock, http, columns: Vec::new(), instant: Vec::new() }
    }

    fn read_header(&mut self, names: &[u8]) -> Result<(), Reject> {
        let names = names.split(u8::is_ascii_whitespace).filter(|name| !name.is_empty());
        let place = |name: &[u8]| {
            FIELDS.iter().position(|field| name.eq_ignore_ascii_case(field.as_bytes()))
        };
        self.columns = names.map(place).collect();
        let has = |name: &str| self.columns.iter().flatten().any(|field| FIELDS[*field] == name);
        let needs = [
            (has("date") && has("time") || has("timestamp(ms)"), "date and time"),
            (has("cs-uri-stem"), "cs-uri-stem"),
            (has("sc-bytes") || has("sc-content-len"), "sc-content-len or sc-bytes"),
        ];
        match needs.iter().find(|(met, _)| !met) {
            Some((_, missing)) => Err(Reject::Fatal(format!("#Fields lacks {missing}"))),
            None => Err(Reject::NotARequest),
        }
    }
}

impl LineFormat for Cloudfront {
    fn parse<'a>(&'a mut self, line: &'a [u8], record: &mut Record<'a>) -> Result<(), Reject> {
        if let Some(names) = line.trim_ascii().strip_prefix(b"#Fields:") {
            return self.read_header(names);
        }
        uncommented(line)?;
        if self.columns.is_empty() {
            return Err(Reject::Malformed("no #Fields line comes before it".into()));
        }
        let mut fields = [&b""[..]; FIELDS.len()];
        let (mut start, mut count) = (0, 0);
        for (column, end) in
            self.columns.iter().zip(memchr::memchr_iter(b'\t', line).chain([line.len()]))
        {
            if let Some(place) = column {
                fields[*place] = present(&line[start..end]);
            }
            (start, count) = (end + 1, count + 1);
        }
        if self.columns[count..].iter().any(Option::is_some) {
            let named = self.columns.len();
            return Err(Reject::Malformed(format!(
                "it has {count} fields, and #Fields names {named}"
            )));
        }
        let [
            date,
            time,
            ms,
            site,
            sent,
            method,
            domain,
            host,
            path,
            query,
            status,
            result,
            length,
            first,
            last,
        ] = fields;
        self.instant.clear();
        for part in if ms.is_empty() { [date, b"T", time, b"Z"] } else { [ms, b"", b"", b""] } {
            self.instant.extend_from_slice(part);
        }
        record.time_ms = self.clock.read("date and time", &self.instant)?;
        record.site = site;
        // This is the Content-Length header: of a 206, the length of the range and not of the whole.
        let length = optional_bytes("sc-content-len", length)?;
        let is_part = status == b"206";
        let response = Response {
            method,
            status,
            cache: Cache::of_word(result),
            url: Url::new(if host.is_empty() { domain } else { host }, path).with_query(query),
            size: length.filter(|_| !is_part || !first.is_empty()),
            sent: optional_bytes("sc-bytes", sent)?.or(length),
            range: if is_part { [first, last] } else { [b"", b""] },
        };
        self.http.fill(&response, record)
    }
}
