//! The stage that divides the objects into groups that each have one TTL.
//!
//! They are divided by folder, unless another facet explains far more. Any group is then divided again
//! for as long as that explains more, or sets apart objects that show no sign of the group's TTL.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::ages::Ages;
use super::grace::GraceTrial;
use super::names::{Facet, Place};
use super::pattern::Pattern;
use super::record::{RecordSums, SizeChanges};
use super::stage::{Label, Stage, sums_among};
use super::ttl::{Expiry, IdleTimes};
use crate::post::{Holding, Post, PostError};

/// So many of the busiest places are kept apart, and the others are joined with their like.
const MAX_PLACES: usize = 2048;
/// The objects of a smaller group stay with the rest of their parent's.
const MIN_REPEATS: u64 = 30;
/// A division must explain so many more requests, and this share of them.
const MIN_GAIN: u64 = 20;
const MIN_GAIN_SHARE: f64 = 0.002;
/// What is left over at the top speaks for the folders that have no repeats only if it has this share of all repeats.
const MIN_SHARE_OF_THE_REST: f64 = 0.01;
const BYTES_PER_PLACE: usize = 512;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Group {
    pub(super) pattern: Pattern,
    pub expiry: Expiry,
    /// How many requests were for a copy that the log had shown, and how many of those came past its TTL.
    pub repeats: u64,
    pub expiries: u64,
    /// How many misses were for copies that were older than any that hit, where no TTL shows.
    pub(super) undecided: u64,
    pub(super) grace: Option<GraceTrial>,
}

impl Group {
    pub fn name(&self) -> String {
        self.pattern.to_string()
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Node {
    /// It has the objects that no child has.
    group: usize,
    children: Option<(Facet, BTreeMap<String, Node>)>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Groups {
    pub(super) groups: Vec<Group>,
    root: Node,
    pub(super) idle: IdleTimes,
    pub(super) size_changes: SizeChanges,
    pub(super) obeys_logged_ttls: bool,
    /// Whether the log has a word for a copy that had expired.
    pub(super) marks_expiry: bool,
    pub(super) keys: u64,
}

type Members<'a> = Vec<(&'a Place, &'a Ages)>;

/// One way to divide a group.
struct Division<'a> {
    facet: Facet,
    children: BTreeMap<&'a str, Members<'a>>,
    rest: Members<'a>,
    errors: u64,
}

pub(super) fn run(post: &dyn Post) -> Result<(), PostError> {
    let labels: Vec<Label> = post.sorted_labels()?;
    let mut groups = Groups::default();
    let mut counts: HashMap<Place, u64> = HashMap::default();
    for label in sums_among(&labels) {
        let sums: RecordSums = post.open_value(label)?;
        groups.size_changes.add(sums.size_changes);
        groups.keys += sums.keys;
        for (place, ages) in sums.ages {
            *counts.entry(place).or_default() += ages.repeats();
        }
        post.reserve_for(Holding::Names, counts.len() * BYTES_PER_PLACE)?;
    }
    let kept = busiest_places(counts);
    let mut by_place: BTreeMap<Place, Ages> = BTreeMap::new();
    for label in sums_among(&labels) {
        for (place, ages) in post.open_value::<RecordSums>(label)?.ages {
            let mut finest_first =
                (1..=Facet::ALL.len()).rev().map(|facets| place.coarsened(facets));
            let place = finest_first.find(|place| kept.contains(place)).unwrap_or_default();
            by_place.entry(place).or_default().add(&ages);
        }
        post.reserve_for(Holding::Names, 2 * by_place.values().map(Ages::memory).sum::<usize>())?;
    }
    groups.fit(by_place.iter().collect());
    post.broadcast(Stage::Review, &Label::Groups, &groups)?;
    post.send_value(Stage::Fit, 0, &Label::Groups, &groups)
}

/// The others lose their finest facet, and the busiest of those are kept too, and so on.
fn busiest_places(mut counts: HashMap<Place, u64>) -> HashSet<Place> {
    let mut kept = HashSet::default();
    for facets in (0..Facet::ALL.len()).rev() {
        let mut busiest_first =
            counts.into_iter().map(|(place, count)| (Reverse(count), place)).sorted_unstable();
        kept.extend(busiest_first.by_ref().take(MAX_PLACES).map(|(_, place)| place));
        counts = HashMap::default();
        for (Reverse(count), place) in busiest_first {
            *counts.entry(place.coarsened(facets)).or_default() += count;
        }
    }
    kept
}

fn pooled(members: &Members<'_>) -> Ages {
    let mut all = Ages::default();
    members.iter().for_each(|(_, ages)| all.add(ages));
    all
}

impl Groups {
    /// The index of the place's group.
    pub(super) fn of(&self, place: &Place) -> usize {
        let mut node = &self.root;
        while let Some(child) =
            node.children.as_ref().and_then(|(facet, children)| children.get(place.of(*facet)))
        {
            node = child;
        }
        node.group
    }

    fn fit(&mut self, members: Members<'_>) {
        let all = pooled(&members);
        self.idle = IdleTimes::of(&all);
        self.marks_expiry = all.by_age.total().marked.misses > 0;
        self.obeys_logged_ttls = obeys_logged_ttls(&members);
        self.root = self.grow(Pattern::default(), members, None);
        let rest = &mut self.groups[self.root.group];
        if (rest.repeats as f64) < MIN_SHARE_OF_THE_REST * all.repeats() as f64 {
            rest.expiry = Expiry::Unseen { oldest_hit_ms: 0 };
        }
    }

    fn expiry_of(&self, ages: &Ages, of_parent: Option<Expiry>) -> Expiry {
        match Expiry::fit(ages, self.idle) {
            own @ Expiry::Unseen { .. } => {
                of_parent.filter(|expiry| expiry.suits(ages, self.idle)).unwrap_or(own)
            }
            own => own,
        }
    }

    fn grow(&mut self, pattern: Pattern, members: Members<'_>, of_parent: Option<Expiry>) -> Node {
        let ages = pooled(&members);
        let expiry = self.expiry_of(&ages, of_parent);
        let Some(Division { facet, children, rest, .. }) =
            self.best_division(&pattern, &members, &ages, expiry)
        else {
            return Node { group: self.add_group(pattern, &ages, expiry), children: None };
        };
        let rest = pooled(&rest);
        let group = self.add_group(pattern.clone(), &rest, self.expiry_of(&rest, Some(expiry)));
        let mut nodes = BTreeMap::new();
        for (value, members) in children {
            nodes
                .insert(value.into(), self.grow(pattern.with(facet, value), members, Some(expiry)));
        }
        Node { group, children: Some((facet, nodes)) }
    }

    fn add_group(&mut self, pattern: Pattern, ages: &Ages, expiry: Expiry) -> usize {
        let has_expired = |end_ms: u64| expiry.ttl().is_some_and(|ttl| ttl.may_have_ended(end_ms));
        let bins = ages.by_age.bins();
        let expired = bins.iter().filter(|(ages, _)| has_expired(ages.end));
        let expiries = expired.map(|(_, bin)| bin.all.misses).sum();
        let too_old = bins.iter().filter(|(ages, _)| expiry.may_hide_ttl(ages.start));
        let undecided = too_old.map(|(_, bin)| bin.all.misses).sum();
        self.groups.push(Group {
            pattern,
            expiry,
            repeats: ages.repeats(),
            expiries,
            undecided,
            grace: GraceTrial::of(ages, self.idle),
        });
        self.groups.len() - 1
    }

    fn best_division<'a>(
        &self,
        pattern: &Pattern,
        members: &Members<'a>,
        ages: &Ages,
        expiry: Expiry,
    ) -> Option<Division<'a>> {
        let least_gain = MIN_GAIN.max((MIN_GAIN_SHARE * ages.repeats() as f64) as u64);
        let is_open = |facet: &Facet| {
            !pattern.has(*facet) && (*facet != Facet::Subfolder || pattern.has(Facet::Folder))
        };
        let mut best = None;
        let mut in_doubt = None;
        let mut least_errors = expiry.errors(ages);
        for facet in Facet::ALL.into_iter().filter(is_open) {
            let Some(division) = self.divide(facet, members, expiry) else { continue };
            let is_usual = facet == Facet::Folder && pattern.narrowness() == 0;
            if is_usual || division.errors + least_gain <= least_errors {
                least_errors = division.errors;
                best = Some(division);
            } else if in_doubt.is_none() && self.unproved_repeats(&division, expiry) >= least_gain {
                in_doubt = Some(division);
            }
        }
        best.or(in_doubt)
    }

