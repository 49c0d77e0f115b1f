//! What is being sized: a run, a folder of descriptors, or one descriptor.

use std::collections::BTreeMap;

use fd_core::cache::Ladder;
use fd_core::plan::Plan;
use fd_core::tables::Rate;
use fd_core::traffic::{Coverage, MIN_WARM_SHARE};
use fd_run::{Manifest, Stream};
use fd_store::StoredFile;

use crate::cache::Cache;
use crate::cautions::{gaps, left_out, pooling_note};
use crate::group::Group;
use crate::note::Note;
use crate::units::percent;

#[derive(Clone, Debug, Default)]
pub struct Subject {
    pub label: String,
    /// It is `None` unless the subject is a whole run.
    pub manifest: Option<Manifest>,
    /// How many damaged logs its run did not read.
    pub files_left_out: usize,
    /// Its descriptors' files.
    pub files: Vec<StoredFile>,
    pub(crate) plan: Option<Plan>,
    pub(crate) caches: Vec<Cache>,
    /// The time that its run's logs cover.
    pub(crate) coverage: Coverage,
    /// What its run's clients were sent in each stream, by five minutes.
    pub(crate) sent: BTreeMap<Stream, Vec<Rate>>,
    /// Whether the warm part has all the counted requests, and no others.
    pub(crate) is_all_warm: bool,
    /// Whether it has mixes whose classes could be shown one by one.
    pub(crate) has_classes_inside: bool,
    /// What its loader has to tell the reader.
    pub(crate) notes: Vec<Note>,
    /// Each reason to think that its objects or requests are not those of the real cache.
    pub(crate) doubts: Vec<String>,
}

impl Subject {
    /// Gives one for each stream that it has. They are never added up, since a miss is also a served request.
    pub(crate) fn groups(&self) -> Vec<Group<'_>> {
        let of_stream = |stream| {
            let caches =
                self.caches.iter().filter(|cache| cache.in_fleet && cache.stream == stream);
            Group::new(caches.collect())
        };
        [Stream::Served, Stream::Miss].into_iter().filter_map(of_stream).collect()
    }

    /// A page is about its first fleet, or else about its first mix.
    pub(crate) fn leading(&self) -> Option<Group<'_>> {
        self.groups().into_iter().next().or(self.caches.first().map(Group::of_one))
    }

    /// The sizes to show if none is asked for: those that the run was given, or else useful ones.
    pub(crate) fn usual_sizes(&self, group: &Group<'_>) -> Vec<u64> {
        match self.manifest.as_ref().and_then(|run| run.spec.counting.sizes.as_ref()) {
            Some(Ladder::Given(sizes) | Ladder::AutomaticWith(sizes)) => sizes.clone(),
            Some(Ladder::Automatic) | None => group.fleet.useful_sizes(),
        }
    }

    /// What a reader must know before acting on any of its numbers.
    pub(crate) fn cautions(&self) -> Vec<Note> {
        let mut notes = self.notes.clone();
        match &self.manifest {
            Some(run) => {
                notes.push(pooling_note(run));
                if run.classes.iter().all(|class| class.stream == Stream::Miss) {
                    notes.push(ONLY_MISSES.into());
                }
            }
            None if self.groups().iter().any(|group| group.fleet.has_several()) => {
                notes.push(NO_MANIFEST.into())
            }
            None => {}
        }
        notes.extend(self.doubts.iter().map(Note::technical));
        notes.extend(self.leading().and_then(|group| gaps(group.fleet.gap_seconds())));
        notes.extend(self.scant_warm_share().map(|share| {
            Note::new(
                format!(
                    "The warm part has only {} of the requests, too few to decide on.",
                    percent(share)
                ),
                "Begin it earlier with --after, or leave out stray late lines with --end-time.",
            )
        }));
        notes.extend(self.left_out());
        notes
    }

    /// The warm part's share of the requests, if that is too small to decide on.
    pub(crate) fn scant_warm_share(&self) -> Option<f64> {
        self.groups().first()?.warm_share().filter(|share| *share < MIN_WARM_SHARE)
    }

    /// The Unix second at which its logs begin, not counting stray lines.
    pub fn logs_start(&self) -> u64 {
        self.coverage.body().start
    }

    /// A run's curves are of the traffic as it was logged, so they say nothing of a grown plan's sizes.
    pub(crate) fn has_grown_plan(&self) -> bool {
        self.plan.as_ref().is_some_and(|plan| plan.spec.has_growth())
    }

    /// A plan keeps its figures and not its requests, so what format version 2 got wrong cannot be mended.
    pub(crate) fn has_old_plan(&self) -> bool {
        self.plan.is_some() && self.manifest.as_ref().is_some_and(|run| run.format_version <= 2)
    }

    pub(crate) fn left_out(&self) -> Option<Note> {
        (self.files_left_out > 0).then(|| left_out(&self.label, self.files_left_out).into())
    }
}

const ONLY_MISSES: &str = "The run describes the miss stream, which is what a parent tier sees.";
const NO_MANIFEST: &str = "Nothing records how these files were made, so the fleet takes them for caches that work \
                           side by side. If they are alternatives, such as mixes, it means nothing.";
