//! `explain`, and its table functions, on a CDN whose truth is known.

use itertools::Itertools;
use serde_json::{Value, json};

use crate::support::Sandbox;
use crate::support::cluster::here_and_on_a_cluster;
use crate::support::expiring::{Cdn, PAGE_TTL, SECRET, Served};

const CAUSES: [&str; 7] =
    ["uncacheable", "simultaneous", "expired", "evicted", "other_site", "other_key", "first"];
const ROWS: &str = "(SELECT * FROM cdn_logs('log.csv', explain => true, fields => ['line']))";

pub fn with_log() -> (Sandbox, Vec<Served>) {
    let sandbox = Sandbox::new();
    let (log, served) = Cdn::TODAY.serve();
    sandbox.write("log.csv", log);
    (sandbox, served)
}

fn explain(sandbox: &Sandbox, flags: &str) -> Value {
    sandbox.run(&format!("footprint explain --input log.csv --json {flags}")).json()
}

fn warm_hit_ratio(cdn: Cdn, found: &Value) -> f64 {
    let start = found["warm"]["start"].as_u64().unwrap();
    let warm = cdn.serve().1.into_iter().filter(|request| request.second >= start).collect_vec();
    warm.iter().filter(|request| request.cause.is_none()).count() as f64 / warm.len() as f64
}

#[test]
fn causes_ttls_and_forecasts_are_the_true_ones_here_and_on_a_cluster() {
    let (mut sandbox, served) = with_log();
    let longer = Cdn { page_ttl: 600, ..Cdn::TODAY };
    let designs =
        [longer, Cdn { ignores_ref: true, ..Cdn::TODAY }, Cdn { ignores_ref: true, ..longer }];
    here_and_on_a_cluster(&mut sandbox, |sandbox| {
        let found = explain(
            sandbox,
            "--try ttl:/page/=10m --try ignore=ref --try ttl:/page/=10m,ignore=ref",
        );
        for cause in CAUSES {
            let own = served.iter().filter(|request| request.cause == Some(cause)).collect_vec();
            let bytes: u64 = own.iter().map(|request| request.bytes).sum();
            let misses = &found["causes"][cause];
            assert_eq!(
                json!([misses["requests"], misses["bytes"]]),
                json!([own.len(), bytes]),
                "{cause}"
            );
        }
        assert_eq!(found["ttls"], json!({"/page/": PAGE_TTL, "/<b>img/": null}));
        assert_eq!(found["causes"]["other_key"]["parameters"][0]["name"], "ref");
        assert_eq!(found["causes"]["other_key"]["user_agents"][0]["name"], "Googlebot");
        assert_eq!(found["causes"]["uncacheable"]["folders"][0]["name"], "/account/");
        for (place, design) in designs.into_iter().enumerate() {
            let forecast = found["tried"][place]["hit_ratio"].as_f64().unwrap();
            assert!((forecast - warm_hit_ratio(design, &found)).abs() < 0.001, "{found:#}");
        }
    });
}

#[test]
fn no_partitioning_and_no_order_of_lines_changes_an_explanation() {
    let (sandbox, _) = with_log();
    let expected = explain(&sandbox, "--partitions 1");
    assert_eq!(explain(&sandbox, "--partitions 5 --batch-rows 100 --memory-limit 96MiB"), expected);
    sandbox.ok("{ head -1 log.csv; tail -n +2 log.csv | sort -t, -k2,2 -k1,1r; } >turned; mv turned log.csv");
    assert_eq!(explain(&sandbox, "--partitions 3"), expected);
}

#[test]
fn sql_gives_each_request_its_cause() {
    let (mut sandbox, served) = with_log();
    let expected = served
        .iter()
        .enumerate()
        .map(|(line, request)| format!("{line},{}", request.cause.unwrap_or("")))
        .join("\n");
    here_and_on_a_cluster(&mut sandbox, |sandbox| {
        let rows = sandbox
            .query(&format!("SELECT line, cause FROM miss_causes({ROWS}) ORDER BY line::int"));
        assert!(rows == expected);
        let sql = format!("SELECT explanation FROM cache_explain({ROWS}, try => ['shield'])");
        sandbox.write("job.sql", sql);
        let rows = sandbox.run("footprint run job.sql --json").json();
        let of_sql: Value = serde_json::from_str(rows[0]["explanation"].as_str().unwrap()).unwrap();
        assert_eq!(of_sql, explain(sandbox, "--try shield"));
    });
    sandbox.write("job.sql", "SELECT * FROM miss_causes((SELECT * FROM cdn_logs('log.csv')))");
    sandbox.run("footprint run job.sql").fails(2, &["explain => true"]);
}

