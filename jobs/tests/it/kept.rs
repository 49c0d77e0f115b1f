//! Runs that keep their requests: as input in the place of their logs, and as the start of the next night.

use itertools::Itertools;

use crate::designs::{PRICES, number};
use crate::support::cluster::here_and_on_a_cluster;
use crate::support::messy::{DAY, FLAGS, Log};
use crate::support::two_tiers::{Design, Sums};
use crate::support::{Files, Sandbox};

const MIB: u64 = 1 << 20;
const DAYS: u64 = 3;

/// Each day of the log is a file in `logs`.
fn with_days(log: &Log) -> Sandbox {
    let sandbox = Sandbox::new();
    for day in 0..DAYS {
        let day_of = |second: u64| (second.saturating_sub(log.start) / DAY).min(DAYS - 1);
        sandbox.write(&format!("logs/{day}.csv"), log.csv(|line| day_of(line.second()) == day));
    }
    sandbox.write("prices.toml", PRICES);
    sandbox
}

/// A run's results, less the files that keep its requests.
fn answers(mut files: Files) -> Files {
    files.retain(|name, _| {
        !["_kept", "_requests", "_totals", "_last_uses"].iter().any(|start| name.starts_with(start))
    });
    files
}

#[test]
fn a_run_as_input_gives_the_bytes_of_its_logs() {
    let sandbox = with_days(&Log::messy(1));
    sandbox.write("groups.csv", "always,old\nearly,old\nlate,new\n");
    sandbox.ok(&format!(
        "footprint compute --input logs {FLAGS} --split-by site --keep-requests --output run"
    ));
    for flags in [
        "",
        "--split-by site",
        "--split-by site --groups groups.csv --shards 3 --prewarm 30h",
        "--reducers 4 --ttl --cache fifo",
        "--sample 3 --where \"site <> 'late' AND size < 50000\"",
    ] {
        let of_logs = sandbox.computed(&format!("--input logs {FLAGS} {flags}"));
        let lines = sandbox.manifest("computed")["lines"].take();
        assert!(sandbox.computed(&format!("--input run {flags}")) == of_logs, "{flags}");
        assert_eq!(sandbox.manifest("computed")["lines"], lines, "{flags}");
    }
    let unkept = sandbox.computed(&format!("--input logs {FLAGS} --split-by site"));
    assert!(answers(sandbox.results("run")) == unkept);
}

#[test]
fn generated_logs_of_each_kind_give_the_same_from_a_run_and_no_url_is_kept() {
    let sandbox = Sandbox::new();
    let cases = [
        ("storelog", "--url-bucket 2 --reducers 4 --served-and-misses", "--serial-info"),
        ("storelog", "--misses-only", "--split-by server"),
        ("cloudfront", "--split-by host --ignore-query", "--cache sieve"),
        ("cloudflare", "--split-by \"substr(path, 2, 1)\" --where \"path <> '/'\"", "--shards 2"),
    ];
    for (format, kept_with, more) in cases {
        sandbox.ok(&format!(
            "rm -rf logs run; footprint generate --output logs --requests 5000 --format {format}"
        ));
        sandbox.ok(&format!(
            "footprint compute --input logs {kept_with} --keep-requests --output run"
        ));
        let flags = format!("{kept_with} {more}");
        assert!(
            sandbox.computed(&format!("--input run {flags}"))
                == sandbox.computed(&format!("--input logs {flags}")),
            "{flags}"
        );
        let csv = sandbox.ok("footprint sql --csv -c \"SELECT * FROM cdn_logs('run')\"").out;
        let rows = csv.lines().map(|row| row.split(',').collect_vec()).collect_vec();
        assert!(rows.len() > 1);
        for name in ["path", "host"] {
            let place = rows[0].iter().position(|heading| *heading == name).unwrap();
            assert!(rows[1..].iter().all(|row| row[place].is_empty()), "{name}");
        }
    }
}

#[test]
fn a_kept_sample_gives_its_estimates_again_and_cannot_be_narrowed() {
    let sandbox = with_days(&Log::messy(2));
    for flags in [
        "--split-by site --shards 2 --prewarm 30h",
        "--reducers 3 --served-and-misses",
        "--cache fifo",
    ] {
        let of_logs =
            sandbox.computed(&format!("--input logs {FLAGS} {flags} --sample 4 --keep-requests"));
        sandbox.ok("rm -rf run; mv computed run");
        assert!(
            sandbox.computed(&format!("--input run {flags} --keep-requests")) == of_logs,
            "{flags}"
        );
    }
    for flags in ["--split-by site", "--shards 2", "--sample 8", "--where \"site = 'late'\""] {
        sandbox
            .run(&format!("footprint compute --input run {flags} --output refused"))
            .fails(2, &["only a sample"]);
    }
}

