//! What the text formats share.

use crate::record::Reject;

/// How much of a file's start is used to learn its layout.
pub const HEAD_BYTES: usize = 1 << 16;

/// The lines of `head` that are not blank, less one that its end may have cut.
pub(super) fn whole_lines(head: &[u8]) -> Vec<&[u8]> {
    let mut lines: Vec<_> = head.split(|byte| matches!(byte, b'\n' | b'\r')).collect();
    if head.len() >= HEAD_BYTES {
        lines.pop();
    }
    lines.retain(|line| !line.trim_ascii().is_empty());
    lines
}

/// The line without its padding, unless it is a comment.
#[inline(always)]
pub(super) fn uncommented(line: &[u8]) -> Result<&[u8], Reject> {
    // Nearly every line starts with a character above `#` and ends with no space.
    if let [b'$'..=b'~', .., b'!'..=u8::MAX] = line {
        return Ok(line);
    }
    // Joining files leaves their byte order marks in mid-stream.
    match line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).trim_ascii() {
        [] | [b'#', ..] => Err(Reject::NotARequest),
        line => Ok(line),
    }
}

pub(super) fn words(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty())
}
