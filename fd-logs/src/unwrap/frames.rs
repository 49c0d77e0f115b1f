//! JSON that has not one entry on each line: an array, a batch under some key, objects that are laid
//! out over many lines, or objects with nothing between them.

use std::io::{self, Read};

use itertools::Itertools;

use crate::head::{HEAD_BYTES, whole_lines};
use crate::json::{self, is_json, keys};
use crate::witness::{Kind, time_in};

/// This many bytes of a file are enough to show how it is framed.
const BYTES_TRIED: usize = 4 * HEAD_BYTES;
const MAX_KEYS_TRIED: usize = 6;
const MAX_KEY_BYTES: usize = 64;

/// Finds each entry in a stream of JSON, without parsing it.
#[derive(Clone, Default)]
pub(super) struct Frames {
    /// The key of the arrays that hold the entries. With none, they are the outermost objects.
    batch_key: Option<Vec<u8>>,
    /// How many objects and arrays are open, and how many were when the batch and the entry began.
    depth: usize,
    batch_depth: Option<usize>,
    entry_depth: Option<usize>,
    in_string: bool,
    is_escaped: bool,
    /// The latest string outside an entry, which is an array's key if the array follows it.
    last_string: Vec<u8>,
    /// Whether the outermost value that is open has had a batch.
    has_had_batch: bool,
}

impl Frames {
    pub(super) fn of(head: &[u8]) -> Option<Self> {
        if !is_json(head) {
            return None;
        }
        let head = &head[..head.len().min(BYTES_TRIED)];
        let entries = |batch_key: Option<&[u8]>| {
            let mut frames = Self { batch_key: batch_key.map(Vec::from), ..Self::default() };
            let fresh = frames.clone();
            let mut out = Vec::new();
            frames.push(head, &mut out);
            out.truncate(memchr::memrchr(b'\n', &out).map_or(0, |end| end + 1));
            (fresh, out)
        };
        // An entry may have an array of objects too, such as its headers, but those have no times.
        let is_batch = |(_, out): &(Self, Vec<u8>)| {
            let lines = whole_lines(out);
            let timed = lines
                .iter()
                .take(20)
                .filter(|line| time_in(line).is_some() && line.contains(&b'/'))
                .count();
            let compact_length = head.iter().filter(|byte| !byte.is_ascii_whitespace()).count();
            4 * timed > 3 * lines.len().min(20) && 3 * out.len() > compact_length
        };
        let lines = whole_lines(head);
        let mut batches = keys_of_arrays(head).take(MAX_KEYS_TRIED).map(|key| entries(Some(key)));
        if let Some((frames, _)) = batches.find(is_batch).filter(|_| !are_requests(&lines)) {
            return Some(frames);
        }
        let objects_in = |lines: &[&[u8]]| {
            lines.iter().filter(|line| keys(line).is_some() && !has_a_joint(line)).count()
        };
        let is_one_object = |line: &&[u8]| {
            line.starts_with(b"{") && line.trim_ascii_end().ends_with(b"}") && !has_a_joint(line)
        };
        // A head that is a part of one long line has no whole lines.
        if !lines.is_empty() && lines.iter().all(is_one_object) {
            return None;
        }
        let (frames, out) = entries(None);
        let is_array = head.trim_ascii_start().starts_with(b"[");
        (is_array || objects_in(&whole_lines(&out)) > objects_in(&lines)).then_some(frames)
    }

