//! Cache models, warm figures and `calibrate` as commands. The policies themselves are tested against
//! naive lists in `fd-core`.

use std::collections::{BTreeMap, VecDeque};

use itertools::Itertools;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::{Value, json};

use crate::support::cluster::here_and_on_a_cluster;
use crate::support::{Sandbox, text_files};

/// 2023-11-14 22:15 UTC, which begins a period of five minutes.
pub const START: u64 = 1_700_000_100;

#[derive(Clone, Copy, Debug)]
pub struct Request {
    pub second: u64,
    pub id: u64,
    pub size: u64,
    pub site: u64,
}

impl Request {
    pub fn map(&self) -> &'static str {
        if self.id.is_multiple_of(2) { "web" } else { "video" }
    }
}

/// One a second for four hours, for 120 MB of objects.
pub fn requests(seed: u64) -> Vec<Request> {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let request = |place| {
        let id = (random.random::<f64>().powi(3) * 1200.0) as u64;
        Request {
            second: START + place,
            id,
            size: 1 + id * 7919 % 200_000,
            site: random.random_range(1..=3),
        }
    };
    (0..14_400).map(request).collect()
}

pub fn csv(requests: &[Request], hits: Option<&[bool]>) -> String {
    let line = |(place, request): (usize, &Request)| {
        let Request { second, id, size, site } = request;
        let verdict = hits.map_or("", |hits| if hits[place] { ",HIT" } else { ",MISS" });
        format!("{second},/o/{id},{size},{site},{}{verdict}\n", request.map())
    };
    let lines: String = requests.iter().enumerate().map(line).collect();
    format!("time,url,size,site,map{}\n{lines}", hits.map_or("", |_| ",cache_status"))
}

/// Whether each request hits in an LRU cache, or else in a FIFO.
pub fn hits(requests: &[Request], capacity: u64, is_lru: bool) -> Vec<bool> {
    let mut held: VecDeque<Request> = VecDeque::new();
    let mut used = 0;
    let serve = |request: &Request| {
        let place = held.iter().rposition(|other| other.id == request.id);
        match place {
            Some(place) if is_lru => _ = held.remove(place),
            Some(_) => return true,
            None => used += request.size,
        }
        held.push_back(*request);
        while used > capacity {
            used -= held.pop_front().unwrap().size;
        }
        place.is_some()
    };
    requests.iter().map(serve).collect()
}

/// The hit ratio from a second on, and the origin's peak and 95th percentile in bits a second.
pub fn warm_figures(served: &[(Request, bool)], from: u64) -> [f64; 3] {
    let warm = served.iter().filter(|(request, _)| request.second >= from).collect_vec();
    let mut periods: BTreeMap<u64, u64> = BTreeMap::new();
    for (request, is_hit) in &warm {
        *periods.entry(request.second / 300).or_default() += if *is_hit { 0 } else { request.size };
    }
    let rates =
        periods.into_values().sorted().map(|bytes| bytes as f64 * 8.0 / 300.0).collect_vec();
    let hits = warm.iter().filter(|(_, is_hit)| *is_hit).count();
    [
        hits as f64 / warm.len() as f64,
        rates[rates.len() - 1],
        rates[(rates.len() * 95).div_ceil(100) - 1],
    ]
}

pub fn served(requests: &[Request], capacity: u64, is_lru: bool) -> Vec<(Request, bool)> {
    requests.iter().copied().zip(hits(requests, capacity, is_lru)).collect()
}

fn with_log() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("log.csv", csv(&requests(1), None));
    sandbox
}

#[track_caller]
fn assert_warm(row: &Value, expected: [f64; 3]) {
    let keys = ["hit_ratio", "origin_peak_bits_per_second", "origin_p95_bits_per_second"];
    for (key, expected) in keys.into_iter().zip(expected) {
        assert!(
            (row["warm"][key].as_f64().unwrap() - expected).abs() < 1e-6,
            "{key} is not {expected}: {row:#}"
        );
    }
    assert_eq!([&row["warm"]["exact"], &row["warm"]["origin_load_exact"]], [true, true]);
}

