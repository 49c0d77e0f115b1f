//! A layout, and on the next lines a log.
#![no_main]

use fd_fuzz::{first_line, scan};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    if let Some((layout, log)) = first_line(data) {
        scan(&[("format", "combined"), ("layout", layout), ("max-malformed", "100")], &[], log);
    }
});
