//! `plan`. Its search is tested against an exhaustive one in `fd-core`.

use serde_json::{Value, json};

use crate::support::Sandbox;
use crate::support::cluster::Cluster;

/// Storage is dear enough that a log of a few gigabytes has a best size.
pub const PRICES: &str = "
edge_storage = 6000
parent_storage = 800
parent_transfer = 0.015
origin_transfer = 0.06
origin_requests = 0.40
origin_p95 = 0.50
";
pub const PLAN: &str = "footprint plan --input logs --split-by site --output plan --overwrite";

pub fn with_logs_and_prices() -> Sandbox {
    let sandbox = Sandbox::with_logs(30_000);
    sandbox.write("prices.toml", PRICES);
    sandbox
}

pub fn planned(sandbox: &Sandbox, flags: &str) -> Value {
    sandbox.run(&format!("{PLAN} {flags} --json")).json()
}

pub fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

fn sizes(design: &Value) -> Vec<u64> {
    let edges = design["edges"].as_object().unwrap().values();
    edges.chain([&design["parent_bytes"]]).map(|size| size.as_u64().unwrap()).collect()
}

#[test]
fn a_plans_traffic_is_that_of_its_design_replayed_in_sql() {
    let sandbox = with_logs_and_prices();
    let plan = planned(&sandbox, "--prices prices.toml --edge sieve --parent fifo");
    let replayed = &plan["replayed"];
    assert!(sizes(&plan).iter().all(|size| *size > 0), "{plan}");
    let edge = |(site, size): (&String, &Value)| {
        format!(
            "SELECT * FROM cache_replay((SELECT * FROM cdn_logs('logs') WHERE site = '{site}'), \
             cache => 'sieve', size => '{size}')"
        )
    };
    let edges: Vec<_> = plan["edges"].as_object().unwrap().iter().map(edge).collect();
    let is_warm = format!("time >= to_timestamp({})", plan["warm_start"]);
    let counts = sandbox.query(&format!(
        "CREATE TABLE edges AS {};
         SELECT count(*) AS misses, (SELECT count(*) FROM edges WHERE {is_warm}) AS requests
         FROM cache_replay((SELECT * FROM edges WHERE NOT cached), cache => 'fifo', size => '{}')
         WHERE NOT cached AND {is_warm}",
        edges.join(" UNION ALL "),
        plan["parent_bytes"]
    ));
    let (misses, requests) = counts.split_once(',').unwrap();
    let [misses, requests] = [misses, requests].map(|count| count.parse::<f64>().unwrap());
    assert!((number(&replayed["hit_ratio"]) - (1.0 - misses / requests)).abs() < 1e-12);
    let months = number(&plan["warm_seconds"]) / (30.0 * 86_400.0);
    let of_requests = 0.40 * misses / 1e6 / months;
    assert!((number(&replayed["cost"]["origin_requests"]) / of_requests - 1.0).abs() < 1e-9);
}

#[test]
fn a_cluster_and_any_partitioning_give_the_same_plan_and_the_edges_run() {
    let mut sandbox = with_logs_and_prices();
    let flags = "--prices prices.toml --today 1GiB --growth 50%";
    let plan = planned(&sandbox, flags);
    let mut run = sandbox.results("plan");
    run.remove("_plan.json").unwrap();
    assert!(run == sandbox.computed("--input logs --split-by site"));
    assert_eq!(planned(&sandbox, &format!("{flags} --partitions 5 --batch-rows 700")), plan);
    let _cluster = Cluster::start(&mut sandbox);
    assert_eq!(planned(&sandbox, flags), plan);
}

#[test]
fn no_alternative_is_cheaper_and_sizes_are_whole_steps() {
    let sandbox = with_logs_and_prices();
    let plan =
        planned(&sandbox, "--prices prices.toml --step 256MiB --today 1GiB --today-parent 3GiB");
    assert!(sizes(&plan).iter().all(|size| size % (256 << 20) == 0));
    assert_eq!(sizes(&plan["today"]), [1 << 30, 1 << 30, 3 << 30]);
    assert_eq!(plan["without_parent"]["parent_bytes"], 0);
    let others = ["today", "without_parent", "equal_edges"].map(|name| &plan[name]);
    for other in others.into_iter().chain(plan["scaled"].as_array().unwrap()) {
        assert!(number(&other["monthly_cost"]) >= number(&plan["monthly_cost"]), "{other}");
    }
}

