//! A replay, through its public interface and against plain models.

mod calibration;
mod cdn;
mod explanations;
mod forecasts;
mod large_plans;
mod machines;
mod models;
mod naive;
mod nights;
mod oversized;
mod plans;
mod post;
mod shards;
mod simulations;

use std::num::NonZeroU64;

use fd_core::TooLarge;
use fd_core::curve::{Answer, Basis, Fleet, LRU, MeasuredClass, Measurements, MissCurve};
use fd_core::replay::{BYTES_PER_OBJECT, Options, Outcome, Replay};
use fd_core::tables::{BY_BYTES, BY_OBJECTS, COUNTED, HISTOGRAM, HistogramRow, TABLES};
use fd_core::trace::{ReplayError, Request, Ties};
use models::{Served, by_lru_cache, by_lru_list};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

const LARGEST_OBJECT: u64 = 1 << 33;

/// Random options, and a log with ties, ranges, changing sizes and requests with no size.
fn random_case(seed: u64) -> (Options, Vec<Request>) {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let options = Options {
        prewarm_seconds: [0, 0, 30][random.random_range(0..3)],
        ttl: random.random(),
        entry_percent: random.random_bool(0.4).then(|| random.random_range(10..100)),
        ..Options::default()
    };
    // A long case makes the stack compact itself and the table of ids grow.
    let is_long = seed.is_multiple_of(5);
    let count = if is_long { 12_000 } else { 500 };
    let objects = if is_long { 9000.0 } else { 60.0 };
    let may_grow = random.random_bool(0.3);
    let mut time_ms = 1_700_000_000_000;
    let mut requests = Vec::new();
    for tiebreak in 0..count {
        time_ms += [0, 0, 300, 2000][random.random_range(0..4)];
        let rank = (random.random::<f64>().powi(2) * objects) as u64;
        let usual_size = usual_size(rank) as i64;
        let size = match random.random_range(0..20_usize) {
            0 => 0,
            1 => usual_size + 1000,
            _ => usual_size,
        };
        let is_range = random.random_bool(0.3);
        let bytes = if is_range { random.random_range(0..=usual_size) } else { usual_size + 200 };
        requests.push(Request {
            time_ms,
            id: rank << 48,
            size,
            bytes: bytes as u64,
            tiebreak,
            max_age: [-1, 0, 5, 60][random.random_range(0..4)],
            may_grow: may_grow && size > 0,
            ..Request::default()
        });
    }
    (options, requests)
}

fn usual_size(rank: u64) -> u64 {
    if rank == 17 { LARGEST_OBJECT } else { 1 + (rank * 7919 % 1000).pow(2) * 5 }
}

/// A request that is sent its whole object.
fn request(time_ms: u64, id: u64, size: u64) -> Request {
    Request { time_ms, id, size: size as i64, bytes: size, ..Request::default() }
}

fn try_replay(
    options: &Options,
    requests: &[Request],
    push_len: usize,
    sample_weight: u64,
) -> Result<Option<Outcome>, ReplayError> {
    let mut replay = Replay::new(options, NonZeroU64::new(sample_weight).unwrap());
    for requests in requests.chunks(push_len) {
        replay.push(&mut requests.to_vec())?;
    }
    replay.finish()
}

fn replayed(options: &Options, requests: &[Request], push_len: usize) -> Outcome {
    try_replay(options, requests, push_len, 1).unwrap().unwrap()
}

fn measured<'a>(outcome: &'a Outcome, options: &Options) -> Measurements<'a> {
    Measurements::new(vec![MeasuredClass::of_outcome(outcome, 1)], options)
}

fn curve(outcome: &Outcome, options: &Options, spec: &str) -> MissCurve {
    let measurements = measured(outcome, options);
    measurements.curve(&measurements.classes[0], spec)
}

fn at(curve: &MissCurve, size: u64) -> Answer {
    Fleet::of_one(curve).answer(&[size])
}

fn histogram(outcome: &Outcome, unit: &'static str) -> impl Iterator<Item = HistogramRow> {
    outcome.tables.rows(&HISTOGRAM).filter(move |row| &*row.unit == unit)
}

/// Each five minutes' start, requests and bytes.
fn traffic(outcome: &Outcome) -> Vec<[u64; 3]> {
    outcome
        .tables
        .rows(&COUNTED.traffic)
        .map(|row| [row.start.second(), row.requests, row.bytes])
        .collect()
}

#[test]
fn descriptors_equal_those_of_an_lru_list() {
    for seed in 0..60 {
        let (options, requests) = random_case(seed);
        let outcome = replayed(&options, &requests, 1 + seed as usize * 37);
        assert_eq!(outcome.descriptor, Some(by_lru_list(&options, &requests)), "seed {seed}");
    }
}

