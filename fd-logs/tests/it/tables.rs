//! Tables with the user's own columns, as people save them.

use itertools::Itertools;

use crate::support::{T, assert_fails, clean, scan};

const PLAIN: &str = "time,id,size\n1709632800,a,1500\n1709632805,b,20\n";

fn dated(first: &str, second: &str) -> String {
    PLAIN.replace("1709632800", first).replace("1709632805", second)
}

#[track_caller]
fn assert_reads_as_plain(variant: impl AsRef<[u8]>) {
    let shown = String::from_utf8_lossy(variant.as_ref());
    assert_eq!(clean("--format csv", &variant), clean("--format csv", PLAIN), "{shown}");
}

#[test]
fn sizes_and_ids_have_no_32_bit_or_signed_limit() {
    let ids = ["18446744073709551615", "9223372036854775808", "-1", "-2", "video/a.ts", "007", "7"];
    let rows: String = ids.iter().map(|id| format!("1709632800,{id},3000000000\n")).collect();
    let requests = clean("--format csv", format!("time,id,size\n{rows}"));
    assert_eq!(requests[0], (T, u64::MAX, 3_000_000_000, 3_000_000_000));
    assert_eq!(requests.iter().map(|(_, id, ..)| id).unique().count(), ids.len());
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
fn the_delimiter_is_found() {
    for delimiter in [";", "\t", "  "] {
        assert_reads_as_plain(PLAIN.replace(',', delimiter));
    }
}

#[test]
fn a_windows_file_has_a_byte_order_mark_and_crlf() {
    assert_reads_as_plain(format!("\u{feff}{}", PLAIN.replace('\n', "\r\n")));
}

#[test]
fn a_line_may_end_in_a_bare_cr() {
    assert_reads_as_plain(PLAIN.replace('\n', "\r"));
}

#[test]
fn utf_16_is_decoded() {
    let marked = format!("\u{feff}{PLAIN}");
    assert_reads_as_plain(marked.encode_utf16().flat_map(u16::to_le_bytes).collect_vec());
}

#[test]
fn a_header_may_be_quoted_and_in_any_case() {
    assert_reads_as_plain(PLAIN.replace("time,id,size", "\"Time\",\"ID\",\"SIZE\""));
}

#[test]
fn empty_rows_are_not_requests() {
    assert_reads_as_plain(PLAIN.replace('\n', "\n\n,,\n"));
}

#[test]
fn a_title_may_come_before_the_header() {
    assert_reads_as_plain(format!("Requests, March\n\n{}", PLAIN.trim_end()));
}

#[test]
fn a_size_may_be_formatted() {
    for size in ["\"1,500\"", "1.500E+03"] {
        assert_reads_as_plain(PLAIN.replace("1500", size));
    }
}

#[test]
fn the_unit_of_a_time_is_found_by_its_magnitude() {
    assert_reads_as_plain(dated("1709632800000", "1709632805000"));
    assert_reads_as_plain(dated("1709632800000000000", "1709632805000000000"));
}

#[test]
fn a_date_has_many_spellings() {
    assert_reads_as_plain(dated("2024-03-05T10:00:00Z", "2024-03-05T11:00:05+01:00"));
    assert_reads_as_plain(dated("2024-03-05 10:00:00", "2024/03/05 10:00:05"));
    assert_reads_as_plain(dated("05.03.2024 10:00", "05.03.2024 10:00:05"));
    assert_reads_as_plain(dated("05/Mar/2024:10:00:00 +0000", "\"March 5, 2024 10:00:05 AM\""));
}

#[test]
fn an_ambiguous_date_needs_its_order() {
    let ambiguous = dated("05/03/2024 10:00:00", "05/03/2024 10:00:05");
    assert_fails("--format csv", &ambiguous, "--date-order dmy");
    assert_eq!(clean("--format csv --date-order dmy", ambiguous), clean("--format csv", PLAIN));
}

#[test]
fn a_rounded_id_stops_the_job() {
    assert_fails("--format csv", PLAIN.replace(",a,", ",1.23457E+15,"), "rounded by a spreadsheet");
}

#[test]
fn a_cut_off_quote_spoils_only_its_own_line() {
    let (requests, tally) =
        scan("--format csv", "time,id,size\n1709632800,\"a,5\n1709632800,2,6\n").unwrap();
    assert_eq!(requests, [(T, 2, 6, 6)]);
    assert!(tally.malformed_examples().contains("line 2: the quote in field 2 is never closed"));
}