    /// The repeats of the parts that would get their parent's TTL with no sign of their own.
    fn unproved_repeats(&self, division: &Division<'_>, of_parent: Expiry) -> u64 {
        let parts = division.children.values().chain([&division.rest]).map(pooled);
        parts
            .filter(|ages| of_parent.is_unproved_for(ages, self.idle))
            .map(|ages| ages.repeats())
            .sum()
    }

    /// `None` if that would give no child.
    fn divide<'a>(
        &self,
        facet: Facet,
        members: &Members<'a>,
        of_parent: Expiry,
    ) -> Option<Division<'a>> {
        let by_value = members.iter().copied().into_group_map_by(|(place, _)| place.of(facet));
        let mut division =
            Division { facet, children: BTreeMap::new(), rest: Vec::new(), errors: 0 };
        for (value, members) in by_value {
            let repeats: u64 = members.iter().map(|(_, ages)| ages.repeats()).sum();
            if value.is_empty() || repeats < MIN_REPEATS {
                division.rest.extend(members);
            } else {
                division.children.insert(value, members);
            }
        }
        if division.children.is_empty() {
            return None;
        }
        for members in division.children.values().chain([&division.rest]) {
            let ages = pooled(members);
            division.errors += self.expiry_of(&ages, Some(of_parent)).errors(&ages);
        }
        Some(division)
    }
}

/// Whether the requests that come past the TTL on their own line miss, but for a few.
fn obeys_logged_ttls(members: &Members<'_>) -> bool {
    let (mut hits, mut misses) = (0, 0);
    for (place, ages) in members {
        let Ok(seconds) = place.of(Facet::MaxAge).parse::<u64>() else { continue };
        for (_, bin) in
            ages.by_age.bins().into_iter().filter(|(ages, _)| ages.start / 1000 > seconds)
        {
            hits += bin.all.hits;
            misses += bin.all.misses;
        }
    }
    misses >= MIN_GAIN && 20 * hits <= misses
}
