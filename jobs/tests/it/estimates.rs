//! Mixes and samples against the runs that measure the same traffic.

use itertools::Itertools;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::{Value, json};

use crate::support::cluster::here_and_on_a_cluster;
use crate::support::{Sandbox, text_files};

/// A Monday at 00:00 UTC.
const MONDAY: u64 = 1_700_438_400;
const DAY: u64 = 86_400;
const SIZES: &str = "4MiB,8MiB,12MiB,16MiB,24MiB,32MiB,48MiB,64MiB,128MiB";

/// Two days of one class, which has nine tenths of its requests in six hours of each.
fn class(name: &str, busy_from_hour: u64, start: u64) -> Vec<(u64, String)> {
    let mut random = ChaCha8Rng::seed_from_u64(busy_from_hour + name.len() as u64);
    let request = |_| {
        let of_day = if random.random_ratio(9, 10) {
            busy_from_hour * 3600 + random.random_range(0..6 * 3600)
        } else {
            random.random_range(0..DAY)
        };
        let ms = (start + random.random_range(0..2) * DAY + of_day) * 1000
            + random.random_range(0..1000);
        let id = (random.random::<f64>().powi(2) * 2000.0) as u64;
        (ms, format!("{name}{id},{},{name}", 1 + id * 7919 % 40_000))
    };
    (0..20_000).map(request).collect()
}

fn csv(classes: &[&[(u64, String)]]) -> String {
    let line = |(ms, rest): (u64, String)| format!("{}.{:03},{rest}\n", ms / 1000, ms % 1000);
    format!("time,id,size,map\n{}", classes.concat().into_iter().sorted().map(line).join(""))
}

/// `classes` is their run by class, and `pooled` their run in one cache.
fn with_bursty_classes() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(
        "log.csv",
        csv(&[&class("day", 9, MONDAY), &class("night", 0, MONDAY), &class("lunch", 11, MONDAY)]),
    );
    sandbox.ok(&format!("footprint compute --input log.csv --output classes --split-by map; footprint compute --input log.csv --output pooled --sizes {SIZES}"));
    sandbox.write("same", "day add 1\nnight add 1\nlunch add 1\n");
    sandbox
}

fn rows(sandbox: &Sandbox, arguments: &str) -> Vec<Value> {
    serde_json::from_value(
        sandbox.run(&format!("footprint size {arguments} --at {SIZES} --json")).json(),
    )
    .unwrap()
}

/// In points, by requests and by bytes, over all and when warm.
fn worst_error(estimate: &[Value], truth: &[Value]) -> f64 {
    let keys = ["/hit_ratio", "/byte_hit_ratio", "/warm/hit_ratio", "/warm/byte_hit_ratio"];
    let pairs = estimate.iter().zip_eq(truth).cartesian_product(keys);
    let error = |((estimate, truth), key): ((&Value, &Value), &str)| {
        Some((estimate.pointer(key)?.as_f64()? - truth.pointer(key)?.as_f64()?).abs())
    };
    100.0 * pairs.filter_map(error).reduce(f64::max).unwrap()
}

fn holds(estimate: &Value, truth: &Value, key: &str) -> bool {
    let end = |place: usize| estimate[format!("{key}_interval")][place].as_f64().unwrap();
    (end(0)..=end(1)).contains(&truth[key].as_f64().unwrap())
}

fn mixed(sandbox: &Sandbox, inputs: &str, config: &str) -> Vec<Value> {
    sandbox.write("config", config);
    sandbox.ok(&format!("rm -rf mix; footprint mix {inputs} --config config --output mix"));
    rows(sandbox, "mix")
}

#[test]
fn bursty_classes_mix_well_by_time_and_badly_by_descriptors() {
    let sandbox = with_bursty_classes();
    let truth = rows(&sandbox, "pooled");
    let by_time = mixed(&sandbox, "--input classes", &sandbox.read("same"));
    assert!(worst_error(&by_time, &truth) < 1.0, "{}", worst_error(&by_time, &truth));
    assert!(by_time.iter().zip(&truth).all(|(estimate, truth)| holds(
        estimate,
        truth,
        "hit_ratio"
    )));
    let of_run = text_files(sandbox.results("mix"));

    sandbox.ok("mkdir bare; cp classes/stdtime.* bare");
    let by_descriptors = mixed(&sandbox, "--input bare", &sandbox.read("same"));
    assert!(worst_error(&by_descriptors, &truth) > 5.0);
    assert_eq!(by_descriptors[0]["hit_ratio_interval"], Value::Null);
    assert_eq!(text_files(sandbox.results("mix")), of_run);
}

