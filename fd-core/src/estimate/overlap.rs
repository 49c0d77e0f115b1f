//! What it does to a mix that some objects are in several of its classes.
//!
//! A mix takes each class's objects for its own, so it gives a shared object room and a first miss
//! once for each class. Whether that matters depends on the object: one hot logo on every site changes
//! nothing, and a cold catalogue that is served under two names changes everything.
//!
//! Each run lists some objects of each class, chosen so that shared objects tend to be listed by all
//! that have them. This takes each listed object's requests to come at random, which gives its misses
//! and its room in a cache of any age (Che, Tung and Wang, 2002). It sums those once with the classes
//! apart and once with shared objects merged, and compares the two curves at equal room.

use num_integer::Integer;

use super::curve::MEASURED_SHARE;
use crate::descriptor::{Header, Scale, Share};
use crate::tables::{OBJECTS, ObjectRow, Tables};
use crate::traffic::Traffic;

/// The curves are compared at cache ages from the whole log down, with two to each of so many halvings.
const AGE_HALVINGS: i32 = 24;

/// The objects that a run lists for one class.
#[derive(Clone, Debug, Default)]
pub struct ListedObjects {
    rows: Vec<ObjectRow>,
    /// It is there if the run replayed a sample.
    draw: Option<SampleDraw>,
}

/// Which objects a sample keeps: 1 in `rate`, by a hash with this seed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SampleDraw {
    pub rate: u64,
    pub seed: u64,
}

impl ListedObjects {
    pub fn new(tables: &Tables, draw: Option<SampleDraw>) -> Self {
        Self { rows: tables.rows(&OBJECTS).collect(), draw }
    }

    fn rate(&self) -> u64 {
        self.draw.map_or(1, |draw| draw.rate)
    }

    /// One object in this many is in the samples of both classes.
    fn rate_with(&self, other: &Self) -> f64 {
        let is_one_draw =
            self.draw.zip(other.draw).is_some_and(|(one, other)| one.seed == other.seed);
        let common = if is_one_draw { self.rate().gcd(&other.rate()) } else { 1 };
        self.rate() as f64 * other.rate() as f64 / common.max(1) as f64
    }
}

/// A class as one line of a config adds it.
#[derive(Clone, Copy, Debug)]
pub struct Member<'a> {
    objects: &'a ListedObjects,
    /// Its objects are multiplied by the first of these, and each one's requests by the second.
    share: f64,
    speed: f64,
}

impl<'a> Member<'a> {
    pub fn new(objects: &'a ListedObjects, header: &Header, scale: Scale, share: Share) -> Self {
        let share = share.0.as_float();
        Self {
            objects,
            share,
            speed: scale.approximate_speed(header.bytes as f64 * share, header.duration),
        }
    }

    /// How many times the class's own requests it has.
    pub fn weight(&self) -> f64 {
        self.share * self.speed
    }

    fn as_it_is(objects: &'a ListedObjects) -> Self {
        Self { objects, share: 1.0, speed: 1.0 }
    }
}

/// One object in one class's list.
#[derive(Clone, Copy, Debug)]
struct Sighting<'a> {
    member: Member<'a>,
    hash: u64,
    requests: f64,
    size: f64,
    /// The chance that it had to be listed.
    chance: f64,
}

impl Sighting<'_> {
    /// How many objects of its class it stands for.
    fn weight(&self) -> f64 {
        self.member.share * self.member.objects.rate() as f64 / self.chance
    }

    /// How many shared objects it stands for, where `likeliest` is the same object in another class.
    /// That one was likelier to be listed, and by the same hash, so it is there whenever this one is.
    fn weight_beside(&self, likeliest: &Self) -> f64 {
        let share = self.member.share.min(likeliest.member.share);
        share * self.member.objects.rate_with(likeliest.member.objects) / self.chance
    }
}

/// They are sorted by object, and each object's by falling chance.
fn sightings<'a>(members: &[Member<'a>]) -> Vec<Sighting<'a>> {
    let mut sightings = Vec::new();
    for member in members {
        sightings.extend(member.objects.rows.iter().map(|row| Sighting {
            member: *member,
            hash: row.hash,
            requests: (row.requests as f64 * member.speed).max(1.0),
            size: row.size as f64,
            chance: (row.requests as f64 * row.chance_per_request).clamp(f64::EPSILON, 1.0),
        }));
    }
    sightings.sort_by(|a, b| a.hash.cmp(&b.hash).then(b.chance.total_cmp(&a.chance)));
    sightings
}

/// The share of the classes' distinct objects that are in more than one of them.
pub fn shared_share(classes: &[ListedObjects]) -> f64 {
    let members: Vec<_> = classes.iter().map(Member::as_it_is).collect();
    let mut distinct = 0.0;
    let mut shared = 0.0;
    for object in sightings(&members).chunk_by(|a, b| a.hash == b.hash) {
        distinct += object[0].weight();
        shared += object.get(1).map_or(0.0, |second| second.weight_beside(&object[0]));
    }
    if distinct > 0.0 { (shared / distinct).min(1.0) } else { 0.0 }
}

