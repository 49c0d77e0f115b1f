//! The six laws of `docs/answers.md`, on messy logs and against naive caches.

use std::collections::HashMap;

use itertools::Itertools;
use serde_json::Value;

use crate::designs::{PRICES, number};
use crate::support::Sandbox;
use crate::support::messy::{DAY, FLAGS, HOUR, Log, SITES};
use crate::support::two_tiers::{Design, Served, Sums, loads};

const MIB: u64 = 1 << 20;
const TIB: u64 = 1 << 40;
const RATIOS: [&str; 2] = ["hit_ratio", "byte_hit_ratio"];
const LOADS: [&str; 3] =
    ["origin_bits_per_second", "origin_p95_bits_per_second", "origin_peak_bits_per_second"];
/// The flags that every law is tried with, beside those of the cache.
const READINGS: [&str; 4] = ["", "--prewarm 30h", "--sample 4", "--sample 4 --prewarm 30h"];

struct Case {
    sandbox: Sandbox,
    log: Log,
    design: Design,
    reading: &'static str,
}

/// Each way of reading a log meets each kind of cache within twelve seeds.
fn cases(seeds: std::ops::Range<u64>) -> impl Iterator<Item = Case> {
    seeds.map(|seed| {
        let (policy, obeys_ttls) =
            [("lru", false), ("fifo", false), ("lru", true)][seed as usize % 3];
        let design = Design { policy, obeys_ttls, edge_bytes: 8 * MIB, parent_bytes: 0 };
        let reading = READINGS[seed as usize % READINGS.len()];
        println!("seed {seed}: {design:?} {reading}");
        Case::new(Log::messy(seed), design, reading)
    })
}

impl Case {
    fn new(log: Log, design: Design, reading: &'static str) -> Self {
        let sandbox = Sandbox::new();
        sandbox.write("logs/all.csv", log.csv(|_| true));
        sandbox.write("prices.toml", PRICES);
        Self { sandbox, log, design, reading }
    }

    fn is_sampled(&self) -> bool {
        self.reading.contains("--sample")
    }

    fn flags(&self) -> String {
        let ttl = if self.design.obeys_ttls { "--ttl" } else { "" };
        format!("--input logs {FLAGS} {ttl} {} --overwrite", self.reading)
    }

    /// Computes the folder `run`.
    fn compute(&self, more: &str) {
        let cache = if self.design.policy == "lru" { "" } else { "--cache fifo" };
        self.sandbox.ok(&format!("footprint compute --output run {} {cache} {more}", self.flags()));
    }

    /// Each class's row, and then the fleet's.
    fn rows(&self, size: u64) -> Vec<Value> {
        let command =
            format!("footprint size run --cache {} --at {size} --json", self.design.policy);
        self.sandbox.run(&command).json().as_array().unwrap().clone()
    }

    fn fleet(&self, size: u64) -> Value {
        self.rows(size).pop().unwrap()
    }

    /// Plans into the folder `run`, with this design as today's.
    fn plan(&self, edge_bytes: u64, parent_bytes: u64) -> Value {
        let Design { policy, .. } = self.design;
        let command = format!(
            "footprint plan --output run {} --split-by site --prices prices.toml --edge {policy} --parent {policy} \
             --step 4MiB --today {edge_bytes} --today-parent {parent_bytes} --json",
            self.flags()
        );
        self.sandbox.run(&command).json()
    }

    fn served(&self, edge_bytes: u64, parent_bytes: u64) -> Vec<Served> {
        Design { edge_bytes, parent_bytes, ..self.design }.serve(&self.log.lines)
    }

