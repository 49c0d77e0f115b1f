//! The first stage. It numbers one task's sorted lines into streams, and counts them by the age of their copies.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::ages::Ages;
use super::history::History;
use super::line::{Overview, PackedLine};
use super::names::{Place, parameter_name};
use super::spec::ExplainSpec;
use super::stage::{Label, Stage, StreamId};
use super::stream::{Block, Header, Key, Parameter, SiteCopy, Visit};
use crate::base::is_same_size;
use crate::base::name_hash;
use crate::post::{Holding, Post, PostError};
use crate::trace::{TIME_BITS, TIME_LIMIT_MS};
use crate::traffic::{Activity, Coverage};

/// A block ends with the first bucket of paths that takes it to so many lines.
const LINES_IN_A_BLOCK: usize = 4096;
const MAX_LINES_IN_A_CHUNK: usize = 4 * LINES_IN_A_BLOCK;
/// A stream ends with the first block that takes it to so many names.
const NAMES_IN_A_STREAM: usize = 1 << 14;
/// The three tables that number a block take this much.
const NUMBERING_BYTES_PER_COPY: usize = 96;

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct RecordSums {
    /// The ages of the copies in each place that had a repeated request.
    pub(super) ages: Vec<(Place, Ages)>,
    pub(super) size_changes: SizeChanges,
    pub(super) keys: u64,
}

/// How the size of a line compares with the last one of its key.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct SizeChanges {
    none: u64,
    slight: u64,
}

impl SizeChanges {
    pub(super) fn add(&mut self, other: Self) {
        self.none += other.none;
        self.slight += other.slight;
    }

    /// A log that counts headers seldom has just the same size twice.
    pub(super) fn are_usual(self) -> bool {
        4 * self.slight > self.none
    }
}

#[derive(Debug, Default)]
struct NameNumbers {
    sites: HashMap<Box<[u8]>, u32>,
    places: HashMap<Box<[u8]>, u32>,
    agents: HashMap<Box<[u8]>, u32>,
    parameters: HashMap<Box<[u8]>, u32>,
}

#[inline(always)]
fn number_of<T>(
    name: &[u8],
    numbers: &mut HashMap<Box<[u8]>, u32>,
    names: &mut Vec<T>,
    read: fn(&[u8]) -> T,
) -> u32 {
    numbers.get(name).copied().unwrap_or_else(|| {
        numbers.insert(name.into(), names.len() as u32);
        names.push(read(name));
        names.len() as u32 - 1
    })
}

fn text(name: &[u8]) -> String {
    String::from_utf8_lossy(name).into()
}

#[derive(Debug, Default)]
struct BlockNumbers {
    paths: HashMap<u64, u32>,
    /// Each key has its number, and its latest size.
    keys: HashMap<(u64, u64), (u32, u64)>,
    copies: HashMap<(u32, u32), u32>,
}

impl BlockNumbers {
    /// One large block must not make every later one slow to clear.
    fn clear(&mut self) {
        if self.copies.capacity() > MAX_LINES_IN_A_CHUNK {
            *self = Self::default();
        }
        self.paths.clear();
        self.keys.clear();
        self.copies.clear();
    }
}

#[derive(Debug, Default)]
pub struct Recorder {
    are_logs_complete: bool,
    /// The slot of the first overview, and the activity in all those for that slot.
    slot: Option<usize>,
    activity: Vec<Activity>,
    /// The current bucket, or `None` before the first line.
    bucket: Option<u64>,
    stream: StreamId,
    header: Header,
    names: NameNumbers,
    ages: Vec<Ages>,
    sums: RecordSums,
    block: Block,
    numbers: BlockNumbers,
    history: History,
    /// The counts of the block when the last chunk was sent, and the lines since.
    sent: [usize; 4],
    visits: Vec<Visit>,
    row_parcels: u64,
}

impl Recorder {
    pub fn new(spec: &ExplainSpec) -> Self {
        Self { are_logs_complete: spec.are_logs_complete, ..Self::default() }
    }

    /// Takes packed lines and overviews by rising key. Those with equal keys must go by their bytes.
    #[inline]
    pub fn push(&mut self, key: u64, packed: &[u8], post: &dyn Post) -> Result<(), PostError> {
        let bucket = key >> TIME_BITS;
        if bucket == 0 {
            return self.take_overview(packed);
        }
        match self.bucket.replace(bucket) {
            None => self.begin(bucket),
            Some(last)
                if last != bucket && self.visits.len() + self.sent[3] >= LINES_IN_A_BLOCK =>
            {
                self.end_block(post)?
            }
            Some(_) if self.visits.len() == MAX_LINES_IN_A_CHUNK => self.send_chunk(post)?,
            Some(_) => {}
        }
        let line = PackedLine::read(packed).ok_or(PostError::DamagedParcel)?;
        let visit = self.visit_of(key % TIME_LIMIT_MS, &line);
        if visit.status.is_use() {
            let past = self.history.note(&visit, &self.header.coverage, None);
            self.ages[self.block.target_of(&visit).place].count(visit.status, &past);
        }
        self.visits.push(visit);
        Ok(())
    }

