//! Reads what the servers of one shard sent, as one stream in its final order.

use std::cmp::Ordering;
use std::collections::binary_heap::PeekMut;
use std::collections::{BTreeMap, BinaryHeap};
use std::ops::Range;

use itertools::Itertools;

use super::error::PlanError;
use super::lines::{ChunkReader, LINES_IN_A_CHUNK, Line};
use super::stage::{Label, servers_with_chunks};
use crate::post::{Post, PostError};
use crate::trace::{Server, final_order};

/// A server's open chunk takes about this much, with its verdicts.
const BYTES_PER_SERVER: usize = 40 * LINES_IN_A_CHUNK;

/// What one server has sent to the parent.
pub(super) struct Sent {
    pub(super) server: Server,
    pub(super) edge: usize,
    pub(super) chunks: u64,
    pub(super) waves: usize,
}

/// A line, with what its edge did under each design.
pub(super) struct Judged {
    pub(super) line: Line,
    pub(super) verdicts: u64,
    pub(super) edge: usize,
}

/// The heap has each server that has lines left, by the next of those.
pub(super) struct Merge<'a>(BinaryHeap<Box<Cursor<'a>>>);

struct Cursor<'a> {
    next: Judged,
    rest: ServerLines<'a>,
}

impl<'a> Merge<'a> {
    pub(super) fn new(servers: &'a [Sent], post: &'a dyn Post) -> Result<Self, PlanError> {
        let mut cursors = BinaryHeap::new();
        for sent in servers {
            let (chunk, verdicts) = (ChunkReader::new(Vec::new()), Vec::new().into_iter());
            let mut rest = ServerLines { sent, unopened: 0..sent.chunks, post, chunk, verdicts };
            cursors.extend(rest.next_line()?.map(|next| Box::new(Cursor { next, rest })));
        }
        Ok(Self(cursors))
    }

    /// Gives `take` the next lines, up to so many.
    #[inline]
    pub(super) fn read(
        &mut self,
        count: usize,
        mut take: impl FnMut(&Judged),
    ) -> Result<(), PlanError> {
        for _ in 0..count {
            let Some(mut earliest) = self.0.peek_mut() else { break };
            take(&earliest.next);
            match earliest.rest.next_line()? {
                Some(next) => earliest.next = next,
                None => _ = PeekMut::pop(earliest),
            }
        }
        Ok(())
    }

    pub(super) fn memory(&self) -> usize {
        self.0.len() * BYTES_PER_SERVER
    }
}

/// A heap gives its greatest first, so the earlier line is the greater.
impl Ord for Cursor<'_> {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        final_order(&other.next.line.request, &self.next.line.request)
            .then(other.next.edge.cmp(&self.next.edge))
    }
}

impl PartialOrd for Cursor<'_> {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Cursor<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Cursor<'_> {}

/// Reads one server's chunks in their order, each with the verdicts of all its waves.
struct ServerLines<'a> {
    sent: &'a Sent,
    unopened: Range<u64>,
    post: &'a dyn Post,
    chunk: ChunkReader,
    verdicts: std::vec::IntoIter<u64>,
}

impl ServerLines<'_> {
    #[inline(always)]
    fn next_line(&mut self) -> Result<Option<Judged>, PlanError> {
        loop {
            if let Some(line) = self.chunk.next_line()? {
                let verdicts = self.verdicts.next().ok_or(PostError::DamagedParcel)?;
                return Ok(Some(Judged { line, verdicts, edge: self.sent.edge }));
            }
            let Some(number) = self.unopened.next() else { return Ok(None) };
            self.open(number)?;
        }
    }

    fn open(&mut self, number: u64) -> Result<(), PlanError> {
        let Sent { server, waves, .. } = self.sent;
        self.chunk = ChunkReader::new(self.post.open_bytes(&Label::Chunk(server.clone(), number))?);
        let mut words = Vec::new();
        for wave in 0..*waves {
            let bytes = self.post.open_bytes(&Label::Verdicts(server.clone(), number, wave))?;
            let (of_wave, _) = bytes.as_chunks();
            words.resize(of_wave.len(), 0);
            for (word, more) in words.iter_mut().zip(of_wave) {
                *word |= u64::from_le_bytes(*more);
            }
        }
        self.verdicts = words.into_iter();
        Ok(())
    }
}

/// What has come from each server that is among these sorted labels, by rising shard.
pub(super) fn sent_by_shard(labels: &[Label], names: &[String]) -> Vec<Sent> {
    let mut waves: BTreeMap<&Server, usize> = BTreeMap::new();
    for label in labels {
        if let Label::Verdicts(server, 0, _) = label {
            *waves.entry(server).or_default() += 1;
        }
    }
    let sent = servers_with_chunks(labels).into_iter().map(|(server, chunks)| Sent {
        edge: names.partition_point(|name| *name < server.class),
        waves: waves.get(&server).copied().unwrap_or(0),
        server,
        chunks,
    });
    sent.sorted_by_key(|sent| sent.server.shard).collect()
}
