//! Picks a few values out of a JSON line, with no allocation once its buffers have grown.

use std::fmt;
use std::ops::Range;

use serde::de::{DeserializeSeed, Deserializer, Error, IgnoredAny, MapAccess, Visitor};
use serde_json::Value;
use serde_json::value::RawValue;

use super::uncommented;
use crate::record::Reject;
use crate::value::{present, text};

pub(super) struct Picker {
    /// A dot in a name also leads into a nested object.
    names: Vec<String>,
    /// The text of the values found, and where each name's is.
    values: Vec<u8>,
    spans: Vec<Range<usize>>,
    is_nested: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Picked<'a>(&'a Picker);

impl Picker {
    pub(super) fn new(names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let names: Vec<String> = names.into_iter().map(Into::into).collect();
        let is_nested = names.iter().any(|name| name.contains('.'));
        Self { spans: vec![0..0; names.len()], names, values: Vec::new(), is_nested }
    }

    pub(super) fn pick(&mut self, line: &[u8]) -> Result<Picked<'_>, Reject> {
        self.values.clear();
        self.spans.fill(0..0);
        let line = text(without_syslog_prefix(uncommented(line)?));
        self.read_object(&line, "").map_err(|error| {
            Reject::Malformed(format!(
                "it is not a JSON object; the trouble is at column {}",
                error.column()
            ))
        })?;
        Ok(Picked(self))
    }

    fn read_object(&mut self, json: &str, prefix: &str) -> serde_json::Result<()> {
        let mut deserializer = serde_json::Deserializer::from_str(json);
        deserializer.deserialize_map(Object { picker: self, prefix })?;
        deserializer.end()
    }

    fn keep(&mut self, place: usize, json: &str) -> serde_json::Result<()> {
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

impl<'a> Picked<'a> {
    /// Empty for a value that is absent, null or `-`.
    pub(super) fn get(self, place: usize) -> &'a [u8] {
        present(&self.0.values[self.0.spans[place].clone()])
    }
}

struct Object<'a> {
    picker: &'a mut Picker,
    prefix: &'a str,
}

enum Key {
    Wanted(usize),
    /// Starts the name at this place, whose first so many bytes lead to the nested object.
    Leads(usize, usize),
    Other,
}

impl<'de> Visitor<'de> for Object<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<M: MapAccess<'de>>(self, mut map: M) -> Result<(), M::Error> {
        while let Some(key) =
            map.next_key_seed(Lookup { picker: self.picker, prefix: self.prefix })?
        {
            match key {
                Key::Other => _ = map.next_value::<IgnoredAny>()?,
                Key::Wanted(place) => {
                    self.picker
                        .keep(place, map.next_value::<&RawValue>()?.get())
                        .map_err(Error::custom)?;
                }
                Key::Leads(place, length) => {
                    let json = map.next_value::<&RawValue>()?.get();
                    if json.starts_with('{') {
                        let name = self.picker.names[place].clone();
                        self.picker.read_object(json, &name[..length]).map_err(Error::custom)?;
                    }
                }
            }
        }
        Ok(())
    }
}

struct Lookup<'a> {
    picker: &'a Picker,
    prefix: &'a str,
}

impl<'de> DeserializeSeed<'de> for Lookup<'_> {
    type Value = Key;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Key, D::Error> {
        deserializer.deserialize_str(self)
    }
}

impl Visitor<'_> for Lookup<'_> {
    type Value = Key;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a key")
    }

    fn visit_str<E>(self, key: &str) -> Result<Key, E> {
        let mut names = self.picker.names.iter();
        if !self.picker.is_nested {
            return Ok(names.position(|name| name == key).map_or(Key::Other, Key::Wanted));
        }
        let mut found = Key::Other;
        for (place, name) in names.enumerate() {
            match name.strip_prefix(self.prefix).and_then(|rest| rest.strip_prefix(key)) {
                Some("") => return Ok(Key::Wanted(place)),
                Some(rest) if rest.starts_with('.') => {
                    found = Key::Leads(place, name.len() - rest.len() + 1)
                }
                _ => {}
            }
        }
        Ok(found)
    }
}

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

/// The names that a [`Picker`] could find in the line, if it is a JSON object.
pub(super) fn keys(line: &[u8]) -> Option<Vec<String>> {
    fn of(object: serde_json::Map<String, Value>) -> Vec<String> {
        let names = |(key, value)| match value {
            Value::Object(nested) => {
                of(nested).iter().map(|name| format!("{key}.{name}")).collect()
            }
            _ => vec![key],
        };
        object.into_iter().flat_map(names).collect()
    }
    serde_json::from_str(&text(without_syslog_prefix(line))).ok().map(of)
}

/// Fastly starts each line with `<134>time host name[123]: ` unless it is told not to.
fn without_syslog_prefix(line: &[u8]) -> &[u8] {
    match line {
        [b'<', b'0'..=b'9', ..] => &line[memchr::memchr(b'{', line).unwrap_or(0)..],
        _ => line,
    }
}