#[test]
fn a_mixs_peak_is_over_the_longest_period_of_its_classes() {
    let sandbox = Sandbox::new();
    sandbox.ok("footprint generate --output logs --requests 250000");
    sandbox.ok("footprint compute --input logs --output classes --split-by map");
    let classes = sandbox.manifest("classes")["descriptors"].as_array().unwrap().clone();
    let periods = classes.iter().map(|class| class["reuse_period_seconds"].as_u64().unwrap());
    let (shortest, longest) = periods.minmax().into_option().unwrap();
    assert!(shortest < longest);
    let rows = mixed(&sandbox, "--input classes", "web add 1\nvideo add 1\ndownload add 1");
    assert_eq!(rows[0]["warm"]["origin_period_seconds"], longest);
    assert_eq!(rows[0]["warm"]["origin_load_smoothed"], true);
}

#[test]
fn a_class_can_be_left_out_or_taken_away() {
    let sandbox = with_bursty_classes();
    sandbox.computed(&format!("--input log.csv --sizes {SIZES} --where \"map <> 'lunch'\""));
    let truth = rows(&sandbox, "computed");
    for (inputs, config, allowed) in [
        ("--input classes", "day add 1\nnight add 1", 1.0),
        ("--input classes", "day add 1\nnight add 1\nlunch add 1\nlunch sub 1", 1.0),
        ("--input classes --input pooled", "pooled/0 add 1\nlunch sub 1", 2.0),
    ] {
        let error = worst_error(&mixed(&sandbox, inputs, config), &truth);
        assert!(error < allowed, "{config}: {error}");
    }
}

#[test]
fn a_share_is_more_objects_and_a_bit_rate_is_a_scale() {
    let sandbox = with_bursty_classes();
    sandbox.write(
        "more.csv",
        csv(&[&class("day", 9, MONDAY), &class("dai", 9, MONDAY), &class("night", 0, MONDAY)]),
    );
    sandbox.computed(&format!("--input more.csv --sizes {SIZES}"));
    let error = worst_error(
        &mixed(&sandbox, "--input classes", "day add 1 2/1\nnight add 1"),
        &rows(&sandbox, "computed"),
    );
    assert!(error < 1.0, "{error}");

    let header = &sandbox.manifest("classes")["descriptors"][0]["header"];
    let kilobits = 3.0 * 8.0 * header["bytes"].as_f64().unwrap()
        / header["duration"].as_f64().unwrap()
        / 1000.0;
    let by_rate =
        mixed(&sandbox, "--input classes", &format!("day add {kilobits:.6}K\nnight add 1"));
    let tripled = mixed(&sandbox, "--input classes", "day add 3\nnight add 1");
    assert!(worst_error(&by_rate, &tripled) < 0.01);
    assert!(
        worst_error(&mixed(&sandbox, "--input classes", "day add 1\nnight add 1"), &tripled) > 1.0
    );
}

#[test]
fn runs_of_different_days_are_lined_up_by_time_of_day() {
    let sandbox = with_bursty_classes();
    sandbox.write("later.csv", csv(&[&class("lunch", 11, MONDAY + 17 * DAY)]));
    sandbox.ok("footprint compute --input later.csv --output later --split-by map");
    let inputs = "--input classes --input later";
    let error = worst_error(
        &mixed(&sandbox, inputs, "day add 1\nnight add 1\nlater/lunch add 1"),
        &rows(&sandbox, "pooled"),
    );
    assert!(error < 1.0, "{error}");
    sandbox
        .run(&format!("footprint mix {inputs} --config same --output no"))
        .fails(1, &["\"lunch\"", "FOLDER/CLASS"]);
}

#[test]
fn a_class_of_one_day_is_repeated_to_equalize_it() {
    let sandbox = with_bursty_classes();
    let first_day = class("lunch", 11, MONDAY)
        .into_iter()
        .filter(|(ms, _)| *ms < (MONDAY + DAY) * 1000)
        .collect_vec();
    let again =
        first_day.iter().map(|(ms, rest)| (ms + DAY * 1000, format!("other-{rest}"))).collect_vec();
    sandbox.write("short.csv", csv(&[&first_day]));
    sandbox.write("built.csv", csv(&[&first_day, &again, &class("day", 9, MONDAY)]));
    sandbox.ok(&format!("footprint compute --input short.csv --output short; footprint compute --input built.csv --output built --sizes {SIZES}"));
    let estimate = mixed(
        &sandbox,
        "--input classes --input short --durations equalize",
        "day add 1\nshort/0 add 1",
    );
    let error = worst_error(&estimate, &rows(&sandbox, "built"));
    assert!(error < 1.5, "{error}");
}

