//! Logs of one JSON object a line.

mod cursor;
mod extractor;
mod repair;

use serde_json::Value;

pub(super) use self::extractor::FieldExtractor;
use self::repair::repair;
use crate::field::text;

/// The names that a [`FieldExtractor`] could find in the line, if it is a JSON object.
pub(super) fn keys(line: &[u8]) -> Option<Vec<String>> {
    fn dotted_keys(object: serde_json::Map<String, Value>) -> Vec<String> {
        let names = |(key, value)| match value {
            Value::Object(nested) => {
                dotted_keys(nested).iter().map(|name| format!("{key}.{name}")).collect()
            }
            _ => vec![key],
        };
        object.into_iter().flat_map(names).collect()
    }
    let line = text(without_syslog_prefix(line.trim_ascii()));
    if !line.starts_with('{') {
        return None;
    }
    serde_json::from_str(&line)
        .or_else(|_| serde_json::from_str(&repair(&line)))
        .ok()
        .map(dotted_keys)
}

/// Fastly starts each line with `<134>time host name[123]: ` unless it is told not to, and syslog
/// daemons write the same without the `<134>`.
fn without_syslog_prefix(line: &[u8]) -> &[u8] {
    match line {
        [b'<', b'0'..=b'9', ..] => &line[memchr::memchr(b'{', line).unwrap_or(0)..],
        [b'{', ..] => line,
        _ => memchr::memmem::find(line, b": {\"").map_or(line, |at| &line[at + 2..]),
    }
}

/// Whether the text starts as an object does, or an array of them.
pub(super) fn is_json(text: &[u8]) -> bool {
    let text = text.trim_ascii_start();
    text.strip_prefix(b"[").unwrap_or(text).trim_ascii_start().starts_with(b"{")
}
