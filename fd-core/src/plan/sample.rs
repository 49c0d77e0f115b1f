//! The stage that draws the sample to search on, and adds up each edge's shards.

use foldhash::HashMap;

use super::census::Census;
use super::error::PlanError;
use super::lines::{ChunkReader, ChunkWriter, LINES_IN_A_CHUNK, Line};
use super::record::send_outcome;
use super::stage::{Label, Stage, servers_with_chunks};
use crate::base::{scramble, unit_fraction};
use crate::post::{Holding, Post};
use crate::replay::{Options, Site};

/// A log of up to so many requests is searched whole. The number is fixed, so that no plan depends on
/// the memory that it was given.
const SEARCHED_LINES: u64 = 300_000;
/// An object of more than this many times the mean size is sampled in proportion to its size.
const PLAIN_SIZE_IN_MEANS: u64 = 4;

/// Which objects the search sees. A few large ones can hold most of the bytes, so those are kept more often.
#[derive(Clone, Copy, Debug)]
pub(super) struct Thinning {
    /// One in `rate` of the objects of up to `plain_size` is kept.
    pub(super) rate: u64,
    plain_size: u64,
}

impl Thinning {
    pub(super) fn of(census: &Census) -> Self {
        Self {
            rate: census.lines().div_ceil(SEARCHED_LINES).max(1),
            plain_size: PLAIN_SIZE_IN_MEANS * census.mean_size().max(1),
        }
    }

    /// How many objects one of this size stands for.
    #[inline]
    pub(super) fn weight_of(self, size: u64) -> u32 {
        let weight = match size <= self.plain_size {
            true => self.rate,
            false => self.rate.saturating_mul(self.plain_size) / size,
        };
        weight.clamp(1, u32::MAX.into()) as u32
    }

    /// Gives the line with its weights, if it is in the sample.
    #[inline]
    fn drawn(self, line: Line) -> Option<Line> {
        const SALT: u64 = 0x5345_4152_4348_3031;
        let weight = self.weight_of(line.size);
        (unit_fraction(scramble(line.request.id ^ SALT)) * f64::from(weight) < 1.0).then(|| Line {
            weight: line.weight.saturating_mul(weight),
            object_weight: line.object_weight.saturating_mul(weight),
            ..line
        })
    }

    /// One object may have half of all the requests. Its repeats within a chunk hit in any cache that
    /// takes it, as a search assumes of all the requests that it lacks, so only this many are kept.
    fn most_repeats(self) -> usize {
        if self.rate == 1 { usize::MAX } else { (LINES_IN_A_CHUNK / 4 / self.rate as usize).max(8) }
    }
}

pub(super) fn run(options: &Options, post: &dyn Post) -> Result<(), PlanError> {
    let labels: Vec<Label> = post.sorted_labels()?;
    let census = Census::gather(post, &labels)?;
    add_up_shards(options, &census, &labels, post)?;

    let thinning = Thinning::of(&census);
    let slots = census.slots_of_servers(post.slots());
    for (server, chunks) in servers_with_chunks(&labels) {
        let mut sample = ChunkWriter::default();
        for number in 0..chunks {
            let label = Label::Chunk(server.clone(), number);
            let chunk = post.open_bytes(&label)?;
            post.send_bytes(Stage::Edges, slots[&server], &label, &chunk)?;
            draw(thinning, ChunkReader::new(chunk), &mut sample)?;
        }
        post.send_bytes(Stage::Search, 0, &Label::Sample(server), &sample.take())?;
    }
    Ok(())
}

fn draw(
    thinning: Thinning,
    mut chunk: ChunkReader,
    sample: &mut ChunkWriter,
) -> Result<(), PlanError> {
    let mut repeats: HashMap<u64, usize> = HashMap::default();
    while let Some(line) = chunk.next_line()? {
        let Some(line) = thinning.drawn(line) else { continue };
        let count = repeats.entry(line.request.id).or_default();
        *count += 1;
        if *count <= thinning.most_repeats() {
            sample.push(&line);
        }
    }
    Ok(())
}

fn add_up_shards(
    options: &Options,
    census: &Census,
    labels: &[Label],
    post: &dyn Post,
) -> Result<(), PlanError> {
    let of_shards = labels.iter().filter_map(|label| match label {
        Label::Sums(server) => Some((server.class.as_str(), label)),
        _ => None,
    });
    for of_edge in of_shards.collect::<Vec<_>>().chunk_by(|a, b| a.0 == b.0) {
        let mut site = Site::new(options, census.provenance().weight());
        for (_, label) in of_edge {
            site.add(post.open_value(label)?)?;
            post.reserve_for(Holding::Sums, site.memory())?;
        }
        send_outcome(of_edge[0].0, site.finish()?, post)?;
    }
    Ok(())
}
