//! The config files of `mix` and `concat`, and the customer map.

use crate::mix::Operation;
use crate::text::{Line, LineError, entries, quoted};
use crate::{Scale, Share};

/// A config's line. `scale` and `share` are checked, and kept as written so that they stay exact.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub line: usize,
    pub class: String,
    pub operation: Operation,
    pub scale: String,
    pub share: String,
}

impl Entry {
    /// The whole class, added as it is.
    pub fn whole(line: usize, class: &str) -> Self {
        let (scale, share) = ("1".to_owned(), "1".to_owned());
        Self { line, class: class.to_owned(), operation: Operation::Add, scale, share }
    }
}

/// Lines of `class add|sub scale [n/N]`.
pub fn parse_mix(text: &str) -> Result<Vec<Entry>, LineError> {
    entries(text).map(|line| mix_entry(line?)).collect()
}

/// Lines of `class scale`.
pub fn parse_concat(text: &str) -> Result<Vec<Entry>, LineError> {
    entries(text).map(|line| concat_entry(line?)).collect()
}

fn mix_entry(line: Line<'_>) -> Result<Entry, LineError> {
    const FORM: &str = "class add|sub scale [n/N]";
    // Read from the right, since a class's name may have spaces in it.
    let mut after = Vec::new();
    let mut rest = line.text;
    let operation = loop {
        let (before, word) = last_word(rest).ok_or_else(|| line.expected(FORM))?;
        rest = before;
        match word.parse() {
            Ok(operation) => break operation,
            Err(_) => after.push(word),
        }
    };
    let scale = after.pop().ok_or_else(|| line.expected(FORM))?;
    scale.parse::<Scale>().map_err(|error| line.error(error))?;
    let share = after.pop_if(|word| word.contains('/')).unwrap_or("1");
    share.parse::<Share>().map_err(|error| line.error(error))?;
    if let Some(word) = after.iter().rfind(|word| word.parse() != Ok(0.0)) {
        let cause =
            "is neither a share such as 3/4 nor a quota of 0; other quotas are not supported";
        return Err(line.error(format!("{} {cause}", quoted(word))));
    }
    if after.len() > 4 {
        return Err(line.error("more than four quotas"));
    }
    let (scale, share) = (scale.to_owned(), share.to_owned());
    Ok(Entry { operation, scale, share, ..Entry::whole(line.number, rest) })
}

fn concat_entry(line: Line<'_>) -> Result<Entry, LineError> {
    let (class, scale) = last_word(line.text)
        .filter(|(class, _)| last_word(class).is_none_or(|(_, w)| w.parse::<Operation>().is_err()))
        .ok_or_else(|| line.expected("class scale"))?;
    scale.parse::<Scale>().map_err(|error| line.error(error))?;
    Ok(Entry { scale: scale.to_owned(), ..Entry::whole(line.number, class) })
}

fn last_word(text: &str) -> Option<(&str, &str)> {
    text.rsplit_once(char::is_whitespace).map(|(before, word)| (before.trim_end(), word))
}

/// A line of a customer map.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Customer {
    pub line: usize,
    pub vcd: i64,
    pub mapname: String,
    pub network: String,
    pub name: String,
}

/// Lines of `vcd mapname network name`.
pub fn parse_customers(text: &str) -> Result<Vec<Customer>, LineError> {
    let customer = |line: Line<'_>| {
        let (vcd, rest) = first_word(line.text)?;
        let (mapname, rest) = first_word(rest)?;
        let (network, name) = first_word(rest)?;
        Some(Customer {
            line: line.number,
            vcd: vcd.parse().ok()?,
            mapname: mapname.to_owned(),
            network: network.to_owned(),
            name: name.to_owned(),
        })
    };
    entries(text)
        .map(|line| {
            line.and_then(|l| customer(l).ok_or_else(|| l.expected("vcd mapname network name")))
        })
        .collect()
}

/// The first word and what follows it, if anything does.
pub fn first_word(text: &str) -> Option<(&str, &str)> {
    text.split_once(char::is_whitespace).map(|(word, rest)| (word, rest.trim_start()))
}
