//! Patterns such as `logs/2026-*/**/*.gz`.

use std::path::Path;

use globset::{GlobBuilder, GlobMatcher};

use crate::error::Cause;
use crate::location::{Location, without_key};

const WILDCARDS: [char; 4] = ['*', '?', '[', '{'];

pub(crate) struct Glob {
    /// The deepest folder that the pattern names without a wildcard. Paths are relative to it.
    pub(crate) base: Location,
    /// What every such path starts with. A bucket is listed from there.
    pub(crate) fixed_start: String,
    whole: GlobMatcher,
    /// The pattern for the names right in the base, if it can be told apart from the rest.
    first_part: Option<GlobMatcher>,
}

impl Glob {
    /// Returns `None` for a location that has no wildcard.
    pub(crate) fn parse(location: &Location) -> Result<Option<Self>, Cause> {
        let path = location.path();
        let Some(first_wildcard) = path.find(WILDCARDS) else { return Ok(None) };
        let base = location.with_path(&path[..=first_wildcard]).parent();
        let pattern = path.strip_prefix(&base.prefix()).unwrap_or(path);
        let whole = compile(pattern).map_err(Cause::other)?;
        let first_part = pattern.split('/').next().filter(|part| !part.contains("**"));
        let first_part = first_part.and_then(|part| compile(part).ok());
        let fixed_start = pattern.split(WILDCARDS).next().unwrap_or_default();
        // A backslash stands for no character of a name.
        let fixed_start = fixed_start.split('\\').next().unwrap_or_default().to_owned();
        Ok(Some(Self { base, fixed_start, whole, first_part }))
    }

    /// Whether the file matches, with or without its `.keyN`, or is in a folder that matches.
    pub(crate) fn matches(&self, path: &str) -> bool {
        self.whole.is_match(without_key(path))
            || Path::new(path).ancestors().any(|ancestor| self.whole.is_match(ancestor))
    }

    /// Whether a name right in the base can lead to a match. This spares a walk the other folders.
    pub(crate) fn may_match_below(&self, name: &str) -> bool {
        let Some(part) = &self.first_part else { return true };
        part.is_match(name) || part.is_match(without_key(name))
    }
}

fn compile(pattern: &str) -> Result<GlobMatcher, globset::Error> {
    Ok(GlobBuilder::new(pattern).literal_separator(true).build()?.compile_matcher())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(pattern: &str) -> Result<Option<Glob>, Cause> {
        Glob::parse(&pattern.parse().unwrap())
    }

    #[test]
    fn a_star_stays_within_one_part_and_ignores_the_key() {
        let glob = parse("s3://bucket/logs/day*/*.gz").unwrap().unwrap();
        assert_eq!(glob.base.to_string(), "s3://bucket/logs");
        assert!(glob.matches("day1/a.gz"));
        assert!(glob.matches("day1/a.gz.key2"));
        assert!(!glob.matches("day1/deeper/a.gz"));
        assert!(!glob.may_match_below("night1"));
    }

    #[test]
    fn a_folder_that_matches_gives_all_its_files() {
        let glob = parse("/day?").unwrap().unwrap();
        assert!(glob.matches("day1/deeper/a.gz"));
        assert!(!glob.matches("day10/a.gz"));
    }

    #[test]
    fn no_folder_is_ruled_out_when_the_first_part_spans_several() {
        for pattern in ["/logs/**/a.gz", "/logs/{x/a,y/b}.gz"] {
            assert!(parse(pattern).unwrap().unwrap().may_match_below("x"), "{pattern}");
        }
    }

    #[test]
    fn a_plain_path_is_no_glob_and_a_broken_one_is_an_error() {
        assert!(parse("/logs/a.gz").unwrap().is_none());
        assert!(parse("/logs/[a").is_err());
    }
}
