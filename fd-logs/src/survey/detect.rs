//! Finds a file's format from its first bytes.

use itertools::Itertools;

use super::head::Head;
use super::identify::identify;
use crate::compression::is_compressed;
use crate::findings::Findings;
use crate::formats::{Encoding, Format, LineParser, Options, TextFormat};
use crate::head::whole_lines;
use crate::json::is_json;
use crate::not_logs::{is_message, is_rotation_notice, telling_lines};
use crate::record::{Record, Reject, Skip};
use crate::unwrap::Description;

/// Traffic Server's `.blog` files start so.
const BINARY_LOG_MAGIC: [u8; 4] = 0x0ACE_FACE_u32.to_le_bytes();

/// Why a file is taken to be in a format, the strongest reason first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Evidence {
    MagicBytes,
    MostLinesParse,
    PlausibleRecords,
    Resemblance,
}

/// What the start of a file says of its format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detected {
    Certain(Format),
    /// The format cannot read it as it is, but can say what it needs.
    Likely(Format),
    /// The file has no requests to detect a format from.
    Empty,
    Unknown,
}

impl Detected {
    /// `head` is a [`Head::start`]. Of formats that fit alike, it is the first listed.
    pub fn of(head: &[u8], options: &Options) -> Self {
        if telling_lines(head).next().is_none() {
            return Self::Empty;
        }
        if let Some(format) = Format::ALL.iter().find(|format| format.has_magic_of(head)) {
            return Self::Certain(*format);
        }
        let formats = Format::ALL
            .iter()
            .filter(|format| !options.describes_a_table() || format.capabilities().named_columns);
        let candidates =
            formats.filter_map(|format| Some((*format, format.evidence(head, options)?)));
        // No later format can have a better reason, and each takes a while to try.
        let candidates =
            candidates.take_while_inclusive(|(_, evidence)| *evidence > Evidence::MostLinesParse);
        match candidates.min_by_key(|(_, evidence)| *evidence) {
            Some((format, Evidence::Resemblance)) => Self::Likely(format),
            Some((format, _)) => Self::Certain(format),
            None => Self::Unknown,
        }
    }
}

/// What to do about a file that starts with `head`, and that no format fits.
pub fn advice_for_unknown(head: &[u8]) -> &'static str {
    if head.starts_with(&BINARY_LOG_MAGIC) {
        "it is a binary log of Traffic Server; pipe it through traffic_logcat into --input -"
    } else if is_compressed(head) {
        "it is compressed twice; unpack it once"
    } else if head.starts_with(b"PK\x03\x04") {
        "it is a zip archive; take the logs out of it"
    } else if is_json(head) {
        "its JSON is damaged, or has no entries that are requests"
    } else {
        "describe its lines with --layout, or its columns with --format csv --columns"
    }
}

impl Description for Options {
    /// Whether the user's `--layout` or `--columns`, if there is one, can read text that starts so.
    fn suits(&self, head: &[u8]) -> bool {
        match self.layout {
            Some(_) => Format::Combined.reads(head, self),
            None => {
                self.columns.entries().is_empty()
                    || matches!(Detected::of(head, self), Detected::Certain(_))
            }
        }
    }

    fn has_layout(&self) -> bool {
        self.layout.is_some()
    }
}

impl Format {
    /// Whether most of a file that starts with `head` is requests in this format.
    pub fn reads(self, head: &[u8], options: &Options) -> bool {
        self.evidence(head, options).is_some_and(|evidence| evidence != Evidence::Resemblance)
    }

    /// What to add to the error for a file that starts with `head` and has nothing in this format.
    pub fn advice(self, head: &[u8], options: &Options) -> String {
        match Detected::of(head, &Options { layout: None, ..options.clone() }) {
            Detected::Certain(format) | Detected::Likely(format) if format != self => {
                format!("; it looks like --format {format}")
            }
            Detected::Certain(_) | Detected::Likely(_) | Detected::Empty | Detected::Unknown => {
                String::new()
            }
        }
    }

    fn has_magic_of(self, head: &[u8]) -> bool {
        matches!(self.spec().encoding, Encoding::External { magic } if head.starts_with(magic))
    }

    fn evidence(self, head: &[u8], options: &Options) -> Option<Evidence> {
        match self.spec().encoding {
            Encoding::External { .. } => self.has_magic_of(head).then_some(Evidence::MagicBytes),
            Encoding::Records(ref records) => {
                (records.is_plausible)(head).then_some(Evidence::PlausibleRecords)
            }
            Encoding::Lines(TextFormat { open, claims, resembles, .. }) => {
                let lines = whole_lines(head);
                let parses = || {
                    // The fields of a condition may be misspelt, which says nothing of the format.
                    let mut options = Options {
                        fields: Vec::new(),
                        findings: Findings::default(),
                        ..options.clone()
                    };
                    identify(self, &[&Head::of_start("", head)], &mut options);
                    open(head, &options).is_ok_and(|mut parser| parses_most(&mut *parser, &lines))
                };
                if claims(&lines) && parses() {
                    return Some(Evidence::MostLinesParse);
                }
                resembles?(&lines).then_some(Evidence::Resemblance)
            }
        }
    }
}

fn parses_most(parser: &mut dyn LineParser, lines: &[&[u8]]) -> bool {
    let mut good = 0;
    let mut bad = 0;
    for line in lines.iter().filter(|line| !is_rotation_notice(line)) {
        match parser.parse(line, &mut Record::default()) {
            Err(Reject::Skip(Skip::Message)) => {}
            Ok(()) | Err(Reject::Skip(_)) => good += 1,
            Err(Reject::NotARequest) => {}
            Err(Reject::Malformed(_)) if is_message(line) => {}
            Err(Reject::Malformed(_) | Reject::Fatal(_)) => bad += 1,
        }
    }
    good > bad
}

/// Whether the bytes are plainly text, an archive or a format with magic bytes. As fixed records,
/// any of those would read as nonsense.
pub(crate) fn is_not_raw_records(head: &[u8]) -> bool {
    let is_text = !head.contains(&0);
    is_text || is_compressed(head) || Format::ALL.iter().any(|format| format.has_magic_of(head))
}