fn assert_equals_lru_caches(unit: &'static str, capacities: &[u64], room_for: fn(u64) -> u64) {
    for seed in 100..140 {
        let (options, requests) = random_case(seed);
        // TTLs and entry by chance are simulated, and tested with the other models.
        let options = Options { ttl: false, entry_percent: None, ..options };
        let outcome = replayed(&options, &requests, 100);
        let header = outcome.descriptor.as_ref().unwrap().header;
        for &capacity in capacities {
            let fitting = || histogram(&outcome, unit).filter(|row| row.distance <= capacity);
            let served = Served {
                hits: fitting().map(|row| row.requests).sum(),
                origin_bytes: header.bytes + header.inflation
                    - fitting().map(|row| row.bytes).sum::<u64>(),
            };
            let expected = by_lru_cache(options.prewarm_seconds, &requests, capacity, room_for);
            assert_eq!(served, expected, "seed {seed}, capacity {capacity}");
        }
    }
}

#[test]
fn the_histogram_by_bytes_equals_an_lru_cache_of_each_size() {
    let capacities =
        [1 << 10, 3 << 20, 16 << 20, 100 << 20, 768 << 20, LARGEST_OBJECT, 9 << 30, 3 << 40];
    assert_equals_lru_caches(BY_BYTES, &capacities, |size| size);
}

#[test]
fn the_histogram_by_objects_equals_an_lru_cache_of_each_count() {
    assert_equals_lru_caches(BY_OBJECTS, &[1, 2, 30, 127, 2048], |_| 1);
}

#[test]
fn the_histogram_has_the_descriptors_hits_under_any_options() {
    for seed in 100..140 {
        let (options, requests) = random_case(seed);
        let outcome = replayed(&options, &requests, 100);
        let rows = by_lru_list(&options, &requests).rows;
        let hits: u64 = rows.iter().map(|row| row.traffic.requests).sum();
        assert_eq!(
            histogram(&outcome, BY_BYTES).map(|row| row.requests).sum::<u64>(),
            hits,
            "seed {seed}"
        );
    }
}

#[test]
fn traffic_adds_up_to_the_header() {
    for seed in 100..140 {
        let (options, requests) = random_case(seed);
        let outcome = replayed(&options, &requests, 100);
        let bytes: u64 = traffic(&outcome).iter().map(|[_, _, bytes]| bytes).sum();
        assert_eq!(bytes, outcome.descriptor.unwrap().header.bytes, "seed {seed}");
    }
}

#[test]
fn traffic_has_a_weighted_row_for_each_period_with_a_counted_request() {
    let requests =
        [request(1, 1, 5), request(299_999, 2, 6), request(300_000, 3, 0), request(600_000, 1, 5)];
    let outcome = try_replay(&Options::default(), &requests, 4, 10).unwrap().unwrap();
    assert_eq!(traffic(&outcome), [[0, 20, 110], [600, 10, 50]]);
}

#[test]
fn the_length_of_pushes_changes_nothing() {
    for seed in 0..10 {
        let (mut options, requests) = random_case(seed);
        options.serial_info = true;
        let at_once = replayed(&options, &requests, requests.len());
        assert!(replayed(&options, &requests, 1) == at_once, "seed {seed}");
    }
}

#[test]
fn a_request_that_may_grow_from_no_size_is_a_use_at_the_size_given_before() {
    let not_modified = |time_ms, id| Request { may_grow: true, ..request(time_ms, id, 0) };
    let as_logged = [
        not_modified(0, 1),
        not_modified(1, 1),
        request(2, 1, 50),
        request(3, 2, 9),
        not_modified(4, 1),
    ];
    let spelled_out =
        [request(2, 1, 50), request(3, 2, 9), Request { bytes: 0, ..request(4, 1, 50) }];
    for push_len in [1, 5] {
        assert_eq!(
            replayed(&Options::default(), &as_logged, push_len),
            replayed(&Options::default(), &spelled_out, 3)
        );
    }
}

#[test]
fn a_replay_gives_the_declared_tables() {
    let options =
        Options { models: vec!["fifo".parse().unwrap()], prewarm_seconds: 1, ..Options::default() };
    let mut outcome = replayed(&options, &[request(0, 1, 1), request(1000, 1, 1)], 1);
    for table in TABLES {
        assert!(outcome.tables.take(table).is_some(), "{}", table.name);
    }
    assert_eq!(outcome.tables, Default::default());
}

#[test]
fn an_object_is_credited_to_the_serial_of_its_first_counted_request() {
    let options = Options { serial_info: true, prewarm_seconds: 1, ..Options::default() };
    let requests =
        [1, 2, 3].map(|serial| Request { serial, ..request(serial as u64 * 1000, 7, 10) });
    let serial_info = replayed(&options, &requests, 3).serial_info;
    assert_eq!(serial_info.unwrap(), "2 1 10 1 1 10\n3 1 10 1 0 0\n");
}

/// The second at which a log of the seconds 100 and 200 is counted from, with 30 of pre-warming.
fn counted_from(prewarm_from: Option<u64>) -> u64 {
    let options = Options { prewarm_seconds: 30, prewarm_from, ..Options::default() };
    let requests = [request(100_500, 1, 1), request(200_000, 1, 1)];
    replayed(&options, &requests, 2).summary.times.unwrap().counted_from
}

