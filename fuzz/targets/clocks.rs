//! A time, in a log's field and in a flag.
#![no_main]

use fd_fuzz::scan;

libfuzzer_sys::fuzz_target!(|time: &str| {
    // A log with no good line gets advice on its format, which is slow under the fuzzer.
    let line = |time| format!(r#"{{"time":"{time}","url":"/a","size":1}}"#);
    let log = [time, "2024-03-05T10:00:00Z"].map(line).join("\n");
    for setting in [
        ("date-order", "dmy"),
        ("date-order", "mdy"),
        ("time-unit", "s"),
        ("time-unit", "ns"),
        ("start-time", time),
    ] {
        scan(&[("format", "jsonl"), setting], &[], log.as_bytes());
    }
});
