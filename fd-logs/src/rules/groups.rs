//! `--groups`: a file that joins values into classes, such as countries into regions.

use std::collections::BTreeMap;

use fd_core::text::{Line, LineError, entries, quoted};
use serde::{Deserialize, Serialize};

use crate::field::text;
use crate::formats::FieldSplitter;

/// The class of each value that the file lacks. Their requests are real traffic, so they are kept.
pub const UNGROUPED: &str = "ungrouped";

/// The group of each value, which is in lower case.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Groups(pub(super) BTreeMap<String, String>);

impl Groups {
    /// Letter case does not matter, as it does not in hosts and country codes.
    pub fn of(&self, value: &str) -> Option<&str> {
        self.0.get(&value.to_lowercase()).map(String::as_str)
    }
}

pub(super) fn parse(file: &str) -> Result<Vec<(String, String)>, LineError> {
    let mut groups = BTreeMap::new();
    let mut spellings = BTreeMap::new();
    for line in entries(file) {
        let line = line?;
        let [value, group] = match &fields(line)[..] {
            [] => continue,
            // A spreadsheet may say how it separates its columns.
            [first, ..] if line.number == 1 && first.starts_with("sep=") => continue,
            [value, group] if !value.is_empty() => [value.clone(), group.clone()],
            _ => return Err(line.expected("value,group")),
        };
        let spelling = spellings.entry(group.to_lowercase()).or_insert_with(|| group.clone());
        if *spelling != group {
            let [group, spelling] = [&group, spelling].map(|name| quoted(name));
            return Err(line.error(format!("{group} is spelt {spelling} on an earlier line")));
        }
        let earlier = groups.entry(value.to_lowercase()).or_insert_with(|| group.clone());
        if *earlier != group {
            return Err(line.error(format!(
                "{} is already in {}",
                quoted(&value),
                quoted(earlier)
            )));
        }
    }
    Ok(groups.into_iter().collect())
}

/// Without the empty ones that a spreadsheet leaves at the end.
fn fields(line: Line<'_>) -> Vec<String> {
    let unquoted: String = line.text.split('"').step_by(2).collect();
    let delimiter = ['\t', ';', ','].into_iter().find(|mark| unquoted.contains(*mark));
    let mut splitter = FieldSplitter::new(delimiter.unwrap_or(' ') as u8);
    let count = splitter.split(line.text.as_bytes());
    let mut fields: Vec<_> =
        (0..count).map(|place| text(splitter.field(place)).into_owned()).collect();
    while fields.pop_if(|field| field.is_empty()).is_some() {}
    fields
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_usual_separator_and_quotes_give_the_same_groups() {
        for file in
            ["KR,asia", "kr   asia # south", "KR\tasia\t", "sep=;\r\n\"KR\"; \"asia\";;\r\n;;;"]
        {
            assert_eq!(parse(file).unwrap(), [("kr".into(), "asia".into())], "{file}");
        }
        let spaced = parse("\"Korea, South\",East Asia").unwrap();
        assert_eq!(spaced, [("korea, south".into(), "East Asia".into())]);
    }

    #[test]
    fn a_line_that_could_mean_two_things_is_refused() {
        for file in [
            "US,am\nus,eu",
            "US,am\nUnited States am",
            "US,am\nCA,Am",
            "US,am\nDE",
            "US,am\nDE,eu,7",
        ] {
            assert_eq!(parse(file).unwrap_err().line, 2, "{file}");
        }
    }
}
