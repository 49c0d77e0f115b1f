//! Reads side files, and the lists that settings hold.

use std::str::FromStr;

use fd_core::text::{Line, LineError, decode, entries, quoted};

use super::{RulesError, wrong};

pub(super) struct SideFiles<'a>(pub(super) &'a dyn Fn(&str) -> Result<Vec<u8>, String>);

impl SideFiles<'_> {
    /// An empty file is an error: it would select everything or nothing, and neither is meant.
    pub(super) fn parse<T>(
        &self,
        file: &str,
        parse: impl FnOnce(&str) -> Result<Vec<T>, LineError>,
    ) -> Result<Vec<T>, RulesError> {
        let bytes = self.0(file).map_err(RulesError::Unreadable)?;
        let items = parse(&decode(&bytes))
            .map_err(|error| RulesError::SideFile { file: file.into(), error })?;
        if items.is_empty() {
            return Err(RulesError::Unreadable(format!("{file}: it lists nothing")));
        }
        Ok(items)
    }

    /// One item a line, each of the given `form`. No file gives no items.
    pub(super) fn lines<T>(
        &self,
        file: Option<&str>,
        form: &str,
        item: impl Fn(&str) -> Option<T>,
    ) -> Result<Vec<T>, RulesError> {
        let of_line = |line: Line<'_>| item(line.text).ok_or_else(|| line.expected(form));
        file.map_or(Ok(vec![]), |file| {
            self.parse(file, |text| entries(text).map(|line| of_line(line?)).collect())
        })
    }
}

/// The items of a setting's list. No list gives no items.
pub(super) fn list<T>(
    flag: &str,
    text: Option<&str>,
    separators: &[char],
    item: impl Fn(&str) -> Option<T>,
) -> Result<Vec<T>, RulesError> {
    let Some(text) = text else { return Ok(vec![]) };
    let words = text.split(separators).map(str::trim).filter(|word| !word.is_empty());
    let items = words.map(|word| {
        item(word).map_or_else(|| wrong(format!("{flag} cannot take {}", quoted(word))), Ok)
    });
    match items.collect::<Result<Vec<_>, _>>()? {
        items if items.is_empty() => wrong(format!("{flag} lists nothing")),
        items => Ok(items),
    }
}

pub(super) fn parsed<T: FromStr>(text: &str) -> Option<T> {
    text.trim().parse().ok()
}

/// `7`, or `7-9` with both ends.
pub(super) fn range(text: &str) -> Option<std::ops::RangeInclusive<i64>> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    Some(parsed(first)?..=parsed(last)?)
}

/// A value for the lines of one mapname and network.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub(super) struct Override<T> {
    pub(super) mapname: String,
    pub(super) network: String,
    pub(super) value: T,
}

impl<T> Override<T> {
    /// `mapname:network:value^…`
    pub(super) fn list(
        flag: &str,
        text: Option<&str>,
        value: impl Fn(&str) -> Option<T>,
    ) -> Result<Vec<Self>, RulesError> {
        list(flag, text, &['^'], |item| {
            let (mapname, rest) = item.split_once(':')?;
            let (network, rest) = rest.split_once(':')?;
            Some(Self { mapname: mapname.into(), network: network.into(), value: value(rest)? })
        })
    }

    #[inline]
    pub(super) fn find<'a>(all: &'a [Self], mapname: &[u8], network: &[u8]) -> Option<&'a T> {
        let applies =
            |one: &&Self| one.mapname.as_bytes() == mapname && one.network.as_bytes() == network;
        all.iter().find(applies).map(|one| &one.value)
    }
}