#[test]
fn each_model_has_rows_with_warm_figures_and_the_origins_load() {
    let sandbox = with_log();
    let plain = text_files(sandbox.computed("--input log.csv"));
    assert_eq!(
        text_files(
            sandbox
                .computed("--input log.csv --cache fifo --cache lru,usable=50% --sizes 20MB,16MiB")
        ),
        plain
    );
    let rows = sandbox.run("footprint size computed --json").json();
    let expected = [
        ("lru", "exact", 1, true),
        ("fifo", "simulated", 1, false),
        ("lru,usable=50%", "simulated", 2, true),
    ];
    let expected = expected.into_iter().cartesian_product([16 << 20, 20_000_000]);
    for (row, ((cache, basis, divisor, is_lru), size)) in
        rows.as_array().unwrap().iter().zip_eq(expected)
    {
        let served = served(&requests(1), size / divisor, is_lru);
        assert_eq!(
            json!([row["cache"], row["cache_bytes"], row["basis"], row["exact"]]),
            json!([cache, size, basis, true])
        );
        assert!((row["hit_ratio"].as_f64().unwrap() - warm_figures(&served, 0)[0]).abs() < 1e-12);
        assert_warm(row, warm_figures(&served, START + 7200));
    }
}

#[test]
fn the_warm_part_follows_after_or_else_prewarming() {
    let sandbox = with_log();
    let served = served(&requests(1), 16 << 20, true);
    sandbox.computed("--input log.csv --prewarm 1h");
    let row = |flags: &str| {
        sandbox.run(&format!("footprint size computed --at 16MiB --json {flags}")).json()[0].clone()
    };
    assert_warm(&row(""), warm_figures(&served, START + 3600));
    assert_warm(&row("--after 3h"), warm_figures(&served, START + 3 * 3600));
    assert_eq!(row("--after 3h")["hit_ratio"], row("")["warm"]["hit_ratio"]);
    assert_eq!(row("--after 7201")["warm"]["start"], START + 7500);
    sandbox.run("footprint size computed --after 4h").fails(2, &["no period", "4h"]);
}

#[test]
fn a_size_that_had_not_filled_says_so() {
    let sandbox = with_log();
    sandbox.computed("--input log.csv --cache fifo --cache lru,idle=5m");
    let rows = sandbox.run("footprint size computed --at 16MiB,96MiB --after 10m --json").json();
    let filling =
        rows.as_array().unwrap().iter().map(|row| &row["warm"]["still_filling"]).collect_vec();
    assert_eq!(filling, [false, true, false, true, false, false]);
    sandbox
        .ok("footprint size computed --at 96MiB --after 10m --no-forecast")
        .says(&["still filling: "]);
}

#[test]
fn a_fleets_peak_is_that_of_its_caches_together() {
    let sandbox = with_log();
    sandbox.computed("--input log.csv --split-by site");
    let by_site = requests(1).into_iter().into_group_map_by(|request| request.site);
    let all = by_site.values().flat_map(|requests| served(requests, 8 << 20, true)).collect_vec();
    let rows = sandbox.run("footprint size computed --at 8MiB --json").json();
    assert_warm(&rows[3], warm_figures(&all, START + 7200));
}

#[test]
fn classes_with_few_requests_have_longer_periods_and_say_so() {
    let sandbox = with_log();
    sandbox.computed("--input log.csv --reducers 2048");
    let rows = sandbox.run("footprint size computed --at 1MiB --json").json();
    let fleet = &rows.as_array().unwrap().last().unwrap()["warm"];
    assert_eq!([&fleet["origin_load_smoothed"], &fleet["origin_load_exact"]], [true, false]);
    sandbox.ok("footprint size computed --at 1MiB").says(&["longer periods"]);
}

