//! What a container's runtime, `kubectl`, compose or syslog writes before each line.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::bytes::{Regex, RegexBuilder};

use super::inside::{Kept, lack_times, write_line};
use crate::lines::MAX_LINE_BYTES;
use crate::not_logs::is_rotation_notice;
use crate::witness::{has_a_request, time_in};

const PATTERNS: [&str; 6] = [
    // containerd and CRI-O write `F` for a full line, and `P` for a part of one.
    r"^\d{4}-\S+ std(out|err) [FP]( |$)",
    // `kubectl logs --prefix`
    r"^\[pod/[^\]]+\] ",
    // compose and swarm
    r"^[A-Za-z][\w.@-]* +\|( |$)",
    // Syslog as RFC 5424 has it. Heroku leaves out the structured data.
    r#"^(\d+ )?<\d+>1 \S+ \S+ \S+ \S+ \S+ (- |(\[[^\s\]]+( [^\s=]+="[^"]*")+\])+ )?"#,
    // Syslog as RFC 3164 has it, and as rsyslog and journalctl write it.
    r"^(<\d+>)?([A-Z][a-z]{2} +\d+ [\d:.]{8,}|\d{4}-\d\d-\d\dT\S+) (\S+ )?[\w./-]+(\[[^\]]*\])?: +",
    // Anything else before a JSON object. The object's start is a part of the match.
    r#"^[^{"]{1,200}\{ ?""#,
];
const CONTAINER_RUNTIME: usize = 0;
const COMPOSE: usize = 2;
const RFC_5424: usize = 3;
const BEFORE_JSON: usize = 5;

static COMPILED: LazyLock<[Regex; PATTERNS.len()]> = LazyLock::new(|| {
    PATTERNS.map(|pattern| {
        RegexBuilder::new(pattern).unicode(false).build().expect("the patterns are valid")
    })
});

static COMMON_LOG_FORMAT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?-u)^\S+ \S+ \S+ \[[^\]]+\] "[A-Z]+ /"#).expect("the pattern is valid")
});

/// A line of text gets a tag as a last field, which a layout that the user wrote may not expect.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum TagsInText {
    Kept,
    Dropped,
}

#[derive(Clone)]
pub(super) struct Prefix {
    pattern: usize,
    keeps_time: bool,
    keeps_tag: bool,
    /// The parts so far of an unfinished line of standard output, and of standard error.
    unfinished: [Vec<u8>; 2],
}

impl Prefix {
    pub(super) fn of(lines: &[&[u8]], tags_in_text: TagsInText) -> Option<Self> {
        // Most logs can be ruled out without compiling the patterns.
        if lines
            .iter()
            .all(|line| line.starts_with(b"{") || !line.contains(&b' ') && !line.contains(&b'{'))
        {
            return None;
        }
        (0..PATTERNS.len()).find_map(|pattern| {
            let prefix = Self {
                pattern,
                keeps_time: false,
                keeps_tag: false,
                unfinished: Default::default(),
            };
            let parts: Vec<_> = lines.iter().filter_map(|line| prefix.split(line)).collect();
            let is_wrapper = |(before, inside): &&(&[u8], &[u8])| match pattern {
                // A log may have bars between all of its own fields, or end with some JSON.
                COMPOSE => memchr::memmem::find_iter(inside, b" | ").count() < 2,
                BEFORE_JSON => {
                    let is_entry = has_a_request(inside) || time_in(inside).is_some();
                    is_entry && inside.trim_ascii_end().ends_with(b"}") && !has_a_request(before)
                }
                _ => true,
            };
            let is_common = 4 * parts.iter().filter(is_wrapper).count() > lines.len();
            is_common.then(|| Self {
                keeps_time: lack_times(parts.iter().map(|(_, inside)| *inside)),
                keeps_tag: prefix.has_telling_tags(&parts, tags_in_text),
                ..prefix
            })
        })
    }

    /// Several sites may log to one place, each under its own tag. Their lines then have no host.
    fn has_telling_tags(&self, parts: &[(&[u8], &[u8])], tags_in_text: TagsInText) -> bool {
        let has_room = |inside: &[u8]| match inside {
            [b'{', ..] => true,
            _ => tags_in_text == TagsInText::Kept && COMMON_LOG_FORMAT.is_match(inside),
        };
        let requests = parts.iter().filter(|(_, inside)| has_room(inside) && has_a_request(inside));
        self.pattern != CONTAINER_RUNTIME
            && !requests.map(|(before, _)| self.tag(before)).all_equal()
    }

    /// The tag is the prefix's last name, except in RFC 5424, where three fields follow it.
    fn tag<'a>(&self, before: &'a [u8]) -> Option<&'a [u8]> {
        let mut words = before.split(|byte| b" \t[]:|\"\\".contains(byte));
        if self.pattern == RFC_5424 {
            return before
                .split(|byte| *byte == b' ')
                .skip_while(|word| !word.ends_with(b">1"))
                .nth(3);
        }
        words.rfind(|word| word.first().is_some_and(u8::is_ascii_alphabetic))
    }

    fn split<'a>(&self, line: &'a [u8]) -> Option<(&'a [u8], &'a [u8])> {
        let end = COMPILED[self.pattern].find(line).filter(|_| !is_rotation_notice(line))?.end();
        if self.pattern != BEFORE_JSON {
            return Some(line.split_at(end));
        }
        let (before, object) = line.split_at(memchr::memchr(b'{', line)?);
        // Fluent Bit writes a list of a time and the object.
        Some((before, object.strip_suffix(b"]").unwrap_or(object)))
    }

    pub(super) fn write_inside(&mut self, line: &[u8], out: &mut Vec<u8>) {
        let (before, inside) = self.split(line).unwrap_or((b"", line));
        let time = self.keeps_time.then(|| time_in(before)).flatten();
        let tag = self.keeps_tag.then(|| self.tag(before)).flatten();
        let unfinished = &mut self.unfinished
            [usize::from(before.ends_with(b"err P ") || before.ends_with(b"err F "))];
        if self.pattern == CONTAINER_RUNTIME && before.ends_with(b" P ") {
            // Past the limit the line is malformed, whatever else it has.
            if unfinished.len() <= MAX_LINE_BYTES {
                unfinished.extend_from_slice(inside);
            }
        } else if unfinished.is_empty() {
            write_line(Kept { time, tag }, inside, out);
        } else {
            unfinished.extend_from_slice(inside);
            write_line(Kept { time, tag }, &std::mem::take(unfinished), out);
        }
        out.push(b'\n');
    }
}