#[test]
fn a_plan_is_priced_again_from_several_runs_and_calibration_reads_one() {
    let sandbox = with_days(&Log::of_days(3, DAYS));
    let plan = |input: &str| {
        let flags =
            "--split-by site --prices prices.toml --step 4MiB --output plan --overwrite --json";
        sandbox.run(&format!("footprint plan --input {input} {flags}")).json()
    };
    let of_logs = plan(&format!("logs {FLAGS} --keep-requests"));
    sandbox.ok("mv plan earlier");
    assert_eq!(plan("earlier"), of_logs);
    for day in 0..DAYS {
        sandbox.ok(&format!(
            "footprint compute --input logs/{day}.csv {FLAGS} --keep-requests --output runs/{day}"
        ));
    }
    sandbox.ok("rm -r logs");
    assert_eq!(plan("runs"), of_logs);

    sandbox.ok("footprint generate --output logs --requests 3000; footprint compute --input logs --keep-requests --output run");
    let calibrated = |input: &str| {
        sandbox
            .run(&format!("footprint calibrate --input {input} --size 64MiB --cache lru --json"))
            .json()
    };
    assert_eq!(calibrated("run"), calibrated("logs"));
}

#[test]
fn runs_that_do_not_go_together_are_refused() {
    let sandbox = with_days(&Log::of_days(4, DAYS));
    let keep = |input: &str, output: &str| {
        sandbox.ok(&format!(
            "footprint compute --input {input} {FLAGS} --keep-requests --output {output}"
        ))
    };
    let compute =
        |flags: &str| sandbox.run(&format!("footprint compute --output out --overwrite {flags}"));
    keep("logs/0.csv logs/1.csv", "early");
    keep("logs/1.csv logs/2.csv", "late");
    compute("--input early late").fails(1, &["overlap in time", "--allow-overlap"]);
    compute("--input early late --allow-overlap").ok();
    keep("logs --where \"site = 'always'\"", "one");
    keep("logs --where \"site <> 'always'\"", "others");
    compute("--input one others").ok();

    keep("logs/2.csv --ignore-query", "coarse");
    compute("--input early coarse").fails(2, &["--ignore-query", "do not go together"]);
    compute("--input early --ignore-host").fails(2, &["needs the logs"]);
    compute("--input early --split-by host").fails(2, &["did not keep host"]);
    compute("--input early --where \"path = '/1'\"").fails(2, &["does not keep path"]);
    compute("--input early logs/2.csv").fails(2, &["both a run", "and a log"]);
    sandbox.ok("mkdir runs; cp -r early runs; ln -s early link");
    compute("--input runs logs/2.csv").fails(2, &["both a run", "and a log"]);
    for (flags, loss) in [
        ("--input link", "this job's input"),
        (&format!("--input logs/2.csv {FLAGS} --warm-from link"), "--keep-requests"),
    ] {
        sandbox
            .run(&format!("footprint compute {flags} --output early --overwrite"))
            .fails(2, &["would replace", loss]);
    }
    compute(&format!("--input logs/2.csv {FLAGS} --warm-from one")).fails(2, &["no --where"]);
    compute("--input out").fails(1, &["--keep-requests"]);

    compute(&format!("--input logs/1.csv {FLAGS} --warm-from early"))
        .fails(1, &["came before the end of"]);
    compute(&format!("--input logs/2.csv {FLAGS} --warm-from early --split-by site"))
        .fails(2, &["no --split-by"]);
    compute(&format!("--input logs/2.csv {FLAGS} --warm-from out")).fails(1, &["--keep-requests"]);
    sandbox.ok("for file in early/_requests.* early/_last_uses.*; do printf x | dd of=$file bs=1 seek=99 conv=notrunc; done");
    compute("--input early").fails(1, &["_requests.", "checksum"]);
    compute(&format!("--input logs/2.csv {FLAGS} --warm-from early"))
        .fails(1, &["_last_uses.", "checksum"]);
}

/// Each night replaces the one before it, and this gives the last one's results.
fn night_after_night(sandbox: &Sandbox, flags: &str, mut after_each: impl FnMut(u64)) -> Files {
    for day in 0..DAYS {
        let warm_from = if day > 0 { "--warm-from night" } else { "" };
        sandbox.ok(&format!("footprint compute --input logs/{day}.csv {FLAGS} {flags} --keep-requests {warm_from} --output night --overwrite"));
        after_each(day);
    }
    sandbox.results("night")
}

