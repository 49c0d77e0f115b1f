//! Forecasts as users get them. Their method is tested against long logs in `fd-core`.

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::Value;

use crate::designs::{PLAN, number, planned, with_logs_and_prices};
use crate::support::Sandbox;

fn keys(object: &Value) -> Vec<&String> {
    object.as_object().unwrap().keys().collect()
}

#[test]
fn steady_is_warm_where_the_log_fills_the_cache_and_a_forecast_beside_it_elsewhere() {
    let sandbox = Sandbox::with_logs(30_000);
    sandbox.ok("footprint compute --input logs --output run --cache fifo");
    let size = "footprint size run --at 256MiB,1TiB";
    let rows = sandbox.run(&format!("{size} --json")).json();
    for pair in rows.as_array().unwrap().chunks(2) {
        assert_eq!(pair[0]["steady"], pair[0]["warm"]);
        let (warm, steady) = (&pair[1]["warm"], &pair[1]["steady"]);
        assert_eq!(keys(steady), keys(warm));
        assert!(warm["exact"] == true && steady["exact"] == false && steady["basis"] == "forecast");
        let [low, high] = [0, 1].map(|end| number(&steady["hit_ratio_interval"][end]));
        assert!(
            (low.max(number(&warm["hit_ratio"]))..high).contains(&number(&steady["hit_ratio"]))
        );
        assert!(
            number(&steady["origin_peak_bits_per_second"])
                >= number(&warm["origin_peak_bits_per_second"])
        );
        assert!(steady["note"].as_str().unwrap().contains("the forecast ends"));
    }
    sandbox.ok(size).says(&["In the long run", "past its reach"]);
    let measured = sandbox.run(&format!("{size} --json --no-forecast")).json();
    assert_eq!(measured[1]["steady"], rows[1]["warm"]);
    let in_sql = sandbox
        .query("SELECT steady_hit_ratio FROM cache_curve('run', cache => 'lru', at => '1TiB')");
    // The JSON parser can round a last digit, so it reads both.
    let in_sql: Value = serde_json::from_str(&in_sql).unwrap();
    assert_eq!(in_sql, rows[1]["steady"]["hit_ratio"]);
}

#[test]
fn a_plan_decides_on_the_forecast_that_size_gives_and_keeps_its_replay() {
    let sandbox = with_logs_and_prices();
    sandbox.write("prices.toml", "currency = 'EUR'\nedge_storage = 25\norigin_transfer = 0.08");
    let flags = "--prices prices.toml --today 8GiB";
    let measured = planned(&sandbox, &format!("{flags} --no-forecast"));
    let plan = planned(&sandbox, flags);
    assert!(plan["basis"] == "forecast" && measured["basis"] == "simulated");
    assert!(number(&plan["edges"]["1"]) > 1.5 * number(&measured["edges"]["1"]));
    assert_eq!(plan["today"]["replayed"], measured["today"]["replayed"]);
    assert_eq!(measured["today"]["replayed"]["sums"], measured["today"]["sums"]);

    let fleet = &sandbox.run("footprint size plan --at 8GiB --json").json()[2];
    for (design, of_size) in
        [(&plan["today"], &fleet["steady"]), (&plan["today"]["replayed"], &fleet["warm"])]
    {
        assert_eq!(design["basis"] == "forecast", of_size["basis"] == "forecast");
        for key in [
            "hit_ratio",
            "byte_hit_ratio",
            "origin_p95_bits_per_second",
            "origin_peak_bits_per_second",
        ] {
            assert!((number(&design[key]) / number(&of_size[key]) - 1.0).abs() < 1e-9, "{key}");
        }
    }
    let [of_plan, of_size] =
        [&plan["today"], &fleet["steady"]].map(|one| number(&one["hit_ratio_interval"][0]));
    assert!((of_plan - of_size).abs() < 1e-9);
    sandbox.ok(&format!("{PLAN} {flags}")).says(&[
        "a forecast",
        "EUR a month",
        "On these logs alone",
        "would settle it",
    ]);
    assert!(sandbox.read("plan/report.html").contains("A forecast"));
}

#[test]
fn a_yearly_rate_compounds_to_its_horizon_and_makes_an_estimate() {
    let sandbox = with_logs_and_prices();
    let grown = |flags: &str| {
        planned(&sandbox, &format!("--prices prices.toml --step 100MB --today 777MB {flags}"))
    };
    let plan = grown("--growth 100%/year --catalogue-growth 50%/year --horizon 2y");
    assert_eq!(plan, grown("--growth 4x --catalogue-growth 2.25x"));
    assert!(plan["basis"] == "estimated" && plan["replayed"]["basis"] == "simulated");
    assert_eq!(plan["today"]["edges"]["1"], 777_000_000);
    assert!(
        plan["edges"]
            .as_object()
            .unwrap()
            .values()
            .all(|size| size.as_u64().unwrap() % 100_000_000 == 0)
    );
    for (flags, phrase) in [
        ("--growth 30%/year", "go together"),
        ("--growth 30% --horizon 3y", "go together"),
        ("--growth 30%/year --horizon 18m", "18months"),
    ] {
        sandbox.run(&format!("{PLAN} --prices prices.toml {flags}")).fails(2, &[phrase]);
    }
}

#[test]
fn one_large_edge_does_not_cost_the_parent_the_other_edges_hits() {
    let sandbox = Sandbox::new();
    let mut random = ChaCha8Rng::seed_from_u64(1);
    // Six sites share 2,000 objects, and the seventh has 2,000 of its own.
    let line = |place: u64| {
        let site = random.random_range(0..8).min(6);
        let rank = (random.random::<f64>().powf(2.5) * 2000.0) as u64;
        let owner = if site == 6 { "own" } else { "shared" };
        format!("{},{owner}{rank},1000000,e{site}\n", 1_700_006_400 + 2 * place)
    };
    let lines: String = (0..92_000).map(line).collect();
    sandbox.write("log.csv", format!("time,id,size,site\n{lines}"));
    let prices = "edge_storage = 1000\nparent_storage = 2000\nparent_transfer = 0.002\norigin_transfer = 0.04";
    sandbox.write("prices.toml", prices);
    let plan = |flags: &str| {
        let plan = "footprint plan --input log.csv --split-by site --prices prices.toml";
        sandbox.run(&format!("{plan} --output plan --overwrite --json {flags}")).json()
    };
    let roomy = plan("--today 0 e6=2500MB --today-parent 2500MB");
    assert!(number(&roomy["today"]["hit_ratio"]) > 0.99, "{}", roomy["today"]);
    let known = plan("--today 0 e6=2GB --today-parent 2GB");
    let [known, found] = [&known["today"], &plan("")].map(|design| number(&design["monthly_cost"]));
    assert!(found <= 1.02 * known, "{found} against {known}");
}