#[test]
fn each_class_has_its_own_ratio_inside_the_shared_cache() {
    let sandbox = with_bursty_classes();
    sandbox.ok("footprint mix --input classes --config same --output mix");
    let truth = sandbox.query("SELECT avg(cached::int) FROM cache_replay((SELECT * FROM cdn_logs('log.csv')), size => '16MiB') GROUP BY map ORDER BY map");
    let inside = sandbox.run("footprint size mix --by-class --at 16MiB --json").json();
    for ((row, truth), name) in inside.as_array().unwrap().iter().zip_eq(truth.lines()).zip([
        "same/day",
        "same/lunch",
        "same/night",
    ]) {
        assert_eq!(row["descriptor"], name);
        assert!(
            (row["hit_ratio"].as_f64().unwrap() - truth.parse::<f64>().unwrap()).abs() < 0.015,
            "{row} against {truth}"
        );
    }
    sandbox.run("footprint size pooled --by-class").fails(2, &["has none"]);
}

#[test]
fn an_estimate_is_the_same_in_any_order_and_on_a_cluster() {
    let mut sandbox = with_bursty_classes();
    let estimate = |sandbox: &Sandbox, config: &str, flags: &str| {
        mixed(sandbox, &format!("--input classes {flags}"), config);
        serde_json::from_str::<Value>(&sandbox.read("mix/_mix.config")).unwrap()["estimate"].clone()
    };
    let first = estimate(&sandbox, "day add 1.5\nnight add 1 3/2\nlunch add 1", "--partitions 1");
    assert!(first.is_object());
    here_and_on_a_cluster(&mut sandbox, |sandbox| {
        assert!(
            estimate(sandbox, "lunch add 1\nnight add 1 3/2\nday add 1.5", "--partitions 5")
                == first
        );
    });
}

#[test]
fn mixes_are_no_fleet_and_a_record_holds_only_for_its_own_descriptor() {
    let sandbox = with_bursty_classes();
    sandbox.ok("mkdir plans; cp same plans; echo 'day add 2' >plans/two; footprint mix --input classes --config plans --output mixes");
    assert!(!sandbox.ok("footprint size mixes").out.contains("(fleet)"));
    sandbox.ok("cp mixes/stdtime.two mixes/stdtime.same");
    assert_eq!(rows(&sandbox, "mixes/stdtime.same")[0]["warm"], Value::Null);
    sandbox
        .run("truncate -s 200 mixes/_mix.two; footprint size mixes")
        .fails(1, &["_mix.two", "not the record of a mix"]);
}

#[test]
fn the_report_takes_its_baseline_from_the_record() {
    let sandbox = with_bursty_classes();
    sandbox.ok("footprint generate --output others --requests 2000; footprint compute --input others --output foreign --split-by map");
    sandbox.ok("footprint compute --input log.csv --output classes --split-by map --prewarm 6h --overwrite");
    sandbox.ok("footprint compute --input log.csv --output warmed --prewarm 6h");
    sandbox.write("plan", "day add 2\nnight add 1 3/1\n");
    sandbox.ok("footprint mix --input classes --config plan --output mixes");
    let page = |subjects: &str| {
        sandbox.ok(&format!("footprint report {subjects} --output - --at {SIZES}"))
    };
    let alone = page("foreign pooled mixes").says(&[
        "3 classes of classes",
        "gives day 2 times the requests",
        "3 times the objects",
        "leaves out lunch",
    ]);
    assert!(!alone.out.contains("which measured it"));
    page("pooled warmed mixes").says(&["from the run warmed, which measured it"]);
    sandbox.ok("rm mixes/_mix.plan");
    assert!(!page("classes mixes").says(&["Nothing records a baseline"]).out.contains("What if"));
}

