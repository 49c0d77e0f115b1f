//! Each policy and option against naive lists, over the whole log and over its warm part.

use std::collections::BTreeMap;
use std::num::NonZeroU64;

use fd_core::cache::{Ladder, SingleCache};
use fd_core::curve::{Basis, Fleet, HitTarget, LRU, MeasuredClass, Measurements, MissCurve};
use fd_core::replay::{CountingSettings, Options, Outcome};
use fd_core::trace::Request;
use fd_core::traffic::{Warming, Window};
use fd_settings::Settings;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::naive::{self, Rules, Verdict};
use crate::{at, curve, measured, replayed, request, try_replay};

pub const POLICIES: [&str; 4] = ["lru", "fifo", "sieve", "s3fifo"];
const SIZES: [u64; 5] = [900, 20_000, 70_000, 400_000, 1 << 30];

/// Every option is on in a third of the cases.
fn random_rules(seed: u64) -> Rules {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let mut maybe =
        |choices: &[u64]| random.random_ratio(1, 3).then(|| *choices.choose(&mut random).unwrap());
    let policy = POLICIES[seed as usize % POLICIES.len()];
    Rules {
        policy,
        admit: maybe(&[2, 3]).unwrap_or(1),
        min_uses: maybe(&[2, 3]).filter(|_| policy == "lru").unwrap_or(1),
        chance_percent: maybe(&[0, 25, 50]),
        max_object: maybe(&[700, 2000]),
        overhead: maybe(&[1, 300]).unwrap_or(0),
        block: maybe(&[100, 512]),
        idle_seconds: maybe(&[30, 400]),
        usable_percent: maybe(&[57, 85]),
        ttl: maybe(&[1]).is_some(),
        ttl_seconds: maybe(&[0, 9, 200]),
        counts_whole_seconds: maybe(&[1]).is_some(),
        refetches: maybe(&[1]).is_some(),
        passes_ranges: maybe(&[1]).is_some(),
        max_objects: maybe(&[1, 12, 60]),
        age_header: None,
        ram: maybe(&[1500, 12_000, 50_000]),
    }
}

/// It has ties, ranges, TTLs, objects that grow, and requests with no size. The catalogue drifts, so
/// larger sizes fill later.
fn random_log(seed: u64, count: u64) -> Vec<Request> {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let may_grow = random.random();
    let mut time_ms = 1_700_000_000_000;
    let any = |place: u64| {
        time_ms += [0, 500, 1000, 9000][random.random_range(0..4)];
        let id = (random.random::<f64>().powi(3) * 150.0) as u64 + place * 200 / count;
        let usual_size = if id % 40 == 7 { 30_000 } else { 1 + id * 7919 % 2000 };
        let size = match random.random_range(0..30) {
            0 => 0,
            1 => usual_size + random.random_range(0..500),
            _ => usual_size,
        };
        let is_range = random.random_ratio(1, 4);
        Request {
            is_range,
            bytes: if is_range { random.random_range(0..usual_size + 50) } else { size },
            tiebreak: place as i64,
            max_age: [-1, 0, 20, 300][random.random_range(0..4)],
            may_grow: may_grow && size > 0,
            ..request(time_ms, id, size)
        }
    };
    (0..count).map(any).collect()
}

fn simulating(rules: &Rules) -> Options {
    Options {
        models: vec![rules.spec().parse().unwrap()],
        ladder: Some(Ladder::Given(SIZES.into())),
        ttl: rules.ttl,
        ..Options::default()
    }
}

/// It begins half way through the counted requests.
fn second_half(outcome: &Outcome, options: &Options) -> Window {
    let measurements = measured(outcome, options);
    let clock = measurements.clock().unwrap();
    let seconds = options.prewarm_seconds + clock.counted_seconds() / 2;
    Window::warm(clock, Warming::Seconds(seconds)).unwrap()
}