    /// The SQL of each site's cache, as the view `edges`.
    fn edges_in_sql(&self) -> String {
        format!(
            "CREATE VIEW edges AS SELECT * FROM cache_replay(
               (SELECT * FROM cdn_logs('logs', columns => 'order=order', split_by => 'site')), {}, size => '{}');",
            self.cache_in_sql(),
            self.design.edge_bytes
        )
    }

    fn cache_in_sql(&self) -> String {
        format!("cache => '{}', ttl => {}", self.design.policy, self.design.obeys_ttls)
    }

    fn numbers(&self, sql: &str) -> Vec<f64> {
        self.sandbox.query(sql).split(',').map(|cell| cell.parse().unwrap()).collect()
    }
}

#[track_caller]
fn assert_near(found: f64, expected: f64, share: f64) {
    assert!(
        (found - expected).abs() <= share * expected.abs().max(1e-3),
        "{found} against {expected}"
    );
}

#[track_caller]
fn assert_same(found: &Value, expected: &Value, keys: &[&str], share: f64) {
    for key in keys {
        println!("{key}");
        assert_near(number(&found[key]), number(&expected[key]), share);
    }
}

#[track_caller]
fn assert_ratios(found: &Value, expected: Sums) {
    for (key, ratio) in RATIOS.into_iter().zip(expected.ratios()) {
        assert_near(number(&found[key]), ratio, 1e-9);
    }
}

/// The peak and the 95th percentile must be those of the served lines, over so many covered seconds.
#[track_caller]
fn assert_loads(found: &Value, served: &[Served], start: u64, covered_seconds: u64) {
    let loads = loads(served, start);
    assert_near(number(&found["origin_peak_bits_per_second"]), loads[0], 1e-9);
    // Each end of a gap may be in a period that is covered only in part.
    let periods = covered_seconds.div_ceil(300) as usize;
    let p95 = number(&found["origin_p95_bits_per_second"]);
    let is_p95 = |periods: usize| (loads.get(periods / 20).unwrap_or(&0.0) - p95).abs() < 1e-6;
    assert!((periods..=periods + 2).any(is_p95), "{p95}");
}

fn whole(value: &Value) -> u64 {
    value.as_u64().unwrap()
}

#[test]
fn every_command_gives_one_number_for_one_design() {
    let mut strict_cases = 0;
    for case in cases(0..12) {
        let size = case.design.edge_bytes;
        let plan = case.plan(size, 0);
        let warm = case.fleet(size)["warm"].clone();
        let start = whole(&warm["start"]);
        assert_eq!(
            [&plan["warm_start"], &plan["warm_seconds"]],
            [&warm["start"], &warm["covered_seconds"]]
        );
        let steady = case.fleet(size)["steady"].clone();
        let is_strict = warm["exact"] == true || case.is_sampled();
        strict_cases += usize::from(is_strict);
        for (of_plan, of_size) in [(&plan["today"]["replayed"], &warm), (&plan["today"], &steady)] {
            if warm["origin_load_exact"] == true || case.is_sampled() {
                assert_same(of_plan, of_size, &LOADS, 1e-9);
            }
            // A site with few lines keeps long periods, one of which the warm part's start may split.
            let share = if is_strict { 1e-9 } else { 0.01 };
            assert_same(of_plan, of_size, &[&RATIOS[..], &LOADS[..1]].concat(), share);
        }

        let policy = case.design.policy;
        let in_sql = case.numbers(&format!(
            "SELECT warm_hit_ratio, warm_byte_hit_ratio FROM cache_curve('run', cache => '{policy}', at => '{size}')
             WHERE descriptor = '(fleet)'"
        ));
        let csv =
            case.sandbox.ok(&format!("footprint size run --cache {policy} --at {size} --csv")).out;
        let [headings, fleet] =
            [csv.lines().next(), csv.lines().last()].map(|line| line.unwrap().split(','));
        let cells: HashMap<_, _> = headings.zip_eq(fleet).collect();
        for (key, in_sql) in RATIOS.into_iter().zip(in_sql) {
            assert_near(in_sql, number(&warm[key]), 1e-12);
            assert_near(cells[&*format!("warm_{key}")].parse().unwrap(), number(&warm[key]), 1e-12);
        }
        let page = case.sandbox.read("run/report.html");
        let (_, todays_row) = page.split_once(">Today<").unwrap();
        let percent = format!(">{:.1}%<", 100.0 * number(&plan["today"]["hit_ratio"]));
        assert!(todays_row.split("</tr>").next().unwrap().contains(&percent), "{percent}");

        case.compute("--split-by site");
        let page = case
            .sandbox
            .ok(&format!("footprint report run --cache {policy} --at {size} --output -"))
            .out;
        let percent = format!(
            "data-label=\"Hit ratio\"><span>{:.1}%",
            100.0 * number(&case.fleet(size)["steady"]["hit_ratio"])
        );
        assert!(page.contains(&percent), "{percent}");

        if !case.is_sampled() {
            let replayed = case.numbers(&format!(
                "{} SELECT avg(cached::int), 1 - sum(fetched_bytes)::double / sum(bytes) FROM edges
                 WHERE cached IS NOT NULL AND time >= to_timestamp({start})",
                case.edges_in_sql()
            ));
            for (key, ratio) in RATIOS.into_iter().zip(replayed) {
                assert_near(number(&plan["today"]["replayed"][key]), ratio, 1e-9);
            }
        }
    }
    assert!(strict_cases >= 8, "{strict_cases}");
}

