//! Takes off what containers, syslog and shippers put around a log, so that no format needs to know of it.
//!
//! The head of a file shows its outermost wrapper. Each wrapper is a reader that gives the lines inside
//! it, and those may have a wrapper of their own. A file with none costs nothing more.

mod archive;
mod envelope;
mod frames;
mod inside;
mod prefix;

use std::io::{self, Cursor, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;

pub(crate) use self::archive::for_each_log;
use self::envelope::Envelope;
use self::frames::Frames;
use self::prefix::{Prefix, TagsInText};
use crate::head::{HEAD_BYTES, read_head, whole_lines};
use crate::lines::{Blocks, TooLong};

/// A batch of Docker's lines, with a prefix and colours, has four.
const MAX_WRAPPERS: usize = 6;
/// This many lines are enough to show a wrapper.
const LINES_TRIED: usize = 40;

#[derive(Clone)]
enum Wrapper {
    Frames(Frames),
    OfLines(LineWrapper),
}

#[derive(Clone)]
enum LineWrapper {
    Colours,
    Prefix(Prefix),
    Envelope(Envelope),
}

/// What the user has said of the lines, which may be of those in a wrapper or of the wrapper too.
pub(crate) trait Description {
    fn suits(&self, head: &[u8]) -> bool;
    fn has_layout(&self) -> bool;
}

/// Decodes a file, and takes off its wrappers. `head` gets the start of the result, and the reader the rest.
///
/// `is_unfinished` says whether the file's last line may still be growing.
pub(crate) fn unwrap<'a>(
    file: &'a mut dyn Read,
    head: &mut Vec<u8>,
    description: &impl Description,
    is_unfinished: &'a dyn Fn() -> bool,
) -> io::Result<Box<dyn Read + 'a>> {
    // This decodes UTF-16 if a byte order mark says so, and leaves all other bytes as they are.
    let mut text: Box<dyn Read + 'a> =
        Box::new(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(file));
    read_head(&mut text, head)?;
    let mut wrappers = wrappers_of(head, description)?;
    if !wrappers.is_empty() {
        text = Box::new(Cursor::new(std::mem::take(head)).chain(text));
        text = wrappers.drain(..).fold(text, |text, wrapper| wrapper.take_off(text, is_unfinished));
        read_head(&mut text, head)?;
    }
    Ok(text)
}

/// The wrappers around the log's lines, from the outermost in.
fn wrappers_of(head: &[u8], description: &impl Description) -> io::Result<Vec<Wrapper>> {
    let suited = |layers: &[(Wrapper, Vec<u8>)]| {
        layers.iter().rposition(|(_, inside)| description.suits(inside)).map(|deepest| deepest + 1)
    };
    let mut found = Vec::new();
    if description.has_layout() {
        found = layers(head, TagsInText::Dropped)?;
    }
    let mut depth = suited(&found);
    if depth.is_none() {
        found = layers(head, TagsInText::Kept)?;
        depth = suited(&found);
    }
    let suits_whole = || !found.is_empty() && description.suits(head);
    let depth = depth.unwrap_or_else(|| if suits_whole() { 0 } else { found.len() });
    Ok(found.into_iter().take(depth).map(|(wrapper, _)| wrapper).collect())
}

/// Each wrapper, with the text inside it.
fn layers(head: &[u8], tags_in_text: TagsInText) -> io::Result<Vec<(Wrapper, Vec<u8>)>> {
    let is_cut = || head.len() >= HEAD_BYTES;
    let mut layers: Vec<(Wrapper, Vec<u8>)> = Vec::new();
    while layers.len() < MAX_WRAPPERS {
        let text = layers.last().map_or(head, |(_, inside)| inside);
        let Some(wrapper) = Wrapper::of(text, tags_in_text) else { break };
        let mut inside = Vec::new();
        wrapper.clone().take_off(Box::new(text), &is_cut).read_to_end(&mut inside)?;
        layers.push((wrapper, inside));
    }
    Ok(layers)
}