#[track_caller]
fn assert_gives(curve: &MissCurve, size: u64, verdicts: &[Verdict], from: u64, case: &str) {
    let counted = || verdicts.iter().filter(|verdict| verdict.time_ms >= from * 1000);
    let misses = counted().filter(|verdict| !verdict.is_hit).count();
    let bytes: u64 = counted().map(|verdict| verdict.origin_bytes).sum();
    let answer = at(curve, size);
    assert_eq!(curve.demand.requests, counted().count() as f64, "{case}");
    assert_eq!(
        (answer.origin.requests, answer.origin.bytes),
        (misses as f64, bytes as f64),
        "{case} at {size}"
    );
    assert!(answer.basis.is_exact(), "{case} at {size}: {:?}", answer.basis);
    if let Some(devices) = answer.devices {
        let written: u64 = counted().map(|verdict| verdict.written_bytes).sum();
        let ram_hits = counted().filter(|verdict| verdict.is_ram_hit).count();
        let found = (devices.written_bytes, devices.ram_hits.unwrap_or(0.0));
        assert_eq!(found, (written as f64, ram_hits as f64), "{case} at {size}");
    }
}

#[track_caller]
fn assert_load(warm: &MissCurve, size: u64, verdicts: &[Verdict], case: &str) {
    let window = warm.window().unwrap();
    let (from, period_seconds) = (window.start, window.clock.period_seconds);
    let period_of = |verdict: &Verdict| verdict.time_ms / 1000 / period_seconds;
    let last = period_of(verdicts.last().unwrap());
    let mut bytes: BTreeMap<u64, u64> =
        (from / period_seconds..=last).map(|period| (period, 0)).collect();
    for verdict in verdicts {
        bytes.entry(period_of(verdict)).and_modify(|sum| *sum += verdict.origin_bytes);
    }
    let mut rates: Vec<_> =
        bytes.values().map(|bytes| *bytes as f64 * 8.0 / period_seconds as f64).collect();
    rates.sort_by(f64::total_cmp);
    let p95 = rates[(rates.len() * 95).div_ceil(100) - 1];
    let load = at(warm, size).warm.unwrap();
    assert!((load.peak_bits_per_second - rates[rates.len() - 1]).abs() < 1e-6, "{case} at {size}");
    assert!((load.p95_bits_per_second - p95).abs() < 1e-6, "{case} at {size}");
    assert!(load.is_load_exact());
}

#[test]
fn every_model_equals_naive_lists_in_all_and_when_warm() {
    for seed in 0..160 {
        let rules = random_rules(seed);
        let case = format!("seed {seed}, {rules:?}");
        // Short logs have short periods, and the longest need two turns.
        let count = if seed < 4 { 40_000 } else { [300, 1500, 6000][seed as usize % 3] };
        let mut requests = random_log(seed, count);
        requests.push(request(requests[requests.len() - 1].time_ms + 1, 0, 1));
        let prewarm_seconds = [0, 0, 0, 0, 100][seed as usize % 5];
        let options = Options { prewarm_seconds, ..simulating(&rules) };
        let outcome = replayed(&options, &requests, 1 + seed as usize * 13);
        let whole = curve(&outcome, &options, &rules.spec());
        let window = second_half(&outcome, &options);
        let warm = whole.within(&window).unwrap();
        for size in SIZES {
            let verdicts = naive::serve(&rules, &requests, size);
            assert_gives(&whole, size, &verdicts, window.clock.counted_from, &case);
            assert_gives(&warm, size, &verdicts, window.start, &case);
            assert_load(&warm, size, &verdicts, &case);
            assert_eq!(at(&warm, size).devices.unwrap().ram_hits.is_some(), rules.ram.is_some());
            let most_objects = verdicts.iter().map(|verdict| verdict.objects_held).max().unwrap();
            assert_eq!(
                at(&whole, size).objects.unwrap_or(0.0),
                most_objects as f64,
                "{case} at {size}"
            );
        }
    }
}

