//! The kernel against two slow, plain models: an LRU list, and an LRU cache of one size.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::num::NonZeroU64;

use fd_core::replay::{BYTES_PER_OBJECT, Options, Outcome, Replay, ReplayError, Request, Ties};
use fd_core::sizing::{Basis, Sizing};
use fd_core::{Descriptor, Header, Row, Traffic};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

const LARGEST_OBJECT: u64 = 1 << 33;

/// Every fifth case is long enough for the stack to be compacted and the table to grow.
fn case(seed: u64) -> (Options, Vec<Request>) {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let options = Options {
        ties: Ties::Order,
        prewarm_seconds: [0, 0, 30][random.random_range(0..3)],
        ttl: random.random(),
        entry_percent: random.random_bool(0.4).then(|| random.random_range(10..100)),
        ..Options::default()
    };
    let (count, objects) = if seed.is_multiple_of(5) { (12_000, 9000.0) } else { (500, 60.0) };
    let (mut time_ms, may_grow) = (1_700_000_000_000, random.random_bool(0.3));
    let request = |place| {
        time_ms += [0, 0, 300, 2000][random.random_range(0..4)];
        let rank = (random.random::<f64>().powi(2) * objects) as u64;
        let usual =
            if rank == 17 { LARGEST_OBJECT } else { 1 + (rank * 7919 % 1000).pow(2) * 5 } as i64;
        let size = [0, usual + 1000, usual][random.random_range(0..20).min(2)];
        let bytes =
            if random.random_bool(0.3) { random.random_range(0..=usual) } else { usual + 200 }
                as u64;
        let max_age = [-1, 0, 5, 60][random.random_range(0..4)];
        Request {
            time_ms,
            id: rank << 48,
            size,
            bytes,
            tiebreak: place,
            max_age,
            may_grow,
            ..Request::default()
        }
    };
    (options, (0..count).map(request).collect())
}

fn replayed(options: &Options, requests: &[Request], batch: usize) -> Outcome {
    let mut replay = Replay::new(options);
    for requests in requests.chunks(batch) {
        replay.push(&mut requests.to_vec()).unwrap();
    }
    replay.finish(NonZeroU64::MIN).unwrap().unwrap()
}

/// glibc's `random()`, straight from its definition.
fn draws() -> impl FnMut() -> u32 {
    let mut r = vec![123_456_789_u32];
    move || {
        loop {
            let i = r.len();
            r.push(match i {
                ..=30 => (16_807 * u64::from(r[i - 1]) % 2_147_483_647) as u32,
                31..=33 => r[i - 31],
                _ => r[i - 31].wrapping_add(r[i - 3]),
            });
            if i >= 344 {
                return r[i] >> 1;
            }
        }
    }
}

#[derive(Default)]
struct Object {
    size: u64,
    last_ms: u64,
    fetched_ms: u64,
    gaps: u64,
    requests: u64,
    replicas: HashSet<u32>,
}

impl Object {
    fn is_fresh(&mut self, options: &Options, request: &Request) -> bool {
        let is_stale = options.ttl
            && request.max_age >= 0
            && request.time_ms - self.fetched_ms > request.max_age as u64 * 1000;
        if is_stale {
            self.fetched_ms = request.time_ms;
        }
        !is_stale
    }
}