#[test]
fn the_tables_are_the_same_for_any_partitioning_and_on_a_cluster() {
    let mut sandbox = Sandbox::with_logs(20_000);
    let compute = "footprint compute --input logs --split-by map --overwrite --entry-probability 70 \
                   --cache sieve,admit=2 --cache s3fifo --cache nginx";
    sandbox.ok(&format!("{compute} --output first --partitions 1"));
    here_and_on_a_cluster(&mut sandbox, |sandbox| {
        sandbox.ok(&format!("{compute} --output again --partitions 5 --batch-rows 333; diff -r -x _manifest.json first again"));
    });
}

#[test]
fn size_and_the_report_compare_what_each_model_needs() {
    let sandbox = with_log();
    sandbox.computed("--input log.csv --cache fifo --cache s3fifo");
    let rows = sandbox.run("footprint size computed --hit-ratio 70% --json").json();
    let [lru, fifo, s3fifo] =
        [0, 1, 2].map(|row| rows[row]["warm"]["cache_bytes"].as_u64().unwrap());
    assert!(s3fifo < lru && lru < fifo);
    for (size, is_lru) in [(lru, true), (fifo, false)] {
        let real = warm_figures(&served(&requests(1), size, is_lru), START + 7200)[0];
        assert!((0.695..0.715).contains(&real), "{real}");
    }
    sandbox
        .ok("footprint size computed --hit-ratio 70%")
        .says(&["To serve 70.0% of requests: lru needs", " when warm; s3fifo needs"]);
    sandbox.ok("footprint report computed --output page.html");
    assert!(sandbox.read("page.html").contains("; s3fifo needs"));
}

#[test]
fn csv_and_sql_have_the_numbers_of_the_json() {
    let sandbox = with_log();
    sandbox.ok("sed -i 's/,web$/,=web/' log.csv");
    sandbox.computed("--input log.csv --split-by map --cache lru,admit=2");
    let as_csv = sandbox.ok("footprint size computed --at 8MiB --csv | tee sizes.csv").out;
    assert!(as_csv.contains("\n'=web,\"lru,admit=2\",8388608,"), "{as_csv}");
    let by_sql = sandbox
        .ok("footprint sql --csv -c \"SELECT * FROM cache_curve('computed', at => '8MiB')\"")
        .out;
    assert_eq!(by_sql, as_csv);
    let flat = sandbox
        .run("footprint sql --json -c \"SELECT * FROM cache_curve('computed', at => '8MiB')\"")
        .json();
    let nested = sandbox.run("footprint size computed --at 8MiB --json").json();
    for (flat, nested) in flat.as_array().unwrap().iter().zip_eq(nested.as_array().unwrap()) {
        // The ends of intervals are null here, and are tested with estimates.
        for (column, value) in flat.as_object().unwrap() {
            let expected = match column.split_once('_') {
                Some((part @ ("warm" | "steady"), key)) => &nested[part][key],
                _ => &nested[column],
            };
            assert_eq!(value, expected, "{column}");
        }
    }
}

/// Each object is requested twice in a row, and is evicted before its next turn.
#[test]
fn entry_by_chance_and_ttls_are_those_of_the_cache_asked_about() {
    let sandbox = Sandbox::new();
    let line = |n: u64| format!("{},o{},1048576,150\n", START + n, n / 2 % 100);
    sandbox.write("log.csv", format!("time,id,size,max_age\n{}", (0..20_000).map(line).join("")));
    let ratios = |flags: &str| {
        sandbox.computed(&format!("--input log.csv {flags}"));
        let rows = sandbox.run("footprint size computed --at 4MiB,1GiB --json").json();
        assert!(rows.as_array().unwrap().iter().all(|row| row["basis"] == "simulated"));
        [0, 1].map(|row| rows[row]["hit_ratio"].as_f64().unwrap())
    };
    let [small, large] = ratios("--entry-probability 10");
    assert!((0.04..0.07).contains(&small) && large > 0.94, "{small}, {large}");
    assert_eq!(ratios("--ttl"), [0.5, 0.5]);
}