#[test]
fn a_single_cache_gives_each_verdict_of_the_naive_lists() {
    for seed in 200..260 {
        let rules = random_rules(seed);
        let requests = random_log(seed, 1500);
        let expected = naive::serve(&rules, &requests, 70_000);
        let options = simulating(&rules);
        let mut cache = SingleCache::new(
            &options.models[0],
            70_000,
            options.shards,
            options.run_rules(),
            NonZeroU64::MIN,
        );
        let mut verdicts = Vec::new();
        requests
            .chunks(seed as usize - 199)
            .for_each(|chunk| cache.serve(chunk, &mut verdicts).unwrap());
        assert!(verdicts.iter().map(Option::is_some).eq(requests.iter().map(Request::has_size)));
        assert!(
            verdicts
                .into_iter()
                .flatten()
                .map(|one| (one.is_hit, one.fetched_bytes))
                .eq(expected.iter().map(|one| (one.is_hit, one.origin_bytes))),
            "seed {seed}"
        );
    }
}

#[test]
fn the_stack_is_exact_when_warm_at_powers_of_two_and_ladder_sizes() {
    let rules = Rules { policy: "lru", ..Rules::default() };
    for seed in 0..12 {
        let requests = random_log(seed, [300, 6000][seed as usize % 2]);
        let mut requests: Vec<_> =
            requests.into_iter().map(|one| Request { may_grow: false, ..one }).collect();
        requests.push(request(requests[requests.len() - 1].time_ms + 1, 0, 1));
        let options =
            Options { ladder: Some(Ladder::Given(vec![24_576, 98_304])), ..Options::default() };
        let outcome = replayed(&options, &requests, 100);
        let window = second_half(&outcome, &options);
        let warm = curve(&outcome, &options, LRU).within(&window).unwrap();
        for size in (0..24).map(|power| 1 << power).chain([24_576, 98_304]) {
            if size < outcome.summary.exact_from && size >= outcome.summary.smallest_object {
                assert_eq!(at(&warm, size).basis, Basis::LowerBound);
                continue;
            }
            let verdicts = naive::serve(&rules, &requests, size);
            assert_gives(&warm, size, &verdicts, window.start, &format!("seed {seed}"));
            assert_load(&warm, size, &verdicts, &format!("seed {seed}"));
        }
        assert_eq!(at(&warm, 49_152).basis, Basis::Interpolated);
    }
}

#[test]
fn the_stack_says_about_how_many_objects_a_size_holds() {
    let rules = Rules { policy: "lru", ..Rules::default() };
    let mut random = ChaCha8Rng::seed_from_u64(1);
    let any = |place: u64| {
        let id = (random.random::<f64>().powi(3) * 3000.0) as u64;
        // Popular objects are smaller, so the mean size would not do.
        request(place * 100, id, 1 + id + id * 7919 % 500)
    };
    let requests: Vec<_> = (0..20_000).map(any).collect();
    let options = Options::default();
    let whole = curve(&replayed(&options, &requests, 1000), &options, LRU);
    for size in [100_000, 400_000, 2_000_000, 1 << 30] {
        let held = naive::serve(&rules, &requests, size).last().unwrap().objects_held as f64;
        let said = at(&whole, size).objects.unwrap();
        assert!((said / held - 1.0).abs() < 0.1, "{said} for {held} at {size}");
    }
}

#[test]
fn the_runs_ttl_and_entry_probability_are_simulated_for_lru() {
    let settings =
        CountingSettings::from_pairs([("ttl", "true"), ("entry-probability", "25")]).unwrap();
    let rules = Rules { policy: "lru", chance_percent: Some(25), ttl: true, ..Rules::default() };
    let requests = random_log(1, 3000);
    let options = settings.options(None).unwrap();
    let whole = curve(&replayed(&options, &requests, 100), &options, LRU);
    for size in [4096, 49_152, 1 << 17, 1 << 40] {
        assert_gives(&whole, size, &naive::serve(&rules, &requests, size), 0, "lru");
    }
}