#[test]
fn a_samples_totals_and_traffic_are_the_true_ones() {
    let mut sandbox = Sandbox::with_logs(20_000);
    let tables = |sandbox: &Sandbox, run: &str| {
        sandbox.query(&format!("SELECT * FROM read_traffic('{run}') ORDER BY class, start"))
    };
    for flags in [
        "--prewarm 1000",
        "--split-by map --where \"site = '1'\"",
        "--reducers 3 --served-and-misses",
    ] {
        sandbox.ok(&format!("footprint compute --input logs --output whole --overwrite {flags}"));
        let sample =
            format!("footprint compute --input logs --overwrite --sample 10 {flags} --output");
        sandbox.ok(&format!("{sample} first --partitions 1"));
        assert_eq!(tables(&sandbox, "first"), tables(&sandbox, "whole"), "{flags}");
        here_and_on_a_cluster(&mut sandbox, |sandbox| {
            sandbox.ok(&format!("{sample} again --partitions 3 --batch-rows 500; diff -r -x _manifest.json first again"));
        });
    }
}

#[test]
fn a_samples_intervals_hold_the_truth_and_another_seed_draws_another() {
    let sandbox = Sandbox::with_logs(60_000);
    let answers = |flags: &str| {
        let descriptor = sandbox.computed(&format!("--input logs --cache sieve {flags}"));
        let at =
            sandbox.run("footprint size computed --at 512MiB,1GiB,2GiB,4GiB,8GiB --json").json();
        (
            descriptor,
            at,
            sandbox.run("footprint size computed --hit-ratio 50% --cache lru --json").json()[0]
                .clone(),
        )
    };
    let (_, truth, true_need) = answers("");
    // One sample's errors go together, so a few seeds say little of how often intervals hold.
    let samples =
        (0..20).map(|seed| answers(&format!("--sample 5 --sample-seed {seed}"))).collect_vec();
    assert!(samples.iter().map(|(descriptor, ..)| descriptor).all_unique());

    let pairs = samples
        .iter()
        .flat_map(|(_, rows, _)| rows.as_array().unwrap().iter().zip_eq(truth.as_array().unwrap()));
    let held = pairs
        .clone()
        .cartesian_product(["hit_ratio", "byte_hit_ratio"])
        .map(|((row, truth), key)| holds(row, truth, key))
        .collect_vec();
    assert!(held.iter().filter(|holds| **holds).count() * 10 >= held.len() * 9);
    let width = |row: &Value| {
        row["hit_ratio_interval"][1].as_f64().unwrap()
            - row["hit_ratio_interval"][0].as_f64().unwrap()
    };
    assert!(pairs.map(|(row, _)| width(row)).all(|width| 0.0 < width && width < 0.25));
    let needed = true_need["cache_bytes"].as_u64().unwrap();
    let holds_size = |(.., need): &&(_, _, Value)| {
        let end = |place: usize| need["cache_bytes_interval"][place].as_u64().unwrap();
        (end(0)..=end(1)).contains(&needed)
    };
    assert!(samples.iter().filter(holds_size).count() >= 5);
    sandbox
        .run("footprint compute --input logs --output no --sample-seed 1")
        .fails(2, &["without --sample"]);
}

/// Each object is requested twice in a row. Those of 512 KiB get no extra chance to be kept.
#[test]
fn a_sample_does_not_scale_an_objects_own_size() {
    let sandbox = Sandbox::new();
    for (size, at) in [(1 << 30, "2GiB"), (512 << 10, "1MiB")] {
        let line = |n: u64| format!("{},o{},{size}\n", MONDAY + n, n / 2);
        sandbox.write("log.csv", format!("time,id,size\n{}", (0..60_000).map(line).join("")));
        sandbox.computed(&format!("--input log.csv --sample 20 --cache fifo --sizes {at}"));
        for row in sandbox.run("footprint size computed --json").json().as_array().unwrap() {
            assert!(holds(row, &json!({"hit_ratio": 0.5}), "hit_ratio"), "{row}");
            assert!((row["hit_ratio"].as_f64().unwrap() - 0.5).abs() < 0.03, "{row}");
        }
    }
}

/// Three classes of 2,000 objects each, of which the first `shared` are in all of them.
fn with_shared_objects(shared: u64) -> Sandbox {
    let sandbox = Sandbox::new();
    let with_shared_ids = |(ms, line): (u64, String)| {
        let (id, rest) = line.trim_start_matches(char::is_alphabetic).split_once(',').unwrap();
        (ms, if id.parse::<u64>().unwrap() < shared { format!("all{id},{rest}") } else { line })
    };
    let classes = [("day", 9), ("night", 0), ("lunch", 11)].map(|(name, hour)| {
        class(name, hour, MONDAY).into_iter().map(with_shared_ids).collect_vec()
    });
    sandbox.write("log.csv", csv(&classes.each_ref().map(Vec::as_slice)));
    sandbox.ok(&format!("footprint compute --input log.csv --output classes --split-by map; footprint compute --input log.csv --output pooled --sizes {SIZES}"));
    sandbox.write("same", "day add 1\nnight add 1\nlunch add 1\n");
    sandbox
}

