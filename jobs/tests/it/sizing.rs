//! `size`, `report` and `demo`. The histogram itself is tested against a cache simulator in `fd-core`.

use serde_json::{Value, json};

use crate::support::{Sandbox, line};

/// Objects of 1 MiB in a cycle, four times over: all or nothing, by whether the cycle fits.
pub fn cycle(class: &str, objects: u64) -> String {
    (0..4 * objects)
        .map(|place| {
            line(place, (place % objects) | (objects << 32), 1 << 20).replace("mm1", class)
        })
        .collect()
}

fn fields(answers: &Value, names: &[&str]) -> Value {
    answers
        .as_array()
        .unwrap()
        .iter()
        .map(|answer| names.iter().map(|name| answer[name].clone()).collect::<Value>())
        .collect()
}

#[test]
fn a_run_gives_exact_answers_in_the_order_asked() {
    let sandbox = Sandbox::new();
    sandbox.write("log", cycle("a", 16));
    sandbox.computed("--input log");
    let names = ["cache_bytes", "hit_ratio", "byte_hit_ratio", "exact", "log_fills_cache"];
    let answers = sandbox.run("footprint size computed --at 16MiB,15MiB,16320KiB --json").json();
    assert_eq!(
        fields(&answers, &names),
        json!([
            [16 << 20, 0.75, 0.75, true, false],
            [15 << 20, 0.0, 0.0, true, true],
            [16320 << 10, 0.375, 0.375, false, true]
        ])
    );
    let answers = sandbox.run("footprint size computed --hit-ratio 75%,76 --json").json();
    assert_eq!(
        fields(&answers, &["cache_bytes", "hit_ratio"]),
        json!([[16 << 20, 0.75], [null, 0.75]])
    );
    sandbox
        .ok("footprint size computed --byte-hit-ratio 90% --details")
        .says(&["ceiling is 75.0%", "first requests"]);
    sandbox.ok("footprint size computed --details").says(&["16 MiB", "too short to fill"]);
    sandbox.run("footprint size computed --hit-ratio 0.9").fails(2, &["90% or 0.9%"]);
    assert_eq!(
        sandbox.run("footprint size computed/stdtime.0 --at 16MiB --json").json()[0]["basis"],
        "estimated"
    );
    sandbox
        .run("echo >>computed/_histogram.parquet; footprint size computed")
        .fails(1, &["_histogram.parquet", "checksum"]);
}

#[test]
fn a_fleet_sums_its_caches_but_never_two_streams() {
    let sandbox = Sandbox::new();
    sandbox.write("log", (cycle("a", 8) + &cycle("b", 24)).replace('\n', ":o\n"));
    sandbox.computed("--input log --split-by map --served-and-misses");
    let sizes = |question: &str| {
        fields(
            &sandbox.run(&format!("footprint size computed {question} --json")).json(),
            &["descriptor", "cache_bytes", "hit_ratio"],
        )
    };
    let at = sizes("--at 8MiB");
    assert_eq!(
        at.as_array().unwrap()[4..],
        [json!(["(fleet)", 16 << 20, 0.1875]), json!(["(fleet)^miss", 16 << 20, 0.1875])]
    );
    // The larger cache alone serves three quarters of three quarters.
    assert_eq!(sizes("--hit-ratio 50%")[4], json!(["(fleet)", 24 << 20, 0.5625]));
}

#[test]
fn a_fleet_has_one_size_for_a_target_in_size_and_on_the_page() {
    let sandbox = Sandbox::new();
    // No size takes `once` to the target, but the fleet as a whole can reach it.
    let once: String = (0..8).map(|id| line(id * 12, id, 1 << 20).replace("mm1", "once")).collect();
    sandbox.write("log", cycle("a", 8) + &cycle("b", 24) + &once);
    sandbox.computed("--input log --split-by map");
    let answers = sandbox.run("footprint size computed --hit-ratio 70% --after 0 --json").json();
    assert_eq!(
        fields(&answers, &["descriptor", "in_fleet_bytes"]).as_array().unwrap()[..3],
        [json!(["a", 8 << 20]), json!(["b", 24 << 20]), json!(["once", 0])]
    );
    assert_eq!(answers[2]["cache_bytes"], Value::Null);
    assert_eq!([&answers[3]["cache_bytes"], &answers[3]["each_bytes"]], [32 << 20, 24 << 20]);
    sandbox
        .ok("footprint report computed --hit-ratio 70% --after 0 --no-forecast --output page.html");
    let page = sandbox.read("page.html");
    assert!(page.contains("<h1>32 MiB, shared out among 2 caches,") && page.contains("3 × 24 MiB"));

    // In the long run the first round of each cycle hits too, so the larger one alone will do.
    assert_eq!(answers[3]["steady"]["cache_bytes"], 24 << 20);
    let page = sandbox.ok("footprint report computed --hit-ratio 70% --after 0 --output -").out;
    assert!(page.contains("<h1>24 MiB, shared out among 1 cache,"));
}

