//! Runs that earlier releases wrote. Beside each is what `size` said of it then.

use fd_report::Planned;
use fd_run::Run;
use fd_store::Storage;
use itertools::Itertools;
use serde_json::{Value, json};

use crate::support::{Sandbox, line, project, text_files};

fn with_format(version: u32) -> Sandbox {
    let sandbox = Sandbox::new();
    let folder = project().join(format!("jobs/tests/released/format-{version}"));
    sandbox.ok(&format!("cp -r '{}'/* .", folder.display()));
    sandbox
}

/// The keys of `then` that have another value `now`, each with the ratio of the two if they are numbers.
fn changes(key: &str, then: &Value, now: &Value) -> Vec<(String, f64)> {
    match (then, now) {
        (Value::Object(then), Value::Object(now)) => {
            then.iter().flat_map(|(key, value)| changes(key, value, &now[key])).collect()
        }
        (Value::Array(then), Value::Array(now)) => {
            then.iter().zip_eq(now).flat_map(|(then, now)| changes(key, then, now)).collect()
        }
        _ => {
            let ratio = now.as_f64().zip(then.as_f64()).map_or(f64::NAN, |(now, then)| now / then);
            // Sums of floats may be taken in another order.
            let is_same = then == now || (ratio - 1.0).abs() < 1e-12;
            Vec::from_iter((!is_same).then(|| (key.to_owned(), ratio)))
        }
    }
}

fn changes_of_size(sandbox: &Sandbox, run: &str) -> Vec<(String, f64)> {
    let then = serde_json::from_str(&sandbox.read(&format!("{run}.size.json"))).unwrap();
    changes(
        "",
        &then,
        &sandbox.run(&format!("footprint size {run} --at 256MiB,1GiB --json")).json(),
    )
}

fn changes_of_plan(sandbox: &Sandbox, plan: &str) -> Vec<(String, f64)> {
    let location = sandbox.path(plan).to_str().unwrap().parse().unwrap();
    let run = Run::open(&Storage::new(Default::default()), &location).unwrap();
    let now =
        serde_json::from_str(&Planned::new(&run.plan().unwrap().unwrap()).json().unwrap()).unwrap();
    changes("", &serde_json::from_str(&sandbox.read(&format!("{plan}.plan.json"))).unwrap(), &now)
}

/// A class's mean was over its own time, and is now over its run's. In these runs the two are nearly the same.
fn is_mean_on_one_clock((key, ratio): &(String, f64)) -> bool {
    key == "origin_bits_per_second" && (ratio - 1.0).abs() < 0.005
}

#[test]
fn runs_of_format_1_give_the_same_numbers() {
    let sandbox = with_format(1);
    for run in ["one", "classes", "sites", "sampled", "mixes"] {
        assert_eq!(changes_of_size(&sandbox, run), [], "{run}");
        // These keys are newer, and such a run has only one value for each.
        let rows = sandbox.run(&format!("footprint size {run} --at 1GiB --json")).json();
        for row in rows.as_array().unwrap() {
            let each_bytes = (row["caches"] != 1).then_some(1 << 30);
            assert_eq!([&row["cache"], &row["each_bytes"]], [&json!("lru"), &json!(each_bytes)]);
            for key in [
                "warm",
                "in_fleet_bytes",
                "hit_ratio_interval",
                "byte_hit_ratio_interval",
                "cache_bytes_interval",
            ] {
                assert_eq!(row.get(key), Some(&Value::Null), "{run}: {key}");
            }
        }
    }
}

#[test]
fn runs_of_format_2_give_the_same_numbers() {
    let sandbox = with_format(2);
    for run in ["one", "models", "sampled"] {
        assert_eq!(changes_of_size(&sandbox, run), [], "{run}");
    }
    for run in ["classes", "plan"] {
        let changes = changes_of_size(&sandbox, run);
        assert!(changes.iter().all(is_mean_on_one_clock), "{run}: {changes:?}");
    }
    // A mix's last period is now spread only over the time that it covers, which can only raise its rate.
    let is_higher_load =
        |(key, ratio): &(String, f64)| key.starts_with("origin_p") && (1.0..1.05).contains(ratio);
    let changes = changes_of_size(&sandbox, "mixes");
    assert!(
        changes.iter().all(|change| is_mean_on_one_clock(change) || is_higher_load(change)),
        "{changes:?}"
    );
}

