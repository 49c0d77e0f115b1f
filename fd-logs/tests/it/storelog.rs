//! The default format.

use crate::support::{T, clean, scan};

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
