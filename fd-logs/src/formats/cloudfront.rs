//! Amazon CloudFront's standard logs: tab-separated, with the columns named by `#Fields`.

use std::io::{self, Write};

use super::capabilities::Capabilities;
use super::http::{CacheStatus, Response, Url, UrlHasher};
use super::options::Options;
use super::spec::{Encoding, FormatSpec, LineParser};
use super::text::{uncommented, words};
use crate::clock::Clock;
use crate::field::{optional_bytes, present};
use crate::generate::{Generated, USER_AGENT};
use crate::record::{Record, Reject};

pub(super) const SPEC: FormatSpec = FormatSpec {
    encoding: Encoding::Lines { open: Cloudfront::open, resembles: None },
    capabilities: Capabilities::HTTP,
    header: "#Version: 1.0\n#Fields: date time x-edge-location sc-bytes c-ip cs-method cs(Host) \
        cs-uri-stem sc-status cs(User-Agent) cs-uri-query x-edge-result-type x-host-header \
        sc-content-len sc-range-start sc-range-end\n",
    write,
};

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

struct Cloudfront {
    clock: Clock,
    urls: UrlHasher,
    /// The place in `FIELDS` of each column of the latest `#Fields`.
    columns: Vec<Option<usize>>,
    /// A buffer in which the date and the time are joined.
    instant: Vec<u8>,
}

impl Cloudfront {
    fn open(_head: &[u8], options: &Options) -> Result<Box<dyn LineParser>, String> {
        Ok(Box::new(Self {
            clock: Clock::new(options.now_ms),
            urls: UrlHasher::new(options.ignore_query),
            columns: Vec::new(),
            instant: Vec::new(),
        }))
    }

    fn read_header(&mut self, names: &[u8]) -> Result<(), Reject> {
        let place = |name: &[u8]| {
            FIELDS.iter().position(|field| name.eq_ignore_ascii_case(field.as_bytes()))
        };
        self.columns = words(names).map(place).collect();
        let has = |name: &str| self.columns.iter().flatten().any(|field| FIELDS[*field] == name);
        let needs = [
            (has("date") && has("time") || has("timestamp(ms)"), "date and time"),
            (has("cs-uri-stem"), "cs-uri-stem"),
            (has("sc-bytes") || has("sc-content-len"), "sc-content-len or sc-bytes"),
        ];
        match needs.iter().find(|(met, _)| !met) {
            Some((_, missing)) => Err(Reject::Fatal(format!("#Fields lacks {missing}"))),
            None => Ok(()),
        }
    }

    /// Gives the line's value for each of `FIELDS`.
    #[inline]
    fn split<'a>(&self, line: &'a [u8]) -> Result<[&'a [u8]; FIELDS.len()], Reject> {
        let mut fields = [&b""[..]; FIELDS.len()];
        let ends = memchr::memchr_iter(b'\t', line).chain([line.len()]);
        let mut start = 0;
        let mut count = 0;
        for (column, end) in self.columns.iter().zip(ends) {
            if let Some(place) = column {
                fields[*place] = present(&line[start..end]);
            }
            start = end + 1;
            count += 1;
        }
        // A short line is good if it lacks only columns that are not read.
        if self.columns[count..].iter().any(Option::is_some) {
            let cause = format!("it has {count} fields, and #Fields names {}", self.columns.len());
            return Err(Reject::Malformed(cause));
        }
        Ok(fields)
    }
}

impl LineParser for Cloudfront {
    fn parse<'a>(&'a mut self, line: &'a [u8], record: &mut Record<'a>) -> Result<(), Reject> {
        if let Some(names) = line.trim_ascii().strip_prefix(b"#Fields:") {
            self.read_header(names)?;
            return Err(Reject::NotARequest);
        }
        uncommented(line)?;
        if self.columns.is_empty() {
            return Err(Reject::Malformed("no #Fields line comes before it".into()));
        }
        let [
            date,
            time,
            timestamp,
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
        ] = self.split(line)?;
        self.instant.clear();
        if timestamp.is_empty() {
            for part in [date, b"T", time, b"Z"] {
                self.instant.extend_from_slice(part);
            }
        } else {
            self.instant.extend_from_slice(timestamp);
        }
        record.time_ms = self.clock.read("date and time", &self.instant)?;
        record.site = site;
        // This is the Content-Length header: of a 206, the length of the range and not of the whole.
        let length = optional_bytes("sc-content-len", length)?;
        let is_part = status == b"206";
        let response = Response {
            method,
            status,
            cache: CacheStatus::of_word(result),
            url: Url::new(if host.is_empty() { domain } else { host }, path).with_query(query),
            size: length.filter(|_| !is_part || !first.is_empty()),
            sent: optional_bytes("sc-bytes", sent)?.or(length),
            range: if is_part { [first, last] } else { [b"", b""] },
        };
        self.urls.fill(&response, record)
    }
}

fn write(request: &Generated, out: &mut dyn Write) -> io::Result<()> {
    let bytes = request.bytes;
    let range = if request.is_range() { format!("0\t{}", bytes - 1) } else { "-\t-".into() };
    writeln!(
        out,
        "{date}\tSITE{site}\t{bytes}\t192.0.2.9\tGET\tcdn.example.net\t{path}\t{status}\t{USER_AGENT}\t-\t{result}\t{host}\t{bytes}\t{range}",
        date = request.date().format("%Y-%m-%d\t%H:%M:%S"),
        site = request.site(),
        path = request.path(),
        status = request.status(),
        result = if request.hit { "Hit" } else { "Miss" },
        host = request.host(),
    )
}
