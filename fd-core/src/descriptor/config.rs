//! The config files of `mix` and `concat`, and the customer map.

use serde::{Deserialize, Serialize};

use crate::base::text::{Line, LineError, entries, quoted};
use crate::descriptor::mix::Operation;
use crate::descriptor::scale::{Scale, Share};

const MIX_FORM: &str = "class add|sub scale [n/N]";
const CONCAT_FORM: &str = "class scale";
const CUSTOMER_FORM: &str = "vcd mapname network name";
/// A mix's line may end with this many quotas, which limit a class's share of the cache.
const MAX_QUOTAS: usize = 4;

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
        Self {
            line,
            class: class.to_owned(),
            operation: Operation::Add,
            scale: "1".to_owned(),
            share: "1".to_owned(),
        }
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

/// A class's name may have spaces in it, so the line is read from the right, back to its operation.
fn mix_entry(line: Line<'_>) -> Result<Entry, LineError> {
    let mut class = line.text;
    // The words after the operation. Popping gives them from left to right.
    let mut arguments = Vec::new();
    let operation = loop {
        let (before, word) = last_word(class).ok_or_else(|| line.expected(MIX_FORM))?;
        class = before;
        match word.parse() {
            Ok(operation) => break operation,
            Err(_) => arguments.push(word),
        }
    };
    let scale = arguments.pop().ok_or_else(|| line.expected(MIX_FORM))?;
    scale.parse::<Scale>().map_err(|error| line.error(error))?;
    let share = arguments.pop_if(|word| word.contains('/')).unwrap_or("1");
    share.parse::<Share>().map_err(|error| line.error(error))?;
    arguments.reverse();
    check_quotas(line, &arguments)?;
    Ok(Entry {
        line: line.number,
        class: class.to_owned(),
        operation,
        scale: scale.to_owned(),
        share: share.to_owned(),
    })
}

/// Only quotas of 0, which mean no limit, are supported.
fn check_quotas(line: Line<'_>, quotas: &[&str]) -> Result<(), LineError> {
    if let Some(word) = quotas.iter().find(|word| word.parse() != Ok(0.0)) {
        let cause =
            "is neither a share such as 3/4 nor a quota of 0; other quotas are not supported";
        return Err(line.error(format!("{} {cause}", quoted(word))));
    }
    if quotas.len() > MAX_QUOTAS {
        return Err(line.error("more than four quotas"));
    }
    Ok(())
}

fn concat_entry(line: Line<'_>) -> Result<Entry, LineError> {
    let (class, scale) = last_word(line.text).ok_or_else(|| line.expected(CONCAT_FORM))?;
    // A mix's line such as `web add 2` would otherwise be read as the class "web add".
    if last_word(class).is_some_and(|(_, word)| word.parse::<Operation>().is_ok()) {
        return Err(line.expected(CONCAT_FORM));
    }
    scale.parse::<Scale>().map_err(|error| line.error(error))?;
    Ok(Entry { scale: scale.to_owned(), ..Entry::whole(line.number, class) })
}

/// What comes before the last word, and that word. A single word gives `None`.
fn last_word(text: &str) -> Option<(&str, &str)> {
    text.rsplit_once(char::is_whitespace).map(|(before, word)| (before.trim_end(), word))
}

/// A line of a customer map, which names the traffic of one delivery configuration (vcd) on one
/// map and network.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Customer {
    pub line: usize,
    pub vcd: i64,
    pub mapname: String,
    pub network: String,
    pub name: String,
}

/// Lines of `vcd mapname network name`.
pub fn parse_customers(text: &str) -> Result<Vec<Customer>, LineError> {
    let mut customers = Vec::new();
    for line in entries(text) {
        let line = line?;
        customers.push(customer(line).ok_or_else(|| line.expected(CUSTOMER_FORM))?);
    }
    Ok(customers)
}

fn customer(line: Line<'_>) -> Option<Customer> {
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
}

/// The first word and what follows it, if anything does.
pub fn first_word(text: &str) -> Option<(&str, &str)> {
    text.split_once(char::is_whitespace).map(|(word, rest)| (word, rest.trim_start()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_class_in_a_mix_may_have_spaces_and_operations_in_its_name() {
        let expected = Entry {
            line: 1,
            class: "ads add on".into(),
            operation: Operation::Sub,
            scale: "10G".into(),
            share: "3/4".into(),
        };
        assert_eq!(parse_mix("ads add on sub 10G 3/4 0 0"), Ok(vec![expected]));
    }

    #[test]
    fn the_first_quota_that_is_not_zero_is_named() {
        let error = parse_mix("web add 1 0 5 6").unwrap_err();
        assert!(error.cause.starts_with("\"5\" is neither"), "{error}");
    }

    #[test]
    fn a_mix_line_is_refused_in_a_concat_config() {
        assert_eq!(parse_concat("web 1\nvideo add 2").unwrap_err().line, 2);
    }
}
