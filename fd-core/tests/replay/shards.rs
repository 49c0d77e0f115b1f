//! A class in shards, against a naive site that has a cache for each.

use std::num::NonZeroU64;

use fd_core::cache::Ladder;
use fd_core::curve::{Basis, Devices, Fleet, LRU, MeasuredClass, Measurements};
use fd_core::replay::{Options, Outcome, Replay, Site};
use fd_core::tables::{COUNTED, OBJECTS, PREWARM, REUSES, SIMULATED, TABLES};
use fd_core::trace::{Request, Shards, TrueTotal};
use fd_core::traffic::{Classes, Traffic, Warming, Window};

use crate::naive::{Rules, serve};
use crate::{at, curve, measured, random_case, replayed, request};

fn of_shard(options: &Options, requests: &[Request], shard: u64) -> Vec<Request> {
    requests.iter().filter(|request| options.shards.of(request.id) == shard).copied().collect()
}

fn in_shards(options: &Options, requests: &[Request], weight: u64) -> Outcome {
    let weight = NonZeroU64::new(weight).unwrap();
    let mut site = Site::new(options, weight);
    for shard in 0..options.shards.count() {
        let mut replay = Replay::new(options, weight);
        replay.begin_class_at(requests[0].time_ms);
        replay.push(&mut of_shard(options, requests, shard)).unwrap();
        if let Some(sums) = replay.finish_shard().unwrap() {
            site.add(sums).unwrap();
        }
    }
    site.finish().unwrap().unwrap()
}

#[test]
fn a_site_of_one_shard_has_what_its_replay_alone_has() {
    for seed in 0..40 {
        let (options, requests) = random_case(seed);
        let options = Options {
            models: vec!["fifo".parse().unwrap()],
            serial_info: true,
            classes: [Classes::One, Classes::Named][seed as usize % 2],
            ..options
        };
        let mut site = in_shards(&options, &requests, 1);
        let mut alone = replayed(&options, &requests, 100);
        for table in TABLES {
            assert!(
                site.tables.take(table) == alone.tables.take(table),
                "seed {seed}: {}",
                table.name
            );
        }
        assert_eq!(site, alone, "seed {seed}");
    }
}

#[test]
fn what_needs_no_cache_is_the_same_in_any_number_of_shards() {
    for seed in 0..30 {
        let (options, requests) = random_case(seed);
        let options = Options { entry_percent: None, serial_info: true, ..options };
        let whole = replayed(&options, &requests, 100);
        let shards = Shards::about([2, 7, 200][seed as usize % 3]);
        let site = in_shards(&Options { shards, ..options }, &requests, 1);
        for tables in [&COUNTED, &PREWARM] {
            assert!(site.tables.rows(&tables.periods).eq(whole.tables.rows(&tables.periods)));
            assert!(site.tables.rows(&tables.traffic).eq(whole.tables.rows(&tables.traffic)));
        }
        assert!(site.tables.rows(&OBJECTS).eq(whole.tables.rows(&OBJECTS)), "seed {seed}");
        let unmeasured = |outcome: &Outcome| {
            let cells =
                outcome.tables.rows(&REUSES).map(|row| (row.start, row.requests, row.gap_ms));
            let descriptor = outcome.descriptor.as_ref().unwrap();
            let rows = descriptor
                .rows
                .iter()
                .map(|row| (row.gap, row.traffic.requests, row.traffic.bytes));
            (cells.collect::<Vec<_>>(), descriptor.header, rows.collect::<Vec<_>>())
        };
        assert!(unmeasured(&site) == unmeasured(&whole), "seed {seed}");
        assert_eq!(
            (site.summary.times, site.serial_info),
            (whole.summary.times, whole.serial_info)
        );
    }
}

