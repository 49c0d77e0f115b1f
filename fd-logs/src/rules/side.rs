//! Reads lists, from side files and from the text of settings.

use std::ops::RangeInclusive;
use std::str::FromStr;

use fd_core::text::{Line, LineError, decode, entries, quoted};
use serde::{Deserialize, Serialize};

use super::error::RulesError;

/// The small files that settings name, such as `--cpcodes-file`.
pub(super) struct SideFiles<'a> {
    read: &'a dyn Fn(&str) -> Result<Vec<u8>, String>,
}

impl<'a> SideFiles<'a> {
    pub(super) fn new(read: &'a dyn Fn(&str) -> Result<Vec<u8>, String>) -> Self {
        Self { read }
    }

    /// An empty file is an error: it would select everything or nothing, and neither is meant.
    pub(super) fn parse<T>(
        &self,
        file: &str,
        parse: impl FnOnce(&str) -> Result<Vec<T>, LineError>,
    ) -> Result<Vec<T>, RulesError> {
        let bytes = (self.read)(file).map_err(RulesError::Unreadable)?;
        let items = parse(&decode(&bytes))
            .map_err(|error| RulesError::SideFile { file: file.into(), error })?;
        if items.is_empty() {
            return Err(RulesError::Unreadable(format!("{file}: it lists nothing")));
        }
        Ok(items)
    }

    /// Reads one item a line. An error shows `form` as what was expected. No file gives no items.
    pub(super) fn lines<T>(
        &self,
        file: Option<&str>,
        form: &str,
        parse_item: impl Fn(&str) -> Option<T>,
    ) -> Result<Vec<T>, RulesError> {
        let Some(file) = file else { return Ok(vec![]) };
        let parse_line = |line: Line<'_>| parse_item(line.text).ok_or_else(|| line.expected(form));
        self.parse(file, |text| entries(text).map(|line| parse_line(line?)).collect())
    }
}

/// Reads the items of a setting. One that is unset gives no items, and an empty one is an error.
pub(super) fn parse_list<T>(
    flag: &str,
    text: Option<&str>,
    separators: &[char],
    parse_item: impl Fn(&str) -> Option<T>,
) -> Result<Vec<T>, RulesError> {
    let Some(text) = text else { return Ok(vec![]) };
    let mut items = Vec::new();
    for word in text.split(separators).map(str::trim).filter(|word| !word.is_empty()) {
        let invalid = || RulesError::setting(format!("{flag} cannot take {}", quoted(word)));
        items.push(parse_item(word).ok_or_else(invalid)?);
    }
    if items.is_empty() {
        return Err(RulesError::setting(format!("{flag} lists nothing")));
    }
    Ok(items)
}

pub(super) fn parsed<T: FromStr>(text: &str) -> Option<T> {
    text.trim().parse().ok()
}

/// Reads `7`, or `7-9`, which includes both ends.
pub(super) fn parse_range(text: &str) -> Option<RangeInclusive<i64>> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    Some(parsed(first)?..=parsed(last)?)
}

/// A value for the lines of one mapname and network.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Override<T> {
    pub(super) mapname: String,
    pub(super) network: String,
    pub(super) value: T,
}

impl<T> Override<T> {
    /// Reads `mapname:network:value^…`.
    pub(super) fn parse_list(
        flag: &str,
        text: Option<&str>,
        parse_value: impl Fn(&str) -> Option<T>,
    ) -> Result<Vec<Self>, RulesError> {
        parse_list(flag, text, &['^'], |item| {
            let (mapname, rest) = item.split_once(':')?;
            let (network, value) = rest.split_once(':')?;
            let value = parse_value(value)?;
            Some(Self { mapname: mapname.into(), network: network.into(), value })
        })
    }

    /// The value of the first override that applies.
    #[inline]
    pub(super) fn find<'a>(all: &'a [Self], mapname: &[u8], network: &[u8]) -> Option<&'a T> {
        let applies = |entry: &&Self| {
            entry.mapname.as_bytes() == mapname && entry.network.as_bytes() == network
        };
        all.iter().find(applies).map(|entry| &entry.value)
    }
}