#[test]
fn a_sample_is_an_estimate_of_the_whole() {
    let sandbox = Sandbox::new();
    sandbox.write("log", cycle("a", 4000));
    sandbox.computed("--input log --sample 8");
    let answers = sandbox.run("footprint size computed --at 3GiB,5GiB --json").json();
    assert_eq!(
        fields(&answers, &["exact", "basis"]),
        json!([[false, "sampled"], [false, "sampled"]])
    );
    for (answer, truth) in answers.as_array().unwrap().iter().zip([0.0, 0.75]) {
        let ratio = |pointer| answer.pointer(pointer).unwrap().as_f64().unwrap();
        assert!((ratio("/hit_ratio") - truth).abs() < 0.01, "{answer}");
        assert!((ratio("/hit_ratio_interval/0")..=ratio("/hit_ratio_interval/1")).contains(&truth));
    }
}

#[test]
fn a_mix_that_changes_nothing_shows_no_change() {
    let sandbox = Sandbox::with_logs(5000);
    sandbox.write("same", "web add 1\nvideo add 1\ndownload add 1\n");
    sandbox.ok("footprint compute --input logs --output classes --split-by map; footprint compute --input logs --output pooled");
    sandbox.ok("footprint mix --input classes --config same --output mixes");
    for subjects in ["classes mixes", "pooled mixes/stdtime.same classes"] {
        sandbox
            .ok(&format!("footprint report {subjects} --output page.html --at 64MiB,256MiB,1GiB"));
        let page = sandbox.read("page.html");
        assert_eq!(page.matches("(no change)</span></td>").count(), 3);
        assert!(page.contains("own error"));
    }
}

#[test]
fn the_demo_ends_with_a_costed_design_and_a_report() {
    let sandbox = Sandbox::new();
    sandbox.ok("FD_MAPREDUCE_MAPRULES=none footprint demo").says(&[
        "Hit ratio",
        "exact",
        "and a parent of",
        "a month",
        "report.html",
    ]);
    assert!(sandbox.read("footprint-demo/report.html").contains("triple-video"));
}

#[test]
fn size_leads_with_one_answer_and_gives_the_others_on_request() {
    let sandbox = Sandbox::with_logs(20_000);
    sandbox.computed("--input logs");
    let size = "footprint size computed --at 8GiB";
    let text = sandbox.ok(size).out;
    let row = &sandbox.run(&format!("{size} --json")).json()[0];
    let percent = |answer: &Value| format!("{:.1}%", 100.0 * answer["hit_ratio"].as_f64().unwrap());
    let [whole, warm, steady] = [row, &row["warm"], &row["steady"]].map(percent);
    assert!(text.starts_with(&format!("A cache of 8 GiB serves a forecast {steady} (")), "{text}");
    assert!(text.contains(&format!("{warm} of requests")) && !text.contains(&whole), "{text}");
    assert_eq!(text.matches("Cache size").count(), 1);
    assert!(text.rsplit("\n\n").next().unwrap().lines().count() <= 3, "{text}");
    sandbox.ok(&format!("{size} --details")).says(&[
        "All counted requests",
        &whole,
        "When warm",
        "keys_zone",
    ]);
}

#[test]
fn a_size_from_a_rough_ladder_is_not_stated_as_a_need() {
    let sandbox = Sandbox::with_logs(20_000);
    sandbox.computed("--input logs --cache s3fifo --cache fifo --sizes 1MiB,1TiB");
    for command in ["size computed", "report computed --output -"] {
        let said = sandbox.ok(&format!("footprint {command} --hit-ratio 30% --no-forecast"));
        assert!(
            !said
                .says(&["lru needs", "s3fifo was not simulated at any size near"])
                .out
                .contains("s3fifo needs")
        );
    }
}

#[test]
fn a_plan_says_when_today_is_not_what_the_logs_own_hits_imply() {
    let (sandbox, served) = crate::explain::with_log();
    sandbox.write("prices.toml", crate::designs::PRICES);
    // A plan leaves out the requests that bypassed the cache.
    let count = |is_counted: fn(Option<&str>) -> bool| {
        served.iter().filter(|request| is_counted(request.cause)).count() as f64
    };
    let logged = count(|cause| cause.is_none()) / count(|cause| cause != Some("uncacheable"));
    let doubt = format!("own hits are {:.1}% of requests", 100.0 * logged);
    let plan = "footprint plan --input log.csv --split-by site --prices prices.toml --output plan --overwrite";
    sandbox.ok(&format!("{plan} --today 0")).says(&[&doubt, "would serve 0.0%"]);
    assert!(sandbox.read("plan/report.html").contains("any saving is in doubt"));
    assert!(!sandbox.ok(plan).out.contains(&doubt));
}