#[test]
fn a_negative_byte_hit_ratio_says_why_wherever_it_is_shown() {
    let sandbox = Sandbox::new();
    let line = |n: u64| format!("{},o{},1048576,1000\n", START + n, n % 50);
    sandbox.write("log.csv", format!("time,id,size,bytes\n{}", (0..1000).map(line).join("")));
    sandbox.computed("--input log.csv");
    for command in [
        "size computed --at 1MiB",
        "size computed --at 1MiB --json",
        "size computed --at 1MiB --csv",
        "size computed/stdtime.0 --at 1MiB",
        "report computed --output -",
        "t2s --input computed --output curves",
        "t2c --input computed --output curves",
    ] {
        sandbox.ok(&format!("footprint {command}")).says(&["a miss fetches the whole object"]);
    }
}

#[test]
fn calibrate_names_the_model_here_and_on_a_cluster() {
    let mut sandbox = Sandbox::new();
    let requests = requests(1);
    let hits = hits(&requests, 16_000_000, false);
    sandbox.write("log.csv", csv(&requests[4000..], Some(&hits[4000..])));
    here_and_on_a_cluster(&mut sandbox, |sandbox| {
        let found = sandbox.run("footprint calibrate --input log.csv --size 20MB --json").json();
        assert_eq!(found["cache"], "fifo,usable=80%");
    });
    sandbox
        .ok("footprint calibrate --input log.csv --size 20MB")
        .says(&["Use --cache fifo,usable=80%", "3 sites"]);
    let found = sandbox
        .run("footprint calibrate --input log.csv --size 20MB --cache lru --cache sieve --json")
        .json();
    assert_eq!(
        json!([found["cache"], found["models"].as_array().unwrap().len()]),
        json!([null, 2])
    );
    sandbox
        .run("footprint calibrate --input log.csv --size 20MB --split-by site")
        .fails(2, &["one cache's log"]);
}

#[test]
fn what_cannot_be_done_is_refused_with_its_cause() {
    let sandbox = with_log();
    sandbox.computed("--input log.csv --cache fifo");
    for (command, code, phrase) in [
        ("compute --input log.csv --output no --cache fifo,admitt=2", 2, "did you mean admit?"),
        ("compute --input log.csv --output no --cache fifo --sizes 0", 2, "such as 1TiB,4TiB"),
        ("size computed --cache sieve", 2, "only lru and fifo"),
        ("size computed --at 1GiB --hit-ratio 50%", 2, "only one of"),
        ("calibrate --input log.csv --size 1GiB", 1, "do not say which requests were hits"),
        ("calibrate --input - --size 1GiB <log.csv", 2, "save it to a file"),
        ("calibrate --input log.csv --size 0", 2, "above 0"),
    ] {
        sandbox.run(&format!("footprint {command}")).fails(code, &[phrase]);
    }
    assert!(!sandbox.path("no").exists());
}

#[test]
fn a_ladder_that_does_not_fit_in_memory_is_refused() {
    let sandbox = Sandbox::with_logs(100_000);
    let compute =
        "footprint compute --input logs --output run --memory-limit 128MiB --cache fifo --sizes";
    sandbox
        .run(&format!("{compute} $(seq -s, -f %gMiB 1000 4 2000)"))
        .fails(1, &["--memory-limit", "fewer caches"]);
    sandbox.ok(&format!("{compute} 1GiB,2GiB"));
}

