//! Which part of an object a response holds.

use fd_core::trace::SIZE_LIMIT;

use crate::field::{integer, split_once};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ByteRange {
    pub(crate) first: u64,
    pub(crate) last: Option<u64>,
    /// The size of the whole object.
    pub(crate) whole: Option<u64>,
}

impl ByteRange {
    /// Reads a `Range` header, a `Content-Range` header, `0-99`, or a first offset alone. `last` is for
    /// logs that have it in a field of its own. Several ranges, or one from the end, give no offset.
    pub(crate) fn parse(text: &[u8], last: &[u8]) -> Option<Self> {
        let text = match text.strip_prefix(b"bytes") {
            Some([b'=' | b' ', rest @ ..] | [b'%', b'2', b'0', rest @ ..]) => rest,
            _ => text,
        };
        if text.contains(&b',') {
            return None;
        }
        let (span, whole) = split_once(text, b'/').unwrap_or((text, b""));
        let (first, last) = split_once(span, b'-').unwrap_or((span, last));
        let first = offset(first)?;
        let last = offset(last).filter(|last| *last >= first);
        Some(Self { first, last, whole: offset(whole).filter(|whole| *whole > first) })
    }

    pub(crate) fn length(self) -> Option<u64> {
        self.last.map(|last| last - self.first + 1)
    }
}

fn offset(digits: &[u8]) -> Option<u64> {
    u64::try_from(integer(digits)?).ok().filter(|offset| *offset < SIZE_LIMIT)
}

#[test]
fn each_way_of_logging_a_range_is_read() {
    let parts = |text: &str, last: &str| {
        let range = ByteRange::parse(text.as_bytes(), last.as_bytes())?;
        Some((range.first, range.last, range.whole))
    };
    assert_eq!(parts("bytes 5-9/100", ""), Some((5, Some(9), Some(100))));
    assert_eq!(parts("bytes 5-9/*", ""), Some((5, Some(9), None)));
    assert_eq!(parts("bytes=5-", ""), Some((5, None, None)));
    assert_eq!(parts("5", "9"), Some((5, Some(9), None)));
    for no_offset in ["bytes=-500", "bytes=0-1,5-9", "bytes */100", ""] {
        assert_eq!(parts(no_offset, ""), None, "{no_offset}");
    }
}