#[test]
fn prewarming_runs_from_the_first_request() {
    assert_eq!(counted_from(None), 130);
}

#[test]
fn prewarming_runs_from_the_start_time_if_asked() {
    assert_eq!(counted_from(Some(90)), 120);
}

#[test]
fn counting_never_begins_before_the_first_request() {
    assert_eq!(counted_from(Some(0)), 100);
}

#[test]
fn a_log_with_no_counted_request_has_no_descriptor() {
    let options = Options { prewarm_seconds: 1, ..Options::default() };
    assert_eq!(replayed(&options, &[request(0, 1, 1), request(5000, 1, 0)], 2).descriptor, None);
    assert_eq!(try_replay(&options, &[request(0, 1, 0)], 1, 1), Ok(None));
}

/// A thousand objects of 1 MiB in a cycle, two seconds apart.
fn cycle_at(size: u64) -> Answer {
    let requests: Vec<_> = (0..3000).map(|at| request(at * 2000, at % 1000, 1 << 20)).collect();
    let options = Options::default();
    at(&curve(&replayed(&options, &requests, 64), &options, LRU), size)
}

#[test]
fn cache_age_is_the_time_that_it_takes_to_fill_the_cache() {
    assert_eq!(cycle_at(992 << 20).age_seconds, Some(2000.0));
}

#[test]
fn a_size_inside_a_bucket_is_interpolated() {
    assert_eq!(cycle_at(996 << 20).basis, Basis::Interpolated);
}

#[test]
fn a_cache_larger_than_the_footprint_does_not_fill() {
    assert!(!cycle_at(1 << 30).fills);
}

#[test]
fn storelog_ties_sort_as_text_across_pushes() {
    let tied = |size| Request { size, bytes: 1000, ties: Ties::Storelog, ..Request::default() };
    let outcome = replayed(&Options::default(), &[10, 100, 9].map(tied), 1);
    // The object keeps the size of whichever request came first.
    assert_eq!(outcome.descriptor.unwrap().header.distinct_bytes, 100);
}

#[test]
fn requests_out_of_order_are_refused() {
    let mut replay = Replay::new(&Options::default(), NonZeroU64::MIN);
    replay.push(&mut [request(2, 0, 0)]).unwrap();
    assert_eq!(replay.push(&mut [request(1, 0, 0)]), Err(ReplayError::OutOfOrder));
}

#[test]
fn bytes_beyond_64_bits_are_refused() {
    let huge = Request { bytes: u64::MAX, ..request(0, 1, 1) };
    assert_eq!(try_replay(&Options::default(), &[huge, huge], 2, 1), Err(TooLarge.into()));
}

#[test]
fn an_object_that_a_simulated_cache_cannot_count_is_refused() {
    let options = Options { models: vec!["fifo".parse().unwrap()], ..Options::default() };
    let with_weight = |weight| try_replay(&options, &[request(0, 1, 1 << 49)], 1, weight).map(drop);
    assert_eq!(with_weight(31), Ok(()));
    assert_eq!(with_weight(32), Err(ReplayError::TooLargeToSimulate));
}

#[test]
fn memory_follows_objects_and_not_requests() {
    const OBJECTS: u64 = 1_000_000;
    const PUSH_LEN: u64 = 1000;
    let mut replay = Replay::new(&Options::default(), NonZeroU64::MIN);
    for first in (0..3 * OBJECTS).step_by(PUSH_LEN as usize) {
        let end = first + PUSH_LEN;
        let mut requests: Vec<_> = (first..end).map(|at| request(at, at % OBJECTS, 1)).collect();
        replay.push(&mut requests).unwrap();
        // In a small replay, fixed costs hide the cost of an object.
        let objects = OBJECTS.min(end);
        if objects >= OBJECTS / 2 {
            assert!(replay.memory_with(0) as u64 <= objects * BYTES_PER_OBJECT.end(), "{objects}");
        }
    }
}

#[test]
fn the_number_of_threads_changes_nothing() {
    for seed in 0..4 {
        // Ten cases end to end, each with some objects of its own, fill many segments of the stack.
        let mut requests: Vec<Request> = Vec::new();
        for part in 0..10 {
            let start_ms = requests.last().map_or(0, |last| last.time_ms - 1_700_000_000_000);
            requests.extend(random_case(50 * seed + 5 * part).1.into_iter().map(|request| {
                Request {
                    time_ms: start_ms + request.time_ms,
                    id: request.id + part % 4,
                    hit: Some(request.tiebreak % 3 > 0),
                    may_grow: request.tiebreak % 7 == 0,
                    ..request
                }
            }));
        }
        let (options, _) = random_case(seed);
        let options =
            Options { models: vec!["sieve".parse().unwrap()], serial_info: true, ..options };
        let one_by_one = replayed(&options, &requests, 500);
        for threads in [2, 3, 16] {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            let shared = pool.install(|| replayed(&options, &requests, requests.len()));
            assert!(shared == one_by_one, "seed {seed}, {threads} threads");
        }
    }
}