#[test]
fn a_plan_of_format_2_opens_whole_and_its_page_says_to_plan_again() {
    let sandbox = with_format(2);
    assert_eq!(changes_of_plan(&sandbox, "plan"), []);
    sandbox.ok("footprint report plan --output -").says(&[
        "<h1>Buy no cache",
        "5.55 a month",
        "Plan again",
    ]);
}

#[test]
fn every_tool_reads_a_run_of_format_2() {
    let sandbox = with_format(2);
    sandbox.write("both", "web add 1\nvideo add 1\n");
    sandbox.ok("footprint report classes mixes one models sampled --output page.html");
    sandbox.ok("footprint t2s --input classes --output curves; footprint size mixes --by-class");
    sandbox.ok("footprint mix --input classes --config both --output mixed");
    assert!(sandbox.run("footprint size mixed --json").json()[0]["warm"].is_object());
    for table in ["histogram", "traffic", "periods", "origin", "reuses"] {
        assert_eq!(
            sandbox.query(&format!("SELECT count(DISTINCT class) FROM read_{table}('classes')")),
            "3"
        );
    }
}

#[test]
fn a_run_of_format_1_with_ttls_or_entry_by_chance_is_not_called_exact() {
    let sandbox = with_format(1);
    let mut manifest = sandbox.manifest("one");
    manifest["settings"]["entry-probability"] = "10".into();
    sandbox.write("one/_manifest.json", manifest.to_string());
    let answer =
        sandbox.ok("footprint size one --at 1GiB --json").says(&["Compute it again"]).json();
    assert_eq!(answer[0]["basis"], "rough");
}

#[test]
fn every_tool_reads_a_run_of_format_1() {
    let sandbox = with_format(1);
    sandbox.write("both", "web add 1\nvideo add 1\n");
    sandbox.write("places", "1 add 1\n2 add 1\n");
    sandbox.ok("footprint report classes --output page.html; footprint t2s --input classes --output curves");
    sandbox.ok("footprint mix --input classes --config both --output mixed");
    sandbox
        .run("footprint mix --input sites --config places --output no")
        .fails(1, &["share objects"]);
    let classes = sandbox.query("SELECT count(DISTINCT class) FROM read_histogram('classes')");
    assert_eq!(classes, "3");
}

#[test]
fn a_run_of_format_1_whose_totals_were_edited_is_refused() {
    let sandbox = with_format(1);
    let mut manifest = sandbox.manifest("one");
    manifest["descriptors"][0]["header"]["requests"] = 50.into();
    sandbox.write("one/_manifest.json", manifest.to_string());
    sandbox.run("footprint size one").fails(1, &["one"]);
}

#[test]
fn a_run_of_format_1_is_replaced_whole() {
    let sandbox = with_format(1);
    sandbox.ok("footprint generate --output logs --requests 100");
    sandbox.ok("footprint compute --input logs --output sites --overwrite");
    assert_eq!(text_files(sandbox.results("sites")).into_keys().collect::<Vec<_>>(), ["stdtime.0"]);
}

#[test]
fn runs_mixes_and_plans_of_format_3_give_the_same_numbers() {
    let sandbox = with_format(3);
    for run in ["one", "classes", "models", "sampled", "mixes", "plan", "machines", "kept"] {
        assert_eq!(changes_of_size(&sandbox, run), [], "{run}");
        sandbox.ok(&format!("footprint report {run} --output page.html"));
    }
    for plan in ["plan", "machines"] {
        assert_eq!(changes_of_plan(&sandbox, plan), [], "{plan}");
    }
}

#[test]
fn the_requests_that_a_run_of_format_3_kept_are_an_input_and_warm_a_night() {
    let sandbox = with_format(3);
    let again = sandbox.computed("--input kept --split-by site");
    assert_eq!(text_files(again), text_files(sandbox.results("kept")));
    sandbox.write("next/fd_storelog_1_192.0.2.0_next.log", line(4_300_000, 1, 5));
    sandbox.ok("footprint compute --input next --split-by site --warm-from kept --output night");
}