#[test]
fn no_cache_has_no_hits_and_fetches_what_its_clients_took() {
    for case in cases(12..24) {
        let plan = case.plan(0, 0);
        let rows = case.rows(0);
        let parts = rows.iter().flat_map(|row| [row, &row["warm"]]).filter(|part| !part.is_null());
        for part in parts.chain([&plan["today"]]) {
            assert_eq!(RATIOS.map(|key| number(&part[key])), [0.0, 0.0], "{part}");
        }
        let warm = &rows[SITES.len()]["warm"];
        let truth = Sums::of(&case.served(0, 0), whole(&warm["start"])..);
        assert_near(number(&warm["origin_bytes"]), truth.sent as f64, 0.01);

        // The smallest object has 333 bytes.
        for row in case.rows(300) {
            assert_eq!(number(&row["hit_ratio"]), 0.0, "{row}");
        }
        assert_eq!(number(&case.plan(300, 300)["today"]["hit_ratio"]), 0.0);
    }
}

#[test]
fn a_parent_that_holds_everything_gives_the_origin_the_load_of_one_unlimited_cache() {
    for case in cases(24..36) {
        case.compute("");
        let pooled = case.fleet(TIB)["warm"].clone();
        for edge_bytes in [0, MIB, TIB] {
            let today = &case.plan(edge_bytes, TIB)["today"]["replayed"];
            // A sample of each site has its own large objects, so it is another sample than the pooled one.
            let share = if case.is_sampled() { 0.1 } else { 1e-9 };
            assert_same(
                today,
                &pooled,
                if case.is_sampled() { &LOADS[..1] } else { &LOADS },
                share,
            );
        }
    }
}

#[test]
fn a_parent_that_holds_nothing_changes_nothing() {
    for case in cases(112..118).filter(|case| !case.is_sampled() && !case.design.obeys_ttls) {
        let [without, with] =
            [0, 300].map(|parent_bytes| case.plan(8 * MIB, parent_bytes)["today"].clone());
        assert_same(&with, &without, &["hit_ratio"], 1e-9);
        // An edge may have seen less of an object than the parent knows of, and then asks for less than it fetches.
        assert_same(&with, &without, &LOADS[..1], 0.05);
    }
}