#[test]
fn a_mix_of_classes_that_share_objects_is_refused_or_else_has_an_interval_that_holds() {
    let refused = [1, 3, 10, 30, 100, 2000].map(|shared| {
        let sandbox = with_shared_objects(shared);
        let ran = sandbox.run("footprint mix --input classes --config same --output mix");
        if ran.code != Some(0) {
            ran.fails(1, &["share objects", "--distinct-objects"]);
            return true;
        }
        for (estimate, truth) in rows(&sandbox, "mix").iter().zip(&rows(&sandbox, "pooled")) {
            assert!(
                holds(estimate, truth, "hit_ratio") && holds(estimate, truth, "byte_hit_ratio"),
                "{shared}: {estimate} {truth}"
            );
        }
        false
    });
    assert!(refused.is_sorted() && !refused[0] && refused[4], "{refused:?}");
}

#[test]
fn two_days_of_one_class_are_not_mixed_as_two_catalogues_unless_their_ids_are_said_to_differ() {
    let sandbox = Sandbox::new();
    for (run, start) in [("monday", MONDAY), ("wednesday", MONDAY + 2 * DAY)] {
        sandbox.write(&format!("{run}.csv"), csv(&[&class("day", 9, start)]));
        sandbox.ok(&format!("footprint compute --input {run}.csv --output {run}"));
    }
    sandbox.write("both", "monday/0 add 1\nwednesday/0 add 1\n");
    let mix = "footprint mix --input monday --input wednesday --config both --output mix";
    let refusal = sandbox.run(mix).fails(1, &["share objects"]).err;
    sandbox.ok(refusal.lines().last().unwrap());
    assert_eq!(sandbox.manifest("POOLED")["lines"]["kept"], 40_000);
    sandbox.ok(&format!("{mix} --distinct-objects"));
}

#[test]
fn taking_a_little_of_a_class_away_does_not_hide_what_it_shares() {
    let sandbox = with_shared_objects(2000);
    let mix = "footprint mix --input classes --config config --output mix";
    sandbox.write("config", "day add 1\nnight add 1\nnight sub 0.01\n");
    sandbox.run(mix).fails(1, &["share objects"]);
    sandbox.write("config", "day add 1\nnight add 1\nnight sub 1\n");
    sandbox.ok(mix);
}

#[test]
fn runs_that_chose_their_requests_differently_get_no_command_that_would_lose_some() {
    let sandbox = Sandbox::new();
    sandbox.write("log.csv", csv(&[&class("day", 9, MONDAY)]));
    let midnight = MONDAY + DAY;
    sandbox.ok(&format!("footprint compute --input log.csv --output first --end-time {midnight}"));
    sandbox
        .ok(&format!("footprint compute --input log.csv --output second --start-time {midnight}"));
    sandbox.write("both", "first/0 add 1\nsecond/0 add 1\n");
    let refusal =
        sandbox.run("footprint mix --input first --input second --config both --output mix");
    assert!(
        !refusal.fails(1, &["compute one run from all of their logs"]).err.contains("--end-time")
    );
}

#[test]
fn an_early_stray_line_does_not_use_up_a_mixs_prewarming() {
    let sandbox = Sandbox::new();
    let stray = |name: &str| ((MONDAY - 40 * DAY) * 1000, format!("stray-{name},5,{name}"));
    let strays = [stray("day"), stray("night")];
    let warm_hit_ratio = |strays: &[(u64, String)]| {
        sandbox
            .write("log.csv", csv(&[strays, &class("day", 9, MONDAY), &class("night", 0, MONDAY)]));
        sandbox.computed("--input log.csv --split-by map --prewarm 1d");
        mixed(&sandbox, "--input computed", "day add 1\nnight add 1").pop().unwrap()["warm"]["hit_ratio"].as_f64().unwrap()
    };
    let (with, without) = (warm_hit_ratio(&strays), warm_hit_ratio(&[]));
    assert!((with - without).abs() < 0.005, "{with} against {without}");
}