impl Wrapper {
    fn of(head: &[u8], tags_in_text: TagsInText) -> Option<Self> {
        if head.contains(&0) {
            return None;
        }
        if let Some(frames) = Frames::of(head) {
            return Some(Self::Frames(frames));
        }
        let all_lines = whole_lines(head);
        // The first lines of a container's log are its messages, so these are from all over the head.
        let step = all_lines.len().div_ceil(LINES_TRIED).max(1);
        let lines: Vec<_> = all_lines.into_iter().step_by(step).collect();
        let colours =
            lines.iter().any(|line| line.contains(&ESCAPE)).then_some(LineWrapper::Colours);
        let prefix = || Prefix::of(&lines, tags_in_text).map(LineWrapper::Prefix);
        let envelope = || Envelope::of(&lines).map(LineWrapper::Envelope);
        colours.or_else(prefix).or_else(envelope).map(Self::OfLines)
    }

    fn take_off<'a>(
        self,
        text: Box<dyn Read + 'a>,
        is_unfinished: &'a dyn Fn() -> bool,
    ) -> Box<dyn Read + 'a> {
        match self {
            Self::Frames(frames) => Box::new(Chunks::new(frames.splitter(text, is_unfinished))),
            Self::OfLines(wrapper) => Box::new(Chunks::new(wrapper.stripper(Blocks::new(
                text,
                HEAD_BYTES,
                is_unfinished,
            )))),
        }
    }
}

const ESCAPE: u8 = 0x1B;

impl LineWrapper {
    /// Each line keeps its number, so that an error can name it.
    fn stripper<'a>(
        mut self,
        mut blocks: Blocks<'a, Box<dyn Read + 'a>>,
    ) -> impl FnMut(&mut Vec<u8>) -> io::Result<bool> {
        let mut lines_written = 0;
        move |out| {
            let Some(block) = blocks.next()? else { return Ok(false) };
            block
                .for_each(|number, line| {
                    let blank_lines = number - 1 - std::mem::replace(&mut lines_written, number);
                    out.extend(std::iter::repeat_n(b'\n', blank_lines as usize));
                    match line {
                        Ok(line) => self.write_inside(line, out),
                        Err(TooLong) => out.extend_from_slice(b"(a line of over 1 MiB)\n"),
                    }
                    Ok(())
                })
                .map(|()| true)
        }
    }

    fn write_inside(&mut self, line: &[u8], out: &mut Vec<u8>) {
        match self {
            Self::Colours => write_without_colours(line, out),
            Self::Prefix(prefix) => prefix.write_inside(line, out),
            Self::Envelope(envelope) => envelope.write_inside(line, out),
        }
    }
}

/// A terminal's command starts with an escape, and ends with a letter.
fn write_without_colours(line: &[u8], out: &mut Vec<u8>) {
    let mut parts = line.split(|byte| *byte == ESCAPE);
    out.extend_from_slice(parts.next().unwrap_or_default());
    for part in parts {
        let end = part.iter().position(u8::is_ascii_alphabetic).filter(|_| part.starts_with(b"["));
        out.extend_from_slice(&part[end.map_or(0, |end| end + 1)..]);
    }
    out.push(b'\n');
}

/// A reader of what a function writes, a chunk at a time. The function gives `false` at the end.
struct Chunks<F> {
    write_next: F,
    chunk: Cursor<Vec<u8>>,
}

impl<F> Chunks<F> {
    fn new(write_next: F) -> Self {
        Self { write_next, chunk: Cursor::default() }
    }
}

impl<F: FnMut(&mut Vec<u8>) -> io::Result<bool>> Read for Chunks<F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.chunk.position() == self.chunk.get_ref().len() as u64 {
            self.chunk.set_position(0);
            self.chunk.get_mut().clear();
            if !(self.write_next)(self.chunk.get_mut())? {
                break;
            }
        }
        self.chunk.read(buffer)
    }
}