#[test]
fn a_fleet_is_the_sum_of_its_classes_and_its_mean_is_never_above_its_peak() {
    for case in cases(36..48) {
        case.compute("--split-by site");
        for size in [0, 3 * MIB, TIB] {
            let rows = case.rows(size);
            let (fleet, classes) = rows.split_last().unwrap();
            assert_eq!(classes.len(), SITES.len());
            for key in ["origin_requests", "origin_bytes", "origin_bits_per_second"] {
                let sum = |part: fn(&Value) -> &Value| {
                    classes.iter().filter_map(|row| part(row)[key].as_f64()).sum()
                };
                // Each row is rounded to a whole request and a whole byte.
                let rounding = if key == "origin_bits_per_second" { 1e-6 } else { 2.0 };
                let [of_whole, of_warm]: [f64; 2] = [sum(|row| row), sum(|row| &row["warm"])];
                assert!((number(&fleet[key]) - of_whole).abs() <= rounding, "{key}: {rows:?}");
                assert!(
                    (number(&fleet["warm"][key]) - of_warm).abs() <= rounding,
                    "{key}: {rows:?}"
                );
            }
            for warm in rows.iter().map(|row| &row["warm"]).filter(|warm| !warm.is_null()) {
                let [mean, p95, peak] = LOADS.map(|key| number(&warm[key]));
                // With a daily cycle the mean is well below the peak, unless that was raised to meet it.
                assert!(mean < peak && p95 <= peak || peak == 0.0, "{warm}");
                assert_eq!(warm["start"], fleet["warm"]["start"]);
            }
        }
    }
}

#[test]
fn a_stray_line_or_a_gap_changes_no_answer() {
    // A gap is real time to a TTL.
    for (seed, messy) in (48..).zip(cases(48..60)).filter(|(_, case)| !case.design.obeys_ttls) {
        let clean = Case::new(Log::of_days(seed, 4), messy.design, messy.reading);
        let [messy_plan, clean_plan] = [&messy, &clean].map(|case| case.plan(8 * MIB, 16 * MIB));
        let keys = [&RATIOS[..], &LOADS[..1], &["monthly_cost"]].concat();
        assert_same(&messy_plan["today"], &clean_plan["today"], &keys, 0.01);
        assert_same(&messy_plan, &clean_plan, &["monthly_cost", "warm_seconds"], 0.01);
        assert_near(number(&messy_plan["gap_seconds"]), (43 * DAY) as f64, 0.001);
        assert_eq!(clean_plan["gap_seconds"], 0);

        let [messy_row, clean_row] = [&messy, &clean].map(|case| case.fleet(8 * MIB));
        assert_same(&messy_row["warm"], &clean_row["warm"], &keys[..3], 0.01);
        assert!(
            messy_row["cache_age_seconds"].is_null() && clean_row["cache_age_seconds"].is_number()
        );
        // A descriptor pre-warms from its first line, even a stray one, and the whole log's figures follow it.
        if !messy.reading.contains("--prewarm") {
            assert_same(&messy_row, &clean_row, &[&keys[..3], &["covered_seconds"]].concat(), 0.01);
            assert_near(number(&messy_row["warm"]["origin_peak_days"]), 2.0, 0.01);
        }
    }
}

#[test]
fn the_hour_at_which_a_days_log_begins_changes_no_cost() {
    let design = Design { policy: "lru", obeys_ttls: false, edge_bytes: 0, parent_bytes: 0 };
    let day = Log::of_days(60, 1);
    let cost = |hours: u64| {
        // The first hours move to the end, so the day has the same lines at the same times of day.
        let mut log = day.clone();
        for line in log.lines.iter_mut().filter(|line| line.second() < day.start + hours * HOUR) {
            line.time_ms += DAY * 1000;
        }
        log.lines.sort_by_key(|line| line.time_ms);
        number(&Case::new(log, design, "").plan(0, 0)["today"]["monthly_cost"])
    };
    let costs = [0, 6, 12, 18].map(cost);
    for cost in costs {
        assert_near(cost, costs[0], 0.01);
    }
}

