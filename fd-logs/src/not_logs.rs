//! What lies among access logs, and is not one.

/// How their names start, in lower case.
const OTHER_FILES: &[&str] = &[
    // Vendors write these to test a bucket.
    "akamai_access_verification",
    "akamai_write_test",
    "aws-programmatic-access-test-object",
    "elbaccesslogtestfile",
    "ownership-challenge-",
    "test.txt",
    // Servers keep these beside their access logs.
    "error.log",
    "error_log",
    "cache.log",
    "store.log",
    "diags.log",
    "manager.log",
    "traffic.out",
];

/// Whether files of this name usually hold no requests. Some people do call an access log so.
pub fn is_named_like_no_log(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let is_error_log_of_a_site = ['.', '-', '_'].iter().any(|separator| {
        name.contains(&format!("{separator}error.log"))
            || name.contains(&format!("{separator}error_log"))
    });
    is_error_log_of_a_site || OTHER_FILES.iter().any(|start| name.starts_with(start))
}

/// `newsyslog` starts each fresh log with such a line, and ends the old one with another.
pub(crate) fn is_rotation_notice(line: &[u8]) -> bool {
    let has = |words: &[u8]| memchr::memmem::find(line, words).is_some();
    has(b" newsyslog[") && has(b"logfile ")
}
