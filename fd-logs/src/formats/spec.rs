//! What each format's file declares, so that the rest of the crate treats all formats alike.

use std::io::{self, Write};

use super::capabilities::Capabilities;
use super::options::Options;
use crate::generate::Generated;
use crate::record::{Record, Reject};

pub(crate) struct FormatSpec {
    pub(crate) encoding: Encoding,
    pub(crate) capabilities: Capabilities,
    /// What a generated log starts with.
    pub(crate) header: &'static str,
    /// Writes a generated request as this format would log it.
    pub(crate) write: fn(&Generated, &mut dyn Write) -> io::Result<()>,
}

/// How a file's bytes are divided into requests.
pub(crate) enum Encoding {
    /// Text with a request on each line.
    Lines {
        open: OpenParser,
        /// Recognises the first lines of a file that cannot be opened until its columns are named.
        resembles: Option<LinesTest>,
    },
    Records(FixedRecords),
    /// The caller decodes the file, which starts with `magic`, and gives the scanner its rows.
    External {
        magic: &'static [u8],
    },
}

/// Sets up a parser for a file that starts with these bytes, or says why the file cannot be read.
pub(crate) type OpenParser = fn(&[u8], &Options) -> Result<Box<dyn LineParser>, String>;

/// A test of the first lines of a file.
pub(crate) type LinesTest = fn(&[&[u8]]) -> bool;

/// A text format, set up for one file.
pub(crate) trait LineParser {
    /// Fills a blank `record`.
    fn parse<'a>(&'a mut self, line: &'a [u8], record: &mut Record<'a>) -> Result<(), Reject>;

    /// The columns that it chose, if there was a choice.
    fn columns(&self) -> Option<&str> {
        None
    }
}

/// A binary format whose records all have one length.
pub(crate) struct FixedRecords {
    /// Completes "it is not …".
    pub(crate) description: &'static str,
    pub(crate) length: usize,
    /// Whether a file's first bytes are likely to be such records. Any bytes can be decoded.
    pub(crate) is_plausible: fn(&[u8]) -> bool,
    /// Decodes `length` bytes. It must set the same fields each time, since the record is reused.
    pub(crate) decode: fn(&[u8], &mut Record<'_>),
}
