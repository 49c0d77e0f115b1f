//! A server's requests in their final order, in the compact chunks in which they travel.

use crate::base::packed_numbers::{PADDING, from_zigzag, pack, unpack, zigzag};
use crate::post::PostError;
use crate::trace::{ObjectNumber, Request, Ties, Use};

/// The parent has one chunk of each edge open at a time.
pub(super) const LINES_IN_A_CHUNK: usize = 4096;

/// A request that counts at its edge, with what the object pass of that edge found.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Line {
    pub(super) request: Request,
    pub(super) size: u64,
    pub(super) growth: u64,
    pub(super) object: ObjectNumber,
    pub(super) weight: u32,
    pub(super) object_weight: u32,
}

impl Line {
    pub(super) fn new(request: &Request, one: &Use) -> Self {
        let Use { size, growth, object, weight, object_weight, .. } = *one;
        Self { request: *request, size, growth, object, weight, object_weight }
    }

    #[inline(always)]
    pub(super) fn at_edge(&self) -> Use {
        let Self { request, size, growth, object, weight, object_weight } = *self;
        Use { weight, object_weight, ..Use::of(&request, object, size, growth) }
    }
}

const IS_FIRST: u64 = 1;
const HAS_VERDICT: u64 = 1 << 1;
const HIT: u64 = 1 << 2;
const MAY_GROW: u64 = 1 << 3;
const TIES_AS_TEXT: u64 = 1 << 4;
const REVALIDATED: u64 = 1 << 5;
const SIZE_IS_A_PART: u64 = 1 << 6;
/// A second group of numbers follows, which are all 0 in most lines.
const HAS_DETAILS: u64 = 1 << 7;
const IS_RANGE: u64 = 1 << 8;

/// What the next line is stored as a step from.
#[derive(Clone, Copy, Debug, Default)]
struct Previous {
    time_ms: u64,
    tiebreak: i64,
}

#[derive(Debug, Default)]
pub(super) struct ChunkWriter {
    bytes: Vec<u8>,
    lines: usize,
    previous: Previous,
}

impl ChunkWriter {
    /// Times must not fall. A small number takes few bytes, so most are stored as differences.
    #[inline]
    pub(super) fn push(&mut self, line: &Line) {
        let Line { request, size, growth, .. } = line;
        let details = [
            zigzag(request.size.wrapping_sub_unsigned(*size)),
            if growth == size { 0 } else { *growth },
            zigzag(request.max_age.wrapping_add(1)),
            u64::from(line.weight - 1),
            u64::from(line.object_weight - 1),
        ];
        let has_details = details != [0; 5];
        let flags = [
            (IS_FIRST, growth == size),
            (HAS_VERDICT, request.hit.is_some()),
            (HIT, request.hit == Some(true)),
            (MAY_GROW, request.may_grow),
            (TIES_AS_TEXT, request.ties == Ties::Storelog),
            (REVALIDATED, request.is_revalidated),
            (SIZE_IS_A_PART, request.size_is_a_part),
            (HAS_DETAILS, has_details),
            (IS_RANGE, request.is_range),
        ];
        let numbers = [
            flags.iter().map(|(flag, is_set)| flag * u64::from(*is_set)).sum(),
            request.time_ms - self.previous.time_ms,
            request.id,
            *size,
            zigzag(request.bytes.wrapping_sub(*size).cast_signed()),
            zigzag(request.tiebreak.wrapping_sub(self.previous.tiebreak)),
            zigzag(request.serial),
            line.object.0.into(),
        ];
        pack(numbers, &mut self.bytes);
        if has_details {
            pack(details, &mut self.bytes);
        }
        self.lines += 1;
        self.previous = Previous { time_ms: request.time_ms, tiebreak: request.tiebreak };
    }

    pub(super) fn lines(&self) -> usize {
        self.lines
    }

    /// Gives the chunk, and begins another.
    pub(super) fn take(&mut self) -> Vec<u8> {
        self.bytes.extend(PADDING);
        std::mem::take(self).bytes
    }
}

pub(super) struct ChunkReader {
    bytes: Vec<u8>,
    at: usize,
    previous: Previous,
}

impl ChunkReader {
    pub(super) fn new(bytes: Vec<u8>) -> Self {
        Self { bytes, at: 0, previous: Previous::default() }
    }

    /// `None` at the chunk's end.
    #[inline(always)]
    pub(super) fn next_line(&mut self) -> Result<Option<Line>, PostError> {
        if self.at + PADDING.len() >= self.bytes.len() {
            return Ok(None);
        }
        self.read().map(Some).ok_or(PostError::DamagedParcel)
    }

    #[inline(always)]
    fn read(&mut self) -> Option<Line> {
        let [flags, time_step, id, size, extra_bytes, tiebreak_step, serial, object] =
            unpack(&self.bytes, &mut self.at)?;
        let has = |flag: u64| flags & flag != 0;
        let details = if has(HAS_DETAILS) { unpack(&self.bytes, &mut self.at)? } else { [0; 5] };
        let [extra_size, growth, max_age, weight, object_weight] = details;
        self.previous.time_ms += time_step;
        self.previous.tiebreak = self.previous.tiebreak.wrapping_add(from_zigzag(tiebreak_step));
        let request = Request {
            time_ms: self.previous.time_ms,
            id,
            size: from_zigzag(extra_size).wrapping_add_unsigned(size),
            bytes: size.wrapping_add_signed(from_zigzag(extra_bytes)),
            tiebreak: self.previous.tiebreak,
            serial: from_zigzag(serial),
            max_age: from_zigzag(max_age).wrapping_sub(1),
            hit: has(HAS_VERDICT).then_some(has(HIT)),
            may_grow: has(MAY_GROW),
            ties: if has(TIES_AS_TEXT) { Ties::Storelog } else { Ties::Order },
            is_revalidated: has(REVALIDATED),
            size_is_a_part: has(SIZE_IS_A_PART),
            is_range: has(IS_RANGE),
            ..Request::default()
        };
        Some(Line {
            request,
            size,
            growth: if has(IS_FIRST) { size } else { growth },
            object: ObjectNumber(object as u32),
            weight: weight as u32 + 1,
            object_weight: object_weight as u32 + 1,
        })
    }
}

#[test]
fn a_line_is_the_same_after_it_is_stored() {
    let plain = Line {
        request: Request {
            time_ms: 5,
            id: u64::MAX,
            size: 9,
            bytes: 9,
            max_age: -1,
            ..Request::default()
        },
        size: 9,
        growth: 9,
        object: ObjectNumber(3),
        weight: 1,
        object_weight: 1,
    };
    let request = Request {
        time_ms: 1 << 41,
        size: -1,
        bytes: 1 << 49,
        tiebreak: i64::MIN,
        serial: i64::MAX,
        max_age: i64::MAX,
        hit: Some(true),
        may_grow: true,
        ties: Ties::Storelog,
        is_revalidated: true,
        size_is_a_part: true,
        is_range: true,
        ..plain.request
    };
    let odd = Line { request, growth: 2, weight: u32::MAX, object_weight: 7, ..plain };
    let mut writer = ChunkWriter::default();
    [plain, odd].iter().for_each(|line| writer.push(line));
    let mut reader = ChunkReader::new(writer.take());
    let lines = [(); 3].map(|()| reader.next_line().unwrap());
    assert_eq!(lines, [Some(plain), Some(odd), None]);
}