#[test]
#[ignore = "needs FOOTPRINT_TEST_TRACE, the path of libCacheSim's cloudPhysicsIO.oracleGeneral.bin"]
fn the_ratios_on_cloudphysics_are_those_of_libcachesim() {
    let expected = [
        ("lru", "0.164896/0.019667 0.180009/0.035196 0.282335/0.161965 0.370311/0.299076"),
        ("fifo", "0.161576/0.019299 0.179754/0.035468 0.262110/0.128348 0.366482/0.295440"),
        ("sieve", "0.176373/0.022152 0.194719/0.047941 0.326375/0.208940 0.434663/0.382710"),
        ("s3fifo", "0.176005/0.023247 0.208611/0.070847 0.366034/0.299059 0.507825/0.467053"),
    ];
    let mut sandbox = Sandbox::new();
    sandbox.set(
        "TRACE",
        std::fs::canonicalize(std::env::var("FOOTPRINT_TEST_TRACE").unwrap()).unwrap().display(),
    );
    sandbox.computed("--input \"$TRACE\" --cache lru fifo sieve s3fifo lru,admit=2 --sizes 16MiB,128MiB,512MiB,1GiB");
    let ratios = |cache: &str| {
        let rows = sandbox.run(&format!("footprint size computed --cache {cache} --json")).json();
        let both = |row: &Value| {
            ["hit_ratio", "byte_hit_ratio"]
                .map(|key| format!("{:.6}", row[key].as_f64().unwrap()))
                .join("/")
        };
        rows.as_array().unwrap().iter().map(both).collect_vec()
    };
    for (cache, expected) in expected {
        assert_eq!(ratios(cache).join(" "), expected, "{cache}");
    }
    let admitting = ratios("lru,admit=2");
    assert_eq!([&admitting[0][..8], &admitting[2][..8]], ["0.151003", "0.247014"]);
}

#[test]
fn a_class_that_ends_before_the_warm_part_needs_no_room_in_it() {
    let sandbox = Sandbox::new();
    let has_ended = |request: &Request| request.site == 3 && request.second > START + 3600;
    sandbox.write(
        "log.csv",
        csv(&requests(1).into_iter().filter(|one| !has_ended(one)).collect_vec(), None),
    );
    sandbox.computed("--input log.csv --split-by site");
    let rows = sandbox.run("footprint size computed --hit-ratio 20% --json").json();
    let part = |row: usize| rows[row]["warm"]["in_fleet_bytes"].as_u64().unwrap_or(0);
    assert_eq!(part(2), 0);
    assert_eq!(rows[3]["warm"]["cache_bytes"], part(0) + part(1));
}

#[test]
fn a_stray_late_line_does_not_decide_the_report() {
    let sandbox = with_log();
    let headline = || {
        sandbox.computed("--input log.csv");
        let page = sandbox.ok("footprint report computed --hit-ratio 60% --output -").out;
        page.lines().find(|line| line.starts_with("<h1>A cache of")).unwrap().to_owned()
    };
    let without_it = headline();
    sandbox.ok(&format!("echo {},/late,5,1,web >>log.csv", START + 30 * 86_400));
    assert_eq!(headline(), without_it);
    sandbox.ok("footprint size computed").says(&["gaps of 29.8 days"]);
    sandbox.ok("footprint report computed --output -").says(&["gaps of 29.8 days"]);
}

#[test]
fn a_warm_part_with_hardly_any_requests_does_not_decide_the_report() {
    let sandbox = with_log();
    sandbox.computed("--input log.csv");
    sandbox.ok("footprint size computed --after 235m").says(&["too few to decide on"]);
    let page = sandbox
        .ok("footprint report computed --after 235m --output -")
        .says(&["too few to decide on"])
        .out;
    assert!(!page.contains("Served when warm"));
    for (after, is_too_few) in [("235m", true), ("120m", false)] {
        let rows = sandbox.run(&format!("footprint size computed --after {after} --json")).json();
        assert_eq!(rows[0]["steady"]["too_few_requests"], is_too_few);
    }
}

#[test]
fn the_peak_of_an_unfinished_period_is_not_below_the_mean() {
    let sandbox = Sandbox::new();
    sandbox.write("log.csv", csv(&requests(1)[..3010], None));
    sandbox.computed("--input log.csv");
    let warm =
        &sandbox.run("footprint size computed --at 1MiB --after 2990 --json").json()[0]["warm"];
    let rate = |key: &str| warm[key].as_f64().unwrap();
    assert!(rate("origin_peak_bits_per_second") >= rate("origin_bits_per_second"), "{warm}");
    assert_eq!(warm["origin_load_exact"], false);
}
