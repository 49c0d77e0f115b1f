//! The keys file: `{"1": "<base64 of 32 bytes>", …}`.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use secrecy::{ExposeSecret, SecretString};
use serde::de::{Deserializer, MapAccess, Visitor};

use crate::error::Cause;

const FORM: &str = r#"{"1": "<base64 of 32 bytes>", "2": …}"#;

/// SSE-C takes only AES-256 keys.
const KEY_BYTES: usize = 32;

/// A key is checked only when it is used, so that a bad one stops only the jobs that need it.
pub(crate) struct Keys {
    file: String,
    by_index: BTreeMap<u64, SecretString>,
}

impl Keys {
    pub(crate) fn read(file: &Path) -> Result<Self, Cause> {
        let name = file.display().to_string();
        let invalid = |cause: String| Cause::Setup(format!("the keys file {name}: {cause}"));
        let bytes = std::fs::read(file).map_err(|error| invalid(error.to_string()))?;
        let by_index = parse(&fd_core::text::decode(&bytes)).map_err(invalid)?;
        Ok(Self { file: name, by_index })
    }

    pub(crate) fn smallest_index(&self) -> Option<u64> {
        self.by_index.keys().next().copied()
    }

    /// The key of this index, in the base64 that S3 expects.
    pub(crate) fn key(&self, index: u64) -> Result<SecretString, Cause> {
        let invalid =
            |cause: &str| Cause::Setup(format!("key {index} {cause} the keys file {}", self.file));
        let text = self.by_index.get(&index).ok_or_else(|| invalid("is not in"))?;
        match STANDARD.decode(text.expose_secret().trim()) {
            Ok(key) if key.len() == KEY_BYTES => Ok(STANDARD.encode(key).into()),
            Ok(key) => Err(invalid(&format!("has {} bytes, not {KEY_BYTES}, in", key.len()))),
            Err(_) => Err(invalid("is not base64 in")),
        }
    }
}

/// Errors give only positions, since the parser's own messages quote the text.
fn parse(text: &str) -> Result<BTreeMap<u64, SecretString>, String> {
    let mut json = serde_json::Deserializer::from_str(text);
    let malformed = |error: serde_json::Error| {
        format!("line {}, column {}: expected {FORM}", error.line(), error.column())
    };
    let entries = json.deserialize_map(Entries).map_err(malformed)?;
    json.end().map_err(malformed)?;
    let mut keys = BTreeMap::new();
    for (position, (index, key)) in (1..).zip(entries) {
        let index: u64 = index
            .trim()
            .parse()
            .map_err(|_| format!("entry {position} is not named by a number; expected {FORM}"))?;
        if keys.insert(index, key.into()).is_some() {
            return Err(format!("it has key {index} twice"));
        }
    }
    if keys.is_empty() { Err("it has no keys".into()) } else { Ok(keys) }
}

/// Reads a JSON object as a list, since a map would drop a repeated name in silence.
struct Entries;

impl<'de> Visitor<'de> for Entries {
    type Value = Vec<(String, String)>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(FORM)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn indexes_are_numbers() {
        assert_eq!(parse(r#"{"10": "a", "9": "b"}"#).unwrap().keys().next(), Some(&9));
        assert_eq!(parse(r#"{"1": "a", "01": "b"}"#).unwrap_err(), "it has key 1 twice");
    }

    #[test]
    fn errors_never_quote_the_file() {
        for text in
            [r#""SECRET""#, r#"{"SECRET": "1"}"#, r#"{"1": ["SECRET"]}"#, r#"{"1": SECRET}"#]
        {
            let error = parse(text).unwrap_err();
            assert!(error.contains("expected") && !error.contains("SECRET"), "{error}");
        }
    }
}
