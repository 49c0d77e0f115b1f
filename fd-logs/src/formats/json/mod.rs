//! Extracts a few values from a JSON line, with no allocation once its buffers have grown.

mod repair;

use std::fmt;
use std::ops::Range;

use serde::de::{DeserializeSeed, Deserializer, Error, IgnoredAny, MapAccess, Visitor};
use serde_json::Value;
use serde_json::value::RawValue;

use self::repair::repair;
use super::text::uncommented;
use crate::field::{present, text};
use crate::record::Reject;

pub(super) struct FieldExtractor {
    /// A dot in a name also leads into a nested object.
    names: Vec<String>,
    /// The text of the values found, end to end.
    values: Vec<u8>,
    /// Where the value of each name is.
    spans: Vec<Range<usize>>,
    is_nested: bool,
}

/// The values of one line, by the places of their names.
#[derive(Clone, Copy)]
pub(super) struct Extracted<'a>(&'a FieldExtractor);

impl FieldExtractor {
    pub(super) fn new(names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let names: Vec<String> = names.into_iter().map(Into::into).collect();
        let is_nested = names.iter().any(|name| name.contains('.'));
        Self { spans: vec![0..0; names.len()], names, values: Vec::new(), is_nested }
    }

    pub(super) fn extract(&mut self, line: &[u8]) -> Result<Extracted<'_>, Reject> {
        let line = text(without_syslog_prefix(uncommented(line)?));
        if let Err(error) = self.read_line(&line)
            && self.read_line(&repair(&line)).is_err()
        {
            let cause =
                format!("it is not a JSON object; the trouble is at column {}", error.column());
            return Err(Reject::Malformed(cause));
        }
        Ok(Extracted(self))
    }

    fn read_line(&mut self, json: &str) -> serde_json::Result<()> {
        self.values.clear();
        self.spans.fill(0..0);
        self.read_object(json, "")
    }

    /// `prefix` is the path to this object, such as `request.`, or empty at the top.
    fn read_object(&mut self, json: &str, prefix: &str) -> serde_json::Result<()> {
        let mut deserializer = serde_json::Deserializer::from_str(json);
        deserializer.deserialize_map(ObjectVisitor { extractor: self, prefix })?;
        deserializer.end()
    }

    /// Stores a value as text. A string loses its quotes and escapes, also if it is alone in an array,
    /// as Caddy's headers are.
    fn keep(&mut self, place: usize, json: &str) -> serde_json::Result<()> {
        if json.starts_with('[')
            && let Ok([only]) = serde_json::from_str::<[&RawValue; 1]>(json)
            && only.get().starts_with('"')
        {
            return self.keep(place, only.get());
        }
        let start = self.values.len();
        match json.as_bytes() {
            b"null" => {}
            [b'"', plain @ .., b'"'] if !plain.contains(&b'\\') => {
                self.values.extend_from_slice(plain)
            }
            [b'"', ..] => serde_json::Deserializer::from_str(json)
                .deserialize_bytes(Append(&mut self.values))?,
            other => self.values.extend_from_slice(other),
        }
        self.spans[place] = start..self.values.len();
        Ok(())
    }
}

impl<'a> Extracted<'a> {
    /// A value that is absent, null or `-` is empty.
    pub(super) fn get(self, place: usize) -> &'a [u8] {
        present(&self.0.values[self.0.spans[place].clone()])
    }
}

/// Walks one object, and keeps the values that are wanted.
struct ObjectVisitor<'a> {
    extractor: &'a mut FieldExtractor,
    prefix: &'a str,
}

enum KeyMatch {
    /// The key completes the name at this place.
    Wanted(usize),
    /// The name at `place` is inside this key's value. Its first `prefix_length` bytes lead there.
    Parent {
        place: usize,
        prefix_length: usize,
    },
    Other,
}

impl<'de> Visitor<'de> for ObjectVisitor<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<M: MapAccess<'de>>(self, mut map: M) -> Result<(), M::Error> {
        while let Some(key) =
            map.next_key_seed(KeyVisitor { extractor: self.extractor, prefix: self.prefix })?
        {
            match key {
                KeyMatch::Other => _ = map.next_value::<IgnoredAny>()?,
                KeyMatch::Wanted(place) => {
                    let json = map.next_value::<&RawValue>()?.get();
                    self.extractor.keep(place, json).map_err(Error::custom)?;
                }
                KeyMatch::Parent { place, prefix_length } => {
                    let json = map.next_value::<&RawValue>()?.get();
                    if json.starts_with('{') {
                        let name = self.extractor.names[place].clone();
                        self.extractor
                            .read_object(json, &name[..prefix_length])
                            .map_err(Error::custom)?;
                    }
                }
            }
        }
        Ok(())
    }
}

/// Matches a key against the names, without copying it.
struct KeyVisitor<'a> {
    extractor: &'a FieldExtractor,
    prefix: &'a str,
}

impl<'de> DeserializeSeed<'de> for KeyVisitor<'_> {
    type Value = KeyMatch;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<KeyMatch, D::Error> {
        deserializer.deserialize_str(self)
    }
}

impl Visitor<'_> for KeyVisitor<'_> {
    type Value = KeyMatch;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a key")
    }

    fn visit_str<E>(self, key: &str) -> Result<KeyMatch, E> {
        let mut names = self.extractor.names.iter();
        if !self.extractor.is_nested {
            return Ok(names
                .position(|name| name == key)
                .map_or(KeyMatch::Other, KeyMatch::Wanted));
        }
        let mut found = KeyMatch::Other;
        for (place, name) in names.enumerate() {
            match name.strip_prefix(self.prefix).and_then(|rest| rest.strip_prefix(key)) {
                Some("") => return Ok(KeyMatch::Wanted(place)),
                Some(rest) if rest.starts_with('.') => {
                    let prefix_length = name.len() - rest.len() + 1;
                    found = KeyMatch::Parent { place, prefix_length };
                }
                _ => {}
            }
        }
        Ok(found)
    }
}

/// Appends an unescaped string to a buffer.
struct Append<'a>(&'a mut Vec<u8>);

impl Visitor<'_> for Append<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<(), E> {
        self.0.extend_from_slice(bytes);
        Ok(())
    }
}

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
