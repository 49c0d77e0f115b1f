//! What is being sized: a run, a folder of descriptors, or one descriptor.

use fd_core::cache::Ladder;
use fd_core::forecast::MIN_WARM_SHARE;
use fd_run::{Manifest, Stream};
use fd_store::StoredFile;

use crate::cache::Cache;
use crate::cautions::{doubts, left_out, pooling};
use crate::fleet::Fleet;
use crate::planned::Planned;
use crate::units::percent;

#[derive(Clone, Debug, Default)]
pub struct Subject {
    pub label: String,
    /// `None` unless it is a whole run.
    pub manifest: Option<Manifest>,
    pub planned: Option<Planned>,
    pub caches: Vec<Cache>,
    /// Whether every counted request is in the warm part.
    pub is_all_warm: bool,
    /// How many damaged logs its run did not read.
    pub files_left_out: usize,
    /// What its loader has to tell the reader.
    pub notes: Vec<String>,
    /// Its descriptors' files.
    pub files: Vec<StoredFile>,
}

impl Subject {
    /// One for each stream that it has. They are never added up, since a miss is also a served request.
    pub(crate) fn fleets(&self) -> Vec<Fleet<'_>> {
        let of_stream = |stream| {
            let caches =
                self.caches.iter().filter(|cache| cache.in_fleet && cache.stream == stream);
            Fleet::new(caches.collect())
        };
        [Stream::Served, Stream::Miss].into_iter().filter_map(of_stream).collect()
    }

    /// What a page is about: its first fleet, or else its first mix.
    pub(crate) fn leading(&self) -> Option<Fleet<'_>> {
        self.fleets().into_iter().next().or(self.caches.first().map(Fleet::of_one))
    }

    /// The sizes to show if none is asked for: those that the run was given, or else useful ones.
    pub(crate) fn usual_sizes(&self, fleet: &Fleet<'_>) -> Vec<u64> {
        match self.manifest.as_ref().and_then(|run| run.spec.counting.sizes.as_ref()) {
            Some(Ladder::Given(sizes)) => sizes.clone(),
            Some(Ladder::Automatic) | None => fleet.useful_sizes(),
        }
    }

    /// What a reader must know before acting on any of its numbers.
    pub(crate) fn cautions(&self) -> Vec<String> {
        let mut notes = self.notes.clone();
        match &self.manifest {
            Some(run) => {
                notes.push(pooling(run));
                notes.extend(doubts(run));
                if run.classes.iter().all(|class| class.stream == Stream::Miss) {
                    notes.push(ONLY_MISSES.into());
                }
            }
            None if self.fleets().iter().any(Fleet::has_several) => notes.push(NO_MANIFEST.into()),
            None => {}
        }
        let warm_share = self.fleets().first().and_then(Fleet::warm_share);
        if let Some(share) = warm_share.filter(|share| *share < MIN_WARM_SHARE) {
            notes.push(format!(
                "The warm part has only {} of the requests, too few to decide on. Begin it earlier with \
                 --after, or leave out stray late lines with --end-time.",
                percent(share)
            ));
        }
        notes.extend(self.left_out());
        notes
    }

    pub(crate) fn left_out(&self) -> Option<String> {
        (self.files_left_out > 0).then(|| left_out(&self.label, self.files_left_out))
    }
}

const ONLY_MISSES: &str = "The run describes the miss stream, which is what a parent tier sees.";
const NO_MANIFEST: &str = "With no manifest, the fleet takes these descriptors for caches that work \
                           side by side. If they are alternatives, such as mixes, it means nothing.";