/// What some objects do in a cache of one age.
#[derive(Clone, Copy, Debug, Default)]
struct AtAge {
    room: f64,
    misses: Traffic<f64>,
}

impl AtAge {
    /// Adds `weight` objects, to a cache whose age is this share of the log.
    fn add(&mut self, age: f64, weight: f64, requests: f64, size: f64) {
        let chance_of_absence = (1.0 - age).powf(requests);
        let misses = 1.0 + (requests - 1.0) * chance_of_absence;
        self.room += weight * size * (1.0 - chance_of_absence);
        self.misses += Traffic { requests: misses, bytes: misses * size } * weight;
    }
}

/// An object that a further class also has.
#[derive(Clone, Copy, Debug)]
struct Duplicate<'a> {
    sighting: &'a Sighting<'a>,
    weight: f64,
    /// The object's requests and size in the classes that have been counted already.
    earlier_requests: f64,
    earlier_size: f64,
}

/// By about how much a mix of these classes is off in its hit ratio and in its byte hit ratio, at
/// worst, for taking their shared objects as different ones.
pub fn sharing_error(members: &[Member<'_>]) -> Traffic<f64> {
    let sightings = sightings(members);
    let duplicates = duplicates(&sightings);
    if duplicates.is_empty() {
        return Traffic::default();
    }
    let ages = (0..=2 * AGE_HALVINGS).rev().map(|step| 0.5_f64.powf(f64::from(step) / 2.0));
    let (apart, merged): (Vec<_>, Vec<_>) =
        ages.map(|age| apart_and_merged(age, &sightings, &duplicates)).unzip();

    let demand_of = |one: &Sighting<'_>| {
        Traffic { requests: 1.0, bytes: one.size } * (one.requests * one.weight())
    };
    let demand = sightings.iter().map(demand_of).sum();
    let least_room = apart.last().map_or(0.0, |everything| everything.room * MEASURED_SHARE);
    let mut worst = Traffic::<f64>::default();
    for point in apart.iter().filter(|point| point.room >= least_room) {
        let error = (point.misses - misses_at(&merged, point.room)).share_of(demand);
        worst = Traffic::from_fn(|metric| worst[metric].max(error[metric].abs()).min(1.0));
    }
    worst
}

/// One lucky find can stand for a large share of a short list. So the heaviest by number and the
/// heaviest by bytes are left out, unless they were sure to be listed.
fn duplicates<'a>(sightings: &'a [Sighting<'a>]) -> Vec<Duplicate<'a>> {
    let mut duplicates = Vec::new();
    for object in sightings.chunk_by(|a, b| a.hash == b.hash) {
        let mut earlier_requests = object[0].requests;
        let mut earlier_size = object[0].size;
        for sighting in &object[1..] {
            let weight = sighting.weight_beside(&object[0]);
            duplicates.push(Duplicate { sighting, weight, earlier_requests, earlier_size });
            earlier_requests += sighting.requests;
            earlier_size = earlier_size.max(sighting.size);
        }
    }
    let measures: [fn(&Duplicate<'_>) -> f64; 2] =
        [|one| one.weight, |one| one.weight * one.sighting.size];
    for measure in measures {
        let by_luck =
            duplicates.iter().enumerate().filter(|(_, one)| one.weight > one.sighting.member.share);
        if let Some((heaviest, _)) = by_luck.max_by(|a, b| measure(a.1).total_cmp(&measure(b.1))) {
            duplicates.remove(heaviest);
        }
    }
    duplicates
}

fn apart_and_merged(
    age: f64,
    sightings: &[Sighting<'_>],
    duplicates: &[Duplicate<'_>],
) -> (AtAge, AtAge) {
    let mut apart = AtAge::default();
    for one in sightings {
        apart.add(age, one.weight(), one.requests, one.size);
    }
    let mut merged = apart;
    for &Duplicate { sighting, weight, earlier_requests, earlier_size } in duplicates {
        merged.add(age, -weight, earlier_requests, earlier_size);
        merged.add(age, -weight, sighting.requests, sighting.size);
        // A class that has only small parts of an object shares only those.
        let common_size = earlier_size.min(sighting.size);
        merged.add(age, weight, earlier_requests + sighting.requests, common_size);
        let larger_requests =
            if earlier_size > sighting.size { earlier_requests } else { sighting.requests };
        let rest = (earlier_size - sighting.size).abs();
        merged.add(age, weight, larger_requests, rest);
        merged.add(age, -weight, larger_requests, 0.0);
    }
    (apart, merged)
}

/// Reads a curve along a line between the two ages that are nearest to this room.
fn misses_at(curve: &[AtAge], room: f64) -> Traffic<f64> {
    let upper = curve.iter().position(|point| point.room >= room).unwrap_or(curve.len() - 1);
    let (low, high) = (curve[upper.saturating_sub(1)], curve[upper]);
    let along = if high.room > low.room {
        ((room - low.room) / (high.room - low.room)).min(1.0)
    } else {
        1.0
    };
    low.misses + (high.misses - low.misses) * along
}