#[test]
fn each_night_has_the_figures_of_naive_caches_that_kept_running() {
    // One site is down for the second day, and comes back with its cache as it was.
    let mut log = Log::of_days(5, DAYS);
    let start = log.start;
    log.lines.retain(|line| line.site != 0 || (line.second() - start) / DAY != 1);
    let sandbox = with_days(&log);
    let design = Design { policy: "lru", obeys_ttls: false, edge_bytes: 16 * MIB, parent_bytes: 0 };
    let served = design.serve(&log.lines);
    night_after_night(&sandbox, "--split-by site", |day| {
        let rows = sandbox.run("footprint size night --at 16MiB --json").json();
        let answer = rows.as_array().unwrap().last().unwrap();
        let so_far = served.iter().filter(|one| one.line.second() < start + (day + 1) * DAY);
        let [hits, byte_hits] = Sums::of(so_far, start + day * DAY..).ratios();
        assert!((number(&answer["hit_ratio"]) - hits).abs() < 1e-12, "day {day}");
        assert!((number(&answer["byte_hit_ratio"]) - byte_hits).abs() < 1e-12, "day {day}");
        assert_eq!(answer["exact"], true);
        assert_eq!(answer["warm"]["hit_ratio"] == answer["hit_ratio"], day > 0);
    });
}

#[test]
fn nights_add_up_in_shards_in_a_sample_and_with_ttls() {
    let sandbox = with_days(&Log::of_days(6, DAYS));
    let hits_by_gap = |text: &str| {
        let rows = text
            .lines()
            .skip(1)
            .map(|row| row.split(' ').map(|number| number.parse::<u64>().unwrap()).collect_vec());
        rows.map(|row| (row[0], row[3])).collect_vec()
    };
    let sums = |rows: Vec<(u64, u64)>| rows.into_iter().into_grouping_map().sum();
    for flags in ["--shards 3", "--sample 3", "--ttl"] {
        let mut of_nights = Vec::new();
        night_after_night(&sandbox, flags, |_| {
            of_nights.extend(hits_by_gap(&sandbox.read("night/stdtime.0")))
        });
        let whole = sandbox.computed(&format!("--input logs {FLAGS} {flags}"));
        assert!(sums(of_nights) == sums(hits_by_gap(&whole["stdtime.0"])), "{flags}");
    }
}

#[test]
fn kept_files_and_nights_have_the_same_bytes_in_any_partitions_and_on_a_cluster() {
    let mut sandbox = with_days(&Log::of_days(7, DAYS));
    let nights = |sandbox: &Sandbox, partitions: u64| {
        ["--split-by site --cache fifo", "--shards 3 --sample 2"].map(|flags| {
            let flags = format!("{flags} --partitions {partitions}");
            let last = night_after_night(sandbox, &flags, |_| {});
            (last, sandbox.computed(&format!("--input night {flags}")))
        })
    };
    let expected = nights(&sandbox, 1);
    here_and_on_a_cluster(&mut sandbox, |sandbox| assert!(nights(sandbox, 3) == expected));
}

#[test]
fn a_kept_miss_stream_has_no_bytes_for_a_revalidation() {
    let sandbox = Sandbox::new();
    let line = |second: u64| {
        format!(
            "{second},/{},1000,{}\n",
            second % 10,
            if second < 10 { "MISS" } else { "REVALIDATED" }
        )
    };
    sandbox.write("log.csv", format!("time,url,size,cache_status\n{}", (0..20).map(line).join("")));
    sandbox.ok("footprint compute --input log.csv --misses-only --keep-requests --output run");
    assert!(sandbox.computed("--input run")["stdtime.0"].starts_with("# 20 10000 "));
}

#[test]
fn a_night_too_short_to_show_a_token_is_not_read_with_other_ids() {
    let sandbox = Sandbox::new();
    let log = |seconds: std::ops::Range<u64>| {
        let line = |second: u64| {
            let (object, token) = (second % 20, fd_core::base::scramble(second));
            format!(
                "{},/{object}.mp4?mytoken={token:016x},{}\n",
                1_700_000_000 + second,
                50_000 + 7919 * object
            )
        };
        format!("time,url,size\n{}", seconds.map(line).join(""))
    };
    sandbox.write("busy.csv", log(0..600));
    sandbox.write("quiet.csv", log(600..612));
    sandbox
        .ok("footprint compute --input busy.csv --keep-requests --output busy")
        .says(&["--ignore-query=mytoken"]);
    let night = "footprint compute --input quiet.csv --warm-from busy --output quiet";
    sandbox.run(night).fails(2, &["--ignore-query=mytoken"]);
    sandbox.ok(&format!("{night} --ignore-query=mytoken --trust-ids"));
    assert_eq!(sandbox.run("footprint size quiet --at 1GiB --json").json()[0]["hit_ratio"], 1.0);
}

