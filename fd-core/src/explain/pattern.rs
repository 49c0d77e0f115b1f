//! The name of a group of objects, such as `/img/`, `*.css` or `a.example/static/js/`.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::names::{ANY, Facet, Place};
use crate::base::text::quoted;

const MAX_AGE: &str = "max-age:";

/// Matches the objects that agree with every facet for which the pattern has a value.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pattern(Place);

impl Pattern {
    pub(super) fn with(&self, facet: Facet, value: &str) -> Self {
        let mut narrower = self.clone();
        narrower.0.0[facet as usize] = value.into();
        narrower
    }

    pub(super) fn has(&self, facet: Facet) -> bool {
        !self.0.of(facet).is_empty()
    }

    pub(super) fn takes(&self, place: &Place) -> bool {
        Facet::ALL.into_iter().all(|facet| !self.has(facet) || self.0.of(facet) == place.of(facet))
    }

    /// How many facets it has a value for.
    pub(super) fn narrowness(&self) -> usize {
        Facet::ALL.into_iter().filter(|facet| self.has(*facet)).count()
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [folder, host, ending, max_age, subfolder] = &self.0.0;
        let mut text = format!("{host}{folder}{subfolder}");
        if !ending.is_empty() {
            text += &format!("*.{ending}");
        }
        if !max_age.is_empty() {
            text += &format!("{}{MAX_AGE}{max_age}", if text.is_empty() { "" } else { "+" });
        }
        f.write_str(if text.is_empty() { ANY } else { &text })
    }
}

impl FromStr for Pattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (rest, max_age) = text.rsplit_once(MAX_AGE).unwrap_or((text, ""));
        let rest = if max_age.is_empty() { rest } else { rest.trim_end_matches('+') };
        let (rest, ending) = rest.rsplit_once("*.").unwrap_or((rest.trim_end_matches('*'), ""));
        let (host, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        let folders: Vec<_> = path.split('/').filter(|folder| !folder.is_empty()).collect();
        let (folder, subfolder) = match folders[..] {
            [] => (path.into(), String::new()),
            [folder] => (format!("/{folder}/"), String::new()),
            [folder, subfolder] => (format!("/{folder}/"), format!("{subfolder}/")),
            _ => return Err(format!("{} is more than two folders deep", quoted(text))),
        };
        let [host, ending] = [host, ending].map(str::to_ascii_lowercase);
        Ok(Self(Place([folder, host, ending, max_age.into(), subfolder])))
    }
}

#[test]
fn a_pattern_reads_back() {
    for text in [
        "*",
        "/",
        "/img/",
        "*.css",
        "a.example",
        "a.example/s/*/*.js",
        "max-age:60",
        "/a/+max-age:5",
    ] {
        assert_eq!(text.parse::<Pattern>().unwrap().to_string(), text);
    }
    for loose in ["/img", "/img/*"] {
        assert_eq!(loose.parse::<Pattern>().unwrap().to_string(), "/img/");
    }
    assert!("/a/b/c/".parse::<Pattern>().is_err());
}