#[test]
fn each_model_equals_a_naive_site_in_all_and_in_the_warm_part() {
    let sizes = [3 << 20, 16 << 20, 100 << 20, 1 << 30, 1 << 40];
    let mut exact_answers = 0;
    for seed in (1..40).filter(|seed| seed % 5 > 0) {
        let (options, requests) = random_case(seed);
        let policy = ["lru", "fifo", "sieve", "s3fifo"][seed as usize % 4];
        let ram = (policy != LRU && seed % 2 == 1).then_some(2 << 20);
        let rules = Rules { policy, ttl: options.ttl, ram, ..Rules::default() };
        let is_stack = policy == LRU && !options.ttl;
        let options = Options {
            entry_percent: None,
            models: Vec::from_iter((!is_stack).then(|| rules.spec().parse().unwrap())),
            ladder: (seed % 3 > 0).then(|| Ladder::Given(sizes.into())),
            shards: Shards::about([2, 3, 16][seed as usize % 3]),
            ..options
        };
        let outcome = in_shards(&options, &requests, 1);
        let counted = curve(&outcome, &options, &rules.spec());
        let window =
            Window::warm(measured(&outcome, &options).clock().unwrap(), Warming::Usual).unwrap();
        let warm = counted.within(&window).unwrap();
        for size in sizes {
            let shards = 0..options.shards.count();
            let verdicts: Vec<_> = shards
                .flat_map(|shard| {
                    serve(
                        &rules,
                        &of_shard(&options, &requests, shard),
                        size / options.shards.count(),
                    )
                })
                .collect();
            for (curve, start) in
                [(&counted, outcome.summary.times.unwrap().counted_from), (&warm, window.start)]
            {
                let later = verdicts.iter().filter(|verdict| verdict.time_ms / 1000 >= start);
                let written: u64 = later.clone().map(|verdict| verdict.written_bytes).sum();
                let ram_hits = later.clone().filter(|verdict| verdict.is_ram_hit).count();
                let origin: Traffic = later
                    .map(|verdict| Traffic {
                        requests: (!verdict.is_hit).into(),
                        bytes: verdict.origin_bytes,
                    })
                    .sum();
                let answer = Fleet::of_one(curve).at(size);
                if answer.basis == Basis::Simulated && !is_stack {
                    let Devices { written_bytes, ram_hits: found } = answer.devices.unwrap();
                    assert_eq!(
                        (written_bytes, found),
                        (written as f64, ram.map(|_| ram_hits as f64)),
                        "seed {seed}"
                    );
                }
                if answer.basis.is_exact() {
                    assert_eq!(
                        answer.origin,
                        origin.as_floats(),
                        "seed {seed}, {policy} of {size}"
                    );
                    exact_answers += 1;
                } else if answer.basis == Basis::LowerBound {
                    assert!(answer.origin.requests >= origin.requests as f64, "seed {seed}");
                }
            }
        }
    }
    assert!(exact_answers > 250, "{exact_answers}");
}

#[test]
fn a_sample_in_shards_is_near_the_same_sample_in_one() {
    let (_, requests) = random_case(5);
    let requests: Vec<_> = requests.into_iter().filter(|request| request.size < 1 << 30).collect();
    let ratio = |shards| {
        let options = Options { shards: Shards::about(shards), ..Options::default() };
        let outcome = in_shards(&options, &requests, 10);
        let class = MeasuredClass::of_outcome(&outcome, 10);
        let run = Measurements::new(vec![class], &options);
        at(&run.curve(&run.classes[0], LRU), 16 << 30).hit_ratio()
    };
    assert!(ratio(1) > 0.1 && (ratio(8) - ratio(1)).abs() < 0.01, "{} {}", ratio(1), ratio(8));
}

#[test]
fn a_shard_with_no_sampled_object_leaves_the_site_its_sizes() {
    let options = Options {
        models: vec!["fifo".parse().unwrap()],
        ladder: Some(Ladder::Given(vec![4000])),
        shards: Shards::about(2),
        draw_seed: Some(0),
        ..Options::default()
    };
    let weight = NonZeroU64::new(10).unwrap();
    let mut site = Site::new(&options, weight);
    for sampled_objects in [0, 50] {
        let mut replay = Replay::new(&options, weight);
        let demand = Traffic { requests: 500, bytes: 500_000 };
        replay.push_total(&TrueTotal { first_ms: 0, last_ms: 99, demand }).unwrap();
        replay
            .push(&mut (0..sampled_objects).map(|id| request(id, id, 1000)).collect::<Vec<_>>())
            .unwrap();
        site.add(replay.finish_shard().unwrap().unwrap()).unwrap();
    }
    let tables = site.finish().unwrap().unwrap().tables;
    assert!(tables.rows(&SIMULATED).any(|row| &*row.cache == "fifo" && row.cache_bytes == 4000));
}

#[test]
fn a_site_fills_as_soon_as_its_fullest_server_does() {
    let options = Options { shards: Shards::about(8), ..Options::default() };
    let outcome = in_shards(&options, &[request(0, 1, 1000), request(1000, 2, 1)], 1);
    let fills = |size| at(&curve(&outcome, &options, LRU), size).fills;
    assert!(fills(4096) && !fills(8192));
}