#[test]
fn a_gap_that_takes_the_busiest_hours_of_the_warm_part_hardly_changes_the_month() {
    let design = Design { policy: "lru", obeys_ttls: false, edge_bytes: 8 * MIB, parent_bytes: 0 };
    for seed in 0..4 {
        let complete = Log::of_days(seed, 3);
        let mut log = complete.clone();
        // The cycle peaks at six in the morning.
        let is_missing =
            |second: u64| second >= log.start + 2 * DAY && (2..10).contains(&(second % DAY / HOUR));
        let kept = log.lines.iter().copied().filter(|line| !is_missing(line.second())).collect();
        log.lines = kept;
        let [complete, with_gap] =
            [complete, log].map(|log| Case::new(log, design, "").plan(MIB, 0));
        assert_same(
            &with_gap["today"]["cost"],
            &complete["today"]["cost"],
            &["origin_transfer"],
            0.1,
        );
    }
}

#[test]
fn complete_logs_have_no_gaps() {
    let case = cases(0..1).next().unwrap();
    case.compute("--complete-logs");
    let span = case.log.lines[case.log.lines.len() - 1].second() - case.log.lines[0].second();
    let row = case.fleet(MIB);
    assert_eq!([&row["covered_seconds"], &row["gap_seconds"]], [span, 0]);
}

#[test]
fn the_order_of_files_and_the_number_of_threads_and_partitions_change_no_byte() {
    for mut case in cases(60..64) {
        case.plan(MIB, MIB);
        let expected = case.sandbox.results("run");
        case.sandbox.ok("rm logs/all.csv");
        for (name, part) in ["c", "b", "a"].into_iter().zip(0..) {
            let csv = case.log.csv(|line| line.object % 3 == part);
            case.sandbox.write(&format!("logs/{name}.csv"), csv);
        }
        for (name, value) in
            [("FD_PARTITIONS", 5), ("FD_REDUCER_BATCH_SIZE", 700), ("RAYON_NUM_THREADS", 3)]
        {
            case.sandbox.set(name, value);
        }
        case.plan(MIB, MIB);
        assert!(case.sandbox.results("run") == expected);
    }
}

#[test]
fn a_plans_figures_are_those_of_two_naive_tiers_and_of_sql() {
    for case in cases(64..76).filter(|case| !case.is_sampled()) {
        let plan = case.plan(8 * MIB, 16 * MIB);
        let start = whole(&plan["warm_start"]);
        let today = &plan["today"]["replayed"];
        let served = case.served(8 * MIB, 16 * MIB);
        let truth = Sums::of(&served, start..);
        assert_ratios(today, truth);
        assert_loads(today, &served, start, whole(&plan["warm_seconds"]));
        assert_near(
            number(&today["edge_hit_ratio"]),
            Sums::of(&case.served(8 * MIB, 0), start..).ratios()[0],
            1e-9,
        );

        let at_origin = case.numbers(&format!(
            "{} SELECT count(*) FILTER (WHERE NOT cached), sum(fetched_bytes)
             FROM cache_replay((SELECT * FROM edges WHERE NOT cached OR fetched_bytes > 0), {}, size => '16MiB', bytes => fetched_bytes, top_up => cached)
             WHERE time >= to_timestamp({start})",
            case.edges_in_sql(),
            case.cache_in_sql()
        ));
        assert_eq!(at_origin, [truth.origin_requests as f64, truth.origin_bytes as f64]);
    }
}

