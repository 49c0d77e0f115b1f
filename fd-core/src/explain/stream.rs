//! Sorted lines in the compact form in which the later stages read them.
//!
//! A *stream* is some chunks that share their names. Within it, a *block* is some chunks that have all
//! the lines of some paths. A block numbers its paths, their keys, and the copies of those at the sites,
//! so a stage keeps its state in short arrays that it empties at each new block.

use serde::{Deserialize, Serialize};

use super::line::CacheStatus;
use super::names::Place;
use super::stage::{Label, StreamId};
use crate::base::packed_numbers::{PADDING, from_zigzag, pack, unpack, zigzag};
use crate::post::{Post, PostError};
use crate::traffic::Coverage;

const STATUS_BITS: u32 = 3;
const _: () = assert!(CacheStatus::ALL.len() == 1 << STATUS_BITS);

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Header {
    pub(super) slot: usize,
    pub(super) chunks: u64,
    pub(super) names: Names,
    pub(super) coverage: Coverage,
    /// The paths that no site ever stored, in rising order. They are numbered through the whole stream.
    pub(super) never_cached: Vec<u64>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Names {
    pub(super) sites: Vec<String>,
    pub(super) places: Vec<Place>,
    pub(super) agents: Vec<String>,
    pub(super) parameters: Vec<String>,
}

impl Names {
    pub(super) fn count(&self) -> usize {
        self.sites.len() + self.places.len() + self.agents.len() + self.parameters.len()
    }

    /// It allows for what a stage keeps beside each name.
    pub(super) fn memory(&self) -> usize {
        const BYTES_PER_NAME: usize = 1024;
        self.count() * BYTES_PER_NAME
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Key {
    pub(super) path: u32,
    /// Where its parameters end among the block's.
    pub(super) parameters_end: u32,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Parameter {
    pub(super) name: u32,
    /// This is of the name and the value together.
    pub(super) hash: u64,
}

/// A key at one site.
#[derive(Clone, Copy, Debug)]
pub(super) struct SiteCopy {
    pub(super) key: u32,
    pub(super) site: u32,
}

#[derive(Debug, Default)]
pub(super) struct Block {
    /// How many paths the stream had before it.
    pub(super) first_path: u64,
    /// The place of each path.
    pub(super) paths: Vec<u32>,
    pub(super) keys: Vec<Key>,
    pub(super) parameters: Vec<Parameter>,
    pub(super) copies: Vec<SiteCopy>,
}

/// A line in a block.
#[derive(Clone, Copy, Debug)]
pub(super) struct Visit {
    pub(super) time_ms: u64,
    /// It is that of an earlier line where its own gives none, and 0 if none has.
    pub(super) size: u64,
    pub(super) bytes: u64,
    pub(super) copy: u32,
    pub(super) agent: u32,
    pub(super) status: CacheStatus,
}

impl Visit {
    /// A miss fetches the whole object, or more if more was sent.
    #[inline(always)]
    pub(super) fn miss_bytes(&self) -> u64 {
        self.size.max(self.bytes)
    }
}

/// The numbers of all that a visit is for.
#[derive(Clone, Copy, Debug)]
pub(super) struct Target {
    pub(super) site: usize,
    pub(super) key: usize,
    pub(super) path: usize,
    pub(super) place: usize,
}

impl Block {
    #[inline(always)]
    pub(super) fn target_of(&self, visit: &Visit) -> Target {
        let SiteCopy { key, site } = self.copies[visit.copy as usize];
        let path = self.keys[key as usize].path as usize;
        Target { site: site as usize, key: key as usize, path, place: self.paths[path] as usize }
    }

    #[inline]
    pub(super) fn parameters_of(&self, key: usize) -> &[Parameter] {
        let start = key.checked_sub(1).map_or(0, |before| self.keys[before].parameters_end);
        &self.parameters[start as usize..self.keys[key].parameters_end as usize]
    }

    pub(super) fn begin_next(&mut self) {
        *self = Self { first_path: self.first_path + self.paths.len() as u64, ..Self::default() };
    }

    /// How many it has of paths, keys, parameters and copies.
    pub(super) fn counts(&self) -> [usize; 4] {
        [self.paths.len(), self.keys.len(), self.parameters.len(), self.copies.len()]
    }

    /// The most that a stage holds if it keeps so many bytes for each copy. A vector that grows may double.
    pub(super) fn memory_with(&self, bytes_per_copy: usize) -> usize {
        const OWN_BYTES_PER_COPY: usize = 20;
        2 * (self.copies.len() * (OWN_BYTES_PER_COPY + bytes_per_copy)
            + self.parameters.len() * size_of::<Parameter>())
    }

    /// Packs these visits, and what the block has gained since it had these counts.
    pub(super) fn pack_chunk(&self, earlier: [usize; 4], visits: &[Visit]) -> Vec<u8> {
        let [paths, keys, parameters, copies] = earlier;
        let mut bytes = Vec::with_capacity(24 * visits.len());
        pack([u64::from(paths == 0), visits.len() as u64], &mut bytes);
        pack(self.counts().map(|count| count as u64), &mut bytes);
        for place in &self.paths[paths..] {
            pack([(*place).into()], &mut bytes);
        }
        for key in &self.keys[keys..] {
            pack([key.path.into(), key.parameters_end.into()], &mut bytes);
        }
        for parameter in &self.parameters[parameters..] {
            pack([parameter.name.into(), parameter.hash], &mut bytes);
        }
        for copy in &self.copies[copies..] {
            pack([copy.key.into(), copy.site.into()], &mut bytes);
        }
        let mut previous_ms = 0;
        for visit in visits {
            let numbers = [
                u64::from(visit.agent) << STATUS_BITS | visit.status as u64,
                zigzag(visit.time_ms.wrapping_sub(previous_ms).cast_signed()),
                visit.copy.into(),
                visit.size,
                zigzag(visit.bytes.wrapping_sub(visit.size).cast_signed()),
            ];
            pack(numbers, &mut bytes);
            previous_ms = visit.time_ms;
        }
        bytes.extend(PADDING);
        bytes
    }

    /// Replaces `visits` with the chunk's, and returns whether it begins a block.
    fn read_chunk(&mut self, bytes: &[u8], visits: &mut Vec<Visit>) -> Option<bool> {
        let at = &mut 0;
        let [begins_block, visit_count] = unpack(bytes, at)?;
        if begins_block == 1 {
            self.begin_next();
        }
        let [paths, keys, parameters, copies] = unpack(bytes, at)?.map(|count| count as usize);
        while self.paths.len() < paths {
            let [place] = unpack(bytes, at)?;
            self.paths.push(place as u32);
        }
        while self.keys.len() < keys {
            let [path, end] = unpack(bytes, at)?;
            self.keys.push(Key { path: path as u32, parameters_end: end as u32 });
        }
        while self.parameters.len() < parameters {
            let [name, hash] = unpack(bytes, at)?;
            self.parameters.push(Parameter { name: name as u32, hash });
        }
        while self.copies.len() < copies {
            let [key, site] = unpack(bytes, at)?;
            self.copies.push(SiteCopy { key: key as u32, site: site as u32 });
        }
        visits.clear();
        let mut time_ms = 0_u64;
        for _ in 0..visit_count {
            let [agent_and_status, time_step, copy, size, extra_bytes] = unpack(bytes, at)?;
            time_ms = time_ms.wrapping_add_signed(from_zigzag(time_step));
            visits.push(Visit {
                time_ms,
                size,
                bytes: size.wrapping_add_signed(from_zigzag(extra_bytes)),
                copy: copy as u32,
                agent: (agent_and_status >> STATUS_BITS) as u32,
                status: CacheStatus::ALL[agent_and_status as usize % CacheStatus::ALL.len()],
            });
        }
        Some(begins_block == 1)
    }
}

/// One chunk, as a stage gets it.
pub(super) struct Chunk<'a> {
    pub(super) label: Label,
    pub(super) bytes: &'a [u8],
    pub(super) begins_block: bool,
    pub(super) block: &'a Block,
    pub(super) visits: &'a [Visit],
}

/// Gives each of a stream's chunks to `take`, in their order.
pub(super) fn for_each_chunk(
    stream: StreamId,
    header: &Header,
    post: &dyn Post,
    mut take: impl FnMut(&Chunk<'_>) -> Result<(), PostError>,
) -> Result<(), PostError> {
    let mut block = Block::default();
    let mut visits = Vec::new();
    for number in 0..header.chunks {
        post.check_wanted()?;
        let label = Label::Chunk(stream, number);
        let bytes = post.open_bytes(&label)?;
        let begins_block = block.read_chunk(&bytes, &mut visits).ok_or(PostError::DamagedParcel)?;
        take(&Chunk { label, bytes: &bytes, begins_block, block: &block, visits: &visits })?;
    }
    Ok(())
}
