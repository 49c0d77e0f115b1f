//! Tests whether the sizes allow some part of the URL to be left out of the ids.

use std::hash::{BuildHasher, Hash};

use foldhash::HashMap;
use foldhash::quality::FixedState;
use itertools::Itertools;

use super::trial::Trial;
use crate::sizes::SizeTest;
use crate::url::Url;

/// Fewer ids than this prove nothing, and a smaller share of the requests is not worth stopping a job for.
const MIN_JOINED: usize = 5;
pub(super) const MIN_SHARE: f64 = 0.02;

pub(super) fn hash(value: impl Hash) -> u64 {
    FixedState::default().hash_one(value)
}

/// An id, with the largest size that it had and the verdict on its first request.
pub(super) struct Object<'a> {
    pub(super) url: Url<'a>,
    size: Option<u64>,
    first_hit: Option<bool>,
    requests: usize,
}

/// The ids of a trial that are URLs.
pub(super) struct Objects<'a> {
    pub(super) all: Vec<Object<'a>>,
    pub(super) requests: usize,
    /// The share of the requests for an id that had been seen before that were logged as misses.
    missed_repeats: f64,
    is_same_size: SizeTest,
}

impl<'a> Objects<'a> {
    pub(super) fn of(trial: &'a Trial) -> Self {
        let mut indexes = HashMap::default();
        let mut all: Vec<Object<'_>> = Vec::new();
        let (mut repeats, mut misses) = (0_u32, 0_u32);
        for request in trial.requests.iter().filter(|request| !request.name.is_empty()) {
            let index = *indexes.entry(request.id).or_insert(all.len());
            if index == all.len() {
                all.push(Object {
                    url: request.url(),
                    size: None,
                    first_hit: request.hit,
                    requests: 0,
                });
            } else if let Some(is_hit) = request.hit {
                repeats += 1;
                misses += u32::from(!is_hit);
            }
            all[index].size = all[index].size.max(request.size);
            all[index].requests += 1;
        }
        let missed_repeats = if repeats > 0 { f64::from(misses) / f64::from(repeats) } else { 1.0 };
        Self {
            all,
            requests: trial.requests.len(),
            missed_repeats,
            is_same_size: trial.size_test(),
        }
    }

    /// Whether so many are at least this share of the requests.
    pub(super) fn has_share(&self, count: usize, share: f64) -> bool {
        count >= MIN_JOINED && count as f64 >= share * self.requests as f64
    }

    /// Whether nearly every request is new, and would not be without the part. That is odd whatever the sizes are.
    pub(super) fn are_nearly_all_new(&self, joining: &Joining) -> bool {
        self.requests >= 20
            && self.has_share(self.all.len(), 0.7)
            && self.has_share(joining.joined, 0.2)
    }
}

/// What comes of leaving some part out of the ids.
#[derive(Default)]
pub(super) struct Joining {
    /// How many ids join an earlier one, how many of those have a size to compare, and how many the same size.
    pub(super) joined: usize,
    pub(super) compared: usize,
    pub(super) agreed: usize,
    /// How many of the objects that result have several ids of one size, and how many different sizes those are.
    objects: usize,
    pub(super) sizes: usize,
    /// How many requests the ids that join have.
    requests: usize,
    /// How many of the ids that join were logged as a hit, and as a miss, the first time.
    hits: usize,
    misses: usize,
}

impl Joining {
    pub(super) fn of(objects: &Objects<'_>, key: impl Fn(Url<'_>) -> u64) -> Self {
        let mut joining = Self::default();
        let mut earlier: HashMap<u64, Vec<u64>> = HashMap::default();
        let mut agreeing = HashMap::default();
        for object in &objects.all {
            let key = key(object.url);
            let Some(sizes) = earlier.get_mut(&key) else {
                earlier.insert(key, Vec::from_iter(object.size));
                continue;
            };
            joining.joined += 1;
            joining.requests += object.requests;
            joining.hits += usize::from(object.first_hit == Some(true));
            joining.misses += usize::from(object.first_hit == Some(false));
            let Some(size) = object.size else { continue };
            joining.compared += usize::from(!sizes.is_empty());
            if sizes.iter().any(|other| (objects.is_same_size)(*other, size)) {
                joining.agreed += 1;
                agreeing.insert(key, size);
            } else if sizes.len() < 3 {
                // An object may have a few sizes, as its compressed and plain copies do.
                sizes.push(size);
            }
        }
        joining.objects = agreeing.len();
        joining.sizes =
            agreeing.into_values().sorted_unstable().dedup_by(|a, b| a.abs_diff(*b) < 16).count();
        joining
    }

    pub(super) fn is_allowed_by_sizes(&self) -> bool {
        5 * self.agreed >= 4 * self.compared
    }

    /// Equal sizes prove nothing where all objects have one size, as chunks do.
    pub(super) fn is_proved_by_sizes(&self) -> bool {
        self.is_allowed_by_sizes() && self.sizes >= 3 && 3 * self.sizes >= self.objects.min(300)
    }

    /// A viewer seldom asks for one URL twice, while everyone asks for the same build or version.
    pub(super) fn is_for_one_viewer(&self) -> bool {
        self.requests < 2 * self.joined
    }

    /// Whether the real cache missed on these ids, and so has the part in its key.
    pub(super) fn is_in_real_key(&self, objects: &Objects<'_>) -> bool {
        // A warm cache had some of these ids before the log began. If it left the part out, they would miss as repeats do.
        let missed = self.misses as f64 / (self.misses + self.hits).max(1) as f64;
        let is_unlike_repeats = missed > 0.5_f64.max(objects.missed_repeats + 0.25);
        self.misses >= MIN_JOINED && (self.misses > 9 * self.hits || is_unlike_repeats)
    }
}
