//! Logs as they are really written, saved and damaged.

use std::io::{Read, Write};

use clap::{Parser, ValueEnum};
use fd_logs::generate::Workload;
use fd_logs::{
    Column, Compression, Format, LogFile, LogSettings, Rows, Rules, ScanError, Scanner, Sink,
    Tally, Values,
};
use proptest::prelude::*;

const NOW_MS: u64 = 1_800_000_000_000;
/// 2024-03-05 10:00:00 UTC.
const T: i64 = 1_709_632_800_000;

#[derive(Parser)]
struct Flags {
    #[command(flatten)]
    settings: LogSettings,
}

/// Time, id, size and bytes.
type Request = (i64, u64, i64, i64);

#[derive(Default)]
struct Requests(Vec<Request>);

impl Sink for Requests {
    fn take(&mut self, rows: Rows) -> Result<Option<Vec<bool>>, ScanError> {
        let [
            Values::Milliseconds(time),
            Values::Unsigned(id),
            Values::Signed(size),
            Values::Signed(bytes),
            ..,
        ] = &rows.into_columns()[..]
        else {
            panic!()
        };
        self.0.extend((0..time.len()).map(|row| (time[row], id[row], size[row], bytes[row])));
        Ok(None)
    }
}

fn scan_all(flags: &str, files: &mut [&mut dyn Read]) -> Result<(Vec<Request>, Tally), String> {
    let settings = Flags::parse_from(std::iter::once("").chain(flags.split_whitespace())).settings;
    let rules = Rules::new(&settings, NOW_MS, &|name| Err(name.into()))
        .map_err(|error| error.to_string())?;
    let (mut requests, columns) = (
        Requests::default(),
        [Column::Time, Column::Id, Column::Size, Column::Bytes, Column::Path, Column::Class],
    );
    let mut scanner = Scanner::new(&rules, &columns, 7, &mut requests);
    for (place, file) in (0..).zip(files) {
        scanner.read(LogFile { path: "log", place }, file).map_err(|error| error.to_string())?;
    }
    let tally = scanner.finish().unwrap();
    let lines = &tally.lines;
    assert_eq!(lines.read, lines.kept + lines.malformed + lines.skipped.values().sum::<u64>());
    Ok((requests.0, tally))
}

fn scan(flags: &str, log: impl AsRef<[u8]>) -> Result<(Vec<Request>, Tally), String> {
    scan_all(flags, &mut [&mut log.as_ref()])
}

fn clean(flags: &str, log: impl AsRef<[u8]>) -> Vec<Request> {
    let (requests, tally) = scan(flags, log).unwrap();
    assert_eq!(tally.lines.malformed, 0, "{}", tally.malformed_examples());
    requests
}

fn generated(format: Format) -> Vec<u8> {
    let mut log = Vec::new();
    format.write_header(&mut log).unwrap();
    (Workload { requests: 40, seed: 3, seconds: 600, steady: true })
        .generate()
        .for_each(|request| format.write(&request, &mut log).unwrap());
    log
}

fn streamed_formats() -> Vec<Format> {
    Format::value_variants().iter().copied().filter(|format| *format != Format::Parquet).collect()
}

#[test]
fn sizes_and_ids_have_no_32_bit_or_signed_limit() {
    let ids = ["18446744073709551615", "9223372036854775808", "-1", "-2", "video/a.ts", "007", "7"];
    let rows: String = ids.iter().map(|id| format!("1709632800,{id},3000000000\n")).collect();
    let requests = clean("--format csv", format!("time,id,size\n{rows}"));
    assert_eq!(requests[0], (T, u64::MAX, 3_000_000_000, 3_000_000_000));
    assert_eq!(
        requests.iter().map(|request| request.1).collect::<std::collections::HashSet<_>>().len(),
        ids.len()
    );
    let record = [
        &7_u32.to_le_bytes()[..],
        &u64::MAX.to_le_bytes(),
        &3_000_000_000_u32.to_le_bytes(),
        &[0xFF; 8],
    ]
    .concat();
    assert_eq!(
        clean("--format oracle-general", &record),
        [(7000, u64::MAX, 3_000_000_000, 3_000_000_000)]
    );
    assert!(
        scan("--format oracle-general", [&record[..], &record[..5]].concat())
            .unwrap_err()
            .contains("record 2 is cut off")
    );
}

#[test]
fn a_table_with_no_sizes_needs_them_declared() {
    let log = "time,id\n1709632800,1\n";
    assert!(scan("--format csv", log).unwrap_err().contains("--object-size"));
    assert_eq!(clean("--format csv --object-size 4KiB", log), [(T, 1, 4096, 4096)]);
}

#[test]
fn a_header_may_have_more_columns_than_its_rows() {
    assert_eq!(
        clean("--format csv", "# time, obj_id, size, next_access, op\n1709632800, 1, 5\n"),
        [(T, 1, 5, 5)]
    );
}