#[test]
fn misses_and_a_shield_are_priced_by_the_month() {
    let (sandbox, served) = with_log();
    sandbox.write("prices.toml", "origin_requests = 1000\nparent_requests = 400");
    let found = explain(&sandbox, "--prices prices.toml --try shield --after 0");
    let number = |value: &Value| value.as_f64().unwrap();
    let misses = served.iter().filter(|request| request.cause.is_some()).count() as f64;
    let cost = number(&found["monthly_cost"]);
    let months = number(&found["covered_seconds"]) / (30.0 * 86_400.0);
    assert!((cost * months / (misses / 1000.0) - 1.0).abs() < 0.02, "{found:#}");
    let of_causes: f64 =
        CAUSES.iter().map(|cause| number(&found["causes"][cause]["monthly_cost"])).sum();
    assert!((of_causes / cost - 1.0).abs() < 1e-9);

    // Every miss of a site is billed at the shield, and only the shield's own at the origin.
    let shield = &found["tried"][0];
    assert!((number(&shield["monthly_shield_cost"]) / (0.4 * cost) - 1.0).abs() < 0.1, "{found:#}");
    assert!(number(&shield["monthly_saving_interval"][1]) < 0.0, "it costs more than it saves");
}

#[test]
fn nothing_that_it_writes_has_a_parameters_value() {
    let (sandbox, _) = with_log();
    let text = sandbox.ok("footprint explain --input log.csv --output out").says(&[
        "ignore=ref",
        "ttl:/page/=",
        "shield",
        "stale",
    ]);
    let page = sandbox.read("out/report.html");
    assert!(page.contains("ignore=ref") && !page.contains("<b>img"));
    for written in [page, text.out, text.err, explain(&sandbox, "").to_string()] {
        assert!(!written.contains(SECRET));
    }
    sandbox.run("footprint explain --input log.csv --output out").fails(2, &["--overwrite"]);
}

#[test]
fn verdicts_that_nothing_explains_get_no_forecast() {
    let (sandbox, served) = with_log();
    sandbox.ok(r#"awk -F, -v OFS=, '$7 == "HIT" && NR % 3 == 0 { $7 = "MISS" } 1' log.csv >other; mv other log.csv"#);
    let found = explain(&sandbox, "--try shield");
    assert_eq!(
        json!([found["explained"], found["tried"][0]["hit_ratio"], found["causes"]["evicted"]]),
        json!([false, null, null])
    );
    assert_eq!(
        found["causes"]["first"]["requests"],
        served.iter().filter(|request| request.cause == Some("first")).count()
    );
}

#[test]
fn what_it_cannot_explain_is_refused_with_the_cause() {
    let (sandbox, _) = with_log();
    sandbox.ok("cut -d, -f1-6 log.csv | grep -v ref= >plain.csv; footprint compute --input log.csv --output run --keep-requests");
    sandbox.ok("sed 's/,MISS,/,PULLED,/' log.csv >other.csv");
    for (flags, code, cause) in [
        ("--input other.csv --trust-ids", 1, "PULLED"),
        ("--input plain.csv", 1, "$upstream_cache_status"),
        ("--input - <plain.csv", 1, "$upstream_cache_status"),
        ("--input run", 2, "needs the logs"),
        ("--input log.csv --sample 4", 2, "--sample"),
        ("--input log.csv --try ttl:/pages/=1h", 2, "/pages/"),
        ("--input log.csv --try ignore=reff", 2, "reff"),
        ("--input log.csv --try sheild", 2, "sheild"),
        ("--input log.csv --after 9d", 2, "--after"),
    ] {
        sandbox.run(&format!("footprint explain {flags}")).fails(code, &[cause]);
    }
}

#[test]
fn odd_lines_are_blamed_once_hidden_or_left_out() {
    let sandbox = Sandbox::new();
    let kinds = [
        "/a/N?a=1&b=2&a=3,200,9000,9000,MISS",
        "/Ab3xK9pQ2/N,200,9000,9000,MISS",
        "/203.0.113.7/N,200,9000,9000,MISS",
        "/token%3Dhush/N,206,9000,10,MISS",
        "/made/N,200,10,10,FunctionGeneratedResponse",
    ];
    let line = |place: usize| {
        format!(
            "{},{}\n",
            1_700_000_000 + place,
            kinds[place % 5].replacen('N', &place.to_string(), 1)
        )
    };
    let lines: String = (0..100).map(line).collect();
    sandbox.write("log.csv", format!("time,url,status,size,bytes,cache\n{lines}"));
    let found = explain(&sandbox, "--trust-ids");
    let first = &found["causes"]["first"];
    assert_eq!(
        json!([found["requests"], first["requests"], first["parameters"][0]["requests"]]),
        json!([80, 80, 20])
    );
    assert_eq!(
        first["folders"].as_array().unwrap().iter().map(|folder| &folder["name"]).collect_vec(),
        ["/*/", "/a/"]
    );
    assert!(found["notes"].to_string().contains("--slice"));
}
