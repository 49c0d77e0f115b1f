//! Classes in shards, on messy logs and against naive sites.

use fd_core::trace::Shards;
use itertools::Itertools;

use crate::designs::{PRICES, number};
use crate::support::Sandbox;
use crate::support::cluster::{Cluster, here_and_on_a_cluster, overview};
use crate::support::messy::{FLAGS, Log};
use crate::support::two_tiers::{Design, Served, Sums, loads};

const MIB: u64 = 1 << 20;
const RATIOS: [&str; 2] = ["hit_ratio", "byte_hit_ratio"];

fn with_log(log: &Log) -> Sandbox {
    let sandbox = Sandbox::new();
    for part in 0..3 {
        sandbox.write(&format!("logs/{part}.csv"), log.csv(|line| line.second() % 3 == part));
    }
    sandbox.write("prices.toml", PRICES);
    sandbox
}

/// Each edge and the parent is so many caches, which share no object.
fn in_naive_sites(log: &Log, design: Design, shards: u64) -> Vec<Served> {
    let shard_of = |object: u64| {
        Shards::about(shards).of(fd_logs::formats::id_of_text(format!("/{object}").as_bytes()))
    };
    let each = Design {
        edge_bytes: design.edge_bytes / shards,
        parent_bytes: design.parent_bytes / shards,
        ..design
    };
    let by_shard = log.lines.iter().copied().into_group_map_by(|line| shard_of(line.object));
    let served = by_shard.values().flat_map(|lines| each.serve(lines));
    served.sorted_by_key(|served| served.line.time_ms).collect()
}

#[test]
fn a_run_and_a_plan_in_shards_have_the_figures_of_naive_sites() {
    for (seed, shards, reading) in [(1, 3, ""), (2, 8, "--prewarm 30h"), (3, 5, "--ttl")] {
        let log = Log::messy(seed);
        let sandbox = with_log(&log);
        let policy = ["lru", "fifo"][seed as usize % 2];
        let design = Design {
            policy,
            obeys_ttls: reading == "--ttl",
            edge_bytes: 16 * MIB,
            parent_bytes: 32 * MIB,
        };
        let plan = sandbox
            .run(&format!(
                "footprint plan --input logs {FLAGS} {reading} --split-by site --shards {shards} --prices prices.toml \
                 --edge {policy} --parent {policy} --today 16MiB --today-parent 32MiB --output run --json"
            ))
            .json();
        let start = plan["warm_start"].as_u64().unwrap();
        let served = in_naive_sites(&log, design, shards);
        for (key, ratio) in RATIOS.into_iter().zip(Sums::of(&served, start..).ratios()) {
            assert!(
                (number(&plan["today"]["replayed"][key]) - ratio).abs() < 1e-9,
                "seed {seed}: {key}"
            );
        }
        let peak = number(&plan["today"]["replayed"]["origin_peak_bits_per_second"]);
        assert!((peak / loads(&served, start)[0] - 1.0).abs() < 1e-9, "seed {seed}");
        assert!(number(&plan["monthly_cost"]) <= number(&plan["today"]["monthly_cost"]));

        let rows =
            sandbox.run(&format!("footprint size run --cache {policy} --at 16MiB --json")).json();
        let warm = &rows.as_array().unwrap().last().unwrap()["warm"];
        let at_edges =
            Sums::of(&in_naive_sites(&log, Design { parent_bytes: 0, ..design }, shards), start..);
        let most_off = if warm["exact"] == true { 1e-9 } else { 0.005 };
        assert!(
            (number(&warm["hit_ratio"]) - at_edges.ratios()[0]).abs() < most_off,
            "seed {seed}"
        );
    }
}

#[test]
fn cache_replay_in_shards_serves_as_a_naive_site_does() {
    let log = Log::messy(4);
    let design = Design { policy: "lru", obeys_ttls: false, edge_bytes: 6 * MIB, parent_bytes: 0 };
    let truth = Sums::of(&in_naive_sites(&log, design, 4), 0..);
    let found = with_log(&log).query(
        "SELECT count(*) FILTER (WHERE NOT cached), sum(fetched_bytes) FROM cache_replay(
           (SELECT * FROM cdn_logs('logs', columns => 'order=order', split_by => 'site')), size => '6MiB', shards => 4)",
    );
    assert_eq!(found, format!("{},{}", truth.origin_requests, truth.origin_bytes));
}

#[test]
fn shards_give_the_same_bytes_in_any_partitions_and_on_a_cluster() {
    let mut sandbox = with_log(&Log::messy(5));
    let readings = [
        "--prewarm 30h --cache fifo",
        "--split-by site --sample 4 --prewarm 30h",
        "--url-bucket 3 --reducers 3",
    ];
    let computed = |sandbox: &Sandbox, partitions: u64| {
        readings.map(|reading| {
            sandbox.ok(&format!(
                "footprint compute --input logs {FLAGS} {reading} --shards 6 --partitions {partitions} --output run --overwrite"
            ));
            sandbox.results("run")
        })
    };
    let expected = computed(&sandbox, 1);
    here_and_on_a_cluster(&mut sandbox, |sandbox| assert!(computed(sandbox, 5) == expected));
}

#[test]
fn a_class_in_shards_has_one_descriptor_with_the_same_totals() {
    let sandbox = with_log(&Log::messy(6));
    let header = |shards: u64| {
        sandbox.ok(&format!("footprint compute --input logs {FLAGS} --prewarm 30h --shards {shards} --output run --overwrite"));
        sandbox.read("run/stdtime.0").lines().next().map(String::from)
    };
    assert_eq!(header(64), header(1));
}

#[test]
fn todays_design_may_be_an_earlier_plans() {
    let sandbox = with_log(&Log::messy(7));
    let plan = |more: &str| {
        sandbox.run(&format!(
            "footprint plan --input logs {FLAGS} --prices prices.toml --step 4MiB --json {more}"
        ))
    };
    let earlier = plan("--split-by site --output earlier").json();
    let later = plan("--split-by site --today earlier late=8MiB --output later").json();
    let mut edges = earlier["edges"].clone();
    edges["late"] = (8 * MIB).into();
    assert_eq!(
        [&later["today"]["edges"], &later["today"]["parent_bytes"]],
        [&edges, &earlier["parent_bytes"]]
    );
    plan("--today late=1MiB --output pooled").fails(2, &["which is no edge"]);
    let fewer =
        plan("--split-by site --where \"site = 'late'\" --after 0 --today earlier --output fewer")
            .json();
    assert_eq!(fewer["today"]["edges"].as_object().unwrap().len(), 1);
    plan("--today logs --output pooled").fails(2, &["neither a size nor a plan"]);
}

#[test]
fn the_shards_of_a_single_file_are_replayed_by_several_tasks() {
    let mut sandbox = with_log(&Log::messy(8));
    let _cluster = Cluster::start(&mut sandbox);
    sandbox.ok(&format!(
        "footprint compute --input logs/0.csv {FLAGS} --shards 8 --partitions 4 --output run"
    ));
    let job = overview(&sandbox).jobs.pop().unwrap();
    assert_eq!(job.stages[1].done, 4);
}