#[test]
fn with_no_prices_it_finds_the_least_storage_for_the_target() {
    let sandbox = with_logs_and_prices();
    let plan = planned(&sandbox, "--hit-ratio 30%");
    assert_eq!([&plan["parent_bytes"], &plan["monthly_cost"]], [&json!(0), &json!(0.0)]);
    assert!(number(&plan["hit_ratio"]) >= 0.3);
    let answers = sandbox.run("footprint size plan --hit-ratio 30% --json").json();
    let by_the_stack = number(&answers[2]["warm"]["cache_bytes"]);
    let total = sizes(&plan).iter().sum::<u64>() as f64;
    assert!((total / by_the_stack - 1.0).abs() < 0.1, "{total} against {by_the_stack}");
}

#[test]
fn a_bad_price_or_goal_is_refused_before_the_logs_are_read() {
    let sandbox = Sandbox::new();
    for (prices, code, phrase) in [
        (
            "edge_storage = 1\norigin_transfer = -1",
            1,
            "prices.toml: line 2: origin_transfer is negative",
        ),
        ("edge_storge = 1", 1, "did you mean edge_storage?"),
        ("edge_storage = 1", 2, "the origin is free"),
    ] {
        sandbox.write("prices.toml", prices);
        sandbox.run(&format!("{PLAN} --prices prices.toml")).fails(code, &[phrase]);
    }
    sandbox.run(PLAN).fails(2, &["needs --prices, or a target"]);
    sandbox.run(&format!("{PLAN} --budget 100")).fails(2, &["--budget needs --prices"]);
}

#[test]
fn a_budget_to_spare_buys_the_cheapest_design_that_hits_the_most() {
    let sandbox = with_logs_and_prices();
    let figures = |goal: &str| {
        let plan = planned(&sandbox, &format!("--prices prices.toml {goal}"));
        ["hit_ratio", "monthly_cost"].map(|key| plan[key].as_f64().unwrap())
    };
    let [most, cost] = figures("--budget 1000000000");
    let [_, least] = figures(&format!("--hit-ratio {:.4}%", (most * 1e6).floor() / 1e4));
    assert!(cost <= 1.01 * least, "{cost} against {least}");
}

#[test]
fn a_goal_out_of_reach_says_what_can_be_reached_and_keeps_the_old_plan() {
    let sandbox = with_logs_and_prices();
    planned(&sandbox, "--prices prices.toml");
    let old = sandbox.read("plan/_plan.json");
    let refusal = sandbox.run(&format!("{PLAN} --prices prices.toml --hit-ratio 99%"));
    let refusal = refusal.fails(1, &["no design keeps 99.0% of the requests"]).err;
    sandbox
        .run(&format!("{PLAN} --prices prices.toml --budget 1"))
        .fails(1, &["The cheapest costs"]);
    assert_eq!(sandbox.read("plan/_plan.json"), old);

    let (most, _) = refusal.split_once("The most is ").unwrap().1.split_once(',').unwrap();
    assert_eq!(
        planned(&sandbox, &format!("--prices prices.toml --hit-ratio {most}"))["meets_goal"],
        true
    );
}

#[test]
fn a_plan_from_a_sample_says_so() {
    let sandbox = with_logs_and_prices();
    let flags = "--prices prices.toml --sample 4";
    sandbox.ok(&format!("{PLAN} {flags}")).says(&["from a sample"]);
    let flags = &format!("{flags} --no-forecast");
    assert_eq!(planned(&sandbox, flags)["basis"], "sampled");
    sandbox.ok(&format!("{PLAN} {flags}")).says(&["an estimated", "from a sample"]);
}