#[test]
fn the_automatic_ladder_and_its_results_do_not_depend_on_pushes_or_on_other_models() {
    let requests = random_log(2, 70_000);
    let models = POLICIES.map(|policy| policy.parse().unwrap());
    let all =
        Options { models: models.to_vec(), ladder: Some(Ladder::Automatic), ..Options::default() };
    let at_once = replayed(&all, &requests, requests.len());
    assert!(replayed(&all, &requests, 77) == at_once);
    let alone = replayed(&Options { models: models[2..3].into(), ..all.clone() }, &requests, 1000);
    let [alone, together] = [&alone, &at_once].map(|outcome| curve(outcome, &all, "sieve"));
    let sizes: Vec<_> = together.point_sizes().collect();
    assert!(sizes.iter().all(|size| at(&alone, *size) == at(&together, *size)));
    let footprint = at_once.summary.stack_bytes;
    assert!((footprint / 4096..footprint / 2048).contains(&sizes[1]), "{sizes:?}");
    assert_eq!(sizes.last(), Some(&footprint));
}

/// A thousand objects of 1 KiB in a cycle, a second apart, in a FIFO.
fn cycle(sizes: &[u64], sample_weight: u64) -> (MissCurve, Window) {
    let requests: Vec<_> = (0..6000).map(|at| request(at * 1000, at % 1000, 1024)).collect();
    let options = Options {
        ladder: Some(Ladder::Given(sizes.into())),
        ..simulating(&Rules { policy: "fifo", ..Rules::default() })
    };
    let outcome = try_replay(&options, &requests, 100, sample_weight).unwrap().unwrap();
    let measurements =
        Measurements::new(vec![MeasuredClass::of_outcome(&outcome, sample_weight)], &options);
    (measurements.curve(&measurements.classes[0], "fifo"), second_half(&outcome, &options))
}

#[test]
fn only_a_simulated_size_is_exact() {
    let (fifo, _) = cycle(&[100 << 10, 200 << 10], 1);
    let bases = [50, 100, 150, 500, 1000, 5000].map(|kib| at(&fifo, kib << 10).basis);
    use Basis::{Interpolated, Rough, Simulated};
    assert_eq!(bases, [Rough, Simulated, Interpolated, Rough, Simulated, Simulated]);
}

#[test]
fn a_simulated_cache_has_an_age_and_a_time_of_filling() {
    let (fifo, window) = cycle(&[100 << 10, 900 << 10], 1);
    assert_eq!(at(&fifo, 100 << 10).age_seconds, Some(100.0));
    assert_eq!([900, 1000].map(|kib| at(&fifo, kib << 10).fills), [true, false]);
    let early = fifo.within(&Window::warm(&window.clock, Warming::Seconds(600)).unwrap()).unwrap();
    assert_eq!([100, 900].map(|kib| at(&early, kib << 10).is_still_filling()), [false, true]);
    assert!(!at(&fifo.within(&window).unwrap(), 900 << 10).is_still_filling());
}

#[test]
fn a_target_is_met_at_a_simulated_size_or_between_two() {
    let (fifo, window) = cycle(&[800 << 10], 1);
    let warm = fifo.within(&window).unwrap();
    let smallest_for =
        |curve, ratio| Fleet::of_one(curve).equal_size_for(HitTarget::of_requests(ratio));
    assert_eq!(smallest_for(&warm, 1.0), Some(1000 << 10));
    assert_eq!(smallest_for(&warm, 0.5), Some(904 << 10));
    assert_eq!(smallest_for(&fifo, 0.9), None);
}

#[test]
fn a_sample_is_served_by_its_share_of_the_cache() {
    let (fifo, _) = cycle(&[9000 << 10, 10_000 << 10], 10);
    assert_eq!(
        [9000, 10_000].map(|kib| at(&fifo, kib << 10).origin.requests),
        [60_000.0, 10_000.0]
    );
}