fn by_lru_list(options: &Options, requests: &[Request]) -> Descriptor {
    let begin = requests[0].time_ms / 1000 + options.prewarm_seconds;
    let (mut draw, mut header) = (draws(), Header::default());
    let mut list: Vec<(u64, Object)> = Vec::new();
    let mut reuses: BTreeMap<u64, Vec<(u64, u64, bool, u64)>> = BTreeMap::new();
    for request in requests.iter().filter(|request| request.size > 0) {
        let (counted, mut size) = (request.time_ms >= begin * 1000, request.size as u64);
        let place = list.iter().rposition(|(id, _)| *id == request.id);
        if place.is_some() || options.entry_percent.is_none_or(|percent| draw() % 100 < percent) {
            let new = || Object { fetched_ms: request.time_ms, ..Object::default() };
            let mut object = place.map_or_else(new, |place| list.remove(place).1);
            size = if place.is_none() || request.may_grow {
                size.max(object.size)
            } else {
                object.size
            };
            let fresh = object.is_fresh(options, request);
            if counted {
                header.distinct_bytes += size - object.size;
                object.requests += 1;
                object.replicas.insert(draw() & 1);
                if let Some(since) = place.map(|place| &list[place..]) {
                    let bytes: u64 = since.iter().map(|(_, other)| other.size).sum();
                    let (bytes, objects) = if since.is_empty() {
                        (0, 0)
                    } else {
                        (bytes + size, since.len() as u64 + 1)
                    };
                    let gap = (request.time_ms - object.last_ms) / 1000;
                    object.gaps += gap;
                    reuses.entry(gap).or_default().push((
                        bytes,
                        objects,
                        fresh,
                        size.max(request.bytes),
                    ));
                }
            }
            list.push((request.id, Object { size, last_ms: request.time_ms, ..object }));
        }
        if counted {
            header.requests += 1;
            header.bytes += request.bytes;
            header.inflation += size.saturating_sub(request.bytes);
        }
    }
    header.duration = requests.last().unwrap().time_ms / 1000 - begin;
    header.distinct_objects =
        requests.iter().map(|request| request.id).collect::<HashSet<_>>().len() as u64;
    if options.prewarm_seconds > 0 {
        let used = list.iter().filter(|(_, object)| object.last_ms > begin * 1000);
        (header.distinct_objects, header.distinct_bytes) =
            (used.clone().count() as u64, used.map(|(_, object)| object.size).sum());
    }
    let row = |(gap, reuses): (u64, Vec<(u64, u64, bool, u64)>)| {
        let at_both = list
            .iter()
            .map(|(_, object)| object)
            .filter(|object| object.replicas.len() == 2 && object.gaps / object.requests == gap);
        Row {
            gap,
            distance_mib: (reuses.iter().map(|reuse| reuse.0).sum::<u64>() / reuses.len() as u64)
                >> 20,
            distance_objects: reuses.iter().map(|reuse| reuse.1).sum::<u64>() / reuses.len() as u64,
            traffic: Traffic {
                requests: reuses.iter().filter(|reuse| reuse.2).count() as u64,
                bytes: reuses.iter().map(|reuse| reuse.3).sum(),
                transition_bytes: at_both.clone().map(|object| object.size).sum(),
                transition_requests: at_both.count() as u64,
            },
        }
    };
    Descriptor { header, rows: reuses.into_iter().map(row).collect() }
}

/// Returns the hits, and the bytes fetched from the origin. It knows nothing of distances.
fn by_lru_cache(
    options: &Options,
    requests: &[Request],
    capacity: u64,
    weight: fn(u64) -> u64,
) -> (u64, u64) {
    let begin_ms = (requests[0].time_ms / 1000 + options.prewarm_seconds) * 1000;
    let (mut draw, mut hits, mut origin) = (draws(), 0, 0);
    let mut admitted: HashMap<u64, Object> = HashMap::new();
    let (mut cache, mut used) = (VecDeque::<(u64, u64)>::new(), 0);
    for request in requests.iter().filter(|request| request.size > 0) {
        let counted = request.time_ms >= begin_ms;
        if !admitted.contains_key(&request.id)
            && options.entry_percent.is_some_and(|percent| draw() % 100 >= percent)
        {
            origin += u64::from(counted) * request.bytes.max(request.size as u64);
            continue;
        }
        let new =
            Object { size: request.size as u64, fetched_ms: request.time_ms, ..Object::default() };
        let object = admitted.entry(request.id).or_insert(new);
        let old_size = object.size;
        let mut place = cache.iter().rposition(|(id, _)| *id == request.id);
        if request.may_grow && request.size as u64 > object.size {
            object.size = request.size as u64;
            let newer: u64 =
                place.map_or(0, |place| cache.range(place + 1..).map(|(_, weight)| weight).sum());
            // It grows where it is, which may push it out.
            if let Some(pushed_out) = place.take_if(|_| newer + weight(object.size) > capacity) {
                used -= cache.drain(..=pushed_out).map(|(_, weight)| weight).sum::<u64>();
            }
        }
        let fresh = object.is_fresh(options, request);
        if counted {
            draw();
            hits += u64::from(place.is_some() && fresh);
            origin += if place.is_some() {
                object.size - old_size
            } else {
                request.bytes.max(object.size)
            };
        }
        used -= place.and_then(|place| cache.remove(place)).map_or(0, |(_, weight)| weight);
        cache.push_back((request.id, weight(object.size)));
        used += weight(object.size);
        while used > capacity {
            used -= cache.pop_front().unwrap().1;
        }
    }
    (hits, origin)
}

