//! Finds a file's format from its first bytes.

use super::Format;
use super::options::Options;
use super::spec::{Encoding, LineParser};
use super::text::whole_lines;
use crate::compression::Compression;
use crate::record::{Record, Reject};

/// Why a file is taken to be in a format, the strongest reason first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Evidence {
    MagicBytes,
    MostLinesParse,
    PlausibleRecords,
    Resemblance,
}

impl Format {
    /// The format that best fits a file that starts with `head`. Of equals, it is the first listed.
    pub fn detect(head: &[u8], options: &Options) -> Option<Self> {
        let with_evidence = |format: &Self| Some((*format, format.evidence(head, options)?));
        let candidates = Self::ALL.iter().filter_map(with_evidence);
        candidates.min_by_key(|(_, evidence)| *evidence).map(|(format, _)| format)
    }

    /// What to add to the error for a file that starts with `head` and has nothing in this format.
    pub fn advice(self, head: &[u8], options: &Options) -> String {
        if Compression::of_content(head) != Compression::None {
            return "; it is compressed, but its name does not end in .gz, .zst or .bz2 to say so"
                .into();
        }
        match Self::detect(head, options).filter(|format| *format != self) {
            Some(format) => format!("; it looks like --format {format}"),
            None => String::new(),
        }
    }

    fn evidence(self, head: &[u8], options: &Options) -> Option<Evidence> {
        match self.spec().encoding {
            Encoding::External { magic } => head.starts_with(magic).then_some(Evidence::MagicBytes),
            Encoding::Records(ref records) => {
                (records.is_plausible)(head).then_some(Evidence::PlausibleRecords)
            }
            Encoding::Lines { open, resembles } => {
                let lines = whole_lines(head);
                if open(head, options).is_ok_and(|mut parser| parses_most(&mut *parser, &lines)) {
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
    for line in lines {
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
        Encoding::Lines { .. } | Encoding::Records(_) => false,
    };
    let is_text = !head.contains(&0);
    is_text
        || Compression::of_content(head) != Compression::None
        || Format::ALL.iter().any(has_magic)
}
