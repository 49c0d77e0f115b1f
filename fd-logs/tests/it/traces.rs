//! Binary traces.

use crate::support::{assert_fails, clean, trace_record};

#[test]
fn sizes_and_ids_have_no_signed_limit() {
    let requests = clean("--format oracle-general", trace_record(7, u64::MAX, 3_000_000_000));
    assert_eq!(requests, [(7000, u64::MAX, 3_000_000_000, 3_000_000_000)]);
}

#[test]
fn a_cut_off_record_is_an_error() {
    let record = trace_record(7, u64::MAX, 3_000_000_000);
    let trace = [&record[..], &record[..5]].concat();
    assert_fails("--format oracle-general", trace, "record 2 is cut off");
}

#[test]
fn text_is_not_taken_for_a_trace() {
    let log = "time,id,size\n1709632800,1,5\n";
    let error = "it is not an oracle-general trace; it looks like --format csv";
    assert_fails("--format oracle-general", log, error);
}