#[test]
fn a_csv_as_people_save_it_reads_as_a_clean_one() {
    let plain = "time,id,size\n1709632800,a,1500\n1709632805,b,20\n";
    let expected = clean("--format csv", plain);
    let dated = |first: &str, second: &str| {
        plain.replace("1709632800", first).replace("1709632805", second)
    };
    let variants = [
        plain.replace(',', ";"),
        plain.replace(',', "\t"),
        plain.replace(',', "  "),
        format!("\u{feff}{}", plain.replace('\n', "\r\n")),
        plain.replace('\n', "\r"),
        plain.replace("time,id,size", "\"Time\",\"ID\",\"SIZE\""),
        plain.replace('\n', "\n\n,,\n"),
        format!("Requests, March\n\n{}", plain.trim_end()),
        plain.replace("1500", "\"1,500\""),
        plain.replace("1500", "1.500E+03"),
        dated("1709632800000", "1709632805000"),
        dated("1709632800000000000", "1709632805000000000"),
        dated("2024-03-05T10:00:00Z", "2024-03-05T11:00:05+01:00"),
        dated("2024-03-05 10:00:00", "2024/03/05 10:00:05"),
        dated("05.03.2024 10:00", "05.03.2024 10:00:05"),
        dated("05/Mar/2024:10:00:00 +0000", "\"March 5, 2024 10:00:05 AM\""),
    ];
    for variant in variants {
        assert_eq!(clean("--format csv", &variant), expected, "{variant}");
    }
    let wide: Vec<u8> =
        format!("\u{feff}{plain}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(clean("--format csv", wide), expected);

    let ambiguous = dated("05/03/2024 10:00:00", "05/03/2024 10:00:05");
    assert!(scan("--format csv", &ambiguous).unwrap_err().contains("--date-order dmy"));
    assert_eq!(clean("--format csv --date-order dmy", ambiguous), expected);
    assert!(
        scan("--format csv", plain.replace(",a,", ",1.23457E+15,"))
            .unwrap_err()
            .contains("rounded by a spreadsheet")
    );
}

#[test]
fn a_cut_off_quote_spoils_only_its_own_line() {
    let (requests, tally) =
        scan("--format csv", "time,id,size\n1709632800,\"a,5\n1709632800,2,6\n").unwrap();
    assert_eq!(requests, [(T, 2, 6, 6)]);
    assert!(tally.malformed_examples().contains("line 2: the quote in field 2 is never closed"));
}

#[test]
fn web_server_logs_have_their_usual_oddities() {
    let lines: [&[u8]; 7] = [
        b"192.0.2.1 - - [05/Mar/2024:11:00:09 +0100] \"GET /caf\xE9 HTTP/1.1\" 200 70 \"-\" \"cut off",
        b"192.0.2.1 - - [05/Mar/2024:05:00:00 -0500] \"GET /caf\xE8 HTTP/1.1\" 200 50",
        b"192.0.2.1 - - [05/Mar/2024:10:00:00 +0000] \"GET /a HTTP/1.1\" 200 -",
        b"192.0.2.1 - - [05/Mar/2024:10:00:00 +0000] \"GET /a HTTP/1.1\" 304 0",
        b"192.0.2.1 - - [05/Mar/2024:10:00:00 +0000] \"GET /a HTTP/1.1\" 404 9",
        b"192.0.2.1 - - [05/Mar/2024:10:00:00 +0000] \"POST /a HTTP/1.1\" 200 9",
        b"192.0.2.1 - - [05/Mar/2024:10:00:00 +0000] \"\\x16\\x03\" 400 9",
    ];
    let (requests, tally) = scan("--format combined", lines.join(&b'\n')).unwrap();
    assert_eq!(
        requests.iter().map(|request| (request.0, request.2)).collect::<Vec<_>>(),
        [(T + 9000, 70), (T, 50)]
    );
    assert_ne!(requests[0].1, requests[1].1);
    assert_eq!(
        tally.lines.to_string(),
        "7 read, 2 kept, 0 malformed, 5 skipped (method: 2, no size: 2, status: 1)"
    );
}

#[test]
fn an_id_is_the_md5_of_the_url() {
    let log = "1709632800.250    5 192.0.2.1 TCP_MISS/200 90 GET http://Example.com/a?b - HIER_NONE/- text/html\n\
               1709632800.250    5 192.0.2.1 TCP_TUNNEL/200 90 CONNECT example.com:443 - HIER_NONE/- -\n";
    // From `md5sum`.
    assert_eq!(clean("--format squid", log), [(T + 250, 0x9C8B_4991_CD58_8B42, 90, 90)]);
    assert_eq!(clean("--format squid --ignore-query", log)[0].1, 0x074D_4098_C140_5162);
}

#[test]
fn each_cloudfront_file_has_its_own_fields() {
    let one = "#Fields: date time cs-uri-stem sc-status sc-bytes\n2024-03-05\t10:00:00\t/a\t200\t50\n2024-03-05\t10:00:00\t/a\t000\t0\n";
    let other = "#Fields: sc-bytes sc-content-len cs-uri-stem time date\n70\t50\t/a\t10:00:01\t2024-03-05\n";
    let (requests, _) =
        scan_all("--format cloudfront", &mut [&mut one.as_bytes(), &mut other.as_bytes()]).unwrap();
    assert_eq!(requests, [(T, requests[0].1, 50, 50), (T + 1000, requests[0].1, 50, 70)]);
}

#[test]
fn json_logs_vary_in_their_spelling() {
    let datastream = r#"{"reqTimeSec":"1709632800","reqHost":"h","reqPath":"a","objSize":"9","bytes":"4","statusCode":"206"}
        {"reqTimeSec":1709632800.0,"reqHost":"h","reqPath":"\/a","queryStr":"-","objSize":9,"bytes":4,"statusCode":206}"#;
    let requests = clean("--format datastream", datastream);
    assert_eq!(requests, [(T, requests[0].1, 9, 4); 2]);
    let cloudflare = |time: &str, cache: &str| {
        format!(
            r#"{{"EdgeStartTimestamp":{time},"ClientRequestHost":"h","ClientRequestURI":"/a","CacheResponseBytes":9,"EdgeResponseBodyBytes":4,"CacheCacheStatus":"{cache}"}}"#
        )
    };
    let times = ["1709632800", "1709632800000000000", "\"2024-03-05T10:00:00Z\""];
    let log = times.map(|time| cloudflare(time, "hit")).join("\n")
        + "\n"
        + &["dynamic", "unknown"].map(|cache| cloudflare(times[0], cache)).join("\n");
    assert_eq!(clean("--format cloudflare", log), [requests[0]; 3]);
    let fastly = r#"<134>2024-03-05T10:00:00Z cache-1 logs[7]: {"timestamp":1709632800,"host":"h","url":"/a","size":9,"bytes":4}"#;
    assert_eq!(clean("--format jsonl", fastly), [requests[0]]);
}

#[test]
fn storelog_lines_read_the_same_however_they_are_padded() {
    let line = "mm1:7:1709632800.250:00AB00000000CDEF:123456789012:90:5:t:1:f:mm1:31:60";
    let expected = [(T + 250, 0x00AB_0000_0000_CDEF, 123_456_789_012, 90)];
    for variant in [
        line.into(),
        line.to_lowercase(),
        format!("\u{feff} {} \r\n\n#\n", line.replace(':', " : ")),
        line.replace(".250", ".2509"),
    ] {
        assert_eq!(clean("", &variant), expected, "{variant}");
    }
}

#[test]
fn a_malformed_line_is_counted_and_named() {
    let line = |time: &str, size: &str| format!("mm1:7:{time}:00AB00000000CDEF:{size}:90:5\n");
    let log = [
        line("1709632800", "1"),
        line("1709632800", "big"),
        line("5", "1"),
        line("4000000000", "1"),
        "x".repeat(3 << 20) + "\n",
        line("1709632800", "2"),
    ];
    let (requests, tally) = scan("", log.concat()).unwrap();
    assert_eq!(requests.len(), 2);
    let causes = [
        "line 2: size \"big\"",
        "line 3: time \"5\" is not between 1990 and now",
        "line 4: time",
        "line 5: it is longer than 1 MiB",
    ];
    assert!(
        causes.iter().all(|cause| tally.malformed_examples().contains(cause)),
        "{}",
        tally.malformed_examples()
    );
}

#[test]
fn a_file_in_another_format_names_the_one_that_fits() {
    for format in streamed_formats().into_iter().filter(|format| *format != Format::Storelog) {
        let error = scan("", generated(format)).unwrap_err();
        assert!(error.ends_with(&format!("--format {format}")), "{error}");
    }
}

#[test]
fn every_member_of_a_gzip_file_is_read() {
    let (log, mut packed) = (generated(Format::Storelog), Vec::new());
    for part in log.chunks(1000) {
        let mut member = flate2::write::GzEncoder::new(&mut packed, flate2::Compression::fast());
        member.write_all(part).unwrap();
    }
    let read = |packed: &[u8]| scan_all("", &mut [&mut Compression::Gzip.reader(packed).unwrap()]);
    assert_eq!(read(&packed), scan("", &log));
    assert!(read(&packed[..packed.len() - 4]).is_err());
}

struct Trickle<'a>(&'a [u8], usize);

impl Read for Trickle<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        let most = buffer.len().min(self.1);
        self.0.read(&mut buffer[..most])
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, cases: 40, ..Default::default() })]

    #[test]
    fn damaged_logs_read_the_same_wherever_a_buffer_ends(
        damage in prop::collection::vec((any::<usize>(), prop_oneof![any::<u8>(), prop::sample::select(&b"\n\r\":,\t {}\\-."[..])]), 0..300),
        buffer in 1..200_usize,
    ) {
        for format in streamed_formats() {
            // Long enough to go past the start, which is always read whole.
            let mut log = generated(format);
            log = log.repeat(2 + fd_logs::formats::HEAD_BYTES / log.len());
            for (at, byte) in &damage {
                let length = log.len();
                log[if at % 2 == 0 { at % length } else { length - 1 - at % 900 }] = *byte;
            }
            let flags = format!("--format {format}");
            assert_eq!(scan_all(&flags, &mut [&mut Trickle(&log, buffer)]), scan(&flags, &log), "{format}");
        }
    }
}