    /// Sends the user's own rows of the lines that it has taken since the last call, for [`causes_of_rows`](super::causes_of_rows).
    pub fn send_rows(&mut self, rows: &[u8], post: &dyn Post) -> Result<(), PostError> {
        let label = Label::Rows(self.stream.task, self.row_parcels);
        self.row_parcels += 1;
        post.send_bytes(Stage::Causes, self.header.slot, &label, rows)
    }

    pub fn finish(mut self, post: &dyn Post) -> Result<(), PostError> {
        if self.bucket.is_none() {
            return Ok(());
        }
        self.send_chunk(post)?;
        self.end_stream(post)
    }

    /// A task that has several slots gets each overview once for each.
    fn take_overview(&mut self, packed: &[u8]) -> Result<(), PostError> {
        let (slot, activity) = Overview::read(packed)?;
        if *self.slot.get_or_insert(slot) == slot {
            self.activity = Activity::joined(self.activity.drain(..).chain(activity));
        }
        Ok(())
    }

    fn begin(&mut self, bucket: u64) {
        let coverage = Coverage::of(self.activity.drain(..));
        self.header.coverage =
            if self.are_logs_complete { Coverage::without_gaps(coverage.span()) } else { coverage };
        self.header.slot = self.slot.unwrap_or(0);
        self.stream.task = bucket;
    }

    #[inline(always)]
    fn visit_of(&mut self, time_ms: u64, line: &PackedLine<'_>) -> Visit {
        let Self { block, numbers, names: numbering, header: Header { names, .. }, .. } = self;
        let (key, latest_size) = numbers.keys.entry((line.stem, line.id)).or_insert_with(|| {
            let path = *numbers.paths.entry(line.stem).or_insert_with(|| {
                block.paths.push(number_of(
                    line.place,
                    &mut numbering.places,
                    &mut names.places,
                    Place::read,
                ));
                self.ages.resize_with(names.places.len(), Ages::default);
                block.paths.len() as u32 - 1
            });
            let query = str::from_utf8(line.query).unwrap_or_default();
            for parameter in query.split('&').filter(|parameter| !parameter.is_empty()) {
                let name = parameter_name(parameter).as_bytes();
                let name = number_of(name, &mut numbering.parameters, &mut names.parameters, text);
                block.parameters.push(Parameter { name, hash: name_hash(parameter) });
            }
            block.keys.push(Key { path, parameters_end: block.parameters.len() as u32 });
            self.sums.keys += 1;
            (block.keys.len() as u32 - 1, 0)
        });
        if line.size > 0 && line.status.is_use() {
            let changes = &mut self.sums.size_changes;
            changes.none += u64::from(line.size == *latest_size);
            changes.slight +=
                u64::from(line.size != *latest_size && is_same_size(line.size, *latest_size));
            *latest_size = line.size;
        }
        let site = number_of(line.site, &mut numbering.sites, &mut names.sites, text);
        let copy = *numbers.copies.entry((*key, site)).or_insert_with(|| {
            block.copies.push(SiteCopy { key: *key, site });
            block.copies.len() as u32 - 1
        });
        Visit {
            time_ms,
            size: if line.status.is_use() { *latest_size } else { 0 },
            bytes: line.bytes,
            copy,
            agent: number_of(line.agent, &mut numbering.agents, &mut names.agents, text),
            status: line.status,
        }
    }

    fn send_chunk(&mut self, post: &dyn Post) -> Result<(), PostError> {
        let chunk = self.block.pack_chunk(self.sent, &self.visits);
        post.send_bytes(
            Stage::Review,
            self.header.slot,
            &Label::Chunk(self.stream, self.header.chunks),
            &chunk,
        )?;
        self.header.chunks += 1;
        self.sent = self.block.counts();
        self.visits.clear();
        let of_names =
            self.header.names.memory() + self.ages.iter().map(Ages::memory).sum::<usize>();
        let of_block = self.block.memory_with(NUMBERING_BYTES_PER_COPY + History::BYTES_PER_COPY);
        post.reserve_for(Holding::larger(of_block, of_names), of_block + of_names)
    }

    fn end_block(&mut self, post: &dyn Post) -> Result<(), PostError> {
        self.send_chunk(post)?;
        self.block.begin_next();
        self.numbers.clear();
        self.history.clear();
        self.sent = [0; 4];
        if self.header.names.count() >= NAMES_IN_A_STREAM { self.end_stream(post) } else { Ok(()) }
    }

    fn end_stream(&mut self, post: &dyn Post) -> Result<(), PostError> {
        post.send_value(
            Stage::Review,
            self.header.slot,
            &Label::Header(self.stream),
            &self.header,
        )?;
        let by_place =
            std::mem::take(&mut self.header.names).places.into_iter().zip(self.ages.drain(..));
        let ages = by_place.filter(|(_, ages)| ages.repeats() > 0).collect();
        post.send_value(
            Stage::Groups,
            0,
            &Label::Sums(self.stream),
            &RecordSums { ages, ..std::mem::take(&mut self.sums) },
        )?;
        self.stream.number += 1;
        self.header.chunks = 0;
        self.names = NameNumbers::default();
        Ok(())
    }
}
