//! Finds a file's format from its first bytes.

use super::Format;
use super::json::is_json;
use super::options::Options;
use super::spec::{Encoding, LineParser, TextFormat};
use super::text::whole_lines;
use crate::compression::is_compressed;
use crate::not_logs::is_rotation_notice;
use crate::record::{Record, Reject};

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
    /// It has no requests to go by.
    Empty,
    Unknown,
}

impl Detected {
    /// `head` is from [`read_head`](super::read_head). Of formats that fit alike, it is the first listed.
    pub fn of(head: &[u8], options: &Options) -> Self {
        let has_byte_order_mark =
            matches!(head, [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..] | [0xEF, 0xBB, 0xBF, ..]);
        let decoded = has_byte_order_mark.then(|| fd_core::text::decode(head));
        let head = decoded.as_ref().map_or(head, |text| text.as_bytes());
        let is_no_request = |line: &&[u8]| line.starts_with(b"#") || is_rotation_notice(line);
        if whole_lines(head).iter().all(is_no_request) {
            return Self::Empty;
        }
        // The fields of a condition may be misspelt, which says nothing of the format.
        let options = &Options { fields: Vec::new(), ..options.clone() };
        let formats = Format::ALL
            .iter()
            .filter(|format| !options.describes_a_table() || format.capabilities().named_columns);
        let candidates =
            formats.filter_map(|format| Some((*format, format.evidence(head, options)?)));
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
    } else if head.starts_with(b"PK\x03\x04") || head.get(257..262) == Some(b"ustar") {
        "it is a zip or tar archive; take the logs out of it"
    } else if is_json(head) {
        "JSON must have one object on each line, as `jq -c '.[]'` writes"
    } else {
        "describe its lines with --layout, or its columns with --format csv --columns"
    }
}

impl Format {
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

    fn evidence(self, head: &[u8], options: &Options) -> Option<Evidence> {
        match self.spec().encoding {
            Encoding::External { magic } => head.starts_with(magic).then_some(Evidence::MagicBytes),
            Encoding::Records(ref records) => {
                (records.is_plausible)(head).then_some(Evidence::PlausibleRecords)
            }
            Encoding::Lines(TextFormat { open, claims, resembles }) => {
                let lines = whole_lines(head);
                let parses = || {
                    open(head, options).is_ok_and(|mut parser| parses_most(&mut *parser, &lines))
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
            Ok(()) | Err(Reject::Skip(_)) => good += 1,
            Err(Reject::NotARequest) => {}
            Err(Reject::Malformed(_) | Reject::Fatal(_)) => bad += 1,
        }
    }
    good > bad
}

/// Whether the bytes are plainly text, an archive or a format with magic bytes. As fixed records,
/// any of those would read as nonsense.
pub(crate) fn is_not_raw_records(head: &[u8]) -> bool {
    let has_magic = |format: &Format| match format.spec().encoding {
        Encoding::External { magic } => head.starts_with(magic),
        Encoding::Lines(_) | Encoding::Records(_) => false,
    };
    let is_text = !head.contains(&0);
    is_text || is_compressed(head) || Format::ALL.iter().any(has_magic)
}