#[test]
fn what_is_exact_equals_a_naive_cache_and_a_bound_holds() {
    let mut bases = Vec::new();
    for case in cases(76..88).filter(|case| !case.is_sampled()) {
        case.compute("--split-by site");
        for size in [4096, 65_536, MIB, 3 * MIB, 5 * MIB + 1, 16 * MIB, TIB] {
            let served = case.served(size, 0);
            for row in case.rows(size) {
                let site = SITES.iter().position(|site| row["descriptor"] == *site);
                let own =
                    || served.iter().filter(|one| site.is_none_or(|site| one.line.site == site));
                // With pre-warming, each class's whole figures begin at a time of its own.
                let of_whole = case.reading.is_empty().then_some((&row, 0));
                let of_warm = row["warm"]["start"].as_u64().map(|start| (&row["warm"], start));
                for (part, start) in of_whole.into_iter().chain(of_warm) {
                    let truth = Sums::of(own(), start..);
                    let found = ["origin_requests", "origin_bytes"].map(|key| whole(&part[key]));
                    if part["exact"] == true {
                        assert_eq!(
                            found,
                            [truth.origin_requests, truth.origin_bytes],
                            "{size}: {row}"
                        );
                    } else if part["basis"] == "lower_bound" {
                        assert!(
                            found[0] >= truth.origin_requests && found[1] >= truth.origin_bytes,
                            "{size}: {row}"
                        );
                    }
                    if part["origin_load_exact"] == true {
                        let own = own().copied().collect_vec();
                        assert_loads(part, &own, start, whole(&part["covered_seconds"]));
                    }
                    bases.push(part["basis"].as_str().unwrap().to_owned());
                }
            }
        }
    }
    let counts = bases.iter().map(String::as_str).counts();
    for basis in ["exact", "simulated", "lower_bound", "interpolated"] {
        assert!(counts.get(basis).is_some_and(|count| *count >= 5), "{counts:?}");
    }
}

#[test]
fn a_samples_interval_holds_the_truth() {
    let mut verdicts = Vec::new();
    for case in cases(88..112).filter(Case::is_sampled) {
        case.compute("--split-by site");
        for size in [4 * MIB, 16 * MIB, TIB] {
            let warm = &case.fleet(size)["warm"];
            let truth = Sums::of(&case.served(size, 0), whole(&warm["start"])..);
            for (key, ratio) in RATIOS.into_iter().zip(truth.ratios()) {
                let interval = &warm[format!("{key}_interval")];
                verdicts.push((number(&interval[0])..=number(&interval[1])).contains(&ratio));
            }
        }
    }
    // It is meant to hold 95 times in 100, and the sizes of one log err together.
    let held = verdicts.iter().filter(|holds| **holds).count();
    assert!(10 * held >= 9 * verdicts.len(), "{held} of {}", verdicts.len());
}

#[test]
fn an_explanation_has_the_logs_own_hits_and_bounds_a_naive_shield() {
    for seed in 0..3 {
        let design =
            Design { policy: "lru", obeys_ttls: true, edge_bytes: 8 * MIB, parent_bytes: 0 };
        let case = Case::new(Log::messy(seed), design, "");
        let served = case.served(design.edge_bytes, 0);
        let log = Log { lines: served.iter().map(|one| one.line).collect(), ..case.log };
        let verdicts = served.iter().map(|one| match (one.is_origin_asked, one.origin_bytes) {
            (false, _) => "HIT",
            (true, bytes) if bytes < one.line.size.unwrap_or(1) => "REVALIDATED",
            (true, _) => "MISS",
        });
        let csv = log.csv(|_| true);
        let rows = csv.lines().zip(["cache"].into_iter().chain(verdicts));
        case.sandbox.write("log.csv", rows.map(|(row, word)| format!("{row},{word}\n")).join(""));

        let command = "footprint explain --input log.csv --try shield=ignore-age --json";
        let found = case.sandbox.run(&format!("{command} {FLAGS}")).json();
        assert_near(number(&found["hit_ratio"]), Sums::of(&served, 0..).ratios()[0], 1e-9);
        let start = found["warm"]["start"].as_u64().unwrap();
        let shielded = Design { parent_bytes: TIB, ..design }.serve(&log.lines);
        let truth = Sums::of(&shielded, start..).ratios()[0];
        let [low, high] = [0, 1].map(|end| number(&found["tried"][0]["hit_ratio_interval"][end]));
        assert!((low - 0.005..=high + 0.005).contains(&truth), "{truth}: {found:#}");
    }
}