    pub(super) fn splitter<'a>(
        mut self,
        mut text: Box<dyn Read + 'a>,
        is_unfinished: &'a dyn Fn() -> bool,
    ) -> impl FnMut(&mut Vec<u8>) -> io::Result<bool> {
        let mut chunk = Vec::new();
        move |out| {
            chunk.clear();
            let has_more = text.by_ref().take(HEAD_BYTES as u64).read_to_end(&mut chunk)? > 0;
            self.push(&chunk, out);
            // An entry that is cut off becomes a malformed line, unless it is still being written.
            if !has_more && !is_unfinished() && self.entry_depth.take().is_some() {
                out.push(b'\n');
            }
            Ok(has_more)
        }
    }

    /// Writes the entries in these bytes, each on a line.
    fn push(&mut self, bytes: &[u8], out: &mut Vec<u8>) {
        for &byte in bytes {
            if self.in_string {
                self.push_in_string(byte, out);
                continue;
            }
            match byte {
                b'{' | b'[' => self.open(byte),
                b'"' => {
                    self.in_string = true;
                    self.last_string.clear();
                }
                _ => {}
            }
            if self.entry_depth.is_some() && !matches!(byte, b'\n' | b'\r') {
                out.push(byte);
            }
            if matches!(byte, b'}' | b']') {
                self.close(out);
            }
        }
    }

    fn push_in_string(&mut self, byte: u8, out: &mut Vec<u8>) {
        if byte == b'\n' {
            // No string has a line's end in it, so this entry is damaged, and the next line starts afresh.
            out.extend_from_slice(b"(cut off)\n");
            self.depth = self.entry_depth.take().unwrap_or(0);
            self.in_string = false;
            return;
        }
        self.in_string = self.is_escaped || byte != b'"';
        self.is_escaped = !self.is_escaped && byte == b'\\';
        if self.entry_depth.is_some() {
            out.push(byte);
        } else if self.in_string && self.last_string.len() < MAX_KEY_BYTES {
            self.last_string.push(byte);
        }
    }

    fn open(&mut self, mark: u8) {
        if self.entry_depth.is_none() {
            let may_be_entry = self.batch_key.is_none() || self.batch_depth.is_some();
            if mark == b'{' && may_be_entry {
                self.entry_depth = Some(self.depth);
            } else if mark == b'['
                && self.batch_depth.is_none()
                && self.batch_key.as_ref() == Some(&self.last_string)
            {
                self.batch_depth = Some(self.depth);
                self.has_had_batch = true;
            }
        }
        self.depth += 1;
    }

    fn close(&mut self, out: &mut Vec<u8>) {
        self.depth = self.depth.saturating_sub(1);
        if self.entry_depth == Some(self.depth) {
            self.entry_depth = None;
            out.push(b'\n');
        } else if self.batch_depth == Some(self.depth) {
            self.batch_depth = None;
        }
        // An object with no batch in it is counted, as a line that has no request.
        if self.depth == 0 && self.batch_key.is_some() && !std::mem::take(&mut self.has_had_batch) {
            out.extend_from_slice(b"{}\n");
        }
    }
}

/// Whether one object may end, and another begin, in the line.
fn has_a_joint(line: &[u8]) -> bool {
    memchr::memchr_iter(b'}', line).any(|at| line[at + 1..].trim_ascii_start().starts_with(b"{\""))
}

/// The keys whose values are arrays of objects, in the order in which they first come.
fn keys_of_arrays(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let key_before = |at: usize| {
        text[at + 1..].trim_ascii_start().starts_with(b"{").then_some(())?;
        let before =
            text[..at].trim_ascii_end().strip_suffix(b":")?.trim_ascii_end().strip_suffix(b"\"")?;
        Some(&before[memchr::memrchr(b'"', before)? + 1..])
    };
    memchr::memchr_iter(b'[', text).filter_map(key_before).unique()
}

/// Whether these lines have a URL and a size of their own, outside any array.
fn are_requests(lines: &[&[u8]]) -> bool {
    let (_, rows) = json::table(&lines[..lines.len().min(20)]);
    let is_request = |row: &&Vec<Vec<u8>>| {
        let has = |kinds: &[Kind]| row.iter().any(|value| kinds.contains(&Kind::of(value)));
        has(&[Kind::Path, Kind::Url, Kind::Request]) && has(&[Kind::Time]) && has(&[Kind::Integer])
    };
    2 * rows.iter().filter(is_request).count() > rows.len()
}
