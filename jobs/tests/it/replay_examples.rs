//! The example jobs that replay requests through caches, against a cache in the test.

use itertools::Itertools;

use crate::models::{Request, START, csv, hits, requests, served, warm_figures};
use crate::support::cluster::here_and_on_a_cluster;
use crate::support::messy::Log;
use crate::support::two_tiers::{Design, Sums};
use crate::support::{Sandbox, project};

const SIZE: u64 = 16 << 20;

/// `expected` is the job's rows, as CSV.
fn check(job: &str, parameters: &[&str], expected: &[String]) {
    let mut sandbox = Sandbox::new();
    sandbox.write("log.csv", csv(&requests(1), None));
    sandbox.write("last.csv", csv(&requests(2), None));
    if job.contains("week") {
        sandbox.ok("footprint compute --input log.csv --output this; footprint compute --input last.csv --output last");
    }
    let path = project().join("jobs/examples").join(job);
    let flags = parameters.iter().map(|parameter| format!("--set '{parameter}'")).join(" ");
    here_and_on_a_cluster(&mut sandbox, |sandbox| {
        let ran = sandbox.ok(&format!("footprint run '{}' --csv {flags}", path.display()));
        assert_eq!(ran.out.lines().skip(1).collect_vec(), expected);
    });
}

/// To one place, as SQL rounds.
fn rounded(number: f64) -> String {
    format!("{:.1}", (number * 10.0).round() / 10.0)
}

fn hit_percent(served: &[(Request, bool)], weight: fn(&Request) -> u64) -> String {
    let hits: u64 =
        served.iter().filter(|(_, is_hit)| *is_hit).map(|(request, _)| weight(request)).sum();
    rounded(
        100.0 * hits as f64 / served.iter().map(|(request, _)| weight(request)).sum::<u64>() as f64,
    )
}

#[test]
fn classes_in_a_shared_cache() {
    let by_map = served(&requests(1), SIZE, false)
        .into_iter()
        .into_group_map_by(|(request, _)| request.map());
    let row = |map| {
        let served = &by_map[map];
        format!(
            "{map},{},{},{}",
            served.len(),
            hit_percent(served, |_| 1),
            hit_percent(served, |one| one.size)
        )
    };
    check(
        "classes_in_a_shared_cache.sql",
        &["logs=log.csv", "cache=fifo", "size=16MiB"],
        &["video", "web"].map(row),
    );
}

#[test]
fn costliest_urls() {
    let misses = served(&requests(1), SIZE, true).into_iter().filter(|(_, is_hit)| !is_hit);
    let counts =
        misses.counts_by(|(request, _)| (format!("/o/{}", request.id), request.size as usize));
    let costs = counts
        .into_iter()
        .map(|((url, size), misses)| (std::cmp::Reverse(size * misses), url, misses));
    let rows =
        costs.sorted().take(20).map(|(cost, url, misses)| format!("{url},{misses},{}", cost.0));
    check("costliest_urls.sql", &["logs=log.csv", "cache=lru", "size=16MiB"], &rows.collect_vec());
}

#[test]
fn shield_behind_edges() {
    let by_site = requests(1).into_iter().into_group_map_by(|request| request.site);
    let at_edges = by_site.values().flat_map(|requests| served(requests, SIZE / 4, true));
    let split = |(request, is_hit)| if is_hit { Ok(request) } else { Err(request) };
    let (edge, misses): (Vec<_>, Vec<_>) =
        at_edges.sorted_by_key(|(request, _)| request.second).map(split).partition_result();
    let (shield, origin) =
        served(&misses, 2 * SIZE, true).into_iter().map(split).partition_result();
    let tiers = [("edge", edge), ("shield", shield), ("origin", origin)].into_iter();
    let rows = tiers.sorted_by_key(|(_, requests)| std::cmp::Reverse(requests.len())).map(
        |(tier, requests)| {
            let sent: u64 = requests.iter().map(|request| request.size).sum();
            format!("{tier},{},{sent},{}", requests.len(), if tier == "origin" { sent } else { 0 })
        },
    );
    check(
        "shield_behind_edges.sql",
        &["logs=log.csv", "edge=4MiB", "shield=32MiB"],
        &rows.collect_vec(),
    );
}

#[test]
fn recovery_after_a_wipe() {
    let requests = requests(1);
    let kept = served(&requests, 4 * SIZE, true);
    let after = &requests[12_600..];
    let wiped = after.iter().copied().zip(hits(after, 4 * SIZE, true)).collect_vec();
    let periods =
        wiped.chunks(600).zip(kept[12_600..].chunks(600)).zip(["01:45", "01:55", "02:05"]);
    let rows = periods.map(|((wiped, kept), clock)| {
        let fetched: u64 =
            wiped.iter().filter(|(_, is_hit)| !is_hit).map(|(request, _)| request.size).sum();
        let [wiped, kept] = [wiped, kept].map(|served| hit_percent(served, |_| 1));
        format!("2023-11-15T{clock}:00,{wiped},{kept},{}", rounded(fetched as f64 * 8.0 / 600e6))
    });
    check(
        "recovery_after_a_wipe.sql",
        &["logs=log.csv", "size=64MiB", "wipe=2023-11-15 01:45:00"],
        &rows.collect_vec(),
    );
}

#[test]
fn this_week_against_last() {
    let row = |size: u64| {
        let [this, last] =
            [1, 2].map(|seed| warm_figures(&served(&requests(seed), size, true), START + 7200));
        let numbers = [100.0 * last[0], 100.0 * this[0], last[1] / 1e6, this[1] / 1e6];
        format!("0,lru,{size},{},exact,exact", numbers.map(rounded).join(","))
    };
    check(
        "this_week_against_last.sql",
        &["this=this", "last=last", "sizes=4MiB,16MiB"],
        &[SIZE / 4, SIZE].map(row),
    );
}

#[test]
fn the_examples_charge_the_origin_for_what_objects_grow_by() {
    let sandbox = Sandbox::new();
    let log = Log::messy(1);
    sandbox.write("log.csv", log.csv(|_| true));
    let origin_bytes = |job: &str, parameters: &str, column: usize| -> u64 {
        let path = project().join("jobs/examples").join(job);
        let rows = sandbox
            .ok(&format!(
                "footprint run '{}' --csv --set logs=log.csv {parameters}",
                path.display()
            ))
            .out;
        rows.lines()
            .skip(1)
            .map(|row| row.split(',').nth(column).unwrap().parse::<u64>().unwrap())
            .sum()
    };
    let design =
        Design { policy: "lru", obeys_ttls: false, edge_bytes: 1 << 20, parent_bytes: 8 << 20 };
    let truth = Sums::of(&design.serve(&log.lines), 0..);
    assert_eq!(
        origin_bytes("shield_behind_edges.sql", "--set edge=1MiB --set shield=8MiB", 3),
        truth.origin_bytes
    );

    let path = project().join("jobs/examples/shield_behind_edges.sql");
    let run = format!(
        "footprint run '{}' --csv --set logs=log.csv --set edge=1MiB --set shield=8MiB",
        path.display()
    );
    sandbox.ok(&run).says(&[&format!("\norigin,{},", truth.origin_requests)]);

    // In a cache that holds everything, each object costs its largest size.
    let sizes = log
        .lines
        .iter()
        .filter_map(|line| Some((line.object, line.size?)))
        .into_grouping_map()
        .max();
    let costliest: u64 = sizes.into_values().k_largest(20).sum();
    assert_eq!(origin_bytes("costliest_urls.sql", "--set cache=lru --set size=1TiB", 2), costliest);
}
