//! Runs that earlier releases wrote. Beside each is what `size` said of it then.

use serde_json::Value;

use crate::support::{Sandbox, project};

fn with_format_1() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox
        .ok(&format!("cp -r '{}'/* .", project().join("jobs/tests/released/format-1").display()));
    sandbox
}

#[test]
fn runs_of_format_1_give_the_same_numbers() {
    let sandbox = with_format_1();
    for run in ["one", "classes", "sites", "sampled", "mixes"] {
        let mut then: Value =
            serde_json::from_str(&sandbox.read(&format!("{run}.size.json"))).unwrap();
        let now = sandbox.run(&format!("footprint size {run} --at 256MiB,1GiB --json")).json();
        for row in then.as_array_mut().unwrap() {
            // These keys are new, and such a run has only one value for each.
            row["cache"] = "lru".into();
            row["in_fleet_bytes"] = Value::Null;
            let [bytes, caches] = ["cache_bytes", "caches"].map(|key| row[key].as_u64().unwrap());
            row["each_bytes"] = (caches > 1).then(|| bytes / caches).into();
            for key in
                ["warm", "hit_ratio_interval", "byte_hit_ratio_interval", "cache_bytes_interval"]
            {
                row[key] = Value::Null;
            }
        }
        assert_eq!(now, then, "{run}");
    }
}

#[test]
fn a_run_of_format_1_with_ttls_or_entry_by_chance_is_not_called_exact() {
    let sandbox = with_format_1();
    let mut manifest = sandbox.manifest("one");
    manifest["settings"]["entry-probability"] = "10".into();
    sandbox.write("one/_manifest.json", manifest.to_string());
    let answer =
        sandbox.ok("footprint size one --at 1GiB --json").says(&["Compute it again"]).json();
    assert_eq!(answer[0]["basis"], "rough");
}

#[test]
fn every_tool_reads_a_run_of_format_1() {
    let sandbox = with_format_1();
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
    let sandbox = with_format_1();
    let mut manifest = sandbox.manifest("one");
    manifest["descriptors"][0]["header"]["requests"] = 50.into();
    sandbox.write("one/_manifest.json", manifest.to_string());
    sandbox.run("footprint size one").fails(1, &["one"]);
}

#[test]
fn a_run_of_format_1_is_replaced_whole() {
    let sandbox = with_format_1();
    sandbox.ok("footprint generate --output logs --requests 100");
    sandbox.ok("footprint compute --input logs --output sites --overwrite");
    assert_eq!(sandbox.results("sites").into_keys().collect::<Vec<_>>(), ["stdtime.0"]);
}