#[test]
fn descriptors_equal_those_of_an_lru_list() {
    for seed in 0..60 {
        let (options, requests) = case(seed);
        assert_eq!(
            replayed(&options, &requests, 1 + seed as usize * 37).descriptor,
            by_lru_list(&options, &requests),
            "seed {seed}"
        );
    }
}

#[test]
fn histograms_equal_an_lru_cache_of_each_size() {
    for seed in 100..140 {
        let (options, requests) = case(seed);
        let Outcome { descriptor: Descriptor { header, .. }, exact, .. } =
            replayed(&options, &requests, 100);
        let by_bytes =
            [1 << 10, 3 << 20, 16 << 20, 100 << 20, 768 << 20, LARGEST_OBJECT, 9 << 30, 3 << 40];
        let by_bytes =
            by_bytes.map(|size| (size, &exact.by_bytes, (|size| size) as fn(u64) -> u64));
        let by_objects = [1, 2, 30, 127, 2048]
            .map(|count| (count, &exact.by_objects, (|_| 1) as fn(u64) -> u64));
        for (capacity, buckets, weight) in by_bytes.into_iter().chain(by_objects) {
            let answer = Sizing::measured(header, buckets, exact.stack_bytes, false).at(capacity);
            let ours =
                (header.requests - answer.origin_requests as u64, answer.origin_bytes as u64);
            assert_eq!(
                ours,
                by_lru_cache(&options, &requests, capacity, weight),
                "seed {seed}, capacity {capacity}"
            );
            assert_eq!(answer.basis, Basis::Exact);
        }
        assert_eq!(exact.traffic.iter().map(|period| period.bytes).sum::<u64>(), header.bytes);
    }
}

#[test]
fn cache_age_is_the_time_that_it_takes_to_fill_the_cache() {
    // A thousand objects of 1 MiB in a cycle, two seconds apart.
    let request = |place: u64| Request {
        time_ms: place * 2000,
        id: place % 1000,
        size: 1 << 20,
        bytes: 1 << 20,
        ..Request::default()
    };
    let Outcome { descriptor, exact, .. } =
        replayed(&Options::default(), &(0..3000).map(request).collect::<Vec<_>>(), 64);
    let sizing = Sizing::measured(descriptor.header, &exact.by_bytes, exact.stack_bytes, false);
    assert_eq!(sizing.at(992 << 20).age_seconds, Some(2000.0));
    assert_eq!(
        (sizing.at(996 << 20).basis, sizing.at(1 << 30).fills),
        (Basis::Interpolated, false)
    );
}

#[test]
fn storelog_ties_sort_as_text() {
    let request = |size| Request { size, bytes: 1000, ..Request::default() };
    let options = Options { ties: Ties::Storelog, ..Options::default() };
    assert_eq!(
        replayed(&options, &[request(10), request(100), request(9)], 1)
            .descriptor
            .header
            .distinct_bytes,
        100
    );
}

#[test]
fn requests_out_of_order_are_refused() {
    let mut replay = Replay::new(&Options::default());
    replay.push(&mut [Request { time_ms: 2, ..Request::default() }]).unwrap();
    assert_eq!(
        replay.push(&mut [Request { time_ms: 1, ..Request::default() }]),
        Err(ReplayError::OutOfOrder)
    );
}

#[test]
fn memory_follows_objects_and_not_requests() {
    const OBJECTS: u64 = 1_000_000;
    let mut replay = Replay::new(&Options::default());
    for batch in 0..3 * OBJECTS / 1000 {
        let request = |place: u64| Request {
            time_ms: place,
            id: place % OBJECTS,
            size: 1,
            ..Request::default()
        };
        replay
            .push(&mut (batch * 1000..(batch + 1) * 1000).map(request).collect::<Vec<_>>())
            .unwrap();
        let objects = OBJECTS.min((batch + 1) * 1000);
        assert!(
            objects < OBJECTS / 2
                || replay.memory_with(0) as u64 <= objects * BYTES_PER_OBJECT.end(),
            "{objects}"
        );
    }
}