#[test]
fn no_night_after_a_damaged_one_is_exact() {
    let sandbox = with_days(&Log::of_days(8, DAYS));
    sandbox.ok("gzip -c logs/0.csv | head -c 9000 >cut.gz || true");
    sandbox.ok(&format!("footprint compute --input logs/0.csv cut.gz {FLAGS} --skip-unreadable --allow-overlap --keep-requests --output night"));
    for day in 1..DAYS {
        sandbox.ok(&format!("footprint compute --input logs/{day}.csv {FLAGS} --warm-from night --keep-requests --output night --overwrite"));
        assert_eq!(
            sandbox.run("footprint size night --at 16MiB --json").json()[0]["basis"],
            "warmed"
        );
    }
}

#[test]
fn no_night_after_a_missing_one_is_exact_and_a_warmed_model_has_no_interval() {
    let sandbox = with_days(&Log::of_days(9, DAYS));
    let night = |day: u64, flags: &str| {
        sandbox.ok(&format!("footprint compute --input logs/{day}.csv {FLAGS} {flags} --keep-requests --output night --overwrite"));
    };
    let answer = |flags: &str| {
        sandbox.run(&format!("footprint size night --at 16MiB {flags} --json")).json()[0].take()
    };
    night(0, "");
    night(2, "--warm-from night");
    assert_eq!(answer("")["basis"], "warmed");

    night(0, "--sample 2 --cache sieve --sizes 16MiB");
    night(1, "--sample 2 --cache sieve --sizes 16MiB --warm-from night");
    let [lru, sieve] = ["--cache lru", "--cache sieve"].map(answer);
    assert_eq!([&lru["basis"], &sieve["basis"]], ["sampled", "warmed"]);
    assert!(!lru["hit_ratio_interval"].is_null());
    assert!(sieve["hit_ratio_interval"].is_null());
}

#[test]
fn a_night_that_gains_a_host_does_not_start_cold() {
    let sandbox = Sandbox::new();
    let log = |seconds: std::ops::Range<u64>, host: &str| {
        let line =
            |second: u64| format!("{},{host}/{}.mp4,5000\n", 1_700_000_000 + second, second % 20);
        format!("time,url,size\n{}", seconds.map(line).join(""))
    };
    sandbox.write("paths.csv", log(0..600, ""));
    sandbox.write("urls.csv", log(600..1200, "https://a.example"));
    sandbox.ok("footprint compute --input paths.csv --keep-requests --output paths");
    sandbox.ok("footprint compute --input urls.csv --keep-requests --output urls");
    sandbox.run("footprint compute --input paths urls --output both").fails(2, &["--ignore-host"]);
    let night = "footprint compute --input urls.csv --warm-from paths --output night";
    sandbox.run(night).fails(2, &["--ignore-host"]);
    sandbox.ok(&format!("{night} --ignore-host --trust-ids"));
    assert_eq!(sandbox.run("footprint size night --at 1GiB --json").json()[0]["hit_ratio"], 1.0);
}

#[test]
fn a_folder_of_nights_may_hold_their_plan_but_no_night_that_has_lost_its_manifest() {
    let sandbox = with_days(&Log::of_days(10, DAYS));
    for day in 0..DAYS {
        sandbox.ok(&format!(
            "footprint compute --input logs/{day}.csv {FLAGS} --keep-requests --output runs/{day}"
        ));
    }
    let expected = sandbox.computed("--input runs");
    sandbox.ok("footprint plan --input runs --prices prices.toml --output runs/plan");
    assert!(sandbox.computed("--input runs") == expected);

    let query = |sql: &str| sandbox.run(&format!("footprint sql -c \"{sql}\""));
    query("SELECT * FROM cdn_logs('runs') LIMIT 1").ok();
    query("SELECT count(*) FROM cdn_logs('runs') WHERE status = 304")
        .fails(2, &["does not keep status"]);
    query("SELECT count(path) FROM cdn_logs('runs')").fails(2, &["does not keep path"]);

    sandbox.ok("rm -r runs/plan runs/1/_manifest.json");
    sandbox
        .run("footprint compute --input runs --output less")
        .fails(1, &["runs/1", "_manifest.json"]);
}

#[test]
fn a_cache_that_passes_ranges_on_is_not_warmed_with_them() {
    let sandbox = Sandbox::new();
    for night in 0..2 {
        let line = |place: u64| {
            let (status, sent) = if place.is_multiple_of(2) { (206, 100) } else { (200, 9000) };
            format!(
                "{},/{},{status},9000,{sent}\n",
                1_700_000_000 + 1000 * night + place,
                place % 10
            )
        };
        let lines: String = (0..1000).map(line).collect();
        sandbox.write(&format!("{night}.csv"), format!("time,url,status,size,bytes\n{lines}"));
    }
    sandbox.ok("footprint compute --input 0.csv --output first --keep-requests
        footprint compute --input 1.csv --output second --warm-from first --cache trafficserver");
    let rows = sandbox.run("footprint size second --cache trafficserver --at 1GiB --json").json();
    assert_eq!(rows[0]["hit_ratio"], 0.5);
}
